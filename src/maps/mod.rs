//! Maps: what a document holds, in rows that cover all of it.

mod even;
mod outline;
mod requests;
mod segments;
mod shape;
mod table;
mod topics;
mod values;
mod vocabulary;

use std::io;

use crate::deadline::Deadline;
use crate::document::{Document, Kind};
use crate::reply::{Room, Row};
use crate::tree::Lines;

/// The best map of `lines` that fits in `room`.
pub fn map(document: &Document, lines: Lines, room: Room, deadline: &Deadline) -> io::Result<Vec<Row>> {
    match document.kind {
        Kind::Transcript => topics::map(document, lines, room),
        Kind::Chat => requests::map(document, lines, room),
        Kind::Markdown | Kind::Html => outline::map(document, lines, room),
        Kind::Json => shape::map(document, lines, room, deadline),
        Kind::Csv => table::map(document, lines, room, deadline),
        Kind::Log | Kind::Manual | Kind::Text => even::map(document, lines, room),
    }
}
