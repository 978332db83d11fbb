//! The first stage: which stretches of which documents are worth a close reading.

use std::io;
use std::time::Duration;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::query::{Query, rarity};
use crate::analysis;
use crate::deadline::Deadline;
use crate::document::{CHUNK, Document, Kind, Target};
use crate::error::{Error, Result};
use crate::grep::{Grep, Pattern};
use crate::index::{self, Block, Indexed, Indexes, Snapshot};
use crate::tree::{Lines, Skipped};

/// Up to this much text is simply read whole: it takes milliseconds, and misses nothing.
const SMALL_SCOPE: u64 = 1_500_000;
const SMALL_SCOPE_FILES: usize = 256;
/// The passages that one round of results draws on.
const PASSAGES: usize = 40;
/// Among this many of the best passages, documents take turns.
const POOL: usize = 400;
/// The lines on each side of a passage that are read with it.
const MARGIN: u64 = 4;
/// How long text that is not indexed is scanned for, before the answer is given as partial.
const SCAN_TIME: Duration = Duration::from_secs(3);
const WAVE: usize = 64;

/// Some lines of one document.
pub struct Region {
    pub path: String,
    pub kind: Kind,
    pub details: Vec<String>,
    /// A meeting's date, and when its file was last written.
    pub date: Option<jiff::civil::Date>,
    pub modified: i64,
    /// What its scores are multiplied by, for reasons outside its text.
    pub boost: f32,
    /// Counted within `path`.
    pub first_line: u64,
    pub text: String,
}

#[derive(Default)]
pub struct Regions {
    pub regions: Vec<Region>,
    /// Each term's share of all passages. Absent when the regions are the whole scope.
    pub spread: Option<Vec<f64>>,
    /// A later round has further regions.
    pub has_more: bool,
    /// The bytes that are neither indexed nor were reached in time.
    pub unread: u64,
    pub skipped: Vec<Skipped>,
}

#[derive(Clone, Copy)]
struct Passage {
    target: usize,
    lines: Lines,
    score: f32,
}

struct Search<'a> {
    indexes: &'a Indexes,
    targets: &'a [Target],
    query: &'a Query,
    deadline: &'a Deadline,
    snapshots: Vec<std::sync::Arc<Snapshot>>,
    snapshot_of: Vec<usize>,
    found: Regions,
}

/// What scanning the text that is not indexed has found.
#[derive(Default)]
struct Scanned {
    total: u64,
    /// Passages with any term, and how often they have each.
    passages: Vec<(usize, Lines, Vec<u8>)>,
    /// For each target that has blocks in the index: how many are valid, and the lines asked for.
    indexed: FxHashMap<usize, (usize, Lines)>,
}

impl Regions {
    /// `round` counts from 0. No line is in the regions of two rounds.
    pub fn find(
        indexes: &Indexes,
        targets: &[Target],
        query: &Query,
        round: usize,
        deadline: &Deadline,
    ) -> Result<Self> {
        let (snapshots, snapshot_of) = indexes.snapshots(targets);
        let mut search = Search { indexes, targets, query, deadline, snapshots, snapshot_of, found: Self::default() };
        if let Some(whole) = search.small_scope()? {
            return search.read(whole).map(|()| search.found);
        }
        let wanted = PASSAGES * (round.min(1000) + 1);
        let mut passages =
            search.best_passages(wanted + 1, true).or_else(|_| search.best_passages(wanted + 1, false))?;
        search.found.has_more = passages.len() > wanted;
        passages.truncate(wanted);
        let (earlier, now) = passages.split_at(passages.len().min(wanted - PASSAGES));
        search.read(without(widen(now), &widen(earlier))).map(|()| search.found)
    }
}

impl Search<'_> {
    fn snapshot(&self, target: usize) -> &Snapshot {
        &self.snapshots[self.snapshot_of[target]]
    }

    /// A target, with the lines asked of it. `None` for a binary file.
    fn open(&self, target: usize) -> Result<Option<(Indexed, Lines)>> {
        let (snapshot, target) = (self.snapshot(target), &self.targets[target]);
        let Some(indexed) = self.indexes.open(&target.file, snapshot, self.deadline)? else { return Ok(None) };
        let lines = target.lines_in(&indexed.document)?;
        Ok(Some((indexed, lines)))
    }

    /// One file's trouble is the call's only when the call is about that file.
    fn tolerate<T>(&mut self, target: usize, result: Result<Option<T>>) -> Result<Option<T>> {
        result.or_else(|error| {
            if self.targets.len() == 1 {
                return Err(error);
            }
            self.found.skipped.push(Skipped::after(&self.targets[target].file.path, &error));
            Ok(None)
        })
    }

    /// Every target whole, if together they are small.
    fn small_scope(&self) -> Result<Option<Vec<(usize, Lines)>>> {
        let mut total = 0;
        let on_disk: u64 =
            self.targets.iter().filter(|target| target.is_whole()).map(|target| target.file.stamp.size).sum();
        if self.targets.len() > SMALL_SCOPE_FILES || (on_disk > SMALL_SCOPE && self.targets.len() > 1) {
            return Ok(None);
        }
        // A file's size says little about its text if it is compressed, rendered or cut to a range.
        for target in 0..self.targets.len() {
            if let Ok(Some((indexed, lines))) = self.open(target) {
                let (start, end) = indexed.document.extent(lines).map_err(|error| self.error(target, &error))?;
                total += end.saturating_sub(start.offset);
            }
        }
        Ok((total <= SMALL_SCOPE).then(|| (0..self.targets.len()).map(|target| (target, Lines::ALL)).collect()))
    }

    fn error(&self, target: usize, error: &io::Error) -> Error {
        Error::reading(&self.targets[target].file.path, error)
    }

    /// The best `count` passages, best first. Without `trust_index`, everything is scanned.
    fn best_passages(&mut self, count: usize, trust_index: bool) -> Result<Vec<Passage>> {
        self.found = Regions::default();
        let scanned = self.scan(trust_index)?;
        let terms: Vec<&str> = self.query.terms.iter().map(|term| term.text.as_str()).collect();
        let with = |place: usize| scanned.passages.iter().filter(|(.., counts)| counts[place] > 0).count() as u64;
        let (mut total, mut counts) = (scanned.total, (0..terms.len()).map(with).collect::<Vec<_>>());
        let in_use = self.snapshots.iter().enumerate().filter(|_| !scanned.indexed.is_empty());
        let in_use: Vec<_> =
            in_use.filter_map(|(mount, snapshot)| Some((mount, snapshot, snapshot.words.as_ref()?))).collect();
        let damaged = |snapshot: &Snapshot, error: io::Error| {
            snapshot.suspect();
            self.indexes.pace.nudge();
            Error::internal(format!("the index cannot be read: {error}. Retry."))
        };
        for (_, snapshot, words) in &in_use {
            let (passages, with) = words.frequencies(&terms).map_err(|error| damaged(snapshot, error))?;
            total += passages;
            counts.iter_mut().zip(with).for_each(|(count, more)| *count += more);
        }
        let weights =
            self.query.terms.iter().zip(&counts).map(|(term, with)| term.weight * rarity(*with as f64, total as f64));
        let weighted: Vec<(&str, f32)> = terms.iter().copied().zip(weights).collect();

        let mut best = Best { count: count.max(POOL), passages: Vec::new(), floor: 0.0 };
        for (target, lines, counts) in &scanned.passages {
            let score = counts
                .iter()
                .zip(&weighted)
                .map(|(count, (_, weight))| weight * index::saturate((*count).into()))
                .sum();
            best.offer(Passage { target: *target, lines: *lines, score });
        }
        for (mount, snapshot, words) in in_use {
            let of_mount = scanned.indexed.keys().filter(|target| self.snapshot_of[**target] == mount);
            let by_key: FxHashMap<&str, usize> =
                of_mount.map(|target| (self.targets[*target].file.key(), *target)).collect();
            let place = |hit: &index::Hit| {
                let (key, place) = snapshot.owner(hit.block)?;
                let target = *by_key.get(key)?;
                let (valid, asked) = scanned.indexed[&target];
                let block: &Block = snapshot.catalog.get(key)?.blocks[..valid].get(place)?;
                let lines = Lines::new(
                    block.first_line + u64::from(hit.lines.start),
                    block.first_line + u64::from(hit.lines.end) - 1,
                );
                Some(Passage { target, lines: lines.overlap(asked)?, score: hit.score })
            };
            let searched = words.search(&weighted, |hit| {
                place(&hit).into_iter().for_each(|passage| best.offer(passage));
                best.floor
            });
            searched.map_err(|error| damaged(snapshot, error))?;
        }
        self.found.spread = Some(counts.iter().map(|with| *with as f64 / total.max(1) as f64).collect());
        let mut passages = self.literal_passages(count)?;
        passages.extend(take_turns(best.sorted()));
        passages.truncate(count);
        Ok(passages)
    }

    /// The word index leaves out long ids, so lines with the query's literals come from grep.
    fn literal_passages(&mut self, count: usize) -> Result<Vec<Passage>> {
        // They must not crowd out the words, and must be the same in every round.
        let keep = if self.query.terms.is_empty() { count } else { PASSAGES / 2 / self.query.literals.len().max(1) };
        let (deadline, mut passages) = (self.deadline.within(SCAN_TIME), Vec::new());
        for literal in &self.query.literals {
            let pattern = Pattern::new(literal, true, true)?;
            let grep = Grep { pattern: &pattern, keep, counts_all: false, counts_groups: false, from: (0, 0) };
            let found = grep.run(self.indexes, self.targets, &deadline)?;
            if let Some((stop, _)) = found.stopped_at {
                self.found.unread =
                    self.found.unread.max(self.targets[stop..].iter().map(|target| target.file.stamp.size).sum());
            }
            passages.extend(found.hits.iter().map(|hit| Passage {
                target: hit.target,
                lines: Lines::new(hit.line, hit.line),
                score: f32::MAX,
            }));
        }
        Ok(passages)
    }

    fn scan(&mut self, trust_index: bool) -> Result<Scanned> {
        let (mut scanned, mut behind) = (Scanned::default(), Vec::new());
        for (index, target) in self.targets.iter().enumerate() {
            match self.snapshot(index).catalog.get(target.file.key()) {
                Some(entry) if trust_index && entry.is_current(target.file.stamp) && target.is_whole() => {
                    scanned.indexed.insert(index, (entry.blocks.len(), Lines::ALL));
                }
                _ => behind.push(index),
            }
        }
        let deadline = self.deadline.within(SCAN_TIME);
        for (number, wave) in behind.chunks(WAVE).enumerate() {
            if number > 0 && deadline.has_passed() {
                self.found.unread += wave.iter().map(|target| self.targets[*target].file.stamp.size).sum::<u64>();
                continue;
            }
            let (mut open, mut slices) = (Vec::new(), Vec::new());
            for (&target, opened) in
                wave.iter().zip(wave.par_iter().map(|target| self.open(*target)).collect::<Vec<_>>())
            {
                let Some((indexed, lines)) = self.tolerate(target, opened)? else { continue };
                let (mut start, end) = indexed.document.extent(lines).map_err(|error| self.error(target, &error))?;
                if trust_index && indexed.rest().offset > start.offset {
                    scanned.indexed.insert(target, (indexed.blocks().len(), lines));
                    start = indexed.rest();
                }
                slices.extend(
                    indexed
                        .document
                        .body
                        .slices(start.offset..end, 1 << 20)
                        .map_while(io::Result::ok)
                        .map(|slice| (open.len(), slice)),
                );
                open.push((target, indexed.document, Some(start.line)));
            }
            // Taken in order, so that what is reached in time has no gaps, and can be numbered.
            for (number, round) in slices.chunks(4 * rayon::current_num_threads()).enumerate() {
                let read = |(owner, slice): &(usize, std::ops::Range<u64>)| {
                    (number == 0 || !deadline.has_passed())
                        .then(|| count_terms(&open[*owner].1, slice.clone(), self.query).ok())?
                };
                for ((owner, slice), counted) in round.iter().zip(round.par_iter().map(read).collect::<Vec<_>>()) {
                    let (target, _, next_line) = &mut open[*owner];
                    let (Some(mut line), Some(counted)) = (next_line.take(), counted) else {
                        self.found.unread += slice.end - slice.start;
                        continue;
                    };
                    for (line_count, counts) in counted {
                        scanned.total += 1;
                        if counts.iter().any(|count| *count > 0) {
                            scanned.passages.push((*target, Lines::new(line, line + line_count - 1), counts));
                        }
                        line += line_count;
                    }
                    *next_line = Some(line);
                }
            }
        }
        Ok(scanned)
    }

    /// Reads stretches, sorted by target and line, into regions.
    fn read(&mut self, stretches: Vec<(usize, Lines)>) -> Result<()> {
        for of_target in stretches.chunk_by(|a, b| a.0 == b.0) {
            let index = of_target[0].0;
            let opened = self.open(index);
            let Some((Indexed { document, .. }, asked)) = self.tolerate(index, opened)? else { continue };
            let wanted = of_target.iter().filter_map(|(_, lines)| lines.overlap(asked));
            for mut lines in wanted.flat_map(|lines| self.targets[index].in_window(lines)) {
                // A region stays within one of the documents in a file that holds many.
                while let (path, extent) = self.targets[index].address(&document, lines.first)
                    && let Some(part) = lines.overlap(extent)
                {
                    let text = document.text(part).map_err(|error| self.error(index, &error))?;
                    self.found.regions.push(Region {
                        path,
                        kind: document.kind,
                        date: document.date,
                        details: document.details(),
                        boost: 1.0,
                        modified: document.stamp.modified,
                        first_line: part.first + 1 - extent.first,
                        text,
                    });
                    if part.last == lines.last {
                        break;
                    }
                    lines.first = part.last + 1;
                }
            }
        }
        Ok(())
    }
}

/// For each passage of a slice: its number of lines, and how often it has each term.
fn count_terms(document: &Document, slice: std::ops::Range<u64>, query: &Query) -> io::Result<Vec<(u64, Vec<u8>)>> {
    let (mut chunks, mut counted) = (document.body.chunks(slice, CHUNK), Vec::new());
    while let Some(chunk) = chunks.next_chunk()? {
        let text = document.body.clean(&chunk)?;
        let (first, mut end, mut ends) = (counted.len(), 0, Vec::new());
        for (lines, passage) in index::passages(&text) {
            end += passage.len();
            ends.push(end);
            counted.push((lines.len() as u64, vec![0u8; query.terms.len()]));
        }
        analysis::with_analyser(|analyser| {
            query.find_terms(analyser, &text, document.kind.is_prose(), |term, offset| {
                let count = &mut counted[first + ends.partition_point(|end| *end <= offset)].1[term];
                *count = count.saturating_add(1);
            });
        });
    }
    Ok(counted)
}

/// Keeps the best passages of those offered.
struct Best {
    count: usize,
    passages: Vec<Passage>,
    floor: f32,
}

impl Best {
    fn offer(&mut self, passage: Passage) {
        if passage.score > self.floor {
            self.passages.push(passage);
        }
        if self.passages.len() >= 2 * self.count {
            self.floor = self.sorted().last().map_or(0.0, |last| last.score);
        }
    }

    /// Of equal passages the first offered stays, so a longer list starts with a shorter one.
    fn sorted(&mut self) -> Vec<Passage> {
        self.passages.sort_by(|a, b| b.score.total_cmp(&a.score));
        self.passages.truncate(self.count);
        self.passages.clone()
    }
}

/// Makes each passage count a little less for every better one from its document, so that a large
/// document does not crowd out the others.
fn take_turns(mut passages: Vec<Passage>) -> Vec<Passage> {
    let (mut factors, pool) = (FxHashMap::<usize, f32>::default(), passages.len().min(POOL));
    for passage in &mut passages[..pool] {
        let factor = factors.entry(passage.target).or_insert(1.0);
        passage.score *= std::mem::replace(factor, *factor * 0.98);
    }
    passages[..pool].sort_by(|a, b| b.score.total_cmp(&a.score));
    passages
}

/// The passages with their margins, sorted, and joined where they touch.
fn widen(passages: &[Passage]) -> Vec<(usize, Lines)> {
    let wide = |lines: Lines| Lines::new(lines.first.saturating_sub(MARGIN).max(1), lines.last + MARGIN);
    let mut stretches: Vec<(usize, Lines)> =
        passages.iter().map(|passage| (passage.target, wide(passage.lines))).collect();
    stretches.sort_by_key(|(target, lines)| (*target, lines.first));
    stretches.dedup_by(|(target, lines), (kept_target, kept)| {
        let touches = target == kept_target && lines.first <= kept.last + 1;
        kept.last = if touches { kept.last.max(lines.last) } else { kept.last };
        touches
    });
    stretches
}

/// The lines of `stretches` that are not in `taken`. Both are sorted.
fn without(stretches: Vec<(usize, Lines)>, taken: &[(usize, Lines)]) -> Vec<(usize, Lines)> {
    let mut left = Vec::new();
    for (target, mut lines) in stretches {
        for (_, gap) in taken.iter().filter(|(other, _)| *other == target) {
            if let Some(gap) = gap.overlap(lines) {
                left.push((target, Lines::new(lines.first, gap.first - 1)));
                lines.first = gap.last + 1;
            }
        }
        left.push((target, lines));
    }
    left.retain(|(_, lines)| lines.count() > 0);
    left
}
