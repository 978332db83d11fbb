//! `search` with an `order`: a dated entry for each occasion on which the subject was taken up.

use std::sync::LazyLock;

use lazyctx_reply::{Budget, Next, Reply, Result, Row, cost_of, cursor, text};
use lazyctx_search::{Entry, Question, Timeline};
use regex::Regex;

use super::{Search, Searching, notes, rows};
use crate::tools::order::{Assumed, Order};
use crate::tools::{Request, paging};

/// With no budget given, what a page may take.
const PAGE_TOKENS: usize = 1000;
/// What the quotes of an entry may take: one of the newest, and any other.
const LEADING_TOKENS: usize = 180;
const BRIEF_TOKENS: usize = 36;
/// About what an entry takes beside its quotes.
const FRAME_TOKENS: usize = 50;
const LONGEST_TITLE: usize = 90;

static LINK_ADDRESS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\]\(https?://[^ )]*\)").expect("the pattern is valid"));

impl Searching<'_> {
    pub(super) fn in_order(&self, question: Question, order: Order) -> Result<Reply> {
        let Self { request, call, scope, .. } = self;
        let mut subject = question.subject();
        let find = |subject: &Question| {
            Ok(self.archived.without_declared(self.documents.through_time(subject, order == Order::Oldest)?))
        };
        let (found, reading, corrections) = lazyctx_search::find_forgiving(&mut subject, &self.documents, find)?;
        let mut timeline = Timeline::new(&found, &reading, &subject, &call.deadline)?;
        timeline.follow_names(&subject, find, &call.deadline)?;
        if timeline.entries.is_empty() {
            let note = "no place has enough of the subject to follow it, so any lines here are not in order of time";
            return self.ranked(question, vec![note.into()]);
        }
        let [_, start] = cursor::read(request.cursor.as_deref())?.map(|part| part as usize);
        let mut entries: Vec<&Entry> = timeline.entries.iter().collect();
        if order == Order::Newest {
            entries.reverse();
        }

        let mut notes = Vec::from_iter(notes::about_unread(&found, call));
        if found.has_more {
            let (end, argument) = if order == Order::Newest { ("newest", "until") } else { ("oldest", "since") };
            notes.push(format!("only the {end} places with the subject were read; give {argument} for the others"));
        }
        if start == 0 {
            notes.extend(notes::about_words(&timeline.missing, false, &corrections, &found));
            notes.extend(self.archived.note(&subject, scope, call));
            notes.extend(about_asides(&timeline));
        }
        // With a window, the scope has said this already.
        let mut assumed = Assumed::default();
        for Entry { source, is_by_modification, .. } in
            entries.iter().skip(start).filter(|_| request.since.is_none() && request.until.is_none())
        {
            assumed.add(&source.path, *is_by_modification, source.document.dates().doubt.as_deref());
        }
        notes.extend(assumed.notes());

        let mut budget = Budget::for_reply(request.max_tokens);
        if request.max_tokens.is_none() {
            budget = budget.at_most(PAGE_TOKENS + Budget::of(&request.query).tokens);
        }
        // An outcome that is cut short costs a call, so a short timeline gives each in full.
        let even_share = (budget.tokens / entries.len()).saturating_sub(FRAME_TOKENS).max(BRIEF_TOKENS);
        let usual = if request.max_tokens.is_none() { even_share.min(LEADING_TOKENS) } else { even_share };
        let latest = timeline.entries.iter().rfind(|entry| !entry.is_aside);
        Reply::page(budget, |reply| {
            paging::add_notes(reply, &notes);
            scope.add_notes(&found.skipped, reply);
            let mut end = start;
            let mut previous = None;
            for entry in entries.iter().skip(start) {
                let tokens = match () {
                    _ if latest.is_some_and(|latest| std::ptr::eq(latest, *entry)) => LEADING_TOKENS.max(usual),
                    _ if entry.is_aside => 2 * BRIEF_TOKENS,
                    // Talk needs the turns that a decision answers too.
                    _ if entry.title.is_empty() => usual.max(2 * BRIEF_TOKENS),
                    _ => usual,
                };
                if end == start {
                    let left = reply.room().minus(cost_of(&entry_rows(entry, 0, previous)));
                    entry_rows(entry, tokens.min(left.tokens), previous).iter().for_each(|row| reply.force(row));
                } else if !reply.add_all(&entry_rows(entry, tokens, previous)) {
                    break;
                }
                previous = Some(entry.source.path.as_str());
                end += 1;
            }
            let next = Search { cursor: cursor::write([0, end as u64]), ..(*request).clone() };
            Ok((end < entries.len()).then(|| Next::new(Search::NAME, &next)))
        })
    }
}

fn about_asides(Timeline { asides, later_asides, .. }: &Timeline) -> Option<String> {
    let later =
        if *later_asides > 0 { format!(", {later_asides} of them after the last item on it") } else { String::new() };
    (*asides > 0)
        .then(|| format!("also mentioned under {}{later}; grep finds those", text::plural(*asides, "other heading")))
}

/// An entry's rows, with quotes of up to `tokens`. `previous` is the path of the entry above it.
fn entry_rows(entry: &Entry, tokens: usize, previous: Option<&str>) -> Vec<Row> {
    let (document, before) = (&entry.source.document, entry.source.lines_before);
    let is_dated_whole = document.dates().summary.days == Some(entry.days);
    let mut rows = Vec::new();
    if previous != Some(&entry.source.path) {
        rows.push(Row::heading(&entry.source.path, &document.details_with(is_dated_whole.then_some(entry.days))));
    }
    let date =
        Some(entry.days.to_string()).filter(|date| !is_dated_whole && !entry.title.contains(date)).unwrap_or_default();
    let title = text::shorten(&entry.title, LONGEST_TITLE);
    let remark = match entry {
        Entry { is_future: true, .. } => "yet to come",
        Entry { is_aside: true, .. } => "only mentioned",
        Entry { is_in_other_words: true, .. } => "in other words",
        _ => "",
    };
    let label: Vec<&str> = [&*date, &title, remark].into_iter().filter(|part| !part.is_empty()).collect();
    if !label.is_empty() {
        rows.push(Row::span(entry.lines.first - before, entry.lines.last - before, &label.join(" · ")));
    }
    let mut left = Budget::UNLIMITED.at_most(tokens);
    let mut quotes: Vec<(u64, Row)> = Vec::new();
    for quote in &entry.quotes {
        let (line, words) = (quote.line - before, rows::quoted(&[quote], &mut None));
        let words = LINK_ADDRESS.replace_all(&words, "]…");
        if quotes.iter().any(|(shown, _)| *shown == line) {
            continue;
        }
        let whole = Some(Row::line(line, &words)).filter(|row| left.holds(row.cost));
        let is_worth_cutting = quotes.is_empty() || left.tokens >= BRIEF_TOKENS;
        let Some(row) = whole.or_else(|| is_worth_cutting.then(|| Row::cut_line(line, &words, left))?) else { break };
        left = left.minus(row.cost);
        quotes.push((line, row));
    }
    quotes.sort_by_cached_key(|(line, _)| *line);
    rows.extend(quotes.into_iter().map(|(_, row)| row));
    rows
}
