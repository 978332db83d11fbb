//! `browse`: the map of a folder or a document.

mod folder;
mod logs;
mod terminals;
mod top;

use std::ops::ControlFlow;

use lazyctx_document::{Document, Target, Window};
use lazyctx_files::tree::{self, Located, Node};
use lazyctx_logs::Outcome;
use lazyctx_reply::{Budget, Error, Lines, Next, Reply, Result, Row, cursor, text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::terminals::last_failure;
pub use self::top::PROGRESS;
use super::order::Assumed;
use super::paging::ListedItem;
use super::{Call, Request, Tool, fetch, paging};

/// A line that `step` shows is cut at this many bytes.
const MAX_SAMPLE_BYTES: usize = 400;
const MIN_MAP_TOKENS: usize = 60;

inventory::submit!(Tool::of::<Browse>());

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Browse {
    /// Folder, glob, document or range.
    pub(super) path: Option<String>,
    /// Show every Nth line.
    pub(super) step: Option<u64>,
    /// Date, time or age (2h). Inclusive.
    pub(super) since: Option<String>,
    pub(super) until: Option<String>,
    pub(super) max_tokens: Option<usize>,
    pub(super) cursor: Option<String>,
}

impl Request for Browse {
    const NAME: &str = "browse";
    const TITLE: &str = "Map a folder or document";
    const DESCRIPTION: &str = "Map a folder or a long document without reading it: a meeting's topics, headings, \
        code's definitions, the errors of a log or a folder of logs, why a build failed (terminals/last is the latest command). With no path, \
        it shows what there is.";
    const POSITIONAL: &[&str] = &["path"];

    fn listing(call: &Call) -> String {
        let mut folders: Vec<&str> = call.tree.roots().map(|root| root.path.as_str()).collect();
        folders.extend(["notes", "saved", "terminals"]);
        let mut entries: Vec<ListedItem> = folders.into_iter().map(|path| ListedItem::new(path, [])).collect();
        if call.config.chats {
            entries.push(ListedItem::new("chats", ["chats/previous is the conversation before this one".into()]));
        }
        paging::listing("folder", &entries)
    }

    fn run(&self, call: &Call) -> Result<Reply> {
        let path = self.path.as_deref().unwrap_or_default();
        if call.is_glob(path) {
            return self.matching(path, call);
        }
        let Located { node, ranges } = call.locate(path)?;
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
        self.file(&Target::new(file, part, ranges), call)
    }
}

impl Browse {
    fn next(&self, cursor: Option<String>) -> Next {
        Next::new(Self::NAME, &Self { cursor, ..self.clone() })
    }

    /// Adds a page of entries. Returns the call for the next page, if there is one.
    fn list(
        &self,
        reply: &mut Reply,
        names: &[&str],
        entry: impl FnMut(usize) -> Option<ListedItem>,
    ) -> Result<Option<Next>> {
        Ok(paging::list(reply, names, self.cursor.as_deref(), entry)?.map(|cursor| self.next(Some(cursor))))
    }

    pub(super) fn file(&self, target: &Target, call: &Call) -> Result<Reply> {
        let document = call.open(target)?;
        if document.structure.parts.is_empty() {
            self.document(target, &document, call)
        } else {
            self.parts(target, &document)
        }
    }

    fn document(&self, target: &Target, document: &Document, call: &Call) -> Result<Reply> {
        let path = target.path();
        let budget = Budget::for_reply(self.max_tokens);
        let unreadable = |error| Error::reading(&path, &error);
        let count = document.text.line_count().map_err(unreadable)?;
        if count == 0 {
            return Ok(fetch::empty(&path, document, budget));
        }
        let mut ranges = fetch::within(&path, target.asked(), count)?;
        let mut about_window = Vec::new();
        let mut in_window = None;
        if let Some(window) = Window::new(self.since.as_deref(), self.until.as_deref())? {
            let Some(selection) = document.select(&window, &call.walk_deadline).map_err(unreadable)? else {
                let looked_through = format!("in {path}, which has no such times; leave out since and until");
                return Ok(Reply::no_matches(budget, &looked_through));
            };
            let mut assumed = Assumed::default();
            assumed.add(&path, selection.is_by_modification, selection.doubt.as_deref());
            about_window = assumed.notes();
            let inside: Vec<Lines> = ranges.iter().flat_map(|lines| lines.clip(&selection.lines)).collect();
            if inside.is_empty() {
                let mut reply = Reply::no_matches(budget, &format!("in {path} from {}", selection.used));
                paging::add_notes(&mut reply, &about_window);
                return Ok(reply);
            }
            ranges = ranges.iter().filter_map(|lines| Lines::around(&lines.clip(&inside))).collect();
            about_window.insert(0, format!("window: {}, which is lines {}", selection.used, Lines::list(&ranges)));
            in_window = Some(inside);
        }
        let doubt = if target.ranges.is_empty() { None } else { call.doubt_about_lines(&target.file) };
        let heading = fetch::heading(&path, document, count);
        let pictures = fetch::picture_note(&path, document, &ranges);
        let attachments = call.about_attachments(&target.file);
        let notes =
            [doubt.as_slice(), attachments.as_slice(), &about_window, &document.origin.notes, pictures.as_slice()]
                .concat();
        if let Some(step) = self.step.filter(|step| *step > 0) {
            let [resume] = cursor::read(self.cursor.as_deref())?;
            return Reply::page(budget, |reply| {
                reply.force(&heading);
                paging::add_notes(reply, &notes);
                for (index, lines) in Lines::new(resume, count).clip(&ranges).into_iter().enumerate() {
                    if let Some(line) = every_nth(reply, document, lines, step, index == 0, call).map_err(unreadable)? {
                        return Ok(Some(self.next(cursor::write([line]))));
                    }
                }
                Ok(None)
            });
        }
        cursor::read::<0>(self.cursor.as_deref())?;
        let mut reply = Reply::new(budget);
        reply.force(&heading);
        paging::add_notes(&mut reply, &notes);
        let mut whole = reply.clone();
        // A document that fits is quoted whole. Its text does not show exit statuses, so note the last failures.
        let failed = document.structure.commands.iter().rev().filter(|command| command.has_failed());
        for command in failed.filter(|command| ranges.iter().any(|lines| lines.contains(command.first_line))).take(3) {
            whole.note(&format!("line {}: {command}", command.first_line));
        }
        if fetch::quote(&mut whole, &path, document, &ranges, 1)?.is_none() {
            return Ok(whole);
        }
        paging::add_notes(&mut reply, &super::sql::example(target, document, call));
        let recording = terminals::recording(target, call).filter(|recording| !recording.is_shell);
        let failed = recording.as_ref().filter(|recording| recording.has_failed());
        let last_success = failed.and_then(|recording| terminals::last_success(target, recording, call));
        let options = lazyctx_logs::MapOptions {
            deadline: &call.deadline,
            has_budget: self.max_tokens.is_some(),
            in_window: in_window.as_deref(),
            outcome: match &recording {
                Some(recording) if recording.has_failed() => Outcome::Failed,
                Some(recording) if recording.exit_code == Some(0) => Outcome::Passed,
                _ => Outcome::Unknown,
            },
            last_success: last_success.as_ref(),
        };
        // Too many ranges for the budget are mapped as one, from the first to the last.
        if reply.room().share(ranges.len()).tokens < MIN_MAP_TOKENS {
            ranges = Vec::from_iter(Lines::around(&ranges));
        }
        for (index, lines) in ranges.iter().enumerate() {
            let room = reply.room().share(ranges.len() - index);
            for row in &lazyctx_maps::map(document, *lines, room, &options).map_err(unreadable)? {
                reply.force(row);
            }
        }
        Ok(reply)
    }
}

/// Quotes every Nth line until the reply is full or time is up. Returns the line to go on from.
fn every_nth(
    reply: &mut Reply,
    document: &Document,
    lines: Lines,
    step: u64,
    opens_page: bool,
    call: &Call,
) -> std::io::Result<Option<u64>> {
    // When the lines are far apart, jumping to each is quicker than reading those between.
    if step >= 500 {
        for number in (lines.first..=lines.last).step_by(step as usize) {
            let line = document.text.read(Lines::new(number, number))?;
            if !add_sample(reply, number, line.trim_end_matches('\n'), opens_page && number == lines.first, call) {
                return Ok(Some(number));
            }
        }
        return Ok(None);
    }
    let mut stop = None;
    document.text.each_line(lines, |number, line| {
        let is_first = opens_page && number == lines.first;
        if (number - lines.first).is_multiple_of(step) && !add_sample(reply, number, line, is_first, call) {
            stop = Some(number);
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    })?;
    Ok(stop)
}

/// False if there is no room or time left. A page's first line is always added, so that paging makes progress.
fn add_sample(reply: &mut Reply, number: u64, line: &str, is_first: bool, call: &Call) -> bool {
    let line = text::shorten(line, MAX_SAMPLE_BYTES);
    if is_first {
        reply.force(&Row::cut_line(number, &line, reply.room()).unwrap_or_else(|| Row::line(number, "…")));
    }
    is_first || (!call.deadline.has_passed() && reply.add(&Row::line(number, &line)))
}
