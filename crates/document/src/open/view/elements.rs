//! How a format gives a view's structure, as it writes the lines. All that is kept beside the lines is masked as they are.

use lazyctx_files::mask::MASK;
use lazyctx_files::tree;
use lazyctx_reply::{Lines, text};
use serde::Serialize;

use super::memory::Memory;
use super::{Output, RECORDS, ROWS, TEXT};
use crate::structure::outline::Section;
use crate::structure::{
    self, Cell, Command, Heads, OPENING_ROWS, Page, Part, Record, RecordKind, RecordTimes, Rows, Table, TableRow,
};
use crate::text::clean;
use crate::time::{Moment, Series};

/// The further lines of a turn stand behind this, so that none can pose as a turn to the reader.
const INDENT: &str = "  ";
/// In bytes.
const LONGEST_LABEL: usize = 200;
const LONGEST_COMMAND: usize = 120;
/// A table with more rows that have only a label is a list, and they name nothing.
const MAX_GROUPS: usize = 1000;

impl Output {
    /// Adds a line such as `## Title`, which starts a section. Levels are from 1.
    pub fn heading(&mut self, level: usize, title: &str) {
        let level = level.clamp(1, 6);
        self.line(&format!("{} {title}", "#".repeat(level)));
        self.section(Section::marked(level, &self.as_shown(title), self.line_count()));
    }

    /// Adds a section whose title is already masked, and writes no line for it. Sections are added in order.
    pub fn section(&mut self, section: Section) {
        self.metadata.structure.sections.push(section);
    }

    /// Starts a slide, a sheet or a message, which is also a section at the top level. With a `number`, it starts a
    /// printed page, which is none.
    pub fn page(&mut self, label: &str, number: Option<u32>) {
        self.end_page();
        match number {
            Some(_) => self.line(&format!("# {label}")),
            None => self.heading(1, label),
        }
        let label = text::shorten(&self.as_shown(label), LONGEST_LABEL).into_owned();
        let lines = Lines::new(self.line_count(), u64::MAX);
        self.metadata.structure.pages.push(Page { lines, label, number, margins: Vec::new(), is_picture: false });
    }

    /// Adds a line that is the current page's running header or footer.
    pub fn margin(&mut self, text: &str) {
        self.line(text);
        if let Some(page) = self.metadata.structure.pages.last_mut() {
            page.margins.push(self.metadata.line_count);
        }
    }

    /// Says that the current page is a scan, or mostly a figure.
    pub fn mark_picture(&mut self) {
        if let Some(page) = self.metadata.structure.pages.last_mut() {
            page.is_picture = true;
        }
    }

    /// Says that the document is of another kind than most of its format, as a transcript in a Word file is.
    pub fn set_kind(&mut self, kind: crate::Kind) {
        self.metadata.kind = Some(kind);
    }

    fn end_page(&mut self) {
        if let Some(page) = self.metadata.structure.pages.last_mut() {
            page.lines.last = self.metadata.line_count;
        }
    }

    /// Whether there is more than headings.
    pub fn has_text(&self) -> bool {
        let structure = &self.metadata.structure;
        let printed = if structure.is_printed() { structure.pages.len() } else { 0 };
        self.metadata.line_count > (structure.sections.len() + printed) as u64
    }

    /// Adds a line that shows a table's row. Rows that follow one another are one table, up to [`Output::end_table`].
    pub fn row(&mut self, line: &str, mut cells: Vec<Cell>) {
        if let Some(shown) = self.line_as_shown(line) {
            // A secret may be known only by the cell before it, so a cell keeps nothing that its line has lost.
            for cell in &mut cells {
                let own = self.as_shown(&cell.text);
                cell.text = if own.split('|').all(|piece| shown.contains(piece)) { own } else { MASK.to_owned() };
            }
        }
        let row = TableRow { line: self.line_count(), cells };
        let tables = &mut self.metadata.structure.tables;
        if self.opening_rows.is_empty() {
            let start = self.files[ROWS].len();
            tables.push(Table::new(Lines::new(row.line, row.line), Rows::Listed(start..start)));
        }
        if let Some(table) = tables.last_mut().filter(|table| row.is_label() && table.groups.len() < MAX_GROUPS) {
            table.groups.push(row.line);
        }
        self.append(ROWS, &row);
        if self.opening_rows.len() < OPENING_ROWS {
            self.opening_rows.push(row);
        }
    }

    /// Says that the next row starts a table, and what is known of its heads.
    pub fn begin_table(&mut self, heads: Heads) {
        self.end_table();
        self.heads = heads;
    }

    /// Says that the next row belongs to another table.
    pub fn end_table(&mut self) {
        let (opening, heads) = (std::mem::take(&mut self.opening_rows), std::mem::take(&mut self.heads));
        let Some((table, before)) = self.metadata.structure.tables.split_last_mut().filter(|_| !opening.is_empty())
        else {
            return;
        };
        table.lines.last = self.metadata.line_count;
        table.find_heads(&opening, heads);
        if let (Heads::Earlier, Some(earlier)) = (heads, before.last()) {
            let mut cells = opening.iter().flat_map(|row| row.cells.iter().skip(1));
            table.continue_from(earlier, cells.any(|cell| structure::is_figure(&cell.text)));
        }
        let (body, is_list) =
            (table.body(), table.groups.len() == MAX_GROUPS || opening.iter().all(TableRow::is_label));
        table.groups.retain(|line| !is_list && body.contains(*line));
        if let Rows::Listed(range) = &mut table.rows {
            range.end = self.files[ROWS].len();
        }
    }

    /// Adds the lines of a turn, as `[time] speaker: text`, and its record. The speaker may be empty.
    pub fn turn(&mut self, time: Option<Moment>, speaker: &str, said: &str, kind: RecordKind) {
        let author = self.as_shown(&text::squeeze(speaker));
        let mut label = time.map(|time| format!("[{time}] ")).unwrap_or_default();
        if !author.is_empty() {
            label.extend([&author, ": "]);
        }
        let first = self.line_count() + 1;
        self.lines(&label, INDENT, said);
        self.add_record(Record {
            lines: Lines::new(first, self.line_count()),
            time,
            author,
            label_length: label.len(),
            kind,
        });
    }

    /// Says that the lines of the current page, which are written already, are one record with these fields.
    pub fn record(&mut self, time: Option<Moment>, author: &str, fields: Vec<(String, String)>) {
        let fields = fields.into_iter().map(|(name, value)| (name, self.as_shown(&value))).collect();
        let (lines, author) = (self.page_lines(), self.as_shown(author));
        self.add_record(Record { lines, time, author, label_length: 0, kind: RecordKind::Fields(fields) });
    }

    /// Says that the current page's record repeats.
    pub fn repeats(&mut self, series: Series) {
        let series = Series { rule: self.as_shown(&series.rule), zone: self.as_shown(&series.zone), ..series };
        let lines = self.page_lines();
        self.metadata.structure.series.push((lines, series));
    }

    /// Those of the current page, so far.
    fn page_lines(&self) -> Lines {
        Lines::new(self.metadata.structure.pages.last().map_or(1, |page| page.lines.first), self.line_count())
    }

    fn add_record(&mut self, record: Record) {
        if let Some(time) = record.time {
            let structure = &mut self.metadata.structure;
            structure.record_times.add(time);
            if let Some(part) = structure.parts.last_mut() {
                part.record_times.add(time);
            }
        }
        self.append(RECORDS, &record);
    }

    /// Gives the document's own date, as the file writes it. Only the first counts.
    pub fn date(&mut self, written: &str) {
        if self.metadata.date.is_empty() {
            self.metadata.date = self.as_shown(written);
        }
    }

    pub fn command(&mut self, command: Command) {
        let text = text::shorten(&self.masks.apply(&command.text), LONGEST_COMMAND).into_owned();
        self.metadata.structure.commands.push(Command { text, ..command });
    }

    /// Starts the next document of a file that holds many. It must be given a name before the next starts.
    pub fn begin_part(&mut self) {
        self.end_part();
        let (text_start, records_start) = (self.files[TEXT].len(), self.files[RECORDS].len());
        self.metadata.structure.parts.push(Part {
            name: String::new(),
            title: String::new(),
            first_line: self.metadata.line_count + 1,
            line_count: 0,
            description_lines: 0,
            range: text_start..text_start,
            records: records_start..records_start,
            record_times: RecordTimes::default(),
        });
        self.memory = Memory::default();
    }

    pub fn name_part(&mut self, name: &str, title: &str) {
        let base = tree::escape(self.masks.apply(name).replace('/', "-").as_ref()).into_owned();
        let mut names = (1..).map(|n| if n == 1 { base.clone() } else { format!("{base}-{n}") });
        let name = names.find(|name| !self.part_names.contains(name)).unwrap_or_default();
        self.part_names.insert(name.clone());
        if let Some(part) = self.metadata.structure.parts.last_mut() {
            (part.name, part.title) = (name, self.masks.apply(title));
        }
    }

    /// Says that the current part's lines so far describe it.
    pub fn end_description(&mut self) {
        if let Some(part) = self.metadata.structure.parts.last_mut() {
            part.description_lines = self.metadata.line_count + 1 - part.first_line;
        }
    }

    fn end_part(&mut self) {
        self.flush();
        if let Some(part) = self.metadata.structure.parts.last_mut() {
            part.range.end = self.files[TEXT].len();
            part.records.end = self.files[RECORDS].len();
            part.line_count = self.metadata.line_count + 1 - part.first_line;
        }
    }

    /// Ends whatever is still open.
    pub(super) fn end_elements(&mut self) {
        self.end_table();
        self.end_page();
        self.end_part();
    }

    /// Some text as a line would show it.
    pub fn as_shown(&self, text: &str) -> String {
        self.masks.apply(&clean::visible(text))
    }

    fn append(&mut self, file: usize, value: &impl Serialize) {
        let written = structure::encode(value).and_then(|bytes| self.files[file].write(&bytes));
        self.hold_failure(written);
    }
}
