//! Tables: those that a format gave, those in Markdown, and the one that a CSV file is.

use std::io;
use std::ops::{ControlFlow, Range};

use lazyctx_reply::{Lines, text};
use pulldown_cmark::{Event, Options, Parser, Tag};
use serde::{Deserialize, Serialize};

use super::Structure;
use super::heads::{self, Heads, OPENING_ROWS};
use super::outline::{LARGEST, Syntax};
use crate::text::Text;

/// They stand in a cell that is merged with the one to its left, or above.
pub const AS_LEFT: &str = "←";
pub const AS_ABOVE: &str = "↑";

/// Its title and units are lines of the document: see [`Document::caption_of`](crate::Document::caption_of).
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Table {
    /// From its first row to its last.
    pub lines: Lines,
    /// The rows that name the columns. They may be those of an earlier table, which this one continues.
    pub heads: Option<Lines>,
    /// Their names, which may be empty.
    pub columns: Vec<String>,
    /// The rows that have only a label, and so name the rows under them.
    pub groups: Vec<u64>,
    pub(crate) rows: Rows,
}

/// Where a table's rows are read from.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Rows {
    /// These bytes of the view's list of rows.
    Listed(Range<u64>),
    Csv {
        delimiter: u8,
    },
    Markdown,
}

/// A cell that is not empty. A sheet may have thousands of those that are, between two that are not.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cell<S = String> {
    /// From 0.
    pub column: usize,
    pub text: S,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TableRow {
    pub line: u64,
    pub cells: Vec<Cell>,
}

impl Table {
    pub(crate) fn new(lines: Lines, rows: Rows) -> Self {
        Self { lines, heads: None, columns: Vec::new(), groups: Vec::new(), rows }
    }

    /// The mark between cells, if the table is a CSV file.
    pub fn delimiter(&self) -> Option<u8> {
        if let Rows::Csv { delimiter } = self.rows { Some(delimiter) } else { None }
    }

    /// The lines under its heads.
    pub fn body(&self) -> Lines {
        Lines::new(self.lines.first.max(self.heads.map_or(0, |heads| heads.last + 1)), self.lines.last)
    }

    pub(crate) fn find_heads(&mut self, opening: &[TableRow], known: Heads) {
        let Some(found) = heads::find(opening, known) else {
            self.columns = vec![String::new(); opening.iter().map(TableRow::width).max().unwrap_or(0)];
            return;
        };
        self.heads = Some(Lines::new(opening[found.start].line, opening[found.end - 1].line));
        self.columns = heads::column_names(&opening[found]);
    }

    /// Takes the heads of the table that it continues, unless it has its own. Text alone may only look like heads.
    pub(crate) fn continue_from(&mut self, earlier: &Self, has_figures: bool) {
        if self.heads.is_none() || (!has_figures && self.columns != earlier.columns) {
            self.heads = earlier.heads;
            self.columns.clone_from(&earlier.columns);
        }
    }
}

impl Structure {
    /// Those that the text itself has. A format gives its own.
    pub(crate) fn read_tables(&self, text: &Text) -> io::Result<Vec<Table>> {
        let mut tables = match self.syntax {
            Syntax::Csv => {
                let delimiter = delimiter(&text.read(Lines::new(1, 2 * OPENING_ROWS as u64))?);
                // Counting its lines would read all of it.
                vec![Table::new(Lines::ALL, Rows::Csv { delimiter })]
            }
            Syntax::Markdown if text.body.len() <= LARGEST => in_markdown(&text.read(Lines::ALL)?),
            _ => Vec::new(),
        };
        for table in &mut tables {
            let count = if self.syntax == Syntax::Csv { OPENING_ROWS as u64 } else { 1 };
            let mut opening = Vec::new();
            self.each_row(text, table, Lines::new(table.lines.first, table.lines.first + count - 1), |line, cells| {
                let cells = cells.iter().map(|cell| Cell { column: cell.column, text: cell.text.to_owned() });
                opening.push(TableRow { line, cells: cells.collect() });
                ControlFlow::Continue(())
            })?;
            opening.retain(|row| !row.cells.is_empty());
            table.find_heads(&opening, Heads::Expected);
        }
        Ok(tables)
    }

    /// Gives `visit` the line and the cells of each of a table's rows in `lines`, until it breaks.
    pub fn each_row(
        &self,
        text: &Text,
        table: &Table,
        lines: Lines,
        mut visit: impl FnMut(u64, &[Cell<&str>]) -> ControlFlow<()>,
    ) -> io::Result<()> {
        match &table.rows {
            Rows::Csv { delimiter } => each_csv_row(text, *delimiter, lines, visit),
            Rows::Markdown => match table.lines.overlap(lines) {
                Some(lines) => text.each_line(lines, |line, row| match line - table.lines.first {
                    // The rule under the heads is no row.
                    1 => ControlFlow::Continue(()),
                    _ => visit(line, &markdown_cells(row)),
                }),
                None => Ok(()),
            },
            Rows::Listed(range) => self.rows.within(range.clone()).each(|row: TableRow| {
                if row.line < lines.first {
                    return ControlFlow::Continue(());
                }
                if row.line > lines.last {
                    return ControlFlow::Break(());
                }
                let cells = row.cells.iter().map(|cell| Cell { column: cell.column, text: cell.text.as_str() });
                visit(row.line, &Vec::from_iter(cells))
            }),
        }
    }
}

fn in_markdown(markdown: &str) -> Vec<Table> {
    let mut tables = Vec::new();
    let (mut line, mut counted_to) = (1, 0);
    for (event, range) in Parser::new_ext(markdown, Options::ENABLE_TABLES).into_offset_iter() {
        if let Event::Start(Tag::Table(_)) = event {
            line += text::slice(markdown, counted_to, range.start).matches('\n').count() as u64;
            counted_to = range.start;
            let count = text::slice(markdown, range.start, range.end).lines().count() as u64;
            tables.push(Table::new(Lines::new(line, line + count - 1), Rows::Markdown));
        }
    }
    tables
}

fn markdown_cells(row: &str) -> Vec<Cell<&str>> {
    let row = row.trim_start_matches([' ', '>']);
    let mut previous = ' ';
    let cells = row.strip_prefix('|').unwrap_or(row).split(|c| std::mem::replace(&mut previous, c) != '\\' && c == '|');
    let cells = cells.enumerate().map(|(column, text)| Cell { column, text: text.trim() });
    cells.filter(|cell| !cell.text.is_empty()).collect()
}

fn each_csv_row(
    text: &Text,
    delimiter: u8,
    lines: Lines,
    mut visit: impl FnMut(u64, &[Cell<&str>]) -> ControlFlow<()>,
) -> io::Result<()> {
    let mut reader = parser(delimiter).from_reader(io::Read::chain(text.reader(lines)?, &b"\n"[..]));
    let mut record = csv::StringRecord::new();
    while reader.read_record(&mut record).map_err(io::Error::other)? {
        // A record's own position is before any empty lines above it, so its line is counted back from its end.
        let breaks = memchr::memchr_iter(b'\n', record.as_slice().as_bytes()).count() as u64;
        let line = lines.first + reader.position().line().saturating_sub(breaks + 2);
        let cells = record.iter().enumerate().map(|(column, text)| Cell { column, text: text.trim() });
        if visit(line, &Vec::from_iter(cells.filter(|cell| !cell.text.is_empty()))).is_break() {
            break;
        }
    }
    Ok(())
}

fn parser(delimiter: u8) -> csv::ReaderBuilder {
    let mut parser = csv::ReaderBuilder::new();
    parser.delimiter(delimiter).has_headers(false).flexible(true);
    parser
}

/// The mark that gives most rows the same number of fields. A comma may be a decimal's, so it comes last among equals.
fn delimiter(opening: &str) -> u8 {
    b",|;\t".iter().copied().max_by_key(|mark| rows_of_one_width(opening, *mark)).unwrap_or(b',')
}

/// The most rows that have the same number of fields, where that is over one.
fn rows_of_one_width(opening: &str, delimiter: u8) -> Option<usize> {
    let records = parser(delimiter).from_reader(opening.as_bytes()).into_records();
    let mut widths: Vec<usize> = records.flatten().map(|record| record.len()).collect();
    widths.sort_unstable();
    widths.chunk_by(|a, b| a == b).filter(|same| same[0] > 1).map(<[usize]>::len).max()
}
