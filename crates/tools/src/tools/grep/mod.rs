//! `grep`: matching lines, or tallies of them.

mod order;

use std::ops::ControlFlow;

use lazyctx_document::open::ARCHIVED;
use lazyctx_document::{Document, Label, Target, Window};
use lazyctx_files::tree;
use lazyctx_index::grep::{self, Excerpt, Found, Hit, MAX_GROUPS, Pattern};
use lazyctx_reply::{Budget, Error, Lines, Next, OrLog, Reply, Result, Row, cursor, row, text};
use rustc_hash::FxHashSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::order::MAX_MATCHES;
use super::order::Order;
use super::paging::ListedItem;
use super::scope::Scope;
use super::{Call, Request, Tool, paging};

const MAX_CONTEXT: u64 = 200;

inventory::submit!(Tool::of::<Grep>());

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Grep {
    /// Rust regex, matched within each line.
    pattern: String,
    /// File, folder or glob; !GLOB excludes.
    path: Option<String>,
    #[serde(default)]
    literal: bool,
    #[serde(default)]
    ignore_case: bool,
    context: Option<u64>,
    /// Tally by file, or by the first capture group.
    #[serde(default)]
    count: bool,
    since: Option<String>,
    until: Option<String>,
    /// oldest or newest: merge by time.
    order: Option<String>,
    #[serde(default)]
    raw: bool,
    max_tokens: Option<usize>,
    cursor: Option<String>,
}

/// What is needed to render one page of results.
struct Page<'a> {
    request: &'a Grep,
    call: &'a Call<'a>,
    scope: &'a Scope,
    found: &'a Found,
    from: (usize, u64),
    /// The time of each hit, if they are in that order.
    times: &'a [u64],
}

impl Request for Grep {
    const NAME: &str = "grep";
    const TITLE: &str = "Find exact text";
    const DESCRIPTION: &str = "Find or count the lines that match an exact pattern: an id, an error, a name.";
    const POSITIONAL: &[&str] = &["pattern", "path"];

    fn run(&self, call: &Call) -> Result<Reply> {
        let pattern = Pattern::new(&self.pattern, self.literal, self.ignore_case)?;
        // A model's skills are among the notes already.
        let notes = call.mounts.notes_folder();
        let mut scope =
            call.scope(self.path.as_deref(), |mount| mount.real == notes || !mount.real.starts_with(&notes))?;
        let has_window = self.since.is_some() || self.until.is_some();
        if self.raw && (has_window || scope.targets.iter().any(|target| target.part.is_some())) {
            return Err(Error::invalid(
                "raw lines have no times, and no conversations",
                "Leave out raw, or give a whole file with no since or until.",
            ));
        }
        if let Some(window) = Window::new(self.since.as_deref(), self.until.as_deref())? {
            call.narrow_for(&pattern, &mut scope, window);
        }
        let budget = Budget::for_reply(self.max_tokens);
        let order = Order::read(self.order.as_deref())?.filter(|_| !self.count);
        // A page starts at a file and a line. `row` is a tally's first row, or with an order, that line's time.
        let [index, mark, line, row] = cursor::read(self.cursor.as_deref())?;
        let is_first_page = mark == 0;
        let keys: Vec<String> =
            if is_first_page { Vec::new() } else { scope.targets.iter().map(bookmark_key).collect() };
        let (target, is_same_file) = cursor::find_bookmark([index, mark], keys.iter().map(String::as_str));
        let from = if order.is_some() { (0, 0) } else { (target, if is_same_file { line } else { 0 }) };
        let scan = grep::Grep {
            pattern: &pattern,
            keep: match order {
                _ if self.count => 0,
                Some(_) => MAX_MATCHES + 1,
                // No row costs less than three tokens, so one of these is sure not to fit.
                None => budget.tokens / 3 + 1,
            },
            counts_all: order.is_none() && (self.count || is_first_page),
            counts_groups: self.count && pattern.has_group(),
            from,
            is_raw: self.raw,
        };
        let mut found = scan.run(call.indexes, &scope.targets, &call.deadline)?;
        if is_first_page
            && !self.raw
            && let Some(note) = super::hidden::note(&scan, &scope.targets, &found, call)
        {
            found.notes.insert(0, note);
        }
        let mut times = Vec::new();
        if let Some(order) = order {
            times = order.sort(&mut found, &scope.targets, self.raw, call)?;
            if !is_first_page {
                let shown = order.count_before(&found.hits, &times, (row, target, line));
                found.hits.drain(..shown);
                times.drain(..shown);
            }
        }
        let page = Page { request: self, call, scope: &scope, found: &found, from, times: &times };
        if found.counts.is_empty() && found.stopped_at.is_none() {
            let rest = if is_first_page { "" } else { " after the last page" };
            let mut reply = call.no_matches(&scope, self.path.as_deref(), &found.skipped, self.raw, rest, budget)?;
            let said = reply.to_string();
            paging::add_notes(&mut reply, found.notes.iter().filter(|note| !said.contains(*note)).take(2));
            let first = grep::Grep { keep: 1, counts_all: false, from: (0, 0), ..scan };
            call.explain_no_matches(&scope, self.path.as_deref(), &mut reply, |others| {
                Ok(!first.run(call.indexes, others, &call.deadline)?.hits.is_empty())
            });
            return Ok(reply);
        }
        if self.count {
            return Reply::page(budget, |reply| Ok(page.tally(reply, scan.counts_groups, row as usize)));
        }
        // A pattern as long as the budget cannot be repeated in a `next:` line.
        let repeat = Budget::of(&self.pattern);
        if !budget.share(2).holds(repeat) && page.lines(&mut Reply::new(budget))?.is_some() {
            let mut reply = Reply::new(budget);
            page.open_with_totals(&mut reply);
            let needed = 2 * repeat.tokens + 100;
            reply
                .note(&format!("there is more; to page through it with so long a pattern, set max_tokens to {needed}"));
            return page.lines(&mut reply).map(|_| reply);
        }
        // `Reply::page` calls this again only if the matches overflow the page, and then the totals are worth giving.
        let mut overflows = false;
        Reply::page(budget, |reply| {
            if overflows && is_first_page {
                page.open_with_totals(reply);
            }
            let next = page.lines(reply)?;
            overflows = true;
            Ok(next)
        })
    }
}

impl Page<'_> {
    fn next(&self, (target, line): (usize, u64), row: u64) -> Next {
        let [index, mark] = cursor::bookmark(target, &bookmark_key(&self.scope.targets[target]));
        Next::new(Grep::NAME, &Grep { cursor: cursor::write([index, mark, line, row]), ..self.request.clone() })
    }

    fn add_notes(&self, reply: &mut Reply) {
        if self.found.stopped_at.is_some() {
            reply.note("stopped at the time limit; next: goes on");
        }
        self.scope.add_notes(&self.found.skipped, reply);
        paging::add_notes(reply, self.found.notes.iter().take(2));
    }

    fn totals(&self) -> String {
        let total: u64 = self.found.counts.iter().map(|(_, count)| count).sum();
        let so_far = if self.found.stopped_at.is_some() { " so far" } else { "" };
        format!("{} in {}{so_far}", text::plural(total, "matching line"), text::plural(self.found.counts.len(), "file"))
    }

    /// Each file that has matches, those with the most first.
    fn by_file(&self) -> Vec<(String, u64)> {
        let mut counts = self.found.counts.clone();
        counts.sort_by_cached_key(|(_, count)| std::cmp::Reverse(*count));
        counts.into_iter().map(|(target, count)| (self.scope.targets[target].path(), count)).collect()
    }

    fn open_with_totals(&self, reply: &mut Reply) {
        let top: Vec<String> = self.by_file().iter().take(5).map(|(path, count)| format!("{path} ({count})")).collect();
        let share = reply.room().share(4);
        let mut choices = Vec::new();
        if top.len() > 1 {
            for most in (1..=top.len()).rev() {
                choices.push(Row::note(&format!("{}; most in {}", self.totals(), top[..most].join(", "))));
            }
        }
        choices.push(Row::note(&self.totals()));
        if let Some(fullest) = choices.iter().find(|row| share.holds(row.cost)) {
            reply.force(fullest);
        }
    }

    fn tally(&self, reply: &mut Reply, by_group: bool, start: usize) -> Option<Next> {
        let mut rows = self.by_file();
        if by_group {
            rows = self.found.groups.iter().map(|(group, count)| (group_name(group), *count)).collect();
            rows.sort_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        }
        reply.note(&self.totals());
        if self.found.ungrouped > 0 {
            let others = self.found.ungrouped;
            reply.note(&format!("only {MAX_GROUPS} different values are tallied; {others} more matches have others"));
        }
        self.add_notes(reply);
        for (row, (name, count)) in rows.iter().enumerate().skip(start) {
            let label = if !by_group && self.is_archived(name) { ARCHIVED } else { "" };
            if !ListedItem::new(name, [count.to_string(), label.into()]).add_to(reply, row == start) {
                return Some(self.next(self.from, row as u64));
            }
        }
        self.found.stopped_at.map(|position| self.next(position, 0))
    }

    fn is_archived(&self, path: &str) -> bool {
        let mut files = self.found.counts.iter().map(|(target, _)| &self.scope.targets[*target].file);
        let preview = files.find(|file| file.path == path).and_then(|file| self.call.try_preview(file));
        preview.is_some_and(|preview| preview.is_archived)
    }

    fn lines(&self, reply: &mut Reply) -> Result<Option<Next>> {
        self.add_notes(reply);
        let hits = &self.found.hits;
        let context = self.request.context.unwrap_or(0).min(MAX_CONTEXT);
        let mut open: Option<(usize, Result<Document>)> = None;
        let mut said = Vec::new();
        // The target and line up to which everything is shown, so that no line comes twice.
        let mut shown = (self.from.0, self.from.1.saturating_sub(1));
        let mut has_hinted = false;
        let mut described = FxHashSet::default();
        for (position, hit) in hits.iter().enumerate() {
            let target = &self.scope.targets[hit.target];
            let after = if shown.0 == hit.target && shown.1 < hit.line { shown.1 } else { 0 };
            let (path, extent) = &*hit.address;
            let number = |line: u64| line + 1 - extent.first;
            let is_new = position == 0 || hits[position - 1].address.0 != *path;
            let details = if described.insert(path) { hit.details.as_slice() } else { &[] };
            let mut heading = if is_new { vec![Row::heading(path, details)] } else { Vec::new() };
            let document = match self.found.documents.get(&hit.target) {
                Some(document) => Ok(document),
                None => {
                    open.take_if(|(index, _)| *index != hit.target);
                    let reopen = || (hit.target, self.call.open_file(&target.file, self.request.raw));
                    open.get_or_insert_with(reopen).1.as_ref()
                }
            };
            let context_of = |document: &Document| document.context_of(hit.line).or_log("reading a match's context");
            let labels = document.ok().and_then(context_of).unwrap_or_default();
            let bare_heading = heading.clone();
            if is_new {
                said.clear();
            }
            // What stands above the match before, or starts among this one's own context, need not be said.
            let is_shown = |label: &Label| {
                context > 0 && (hit.line.saturating_sub(context)..hit.line).contains(&label.lines.first)
            };
            let is_paged = document.is_ok_and(|document| document.structure.is_printed());
            for label in labels.iter().filter(|label| !said.contains(*label) && (is_paged || !is_shown(label))) {
                heading.push(Row::span(number(label.lines.first), number(label.lines.last), &label.text));
            }
            said = labels;

            let following = hits.get(position + 1).map(|next| (next.target, next.line)).or(self.found.stopped_at);
            let limit = following
                .filter(|(target, line)| *target == hit.target && *line > hit.line)
                .map_or(u64::MAX, |(_, line)| line - 1);
            let around = Lines::new(hit.line.saturating_sub(context).max(after + 1), (hit.line + context).min(limit));
            let around = around.overlap(*extent).unwrap_or(around);
            let mut rows = heading.clone();
            if context == 0 {
                rows.push(Row::line(number(hit.line), &marked(&hit.excerpt)));
            } else {
                let document = document.map_err(Error::clone)?;
                let read = document.text.each_line(around, |line, text| {
                    rows.push(if line == hit.line {
                        Row::line(number(line), &marked(&hit.excerpt))
                    } else {
                        Row::context(number(line), &marked(&Excerpt::around(text, 0)))
                    });
                    ControlFlow::Continue(())
                });
                read.map_err(|error| Error::reading(path, &error))?;
            }

            let is_long = hit.excerpt.skipped > 0 || hit.excerpt.continues;
            let will_show =
                position == 0 || reply.room().minus(Budget { tokens: 24, bytes: 80 }).holds(row::cost_of(&rows));
            if is_long && will_show && !has_hinted {
                has_hinted = true;
                reply.note(&super::fetch::column_hint(number(hit.line), hit.excerpt.skipped));
            }
            let (lines, middle) = (&rows[heading.len()..], (hit.line - around.first) as usize);
            if reply.add_all(&rows) {
                shown = (hit.target, around.last);
            } else if position > 0 {
                return Ok(Some(match self.times.get(position) {
                    Some(time) => self.next((hit.target, hit.line), *time),
                    None => self.next((hit.target, around.first), 0),
                }));
            } else if let Some(last) = add_with_less_context(reply, &heading, lines, middle) {
                shown = (hit.target, around.first + last as u64);
            } else {
                // The match itself comes before what it stands under.
                let has_room = reply.room().share(2).holds(row::cost_of(&heading));
                for row in if has_room { &heading } else { &bare_heading } {
                    reply.force(row);
                }
                reply.force(&squeezed(hit, number(hit.line), reply.room()));
                shown = (hit.target, hit.line);
            }
        }
        Ok(self.found.stopped_at.map(|position| self.next(position, 0)))
    }
}

/// Identifies a file in a cursor. A log that was rotated is another file, and is read from its start.
fn bookmark_key(target: &Target) -> String {
    format!("{} {:?}", target.path(), target.file.state.identity)
}

fn group_name(group: &str) -> String {
    if group.is_empty() { "(empty)".into() } else { tree::escape(group.as_ref()).into_owned() }
}

fn marked(excerpt: &Excerpt) -> String {
    let mark = |is_cut: bool| if is_cut { "…" } else { "" };
    format!("{}{}{}", mark(excerpt.skipped > 0), excerpt.text, mark(excerpt.continues))
}

/// Adds the row at `middle` with as many on each side as fit. Returns the index of the last.
fn add_with_less_context(reply: &mut Reply, heading: &[Row], rows: &[Row], middle: usize) -> Option<usize> {
    if rows.len() > 1 && reply.room().tokens > 100 {
        reply.note("not all the context fits; fetch the lines around a match, or raise max_tokens");
    }
    for reach in (0..rows.len()).rev() {
        let end = rows.len().min(middle + reach + 1);
        let shown = rows.get(middle.saturating_sub(reach)..end).unwrap_or_default();
        if !shown.is_empty() && reply.add_all(&[heading, shown].concat()) {
            return Some(end - 1);
        }
    }
    None
}

/// A page's only match, from the match itself on if all of it does not fit.
fn squeezed(hit: &Hit, number: u64, room: Budget) -> Row {
    let whole = Row::line(number, &marked(&hit.excerpt));
    if room.holds(whole.cost) {
        return whole;
    }
    let start = hit.excerpt.focus.saturating_sub(12);
    let text = text::rest(&hit.excerpt.text, start).to_owned();
    let from_match = Excerpt { text, skipped: hit.excerpt.skipped + start, ..hit.excerpt };
    Row::cut_line(number, &marked(&from_match), room).unwrap_or_else(|| Row::line(number, "…"))
}
