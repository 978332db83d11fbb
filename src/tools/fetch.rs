//! `fetch`: exact lines.

use std::ops::ControlFlow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::paging::Page;
use super::{Call, Request, handoff};
use crate::document::{Document, Kind, LONGEST_LINE, Target};
use crate::error::{Error, Result};
use crate::reply::{self, Next, Reply, Room, Row};
use crate::text;
use crate::tree::{Lines, Located, Node};

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Fetch {
    path: String,
    /// First line, from 1. Negative counts from the end.
    start: Option<i64>,
    /// Last line, inclusive.
    end: Option<i64>,
    /// Character to start at, in a very long line.
    column: Option<usize>,
    /// A jq filter, to select, count or group JSON: a file's, or all in a folder.
    jq: Option<String>,
    /// The file's own lines, not its rendered view.
    #[serde(default)]
    raw: bool,
    /// Reply budget, 100-20000. Default 1500.
    max_tokens: Option<usize>,
    cursor: Option<String>,
}

impl Request for Fetch {
    const NAME: &str = "fetch";
    const DESCRIPTION: &str = "Read exact lines of a document, once browse, search or grep has shown where to look.";
    const POSITIONAL: &[&str] = &["path", "start", "end"];

    fn run(&self, call: &Call) -> Result<Reply> {
        let (Located { node, lines }, filter) =
            (call.tree.locate(&self.path)?, self.jq.as_deref().filter(|filter| !filter.trim().is_empty()));
        let Node::File { file, part } = node else {
            return self.show(
                node.path(),
                handoff::combine(&node, filter.ok_or_else(|| is_a_folder(&self.path))?, call)?,
                call,
            );
        };
        let target = Target::new(file, part, lines);
        if let Some(filter) = filter {
            return self.filter(filter, &target, call);
        }
        reply::position::<0>(self.cursor.as_deref())?;
        let document = self.open(&target, call)?;
        let path = if self.raw { target.file.path.clone() } else { target.path() };
        let unreadable = |error| Error::reading(&path, &error);
        let count = document.line_count().map_err(unreadable)?;
        let budget = Room::budget(self.max_tokens);
        if count == 0 {
            return Ok(empty(&path, &document, budget));
        }
        let lines = self.lines(&target, count)?;
        Reply::page(budget, |reply| {
            reply.force(&heading(&path, &document, count));
            document.notes.iter().for_each(|note| reply.note(note));
            if let Some(source) = document.source_lines(lines).filter(|_| lines.count() < count) {
                reply.note(&format!("lines {lines} are rendered from {source} of the file (raw: true)"));
            }
            let stop = quote(reply, &document, lines, self.column.unwrap_or(1).max(1)).map_err(unreadable)??;
            Ok(stop.map(|(line, column)| {
                let end = (lines.last < count).then_some(lines.last as i64);
                let (start, column) = (Some(line as i64), Some(column).filter(|column| *column > 1));
                Next::new(Self::NAME, &Self { path: path.clone(), start, end, column, ..self.clone() })
            }))
        })
    }
}

impl Fetch {
    fn open(&self, target: &Target, call: &Call) -> Result<Document> {
        if self.raw {
            return call
                .workspace
                .indexes
                .reader
                .open_raw(&target.file, &call.deadline)?
                .ok_or_else(|| super::binary(target));
        }
        Some(call.open(target)?).filter(|document| document.parts.is_empty()).ok_or_else(|| is_a_folder(&target.path()))
    }

    fn filter(&self, filter: &str, target: &Target, call: &Call) -> Result<Reply> {
        // A chat's view is no longer JSON, but the view of minified JSON still is.
        let is_rendered =
            call.workspace.indexes.reader.glance(&target.file)?.is_none_or(|glance| glance.kind != Kind::Json);
        let document = Self { raw: self.raw || is_rendered, ..self.clone() }.open(target, call)?;
        let unreadable = |error| Error::reading(&target.file.path, &error);
        let lines = self.lines(target, document.line_count().map_err(unreadable)?.max(1))?;
        let filtered = crate::jq::run(filter, document.reader(lines).map_err(unreadable)?, &call.deadline)?;
        self.show(&target.file.path, filtered, call)
    }

    fn show(&self, path: &str, filtered: crate::jq::Filtered, call: &Call) -> Result<Reply> {
        let next = |_, cursor| Next::new(Self::NAME, &Self { cursor, ..self.clone() });
        let page =
            Page { max_tokens: self.max_tokens, cursor: self.cursor.as_deref(), next: &next, notes: filtered.notes };
        if filtered.values.is_empty() {
            return Ok(page.no_matches(&format!("in {path}: the filter gave no values")));
        }
        page.bare(
            Room::budget(self.max_tokens),
            &Row::heading(path, &["json".into()]),
            &call.masked(&filtered.values),
            &[],
        )
    }

    fn lines(&self, target: &Target, count: u64) -> Result<Lines> {
        let from_path = target.lines.unwrap_or(Lines::ALL);
        let number =
            |given: i64| u64::try_from(given).unwrap_or_else(|_| (count + 1).saturating_sub(given.unsigned_abs()));
        let first = self.start.map_or(from_path.first, number).max(1);
        let last = self.end.filter(|end| *end != 0).map_or(from_path.last, number);
        let lines = within(&target.path(), Lines::new(first, last), count)?;
        if last < first {
            return Err(Error::invalid(format!(
                "end {last} is before start {first}. end is a line number, not a count of lines."
            )));
        }
        Ok(lines)
    }
}

pub fn is_a_folder(path: &str) -> Error {
    Error::invalid(format!("{} is a folder. Browse it, then fetch one of its documents.", text::quoted(path)))
}

/// `lines`, ending no later than the document does.
pub fn within(path: &str, lines: Lines, count: u64) -> Result<Lines> {
    if lines.first > count {
        return Err(Error::invalid(format!(
            "line {} is past the end: {path} has {}. Use lines 1 to {count}, or fetch with start -20 for the last ones.",
            lines.first,
            text::plural(count, "line")
        )));
    }
    Ok(Lines::new(lines.first, lines.last.min(count)))
}

/// How to read on from a cut in a long line that has `skipped` characters before it.
pub fn column_hint(line: u64, skipped: usize) -> String {
    format!("line {line} is cut; fetch it with column {} to read on", skipped + 1)
}

pub fn heading(path: &str, document: &Document, count: u64) -> Row {
    Row::heading(path, &[document.details(), vec![text::plural(count, "line")]].concat())
}

pub fn empty(path: &str, document: &Document, budget: Room) -> Reply {
    let mut reply = Reply::new(budget);
    reply.force(&heading(path, document, 0));
    reply.note("it is empty");
    document.notes.iter().for_each(|note| reply.note(note));
    reply
}

/// Quotes lines until the reply is full. Returns the line and column that did not fit.
pub fn quote(
    reply: &mut Reply,
    document: &Document,
    lines: Lines,
    column: usize,
) -> std::io::Result<Result<Option<(u64, usize)>>> {
    let mut stop = Ok(None);
    document.each_line(lines, |number, line| {
        let is_first = number == lines.first;
        let (lead, rest) = match text::offset_of_char(line, if is_first { column - 1 } else { 0 }) {
            Some(offset) if offset > 0 => ("…", text::rest(line, offset)),
            None if is_first && column > 1 => {
                let length = line.chars().count();
                stop = Err(Error::invalid(format!(
                    "column {column} is past the end of line {number}. Use a column from 1 to {}.",
                    length.max(1)
                )));
                return ControlFlow::Break(());
            }
            _ => ("", line),
        };
        if is_first && line.len() + (1 << 20) > LONGEST_LINE && line.ends_with('…') {
            reply.note("a line is read up to 64 MiB, and this one is longer; split it to read the rest");
        }
        if rest.len() <= reply.room().most_bytes() && reply.add(&Row::line(number, &format!("{lead}{rest}"))) {
            return ControlFlow::Continue(());
        }
        if !is_first {
            stop = Ok(Some((number, 1)));
            return ControlFlow::Break(());
        }
        let piece = reply.room().minus(Row::line(number, "… … ").cost).cut(rest);
        let is_cut = piece.len() < rest.len();
        reply.force(&Row::line(number, &format!("{lead}{piece}{}", if is_cut { "…" } else { "" })));
        if !is_cut {
            return ControlFlow::Continue(());
        }
        stop = Ok(Some((number, column + piece.chars().count())));
        ControlFlow::Break(())
    })?;
    Ok(stop)
}
