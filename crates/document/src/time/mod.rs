//! Dates and times, in logs, transcripts, paths, arguments and queries. [`Calendar`] is the one reader of them all.

mod calendar;
mod relative;
mod series;
mod spelling;
#[cfg(test)]
mod tests;
mod zone;

use std::fmt;

use jiff::civil::Date;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub use self::relative::relative_times;
pub use self::series::Series;
pub use self::spelling::{day_named, month_named};
pub use self::zone::{zone, zone_name};

pub const DAY: i64 = 86_400;
const EPOCH: Date = Date::constant(1970, 1, 1);

/// What comes first in a date that is all numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum FirstPart {
    Month,
    Day,
    Year,
}

/// Reads dates, with defaults for what a file omits: the order of day and month, and the year.
#[derive(Debug, Clone, Copy)]
pub struct Calendar {
    /// The first that gives a real date is taken.
    orders: &'static [FirstPart],
    /// A date with no year is the last such day up to this.
    latest: Date,
    /// The file's dates have no year, so that day matters.
    lacks_years: bool,
}

/// A date, a time of day or of a recording, or both.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Moment {
    #[serde(serialize_with = "write_date", deserialize_with = "read_date")]
    pub date: Option<Date>,
    /// From midnight, or from the start of a recording.
    pub second: i64,
    /// How many seconds it covers: from 1 to a year's.
    pub length: i64,
    /// Within its second.
    pub nanosecond: u32,
    /// The zone that it names, in seconds east of UTC.
    pub offset: Option<i32>,
}

fn write_date<S: Serializer>(date: &Option<Date>, serializer: S) -> Result<S::Ok, S::Error> {
    date.map(|date| Days::one(date).first).serialize(serializer)
}

fn read_date<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Date>, D::Error> {
    Ok(Option::deserialize(deserializer)?.map(date_of))
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(days) = self.days().filter(|_| !self.has_clock()) {
            return days.fmt(f);
        }
        if let Some(date) = self.date {
            write!(f, "{date} ")?;
        }
        write!(f, "{:02}:{:02}", self.second / 3600, self.second / 60 % 60)?;
        if self.length < 60 { write!(f, ":{:02}", self.second % 60) } else { Ok(()) }
    }
}

impl Moment {
    pub fn day(date: Date) -> Self {
        Self { date: Some(date), length: DAY, ..Self::default() }
    }

    /// To the second, with no zone.
    pub fn civil(time: jiff::civil::DateTime) -> Self {
        let second = i64::from(time.hour()) * 3600 + i64::from(time.minute()) * 60 + i64::from(time.second());
        Self { second, length: 1, ..Self::day(time.date()) }
    }

    /// The whole minute that it is in.
    pub fn to_the_minute(self) -> Self {
        Self { second: self.second / 60 * 60, length: self.length.max(60), nanosecond: 0, ..self }
    }

    pub fn month_of(date: Date) -> Self {
        Self { length: DAY * i64::from(date.days_in_month()), ..Self::day(date.first_of_month()) }
    }

    pub fn year_of(date: Date) -> Self {
        Self { length: DAY * i64::from(date.days_in_year()), ..Self::day(date.first_of_year()) }
    }

    /// An instant, as a clock in `zone` showed it.
    pub fn at(instant: jiff::Timestamp, zone: &jiff::tz::TimeZone) -> Self {
        let offset = zone.to_offset(instant).seconds();
        Self { offset: Some(offset), ..Self::from_seconds(instant.as_second() + i64::from(offset)) }
    }

    /// The same time on the clock, with the offset that its zone has on that day, if the zone is known.
    pub fn in_zone(self, zone: Option<&jiff::tz::TimeZone>) -> Self {
        let offset = zone.zip(self.date).and_then(|(zone, date)| {
            let civil = date.at(0, 0, 0, 0).checked_add(jiff::SignedDuration::from_secs(self.second)).ok()?;
            Some(zone.to_offset(zone.to_timestamp(civil).ok()?).seconds())
        });
        Self { offset: offset.or(self.offset), ..self }
    }

    /// A file's modification time, on the user's clock.
    pub fn modified(nanoseconds: i64) -> Self {
        let written = jiff::Timestamp::from_nanosecond(nanoseconds.into()).unwrap_or_default();
        Self::at(written, &jiff::tz::TimeZone::system())
    }

    pub fn from_seconds(seconds: i64) -> Self {
        let date = if seconds < DAY { None } else { Some(date_of(seconds / DAY)) };
        Self { date, second: seconds.rem_euclid(DAY), length: 1, ..Self::default() }
    }

    pub fn has_clock(self) -> bool {
        self.length < DAY
    }

    /// False where [`Calendar::default`] read a date that names none.
    pub fn has_year(self) -> bool {
        self.date.is_some_and(|date| date.year() > calendar::NO_YEAR)
    }

    /// Since 1970, or with no date, since midnight.
    pub fn seconds(self) -> i64 {
        self.date.map_or(0, |date| date.duration_since(EPOCH).as_secs()) + self.second
    }

    /// What a clock in the zone `offset` showed at that instant. A time that names no zone stays as it is written.
    pub fn seconds_in(self, offset: Option<i32>) -> i64 {
        self.seconds() + offset.zip(self.offset).map_or(0, |(wanted, own)| i64::from(wanted - own))
    }

    pub fn days(self) -> Option<Days> {
        let first = Days::one(self.date?).first;
        Some(Days { first, last: first + (self.length - 1).max(0) / DAY })
    }
}

/// A run of whole days, counted from 1970.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Days {
    pub first: i64,
    pub last: i64,
}

impl Days {
    pub fn one(date: Date) -> Self {
        let day = date.duration_since(EPOCH).as_secs() / DAY;
        Self { first: day, last: day }
    }

    pub fn around(all: impl IntoIterator<Item = Self>) -> Option<Self> {
        all.into_iter().reduce(|a, b| Self { first: a.first.min(b.first), last: a.last.max(b.last) })
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.first <= other.last && other.first <= self.last
    }

    pub fn moment(self) -> Moment {
        Moment { length: (self.last + 1 - self.first) * DAY, ..Moment::day(date_of(self.first)) }
    }
}

impl fmt::Display for Days {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let first = date_of(self.first);
        match self.moment() {
            moment if moment.length == DAY => first.fmt(f),
            moment if moment == Moment::month_of(first) => write!(f, "{}-{:02}", first.year(), first.month()),
            moment if moment == Moment::year_of(first) => first.year().fmt(f),
            _ => write!(f, "{first} to {}", date_of(self.last)),
        }
    }
}

/// The date of a day that is counted from 1970.
pub fn date_of(day: i64) -> Date {
    EPOCH.saturating_add(jiff::SignedDuration::from_secs(day.saturating_mul(DAY)))
}
