//! From a unit's features to its log odds of being what is wanted. It knows nothing of what a unit is.
//!
//! The model is a sum of the features, plus one small hidden layer. The scripts in `ranking/` write its weights.

use std::io::{self, Write};
use std::sync::OnceLock;

use lazyctx_reply::{Error, Result};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

const HIDDEN: usize = 24;

/// A feature's name, and its value for each unit.
pub type Column = (&'static str, Vec<f32>);
/// A feature's weight in each hidden unit, and last its weight in the sum.
type Weights = [f32; HIDDEN + 1];

/// Weights that were fitted for one job.
pub struct Fitted {
    text: &'static str,
    variable: &'static str,
    weights: OnceLock<Result<FxHashMap<String, Weights>>>,
}

impl Fitted {
    /// For fitting, the environment's `variable` may name a file to use in place of `text`, and
    /// the same name with `_TRACE` a file for [`Model::trace`].
    pub const fn new(text: &'static str, variable: &'static str) -> Self {
        Self { text, variable, weights: OnceLock::new() }
    }

    pub fn model<'a>(&self, columns: impl Iterator<Item = &'a Column>) -> Result<Model<'a>> {
        let weights = self.weights.get_or_init(|| self.read()).as_ref().map_err(Clone::clone)?;
        // A new feature counts for nothing until the weights are fitted again.
        let of = |name: &str| weights.get(name).copied().unwrap_or([0.0; HIDDEN + 1]);
        let features = columns.map(|(name, values)| (*name, values.as_slice(), of(name))).collect();
        Ok(Model { features, bias: of("(bias)"), output: of("(output)"), variable: self.variable })
    }

    fn read(&self) -> Result<FxHashMap<String, Weights>> {
        let text = match std::env::var(self.variable) {
            Ok(path) => std::fs::read_to_string(&path).map_err(|error| Error::reading(&path, &error))?,
            Err(_) => self.text.to_owned(),
        };
        let rows = text.lines().filter(|line| !line.starts_with('#')).map(parse_row);
        rows.collect::<Option<_>>().ok_or_else(|| {
            let next = format!("Unset {}, or give a file that a script in ranking/ wrote.", self.variable);
            Error::invalid("the model's weights cannot be read", next)
        })
    }
}

/// A name and its weights.
fn parse_row(line: &str) -> Option<(String, Weights)> {
    let mut words = line.split_whitespace();
    let name = words.next()?.to_owned();
    Some((name, words.map(|word| word.parse().ok()).collect::<Option<Vec<f32>>>()?.try_into().ok()?))
}

/// The model, with the features of the units that it is to score.
pub struct Model<'a> {
    features: Vec<(&'static str, &'a [f32], Weights)>,
    bias: Weights,
    output: Weights,
    variable: &'static str,
}

impl Model<'_> {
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

    /// For fitting, writes a line of JSON about the `best` units and a sample of the others, and then their features as 32-bit floats.
    /// Each unit has what `describe` says of it, and how many units it stands for.
    pub fn trace(&self, shares: &[f32], best: usize, describe: impl Fn(usize) -> Value) -> io::Result<()> {
        const ONE_IN: usize = 24;
        let Some(path) = std::env::var_os(format!("{}_TRACE", self.variable)) else { return Ok(()) };
        let (mut units, mut values) = (Vec::new(), Vec::new());
        let mut ranked: Vec<usize> = (0..shares.len()).filter(|unit| shares[*unit] > 0.0).collect();
        ranked.sort_by(|a, b| shares[*b].total_cmp(&shares[*a]));
        for (rank, unit) in ranked.into_iter().enumerate().filter(|(rank, _)| *rank < best || rank % ONE_IN == 0) {
            units.push((describe(unit), if rank < best { 1 } else { ONE_IN }));
            values.extend(self.features.iter().flat_map(|(_, values, _)| values[unit].to_le_bytes()));
        }
        let names: Vec<&str> = self.features.iter().map(|(name, ..)| *name).collect();
        let mut file = std::fs::File::options().create(true).append(true).open(path)?;
        file.write_all(format!("{}\n", json!({"features": names, "units": units})).as_bytes())?;
        file.write_all(&values)
    }
}
