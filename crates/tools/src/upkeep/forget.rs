//! Removes material for good: from the store, with all that was made from it, and from the cache.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use lazyctx_document::Storage;
use lazyctx_files::store::{Area, Item, Project, TRANSCRIPT, note_id};
use lazyctx_files::tree::{Forgotten, Located, Mount, Node, OnForget};
use lazyctx_files::{File, Tree, migrate};
use lazyctx_index::Indexes;
use lazyctx_reply::{Deadline, Error, Result};

/// A plan of all that must be removed along with some paths. Nothing is touched until `carry_out`.
pub struct ForgetPlan<'a> {
    storage: &'a Storage,
    tree: Tree,
    all_projects: bool,
    /// By path.
    pub items: BTreeMap<String, Item>,
    pub notes: BTreeMap<String, File>,
    /// These are the clients' own files, so they are hidden and not removed.
    pub chats: Vec<File>,
    chat_keys: BTreeSet<String>,
}

impl<'a> ForgetPlan<'a> {
    /// With `all_projects`, a folder covers what other projects stored too.
    pub fn new(storage: &'a Storage, tree: Tree, all_projects: bool) -> Self {
        Self {
            storage,
            tree,
            all_projects,
            items: BTreeMap::new(),
            notes: BTreeMap::new(),
            chats: Vec::new(),
            chat_keys: BTreeSet::new(),
        }
    }

    pub fn plan(mut self, paths: &[String], is_recursive: bool) -> Result<Self> {
        let store = &self.storage.store;
        let stored: Vec<Item> = store.items().chain(store.evicted()).collect();
        for path in paths {
            match stored.iter().find(|item| item.path() == *path) {
                Some(item) => self.add_item(item),
                None => self.add_path(path, is_recursive, &stored)?,
            }
        }
        for item in &stored {
            if item.chats.iter().any(|chat| self.chat_keys.contains(chat)) || self.is_earlier_note(item) {
                self.items.insert(item.path(), item.clone());
            }
        }
        if !self.chat_keys.is_empty() {
            let chosen = Forgotten::of(self.chat_keys.iter().cloned());
            let all =
                self.tree.under("chats").flat_map(|mount| self.tree.list_mount(mount, &Deadline::default()).files);
            self.chats = all.filter(|file| chosen.holds(&file.real)).collect();
        }
        store.check_not_running(self.items.values())?;
        Ok(self)
    }

    pub fn carry_out(&self, indexes: &Indexes) -> Result<()> {
        let store = &self.storage.store;
        // First, so that no hook or indexer brings a chat back meanwhile.
        for key in &self.chat_keys {
            store.keep_record(Forgotten::FOLDER, key, b"{}")?;
        }
        let items: Vec<Item> = self.items.values().cloned().collect();
        let notes: Vec<&Path> = self.notes.values().map(|note| note.real.as_path()).collect();
        let others = || self.notes.values().chain(&self.chats);
        let mounts = items.iter().map(|item| store.folder_of(item.area));
        let mounts: BTreeSet<PathBuf> = mounts.chain(others().map(|file| file.mount.real.clone())).collect();
        let files = items.iter().map(|item| store.folder_of(item.area).join(&item.name));
        let files: Vec<PathBuf> = files.chain(others().map(|file| file.real.clone())).collect();
        let mounts = Vec::from_iter(mounts);
        // The cache goes first, so that an interrupted command can be run again, and then once more, for what was indexed meanwhile.
        let purged = indexes.purge(&mounts, &files);
        store.forget(&items, &notes, lazyctx_compact::LEDGER)?;
        purged.and_then(|()| indexes.purge(&mounts, &files)).map_err(|error| {
            let cause = format!("it is gone from the store, but not from the cache: {error}");
            Error::unavailable(cause, "Close the clients that use lazyctx, then run `lazyctx gc --cache`.")
        })
    }

    fn add_path(&mut self, typed: &str, is_recursive: bool, stored: &[Item]) -> Result<()> {
        let Located { node, ranges } = self.tree.locate(typed)?;
        let (path, real) = match &node {
            Node::File { file, part: None } if ranges.is_empty() => return self.add(file.clone()),
            Node::File { file, .. } => {
                let fix = format!("Name {} itself.", file.path);
                return Err(Error::invalid("only a whole file can be forgotten", fix));
            }
            Node::Folder { path, real } => (path, real),
        };
        if let Some(folder) = real {
            check_rules(&folder.mount, typed)?;
        }
        if !is_recursive {
            return Err(Error::invalid(format!("{typed} is a folder"), "Add -r to forget all that is in it."));
        }
        // Earlier versions, and what was evicted, are in no listing.
        let ours = self.storage.project.as_ref().map(Project::id);
        for item in stored {
            let is_inside = item.area.name() == path || (path == "notes" && item.origin.starts_with("notes/"));
            if is_inside && (self.all_projects || item.projects.iter().any(|id| id.is_none() || *id == ours)) {
                self.add_item(item);
            }
        }
        self.tree.list(&node, |_| true, &Deadline::default()).files.into_iter().try_for_each(|file| self.add(file))
    }

    fn add(&mut self, file: File) -> Result<()> {
        check_rules(&file.mount, &file.path)?;
        if let Some(item) = Area::split(&file.path).and_then(|(area, _)| self.storage.store.item(area, &file.name())) {
            self.add_item(&item);
        } else if file.mount.rules.on_forget == OnForget::Hide {
            self.chat_keys.insert(Forgotten::key(&file.real));
        } else if lazyctx_files::tree::inside(&file.path, "notes").is_some() {
            self.notes.insert(file.path.clone(), file);
        }
        Ok(())
    }

    fn add_item(&mut self, item: &Item) {
        // The next hook would only archive the same conversation again.
        if item.name.rsplit_once('-').is_some_and(|(label, _)| label == TRANSCRIPT) {
            self.chat_keys.extend(item.chats.iter().cloned());
        }
        self.items.insert(item.path(), item.clone());
    }

    fn is_earlier_note(&self, item: &Item) -> bool {
        let mut notes = self.notes.values().map(|file| note_id(&file.mount, file.key()));
        notes.any(|note| {
            item.notes.contains(&note.key()) || migrate::is_unkeyed_version_of(item, &note, self.storage.reader.masks)
        })
    }
}

fn check_rules(mount: &Mount, path: &str) -> Result<()> {
    if mount.rules.on_forget != OnForget::Refuse {
        return Ok(());
    }
    let fix = "Delete it or list it in an .ignore file, then run `lazyctx gc --cache`. forget takes paths under saved, \
        terminals, notes and chats.";
    Err(Error::denied("is read where it is, and lazyctx never changes it; nothing was forgotten", fix).about(path))
}
