//! What each part of a query is worth in the regions at hand.

use rustc_hash::FxHashSet;

use super::query::{self, Query, rarity};
use super::reading::Reading;
use super::regions::Regions;
use super::voices::{self, Days};
use crate::document::turn::Turn;
use crate::index;

/// The size of text whose rarity statistics are used, so that they agree for any scope.
const RARITY_SPAN: usize = 400;
/// Occurrences closer than this many bytes are one burst.
const BURST_GAP: usize = 1500;

/// The query, as it applies to the regions at hand.
pub struct Asked<'a> {
    /// One for each list in [`Reading::places`].
    pub weights: Vec<f32>,
    pub first_pair: usize,
    pub speakers: Vec<&'a str>,
    pub days: Vec<Days>,
}

impl<'a> Asked<'a> {
    pub fn new(found: &Regions, readings: &[Reading<'a>], query: &Query) -> Self {
        let turns = readings.iter().flat_map(|reading| reading.turns.iter().flatten());
        let everyone: FxHashSet<&str> = turns.map(Turn::name).collect();
        let speakers = voices::named(&query.typed, &everyone.into_iter().take(2000).collect::<Vec<_>>());
        let mut weights = weights(found, readings, query);
        // A name in a question mostly says who spoke, and not what about.
        let name_terms = query::terms_of(&speakers.join(" "));
        let is_only_names = query.terms.iter().all(|term| name_terms.contains(&term.text) || term.weight < 0.5);
        for (weight, term) in weights.iter_mut().zip(&query.terms) {
            if name_terms.contains(&term.text) && !is_only_names {
                *weight *= 0.15;
            }
        }
        let pairs: Vec<f32> = weights[..query.terms.len()].windows(2).map(|pair| 0.4 * pair[0].min(pair[1])).collect();
        let first_pair = weights.len();
        weights.extend(pairs);
        Self { weights, first_pair, speakers, days: Days::in_query(&query.typed) }
    }
}

/// What each term, and then each literal, is worth.
fn weights(found: &Regions, readings: &[Reading], query: &Query) -> Vec<f32> {
    // How many runs a term's occurrences make, when `joins` says which offsets belong together.
    let runs = |place: usize, joins: &dyn Fn(usize, usize) -> bool| {
        let in_one = |reading: &Reading| {
            let offset = |unit: &u32| reading.units[*unit as usize].range.start;
            reading.places[place].chunk_by(|a, b| joins(offset(a), offset(b))).count()
        };
        readings.iter().map(in_one).sum::<usize>() as f64
    };
    let bytes: usize = found.regions.iter().map(|region| region.text.len()).sum();
    let counted =
        |place| rarity(runs(place, &|a, b| a / RARITY_SPAN == b / RARITY_SPAN), (bytes / RARITY_SPAN).max(4) as f64);
    let of_term = |place: usize| match &found.spread {
        // From the share of passages with a term to the share of shorter spans, were it scattered.
        Some(spread) => {
            let share = 1.0 - (1.0 - spread[place].min(0.999)).powf(RARITY_SPAN as f64 / index::PASSAGE as f64);
            rarity(share * 1e5, 1e5)
        }
        // A word that comes in bursts names a subject. One that is spread evenly is just a word.
        None => {
            let burstiness =
                (runs(place, &|_, _| false) + 1.0) / (runs(place, &|a, b| a.abs_diff(b) < BURST_GAP) + 1.0);
            counted(place) * burstiness.powf(0.4) as f32
        }
    };
    let terms: Vec<f32> = query.terms.iter().enumerate().map(|(place, term)| term.weight * of_term(place)).collect();
    let rarest = terms.iter().copied().fold(0.0, f32::max);
    let literals = (0..query.literals.len()).map(|place| counted(terms.len() + place).max(rarest));
    terms.iter().copied().chain(literals).collect()
}
