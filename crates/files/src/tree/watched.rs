//! The folders that a server has read, cached for as long as file events tell what changes in them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::changes::Mark;
use super::events::Events;
use super::folder::Folder;
use crate::FileState;

/// A listing of up to so many names gives each a `stat`, which is exact and soon done. Linux's events are the surest.
const FEW_NAMES: usize = if cfg!(target_os = "linux") { 500 } else { 2000 };
/// How often the files that events speak for are checked too, while there are calls.
const RECHECK_EVERY: Duration = Duration::from_secs(60);

pub struct Watched {
    events: Events,
    state: Mutex<State>,
    hard_links: AtomicUsize,
    pub few_names: usize,
}

#[derive(Default)]
struct State {
    /// By their paths in the tree.
    folders: FxHashMap<String, (Arc<Folder>, Mark)>,
    /// The paths whose last listing had more than a few names.
    large: FxHashSet<String>,
    checked: Option<Instant>,
    /// The identities of the files that are known to have hard links.
    linked: FxHashSet<(u64, u64)>,
}

/// A folder as it was read, and the names in it that have changed since.
pub(super) struct Cached {
    pub folder: Arc<Folder>,
    pub changed: Vec<OsString>,
    pub mark: Mark,
}

impl Watched {
    /// `signal_folder` is one of lazyctx's own, which any number of servers may share.
    pub fn new(signal_folder: PathBuf) -> Self {
        let events = Events::new(signal_folder);
        Self { events, state: Mutex::default(), hard_links: AtomicUsize::new(0), few_names: FEW_NAMES }
    }

    pub(super) fn is_large(&self, path: &str) -> bool {
        self.state.lock().large.contains(path)
    }

    pub(super) fn note_size(&self, path: &str, names: usize) {
        let large = &mut self.state.lock().large;
        if names > self.few_names {
            large.insert(path.to_owned());
        } else {
            large.remove(path);
        }
    }

    /// Applies pending events, so that every write before this call shows as a change.
    pub(super) fn catch_up(&self) {
        self.events.catch_up();
        self.state.lock().checked.get_or_insert_with(Instant::now);
    }

    pub fn is_recheck_due(&self) -> bool {
        self.state.lock().checked.is_some_and(|checked| checked.elapsed() >= RECHECK_EVERY)
    }

    /// Finds the changes that gave no event, and drops the folders that are no longer watched.
    pub fn recheck(&self) {
        let mut state = self.state.lock();
        state.checked = Some(Instant::now());
        state.folders.retain(|_, (folder, mark)| self.events.changes().since(&folder.real, *mark).is_some());
        let folders: Vec<Arc<Folder>> = state.folders.values().map(|(folder, _)| Arc::clone(folder)).collect();
        drop(state);
        for file in folders.iter().flat_map(|folder| folder.files()) {
            if FileState::read(&file.real).ok() != Some(file.state) {
                self.events.changes().note(&file.real);
            }
        }
    }

    pub(super) fn cached(&self, path: &str) -> Option<Cached> {
        let (folder, mark) = self.state.lock().folders.get(path).cloned()?;
        let (changed, mark) = self.events.changes().since(&folder.real, mark)?;
        Some(Cached { folder, changed, mark })
    }

    /// A write through one name of a file gives no event for its others, which may have been cached before the link was made.
    pub(super) fn note_names(&self, identity: (u64, u64), has_several: bool) {
        if !has_several && self.hard_links() == 0 {
            return;
        }
        let mut state = self.state.lock();
        if !has_several {
            // It is about to be cached, so its next link is news.
            state.linked.remove(&identity);
        } else if state.linked.insert(identity) {
            self.events.changes().end_all();
            self.hard_links.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// How many have been found so far.
    pub(super) fn hard_links(&self) -> usize {
        self.hard_links.load(Ordering::Relaxed)
    }

    pub(super) fn watch(&self, root: &Path, folder: &Path) -> Option<Mark> {
        self.events.watch(root, folder)
    }

    /// `mark` is from before the folder was read.
    pub(super) fn insert(&self, path: &str, folder: &Arc<Folder>, mark: Mark) {
        self.state.lock().folders.insert(path.to_owned(), (Arc::clone(folder), mark));
    }
}
