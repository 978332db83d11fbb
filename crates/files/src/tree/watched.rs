//! The folders that a server has read, cached for as long as file events tell what changes in them.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::events::{Events, Mark};

/// `T` is a folder's contents. Folders are keyed by their paths in the tree.
pub struct Watched<T> {
    state: Mutex<State<T>>,
    hard_links: AtomicUsize,
}

struct State<T> {
    events: Events,
    folders: FxHashMap<String, (Arc<T>, Mark)>,
    /// How many folders there were when those that are gone were last dropped.
    swept_at: usize,
    /// The identities of the files that are known to have hard links.
    linked: FxHashSet<(u64, u64)>,
}

/// A folder as it was read, and the names in it that have changed since.
pub struct Cached<T> {
    pub folder: Arc<T>,
    pub changed: Vec<OsString>,
    pub mark: Mark,
}

impl<T> Default for Watched<T> {
    fn default() -> Self {
        let state = Mutex::new(State {
            events: Events::default(),
            folders: FxHashMap::default(),
            swept_at: 0,
            linked: FxHashSet::default(),
        });
        Self { state, hard_links: AtomicUsize::new(0) }
    }
}

impl<T> Watched<T> {
    /// Applies pending events, so that every write before this call shows as a change.
    pub fn catch_up(&self) {
        let State { events, folders, swept_at, .. } = &mut *self.state.lock();
        events.drain();
        if folders.len() > 2 * *swept_at {
            folders.retain(|_, (_, mark)| events.covers(*mark));
            *swept_at = folders.len();
        }
    }

    pub fn cached(&self, path: &str) -> Option<Cached<T>> {
        let state = self.state.lock();
        let (folder, mark) = state.folders.get(path)?;
        let (changed, mark) = state.events.changes_since(*mark)?;
        Some(Cached { folder: Arc::clone(folder), changed, mark })
    }

    /// A write through one name of a file gives no event for its others, which may have been cached before the link was made.
    pub fn note_names(&self, identity: (u64, u64), has_several: bool) {
        if !has_several && self.hard_links() == 0 {
            return;
        }
        let mut state = self.state.lock();
        if !has_several {
            // It is about to be cached, so its next link is news.
            state.linked.remove(&identity);
        } else if state.linked.insert(identity) {
            state.events.distrust_all();
            self.hard_links.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// How many have been found so far.
    pub fn hard_links(&self) -> usize {
        self.hard_links.load(Ordering::Relaxed)
    }

    pub fn watch(&self, real: &Path) -> Option<Mark> {
        self.state.lock().events.watch(real)
    }

    /// `mark` is from before the folder was read.
    pub fn insert(&self, path: &str, folder: &Arc<T>, mark: Mark) {
        self.state.lock().folders.insert(path.to_owned(), (Arc::clone(folder), mark));
    }
}
