//! The records in JSON: the objects in its lists, each with its time and its author.

use std::io::{self, BufRead};

use lazyctx_reply::{Deadline, Lines, text};
use rustc_hash::FxHashMap;

use crate::Label;
use crate::text::json_stream::Stream;
use crate::time::{Calendar, DAY};

/// In bytes. A longer value is neither a time nor a name.
const LONGEST_FACT: usize = 80;
/// What is shown of a record beside a hit, in bytes: of one field, and of all.
const LONGEST_FIELD: usize = 160;
const MAX_FIELD_BYTES: usize = 600;
/// Deeper values belong to the record above them.
const DEEPEST: usize = 64;

/// Keys that say when a record was made, and by whom, without their case and their separators.
const TIME_KEYS: [&str; 14] = [
    "time",
    "timestamp",
    "ts",
    "date",
    "datetime",
    "created",
    "createdat",
    "createtime",
    "createdtime",
    "sent",
    "sentat",
    "时间",
    "日期",
    "创建时间",
];
const AUTHOR_KEYS: [&str; 13] = [
    "author",
    "sender",
    "sendername",
    "from",
    "speaker",
    "user",
    "username",
    "role",
    "作者",
    "发件人",
    "发送者",
    "发送人",
    "发言人",
];
const NAME_KEYS: [&str; 6] = ["name", "displayname", "login", "username", "email", "role"];

#[derive(Debug)]
pub struct JsonRecord {
    pub lines: Lines,
    /// It is one of a list, and not only a part of the document's outer layout.
    pub is_listed: bool,
    /// How many arrays and objects are around it.
    pub depth: usize,
    pub time: Option<Fact>,
    pub author: Option<Fact>,
}

#[derive(Debug)]
pub struct Fact {
    line: u64,
    pub written: String,
    /// Of several that a record has, the first with the lowest is taken.
    rank: u8,
}

/// An array or an object that is open.
struct Open {
    /// The position among the open ones of the record that it is, or is a part of.
    owner: usize,
    record: Option<JsonRecord>,
    is_in_list: bool,
    is_under_author: bool,
}

/// Gives `visit` each record as it ends, so inner ones come first. The input may start and end anywhere between lines.
pub fn each_record(
    input: &mut dyn BufRead,
    first_line: u64,
    deadline: &Deadline,
    mut visit: impl FnMut(JsonRecord),
) -> io::Result<()> {
    let mut stream = Stream::new(input);
    stream.line = first_line;
    let mut open = Vec::<Open>::new();
    let mut too_deep = 0usize;
    let (mut token, mut key) = (Vec::new(), None::<String>);
    for step in 1u64.. {
        token.clear();
        match stream.token(&mut token, LONGEST_FACT) {
            Ok(true) => {}
            // A file that is cut short still has the records before that.
            Err(error) if error.kind() != io::ErrorKind::InvalidData => return Err(error),
            _ => break,
        }
        if step.is_multiple_of(1 << 18) && deadline.has_passed() {
            return Err(io::Error::other("its records could not be read within the time limit"));
        }
        let line = stream.line;
        match token[0] {
            b',' | b':' => {}
            b'[' | b'{' if open.len() == DEEPEST => too_deep += 1,
            b']' | b'}' if too_deep > 0 => too_deep -= 1,
            b'[' | b'{' => open.push(Open::new(&open, token[0] == b'{', key.take(), line)),
            b']' | b'}' => {
                if let Some(record) = open.pop().and_then(|closed| closed.record) {
                    visit(JsonRecord { lines: Lines::new(record.lines.first, line), ..record });
                }
            }
            b'"' if stream.peek()? == Some(b':') => key = Some(String::from_utf8_lossy(&token).into_owned()),
            _ => take_field(&mut open, &key.take().unwrap_or_default(), &String::from_utf8_lossy(&token), line),
        }
    }
    for record in open.into_iter().rev().filter_map(|unclosed| unclosed.record) {
        visit(JsonRecord { lines: Lines::new(record.lines.first, stream.line), ..record });
    }
    Ok(())
}

impl Open {
    fn new(around: &[Self], is_object: bool, key: Option<String>, line: u64) -> Self {
        let outer = around.last();
        let is_in_list = outer.is_some_and(|outer| outer.is_in_list);
        // The document's one outermost value is in no list.
        let is_listed = key.is_none() && (outer.is_some() || line > 1);
        let is_record = if is_in_list { is_object && is_listed } else { is_object || (is_listed && line > 1) };
        let key = key.unwrap_or_default();
        let time = time_in(&key).map(|written| Fact { line, written: written.to_owned(), rank: 0 });
        let record = JsonRecord { lines: Lines::new(line, line), is_listed, depth: around.len(), time, author: None };
        Self {
            owner: if is_record { around.len() } else { outer.map_or(0, |outer| outer.owner) },
            record: is_record.then_some(record),
            is_in_list: is_in_list || (is_record && is_listed),
            is_under_author: is_among(&key, &AUTHOR_KEYS),
        }
    }
}

/// Notes a field that gives its record's time or author.
fn take_field(open: &mut [Open], key: &str, value: &str, line: u64) {
    let Some(&Open { owner, is_under_author, .. }) = open.last().filter(|_| value.len() < LONGEST_FACT) else { return };
    let is_own = owner + 1 == open.len();
    // The items of a record's own list, such as days on which something is due, do not date it.
    let Some(record) = open[owner].record.as_mut().filter(|_| is_own || !key.is_empty()) else { return };
    let is_time_key = is_among(key, &TIME_KEYS);
    let rank = 2 * u8::from(!is_own) + u8::from(!is_time_key);
    if record.time.as_ref().is_none_or(|time| rank < time.rank) {
        let names_a_time =
            is_time_key || ["time", "Time", "date", "Date", "_at\"", "At\""].iter().any(|word| key.contains(word));
        if let Some(written) =
            time_in(value).map(str::to_owned).or_else(|| names_a_time.then(|| numbered_time(value))?)
        {
            record.time = Some(Fact { line, written, rank });
        }
    }
    let rank = u8::from(!is_own);
    if value.starts_with('"')
        && value.contains(char::is_alphabetic)
        && record.author.as_ref().is_none_or(|author| rank < author.rank)
        && if is_own { is_among(key, &AUTHOR_KEYS) } else { is_under_author && is_among(key, &NAME_KEYS) }
    {
        record.author = Some(Fact { line, written: value.trim_matches('"').to_owned(), rank });
    }
}

/// A Unix time, also as .NET writes one, or a day's digits in a row.
fn numbered_time(value: &str) -> Option<String> {
    let bare = value.trim_matches('"');
    let digits = bare.strip_prefix("/Date(").and_then(|rest| rest.split([')', '+', '-']).next()).unwrap_or(bare);
    let day =
        (digits.len() == 8 && digits.starts_with("20")).then(|| digits.parse::<jiff::civil::Date>().ok()).flatten();
    let is_stamp = Calendar::default().stamp(digits).is_some_and(|(moment, _)| moment.has_year());
    day.map(|day| day.to_string()).or(is_stamp.then(|| digits.to_owned()))
}

fn is_among(key: &str, names: &[&str]) -> bool {
    let letters = key.bytes().filter(|byte| !b"\"_-@ ".contains(byte)).map(|byte| byte.to_ascii_lowercase());
    names.iter().any(|name| name.bytes().eq(letters.clone()))
}

/// The day or the time that is most of a string. One that some words only mention does not count.
fn time_in(string: &str) -> Option<&str> {
    if !string.starts_with('"') || string.bytes().filter(u8::is_ascii_digit).count() < 4 {
        return None;
    }
    let (moment, at) = Calendar::default().all(string).find(|(moment, _)| moment.has_year())?;
    (moment.length <= DAY && at.len() * 2 >= string.len()).then(|| text::slice(string, at.start, at.end))
}

/// Some lines of JSON, and the records in them.
#[derive(Debug)]
pub(crate) struct Neighbourhood {
    first_line: u64,
    lines: Vec<String>,
    records: Vec<JsonRecord>,
    /// How often each line comes, without its comma.
    counts: FxHashMap<String, usize>,
}

impl Neighbourhood {
    pub fn new(first_line: u64, json: &str) -> io::Result<Self> {
        let mut records = Vec::new();
        each_record(&mut json.as_bytes(), first_line, &Deadline::default(), |record| records.push(record))?;
        let lines = json.lines().map(|line| text::shorten(line.trim_end(), LONGEST_FIELD).into_owned());
        let lines: Vec<String> = lines.collect();
        let mut counts = FxHashMap::<String, usize>::default();
        for line in &lines {
            *counts.entry(line.trim_end_matches(',').to_owned()).or_default() += 1;
        }
        Ok(Self { first_line, lines, records, counts })
    }

    /// The records that have more lines than this one, from the innermost.
    fn around(&self, line: u64) -> impl Iterator<Item = &JsonRecord> {
        let holding = self.records.iter().filter(move |record| record.lines.contains(line));
        holding.filter(|record| record.lines.count() > 1 && (record.is_listed || record.time.is_some()))
    }

    /// A record with neither a time nor an author has those of the record that it is in.
    pub fn label_at(&self, line: u64) -> Option<Label> {
        let says_its_own = |record: &JsonRecord| record.lines == Lines::new(line, line) && record.time.is_some();
        if self.records.iter().any(says_its_own) {
            return None;
        }
        let record = self.around(line).find(|record| record.time.is_some() || record.author.is_some())?;
        // A Unix time is shown as a date.
        let spelt = |written: &String| match Calendar::default().stamp(written) {
            Some((moment, _)) if written.parse::<f64>().is_ok() => moment.to_string(),
            _ => written.clone(),
        };
        let (time, author) = (record.time.iter().map(|time| spelt(&time.written)), record.author.iter());
        let facts: Vec<String> = time.chain(author.map(|author| author.written.clone())).collect();
        Some(Label { lines: record.lines, text: facts.join(" ") })
    }

    /// A field says nothing if it is empty, is in the label, or is the same in nearly every record.
    pub fn fields_beside(&self, line: u64) -> Vec<(u64, String)> {
        let Some(record) = self.around(line).next() else { return Vec::new() };
        let text_of = |number: u64| self.lines.get((number - self.first_line) as usize).map_or("", String::as_str);
        let count_of = |text: &str| self.counts.get(text.trim_end_matches(',')).copied().unwrap_or(0);
        let alike = count_of(text_of(record.lines.first));
        let says_something = |number: u64| {
            let text = text_of(number);
            let value = text.split_once("\":").map_or(text, |(_, value)| value).trim_matches([' ', ',']);
            let is_everywhere = alike >= 3 && count_of(text) * 10 >= alike * 9;
            let is_in_label = [&record.time, &record.author].into_iter().flatten().any(|fact| fact.line == number);
            value != "null" && value.contains(char::is_alphanumeric) && !is_everywhere && !is_in_label
        };
        let mut room = MAX_FIELD_BYTES;
        let mut fields = Vec::new();
        for number in record.lines.first..=record.lines.last {
            let text = text_of(number);
            let names_the_next = text.ends_with(['[', '{']) && text.contains('"') && says_something(number + 1);
            if number != line && (names_the_next || says_something(number)) {
                let Some(left) = room.checked_sub(text.trim_start().len()) else { continue };
                room = left;
                fields.push((number, text.to_owned()));
            }
        }
        fields
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(json: serde_json::Value, word: &str) -> (String, Vec<String>) {
        let json = serde_json::to_string_pretty(&json).unwrap();
        let line = 1 + json.lines().position(|line| line.contains(word)).unwrap() as u64;
        let around = Neighbourhood::new(1, &json).unwrap();
        let fields = around.fields_beside(line).into_iter().map(|(_, text)| text.trim().to_owned());
        (around.label_at(line).map(|label| label.text).unwrap_or_default(), fields.collect())
    }

    #[test]
    fn a_field_has_its_own_records_time_wherever_that_stands() {
        let post = |day: u32, body: &str| {
            serde_json::json!({"body": body, "id": day, "shop": "kiln", "note": null, "due": "2030-01-01",
                "user": {"login": format!("u{day}"), "created_at": "2011-01-01"}, "created_at": format!("2026-03-0{day}")})
        };
        let posts =
            serde_json::json!({"made": "2027-01-01", "posts": [post(1, "a"), post(2, "cracked"), post(3, "c")]});
        assert_eq!(labels(posts, "cracked"), ("2026-03-02 u2".into(), vec!["\"id\": 2,".into()]));
        for (key, time) in
            [("timestamp_ms", "1772445600000"), ("made_at", "\"/Date(1772445600000)/\""), ("date", "20260302")]
        {
            let json = format!(r#"[{{"glaze": "ash", "{key}": {time}}}]"#);
            assert!(labels(serde_json::from_str(&json).unwrap(), "ash").0.starts_with("2026-03-02"), "{json}");
        }
        let by_day = serde_json::json!({"2026-03-01": {"glaze": "tin"}, "2026-03-02": {"glaze": "ash"}});
        assert_eq!(labels(by_day, "ash").0, "2026-03-02");
    }
}
