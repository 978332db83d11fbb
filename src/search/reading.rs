//! Cuts a region into units, and finds the query in them.

use std::ops::Range;

use super::query::Query;
use super::regions::Region;
use crate::document::Kind;
use crate::document::formats::chat;
use crate::document::turn::{Turn, Turns};
use crate::{analysis, text};

/// A line longer than this is cut into units, at the ends of sentences where it has them.
const LONGEST_UNIT: usize = 360;
const SHORTEST_UNIT: usize = 120;
/// Neighbouring terms of the query make a pair when they start within this many bytes.
const PAIR_GAP: usize = 20;

/// A line, or some sentences of a long one.
#[derive(Debug, Clone)]
pub struct Unit {
    pub region: usize,
    pub line: u64,
    /// The bytes of the region's text that it is, and those of its whole line.
    pub range: Range<usize>,
    pub line_range: Range<usize>,
    pub has_match: bool,
    /// The weight of the query's terms that are on its line.
    pub coverage: f32,
    pub score: f32,
}

impl Unit {
    pub fn text<'a>(&self, regions: &'a [Region]) -> &'a str {
        text::slice(&regions[self.region].text, self.range.start, self.range.end)
    }
}

/// One region cut into units, with where the query's terms are.
pub struct Reading<'a> {
    pub units: Vec<Unit>,
    /// The turn that each unit is in, if the region is talk.
    pub turns: Vec<Option<Turn<'a>>>,
    /// For each term, then each literal, then each pair of neighbouring terms: the unit of each occurrence.
    pub places: Vec<Vec<u32>>,
}

impl<'a> Reading<'a> {
    pub fn new(index: usize, region: &'a Region, query: &Query) -> Self {
        let is_talk = matches!(region.kind, Kind::Transcript | Kind::Chat);
        let (mut units, mut turns, mut start, mut reader) = (Vec::new(), Vec::new(), 0, Turns::default());
        for (line, content) in (region.first_line..).zip(region.text.split_terminator('\n')) {
            let line_range = start..start + content.len();
            let turn = is_talk.then(|| reader.next(content)).flatten();
            let mut rest = if content.trim().is_empty() { "" } else { content };
            while !rest.is_empty() {
                let (from, length) = (line_range.end - rest.len(), unit_length(rest));
                units.push(Unit {
                    region: index,
                    line,
                    range: from..from + length,
                    line_range: line_range.clone(),
                    has_match: false,
                    coverage: 0.0,
                    score: 0.0,
                });
                turns.push(turn);
                rest = text::rest(rest, length);
            }
            start = line_range.end + 1;
        }
        let first_pair = query.terms.len() + query.literals.len();
        let mut places = vec![Vec::new(); first_pair + query.terms.len().saturating_sub(1)];
        let mut in_labels = Vec::new();
        let mut add = |place: usize, offset: usize| {
            let unit = units.partition_point(|unit| unit.range.end <= offset);
            let Some(found) = units.get_mut(unit).filter(|_| !is_echo(&turns[unit])) else { return };
            if turns[unit].is_some_and(|turn| offset < found.line_range.end - turn.text.len()) {
                return in_labels.push((place, unit));
            }
            found.has_match = true;
            places[place].push(unit as u32);
        };
        let mut last = vec![None; query.terms.len()];
        analysis::with_analyser(|analyser| {
            query.find_terms(analyser, &region.text, region.kind.is_prose(), |place, offset| {
                add(place, offset);
                let before: Option<usize> = place.checked_sub(1).and_then(|before| last[before]);
                if before.is_some_and(|before| offset > before && offset - before <= PAIR_GAP)
                    && query.terms[place].text.is_ascii()
                {
                    add(first_pair + place - 1, offset);
                }
                last[place] = Some(offset);
            });
        });
        if !query.literals.is_empty() {
            let lower = region.text.to_ascii_lowercase();
            for (place, literal) in (query.terms.len()..).zip(&query.literals) {
                memchr::memmem::find_iter(lower.as_bytes(), literal).for_each(|offset| add(place, offset));
            }
        }
        // Times and names are not what a turn is about, but they count when nothing else matches.
        if places.iter().all(Vec::is_empty) {
            in_labels.into_iter().for_each(|(place, unit)| places[place].push(unit as u32));
        }
        Self { units, turns, places }
    }
}

/// lazyctx's own calls in a history repeat the question, and are no evidence.
pub fn is_echo(turn: &Option<Turn>) -> bool {
    turn.is_some_and(|turn| chat::is_own_call(turn.speaker, turn.text) || turn.text == chat::OWN_REPLY)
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
