//! From scores to the order of showing: no flood from one document or from lines that are alike,
//! and no silence about what was said later.

use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::xxh3_64;

use super::query::Query;
use super::reading::Unit;
use super::regions::{Region, Regions};
use super::repeats::Repeats;
use super::score;
use crate::document::Kind;
use crate::document::turn::Turn;

/// A unit that scores less than this share of the best is not evidence.
const FLOOR: f32 = 0.05;
/// Another document whose best unit scores this share of the best of all gets a place near the top.
const RIVAL: f32 = 0.7;
const MOST_RIVALS: usize = 3;
/// A line is about the subject if it has this share of what the best line has of the query.
const ON_SUBJECT: f32 = 0.6;

pub struct Ranking {
    /// Best first.
    pub units: Vec<Unit>,
    pub repeats: Repeats,
}

impl Ranking {
    pub fn new(found: &Regions, query: &Query) -> Self {
        let regions = &found.regions;
        let mut units = score::units(found, query);
        units.iter_mut().for_each(|unit| unit.score *= regions[unit.region].boost);
        let best = units.iter().map(|unit| unit.score).fold(0.0, f32::max);
        units.retain(|unit| unit.score > FLOOR * best);
        units.sort_by(|a, b| b.score.total_cmp(&a.score));
        bring_forward_last_word(&mut units, regions);
        let repeats = Repeats::thin(&mut units, found, query);

        // A copy of a better line, from a pasted message or a second export, waits until the end.
        let mut seen = FxHashSet::default();
        let is_first = |unit: &Unit| {
            let line = unit.text(regions);
            let said = Turn::parse(line).map_or(line, |turn| turn.text).trim();
            !unit.has_match
                || said.len() < 24
                || regions[unit.region].kind.is_output()
                || seen.insert(xxh3_64(said.as_bytes()))
        };
        let (mut units, copies): (Vec<Unit>, Vec<Unit>) = units.into_iter().partition(is_first);
        let mut paths = FxHashSet::default();
        let is_rival = |index: &usize| units[*index].has_match && paths.insert(&regions[units[*index].region].path);
        let rivals = (0..units.len()).take_while(|index| units[*index].score >= RIVAL * best).filter(is_rival);
        for (rank, index) in rivals.take(MOST_RIVALS + 1).collect::<Vec<_>>().into_iter().enumerate().skip(1) {
            units[index.min(4 + 2 * rank)..=index].rotate_right(1);
        }
        units.extend(copies);
        Self { units, repeats }
    }

    /// Where talk returns to the subject after the first `shown` units: in the best document, or in
    /// a later one in its folder. A decision may have been changed there.
    pub fn later_mentions(&self, regions: &[Region], shown: usize) -> Option<String> {
        let (shown, hidden) = self.units.split_at(shown.min(self.units.len()));
        let best = Some(&regions[shown.first()?.region])
            .filter(|best| matches!(best.kind, Kind::Transcript | Kind::Chat | Kind::Markdown))?;
        let mut shown_to = FxHashMap::<&str, u64>::default();
        for unit in shown {
            let last = shown_to.entry(&regions[unit.region].path).or_default();
            *last = unit.line.max(*last);
        }
        let enough = on_subject(&self.units);
        let folder = |region: &Region| region.path.rsplit_once('/').map(|(folder, _)| folder.to_owned());
        let is_later = |region: &Region| match (region.date, best.date) {
            (Some(theirs), Some(ours)) if theirs != ours => theirs > ours,
            _ => (region.modified, &region.path) > (best.modified, &best.path),
        };
        let mut mentions: Vec<(&Region, u64)> =
            (hidden.iter().filter(|unit| unit.has_match && unit.coverage >= enough))
                .map(|unit| (&regions[unit.region], unit.line))
                .filter(|(region, line)| shown_to.get(region.path.as_str()).is_none_or(|last| line > last))
                .filter(|(region, _)| region.path == best.path || (folder(region) == folder(best) && is_later(region)))
                .collect();
        // The last word matters most.
        mentions.sort_by_key(|(region, line)| {
            (region.path != best.path, region.date, region.modified, &region.path, *line)
        });
        mentions.dedup_by(|a, b| a.0.path == b.0.path && a.1 == b.1);
        let places = mentions.chunk_by(|a, b| a.0.path == b.0.path).map(|of_one| {
            let lines: Vec<String> =
                of_one[of_one.len().saturating_sub(2)..].iter().map(|(_, line)| line.to_string()).collect();
            let path = if shown_to.len() == 1 && of_one[0].0.path == best.path {
                "line ".into()
            } else {
                format!("{}:", of_one[0].0.path)
            };
            format!("{path}{}", lines.join(", "))
        });
        let mut places: Vec<String> = places.collect();
        if places.len() > 2 {
            places.drain(1..places.len() - 1);
        }
        (!places.is_empty()).then(|| format!("comes up again later: {}", places.join("; ")))
    }
}

/// Neighbourhoods favour a long discussion, but a decision can be undone in one line. So a meeting's
/// last line on the subject comes right after its best. A long one is left to the note.
fn bring_forward_last_word(units: &mut [Unit], regions: &[Region]) {
    let Some(best) = units.first().map(|unit| &regions[unit.region]).filter(|best| best.kind == Kind::Transcript)
    else {
        return;
    };
    let enough = on_subject(units);
    let is_about = |index: &usize| {
        units[*index].has_match && units[*index].coverage >= enough && regions[units[*index].region].path == best.path
    };
    if let Some(last) = (0..units.len())
        .rev()
        .filter(is_about)
        .max_by_key(|index| units[*index].line)
        .filter(|last| *last > 1 && units[*last].range == units[*last].line_range)
    {
        units[1..=last].rotate_right(1);
    }
}

/// The coverage from which a line is about the subject.
fn on_subject(units: &[Unit]) -> f32 {
    ON_SUBJECT * units.iter().map(|unit| unit.coverage).fold(0.0, f32::max)
}
