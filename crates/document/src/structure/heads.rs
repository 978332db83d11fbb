//! Which of a table's opening rows name its columns, and which cells are figures.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::table::{AS_ABOVE, AS_LEFT, Cell, TableRow};
use crate::time::month_named;

/// A title and other facts may stand above a table's heads, so those are looked for in this many rows.
pub const OPENING_ROWS: usize = 24;
const MAX_HEAD_ROWS: usize = 6;

/// What a format knows of a table's heads.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Heads {
    /// It has none if it opens with figures.
    #[default]
    Unknown,
    /// It has some, even if they are numbers, unless it opens with what is plainly a row of data.
    Expected,
    /// It goes on from the page before, and has that table's heads unless it opens with its own.
    Earlier,
}

/// An amount, with any sign, currency or short unit. A year or a date is none, since those also name columns.
pub fn is_figure(cell: &str) -> bool {
    const LONGEST_UNIT: usize = 5;
    let Some(start) = cell.bytes().position(|byte| byte.is_ascii_digit()) else { return false };
    let (before, rest) = cell.split_at(start);
    let unit = rest.trim_start_matches(|c: char| c.is_ascii_digit() || ".,' ".contains(c));
    let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
    let is_year =
        start == 0 && digits == 4 && (cell.starts_with("19") || cell.starts_with("20")) && !cell.contains('.');
    let currency = before.trim_matches(|c: char| "-−–+(~≈<>≤≥. ".contains(c));
    let is_currency = match currency.trim_start_matches(|c: char| c.is_ascii_uppercase()) {
        "" => {
            currency.is_empty()
                || (currency.len() == 3 && before.contains(&format!("{currency} ")) && month_named(currency).is_none())
        }
        sign => {
            currency.len() <= sign.len() + 2 && sign.chars().all(|c| "$¢£¥￥".contains(c) || ('₠'..='⃀').contains(&c))
        }
    };
    !is_year && is_currency && unit.chars().count() <= LONGEST_UNIT && !unit.contains(|c: char| c.is_ascii_digit())
}

/// Whether a row's first cell says that it sums up others.
pub fn is_total(cells: &[Cell<&str>]) -> bool {
    const LABELS: [&str; 11] =
        ["total", "totals", "subtotal", "sub-total", "grand total", "合计", "总计", "小计", "合計", "總計", "小計"];
    let label = cells.first().map_or("", |cell| cell.text.trim_matches([':', '：', '*', ' ']));
    LABELS.iter().any(|total| label.eq_ignore_ascii_case(total))
}

impl TableRow {
    /// Without those that only continue a merged one.
    fn own_cells(&self) -> impl Iterator<Item = &Cell> {
        self.cells.iter().filter(|cell| cell.text != AS_LEFT && cell.text != AS_ABOVE)
    }

    /// It has nothing but its first cell, as a title has, or the name of a group of rows.
    pub(crate) fn is_label(&self) -> bool {
        self.own_cells().all(|cell| cell.column == 0)
    }

    fn has(&self, column: usize) -> bool {
        self.own_cells().any(|cell| cell.column == column)
    }

    pub(crate) fn width(&self) -> usize {
        self.cells.last().map_or(0, |cell| cell.column + 1)
    }

    /// The columns after the first in which it has figures.
    fn figured(&self) -> impl Iterator<Item = usize> {
        self.own_cells().filter(|cell| cell.column > 0 && is_figure(&cell.text)).map(|cell| cell.column)
    }

    fn figures(&self) -> usize {
        self.figured().count()
    }

    /// It has different words in just the columns where the row below has figures, as a row of units does.
    fn gives_units_for(&self, below: &Self) -> bool {
        let units: Vec<&Cell> = self.own_cells().filter(|cell| cell.column > 0).collect();
        units.iter().any(|unit| unit.text != units[0].text) && units.iter().map(|unit| unit.column).eq(below.figured())
    }

    fn is_mostly_figures(&self) -> bool {
        self.figures() * 2 > self.own_cells().filter(|cell| cell.column > 0).count()
    }

    /// Its corner is empty, or it counts upwards as ages, months and sizes do.
    fn may_number_columns(&self) -> bool {
        let numbers: Vec<Option<u32>> = self
            .own_cells()
            .skip(1)
            .map(|cell| cell.text.trim_end_matches(|c: char| !c.is_ascii()).parse().ok())
            .collect();
        let counts = numbers.iter().flatten().count() >= 2 && numbers.iter().flatten().is_sorted_by(|a, b| a < b);
        !self.has(0) || (counts && !is_figure(&self.cells[0].text))
    }

    /// It names a column that the row above leaves to it.
    fn refines(&self, above: &Self) -> bool {
        self.own_cells().any(|cell| cell.column > 0 && !above.has(cell.column))
    }
}

/// The positions of the head rows among a table's opening rows, none of which is empty.
pub fn find(opening: &[TableRow], heads: Heads) -> Option<Range<usize>> {
    let start = after_preamble(opening);
    let first = opening.get(start)?;
    let is_under = |next: &TableRow| first.figured().all(|column| next.figured().any(|other| other == column));
    let is_like_the_next =
        first.figures() > 0 && (heads == Heads::Earlier || opening.get(start + 1).is_some_and(is_under));
    if (first.is_mostly_figures() || is_like_the_next) && !(heads == Heads::Expected && first.may_number_columns()) {
        return None;
    }
    let has_figures = opening[start..].iter().any(|row| row.figures() > 0);
    let further = opening[start..].windows(2).zip(start + 2..).take(MAX_HEAD_ROWS - 1).take_while(|(pair, next)| {
        let (above, row) = (&pair[0], &pair[1]);
        let gives_units = opening.get(*next).is_some_and(|below| row.gives_units_for(below));
        let is_refining = if has_figures {
            !row.has(0) || row.refines(above) || gives_units
        } else {
            !row.has(0) && row.refines(above)
        };
        is_refining && !row.is_label() && row.figures() == 0
    });
    Some(start..start + 1 + further.count())
}

/// The first row that is neither a title nor a fact such as `Currency,EUR`.
fn after_preamble(opening: &[TableRow]) -> usize {
    let is_wider_than_all_above = |at: usize| opening[..at].iter().all(|row| row.width() < opening[at].width());
    let start = (1..opening.len()).rfind(|at| {
        let (above, row) = (&opening[at - 1], &opening[*at]);
        let stands_apart = above.line + 1 < row.line;
        let follows_facts = row.has(0) && opening[..*at].iter().all(|row| row.width() <= 2);
        let is_named_throughout = row.figures() == 0 && row.cells.len() * 2 > row.width();
        (stands_apart || follows_facts) && is_named_throughout && is_wider_than_all_above(*at)
    });
    start.or_else(|| opening.iter().position(|row| !row.is_label())).unwrap_or(0)
}

/// Each column's name: what the head rows say above it, from the top down.
pub fn column_names(heads: &[TableRow]) -> Vec<String> {
    let mut names = vec![String::new(); heads.iter().map(TableRow::width).max().unwrap_or(0)];
    for (index, row) in heads.iter().enumerate() {
        let mut cells = row.cells.iter().peekable();
        let mut to_the_left = "";
        for (column, name) in names.iter_mut().enumerate() {
            let said = match cells.next_if(|cell| cell.column == column).map(|cell| cell.text.as_str()) {
                Some(AS_LEFT) => to_the_left,
                Some(AS_ABOVE) => "",
                Some(own) => own,
                // An upper name reaches over the columns that a lower row tells apart.
                None if column > 1 && heads.get(index + 1).is_some_and(|below| below.has(column)) => to_the_left,
                None => "",
            };
            name.extend([if name.is_empty() || said.is_empty() { "" } else { " " }, said]);
            to_the_left = said;
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(csv: &str) -> String {
        let cells = |line: &str| {
            let cells = line.split(',').enumerate().map(|(column, text)| Cell { column, text: text.to_owned() });
            cells.filter(|cell| !cell.text.is_empty()).collect()
        };
        let rows = (1..).zip(csv.lines()).map(|(line, text)| TableRow { line, cells: cells(text) });
        let rows: Vec<TableRow> = rows.filter(|row| !row.cells.is_empty()).collect();
        find(&rows, Heads::Unknown).map(|heads| column_names(&rows[heads]).join("|")).unwrap_or_default()
    }

    #[test]
    fn heads_are_found_under_titles_and_facts_and_may_have_several_rows() {
        for (csv, meant) in [
            ("Stock\nglaze,cone\nash,6", "glaze|cone"),
            ("Kiln,east\nMonth,May\nday,glaze,pots\n2026-05-01,ash,4", "day|glaze|pots"),
            ("Kiln,east,Fuel,gas\n\nday,glaze,pots,lost,by\n2026-05-01,ash,4,1,Li", "day|glaze|pots|lost|by"),
            ("Kiln,Gas,,Wood\n,in,out,in,out\neast,1,2,3,4", "Kiln|Gas in|Gas out|Wood in|Wood out"),
            (",Year ended,←\n,2025,2026\nSales:\nPots,$1.5,(2)", "|Year ended 2025|Year ended 2026"),
            ("glaze,look,note\nash,matt\ntin,white,runs", "glaze|look|note"),
            (",a,b\nash,N/A,N/A\ntin,1,2", "|a|b"),
            ("time,heat,gas\ns,°C,l/min\n1,20,3", "time s|heat °C|gas l/min"),
            ("Oda,Oslo,900\nLi,Xian,20", ""),
            ("ash,4,5\ntin,1,2", ""),
        ] {
            assert_eq!(names(csv), meant, "{csv}");
        }
    }

    #[test]
    fn figures_are_amounts_and_not_years_or_dates() {
        for cell in ["7", "(1,204)", "$ 3.50", "HK$720", "CHF 95", "35万元", "−4.5%", "2019.5"] {
            assert!(is_figure(cell), "{cell}");
        }
        for cell in ["2019", "2019年", "Q1", "FY2019", "2026-03-09", "15 to 24", "December 31,", "—"] {
            assert!(!is_figure(cell), "{cell}");
        }
        assert!(is_figure("EUR 31") && !is_figure("MAY 31,"));
    }
}
