//! The index: for each mount, its files' blocks, their signatures, and their words.
//!
//! It is only a cache. Every use checks it against the file as it is now, and whatever it does
//! not cover is scanned. Readers take no lock; writers take turns, a batch at a time.

mod background;
mod batch;
mod catalog;
pub mod grep;
mod publish;
mod removal;
mod request;
mod signature;
mod snapshot;
#[cfg(test)]
mod testing;
mod unmapped;
mod update;
mod words;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use lazyctx_document::text::Position;
use lazyctx_document::{Document, Reader, Target};
use lazyctx_files::config::CACHE_VERSION;
use lazyctx_files::tree::Mount;
use lazyctx_files::{Config, File, Homes, disk};
use lazyctx_reply::{Deadline, Lines, Result};
use parking_lot::Mutex;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use self::background::IndexScheduler;
pub use self::catalog::Block;
use self::catalog::ValidBlocks;
pub use self::request::{Progress, Update};
use self::signature::{GRAM, fold};
pub use self::snapshot::Snapshot;
use self::snapshot::{Candidates, Need};
pub use self::words::{Hit, PASSAGE, Words, passages, saturate};

/// The sizes that indexing works in, in bytes of text.
#[derive(Debug, Clone, Copy)]
struct Sizes {
    /// What one signature describes.
    block: usize,
    /// What one thread takes at a time.
    slice: u64,
    /// What one commit adds. It bounds memory, and what a killed writer loses.
    batch: u64,
}

impl Default for Sizes {
    fn default() -> Self {
        Self { block: 32 << 10, slice: 1 << 20, batch: 192 << 20 }
    }
}

/// The indexes of all mounts, and the way to open documents with their help.
pub struct Indexes {
    reader: Reader,
    sizes: Sizes,
    pub scheduler: IndexScheduler,
    folder: PathBuf,
    locks: PathBuf,
    /// How long a writer waits for another, which may be suspended.
    lock_timeout: Duration,
    /// The settings that shape an index. Servers that differ in them keep separate ones.
    settings: String,
    loaded: Mutex<FxHashMap<PathBuf, Arc<Snapshot>>>,
}

impl Indexes {
    pub fn new(homes: &Homes, config: &Config, reader: Reader) -> Self {
        Self {
            sizes: Sizes::default(),
            scheduler: IndexScheduler::default(),
            folder: homes.versioned_cache().join("indexes"),
            locks: homes.locks.clone(),
            lock_timeout: config.lock_timeout(),
            settings: format!("{CACHE_VERSION} {} {:?}", reader.masks.fingerprint(), config.allow_credentials),
            loaded: Mutex::default(),
            reader,
        }
    }

    fn name_of(&self, root: &Path) -> String {
        format!("{}-{}", disk::path_digest(root, 24), disk::digest(self.settings.as_bytes(), 8))
    }

    /// The latest commit of a mount's index, by any process.
    pub fn snapshot(&self, mount: &Mount) -> Arc<Snapshot> {
        if !mount.rules.is_indexed {
            return Arc::default();
        }
        let folder = self.folder.join(self.name_of(&mount.real));
        let earlier = self.loaded.lock().get(&folder).cloned().unwrap_or_default();
        if earlier.is_latest(&folder) {
            return earlier;
        }
        let snapshot = Arc::new(Snapshot::load(&folder, &earlier));
        self.loaded.lock().insert(folder, Arc::clone(&snapshot));
        snapshot
    }

    /// One snapshot for each mount among the targets, and which of them each target has.
    pub fn snapshots(&self, targets: &[Target]) -> (Vec<Arc<Snapshot>>, Vec<usize>) {
        let mut snapshots = Vec::new();
        let mut of_targets = Vec::with_capacity(targets.len());
        let mut positions = FxHashMap::default();
        let is_same = |a: &Target, b: &Target| Arc::ptr_eq(&a.file.mount, &b.file.mount);
        let runs: Vec<&[Target]> = targets.par_chunks(4096).flat_map_iter(|some| some.chunk_by(is_same)).collect();
        for run in runs {
            let mount = &run[0].file.mount;
            let position = *positions.entry(&mount.path).or_insert_with(|| {
                snapshots.push(self.snapshot(mount));
                snapshots.len() - 1
            });
            of_targets.extend(std::iter::repeat_n(position, run.len()));
        }
        (snapshots, of_targets)
    }

    /// Opens a file's raw lines, which are never indexed.
    pub fn open_raw(&self, file: &File, deadline: &Deadline) -> Result<Option<Indexed>> {
        Ok(self.reader.open_raw(file, deadline)?.map(|document| Indexed { document, valid: ValidBlocks::default() }))
    }

    /// Opens a file, with as much of its entry as still holds. `None` if it is binary.
    pub fn open(&self, file: &File, snapshot: &Snapshot, deadline: &Deadline) -> Result<Option<Indexed>> {
        let entry = snapshot.catalog.get(file.key());
        let document = self.reader.open(file, deadline);
        if file.mount.rules.is_indexed
            && (snapshot.is_suspect() || !entry.is_some_and(|entry| entry.is_current(file.state)))
        {
            self.scheduler.wake();
        }
        let Some(mut document) = document? else { return Ok(None) };
        let valid = entry.map(|entry| ValidBlocks::of(entry, &document)).unwrap_or_default();
        if valid.entry.clock.is_some() && valid.count > 0 {
            document.set_known_times(Box::new(valid.clone()));
        }
        let indexed = Indexed { document, valid };
        let line_starts = indexed.blocks().iter().step_by(16).map(Block::start).chain([indexed.rest()]);
        indexed.document.text.remember(line_starts);
        Ok(Some(indexed))
    }
}

/// A document, with the blocks that the index has of it.
pub struct Indexed {
    pub document: Document,
    valid: ValidBlocks,
}

impl Indexed {
    pub fn blocks(&self) -> &[Block] {
        self.valid.blocks()
    }

    /// Makes some lines quick to find. Unless told, a document knows only where every few blocks start.
    pub fn prepare_to_read(&self, lines: Lines) {
        let blocks = self.blocks();
        let holder = |line: u64| blocks[..blocks.partition_point(|block| block.first_line <= line)].last();
        let holders = [lines.first, lines.last.saturating_add(1)].into_iter().filter_map(holder);
        self.document.text.remember(holders.map(Block::start));
    }

    /// Where the text that is not indexed starts.
    pub fn rest(&self) -> Position {
        self.blocks().last().map_or_else(|| self.document.text.start(), Block::end)
    }
}
