//! `since` and `until`: which lines of a document fall in a window of time.

use std::collections::BTreeMap;
use std::io;
use std::ops::ControlFlow;

use jiff::civil::Date;
use lazyctx_reply::{Deadline, Error, Lines, Result, text};

use super::{DateSummary, LineTimes, TimeSources};
use crate::time::{Calendar, DAY, Days, Moment, Series};
use crate::{Kind, time};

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
    /// The document's dates are those of its modification time.
    pub is_by_modification: bool,
    /// What was assumed in reading its dates.
    pub doubt: Option<String>,
}

/// A window's ends, on one document's clock.
#[derive(Clone, Copy)]
struct Ends {
    since: Option<Moment>,
    until: Option<Moment>,
}

impl Ends {
    fn hold(self, moment: Moment) -> bool {
        self.since.is_none_or(|since| moment.seconds_in(since.offset) + moment.length > since.seconds())
            && self.until.is_none_or(|until| moment.seconds_in(until.offset) < until.seconds() + until.length)
    }

    fn hold_all_or_none(self, earliest: Moment, latest: Moment) -> bool {
        let is_before = !Self { until: None, ..self }.hold(latest);
        let is_after = !Self { since: None, ..self }.hold(earliest);
        is_before || is_after || (self.hold(earliest) && self.hold(latest))
    }

    fn in_words(self) -> String {
        let start = self.since.and_then(|since| end_in_words(since, |days| days.first));
        let end = self.until.and_then(|until| end_in_words(until, |days| days.last));
        format!("{} to {}", start.as_deref().unwrap_or("the start"), end.as_deref().unwrap_or("the end"))
    }
}

/// A time as it is, or else the one of its days that `day` picks.
fn end_in_words(moment: Moment, day: fn(Days) -> i64) -> Option<String> {
    if moment.has_clock() { Some(moment.to_string()) } else { Some(time::date_of(day(moment.days()?)).to_string()) }
}

/// What a first reading of a document's times shows.
#[derive(Default)]
struct Survey {
    /// The first and last second of each day.
    days: BTreeMap<Option<Date>, (i64, i64)>,
    offset: Option<i32>,
}

impl Survey {
    /// A bare time means the last day that has it, or failing that, the last day. `None` if there are no times.
    fn day_of(&self, bare: Option<Moment>) -> Option<Option<Date>> {
        let (first, last) = (*self.days.keys().next()?, *self.days.keys().next_back()?);
        let Some(time) = bare else { return Some(last) };
        let having_it = self.days.iter().rfind(|(day, (low, high))| {
            (*low < time.second + time.length || **day != first) && (*high >= time.second || **day != last)
        });
        // The first day may start after it.
        let day = having_it.or_else(|| self.days.iter().rfind(|(_, (_, high))| *high >= time.second));
        Some(day.map_or(last, |(day, _)| *day))
    }
}

impl Window {
    /// `None` when neither is given.
    pub fn new(since: Option<&str>, until: Option<&str>) -> Result<Option<Self>> {
        let read =
            |typed: Option<&str>| typed.map(str::trim).filter(|typed| !typed.is_empty()).map(Bound::read).transpose();
        let window = Self { since: read(since)?, until: read(until)? };
        if let (Some(Bound::Written(since)), Some(Bound::Written(until))) = (window.since, window.until)
            && since.date.is_some()
            && until.date.is_some()
            && !(Ends { since: Some(since), until: None }).hold(until)
        {
            return Err(Error::invalid(
                format!("since ({since}) is after until ({until})"),
                "Swap them, or give their years.",
            ));
        }
        Ok((window.since.is_some() || window.until.is_some()).then_some(window))
    }

    /// For a document that is dated as a whole: by `days`, or else by its modification time. `None` if the window has no date.
    pub fn select_whole(&self, days: Option<Days>, modified: i64) -> Option<Selection> {
        let zone = jiff::tz::TimeZone::system();
        let day = self.since.map(|since| since.on(None, &zone)).and_then(|since| since.date);
        let ends = self.ends(|bound| bound.on(day, &zone));
        if [ends.since, ends.until].iter().flatten().any(|end| end.date.is_none()) {
            return None;
        }
        let is_inside = ends.hold(days.map_or_else(|| Moment::modified(modified), Days::moment));
        Some(Selection {
            lines: Vec::from_iter(is_inside.then_some(Lines::ALL)),
            used: ends.in_words(),
            settled: *self,
            is_by_modification: days.is_none(),
            doubt: None,
        })
    }

    /// What the dates in the index settle, with no need to open the document.
    pub fn select_by(&self, dates: DateSummary, modified: i64) -> Option<Option<Selection>> {
        if dates.has_doubt {
            return None;
        } else if !dates.has_line_times {
            return Some(self.select_whole(dates.days, modified));
        }
        // Zones differ by up to a day and two hours.
        let days =
            dates.days.filter(|_| dates.is_exact).map(|days| Days { first: days.first - 2, last: days.last + 2 })?;
        self.select_whole(Some(days), modified).filter(|selection| selection.lines.is_empty()).map(Some)
    }

    /// `None` if the window is of bare times, and the document has none. A line with no time has that of the line before it.
    pub(crate) fn select(&self, sources: TimeSources, deadline: &Deadline) -> io::Result<Option<Selection>> {
        let dates = sources.dates;
        let by_line = if dates.summary.has_line_times { self.select_lines(sources, deadline)? } else { None };
        let selection = by_line.or_else(|| self.select_whole(dates.summary.days, sources.text.revision.state.modified));
        Ok(selection.map(|selection| {
            let repeating = selection.settled.select_series(&sources.structure.series, deadline);
            let lines = Lines::merge([selection.lines, repeating].concat());
            Selection { lines, doubt: dates.doubt.clone(), ..selection }
        }))
    }

    /// The records that repeat in the window. Those that there is no time to work out are taken too.
    fn select_series(&self, all: &[(Lines, Series)], deadline: &Deadline) -> Vec<Lines> {
        if all.is_empty() {
            return Vec::new();
        }
        let zone = jiff::tz::TimeZone::system();
        let ends = self.ends(|bound| bound.on(None, &zone));
        let days = Days {
            first: ends.since.and_then(Moment::days).map_or(i64::MIN, |days| days.first),
            last: ends.until.and_then(Moment::days).map_or(i64::MAX, |days| days.last),
        };
        let is_inside = |series: &Series| deadline.has_passed() || series.times_near(days).any(|time| ends.hold(time));
        all.iter().filter(|(_, series)| is_inside(series)).map(|(lines, _)| *lines).collect()
    }

    fn select_lines(&self, sources: TimeSources, deadline: &Deadline) -> io::Result<Option<Selection>> {
        let times = LineTimes::new(sources, deadline)?;
        let bare = self.written().find(|bound| bound.date.is_none());
        let survey = survey(&times, bare, deadline)?;
        let is_offset = sources.dates.is_recording;
        let Some(day) = survey.day_of(bare).filter(|_| bare.is_some() || !is_offset) else { return Ok(None) };
        let end = survey.days.values().map(|(_, high)| *high).max().unwrap_or(0);
        let offset = survey.offset;
        let zone = offset.and_then(|offset| jiff::tz::Offset::from_seconds(offset).ok());
        let zone = zone.map_or_else(jiff::tz::TimeZone::system, jiff::tz::Offset::to_time_zone);
        let ends = self.ends(|bound| match bound.on(day, &zone) {
            // `05:30` is past the end of a short recording as hours and minutes, so it is minutes and seconds.
            moment if is_offset && moment.length == 60 && moment.second > end => {
                Moment { second: moment.second / 60, length: 1, ..moment }
            }
            // A chat's view has minutes only, and the reply must state the window that was really used.
            moment if sources.dates.kind == Kind::Chat => moment.to_the_minute(),
            moment => moment,
        });
        if [ends.since, ends.until].iter().flatten().any(|end| end.date.is_some() != day.is_some()) {
            return Ok(None);
        }
        let mut lines = Vec::<Lines>::new();
        let mut was_inside = false;
        let mut is_by_modification = false;
        let zoned = |moment: Moment| Moment { offset: moment.offset.or(offset), ..moment };
        let are_alike = |earliest, latest| ends.hold_all_or_none(zoned(earliest), zoned(latest));
        times.skim(deadline, are_alike, |number, time| {
            let moment = zoned(time.moment);
            let is_inside = ends.hold(moment) && (moment.has_clock() || bare.is_none());
            is_by_modification |= time.is_by_modification && (is_inside || sources.dates.kind.is_output());
            match (was_inside, is_inside, lines.last_mut()) {
                (false, true, _) => lines.push(Lines::new(number, u64::MAX)),
                (true, false, Some(last)) => last.last = number - 1,
                _ => {}
            }
            was_inside = is_inside;
            ControlFlow::Continue(())
        })?;
        let mut used = ends.in_words();
        match self.written().find_map(|bound| bound.offset) {
            Some(zone) if offset.is_some() => used = format!("{used} {}", time::zone_name(zone)),
            Some(_) => used.push_str(" as written, since the times there name no zone"),
            None => {}
        }
        let settled = Self { since: settled(self.since, ends.since), until: settled(self.until, ends.until) };
        Ok(Some(Selection { lines, used, settled, is_by_modification, doubt: None }))
    }

    fn ends(&self, resolve: impl Fn(Bound) -> Moment) -> Ends {
        let mut ends = Ends { since: self.since.map(&resolve), until: self.until.map(&resolve) };
        // A bare end is on the day of the start, or on the next: 23:50 to 00:10 runs over midnight.
        if let (Some(from), Some(to), Some(Bound::Written(Moment { date: None, .. }))) =
            (ends.since, &mut ends.until, self.until)
        {
            let is_next_day = to.second + to.length <= from.second;
            to.date = from.date.map(|date| if is_next_day { date.tomorrow().unwrap_or(date) } else { date });
        }
        ends
    }

    fn written(&self) -> impl Iterator<Item = Moment> {
        [self.since, self.until].into_iter().flatten().filter_map(|bound| match bound {
            Bound::Written(moment) => Some(moment),
            Bound::Instant(_) => None,
        })
    }

    /// Whether it means the same instants in every zone.
    pub fn is_absolute(&self) -> bool {
        self.written().all(|bound| bound.offset.is_some())
    }
}

/// A bound that was typed as a time becomes the moment that it came to mean. An age stays an age.
fn settled(typed: Option<Bound>, meant: Option<Moment>) -> Option<Bound> {
    match typed {
        Some(Bound::Written(_)) => meant.map(Bound::Written),
        _ => typed,
    }
}

/// Only a bare time needs more than the first line that has a time.
fn survey(times: &LineTimes, bare: Option<Moment>, deadline: &Deadline) -> io::Result<Survey> {
    let mut survey = Survey::default();
    let in_typed_zone = |moment: Moment| match bare.and_then(|bare| bare.offset) {
        Some(zone) if moment.date.is_some() => Moment::from_seconds(moment.seconds_in(Some(zone))),
        _ => moment,
    };
    let are_alike = |earliest, latest| in_typed_zone(earliest).date == in_typed_zone(latest).date;
    times.skim(deadline, are_alike, |_, time| {
        if bare.is_some() && !time.moment.has_clock() {
            return ControlFlow::Continue(());
        }
        survey.offset = time.moment.offset.or(times.zone());
        let moment = in_typed_zone(time.moment);
        let (low, high) = survey.days.entry(moment.date).or_insert((moment.second, moment.second));
        *low = (*low).min(moment.second);
        *high = (*high).max(moment.second);
        if bare.is_some() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    Ok(survey)
}

impl Bound {
    fn read(typed: &str) -> Result<Self> {
        let now = jiff::ZonedDateTime::now();
        if let Some(moment) = written(typed, now.date()) {
            return Ok(Self::Written(moment));
        }
        if typed.eq_ignore_ascii_case("now") {
            return Ok(Self::Instant(now.timestamp()));
        }
        let age =
            typed.trim_end_matches(" ago").parse::<jiff::Span>().ok().and_then(|age| now.checked_sub(age.abs()).ok());
        age.map(|then| Self::Instant(then.timestamp())).ok_or_else(|| {
            Error::invalid(
                format!("{} is not a time", text::quoted(typed)),
                "Use a year, a month (2026-03), a date (2026-03-09), a time (14:05), both, yesterday or an age (2h).",
            )
        })
    }

    /// `day` serves for a bare time, and `zone` for an age.
    fn on(self, day: Option<Date>, zone: &jiff::tz::TimeZone) -> Moment {
        match self {
            Self::Written(moment) => Moment { date: moment.date.or(day), ..moment },
            Self::Instant(instant) => Moment::at(instant, zone),
        }
    }
}

/// The time that all of `typed` spells.
fn written(typed: &str, today: Date) -> Option<Moment> {
    let calendar = Calendar::up_to(today.tomorrow().ok()?);
    if let Some((day, at)) = time::relative_times(typed, today).into_iter().find(|(_, at)| at.start == 0) {
        return match text::rest(typed, at.end).trim_start_matches(" at").trim() {
            "" => Some(day),
            clock if day.length == DAY => {
                Some(Moment { date: day.date, ..written(clock, today).filter(|time| time.date.is_none())? })
            }
            _ => None,
        };
    }
    if let Ok(year @ 1900..2200) = typed.trim_end_matches('年').parse() {
        return Date::new(year, 1, 1).ok().map(Moment::year_of);
    }
    if let Some(month) = time::month_named(typed) {
        return calendar.latest_with(month, 1).map(Moment::month_of);
    }
    let Some((moment, length)) = calendar.read(typed).or_else(|| calendar.stamp(typed)) else {
        return typed.parse().ok().map(Moment::day);
    };
    let after = text::rest(typed, length).as_bytes();
    match time::zone(after) {
        Some((offset, length)) if length == after.len() => Some(Moment { offset: Some(offset), ..moment }),
        _ => after.is_empty().then_some(moment),
    }
}
