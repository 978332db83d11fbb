//! `browse`: the map of a folder or a document.

mod folder;
mod terminals;
mod top;

pub use terminals::last_failure;
pub use top::PROGRESS;

use std::ops::ControlFlow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::paging::{self, Entry};
use super::{Call, Request, fetch};
use crate::document::{Document, Kind, Target, Window};
use crate::error::{Error, Result};
use crate::reply::{self, Next, Reply, Room, Row};
use crate::tree::{self, Lines, Located, Node, Role};
use crate::{maps, text};

/// A line that `step` shows is cut at this many bytes.
const LONGEST_SAMPLE: usize = 400;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Browse {
    /// Folder, document or range. Omit for the top level.
    path: Option<String>,
    /// Show every Nth line.
    step: Option<u64>,
    /// Date, time or age (2h). Inclusive.
    since: Option<String>,
    until: Option<String>,
    max_tokens: Option<usize>,
    cursor: Option<String>,
}

impl Request for Browse {
    const NAME: &str = "browse";
    const DESCRIPTION: &str = "Map a folder or a long document without reading it: a transcript's topics, a \
        log's errors, why a build failed (terminals/last is the latest command). With no path, it shows what there is: start there.";
    const POSITIONAL: &[&str] = &["path"];

    fn index(call: &Call) -> String {
        let entry = |path: &str| Entry { name: path.to_owned(), details: Vec::new() };
        let roots = call.tree.with_role(Role::Root).map(|root| entry(&root.path));
        paging::index(
            "folder",
            &roots
                .chain(
                    ["notes", "saved", "terminals"]
                        .into_iter()
                        .chain(call.workspace.config.chats.then_some("chats"))
                        .map(entry),
                )
                .collect::<Vec<_>>(),
        )
    }

    fn run(&self, call: &Call) -> Result<Reply> {
        let Located { node, lines } = call.tree.locate(self.path.as_deref().unwrap_or_default())?;
        let Node::File { file, part } = node else {
            return if tree::inside(node.path(), "chats").is_some() {
                self.chats(call)
            } else if node.path().is_empty() && self.since.is_none() && self.until.is_none() {
                self.top(call)
            } else if node.path() == "terminals" {
                self.terminals(call)
            } else {
                self.folder(&node, call)
            };
        };
        let target = Target::new(file, part, lines);
        let document = call.open(&target)?;
        if document.parts.is_empty() { self.document(&target, &document, call) } else { self.parts(&target, &document) }
    }
}

impl Browse {
    fn next(&self, cursor: Option<String>) -> Next {
        Next::new(Self::NAME, &Self { cursor, ..self.clone() })
    }

    fn document(&self, target: &Target, document: &Document, call: &Call) -> Result<Reply> {
        let (path, budget) = (target.path(), Room::budget(self.max_tokens));
        let unreadable = |error| Error::reading(&path, &error);
        let count = document.line_count().map_err(unreadable)?;
        if count == 0 {
            return Ok(fetch::empty(&path, document, budget));
        }
        let mut lines = fetch::within(&path, target.lines.unwrap_or(Lines::ALL), count)?;
        let (mut about_window, mut stretches) = (None, None);
        if let Some(window) = Window::new(self.since.as_deref(), self.until.as_deref())? {
            let Some(selection) = window.select(document, &call.walk_deadline).map_err(unreadable)? else {
                return Ok(Reply::no_matches(
                    budget,
                    &format!("in {path}, which has no such times; leave out since and until"),
                ));
            };
            let inside: &Vec<Lines> =
                stretches.insert(selection.lines.iter().filter_map(|stretch| stretch.overlap(lines)).collect());
            let Some((first, last)) = inside.first().zip(inside.last()) else {
                return Ok(Reply::no_matches(budget, &format!("in {path} from {}", selection.used)));
            };
            lines = Lines::new(first.first, last.last);
            about_window = Some(format!("window: {}, which is lines {lines}", selection.used));
        }
        let begin = |reply: &mut Reply| {
            reply.force(&fetch::heading(&path, document, count));
            about_window.iter().chain(&document.notes).for_each(|note| reply.note(note));
        };
        if let Some(step) = self.step.filter(|step| *step > 0) {
            let [resume] = reply::position(self.cursor.as_deref())?;
            return Reply::page(budget, |reply| {
                begin(reply);
                let stop = every_nth(reply, document, Lines::new(lines.first.max(resume), lines.last), step, call);
                Ok(stop.map_err(unreadable)?.map(|line| self.next(reply::cursor([line]))))
            });
        }
        reply::position::<0>(self.cursor.as_deref())?;
        let mut reply = Reply::new(budget);
        begin(&mut reply);
        let mut whole = reply.clone();
        // Even a short shell is the better for its statuses.
        let statuses =
            document.commands.iter().filter(|command| command.has_failed() && lines.contains(command.first_line));
        statuses.rev().take(3).for_each(|command| whole.note(&format!("line {}: {command}", command.first_line)));
        if fetch::quote(&mut whole, document, lines, 1).map_err(unreadable)??.is_none() {
            return Ok(whole);
        }
        if !matches!(document.kind, Kind::Json | Kind::Csv) && !document.kind.is_output() {
            reply.note("fetch a range to read it, or browse PATH:A-B to zoom in");
        }
        let recording = terminals::recording(target, call).filter(|recording| !recording.is_shell);
        let failed = recording.as_ref().filter(|recording| recording.has_failed());
        let last_success = failed.and_then(|recording| terminals::last_success(target, recording, call));
        let setting = maps::Setting {
            deadline: &call.deadline,
            stretches: stretches.as_deref(),
            has_failed: failed.is_some(),
            has_succeeded: recording.as_ref().is_some_and(|recording| recording.exit_code == Some(0)),
            last_success: last_success.as_ref(),
        };
        maps::map(document, lines, reply.room(), &setting).map_err(unreadable)?.iter().for_each(|row| reply.force(row));
        Ok(reply)
    }
}

/// Quotes every Nth line until the reply is full or time is up. Returns the line to go on from.
fn every_nth(
    reply: &mut Reply,
    document: &Document,
    lines: Lines,
    step: u64,
    call: &Call,
) -> std::io::Result<Option<u64>> {
    let mut stop = None;
    let mut visit = |number: u64, line: &str| {
        let line = text::shorten(line, LONGEST_SAMPLE);
        if number == lines.first {
            reply.force(&Row::cut_line(number, &line, reply.room()).unwrap_or_else(|| Row::line(number, "…")));
        } else if (number - lines.first).is_multiple_of(step)
            && (call.deadline.has_passed() || !reply.add(&Row::line(number, &line)))
        {
            stop = Some(number);
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    };
    // Far apart, it is quicker to jump to each line than to read those between.
    if step < 500 {
        document.each_line(lines, &mut visit)?;
    } else {
        for number in (lines.first..=lines.last).step_by(step as usize) {
            if visit(number, document.text(Lines::new(number, number))?.trim_end_matches('\n')).is_break() {
                break;
            }
        }
    }
    Ok(stop)
}
