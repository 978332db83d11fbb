//! When a document is from: by its records, turns or headings, else by what it states, else by its modification time.

mod json_times;
mod known_times;
mod line_times;
mod sections;
mod shared_clock;
mod stated;
mod window;

use std::io;

use lazyctx_reply::{Lines, text};
use serde::{Deserialize, Serialize};

pub use self::known_times::{KnownTimes, TimedLines, Times};
pub(crate) use self::line_times::TimeSources;
pub use self::line_times::{LearnClock, LineTime, LineTimes, LogClock};
pub use self::sections::Mark;
pub use self::shared_clock::{MICROSECONDS, SharedClock};
pub(crate) use self::stated::Claims;
pub use self::stated::StatedDate;
pub use self::window::{Selection, Window};
use crate::structure::Structure;
use crate::structure::turn::Turn;
use crate::text::Text;
use crate::time::{Calendar, DAY, Days, Moment};
use crate::{Kind, time};

/// The bytes that are read at the start, the middle and the end.
const SAMPLE: u64 = 8 << 10;
/// At how many more offsets a file is read, when those leave the order of day and month open.
const PROBES: u64 = 200;
/// Talk whose first time is under this many seconds counts from the start of a recording.
const RECORDING_START: i64 = 3600;

/// What the index keeps of a document's dates, so that most need not be opened to be put in order.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DateSummary {
    /// `None` leaves only its modification time.
    pub days: Option<Days>,
    /// Its lines may differ in time.
    pub has_line_times: bool,
    /// Reading them took a guess, which a reply must mention.
    pub has_doubt: bool,
    /// Every line's time is within `days`, which are otherwise only those of a sample.
    pub is_exact: bool,
}

impl DateSummary {
    /// What a listing says, of a file with this modification time.
    pub fn label(self, modified: i64) -> String {
        match self.days {
            Some(days) => days.to_string(),
            None => format!("modified {}", Moment::modified(modified).date.unwrap_or_default()),
        }
    }
}

#[derive(Debug)]
pub struct Dates {
    kind: Kind,
    /// The date that it gives for itself as a whole.
    stated: Option<Moment>,
    pub calendar: Calendar,
    pub summary: DateSummary,
    /// What had to be assumed.
    pub doubt: Option<String>,
    /// The sections that have times, in order.
    pub marks: Vec<Mark>,
    /// A date at the start of a line dates that line, as in a diary, and is not the first word of some prose.
    has_dated_lines: bool,
    /// Its times with two parts are a recording's minutes and seconds.
    counts_minutes: bool,
    /// Its times count from the start of a recording.
    is_recording: bool,
    /// Its turns or records give dates, so a bare time is only something that was said.
    has_dated_records: bool,
}

impl Dates {
    /// With no date at all.
    pub(crate) fn unknown(kind: Kind) -> Self {
        Self {
            kind,
            stated: None,
            calendar: Calendar::default(),
            summary: DateSummary::default(),
            doubt: None,
            marks: Vec::new(),
            has_dated_lines: false,
            counts_minutes: false,
            is_recording: false,
            has_dated_records: false,
        }
    }

    pub(crate) fn of(kind: Kind, text: &Text, structure: &Structure, stated: &StatedDate) -> io::Result<Self> {
        let mut dates = Self { stated: stated.moment, ..Self::unknown(kind) };
        if structure.has_records() {
            dates.take_from_records(structure)?;
        } else {
            dates.read_from_text(text, structure)?;
        }
        if dates.summary.days.is_none() {
            dates.summary.days = stated.moment.and_then(Moment::days);
            dates.doubt = dates.doubt.or_else(|| stated.doubt.clone());
        }
        dates.summary.has_doubt = dates.doubt.is_some();
        Ok(dates)
    }

    fn take_from_records(&mut self, structure: &Structure) -> io::Result<()> {
        let times = structure.record_times;
        self.summary.days = times.days;
        self.summary.has_line_times = times.count > 0;
        self.summary.is_exact = times.days.is_some() && !structure.has_series();
        if structure.has_series() {
            self.doubt =
                Some("an event that repeats is dated by its first time, and since and until find it at each".into());
        }
        self.is_recording = times.days.is_none() && times.first.is_some_and(|first| first.second < RECORDING_START);
        // Each message of a mailbox is a section with its own time.
        if !self.kind.is_talk() && times.count > 1 {
            let records = structure.records()?;
            self.marks = records.iter().map(|record| Mark { line: record.lines.first, time: record.time }).collect();
        }
        Ok(())
    }

    fn read_from_text(&mut self, text: &Text, structure: &Structure) -> io::Result<()> {
        let kind = self.kind;
        let is_prose = structure.syntax.has_headings();
        let is_data = kind.is_talk() || kind.is_output() || matches!(kind, Kind::Json | Kind::Csv);
        let sample = if is_prose || is_data { text.sample(SAMPLE)? } else { String::new() };
        let mut sections = if is_prose { structure.outline(text, Lines::ALL)?.sections } else { Vec::new() };
        // In print, levels are only inferred from the type, and a few dates in a type of their own make no journal.
        for section in sections.iter_mut().filter(|_| structure.is_printed()) {
            section.level = 1;
        }
        let timed_levels = sections::timed_levels(&sections);

        let in_lines = self.find_dated_lines(&sample, is_prose && !kind.is_talk());
        let timed = sections.iter().filter(|section| timed_levels.contains(&section.level));
        let in_titles: Vec<&str> = timed.filter_map(|section| sections::time_in_title(&section.title)).collect();
        self.settle_calendar(text, &[&in_lines[..], &in_titles].concat())?;

        let of_lines = self.moments(&in_lines);
        let all = [of_lines.clone(), self.moments(&in_titles)].concat();
        self.interpret_clocks(&of_lines, &all);
        self.marks = sections::marks(&sections, &timed_levels, self.stated, |written| self.read(written));

        let is_dated_by_lines = match kind {
            // A build prints a date now and then, and the rows of a table come in any order.
            Kind::Log => all.len() * 8 > sample.lines().count(),
            Kind::Json | Kind::Csv => text.body.len() <= 3 * SAMPLE && all.len() >= 2,
            _ => kind != Kind::Terminal,
        };
        if is_dated_by_lines {
            let of_marks = self.marks.iter().filter_map(|mark| mark.time.filter(|time| time.length <= DAY));
            self.summary.days = Days::around(of_marks.chain(of_lines).filter_map(Moment::days));
        }
        self.summary.has_line_times = !all.is_empty() || !self.marks.is_empty() || (is_data && !is_prose);
        Ok(())
    }

    /// The times that a sample's lines are stamped with. In a note, they count only if many lines have one.
    fn find_dated_lines<'a>(&mut self, sample: &'a str, is_note: bool) -> Vec<&'a str> {
        self.has_dated_lines = true;
        let times = self.written_times(sample);
        if is_note {
            let lines = sample.lines().filter(|line| !line.trim().is_empty()).count();
            // In a note that has a date of its own, a few dated lines are a plan or a history.
            let share = if self.stated.is_some_and(|stated| stated.length == DAY) { 2 } else { 4 };
            self.has_dated_lines = times.len() >= 2 && times.len() * share > lines;
        }
        if self.has_dated_lines { times } else { Vec::new() }
    }

    /// Decides the order of day and month, and the year of dates that name none.
    fn settle_calendar(&mut self, text: &Text, times: &[&str]) -> io::Result<()> {
        let written = Moment::modified(text.revision.state.modified).date.unwrap_or_default();
        // A file that is named for its year or its first day may go on from there. Clocks differ by up to a day.
        let stated = self.stated.and_then(Moment::days);
        let latest = stated.map_or(Days::one(written).last + 1, |days| days.last.max(days.first + 300));
        let unsettled = Calendar::up_to(time::date_of(latest));
        (self.calendar, self.doubt) = unsettled.settle(&distinct_days(times), written);
        if self.doubt.is_some() && self.has_dated_lines && text.body.len() > 3 * SAMPLE {
            let sample = text.sample_at(PROBES, SAMPLE / 8, text.body.range.end)?;
            (self.calendar, self.doubt) = unsettled.settle(&distinct_days(&self.written_times(&sample)), written);
        }
        Ok(())
    }

    fn moments(&self, written: &[&str]) -> Vec<Moment> {
        written.iter().filter_map(|time| Some(self.calendar.read(time)?.0)).collect()
    }

    /// Decides what a time with no date means. `all` has the times of headings as well as those `of_lines`.
    fn interpret_clocks(&mut self, of_lines: &[Moment], all: &[Moment]) {
        let clocks: Vec<&Moment> = all.iter().filter(|moment| moment.date.is_none()).collect();
        // A recording may say once when it was made.
        let has_days = all.len() - clocks.len() > 1;
        let dated_lines = of_lines.iter().filter(|moment| moment.date.is_some()).count();
        self.has_dated_records = has_days && dated_lines * 2 > of_lines.len();
        self.is_recording =
            !has_days && !self.kind.is_output() && clocks.first().is_some_and(|first| first.second < RECORDING_START);
        self.counts_minutes = self.is_recording || clocks.iter().any(|clock| clock.length == 60 && clock.second >= DAY);
    }

    fn written_times<'a>(&self, text: &'a str) -> Vec<&'a str> {
        text.lines().filter_map(|line| self.written_time(line)).collect()
    }

    /// The time that a line is stamped with, wherever this kind of document puts it.
    pub fn written_time<'a>(&self, line: &'a str) -> Option<&'a str> {
        match self.kind {
            Kind::Transcript | Kind::Chat => Turn::time_of(line),
            kind if kind == Kind::Json || line.starts_with('{') => first_time(text::head(line, 1000), Moment::has_year)
                .filter(|time| !kind.is_output() || text::head(line, text::offset_of(time, line)).ends_with('"')),
            Kind::Log | Kind::Terminal | Kind::Csv => first_time(text::head(line, 120), |moment| {
                moment.length == 1 || moment.has_year() || (moment.date.is_some() && moment.has_clock())
            })
            .filter(|time| self.kind == Kind::Csv || is_in_header(time, line)),
            _ if self.has_dated_lines => {
                let line = line.trim_start_matches(['-', '*', '[', '(', '|', ' ']);
                let (moment, length) = Calendar::default().read(line)?;
                (moment.length <= DAY).then(|| text::head(line, length))
            }
            _ => None,
        }
    }

    /// A time as it is meant in this document.
    pub fn read(&self, written: &str) -> Option<Moment> {
        let (moment, _) = self.calendar.read(written)?;
        let is_minutes = self.counts_minutes && moment.date.is_none() && moment.length == 60;
        Some(if is_minutes { Moment { second: moment.second / 60, length: 1, ..moment } } else { moment })
    }

    pub fn mark_at(&self, line: u64) -> Option<Mark> {
        self.marks[..self.marks.partition_point(|mark| mark.line <= line)].last().copied()
    }
}

/// The first day or time of day in some text that `is_wanted`, as it is written.
fn first_time(line: &str, is_wanted: fn(Moment) -> bool) -> Option<&str> {
    let (_, at) = Calendar::default().all(line).find(|(moment, _)| moment.length <= DAY && is_wanted(*moment))?;
    Some(text::slice(line, at.start, at.end))
}

/// A stamp may follow a level, a user or an address. After more words it is part of what the line says.
fn is_in_header(time: &str, line: &str) -> bool {
    let before = text::head(line, text::offset_of(time, line)).split_whitespace();
    let words =
        before.map(|word| word.trim_matches([',', ':', '[', ']'])).filter(|word| word.chars().all(char::is_alphabetic));
    let count: usize =
        words.map(|word| if word.is_ascii() { word.len().min(1) } else { word.chars().count().div_ceil(2) }).sum();
    count <= if time.contains(':') { 2 } else { 1 }
}

/// One of each run of times that are on the same day.
fn distinct_days<'a>(times: &[&'a str]) -> Vec<&'a str> {
    let mut days: Vec<_> =
        times.iter().filter_map(|time| Some((Calendar::default().read(time)?.0.date?, *time))).collect();
    days.dedup_by_key(|(day, _)| *day);
    days.into_iter().map(|(_, time)| time).collect()
}
