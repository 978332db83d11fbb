//! Queries that SQLite runs without complaint, but not as they were meant.

use crate::columns::{Column, Type, as_typed};
use crate::statement::Statement;

/// A note for each slip that a query seems to make with a column.
pub fn notes(statement: &Statement, column: &Column) -> Vec<String> {
    let name = as_typed(&column.name);
    let is_a_clock =
        |text: &str| matches!(text.as_bytes(), [b'0'..=b'9', b':', ..] | [b'0'..=b'9', b'0'..=b'9', b':', ..]);
    let has_days = column.samples.first().is_some_and(|sample| !is_a_clock(sample));
    let takes_a_part = statement.names_any(&["substr", "substring", "strftime", "like", "right"])
        || statement.text.to_lowercase().contains("time(");
    let slips = match column.kind {
        _ if !statement.names(&column.name) => Vec::new(),
        Type::Time => vec![
            (
                has_days && !takes_a_part && statement.has_text(is_a_clock),
                format!("{name} starts with a date; compare time({name}) with a clock time"),
            ),
            (
                statement.subtracts_from(&column.name),
                format!("{name} is text, so - takes only its year; subtract unixepoch({name}) for seconds"),
            ),
        ],
        Type::Level => vec![(
            statement.names_any(&["upper", "lower"]) && statement.has_text(|text| text.eq_ignore_ascii_case("warn")),
            format!("{name} is spelt warning; it equals 'WARN' only without upper or lower"),
        )],
        _ => Vec::new(),
    };
    slips.into_iter().filter(|(is_made, _)| *is_made).map(|(_, note)| note).collect()
}
