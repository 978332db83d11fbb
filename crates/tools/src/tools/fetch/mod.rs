//! `fetch`: exact lines, a picture, or what differs from another document.

mod changes;
mod difference;
mod picture;

use std::ops::ControlFlow;

use lazyctx_document::open::Fidelity;
use lazyctx_document::text::{LONGEST_LINE, json_path};
use lazyctx_document::{Document, Kind, Label, Target};
use lazyctx_files::tree::{Located, Node};
use lazyctx_reply::{Budget, Error, Lines, Next, OrLog, Reply, Result, Row, cost_of, cursor, text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::picture::note as picture_note;
use super::call::is_a_folder;
use super::paging::Page;
use super::{Call, Request, Tool, arguments, handoff, paging};
use crate::jq;

inventory::submit!(Tool::of::<Fetch>());

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Fetch {
    path: String,
    /// First line, from 1. Negative counts from the end.
    start: Option<i64>,
    /// Inclusive.
    end: Option<i64>,
    /// Character to start at, in a very long line.
    column: Option<usize>,
    /// A jq filter, for JSON.
    jq: Option<String>,
    /// The file's own lines, not its rendered view.
    #[serde(default)]
    raw: bool,
    /// See a PDF's page (PATH#page 3) or a picture file.
    #[serde(default)]
    image: bool,
    /// An older document: give only what differs.
    against: Option<String>,
    /// Default 1500.
    max_tokens: Option<usize>,
    cursor: Option<String>,
}

impl Request for Fetch {
    const NAME: &str = "fetch";
    const TITLE: &str = "Read lines";
    const DESCRIPTION: &str =
        "Read exact lines, when search or browse was not enough. Give several ranges in one call.";
    const POSITIONAL: &[&str] = &["path", "start", "end"];

    fn run(&self, call: &Call) -> Result<Reply> {
        let (filter, against) = (arguments::non_blank(&self.jq), arguments::non_blank(&self.against));
        if [self.image, filter.is_some(), against.is_some()].into_iter().filter(|is_given| *is_given).count() > 1 {
            return Err(Error::invalid("image, jq and against do not go together", "Give one of them."));
        }
        if self.image {
            return self.picture(call);
        }
        if let Some(other) = against {
            return self.difference(other, call);
        }
        let named = call.split_name(&self.path)?;
        if let Some((target, name)) = &named {
            let document = call.open(target)?;
            if let Some(filter) = filter.filter(|_| document.kind == Kind::Json) {
                // A miss then lists the keys, where jq would only say null.
                document.lines_named(&target.path(), name)?;
                return self.filter(&format!("{} | {filter}", json_path::as_filter(name)), target, call);
            }
            if self.raw && document.origin.format.is_some() {
                return Err(Error::invalid(
                    "raw lines have no named parts",
                    "Leave out raw, or give lines as in :45-90.",
                ));
            }
        }
        let Located { node, ranges } = call.locate(&self.path)?;
        let Node::File { file, part } = node else {
            let filter = filter.ok_or_else(|| is_a_folder(&self.path))?;
            return self.show(node.path(), handoff::combine(&node, filter, call)?, call);
        };
        let target = Target::new(file, part, ranges);
        if let Some(filter) = filter {
            return self.filter(filter, &target, call);
        }
        cursor::read::<0>(self.cursor.as_deref())?;
        let document = self.open(&target, call)?;
        let path = if self.raw { target.file.path.clone() } else { target.path() };
        let unreadable = |error| Error::reading(&path, &error);
        let count = document.text.line_count().map_err(unreadable)?;
        let budget = Budget::for_reply(self.max_tokens);
        if count == 0 {
            return Ok(empty(&path, &document, budget));
        }
        let ranges = self.ranges(&target, count)?;
        let mut sources = Vec::new();
        for lines in &ranges {
            sources.extend(document.source_lines(*lines).map_err(unreadable)?);
        }
        let names_lines = (!target.ranges.is_empty() && named.is_none()) || self.start.or(self.end).is_some();
        let doubt = if names_lines && !self.raw { call.doubt_about_lines(&target.file) } else { None };
        let attachments = call.about_attachments(&target.file);
        Reply::page(budget, |reply| {
            reply.force(&heading(&path, &document, count));
            paging::add_notes(reply, doubt.iter().chain(&attachments).chain(&document.origin.notes));
            if !sources.is_empty() && ranges[0].count() < count {
                let shown = Lines::list(&ranges);
                let sources = Lines::list(&sources);
                reply.note(&format!("lines {shown} are rendered from {sources} of the file (raw: true)"));
            }
            let column = self.column.unwrap_or(1).max(1);
            let mut trial = reply.clone();
            let stop = quote_ranges(&mut trial, &path, &document, &ranges, column, true)?;
            let shown = Lines::new(1, stop.map_or(count, |stop| stop.line)).clip(&ranges);
            let Some(note) = picture_note(&path, &document, &shown) else {
                *reply = trial;
                return Ok(stop.map(|stop| self.next(&path, &ranges, stop, count)));
            };
            reply.note(&note);
            let stop = quote_ranges(reply, &path, &document, &ranges, column, true)?;
            Ok(stop.map(|stop| self.next(&path, &ranges, stop, count)))
        })
    }
}

/// Where a page ended: the first line, and the character in it, that did not fit.
#[derive(Debug, Clone, Copy)]
pub struct Stop {
    line: u64,
    column: usize,
}

impl Fetch {
    fn next(&self, path: &str, ranges: &[Lines], stop: Stop, count: u64) -> Next {
        let mut next = Self { column: Some(stop.column).filter(|column| *column > 1), ..self.clone() };
        match Lines::new(stop.line, count).clip(ranges).as_slice() {
            [left] => {
                next.path = path.to_owned();
                next.start = Some(left.first as i64);
                next.end = (left.last < count).then_some(left.last as i64);
            }
            left => {
                next.path = format!("{path}:{}", Lines::list(left));
                next.start = None;
                next.end = None;
            }
        }
        Next::new(Self::NAME, &next)
    }

    fn open(&self, target: &Target, call: &Call) -> Result<Document> {
        if self.raw {
            return call.open_file(&target.file, true);
        }
        let document = call.open(target)?;
        if document.structure.parts.is_empty() { Ok(document) } else { Err(is_a_folder(&target.path())) }
    }

    fn filter(&self, filter: &str, target: &Target, call: &Call) -> Result<Reply> {
        let is_rendered = call.reader.preview(&target.file)?.is_none_or(|preview| preview.fidelity == Fidelity::Lossy);
        let document = Self { raw: self.raw || is_rendered, ..self.clone() }.open(target, call)?;
        let unreadable = |error| Error::reading(&target.file.path, &error);
        let ranges = self.ranges(target, document.text.line_count().map_err(unreadable)?.max(1))?;
        let filtered = jq::run(filter, document.text.reader_of(&ranges).map_err(unreadable)?, &call.deadline)?;
        self.show(&target.file.path, filtered, call)
    }

    fn show(&self, path: &str, filtered: jq::Filtered, call: &Call) -> Result<Reply> {
        let next = |_, cursor| Next::new(Self::NAME, &Self { cursor, ..self.clone() });
        let page =
            Page { max_tokens: self.max_tokens, cursor: self.cursor.as_deref(), next: &next, notes: filtered.notes };
        if filtered.values.is_empty() {
            return Ok(page.no_matches(&format!("in {path}: the filter gave no values")));
        }
        let heading = Row::heading(path, &["json".into()]);
        page.bare(Budget::for_reply(self.max_tokens), &heading, &call.masked(&filtered.values), &[])
    }

    /// The path's ranges, with `start` and `end` in place of its first and last line.
    fn ranges(&self, target: &Target, count: u64) -> Result<Vec<Lines>> {
        let mut ranges = target.asked().to_vec();
        let number = |given: i64| if given < 0 { (count + 1).saturating_add_signed(given) } else { given as u64 };
        let final_range = ranges.len() - 1;
        let first = self.start.map_or(ranges[0].first, number).max(1);
        let last = self.end.filter(|end| *end != 0).map_or(ranges[final_range].last, number);
        if last < first && first <= count {
            let cause = format!("end {last} is before start {first}");
            return Err(Error::invalid(cause, "end is a line number, not a count of lines."));
        }
        ranges[0].first = first;
        ranges[final_range].last = last;
        let asked = Lines::new(first, last).clip(&ranges);
        within(&target.path(), if asked.is_empty() { &ranges } else { &asked }, count)
    }
}

/// Clips ordered ranges to a document of `count` lines. Fails if nothing is left.
pub fn within(path: &str, ranges: &[Lines], count: u64) -> Result<Vec<Lines>> {
    let inside = Lines::new(1, count).clip(ranges);
    if inside.is_empty() {
        let first = ranges.first().map_or(1, |lines| lines.first);
        return Err(Error::invalid(
            format!("line {first} is past the end: {path} has {}", text::plural(count, "line")),
            format!("Use lines 1 to {count}, or fetch with start -20 for the last ones."),
        ));
    }
    Ok(inside)
}

/// How to read on from a cut in a long line that has `skipped` characters before it.
pub fn column_hint(line: u64, skipped: usize) -> String {
    format!("line {line} is cut; fetch it with column {} to read on", skipped + 1)
}

pub fn heading(path: &str, document: &Document, count: u64) -> Row {
    let mut details = document.details_with(document.dates().summary.days);
    details.push(text::plural(count, "line"));
    Row::heading(path, &details)
}

pub fn empty(path: &str, document: &Document, budget: Budget) -> Reply {
    let mut reply = Reply::new(budget);
    reply.force(&heading(path, document, 0));
    reply.note("it is empty");
    paging::add_notes(&mut reply, &document.origin.notes);
    reply
}

/// Quotes lines, the first of them from `column` on, until the reply is full.
pub fn quote(
    reply: &mut Reply,
    path: &str,
    document: &Document,
    ranges: &[Lines],
    column: usize,
) -> Result<Option<Stop>> {
    quote_ranges(reply, path, document, ranges, column, false)
}

/// Says where lines stand that start in the middle of a table, a record or a page, if there is room to spare.
/// `said` is what stands above the range before.
fn add_context(reply: &mut Reply, document: &Document, first: u64, said: &mut Vec<Label>) {
    let labels = document.context_of(first).or_log("reading a range's context").unwrap_or_default();
    let new = labels.iter().filter(|label| label.lines.first < first && !said.contains(label));
    let rows: Vec<Row> = new.map(paging::label_row).collect();
    if reply.room().share(3).holds(cost_of(&rows)) {
        rows.iter().for_each(|row| reply.force(row));
        *said = labels;
    }
}

fn quote_ranges(
    reply: &mut Reply,
    path: &str,
    document: &Document,
    ranges: &[Lines],
    column: usize,
    with_context: bool,
) -> Result<Option<Stop>> {
    let _span = tracing::debug_span!("quote").entered();
    let mut outcome = Ok(None);
    let mut said = Vec::new();
    for lines in ranges {
        if with_context {
            add_context(reply, document, lines.first, &mut said);
        }
        let read = document.text.each_line(*lines, |number, line| {
            if number == ranges[0].first {
                outcome = quote_first(reply, number, line, column);
            } else if line.len() > reply.room().max_bytes() || !reply.add(&Row::line(number, line)) {
                outcome = Ok(Some(Stop { line: number, column: 1 }));
            }
            if matches!(outcome, Ok(None)) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        read.map_err(|error| Error::reading(path, &error))?;
        if !matches!(outcome, Ok(None)) {
            break;
        }
    }
    outcome
}

/// A page's first line is cut if it does not fit, so that every page makes progress.
fn quote_first(reply: &mut Reply, number: u64, line: &str, column: usize) -> Result<Option<Stop>> {
    let (lead, rest) = match text::offset_of_char(line, column - 1) {
        _ if column == 1 => ("", line),
        Some(offset) => ("…", text::rest(line, offset)),
        None => {
            let fix = format!("Use a column from 1 to {}.", line.chars().count().max(1));
            return Err(Error::invalid(format!("column {column} is past the end of line {number}"), fix));
        }
    };
    if line.len() + (1 << 20) > LONGEST_LINE && line.ends_with('…') {
        reply.note("a line is read up to 64 MiB, and this one is longer; split it to read the rest");
    }
    if rest.len() <= reply.room().max_bytes() && reply.add(&Row::line(number, &format!("{lead}{rest}"))) {
        return Ok(None);
    }
    let piece = reply.room().minus(Row::line(number, "… … ").cost).cut(rest);
    let is_cut = piece.len() < rest.len();
    reply.force(&Row::line(number, &format!("{lead}{piece}{}", if is_cut { "…" } else { "" })));
    Ok(is_cut.then(|| Stop { line: number, column: column + piece.chars().count() }))
}
