//! Sums, means, percentiles and the like. SQLite's own would take "12 to 15" for 12 and "n/a" for 0, without a word.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use lazyctx_reply::{Error, text};
use rusqlite::functions::{Aggregate, Context, FunctionFlags, WindowAggregate};
use rusqlite::types::{Value, ValueRef};
use rusqlite::{Connection, Result};

use crate::notes::{Remark, Shared};
use crate::{batch, cells};

/// How many values the percentiles of one query may hold at once.
const MAX_KEPT: usize = 12_000_000;

#[derive(Clone, Copy, PartialEq)]
enum Measure {
    Sum,
    /// A sum that is 0 of no rows.
    Total,
    Mean,
    Count,
    Variance {
        is_of_a_sample: bool,
        is_root: bool,
    },
    Correlation,
    /// With what its second argument is out of. A median has none.
    Percentile(f64),
    Mode,
}

pub fn register(connection: &Connection, shared: &Shared) -> Result<()> {
    let spread = |is_of_a_sample, is_root| Measure::Variance { is_of_a_sample, is_root };
    let kept = Arc::default();
    for (names, arguments, measure) in [
        ("sum", 1, Measure::Sum),
        ("total", 1, Measure::Total),
        ("avg mean", 1, Measure::Mean),
        ("count_if countif", 1, Measure::Count),
        ("stdev stddev stddev_samp std", 1, spread(true, true)),
        ("stddev_pop stdevp", 1, spread(false, true)),
        ("variance var_samp", 1, spread(true, false)),
        ("var_pop", 1, spread(false, false)),
        ("corr", 2, Measure::Correlation),
        ("median", 1, Measure::Percentile(1.0)),
        ("percentile", 2, Measure::Percentile(100.0)),
        ("percentile_cont quantile_cont quantile", 2, Measure::Percentile(1.0)),
        ("mode", 1, Measure::Mode),
    ] {
        for name in names.split(' ') {
            let function = Function { measure, shared: shared.clone(), kept: Arc::clone(&kept) };
            connection.create_window_function(
                name,
                arguments,
                FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC,
                function,
            )?;
        }
    }
    Ok(())
}

struct Function {
    measure: Measure,
    shared: Shared,
    kept: Arc<AtomicUsize>,
}

#[derive(Default)]
struct State {
    count: i64,
    /// Whole numbers are summed exactly, and the others with what rounding has lost beside them.
    whole: i128,
    fractions: [f64; 2],
    has_fractions: bool,
    /// The means of the two arguments, and the sums of the products of their deviations: xx, yy and xy.
    means: [f64; 2],
    products: [f64; 3],
    values: Vec<f64>,
    /// The percentile that is asked for, from 0 to 1.
    share: f64,
}

impl Function {
    /// `None` for NULL, and for text that is no number, which is remarked on if the row `is_new`.
    fn number(&self, value: ValueRef, is_new: bool) -> Option<batch::Value<'static>> {
        let written = match value {
            ValueRef::Integer(number) => return Some(batch::Value::Integer(number)),
            ValueRef::Real(number) => return Some(batch::Value::Real(number)),
            ValueRef::Null => return None,
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes),
        };
        let number =
            cells::amount(written.trim(), b'.').filter(|amount| amount.unit.is_empty()).map(|amount| amount.value);
        if number.is_none() && is_new {
            self.shared
                .with(|state| state.of_functions.add(Remark::NotSummed, || text::quoted(&text::shorten(&written, 60))));
        }
        number
    }

    /// Adds a row if `sign` is 1, and takes it away if that is -1.
    fn change(&self, context: &Context, state: &mut State, sign: i64) -> Result<()> {
        let as_real = |value: batch::Value| match value {
            batch::Value::Integer(number) => number as f64,
            batch::Value::Real(number) => number,
            _ => f64::NAN,
        };
        let Some(value) = self.number(context.get_raw(0), sign > 0) else { return Ok(()) };
        let x = as_real(value);
        let second =
            if context.len() == 2 { self.number(context.get_raw(1), sign > 0).map(as_real) } else { Some(0.5) };
        let Some(y) = second else { return Ok(()) };
        state.count += sign;
        match (self.measure, value) {
            (Measure::Count, _) => state.whole += i128::from(sign) * i128::from(x != 0.0),
            (Measure::Sum | Measure::Total | Measure::Mean, batch::Value::Integer(number)) => {
                state.whole += i128::from(sign) * i128::from(number)
            }
            (Measure::Sum | Measure::Total | Measure::Mean, _) => {
                let ([sum, lost], x) = (state.fractions, x * sign as f64);
                let rounding = if sum.abs() >= x.abs() { (sum - (sum + x)) + x } else { (x - (sum + x)) + sum };
                (state.fractions, state.has_fractions) = ([sum + x, lost + rounding], true);
            }
            (Measure::Variance { .. } | Measure::Correlation, _) if state.count == 0 => *state = State::default(),
            (Measure::Variance { .. } | Measure::Correlation, _) => {
                let (sign, before) = (sign as f64, [x - state.means[0], y - state.means[1]]);
                (0..2).for_each(|axis| state.means[axis] += sign * before[axis] / state.count as f64);
                let after = [x - state.means[0], y - state.means[1]];
                let changes = [before[0] * after[0], before[1] * after[1], before[0] * after[1]];
                state.products.iter_mut().zip(changes).for_each(|(product, change)| *product += sign * change);
            }
            _ if sign < 0 => {
                state.values.iter().position(|own| *own == x).map(|index| state.values.swap_remove(index));
                self.kept.fetch_sub(1, Ordering::Relaxed);
            }
            (measure, _) => {
                state.share = if let Measure::Percentile(out_of) = measure { y / out_of } else { 0.0 };
                if !(0.0..=1.0).contains(&state.share) {
                    return Err(self.shared.fail(Error::invalid(
                        format!("there is no percentile {y}"),
                        "percentile takes 0 to 100, and quantile_cont 0 to 1.",
                    )));
                } else if measure == Measure::Percentile(100.0) && state.count == 1 && y > 0.0 && y < 1.0 {
                    self.shared
                        .with(|state| state.notes.push(format!("percentile takes 0 to 100, so {y} is near the least")));
                }
                if self.kept.fetch_add(1, Ordering::Relaxed) >= MAX_KEPT {
                    return Err(self.shared.fail(Error::limit(
                        format!("percentiles are of at most {MAX_KEPT} values"),
                        "Take fewer rows, as with WHERE line % 10 = 0.",
                    )));
                }
                state.values.push(x);
            }
        }
        Ok(())
    }

    fn result(&self, state: &mut State) -> Value {
        let count = state.count as f64;
        let sum = state.whole as f64 + state.fractions[0] + state.fractions[1];
        let exact = i64::try_from(state.whole).ok().filter(|_| !state.has_fractions);
        let [xx, yy, xy] = state.products;
        state.values.sort_unstable_by(f64::total_cmp);
        let number = match self.measure {
            Measure::Count => return Value::Integer(exact.unwrap_or(0)),
            Measure::Total => sum,
            _ if state.count == 0 => return Value::Null,
            Measure::Sum => return exact.map_or(Value::Real(sum), Value::Integer),
            Measure::Mean => sum / count,
            Measure::Variance { is_of_a_sample, is_root } => {
                (xx.max(0.0) / (count - f64::from(is_of_a_sample))).powf(if is_root { 0.5 } else { 1.0 })
            }
            Measure::Correlation => xy / (xx * yy).sqrt(),
            Measure::Percentile(_) => {
                let rank = state.share * (count - 1.0);
                let [below, above] = [rank.floor(), rank.ceil()].map(|rank| state.values[rank as usize]);
                below + (above - below) * rank.fract()
            }
            Measure::Mode => state
                .values
                .chunk_by(|a, b| a == b)
                .rev()
                .max_by_key(|same| same.len())
                .map_or(f64::NAN, |same| same[0]),
        };
        if number.is_finite() { Value::Real(number) } else { Value::Null }
    }
}

impl Aggregate<State, Value> for Function {
    fn init(&self, _: &mut Context) -> Result<State> {
        Ok(State::default())
    }

    fn step(&self, context: &mut Context, state: &mut State) -> Result<()> {
        self.change(context, state, 1)
    }

    fn finalize(&self, _: &mut Context, state: Option<State>) -> Result<Value> {
        let mut state = state.unwrap_or_default();
        self.kept.fetch_sub(state.values.len(), Ordering::Relaxed);
        Ok(self.result(&mut state))
    }
}

impl WindowAggregate<State, Value> for Function {
    fn value(&self, state: Option<&mut State>) -> Result<Value> {
        Ok(self.result(state.unwrap_or(&mut State::default())))
    }

    fn inverse(&self, context: &mut Context, state: &mut State) -> Result<()> {
        self.change(context, state, -1)
    }
}
