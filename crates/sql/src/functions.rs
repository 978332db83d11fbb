//! The functions that SQLite lacks, also under the names that DuckDB and Postgres give them; and how times and levels compare.

use std::cmp::Reverse;
use std::sync::Arc;

use lazyctx_logs::Level;
use lazyctx_reply::text;
use regex::Regex;
use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::{Value, ValueRef};
use rusqlite::{Connection, Error, Result};

use crate::statement::Statement;

/// The parts of a time in ISO's spelling, each with its bytes.
const PARTS: [(&str, usize, usize); 6] =
    [("year", 0, 4), ("month", 5, 7), ("day", 8, 10), ("hour", 11, 13), ("minute", 14, 16), ("second", 17, 19)];

type Function = Arc<dyn Fn(&Context) -> Result<Option<Value>> + Send + Sync>;
type OfOneNumber = fn(f64) -> f64;

pub fn register(connection: &Connection, statement: &Statement) -> Result<()> {
    let add = |names: &str, arguments: i32, function: Function| {
        names.split(' ').try_for_each(|name| {
            let function = Arc::clone(&function);
            let is_null = |context: &Context| (0..context.len()).any(|index| context.get_raw(index) == ValueRef::Null);
            let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
            connection.create_scalar_function(name, arguments, flags, move |context| {
                if is_null(context) { Ok(None) } else { function(context) }
            })
        })
    };
    let truth = |is_true: bool| Ok(Some(Value::Integer(is_true.into())));
    add("regexp", 2, Arc::new(move |context| truth(pattern(context, 0)?.is_match(&words(context, 1)))))?;
    add(
        "regexp_matches regexp_like",
        2,
        Arc::new(move |context| truth(pattern(context, 1)?.is_match(&words(context, 0)))),
    )?;
    // To SQLite any text is greater than any number, and '90' is greater than '1200'.
    let wants_numbers = !statement.has_text(|text| text.parse::<f64>().is_ok());
    let compares =
        statement.names_any(&["max", "min", "between"]) || statement.has_token(|token| matches!(token, "<" | ">"));
    let extract = move |context: &Context| {
        Ok(extract(context)?.map(|found| if wants_numbers { as_number(found, compares) } else { Value::Text(found) }))
    };
    add("regexp_extract regexp_substr", 2, Arc::new(extract))?;
    add("regexp_extract", 3, Arc::new(extract))?;
    add("regexp_replace", 3, Arc::new(|context| replace(context, 1)))?;
    add("regexp_replace", 4, Arc::new(|context| replace(context, usize::from(!words(context, 3).contains('g')))))?;
    add("contains", 2, Arc::new(move |context| truth(words(context, 0).contains(&words(context, 1)))))?;
    add("starts_with", 2, Arc::new(move |context| truth(words(context, 0).starts_with(&words(context, 1)))))?;
    add("ends_with", 2, Arc::new(move |context| truth(words(context, 0).ends_with(&words(context, 1)))))?;
    add("len char_length", 1, Arc::new(|context| Ok(Some(Value::Integer(words(context, 0).chars().count() as i64)))))?;
    add(
        "left",
        2,
        Arc::new(|context| Ok(Some(Value::Text(words(context, 0).chars().take(count(context, 1)?).collect())))),
    )?;
    add("right", 2, Arc::new(right))?;
    add("split_part", 3, Arc::new(split_part))?;
    add("date_trunc", 2, Arc::new(truncate))?;
    add("date_part", 2, Arc::new(|context| Ok(number_in(&words(context, 1), part(context)?))))?;
    for part in PARTS {
        add(part.0, 1, Arc::new(move |context| Ok(number_in(&words(context, 0), part))))?;
    }
    let real = |number: f64| Ok(number.is_finite().then_some(Value::Real(number)));
    let of_one: [(&str, OfOneNumber); 7] = [
        ("sqrt", f64::sqrt),
        ("ln", f64::ln),
        ("log log10", f64::log10),
        ("log2", f64::log2),
        ("exp", f64::exp),
        ("floor", f64::floor),
        ("ceil ceiling", f64::ceil),
    ];
    for (names, function) in of_one {
        add(names, 1, Arc::new(move |context| real(function(number(context, 0)?))))?;
    }
    add("pow power", 2, Arc::new(move |context| real(number(context, 0)?.powf(number(context, 1)?))))?;
    add("mod", 2, Arc::new(move |context| real(number(context, 0)? % number(context, 1)?)))?;

    connection.create_collation("times", |a, b| spelling(a).cmp(spelling(b)))?;
    connection.create_collation("levels", |a, b| severity(a).cmp(&severity(b)))
}

/// A time as it is compared. It may be typed with slashes, a T or a zone, and what it leaves off is the start of its period.
fn spelling(time: &str) -> impl Iterator<Item = u8> {
    const START: &[u8] = b"0000-01-01 00:00:00.000000000";
    let bytes = time.trim_end_matches('Z').as_bytes();
    let is_dated = bytes.get(..4).is_some_and(|year| year.iter().all(u8::is_ascii_digit));
    let length =
        bytes.iter().skip(16).position(|byte| is_dated && b"+-".contains(byte)).map_or(bytes.len(), |at| 16 + at);
    let rest = START.get(length..).filter(|_| is_dated).unwrap_or_default();
    bytes[..length].iter().chain(rest).map(|byte| match byte {
        b'T' => b' ',
        b'/' => b'-',
        other => *other,
    })
}

/// What a level is compared by. Any other word comes first.
fn severity(word: &str) -> (Option<Reverse<Level>>, &str) {
    let level = Level::named(word);
    (level.map(Reverse), level.map_or(word, |level| level.name()))
}

fn words(context: &Context, index: usize) -> String {
    match context.get_raw(index) {
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes).into_owned(),
        ValueRef::Integer(number) => number.to_string(),
        ValueRef::Real(number) => number.to_string(),
        ValueRef::Null => String::new(),
    }
}

fn refused(cause: String) -> Error {
    Error::UserFunctionError(cause.into())
}

fn number(context: &Context, index: usize) -> Result<f64> {
    context.get(index).or_else(|_| {
        words(context, index)
            .parse()
            .map_err(|_| refused(format!("{} is not a number", text::quoted(&words(context, index)))))
    })
}

fn count(context: &Context, index: usize) -> Result<usize> {
    Some(number(context, index)?)
        .filter(|count| *count >= 0.0)
        .map(|count| count as usize)
        .ok_or_else(|| refused("a count cannot be negative".into()))
}

fn pattern(context: &Context, index: usize) -> Result<Arc<Regex>> {
    context.get_or_create_aux(index as i32, |_| Regex::new(&words(context, index)))
}

/// The group that is asked for, or else the first if there is one. NULL if nothing matches.
/// A number if the text is one. 1.10 may be a version, so it is 1.1 only if the query `compares`.
fn as_number(found: String, compares: bool) -> Value {
    match crate::cells::plain(&found, b'.').filter(|_| !crate::cells::is_code(&found) && !found.contains(['e', 'E'])) {
        Some(crate::batch::Value::Integer(number)) => Value::Integer(number),
        Some(crate::batch::Value::Real(number)) if compares || number.to_string() == found => Value::Real(number),
        _ => Value::Text(found),
    }
}

fn extract(context: &Context) -> Result<Option<String>> {
    let pattern = pattern(context, 1)?;
    let group = if context.len() == 3 { count(context, 2)? } else { usize::from(pattern.captures_len() > 1) };
    Ok(pattern.captures(&words(context, 0)).and_then(|groups| groups.get(group)).map(|found| found.as_str().to_owned()))
}

/// With a `limit` of 0, every match is replaced.
fn replace(context: &Context, limit: usize) -> Result<Option<Value>> {
    let with = (1..=9).fold(words(context, 2).replace('$', "$$"), |with, group| {
        with.replace(&format!("\\{group}"), &format!("${{{group}}}"))
    });
    Ok(Some(Value::Text(pattern(context, 1)?.replacen(&words(context, 0), limit, with).into_owned())))
}

fn right(context: &Context) -> Result<Option<Value>> {
    let all: Vec<char> = words(context, 0).chars().collect();
    Ok(Some(Value::Text(all[all.len().saturating_sub(count(context, 1)?)..].iter().collect())))
}

fn split_part(context: &Context) -> Result<Option<Value>> {
    let (all, mark, position) = (words(context, 0), words(context, 1), number(context, 2)?);
    let index = (position.abs() as usize).saturating_sub(1);
    let part = if position < 0.0 { all.rsplit(&mark).nth(index) } else { all.split(&mark).nth(index) };
    Ok(Some(Value::Text(part.unwrap_or_default().to_owned())))
}

fn part(context: &Context) -> Result<(&'static str, usize, usize)> {
    let name = words(context, 0);
    let part = PARTS.into_iter().find(|(own, ..)| own.eq_ignore_ascii_case(&name));
    part.ok_or_else(|| {
        refused(format!(
            "{} is not a year, month, day, hour, minute or second; for weeks use strftime('%Y-%W', x)",
            text::quoted(&name)
        ))
    })
}

fn number_in(time: &str, (_, start, end): (&str, usize, usize)) -> Option<Value> {
    crate::cells::is_iso(time)
        .then(|| time.get(start..end).map_or(Some(0), |digits| digits.parse().ok()))?
        .map(Value::Integer)
}

fn truncate(context: &Context) -> Result<Option<Value>> {
    let (time, (_, _, end)) = (words(context, 1).replace('T', " "), part(context)?);
    let kept = text::head(&time, end);
    let start = if end <= 10 { "0000-01-01" } else { "0000-01-01 00:00:00" };
    Ok(crate::cells::is_iso(&time).then(|| Value::Text(format!("{kept}{}", text::rest(start, kept.len())))))
}
