//! What file events have said about each watched folder.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{MAIN_SEPARATOR, Path};

use notify::event::{Event, EventKind, ModifyKind};
use rustc_hash::FxHashMap;

/// With more changed names than this, a folder is read afresh.
const MAX_NAMES: usize = 1024;

/// Only Linux always spells a name as its folder does. Others may change its case, or give its short form.
const NAMES_ARE_EXACT: bool = cfg!(target_os = "linux");

/// A point in time, counted in events.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark(u64);

struct Watch {
    /// Changes before this are not known.
    since: Mark,
    /// When each name last changed.
    names: FxHashMap<OsString, Mark>,
}

impl Watch {
    fn since(since: Mark) -> Self {
        Self { since, names: FxHashMap::default() }
    }
}

#[derive(Default)]
pub struct Changes {
    /// By [`key`], so that the folders under one are a range.
    folders: BTreeMap<String, Watch>,
    now: Mark,
}

fn key(path: &Path) -> String {
    let text = path.to_string_lossy();
    if NAMES_ARE_EXACT { text.into_owned() } else { crate::tree::composed(&text).to_lowercase() }
}

impl Changes {
    pub fn count(&self) -> usize {
        self.folders.len()
    }

    pub fn has(&self, folder: &Path) -> bool {
        self.folders.contains_key(&key(folder))
    }

    /// Keeps a folder's changes from now on.
    pub fn begin(&mut self, folder: &Path) -> Mark {
        self.folders.entry(key(folder)).or_insert_with(|| Watch::since(self.now));
        self.now
    }

    /// Forgets a folder, and those under it.
    pub fn end(&mut self, folder: &Path) {
        self.now.0 += 1;
        let key = key(folder);
        let under = format!("{key}{MAIN_SEPARATOR}")..format!("{key}{MAIN_SEPARATOR}{}", char::MAX);
        self.folders.extract_if(under, |_, _| true).for_each(drop);
        self.folders.remove(&key);
    }

    pub fn end_all(&mut self) {
        self.now.0 += 1;
        self.folders.clear();
    }

    pub fn apply(&mut self, event: &Event) {
        if event.need_rescan() {
            return self.end_all();
        }
        let stays_in_place = match event.kind {
            EventKind::Modify(kind) => !matches!(kind, ModifyKind::Name(_)),
            kind => kind.is_access(),
        };
        for path in &event.paths {
            self.note(path);
            if !stays_in_place {
                self.end(path);
            } else if let Some(watch) = self.folders.get_mut(&key(path)) {
                // Its permissions may be others now.
                *watch = Watch::since(self.now);
            }
        }
    }

    /// Something has happened to what is at this path.
    pub fn note(&mut self, path: &Path) {
        self.now.0 += 1;
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { return };
        match self.folders.get_mut(&key(folder)) {
            Some(watch) if NAMES_ARE_EXACT && watch.names.len() < MAX_NAMES => {
                watch.names.insert(name.to_owned(), self.now);
            }
            Some(watch) => *watch = Watch::since(self.now),
            // It may be a watched folder's short name, such as `MEETIN~1`.
            None if cfg!(windows)
                && key(folder).as_bytes().array_windows().any(|pair| matches!(pair, [b'~', b'1'..=b'9'])) =>
            {
                self.end_all()
            }
            None => {}
        }
    }

    /// The names in a folder that have changed after a mark, and the mark for now. `None` if that is not known.
    pub fn since(&self, folder: &Path, mark: Mark) -> Option<(Vec<OsString>, Mark)> {
        let watch = self.folders.get(&key(folder)).filter(|watch| watch.since <= mark)?;
        let changed = watch.names.iter().filter(|(_, time)| **time > mark);
        Some((changed.map(|(name, _)| name.clone()).collect(), self.now))
    }
}
