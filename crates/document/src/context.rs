//! What a line needs beside it to be understood, where it does not say so itself: its section and page, its record's time
//! and author, and its table's title and heads.

use std::borrow::Cow;
use std::io;
use std::ops::ControlFlow;
use std::sync::{Arc, LazyLock, OnceLock};

use lazyctx_reply::{Lines, text};
use parking_lot::Mutex;
use regex::Regex;
use rustc_hash::FxHashMap;

use crate::structure::json::Neighbourhood;
use crate::structure::outline::{Outline, Syntax};
use crate::structure::turn::Turns;
use crate::structure::{RecordKind, Table};
use crate::{Document, Kind};

/// In bytes: where a head is cut, and the longest line above a table that can be its title.
const LONGEST_HEAD: usize = 600;
const LONGEST_TITLE: usize = 200;
const MAX_CAPTION_LINES: usize = 4;
/// How many of the sections around a line are named, from the innermost.
const MAX_LEVELS: usize = 3;
const LONGEST_OUTER_TITLE: usize = 40;
/// How many lines above a line its speaker is looked for, and in a log the start of its entry.
const SPEAKER_REACH: u64 = 8;
const ENTRY_REACH: u64 = 200;
/// JSON is read in blocks of this many lines, each with the two blocks on either side.
const JSON_BLOCK: u64 = 1000;

/// What some lines are, or a line that they need.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Label {
    pub lines: Lines,
    pub text: String,
}

/// What is read once for all the lines that a reply shows.
#[derive(Debug, Default)]
pub(crate) struct Surroundings {
    outline: OnceLock<Outline>,
    tables: OnceLock<Vec<Table>>,
    /// Those of the records that have more than one line.
    records: OnceLock<Vec<Label>>,
    json_blocks: Mutex<FxHashMap<u64, Arc<Neighbourhood>>>,
}

fn once<T>(cell: &OnceLock<T>, make: impl FnOnce() -> io::Result<T>) -> io::Result<&T> {
    match cell.get() {
        Some(made) => Ok(made),
        None => make().map(|made| cell.get_or_init(|| made)),
    }
}

impl Document {
    pub fn whole_outline(&self) -> io::Result<&Outline> {
        once(&self.surroundings.outline, || self.outline(Lines::ALL))
    }

    /// All tables, in order. That of a CSV file has no last line.
    pub fn tables(&self) -> io::Result<&[Table]> {
        if self.structure.syntax == Syntax::Given {
            return Ok(&self.structure.tables);
        }
        once(&self.surroundings.tables, || self.structure.read_tables(&self.text)).map(Vec::as_slice)
    }

    pub fn table_at(&self, line: u64) -> io::Result<Option<&Table>> {
        let tables = self.tables()?;
        let started = tables.partition_point(|table| table.lines.first <= line);
        Ok(tables[..started].last().filter(|table| table.lines.contains(line)))
    }

    /// All that stands above an exact match, from the outermost.
    pub fn context_of(&self, line: u64) -> io::Result<Vec<Label>> {
        let heads = self.heads_of(line)?;
        // A file that is read in place shows its own headings to whoever fetches it.
        let is_code = matches!(self.structure.syntax, Syntax::Code(_));
        let section = if is_code || self.kind == Kind::Formatted || (self.kind == Kind::Markdown && !heads.is_empty()) {
            self.section_of(line)?.filter(|section| section.lines.first < line || self.structure.is_printed())
        } else {
            self.day_of(line)?
        };
        let outer = match (section, self.record_of(line)?) {
            (Some(section), Some(record)) => {
                Some(Label { text: format!("{} · {}", section.text, record.text), ..record })
            }
            (section, record) => section.or(record),
        };
        Ok(outer.into_iter().chain(heads).collect())
    }

    /// The innermost section that a line is in, named after those around it. On a printed page, its part of that page.
    pub fn section_of(&self, line: u64) -> io::Result<Option<Label>> {
        let around = self.whole_outline()?.around(line);
        let titles = around[around.len().saturating_sub(MAX_LEVELS)..].iter().map(|section| section.title.as_str());
        let mut titles: Vec<Cow<str>> = titles.map(Cow::from).collect();
        // In print this comes again for every page, so it is kept short.
        if let ([.., outer, inner], true) = (&around[..], self.structure.is_printed()) {
            titles = vec![text::shorten(&outer.title, LONGEST_OUTER_TITLE), inner.title.as_str().into()];
        }
        let text = titles.join(" › ");
        let section = around.last().map(|section| Label { lines: section.lines, text });
        let Some((page, number)) = self.structure.page_at(line).and_then(|page| Some((page.lines, page.number?)))
        else {
            return Ok(section);
        };
        Ok(Some(match section {
            Some(Label { lines, text }) => {
                Label { lines: lines.overlap(page).unwrap_or(page), text: format!("page {number} · {text}") }
            }
            None => Label { lines: page, text: format!("page {number}") },
        }))
    }

    /// The time of the dated section that a line is in.
    fn day_of(&self, line: u64) -> io::Result<Option<Label>> {
        if !self.structure.syntax.has_headings() {
            return Ok(None);
        }
        let dates = self.dates();
        let Some((first, time)) = dates.mark_at(line).and_then(|mark| Some((mark.line, mark.time?))) else {
            return Ok(None);
        };
        let last = match dates.marks.get(dates.marks.partition_point(|mark| mark.line <= line)) {
            Some(next) => next.line - 1,
            None => self.text.line_count()?,
        };
        Ok(Some(Label { lines: Lines::new(first, last), text: time.to_string() }))
    }

    /// The lines that a table's row needs: its table's title and units, its heads, and the name of its group of rows.
    /// Each label starts at the line that it quotes, and ends where it no longer applies.
    pub fn heads_of(&self, line: u64) -> io::Result<Vec<Label>> {
        let is_markdown = self.structure.syntax == Syntax::Markdown;
        if is_markdown && !self.line(line)?.contains('|') {
            return Ok(Vec::new());
        }
        let Some(table) = self.table_at(line)? else { return Ok(Vec::new()) };
        let last = table.lines.last.min(self.text.line_count()?);
        let mut needed = self.caption_of(table)?;
        if let Some(heads) = table.heads {
            needed.extend((heads.first..).zip(self.text.read(heads)?.lines().map(str::to_owned)));
        }
        needed.retain(|(number, text)| !text.trim().is_empty() && (*number < line || *number > last));
        let mut labels: Vec<Label> =
            needed.iter().map(|(first, text)| quoting(Lines::new(*first, last.max(*first)), text)).collect();
        let (above, below) = table.groups.split_at(table.groups.partition_point(|group| *group <= line));
        if let Some(group) = above.last().filter(|group| **group < line) {
            labels.push(quoting(Lines::new(*group, below.first().map_or(last, |next| next - 1)), &self.line(*group)?));
        }
        Ok(labels)
    }

    /// The lines that give a table's title and units, with their numbers.
    pub fn caption_of(&self, table: &Table) -> io::Result<Vec<(u64, String)>> {
        let start = table.heads.map_or(table.lines.first, |heads| heads.first);
        let top = self.table_at(start)?.unwrap_or(table).lines.first;
        let first = start.saturating_sub(2 * MAX_CAPTION_LINES as u64).max(1);
        let above = self.text.read(Lines::new(first, start - 1))?;
        let above: Vec<(u64, &str)> = (first..).zip(above.lines()).collect();
        let mut caption = Vec::new();
        let is_of_another = self.is_under_anothers_caption(top)?;
        for (number, line) in above.into_iter().rev().filter(|(_, line)| line.contains(char::is_alphanumeric)) {
            if caption.len() == MAX_CAPTION_LINES || (number < top && (is_of_another || self.is_structure(number)?)) {
                break;
            }
            let is_title = line.len() <= LONGEST_TITLE && !line.ends_with(['.', '。']);
            if number >= top || is_title || is_numbered_caption(line) {
                caption.push((number, text::shorten(line, LONGEST_TITLE).into_owned()));
            } else if line.ends_with([':', '：']) || line.contains(" table") {
                caption.push((number, last_sentence(line)));
            }
            // A sentence that leads into the table says all that is needed.
            if number < top && (!is_title || is_numbered_caption(line) || line.ends_with([':', '：'])) {
                break;
            }
        }
        caption.reverse();
        if table.lines.last < u64::MAX && !caption.iter().any(|(_, line)| is_numbered_caption(line)) {
            let below = self.line(table.lines.last + 1)?;
            if is_numbered_caption(&below) {
                caption.push((table.lines.last + 1, text::shorten(&below, LONGEST_TITLE).into_owned()));
            }
        }
        Ok(caption)
    }

    /// A caption between two tables is the upper one's, unless the first of such a run of tables has one above it.
    fn is_under_anothers_caption(&self, mut top: u64) -> io::Result<bool> {
        const LONGEST_RUN: usize = 50;
        for passed in 0..LONGEST_RUN {
            if top < 2 || !is_numbered_caption(&self.line(top - 1)?) {
                return Ok(passed > 0);
            }
            let Some(upper) = self.table_at(top - 2)? else { break };
            top = upper.lines.first;
        }
        Ok(false)
    }

    /// Whether a line is a heading, part of a page's frame, or is a table's row.
    fn is_structure(&self, line: u64) -> io::Result<bool> {
        let sections = &self.whole_outline()?.sections;
        let later = sections[sections.partition_point(|section| section.lines.first < line)..].iter();
        Ok(later.take_while(|section| section.lines.first == line).any(|section| section.hashes > 0)
            || self.structure.is_frame(line)
            || self.table_at(line)?.is_some())
    }

    /// The time and the author of the record that a line is in, unless the line gives those itself.
    pub fn record_of(&self, line: u64) -> io::Result<Option<Label>> {
        match self.kind {
            _ if self.structure.has_records() => self.given_record(line),
            Kind::Transcript => self.turn_above(line),
            Kind::Log => self.entry_above(line),
            Kind::Json => Ok(self.json_around(line)?.and_then(|json| json.label_at(line))),
            _ => Ok(None),
        }
    }

    /// The other lines of the JSON record that a line is in, less those that say nothing.
    pub fn fields_beside(&self, line: u64) -> io::Result<Vec<(u64, String)>> {
        let json = if self.kind == Kind::Json { self.json_around(line)? } else { None };
        Ok(json.map(|json| json.fields_beside(line)).unwrap_or_default())
    }

    fn json_around(&self, line: u64) -> io::Result<Option<Arc<Neighbourhood>>> {
        // A line of JSON Lines is its whole record.
        if self.line(line)?.starts_with("{\"") {
            return Ok(None);
        }
        let block = line / JSON_BLOCK;
        let mut blocks = self.surroundings.json_blocks.lock();
        if let Some(known) = blocks.get(&block) {
            return Ok(Some(Arc::clone(known)));
        }
        let lines = Lines::new((block.saturating_sub(2) * JSON_BLOCK).max(1), (block + 3) * JSON_BLOCK);
        let json = Arc::new(Neighbourhood::new(lines.first, &self.text.read(lines)?)?);
        blocks.insert(block, Arc::clone(&json));
        Ok(Some(json))
    }

    fn given_record(&self, line: u64) -> io::Result<Option<Label>> {
        // Only a turn's further lines are indented, so most hits need no records read.
        if self.kind.is_talk() && !self.line(line)?.starts_with(' ') {
            return Ok(None);
        }
        let read = || {
            let mut labels = Vec::new();
            let mut time = None;
            self.structure.each_record_near(line, |record| {
                time = record.time.or(time);
                if record.lines.count() > 1 {
                    // A mail's time is in its section's title.
                    let text = match time.filter(|_| !matches!(record.kind, RecordKind::Fields(_))) {
                        Some(time) => format!("{time} {}", record.author),
                        None => record.author,
                    };
                    labels.push(Label { lines: record.lines, text });
                }
                ControlFlow::Continue(())
            })?;
            Ok(labels)
        };
        let labels = if self.structure.parts.is_empty() { once(&self.surroundings.records, read)? } else { &read()? };
        let above = labels[..labels.partition_point(|label| label.lines.first < line)].last();
        Ok(above.filter(|label| label.lines.contains(line) && !label.text.is_empty()).cloned())
    }

    /// Who says a line of a plain transcript and when, where that stands on a line of its own just above.
    fn turn_above(&self, line: u64) -> io::Result<Option<Label>> {
        let first = line.saturating_sub(SPEAKER_REACH).max(1);
        let text = self.text.read(Lines::new(first, line))?;
        let mut turns = Turns::default();
        let last =
            (first..).zip(text.lines()).filter_map(|(number, text)| Some((number, turns.opened_by(text)?))).last();
        let Some((number, turn)) = last.filter(|(number, turn)| *number < line && turn.text.is_empty()) else {
            return Ok(None);
        };
        Ok(turn.time.map(|time| Label { lines: Lines::new(number, line), text: format!("{} {time}", turn.speaker) }))
    }

    /// When the entry of a log began that an indented line continues, as in a stack trace.
    fn entry_above(&self, line: u64) -> io::Result<Option<Label>> {
        if !self.line(line)?.starts_with([' ', '\t']) {
            return Ok(None);
        }
        let first = line.saturating_sub(ENTRY_REACH).max(1);
        let text = self.text.read(Lines::new(first, line + ENTRY_REACH))?;
        let timed = (first..).zip(text.lines()).map(|(number, text)| (number, self.dates().written_time(text)));
        let (above, below): (Vec<_>, Vec<_>) = timed.partition(|(number, _)| *number <= line);
        let Some((start, time)) = above.iter().rev().find_map(|(number, time)| Some((*number, (*time)?))) else {
            return Ok(None);
        };
        let last = below.iter().take_while(|(_, time)| time.is_none()).last().map_or(line, |(number, _)| *number);
        Ok((start < line).then(|| Label { lines: Lines::new(start, last), text: time.to_owned() }))
    }

    fn line(&self, number: u64) -> io::Result<String> {
        let mut line = self.text.read(Lines::new(number, number))?;
        line.pop();
        Ok(line)
    }
}

fn quoting(lines: Lines, line: &str) -> Label {
    Label { lines, text: text::shorten(line.trim_end(), LONGEST_HEAD).into_owned() }
}

fn is_numbered_caption(line: &str) -> bool {
    static CAPTION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^\**(?:Table|TABLE|表) ?[0-9IVX一二三四五]").expect("the pattern is valid"));
    CAPTION.is_match(line)
}

/// With a mark for what is left off.
fn last_sentence(line: &str) -> String {
    let ends = [". ", "。"].iter().filter_map(|end| Some(line.trim_end_matches('。').rfind(end)? + end.len()));
    let start = ends.max().unwrap_or(0).max(line.len().saturating_sub(2 * LONGEST_TITLE));
    format!("{}{}", if start > 0 { "…" } else { "" }, text::rest(line, start))
}
