//! The second stage: scores the lines of the regions, and the sentences of long lines.
//!
//! In talk, the words of a question are spread over many turns, and the answer often has none of
//! them. So each term's count is spread to the text around it, fading with distance, and a unit
//! is scored at three reaches: its own line, its exchange, and its topic.

use rayon::prelude::*;

use super::asked::Asked;
use super::query::Query;
use super::reading::{Reading, Unit, is_echo};
use super::regions::{Region, Regions};
use crate::document::Kind;
use crate::document::time::Moment;
use crate::document::turn::Turn;
use crate::index;

/// The distance, in bytes, over which scores are evened out.
const SMOOTHING_REACH: f32 = 1100.0;

/// Every unit of the regions that could be shown, with its score.
pub fn units(found: &Regions, query: &Query) -> Vec<Unit> {
    let readings: Vec<Reading> =
        found.regions.par_iter().enumerate().map(|(index, region)| Reading::new(index, region, query)).collect();
    let asked = Asked::new(found, &readings, query);
    readings
        .into_par_iter()
        .zip(&found.regions)
        .flat_map_iter(|(reading, region)| reading.score(region, &asked))
        .collect()
}

fn date_of(turn: &Option<Turn>) -> Option<jiff::civil::Date> {
    Moment::find(turn.as_ref()?.time?, 0)?.0.date
}

impl Reading<'_> {
    fn score(mut self, region: &Region, asked: &Asked) -> Vec<Unit> {
        // Talk with dates on it is a chat that runs over days, and changes subject every few turns.
        let style = Style::of(region.kind, self.turns.iter().take(8).any(|turn| date_of(turn).is_some()));
        self.score_terms(region, asked, &style);
        if style.smoothing > 0.0 {
            self.smooth(style.smoothing);
        }
        self.score_turns(asked, &style);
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

    /// What is left of a count after each step from one unit to the next.
    fn fades(&self, reach: f32) -> Vec<f32> {
        let middle = |unit: &Unit| (unit.range.start + unit.range.end) as f32 / 2.0;
        self.units.windows(2).map(|pair| ((middle(&pair[0]) - middle(&pair[1])) / reach).exp()).collect()
    }

    fn score_terms(&mut self, region: &Region, asked: &Asked, style: &Style) {
        let fades = style.reaches.map(|reach| (self.fades(reach), self.fades(reach * style.backwards)));
        let usual_line = region.text.len() as f32 / self.units.chunk_by(|a, b| a.line == b.line).count().max(1) as f32;
        let (mut counts, mut spread) = (vec![0f32; self.units.len()], vec![0f32; self.units.len()]);
        let [own, reaches @ ..] = style.shares;
        let lists = self.places.iter().zip(&asked.weights).enumerate();
        for (index, (places, weight)) in lists.filter(|(_, (places, _))| !places.is_empty()) {
            counts.fill(0.0);
            places.iter().for_each(|unit| counts[*unit as usize] += 1.0);
            let mut first = 0;
            for line in self.units.chunk_by_mut(|a, b| a.line == b.line) {
                let count: f32 = counts[first..first + line.len()].iter().sum();
                first += line.len();
                let length = line[0].line_range.len() as f32 / usual_line.max(100.0);
                let gain = own * weight * count / (count + 0.5 + 0.3 * length);
                for unit in line {
                    unit.score += gain;
                    unit.coverage += if index < asked.first_pair { weight * count.min(1.0) } else { 0.0 };
                }
            }
            for (share, fades) in reaches.iter().zip(&fades).filter(|(share, _)| **share > 0.0) {
                spread_out(&counts, fades, &mut spread);
                let gain = |count: &f32| share * weight * count / (count + style.saturation);
                self.units.iter_mut().zip(&spread).for_each(|(unit, count)| unit.score += gain(count));
            }
        }
    }

    /// Moves each score part of the way to the mean of the text around it.
    fn smooth(&mut self, part: f32) {
        let fades = (self.fades(SMOOTHING_REACH), self.fades(SMOOTHING_REACH));
        let around = |amount: fn(&Unit) -> f32| {
            let mut spread = vec![0.0; self.units.len()];
            spread_out(&self.units.iter().map(amount).collect::<Vec<_>>(), &fades, &mut spread);
            spread
        };
        let (sums, sizes) =
            (around(|unit| unit.score * unit.range.len() as f32), around(|unit| unit.range.len() as f32));
        for ((unit, sum), size) in self.units.iter_mut().zip(sums).zip(sizes) {
            unit.score += part * (sum / size - unit.score);
        }
    }

    /// Lifts what was said by a speaker, or on a day, that the query names.
    fn score_turns(&mut self, asked: &Asked, style: &Style) {
        let is_named = |turn: &Option<Turn>| turn.is_some_and(|turn| asked.speakers.contains(&turn.name()));
        let presence = if self.turns.iter().any(is_named) { 1.5 } else { 1.0 };
        let dated = 0.06 * asked.weights.iter().sum::<f32>();
        for (unit, turn) in self.units.iter_mut().zip(&self.turns) {
            let date = if asked.days.is_empty() { None } else { date_of(turn) };
            let nearness =
                date.map_or(0.0, |date| asked.days.iter().map(|days| days.nearness(date)).fold(0.0, f32::max));
            unit.score += nearness * (dated + 0.5 * unit.score);
            unit.score *= presence * if is_named(turn) { 1.0 + style.speaker } else { 1.0 };
            // A row's prefix costs the same however little it says, so "Yeah." is poor value.
            let length = turn.map_or(f32::MAX, |turn| turn.text.len() as f32 + 8.0);
            unit.score *= if is_echo(turn) { 0.0 } else { length / (length + style.brevity) };
        }
    }
}

/// How a kind of text is scored.
struct Style {
    /// How much a unit's own line, its exchange and its topic count.
    shares: [f32; 3],
    /// The distances, in bytes, over which a term fades to about a third: an exchange and a topic.
    reaches: [f32; 2],
    /// How far a term reaches back, against forward. Answers follow questions.
    backwards: f32,
    /// The count at which a term has half its full effect.
    saturation: f32,
    /// What a named speaker's turns gain. It is gentle, since questions often name the wrong person.
    speaker: f32,
    /// The length of a turn that is worth half as much as a long one.
    brevity: f32,
    /// How far scores are evened out among neighbours, so that a discussion is shown unbroken.
    smoothing: f32,
}

impl Style {
    fn of(kind: Kind, is_dated: bool) -> Self {
        let plain = Self {
            shares: [0.75, 0.2, 0.05],
            reaches: [260.0, 1700.0],
            backwards: 1.0,
            saturation: 1.0,
            speaker: 0.0,
            brevity: 0.0,
            smoothing: 0.0,
        };
        match kind {
            Kind::Transcript if !is_dated => Self {
                shares: [0.05, 0.15, 0.8],
                reaches: [260.0, 2000.0],
                backwards: 0.4,
                saturation: 2.0,
                speaker: 0.35,
                brevity: 0.0,
                smoothing: 0.85,
            },
            Kind::Transcript | Kind::Chat => Self {
                shares: [0.12, 0.5, 0.25],
                reaches: [350.0, 1700.0],
                backwards: 0.7,
                saturation: 1.0,
                speaker: 0.5,
                brevity: 15.0,
                smoothing: 0.0,
            },
            Kind::Log | Kind::Terminal | Kind::Json => Self { shares: [0.7, 0.3, 0.0], ..plain },
            _ => plain,
        }
    }
}

/// Each unit's count plus all others', faded by the steps between them.
fn spread_out(counts: &[f32], (forward, back): &(Vec<f32>, Vec<f32>), spread: &mut [f32]) {
    // Without a cut-off the sums sink into denormal numbers, which are very slow.
    let fade = |carried: f32, by: f32| if carried > 1e-4 { carried * by } else { 0.0 };
    spread.copy_from_slice(counts);
    for (index, by) in forward.iter().enumerate() {
        spread[index + 1] += fade(spread[index], *by);
    }
    let mut carried = 0.0;
    for (index, by) in back.iter().enumerate().rev() {
        carried = fade(carried + counts[index + 1], *by);
        spread[index] += carried;
    }
}
