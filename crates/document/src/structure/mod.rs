//! What a document's lines make up: sections, pages, tables, records, parts and commands.
//!
//! A format gives these as data while it writes its view. Text that is read in place, such as Markdown, CSV or a plain
//! transcript, has them in its own syntax, and they are read from that when they are asked for. Callers see no difference.

mod command;
pub mod frontmatter;
mod heads;
pub mod json;
mod list;
pub mod outline;
mod record;
pub mod speech;
mod table;
pub mod turn;

use std::io;
use std::ops::{ControlFlow, Range};

use lazyctx_reply::Lines;
use serde::{Deserialize, Serialize};

pub use self::command::Command;
pub(crate) use self::heads::OPENING_ROWS;
pub use self::heads::{Heads, is_figure, is_total};
pub(crate) use self::list::{List, encode};
use self::outline::{Section, Syntax};
pub use self::record::{Record, RecordKind, RecordTimes, Role};
pub use self::table::{AS_ABOVE, AS_LEFT, Cell, Table};
pub(crate) use self::table::{Rows, TableRow};
use crate::text::{Chunk, count_lines};
use crate::time::Series;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Structure {
    #[serde(skip)]
    pub syntax: Syntax,
    /// Those that a format gave, each still without its end. [`Structure::outline`] has all, and complete.
    pub(crate) sections: Vec<Section>,
    /// In order, each running up to the next.
    pub pages: Vec<Page>,
    /// Those that a format gave. [`Document::tables`](crate::Document::tables) has all.
    pub(crate) tables: Vec<Table>,
    /// Not empty for a file that acts as a folder.
    pub parts: Vec<Part>,
    pub commands: Vec<Command>,
    /// The records that have more times than one, by their lines.
    pub(crate) series: Vec<(Lines, Series)>,
    pub(crate) record_times: RecordTimes,
    /// There may be millions of records and rows, so they stay in the cache until they are asked for.
    #[serde(skip)]
    pub(crate) records: List,
    #[serde(skip)]
    pub(crate) rows: List,
    /// For a part, the lines of its file that come before it.
    #[serde(skip)]
    lines_before: u64,
}

/// What a line is cited under: a printed page, a slide, a sheet, or a message in a mailbox.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Page {
    /// The first of them shows the label.
    pub lines: Lines,
    pub label: String,
    /// That of a printed page, whose label says nothing else.
    pub number: Option<u32>,
    /// The lines of its running header and footer.
    pub margins: Vec<u64>,
    /// It is a scan or mostly a figure, so its text does not say all that it shows.
    pub is_picture: bool,
}

impl Page {
    /// Whether a line only numbers a printed page, or is its running header or footer.
    pub fn is_frame(&self, line: u64) -> bool {
        self.number.is_some() && (line == self.lines.first || self.margins.contains(&line))
    }
}

/// One of the documents in a file that holds many.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Part {
    pub name: String,
    pub title: String,
    pub first_line: u64,
    pub line_count: u64,
    /// How many of its first lines describe it, as a tool's description opens its manual.
    pub description_lines: u64,
    /// Its bytes in the text, and in the list of records.
    pub(crate) range: Range<u64>,
    pub(crate) records: Range<u64>,
    pub(crate) record_times: RecordTimes,
}

impl Part {
    /// Counted through the whole file.
    pub fn lines(&self) -> Lines {
        Lines::new(self.first_line, self.first_line + self.line_count - 1)
    }
}

impl Structure {
    /// That of one part, as a document of its own.
    pub(crate) fn of_part(&self, part: &Part) -> Self {
        Self {
            records: self.records.within(part.records.clone()),
            record_times: part.record_times,
            lines_before: part.first_line - 1,
            ..Self::default()
        }
    }

    /// The part that a line of the whole file is in.
    pub fn part_at(&self, line: u64) -> Option<&Part> {
        self.parts[..self.parts.partition_point(|part| part.first_line <= line)].last()
    }

    /// The title of each part that starts in a chunk, with the lines of the chunk before it.
    pub(crate) fn titles_in(&self, chunk: &Chunk) -> impl Iterator<Item = (u32, &str)> {
        let first = self.parts.partition_point(|part| part.range.start < chunk.range.start);
        self.parts[first..].iter().take_while(|part| part.range.start < chunk.range.end).map(|part| {
            let before = chunk.bytes.get(..(part.range.start - chunk.range.start) as usize).unwrap_or_default();
            (count_lines(before) as u32, part.title.as_str())
        })
    }

    pub fn page_at(&self, line: u64) -> Option<&Page> {
        self.pages[..self.pages.partition_point(|page| page.lines.first <= line)].last()
    }

    pub fn is_frame(&self, line: u64) -> bool {
        self.page_at(line).is_some_and(|page| page.is_frame(line))
    }

    /// Whether its pages are printed ones, which cut across its sections.
    pub fn is_printed(&self) -> bool {
        self.pages.first().is_some_and(|page| page.number.is_some())
    }

    /// Such as `page 3` or `pages 3-6`, if some lines are on printed pages.
    pub fn pages_of(&self, lines: Lines) -> Option<String> {
        let (first, last) = (self.page_at(lines.first)?.number?, self.page_at(lines.last)?);
        let is_begun = (last.lines.first..=lines.last).any(|line| !last.is_frame(line));
        let last = last.number? - u32::from(!is_begun);
        Some(if last > first { format!("pages {first}-{last}") } else { format!("page {first}") })
    }

    /// Whether any of its records repeats, as a weekly event does.
    pub fn has_series(&self) -> bool {
        !self.series.is_empty()
    }

    /// Whether a format gave any records.
    pub fn has_records(&self) -> bool {
        !self.records.is_empty()
    }

    /// The records that a format gave, in order.
    pub fn records(&self) -> io::Result<Vec<Record>> {
        let mut records = Vec::new();
        self.each_record(|record| {
            records.push(record);
            ControlFlow::Continue(())
        })?;
        Ok(records)
    }

    /// Like [`Self::each_record`], but in a file of many documents, only for the one that has `line`.
    pub fn each_record_near(&self, line: u64, mut visit: impl FnMut(Record) -> ControlFlow<()>) -> io::Result<()> {
        match self.part_at(line) {
            Some(part) => self.records.within(part.records.clone()).each(&mut visit),
            None => self.each_record(visit),
        }
    }

    /// Gives them to `visit` one at a time, until it breaks.
    pub fn each_record(&self, mut visit: impl FnMut(Record) -> ControlFlow<()>) -> io::Result<()> {
        self.records.each(|record: Record| visit(record.moved_up(self.lines_before)))
    }
}
