//! What changed just before errors began: a rare line, or a kind of line that began or stopped.

use lazyctx_document::dates::MICROSECONDS;

use super::kinds::Kind;
use super::occurrences::{MAX_SAMPLES, Period};
use super::summary::Summary;
use crate::Level;

/// How long before errors begin a change is of interest. In a short log, it is a quarter of its span.
const REACH: i64 = 300 * MICROSECONDS;
/// A silence means something when it is this many times a kind's longest other pause, and this long.
const FACTOR: i64 = 3;
const SHORTEST_SILENCE: i64 = 5 * MICROSECONDS;
/// With fewer records, a kind has no rhythm to break.
const MIN_FOR_RHYTHM: u64 = 6;
const MAX_ONSETS: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Change {
    /// One of a rare kind's samples.
    Rare(usize),
    Began,
    /// With the time at which it came back.
    Stopped(Option<i64>),
}

#[derive(Clone, Copy)]
pub struct Lead {
    pub change: Change,
    pub time: i64,
    /// How long before errors began.
    pub distance: i64,
    /// It began in the second in which they did, so it may as well have come after them.
    pub is_with_errors: bool,
}

/// The times at which errors began, in one log or several.
pub struct Onsets {
    times: Vec<i64>,
    /// What the logs cover.
    span: Period,
}

impl Onsets {
    pub fn of(summaries: &[&Summary]) -> Self {
        let span = Period::around(summaries.iter().filter_map(|summary| summary.times)).unwrap_or_default();
        let mut onsets = Self { times: Vec::new(), span };
        // Errors that come all day have no beginning, though they may have a burst.
        let mut starts = Vec::new();
        for summary in summaries {
            let errors = summary.kinds.iter().filter(|kind| kind.is_error());
            let new = errors.filter(|kind| kind.is_rare() || has_begun(kind, span.from));
            let weight = |kind: &Kind| if kind.level == Level::Fatal { u64::MAX } else { kind.count };
            starts.extend(new.filter_map(|kind| Some((weight(kind), kind.occurrences.times?.from))));
            starts.extend(summary.bursts.iter().map(|burst| (burst.count, (burst.from + 1) * MICROSECONDS - 1)));
        }
        starts.sort_by_cached_key(|(count, time)| (std::cmp::Reverse(*count), *time));
        // Beside an incident, or among errors that come all day, a stray error is not worth explaining.
        let errors = summaries.iter().flat_map(|summary| &summary.kinds).filter(|kind| kind.is_error());
        let most = errors.map(|kind| kind.count).max().unwrap_or(0);
        starts.retain(|(count, _)| *count > MAX_SAMPLES as u64 || most <= MAX_SAMPLES as u64);
        onsets.times.extend(starts.into_iter().take(MAX_ONSETS).map(|(_, time)| time));
        onsets
    }

    pub fn lead(&self, kind: &Kind, log: &Summary) -> Option<Lead> {
        let times = kind.occurrences.times.filter(|_| !kind.is_error() && kind.status.is_none())?;
        // One file may simply cover less time than the others.
        let start = log.times?.from;
        let mut changes = Vec::new();
        if kind.is_rare() {
            let samples = kind.occurrences.samples.iter().enumerate();
            changes.extend(samples.filter_map(|(nth, sample)| Some((Change::Rare(nth), sample.time?))));
            // What a program says as it starts is no change.
            changes.retain(|(_, time)| time - start >= MICROSECONDS);
        } else if has_begun(kind, start) {
            changes.push((Change::Began, times.from));
        }
        let [longest, next] = kind.occurrences.pauses;
        if kind.count >= MIN_FOR_RHYTHM && is_long(self.span.to - times.to, longest) {
            changes.push((Change::Stopped(None), times.to));
        }
        if kind.count >= MIN_FOR_RHYTHM && kind.has_one_shape && is_long(longest.length(), next) {
            changes.push((Change::Stopped(Some(longest.to)), longest.from));
        }
        changes
            .into_iter()
            .filter_map(|(change, time)| self.before_errors(change, time))
            .min_by_key(|lead| lead.distance)
    }

    /// The change as a lead, if errors began soon after it and before any silence ended.
    fn before_errors(&self, change: Change, time: i64) -> Option<Lead> {
        let until = if let Change::Stopped(Some(back)) = change { back } else { i64::MAX };
        let distance = self.times.iter().filter(|onset| (time..=until).contains(onset)).min()? - time;
        let reach = REACH.min(self.span.length() / 4).max(SHORTEST_SILENCE);
        let is_with_errors = change == Change::Began && time / MICROSECONDS == (time + distance) / MICROSECONDS;
        (distance <= reach).then_some(Lead { change, time, distance, is_with_errors })
    }
}

/// Whether a kind first came long after `start`.
fn has_begun(kind: &Kind, start: i64) -> bool {
    let waited = kind.occurrences.times.map_or(0, |times| times.from - start);
    is_long(waited, kind.occurrences.pauses[0])
}

fn is_long(silence: i64, usual: Period) -> bool {
    silence >= SHORTEST_SILENCE.max(FACTOR * usual.length())
}
