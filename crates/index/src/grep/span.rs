//! The spans of a document that must be read, and the reading of one.

use std::cell::Cell;
use std::io;
use std::ops::Range;

use lazyctx_document::Document;
use lazyctx_document::text::CHUNK;
use lazyctx_reply::{Deadline, Lines};

use super::matches::{GRACE, Matches, Wanted};
use super::{Pattern, matches};
use crate::{Candidates, Indexed};

/// What one thread takes at a time.
const SPAN: u64 = 1 << 20;

pub struct Span {
    range: Range<u64>,
    /// Absent when it follows on from the span before, whose lines have yet to be counted.
    pub first_line: Option<u64>,
    /// The index knows that cleaning would change nothing here.
    is_plain: bool,
    /// The next span's numbering depends on this one's count.
    needs_count: bool,
}

#[derive(Default)]
pub(super) struct Scanned {
    pub matches: Matches,
    /// The number of the span's lines before one that is too long to be read whole.
    pub cut_line: Option<u64>,
    /// Only if the span needs a count.
    pub line_count: u64,
}

/// The spans of `lines` that may hold a match: candidate blocks, and all that is not indexed.
pub fn spans(indexed: &Indexed, lines: Lines, candidates: &Candidates) -> io::Result<Vec<Span>> {
    let (start, end) = indexed.document.text.extent(lines)?;
    let mut spans: Vec<Span> = Vec::new();
    let blocks = candidates.among(&indexed.valid.entry).map_while(|index| indexed.blocks().get(index));
    for block in blocks.take_while(|block| block.offset < end) {
        let range = block.offset.max(start.offset)..block.end().offset.min(end);
        match spans.last_mut() {
            _ if range.is_empty() => {}
            Some(last) if last.range.end == range.start && last.is_plain == block.is_plain && last.len() < SPAN => {
                last.range.end = range.end
            }
            _ => spans.push(Span {
                range,
                first_line: Some(block.first_line.max(start.line)),
                is_plain: block.is_plain,
                needs_count: false,
            }),
        }
    }
    let rest = if indexed.rest().offset > start.offset { indexed.rest() } else { start };
    let mut first_line = Some(rest.line);
    for range in indexed.document.text.body.slices(rest.offset..end, SPAN) {
        let range = range?;
        spans.push(Span { needs_count: range.end < end, range, first_line: first_line.take(), is_plain: false });
    }
    Ok(spans)
}

impl Span {
    pub fn len(&self) -> u64 {
        self.range.end - self.range.start
    }

    pub(super) fn scan(
        &self,
        document: &Document,
        pattern: &Pattern,
        wanted: Wanted,
        deadline: &Deadline,
    ) -> io::Result<Scanned> {
        thread_local!(static BUFFER: Cell<Vec<u8>> = Cell::default());
        let body = &document.text.body;
        let mut chunks = body.chunks(self.range.clone(), CHUNK).with_buffer(BUFFER.take());
        let mut scanned = Scanned::default();
        let deadline = deadline.extended(GRACE).at_least(GRACE);
        while let Some(chunk) = chunks.next_chunk()? {
            if chunk.is_cut() {
                scanned.cut_line.get_or_insert(scanned.line_count);
            }
            // Even a plain block is cleaned once it matches: it may have changed since it was indexed.
            let may_match = if self.is_plain && !matches::is_costly(pattern, chunk.bytes.len()) {
                pattern.lines(chunk.bytes).next().is_some()
            } else {
                let has_escapes =
                    body.cleaning.is_some_and(|cleaning| cleaning.reads_escapes) && chunk.bytes.contains(&b'\\');
                has_escapes || pattern.may_match_uncleaned(chunk.bytes)
            };
            if may_match {
                scanned.matches.add(pattern, &body.clean(&chunk)?, scanned.line_count, wanted, &deadline)?;
            }
            if deadline.has_passed() {
                return Err(matches::too_slow());
            }
            if self.needs_count || chunk.range.end < self.range.end {
                scanned.line_count += chunk.line_count();
            }
        }
        let buffer = chunks.into_buffer();
        if buffer.len() <= CHUNK {
            BUFFER.set(buffer);
        }
        Ok(scanned)
    }
}
