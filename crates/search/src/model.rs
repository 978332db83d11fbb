//! From a unit's features to its log odds of being the answer.
//!
//! The model is a sum of the features, plus one small hidden layer. `ranking/fit.py` writes its weights.

use std::io::{self, Write};
use std::path::Path;
use std::sync::LazyLock;

use lazyctx_reply::{Error, Result};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::reading::Reading;

const HIDDEN: usize = 24;
/// For fitting: a file of weights to use in place of our own, and a file to which each query's features are added.
const WEIGHTS_VARIABLE: &str = "LAZYCTX_RANKER";
const TRACE_VARIABLE: &str = "LAZYCTX_RANKER_TRACE";

/// A feature's weight in each hidden unit, and last its weight in the sum.
type Weights = [f32; HIDDEN + 1];

/// The model, with the features of the units that it is to score.
pub struct Model<'a> {
    features: Vec<(&'static str, &'a [f32], Weights)>,
    bias: Weights,
    output: Weights,
}

impl<'a> Model<'a> {
    pub fn new(columns: impl Iterator<Item = &'a (&'static str, Vec<f32>)>) -> Result<Self> {
        static WEIGHTS: LazyLock<Result<FxHashMap<String, Weights>>> =
            LazyLock::new(|| match std::env::var_os(WEIGHTS_VARIABLE) {
                Some(path) => parse(
                    &std::fs::read_to_string(&path).map_err(|error| Error::reading(&path.to_string_lossy(), &error))?,
                ),
                None => parse(include_str!("weights.txt")),
            });
        let weights = WEIGHTS.as_ref().map_err(Clone::clone)?;
        // A new feature counts for nothing until the weights are fitted again.
        let of = |name: &str| weights.get(name).copied().unwrap_or([0.0; HIDDEN + 1]);
        let features = columns.map(|(name, values)| (*name, values.as_slice(), of(name))).collect();
        Ok(Self { features, bias: of("(bias)"), output: of("(output)") })
    }

    pub fn log_odds(&self, units: &[usize]) -> Vec<f32> {
        let of_unit = |unit: &usize| {
            let sums = self.sums(|values| values[*unit]);
            sums[HIDDEN] + (0..HIDDEN).map(|hidden| self.output[hidden] * sums[hidden].max(0.0)).sum::<f32>()
        };
        units.par_iter().with_min_len(1024).map(of_unit).collect()
    }

    fn sums(&self, value: impl Fn(&[f32]) -> f32) -> Weights {
        let mut sums = self.bias;
        for (_, values, weights) in &self.features {
            let value = value(values);
            sums.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += value * weight);
        }
        sums
    }

    /// Each feature's share of the log odds by which a unit beats an average one. The shares add up to that difference.
    pub fn shares(&self, unit: usize) -> Vec<(&'static str, f32)> {
        let mean = |values: &[f32]| values.iter().sum::<f32>() / values.len() as f32;
        let (own, usual) = (self.sums(|values| values[unit]), self.sums(mean));
        // How much of the change in each hidden unit's input reaches the score.
        let mut slopes = [1.0; HIDDEN + 1];
        for hidden in 0..HIDDEN {
            let change = own[hidden] - usual[hidden];
            let passed = if change == 0.0 { 0.0 } else { (own[hidden].max(0.0) - usual[hidden].max(0.0)) / change };
            slopes[hidden] = self.output[hidden] * passed;
        }
        let share = |(name, values, weights): &(&'static str, &[f32], Weights)| {
            (
                *name,
                (values[unit] - mean(values))
                    * weights.iter().zip(slopes).map(|(weight, slope)| weight * slope).sum::<f32>(),
            )
        };
        self.features.iter().map(share).collect()
    }

    /// For fitting, writes a line of JSON about the best units and a sample of the others, and then their features as 32-bit floats.
    pub fn trace(&self, reading: &Reading, shares: &[f32], priors: &[f32]) -> io::Result<()> {
        const BEST: usize = 400;
        const ONE_IN: usize = 24;
        let Some(path) = std::env::var_os(TRACE_VARIABLE) else { return Ok(()) };
        let (mut units, mut values) = (Vec::new(), Vec::new());
        let mut ranked: Vec<usize> = (0..shares.len()).filter(|unit| shares[*unit] > 0.0).collect();
        ranked.sort_by(|a, b| shares[*b].total_cmp(&shares[*a]));
        for (rank, unit) in ranked.into_iter().enumerate().filter(|(rank, _)| *rank < BEST || rank % ONE_IN == 0) {
            let quote = &reading.units[unit].quote;
            let page = quote.source.document.structure.page_at(quote.line).and_then(|page| page.number);
            let stands_for = if rank < BEST { 1 } else { ONE_IN };
            units.push((&quote.source.path, quote.line, page, quote.words(), priors[unit], stands_for));
            values.extend(self.features.iter().flat_map(|(_, values, _)| values[unit].to_le_bytes()));
        }
        let names: Vec<&str> = self.features.iter().map(|(name, ..)| *name).collect();
        let mut file = std::fs::File::options().create(true).append(true).open(Path::new(&path))?;
        file.write_all(format!("{}\n", serde_json::json!({"features": names, "units": units})).as_bytes())?;
        file.write_all(&values)
    }
}

/// Each line has a name and its weights.
fn parse(text: &str) -> Result<FxHashMap<String, Weights>> {
    let read = |line: &str| {
        let mut words = line.split_whitespace();
        let name = words.next()?.to_owned();
        Some((name, words.map(|word| word.parse().ok()).collect::<Option<Vec<f32>>>()?.try_into().ok()?))
    };
    let lines = text.lines().filter(|line| !line.starts_with('#'));
    lines.map(read).collect::<Option<_>>().ok_or_else(|| {
        Error::invalid(
            "the ranker's weights cannot be read",
            format!("Unset {WEIGHTS_VARIABLE}, or give a file that ranking/fit.py wrote."),
        )
    })
}
