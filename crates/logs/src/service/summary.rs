//! A log and its rotations, summed up.

use std::io;

use lazyctx_document::dates::{MICROSECONDS, SharedClock};
use lazyctx_reply::{Deadline, Lines};

use super::bursts::Burst;
use super::kinds::Kind;
use super::occurrences::{Occurrences, Period};
use super::tally::{Source, Tally};
use super::value_counts::ValueCounts;
use crate::Level;

pub struct Summary {
    pub kinds: Vec<Kind>,
    pub lines: Option<Lines>,
    pub times: Option<Period>,
    /// The largest first.
    pub bursts: Vec<Burst>,
    /// What a sample of its routine records has.
    pub routine: ValueCounts,
    /// Most records name no level.
    pub is_guessed: bool,
    /// What the time limit left. The lines after it were read.
    pub unread: Option<Lines>,
}

impl Summary {
    /// `sources` are the oldest first.
    pub fn of(sources: &[Source], clock: &SharedClock, deadline: &Deadline) -> io::Result<Self> {
        let newest_first = sources.iter().rev().map(|source| source.tally(clock, deadline));
        let all = Tally::join(newest_first.collect::<io::Result<_>>()?);
        let kinds = Kind::all(&all.miner);
        let mut whole = Occurrences::default();
        for kind in &kinds {
            whole.cover(kind.occurrences.lines, kind.occurrences.times);
        }
        let guessed = all.miner.groups.iter().filter(|group| group.is_level_guessed).map(|group| group.count);
        Ok(Self {
            is_guessed: guessed.sum::<u64>() * 2 > kinds.iter().map(|kind| kind.count).sum(),
            kinds,
            lines: whole.lines,
            times: whole.times,
            bursts: all.timeline.bursts(whole.times.map_or(0, |times| times.length() / MICROSECONDS)),
            routine: all.routine,
            unread: all.unread,
        })
    }

    pub fn counts(&self) -> String {
        let counts = by_level(self.kinds.iter().map(|kind| (kind.level, kind.count)));
        let guessed = if self.is_guessed { " (by wording: it names no levels)" } else { "" };
        format!("{counts}{guessed}")
    }
}

/// Sums counts by level, as in `2 error, 38 info`.
pub fn by_level(counts: impl Iterator<Item = (Level, u64)>) -> String {
    let mut sums = [0; Level::ALL.len()];
    counts.for_each(|(level, count)| sums[level as usize] += count);
    let sums = Level::ALL.iter().zip(sums).filter(|(_, sum)| *sum > 0);
    sums.map(|(level, sum)| format!("{sum} {level}")).collect::<Vec<_>>().join(", ")
}
