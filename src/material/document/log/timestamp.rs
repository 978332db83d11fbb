//! The timestamps that programs write. Unlike `Moment::find`, this reads at one place only, and is
//! quick enough for every line of a gigabyte.

use jiff::civil::Date;

use crate::material::document::time::{self, MONTHS, Moment};

/// Each spelling with a sample of 2026-03-09 14:05:07. `Y` is a year and `y` its last two digits,
/// `b` a month's name, `a` a day's, `m` and `d` one or two digits, `N` and `D` exactly two, `c` a
/// clock and `C` one without colons. `-` is any of `-/.`, and a space is whatever parts date and clock.
const SPELLINGS: [(&str, &str); 18] = [
    ("Y-m-d c", "2026-03-09T14:05:07.123+08:00"),
    ("b d c Y", "Mar  9 14:05:07 2026"),
    ("b d c", "Mar  9 14:05:07"),
    ("c", "14:05:07,123"),
    ("a b d c Y", "Mon Mar 09 14:05:07.123456 2026"),
    ("a b d c", "Mon Mar 09 14:05:07"),
    ("a d b Y c", "Mon, 09 Mar 2026 14:05:07 GMT"),
    ("b d Y c", "Mar 09, 2026 2:05:07 PM"),
    ("d-b-Y c", "09/Mar/2026:14:05:07 +0000"),
    ("d b Y c", "09 Mar 2026 14:05:07.123"),
    ("YND c", "20260309-14:5:7:123"),
    ("YND C", "20260309T140507Z"),
    ("yND C", "260309 140507"),
    ("y-N-D c", "26/03/09 14:05:07"),
    ("m-d-Y c", "3/9/2026 2:05:07 PM"),
    ("d-m-Y c", "09.03.2026 14:05:07"),
    ("N-D c", "03-09 14:05:07.123"),
    ("Y年m月d日 c", "2026年3月9日 14:05:07"),
];

/// The time at the very start of `text`, and its length. `year` serves for dates that have none.
pub fn read(text: &str, year: i16) -> Option<(Moment, usize)> {
    let bytes = text.as_bytes();
    let is_numeric = bytes.first()?.is_ascii_digit();
    if !is_numeric && !matches!(bytes, [b'A'..=b'W', b'a'..=b'z', b'a'..=b'z', b' ' | b',', ..]) {
        return None;
    }
    let mut likely = SPELLINGS.iter().filter(|(_, sample)| sample.as_bytes()[0].is_ascii_digit() == is_numeric);
    likely.find_map(|(spelling, _)| Scanner { bytes, at: 0 }.spelled(spelling, year)).or_else(|| unix_time(bytes))
}

/// Seconds, or thousandths of them and so on, since 1970: from 2001 to 2039, and in UTC.
fn unix_time(bytes: &[u8]) -> Option<(Moment, usize)> {
    let mut scanner = Scanner { bytes, at: 0 };
    let seconds = scanner.number(10, 10).filter(|seconds| (1_000_000_000..2_200_000_000).contains(seconds))?;
    let places = scanner.rest().iter().take_while(|byte| byte.is_ascii_digit()).count();
    if !matches!(places, 0 | 3 | 6 | 9) {
        return None;
    }
    let nanosecond =
        scanner.number(0, places)? as u32 * 10u32.pow(9 - places as u32) + scanner.fraction() * u32::from(places == 0);
    Some((Moment { nanosecond, offset: Some(0), ..Moment::from_seconds(seconds) }, scanner.at))
}

struct Scanner<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl Scanner<'_> {
    fn spelled(mut self, spelling: &str, mut year: i16) -> Option<(Moment, usize)> {
        let mut month = 0;
        let mut day = 0;
        let mut clock = Moment::default();
        for part in spelling.bytes() {
            match part {
                b'Y' => year = self.number(4, 4).filter(|year| (1970..2200).contains(year))? as i16,
                b'y' => year = 2000 + self.number(2, 2)? as i16,
                b'm' | b'N' => month = self.number(1 + usize::from(part == b'N'), 2)?,
                b'd' | b'D' => day = self.number(1 + usize::from(part == b'D'), 2)?,
                b'b' => month = self.name(&MONTHS)? + 1,
                b'a' => _ = self.name(&["mon", "tue", "wed", "thu", "fri", "sat", "sun"])?,
                b'c' | b'C' => clock = self.clock(part == b'c')?,
                // Dots put the day first.
                b'-' if spelling.starts_with('m') => self.one_of(b"-/")?,
                b'-' => self.one_of(b"-/.")?,
                b' ' => (self.skip(|byte| b" T_-:,".contains(byte)) > 0).then_some(())?,
                literal => self.one_of(&[literal])?,
            }
        }
        let date = if spelling == "c" { None } else { Some(Date::new(year, month as i8, day as i8).ok()?) };
        let is_whole = !self.rest().first().is_some_and(u8::is_ascii_digit);
        is_whole.then_some((Moment { date, ..clock }, self.at))
    }

    fn clock(&mut self, has_colons: bool) -> Option<Moment> {
        let mut parts = [0; 3];
        let after_date = self.at > 0;
        for (index, part) in parts.iter_mut().enumerate() {
            if has_colons && index > 0 {
                self.one_of(if after_date { b":." } else { b":" })?;
            }
            *part = self.number(if has_colons { 1 } else { 2 }, 2)?;
        }
        let nanosecond = self.fraction();
        if let [b' ', half @ (b'A' | b'P'), b'M', ..] = self.rest() {
            parts[0] = parts[0] % 12 + if *half == b'P' { 12 } else { 0 };
            self.at += 3;
        }
        let zone = time::zone(self.rest());
        self.at += zone.map_or(0, |(_, length)| length);
        let [hour, minute, second] = parts;
        (hour < 24 && minute < 60 && second <= 60).then_some(Moment {
            date: None,
            second: hour * 3600 + minute * 60 + second,
            length: 1,
            nanosecond,
            offset: zone.map(|(offset, _)| offset),
        })
    }

    fn fraction(&mut self) -> u32 {
        let (nanosecond, length) = time::fraction(self.rest());
        self.at += length;
        nanosecond
    }

    fn rest(&self) -> &[u8] {
        &self.bytes[self.at..]
    }

    fn skip(&mut self, is_wanted: impl Fn(&u8) -> bool) -> usize {
        let count = self.rest().iter().take_while(|byte| is_wanted(byte)).count();
        self.at += count;
        count
    }

    fn one_of(&mut self, bytes: &[u8]) -> Option<()> {
        bytes.contains(self.rest().first()?).then(|| self.at += 1)
    }

    fn number(&mut self, fewest: usize, most: usize) -> Option<i64> {
        let digits = self.rest().iter().take(most).take_while(|byte| byte.is_ascii_digit());
        let (count, value) =
            digits.fold((0, 0), |(count, value), digit| (count + 1, value * 10 + i64::from(digit - b'0')));
        self.at += count;
        (count >= fewest).then_some(value)
    }

    fn name(&mut self, names: &[&str]) -> Option<i64> {
        let start = self.rest().get(..3)?;
        let index = names.iter().position(|name| name.as_bytes()[..3].eq_ignore_ascii_case(start))?;
        self.at += 3;
        Some(index as i64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_reads_its_sample() {
        let unix = ["1773065107", "1773065107.25", "1773065107123", "1773065107123456"];
        for sample in SPELLINGS.map(|(_, sample)| sample).into_iter().chain(unix) {
            let (moment, length) = read(&format!("{sample} ready"), 2026).unwrap_or_else(|| panic!("{sample}"));
            let date = (!sample.starts_with("14:")).then_some(Date::constant(2026, 3, 9));
            assert_eq!((moment.date, moment.second, length), (date, 50_707, sample.len()), "{sample}");
        }
    }

    #[test]
    fn zones_and_fractions_give_one_instant() {
        for text in [
            "2026-03-09T14:05:07.25Z",
            "2026-03-09T22:05:07,250+08:00",
            "2026-03-09 22:05:07.250 +08",
            "2026-03-09 19:35:07.25 GMT+0530",
            "08/Mar/2026:23:05:07.25 -1500",
            "2026-03-09 14:05:07.250000000999 +0000",
            "1773065107250",
            "1773065107.25",
        ] {
            let (moment, length) = read(text, 2026).unwrap();
            assert_eq!(
                (moment.seconds_in(Some(0)), moment.nanosecond, length),
                (1_773_065_107, 250_000_000, text.len())
            );
        }
        assert_eq!(read("2026-03-09 14:05:07 -12 left", 2026).unwrap().0.offset, None);
    }

    #[test]
    fn other_numbers_are_no_times() {
        for text in ["10.2.3.4", "1.2.3", "404 123456", "2026-13-09 14:05:07", "99:05:07", "17730651071", "May be"] {
            assert_eq!(read(text, 2026), None, "{text}");
        }
    }
}
