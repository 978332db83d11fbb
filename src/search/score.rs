//! The second stage: scores the lines of the regions, and the sentences of long lines.
//!
//! In talk, the words of a question are spread over many turns, and the answer often has none of
//! them. So each term's count is spread to the text around it, fading with distance, and a unit
//! is scored at three reaches: its own line, its exchange, and its topic.

use std::ops::Range;

use rayon::prelude::*;
use rustc_hash::FxHashSet;
use xxhash_rust::xxh3::xxh3_64;

use super::query::{Query, rarity};
use super::regions::{Region, Regions};
use crate::document::Kind;
use crate::document::turn::Turn;
use crate::{analysis, index, text};

/// A line longer than this is cut into units, at the ends of sentences where it has them.
const LONGEST_UNIT: usize = 360;
const SHORTEST_UNIT: usize = 120;
/// The distances, in bytes, over which a term fades to about a third: an exchange and a topic.
const REACHES: [f32; 2] = [260.0, 1700.0];
/// The size of text whose rarity statistics are used, so that they agree for any scope.
const RARITY_SPAN: f64 = 400.0;
/// A unit that scores less than this share of the best is not evidence.
const FLOOR: f32 = 0.05;

/// A line, or some sentences of a long one.
#[derive(Debug, Clone)]
pub struct Unit {
    pub region: usize,
    pub line: u64,
    /// The bytes of the region's text that it is, and those of its whole line.
    pub range: Range<usize>,
    pub line_range: Range<usize>,
    has_match: bool,
    score: f32,
}

pub struct Ranking {
    /// Best first.
    pub units: Vec<Unit>,
    /// Lines that were left out because they differ from a better one only in their numbers.
    pub repeats: usize,
}

/// One region cut into units, with where the query's terms are.
struct Reading {
    units: Vec<Unit>,
    /// For each term and then each literal, the unit of each occurrence.
    places: Vec<Vec<u32>>,
}

impl Ranking {
    pub fn new(found: &Regions, query: &Query) -> Self {
        let read = |(index, region): (usize, &Region)| Reading::new(index, region, query);
        let readings: Vec<Reading> = found.regions.par_iter().enumerate().map(read).collect();
        let weights = weights(found, &readings, query);
        let scored = readings
            .into_par_iter()
            .zip(&found.regions)
            .flat_map_iter(|(reading, region)| reading.score(region, &weights));
        let mut units: Vec<Unit> = scored.collect();
        let floor = FLOOR * units.iter().map(|unit| unit.score).fold(0.0, f32::max);
        units.retain(|unit| unit.score > floor);
        units.sort_by(|a, b| b.score.total_cmp(&a.score));

        // A log says the same thing many times. Only the best of each is kept, with its neighbours.
        let is_log = |unit: &Unit| found.regions[unit.region].kind == Kind::Log && unit.range == unit.line_range;
        let (before, mut seen) = (units.len(), FxHashSet::default());
        units.retain(|unit| {
            let line = text::slice(&found.regions[unit.region].text, unit.range.start, unit.range.end);
            !is_log(unit) || !unit.has_match || seen.insert((&found.regions[unit.region].path, pattern_of(line, query)))
        });
        let repeats = before - units.len();
        let matches = units.iter().filter(|unit| is_log(unit) && unit.has_match);
        let matches: FxHashSet<(usize, u64)> = matches.map(|unit| (unit.region, unit.line)).collect();
        let is_near = |unit: &Unit| {
            (unit.line.saturating_sub(1)..=unit.line + 1).any(|line| matches.contains(&(unit.region, line)))
        };
        units.retain(|unit| !is_log(unit) || is_near(unit));
        Self { units, repeats }
    }
}

/// A hash of a log line without its numbers and ids, other than those that were asked for and
/// those that look like a status code.
fn pattern_of(line: &str, query: &Query) -> u64 {
    let lower = line.to_ascii_lowercase();
    if query.literals.iter().any(|literal| lower.contains(literal)) {
        return xxh3_64(line.as_bytes());
    }
    let is_status = |word: &str| matches!(word.as_bytes(), [b'2'..=b'5', b'0'..=b'2', b'0'..=b'9']);
    let statuses = lower.split([' ', '=', '"']).filter(|word| is_status(word));
    let words = lower.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.contains(|c: char| c.is_ascii_digit()));
    xxh3_64(words.chain(statuses).collect::<String>().as_bytes())
}

/// What each term, and then each literal, is worth.
fn weights(found: &Regions, readings: &[Reading], query: &Query) -> Vec<f32> {
    let bytes: usize = found.regions.iter().map(|region| region.text.len()).sum();
    let spans = (bytes as f64 / RARITY_SPAN).max(4.0);
    let counted = |place: usize| {
        let spans_with = |reading: &Reading| {
            let span = |unit: &u32| reading.units[*unit as usize].range.start / RARITY_SPAN as usize;
            reading.places[place].chunk_by(|a, b| span(a) == span(b)).count()
        };
        rarity(readings.iter().map(spans_with).sum::<usize>() as f64, spans)
    };
    let of_term = |place: usize| match &found.spread {
        // From the share of passages with a term to the share of shorter spans, were it scattered.
        Some(spread) => {
            let share = 1.0 - (1.0 - spread[place].min(0.999)).powf(RARITY_SPAN / index::PASSAGE as f64);
            rarity(share * 1e5, 1e5)
        }
        None => counted(place),
    };
    let terms: Vec<f32> = query.terms.iter().enumerate().map(|(place, term)| term.weight * of_term(place)).collect();
    let rarest = terms.iter().copied().fold(0.0, f32::max);
    let literals = (0..query.literals.len()).map(|place| counted(terms.len() + place).max(rarest));
    terms.iter().copied().chain(literals).collect()
}

impl Reading {
    fn new(index: usize, region: &Region, query: &Query) -> Self {
        let (mut units, mut start) = (Vec::new(), 0);
        for (line, content) in (region.first_line..).zip(region.text.split_terminator('\n')) {
            let line_range = start..start + content.len();
            let mut rest = if content.trim().is_empty() { "" } else { content };
            while !rest.is_empty() {
                let (from, length) = (line_range.end - rest.len(), unit_length(rest));
                units.push(Unit {
                    region: index,
                    line,
                    range: from..from + length,
                    line_range: line_range.clone(),
                    has_match: false,
                    score: 0.0,
                });
                rest = text::rest(rest, length);
            }
            start = line_range.end + 1;
        }
        let mut places = vec![Vec::new(); query.terms.len() + query.literals.len()];
        let mut add = |place: usize, offset: usize| {
            let unit = units.partition_point(|unit| unit.range.end <= offset);
            if let Some(found) = units.get_mut(unit) {
                found.has_match = true;
                places[place].push(unit as u32);
            }
        };
        analysis::with_analyser(|analyser| query.find_terms(analyser, &region.text, region.kind.is_prose(), &mut add));
        if !query.literals.is_empty() {
            let lower = region.text.to_ascii_lowercase();
            for (place, literal) in (query.terms.len()..).zip(&query.literals) {
                memchr::memmem::find_iter(lower.as_bytes(), literal).for_each(|offset| add(place, offset));
            }
        }
        Self { units, places }
    }

    fn score(mut self, region: &Region, weights: &[f32]) -> Vec<Unit> {
        let [own, reaches @ ..] = shares(region);
        let middle = |unit: &Unit| (unit.range.start + unit.range.end) as f32 / 2.0;
        let fades = REACHES.map(|reach| {
            self.units
                .windows(2)
                .map(|pair| ((middle(&pair[0]) - middle(&pair[1])) / reach).exp())
                .collect::<Vec<f32>>()
        });
        let usual_line = region.text.len() as f32 / self.units.chunk_by(|a, b| a.line == b.line).count().max(1) as f32;
        let (mut counts, mut spread) = (vec![0f32; self.units.len()], vec![0f32; self.units.len()]);
        for (places, weight) in self.places.iter().zip(weights).filter(|(places, _)| !places.is_empty()) {
            counts.fill(0.0);
            places.iter().for_each(|unit| counts[*unit as usize] += 1.0);
            let mut first = 0;
            for line in self.units.chunk_by_mut(|a, b| a.line == b.line) {
                let count: f32 = counts[first..first + line.len()].iter().sum();
                first += line.len();
                let length = line[0].line_range.len() as f32 / usual_line.max(100.0);
                let gain = own * weight * count / (count + 0.5 + 0.3 * length);
                line.iter_mut().for_each(|unit| unit.score += gain);
            }
            for (share, fades) in reaches.iter().zip(&fades).filter(|(share, _)| **share > 0.0) {
                spread_out(&counts, fades, &mut spread);
                self.units
                    .iter_mut()
                    .zip(&spread)
                    .for_each(|(unit, count)| unit.score += share * weight * count / (count + 1.0));
            }
        }
        // A row's prefix costs the same however little it says, so "Yeah." is poor value.
        for unit in self.units.iter_mut().filter(|_| region.kind == Kind::Transcript) {
            let length = unit.line_range.len() as f32;
            unit.score *= length / (length + 8.0);
        }
        if !region.kind.is_prose() {
            // Beside a log line, or a line of code, only the nearest neighbours mean anything.
            let mut is_near = vec![false; self.units.len()];
            for unit in self.places.iter().flatten().map(|unit| *unit as usize) {
                is_near[unit.saturating_sub(2)..(unit + 3).min(self.units.len())].fill(true);
            }
            let mut is_near = is_near.into_iter();
            self.units.retain(|unit| {
                is_near.next() == Some(true) || unit.line_range.len() < index::PASSAGE && unit.range != unit.line_range
            });
        }
        self.units
    }
}

/// How much a unit's own line, its exchange and its topic count.
fn shares(region: &Region) -> [f32; 3] {
    // Talk with dates on it is a chat that runs over days, and changes subject every few turns.
    let is_dated =
        |line: &str| Turn::parse(line).and_then(|turn| turn.time).is_some_and(|time| time.contains(['-', '/']));
    match region.kind {
        Kind::Transcript if !region.text.lines().take(8).any(is_dated) => [0.05, 0.15, 0.8],
        Kind::Transcript | Kind::Chat => [0.25, 0.5, 0.25],
        Kind::Log | Kind::Json => [0.7, 0.3, 0.0],
        Kind::Markdown | Kind::Manual | Kind::Text => [0.75, 0.2, 0.05],
    }
}

/// Each unit's count plus all others', faded by the steps between them.
fn spread_out(counts: &[f32], fades: &[f32], spread: &mut [f32]) {
    // Without a cut-off the sums sink into denormal numbers, which are very slow.
    let fade = |carried: f32, by: f32| if carried > 1e-4 { carried * by } else { 0.0 };
    spread.copy_from_slice(counts);
    for (index, by) in fades.iter().enumerate() {
        spread[index + 1] += fade(spread[index], *by);
    }
    let mut carried = 0.0;
    for (index, by) in fades.iter().enumerate().rev() {
        carried = fade(carried + counts[index + 1], *by);
        spread[index] += carried;
    }
}

/// The length of the first unit of what is left of a line.
fn unit_length(rest: &str) -> usize {
    if rest.len() <= LONGEST_UNIT {
        return rest.len();
    }
    let window = text::slice(rest, SHORTEST_UNIT, LONGEST_UNIT.min(rest.len() - SHORTEST_UNIT / 2));
    let before = text::head(rest, SHORTEST_UNIT).len();
    let after_first = |marks: &[&str]| marks.iter().filter_map(|mark| Some(window.find(mark)? + mark.len())).min();
    let after_last = |marks: &[&str]| marks.iter().find_map(|mark| Some(window.rfind(mark)? + mark.len()));
    let cut = after_first(&[". ", "? ", "! ", "。", "？", "！"]).or_else(|| after_last(&["；", "，", ", ", " ", ","]));
    before + cut.unwrap_or(window.len())
}
