//! The spans of a document that must be read, and the reading of one.

use std::cell::Cell;
use std::io;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Pattern;
use crate::base::deadline::Deadline;
use crate::base::text;
use crate::finding::index::{Candidates, Indexed};
use crate::material::document::{CHUNK, Document};
use crate::material::tree::Lines;

/// What one thread takes at a time.
const SPAN: u64 = 1 << 20;
/// A matching line up to this long is shown whole. Of a longer one, this much around the match.
const EXCERPT: usize = 600;
const LONGEST_GROUP: usize = 200;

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
pub struct Scanned {
    pub count: u64,
    /// Each with the number of the span's lines before it.
    pub hits: Vec<(u64, Excerpt)>,
    pub groups: FxHashMap<String, u64>,
    /// Only if the span needs a count.
    pub line_count: u64,
}

/// A line, or the part of a long one around a match.
#[derive(Debug, Clone)]
pub struct Excerpt {
    pub text: String,
    /// Where the match starts in `text`, in bytes.
    pub focus: usize,
    /// The characters of the line before `text`.
    pub skipped: usize,
    pub continues: bool,
}

impl Excerpt {
    pub fn around(line: &str, focus: usize) -> Self {
        let start = focus.saturating_sub(EXCERPT / 3).min(line.len().saturating_sub(EXCERPT));
        let before = text::head(line, start);
        let shown = text::slice(line, before.len(), start + EXCERPT);
        Self {
            text: shown.to_owned(),
            focus: focus.saturating_sub(before.len()),
            skipped: before.chars().count(),
            continues: before.len() + shown.len() < line.len(),
        }
    }
}

/// The spans of `lines` that may hold a match: candidate blocks, and all that is not indexed.
pub fn spans(indexed: &Indexed, lines: Lines, candidates: &Candidates) -> io::Result<Vec<Span>> {
    let (start, end) = indexed.document.extent(lines)?;
    let mut spans: Vec<Span> = Vec::new();
    let blocks = &indexed.blocks()[indexed.blocks().partition_point(|block| block.end().offset <= start.offset)..];
    for block in blocks.iter().take_while(|block| block.offset < end).filter(|block| candidates.includes(block)) {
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
    for range in indexed.document.body.slices(rest.offset..end, SPAN) {
        let range = range?;
        spans.push(Span { needs_count: range.end < end, range, first_line: first_line.take(), is_plain: false });
    }
    Ok(spans)
}

impl Span {
    pub fn len(&self) -> u64 {
        self.range.end - self.range.start
    }

    pub fn scan(
        &self,
        document: &Document,
        pattern: &Pattern,
        keep: usize,
        counts_groups: bool,
        deadline: &Deadline,
    ) -> io::Result<Scanned> {
        thread_local!(static BUFFER: Cell<Vec<u8>> = Cell::default());
        let mut chunks = document.body.chunks(self.range.clone(), CHUNK).with_buffer(BUFFER.take());
        let mut scanned = Scanned::default();
        // Finding every match in a long line can take time that grows with the square of its length.
        let grace = Deadline::default().within(std::time::Duration::from_secs(2));
        let is_stuck = || deadline.is_cancelled() || (deadline.has_passed() && grace.has_passed());
        while let Some(chunk) = chunks.next_chunk()? {
            let lines_before = scanned.line_count;
            let mut found = |before: u64, line: &[u8]| {
                scanned.count += 1;
                if scanned.hits.len() < keep {
                    let excerpt = Excerpt::around(&String::from_utf8_lossy(line), pattern.find(line).start);
                    scanned.hits.push((lines_before + before, excerpt));
                }
                if counts_groups {
                    pattern.each_group(line, |group| {
                        let group = text::shorten(&String::from_utf8_lossy(group), LONGEST_GROUP).into_owned();
                        *scanned.groups.entry(group).or_default() += 1;
                        !is_stuck()
                    });
                }
            };
            // Even a plain block is cleaned once it matches: it may have changed since it was indexed.
            let may_match = if self.is_plain {
                pattern.lines(chunk.bytes).next().is_some()
            } else {
                let has_escapes = document.body.cleaning.is_some_and(|cleaning| cleaning.reads_escapes)
                    && chunk.bytes.contains(&b'\\');
                has_escapes || pattern.may_match_uncleaned(chunk.bytes)
            };
            if may_match {
                for (before, line) in pattern.lines(document.body.clean(&chunk)?.as_bytes()) {
                    found(before, line);
                }
            }
            if is_stuck() {
                return Err(io::Error::other(
                    "the pattern is too slow on its lines; leave out any .* that is not needed",
                ));
            }
            if self.needs_count || chunk.range.end < self.range.end {
                scanned.line_count += chunk.line_count();
            }
        }
        BUFFER.set(Some(chunks.into_buffer()).filter(|buffer| buffer.len() <= CHUNK).unwrap_or_default());
        Ok(scanned)
    }
}
