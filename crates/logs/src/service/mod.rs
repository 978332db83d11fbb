//! The digest of a service's log: its span, its bursts, what led up to errors, each kind of error, then warnings and routine.

mod bursts;
mod commonest;
mod incident;
mod kinds;
mod leads;
mod occurrences;
mod rows;
mod summary;
mod tally;
mod value_counts;
mod values;

use std::io;

use lazyctx_document::Document;
use lazyctx_document::dates::{MICROSECONDS, SharedClock};
use lazyctx_reply::{Budget, Lines, Row, cost_of, text};

pub use self::incident::{LogFile, incident};
use self::kinds::Kind;
use self::leads::{Lead, Onsets};
use self::occurrences::{MAX_SAMPLES, Period};
use self::rows::{Clock, Describer};
use self::summary::Summary;
use self::tally::{Source, midnights};
use crate::{Layout, Level, MapOptions};

const MAX_BURSTS: usize = 3;
const MAX_LEADS: usize = 4;
/// With no budget given, how many of the commonest kinds of routine are shown, and how many of the lines that occur once.
const MAX_ROUTINE: usize = 4;
const MAX_SINGLES: usize = 8;
/// With no budget given, what routine may fill a digest up to.
const ENOUGH_TOKENS: usize = 570;
/// With less room than this, none goes to routine while there are errors.
const TIGHT: usize = 300;

pub fn digest(
    document: &Document,
    layout: &Layout,
    lines: Lines,
    room: Budget,
    options: &MapOptions,
) -> io::Result<Vec<Row>> {
    let ranges = options.in_window.map_or(vec![lines], |window| lines.clip(window));
    let midnights = midnights(document, layout, options.deadline);
    let has_days = !midnights.is_empty();
    let source = Source { document, layout, ranges: &ranges, before: 0, date: None, midnights };
    let summary = Summary::of(&[source], &SharedClock::default(), options.deadline)?;
    let Some(lines) = summary.lines else { return Ok(Vec::new()) };
    let kinds = &summary.kinds;
    let [clock, full] = if has_days { [Clock::CountedDays; 2] } else { [Clock::over(summary.times), Clock::Dated] };

    let span = summary.times.map(|times| format!("{} · ", full.period(times))).unwrap_or_default();
    let mut rows = vec![Row::span(lines.first, lines.last, &format!("{span}{}", summary.counts()))];
    for burst in summary.bursts.iter().take(MAX_BURSTS.min(room.tokens / 200)) {
        let times = clock.period(Period { from: burst.from * MICROSECONDS, to: burst.to * MICROSECONDS });
        let label = format!("burst of {} · {times}", text::plural(burst.count, "error"));
        rows.push(Row::span(burst.lines.first, burst.lines.last, &label));
    }
    let unread = summary.unread.map(|Lines { first, last }| {
        Row::note(&format!("the time limit left out some of lines {first}-{last}; browse again, and it reads on"))
    });
    let fixed = cost_of(&rows).plus(cost_of(unread.as_slice())).plus(cost_of(left_out(kinds.iter()).as_slice()));

    let onsets = Onsets::of(&[&summary]);
    let mut shares = Shares {
        kinds,
        leads: kinds.iter().map(|kind| onsets.lead(kind, &summary)).collect(),
        describer: Describer { clock, file: Lines::ALL, summary: &summary },
        shown: vec![0; kinds.len()],
        left: room.minus(fixed).minus(singles_label(lines).cost),
    };
    shares.share_out(options.has_budget);
    rows.extend(shares.rows(lines));
    if shares.shown.iter().all(|samples| *samples == 0)
        && let Some(worst) = kinds.first().and_then(|kind| kind.occurrences.samples.first())
    {
        rows.extend(Row::cut_line(worst.line, &worst.message, room.minus(cost_of(&rows))));
    }
    let hidden = kinds.iter().zip(&shares.shown).filter(|(_, samples)| **samples == 0).map(|(kind, _)| kind);
    rows.extend(unread.into_iter().chain(left_out(hidden)));
    while rows.len() > 1 && !room.holds(cost_of(&rows)) {
        rows.pop();
    }
    Ok(rows)
}

fn singles_label(lines: Lines) -> Row {
    Row::span(lines.first, lines.last, "once each")
}

/// Rare kinds take turns with common ones, and fatal ones with the others, so that none crowds another out.
fn errors_in_turns(kinds: &[Kind]) -> Vec<usize> {
    let [fatal, errors] = [Level::Fatal, Level::Error].map(|level| {
        let indices: Vec<usize> = (0..kinds.len()).filter(|at| kinds[*at].level == level).collect();
        let turns = (0..indices.len()).map(|turn| if turn % 2 == 1 { indices.len() - 1 - turn / 2 } else { turn / 2 });
        turns.map(|at| indices[at]).collect::<Vec<_>>()
    });
    (0..fatal.len().max(errors.len())).flat_map(|turn| [fatal.get(turn), errors.get(turn)]).flatten().copied().collect()
}

/// The room of one log's digest, as it is shared among its kinds.
struct Shares<'a> {
    kinds: &'a [Kind],
    leads: Vec<Option<Lead>>,
    describer: Describer<'a>,
    /// How many samples of each kind are shown. Routine is shown with none, and counts as one.
    shown: Vec<usize>,
    left: Budget,
}

impl Shares<'_> {
    fn share_out(&mut self, has_budget: bool) {
        let room = self.left;
        let errors = errors_in_turns(self.kinds);
        let mut leads = self.indices(|at| self.leads[at].is_some());
        leads.sort_by_cached_key(|at| self.leads[*at].map(|lead| lead.distance));
        for at in leads.split_off(leads.len().min(MAX_LEADS)) {
            self.leads[at] = None;
        }
        let warnings = self.indices(|at| self.kinds[at].level == Level::Warning);
        let mut routine = self.indices(|at| self.kinds[at].level > Level::Warning);
        routine.sort_by_cached_key(|at| std::cmp::Reverse(self.kinds[*at].count));
        if room.tokens < TIGHT && !errors.is_empty() {
            routine.clear();
        }
        let (routine, singles): (Vec<usize>, Vec<usize>) = routine.iter().partition(|at| self.kinds[**at].count > 1);

        let none = Budget::default();
        let tenth = if room.tokens < TIGHT { none } else { room.share(10) };
        // Errors may take all the room. With no budget given, the rest stops where the digest is long enough.
        let spare =
            if has_budget { none } else { Budget { tokens: room.tokens.saturating_sub(ENOUGH_TOKENS), bytes: 0 } };
        self.grant(&errors[..errors.len().min(2)], 1, none);
        self.grant(&leads, 1, room.share(2));
        self.grant(&errors, 1, if warnings.is_empty() { tenth } else { tenth.plus(tenth) });
        self.grant(&warnings[..warnings.len().min(3)], 1, tenth);
        self.grant(&routine[..routine.len().min(MAX_ROUTINE)], 1, none);
        self.grant(&errors, 1, none);
        self.grant(&warnings, 1, spare);
        self.grant(&singles[..singles.len().min(MAX_SINGLES)], 1, spare);
        if has_budget {
            for samples in 2..=MAX_SAMPLES {
                self.grant(&errors, samples, none);
            }
            self.grant(&routine, 1, room.share(4));
            self.grant(&singles, 1, none);
        }
    }

    fn indices(&self, is_wanted: impl Fn(usize) -> bool) -> Vec<usize> {
        (0..self.kinds.len()).filter(|at| is_wanted(*at)).collect()
    }

    /// Shows one more sample of each of some kinds, as long as that leaves `keep`.
    fn grant(&mut self, indices: &[usize], samples: usize, keep: Budget) {
        let mut misses = 0;
        for &at in indices {
            if self.shown[at] + 1 == samples && misses < 4 {
                let more = cost_of(&self.describe(at, samples)).minus(cost_of(&self.describe(at, samples - 1)));
                if self.left.minus(keep).holds(more) {
                    self.shown[at] = samples;
                    self.left = self.left.minus(more);
                } else {
                    misses += 1;
                }
            }
        }
    }

    fn describe(&self, at: usize, samples: usize) -> Vec<Row> {
        let kind = &self.kinds[at];
        match self.leads[at] {
            _ if samples == 0 => Vec::new(),
            Some(lead) => self.describer.lead(kind, lead),
            None if kind.level <= Level::Warning => self.describer.trouble(kind, samples),
            None => self.describer.routine(kind),
        }
    }

    fn rows(&self, lines: Lines) -> Vec<Row> {
        let mut leads = self.indices(|at| self.leads[at].is_some());
        leads.sort_by_cached_key(|at| self.leads[*at].map(|lead| lead.time));
        let others = self.indices(|at| self.leads[at].is_none() && self.shown[at] > 0);
        let (mut singles, others): (Vec<usize>, Vec<usize>) =
            others.into_iter().partition(|at| self.kinds[*at].is_single());
        singles.sort_by_cached_key(|at| self.kinds[*at].occurrences.lines.map(|lines| lines.first));
        let describe = |at: &usize| self.describe(*at, self.shown[*at]);
        let mut rows: Vec<Row> = leads.iter().chain(&others).flat_map(describe).collect();
        rows.extend((!singles.is_empty()).then(|| singles_label(lines)));
        rows.extend(singles.iter().flat_map(describe));
        rows
    }
}

fn left_out<'a>(hidden: impl Iterator<Item = &'a Kind>) -> Option<Row> {
    let counts = summary::by_level(hidden.map(|kind| (kind.level, 1)));
    (!counts.is_empty()).then(|| Row::note(&format!("kinds not shown: {counts}; narrow it or raise max_tokens")))
}
