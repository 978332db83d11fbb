//! `since` and `until`: which lines of a document fall in a window of time.

use std::io;
use std::ops::ControlFlow;

use jiff::civil::Date;

use super::time::{self, Moment};
use super::{Document, Kind, LineTimes};
use crate::base::deadline::Deadline;
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::material::tree::Lines;

#[derive(Debug, Clone, Copy)]
pub struct Window {
    since: Option<Bound>,
    until: Option<Bound>,
}

#[derive(Debug, Clone, Copy)]
enum Bound {
    Written(Moment),
    /// From an age. It is put into the zone that each document's times are in, or else into the user's.
    Instant(jiff::Timestamp),
}

/// A window as it falls on one document.
pub struct Selection {
    /// Empty if no line is in the window.
    pub lines: Vec<Lines>,
    /// The window that was used, in words.
    pub used: String,
    /// The same, with the day that a bare time came to mean.
    pub settled: Window,
}

impl Window {
    /// `None` when neither is given.
    pub fn new(since: Option<&str>, until: Option<&str>) -> Result<Option<Self>> {
        let read =
            |typed: Option<&str>| typed.map(str::trim).filter(|typed| !typed.is_empty()).map(Bound::read).transpose();
        let since = read(since)?;
        let until = read(until)?;
        Ok((since.is_some() || until.is_some()).then_some(Self { since, until }))
    }

    /// `None` if the document has no times. A line with none has that of the line before it.
    pub fn select(&self, document: &Document, deadline: &Deadline) -> io::Result<Option<Selection>> {
        let first_bound = [self.since, self.until].into_iter().flatten().find_map(|bound| match bound {
            Bound::Written(bound @ Moment { date: None, .. }) => Some(bound),
            _ => None,
        });
        // A bare time means the last day that has it, or failing that, the last day.
        let mut days = std::collections::BTreeMap::<Option<Date>, (i64, i64)>::new();
        let mut end = 0;
        let mut offset = None;
        each_time(document, deadline, |_, moment| {
            offset = moment.offset.or((document.kind == Kind::Chat).then_some(0));
            let moment = match first_bound {
                Some(Moment { offset: zone @ Some(_), .. }) if moment.date.is_some() => {
                    Moment::from_seconds(moment.seconds_in(zone))
                }
                _ => moment,
            };
            let (low, high) = days.entry(moment.date).or_insert((moment.second, moment.second));
            *low = (*low).min(moment.second);
            *high = (*high).max(moment.second);
            end = end.max(moment.second);
            if first_bound.is_some() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        let spanned: Vec<Option<Date>> = days.keys().copied().collect();
        let has_it = |day: &&Option<Date>| {
            let (low, high) = days[*day];
            first_bound.as_ref().is_some_and(|time| {
                (low < time.second + time.length || **day != spanned[0])
                    && (high >= time.second || Some(*day) != spanned.last())
            })
        };
        let Some(&day) = spanned.iter().rev().find(has_it).or(spanned.last()) else { return Ok(None) };

        let zone = match offset.and_then(|offset| jiff::tz::Offset::from_seconds(offset).ok()) {
            Some(offset) => offset.to_time_zone(),
            None => jiff::tz::TimeZone::system(),
        };
        let place = |bound: Bound| match bound {
            // `05:30` is past the end of a short recording as hours and minutes, so it is minutes and seconds.
            Bound::Written(Moment { date: None, second, length: 60, .. })
                if day == document.date && document.kind == Kind::Transcript && second > end =>
            {
                Moment { date: day, second: second / 60, length: 1, ..Moment::default() }
            }
            Bound::Written(moment) => Moment { date: moment.date.or(day), ..moment },
            Bound::Instant(instant) => Moment::at(instant, &zone),
        };
        // A chat's view has minutes only, and the reply must state the window that was really used.
        let coarsen = |moment: Moment| match document.kind {
            Kind::Chat => Moment { second: moment.second / 60 * 60, length: moment.length.max(60), ..moment },
            _ => moment,
        };
        let since = self.since.map(place).map(coarsen);
        let mut until = self.until.map(place).map(coarsen);
        if [since, until].iter().flatten().any(|bound| bound.date.is_some() != day.is_some()) {
            return Ok(None);
        }
        // 23:50 to 00:10 runs over midnight.
        if let (Some(from), Some(to), Some(Bound::Written(Moment { date: None, .. }))) = (since, &mut until, self.until)
        {
            to.date = if to.second + to.length <= from.second {
                from.date.and_then(|date| date.tomorrow().ok())
            } else {
                from.date.or(to.date)
            };
        }
        let mut lines = Vec::<Lines>::new();
        let mut was_inside = false;
        each_time(document, deadline, |number, moment| {
            let moment = Moment { offset: moment.offset.or(offset), ..moment };
            let is_inside = since.is_none_or(|since| moment.seconds_in(since.offset) + moment.length > since.seconds())
                && until.is_none_or(|until| moment.seconds_in(until.offset) < until.seconds() + until.length);
            match (was_inside, is_inside, lines.last_mut()) {
                (false, true, _) => lines.push(Lines::new(number, u64::MAX)),
                (true, false, Some(last)) => last.last = number - 1,
                _ => {}
            }
            was_inside = is_inside;
            ControlFlow::Continue(())
        })?;
        let mut used = format!(
            "{} to {}",
            since.map_or("the start".into(), |moment| moment.to_string()),
            until.map_or("the end".into(), |moment| moment.to_string())
        );
        match self.typed_zone() {
            Some(zone) if offset.is_some() => used = format!("{used} {}", time::zone_name(zone)),
            Some(_) => used.push_str(" as written, since the times there name no zone"),
            None => {}
        }
        let settle = |typed: Option<Bound>, placed: Option<Moment>| match typed {
            Some(Bound::Written(_)) => placed.map(Bound::Written),
            _ => typed,
        };
        let settled = Self { since: settle(self.since, since), until: settle(self.until, until) };
        Ok(Some(Selection { lines, used, settled }))
    }

    fn typed_zone(&self) -> Option<i32> {
        [self.since, self.until].into_iter().flatten().find_map(|bound| match bound {
            Bound::Written(moment) => moment.offset,
            Bound::Instant(_) => None,
        })
    }

    /// Whether it means the same instants in every zone.
    pub fn is_absolute(&self) -> bool {
        let has_zone = |bound: Bound| !matches!(bound, Bound::Written(Moment { offset: None, .. }));
        [self.since, self.until].into_iter().flatten().all(has_zone)
    }
}

impl Bound {
    fn read(typed: &str) -> Result<Self> {
        let now = jiff::ZonedDateTime::now();
        if let Some((moment, at)) = Moment::find(typed, now.year())
            && at.start == 0
        {
            let after = text::rest(typed, at.end).as_bytes();
            let after = &after[time::fraction(after).1..];
            match time::zone(after) {
                Some((offset, length)) if length == after.len() => {
                    return Ok(Self::Written(Moment { offset: Some(offset), ..moment }));
                }
                _ if after.iter().all(|byte| byte.is_ascii_digit() || b".,Z+-: ".contains(byte)) => {
                    return Ok(Self::Written(moment));
                }
                _ => {}
            }
        }
        let age =
            typed.trim_end_matches(" ago").parse::<jiff::Span>().ok().and_then(|age| now.checked_sub(age.abs()).ok());
        age.map(|then| Self::Instant(then.timestamp())).ok_or_else(|| {
            Error::invalid(
                format!("{} is not a time", text::quoted(typed)),
                "Use a date (2026-03-09), a date and time (2026-03-09 14:05), a time (14:05) or an age (2h).",
            )
        })
    }
}

/// Gives `visit` each line that has a time of its own.
fn each_time(
    document: &Document,
    deadline: &Deadline,
    mut visit: impl FnMut(u64, Moment) -> ControlFlow<()>,
) -> io::Result<()> {
    let mut times = LineTimes::of(document)?;
    let mut is_late = false;
    document.each_line(Lines::ALL, |number, line| {
        is_late = number.is_multiple_of(1 << 16) && deadline.has_passed();
        if is_late {
            return ControlFlow::Break(());
        }
        times.read(line).map_or(ControlFlow::Continue(()), |moment| visit(number, moment))
    })?;
    if is_late {
        Err(io::Error::other(
            "its times could not be read within the time limit; leave out since and until, or give a smaller file",
        ))
    } else {
        Ok(())
    }
}
