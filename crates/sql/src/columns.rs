//! What a column holds, judged by its cells, and how a cell becomes a value.

use lazyctx_document::time::Calendar;
use lazyctx_reply::text;
use rustc_hash::FxHashMap;

use crate::batch::Value;
use crate::cells;

/// How many different values are kept to show what a column holds, and how many dates to tell the order of day and month.
const SAMPLES: usize = 4;
const DATES: usize = 400;

#[derive(Debug, Clone, PartialEq)]
pub enum Type {
    /// With the currency or unit that its cells have.
    Number(String),
    /// True and false, which are 1 and 0 to SQLite.
    Truth,
    Time,
    /// A log's, where "WARN" is "warning".
    Level,
    Text,
    /// None of the cells that were surveyed says anything, so each later one is taken by itself.
    Unknown,
}

#[derive(Debug, Clone)]
pub struct Column {
    pub name: String,
    pub kind: Type,
    /// `SELECT *` leaves it out.
    pub is_hidden: bool,
    pub samples: Vec<String>,
    /// The zone that its first time names. Times compare as text, so the others are put into it.
    pub zone: Option<i32>,
}

impl Column {
    /// Only a virtual table `can_hide` one.
    pub fn declaration(&self, can_hide: bool) -> String {
        let kind = match self.kind {
            Type::Number(_) | Type::Truth => "NUMERIC",
            Type::Time => "TEXT COLLATE times",
            Type::Level => "TEXT COLLATE levels",
            Type::Text => "TEXT",
            Type::Unknown => "",
        };
        format!("{} {}{kind}", quoted(&self.name), if self.is_hidden && can_hide { "HIDDEN " } else { "" })
    }

    /// Such as `"unit price" number 4.5`.
    pub fn described(&self) -> String {
        let kind = match &self.kind {
            Type::Number(unit) if !unit.is_empty() => &format!("number in {unit}"),
            Type::Number(_) => "number",
            Type::Truth => "1 or 0",
            Type::Time => "time",
            Type::Level | Type::Text => "text",
            Type::Unknown => "empty",
        };
        let sample = self.samples.first().filter(|_| self.kind != Type::Truth);
        format!(
            "{} ({kind}{})",
            as_typed(&self.name),
            sample.map(|sample| format!(": {}", text::shorten(sample, 28))).unwrap_or_default()
        )
    }
}

pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// A name as a query must write it.
pub fn as_typed(name: &str) -> String {
    let is_plain = name.starts_with(char::is_alphabetic) && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    if is_plain && !crate::statement::is_reserved(name) { name.to_owned() } else { quoted(name) }
}

/// What some cells of one column are.
#[derive(Default, Clone)]
pub struct Evidence {
    /// Those that are not blank.
    pub filled: u64,
    codes: u64,
    truths: u64,
    times: u64,
    /// Those that are numbers with a decimal point, and with a decimal comma.
    numbers: [u64; 2],
    /// Those that are numbers either way, but different ones, with one of them.
    pub ambiguous: Option<String>,
    units: FxHashMap<String, u64>,
    pub dates: Vec<String>,
    pub zone: Option<i32>,
    pub samples: Vec<String>,
}

impl Evidence {
    pub fn add(&mut self, cell: &str) {
        if cells::is_blank(cell) {
            return;
        }
        self.filled += 1;
        if self.samples.len() < SAMPLES && self.samples.iter().all(|sample| sample != cell) {
            self.samples.push(text::head(cell, 80).to_owned());
        }
        if cell.len() > 48 {
            return;
        }
        self.codes += u64::from(cells::is_code(cell));
        self.truths += u64::from(truth(cell).is_some());
        let by_point = cells::amount(cell, b'.');
        let is_plain = by_point.as_ref().is_some_and(|_| !cell.contains(['.', ',']));
        let by_comma = if is_plain { None } else { cells::amount(cell, b',') };
        self.numbers[0] += u64::from(by_point.is_some());
        self.numbers[1] += u64::from(by_comma.is_some() || is_plain);
        if self.ambiguous.is_none() && by_point.as_ref().zip(by_comma.as_ref()).is_some_and(|(a, b)| a.value != b.value)
        {
            self.ambiguous = Some(cell.to_owned());
        }
        if self.zone.is_none() && cell.contains(':') {
            self.zone = cells::moment(cell, Calendar::default()).and_then(|time| time.offset);
        }
        match by_point.or(by_comma) {
            Some(amount) if amount.unit.is_empty() => {}
            Some(amount) => *self.units.entry(amount.unit.to_owned()).or_default() += 1,
            None if cells::is_iso(cell) => self.times += 1,
            None if cells::moment(cell, Calendar::default()).is_some() => {
                self.times += 1;
                if self.dates.len() < DATES && self.dates.last().is_none_or(|last| last != cell) {
                    self.dates.push(cell.to_owned());
                }
            }
            None => {}
        }
    }

    /// The decimal mark that reads more of the cells, if one does.
    pub fn decimal(&self) -> Option<u8> {
        match self.numbers[0].cmp(&self.numbers[1]) {
            std::cmp::Ordering::Greater => Some(b'.'),
            std::cmp::Ordering::Less => Some(b','),
            std::cmp::Ordering::Equal => None,
        }
    }

    /// Adds the same column of another file, which may have another decimal mark.
    pub fn merge(&mut self, other: &Self) {
        self.filled += other.filled;
        self.codes += other.codes;
        self.truths += other.truths;
        self.times += other.times;
        self.zone = self.zone.or(other.zone);
        self.numbers[0] += other.numbers[0].max(other.numbers[1]);
        other.units.iter().for_each(|(unit, count)| *self.units.entry(unit.clone()).or_default() += count);
        let new: Vec<String> = other.samples.iter().filter(|sample| !self.samples.contains(sample)).cloned().collect();
        self.samples.extend(new);
        self.samples.truncate(SAMPLES);
    }

    pub fn kind(&self) -> Type {
        let unit = self.units.iter().max_by_key(|(unit, count)| (**count, unit.as_str()));
        let of_other_units = self.units.values().sum::<u64>() - unit.map_or(0, |(_, count)| *count);
        let numbers = self.numbers[0].max(self.numbers[1]).saturating_sub(of_other_units);
        // A few cells with a unit are not like the bare ones: "3万" among 12000 and 45000.
        let unit = unit.filter(|(unit, count)| {
            2 * **count > numbers || !unit.contains(char::is_alphabetic) && unit.as_str() != "%"
        });
        match self.filled {
            0 => Type::Unknown,
            filled if self.truths == filled => Type::Truth,
            filled if 10 * self.times >= 8 * filled => Type::Time,
            filled if self.codes == 0 && 3 * numbers >= 2 * filled => {
                Type::Number(unit.map(|(unit, _)| unit.clone()).unwrap_or_default())
            }
            _ => Type::Text,
        }
    }
}

fn truth(cell: &str) -> Option<bool> {
    [false, true].into_iter().find(|truth| cell.eq_ignore_ascii_case(if *truth { "true" } else { "false" }))
}

/// How one file writes a column.
#[derive(Clone, Copy)]
pub struct Spelling {
    pub decimal: u8,
    pub calendar: Calendar,
}

/// Why a cell is NULL, though it is not empty.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum LeftOut {
    Blank,
    NotANumber,
}

/// A cell's value. `scratch` holds any text that had to be written.
pub fn value<'a>(
    cell: &'a str,
    kind: &Type,
    spelling: Spelling,
    scratch: &'a mut String,
) -> Result<Value<'a>, LeftOut> {
    let as_text = Value::Text(cell.as_bytes());
    match kind {
        Type::Number(_) | Type::Unknown if cells::is_code(cell) => Ok(as_text),
        Type::Number(unit) => match cells::amount(cell, spelling.decimal) {
            Some(amount) if amount.unit.is_empty() || amount.unit == unit => Ok(amount.value),
            _ => Err(if cells::is_blank(cell) { LeftOut::Blank } else { LeftOut::NotANumber }),
        },
        _ if cell.is_empty() => Ok(Value::Null),
        Type::Text | Type::Level => Ok(as_text),
        _ if cells::is_blank(cell) => Ok(Value::Null),
        Type::Truth => Ok(truth(cell).map_or(as_text, |truth| Value::Integer(truth.into()))),
        Type::Unknown => Ok(cells::amount(cell, spelling.decimal)
            .filter(|amount| amount.unit.is_empty())
            .map_or(as_text, |amount| amount.value)),
        Type::Time => {
            scratch.clear();
            let moment = (!cells::is_iso(cell)).then(|| cells::moment(cell, spelling.calendar)).flatten();
            let is_written = moment.is_some_and(|moment| cells::write_time(moment, scratch).is_ok());
            Ok(if is_written { Value::Text(scratch.as_bytes()) } else { as_text })
        }
    }
}
