//! Bytes as numbered lines: decoded, without terminal codes, and masked. Lines are read only when they are asked for.

mod body;
mod cache_folder;
mod cached;
pub mod clean;
pub mod colour;
pub mod json_path;
pub mod json_stream;
pub mod sniff;

use std::collections::BTreeMap;
use std::io;
use std::ops::{ControlFlow, Range};

use lazyctx_files::FileState;
use lazyctx_reply::{Lines, text};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

pub(crate) use self::body::Bytes;
pub use self::body::{Body, CHUNK, Chunk, LONGEST_LINE, count_lines, read_line};
pub(crate) use self::cache_folder::CacheFolder;
pub use self::cached::Cached;
use self::colour::{Pen, RedLines};

/// Once this many bytes have been read to count lines, where some of them start is cached.
const WORTH_COUNTING_ONCE: u64 = 4 << 20;

/// The start of a line.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub line: u64,
    pub offset: u64,
}

/// Which state of a file a text was read from, and by which rules. The index and the cache compare this.
#[derive(Debug, Clone, Copy)]
pub struct Revision {
    pub state: FileState,
    /// When the file was opened.
    pub(crate) opened: i64,
    /// Changes whenever the same bytes would be read as other text.
    pub decoding_key: u64,
    /// What is appended to the file is appended to the text, and changes nothing before it.
    pub grows: bool,
}

#[derive(Debug)]
pub struct Text {
    pub body: Body,
    pub revision: Revision,
    /// A view's, noted as it was written.
    red_lines: RedLines,
    /// Where costly findings about it are cached. A part of a file has no such place.
    cache: Option<CacheFolder>,
    line_offsets: Mutex<LineOffsets>,
}

/// Where some lines start: from the index, and from reading.
#[derive(Debug, Default)]
struct LineOffsets {
    offsets: BTreeMap<u64, u64>,
    line_count: Option<u64>,
}

impl Text {
    pub(crate) fn new(body: Body, revision: Revision, cache: Option<CacheFolder>) -> Self {
        Self { body, revision, red_lines: RedLines::default(), cache, line_offsets: Mutex::default() }
    }

    /// Adds what was learnt as a view was written.
    pub(crate) fn of_view(self, line_count: u64, red_lines: RedLines) -> Self {
        self.line_offsets.lock().line_count = Some(line_count);
        Self { red_lines, ..self }
    }

    /// Some of its bytes as a text of their own, with lines from 1.
    pub(crate) fn part(&self, range: Range<u64>) -> Self {
        Self::new(Body { range, ..self.body.clone() }, self.revision, None)
    }

    /// The lines that were printed in red, of `lines` at least.
    pub fn red_lines(&self, lines: Lines) -> io::Result<RedLines> {
        let mut red = self.red_lines.clone();
        if self.body.cleaning.is_some() {
            let (Position { mut line, offset }, end) = self.extent(lines)?;
            let mut pen = Pen::default();
            let mut chunks = self.body.chunks(offset..end, CHUNK);
            while let Some(chunk) = chunks.next_chunk()? {
                red.scan(chunk.bytes, line, &mut pen);
                line += chunk.line_count();
            }
        }
        Ok(red)
    }

    /// Whole lines, about `size` bytes each from the start, the middle and the end.
    pub fn sample(&self, size: u64) -> io::Result<String> {
        self.sample_at(3, size, self.body.range.end)
    }

    /// The same, but that of a large document stays as it is while the document grows, and moves four times as it doubles.
    pub fn steady_sample(&self, size: u64) -> io::Result<String> {
        let end = self.body.range.end;
        let is_large = self.body.len() > 1 << 20 && self.body.range.start < end / 2;
        let step = if is_large { 1 << (end.ilog2() - 2) } else { 1 };
        self.sample_at(3, size, end / step * step)
    }

    /// A sample from `count` offsets that are evenly spread, with the start and `end` among them.
    pub(crate) fn sample_at(&self, count: u64, size: u64, end: u64) -> io::Result<String> {
        let start = self.body.range.start;
        let (count, size) = if end - start <= count * size { (1, count * size) } else { (count, size) };
        let mut sample = String::new();
        for index in 0..count {
            let from = match index {
                0 => start,
                _ => self.body.next_line_start(start + (end - size - start) * index / (count - 1), end)?,
            };
            if let Some(chunk) = self.body.chunks(from..end, size as usize).next_chunk()? {
                sample.push_str(text::head(&self.body.clean(&chunk)?, 3 * size as usize));
            }
        }
        Ok(sample)
    }

    pub fn start(&self) -> Position {
        Position { line: 1, offset: self.body.range.start }
    }

    /// Takes note of where lines start, so that reaching them needs no counting.
    pub fn remember(&self, positions: impl IntoIterator<Item = Position>) {
        self.line_offsets.lock().offsets.extend(positions.into_iter().map(|at| (at.line, at.offset)));
    }

    /// Where `line` starts. Past the end, it gives the end, with the number after the last line's.
    pub fn seek(&self, line: u64) -> io::Result<Position> {
        let nearest = self
            .line_offsets
            .lock()
            .offsets
            .range(..=line)
            .next_back()
            .map(|(&line, &offset)| Position { line, offset });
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
        if let Some(count) = self.line_offsets.lock().line_count {
            return Ok(count);
        }
        let cached = Cached::new(self, "lines", ());
        if self.uncounted_bytes() > WORTH_COUNTING_ONCE {
            self.remember(cached.load::<Vec<Position>>().unwrap_or_default());
        }
        let is_worth_caching = self.uncounted_bytes() > WORTH_COUNTING_ONCE;
        let count = self.seek(u64::MAX)?.line - 1;
        if is_worth_caching {
            let mut starts: Vec<Position> =
                self.line_offsets.lock().offsets.iter().map(|(&line, &offset)| Position { line, offset }).collect();
            // The last line may still grow.
            starts.retain(|start| start.offset < self.body.range.end);
            starts.dedup_by_key(|start| start.offset / (WORTH_COUNTING_ONCE / 4));
            cached.save(&starts, self.body.range.end);
        }
        self.line_offsets.lock().line_count = Some(count);
        Ok(count)
    }

    /// Those after the last line whose offset is known.
    fn uncounted_bytes(&self) -> u64 {
        let last_known = self.line_offsets.lock().offsets.last_key_value().map_or(0, |(_, offset)| *offset);
        self.body.range.end.saturating_sub(last_known)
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

    /// Several ranges as one stream.
    pub fn reader_of(&self, ranges: &[Lines]) -> io::Result<Box<dyn io::BufRead + Send + '_>> {
        let mut stream: Box<dyn io::BufRead + Send> = Box::new(io::empty());
        for lines in ranges {
            stream = Box::new(io::Read::chain(stream, self.reader(*lines)?));
        }
        Ok(stream)
    }

    /// The bytes that some ranges take.
    pub fn size_of(&self, ranges: &[Lines]) -> io::Result<u64> {
        let mut size = 0;
        for lines in ranges {
            let (start, end) = self.extent(*lines)?;
            size += end.saturating_sub(start.offset);
        }
        Ok(size)
    }

    /// Several ranges as one text.
    pub fn read_ranges(&self, ranges: &[Lines]) -> io::Result<String> {
        ranges.iter().map(|lines| self.read(*lines)).collect()
    }

    /// Some lines as one text, each with its line end.
    pub fn read(&self, lines: Lines) -> io::Result<String> {
        let mut text = String::new();
        self.each_line(lines, |_, line| {
            text.extend([line, "\n"]);
            ControlFlow::Continue(())
        })?;
        Ok(text)
    }
}
