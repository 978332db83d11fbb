//! Reads a log once, on all cores, and sums it up.

use std::io;
use std::ops::ControlFlow;

use jiff::civil::Date;
use rayon::prelude::*;

use super::bursts::{Burst, Timeline};
use super::kinds::Kind;
use super::occurrences::{Occurrences, Period};
use crate::base::deadline::Deadline;
use crate::material::document::log::{self, Layout, Level, Miner};
use crate::material::document::{Document, MICROSECONDS, SharedClock};
use crate::material::tree::Lines;

/// A file is shared out in at most this many pieces, of at least this many lines.
const MOST_PIECES: u64 = 8;
const SHORTEST_PIECE: u64 = 10_000;
/// A piece starts after this many lines in a row with headers, so that no stack trace is cut.
const CALM_LINES: usize = 5;

/// A log, or one of its rotations.
pub struct Source<'a> {
    pub document: &'a Document,
    pub layout: &'a Layout,
    pub ranges: &'a [Lines],
    /// How many lines the log's older files have. A summary numbers lines as if the files were joined.
    pub before: u64,
    /// For times that have none.
    pub date: Option<Date>,
}

pub struct Summary {
    pub kinds: Vec<Kind>,
    pub lines: Option<Lines>,
    pub times: Option<Period>,
    /// The largest first.
    pub bursts: Vec<Burst>,
    /// Most records name no level.
    pub is_guessed: bool,
    /// The first line that the time limit left unread.
    pub stopped_at: Option<u64>,
}

#[derive(Default)]
struct Tally {
    miner: Miner<Occurrences>,
    timeline: Timeline,
    stopped_at: Option<u64>,
}

impl Summary {
    /// `sources` are the oldest first.
    pub fn of(sources: &[Source], clock: &SharedClock, deadline: &Deadline) -> io::Result<Self> {
        let mut pieces = Vec::new();
        for source in sources {
            pieces.extend(source.pieces()?.into_iter().map(|lines| (source, lines)));
        }
        let tallies: Vec<Tally> = pieces
            .par_iter()
            .map(|(source, lines)| source.tally(*lines, clock, deadline))
            .collect::<io::Result<_>>()?;
        let mut all = Tally::default();
        for tally in tallies {
            // What was read after a gap is dropped, so that one line says where the rest starts.
            if all.stopped_at.is_none() {
                all.miner.append(tally.miner, Occurrences::append);
                all.timeline.append(tally.timeline);
                all.stopped_at = tally.stopped_at;
            }
        }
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
            stopped_at: all.stopped_at,
        })
    }

    /// Such as `2 error, 38 info`.
    pub fn counts(&self) -> String {
        let count = |level: Level| {
            let count: u64 = self.kinds.iter().filter(|kind| kind.level == level).map(|kind| kind.count).sum();
            (count > 0).then(|| format!("{count} {level}"))
        };
        let counts: Vec<String> = Level::ALL.into_iter().filter_map(count).collect();
        let guessed = if self.is_guessed { " (by wording: it names no levels)" } else { "" };
        format!("{}{guessed}", counts.join(", "))
    }
}

impl Source<'_> {
    fn pieces(&self) -> io::Result<Vec<Lines>> {
        let Some(all) = Lines::around(self.ranges) else { return Ok(Vec::new()) };
        let all = Lines::new(all.first, all.last.min(self.document.line_count()?));
        let count = (all.count() / SHORTEST_PIECE).clamp(1, MOST_PIECES);
        let mut pieces = Vec::new();
        let mut first = all.first;
        for nth in 1..count {
            let near = all.first + all.count() * nth / count;
            if let Some(start) = self.calm_line(Lines::new(near, near + SHORTEST_PIECE / 10))? {
                pieces.push(Lines::new(first, start - 1));
                first = start;
            }
        }
        pieces.push(Lines::new(first, all.last));
        Ok(pieces)
    }

    fn calm_line(&self, lines: Lines) -> io::Result<Option<u64>> {
        let mut calm = 0;
        let mut found = None;
        self.document.each_line(lines, |number, line| {
            let entry = self.layout.read(line);
            let has_header = entry.level.is_some() || (entry.time.is_some() && !log::is_in_trace(entry.message));
            calm = if has_header { calm + 1 } else { 0 };
            found = (calm >= CALM_LINES).then_some(number);
            if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        Ok(found)
    }

    fn tally(&self, lines: Lines, clock: &SharedClock, deadline: &Deadline) -> io::Result<Tally> {
        let mut tally = Tally::default();
        let stopped_at = log::each_record(self.document, self.layout, &lines.clip(self.ranges), deadline, |record| {
            let time = record.time.map(|time| clock.read(time, self.date));
            let place = tally.miner.add(record);
            let group = &mut tally.miner.groups[place];
            group.occurrences.add(record, time, self.before, group.count);
            if let Some(time) = time.filter(|_| group.level <= Level::Error) {
                tally.timeline.add(time / MICROSECONDS, record.lines);
            }
        })?;
        Ok(Tally { stopped_at: stopped_at.map(|line| self.before + line), ..tally })
    }
}
