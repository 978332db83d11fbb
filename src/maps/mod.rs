//! Maps: what a document holds, in rows that cover all of it.

mod commands;
mod even;
mod failure;
mod outline;
mod requests;
mod segments;
mod service;
mod shape;
mod table;
mod topics;
mod values;
mod vocabulary;

use std::io;

use crate::deadline::Deadline;
use crate::document::log::{Layout, runner};
use crate::document::{Command, Document, Kind};
use crate::reply::{Room, Row};
use crate::tree::Lines;

/// What a map may draw on beside the document.
pub struct Setting<'a> {
    pub deadline: &'a Deadline,
    /// The lines that a window of time leaves, where they are not all of those mapped.
    pub stretches: Option<&'a [Lines]>,
    /// What is known of a recorded command.
    pub has_failed: bool,
    pub has_succeeded: bool,
    /// Its output when it last succeeded.
    pub last_success: Option<&'a Document>,
}

/// The best map of `lines` that fits in `room`.
pub fn map(document: &Document, lines: Lines, room: Room, setting: &Setting) -> io::Result<Vec<Row>> {
    match document.kind {
        Kind::Transcript => topics::map(document, lines, room),
        Kind::Chat => requests::map(document, lines, room),
        Kind::Markdown | Kind::Html => outline::map(document, lines, room),
        Kind::Json => shape::map(document, lines, room, setting.deadline),
        Kind::Csv => table::map(document, lines, room, setting.deadline),
        Kind::Log | Kind::Terminal => digest(document, lines, room, setting),
        Kind::Manual | Kind::Text => even::map(document, lines, room),
    }
}

/// A shell is a list of commands, a service tells of events as they happen, and anything else has an outcome.
fn digest(document: &Document, lines: Lines, room: Room, setting: &Setting) -> io::Result<Vec<Row>> {
    let is_here = |command: &&Command| Lines::new(command.first_line, command.last_line).overlap(lines).is_some();
    let commands: Vec<&Command> = document.commands.iter().filter(is_here).collect();
    if commands.len() > 1 {
        return commands::map(document, &commands, lines, room, setting);
    }
    let layout = Layout::of(document)?;
    let is_long_lived = layout.has_times || (layout.has_headers && lines.count() > 1000);
    let has_failed = setting.has_failed || commands.iter().any(|command| command.has_failed());
    if is_long_lived && !has_failed && !runner::is_build(&document.sample(16 << 10)?) {
        return service::digest(document, &layout, setting.stretches.unwrap_or(&[lines]), room, setting.deadline);
    }
    failure::digest(document, lines, room, setting)
}
