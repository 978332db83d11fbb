//! `search`: the passages that best answer some words.

use rustc_hash::FxHashSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::currency::{Archived, boost_guided};
use super::{Call, Request};
use crate::document::Target;
use crate::error::Result;
use crate::reply::{self, Next, Reply, Room, Row};
use crate::search::{self, Query, Ranking, Region, Regions, Repeats, Unit};
use crate::text;
use crate::tree::{Lines, Role};

const DEEP_IN_A_LINE: usize = 8000;
/// How much of the logs among the results is read again, to count their repeated lines exactly.
const COUNTED_BYTES: u64 = 32 << 20;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Search {
    query: String,
    /// File, folder or glob. Default: everything.
    path: Option<String>,
    /// Date, time or age (2h). Inclusive.
    since: Option<String>,
    until: Option<String>,
    /// Reply budget, 100-20000. Default 1500.
    max_tokens: Option<usize>,
    cursor: Option<String>,
}

impl Request for Search {
    const NAME: &str = "search";
    const DESCRIPTION: &str = "Find the passages that best answer a question or plain words, in any language. Use it \
        first for what was said, decided or logged. A decision may be changed later: read all hits.";
    const POSITIONAL: &[&str] = &["query", "path"];

    fn run(&self, call: &Call) -> Result<Reply> {
        let typed = call.masked(&self.query);
        let mut query = Query::new(&typed)?;
        let mut scope = call.scope(self.path.as_deref(), |mount| !matches!(mount.role, Role::Skill | Role::Tools))?;
        if let [only] = scope.targets.as_slice() {
            call.open(only)?;
        }
        call.narrow(&mut scope, self.since.as_deref(), self.until.as_deref())?;
        let mut archived = Archived::set_aside(&mut scope, self.path.as_deref(), call);
        let budget = Room::budget(self.max_tokens);
        let [round, start] = reply::position(self.cursor.as_deref())?.map(|part| part as usize);
        let indexes = &call.workspace.indexes;
        let mut found = Regions::find(indexes, &scope.targets, &query, round, &call.deadline)?;
        let corrections = search::corrections(&query, &found, &indexes.snapshots(&scope.targets).0);
        for (place, meant) in &corrections {
            query.terms[*place].text.clone_from(meant);
            query.terms[*place].weight *= 0.7;
        }
        if !corrections.is_empty() && found.spread.is_some() {
            found = Regions::find(indexes, &scope.targets, &query, round, &call.deadline)?;
        }
        archived.sift(&mut found, &scope);
        boost_guided(&mut found, &scope);
        let mut ranking = Ranking::new(&found, &query);
        let about_archived = archived.note(&query, call).filter(|_| self.cursor.is_none());
        count_repeats(&mut ranking.repeats, &scope.targets, &query, call);
        let add_notes = |reply: &mut Reply| {
            if found.unread > 0 {
                let remedy = if call.workspace.is_command_line { "run lazyctx index" } else { "ask again shortly" };
                reply.note(&format!(
                    "ranking is partial: {} is not indexed yet and was not reached; {remedy}",
                    text::size(found.unread)
                ));
            }
            about_archived.iter().for_each(|note| reply.note(note));
            scope.add_notes(&found.skipped, reply);
        };
        let units = ranking.units.get(start..).unwrap_or_default();
        if units.is_empty() && !found.has_more {
            let looked_through = call.masked(&scope.describe(self.path.as_deref()));
            let mut reply = Reply::no_matches(
                budget,
                &format!("{looked_through}; try other words, or the documents' own language"),
            );
            add_notes(&mut reply);
            let has_match = |others: &[Target]| {
                Regions::find(indexes, others, &query, 0, &call.deadline)
                    .is_ok_and(|found| !Ranking::new(&found, &query).units.is_empty())
            };
            call.explain_silence(&scope, self.path.as_deref(), has_match, &mut reply);
            return Ok(reply);
        }
        let next = |place: [usize; 2]| {
            Next::new(
                Self::NAME,
                &Self { query: typed.clone(), cursor: reply::cursor(place.map(|part| part as u64)), ..self.clone() },
            )
        };
        // A query as long as the budget cannot be repeated in a `next:` line.
        let can_page = Room::of(&typed).tokens * 2 < budget.tokens && typed.len() * 2 < budget.bytes;
        Reply::page(budget, |reply| {
            add_notes(reply);
            if !can_page {
                reply.note("for more, shorten the query or raise max_tokens");
            }

            // Fetching from the start would take many pages to reach a match deep in a long line.
            if let Some(best) = units.first().filter(|best| best.range.start - best.line_range.start > DEEP_IN_A_LINE) {
                let before = text::slice(&found.regions[best.region].text, best.line_range.start, best.range.start);
                reply.note(&super::fetch::column_hint(best.line, before.chars().count()));
            }
            // The note takes room from the lines, and which lines are left out decides the note.
            let mut count = pack(&mut reply.clone(), &found.regions, &ranking.repeats, units);
            if let Some(note) = ranking.later_mentions(&found.regions, start + count) {
                let mut trial = reply.clone();
                trial.note(&note);
                count = pack(&mut trial, &found.regions, &ranking.repeats, units);
                reply.note(&ranking.later_mentions(&found.regions, start + count).unwrap_or(note));
            }
            let end = start + pack(reply, &found.regions, &ranking.repeats, &units[..count]);
            let place =
                if end < ranking.units.len() { Some([round, end]) } else { found.has_more.then_some([round + 1, 0]) };
            Ok(place.filter(|_| can_page).map(next))
        })
    }
}

/// A log that cannot be counted keeps the count from the parts that were ranked.
fn count_repeats(repeats: &mut Repeats, targets: &[Target], query: &Query, call: &Call) {
    let mut left = COUNTED_BYTES;
    for target in targets {
        if repeats.has(&target.file.path)
            && let Ok(document) = call.open(target)
            && let Some(rest) = left.checked_sub(document.body.len())
        {
            left = rest;
            let _ = repeats.count(
                &target.file.path,
                &document,
                &target.in_window(target.lines.unwrap_or(Lines::ALL)),
                query,
            );
        }
    }
}

/// Shows as many of the best units as fit, in document order. Returns how many.
fn pack(reply: &mut Reply, regions: &[Region], repeats: &Repeats, units: &[Unit]) -> usize {
    // A quick sum finds about how many fit, and the real rows settle it.
    let (mut paths, mut lines, mut spent) = (FxHashSet::default(), FxHashSet::default(), Room::default());
    let is_affordable = |unit: &&Unit| {
        let region = &regions[unit.region];
        let text = unit.text(regions);
        let cost =
            if lines.insert((unit.region, unit.line)) { Row::line(unit.line, text).cost } else { Room::of(text) };
        spent = spent.plus(cost).plus(if paths.insert(&region.path) { heading(region).cost } else { Room::default() });
        reply.room().holds(spent)
    };
    let mut count = units.iter().take_while(is_affordable).count();
    while count > 0 && !reply.add_all(&rows(regions, repeats, &units[..count])) {
        count -= count.div_ceil(64);
    }
    if let (0, Some(best)) = (count, units.first()) {
        reply.force(&heading(&regions[best.region]));
        let row = Row::cut_line(best.line, &quote(regions, &[best]), reply.room());
        reply.force(&row.unwrap_or_else(|| Row::line(best.line, "…")));
        return 1;
    }
    count
}

fn heading(region: &Region) -> Row {
    Row::heading(&region.path, &region.details)
}

/// The documents in the order of their best units, and each one's lines in their own order.
fn rows(regions: &[Region], repeats: &Repeats, units: &[Unit]) -> Vec<Row> {
    let mut order = rustc_hash::FxHashMap::default();
    for unit in units {
        let place = order.len();
        order.entry(&regions[unit.region].path).or_insert(place);
    }
    let document = |unit: &Unit| order[&regions[unit.region].path];
    let mut sorted: Vec<&Unit> = units.iter().collect();
    sorted.sort_by_key(|unit| (document(unit), unit.line, unit.range.start));
    let mut rows = Vec::new();
    for of_document in sorted.chunk_by(|a, b| document(a) == document(b)) {
        rows.push(heading(&regions[of_document[0].region]));
        for of_line in of_document.chunk_by(|a, b| a.line == b.line) {
            rows.push(Row::line(of_line[0].line, &quote(regions, of_line)));
            if let Some(repeat) = repeats.of(&regions[of_line[0].region].path, of_line[0].line) {
                let at_least = if repeat.is_exact { "" } else { "at least " };
                rows.push(Row::span(
                    repeat.lines.first,
                    repeat.lines.last,
                    &format!("{at_least}{} lines like it", repeat.count),
                ));
            }
        }
    }
    rows
}

/// Units of one line, with `…` wherever some of it is left out.
fn quote(regions: &[Region], units: &[&Unit]) -> String {
    let (region, line) = (&regions[units[0].region], &units[0].line_range);
    let (mut quote, mut at) = (String::new(), line.start);
    // Words are worth little without who said them.
    let whole = text::slice(&region.text, line.start, line.end);
    let turn = crate::document::turn::Turn::parse(whole)
        .filter(|_| region.kind.is_prose() && units[0].range.start > line.start);
    quote.extend(turn.map(|turn| text::head(whole, whole.len() - turn.text.len())));
    for unit in units {
        quote.extend([
            if unit.range.start > at { "…" } else { "" },
            text::slice(&region.text, unit.range.start, unit.range.end),
        ]);
        at = unit.range.end;
    }
    if at < line.end {
        quote.truncate(quote.trim_end().len());
        quote.push('…');
    }
    quote
}
