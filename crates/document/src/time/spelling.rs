//! How dates and times are spelt. It parses at one offset only, and is quick enough for every line of a gigabyte.

use jiff::civil::Date;

use super::{Calendar, DAY, FirstPart, Moment, zone};

const MONTHS: [&str; 12] = [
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
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const YEARS: std::ops::Range<i64> = 1900..2200;
const SPACES: [&str; 3] = [" ", "\u{a0}", "\u{202f}"];
/// What Chinese, Japanese and Korean put before a clock time.
const MORNING: [&str; 7] = ["上午", "凌晨", "早上", "早晨", "清晨", "午前", "오전"];
const AFTERNOON: [&str; 6] = ["下午", "傍晚", "晚上", "晚间", "午後", "오후"];
const NOON: &str = "中午";
const MONTH_MARK: &str = "月";

/// Whether a spelling is a date by itself. Some are as likely to be a version or an id.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stands {
    Alone,
    BeforeClock,
}

/// Each with a sample of 2026-03-09, or of its month. The first that fits is taken.
///
/// `Y` is a year and `y` its last two digits, `b` a month's name, `m` and `d` one or two digits, `N` and `D` exactly
/// two, and `x` a number whose meaning the file's order decides. `-` is any of `-/.`, and a space may be punctuation too.
pub(super) const SPELLINGS: [(&str, Stands, &str); 19] = [
    ("Y-m-d", Stands::Alone, "2026-03-09"),
    ("b d Y", Stands::Alone, "March 9th, 2026"),
    ("d b Y", Stands::Alone, "09/Mar/2026"),
    ("Y b d", Stands::Alone, "2026 Mar 9"),
    ("b d", Stands::Alone, "Mar  9"),
    ("d-b-y", Stands::BeforeClock, "09-MAR-26"),
    ("d b", Stands::Alone, "9th of March"),
    ("x-x-Y", Stands::Alone, "09.03.2026"),
    ("x/x/x", Stands::Alone, "3/9/26"),
    ("x-x-x", Stands::BeforeClock, "09.03.26"),
    ("YND", Stands::BeforeClock, "20260309"),
    ("yND", Stands::BeforeClock, "260309"),
    ("N-D", Stands::BeforeClock, "03-09"),
    ("Y年m月d日", Stands::Alone, "2026年3月9日"),
    ("m月d日", Stands::Alone, "三月九号"),
    ("Y年m月", Stands::Alone, "2026 年 3 月"),
    ("Y-m", Stands::Alone, "2026-03"),
    ("b Y", Stands::Alone, "March 2026"),
    ("Y b", Stands::Alone, "2026 March"),
];

/// The month that a whole word names, from 1.
pub fn month_named(word: &str) -> Option<i8> {
    let mut scanner = Scanner::new(word);
    let month = match scanner.name(&MONTHS) {
        Some(index) => index + 1,
        None => {
            let month = scanner.number(1, 2).or_else(|| scanner.chinese_number())?;
            scanner.any(&["月份", "月"])?;
            month
        }
    };
    (scanner.rest().is_empty() && (1..=12).contains(&month)).then_some(month as i8)
}

/// The day of the month that is all of `text`, but for a weekday: `Mon 3rd`, `3日`.
pub fn day_named(text: &str) -> Option<i8> {
    let mut scanner = Scanner::new(text);
    scanner.attempt(Scanner::weekday);
    scanner.gap(b" ,.");
    let day = scanner.number(1, 2).or_else(|| scanner.chinese_number())?;
    scanner.any(&["st", "nd", "rd", "th", "日", "号", "號"]);
    scanner.attempt(Scanner::weekday_after_date);
    scanner.rest().is_empty().then_some(day as i8)
}

/// The date or time at the very start of `text`, and its length.
pub(super) fn read(text: &str, calendar: Calendar) -> Option<(Moment, usize)> {
    let start = Scanner::new(text);
    let mut scanner = start;
    if !scanner.rest().first()?.is_ascii_digit() {
        if scanner.attempt(Scanner::weekday).is_some() {
            scanner.gap(b" ,.");
        } else if scanner.rest()[0].is_ascii() {
            // Most words stop here.
            { scanner }.name(&MONTHS)?;
        }
    }
    let digits = scanner.digits();

    if digits == 4 && { scanner }.year().is_none() {
        return None;
    }
    let mut spellings = SPELLINGS.iter().filter(|(spelling, ..)| may_fit(spelling, scanner.rest(), digits));
    let dated = spellings.find_map(|(spelling, stands, _)| scanner.dated(spelling, *stands, calendar));
    dated.or_else(|| {
        let mut scanner = start;
        Some((scanner.clock(false)?, scanner.at))
    })
}

/// A quick test that rules out most spellings, since every number in a log is tried. `text` starts with `digits` digits.
#[inline]
fn may_fit(spelling: &str, text: &[u8], digits: usize) -> bool {
    let mark = text.get(digits);
    match spelling.as_bytes() {
        _ if text.first().is_some_and(|byte| !byte.is_ascii()) => true,
        b"YND" => digits == 8,
        b"yND" => digits == 6,
        [b'Y', ..] => digits == 4,
        [b'b', ..] => digits == 0 || text[digits..].starts_with(MONTH_MARK.as_bytes()),
        [_, b'-' | b'/', b'x' | b'D', ..] => matches!((digits, mark), (1 | 2, Some(b'-' | b'/' | b'.'))),
        [b'd', _, b'b', ..] => {
            // A month may be written `3月`.
            let mut month = text[digits..].iter().skip_while(|byte| b" -/.,".contains(byte));
            let is_named =
                month.next().is_some_and(|byte| !byte.is_ascii_digit()) || month.take(2).any(|byte| !byte.is_ascii());
            matches!(digits, 1 | 2) && is_named
        }
        _ => matches!(digits, 1 | 2) && !mark.is_some_and(|mark| mark.is_ascii_graphic()),
    }
}

/// Seconds, or thousandths of them and so on, since 1970: from 2001 to 2039, and in UTC.
pub(super) fn unix_time(text: &str) -> Option<(Moment, usize)> {
    let mut scanner = Scanner::new(text);
    let seconds = scanner.number(10, 10).filter(|seconds| (1_000_000_000..2_200_000_000).contains(seconds))?;
    let digits = scanner.digits();
    let nanosecond = match digits {
        0 => scanner.fraction(),
        3 | 6 | 9 => scanner.number(digits, digits)? as u32 * 10u32.pow(9 - digits as u32),
        _ => return None,
    };
    Some((Moment { nanosecond, offset: Some(0), ..Moment::from_seconds(seconds) }, scanner.at))
}

/// A date's parts as they are written.
#[derive(Default)]
struct Parts {
    year: Option<i64>,
    month: i64,
    day: Option<i64>,
    /// The numbers whose meaning depends on the file's order (`x`), and how many there are.
    ambiguous: [i64; 3],
    ambiguous_count: usize,
    has_dots: bool,
    /// It has a Chinese month in a Western order, as only programs write.
    needs_clock: bool,
}

fn date(year: i64, month: i64, day: i64) -> Option<Date> {
    Date::new(year as i16, month as i8, day as i8).ok()
}

impl Parts {
    fn in_order(&self, order: FirstPart) -> Option<Date> {
        let [first, second, third] = self.ambiguous;
        let year = self.year.unwrap_or(2000 + third);
        match order {
            // Nobody who writes dots puts the month first.
            FirstPart::Month => date(year, first, second).filter(|_| !self.has_dots),
            FirstPart::Day => date(year, second, first),
            FirstPart::Year => date(2000 + first, second, third).filter(|_| self.year.is_none() && first >= 10),
        }
    }

    fn moment(&self, calendar: Calendar) -> Option<Moment> {
        match (self.year, self.day) {
            _ if self.ambiguous_count > 0 => {
                calendar.orders.iter().find_map(|order| self.in_order(*order)).map(Moment::day)
            }
            (Some(year), Some(day)) => date(year, self.month, day).map(Moment::day),
            (Some(year), None) => date(year, self.month, 1).map(Moment::month_of),
            (None, day) => calendar.latest_with(self.month as i8, day? as i8).map(Moment::day),
        }
    }
}

#[derive(Clone, Copy)]
struct Scanner<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Scanner<'a> {
    fn new(text: &'a str) -> Self {
        Self { bytes: text.as_bytes(), at: 0 }
    }

    /// A date in one spelling, with any weekday and clock time after it.
    fn dated(mut self, spelling: &str, stands: Stands, calendar: Calendar) -> Option<(Moment, usize)> {
        let mut parts = self.date(spelling)?;
        let goes_on = matches!(self.rest(), [b'-' | b'/' | b'.' | b':', b'0'..=b'9', ..]);
        let clock = match parts.day.is_some() || parts.ambiguous_count > 0 {
            true => self.attempt(|scanner| scanner.clock_after_date(spelling.ends_with("ND"))),
            false => None,
        };
        let Some(clock) = clock else {
            // In `2026-03-09-2`, the last number counts that day's files.
            if stands == Stands::BeforeClock
                || parts.needs_clock
                || (goes_on && (parts.day.is_none() || parts.has_dots))
            {
                return None;
            }
            self.attempt(Self::weekday_after_date);
            return Some((parts.moment(calendar)?, self.at));
        };
        if parts.year.is_none() && spelling.bytes().any(|part| part == b'b') {
            parts.year = self.attempt(Self::year_after_clock);
        }
        Some((Moment { date: parts.moment(calendar)?.date, ..clock }, self.at))
    }

    fn date(&mut self, spelling: &str) -> Option<Parts> {
        let mut parts = Parts::default();
        let is_in_words = !self.rest().first()?.is_ascii();
        if is_in_words && spelling.is_ascii() && !spelling.starts_with('b') {
            return None;
        }
        let is_in_words = is_in_words && !spelling.is_ascii();
        for part in spelling.chars() {
            match part {
                'Y' if is_in_words => parts.year = Some(self.chinese_number().filter(|year| YEARS.contains(year))?),
                'm' if is_in_words => parts.month = self.chinese_number()?,
                'd' if is_in_words => parts.day = Some(self.chinese_number()?),
                'Y' => parts.year = Some(self.year()?),
                'y' => parts.year = Some(2000 + self.number(2, 2)?),
                'm' => parts.month = self.number(1, 2)?,
                'N' => parts.month = self.number(2, 2)?,
                'b' => match self.name(&MONTHS) {
                    Some(index) => parts.month = index + 1,
                    None => {
                        parts.month = self.number(1, 2).or_else(|| self.chinese_number())?;
                        self.any(&[MONTH_MARK])?;
                        parts.needs_clock = true;
                    }
                },
                'D' => parts.day = Some(self.number(2, 2)?),
                'd' => {
                    parts.day = Some(self.number(1, 2)?);
                    let may_be_ordinal = self.rest().first().is_some_and(u8::is_ascii_lowercase);
                    if may_be_ordinal && spelling.contains('b') && self.any(&["st", "nd", "rd", "th"]).is_some() {
                        self.any(&[" of"]);
                    }
                }
                'x' => {
                    parts.ambiguous[parts.ambiguous_count] =
                        self.number(if parts.ambiguous_count == 2 { 2 } else { 1 }, 2)?;
                    parts.ambiguous_count += 1;
                }
                '-' => parts.has_dots = self.one_of(b"-/.")? == b'.',
                '/' => {
                    self.one_of(b"/")?;
                }
                ' ' => {
                    if self.gap(b" -/.,") == 0 {
                        return None;
                    }
                }
                unit => {
                    self.gap(b" ");
                    self.any(match unit {
                        '年' => &["年", "년"],
                        '月' => &["月份", "月", "월"],
                        _ => &["日", "号", "號", "일"],
                    })?;
                    if !spelling.ends_with(unit) {
                        self.gap(b" ");
                    }
                }
            }
        }
        // `2026.3` is a number or a version.
        let is_decimal = parts.has_dots && parts.day.is_none() && parts.ambiguous_count == 0;
        (!is_decimal && (self.digits() == 0 || !spelling.is_ascii())).then_some(parts)
    }

    fn clock_after_date(&mut self, may_lack_colons: bool) -> Option<Moment> {
        self.attempt(Self::weekday_after_date);
        self.any(&[" at"]);
        self.gap(b" T_-:,");
        if !may_lack_colons || self.digits() != 6 {
            return self.clock(true);
        }
        let [hour, minute, second] = [self.number(2, 2)?, self.number(2, 2)?, self.number(2, 2)?];
        let nanosecond = self.fraction();
        let second = (hour < 24 && minute < 60 && second <= 60).then_some(hour * 3600 + minute * 60 + second)?;
        Some(Moment { date: None, second, length: 1, nanosecond, offset: self.zone() })
    }

    /// With no date before it, the first number may be a recording's minutes, and so have three digits.
    fn clock(&mut self, has_date: bool) -> Option<Moment> {
        let mut is_afternoon = self.half_before();
        let hour = self.number(1, if has_date { 2 } else { 3 })?;
        let (minute, second) = self.minute_and_second(has_date)?;
        let has_fraction = second.is_some() || (minute.is_some() && !has_date && self.rest().starts_with(b"."));
        let nanosecond = if has_fraction { self.fraction() } else { 0 };
        if is_afternoon.is_none() {
            is_afternoon = self.attempt(Self::half_after);
        }
        let hour = match is_afternoon {
            Some(is_afternoon) if hour <= 12 => hour % 12 + if is_afternoon { 12 } else { 0 },
            None if minute.is_none() => return None,
            _ => hour,
        };
        // In `10:00-10:30`, the second time is no zone.
        let may_be_range = (!has_date || second.is_none()) && self.rest().trim_ascii_start().starts_with(b"-");
        let offset = if may_be_range { None } else { self.zone() };
        let length = second.map(|_| 1).or(minute.map(|_| 60)).unwrap_or(3600);
        let (minute, second) = (minute.unwrap_or(0), second.unwrap_or(0));
        let moment = Moment { date: None, second: hour * 3600 + minute * 60 + second, length, nanosecond, offset };
        (minute < 60 && second <= 60 && (moment.second <= DAY || !has_date) && self.digits() == 0).then_some(moment)
    }

    fn minute_and_second(&mut self, has_date: bool) -> Option<(Option<i64>, Option<i64>)> {
        if self.rest().first().is_some_and(|byte| !byte.is_ascii()) && self.any(&["时", "時", "点", "點"]).is_some()
        {
            return Some((self.number_before("分"), self.number_before("秒")));
        }
        // Some loggers write dots, or no leading zeros. That is sure only with a date and with seconds.
        let (marks, fewest): (&[u8], usize) = if has_date { (b":.", 1) } else { (b":", 2) };
        let both = self.attempt(|scanner| {
            let mark = scanner.one_of(marks)?;
            let minute = scanner.number(fewest, 2)?;
            scanner.one_of(&[mark])?;
            Some((Some(minute), Some(scanner.number(fewest, 2)?)))
        });
        match both {
            None if self.one_of(b":").is_some() => Some((Some(self.number(2, 2)?), None)),
            _ => Some(both.unwrap_or_default()),
        }
    }

    fn number_before(&mut self, unit: &str) -> Option<i64> {
        self.attempt(|scanner| scanner.number(1, 2).filter(|_| scanner.any(&[unit]).is_some()))
    }

    /// Whether a word before a clock time makes it the afternoon. `None` if there is no such word.
    fn half_before(&mut self) -> Option<bool> {
        self.rest().first().filter(|byte| !byte.is_ascii())?;
        let is_noon = self.any(&[NOON]).is_some();
        let is_afternoon = is_noon || self.any(&AFTERNOON).is_some();
        if !is_afternoon {
            self.any(&MORNING)?;
        }
        self.gap(b" ");
        Some(is_afternoon && !(is_noon && matches!({ *self }.number(2, 2), Some(10 | 11))))
    }

    /// `PM`, `pm`, `p.m.` or `p. m.`, after any kind of space or none.
    fn half_after(&mut self) -> Option<bool> {
        self.any(&SPACES);
        // Java puts the Chinese word where English has these.
        if let Some(half) = self.attempt(|scanner| {
            scanner.half_before().filter(|_| scanner.digits() == 0 && scanner.bytes[scanner.at - 1] == b' ')
        }) {
            self.at -= 1;
            return Some(half);
        }
        let half = self.one_of(b"AaPp")?;
        let has_dots = self.one_of(b".").is_some();
        if has_dots {
            self.any(&SPACES);
        }
        self.one_of(b"Mm")?;
        if has_dots {
            self.one_of(b".");
        }
        (!self.rest().first().is_some_and(u8::is_ascii_alphanumeric)).then_some(half.eq_ignore_ascii_case(&b'p'))
    }

    /// As `date` prints it, perhaps after the name of a zone.
    fn year_after_clock(&mut self) -> Option<i64> {
        self.one_of(b" ")?;
        self.attempt(
            |scanner| if (3..=4).contains(&scanner.gap(b"ABCDEHIJKMNPSTWZ")) { scanner.one_of(b" ") } else { None },
        );
        self.year().filter(|_| self.digits() == 0)
    }

    fn weekday(&mut self) -> Option<()> {
        if self.rest().first()?.is_ascii() {
            return self.name(&WEEKDAYS).map(drop);
        }
        self.any(&["星期", "周", "週", "礼拜", "禮拜"])?;
        self.any(&["一", "二", "三", "四", "五", "六", "日", "天"])
    }

    fn weekday_after_date(&mut self) -> Option<()> {
        self.gap(b" ,");
        self.rest().first().filter(|byte| !byte.is_ascii_digit())?;
        if self.any(&["(", "（"]).is_none() {
            return self.weekday();
        }
        let letters = ["一", "二", "三", "四", "五", "六", "日", "月", "火", "水", "木", "金", "土"];
        self.attempt(Self::weekday).or_else(|| self.any(&letters))?;
        self.any(&[")", "）"])
    }

    /// The fraction of a second, in nanoseconds. It is 0 if there is none.
    fn fraction(&mut self) -> u32 {
        let [mark @ (b'.' | b',' | b':'), b'0'..=b'9', ..] = *self.rest() else { return 0 };
        self.at += 1;
        let digits = self.digits().min(9);
        let value = self.number(digits, digits).unwrap_or(0) as u32;
        self.at += self.digits();
        // After a colon comes a count of milliseconds, perhaps with no leading zeros.
        value * 10u32.pow(9 - if mark == b':' { digits.max(3) } else { digits } as u32)
    }

    fn zone(&mut self) -> Option<i32> {
        let (offset, length) = zone(self.rest())?;
        if self.rest().get(length).is_some_and(u8::is_ascii_alphanumeric) {
            return None;
        }
        self.at += length;
        Some(offset)
    }

    fn year(&mut self) -> Option<i64> {
        self.number(4, 4).filter(|year| YEARS.contains(year))
    }

    /// A year is spelt digit by digit, and a month or a day with 十.
    fn chinese_number(&mut self) -> Option<i64> {
        let tens = (0..4).map_while(|_| self.chinese_digit()).reduce(|value, digit| value * 10 + digit);
        if self.any(&["十"]).is_none() {
            return tens;
        }
        Some(tens.filter(|tens| *tens < 10).unwrap_or(1) * 10 + self.chinese_digit().unwrap_or(0))
    }

    fn chinese_digit(&mut self) -> Option<i64> {
        const DIGITS: [&str; 10] = ["〇", "一", "二", "三", "四", "五", "六", "七", "八", "九"];
        let digit = DIGITS.iter().position(|digit| self.any(&[digit]).is_some());
        digit.map(|digit| digit as i64).or_else(|| self.any(&["零", "○"]).map(|()| 0))
    }

    /// Moves on only if `read` succeeds.
    fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut trial = *self;
        let value = read(&mut trial)?;
        *self = trial;
        Some(value)
    }

    fn rest(&self) -> &[u8] {
        &self.bytes[self.at..]
    }

    fn digits(&self) -> usize {
        self.rest().iter().take_while(|byte| byte.is_ascii_digit()).count()
    }

    /// Skips a few of `marks`, and says how many. A space stands for any kind of space.
    fn gap(&mut self, marks: &[u8]) -> usize {
        (0..4)
            .take_while(|_| self.one_of(marks).is_some() || (marks[0] == b' ' && self.any(&SPACES[1..]).is_some()))
            .count()
    }

    fn one_of(&mut self, bytes: &[u8]) -> Option<u8> {
        let byte = *self.rest().first().filter(|byte| bytes.contains(byte))?;
        self.at += 1;
        Some(byte)
    }

    fn any(&mut self, words: &[&str]) -> Option<()> {
        let first = self.rest().first()?;
        let word =
            words.iter().find(|word| word.as_bytes()[0] == *first && self.rest().starts_with(word.as_bytes()))?;
        self.at += word.len();
        Some(())
    }

    fn number(&mut self, fewest: usize, most: usize) -> Option<i64> {
        let digits = self.rest().iter().take(most).take_while(|byte| byte.is_ascii_digit());
        let (count, value) =
            digits.fold((0, 0), |(count, value), digit| (count + 1, value * 10 + i64::from(digit - b'0')));
        self.at += count;
        (count >= fewest).then_some(value)
    }

    /// A whole word that is one of `names` or short for one, as `Sep` and `Sept` are.
    #[inline]
    fn name<const N: usize>(&mut self, names: &[&str; N]) -> Option<i64> {
        // No two names start with the same three letters, and most words are ruled out by those.
        let start = self.rest().first_chunk::<3>()?.map(|byte| byte | 0x20);
        let index = names.iter().position(|name| name.as_bytes().first_chunk() == Some(&start))?;
        let word = &self.rest()[..self.rest().iter().take(10).take_while(|byte| byte.is_ascii_alphabetic()).count()];
        names[index].as_bytes().get(..word.len()).filter(|start| start.eq_ignore_ascii_case(word))?;
        self.at += word.len();
        Some(index as i64)
    }
}
