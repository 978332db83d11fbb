//! What a format renders into: lines, their places in the source, and parts.

use std::hash::BuildHasher;
use std::io::{self, BufRead};

use rustc_hash::FxHashSet;

use super::sink::Sink;
use super::{Facts, Shelf, View, fingerprint};
use crate::deadline::Deadline;
use crate::disk::Stamp;
use crate::document::body::{Bytes, CHUNK, LONGEST_LINE};
use crate::document::clean::{self, Cleaner, Cleaning};
use crate::document::formats::Memory;
use crate::document::{Command, Masks, Part, count_lines};

/// A smaller source is rendered again sooner than its view is found and checked.
const WORTH_KEEPING: u64 = 64 << 10;

pub struct Output {
    /// What a format carries from one record to the next.
    pub memory: Memory,
    /// Work that stops at the time limit is kept, and the next call carries on from it.
    pub can_resume: bool,
    facts: Facts,
    shelf: Shelf,
    text: Sink,
    map: Sink,
    pending: Vec<u8>,
    cleaner: Cleaner,
    masks: Option<Masks>,
    /// The source line that the next line comes from, if that is news.
    source_line: Option<u64>,
    last_source_line: u64,
    part_names: FxHashSet<String>,
    deadline: Deadline,
    /// The first failure to write. Formats need not check every line: [`Output::check`] reports it.
    failure: Option<io::Error>,
    /// The files on the shelf belong to a published view, or soon will.
    is_wanted: bool,
}

impl Output {
    pub fn new(shelf: &Shelf, masks: Option<Masks>, deadline: &Deadline) -> Self {
        Self {
            memory: Memory::default(),
            can_resume: false,
            facts: Facts { generation: std::hash::RandomState::new().hash_one(0), ..Facts::default() },
            shelf: shelf.clone(),
            text: Sink::default(),
            map: Sink::default(),
            pending: Vec::new(),
            cleaner: Cleaner::new(Cleaning { encoding: encoding_rs::UTF_8, masks }),
            masks,
            source_line: None,
            last_source_line: 0,
            part_names: FxHashSet::default(),
            deadline: deadline.clone(),
            failure: None,
            is_wanted: false,
        }
    }

    /// Carries on from where a kept view stopped.
    pub fn resume(View { facts, .. }: View, shelf: &Shelf, masks: Option<Masks>, deadline: &Deadline) -> Option<Self> {
        let mut output = Self::new(shelf, masks, deadline);
        output.memory = shelf.memory(&facts)?;
        output.text = Sink::extending(&shelf.path(facts.generation, "text"), facts.text_length).ok()?;
        output.map = Sink::extending(&shelf.path(facts.generation, "map"), facts.map_length).ok()?;
        output.facts = Facts { has_torn_end: false, ..facts };
        output.is_wanted = true;
        Some(output)
    }

    /// Adds one line. Line breaks in `text` become spaces.
    pub fn line(&mut self, text: &str) {
        self.facts.line_count += 1;
        if let Some(source) = self.source_line.take() {
            let entry = [self.facts.line_count.to_le_bytes(), source.to_le_bytes()];
            let written = self.map.write(entry.as_flattened(), &self.shelf.path(self.facts.generation, "map"));
            self.failure = self.failure.take().or(written.err());
        }
        let start = self.pending.len();
        self.pending.extend_from_slice(crate::text::head(text, LONGEST_LINE).as_bytes());
        self.pending[start..].iter_mut().filter(|byte| **byte == b'\n').for_each(|byte| *byte = b' ');
        self.pending.push(b'\n');
        if self.pending.len() >= CHUNK {
            self.flush();
        }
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
    pub fn copy(&mut self, input: &mut dyn BufRead) -> io::Result<()> {
        loop {
            self.check()?;
            let start = self.pending.len();
            let read = io::Read::read_to_end(&mut io::Read::take(&mut *input, CHUNK as u64), &mut self.pending)
                .and_then(|_| crate::document::formats::read_line(input, &mut self.pending));
            self.facts.line_count += count_lines(&self.pending[start..]);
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

    /// Starts the next document of a file that holds many.
    pub fn begin_part(&mut self, name: &str, title: &str) {
        self.end_part();
        let hide = |text: &str| Masks::apply(self.masks, text).into_owned();
        let (base, title) = (crate::tree::escape(hide(name).replace('/', "-").as_ref()).into_owned(), hide(title));
        let mut names = (1..).map(|n| if n == 1 { base.clone() } else { format!("{base}-{n}") });
        let name = names.find(|name| !self.part_names.contains(name)).unwrap_or_default();
        self.part_names.insert(name.clone());
        let start = self.text.len();
        self.facts.parts.push(Part {
            name,
            title,
            first_line: self.facts.line_count + 1,
            line_count: 0,
            range: start..start,
        });
        self.memory = Memory::default();
    }

    fn end_part(&mut self) {
        self.flush();
        if let Some(part) = self.facts.parts.last_mut() {
            part.range.end = self.text.len();
            part.line_count = self.facts.line_count + 1 - part.first_line;
        }
    }

    pub fn line_count(&self) -> u64 {
        self.facts.line_count
    }

    pub fn command(&mut self, command: Command) {
        let text = Masks::apply(self.masks, &command.text);
        let text = crate::text::shorten(&text, 120).into_owned();
        self.facts.commands.push(Command { text, ..command });
    }

    pub fn note(&mut self, note: String) {
        self.facts.notes.push(note);
    }

    /// Counts a record that could not be understood.
    pub fn skip_record(&mut self) {
        self.facts.skipped_records += 1;
    }

    /// Counts a last record that is still being written, and will be read again.
    pub fn skip_torn_end(&mut self) {
        self.facts.has_torn_end = true;
    }

    /// The bytes of the source that are rendered.
    pub fn consumed(&self) -> u64 {
        self.facts.consumed
    }

    /// Moves past one record that ends at `offset`, and starts on the line after those before it.
    pub fn consume(&mut self, offset: u64, ends_line: bool) {
        self.at_source(self.facts.consumed_lines + 1);
        self.facts.consumed = offset;
        self.facts.consumed_lines += u64::from(ends_line);
    }

    /// Fails once writing has failed or the work is cancelled.
    pub fn check(&mut self) -> io::Result<()> {
        if self.deadline.is_cancelled() {
            return Err(io::Error::new(io::ErrorKind::TimedOut, "the call was cancelled"));
        }
        self.failure.take().map_or(Ok(()), Err)
    }

    pub fn is_out_of_time(&self) -> bool {
        self.deadline.has_passed()
    }

    fn flush(&mut self) {
        let text = self.cleaner.clean(&self.pending);
        let written = self.text.write(text.as_bytes(), &self.shelf.path(self.facts.generation, "text"));
        self.failure = self.failure.take().or(written.err());
        self.pending.clear();
    }

    pub fn finish(mut self, source: &Bytes, stamp: Stamp, reading: u64, is_final: bool) -> io::Result<View> {
        self.end_part();
        self.failure.take().map_or(Ok(()), Err)?;
        let mut facts = std::mem::take(&mut self.facts);
        self.facts.generation = facts.generation;
        (facts.reading, facts.can_grow, facts.source, facts.is_final) = (reading, self.can_resume, stamp, is_final);
        (facts.text_length, facts.map_length) = (self.text.len(), self.map.len());

        let shelve = stamp.size > WORTH_KEEPING || facts.text_length > 4 * WORTH_KEEPING;
        let (text, has_text) =
            std::mem::take(&mut self.text).finish(&self.shelf.path(facts.generation, "text"), shelve)?;
        let (map, has_map) =
            std::mem::take(&mut self.map).finish(&self.shelf.path(facts.generation, "map"), has_text)?;
        if has_text && has_map {
            facts.source_print = fingerprint(source, if facts.can_grow { facts.consumed } else { 0 })?;
            facts.text_print = fingerprint(&text, facts.text_length)?;
            // A view that cannot be kept is still good for this call.
            self.is_wanted |= self.shelf.keep(&facts, &self.memory).is_ok();
        }
        Ok(View { facts, text, map })
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        if !self.is_wanted {
            self.shelf.discard(self.facts.generation);
        }
    }
}
