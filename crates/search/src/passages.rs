//! The passages of a scope that have a question's terms: from the index, and by scanning what it lacks.

use std::io;
use std::ops::Range;
use std::time::Duration;

use lazyctx_document::text::CHUNK;
use lazyctx_document::{Document, analysis};
use lazyctx_files::tree::Skipped;
use lazyctx_index::grep::{Grep, Pattern};
use lazyctx_index::{Hit, Words};
use lazyctx_reply::{Error, Lines, Result};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::choice::Choice;
use crate::found::Scope;
use crate::query::{Query, Question, idf};
use crate::unindexed::{Queue, SCAN_TIME};

/// Among this many of the best passages, documents take turns.
const POOL: usize = 400;
/// What a passage counts for against the one before it from the same document.
const NEXT_PASSAGE: f32 = 0.99;
/// What a passage's score is multiplied by in a document from a time that the query names.
const OF_NAMED_TIME: f32 = 2.0;
/// How many lines with an id or a quoted phrase are taken, when there are words to look for too.
const LITERAL_LINES: usize = 20;
const LEAST_SCAN_TIME: Duration = Duration::from_millis(400);
const FILES_AT_ONCE: usize = 64;

#[derive(Clone, Copy)]
pub struct Passage {
    pub target: usize,
    pub lines: Lines,
    pub score: f32,
}

/// What is known of a term beyond the regions.
pub struct Frequency {
    /// Of all passages.
    pub share: f64,
    pub is_in_scope: bool,
}

pub struct Passages<'a> {
    scope: &'a Scope<'a>,
    question: &'a Question,
    /// The passages that are not indexed and have any term, and how often they have each.
    scanned: Vec<(Passage, Vec<u8>)>,
    /// For each mount, and each file's number in its index, the target that it is.
    indexed: Vec<Vec<Option<u32>>>,
    /// For the targets of which only a part counts: how many blocks are valid, and the lines asked for.
    partly_indexed: FxHashMap<usize, (usize, Vec<Lines>)>,
    /// How many passages there are, and how many have each term. The index counts whole mounts.
    total: u64,
    pub counts: Vec<u64>,
    pub unread: u64,
    pub skipped: Vec<Skipped>,
}

impl<'a> Passages<'a> {
    /// Unless it `trusts_index`, everything is scanned.
    pub fn new(scope: &'a Scope, question: &'a Question, trusts_index: bool) -> Result<Self> {
        let terms: Vec<&str> = question.all.terms.iter().map(|term| term.text.as_str()).collect();
        let (scanned, indexed, partly_indexed, skipped) = Default::default();
        let mut passages = Self {
            scope,
            question,
            scanned,
            indexed,
            partly_indexed,
            total: 0,
            counts: Vec::new(),
            unread: 0,
            skipped,
        };
        passages.scan(trusts_index)?;
        let with = |term: usize| passages.scanned.iter().filter(|(_, counts)| counts[term] > 0).count() as u64;
        let (mut total, mut counts) = (passages.total, (0..terms.len()).map(with).collect::<Vec<_>>());
        passages.each_index(|_, words| {
            let (all, with) = words.frequencies(&terms)?;
            total += all;
            counts.iter_mut().zip(with).for_each(|(count, more)| *count += more);
            Ok(())
        })?;
        Ok(Self { total, counts, ..passages })
    }

    fn each_index(&self, mut visit: impl FnMut(usize, &Words) -> io::Result<()>) -> Result<()> {
        for (mount, snapshot) in self.scope.snapshots.iter().enumerate().filter(|_| !self.indexed.is_empty()) {
            if let Some(Err(error)) = snapshot.words.as_ref().map(|words| visit(mount, words)) {
                snapshot.suspect();
                self.scope.indexes.scheduler.wake();
                return Err(Error::internal(format!("the index cannot be read: {error}"), "Retry."));
            }
        }
        Ok(())
    }

    /// `None` if the hit is not in scope.
    fn locate(&self, mount: usize, hit: &Hit) -> Option<Passage> {
        let (block, number, index) = self.scope.snapshots[mount].owner(hit.block)?;
        let target = (*self.indexed[mount].get(number)?)? as usize;
        let first = block.first_line;
        let mut lines = Lines::new(first + u64::from(hit.lines.start), first + u64::from(hit.lines.end) - 1);
        if let Some((valid, asked)) = self.partly_indexed.get(&target) {
            lines = Lines::around(&lines.clip(asked)).filter(|_| index < *valid)?;
        }
        Some(Passage { target, lines, score: hit.score })
    }

    /// Whether `accepts` takes any passage that has a term.
    pub fn any(&self, term: usize, mut accepts: impl FnMut(&Passage) -> bool) -> Result<bool> {
        let mut is_found = self.scanned.iter().any(|(passage, counts)| counts[term] > 0 && accepts(passage));
        self.each_index(|mount, words| {
            let accepts = |hit: &Hit| self.locate(mount, hit).is_some_and(|passage| accepts(&passage));
            is_found = is_found || words.has(&self.question.all.terms[term].text, accepts)?;
            Ok(())
        })?;
        Ok(is_found)
    }

    pub fn frequencies(&self) -> Result<Vec<Frequency>> {
        let of_term = |(term, count): (usize, &u64)| {
            Ok(Frequency { share: *count as f64 / self.total.max(1) as f64, is_in_scope: self.any(term, |_| true)? })
        };
        self.counts.iter().enumerate().map(of_term).collect()
    }

    /// The best `count`, each scored against the best of its query. The queries take turns, so a longer list starts with a shorter one.
    pub fn best(&mut self, choices: &[Choice], count: usize) -> Result<Vec<Passage>> {
        let mut ranked = Vec::new();
        for (number, (query, choice)) in self.question.queries.iter().zip(choices).enumerate() {
            let mut own = self.with_literals(query, count)?;
            own.extend(self.with_terms(query, choice, count)?);
            // The question itself has every other turn.
            let stride = if number == 0 { 1 } else { choices.len() - 1 };
            ranked.extend(own.into_iter().enumerate().map(|(rank, passage)| (rank * stride, passage)));
        }
        ranked.sort_by_cached_key(|(turn, _)| *turn);
        let mut seen = FxHashSet::default();
        let passages = ranked.into_iter().map(|(_, passage)| passage);
        Ok(passages.filter(|passage| seen.insert((passage.target, passage.lines))).take(count).collect())
    }

    fn with_terms(&self, query: &Query, choice: &Choice, count: usize) -> Result<Vec<Passage>> {
        let Question { all, from, .. } = self.question;
        let own = self.question.indexes(query).into_iter().zip(&query.terms).map(|(index, term)| (index, term.weight));
        let of_author = from.iter().flat_map(|from| all.terms_in(from)).map(|index| (index, 1.0));
        let weigh = |(index, weight): (usize, f32)| {
            (index, weight * choice.term_factor(index) * idf(self.counts[index] as f64, self.total as f64))
        };
        let weights: Vec<(usize, f32)> = own.chain(of_author).map(weigh).collect();
        let is_of_the_time = |target: usize| {
            self.scope.days(target).is_some_and(|days| query.times.iter().any(|time| time.overlaps(days)))
        };
        let dated = if query.times.is_empty() { 0 } else { self.scope.targets.len() };
        let of_the_time: FxHashSet<usize> =
            (0..dated).into_par_iter().filter(|target| is_of_the_time(*target)).collect();
        let most_lift = if of_the_time.is_empty() { 1.0 } else { OF_NAMED_TIME };

        let mut best = Best { count: count.max(POOL), passages: Vec::new(), floor: 0.0 };
        let mut offer = |passage: Passage| {
            let lift = if of_the_time.contains(&passage.target) { OF_NAMED_TIME } else { 1.0 };
            best.offer(Passage { score: passage.score * lift * choice.passage_factor(passage.target), ..passage })
                / most_lift
        };
        for (passage, counts) in &self.scanned {
            let score =
                weights.iter().map(|(term, weight)| weight * lazyctx_index::saturate(counts[*term].into())).sum();
            offer(Passage { score, ..*passage });
        }
        // A document that is named, or is from the time that is named, is worth a look whatever its words.
        let mut named: Vec<usize> = choice.chosen().chain(of_the_time.iter().copied()).collect();
        named.sort_unstable();
        for target in named {
            offer(Passage { target, lines: Lines::new(1, 20), score: 1e-3 });
        }
        let terms: Vec<(&str, f32)> =
            weights.iter().map(|(term, weight)| (all.terms[*term].text.as_str(), *weight)).collect();
        self.each_index(|mount, words| {
            let mut floor = 0.0;
            words.search(&terms, |hit| {
                floor = self.locate(mount, &hit).map_or(floor, &mut offer);
                floor
            })
        })?;
        Ok(best.taking_turns())
    }

    /// The word index leaves out long ids, so lines with a query's literals come from grep.
    fn with_literals(&mut self, query: &Query, count: usize) -> Result<Vec<Passage>> {
        // They must not crowd out the words, and must be the same in every round.
        let keep = if query.terms.is_empty() { count } else { LITERAL_LINES / query.literals.len().max(1) };
        let Scope { indexes, targets, deadline, .. } = self.scope;
        let deadline = deadline.within(SCAN_TIME);
        let mut passages = Vec::new();
        for literal in &query.literals {
            let pattern = Pattern::new(literal, true, true)?;
            let grep =
                Grep { pattern: &pattern, keep, counts_all: false, counts_groups: false, is_raw: false, from: (0, 0) };
            let found = grep.run(indexes, targets, &deadline)?;
            if let Some((stop, _)) = found.stopped_at {
                self.unread = self.unread.max(targets[stop..].iter().map(|target| target.file.state.size).sum());
            }
            let lines = found.hits.iter().map(|hit| (hit.target, Lines::new(hit.line, hit.line)));
            passages.extend(lines.map(|(target, lines)| Passage { target, lines, score: 1.0 }));
        }
        Ok(passages)
    }

    /// `number` is that of the target's file in its index.
    fn note_indexed(&mut self, target: usize, number: usize) {
        let snapshots = &self.scope.snapshots;
        if self.indexed.is_empty() {
            self.indexed = snapshots.iter().map(|snapshot| vec![None; snapshot.catalog.len()]).collect();
        }
        self.indexed[self.scope.snapshot_of[target]][number] = Some(target as u32);
    }

    fn scan(&mut self, trusts_index: bool) -> Result<()> {
        let scope = self.scope;
        let number_of =
            |target: usize| scope.snapshot(target).number_of(&scope.targets[target].file).filter(|_| trusts_index);
        let numbers: Vec<_> = (0..scope.targets.len()).into_par_iter().with_min_len(4096).map(number_of).collect();
        let mut behind = Vec::new();
        for (index, (target, number)) in scope.targets.iter().zip(&numbers).enumerate() {
            match *number {
                Some((number, true)) if target.is_whole() => self.note_indexed(index, number),
                _ => behind.push(index),
            }
        }
        // One search may scan several times, as after it corrects a word, and all share one limit.
        let mut queue = Queue::new(behind, scope.targets, self.question, scope.indexes, scope.deadline);
        let shared = scope.scan_deadline.get_or_init(|| queue.deadline.clone());
        let time_left = || scope.deadline.within(shared.left().unwrap_or_default().max(LEAST_SCAN_TIME));
        queue.deadline = time_left();
        for first in (0..queue.order.len()).step_by(FILES_AT_ONCE) {
            let places = first..queue.order.len().min(first + FILES_AT_ONCE);
            let mut open = Vec::new();
            let mut slices = Vec::new();
            let opened = queue.map(places.clone(), |target| scope.open(target));
            for (&target, opened) in queue.order[places].iter().zip(opened) {
                let Some(opened) = opened
                    .filter(|opened| scope.targets.len() == 1 || !opened.as_ref().is_err_and(Error::is_out_of_time))
                else {
                    self.unread += scope.targets[target].file.state.size;
                    continue;
                };
                let Some((indexed, asked)) = scope.tolerate(target, opened, &mut self.skipped)? else { continue };
                let Some(lines) = Lines::around(&asked) else { continue };
                let text = &indexed.document.text;
                let (mut start, end) = text.extent(lines).map_err(|error| scope.error(target, &error))?;
                if let Some((number, _)) = numbers[target].filter(|_| indexed.rest().offset > start.offset) {
                    self.note_indexed(target, number);
                    self.partly_indexed.insert(target, (indexed.blocks().len(), asked.clone()));
                    start = indexed.rest();
                }
                let own = text.body.slices(start.offset..end, 1 << 20).map_while(io::Result::ok);
                slices.extend(own.map(|slice| (open.len(), slice)));
                open.push((target, indexed.document, Some(start.line), asked));
            }
            // Opening is most of the work, which must not be for nothing.
            let deadline = time_left();
            // Taken in order, so that what is reached in time has no gaps, and can be numbered.
            for (number, round) in slices.chunks(4 * rayon::current_num_threads()).enumerate() {
                let read = |(owner, slice): &(usize, Range<u64>)| {
                    let has_time = number == 0 || !deadline.has_passed();
                    has_time.then(|| count_terms(&open[*owner].1, slice.clone(), &self.question.all).ok())?
                };
                for ((owner, slice), counted) in round.iter().zip(round.par_iter().map(read).collect::<Vec<_>>()) {
                    let (target, _, next_line, asked) = &mut open[*owner];
                    let (Some(mut line), Some(counted)) = (next_line.take(), counted) else {
                        self.unread += slice.end - slice.start;
                        continue;
                    };
                    for (line_count, counts) in counted {
                        self.total += 1;
                        if counts.iter().any(|count| *count > 0)
                            && let Some(lines) = Lines::around(&Lines::new(line, line + line_count - 1).clip(asked))
                        {
                            self.scanned.push((Passage { target: *target, lines, score: 0.0 }, counts));
                        }
                        line += line_count;
                    }
                    *next_line = Some(line);
                }
            }
        }
        Ok(())
    }
}

/// For each passage of a slice: its number of lines, and how often it has each term.
fn count_terms(document: &Document, slice: Range<u64>, query: &Query) -> io::Result<Vec<(u64, Vec<u8>)>> {
    let mut chunks = document.text.body.chunks(slice, CHUNK);
    let mut counted = Vec::new();
    while let Some(chunk) = chunks.next_chunk()? {
        let text = document.text.body.clean(&chunk)?;
        let first = counted.len();
        let mut end = 0;
        let mut ends = Vec::new();
        let all_names = document.names_in(&chunk);
        for (lines, passage) in lazyctx_index::passages(&text) {
            end += passage.len();
            ends.push(end);
            let mut counts = vec![0u8; query.terms.len()];
            for (_, name) in all_names.iter().filter(|(line, _)| lines.contains(line)) {
                for term in query.terms_in(name) {
                    counts[term] = 1;
                }
            }
            counted.push((lines.len() as u64, counts));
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
    /// Returns the score that further passages must beat.
    fn offer(&mut self, passage: Passage) -> f32 {
        if passage.score > self.floor {
            self.passages.push(passage);
        }
        if self.passages.len() >= 2 * self.count {
            self.trim();
            self.floor = self.passages.last().map_or(0.0, |last| last.score);
        }
        self.floor
    }

    /// Of equal passages the first offered stays, so a longer list starts with a shorter one.
    fn trim(&mut self) {
        self.passages.sort_by(|a, b| b.score.total_cmp(&a.score));
        self.passages.truncate(self.count);
    }

    /// Puts each passage a little later for every better one from its document, so that a large document does not crowd out the others.
    fn taking_turns(mut self) -> Vec<Passage> {
        self.trim();
        let best = self.passages.first().map_or(1.0, |best| best.score);
        let mut factors = FxHashMap::<usize, f32>::default();
        let mut ranked = Vec::new();
        for passage in self.passages {
            let factor = factors.entry(passage.target).or_insert(1.0);
            *factor *= NEXT_PASSAGE;
            ranked.push((passage.score * *factor, Passage { score: passage.score / best, ..passage }));
        }
        let pool = ranked.len().min(POOL);
        ranked[..pool].sort_by(|a, b| b.0.total_cmp(&a.0));
        ranked.into_iter().map(|(_, passage)| passage).collect()
    }
}
