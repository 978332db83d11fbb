//! Removes material for good: from the store, with all that was made from it, and from the cache.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::deadline::Deadline;
use crate::error::{Error, Result};
use crate::store::{Area, Item, Project, SHARED_NOTES, TRANSCRIPT};
use crate::tree::{File, Forgotten, Located, Node, Role, Tree};
use crate::workspace::Workspace;
use crate::{compact, disk};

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
        let stored: Vec<Item> = workspace.store.items().chain(workspace.store.evicted()).collect();
        for path in paths {
            match stored.iter().find(|item| item.path() == *path) {
                Some(item) => plan.add_item(item),
                None => plan.add_path(path, is_recursive, &stored)?,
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

    fn add_path(&mut self, typed: &str, is_recursive: bool, stored: &[Item]) -> Result<()> {
        let Located { node, lines } = self.tree.locate(typed)?;
        let (path, real) = match &node {
            Node::File { file, part: None } if lines.is_none() => return self.add(file.clone()),
            Node::File { file, .. } => {
                return Err(Error::invalid(format!("only a whole file can be forgotten. Name {} itself.", file.path)));
            }
            Node::Folder { path, real } => (path, real),
        };
        real.iter().try_for_each(|(mount, _)| check_role(mount.role, typed))?;
        if !is_recursive {
            return Err(Error::invalid(format!("{typed} is a folder. Add -r to forget all that is in it.")));
        }
        // Earlier versions, and what was evicted, are in no listing.
        let (ours, all) = (self.workspace.project.as_ref().map(Project::id), self.workspace.config.all_projects);
        let is_inside =
            |item: &Item| item.area.name() == path || (path == "notes" && item.origin.starts_with("notes/"));
        let in_scope = |item: &Item| all || item.projects.iter().any(|id| id.is_none() || *id == ours);
        stored.iter().filter(|item| is_inside(item) && in_scope(item)).for_each(|item| self.add_item(item));
        self.tree.list(&node, |_| true, &Deadline::default()).files.into_iter().try_for_each(|file| self.add(file))
    }

    fn add(&mut self, file: File) -> Result<()> {
        check_role(file.mount.role, &file.path)?;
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
        if item.name.rsplit_once('-').is_some_and(|(label, _)| label == TRANSCRIPT) {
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

fn check_role(role: Role, path: &str) -> Result<()> {
    match role {
        Role::Saved | Role::Terminals | Role::Notes | Role::Chats => Ok(()),
        Role::Root | Role::Skill | Role::Tools => Err(Error::denied(format!(
            "{path} is read where it is, and lazyctx never changes it; nothing was forgotten. Delete it or list it in an \
             .ignore file, then run `lazyctx gc --cache`. forget takes paths under saved, terminals, notes and chats."
        ))),
    }
}
