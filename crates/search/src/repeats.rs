//! Folds what is said many times into one hit that counts it: the lines of a log, and copies in forked chats or repeated exports.

use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;

use aho_corasick::AhoCorasick;
use lazyctx_document::BlockKind;
use lazyctx_reply::{Error, Lines, Result};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::xxh3_64;

use crate::found::Found;
use crate::quote::{Hit, Quote, Repeats, Source};
use crate::reading::{Reading, Unit};

/// People say the same short thing independently.
const SHORTEST_COPY: usize = 24;
/// How much of the logs among the results is read again, so that their lines are counted exactly.
const COUNTED_BYTES: u64 = 32 << 20;
/// Fewer lines of a log are all shown.
const FEWEST_FOLDED: usize = 4;
/// A value of which a pattern has no more kinds than this is a status, a host or the like, and keeps lines apart.
const MAX_KINDS: usize = 6;

/// A line that stands for others, with those and what is said of them. `None` is the hit of the unit that comes first.
type Standing = (Option<Quote>, Repeats, Vec<String>);

pub struct Folds<'a> {
    reading: &'a Reading,
    /// The group of each unit that is in one.
    groups: FxHashMap<usize, u64>,
    /// The hits that stand for each group that has not been shown.
    hits: FxHashMap<u64, Vec<Standing>>,
}

impl<'a> Folds<'a> {
    /// `order` has the units that may be shown, the best first.
    pub fn new(
        found: &Found,
        reading: &'a Reading,
        priors: &[f32],
        order: &[(usize, f32)],
        is_match: &[bool],
    ) -> Result<Self> {
        let mut folds = Self { reading, groups: FxHashMap::default(), hits: FxHashMap::default() };
        let mut in_logs = FxHashMap::<usize, Vec<usize>>::default();
        let mut firsts = FxHashMap::<u64, &Unit>::default();
        for &(index, _) in order {
            let unit = &reading.units[index];
            if unit.quote.source.document.kind.is_output() {
                in_logs
                    .entry(unit.source)
                    .or_default()
                    .extend((is_match[index] && unit.of_line.len() == 1).then_some(index));
            } else if let Some(key) = copy_key(reading, unit, priors[index]) {
                folds.groups.insert(index, key);
                let first = *firsts.entry(key).or_insert(unit);
                let hits = folds
                    .hits
                    .entry(key)
                    .or_insert_with(|| vec![(None, Repeats::of(unit.quote.line, true), Vec::new())]);
                let (_, repeats, copies) = &mut hits[0];
                if first.source != unit.source && !copies.contains(&unit.quote.source.path) {
                    copies.push(unit.quote.source.path.clone());
                } else if first.source == unit.source && first.quote.line != unit.quote.line {
                    repeats.add(unit.quote.line);
                    repeats.is_exact = found.frequencies.is_none();
                }
            }
        }
        let mut left = COUNTED_BYTES;
        for (index, (source, _)) in reading.sources.iter().enumerate() {
            let Some(units) = in_logs.get(&index).filter(|units| !units.is_empty()) else { continue };
            let rest = left.checked_sub(source.document.text.body.len());
            left = rest.unwrap_or(left);
            folds.add_log(source, units, rest.is_some()).map_err(|error| Error::reading(&source.path, &error))?;
        }
        Ok(folds)
    }

    /// What is shown for a unit's hit: itself, those of its whole group, or nothing if that has been shown.
    pub fn fold(&mut self, unit: usize, hit: Hit) -> Vec<Hit> {
        let Some(group) = self.groups.get(&unit) else { return vec![hit] };
        let with = |(quote, repeats, copies): (Option<Quote>, Repeats, _)| Hit {
            quote: quote.unwrap_or_else(|| hit.quote.clone()),
            repeats: Some(repeats).filter(|repeats| repeats.count > 1),
            copies,
            ..hit.clone()
        };
        self.hits.remove(group).unwrap_or_default().into_iter().map(with).collect()
    }

    /// Groups the lines of a log that differ only in their values, and have the same ones of the question's words.
    fn add_log(&mut self, source: &Arc<Source>, units: &[usize], is_exact: bool) -> io::Result<()> {
        let reading = self.reading;
        // Only a word with a digit can be in one line of a pattern and not in another.
        let mut asked: Vec<&str> = Vec::new();
        let is_listed: FxHashSet<usize> = units.iter().copied().collect();
        for posting in reading
            .postings
            .iter()
            .filter_map(|postings| postings.iter().find(|posting| is_listed.contains(&posting.unit)))
        {
            let unit = &reading.units[posting.unit];
            asked.push(lazyctx_reply::text::word_at(unit.quote.as_str(), posting.offset - unit.offset));
        }
        asked.retain(|word| has_digit(word));
        let key = |line: &str| {
            let kept = words(line).filter(|word| !has_digit(word) || asked.contains(word));
            xxh3_64(kept.collect::<String>().as_bytes()) ^ source.target as u64
        };
        let describe = |&unit: &usize| {
            let quote = &reading.units[unit].quote;
            (unit, key(quote.as_str()), (!is_exact).then(|| (quote.line, values(quote.as_str()))))
        };
        let mut lines = FxHashMap::<u64, Vec<(u64, Vec<u64>)>>::default();
        let mut longest = FxHashSet::default();
        for (unit, key, line) in units.par_iter().with_min_len(128).map(describe).collect::<Vec<_>>() {
            self.groups.insert(unit, key);
            if !lines.contains_key(&key) {
                let plain = words(reading.units[unit].quote.as_str()).filter(|word| !has_digit(word));
                longest.insert(plain.max_by_key(|word| word.len()).unwrap_or_default());
            }
            lines.entry(key).or_default().extend(line);
        }
        let longest = AhoCorasick::new(longest).map_err(io::Error::other)?;
        for range in source.asked.iter().filter(|_| is_exact) {
            source.document.text.each_line(*range, |number, line| {
                if let Some(lines) = longest.is_match(line).then(|| lines.get_mut(&key(line))).flatten() {
                    lines.push((number, values(line)));
                }
                ControlFlow::Continue(())
            })?;
        }
        for (key, lines) in lines.iter_mut().filter(|(_, lines)| lines.len() >= FEWEST_FOLDED) {
            lines.sort_unstable();
            let mut hits = Vec::new();
            for repeats in kinds(lines, is_exact) {
                let first = Lines::new(repeats.lines.first, repeats.lines.first);
                hits.push((Quote::read(source, first)?.pop(), repeats, Vec::new()));
            }
            self.hits.insert(*key, hits);
        }
        self.groups.retain(|_, key| self.hits.contains_key(key));
        Ok(())
    }
}

/// What copies share: their words, author, day and section. The same words of another person, or on another day, say something else.
fn copy_key(reading: &Reading, unit: &Unit, prior: f32) -> Option<u64> {
    let block = &unit.block;
    let words = unit.quote.words().trim();
    if words.len() < SHORTEST_COPY || matches!(block.kind, BlockKind::Row | BlockKind::Object) {
        return None;
    }
    let title = unit.title.map_or("", |title| &reading.titles[title].section.title);
    let day = block.time.and_then(|time| time.date);
    Some(xxh3_64(format!("{words}\n{}\n{day:?}\n{title}\n{prior}", block.author).as_bytes()))
}

/// Splits the lines of one pattern by the values that have few kinds, the rarest first.
fn kinds(lines: &[(u64, Vec<u64>)], is_exact: bool) -> Vec<Repeats> {
    let width = lines.iter().map(|(_, values)| values.len()).max().unwrap_or(0);
    let has_few_kinds = |slot: &usize| {
        let mut kinds = FxHashSet::default();
        lines.iter().all(|(_, values)| {
            kinds.insert(values.get(*slot));
            kinds.len() <= MAX_KINDS.min(lines.len() / 2)
        })
    };
    let slots: Vec<usize> = (0..width).filter(has_few_kinds).collect();
    let mut kinds = FxHashMap::<Vec<Option<&u64>>, Repeats>::default();
    for (line, values) in lines {
        let kind = kinds.entry(slots.iter().map(|slot| values.get(*slot)).collect());
        kind.and_modify(|repeats| repeats.add(*line)).or_insert(Repeats::of(*line, is_exact));
    }
    let mut kinds: Vec<Repeats> = kinds.into_values().collect();
    kinds.sort_by_cached_key(|repeats| (repeats.count, repeats.lines.first));
    kinds
}

fn has_digit(word: &str) -> bool {
    word.bytes().any(|byte| byte.is_ascii_digit())
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    let pieces = line.split(|c: char| !c.is_ascii_alphanumeric() && c.is_ascii());
    // Chinese has no spaces around its numbers.
    pieces
        .flat_map(|piece| piece.split(move |c: char| c.is_ascii_digit() && !piece.is_ascii()))
        .filter(|word| !word.is_empty())
}

/// A hash of each field of a line that has a digit, other than its dates and times.
fn values(line: &str) -> Vec<u64> {
    let is_time = |field: &str| {
        field.as_bytes().windows(5).any(|run| matches!(run, [a, b, b':' | b'-' | b'/', c, d] if [a, b, c, d].iter().all(|byte| byte.is_ascii_digit())))
    };
    let fields = line.split([' ', '\t', ',', '"']).filter(|field| has_digit(field) && !is_time(field));
    fields.map(|field| xxh3_64(field.as_bytes())).collect()
}
