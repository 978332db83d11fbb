//! Finds matching lines. The index says which blocks can be skipped; the regex decides on the rest,
//! on all cores. The answer is the same with or without an index.

mod literals;
pub mod matches;
mod pattern;
mod span;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use lazyctx_document::text::LONGEST_LINE;
use lazyctx_document::{Document, Target};
use lazyctx_files::tree::Skipped;
use lazyctx_reply::{Deadline, Error, Lines, Result};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

pub use self::matches::Excerpt;
use self::matches::Wanted;
pub use self::pattern::Pattern;
use self::span::{Scanned, Span};
use crate::{Candidates, Indexed, Indexes, Snapshot};

/// Files that are open at once.
const MAX_OPEN_FILES: usize = 48;
const MAX_KEPT_OPEN: usize = 8;
/// The most bytes that are scanned between checks of the deadline and of the results.
const MAX_ROUND_BYTES: u64 = 64 << 20;
/// Past this many different values of a group, the rest are counted together.
pub const MAX_GROUPS: usize = 200_000;

pub struct Grep<'a> {
    pub pattern: &'a Pattern,
    /// How many matching lines to keep.
    pub keep: usize,
    /// Go on counting after that many.
    pub counts_all: bool,
    pub counts_groups: bool,
    /// The target and the line in its file to start from.
    pub from: (usize, u64),
    /// Search the files' own lines, and not their views.
    pub is_raw: bool,
}

pub struct Hit {
    pub target: usize,
    /// Counted through the whole file.
    pub line: u64,
    /// The path that the line is shown under, and the lines of the file that this path has.
    pub address: Arc<(String, Lines)>,
    /// For its document's heading.
    pub details: Vec<String>,
    pub excerpt: Excerpt,
}

#[derive(Default)]
pub struct Found {
    pub hits: Vec<Hit>,
    /// The first few targets that have hits, still open, since their lines are about to be shown.
    pub documents: FxHashMap<usize, Document>,
    /// Each target that has matching lines, and how many.
    pub counts: Vec<(usize, u64)>,
    pub groups: FxHashMap<String, u64>,
    pub ungrouped: u64,
    /// Where the time limit stopped the scan.
    pub stopped_at: Option<(usize, u64)>,
    pub skipped: Vec<Skipped>,
    pub notes: Vec<String>,
}

/// What the indexes say of a pattern. It rules most files out without opening them.
pub struct Prefilter {
    snapshots: Vec<Arc<Snapshot>>,
    /// One for each snapshot.
    candidates: Vec<Candidates>,
    /// For each target, the index of its snapshot.
    snapshot_of: Vec<usize>,
}

impl Prefilter {
    pub fn new(indexes: &Indexes, pattern: &Pattern, targets: &[Target]) -> Self {
        let (snapshots, snapshot_of) = indexes.snapshots(targets);
        let candidates = snapshots.iter().map(|snapshot| snapshot.candidates(&pattern.need)).collect();
        if snapshots.iter().any(|snapshot| snapshot.is_suspect()) {
            indexes.scheduler.wake();
        }
        Self { snapshots, candidates, snapshot_of }
    }

    fn of(&self, index: usize) -> (&Snapshot, &Candidates) {
        let mount = self.snapshot_of[index];
        (&self.snapshots[mount], &self.candidates[mount])
    }

    /// `index` is the target's position among those given to [`new`](Self::new).
    pub fn may_match(&self, index: usize, Target { file, part, .. }: &Target) -> bool {
        let (snapshot, candidates) = self.of(index);
        part.is_some() || snapshot.may_match(file, candidates)
    }
}

/// An open target, and the spans of it that must be read.
struct Work {
    target: usize,
    indexed: Indexed,
    spans: Vec<Span>,
}

impl Grep<'_> {
    pub fn run(&self, indexes: &Indexes, targets: &[Target], deadline: &Deadline) -> Result<Found> {
        let _span = tracing::debug_span!("scan").entered();
        let prefilter = Prefilter::new(indexes, self.pattern, targets);
        let all = (self.from.0..targets.len()).into_par_iter().with_min_len(512);
        let worth_opening: Vec<usize> =
            all.filter(|&index| self.is_worth_opening(&prefilter, index, &targets[index])).collect();
        let mut found = Found::default();

        let mut round = Round { size: if self.counts_all { 8 << 20 } else { 1 << 18 }, is_first: true };
        for wave in worth_opening.chunks(MAX_OPEN_FILES) {
            let prepared = wave.par_iter().map(|&index| {
                // Opening a file may take a while. The first is always opened, so that every page makes progress.
                if index != worth_opening[0] && deadline.has_passed() {
                    return Err(Error::reading(&targets[index].file.path, &std::io::ErrorKind::Interrupted.into()));
                }
                self.prepare(indexes, (index, &targets[index]), prefilter.of(index), deadline)
            });
            let mut works = Vec::new();
            let mut unready = None;
            for (&index, work) in wave.iter().zip(prepared.collect::<Vec<_>>()) {
                match work {
                    Ok(Some(work)) => works.push(work),
                    Ok(None) => {}
                    Err(error) if error.is_out_of_time() => {
                        unready = Some((index, self.first_line(index)));
                        break;
                    }
                    Err(error) if targets.len() == 1 => return Err(error),
                    Err(error) => found.skipped.push(Skipped::after(&targets[index].file.path, &error)),
                }
            }
            let is_done = self.scan(&works, targets, &mut round, deadline, &mut found);
            for Work { target, indexed, .. } in works {
                if found.documents.len() < MAX_KEPT_OPEN && found.hits.iter().any(|hit| hit.target == target) {
                    found.documents.insert(target, indexed.document);
                }
            }
            if is_done {
                break;
            }
            if unready.is_some() {
                found.stopped_at = unready;
                break;
            }
        }
        Ok(found)
    }

    fn is_worth_opening(&self, prefilter: &Prefilter, index: usize, target: &Target) -> bool {
        let is_outside_window = target.window.as_ref().is_some_and(Vec::is_empty);
        !is_outside_window && (self.is_raw || prefilter.may_match(index, target))
    }

    fn first_line(&self, target: usize) -> u64 {
        if target == self.from.0 { self.from.1.max(1) } else { 1 }
    }

    fn prepare(
        &self,
        indexes: &Indexes,
        (index, target): (usize, &Target),
        (snapshot, candidates): (&Snapshot, &Candidates),
        deadline: &Deadline,
    ) -> Result<Option<Work>> {
        let opened = if self.is_raw {
            indexes.open_raw(&target.file, deadline)
        } else {
            indexes.open(&target.file, snapshot, deadline)
        };
        let Some(indexed) = opened? else { return Ok(None) };
        let unscanned = Lines::new(self.first_line(index), u64::MAX);
        let mut spans = Vec::new();
        for lines in unscanned.clip(&target.ranges_in(&indexed.document)?) {
            let found = span::spans(&indexed, lines, candidates);
            spans.extend(found.map_err(|error| Error::reading(&target.file.path, &error))?);
        }
        Ok(Some(Work { target: index, indexed, spans }))
    }

    /// Scans a wave in rounds. Returns true once there is no need, or no time, to go on.
    fn scan(
        &self,
        works: &[Work],
        targets: &[Target],
        round: &mut Round,
        deadline: &Deadline,
        found: &mut Found,
    ) -> bool {
        for work in works {
            let path = &targets[work.target].file.path;
            found.notes.extend(work.indexed.document.origin.notes.iter().map(|note| format!("{path}: {note}")));
        }
        let spans: Vec<(&Work, &Span)> =
            works.iter().flat_map(|work| work.spans.iter().map(move |span| (work, span))).collect();
        let mut rest = spans.as_slice();
        let mut next_line = 1;
        let mut failed = None;
        while !rest.is_empty() {
            let (now, later) = rest.split_at(round.span_count(rest));
            let wanted = Wanted { keep: self.keep.saturating_sub(found.hits.len()), counts_groups: self.counts_groups };
            // The first span is always scanned, so that every page makes progress.
            let results = now.par_iter().enumerate().map(|(index, (work, span))| {
                let is_late = !(round.is_first && index == 0) && deadline.has_passed();
                (!is_late).then(|| span.scan(&work.indexed.document, self.pattern, wanted, deadline))
            });
            let results: Vec<_> = results.collect();
            for ((work, span), result) in now.iter().zip(results) {
                let first_line = span.first_line.unwrap_or(next_line);
                match result {
                    _ if failed == Some(work.target) => {}
                    None => {
                        found.stopped_at = Some((work.target, first_line));
                        return true;
                    }
                    Some(Ok(scanned)) => {
                        next_line = first_line + scanned.line_count;
                        self.gather(work, &targets[work.target], first_line, scanned, found);
                    }
                    Some(Err(error)) => {
                        failed = Some(work.target);
                        let path = targets[work.target].file.path.clone();
                        found.skipped.push(Skipped { path, reason: error.to_string() });
                    }
                }
                if !self.counts_all && found.hits.len() >= self.keep {
                    return true;
                }
            }
            rest = later;
            *round = Round { size: (round.size * 4).min(MAX_ROUND_BYTES), is_first: false };
        }
        false
    }

    fn gather(&self, work: &Work, target: &Target, first_line: u64, scanned: Scanned, found: &mut Found) {
        if let Some(before) = scanned.cut_line {
            let (path, line, most) = (&target.file.path, first_line + before, LONGEST_LINE >> 20);
            found.notes.push(format!("{path}: only the first {most} MiB of line {line} were searched"));
        }
        let scanned = scanned.matches;
        match found.counts.last_mut() {
            Some((last, count)) if *last == work.target => *count += scanned.count,
            _ if scanned.count > 0 => found.counts.push((work.target, scanned.count)),
            _ => {}
        }
        for (group, count) in scanned.groups {
            if found.groups.len() < MAX_GROUPS || found.groups.contains_key(&group) {
                *found.groups.entry(group).or_default() += count;
            } else {
                found.ungrouped += count;
            }
        }
        for (before, excerpt) in scanned.hits.into_iter().take(self.keep.saturating_sub(found.hits.len())) {
            let line = first_line + before;
            work.indexed.prepare_to_read(Lines::new(line, line));
            let document = &work.indexed.document;
            let address = match found.hits.last() {
                Some(last) if last.target == work.target && last.address.1.contains(line) => Arc::clone(&last.address),
                _ => Arc::new(target.address(document, line)),
            };
            found.hits.push(Hit { target: work.target, line, address, details: document.details(), excerpt });
        }
    }
}

/// Rounds start small, since a page may fill from the first few lines.
struct Round {
    size: u64,
    is_first: bool,
}

impl Round {
    /// How many of the first spans it takes to fill the round.
    fn span_count(&self, spans: &[(&Work, &Span)]) -> usize {
        let mut bytes = 0;
        let last = spans.iter().position(|(_, span)| {
            bytes += span.len();
            bytes >= self.size
        });
        last.map_or(spans.len(), |last| last + 1)
    }
}
