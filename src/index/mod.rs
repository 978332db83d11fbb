//! The index: for each mount, its files' blocks, their signatures, and their words.
//!
//! It is only a cache. Every use checks it against the file as it is now, and whatever it does
//! not cover is scanned. Readers take no lock; writers take turns, a batch at a time.

mod background;
mod batch;
mod catalog;
mod publish;
mod removal;
mod signature;
mod snapshot;
#[cfg(test)]
pub mod testing;
mod update;
mod words;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;

pub use background::Pace;
pub use catalog::{Block, Entry};
pub use signature::{GRAM, fold};
pub use snapshot::{Candidates, Need, Snapshot};
pub use update::{Event, Update};
pub use words::{Hit, PASSAGE, passages, saturate};

use crate::config::{Config, Homes};
use crate::deadline::Deadline;
use crate::disk;
use crate::document::{Document, Position, Reader, Target};
use crate::error::Result;
use crate::tree::{File, Mount, Role};

/// Raise this whenever the same files would give other blocks, terms, views or masks.
const CACHE_VERSION: u32 = 1;

/// The sizes that indexing works in, in bytes of text.
#[derive(Debug, Clone, Copy)]
pub struct Sizes {
    /// What one signature describes.
    pub block: usize,
    /// What one thread takes at a time.
    pub slice: u64,
    /// What one commit adds. It bounds memory, and what a killed writer loses.
    pub batch: u64,
}

impl Default for Sizes {
    fn default() -> Self {
        Self { block: 32 << 10, slice: 1 << 20, batch: 64 << 20 }
    }
}

/// The indexes of all mounts, and the way to open documents with their help.
pub struct Indexes {
    pub reader: Reader,
    pub sizes: Sizes,
    pub pace: Pace,
    folder: PathBuf,
    locks: PathBuf,
    /// The settings that shape an index. Servers that differ in them keep separate ones.
    settings: String,
    loaded: Mutex<FxHashMap<PathBuf, Arc<Snapshot>>>,
}

impl Indexes {
    pub fn new(homes: &Homes, config: &Config) -> Result<Self> {
        let cache = homes.cache.join(format!("v{CACHE_VERSION}"));
        let reader = Reader::new(cache.join("views"), config)?;
        Ok(Self {
            sizes: Sizes::default(),
            pace: Pace::default(),
            folder: cache.join("indexes"),
            locks: homes.locks.clone(),
            settings: format!("{CACHE_VERSION} {} {:?}", reader.masks_print, config.allow_credentials),
            loaded: Mutex::default(),
            reader,
        })
    }

    /// Skills and manuals are few and short, so they are read directly.
    pub fn covers(mount: &Mount) -> bool {
        !matches!(mount.role, Role::Skill | Role::Tools)
    }

    fn name_of(&self, root: &Path) -> String {
        format!("{}-{}", disk::path_digest(root, 24), disk::digest(self.settings.as_bytes(), 8))
    }

    /// The latest commit of a mount's index, by any process.
    pub fn snapshot(&self, mount: &Mount) -> Arc<Snapshot> {
        if !Self::covers(mount) {
            return Arc::default();
        }
        let loaded = || self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        let folder = self.folder.join(self.name_of(&mount.real));
        let earlier = loaded().get(&folder).cloned().unwrap_or_default();
        if earlier.folder == folder && earlier.version == words::Words::version(&folder) {
            return earlier;
        }
        let snapshot = Arc::new(Snapshot::load(&folder, &earlier));
        loaded().insert(folder, Arc::clone(&snapshot));
        snapshot
    }

    /// One snapshot for each mount among the targets, and which of them each target has.
    pub fn snapshots(&self, targets: &[Target]) -> (Vec<Arc<Snapshot>>, Vec<usize>) {
        let mut places = FxHashMap::default();
        let mut snapshots = Vec::new();
        let of_targets = targets.iter().map(|Target { file, .. }| {
            *places.entry(Arc::as_ptr(&file.mount)).or_insert_with(|| {
                snapshots.push(self.snapshot(&file.mount));
                snapshots.len() - 1
            })
        });
        let of_targets = of_targets.collect();
        (snapshots, of_targets)
    }

    /// Opens a file, with as much of its entry as still holds. `None` if it is binary.
    pub fn open(&self, file: &File, snapshot: &Snapshot, deadline: &Deadline) -> Result<Option<Indexed>> {
        let entry = snapshot.catalog.get(file.key());
        let document = self.reader.open(file, deadline);
        if Self::covers(&file.mount)
            && (snapshot.is_suspect() || !entry.is_some_and(|entry| entry.is_current(file.stamp)))
        {
            self.pace.nudge();
        }
        Ok(document?.map(|document| {
            let valid = entry.map_or(0, |entry| entry.valid_blocks(&document, false).0);
            let indexed = Indexed { document, entry: entry.cloned().unwrap_or_default(), valid };
            indexed.document.remember(indexed.blocks().iter().step_by(16).map(Block::start).chain([indexed.rest()]));
            indexed
        }))
    }
}

/// A document, with the blocks that the index has of it.
pub struct Indexed {
    pub document: Document,
    entry: Arc<Entry>,
    valid: usize,
}

impl Indexed {
    pub fn blocks(&self) -> &[Block] {
        &self.entry.blocks[..self.valid]
    }

    /// Where the text that is not indexed starts.
    pub fn rest(&self) -> Position {
        self.blocks().last().map_or_else(|| self.document.start(), Block::end)
    }
}
