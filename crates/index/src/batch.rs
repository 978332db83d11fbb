//! Reads one batch of files into blocks, signatures and passages.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use lazyctx_document::dates::{LogClock, Times};
use lazyctx_document::{Document, Kind, analysis};
use lazyctx_files::{File, disk};
use lazyctx_reply::{Deadline, OrLog};
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::Indexes;
use super::catalog::{Block, Change, IndexedFile};
use super::request::{Progress, Update};
use super::signature::Signature;
use super::snapshot::Snapshot;
use super::words::WordWriter;

/// Files that are open at once.
const MAX_OPEN_FILES: usize = 32;
const MAX_FILES: usize = 8192;
const FIRST_BATCH: u64 = 4 << 20;

/// What a commit adds. New blocks have their columns in a table whose id is `table`.
pub struct Batch {
    pub words: WordWriter,
    pub changes: Vec<Change>,
    pub table: u32,
    pub columns: Vec<Signature>,
    pub next_block: AtomicU64,
    /// The bytes that the last column describes. Small blocks share one.
    column_bytes: u64,
}

/// One file's share of a batch.
struct Plan {
    document: Option<Document>,
    clock: Option<Box<dyn LogClock>>,
    change: Change,
    /// The line and the bytes still to be indexed.
    next_line: u64,
    rest: Range<u64>,
    /// The bytes that this batch indexes, cut up for the threads.
    slices: Vec<Range<u64>>,
}

/// The blocks of one slice, not yet numbered by line.
type SliceBlocks = Vec<(Block, Signature)>;

impl Batch {
    pub fn new(snapshot: &Snapshot) -> io::Result<Self> {
        Ok(Self {
            words: WordWriter::open(&snapshot.folder)?,
            changes: Vec::new(),
            table: snapshot.manifest.next_file,
            columns: Vec::new(),
            next_block: snapshot.manifest.next_block.into(),
            column_bytes: 0,
        })
    }

    /// Records a change, and drops the passages of the blocks that it replaces.
    pub fn change(&mut self, snapshot: &Snapshot, change: Change) {
        let old = snapshot.catalog.get(&change.key).map_or(&[][..], |entry| &entry.blocks);
        for block in old.iter().skip(change.kept) {
            self.words.remove(block.id);
        }
        self.changes.push(change);
    }

    /// Indexes files from the front of `queue` until the batch is full. Unfinished ones stay there.
    pub fn fill(
        &mut self,
        indexes: &Indexes,
        snapshot: &Snapshot,
        queue: &mut VecDeque<&File>,
        update: &Update,
    ) -> io::Result<()> {
        // The first commits are small, so that a new index is of some use within moments.
        let mut room = indexes.sizes.batch.min(FIRST_BATCH << self.table.min(16));
        while room > 0 && self.changes.len() < MAX_FILES && !queue.is_empty() {
            indexes.scheduler.put_preferred_first(queue);
            let files: Vec<&File> = queue.drain(..MAX_OPEN_FILES.min(queue.len())).collect();
            let plans: Vec<_> =
                files.par_iter().with_max_len(1).map(|file| plan(indexes, snapshot, file, update)).collect();
            let mut started = Vec::new();
            let mut unfinished = Vec::new();
            for (file, plan) in files.into_iter().zip(plans) {
                let Some(mut plan) = plan else { continue };
                let had_room = room > 0;
                plan.take_slices(indexes.sizes.slice, &mut room)?;
                if !plan.rest.is_empty() {
                    unfinished.push(file);
                }
                if had_room || plan.rest.is_empty() {
                    started.push(plan);
                }
            }
            for file in unfinished.into_iter().rev() {
                queue.push_front(file);
            }

            let read = started.par_iter().map(|plan| self.read_file(indexes, plan, update));
            let read: Vec<_> = read.collect::<io::Result<_>>()?;
            for (plan, blocks) in started.into_iter().zip(read) {
                self.add_file(indexes, snapshot, plan, blocks);
            }
        }
        Ok(())
    }

    fn read_file(&self, indexes: &Indexes, plan: &Plan, update: &Update) -> io::Result<Vec<SliceBlocks>> {
        let Some(document) = &plan.document else { return Ok(Vec::new()) };
        let read = plan.slices.par_iter().map(|slice| {
            let blocks = self.read_slice(indexes, document, plan.clock.as_deref(), slice.clone());
            (update.report)(Progress::Read(slice.end - slice.start));
            blocks
        });
        read.collect()
    }

    /// The slice's passages go straight to the word index.
    fn read_slice(
        &self,
        indexes: &Indexes,
        document: &Document,
        clock: Option<&dyn LogClock>,
        slice: Range<u64>,
    ) -> io::Result<SliceBlocks> {
        let body = &document.text.body;
        let mut chunks = body.chunks(slice, indexes.sizes.block);
        let mut blocks = Vec::new();
        while let Some(chunk) = chunks.next_chunk()? {
            indexes.scheduler.give_way();
            let text = body.clean(&chunk)?;
            let block = Block {
                id: self.next_block.fetch_add(1, Ordering::Relaxed),
                offset: chunk.range.start,
                length: chunk.range.end - chunk.range.start,
                line_count: chunk.line_count() as u32,
                hash: if chunk.is_whole() { xxh3_64(chunk.bytes) } else { body.bytes.hash(chunk.range.clone())? },
                is_plain: chunk.is_whole() && text.as_bytes().as_ptr() == chunk.bytes.as_ptr(),
                is_open: !chunk.bytes.ends_with(b"\n") || (!chunk.is_whole() && chunk.range.end == body.range.end),
                is_cut: chunk.is_cut(),
                has_invalid_bytes: matches!(&text, Cow::Owned(text) if text.contains(char::REPLACEMENT_CHARACTER)),
                times: clock.map_or(Times::Unknown, |clock| Times::of(&text, clock)),
                ..Block::default()
            };
            let names = document.names_in(&chunk);
            analysis::with_analyser(|analyser| {
                self.words.add(block.id, &text, &names, document.kind.is_prose(), analyser)
            })?;
            blocks.push((block, Signature::of(&text)));
        }
        Ok(blocks)
    }

    fn add_file(&mut self, indexes: &Indexes, snapshot: &Snapshot, mut plan: Plan, read: Vec<SliceBlocks>) {
        let mut is_contiguous = true;
        for (slice, blocks) in std::mem::take(&mut plan.slices).into_iter().zip(read) {
            let reached = blocks.last().map_or(slice.start, |(block, _)| block.end().offset);
            for (block, signature) in blocks {
                if is_contiguous {
                    self.add_block(indexes, &mut plan, block, &signature);
                } else {
                    self.words.remove(block.id);
                }
            }
            // A file that shrinks as it is read leaves a gap, and nothing after that counts.
            is_contiguous &= reached == slice.end;
        }
        if let Some(entry) = &mut plan.change.entry {
            entry.is_complete = plan.rest.is_empty() && is_contiguous;
            entry.is_settled &= is_contiguous;
        }
        self.change(snapshot, plan.change);
    }

    /// Gives a block its first line and its column.
    fn add_block(&mut self, indexes: &Indexes, plan: &mut Plan, block: Block, signature: &Signature) {
        self.column_bytes += block.length;
        match self.columns.last_mut() {
            Some(column) if self.column_bytes <= indexes.sizes.block as u64 => column.add(signature),
            _ => {
                self.columns.push(signature.clone());
                self.column_bytes = block.length;
            }
        }
        let block = Block { first_line: plan.next_line, column: (self.table, self.columns.len() as u32 - 1), ..block };
        plan.next_line = block.end().line;
        plan.change.entry.get_or_insert_default().blocks.push(block);
    }
}

impl Plan {
    /// Moves bytes from `rest` to `slices` until the batch has no room left.
    fn take_slices(&mut self, size: u64, room: &mut u64) -> io::Result<()> {
        let Some(document) = &self.document else { return Ok(()) };
        for slice in document.text.body.slices(self.rest.clone(), size) {
            if *room == 0 {
                break;
            }
            let slice = slice?;
            *room = room.saturating_sub(slice.end - slice.start);
            self.rest.start = slice.end;
            self.slices.push(slice);
        }
        Ok(())
    }
}

/// What a file needs; `None` if another process has already indexed it, or it cannot be read.
fn plan(indexes: &Indexes, snapshot: &Snapshot, file: &File, update: &Update) -> Option<Plan> {
    let old = snapshot.catalog.get(file.key()).map(|entry| &**entry);
    if !update.is_needed(file, old) {
        return None;
    }
    let began = disk::now();
    let opened = indexes.reader.open(file, &Deadline::default());
    let document = opened.inspect_err(|error| (update.report)(Progress::Unreadable(error))).ok()?;
    let state = document.as_ref().map_or(file.state, |document| document.text.revision.state);
    let mut entry = IndexedFile { state, is_settled: state.was_settled(began), ..IndexedFile::default() };
    let mut kept = 0;
    let mut next_line = 1;
    let mut rest = 0..0;
    let clock = document.as_ref().and_then(|document| document.clock_for_index().or_log("learning a log's clock")?);
    entry.clock = clock.as_ref().map(|clock| clock.fingerprint());
    if let Some(document) = &document {
        entry.kind = Some(document.kind);
        entry.decoding_key = document.text.revision.decoding_key;
        entry.companion =
            document.origin.companion.as_ref().map(|(path, state)| Box::new((path.to_string_lossy().into(), *state)));
        entry.has_notes = !document.origin.notes.is_empty();
        if document.kind.is_prose() || document.kind == Kind::Text {
            entry.dates = Some(document.dates().summary);
        }
        rest = document.text.body.range.clone();
        if let Some(old) = old.filter(|old| old.clock == entry.clock) {
            let (valid, is_certain) = old.valid_blocks(document, update.is_check_due(old, state));
            entry.unchecked_since = (!is_certain).then(|| old.unchecked_since.unwrap_or(began));
            // A short last block is indexed again, so that many small appends do not leave many tiny blocks.
            let half = indexes.sizes.block as u64 / 2;
            let redoes_last =
                old.blocks[..valid].last().is_some_and(|last| last.length < half && last.end().offset < rest.end);
            kept = valid - usize::from(redoes_last);
            if let Some(last) = old.blocks[..kept].last() {
                next_line = last.end().line;
                rest.start = last.end().offset;
            }
        }
    }
    let change = Change { key: file.key().into(), kept, entry: Some(entry) };
    Some(Plan { document, clock, change, next_line, rest, slices: Vec::new() })
}
