//! What a query must say beside its result, so that no number is wrong in silence.

use std::collections::BTreeMap;
use std::sync::Arc;

use lazyctx_document::time::zone_name;
use lazyctx_reply::{Error, text};
use parking_lot::Mutex;

use crate::columns::{LeftOut, as_typed};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Remark {
    /// Cells of a column of numbers.
    Cell(LeftOut, String),
    Total,
    /// A row that has only a label, or repeats the heads.
    Label,
    ExtraCells,
    NotJson,
    /// Text that a sum or the like was given.
    NotSummed,
    /// A time that was put into this zone.
    Moved(i32),
    /// A key that the survey did not see.
    UnknownKey,
}

/// How often each remark was made, with the first that it was made of.
#[derive(Default)]
pub struct Tally(BTreeMap<Remark, (u64, String)>);

impl Tally {
    pub fn add(&mut self, remark: Remark, example: impl FnOnce() -> String) {
        self.0.entry(remark).or_insert_with(|| (0, example())).0 += 1;
    }

    pub fn merge(&mut self, later: Self) {
        for (remark, (count, example)) in later.0 {
            self.0.entry(remark).or_insert((0, example)).0 += count;
        }
    }

    fn notes(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(remark, (count, example))| {
            let such_as = if *count == 1 { ":" } else { ", such as" };
            let (cells, rows) = (text::plural(*count, "cell"), text::plural(*count, "row"));
            match remark {
                Remark::Cell(LeftOut::Blank, column) => format!("{} has {count} blank, read as NULL", as_typed(column)),
                Remark::Cell(LeftOut::NotANumber, column) => format!(
                    "{} has {cells} read as NULL for being unlike its numbers{such_as} {example}",
                    as_typed(column)
                ),
                Remark::Total => format!("left out {rows} taken for a total{such_as} {example}"),
                Remark::Label => format!("left out {rows} with only a label or the heads{such_as} {example}"),
                Remark::ExtraCells => {
                    format!("{rows} with more cells than there are columns, which may be misread{such_as} {example}")
                }
                Remark::NotJson => {
                    format!(
                        "left out {} of damaged JSON or other text{such_as} {example}",
                        text::plural(*count, "piece")
                    )
                }
                Remark::NotSummed => format!(
                    "left out of the arithmetic {} that is no number{such_as} {example}",
                    if *count == 1 { "1 value".into() } else { format!("{count} values with text") }
                ),
                Remark::Moved(zone) => {
                    format!("{} of another zone given in {}", text::plural(*count, "time"), zone_name(*zone))
                }
                Remark::UnknownKey => {
                    format!("later records have other keys too, such as {example}; name one to get it")
                }
            }
        })
    }
}

/// What the tables and functions of one query tell whoever runs it. SQLite carries only a message from them.
#[derive(Clone, Default)]
pub struct Shared(Arc<Mutex<State>>);

#[derive(Default)]
pub struct State {
    /// By table. A table that is read twice counts once.
    pub of_tables: BTreeMap<String, Tally>,
    pub of_functions: Tally,
    pub notes: Vec<String>,
    pub error: Option<Error>,
    /// A table had too many groups to sort its own rows, so the query must be run again.
    pub has_too_many_groups: bool,
}

impl Shared {
    pub fn with<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        change(&mut self.0.lock())
    }

    /// Keeps an error, and gives one that stops SQLite.
    pub fn fail(&self, error: Error) -> rusqlite::Error {
        self.with(|state| state.error = Some(error));
        rusqlite::Error::ModuleError("stopped".into())
    }

    pub fn notes(&self) -> Vec<String> {
        self.with(|state| {
            let tallies = state.of_tables.values().chain([&state.of_functions]);
            let mut notes: Vec<String> = tallies.flat_map(Tally::notes).chain(state.notes.iter().cloned()).collect();
            notes.dedup();
            notes
        })
    }
}
