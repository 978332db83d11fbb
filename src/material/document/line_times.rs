//! The time that each line of a document has.

use std::io;
use std::ops::ControlFlow;

use super::dated_sections::Mark;
use super::dating::Dating;
use super::log::Layout;
use super::time::{self, DAY, Days, Moment};
use super::{Document, Kind};
use crate::base::deadline::Deadline;
use crate::material::tree::Lines;

/// How far above a line its time is looked for. Stack traces and turns are rarely longer.
const LOOK_BACK: [u64; 3] = [0, 30, 1000];

/// In seconds. Summer time ends with a step of an hour, and a longer one is a new day.
const LONGEST_STEP_BACK: i64 = 4000;

/// A line's time, and whether its date is only that of the file's modification time.
#[derive(Debug, Clone, Copy)]
pub struct LineTime {
    pub moment: Moment,
    pub is_by_modification: bool,
}

pub struct LineTimes<'a> {
    document: &'a Document,
    dating: &'a Dating,
    layout: Option<Layout>,
    /// In a log that gives no dates, the lines at which a new day starts.
    midnights: Option<Vec<u64>>,
}

impl<'a> LineTimes<'a> {
    pub fn of(document: &'a Document, deadline: &Deadline) -> io::Result<Self> {
        let layout = document.kind.is_output().then(|| Layout::of(document)).transpose()?;
        let layout = layout.filter(|layout| layout.has_times);
        let lacks_dates = layout.as_ref().and_then(|layout| layout.first_time).is_some_and(|time| time.date.is_none());
        let mut times = Self { document, dating: document.dating(), layout, midnights: None };
        if lacks_dates {
            let mut midnights = Vec::new();
            let mut last = 0;
            times.each(deadline, |number, LineTime { moment, .. }| {
                if moment.second + LONGEST_STEP_BACK < std::mem::replace(&mut last, moment.second) {
                    midnights.push(number);
                }
                ControlFlow::Continue(())
            })?;
            times.midnights = Some(midnights);
        }
        Ok(times)
    }

    /// The time that is written in a line, or that starts with it.
    pub fn read(&self, number: u64, line: &str) -> Option<LineTime> {
        let mark = self.dating.mark_at(number);
        if let Some(mark) = mark.filter(|mark| mark.line == number) {
            return Some(self.of_mark(mark));
        }
        let moment = match &self.layout {
            Some(layout) => layout.read(line).time?,
            None => self.dating.read(self.dating.written_time(self.document.kind, line)?)?,
        };
        if moment.date.is_none() && self.dating.has_dated_records && self.midnights.is_none() {
            return None;
        }
        let around = mark.map_or(self.document.stated.moment, |mark| mark.time);
        let day = around.filter(|around| around.length <= DAY).and_then(|around| around.date);
        let (date, is_by_modification) = match (moment.date, &self.midnights) {
            (None, Some(midnights)) => {
                let last = Days::one(self.document.modified().date?).last;
                let first = day.map_or(last - midnights.len() as i64, |day| Days::one(day).first);
                let passed = midnights.partition_point(|line| *line <= number) as i64;
                (Some(time::date_of(first + passed)), day.is_none())
            }
            (date, _) => (date.or(day), false),
        };
        Some(LineTime { moment: Moment { date, ..moment }, is_by_modification })
    }

    fn of_mark(&self, mark: Mark) -> LineTime {
        LineTime {
            moment: mark.time.unwrap_or_else(|| self.document.modified()),
            is_by_modification: mark.time.is_none(),
        }
    }

    /// Gives `visit` each line that has a time of its own, until it breaks.
    pub fn each(&self, deadline: &Deadline, mut visit: impl FnMut(u64, LineTime) -> ControlFlow<()>) -> io::Result<()> {
        let mut is_late = false;
        self.document.each_line(Lines::ALL, |number, line| {
            is_late = number.is_multiple_of(1 << 16) && deadline.has_passed();
            if is_late {
                return ControlFlow::Break(());
            }
            self.read(number, line).map_or(ControlFlow::Continue(()), |time| visit(number, time))
        })?;
        let cause =
            "its times could not be read within the time limit; leave out since and until, or give a smaller file";
        if is_late { Err(io::Error::other(cause)) } else { Ok(()) }
    }

    /// The time of the last line up to `line` that has one, looking no higher than `highest`.
    pub fn at_or_above(&self, line: u64, highest: u64) -> io::Result<Option<LineTime>> {
        for reach in LOOK_BACK {
            let first = line.saturating_sub(reach).max(highest);
            let text = self.document.text(Lines::new(first, line))?;
            let found = (first..).zip(text.lines()).filter_map(|(number, line)| self.read(number, line)).last();
            if found.is_some() || first == highest {
                return Ok(found);
            }
        }
        Ok(self.dating.mark_at(line).map(|mark| self.of_mark(mark)))
    }

    /// The zone of times that name none. A chat's view is in UTC.
    pub fn zone(&self) -> Option<i32> {
        (self.document.kind == Kind::Chat).then_some(0)
    }
}
