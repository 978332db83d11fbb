//! The times on a document's lines.

use std::sync::LazyLock;

use jiff::civil::Date;
use regex::{Captures, Regex};

pub const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// A date, a time of day or of a recording, or both.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Moment {
    pub date: Option<Date>,
    /// From midnight, or from the start of a recording.
    pub second: i64,
    /// How many seconds it covers: 1, 60 or a day's.
    pub length: i64,
    /// Within its second.
    pub nanosecond: u32,
    /// The zone that it names, in seconds east of UTC.
    pub offset: Option<i32>,
}

static MOMENT: LazyLock<Regex> = LazyLock::new(|| {
    let months = "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec";
    let date = format!(
        r"((?:19|20)[0-9]{{2}})[-/.年]([0-9]{{1,2}})[-/.月]([0-9]{{1,2}})日?|(?:([0-9]{{1,2}})[/ ])?({months})[a-z]*(?:[/ ]((?:19|20)[0-9]{{2}})| +([0-9]{{1,2}})(?:, ([0-9]{{4}}))?)"
    );
    let clock = r"([0-9]{1,2}):([0-9]{2})(?::([0-9]{2}))?(?: ?([AaPp])[Mm])?";
    Regex::new(&format!("(?:{date})(?:[ T:,_]+{clock})?|{clock}")).expect("the pattern is valid")
});

pub const DAY: i64 = 86_400;
const EPOCH: Date = Date::constant(1970, 1, 1);

impl std::fmt::Display for Moment {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let clock = format!("{:02}:{:02}:{:02}", self.second / 3600, self.second / 60 % 60, self.second % 60);
        let clock = match self.length {
            DAY => "",
            60 => clock.rsplit_once(':').map_or("", |(minutes, _)| minutes),
            _ => &clock,
        };
        f.write_str(format!("{} {clock}", self.date.map(|date| date.to_string()).unwrap_or_default()).trim())
    }
}

impl Moment {
    /// Since 1970, or with no date, since midnight.
    pub fn seconds(self) -> i64 {
        self.date.map_or(0, |date| date.duration_since(EPOCH).as_secs()) + self.second
    }

    /// An instant, as a clock in `zone` showed it.
    pub fn at(instant: jiff::Timestamp, zone: &jiff::tz::TimeZone) -> Self {
        let offset = zone.to_offset(instant).seconds();
        Self { offset: Some(offset), ..Self::from_seconds(instant.as_second() + i64::from(offset)) }
    }

    /// What a clock in the zone `offset` showed at that instant. A time that names no zone stays as it is written.
    pub fn seconds_in(self, offset: Option<i32>) -> i64 {
        self.seconds() + offset.zip(self.offset).map_or(0, |(wanted, own)| i64::from(wanted - own))
    }

    pub fn from_seconds(seconds: i64) -> Self {
        let date = if seconds < DAY { None } else { EPOCH.checked_add(jiff::SignedDuration::from_secs(seconds)).ok() };
        Self { date, second: seconds.rem_euclid(DAY), length: 1, ..Self::default() }
    }

    /// The first time in `text`, and where it is. `year` serves for dates that have none.
    pub fn find(text: &str, year: i16) -> Option<(Self, std::ops::Range<usize>)> {
        let found = MOMENT.captures(text)?;
        let at = found.get(0)?.range();
        let moment = Self::read(&found, year)?;
        if moment.date.is_none() || moment.length == DAY {
            // In `10:00-10:30`, the second time is no zone.
            return Some((moment, at));
        }
        let after = &text.as_bytes()[at.end..];
        let (nanosecond, digits) = fraction(after);
        Some((Self { nanosecond, offset: zone(&after[digits..]).map(|(offset, _)| offset), ..moment }, at))
    }

    fn read(found: &Captures, year: i16) -> Option<Self> {
        let get = |groups: &[usize]| groups.iter().find_map(|group| Some(found.get(*group)?.as_str()));
        let number = |groups: &[usize]| get(groups)?.parse::<i16>().ok();
        let named = get(&[5]).and_then(|name| MONTHS.iter().position(|month| month.starts_with(&name.to_lowercase())));
        let date = match number(&[2]).or(named.map(|index| index as i16 + 1)) {
            Some(month) => {
                Some(Date::new(number(&[1, 6, 8]).unwrap_or(year), month as i8, number(&[3, 4, 7])? as i8).ok()?)
            }
            None => None,
        };
        let Some(hour) = number(&[9, 13]).map(i64::from) else {
            return Some(Self { date, length: DAY, ..Self::default() });
        };
        let hour = get(&[12, 16]).map_or(hour, |half| hour % 12 + if half.eq_ignore_ascii_case("p") { 12 } else { 0 });
        let minute = number(&[10, 14]).filter(|minute| *minute < 60)?;
        let second = number(&[11, 15]);
        let length = if second.is_some() { 1 } else { 60 };
        let second = hour * 3600 + i64::from(minute) * 60 + i64::from(second.unwrap_or(0));
        Some(Self { date, second, length, ..Self::default() })
    }
}

/// The fraction of a second at the start of `bytes`, in nanoseconds, and its length. Both are 0 if there is none.
pub fn fraction(bytes: &[u8]) -> (u32, usize) {
    let [mark @ (b'.' | b',' | b':'), rest @ ..] = bytes else { return (0, 0) };
    let digits = &rest[..rest.iter().take_while(|byte| byte.is_ascii_digit()).count()];
    let places = digits.len().min(9);
    let value = digits[..places].iter().fold(0, |value, digit| value * 10 + u32::from(digit - b'0'));
    // After a colon comes a count of milliseconds, perhaps with no leading zeros.
    let places = if *mark == b':' { places.max(3) } else { places };
    (value * 10u32.pow(9 - places as u32), if digits.is_empty() { 0 } else { digits.len() + 1 })
}

/// The zone at the start of `bytes`, in seconds east of UTC, and its length. Names such as CST have several meanings.
pub fn zone(bytes: &[u8]) -> Option<(i32, usize)> {
    let two = |tens: u8, ones: u8| i32::from(tens - b'0') * 10 + i32::from(ones - b'0');
    let space = usize::from(bytes.first() == Some(&b' '));
    match bytes[space..] {
        [b'Z', ..] if space == 0 => Some((0, 1)),
        [b'U', b'T', b'C', ..] | [b'G', b'M', b'T', ..] => {
            let (offset, length) = zone(&bytes[space + 3..]).unwrap_or((0, 0));
            Some((offset, space + 3 + length))
        }
        [sign @ (b'+' | b'-'), tens @ (b'0' | b'1'), ones @ b'0'..=b'9', ref rest @ ..] => {
            let (minutes, length) = match *rest {
                [b':', tens @ b'0'..=b'5', ones @ b'0'..=b'9', ..] => (two(tens, ones), 6),
                [tens @ b'0'..=b'5', ones @ b'0'..=b'9', ..] => (two(tens, ones), 5),
                // PostgreSQL writes ` +08`, but ` -12` is more often a number.
                _ if space == 0 || sign == b'+' => (0, 3),
                _ => return None,
            };
            let seconds = two(tens, ones) * 3600 + minutes * 60;
            Some((if sign == b'-' { -seconds } else { seconds }, space + length))
        }
        _ => None,
    }
}

/// `UTC`, or such as `+08:00`.
pub fn zone_name(offset: i32) -> String {
    let minutes = offset.abs() / 60;
    let sign = if offset < 0 { '-' } else { '+' };
    if offset == 0 { "UTC".to_owned() } else { format!("{sign}{:02}:{:02}", minutes / 60, minutes % 60) }
}

/// The date in a meeting's file name, or in a line of its opening that is not somebody's turn.
pub fn meeting_date(name: &str, opening: &str) -> Option<Date> {
    let in_name =
        name.split(|c: char| !c.is_ascii_digit()).filter(|digits| digits.len() == 8 && digits.starts_with("20"));
    let is_heading = |line: &&str| {
        line.len() < 120
            && super::turn::Turn::parse(line).is_none_or(|turn| turn.time.is_none() && turn.text.len() < 32)
    };
    let written = [name].into_iter().chain(opening.lines().filter(is_heading)).filter(|text| text.contains("20"));
    let mut dates = written.filter_map(|text| Moment::find(&text.replace('_', "-"), 0)?.0.date);
    in_name.filter_map(|digits| digits.parse().ok()).next().or_else(|| dates.find(|date| date.year() > 0))
}
