//! Documents: any readable file as numbered lines, decoded, cleaned and masked.
//!
//! Text is read in place. What cannot be (compressed files, UTF-16, formats that nobody reads raw)
//! is first written out as a *view*, which is then read in the same way.

mod body;
mod clean;
pub mod formats;
mod frontmatter;
mod glance;
mod kind;
pub mod log;
mod mask;
mod open;
mod sniff;
mod target;
pub mod time;
pub mod turn;
mod view;
mod window;

use std::collections::BTreeMap;
use std::io;
use std::ops::{ControlFlow, Range};
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

pub use body::{Body, CHUNK, LONGEST_LINE, count_lines};
pub use clean::{may_join_text, may_touch_mask};
pub use frontmatter::Frontmatter;
pub use glance::ARCHIVED;
pub use kind::Kind;
pub use mask::{Masks, mask};
pub use open::{Reader, head_of};
pub use target::Target;
pub use window::Window;

use crate::disk::Stamp;
use crate::tree::Lines;

/// The start of a line.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Position {
    pub line: u64,
    pub offset: u64,
}

/// One of the documents in a file that holds many.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Part {
    pub name: String,
    pub title: String,
    pub first_line: u64,
    pub line_count: u64,
    range: Range<u64>,
}

/// One of the commands in a recorded shell.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Command {
    /// The line that it was typed on.
    pub first_line: u64,
    pub last_line: u64,
    pub text: String,
    pub status: Option<i32>,
}

impl Command {
    /// Ctrl-C and Ctrl-Z are the user's doing.
    pub fn has_failed(&self) -> bool {
        !matches!(self.status, None | Some(0 | 130 | 146 | 148))
    }
}

impl std::fmt::Display for Command {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.status {
            Some(status) => write!(f, "exit {status} · {}", self.text),
            None => write!(f, "no status · {}", self.text),
        }
    }
}

#[derive(Debug)]
pub struct Document {
    pub kind: Kind,
    /// A meeting's date, from its name or its first lines.
    pub date: Option<jiff::civil::Date>,
    /// What its mount knows of it, such as a recording's command and status.
    pub about: Vec<String>,
    pub body: Body,
    /// The source file, as it was when it was opened.
    pub stamp: Stamp,
    /// Changes whenever the same bytes would be read as other text.
    pub reading: u64,
    /// The file only ever grows at its end, as far as a check of both its ends can tell.
    pub grows: bool,
    /// Not empty for a file that acts as a folder.
    pub parts: Vec<Part>,
    pub commands: Vec<Command>,
    /// What a reader should know, such as records that were skipped.
    pub notes: Vec<String>,
    source_map: Option<view::SourceMap>,
    /// Where some lines start: from the index, and from reading.
    landmarks: Mutex<Landmarks>,
}

#[derive(Debug, Default)]
struct Landmarks {
    offsets: BTreeMap<u64, u64>,
    line_count: Option<u64>,
}

impl Document {
    fn new(kind: Kind, body: Body, stamp: Stamp) -> Self {
        Self {
            kind,
            date: None,
            body,
            stamp,
            reading: 0,
            grows: true,
            parts: Vec::new(),
            about: Vec::new(),
            commands: Vec::new(),
            notes: Vec::new(),
            source_map: None,
            landmarks: Mutex::default(),
        }
    }

    /// What a heading says of it.
    pub fn details(&self) -> Vec<String> {
        [self.kind.to_string()]
            .into_iter()
            .chain(self.date.map(|date| date.to_string()))
            .chain(self.about.iter().cloned())
            .collect()
    }

    /// The year in which the file was last written, which serves for dates that have none.
    pub fn year(&self) -> i16 {
        let written = jiff::Timestamp::from_nanosecond(self.stamp.modified.into()).unwrap_or_default();
        jiff::tz::Offset::UTC.to_datetime(written).year()
    }

    /// Whole lines, about `size` bytes each from the start, the middle and the end.
    pub fn sample(&self, size: u64) -> io::Result<String> {
        let (Range { start, end }, mut sample) = (self.body.range.clone(), String::new());
        let is_small = end - start <= 3 * size;
        for from in if is_small { vec![start] } else { vec![start, start.midpoint(end), end - size] } {
            let from = if from == start { from } else { self.body.next_line_start(from, end)? };
            if let Some(chunk) =
                self.body.chunks(from..end, if is_small { 3 * size } else { size } as usize).next_chunk()?
            {
                sample.push_str(crate::text::head(&self.body.clean(&chunk)?, 3 * size as usize));
            }
        }
        Ok(sample)
    }

    /// One part as a document of its own, with lines from 1.
    pub fn part(&self, part: &Part) -> Self {
        let body = Body { range: part.range.clone(), ..self.body.clone() };
        let source_map = self.source_map.as_ref().map(|map| map.starting_at(part.first_line));
        Self { source_map, ..Self::new(self.kind, body, self.stamp) }
    }

    /// The part that a line of the whole file is in.
    pub fn part_at(&self, line: u64) -> Option<&Part> {
        self.parts[..self.parts.partition_point(|part| part.first_line <= line)].last()
    }

    /// The lines of the source file that lines of a rendered view come from.
    pub fn source_lines(&self, lines: Lines) -> Option<Lines> {
        let map = self.source_map.as_ref()?;
        let (first, last) = (map.source_line(lines.first)?, map.source_line(lines.last)?);
        Some(Lines::new(first.min(last), first.max(last)))
    }

    pub fn start(&self) -> Position {
        Position { line: 1, offset: self.body.range.start }
    }

    /// Takes note of where lines start, so that reaching them needs no counting.
    pub fn remember(&self, positions: impl IntoIterator<Item = Position>) {
        self.landmarks().offsets.extend(positions.into_iter().map(|at| (at.line, at.offset)));
    }

    fn landmarks(&self) -> MutexGuard<'_, Landmarks> {
        self.landmarks.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Where `line` starts. Past the end, it gives the end, with the number after the last line's.
    pub fn seek(&self, line: u64) -> io::Result<Position> {
        let nearest =
            self.landmarks().offsets.range(..=line).next_back().map(|(&line, &offset)| Position { line, offset });
        let mut at = nearest.unwrap_or_else(|| self.start());
        let mut chunks = self.body.chunks(at.offset..u64::MAX, CHUNK / 2);
        while at.line < line
            && let Some(chunk) = chunks.next_chunk()?
        {
            let count = chunk.line_count();
            if at.line + count > line {
                let newline = memchr::memchr_iter(b'\n', chunk.bytes).nth((line - at.line - 1) as usize);
                return Ok(Position { line, offset: at.offset + newline.map_or(0, |at| at as u64 + 1) });
            }
            at = Position { line: at.line + count, offset: chunk.range.end };
            self.remember([at]);
        }
        Ok(at)
    }

    pub fn line_count(&self) -> io::Result<u64> {
        if let Some(count) = self.landmarks().line_count {
            return Ok(count);
        }
        let count = self.seek(u64::MAX)?.line - 1;
        self.landmarks().line_count = Some(count);
        Ok(count)
    }

    /// The first position and the end offset of some lines.
    pub fn extent(&self, lines: Lines) -> io::Result<(Position, u64)> {
        let end = if lines.last == u64::MAX { self.body.range.end } else { self.seek(lines.last + 1)?.offset };
        Ok((self.seek(lines.first)?, end))
    }

    /// Gives `visit` each of `lines` with its number, until it breaks.
    pub fn each_line(&self, lines: Lines, mut visit: impl FnMut(u64, &str) -> ControlFlow<()>) -> io::Result<()> {
        let Position { line: mut number, offset } = self.seek(lines.first)?;
        // A few lines need only a little reading.
        let size = (lines.count().saturating_mul(256) as usize).clamp(2048, CHUNK);
        let mut chunks = self.body.chunks(offset..u64::MAX, size);
        while number <= lines.last
            && let Some(chunk) = chunks.next_chunk()?
        {
            for line in self.body.clean(&chunk)?.split_terminator('\n') {
                if number > lines.last || visit(number, line).is_break() {
                    return Ok(());
                }
                number += 1;
            }
        }
        Ok(())
    }

    /// Some lines as a stream.
    pub fn reader(&self, lines: Lines) -> io::Result<impl io::BufRead + Send> {
        let (start, end) = self.extent(lines)?;
        Ok(self.body.reader(start.offset..end))
    }

    /// Some lines as one text, each with its line end.
    pub fn text(&self, lines: Lines) -> io::Result<String> {
        let mut text = String::new();
        self.each_line(lines, |_, line| {
            text.extend([line, "\n"]);
            ControlFlow::Continue(())
        })?;
        Ok(text)
    }
}
