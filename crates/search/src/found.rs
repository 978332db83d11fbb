//! The first step: which stretches of which documents are worth a close reading.

use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use lazyctx_document::Target;
use lazyctx_document::time::{Days, Moment};
use lazyctx_files::tree::Skipped;
use lazyctx_index::{Indexed, Indexes, Snapshot};
use lazyctx_reply::{Deadline, Error, Lines, OrLog, Result};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::choice::Choice;
use crate::passages::{Frequency, Passage, Passages};
use crate::query::Question;
use crate::quote::Source;

/// Up to this much text is simply read whole: it takes milliseconds, and misses nothing.
const SMALL_SCOPE: u64 = 1_500_000;
const SMALL_SCOPE_FILES: usize = 256;
/// A scope that takes longer than this to open is not small.
const SIZING_TIME: Duration = Duration::from_millis(700);
/// The passages that one round of results draws on.
const PASSAGES: usize = 96;
/// A timeline reads this many passages, of those that score this share of the best one's score.
const TIMELINE_PASSAGES: usize = 2000;
const TIMELINE_SHARE: f32 = 0.4;

/// The documents that one call looks through.
pub struct Scope<'a> {
    pub(crate) indexes: &'a Indexes,
    pub(crate) targets: &'a [Target],
    pub(crate) deadline: &'a Deadline,
    /// When scanning what is not indexed must end. The first scan sets it.
    pub(crate) scan_deadline: OnceLock<Deadline>,
    pub(crate) snapshots: Vec<Arc<Snapshot>>,
    pub(crate) snapshot_of: Vec<usize>,
}

/// Some lines of one document.
pub struct Region {
    pub source: Arc<Source>,
    pub first_line: u64,
    pub text: Arc<str>,
}

#[derive(Default)]
pub struct Found {
    /// In the order of the scope, and of their lines.
    pub regions: Vec<Region>,
    /// One for each of the question's queries.
    pub(crate) choices: Vec<Choice>,
    /// One for each term. Absent when the regions are the whole scope.
    pub(crate) frequencies: Option<Vec<Frequency>>,
    /// There are passages that match and were not read.
    pub has_more: bool,
    /// The bytes that are neither indexed nor were reached in time.
    pub unread: u64,
    pub skipped: Vec<Skipped>,
}

impl<'a> Scope<'a> {
    pub fn new(indexes: &'a Indexes, targets: &'a [Target], deadline: &'a Deadline) -> Self {
        let (snapshots, snapshot_of) = indexes.snapshots(targets);
        Self { indexes, targets, deadline, scan_deadline: OnceLock::new(), snapshots, snapshot_of }
    }

    /// The best stretches. `round` counts from 0, and no line is in two rounds.
    pub fn best(&self, question: &Question, round: usize) -> Result<Found> {
        let wanted = PASSAGES * (round.min(1000) + 1);
        self.find(question, |passages, choices| {
            let mut best = passages.best(choices, wanted + 1)?;
            let has_more = best.len() > wanted;
            best.truncate(wanted);
            let (earlier, now) = best.split_at(best.len().min(wanted - PASSAGES));
            Ok((without(now, earlier), has_more))
        })
    }

    /// Every stretch that may have the subject. Where those are too many, the oldest or the newest.
    pub fn through_time(&self, question: &Question, starts_with_oldest: bool) -> Result<Found> {
        self.find(question, |passages, choices| {
            let mut all = passages.best(choices, 10 * TIMELINE_PASSAGES)?;
            all.retain(|passage| passage.score >= TIMELINE_SHARE);
            let has_more = all.len() > TIMELINE_PASSAGES;
            if has_more {
                let mut days = FxHashMap::default();
                all.sort_by_cached_key(|Passage { target, lines, .. }| {
                    let day = *days.entry(*target).or_insert_with(|| self.days(*target).map(|days| days.first));
                    let (day, line) = (day.unwrap_or_default(), lines.first as i64);
                    if starts_with_oldest { (day, line) } else { (-day, -line) }
                });
                all.truncate(TIMELINE_PASSAGES);
            }
            Ok((without(&all, &[]), has_more))
        })
    }

    /// `select` gives the stretches to read of a large scope, and whether there are more.
    fn find(
        &self,
        question: &Question,
        select: impl Fn(&mut Passages, &[Choice]) -> Result<(Vec<(usize, Lines)>, bool)>,
    ) -> Result<Found> {
        let _span = tracing::debug_span!("find").entered();
        let is_small = self.is_small()?;
        let whole = || (0..self.targets.len()).map(|target| (target, Lines::ALL)).collect::<Vec<_>>();
        let attempt = |trusts_index: bool| {
            if is_small && self.targets.len() == 1 {
                let choices = vec![Choice::default(); question.queries.len()];
                return Ok((Found { choices, ..Found::default() }, whole()));
            }
            let mut passages = Passages::new(self, question, trusts_index)?;
            let choices = Choice::of_each(self, &passages, question)?;
            let (stretches, has_more) = if is_small { (whole(), false) } else { select(&mut passages, &choices)? };
            let frequencies = if is_small { None } else { Some(passages.frequencies()?) };
            let (unread, skipped) = if is_small { Default::default() } else { (passages.unread, passages.skipped) };
            Ok((Found { regions: Vec::new(), choices, frequencies, has_more, unread, skipped }, stretches))
        };
        // A damaged index costs time, and never an answer.
        let (mut found, stretches) = attempt(true).or_else(|_: Error| attempt(false))?;
        let of_targets: Vec<_> = stretches.chunk_by(|a, b| a.0 == b.0).collect();
        let regions: Vec<_> = of_targets.par_iter().map(|stretches| self.read(stretches)).collect();
        for (stretches, regions) in of_targets.iter().zip(regions) {
            found.regions.extend(self.tolerate(stretches[0].0, regions, &mut found.skipped)?);
        }
        Ok(found)
    }

    pub(crate) fn snapshot(&self, target: usize) -> &Snapshot {
        &self.snapshots[self.snapshot_of[target]]
    }

    /// A target, with the lines asked of it. `None` for a binary file.
    pub(crate) fn open(&self, target: usize) -> Result<Option<(Indexed, Vec<Lines>)>> {
        let file = &self.targets[target].file;
        let Some(indexed) = self.indexes.open(file, self.snapshot(target), self.deadline)? else { return Ok(None) };
        let lines = self.targets[target].ranges_in(&indexed.document)?;
        Ok(Some((indexed, lines)))
    }

    /// When a target is from, or else when it was last written.
    pub(crate) fn days(&self, target: usize) -> Option<Days> {
        let file = &self.targets[target].file;
        let dates = match self.snapshot(target).dates(file) {
            Some(dates) => dates,
            None if self.scan_deadline.get().unwrap_or(self.deadline).has_passed() => return None,
            None => self.open(target).map_err(|error| error.kind).or_log("dating a file")??.0.document.dates().summary,
        };
        dates.days.or_else(|| Moment::modified(file.state.modified).days())
    }

    /// One file's trouble is the call's only when the call is about that file.
    pub(crate) fn tolerate<T: Default>(
        &self,
        target: usize,
        result: Result<T>,
        skipped: &mut Vec<Skipped>,
    ) -> Result<T> {
        let path = &self.targets[target].file.path;
        match result {
            Err(error) if self.targets.len() > 1 => {
                if skipped.iter().all(|known| known.path != *path) {
                    skipped.push(Skipped::after(path, &error));
                }
                Ok(T::default())
            }
            result => result,
        }
    }

    pub(crate) fn error(&self, target: usize, error: &io::Error) -> Error {
        Error::reading(&self.targets[target].file.path, error)
    }

    fn is_small(&self) -> Result<bool> {
        let sizes = self.targets.iter().filter(|target| target.is_whole()).map(|target| target.file.state.size);
        if self.targets.len() > SMALL_SCOPE_FILES || (self.targets.len() > 1 && sizes.sum::<u64>() > SMALL_SCOPE) {
            return Ok(false);
        }
        // A file's size says little about its text if it is compressed, rendered or cut to a range.
        let (mut total, deadline) = (0, self.deadline.within(SIZING_TIME));
        for target in 0..self.targets.len() {
            if total > SMALL_SCOPE || (target > 0 && deadline.has_passed()) {
                return Ok(false);
            }
            // One that cannot be opened is reported when it is read.
            if let Ok(Some((indexed, lines))) = self.open(target) {
                total += indexed.document.text.size_of(&lines).map_err(|error| self.error(target, &error))?;
            }
        }
        Ok(total <= SMALL_SCOPE)
    }

    /// Reads some stretches of one target.
    fn read(&self, stretches: &[(usize, Lines)]) -> Result<Vec<Region>> {
        let target = stretches[0].0;
        let Some((indexed, asked)) = self.open(target)? else { return Ok(Vec::new()) };
        stretches.iter().for_each(|(_, lines)| indexed.prepare_to_read(*lines));
        let document = Arc::new(indexed.document);
        let mut regions: Vec<(Arc<Source>, Lines)> = Vec::new();
        for mut lines in stretches.iter().flat_map(|(_, lines)| lines.clip(&asked)) {
            // A region stays within one of the documents in a file that holds many.
            while let (path, extent) = self.targets[target].address(&document, lines.first)
                && let Some(inside) = lines.overlap(extent)
            {
                let part = document.structure.part_at(inside.first);
                let source = match regions.last().filter(|(last, _)| last.path == path) {
                    Some((last, _)) => Arc::clone(last),
                    None => Arc::new(Source {
                        path,
                        name: part.map_or(&document.origin.name, |part| &part.title).clone(),
                        document: Arc::clone(&document),
                        lines_before: extent.first - 1,
                        target,
                        asked: extent.clip(&asked),
                    }),
                };
                regions.push((source, inside));
                if inside.last == lines.last {
                    break;
                }
                lines.first = inside.last + 1;
            }
        }
        let read = |(source, lines): (Arc<Source>, Lines)| {
            let text = document.text.read(lines).map_err(|error| self.error(target, &error))?;
            Ok(Region { source, first_line: lines.first, text: text.into() })
        };
        regions.into_par_iter().map(read).collect()
    }
}

/// The lines of some passages and their margins that are not those of `taken`, sorted by target and line.
fn without(passages: &[Passage], taken: &[Passage]) -> Vec<(usize, Lines)> {
    let taken = by_target(taken);
    let mut left = Vec::new();
    for (target, ranges) in by_target(passages) {
        for mut lines in ranges {
            for gap in lines.clip(taken.get(&target).map_or(&[], Vec::as_slice)) {
                left.push((target, Lines::new(lines.first, gap.first - 1)));
                lines.first = gap.last + 1;
            }
            left.push((target, lines));
        }
    }
    left.retain(|(_, lines)| lines.count() > 0);
    left.sort_by_cached_key(|(target, lines)| (*target, lines.first));
    left
}

fn by_target(passages: &[Passage]) -> FxHashMap<usize, Vec<Lines>> {
    let mut ranges = FxHashMap::<usize, Vec<Lines>>::default();
    for Passage { target, lines, .. } in passages {
        // Where lines are short, as in JSON, it takes more of them to finish a record.
        let margin = (lines.count() / 6).clamp(4, 16);
        ranges
            .entry(*target)
            .or_default()
            .push(Lines::new(lines.first.saturating_sub(margin).max(1), lines.last + margin));
    }
    ranges.into_iter().map(|(target, ranges)| (target, Lines::merge(ranges))).collect()
}
