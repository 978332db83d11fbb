//! Where in a meeting a subject is discussed.
//!
//! Every stretch of the meeting is a guess at that discussion. A guess is likelier the more of the query's words it has,
//! the sooner they come in it, and the more of it the named speakers say.

use std::ops::Range;

use rayon::prelude::*;

use crate::reading::Reading;
use crate::weighted::Weighted;

/// Stretches start and end at multiples of this many bytes.
const CELL: usize = 200;
/// A discussion lasts about four minutes, which is this many cells, and a meeting has at least this many.
const USUAL_CELLS: f32 = 20.0;
const FEWEST_TOPICS: f32 = 8.0;
/// The standard deviation of the logarithm of its length.
const LENGTH_SPREAD: f32 = 0.55;

/// Some cells of a meeting, and the log odds that they are the discussion.
type Guess = (Range<usize>, f32);

/// For each unit of a meeting, the chance that it is in the discussion.
pub fn chances(reading: &Reading, weighted: &Weighted) -> Vec<f32> {
    let meetings: Vec<usize> = (0..reading.sources.len())
        .filter(|source| weighted.wants_a_discussion(&reading.sources[*source].0.document))
        .collect();
    let guessed: Vec<(Vec<usize>, Vec<Guess>)> =
        meetings.par_iter().map(|source| guesses(reading, weighted, *source)).collect();
    let all = || guessed.iter().flat_map(|(_, guesses)| guesses).map(|(_, log_odds)| *log_odds);
    let best = all().fold(f32::MIN, f32::max);
    let total: f32 = all().map(|log_odds| (log_odds - best).exp()).sum();
    let mut chances = vec![0.0; reading.units.len()];
    for (source, (cells, guesses)) in meetings.iter().zip(&guessed) {
        let mut of_cells = vec![0.0; cells.last().map_or(0, |last| last + 1)];
        for (cells, log_odds) in guesses.iter().filter(|(_, log_odds)| *log_odds > best - 15.0) {
            let chance = (log_odds - best).exp() / total;
            of_cells[cells.clone()].iter_mut().for_each(|sum| *sum += chance);
        }
        chances[reading.sources[*source].1.clone()]
            .iter_mut()
            .zip(cells)
            .for_each(|(chance, cell)| *chance = of_cells[*cell]);
    }
    chances
}

/// The cell of each of a meeting's units, and the guesses.
fn guesses(reading: &Reading, weighted: &Weighted, index: usize) -> (Vec<usize>, Vec<Guess>) {
    let (source, own) = &reading.sources[index];
    let units = &reading.units[own.clone()];
    let cells = units.iter().scan(0, |bytes, unit| {
        *bytes += unit.quote.range.len();
        Some((*bytes - unit.quote.range.len() / 2) / CELL)
    });
    let cells: Vec<usize> = cells.collect();
    let count = cells.last().map_or(0, |last| last + 1);
    // Running sums, so that the sum over any stretch takes one step.
    let sums = |amounts: &mut dyn Iterator<Item = (usize, f32)>| {
        let mut sums = vec![0.0; count + 1];
        amounts.for_each(|(unit, amount)| sums[cells[unit] + 1] += amount);
        (1..=count).for_each(|cell| sums[cell] += sums[cell - 1]);
        move |cells: Range<usize>| sums[cells.end] - sums[cells.start]
    };
    let usual = USUAL_CELLS.min(source.document.text.body.len() as f32 / FEWEST_TOPICS / CELL as f32).max(1.0);
    let mut guesses: Vec<Guess> = Vec::new();
    for times in (-4..=4).map(|step| 2f32.powf(step as f32 / 2.0)).filter(|_| count > 0) {
        let length = ((usual * times).round() as usize).clamp(1, count);
        guesses.extend(
            (0..=count - length).map(|start| (start..start + length, -(times.ln() / LENGTH_SPREAD).powi(2) / 2.0)),
        );
    }
    for part in &weighted.parts {
        let postings = reading.postings[part.index].iter().filter(|posting| own.contains(&posting.unit));
        let uses = sums(&mut postings.map(|posting| (posting.unit - own.start, 1.0)));
        // No word is rare in a short meeting, so a light query is scaled up.
        let weight = part.shares[index] * weighted.weight.max(8.0);
        for (cells, log_odds) in &mut guesses {
            let (in_all, in_opening) = (uses(cells.clone()), uses(cells.start..cells.end.min(cells.start + 2)));
            let half_at = 1.5 + 1.5 * cells.len() as f32 / usual;
            *log_odds += weight * (in_all / (in_all + half_at) + 0.4 * in_opening / (in_opening + 1.0));
        }
    }
    let by_named = units.iter().enumerate().filter(|(_, unit)| weighted.is_by_named(&unit.block));
    let said = sums(&mut by_named.map(|(index, unit)| (index, unit.quote.range.len() as f32 / CELL as f32)));
    guesses
        .iter_mut()
        .for_each(|(cells, log_odds)| *log_odds += 2.0 * (said(cells.clone()) / cells.len() as f32 + 0.05).ln());

    (cells, guesses)
}
