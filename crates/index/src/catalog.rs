//! What the index knows about each file: its state when it was read, and the blocks that it was cut into.
//!
//! Each commit adds a small journal file of changes, so that an append costs little however much
//! is indexed. Now and then the journals are folded into one.

use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use lazyctx_document::dates::{DateSummary, KnownTimes, TimedLines, Times};
use lazyctx_document::text::Position;
use lazyctx_document::{Document, Kind};
use lazyctx_files::FileState;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// A file up to this size is checked whole after any change.
const SMALL_FILE: u64 = 1 << 20;

/// Entries by [`lazyctx_files::File::key`].
pub type Catalog = FxHashMap<Box<str>, Arc<IndexedFile>>;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct IndexedFile {
    pub state: FileState,
    /// The state was old enough, when the file was read, for any later write to change it.
    pub is_settled: bool,
    /// The blocks reach the end of the file as it stood.
    pub is_complete: bool,
    /// When growth was first taken for an append without checking every block.
    pub unchecked_since: Option<i64>,
    /// Absent for a binary file.
    pub kind: Option<Kind>,
    pub decoding_key: u64,
    /// Reading it gives notes, so it must be opened even when no block matters.
    pub has_notes: bool,
    /// Kept for what people write. Logs and data seldom have one date, and are many.
    pub dates: Option<DateSummary>,
    /// The fingerprint of the clock that the blocks' times were read with, if any.
    pub clock: Option<u64>,
    /// Another file that its text is made from, by its real path, with the state that it had.
    pub companion: Option<Box<(String, Option<FileState>)>>,
    pub blocks: Vec<Block>,
    /// Where each of its [`runs`](Self::runs) but the first starts.
    #[serde(skip)]
    pub(crate) run_starts: Vec<usize>,
}

/// Some whole lines of a document.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Block {
    /// Unique within the index. Passages refer to it.
    pub id: u64,
    pub offset: u64,
    pub length: u64,
    pub first_line: u64,
    pub line_count: u32,
    pub hash: u64,
    /// Cleaning changes nothing here, so the bytes can be searched as they are.
    pub is_plain: bool,
    /// The last line has no line end yet, and may grow.
    pub is_open: bool,
    /// A line here is too long to be read whole, which a reply must mention.
    pub is_cut: bool,
    /// Decoding had to replace some of its bytes.
    pub has_invalid_bytes: bool,
    pub times: Times,
    pub column: Column,
}

/// Where a block's signature is: a signature file's id, and a column in it.
pub type Column = (u32, u32);

impl Block {
    pub fn start(&self) -> Position {
        Position { line: self.first_line, offset: self.offset }
    }

    pub fn end(&self) -> Position {
        Position { line: self.first_line + u64::from(self.line_count), offset: self.offset + self.length }
    }

    fn is_valid(&self, document: &Document) -> bool {
        let end = self.end().offset;
        let fits = end == document.text.body.range.end || (end < document.text.body.range.end && !self.is_open);
        fits && document.text.body.bytes.hash(self.offset..end).is_ok_and(|hash| hash == self.hash)
    }
}

impl IndexedFile {
    /// Whether the entry describes all of a file that has this state.
    pub fn is_current(&self, state: FileState) -> bool {
        self.state == state && self.is_settled && self.is_complete
    }

    /// Its blocks, in runs whose signatures are side by side. A block that is cut is a run by itself.
    pub(crate) fn runs(&self) -> impl Iterator<Item = Range<usize>> {
        let ends = self.run_starts.iter().copied().chain([self.blocks.len()]);
        ends.scan(0, |start, end| Some(std::mem::replace(start, end)..end)).filter(|run| !run.is_empty())
    }

    /// How many of the first blocks still describe the document, and whether that is certain.
    /// A large file that grew is taken to have been appended to if both its old ends are the same.
    pub(crate) fn valid_blocks(&self, document: &Document, check_all: bool) -> (usize, bool) {
        let old = self.state;
        let new = document.text.revision.state;
        if self.decoding_key != document.text.revision.decoding_key {
            return (0, true);
        }
        if old == new && self.is_settled && !check_all {
            return (self.blocks.len(), self.unchecked_since.is_none());
        }
        let closed = &self.blocks[..self.blocks.iter().rposition(|block| !block.is_open).map_or(0, |last| last + 1)];
        let has_grown = old.identity == new.identity && old.size < new.size && document.text.revision.grows;
        if let [first, .., last] = closed
            && has_grown
            && old.size > SMALL_FILE
            && !check_all
            && first.is_valid(document)
            && last.is_valid(document)
        {
            return (closed.len(), false);
        }
        (self.blocks.iter().take_while(|block| block.is_valid(document)).count(), true)
    }
}

/// The blocks of an entry that still describe its file.
#[derive(Debug, Clone, Default)]
pub struct ValidBlocks {
    pub entry: Arc<IndexedFile>,
    pub count: usize,
    pub is_current: bool,
}

impl ValidBlocks {
    pub fn of(entry: &Arc<IndexedFile>, document: &Document) -> Self {
        let (count, _) = entry.valid_blocks(document, false);
        Self { entry: Arc::clone(entry), count, is_current: entry.is_current(document.text.revision.state) }
    }

    pub fn blocks(&self) -> &[Block] {
        &self.entry.blocks[..self.count]
    }
}

impl KnownTimes for ValidBlocks {
    fn fingerprint(&self) -> u64 {
        self.entry.clock.unwrap_or_default()
    }

    fn is_current(&self) -> bool {
        self.is_current
    }

    fn runs(&self) -> Box<dyn Iterator<Item = TimedLines> + '_> {
        let blocks = self.blocks().iter();
        Box::new(blocks.map(|block| TimedLines { start: block.start(), count: block.line_count, times: block.times }))
    }
}

/// One file's change: its first `kept` blocks stay, and the entry's blocks follow them.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Change {
    pub key: Box<str>,
    pub kept: usize,
    /// Absent when the file is gone.
    pub entry: Option<IndexedFile>,
}

pub fn apply(catalog: &mut Catalog, changes: Vec<Change>) {
    for Change { key, kept, entry } in changes {
        let old = catalog.remove(&key);
        if let Some(mut entry) = entry {
            let earlier = old.iter().flat_map(|old| old.blocks.iter().take(kept));
            entry.blocks.splice(..0, earlier.copied());
            let follows = |a: &Block, b: &Block| b.column == (a.column.0, a.column.1 + 1) && !a.is_cut && !b.is_cut;
            let blocks = &entry.blocks;
            entry.run_starts = (1..blocks.len()).filter(|at| !follows(&blocks[at - 1], &blocks[*at])).collect();
            catalog.insert(key, Arc::new(entry));
        }
    }
}

/// One journal that has all of a catalog. It reads back as [`Change`]s, and spares a copy of every entry.
pub fn write_whole(path: &Path, catalog: &Catalog) -> io::Result<()> {
    write_journal(path, &catalog.iter().map(|(key, entry)| (key, 0usize, Some(&**entry))).collect::<Vec<_>>())
}

pub fn write_journal(path: &Path, changes: &[impl Serialize]) -> io::Result<()> {
    let content = postcard::to_stdvec(changes).map_err(io::Error::other)?;
    let mut file = std::fs::File::create(path)?;
    file.write_all(&xxh3_64(&content).to_le_bytes())?;
    file.write_all(&content)
}

pub fn read_journal(path: &Path) -> io::Result<Vec<Change>> {
    let bytes = std::fs::read(path)?;
    match bytes.split_first_chunk::<8>() {
        Some((check, content)) if xxh3_64(content).to_le_bytes() == *check => {
            postcard::from_bytes(content).map_err(io::Error::other)
        }
        _ => Err(io::Error::other("a journal is damaged")),
    }
}
