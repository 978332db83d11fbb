//! The time that each line of a document has.

use std::io;
use std::ops::ControlFlow;
use std::sync::OnceLock;

use lazyctx_reply::{Deadline, Lines, OrLog};

use super::{Dates, KnownTimes, Mark, TimedLines, Times, json_times};
use crate::structure::Structure;
use crate::text::Text;
use crate::time::{Calendar, DAY, Days, Moment};
use crate::{Kind, time};

/// How far above a line its time is looked for. Stack traces and turns are rarely longer.
const LOOK_BACK: [u64; 3] = [0, 30, 1000];

/// So many runs of lines are first judged together.
const RUNS_AT_ONCE: usize = 64;

/// In seconds. Summer time ends with a step of an hour, and a longer one is a new day.
const LONGEST_STEP_BACK: i64 = 4000;
/// But not if the clock goes on from where it was, within so many seconds and after at most so many other times.
/// Those are durations, or another program's, unless they are many beside the day so far: a job may run at the same times daily.
const LONGEST_GAP: i64 = 60;
const MOST_STRAYS: u64 = 20;

/// A line's time, and whether its date is only that of the file's modification time.
#[derive(Debug, Clone, Copy)]
pub struct LineTime {
    pub moment: Moment,
    pub is_by_modification: bool,
}

/// Reads the time in each line of one log.
pub trait LogClock: Send + Sync {
    fn time_of(&self, line: &str) -> Option<Moment>;

    /// False if its lines give only a time of day.
    fn has_dates(&self) -> bool;

    /// Clocks with the same fingerprint read every line alike.
    fn fingerprint(&self) -> u64;
}

/// Learns where the lines of a log have their times. `None` if they have none.
pub type LearnClock = fn(&Text, Calendar) -> io::Result<Option<Box<dyn LogClock>>>;

/// All that the times of a document's lines are read from.
#[derive(Clone, Copy)]
pub struct TimeSources<'a> {
    pub text: &'a Text,
    pub structure: &'a Structure,
    pub dates: &'a Dates,
    pub known: Option<&'a dyn KnownTimes>,
    pub learn_clock: LearnClock,
}

impl TimeSources<'_> {
    fn clock(self) -> io::Result<Option<Box<dyn LogClock>>> {
        if self.dates.kind.is_output() { (self.learn_clock)(self.text, self.dates.calendar) } else { Ok(None) }
    }

    /// The clock of a log in which each time tells its date, whatever comes before it.
    pub fn clock_for_index(self) -> io::Result<Option<Box<dyn LogClock>>> {
        Ok(self.clock()?.filter(|clock| clock.has_dates() && self.dates.marks.is_empty()))
    }
}

pub struct LineTimes<'a> {
    sources: TimeSources<'a>,
    /// The lines at which the time changes, where the document is made of records. A record of JSON may have none.
    of_records: Option<Vec<Mark>>,
    /// Learning it takes a while, and where the index has the times it is often not needed.
    clock: OnceLock<Option<Box<dyn LogClock>>>,
    /// `Some` for a log that gives no dates.
    midnights: Option<Vec<u64>>,
}

impl<'a> LineTimes<'a> {
    pub(crate) fn new(sources: TimeSources<'a>, deadline: &Deadline) -> io::Result<Self> {
        let mut times = Self { sources, of_records: None, clock: OnceLock::new(), midnights: None };
        if sources.structure.has_records() {
            let mut of_records = Vec::new();
            sources.structure.each_record(|record| {
                of_records.extend(record.time.map(|time| Mark { line: record.lines.first, time: Some(time) }));
                ControlFlow::Continue(())
            })?;
            return Ok(Self { of_records: Some(of_records), ..times });
        }
        if sources.dates.kind == Kind::Json {
            return Ok(Self { of_records: json_times::marks(sources.text, sources.dates, deadline)?, ..times });
        }
        if sources.known.is_some_and(KnownTimes::is_current) {
            return Ok(times);
        }
        let clock = sources.clock()?;
        let lacks_dates = clock.as_ref().is_some_and(|clock| !clock.has_dates());
        let fingerprint = clock.as_ref().filter(|_| !lacks_dates).map(|clock| clock.fingerprint());
        times.sources.known = sources.known.filter(|known| Some(known.fingerprint()) == fingerprint);
        times.clock = clock.into();
        if lacks_dates {
            times.midnights = Some(times.find_midnights(deadline)?);
        }
        Ok(times)
    }

    fn find_midnights(&self, deadline: &Deadline) -> io::Result<Vec<u64>> {
        let mut midnights = Vec::new();
        let mut last = 0;
        // How many times the day has had, and the last time and the count of the day before.
        let mut count = 0;
        let mut day_before: Option<(i64, u64)> = None;
        self.each(deadline, |number, LineTime { moment, .. }| {
            let goes_on = |(end, earlier): &mut (i64, u64)| {
                (moment.second - *end).abs() < LONGEST_GAP && count <= MOST_STRAYS.min(*earlier / 4)
            };
            if let Some((_, earlier)) = day_before.take_if(goes_on) {
                midnights.pop();
                count = earlier;
            } else if moment.second + LONGEST_STEP_BACK < last {
                midnights.push(number);
                day_before = Some((last, std::mem::take(&mut count)));
            }
            count += 1;
            last = moment.second;
            ControlFlow::Continue(())
        })?;
        Ok(midnights)
    }

    /// In a log that gives no dates, the lines at which a new day starts.
    pub fn midnights(self) -> Vec<u64> {
        self.midnights.unwrap_or_default()
    }

    /// The time that a line is stamped with, before any date is added to it.
    fn stamp(&self, number: u64, line: &str) -> Option<Moment> {
        if self.of_records.is_some() {
            return self.record_mark(number).filter(|mark| mark.line == number)?.time;
        }
        match self.clock.get_or_init(|| self.sources.clock().or_log("learning a log's clock").flatten()) {
            Some(clock) => clock.time_of(line),
            None => self.sources.dates.read(self.sources.dates.written_time(line)?),
        }
    }

    fn record_mark(&self, number: u64) -> Option<Mark> {
        let marks = self.of_records.as_ref()?;
        marks[..marks.partition_point(|mark| mark.line <= number)].last().copied()
    }

    fn modified(&self) -> Moment {
        Moment::modified(self.sources.text.revision.state.modified)
    }

    /// The time that is written in a line, or that starts with it.
    pub fn read(&self, number: u64, line: &str) -> Option<LineTime> {
        let mark = self.sources.dates.mark_at(number);
        let undated = self.record_mark(number).filter(|mark| mark.time.is_none());
        if let Some(mark) = mark.or(undated).filter(|mark| mark.line == number) {
            return Some(self.of_mark(mark));
        }
        let moment = self.stamp(number, line)?;
        if moment.date.is_none() && self.sources.dates.has_dated_records && self.midnights.is_none() {
            return None;
        }
        let around = mark.map_or(self.sources.dates.stated, |mark| mark.time);
        let day = around.filter(|around| around.length <= DAY).and_then(|around| around.date);
        let (date, is_by_modification) = match (moment.date, &self.midnights) {
            (None, Some(midnights)) => {
                let last = Days::one(self.modified().date?).last;
                let first = day.map_or(last - midnights.len() as i64, |day| Days::one(day).first);
                let passed = midnights.partition_point(|line| *line <= number) as i64;
                (Some(time::date_of(first + passed)), day.is_none())
            }
            (date, _) => (date.or(day), false),
        };
        Some(LineTime { moment: Moment { date, ..moment }, is_by_modification })
    }

    fn of_mark(&self, mark: Mark) -> LineTime {
        LineTime { moment: mark.time.unwrap_or_else(|| self.modified()), is_by_modification: mark.time.is_none() }
    }

    /// Gives `visit` each line that has a time of its own, until it breaks.
    pub fn each(&self, deadline: &Deadline, visit: impl FnMut(u64, LineTime) -> ControlFlow<()>) -> io::Result<()> {
        self.each_in(Lines::ALL, deadline, visit).map(drop)
    }

    /// The same, except for runs of lines whose earliest and latest times `are_alike`. Of such a run, `visit` may get
    /// only those two times, both at the first line that has any.
    pub fn skim(
        &self,
        deadline: &Deadline,
        are_alike: impl Fn(Moment, Moment) -> bool,
        mut visit: impl FnMut(u64, LineTime) -> ControlFlow<()>,
    ) -> io::Result<()> {
        let mut runs = self.sources.known.into_iter().flat_map(KnownTimes::runs);
        let mut next_line = 1;
        let is_settled = |times: Times| times == Times::None || ends(times).is_some_and(|(_, [a, b])| are_alike(a, b));
        loop {
            let mut group: Vec<TimedLines> = runs.by_ref().take(RUNS_AT_ONCE).collect();
            let Some(all) = group.iter().copied().reduce(TimedLines::followed_by) else { break };
            next_line = all.start.line + u64::from(all.count);
            if is_settled(all.times) {
                group = vec![all];
            }
            for TimedLines { start, count, times } in group {
                let flow = if is_settled(times) {
                    let mut both = ends(times).into_iter().flat_map(|(lead, both)| both.map(|moment| (lead, moment)));
                    both.try_for_each(|(lead, moment)| {
                        visit(start.line + lead, LineTime { moment, is_by_modification: false })
                    })
                } else {
                    self.sources.text.remember([start]);
                    self.each_in(Lines::new(start.line, start.line + u64::from(count) - 1), deadline, &mut visit)?
                };
                if flow.is_break() {
                    return Ok(());
                }
            }
        }
        self.each_in(Lines::new(next_line, u64::MAX), deadline, visit).map(drop)
    }

    fn each_in(
        &self,
        lines: Lines,
        deadline: &Deadline,
        mut visit: impl FnMut(u64, LineTime) -> ControlFlow<()>,
    ) -> io::Result<ControlFlow<()>> {
        let mut is_late = false;
        let mut flow = ControlFlow::Continue(());
        self.sources.text.each_line(lines, |number, line| {
            is_late = number.is_multiple_of(1 << 16) && deadline.has_passed();
            if is_late {
                return ControlFlow::Break(());
            }
            flow = self.read(number, line).map_or(flow, |time| visit(number, time));
            flow
        })?;
        let cause =
            "its times could not be read within the time limit; leave out since and until, or give a smaller file";
        if is_late { Err(io::Error::other(cause)) } else { Ok(flow) }
    }

    /// The time of the last line up to `line` that has one, looking no higher than `highest`.
    pub fn at_or_above(&self, line: u64, highest: u64) -> io::Result<Option<LineTime>> {
        if let Some(mark) = self.record_mark(line) {
            return Ok(self.read(mark.line, ""));
        }
        for reach in LOOK_BACK {
            let first = line.saturating_sub(reach).max(highest);
            let text = self.sources.text.read(Lines::new(first, line))?;
            let found = (first..).zip(text.lines()).filter_map(|(number, line)| self.read(number, line)).last();
            if found.is_some() || first == highest {
                return Ok(found);
            }
        }
        Ok(self.sources.dates.mark_at(line).map(|mark| self.of_mark(mark)))
    }

    /// The zone of times that name none. A chat's view is in UTC.
    pub fn zone(&self) -> Option<i32> {
        (self.sources.dates.kind == Kind::Chat).then_some(0)
    }
}

/// How many lines come before the first time, and the earliest and latest times.
fn ends(times: Times) -> Option<(u64, [Moment; 2])> {
    let Times::Between { earliest, latest, offset, lead } = times else { return None };
    Some((lead.into(), [earliest, latest].map(|second| Moment { offset, ..Moment::from_seconds(second) })))
}
