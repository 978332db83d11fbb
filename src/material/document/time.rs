//! The times on a document's lines. They are compared as written, whatever zone they name.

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
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Moment {
    pub date: Option<Date>,
    /// From midnight, or from the start of a recording.
    pub second: i64,
    /// How many seconds it covers: 1, 60 or a day's.
    pub length: i64,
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

    pub fn from_seconds(seconds: i64) -> Self {
        let date = if seconds < DAY { None } else { EPOCH.checked_add(jiff::SignedDuration::from_secs(seconds)).ok() };
        Self { date, second: seconds.rem_euclid(DAY), length: 1 }
    }

    /// The first time in `text`, and where it is. `year` serves for dates that have none.
    pub fn find(text: &str, year: i16) -> Option<(Self, std::ops::Range<usize>)> {
        let found = MOMENT.captures(text)?;
        Some((Self::read(&found, year)?, found.get(0)?.range()))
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
            return Some(Self { date, second: 0, length: 86_400 });
        };
        let hour = get(&[12, 16]).map_or(hour, |half| hour % 12 + if half.eq_ignore_ascii_case("p") { 12 } else { 0 });
        let minute = number(&[10, 14]).filter(|minute| *minute < 60)?;
        let second = number(&[11, 15]);
        let length = if second.is_some() { 1 } else { 60 };
        Some(Self { date, second: hour * 3600 + i64::from(minute) * 60 + i64::from(second.unwrap_or(0)), length })
    }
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
