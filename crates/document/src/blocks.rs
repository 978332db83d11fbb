//! Any lines of any document as a run of blocks: paragraphs, headings, rows, turns and records.

use std::io;
use std::ops::ControlFlow;

use lazyctx_reply::{Deadline, Lines};

use crate::structure::outline::Syntax;
use crate::structure::turn::{Turn, Turns};
use crate::structure::{Record, RecordKind, Role, json};
use crate::time::{Calendar, Moment};
use crate::{Document, Kind, analysis};

/// Lines that are read together.
#[derive(Debug, Clone)]
pub struct Block {
    pub lines: Lines,
    pub kind: BlockKind,
    /// Empty if the document does not say.
    pub author: String,
    /// Its own, or else that of its section or its document.
    pub time: Option<Moment>,
    /// The bytes of the first line that its time and author take.
    pub label_length: usize,
}

#[derive(Debug, Clone, PartialEq)]
pub enum BlockKind {
    /// A paragraph, a line of code, or an entry of a log.
    Text,
    Heading,
    Row,
    /// A printed page's number, or its running header or footer.
    Frame,
    /// An object in a list of JSON.
    Object,
    Turn(Role),
    /// An agent's call of a tool, with the files that it asks to change.
    Call(Vec<String>),
    Result,
    /// A call of lazyctx, or its reply. Neither is evidence.
    Echo,
}

/// Cuts one document's lines into blocks.
pub struct Blocks<'a> {
    document: &'a Document,
    /// Each has a time, if any before it has.
    records: Vec<Record>,
}

impl Document {
    /// In a file of many documents, it serves only for the one that has `line`.
    pub fn blocks(&self, line: u64) -> io::Result<Blocks<'_>> {
        let (mut records, mut time) = (Vec::new(), None);
        self.structure.each_record_near(line, |record| {
            time = record.time.or(time);
            records.push(Record { time, ..record });
            ControlFlow::Continue(())
        })?;
        Ok(Blocks { document: self, records })
    }
}

impl Blocks<'_> {
    /// The blocks of some text that starts at `first_line`, in order. Every line that is not blank is in one.
    pub fn of(&self, first_line: u64, text: &str) -> io::Result<Vec<Block>> {
        let document = self.document;
        let objects = if document.kind == Kind::Json { objects_by_line(first_line, text)? } else { Vec::new() };
        let mut blocks: Vec<Block> = Vec::new();
        let mut turns = Turns::default();
        let mut previous = "";
        for (index, (number, line)) in (first_line..).zip(text.split_terminator('\n')).enumerate() {
            let above = std::mem::replace(&mut previous, line);
            let is_plain_talk = document.kind.is_talk() && self.records.is_empty();
            let turn = if is_plain_talk { turns.opened_by(line) } else { None };
            if line.trim().is_empty() {
                continue;
            }
            let mut block = self.of_line(number, line, turn)?;
            if let Some(Some(object)) = objects.get(index) {
                block = Block { time: object.time.or(block.time), ..object.clone() };
            }
            match blocks.last_mut() {
                Some(last) if self.goes_on(last, &block, above, line) => last.lines.last = number,
                last => {
                    // A turn with no time has that of the one before.
                    let is_untimed = is_plain_talk && turn.is_some_and(|turn| turn.time.is_none());
                    if let Some(last) = last.filter(|last| is_untimed && last.kind == block.kind) {
                        block.time = last.time;
                    }
                    blocks.push(Block { lines: Lines::new(number, number), ..block });
                }
            }
        }
        Ok(blocks)
    }

    /// The block that a line would start. For a line inside a record, it has that record's lines.
    fn of_line(&self, number: u64, line: &str, turn: Option<Turn>) -> io::Result<Block> {
        let document = self.document;
        let dates = document.dates();
        let around = dates.mark_at(number).map_or(document.origin.stated.moment, |mark| mark.time);
        let lines = Lines::new(number, number);
        let mut block = Block { lines, kind: BlockKind::Text, author: String::new(), time: around, label_length: 0 };
        let started = &self.records[..self.records.partition_point(|record| record.lines.first <= number)];
        let record = started.last().filter(|record| record.lines.contains(number));
        if let Some(record) = record {
            block.author.clone_from(&record.author);
            block.time = record.time.filter(|time| time.date.is_some()).or(around);
        }
        if document.structure.is_frame(number) {
            block.kind = BlockKind::Frame;
        } else if self.is_heading(number)? {
            block.kind = BlockKind::Heading;
        } else if let Some(record) = record.filter(|_| document.kind.is_talk()) {
            block.kind = kind_of(record);
            block.lines = record.lines;
            block.label_length = if record.lines.first == number { record.label_length } else { 0 };
        } else if let Some(turn) = turn {
            block.kind = BlockKind::Turn(Role::Other);
            turn.name().clone_into(&mut block.author);
            block.label_length = line.len() - turn.text.len();
        } else if document.table_at(number)?.is_some() {
            block.kind = BlockKind::Row;
        }
        if self.records.is_empty() && document.kind != Kind::Json {
            let written = turn.map_or_else(|| dates.written_time(line), |turn| turn.time);
            block.time = written.and_then(|time| dates.read(time)).filter(|time| time.date.is_some()).or(around);
        }
        Ok(block)
    }

    fn is_heading(&self, line: u64) -> io::Result<bool> {
        let syntax = self.document.structure.syntax;
        if !syntax.has_headings() {
            return Ok(false);
        }
        let sections = &self.document.whole_outline()?.sections;
        let later = sections[sections.partition_point(|section| section.lines.first < line)..].iter();
        // A bookmark may start a section at any line.
        let mut starting = later.take_while(|section| section.lines.first == line);
        Ok(starting.any(|section| section.hashes > 0 || syntax != Syntax::Given))
    }

    /// Whether a line belongs to the last block. `own` is the block that it would start.
    fn goes_on(&self, last: &Block, own: &Block, above: &str, line: &str) -> bool {
        /// No editor wraps shorter or longer lines than these, in bytes.
        const WRAPPED: std::ops::Range<usize> = 40..250;
        let document = self.document;
        match (&last.kind, &own.kind) {
            _ if own.lines.first < own.lines.last => own.lines.first <= last.lines.first && last.kind == own.kind,
            (BlockKind::Turn(_), BlockKind::Text) => self.records.is_empty() && !last.author.is_empty(),
            (BlockKind::Text, BlockKind::Text) if document.kind.is_output() => line.starts_with([' ', '\t']),
            (BlockKind::Text, BlockKind::Text) if document.structure.syntax.has_headings() => {
                let is_open = above.trim_end().ends_with(|c: char| c.is_alphanumeric() || ",，、".contains(c));
                let is_lower = line.trim_start().starts_with(|c: char| c.is_lowercase() || analysis::is_unspaced(c));
                is_open && is_lower && WRAPPED.contains(&above.len())
            }
            _ => false,
        }
    }
}

fn kind_of(record: &Record) -> BlockKind {
    match &record.kind {
        _ if record.is_echo() => BlockKind::Echo,
        RecordKind::Said(role) => BlockKind::Turn(*role),
        RecordKind::Call { edits, .. } => BlockKind::Call(edits.clone()),
        RecordKind::Result { .. } => BlockKind::Result,
        RecordKind::Compacted | RecordKind::Fields(_) => BlockKind::Text,
    }
}

/// For each line of some JSON, the innermost record that it is in. One with no time or author has those of the record around it.
fn objects_by_line(first_line: u64, text: &str) -> io::Result<Vec<Option<Block>>> {
    let mut by_line: Vec<Option<Block>> = vec![None; text.split_terminator('\n').count()];
    json::each_record(&mut text.as_bytes(), first_line, &Deadline::default(), |record| {
        if !record.is_listed && record.time.is_none() && record.lines.count() > 1 {
            return;
        }
        let calendar = Calendar::default();
        let time = record.time.and_then(|time| calendar.read(&time.written).or_else(|| calendar.stamp(&time.written)));
        let time = time.map(|(moment, _)| moment);
        let author = record.author.map(|author| author.written).unwrap_or_default();
        let own = Block { lines: record.lines, kind: BlockKind::Object, author, time, label_length: 0 };
        let inside = by_line.iter_mut().skip((own.lines.first - first_line) as usize).take(own.lines.count() as usize);
        for block in inside.map(|block| block.get_or_insert_with(|| own.clone())) {
            block.time = block.time.or(own.time);
            if block.author.is_empty() {
                block.author.clone_from(&own.author);
            }
        }
    })?;
    Ok(by_line)
}
