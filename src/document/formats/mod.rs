//! Formats that get a rendered view, a file each. They are recognised by content.

pub mod json;
pub mod manuals;
mod messages;

use std::io::{self, BufRead, Read};

use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::view::Output;
use super::{Kind, LONGEST_LINE, clean};

pub struct Format {
    pub name: &'static str,
    pub kind: Kind,
    recognises: fn(&Sample) -> bool,
    pub(super) render: Render,
}

pub(super) enum Render {
    /// JSON Lines, a record at a time, so that a view can be extended. False for an unknown record.
    Records(fn(&Value, &mut Output) -> bool),
    Whole(fn(&mut dyn BufRead, &mut Output) -> io::Result<()>),
}

static FORMATS: [&Format; 1] = [&messages::FORMAT];

pub(super) fn recognise(sample: &Sample) -> Option<&'static Format> {
    FORMATS.iter().copied().find(|format| (format.recognises)(sample))
}

/// The start of a file.
pub(super) struct Sample<'a> {
    /// In lower case, without `.gz` or `.zst`.
    pub name: &'a str,
    pub text: &'a str,
    /// The first lines that are JSON objects, if the file starts with one.
    pub records: Vec<Value>,
}

impl<'a> Sample<'a> {
    const RECORDS: usize = 12;
    const LONGEST_FIRST_RECORD: u64 = 32 << 20;

    /// `open` gives the whole text, for a first record that is longer than the sample.
    pub fn new(name: &'a str, text: &'a str, open: impl FnOnce() -> io::Result<Box<dyn BufRead>>) -> io::Result<Self> {
        let mut records = Vec::new();
        if text.trim_start().starts_with('{') {
            let lines = text.lines().take(Self::RECORDS);
            records.extend(lines.filter_map(|line| json::parse(line).ok()).filter(Value::is_object));
            let has_role = || ["\"role\"", "\"content\""].iter().any(|key| crate::text::head(text, 512).contains(key));
            if records.is_empty() && !text.contains('\n') && has_role() {
                let mut first = Vec::new();
                // Damage further on is reported when the file is read.
                let _ = open()?.take(Self::LONGEST_FIRST_RECORD).read_until(b'\n', &mut first);
                records.extend(json::parse(&String::from_utf8_lossy(&first)).ok());
            }
        }
        Ok(Self { name, text, records })
    }
}

/// What rendering carries from one record to the next. It is kept with the view.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Memory {
    /// The ids and tool names of the latest calls, to label their results.
    calls: Vec<(String, String)>,
}

/// Appends the rest of the current line, up to [`LONGEST_LINE`]. Returns the bytes passed.
pub(super) fn read_line(input: &mut dyn BufRead, line: &mut Vec<u8>) -> io::Result<usize> {
    let kept = Read::take(&mut *input, LONGEST_LINE as u64).read_until(b'\n', line)?;
    if kept < LONGEST_LINE || line.ends_with(b"\n") {
        return Ok(kept);
    }
    line.extend_from_slice("…\n".as_bytes());
    Ok(kept + input.skip_until(b'\n')?)
}

/// Renders JSON Lines that start at `offset` in their file. A bad record costs only itself.
pub(super) fn records(
    input: &mut dyn BufRead,
    (mut offset, encoding): (u64, &'static Encoding),
    render: fn(&Value, &mut Output) -> bool,
    output: &mut Output,
) -> io::Result<()> {
    let (mut bytes, start) = (Vec::new(), offset);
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
        let (record, ends_line) = (json::parse(&line), bytes.ends_with(b"\n"));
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
