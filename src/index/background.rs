//! Indexing in the background of a server. There is no watcher and no polling: a call that had to
//! scan something asks for it to be indexed, and otherwise the thread sleeps.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use super::Indexes;
use super::update::{Event, RECHECK_AFTER, Update};
use crate::tree::Tree;

/// Lets the handshake finish first, and gathers a burst of changes into one commit.
const PAUSE: Duration = Duration::from_millis(250);
/// After a failure, such as a full disk, trying again at once would only waste effort.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(30);

/// How calls and the indexer share the machine.
#[derive(Default)]
pub struct Pace {
    calls: AtomicUsize,
    is_wanted: Mutex<bool>,
    wake: Condvar,
}

/// Indexing gives way while one of these exists.
pub struct CallInProgress<'a>(&'a Pace);

impl Drop for CallInProgress<'_> {
    fn drop(&mut self) {
        self.0.calls.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Pace {
    pub fn begin_call(&self) -> CallInProgress<'_> {
        self.calls.fetch_add(1, Ordering::Relaxed);
        CallInProgress(self)
    }

    /// Asks for the indexes to be brought up to date.
    pub fn nudge(&self) {
        let mut is_wanted = self.is_wanted.lock().unwrap_or_else(PoisonError::into_inner);
        if !std::mem::replace(&mut *is_wanted, true) {
            self.wake.notify_one();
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

    fn wait(&self, limit: Option<Duration>) {
        let is_wanted = self.is_wanted.lock().unwrap_or_else(PoisonError::into_inner);
        let woken = self.wake.wait_timeout_while(is_wanted, limit.unwrap_or(Duration::MAX), |is_wanted| !*is_wanted);
        *woken.unwrap_or_else(PoisonError::into_inner).0 = false;
    }
}

impl Indexes {
    /// Runs for the life of the process. It may be killed at any point, and loses only its batch.
    pub fn keep_up_to_date(&self, tree: impl Fn() -> Tree) -> ! {
        let report = |event: Event| {
            if let Event::Unreadable(error) = event {
                tracing::debug!(%error, "not indexed");
            }
        };
        let mut has_swept = false;
        loop {
            std::thread::sleep(PAUSE);
            let tree = tree();
            if let Err(error) = self.update(&tree, &Update { is_asked_for: false, report: &report }) {
                tracing::warn!(%error);
                std::thread::sleep(PAUSE_AFTER_FAILURE);
            }
            if !std::mem::replace(&mut has_swept, true) {
                self.sweep();
            }
            let has_unchecked =
                |mount: &_| self.snapshot(mount).catalog.values().any(|entry| entry.unchecked_since.is_some());
            self.pace.wait(tree.mounts.iter().any(|mount| has_unchecked(mount)).then_some(RECHECK_AFTER));
        }
    }
}
