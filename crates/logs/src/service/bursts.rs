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
    fn join(&mut self, other: &Self) {
        let lines = Lines::new(self.lines.first.min(other.lines.first), self.lines.last.max(other.lines.last));
        *self =
            Self { count: self.count + other.count, from: self.from.min(other.from), to: self.to.max(other.to), lines };
    }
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
        self.slots.entry(burst.from >> self.scale).and_modify(|slot| slot.join(&burst)).or_insert(burst);
    }

    fn widen(&mut self) {
        self.scale += 1;
        for slot in std::mem::take(&mut self.slots).into_values() {
            self.put(slot);
        }
    }

    /// The largest first. `span` is the seconds that the whole log covers.
    pub fn bursts(mut self, span: i64) -> Vec<Burst> {
        while span >> self.scale > 120 {
            self.widen();
        }
        let total = self.slots.values().map(|slot| slot.count).sum::<u64>();
        let slots = (span >> self.scale).unsigned_abs() + 1;
        let mut bursts: Vec<Burst> = Vec::new();
        for (index, slot) in
            self.slots.iter().filter(|(_, slot)| slot.count * slots >= FACTOR * total && slot.count >= 2)
        {
            match bursts.last_mut().filter(|last| {
                index - (last.to >> self.scale) <= 2 || slot.from - last.to <= LONGEST_LULL.min(span / 10)
            }) {
                Some(last) => last.join(slot),
                None => bursts.push(*slot),
            }
        }
        bursts.retain(|burst| burst.count >= FEWEST.max(total / 20));
        bursts.sort_by_cached_key(|burst| std::cmp::Reverse(burst.count));
        bursts
    }
}
