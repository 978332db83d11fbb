//! `since` and `until`: which lines of a document fall in a window of time.

use std::io;
use std::ops::ControlFlow;

use jiff::civil::{Date, DateTime};

use super::log::Layout;
use super::time::Moment;
use super::turn::Turn;
use super::{Document, Kind};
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
    /// From an age. It is put into the zone that each document's times are in.
    Instant(jiff::Timestamp),
}

/// A window as it falls on one document.
pub struct Selection {
    /// Empty if no line is in the window.
    pub lines: Vec<Lines>,
    /// The window that was used, in words.
    pub used: String,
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
            Bound::Written(Moment { date: None, second, length }) => Some(second..second + length),
            _ => None,
        });
        // A bare time means the last day that has it, or failing that, the last day.
        let mut days = std::collections::BTreeMap::<Option<Date>, (i64, i64)>::new();
        let mut end = 0;
        let mut is_utc = false;
        each_time(document, deadline, |_, moment, line| {
            let (low, high) = days.entry(moment.date).or_insert((moment.second, moment.second));
            *low = (*low).min(moment.second);
            *high = (*high).max(moment.second);
            end = end.max(moment.second);
            is_utc = document.kind == Kind::Chat
                || ["Z ", "Z\"", "+00:00", "+0000", " UTC"].iter().any(|zone| text::head(line, 120).contains(zone))
                || line.contains(&moment.seconds().to_string());
            if first_bound.is_some() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        let spanned: Vec<Option<Date>> = days.keys().copied().collect();
        let has_it = |day: &&Option<Date>| {
            let (low, high) = days[*day];
            first_bound.as_ref().is_some_and(|time| {
                (low < time.end || **day != spanned[0]) && (high >= time.start || Some(*day) != spanned.last())
            })
        };
        let Some(&day) = spanned.iter().rev().find(has_it).or(spanned.last()) else { return Ok(None) };

        let zone = if is_utc { jiff::tz::TimeZone::UTC } else { jiff::tz::TimeZone::system() };
        let place = |bound: Bound| match bound {
            // `05:30` is past the end of a short recording as hours and minutes, so it is minutes and seconds.
            Bound::Written(Moment { date: None, second, length: 60 })
                if day == document.date && document.kind == Kind::Transcript && second > end =>
            {
                Moment { date: day, second: second / 60, length: 1 }
            }
            Bound::Written(moment) => Moment { date: moment.date.or(day), ..moment },
            Bound::Instant(instant) => {
                let time = zone.to_datetime(instant);
                Moment {
                    date: Some(time.date()),
                    second: time.duration_since(DateTime::from(time.date())).as_secs(),
                    length: 1,
                }
            }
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
        let low = since.map_or(i64::MIN, Moment::seconds);
        let high = until.map_or(i64::MAX, |until| until.seconds() + until.length);
        let mut lines = Vec::<Lines>::new();
        let mut was_inside = false;
        each_time(document, deadline, |number, moment, _| {
            let is_inside = moment.seconds() + moment.length > low && moment.seconds() < high;
            match (was_inside, is_inside, lines.last_mut()) {
                (false, true, _) => lines.push(Lines::new(number, u64::MAX)),
                (true, false, Some(last)) => last.last = number - 1,
                _ => {}
            }
            was_inside = is_inside;
            ControlFlow::Continue(())
        })?;
        let used = format!(
            "{} to {}",
            since.map_or("the start".into(), |moment| moment.to_string()),
            until.map_or("the end".into(), |moment| moment.to_string())
        );
        Ok(Some(Selection { lines, used }))
    }
}

impl Bound {
    fn read(typed: &str) -> Result<Self> {
        let now = jiff::ZonedDateTime::now();
        if let Some((moment, at)) = Moment::find(typed, now.year())
            && at.start == 0
            && text::rest(typed, at.end).chars().all(|c| c.is_ascii_digit() || ".,Z+-: ".contains(c))
        {
            return Ok(Self::Written(moment));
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
    mut visit: impl FnMut(u64, Moment, &str) -> ControlFlow<()>,
) -> io::Result<()> {
    let year = document.year();
    let layout = document.kind.is_output().then(|| Layout::of(document)).transpose()?.filter(|layout| layout.has_times);
    let mut counts_minutes = None;
    let mut is_late = false;
    document.each_line(Lines::ALL, |number, line| {
        is_late = number.is_multiple_of(1 << 16) && deadline.has_passed();
        let found = match document.kind {
            _ if is_late => return ControlFlow::Break(()),
            _ if let Some(layout) = &layout => layout.read(line).time.map(|time| (time, 0..0)),
            Kind::Transcript | Kind::Chat => Turn::time_of(line).and_then(|time| Moment::find(time, year)),
            _ if document.kind == Kind::Json || line.starts_with('{') => {
                Moment::find(text::head(line, 1000), year).filter(|(moment, _)| moment.date.is_some())
            }
            Kind::Log | Kind::Terminal | Kind::Csv => Moment::find(text::head(line, 120), year)
                .filter(|(moment, _)| moment.length != 60 || moment.date.is_some()),
            _ => Moment::find(text::head(line, 40), year).filter(|(_, at)| at.start <= 4),
        };
        let Some((mut moment, _)) = found else { return ControlFlow::Continue(()) };
        // A recording that starts at `0:05` counts minutes and seconds.
        if moment.date.is_none() && moment.length == 60 && *counts_minutes.get_or_insert(moment.second < 3600) {
            moment.second /= 60;
            moment.length = 1;
        }
        visit(number, Moment { date: moment.date.or(document.date), ..moment }, line)
    })?;
    if is_late {
        Err(io::Error::other(
            "its times could not be read within the time limit; leave out since and until, or give a smaller file",
        ))
    } else {
        Ok(())
    }
}
