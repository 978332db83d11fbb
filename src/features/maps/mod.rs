//! Maps: what a document holds, in rows that cover all of it.

mod commands;
mod even;
mod failure;
mod outline;
mod phrases;
mod requests;
mod segments;
mod service;
mod shape;
mod table;
mod talk;
mod topics;
mod values;
mod vocabulary;
mod weights;

use std::io;

pub use self::service::{LogFile, incident};
use crate::base::budget::Budget;
use crate::base::deadline::Deadline;
use crate::base::row::{Content, Row};
use crate::material::document::log::{Layout, runner};
use crate::material::document::{Command, Document, Kept, Kind};
use crate::material::tree::Lines;

/// With no budget given, a map goes into no more detail than this holds: about ten topics.
const ENOUGH_TOKENS: usize = 570;

/// A map of fewer bytes takes only some tens of milliseconds.
const WORTH_KEEPING: u64 = 300_000;

/// How the command that printed a document ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Outcome {
    /// It is still running, or the document is no recording.
    Unknown,
    Passed,
    Failed,
}

/// What a map may draw on beside the document.
pub struct Setting<'a> {
    pub deadline: &'a Deadline,
    /// The caller gave a budget, and so wants as much detail as it holds.
    pub has_budget: bool,
    /// The lines that a window of time leaves, where they are not all of those mapped.
    pub in_window: Option<&'a [Lines]>,
    pub outcome: Outcome,
    /// A recorded command's output when it last succeeded.
    pub last_success: Option<&'a Document>,
}

/// The best map of `lines` that fits in `room`.
pub fn map(document: &Document, lines: Lines, room: Budget, setting: &Setting) -> io::Result<Vec<Row>> {
    let size = document.size_of(&[lines])?;
    if size < WORTH_KEEPING || setting.last_success.is_some() || setting.in_window.is_some() {
        return make(document, lines, room, setting);
    }
    // The whole is asked for again and again, and zooming in must not displace it.
    let name = if size == document.body.len() { "map" } else { "map-of-a-range" };
    let settings = (document.body.len(), lines, room.tokens, room.bytes, setting.has_budget, setting.outcome);
    let kept = Kept::new(document, name, settings);
    if let Some(rows) = kept.load::<String>().and_then(|json| serde_json::from_str::<Vec<Content>>(&json).ok()) {
        return Ok(rows.into_iter().map(Row::new).collect());
    }
    let rows = make(document, lines, room, setting)?;
    if !setting.deadline.has_passed() {
        let json = serde_json::to_string(&Vec::from_iter(rows.iter().map(|row| &row.content)))?;
        kept.keep(&json, document.body.range.end);
    }
    Ok(rows)
}

fn make(document: &Document, lines: Lines, room: Budget, setting: &Setting) -> io::Result<Vec<Row>> {
    let enough = if setting.has_budget { room } else { room.at_most(ENOUGH_TOKENS) };
    if document.kind == Kind::Workbook
        && let Some(rows) = table::map_sheets(document, lines, room, setting.deadline)?
    {
        return Ok(rows);
    }
    if setting.outcome != Outcome::Failed
        && let Some(rows) = outline::map(document, lines, room, enough)?
    {
        return Ok(rows);
    }
    match document.kind {
        Kind::Transcript => topics::map(document, lines, enough),
        Kind::Chat => requests::map(document, lines, room),
        Kind::Json => shape::map(document, lines, room, setting.deadline),
        Kind::Csv => table::map(document, lines, room, setting.deadline),
        Kind::Log | Kind::Terminal => digest(document, lines, room, setting),
        _ => even::map(document, lines, enough),
    }
}

/// A shell is a list of commands, a service tells of events as they happen, and anything else has an outcome.
fn digest(document: &Document, lines: Lines, room: Budget, setting: &Setting) -> io::Result<Vec<Row>> {
    let is_here = |command: &&Command| Lines::new(command.first_line, command.last_line).overlap(lines).is_some();
    let commands: Vec<&Command> = document.commands.iter().filter(is_here).collect();
    if commands.len() > 1 {
        return commands::map(document, &commands, lines, room, setting);
    }
    let layout = Layout::of(document)?;
    // Where it is known how a command ended, that is what matters, whatever its lines look like.
    let has_ended = setting.outcome != Outcome::Unknown || commands.iter().any(|command| command.has_failed());
    if !has_ended && is_from_a_service(document, &layout, lines.count())? {
        return service::digest(document, &layout, lines, room, setting);
    }
    failure::digest(document, lines, room, setting)
}

/// Whether a log tells of events as they happen, and not of a job with an outcome.
pub fn is_from_a_service(document: &Document, layout: &Layout, line_count: u64) -> io::Result<bool> {
    let is_long_lived = layout.has_times || layout.has_requests || (layout.has_headers && line_count > 1000);
    Ok(is_long_lived && !runner::is_build(&document.sample(16 << 10)?))
}
