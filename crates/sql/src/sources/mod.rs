//! Each kind of document as rows of text.

mod csv;
mod json;
mod log;
mod records;
mod tables;

use std::io;
use std::sync::Arc;

use lazyctx_document::{Document, Kind};
use lazyctx_logs::Level;
use lazyctx_reply::{Lines, Result};
use rayon::prelude::*;

use crate::columns::Type;
use crate::notes::Remark;
use crate::pieces::{Piece, Pieces};
use crate::statement::Statement;

/// A column of one document.
#[derive(Clone)]
pub struct Field {
    pub name: String,
    /// Absent if its cells must tell.
    pub kind: Option<Type>,
    pub is_hidden: bool,
}

impl Field {
    fn new(name: &str, kind: Option<Type>) -> Self {
        Self { name: name.to_owned(), kind, is_hidden: false }
    }
}

/// Takes a document's rows.
pub trait Sink: Send {
    /// `cell` gives the text of a field by its index, and is empty where there is none.
    fn row<'a>(&mut self, line: u64, cell: &dyn Fn(usize) -> &'a str);

    /// Whether a field need be worked out at all.
    fn wants(&self, field: usize) -> bool;

    fn remark(&mut self, remark: Remark, line: u64, example: &str);
}

/// How one document is read. It is learnt once, and does not keep the document open.
pub enum Source {
    Csv(csv::Csv),
    Json(json::Json),
    Log(log::Log),
    Tables(tables::Tables),
    /// With the zone that its first time names.
    Turns(Option<i32>),
    Lines,
}

/// What learning a document gives.
pub struct Learnt {
    pub source: Source,
    pub fields: Vec<Field>,
    pub notes: Vec<String>,
}

/// What is asked of one document.
pub struct Asked<'a> {
    pub path: &'a str,
    pub ranges: &'a [Lines],
    pub statement: &'a Statement,
    /// How many bytes may be read to find its fields.
    pub survey_bytes: u64,
}

impl Source {
    pub fn learn(document: &Arc<Document>, asked: &Asked) -> Result<Learnt> {
        let error = |error: io::Error| lazyctx_reply::Error::reading(asked.path, &error);
        let learnt = match document.kind {
            Kind::Csv => csv::learn(document).map_err(error)?,
            Kind::Json => Some(json::learn(document, asked).map_err(error)?),
            Kind::Log | Kind::Terminal => Some(log::learn(document, asked).map_err(error)?),
            _ if document.kind.is_talk() || document.structure.has_records() => {
                let turns = records::turns(document).map_err(error)?;
                tables::learn(document, asked, &turns.fields)?.or(Some(turns))
            }
            _ => tables::learn(document, asked, &records::lines().fields)?,
        };
        Ok(learnt.unwrap_or_else(records::lines))
    }

    /// What to call such rows, where a folder has several kinds.
    pub fn noun(&self) -> &'static str {
        match self {
            Self::Csv(_) | Self::Tables(_) => "table",
            Self::Json(_) => "JSON file",
            Self::Log(_) => "log",
            Self::Turns(_) => "conversation",
            Self::Lines => "text",
        }
    }

    /// Whether its rows are a table's as people make them, with totals and labels among them.
    pub fn is_hand_made(&self) -> bool {
        matches!(self, Self::Csv(_) | Self::Tables(_))
    }

    /// The zone that the first time of a log or of turns names.
    pub fn zone(&self) -> Option<i32> {
        match self {
            Self::Log(log) => log.zone(),
            Self::Turns(zone) => *zone,
            _ => None,
        }
    }

    /// Its decimal mark, where its cells do not tell.
    pub fn usual_decimal(&self) -> u8 {
        if matches!(self, Self::Csv(csv) if csv.delimiter == b';') { b',' } else { b'.' }
    }
}

/// One reading of one document.
pub struct Scan {
    source: Arc<Source>,
    document: Arc<Document>,
    pieces: Pieces,
    /// What is left for a source that reads lines by their numbers, the last first.
    ranges: Vec<Lines>,
    json: json::Position,
    /// The zone that the times of a log or of turns are given in.
    zone: Option<i32>,
    /// A log's entries of other levels are not wanted.
    level: Option<Level>,
}

impl Scan {
    pub fn new(
        source: &Arc<Source>,
        document: &Arc<Document>,
        ranges: &[Lines],
        zone: Option<i32>,
        level: Option<Level>,
    ) -> Self {
        let ranges = match &**source {
            Source::Csv(csv) => csv.body.clip(ranges),
            Source::Tables(tables) => tables.bodies(ranges),
            _ => ranges.to_vec(),
        };
        let pieces = Pieces::new(document, &ranges);
        let ranges = ranges.into_iter().rev().collect();
        Self {
            source: Arc::clone(source),
            document: Arc::clone(document),
            pieces,
            ranges,
            json: json::Position::default(),
            zone,
            level,
        }
    }

    /// Reads on for a few megabytes. Each part of that goes to a sink of its own. There are none at the end.
    pub fn next<S: Sink>(&mut self, sink: impl Fn() -> S + Sync) -> io::Result<Vec<S>> {
        let each = |pieces: Vec<Piece>, read: &(dyn Fn(&Piece, &mut S) -> io::Result<()> + Sync)| {
            let read = |piece: &Piece| {
                let mut sink = sink();
                read(piece, &mut sink).map(|()| sink)
            };
            pieces.par_iter().map(read).collect::<io::Result<Vec<S>>>()
        };
        let mut one = sink();
        match &*self.source {
            Source::Csv(csv) => {
                return each(self.pieces.next(|text| csv.whole(text))?, &|piece, sink| csv.read(piece, sink));
            }
            Source::Log(log) => {
                return each(self.pieces.next(|text| log.whole(text))?, &|piece, sink| {
                    log.read(piece, self.zone, self.level, sink)
                });
            }
            Source::Lines => return each(self.pieces.next(str::len)?, &records::read_lines),
            Source::Json(json) => {
                let pieces = self.pieces.next(str::len)?;
                if pieces.is_empty() && !json::Json::finish(&mut self.json, &mut one) {
                    return Ok(Vec::new());
                }
                pieces.iter().try_for_each(|piece| json.read(piece, &mut self.json, &mut one))?;
            }
            Source::Tables(tables) => match self.ranges.pop() {
                Some(lines) => tables.read(&self.document, lines, &mut one)?,
                None => return Ok(Vec::new()),
            },
            Source::Turns(_) => match self.ranges.pop() {
                Some(lines) => records::read_turns(&self.document, lines, self.zone, &mut one)?,
                None => return Ok(Vec::new()),
            },
        }
        Ok(vec![one])
    }
}

/// Fields for a table's columns, each with a name of its own.
fn named_fields(names: &[String]) -> Vec<Field> {
    let mut fields: Vec<Field> = Vec::new();
    let mut seen = rustc_hash::FxHashSet::default();
    for (number, name) in (1..).zip(names) {
        let name = lazyctx_reply::text::squeeze(name.trim_matches(['*', '`', ' ']));
        let name = if name.is_empty() { format!("c{number}") } else { name };
        let mut spellings = std::iter::once(name.clone()).chain((2..).map(|count| format!("{name}_{count}")));
        fields.extend(spellings.find(|name| seen.insert(name.to_lowercase())).map(|name| Field::new(&name, None)));
    }
    fields
}
