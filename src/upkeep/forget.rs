//! Removes material for good: from the store, with all that was made from it, and from the cache.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::deadline::Deadline;
use crate::error::{Error, Result};
use crate::store::{Area, Item, Project, SHARED_NOTES, TRANSCRIPT};
use crate::tree::{File, Forgotten, Located, Node, Role, Tree};
use crate::workspace::Workspace;
use crate::{compact, disk, text};

/// All that goes with some paths. Nothing is touched until it is carried out.
pub struct Forgetting<'a> {
    workspace: &'a Workspace,
    tree: Tree,
    /// By path.
    pub items: BTreeMap<String, Item>,
    pub notes: BTreeMap<String, File>,
    /// These are the clients' own files, so they are hidden and not removed.
    pub chats: Vec<File>,
    chat_keys: BTreeSet<String>,
}

impl<'a> Forgetting<'a> {
    pub fn plan(workspace: &'a Workspace, paths: &[String], is_recursive: bool) -> Result<Self> {
        let (items, notes, chats, chat_keys) = Default::default();
        let mut plan = Self { workspace, tree: workspace.tree(), items, notes, chats, chat_keys };
        let stored: Vec<Item> = workspace.store.items().collect();
        for path in paths {
            for file in plan.files_at(path, is_recursive)? {
                plan.add(file)?;
            }
            if path.trim_end_matches('/') == Area::Saved.name() {
                // Earlier versions are in no listing.
                let ours = workspace.project.as_ref().map(Project::id);
                let in_scope = |item: &Item| workspace.config.all_projects || item.projects.contains(&ours);
                stored
                    .iter()
                    .filter(|item| item.area == Area::Saved && in_scope(item))
                    .for_each(|item| plan.add_item(item));
            }
        }
        for item in &stored {
            if item.chats.iter().any(|chat| plan.chat_keys.contains(chat)) || plan.is_earlier_note(item) {
                plan.items.insert(item.path(), item.clone());
            }
        }
        if !plan.chat_keys.is_empty() {
            let chosen = Forgotten::of(plan.chat_keys.iter().cloned());
            let all = plan
                .tree
                .with_role(Role::Chats)
                .flat_map(|mount| plan.tree.list_mount(mount, &Deadline::default()).files);
            plan.chats = all.filter(|file| chosen.holds(&file.real)).collect();
        }
        workspace.store.check_at_rest(plan.items.values())?;
        Ok(plan)
    }

    pub fn carry_out(&self) -> Result<()> {
        let store = &self.workspace.store;
        // First, so that no hook or indexer brings a chat back meanwhile.
        self.chat_keys.iter().try_for_each(|key| store.keep_fact(Forgotten::FOLDER, key, b"{}"))?;
        let items: Vec<Item> = self.items.values().cloned().collect();
        let notes: Vec<&Path> = self.notes.values().map(|note| note.real.as_path()).collect();
        store.forget(&items, &notes, compact::LEDGER)?;

        let others = || self.notes.values().chain(&self.chats);
        let mounts = items.iter().map(|item| store.folder_of(item.area));
        let mounts: BTreeSet<PathBuf> = mounts.chain(others().map(|file| file.mount.real.clone())).collect();
        let files = items.iter().map(|item| store.folder_of(item.area).join(&item.name));
        let files: Vec<PathBuf> = files.chain(others().map(|file| file.real.clone())).collect();
        self.workspace.indexes.purge(&Vec::from_iter(mounts), &files).map_err(|error| {
            Error::unavailable(format!(
                "it is gone from the store, but not from the cache: {error}. Close the clients that use lazyctx, then \
                 run `lazyctx gc --cache`."
            ))
        })
    }

    fn files_at(&self, path: &str, is_recursive: bool) -> Result<Vec<File>> {
        match self.tree.locate(path)? {
            Located { node: Node::File { file, part: None }, lines: None } => Ok(vec![file]),
            Located { node: Node::File { file, .. }, .. } => {
                Err(Error::invalid(format!("only a whole file can be forgotten. Name {} itself.", file.path)))
            }
            Located { node, .. } => {
                let files = self.tree.list(&node, |_| true, &Deadline::default()).files;
                files.iter().try_for_each(check_role)?;
                if !is_recursive {
                    let count = text::plural(files.len(), "file");
                    return Err(Error::invalid(format!("{path} is a folder with {count}. Add -r to forget them all.")));
                }
                Ok(files)
            }
        }
    }

    fn add(&mut self, file: File) -> Result<()> {
        check_role(&file)?;
        if let Some(item) = Area::split(&file.path).and_then(|(area, _)| self.workspace.store.item(area, &file.name()))
        {
            self.add_item(&item);
        } else if file.mount.role == Role::Chats {
            self.chat_keys.insert(Forgotten::key(&file.real));
        } else if file.mount.role == Role::Notes {
            self.notes.insert(file.path.clone(), file);
        }
        Ok(())
    }

    fn add_item(&mut self, item: &Item) {
        // The next hook would only archive the same conversation again.
        if item.name.starts_with(TRANSCRIPT) {
            self.chat_keys.extend(item.chats.iter().cloned());
        }
        self.items.insert(item.path(), item.clone());
    }

    fn is_earlier_note(&self, item: &Item) -> bool {
        let key =
            |id: &Option<String>| id.as_ref().map_or(SHARED_NOTES.into(), |id| Project { folder: id.into() }.key());
        item.origin.starts_with("notes/")
            && self.notes.values().any(|note| {
                item.origin == self.workspace.masked(&format!("notes/{}", note.key()))
                    && item.projects.iter().any(|id| key(id) == disk::name_of(&note.mount.real))
            })
    }
}

fn check_role(file: &File) -> Result<()> {
    match file.mount.role {
        Role::Saved | Role::Terminals | Role::Notes | Role::Chats => Ok(()),
        Role::Root | Role::Skill | Role::Tools => Err(Error::denied(format!(
            "{} is read where it is, and lazyctx never changes it; nothing was forgotten. Delete it or list it in an \
             .ignore file, then run `lazyctx gc --cache`. forget takes paths under saved, terminals, notes and chats.",
            file.path
        ))),
    }
}
