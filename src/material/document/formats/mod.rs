//! Formats that get a rendered view, a file each. They are recognised by content.

mod call_arguments;
pub mod chat;
mod codex_output;
mod codex_scripts;
mod html_lines;
pub mod manuals;
pub mod office;
mod own_calls;
mod screen;
pub mod stream;
pub mod table_row;
mod typography;

use std::io::{self, BufRead, Read};
use std::path::PathBuf;

use encoding_rs::Encoding;
use serde_json::Value;

use self::stream::Stream;
use super::body::read_line;
use super::view::Output;
use super::{Kind, clean};
use crate::base::disk::{self, FileState};
use crate::base::json;
use crate::base::rendering::Rendering;
use crate::base::table::table_of_modules;
use crate::material::tree::File;

table_of_modules! {
    /// The first that recognises a file reads it, so the more particular come first.
    static FORMATS: [Format] = FORMAT in [
        cast,
        script,
        claude_code,
        codex,
        gemini_object,
        gemini,
        cursor,
        messages,
        slack,
        exports,
        swe_agent,
        openhands,
        message_array,
        whisper,
        subtitles,
        mail,
        html,
        minified,
    ];
}

pub struct Format {
    pub name: &'static str,
    pub kind: Kind,
    /// A document that was stored under earlier rules is never read as this.
    since: Rendering,
    pub fidelity: Fidelity,
    recognises: fn(&Sample) -> bool,
    pub(super) render: Render,
}

/// How much of a file its view has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fidelity {
    /// All of it, in the same syntax. Only the layout may differ.
    Lossless,
    /// What people want to read. Only the file itself has the rest.
    Lossy,
}

pub(super) enum Render {
    /// JSON Lines, a record at a time, so that a view can be extended. False for an unknown record.
    Records(fn(&Value, &mut Output) -> bool),
    Whole(fn(&mut dyn BufRead, &mut Output) -> io::Result<()>),
    /// From the bytes as they are, since its parts name their own encodings.
    Undecoded(fn(&mut dyn BufRead, &mut Output) -> io::Result<()>),
    /// See [`office`].
    InChild,
}

pub(super) fn recognise(sample: &Sample) -> Option<&'static Format> {
    FORMATS.iter().copied().find(|format| format.since <= sample.rendering && (format.recognises)(sample))
}

/// The start of a file.
pub(super) struct Sample<'a> {
    /// In lower case, without `.gz` or `.zst`.
    pub name: &'a str,
    pub text: &'a str,
    /// The first lines that are JSON objects, if the file starts with one.
    pub records: Vec<Value>,
    /// The start of the first value, if the file starts with JSON.
    pub json: Value,
    pub rendering: Rendering,
}

impl<'a> Sample<'a> {
    const RECORDS: usize = 12;
    /// How much of the first value is kept, and how far reading may go for it past long strings.
    const SIZE: usize = 8 << 10;
    const REACH: u64 = 32 << 20;

    /// `open` gives the whole text, since a first value can be much longer than `text`.
    pub fn new(
        name: &'a str,
        text: &'a str,
        rendering: Rendering,
        open: impl FnOnce() -> io::Result<Box<dyn BufRead>>,
    ) -> io::Result<Self> {
        let mut records = Vec::new();
        let mut json = Value::Null;
        let start = text.trim_start();
        let is_list = start
            .strip_prefix('[')
            .is_some_and(|rest| rest.trim_start().starts_with(|c: char| "{[\"-".contains(c) || c.is_ascii_digit()));
        if start.starts_with('{') {
            let lines = start.lines().take(Self::RECORDS).take_while(|line| !line.starts_with([' ', '\t']));
            records.extend(lines.filter_map(|line| json::parse(line).ok()).filter(Value::is_object));
        }
        // A log may start with `[2026-…]`, which is no JSON.
        if start.starts_with('{')
            || (is_list && super::turn::Turn::time_of(crate::base::text::head(start, 80)).is_none())
        {
            let first = records.first().cloned();
            json = match first {
                Some(first) => first,
                None => {
                    stream::Stream::new(&mut open()?.take(Self::REACH)).start_of_value(Self::SIZE).unwrap_or_default()
                }
            };
            if records.is_empty() && json.is_object() && !start.contains('\n') {
                records.push(json.clone());
            }
        }
        Ok(Self { name, text, records, json, rendering })
    }

    /// Whether a view of some keys would leave out much: another key, not among `spare` ones, has more than they do.
    pub fn has_more_beside(&self, keys: &[&str], spare: &[&str]) -> bool {
        let Some(fields) = self.json.as_object().filter(|_| self.rendering >= Rendering::V2) else { return false };
        let size = |value: &Value| value.to_string().len();
        let shown: usize = keys.iter().filter_map(|key| fields.get(*key)).map(size).sum();
        let others = fields.iter().filter(|(key, _)| !keys.contains(&key.as_str()) && !spare.contains(&key.as_str()));
        others.filter(|(_, value)| value.is_array()).map(|(_, value)| size(value)).sum::<usize>() > shown
    }

    /// One JSON value, and not a record a line.
    pub fn is_one_value(&self) -> bool {
        self.records.len() <= 1 && !self.name.ends_with(".jsonl") && !self.name.ends_with(".ndjson")
    }
}

/// Renders each element of a top-level array, or of the arrays under `keys` in a top-level object,
/// one at a time. `render` gets the key too, and returns false for an element that it does not know.
fn elements(
    input: &mut dyn BufRead,
    keys: &[&str],
    output: &mut Output,
    mut render: impl FnMut(&str, &Value, &mut Output) -> bool,
) -> io::Result<()> {
    let mut read = |key: &str, stream: &mut Stream| {
        stream.peek()?;
        output.at_source(stream.line);
        let element = stream.value()?;
        if (keys.contains(&key) || key.is_empty()) && !element.is_some_and(|element| render(key, &element, output)) {
            output.skip_record();
        }
        output.check()
    };
    let mut stream = Stream::new(input);
    if stream.peek()? == Some(b'[') {
        return stream.elements(|stream| read("", stream));
    }
    stream.fields(|key, stream| {
        if stream.peek()? == Some(b'[') { stream.elements(|stream| read(key, stream)) } else { read(key, stream) }
    })
}

/// The file beside `file` that its format needs, if there is one inside its root.
pub(super) fn companion(format: &Format, file: &File) -> Option<(PathBuf, FileState)> {
    let export = file.real.parent()?.parent().filter(|_| format.name == slack::FORMAT.name)?;
    let path = disk::canonical(export.join(slack::PEOPLE)).ok().filter(|path| path.starts_with(&file.mount.real))?;
    let (_, state) = disk::open_regular(&path).ok()?;
    Some((path, state))
}

/// Renders JSON Lines that start at `offset` in their file. A bad record costs only itself.
pub(super) fn records(
    input: &mut dyn BufRead,
    mut offset: u64,
    encoding: &'static Encoding,
    render: fn(&Value, &mut Output) -> bool,
    output: &mut Output,
) -> io::Result<()> {
    let mut bytes = Vec::new();
    let start = offset;
    loop {
        output.check()?;
        if offset - start > 1 << 20 && output.can_resume && output.is_out_of_time() {
            return Err(io::ErrorKind::TimedOut.into());
        }
        bytes.clear();
        let length = read_line(input, &mut bytes)?;
        if length == 0 {
            return Ok(());
        }
        let line = clean::decode(&bytes, encoding);
        let record = json::parse(&line);
        let ends_line = bytes.ends_with(b"\n");
        let is_blank = line.trim().is_empty();
        if record.is_err() && !ends_line && !is_blank {
            output.skip_torn_end();
            return Ok(());
        }
        offset += length as u64;
        output.consume(offset, ends_line);
        if !is_blank && !record.is_ok_and(|record| render(&record, output)) {
            output.skip_record();
        }
    }
}
