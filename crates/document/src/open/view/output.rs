//! What a format renders into. This file has the lines; `elements.rs` has the structure.

use std::hash::BuildHasher;
use std::io::{self, BufRead};
use std::time::{Duration, Instant};

use lazyctx_files::{File, Masks};
use lazyctx_reply::{Deadline, OrLog};
use rustc_hash::FxHashSet;

use super::memory::Memory;
use super::sink::Sink;
use super::{MAP, TEXT, View, ViewCache, ViewMetadata};
use crate::structure::{Heads, TableRow};
use crate::text::clean::{Cleaner, Cleaning};
use crate::text::colour::Pen;
use crate::text::{Bytes, CHUNK, LONGEST_LINE, Revision, clean, count_lines, read_line};

/// A smaller source is rendered again sooner than its view is found and checked.
pub(super) const WORTH_CACHING: u64 = 64 << 10;

/// A view that must be made in one go has this long, however late in a call its turn comes.
const MIN_TIME: Duration = Duration::from_secs(2);

pub struct Output {
    /// Lines are masked as they are written. What a format keeps beside them, it masks with these.
    pub masks: Masks,
    /// What a format carries from one record to the next.
    pub memory: Memory,
    /// Work that stops at the time limit is kept, and the next call carries on from it.
    pub can_resume: bool,
    /// The view is cached however small it is.
    pub is_costly: bool,
    /// A file beside the source that the format asked for.
    pub companion: Option<File>,
    pub deadline: Deadline,
    pub(super) began: Instant,
    pub(super) metadata: ViewMetadata,
    pub(super) cache: ViewCache,
    pub(super) files: [Sink; 4],
    /// Lines that are not cleaned yet.
    pending: Vec<u8>,
    cleaner: Cleaner,
    /// The source line that the next line comes from, if that is news.
    source_line: Option<u64>,
    last_source_line: u64,
    pub(super) part_names: FxHashSet<String>,
    /// The first rows of the table that is being written, if one is.
    pub(super) opening_rows: Vec<TableRow>,
    pub(super) heads: Heads,
    /// The first failure to write. Formats need not check every line: [`Output::check`] reports it.
    failure: Option<io::Error>,
    /// The files in the cache belong to a published view, or soon will.
    is_wanted: bool,
}

impl Output {
    pub(in crate::open) fn new(cache: &ViewCache, cleaning: Cleaning, deadline: &Deadline) -> Self {
        let generation = std::hash::RandomState::new().hash_one(0);
        Self {
            masks: cleaning.masks,
            memory: Memory::default(),
            can_resume: false,
            is_costly: false,
            companion: None,
            metadata: ViewMetadata { generation, ..ViewMetadata::default() },
            cache: cache.clone(),
            files: cache.paths(generation).map(Sink::new),
            pending: Vec::new(),
            cleaner: Cleaner::new(Cleaning { encoding: encoding_rs::UTF_8, ..cleaning }),
            source_line: None,
            last_source_line: 0,
            part_names: FxHashSet::default(),
            opening_rows: Vec::new(),
            heads: Heads::Unknown,
            deadline: deadline.clone(),
            began: Instant::now(),
            failure: None,
            is_wanted: false,
        }
    }

    /// Carries on from where a cached view stopped. If any of it is missing, rendering starts afresh.
    pub(super) fn resume(&mut self, View { metadata, .. }: View) {
        if let Some(memory) = self.cache.memory(&metadata)
            && let Some(files) = self.reopen(&metadata).or_log("extending a view")
        {
            self.memory = memory;
            self.files = files;
            self.metadata = ViewMetadata { has_torn_end: false, ..metadata };
            self.is_wanted = true;
        }
    }

    fn reopen(&self, metadata: &ViewMetadata) -> io::Result<[Sink; 4]> {
        let mut files: [Sink; 4] = Default::default();
        for (index, path) in self.cache.paths(metadata.generation).into_iter().enumerate() {
            files[index] = Sink::extending(path, metadata.lengths[index], metadata.checksums[index])?;
        }
        Ok(files)
    }

    /// Adds one line. Line breaks in `text` become spaces.
    pub fn line(&mut self, text: &str) {
        self.end_table();
        self.push_line(text);
        if self.pending.len() >= CHUNK {
            self.flush();
        }
    }

    fn push_line(&mut self, text: &str) {
        self.metadata.line_count += 1;
        if let Some(source) = self.source_line.take() {
            let entry = [self.metadata.line_count.to_le_bytes(), source.to_le_bytes()];
            let written = self.files[MAP].write(entry.as_flattened());
            self.hold_failure(written);
        }
        let start = self.pending.len();
        self.pending.extend_from_slice(lazyctx_reply::text::head(text, LONGEST_LINE).as_bytes());
        for byte in self.pending[start..].iter_mut().filter(|byte| **byte == b'\n') {
            *byte = b' ';
        }
        self.pending.push(b'\n');
    }

    /// Says why the file cannot be read, in words that follow its name.
    pub fn refuse(&mut self, why: String) {
        self.metadata.refusal = Some(why);
    }

    /// Says that the last line was printed in red.
    pub fn mark_red(&mut self) {
        self.metadata.red_lines.add(self.metadata.line_count);
    }

    /// Adds the lines of `text`: the first behind `first`, the others behind `others`.
    pub fn lines(&mut self, first: &str, others: &str, text: &str) {
        let mut prefix = first;
        for line in text.trim_start_matches(['\n', '\r']).trim_end().split('\n') {
            self.line(format!("{prefix}{}", clean::visible(line)).trim_end());
            prefix = others;
        }
    }

    /// Copies text that needs no rendering.
    pub(super) fn copy(&mut self, input: &mut dyn BufRead) -> io::Result<()> {
        let mut pen = Pen::default();
        loop {
            self.check()?;
            let start = self.pending.len();
            let read = io::Read::read_to_end(&mut io::Read::take(&mut *input, CHUNK as u64), &mut self.pending)
                .and_then(|_| read_line(input, &mut self.pending));
            self.metadata.red_lines.scan(&self.pending[start..], self.metadata.line_count + 1, &mut pen);
            self.metadata.line_count += count_lines(&self.pending[start..]);
            let is_done = self.pending.len() == start;
            self.flush();
            if read.is_err() || is_done {
                return read.map(|_| ());
            }
        }
    }

    /// Says which line of the source the next lines come from.
    pub fn at_source(&mut self, line: u64) {
        if std::mem::replace(&mut self.last_source_line, line) != line {
            self.source_line = Some(line);
        }
    }

    pub fn source_line(&self) -> u64 {
        self.last_source_line
    }

    pub fn line_count(&self) -> u64 {
        self.metadata.line_count
    }

    pub fn note(&mut self, note: String) {
        self.metadata.notes.push(note);
    }

    /// Counts a record that could not be understood.
    pub fn skip_record(&mut self) {
        self.metadata.skipped_records += 1;
    }

    /// Counts a last record that is still being written, and will be read again.
    pub fn skip_torn_end(&mut self) {
        self.metadata.has_torn_end = true;
    }

    /// The bytes of the source that are rendered.
    pub fn consumed(&self) -> u64 {
        self.metadata.consumed
    }

    /// Moves past one record that ends at `offset`, and starts on the line after those before it.
    pub fn consume(&mut self, offset: u64, ends_line: bool) {
        self.at_source(self.metadata.consumed_lines + 1);
        self.metadata.consumed = offset;
        self.metadata.consumed_lines += u64::from(ends_line);
    }

    /// Fails once writing has failed, the work is cancelled, or it is out of time and cannot be taken up again.
    pub fn check(&mut self) -> io::Result<()> {
        if self.deadline.is_cancelled() {
            return Err(io::Error::new(io::ErrorKind::TimedOut, "the call was cancelled"));
        }
        // What is costly is read by a child, which is ended at the limit.
        if !self.can_resume && !self.is_costly && self.is_out_of_time() && self.began.elapsed() > MIN_TIME {
            return Err(io::ErrorKind::TimedOut.into());
        }
        self.failure.take().map_or(Ok(()), Err)
    }

    /// When a view that is made in one go, and starts now, must be done.
    pub fn time_for_whole(&self) -> Deadline {
        self.deadline.at_least(MIN_TIME)
    }

    pub fn is_out_of_time(&self) -> bool {
        self.deadline.has_passed()
    }

    pub(super) fn flush(&mut self) {
        let text = self.cleaner.clean(&self.pending);
        let written = self.files[TEXT].write(text.as_bytes());
        self.hold_failure(written);
        self.pending.clear();
    }

    /// Adds one line, and gives it as it will be shown if cleaning or masking changed it.
    pub(super) fn line_as_shown(&mut self, text: &str) -> Option<String> {
        if !self.pending.is_empty() {
            self.flush();
        }
        self.push_line(text);
        let shown = self.cleaner.clean(&self.pending);
        let written = self.files[TEXT].write(shown.as_bytes());
        let changed = (shown.as_bytes() != self.pending).then(|| shown.into_owned());
        self.hold_failure(written);
        self.pending.clear();
        changed
    }

    pub(super) fn hold_failure(&mut self, written: io::Result<()>) {
        if self.failure.is_none() {
            self.failure = written.err();
        }
    }

    /// `is_final` if it is complete, and any later change to the source will show in its state.
    pub(super) fn finish(mut self, source: &Bytes, revision: Revision, is_final: bool) -> io::Result<View> {
        self.end_elements();
        self.failure.take().map_or(Ok(()), Err)?;
        let metadata = ViewMetadata {
            decoding_key: revision.decoding_key,
            is_final,
            source: revision.state,
            can_grow: self.can_resume,
            checksums: self.files.each_ref().map(Sink::checksum),
            lengths: self.files.each_ref().map(Sink::len),
            ..std::mem::take(&mut self.metadata)
        };
        self.metadata.generation = metadata.generation;

        let mut is_cached =
            self.is_costly || revision.state.size > WORTH_CACHING || metadata.lengths[TEXT] > 4 * WORTH_CACHING;
        let mut view = View { metadata, files: Default::default() };
        for (sink, bytes) in std::mem::take(&mut self.files).into_iter().zip(&mut view.files) {
            let (content, is_in_cache) = sink.finish(is_cached)?;
            is_cached &= is_in_cache;
            *bytes = content;
        }
        if is_cached {
            let rendered = if view.metadata.can_grow { view.metadata.consumed } else { 0 };
            view.metadata.source_fingerprint = source.fingerprint(rendered)?;
            view.metadata.content_fingerprint = view.content_fingerprint()?;
            // A view that cannot be cached is still good for this call.
            self.is_wanted |= self.cache.publish(&view.metadata, &self.memory).or_log("caching a view").is_some();
        }
        Ok(view)
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        if !self.is_wanted {
            self.cache.discard(self.metadata.generation);
        }
    }
}
