//! Brings indexes up to date, in batches that any process may take over.

use std::collections::VecDeque;
use std::fs;
use std::io;
use std::time::Duration;

use rustc_hash::FxHashSet;

use super::Indexes;
use super::batch::Batch;
use super::catalog::{Change, Entry};
use super::publish::{publish, remove_unlisted};
use crate::deadline::Deadline;
use crate::disk::{self, Stamp};
use crate::error::{Error, Result};
use crate::tree::{File, Mount, Role, Tree};

/// How long growth may pass for an append before every block of the file is checked.
pub const RECHECK_AFTER: Duration = Duration::from_secs(60);
const TRIES: u32 = 3;
/// More threads would use more memory than the time that they save is worth.
const MOST_THREADS: usize = 4;

pub enum Event<'a> {
    /// About this many more bytes need reading.
    Found(u64),
    Read(u64),
    Unreadable(&'a Error),
}

pub struct Update<'a> {
    /// The user asked for it and is waiting: use all speed, and check the index for damage.
    pub is_asked_for: bool,
    pub report: &'a (dyn Fn(Event) + Sync),
}

impl Update<'_> {
    pub(super) fn is_needed(&self, file: &File, entry: Option<&Entry>) -> bool {
        entry.is_none_or(|entry| !entry.is_current(file.stamp) || self.is_check_due(entry, file.stamp))
    }

    pub(super) fn is_check_due(&self, entry: &Entry, stamp: Stamp) -> bool {
        entry.unchecked_since.is_some_and(|since| {
            (self.is_asked_for && entry.is_current(stamp))
                || u128::from(disk::now().abs_diff(since)) >= RECHECK_AFTER.as_nanos()
        })
    }
}

impl Indexes {
    /// Updates the index of every mount. Returns how many files they hold.
    pub fn update(&self, tree: &Tree, update: &Update) -> Result<usize> {
        let (mut files, mut failure) = (0, None);
        for mount in tree.mounts.iter().filter(|mount| Self::covers(mount)) {
            match self.update_mount(tree, mount, update) {
                Ok(count) => files += count,
                Err(error) => failure = Some(error),
            }
        }
        failure.map_or(Ok(files), |error| {
            Err(Error::unavailable(format!(
                "the index in {} cannot be written: {error}. Reading still works, by scanning. \
                 Free some space or make the folder writable, then retry.",
                self.folder.display()
            )))
        })
    }

    fn update_mount(&self, tree: &Tree, mount: &Mount, update: &Update) -> io::Result<usize> {
        // Taken before the walk, so that a file which another process adds meanwhile is not "gone".
        let before = self.snapshot(mount);
        let listing = tree.list_mount(mount, &Deadline::default());
        if before.is_suspect() || (update.is_asked_for && !before.is_intact()) {
            self.rebuild_if_damaged(mount)?;
        }
        let snapshot = self.snapshot(mount);
        self.mark_used(&snapshot.folder);
        let entry = |file: &File| snapshot.catalog.get(file.key()).map(|entry| &**entry);
        let mut queue: Vec<&File> = listing.files.iter().filter(|file| update.is_needed(file, entry(file))).collect();
        let present: FxHashSet<&str> = listing.files.iter().map(File::key).collect();
        let mut gone: Vec<&str> =
            before.catalog.keys().map(|key| &**key).filter(|key| !present.contains(key)).collect();
        if queue.is_empty() && gone.is_empty() {
            return Ok(listing.files.len());
        }
        let indexed =
            |file: &File| entry(file).and_then(|entry| entry.blocks.last()).map_or(0, |last| last.end().offset);
        let unread = queue.iter().map(|file| file.stamp.size.checked_sub(indexed(file)).unwrap_or(file.stamp.size));
        (update.report)(Event::Found(unread.sum()));
        // What changed last is likeliest to be asked about.
        queue.sort_by_key(|file| std::cmp::Reverse(file.stamp.modified / 60_000_000_000));
        if queue.iter().any(|file| !file.stamp.was_settled(disk::now())) {
            std::thread::sleep(disk::TICK);
        }

        let mut queue = VecDeque::from(queue);
        thread_pool(update.is_asked_for)?.install(|| {
            let mut failures = 0;
            while !queue.is_empty() || !gone.is_empty() {
                let mut rest = queue.clone();
                match self.commit_batch((tree, mount), &mut rest, &gone, update) {
                    Ok(()) => (queue, gone, failures) = (rest, Vec::new(), 0),
                    Err(error) if failures + 1 == TRIES => return Err(error),
                    // Virus scanners hold files for a moment, and the cache may be deleted at any time.
                    Err(error) => {
                        tracing::debug!(%error, "a batch failed");
                        failures += 1;
                        std::thread::sleep(Duration::from_millis(50) * failures);
                        self.rebuild_if_damaged(mount)?;
                    }
                }
            }
            Ok(listing.files.len())
        })
    }

    /// `name` is that of the index's folder.
    pub(super) fn lock(&self, name: &str) -> io::Result<fs::File> {
        disk::lock(&self.locks.join(format!("index-{name}.lock")))
    }

    fn commit_batch(
        &self,
        (tree, mount): (&Tree, &Mount),
        queue: &mut VecDeque<&File>,
        gone: &[&str],
        update: &Update,
    ) -> io::Result<()> {
        let _lock = self.lock(&self.name_of(&mount.real))?;
        if mount.role == Role::Chats {
            // A chat that was forgotten since the walk must not be written back.
            let forgotten = tree.forgotten.reloaded();
            queue.retain(|file| !forgotten.holds(&file.real));
        }
        let snapshot = self.snapshot(mount);
        if snapshot.words.is_none() {
            // Whatever is here is not an index that can be read.
            disk::remove(&snapshot.folder)?;
            disk::create_private_folder(&snapshot.folder)?;
            fs::write(snapshot.folder.join("root"), mount.real.to_string_lossy().as_bytes())?;
        }
        let mut batch = Batch::new(&snapshot)?;
        for key in gone.iter().filter(|key| snapshot.catalog.contains_key(**key)) {
            batch.change(&snapshot, Change { key: (*key).into(), kept: 0, entry: None });
        }
        batch.fill(self, &snapshot, queue, update)?;
        if batch.changes.is_empty() {
            return Ok(());
        }
        publish(&snapshot, batch)?;
        if !gone.is_empty() {
            self.reader.sweep();
        }
        Ok(())
    }

    fn rebuild_if_damaged(&self, mount: &Mount) -> io::Result<()> {
        let _lock = self.lock(&self.name_of(&mount.real))?;
        self.forget_snapshots();
        let snapshot = self.snapshot(mount);
        if snapshot.is_intact() {
            remove_unlisted(&snapshot.folder, &snapshot.manifest);
            return Ok(());
        }
        tracing::warn!(root = %mount.path, "rebuilding a damaged index");
        let folder = snapshot.folder.clone();
        // Windows cannot remove files that are mapped.
        drop(snapshot);
        self.forget_snapshots();
        disk::remove(&folder)
    }

    pub(super) fn forget_snapshots(&self) {
        self.loaded.lock().unwrap_or_else(std::sync::PoisonError::into_inner).clear();
    }
}

/// Threads of its own, so that a call never queues behind indexing.
fn thread_pool(is_asked_for: bool) -> io::Result<rayon::ThreadPool> {
    let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_THREADS));
    let builder = rayon::ThreadPoolBuilder::new().num_threads(threads).start_handler(move |_| {
        // Only on Linux does this apply to the one thread.
        if !is_asked_for {
            #[cfg(target_os = "linux")]
            let _ = rustix::process::nice(10);
        }
    });
    builder.build().map_err(io::Error::other)
}
