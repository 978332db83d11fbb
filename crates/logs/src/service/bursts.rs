//! When errors came much faster than usual.

use std::collections::BTreeMap;

use lazyctx_reply::Lines;
use serde::{Deserialize, Serialize};

const MAX_SLOTS: usize = 4096;
/// A burst has at least this many errors, at this many times the usual rate.
const FEWEST: u64 = 5;
const FACTOR: u64 = 4;
/// A lull of up to this many seconds, and a tenth of the log, is a client that waits to try again.
const LONGEST_LULL: i64 = 600;

/// Errors by time, in slots that widen as the span grows.
#[derive(Default, Serialize, Deserialize)]
pub struct Timeline {
    /// A slot is two to this power seconds wide.
    scale: u32,
    slots: BTreeMap<i64, Burst>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Burst {
    pub count: u64,
    pub from: i64,
    pub to: i64,
    pub lines: Lines,
}

impl Burst {
    fn joined(self, other: Self) -> Self {
        let lines = Lines::new(self.lines.first.min(other.lines.first), self.lines.last.max(other.lines.last));
        Self { count: self.count + other.count, from: self.from.min(other.from), to: self.to.max(other.to), lines }
    }

    /// Moves its ends to where the finer slots `around` it show the rate to change, and inward by `width` seconds at most.
    /// `usual` is the errors a second at other times.
    fn sharpened(&self, around: &[Self], width: i64, usual: f64) -> Option<Self> {
        let own = self.count as f64 / (self.to - self.from + 1) as f64;
        // Above the logarithmic mean of two rates, a stretch of time is more likely to have the higher one.
        let boundary = if usual > 0.0 && own > usual { (own - usual) / (own / usual).ln() } else { 0.0 };
        let mut sums = vec![0];
        around.iter().for_each(|slot| sums.push(slot.count + sums[sums.len() - 1]));
        // How far the errors before a slot are ahead of that rate. A burst starts at the lowest, and ends at the highest.
        let lead = |at: usize, time: i64| sums[at] as f64 - boundary * (time - self.from) as f64;
        let middle = sums.partition_point(|sum| sum * 2 < sums[around.len()]).checked_sub(1)?;
        let starts = (0..=middle).filter(|at| around[*at].from <= self.from + width);
        let ends = (middle..around.len()).filter(|at| around[*at].to >= self.to - width);
        let (first, _) = starts.map(|at| (at, lead(at, around[at].from))).min_by(|a, b| a.1.total_cmp(&b.1))?;
        let (last, _) = ends.map(|at| (at, lead(at + 1, around[at].to))).max_by(|a, b| a.1.total_cmp(&b.1))?;
        around[first..=last].iter().copied().reduce(Self::joined)
    }
}

fn longest_lull(span: i64) -> i64 {
    LONGEST_LULL.min(span / 10)
}

fn count_of(slots: &[Burst]) -> u64 {
    slots.iter().map(|slot| slot.count).sum()
}

impl Timeline {
    pub fn add(&mut self, second: i64, lines: Lines) {
        self.put(Burst { count: 1, from: second, to: second, lines });
        if self.slots.len() > MAX_SLOTS {
            self.widen();
        }
    }

    pub fn append(&mut self, other: Self) {
        while self.scale < other.scale {
            self.widen();
        }
        for slot in other.slots.into_values() {
            self.put(slot);
        }
        while self.slots.len() > MAX_SLOTS {
            self.widen();
        }
    }

    fn put(&mut self, burst: Burst) {
        self.slots.entry(burst.from >> self.scale).and_modify(|slot| *slot = slot.joined(burst)).or_insert(burst);
    }

    fn widen(&mut self) {
        self.scale += 1;
        for slot in std::mem::take(&mut self.slots).into_values() {
            self.put(slot);
        }
    }

    /// The largest first. `span` is the seconds that the whole log covers.
    pub fn bursts(mut self, span: i64) -> Vec<Burst> {
        let fine: Vec<Burst> = self.slots.values().copied().collect();
        while span >> self.scale > 120 {
            self.widen();
        }
        let peaks = self.peaks(span, count_of(&fine));
        let width = 1 << self.scale;
        let calm = span - peaks.iter().map(|peak| peak.to - peak.from).sum::<i64>();
        // How far from a peak its first and last errors may be. Half of the calm is left, to tell what is usual.
        let margins = 2 * peaks.len() as i64;
        let reach = longest_lull(span).min(calm / (2 * margins).max(1)).max(width);
        let around = |at: usize| {
            let Burst { from, to, .. } = peaks[at];
            let after = peaks[..at].last().map_or(i64::MIN, |before| before.to.midpoint(from));
            let until = peaks.get(at + 1).map_or(i64::MAX, |next| to.midpoint(next.from));
            let first = fine.partition_point(|slot| slot.from < from - reach || slot.from <= after);
            &fine[first..fine.partition_point(|slot| slot.from <= until.min(to + reach))]
        };
        let others = count_of(&fine) - (0..peaks.len()).map(|at| count_of(around(at))).sum::<u64>();
        // That there were no others does not mean that there could be none.
        let usual = others.max(1) as f64 / (calm - margins * reach).max(1) as f64;
        let mut bursts: Vec<Burst> =
            (0..peaks.len()).filter_map(|at| peaks[at].sharpened(around(at), width, usual)).collect();
        bursts.sort_by_cached_key(|burst| std::cmp::Reverse(burst.count));
        bursts
    }

    /// The runs of slots that have far more errors than usual, in order.
    fn peaks(&self, span: i64, total: u64) -> Vec<Burst> {
        let slots = (span >> self.scale).unsigned_abs() + 1;
        let mut counts: Vec<u64> = self.slots.values().map(|slot| slot.count).collect();
        counts.sort_unstable_by(|a, b| b.cmp(a));
        let median = counts.get(slots as usize / 2).copied().unwrap_or(0);
        let by_average = (FACTOR * total).div_ceil(slots).max(2);
        // One long outage raises the average so far that it is no measure of what is usual.
        let mut peaks = self.runs(by_average.min(FACTOR * median + FEWEST), span);
        if !peaks.iter().any(|peak| peak.count * 2 > total && (peak.to - peak.from) * 8 > span) {
            peaks = self.runs(by_average, span);
        }
        peaks.retain(|peak| peak.count >= FEWEST.max(total / 20));
        peaks
    }

    /// Joins the slots that have at `least` so many errors, across lulls.
    fn runs(&self, least: u64, span: i64) -> Vec<Burst> {
        let mut runs: Vec<Burst> = Vec::new();
        for (index, slot) in self.slots.iter().filter(|(_, slot)| slot.count >= least) {
            match runs
                .last_mut()
                .filter(|last| index - (last.to >> self.scale) <= 2 || slot.from - last.to <= longest_lull(span))
            {
                Some(last) => *last = last.joined(*slot),
                None => runs.push(*slot),
            }
        }
        runs
    }
}
