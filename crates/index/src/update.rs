//! Brings indexes up to date, in batches that any process may take over.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use lazyctx_files::tree::{Mount, OnForget};
use lazyctx_files::{File, Tree, disk};
use lazyctx_reply::{Deadline, Error, Result};
use rustc_hash::FxHashSet;

use super::Indexes;
use super::batch::Batch;
use super::catalog::{Change, IndexedFile};
use super::publish::{publish, remove_unlisted};
use super::request::{Progress, Update};

const MAX_TRIES: u32 = 3;
/// Between two batches, so that a process which polls for the lock gets it.
const PAUSE_BETWEEN_BATCHES: Duration = Duration::from_millis(5);
/// More threads would use more memory than the time that they save is worth.
const MAX_THREADS: usize = 4;

impl Indexes {
    /// Updates the index of every mount. Returns how many files they hold.
    pub fn update(&self, tree: &Tree, update: &Update) -> Result<usize> {
        if update.is_foreground {
            self.reader.drop_damaged_views();
        }
        let mut files = 0;
        let mut failure = None;
        for mount in tree.mounts.iter().filter(|mount| mount.rules.is_indexed) {
            match self.update_mount(tree, mount, update) {
                Ok(count) => files += count,
                Err(error) => failure = Some(error),
            }
        }
        let Some(error) = failure else { return Ok(files) };
        let fix = match error.kind() {
            io::ErrorKind::TimedOut => "Retry. If that process is suspended, let it go on or end it.",
            _ => "Free some space or make the folder writable, then retry.",
        };
        Err(Error::unavailable(
            format!("the index in {} cannot be written: {error}", self.folder.display()),
            format!("Reading still works, by scanning. {fix}"),
        ))
    }

    fn update_mount(&self, tree: &Tree, mount: &Arc<Mount>, update: &Update) -> io::Result<usize> {
        // Taken before the walk, so that a file which another process adds meanwhile is not "gone".
        let before = self.snapshot(mount);
        let listing = tree.list_mount(mount, &Deadline::default());
        let present: FxHashSet<&str> = listing.files.iter().map(File::key).collect();
        let mut gone: Vec<Box<str>> = before.catalog.keys().filter(|key| !present.contains(&***key)).cloned().collect();
        let may_be_damaged = before.is_suspect() || (update.is_foreground && !before.is_intact());
        // On some of Windows' file systems, a folder cannot go while its files are open.
        drop(before);
        if may_be_damaged {
            self.rebuild_if_damaged(mount)?;
        }
        let snapshot = self.snapshot(mount);
        self.mark_used(&snapshot.folder);
        let entry = |file: &File| snapshot.catalog.get(file.key()).map(|entry| &**entry);
        let mut queue: Vec<&File> = listing.files.iter().filter(|file| update.is_needed(file, entry(file))).collect();
        if queue.is_empty() && gone.is_empty() {
            return Ok(listing.files.len());
        }
        (update.report)(Progress::Found(queue.iter().map(|file| unread_bytes(file, entry(file))).sum()));
        // What changed last is likeliest to be asked about.
        queue.sort_by_cached_key(|file| std::cmp::Reverse(file.state.modified / 60_000_000_000));
        if queue.iter().any(|file| !file.state.was_settled(disk::now())) {
            std::thread::sleep(disk::TICK);
        }

        drop(snapshot);
        let mut queue = VecDeque::from(queue);
        thread_pool(update.is_foreground)?.install(|| {
            let mut failures = 0;
            while !queue.is_empty() || !gone.is_empty() {
                let mut rest = queue.clone();
                match self.commit_batch(tree, mount, &mut rest, &gone, update) {
                    Ok(()) => {
                        queue = rest;
                        gone.clear();
                        failures = 0;
                        if !queue.is_empty() {
                            lazyctx_process::memory::release();
                            std::thread::sleep(PAUSE_BETWEEN_BATCHES);
                        }
                    }
                    Err(error) if failures + 1 == MAX_TRIES || error.kind() == io::ErrorKind::TimedOut => {
                        return Err(error);
                    }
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
        disk::lock_within(&self.locks.join(format!("index-{name}.lock")), self.lock_timeout)
    }

    fn commit_batch(
        &self,
        tree: &Tree,
        mount: &Mount,
        queue: &mut VecDeque<&File>,
        gone: &[Box<str>],
        update: &Update,
    ) -> io::Result<()> {
        let _lock = self.lock(&self.name_of(&mount.real))?;
        if mount.rules.on_forget == OnForget::Hide {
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
        for key in gone.iter().filter(|key| snapshot.catalog.contains_key(*key)) {
            batch.change(&snapshot, Change { key: key.clone(), kept: 0, entry: None });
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
        drop(snapshot);
        self.forget_snapshots();
        disk::remove(&folder)
    }

    pub(super) fn forget_snapshots(&self) {
        self.loaded.lock().clear();
    }
}

fn unread_bytes(file: &File, entry: Option<&IndexedFile>) -> u64 {
    let indexed = entry.and_then(|entry| entry.blocks.last()).map_or(0, |last| last.end().offset);
    file.state.size.checked_sub(indexed).unwrap_or(file.state.size)
}

/// Threads of its own, so that a call never queues behind indexing.
fn thread_pool(is_foreground: bool) -> io::Result<rayon::ThreadPool> {
    let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_THREADS));
    let builder = rayon::ThreadPoolBuilder::new().num_threads(threads).start_handler(move |_| {
        // Only on Linux does this apply to the one thread.
        if !is_foreground {
            #[cfg(target_os = "linux")]
            lazyctx_reply::OrLog::or_log(rustix::process::nice(10), "lowering the indexer's priority");
        }
    });
    builder.build().map_err(io::Error::other)
}
