//! Reads a log on all cores, the end first, and caches the counts.
//!
//! A log is cut into pieces at fixed lines, and pieces are joined into stretches, always in the same order. So a
//! digest is the same whether it was made at once, or over many calls as the log grew.

use std::io;
use std::ops::{ControlFlow, Range};
use std::time::Duration;

use jiff::civil::Date;
use lazyctx_document::Document;
use lazyctx_document::dates::{LineTimes, MICROSECONDS, SharedClock};
use lazyctx_document::text::Cached;
use lazyctx_document::time::{DAY, Moment};
use lazyctx_reply::{Deadline, Lines, OrLog};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::bursts::Timeline;
use super::occurrences::Occurrences;
use super::value_counts::ValueCounts;
use crate::{Layout, Level, Miner};

/// The lines of a piece, which is what one thread takes at a time.
const PIECE: u64 = 16_000;
/// The pieces of a stretch, which is what is cached as one.
const STRETCH: u64 = 32;
/// A piece starts after this many lines in a row with headers, so that no stack trace is cut.
const HEADED_LINES: usize = 5;
/// How far those are looked for.
const REACH: u64 = 1000;
/// About how many of a piece's routine records are sampled for their values.
const ROUTINE_SAMPLES: u64 = 200;
/// The last piece is read even when time is up.
const TIME_FOR_THE_END: Duration = Duration::from_secs(2);

/// A log, or one of its rotations.
pub struct Source<'a> {
    pub document: &'a Document,
    pub layout: &'a Layout,
    pub ranges: &'a [Lines],
    /// How many lines the log's older files have. A summary numbers lines as if the files were joined.
    pub before: u64,
    /// The date of its last line, for times that have none.
    pub date: Option<Date>,
    /// From [`midnights`].
    pub midnights: Vec<u64>,
}

/// In a log whose times have no dates, the lines at which a new day starts. Most of the time is left for the tally.
pub fn midnights(document: &Document, layout: &Layout, deadline: &Deadline) -> Vec<u64> {
    if layout.has_dates() {
        return Vec::new();
    }
    let deadline = deadline.left().map_or_else(|| deadline.clone(), |left| deadline.within(left / 3));
    document.line_times(&deadline).or_log("finding a log's days").map(LineTimes::midnights).unwrap_or_default()
}

#[derive(Default, Serialize, Deserialize)]
pub struct Tally {
    pub miner: Miner<Occurrences>,
    pub timeline: Timeline,
    /// Of a sample of the routine records.
    pub routine: ValueCounts,
    /// What the time limit left, from its first line to its last.
    pub unread: Option<Lines>,
}

impl Tally {
    /// Joins the tallies of consecutive parts of a log, which are given newest first.
    pub fn join(newest_first: Vec<Self>) -> Self {
        let mut tallies = newest_first.into_iter().rev();
        let mut all = tallies.next().unwrap_or_default();
        tallies.for_each(|tally| all.append(tally));
        all
    }

    fn append(&mut self, later: Self) {
        self.miner.append(later.miner, Occurrences::append);
        self.timeline.append(later.timeline);
        self.routine.append(&later.routine);
        self.unread = match (self.unread, later.unread) {
            (Some(earlier), Some(later)) => Some(Lines::new(earlier.first, later.last)),
            (earlier, later) => earlier.or(later),
        };
    }
}

impl Source<'_> {
    pub fn tally(&self, clock: &SharedClock, deadline: &Deadline) -> io::Result<Tally> {
        if deadline.is_cancelled() {
            return Err(io::ErrorKind::Interrupted.into());
        }
        let count = self.document.text.line_count()?;
        // Only the last piece can change as the log grows.
        let last = count.saturating_sub(REACH + 2) / PIECE;
        let (end, stretches) =
            rayon::join(|| self.last_piece(last, count, clock, deadline), || self.stretches(last, clock, deadline));
        let mut newest_first = stretches?;
        newest_first.insert(0, end?);
        Ok(Tally::join(newest_first))
    }

    fn last_piece(&self, last: u64, last_line: u64, clock: &SharedClock, deadline: &Deadline) -> io::Result<Tally> {
        if !self.is_wanted(last..last + 2) {
            return Ok(Tally::default());
        }
        self.read(Lines::new(self.start_of(last)?, last_line), clock, &deadline.at_least(TIME_FOR_THE_END))
    }

    /// The stretches before the piece `last`, newest first.
    fn stretches(&self, last: u64, clock: &SharedClock, deadline: &Deadline) -> io::Result<Vec<Tally>> {
        let firsts = (0..last.div_ceil(STRETCH)).rev().map(|stretch| stretch * STRETCH);
        let all = firsts.map(|first| first..last.min(first + STRETCH));
        all.filter(|pieces| self.is_wanted(pieces.clone()))
            .map(|pieces| self.stretch(pieces, clock, deadline))
            .collect()
    }

    /// All the lines that some pieces may have.
    fn around(pieces: Range<u64>) -> Lines {
        Lines::new(pieces.start * PIECE + 1, pieces.end * PIECE + REACH)
    }

    fn is_wanted(&self, pieces: Range<u64>) -> bool {
        !Self::around(pieces).clip(self.ranges).is_empty()
    }

    fn stretch(&self, pieces: Range<u64>, clock: &SharedClock, deadline: &Deadline) -> io::Result<Tally> {
        let lines = Self::around(pieces.clone());
        let is_whole = lines.clip(self.ranges) == [lines];
        // A log is tallied both alone and with others. Each has its own cache entry, so that neither evicts the other.
        let context = (self.before, self.date, clock.zone);
        let name = format!("digest-{}-{}", pieces.start, u8::from(context == (0, None, None)));
        let cached = is_whole
            .then(|| Cached::new(&self.document.text, &name, (self.layout.fingerprint(), context, &self.midnights)));
        let earlier = cached.as_ref().and_then(Cached::load).filter(|(next, _)| *next <= pieces.end);
        let (first, mut tally): (u64, Tally) = earlier.unwrap_or((pieces.start, Tally::default()));
        let wanted: Vec<u64> = (first..pieces.end).filter(|piece| self.is_wanted(*piece..piece + 1)).collect();
        let mut next = first;
        let mut is_late = false;
        for batch in wanted.chunks(4 * rayon::current_num_threads()) {
            let tallies = batch.par_iter().with_max_len(1).map(|piece| self.piece(*piece, clock, deadline));
            for (piece, one) in batch.iter().zip(tallies.collect::<io::Result<Vec<_>>>()?) {
                match one.filter(|one| one.unread.is_none() && !is_late) {
                    Some(one) => {
                        tally.append(one);
                        next = piece + 1;
                    }
                    None => is_late = true,
                }
            }
        }
        if let Some(cached) = cached.filter(|_| next > first) {
            cached.save(&(next, &tally), self.document.text.seek(next * PIECE + REACH + 1)?.offset);
        }
        if is_late {
            let left = Lines::around(&Self::around(next..pieces.end).clip(self.ranges));
            tally.unread = left.map(|left| Lines::new(self.before + left.first, self.before + left.last));
        }
        Ok(tally)
    }

    /// `None` if time is up.
    fn piece(&self, piece: u64, clock: &SharedClock, deadline: &Deadline) -> io::Result<Option<Tally>> {
        if deadline.has_passed() {
            return Ok(None);
        }
        self.read(Lines::new(self.start_of(piece)?, self.start_of(piece + 1)? - 1), clock, deadline).map(Some)
    }

    fn start_of(&self, piece: u64) -> io::Result<u64> {
        if piece == 0 {
            return Ok(1);
        }
        let mut start = piece * PIECE + 1;
        let mut headed = 0;
        self.document.text.each_line(Lines::new(start, piece * PIECE + REACH), |number, line| {
            let entry = self.layout.read(line);
            let has_header = entry.level.is_some() || (entry.time.is_some() && !crate::is_in_trace(entry.message));
            headed = if has_header { headed + 1 } else { 0 };
            // A record may have its time on one line, and its level on the next.
            if headed < HEADED_LINES || (entry.time.is_none() && self.layout.has_times) {
                return ControlFlow::Continue(());
            }
            start = number;
            ControlFlow::Break(())
        })?;
        Ok(start)
    }

    /// In microseconds. `None` for a bare time among dated ones.
    fn place(&self, time: Moment, line: u64, clock: &SharedClock) -> Option<i64> {
        let passed = self.midnights.partition_point(|midnight| *midnight <= line) as i64;
        // With a date for the last line, days count back from that. With none, they count on from the first.
        let days = match (time.date, self.date) {
            (Some(_), _) => 0,
            _ if self.layout.first_time.is_some_and(|first| first.date.is_some()) => return None,
            (None, Some(_)) => passed - self.midnights.len() as i64,
            (None, None) => passed,
        };
        Some(clock.read(time, self.date) + days * DAY * MICROSECONDS)
    }

    fn read(&self, lines: Lines, clock: &SharedClock, deadline: &Deadline) -> io::Result<Tally> {
        let mut tally = Tally::default();
        let ranges = lines.clip(self.ranges);
        let one_in = 1 + ranges.iter().map(|range| range.count()).sum::<u64>() / ROUTINE_SAMPLES;
        // By a hash, since hosts often take turns, and every nth line could be of one alone.
        let is_sampled = |line: u64| xxh3_64(&line.to_le_bytes()).is_multiple_of(one_in);
        let stopped_at = crate::each_record(self.document, self.layout, &ranges, deadline, |record| {
            let time = record.time.and_then(|time| self.place(time, record.lines.first, clock));
            let index = tally.miner.add(record);
            let group = &mut tally.miner.groups[index];
            group.occurrences.add(record, time, self.before, group.count);
            if group.level <= Level::Warning {
                group.occurrences.values.add(record, 1);
                if self.layout.has_several_hosts && !record.host.is_empty() {
                    group.occurrences.hosts.add(&record.host, 1);
                }
            } else if is_sampled(record.lines.first) {
                tally.routine.add(record, one_in);
            }
            if let Some(time) = time.filter(|_| group.level <= Level::Error) {
                tally.timeline.add(time / MICROSECONDS, record.lines);
            }
        })?;
        Ok(Tally { unread: stopped_at.map(|line| Lines::new(self.before + line, self.before + lines.last)), ..tally })
    }
}
