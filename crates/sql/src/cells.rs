//! What one cell says, however it was saved: nothing, a number, or a time.

use std::fmt::Write;

use lazyctx_document::structure::{self, Cell};
use lazyctx_document::time::{Calendar, DAY, Moment, month_named};
use lazyctx_reply::text;

use crate::batch::Value;

/// An `i64` holds more digits, but a longer number is an id.
const MAX_DIGITS: usize = 15;
const LONGEST_UNIT: usize = 6;
const JOINED_UNITS: [&str; 9] = ["ns", "us", "ms", "kB", "KB", "MB", "GB", "kg", "km"];

/// Whether a cell of a column of numbers or times says that it has none.
pub fn is_blank(cell: &str) -> bool {
    const WORDS: [&str; 19] = [
        "", "-", "--", "–", "—", "?", ".", "/", "n/a", "na", "n.a.", "#n/a", "nan", "null", "none", "nil", "\\n", "无",
        "暂无",
    ];
    cell.len() <= 6 && WORDS.iter().any(|word| word.eq_ignore_ascii_case(cell))
}

/// Whether a label is a word for a total, and no more.
pub fn is_total(label: &str) -> bool {
    structure::is_total(&[Cell { column: 0, text: label }])
}

/// A code with leading zeros, or a number too long to be an amount.
pub fn is_code(cell: &str) -> bool {
    let is_digits = cell.len() > 1 && cell.bytes().all(|byte| byte.is_ascii_digit());
    is_digits && (cell.starts_with('0') || cell.len() > MAX_DIGITS)
}

/// A number, and the currency or unit beside it.
#[derive(Debug, PartialEq)]
pub struct Amount<'a> {
    pub value: Value<'static>,
    pub unit: &'a str,
}

/// `decimal` is the mark before the fraction: a point or a comma.
pub fn amount(cell: &str, decimal: u8) -> Option<Amount<'_>> {
    if let Some(value) = plain(cell, decimal) {
        return Some(Amount { value, unit: "" });
    }
    if cell.contains(|c| ('（'..='９').contains(&c)) {
        let narrow =
            |c: char| char::from_u32(u32::from(c).wrapping_sub(0xFEE0)).filter(char::is_ascii_graphic).unwrap_or(c);
        let cell: String = cell.chars().map(narrow).collect();
        return amount(&cell, decimal)
            .filter(|amount| amount.unit.is_empty())
            .map(|bare| Amount { value: bare.value, unit: "" });
    }
    let is_bracketed = cell.starts_with('(') && cell.ends_with(')');
    // A sheet shows a number that its format scales or names, and then the number itself.
    if let Some((_, exact)) = cell
        .strip_suffix(')')
        .and_then(|cell| cell.rsplit_once(" ("))
        .filter(|(shown, _)| shown.ends_with(['K', 'M', '万', '亿']))
    {
        return plain(exact, b'.').map(|value| Amount { value, unit: "" });
    }
    let cell = if is_bracketed { text::slice(cell, 1, cell.len() - 1) } else { cell };
    let start = cell.bytes().position(|byte| byte.is_ascii_digit())?;
    let start = start - usize::from(start > 0 && cell.as_bytes()[start - 1] == decimal);
    let end = cell.bytes().rposition(|byte| byte.is_ascii_digit())? + 1;
    let (before, digits, after) = (text::head(cell, start), text::slice(cell, start, end), text::rest(cell, end));
    let is_negative = is_bracketed || before.contains(['-', '−', '–', '(']) || after == "-";
    let signs = ['-', '−', '–', '+', '(', ')', ' ', '\u{a0}', '\u{202f}'];
    let (currency, unit) = (before.trim_matches(signs), after.trim_matches(signs));
    let is_sign = |c: char| "$¢£¥￥".contains(c) || ('₠'..='⃀').contains(&c);
    let is_code = currency.len() == 3
        && currency.bytes().all(|byte| byte.is_ascii_uppercase())
        && month_named(currency).is_none();
    let is_currency =
        (is_code && before.ends_with(' ')) || (currency.ends_with(is_sign) && currency.chars().count() <= 3);
    // "2B" is a seat, but "2 kg" and "12ms" are amounts.
    let is_set_off = after == "-" || !after.starts_with(|c: char| c.is_ascii() && !" %$)".contains(c));
    let is_unit = (unit.chars().count() <= LONGEST_UNIT && is_set_off) || JOINED_UNITS.contains(&unit);
    if !(currency.is_empty() || (is_currency && unit.is_empty())) || !is_unit {
        return None;
    }
    let value = match plain(&without_groups(digits, decimal)?, b'.')? {
        Value::Integer(number) if is_negative => Value::Integer(-number),
        Value::Real(number) if is_negative => Value::Real(-number),
        value => value,
    };
    Some(Amount { value, unit: if unit.is_empty() { currency } else { unit } })
}

/// A number as a program writes it.
pub fn plain(cell: &str, decimal: u8) -> Option<Value<'static>> {
    let unsigned = cell.strip_prefix('-').unwrap_or(cell);
    if unsigned.len() <= 18 && !unsigned.is_empty() && unsigned.bytes().all(|byte| byte.is_ascii_digit()) {
        return cell.parse().ok().map(Value::Integer);
    }
    let is_number = decimal == b'.' && unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.');
    // A hexadecimal id may look like a power of ten.
    let is_exact = unsigned.contains('.')
        || (unsigned.contains(['e', 'E']) && (unsigned.len() < 6 || unsigned.contains(['+', '-'])));
    cell.parse().ok().filter(|number: &f64| is_number && is_exact && number.is_finite()).map(Value::Real)
}

/// Some digits without the marks between their thousands, and with a point. `None` if those marks are not where they belong.
fn without_groups(digits: &str, decimal: u8) -> Option<String> {
    let (whole, fraction) =
        digits.split_once(char::from(decimal)).map_or((digits, None), |(whole, fraction)| (whole, Some(fraction)));
    let groups: Vec<&str> =
        whole.split([if decimal == b'.' { ',' } else { '.' }, ' ', '\u{a0}', '\u{202f}', '\'', '’']).collect();
    if let [first, middle @ .., last] = groups.as_slice() {
        // India groups by two, above the first thousand.
        let is_even = middle.iter().all(|group| group.len() == 3) || middle.iter().all(|group| group.len() == 2);
        if !(1..=3).contains(&first.len()) || first.starts_with('0') || last.len() != 3 || !is_even {
            return None;
        }
    }
    Some(groups.concat() + &fraction.map(|fraction| format!(".{fraction}")).unwrap_or_default())
}

/// Whether a cell starts with a date in ISO's spelling, and so needs no other.
pub fn is_iso(cell: &str) -> bool {
    let is_digit = |index: &usize| cell.as_bytes()[*index].is_ascii_digit();
    matches!(cell.as_bytes(), [_, _, _, _, b'-', _, _, b'-', _, _] | [_, _, _, _, b'-', _, _, b'-', _, _, b' ' | b'T', _, _, b':', ..] if [0, 1, 2, 3, 5, 6, 8, 9].iter().all(is_digit))
        && !cell.ends_with(['M', 'm'])
}

/// The day, with any time, that is all of a cell.
pub fn moment(cell: &str, calendar: Calendar) -> Option<Moment> {
    let (moment, length) = calendar.read(cell)?;
    let has_year = Calendar::default().read(cell).is_some_and(|(moment, _)| moment.has_year());
    (length == cell.len() && has_year && moment.length <= DAY).then_some(moment)
}

/// The same instant in `zone`, if a time names another.
pub fn moved(time: Moment, zone: Option<i32>) -> Option<Moment> {
    let is_elsewhere = time.date.is_some() && zone.zip(time.offset).is_some_and(|(wanted, own)| wanted != own);
    is_elsewhere.then(|| Moment { nanosecond: time.nanosecond, ..Moment::from_seconds(time.seconds_in(zone)) })
}

/// Writes a cell's time as it is in `zone`, and says whether it named another. `None` if the cell can stand as it is.
///
/// No offset is written, since SQLite's functions would then give the day and hour in UTC.
pub fn write_in_zone(cell: &str, calendar: Calendar, zone: i32, out: &mut String) -> Option<bool> {
    if zone == 0 && cell.ends_with('Z') {
        return None;
    }
    out.clear();
    let time = moment(cell, calendar).filter(|time| time.offset.is_some())?;
    let elsewhere = moved(time, Some(zone));
    write_time(elsewhere.unwrap_or(time), out).ok()?;
    if is_iso(cell) {
        out.replace_range(10..11, text::slice(cell, 10, 11));
    }
    Some(elsewhere.is_some())
}

/// As SQLite's own functions write a time, with any fraction of its second.
pub fn write_time(moment: Moment, out: &mut String) -> std::fmt::Result {
    if let Some(date) = moment.date {
        write!(out, "{date}{}", if moment.has_clock() { " " } else { "" })?;
    }
    if moment.has_clock() {
        write!(out, "{:02}:{:02}:{:02}", moment.second / 3600, moment.second / 60 % 60, moment.second % 60)?;
    }
    match moment.nanosecond {
        0 => Ok(()),
        nanosecond if nanosecond % 1_000_000 == 0 => write!(out, ".{:03}", nanosecond / 1_000_000),
        nanosecond => write!(out, ".{:06}", nanosecond / 1000),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_are_read_in_any_spelling() {
        let read = |cell, decimal| {
            amount(cell, decimal).map(|Amount { value, unit }| match value {
                Value::Integer(number) => (number as f64, unit),
                Value::Real(number) => (number, unit),
                other => panic!("{other:?}"),
            })
        };
        for (cell, decimal, number, unit) in [
            ("13,500", b'.', 13_500.0, ""),
            ("13,500", b',', 13.5, ""),
            ("1.234,5", b',', 1234.5, ""),
            ("1 234,5 €", b',', 1234.5, "€"),
            ("1'234.50", b'.', 1234.5, ""),
            ("12,34,567", b'.', 1_234_567.0, ""),
            ("($1,200)", b'.', -1200.0, "$"),
            ("$(7)", b'.', -7.0, "$"),
            ("−.5", b'.', -0.5, ""),
            ("+3", b'.', 3.0, ""),
            ("40-", b'.', -40.0, ""),
            ("12.5%", b'.', 12.5, "%"),
            ("USD 9", b'.', 9.0, "USD"),
            ("１，２３４．５", b'.', 1234.5, ""),
            ("（200）", b'.', -200.0, ""),
            ("－500", b'.', -500.0, ""),
            ("12ms", b'.', 12.0, "ms"),
            ("300元", b'.', 300.0, "元"),
            ("1.5e-3", b'.', 0.0015, ""),
            ("1.2M (1234567)", b'.', 1_234_567.0, ""),
        ] {
            assert_eq!(read(cell, decimal), Some((number, unit)), "{cell}");
        }
        for cell in [
            "1,5",
            "1.2.3",
            "A123",
            "2B",
            "10-K",
            "3 to 4",
            "2026-03-09",
            "MAY 31",
            "12e4567",
            "~~9~~",
            "10.0.0.1",
            "inf",
            "<5",
            "5+",
        ] {
            assert_eq!(read(cell, b'.'), None, "{cell}");
        }
    }
}
