//! A document's bytes, read a few whole lines at a time from any offset. Nothing is memory-mapped,
//! because logs shrink while they are being read.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, Read};
use std::ops::Range;
use std::sync::Arc;

use lazyctx_files::mask::KEY_MARKER;
use memchr::{memchr, memmem, memrchr};
use xxhash_rust::xxh3::Xxh3;

use super::clean::{Cleaner, Cleaning};

/// A line is held whole, so this bounds memory. What is past it shows as `…`.
pub const LONGEST_LINE: usize = 64 << 20;
/// A good amount to read at once: it stays in the processor's cache.
pub const CHUNK: usize = 128 << 10;
/// How far before a chunk the first line of a private key is looked for.
const KEY_REACH: u64 = 16 << 10;

/// Bytes that can be read from any offset, by many threads at once.
#[derive(Debug, Clone)]
pub enum Bytes {
    File(Arc<File>),
    Memory(Arc<[u8]>),
}

impl Bytes {
    /// A short one is read at once, since a call may have thousands of views open, and a process only some hundred files.
    pub(crate) fn of_view(file: File, length: u64) -> io::Result<Self> {
        let bytes = Self::File(Arc::new(file));
        Ok(if length <= 64 << 10 { Self::Memory(bytes.read(0..length)?.into()) } else { bytes })
    }

    /// Fills `buffer`, or returns less at the end.
    pub fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        match self {
            Self::File(file) => lazyctx_files::disk::read_at(file, buffer, offset),
            Self::Memory(bytes) => io::Read::read(&mut bytes.get(offset as usize..).unwrap_or_default(), buffer),
        }
    }

    pub fn read(&self, range: Range<u64>) -> io::Result<Vec<u8>> {
        let mut buffer = vec![0; range.end.saturating_sub(range.start) as usize];
        let count = self.read_at(&mut buffer, range.start)?;
        buffer.truncate(count);
        Ok(buffer)
    }

    /// A hash of a range, read in pieces.
    pub fn hash(&self, range: Range<u64>) -> io::Result<u64> {
        let mut hasher = Xxh3::new();
        for start in range.clone().step_by(CHUNK) {
            hasher.update(&self.read(start..range.end.min(start + CHUNK as u64))?);
        }
        Ok(hasher.digest())
    }

    /// A hash of the first `length` bytes: of all of them if they are few, else of both ends.
    pub fn fingerprint(&self, length: u64) -> io::Result<u64> {
        const END: u64 = 32 << 10;
        if length <= 1 << 20 {
            return self.hash(0..length);
        }
        Ok(self.hash(0..END)? ^ self.hash(length - END..length)?.rotate_left(1))
    }

    /// A stream from `range.start` to `range.end`.
    pub fn stream(&self, range: Range<u64>) -> impl io::Read + use<> {
        Stream { bytes: self.clone(), range }
    }
}

impl Default for Bytes {
    fn default() -> Self {
        Self::Memory(Arc::default())
    }
}

struct Stream {
    bytes: Bytes,
    range: Range<u64>,
}

impl io::Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = buffer.len().min(self.range.end.saturating_sub(self.range.start) as usize);
        let count = self.bytes.read_at(&mut buffer[..wanted], self.range.start)?;
        self.range.start += count as u64;
        Ok(count)
    }
}

/// The bytes that hold a document's lines: part of the user's file, or of a view.
#[derive(Debug, Clone)]
pub struct Body {
    pub bytes: Bytes,
    /// Fixed when the document is opened, so that one call sees one state of a growing file.
    pub range: Range<u64>,
    /// Absent for a view, which was cleaned as it was written.
    pub cleaning: Option<Cleaning>,
}

impl Body {
    pub fn len(&self) -> u64 {
        self.range.end - self.range.start
    }

    pub fn is_empty(&self) -> bool {
        self.range.is_empty()
    }

    /// The lines in `range`, which starts with one, about `size` bytes at a time.
    pub fn chunks(&self, range: Range<u64>, size: usize) -> Chunks<'_> {
        Chunks { body: self, at: range.start, end: range.end.min(self.range.end), size, buffer: Vec::new() }
    }

    /// Cuts `range` between lines into slices of about `size` bytes, to share among threads.
    pub fn slices(&self, range: Range<u64>, size: u64) -> impl Iterator<Item = io::Result<Range<u64>>> {
        let mut start = range.start;
        let end = range.end.min(self.range.end);
        std::iter::from_fn(move || {
            let cut = (start < end).then(|| self.next_line_start(start + size, end))?;
            Some(cut.map(|cut| std::mem::replace(&mut start, cut)..cut))
        })
    }

    /// The first start of a line from `offset` on, or `end`.
    pub(super) fn next_line_start(&self, mut offset: u64, end: u64) -> io::Result<u64> {
        let mut reach = 512;
        while offset < end {
            let bytes = self.bytes.read(offset - 1..end.min(offset + reach))?;
            match memchr(b'\n', &bytes) {
                Some(newline) => return Ok(offset + newline as u64),
                None if bytes.is_empty() => break,
                None => {
                    offset += bytes.len() as u64;
                    reach = CHUNK as u64;
                }
            }
        }
        Ok(end)
    }

    /// The lines in `range` as a stream, as they are shown.
    pub fn reader(&self, range: Range<u64>) -> impl io::BufRead + Send {
        io::BufReader::with_capacity(CHUNK, Cleaned { chunks: self.chunks(range, CHUNK), text: io::Cursor::default() })
    }

    /// The chunk as it is shown and searched.
    pub fn clean<'a>(&self, chunk: &Chunk<'a>) -> io::Result<Cow<'a, str>> {
        let Some(cleaning) = self.cleaning else {
            return Ok(super::clean::decode(chunk.bytes, encoding_rs::UTF_8));
        };
        let mut cleaner = Cleaner::new(cleaning);
        if cleaning.masks.is_on && chunk.range.start > self.range.start {
            let from = chunk.range.start.saturating_sub(KEY_REACH).max(self.range.start);
            let before = self.bytes.read(from..chunk.range.start)?;
            if let Some(marker) = memmem::rfind(&before, KEY_MARKER.as_bytes()) {
                cleaner.clean(&before[memrchr(b'\n', &before[..marker]).map_or(0, |at| at + 1)..]);
            }
        }
        Ok(cleaner.clean(chunk.bytes))
    }
}

struct Cleaned<'a> {
    chunks: Chunks<'a>,
    text: io::Cursor<String>,
}

impl io::Read for Cleaned<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let body = self.chunks.body;
        while self.text.position() == self.text.get_ref().len() as u64
            && let Some(chunk) = self.chunks.next_chunk()?
        {
            self.text = io::Cursor::new(body.clean(&chunk)?.into_owned());
        }
        self.text.read(buffer)
    }
}

/// Whole lines, as they are in the file.
pub struct Chunk<'a> {
    pub range: Range<u64>,
    /// All of `range`, unless a line there is longer than [`LONGEST_LINE`] or is mostly a hole.
    pub bytes: &'a [u8],
}

impl Chunk<'_> {
    pub fn line_count(&self) -> u64 {
        count_lines(self.bytes)
    }

    /// It is one line, of which only the start is here.
    pub fn is_cut(&self) -> bool {
        self.bytes.len() > LONGEST_LINE - 2 * CHUNK && self.bytes.ends_with("…\n".as_bytes())
    }

    pub fn is_whole(&self) -> bool {
        self.bytes.len() as u64 == self.range.end - self.range.start
    }
}

/// A last line counts with or without its line end.
pub fn count_lines(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64 + u64::from(bytes.last().is_some_and(|last| *last != b'\n'))
}

/// Appends the rest of the current line, up to [`LONGEST_LINE`]. Returns the bytes passed.
pub fn read_line(input: &mut dyn BufRead, line: &mut Vec<u8>) -> io::Result<usize> {
    let kept = Read::take(&mut *input, LONGEST_LINE as u64).read_until(b'\n', line)?;
    if kept < LONGEST_LINE || line.ends_with(b"\n") {
        return Ok(kept);
    }
    line.extend_from_slice("…\n".as_bytes());
    Ok(kept + input.skip_until(b'\n')?)
}

pub struct Chunks<'a> {
    body: &'a Body,
    at: u64,
    end: u64,
    size: usize,
    buffer: Vec<u8>,
}

impl Chunks<'_> {
    /// Lends a buffer that has been used before, which saves allocating and clearing one.
    pub fn with_buffer(self, buffer: Vec<u8>) -> Self {
        Self { buffer, ..self }
    }

    pub fn into_buffer(self) -> Vec<u8> {
        self.buffer
    }

    pub fn next_chunk(&mut self) -> io::Result<Option<Chunk<'_>>> {
        if self.at >= self.end {
            return Ok(None);
        }
        let start = self.at;
        let count = self.fill(start, self.size.min((self.end - start) as usize))?;
        let (kept, consumed) = match memrchr(b'\n', &self.buffer[..count]) {
            _ if start + count as u64 == self.body.range.end => (count, count as u64),
            Some(newline) => (newline + 1, newline as u64 + 1),
            None => self.read_long_line(start, count)?,
        };
        self.at = start + consumed;
        // Nothing at all means that the file shrank.
        Ok((consumed > 0).then(|| Chunk { range: start..self.at, bytes: &self.buffer[..kept] }))
    }

    fn fill(&mut self, offset: u64, wanted: usize) -> io::Result<usize> {
        if self.buffer.len() < wanted {
            self.buffer.resize(wanted, 0);
        }
        self.body.bytes.read_at(&mut self.buffer[..wanted], offset)
    }

    /// Reads on to the end of a line. Returns the bytes kept and the bytes passed.
    fn read_long_line(&mut self, start: u64, already: usize) -> io::Result<(usize, u64)> {
        self.buffer.truncate(already);
        let mut at = start + already as u64;
        let mut piece = vec![0; 4096];
        let mut is_cut = false;
        loop {
            let wanted = piece.len().min((self.body.range.end - at) as usize);
            let count = self.body.bytes.read_at(&mut piece[..wanted], at)?;
            let newline = memchr(b'\n', &piece[..count]);
            let part = &piece[..newline.map_or(count, |newline| newline + 1)];
            at += part.len() as u64;
            // The hole in a sparse or rotated log is not shown, so it need not be kept.
            let is_hole = part.len() >= 4096 && part.iter().fold(0, |any, byte| any | byte) == 0;
            if !is_hole {
                is_cut |= self.buffer.len() + part.len() > LONGEST_LINE;
                if !is_cut {
                    self.buffer.extend_from_slice(part);
                }
            }
            if newline.is_some() || count == 0 {
                if is_cut {
                    self.buffer.extend_from_slice("…\n".as_bytes());
                }
                return Ok((self.buffer.len(), at - start));
            }
            piece.resize((piece.len() * 2).min(CHUNK), 0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slices_and_chunks_give_every_line_once() {
        let text = b"one\n\na much longer line\nx\nlast";
        let body = Body { bytes: Bytes::Memory(text[..].into()), range: 0..text.len() as u64, cleaning: None };
        for size in 1..12 {
            for cut in 1..=text.len() as u64 {
                let mut read = Vec::new();
                for range in body.slices(0..u64::MAX, cut) {
                    let mut chunks = body.chunks(range.unwrap(), size);
                    while let Some(chunk) = chunks.next_chunk().unwrap() {
                        assert!(chunk.bytes.ends_with(b"\n") || chunk.bytes.ends_with(b"last"));
                        read.extend_from_slice(chunk.bytes);
                    }
                }
                assert_eq!(read, text, "size {size}, cut {cut}");
            }
        }
    }
}
