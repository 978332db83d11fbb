//! JSON and JSON Lines: a row for each item of the main list, with nested keys as `a.b`.

use std::borrow::Cow;
use std::io;
use std::sync::Arc;

use lazyctx_document::Document;
use lazyctx_reply::text;
use rustc_hash::FxHashMap;

use super::{Asked, Field, Learnt, Sink, Source, named_fields};
use crate::notes::Remark;
use crate::pieces::{Piece, Pieces};

/// SQLite allows 2,000 columns.
pub const MAX_KEYS: usize = 1000;
/// An object with this many values, all of them objects, is a list by their keys.
const FEWEST_KEYED: u64 = 3;

pub struct Json {
    /// Which of the document's lists and objects has the rows, counted from 1 as they open. 0 is the document itself.
    list: u64,
    fields: FxHashMap<String, usize>,
}

/// Each mark, string, number or word of some JSON. No string runs over a line.
fn tokens(json: &str) -> impl Iterator<Item = &str> {
    let bytes = json.as_bytes();
    let mut at = 0;
    std::iter::from_fn(move || {
        at += bytes.get(at..)?.iter().position(|byte| !byte.is_ascii_whitespace() && *byte != b',')?;
        let start = at;
        at += 1;
        if bytes[start] == b'"' {
            while let Some(stop) = bytes.get(at..).and_then(|rest| memchr::memchr3(b'"', b'\\', b'\n', rest)) {
                let is_escape = bytes[at + stop] == b'\\';
                at += stop + 1 + usize::from(is_escape);
                if !is_escape {
                    break;
                }
            }
        } else if !b"[]{}:".contains(&bytes[start]) {
            at += bytes[at..]
                .iter()
                .take_while(|byte| !byte.is_ascii_whitespace() && !b"[]{},:\"".contains(byte))
                .count();
        }
        // A key keeps its colon.
        let spaces = bytes.get(at..).unwrap_or_default().iter().take_while(|byte| **byte == b' ').count();
        if bytes[start] == b'"' && bytes.get(at + spaces) == Some(&b':') {
            at += spaces + 1;
        }
        Some(text::slice(json, start, at))
    })
}

/// A line around the JSON: a comment, a sentence or a code fence.
fn is_prose(line: &str) -> bool {
    let line = line.trim_ascii_start();
    let is_a_value = || ["true", "false", "null", "NaN", "Infinity"].iter().any(|word| line.starts_with(word));
    line.starts_with(|c: char| !c.is_ascii_digit() && !"[]{}\",:-".contains(c))
        && !line.contains(['[', '{'])
        && !is_a_value()
}

fn is_key(token: &str) -> bool {
    token.ends_with(':')
}

/// A key's or a value's own text.
fn unquoted(token: &str) -> Cow<'_, str> {
    let token = token.strip_suffix(':').map_or(token, str::trim_end);
    match token.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inner) if inner.contains('\\') => serde_json::from_str::<String>(token).map_or(inner.into(), Cow::Owned),
        Some(inner) => inner.into(),
        None if token == "null" => "".into(),
        None => token.into(),
    }
}

/// Turns one value into cells, a token at a time. A list inside it is one cell, of JSON.
#[derive(Default)]
pub struct Flattener {
    /// The keys down to the next value, and for each open object how long that was when it opened.
    path: String,
    open: Vec<usize>,
    list: String,
    list_depth: usize,
}

impl Flattener {
    /// Gives `cell` each key and value of one line of JSON.
    pub fn read(json: &str, mut cell: impl FnMut(&str, &str)) {
        let mut flattener = Self::default();
        tokens(json).find(|token| flattener.take(token, &mut cell));
    }

    /// Whether that ended the value.
    fn take(&mut self, token: &str, cell: &mut impl FnMut(&str, &str)) -> bool {
        let name = if self.open.is_empty() { "value" } else { &self.path };
        if self.list_depth > 0 || token == "[" {
            let follows_a_value = self.list_depth > 0 && !self.list.ends_with(['[', '{', ':']);
            self.list.extend([if follows_a_value && !matches!(token, "]" | "}" | ":") { "," } else { "" }, token]);
            self.list_depth =
                (self.list_depth + usize::from(matches!(token, "[" | "{"))) - usize::from(matches!(token, "]" | "}"));
            if self.list_depth == 0 {
                cell(name, &std::mem::take(&mut self.list));
            }
        } else if token == "{" {
            self.open.push(self.path.len());
        } else if token == "}" {
            self.path.truncate(self.open.pop().unwrap_or(0));
        } else if is_key(token) {
            let outer = self.open.last().copied().unwrap_or(0);
            self.path.truncate(outer);
            self.path.extend([if outer > 0 { "." } else { "" }, &unquoted(token)]);
        } else {
            cell(name, &unquoted(token));
        }
        self.open.is_empty() && self.list_depth == 0
    }
}

/// A list or an object, while the main one is looked for.
#[derive(Default)]
struct Container {
    number: u64,
    path: String,
    is_list: bool,
    items: u64,
    objects: u64,
    tokens: u64,
    /// The lists inside it that could be the main one.
    inner: Vec<Container>,
}

impl Container {
    /// Itself if it is a list of rows, and otherwise those inside it. A list of one is only a wrapping for a longer one.
    fn lists(mut self) -> Vec<Self> {
        let is_keyed = self.items >= FEWEST_KEYED
            && self.objects == self.items
            && self.inner.iter().all(|inner| 2 * inner.tokens < self.tokens);
        let is_wrapping =
            self.items == 1 && self.inner.iter().any(|inner| inner.objects > 0 && 2 * inner.tokens > self.tokens);
        let inner = std::mem::take(&mut self.inner);
        if (self.is_list && !is_wrapping) || (is_keyed && self.number > 0) { vec![self] } else { inner }
    }
}

pub fn learn(document: &Arc<Document>, asked: &Asked) -> io::Result<Learnt> {
    let sample = |visit: &mut dyn FnMut(&Piece)| {
        let (mut pieces, mut bytes) = (Pieces::new(document, asked.ranges), 0);
        while bytes < asked.survey_bytes
            && let read = pieces.next(str::len)?
            && !read.is_empty()
        {
            bytes += read.iter().map(|piece| piece.text.len() as u64).sum::<u64>();
            read.iter().for_each(&mut *visit);
        }
        io::Result::Ok(())
    };
    let mut open = vec![Container { is_list: true, ..Container::default() }];
    let (mut count, mut key) = (0, String::new());
    let close = |open: &mut Vec<Container>| {
        if let Some((closed, outer)) = (open.len() > 1).then(|| open.pop()).flatten().zip(open.last_mut()) {
            outer.tokens += closed.tokens;
            // What is inside a long list cannot be the main one, so it need not be kept.
            if !outer.is_list || outer.items == 1 {
                outer.inner.extend(closed.lists());
            }
        }
    };
    sample(&mut |piece| {
        for token in piece.text.lines().filter(|line| !is_prose(line)).flat_map(tokens) {
            let Some(outer) = open.last_mut() else { return };
            outer.tokens += 1;
            match token {
                "]" | "}" => close(&mut open),
                _ if is_key(token) => key = format!(".{}", unquoted(token)),
                _ => {
                    outer.items += 1;
                    outer.objects += u64::from(token == "{");
                    let path = std::mem::take(&mut key);
                    if matches!(token, "[" | "{") {
                        count += 1;
                        let path = text::head(&outer.path, 200).to_owned()
                            + if outer.is_list && outer.number > 0 { "[]" } else { &path };
                        open.push(Container { number: count, path, is_list: token == "[", ..Container::default() });
                    }
                }
            }
        }
    })?;
    while open.len() > 1 {
        close(&mut open);
    }
    let mut whole = open.pop().unwrap_or_default();
    // The document's one value is a row only if no list in it is worth more.
    let is_one_list =
        whole.items == 1 && whole.inner.iter().any(|inner| inner.objects > 0 || 2 * inner.tokens > whole.tokens);
    let mut lists = if is_one_list { std::mem::take(&mut whole.inner) } else { vec![whole] };
    lists.sort_by_cached_key(|list| std::cmp::Reverse((list.objects > 0, list.tokens)));
    lists.truncate(6);

    // Of several lists, the query means the one that has the keys which it names.
    let mut candidates = Vec::new();
    for list in lists.iter().filter(|list| list.objects > 0 || lists[0].objects == 0) {
        let mut keys = Keys::default();
        let mut position = Position::default();
        sample(&mut |piece| {
            position.read(list.number, piece, &mut |event| {
                if let Event::Cell(key, _) = event {
                    keys.add(key, asked.statement)
                }
            })
        })?;
        candidates.push((keys.0.iter().filter(|key| asked.statement.names(key)).count(), list, keys.0));
    }
    let most = candidates.iter().map(|(named, ..)| *named).max();
    let chosen = candidates.iter().position(|(named, ..)| Some(*named) == most).map(|index| candidates.remove(index));
    let (list, path, keys) =
        chosen.map_or((0, "", Vec::new()), |(_, list, keys)| (list.number, list.path.as_str(), keys));
    let others: Vec<String> = candidates
        .iter()
        .filter(|(named, ..)| Some(*named) == most)
        .map(|(_, list, _)| format!("'{}#{}'", asked.path, list.path))
        .collect();
    let notes = (!others.is_empty())
        .then(|| format!("its rows are those of {path}; it also has {}", text::some_of(&others, 3)));
    let fields: Vec<Field> = named_fields(&keys);
    let json = Json { list, fields: keys.into_iter().zip(0..).collect() };
    Ok(Learnt { source: Source::Json(json), fields, notes: Vec::from_iter(notes) })
}

/// Different keys, in the order in which they come.
#[derive(Default)]
pub struct Keys(pub Vec<String>, rustc_hash::FxHashSet<String>);

impl Keys {
    /// Past the limit, only those that the query names.
    pub fn add(&mut self, key: &str, statement: &crate::statement::Statement) {
        if !self.1.contains(key) && (self.0.len() < MAX_KEYS || statement.names(key)) {
            self.1.insert(key.to_owned());
            self.0.push(key.to_owned());
        }
    }
}

enum Event<'a> {
    Cell(&'a str, &'a str),
    /// The end of a row, with its first line.
    Row(u64),
    Prose(u64, &'a str),
    /// A row that never ended, with its first line.
    CutShort(u64),
}

/// How far a document has been read.
#[derive(Default)]
pub struct Position {
    /// How many lists and objects have opened, until the main one does.
    opened: u64,
    is_past: bool,
    /// The first line of the row that is being read.
    line: Option<u64>,
    flattener: Flattener,
    /// The last line left room for a value.
    awaits_value: bool,
    row: Vec<String>,
}

impl Position {
    fn read(&mut self, list: u64, piece: &Piece, visit: &mut dyn FnMut(Event)) {
        for (number, line) in (piece.first_line..).zip(piece.text.lines()) {
            if is_prose(line) {
                visit(Event::Prose(number, line));
                continue;
            }
            // A record that was cut short would take in all those after it.
            if let Some(first) = self.line.take_if(|_| list == 0 && line.starts_with('{') && !self.awaits_value) {
                self.flattener = Flattener::default();
                visit(Event::CutShort(first));
            }
            let ending = line.trim_ascii_end().bytes().next_back();
            for token in tokens(line) {
                match (self.line, token) {
                    _ if self.is_past => return,
                    (None, "[" | "{") if self.opened < list => self.opened += 1,
                    (None, _) if self.opened < list => {}
                    (None, "]" | "}") => self.is_past = list > 0,
                    (None, _) if is_key(token) => visit(Event::Cell("key", &unquoted(token))),
                    (first, _) => {
                        self.line = first.or(Some(number));
                        if self.flattener.take(token, &mut |key, value| visit(Event::Cell(key, value))) {
                            visit(Event::Row(self.line.take().unwrap_or(number)));
                        }
                    }
                }
            }
            self.awaits_value = match ending {
                Some(b',') => self.flattener.list_depth > 0,
                Some(byte) => byte == b'[' || byte == b':',
                None => self.awaits_value,
            };
        }
    }
}

impl Json {
    pub fn read(&self, piece: &Piece, position: &mut Position, sink: &mut impl Sink) -> io::Result<()> {
        let mut row = std::mem::take(&mut position.row);
        row.resize(self.fields.len(), String::new());
        position.read(self.list, piece, &mut |event| match event {
            Event::Cell(key, value) => match self.fields.get(key) {
                Some(field) if sink.wants(*field) => value.clone_into(&mut row[*field]),
                Some(_) => {}
                None => sink.remark(Remark::UnknownKey, 0, key),
            },
            Event::Row(line) => {
                sink.row(line, &|field| &row[field]);
                row.iter_mut().for_each(String::clear);
            }
            Event::Prose(line, text) => sink.remark(Remark::NotJson, line, text),
            Event::CutShort(line) => {
                sink.remark(Remark::NotJson, line, "{…");
                row.iter_mut().for_each(String::clear);
            }
        });
        position.row = row;
        Ok(())
    }

    /// Says if the document ended inside a row. False if there is nothing to say.
    pub fn finish(position: &mut Position, sink: &mut impl Sink) -> bool {
        position.line.take().inspect(|line| sink.remark(Remark::NotJson, *line, "{…")).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_keys_are_joined_and_a_list_is_one_cell() {
        let mut cells = Vec::new();
        let json = r#"{"a": {"b": 1, "c": {}, "d" : "x\\"}, "e": [1, {"f": "]"}, []], "g": null, "h": "say \"hi\":"} {"next": 1}"#;
        Flattener::read(json, |key, value| cells.push(format!("{key}={value}")));
        assert_eq!(cells, ["a.b=1", r"a.d=x\", r#"e=[1,{"f":"]"},[]]"#, "g=", r#"h=say "hi":"#]);
    }
}
