//! The map of a log or a terminal.

use std::io;

use lazyctx_document::Document;
use lazyctx_document::structure::Command;
use lazyctx_reply::{Budget, Deadline, Lines, Row};

use crate::{Layout, commands, failure, service};

/// How the command that printed a document ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Outcome {
    /// It is still running, or the document is no recording.
    Unknown,
    Passed,
    Failed,
}

/// The inputs of a map or a digest, other than the document.
pub struct MapOptions<'a> {
    pub deadline: &'a Deadline,
    /// The caller gave a budget, and so wants as much detail as it holds.
    pub has_budget: bool,
    /// The lines that a window of time leaves, where they are not all of those mapped.
    pub in_window: Option<&'a [Lines]>,
    pub outcome: Outcome,
    /// A recorded command's output when it last succeeded.
    pub last_success: Option<&'a Document>,
}

/// Lists a shell's commands, summarises a service's events, or explains a build's failure.
pub fn digest(document: &Document, lines: Lines, room: Budget, options: &MapOptions) -> io::Result<Vec<Row>> {
    let mut commands: Vec<&Command> = document.structure.commands.iter().collect();
    commands.retain(|command| Lines::new(command.first_line, command.last_line).overlap(lines).is_some());
    if commands.len() > 1 {
        return commands::map(document, &commands, lines, room, options);
    }
    let layout = Layout::of(document)?;
    // Where it is known how a command ended, that is what matters, whatever its lines look like.
    let has_ended = options.outcome != Outcome::Unknown || commands.iter().any(|command| command.has_failed());
    if !has_ended && is_service_log(document, &layout, lines.count())? {
        return service::digest(document, &layout, lines, room, options);
    }
    failure::digest(document, lines, room, options)
}

/// Whether a log tells of events as they happen, and not of a job with an outcome.
pub fn is_service_log(document: &Document, layout: &Layout, line_count: u64) -> io::Result<bool> {
    let is_long_lived = layout.has_times || layout.has_requests || (layout.has_headers && line_count > 1000);
    Ok(is_long_lived && !failure::is_build(&document.text.sample(16 << 10)?))
}
