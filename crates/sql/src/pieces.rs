//! Reads a document in pieces of whole records, on all cores.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use lazyctx_document::Document;
use lazyctx_document::text::count_lines;
use lazyctx_reply::{Lines, text};
use rayon::prelude::*;

const PIECE: u64 = 512 << 10;
const PIECES_A_CORE: usize = 4;
/// In bytes.
const LONGEST_RECORD: usize = 32 << 20;

pub struct Piece {
    pub first_line: u64,
    pub text: String,
}

pub struct Pieces {
    document: Arc<Document>,
    /// The ranges that are not begun, the last first.
    ranges: Vec<Lines>,
    /// What is left of the one that is, and the line at which `carried` starts.
    bytes: Range<u64>,
    line: u64,
    /// The start of a record that the last piece did not finish.
    carried: String,
    /// How many pieces have been read.
    taken: usize,
}

impl Pieces {
    pub fn new(document: &Arc<Document>, ranges: &[Lines]) -> Self {
        let ranges = ranges.iter().rev().copied().collect();
        Self { document: Arc::clone(document), ranges, bytes: 0..0, line: 1, carried: String::new(), taken: 0 }
    }

    /// The next few pieces, and none at the end. `whole` says how many bytes of some lines are whole records.
    pub fn next(&mut self, whole: impl Fn(&str) -> usize) -> io::Result<Vec<Piece>> {
        let text = &self.document.text;
        while self.bytes.is_empty() {
            let Some(lines) = self.ranges.pop() else { return Ok(Vec::new()) };
            let (start, end) = text.extent(lines)?;
            (self.bytes, self.line) = (start.offset..end.min(text.body.range.end), start.line);
        }
        // The first pieces come alone, since a survey or a LIMIT may need no more.
        let count = self.taken.clamp(1, PIECES_A_CORE * rayon::current_num_threads());
        self.taken += count;
        let slices = text.body.slices(self.bytes.clone(), PIECE).take(count).collect::<io::Result<Vec<_>>>()?;
        self.bytes.start = slices.last().map_or(self.bytes.end, |last| last.end);
        let read = |slice: Range<u64>| {
            let mut read = String::with_capacity((slice.end - slice.start).min(2 * PIECE) as usize);
            let mut chunks = text.body.chunks(slice, 2 * PIECE as usize);
            while let Some(chunk) = chunks.next_chunk()? {
                read.push_str(&text.body.clean(&chunk)?);
            }
            Ok(read)
        };
        let mut texts = slices.into_par_iter().map(read).collect::<io::Result<Vec<String>>>()?.into_iter().peekable();
        let mut pieces = Vec::new();
        while let Some(mut read) = texts.next() {
            read.insert_str(0, &self.carried);
            let is_last = self.bytes.is_empty() && texts.peek().is_none();
            let length = if is_last { read.len() } else { whole(&read) };
            self.carried.clear();
            self.carried.push_str(text::rest(&read, length));
            if self.carried.len() > LONGEST_RECORD {
                return Err(io::Error::other(format!(
                    "the record at line {} does not end within {}",
                    self.line,
                    text::size(LONGEST_RECORD as u64)
                )));
            }
            read.truncate(length);
            let first_line = self.line;
            self.line += count_lines(read.as_bytes());
            pieces.push(Piece { first_line, text: read });
        }
        Ok(pieces)
    }
}
