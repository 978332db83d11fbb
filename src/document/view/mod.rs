//! Views: a document's text, written out because the file cannot be read in place.
//!
//! A view is cleaned and masked before it reaches the disk. Small ones stay in memory. Rendering
//! is deterministic and only ever appends, so processes that extend one view at the same time
//! write the same bytes to the same places, and need no lock.

mod output;
mod shelf;
mod sink;

use serde::{Deserialize, Serialize};

pub use output::Output;
pub use shelf::Shelf;

use super::body::{Body, Bytes};
use super::{Command, Document, Kind, Part};
use crate::disk::Stamp;

pub struct View {
    facts: Facts,
    text: Bytes,
    map: Bytes,
}

/// What is kept about a view beside its text.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Facts {
    /// Names the files of the text and the map.
    generation: u64,
    reading: u64,
    source: Stamp,
    /// The view is complete, and any later change to the source shows in its stamp.
    is_final: bool,
    can_grow: bool,
    /// The bytes and lines of the source that are rendered, and a fingerprint of those bytes.
    consumed: u64,
    consumed_lines: u64,
    source_print: u64,
    text_length: u64,
    text_print: u64,
    map_length: u64,
    line_count: u64,
    parts: Vec<Part>,
    commands: Vec<Command>,
    skipped_records: u64,
    has_torn_end: bool,
    notes: Vec<String>,
}

impl View {
    pub fn is_current(&self, source: Stamp) -> bool {
        self.facts.is_final && self.facts.source == source
    }

    pub fn into_document(self, kind: Kind, stamp: Stamp) -> Document {
        let Facts { mut notes, parts, commands, skipped_records, has_torn_end, .. } = self.facts;
        let skipped = skipped_records + u64::from(has_torn_end);
        if skipped > 0 {
            let records = crate::text::plural(skipped, "unknown or unfinished record");
            notes.push(format!("left out {records}; raw: true shows the file itself"));
        }
        let body = Body { bytes: self.text, range: 0..self.facts.text_length, cleaning: None };
        let count = self.facts.map_length / SourceMap::ENTRY;
        let source_map = (count > 0).then_some(SourceMap { bytes: self.map, count, lines_before: 0 });
        let document = Document {
            parts,
            commands,
            notes,
            source_map,
            grows: self.facts.can_grow,
            ..Document::new(kind, body, stamp)
        };
        document.landmarks().line_count = Some(self.facts.line_count);
        document
    }
}

/// Pairs of a view's line and the source line that it, and those after it, come from.
#[derive(Debug, Clone)]
pub struct SourceMap {
    bytes: Bytes,
    count: u64,
    /// The view's lines before the part that this map serves.
    lines_before: u64,
}

impl SourceMap {
    const ENTRY: u64 = 16;

    pub fn starting_at(&self, first_line: u64) -> Self {
        Self { lines_before: first_line - 1, ..self.clone() }
    }

    pub fn source_line(&self, line: u64) -> Option<u64> {
        let entry = |index: u64| {
            let mut pair = [[0; 8]; 2];
            self.bytes.read_at(pair.as_flattened_mut(), index * Self::ENTRY).ok()?;
            Some(pair.map(u64::from_le_bytes))
        };
        let (mut low, mut high) = (0, self.count);
        while high - low > 1 {
            let middle = low.midpoint(high);
            if entry(middle)?[0] <= line.saturating_add(self.lines_before) {
                low = middle;
            } else {
                high = middle;
            }
        }
        Some(entry(low)?[1])
    }
}

/// A hash of the first `length` bytes: of all of them if they are few, else of both ends.
fn fingerprint(bytes: &Bytes, length: u64) -> std::io::Result<u64> {
    const END: u64 = 32 << 10;
    if length <= 1 << 20 {
        return bytes.hash(0..length);
    }
    Ok(bytes.hash(0..END)? ^ bytes.hash(length - END..length)?.rotate_left(1))
}
