//! Indexing in the background of a server. There is no polling: a call that had to
//! scan something asks for it to be indexed, and otherwise the thread sleeps.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use lazyctx_files::{File, Tree};
use parking_lot::{Condvar, Mutex};
use rustc_hash::FxHashMap;

use super::Indexes;
use super::request::{Progress, RECHECK_AFTER, Update};

/// Lets the handshake finish first, and gathers a burst of changes into one commit.
const PAUSE: Duration = Duration::from_millis(250);
/// After a failure, such as a full disk, trying again at once would only waste effort.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(30);

/// How calls and the indexer share the machine.
#[derive(Default)]
pub struct IndexScheduler {
    calls: AtomicUsize,
    is_wanted: Mutex<bool>,
    woken: Condvar,
    is_stopped: AtomicBool,
    /// The paths that the latest search wanted most, in order.
    preferred: Mutex<Vec<String>>,
}

/// Indexing gives way while one of these exists.
pub struct CallInProgress<'a>(&'a IndexScheduler);

impl Drop for CallInProgress<'_> {
    fn drop(&mut self) {
        self.0.calls.fetch_sub(1, Ordering::Relaxed);
    }
}

impl IndexScheduler {
    pub fn begin_call(&self) -> CallInProgress<'_> {
        self.calls.fetch_add(1, Ordering::Relaxed);
        CallInProgress(self)
    }

    /// Asks for the indexes to be brought up to date.
    pub fn wake(&self) {
        let mut is_wanted = self.is_wanted.lock();
        if !*is_wanted {
            *is_wanted = true;
            self.woken.notify_one();
        }
    }

    /// Asks for these files to be indexed before any others.
    pub fn prefer(&self, paths: Vec<String>) {
        if !paths.is_empty() {
            *self.preferred.lock() = paths;
        }
    }

    pub(super) fn put_preferred_first(&self, queue: &mut VecDeque<&File>) {
        let places: FxHashMap<String, usize> =
            std::mem::take(&mut *self.preferred.lock()).into_iter().zip(0..).collect();
        if !places.is_empty() {
            queue.make_contiguous().sort_by_cached_key(|file| places.get(&file.path).copied().unwrap_or(usize::MAX));
        }
    }

    /// Waits for calls to end, but not for ever: a busy server must get its index too.
    pub(super) fn give_way(&self) {
        for _ in 0..10 {
            if self.calls.load(Ordering::Relaxed) == 0 {
                return;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    /// Ends the indexer, once it has finished what it is doing.
    pub fn stop(&self) {
        self.is_stopped.store(true, Ordering::Relaxed);
        self.wake();
    }

    fn wait(&self, timeout: Duration) {
        let mut is_wanted = self.is_wanted.lock();
        self.woken.wait_while_for(&mut is_wanted, |is_wanted| !*is_wanted, timeout);
        *is_wanted = false;
    }
}

impl Indexes {
    /// Runs until it is stopped. It may be killed at any point, and loses only its batch.
    pub fn keep_up_to_date(&self, tree: impl Fn() -> Tree) {
        let mut has_swept = false;
        while !self.scheduler.is_stopped.load(Ordering::Relaxed) {
            std::thread::sleep(PAUSE);
            let tree = tree();
            if let Some(watched) = tree.watched.as_ref().filter(|watched| watched.is_recheck_due()) {
                watched.recheck();
            }
            if let Err(error) = self.update(&tree, &Update { is_foreground: false, report: &log_unreadable }) {
                tracing::warn!(%error);
                std::thread::sleep(PAUSE_AFTER_FAILURE);
            }
            if !has_swept {
                has_swept = true;
                self.sweep();
            }
            lazyctx_process::memory::release_when_idle();
            let mut snapshots = tree.mounts.iter().map(|mount| self.snapshot(mount));
            let needs_recheck =
                snapshots.any(|snapshot| snapshot.catalog.values().any(|entry| entry.unchecked_since.is_some()));
            self.scheduler.wait(if needs_recheck { RECHECK_AFTER } else { Duration::MAX });
        }
    }
}

fn log_unreadable(event: Progress) {
    if let Progress::Unreadable(error) = event {
        tracing::debug!(%error, "not indexed");
    }
}
