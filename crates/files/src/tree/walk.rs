//! Lists the files under a folder, on all cores. A server reads again only what file events say has changed.

use std::ffi::OsString;
use std::fs::{self, DirEntry, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use lazyctx_reply::{Deadline, Error, OrLog, error, text};
use rayon::prelude::*;

use super::folder::{Entry, Folder, OtherKind, Visibility};
use super::hidden::{Hidden, Hiding};
use super::ignores::Ignores;
use super::packed::Packing;
use super::unpack::Fate;
use super::watched::{Cached, Watched};
use super::{File, Holds, Mount, Node, OnForget, RealFolder, Tree, events, names, rules};
use crate::{FileState, disk};

const FILES_PER_TASK: usize = 256;

/// Something that could not be read, and why.
#[derive(Debug, Clone, serde::Serialize)]
pub struct Skipped {
    pub path: String,
    pub reason: String,
}

impl Skipped {
    pub fn after(path: &str, error: &Error) -> Self {
        let reason = if error.path.as_deref() == Some(path) { error.cause.clone() } else { error.what() };
        Self { path: path.to_owned(), reason }
    }

    /// One sentence about all of them.
    pub fn note(skipped: &[Self]) -> Option<String> {
        let named: Vec<String> = skipped.iter().map(|one| format!("{} ({})", one.path, one.reason)).collect();
        (!named.is_empty()).then(|| format!("skipped {}", text::some_of(&named, 3)))
    }
}

#[derive(Default)]
pub struct Listing {
    /// By name, depth first.
    pub files: Vec<File>,
    /// Folders with nothing in them, which no file's path would reveal.
    pub empty_folders: Vec<String>,
    pub skipped: Vec<Skipped>,
    /// What is hidden from models, each with its rule. Only `status` may show these.
    pub hidden: Vec<Skipped>,
    /// Histories that belong to other projects.
    pub out_of_scope: Vec<File>,
    /// The time limit ended the walk.
    pub cut_short: bool,
}

impl Listing {
    fn joined(mut self, mut other: Self) -> Self {
        self.files.append(&mut other.files);
        self.empty_folders.append(&mut other.empty_folders);
        self.skipped.append(&mut other.skipped);
        self.hidden.append(&mut other.hidden);
        self.out_of_scope.append(&mut other.out_of_scope);
        self.cut_short |= other.cut_short;
        self
    }

    fn skip(&mut self, path: String, reason: &str) {
        self.skipped.push(Skipped { path, reason: reason.to_owned() });
    }
}

impl Tree {
    /// Everything at or under a node, from the mounts that `wanted` accepts below it.
    pub fn list(&self, node: &Node, wanted: impl Fn(&Mount) -> bool, deadline: &Deadline) -> Listing {
        let _span = tracing::debug_span!("list").entered();
        let (path, own) = match node {
            Node::File { file, .. } => {
                let walk = Walk::new(self, &file.mount, deadline);
                let mut listing = Listing::default();
                if self.packings.by_name(file).is_some() {
                    listing = walk.in_container(&file.path, &file.real).unwrap_or_default();
                }
                listing.files.retain(|inner| inner.path != file.path);
                listing.files.insert(0, file.clone());
                return listing;
            }
            Node::Folder { path, real } => (path, real),
        };
        let mut starts = Vec::new();
        if let Some(RealFolder { mount, real }) = own {
            starts.push((path, mount, real));
        }
        for mount in self.under(path).filter(|mount| names::inside(&mount.path, path) != Some("") && wanted(mount)) {
            starts.push((&mount.path, mount, &mount.real));
        }
        starts.sort_by_cached_key(|(path, ..)| *path);
        let walks = starts.into_iter().map(|(path, mount, real)| Walk::new(self, mount, deadline).start(path, real));
        walks.reduce(Listing::joined).unwrap_or_default()
    }

    /// Everything in one mount, listed or not: every project shares one index of it.
    pub fn list_mount(&self, mount: &Arc<Mount>, deadline: &Deadline) -> Listing {
        Walk { includes_unlisted: true, ..Walk::new(self, mount, deadline) }.start(&mount.path, &mount.real)
    }
}

struct Walk<'a> {
    tree: &'a Tree,
    mount: &'a Arc<Mount>,
    deadline: &'a Deadline,
    includes_unlisted: bool,
    /// With this, folders come from the cache where they can.
    watched: Option<&'a Watched>,
    /// How many names it has met. It gives up beyond `max_names`.
    names: AtomicUsize,
    max_names: usize,
}

impl<'a> Walk<'a> {
    fn new(tree: &'a Tree, mount: &'a Arc<Mount>, deadline: &'a Deadline) -> Self {
        let names = AtomicUsize::new(0);
        Self { tree, mount, deadline, includes_unlisted: false, watched: None, names, max_names: usize::MAX }
    }

    fn has_too_many_names(&self) -> bool {
        self.names.load(Ordering::Relaxed) > self.max_names
    }

    fn start(&self, path: &str, real: &Path) -> Listing {
        let mut listing = Listing::default();
        if let Err(reason) = self.mount.owner.refresh() {
            listing.skip(path.to_owned(), &reason);
        }
        if !real.is_dir()
            && let Some(inside) = self.in_container(path, real)
        {
            return inside;
        }
        let hiding =
            if self.mount.rules.may_be_hidden { Hiding::above(real, real.is_dir()) } else { Ok(Hiding::default()) };
        let hiding = match hiding {
            Ok(hiding) => hiding,
            Err(hidden) => {
                listing.skip(path.to_owned(), &hidden.cause());
                return listing;
            }
        };
        match real.metadata() {
            Ok(metadata) if metadata.is_dir() => return listing.joined(self.first_folder(path, real, hiding)),
            Ok(metadata) => self.add(
                &self.file(path.to_owned(), real.to_owned(), &metadata, false),
                &Ignores::default(),
                &mut listing,
            ),
            // The store's folders appear with the first write.
            Err(_) if !self.mount.rules.is_root => {}
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                listing.skip(path.to_owned(), &format!("{} is missing", real.display()))
            }
            Err(error) => listing.skip(path.to_owned(), &error::reason(&error)),
        }
        listing
    }

    /// What is at or under a path that is a container's, or leads into one. `None` for any other path.
    fn in_container(&self, path: &str, real: &Path) -> Option<Listing> {
        let (on_disk, metadata) = real.ancestors().find_map(|above| Some((above, above.metadata().ok()?)))?;
        let depth = real.strip_prefix(on_disk).ok()?.iter().count();
        let outer = path.rsplitn(depth + 1, '/').last()?.to_owned();
        let ignores = self.tree.rules_beside(self.mount, on_disk).ok().filter(|_| metadata.is_file())?;
        let Entry::Container(file, packing) = self.file(outer, on_disk.to_owned(), &metadata, false) else {
            return None;
        };
        Some(self.container(&file, packing, &ignores, path))
    }

    /// What a container has at or under the path `asked`.
    fn container(&self, file: &File, packing: &'static Packing, ignores: &Ignores, asked: &str) -> Listing {
        let mut listing = Listing::default();
        listing.files.extend((packing.is_document && asked == file.path).then(|| file.clone()));
        if self.deadline.has_passed() {
            return Listing { cut_short: true, ..listing };
        }
        let all = match self.tree.inside(file, packing, ignores, self.deadline.left().is_none()) {
            Ok(all) => all,
            Err(error) => {
                listing.skipped.push(Skipped::after(&file.path, &Error::reading(&file.path, &error)));
                return listing;
            }
        };
        if all.is_empty() && !packing.is_document {
            listing.empty_folders.push(file.path.clone());
        }
        for one in all.iter().filter(|one| one.ignored_at <= asked.len() && names::inside(&one.path, asked).is_some()) {
            match &one.fate {
                Fate::Readable(file) => listing.files.push(file.clone()),
                Fate::Credentials => listing.skip(one.path.clone(), "credentials"),
                Fate::Skipped(reason) => listing.skip(one.path.clone(), reason),
                Fate::Hidden(rule) => self.add_hidden(&one.path, rule, &mut listing),
            }
        }
        listing
    }

    fn first_folder(&self, path: &str, real: &Path, hiding: Hiding) -> Listing {
        let mut inherited = Ignores::above(real, &self.mount.real);
        inherited.hiding = hiding;
        let list = |walk: &Walk| walk.folder(path, real, inherited.clone());
        let Some(watched) = self.tree.watched.as_ref().filter(|_| self.mount.rules.is_watched) else {
            return list(self);
        };
        if !watched.is_large(path) {
            let trial = Walk { names: AtomicUsize::new(0), max_names: watched.few_names, ..*self };
            let listing = list(&trial);
            if !trial.has_too_many_names() {
                return listing;
            }
        }
        watched.catch_up();
        let walk = Walk { names: AtomicUsize::new(0), watched: Some(watched), ..*self };
        let known = watched.hard_links();
        let listing = list(&walk);
        watched.note_size(path, walk.names.load(Ordering::Relaxed));
        // A new hard link may have been found after the file's other name was listed from the cache.
        if watched.hard_links() == known { listing } else { list(&walk) }
    }

    fn folder(&self, path: &str, real: &Path, inherited: Ignores) -> Listing {
        if self.deadline.has_passed() || self.has_too_many_names() {
            return Listing { cut_short: true, ..Listing::default() };
        }
        let mut listing = Listing::default();
        let folder = match self.current(path, real, inherited) {
            Ok(folder) => folder,
            Err(error) => {
                listing.skip(path.to_owned(), &error::reason(&error));
                return listing;
            }
        };
        if folder.entries.is_empty() && !folder.ignores.logs_only {
            listing.empty_folders.push(path.to_owned());
        }
        // Whatever takes a look at the disk is done on all cores.
        let below = |entry: &Entry| match entry {
            Entry::Container(file, packing) => Some(self.container(file, packing, &folder.ignores, &file.path)),
            Entry::Other(other) => match &other.kind {
                OtherKind::Folder(real) => Some(self.folder(&other.path, real, folder.ignores.inside(real))),
                OtherKind::Unwatched(real) => Some(self.unwatched(&other.path, real, &folder.ignores)),
                _ => None,
            },
            Entry::File(..) => None,
        };
        let holds_more = |entry: &&Entry| entry.needs_a_look();
        let inner: Vec<&Entry> = folder.entries.iter().filter(holds_more).collect();
        let below: Vec<Listing> = inner.into_par_iter().filter_map(below).collect();
        listing.files.reserve(folder.entries.len() + below.iter().map(|other| other.files.len()).sum::<usize>());
        let mut below = below.into_iter();
        for entry in &folder.entries {
            match Some(entry).filter(holds_more).and_then(|_| below.next()) {
                Some(inner) => listing = listing.joined(inner),
                None => self.add(entry, &folder.ignores, &mut listing),
            }
        }
        listing
    }

    fn add_hidden(&self, path: &str, rule: &Hidden, listing: &mut Listing) {
        if !rule.is_unreadable() {
            listing.hidden.push(Skipped { path: path.to_owned(), reason: rule.to_string() });
        } else if listing.skipped.last().is_none_or(|last| last.reason != rule.cause()) {
            // The user may not know that this is hidden, so replies must say that something is.
            listing.skip(self.mount.path.clone(), &rule.cause());
        }
    }

    fn add(&self, entry: &Entry, ignores: &Ignores, listing: &mut Listing) {
        match entry {
            Entry::File(file, Visibility::Listed) => listing.files.push(file.clone()),
            Entry::File(file, _) if self.includes_unlisted => listing.files.push(file.clone()),
            Entry::File(file, Visibility::OutOfScope) => listing.out_of_scope.push(file.clone()),
            Entry::File(_, Visibility::Unlisted) => {}
            Entry::Container(file, packing) => {
                *listing = std::mem::take(listing).joined(self.container(file, packing, ignores, &file.path));
            }
            Entry::Other(other) => match &other.kind {
                OtherKind::Skipped(reason) => listing.skip(other.path.clone(), reason),
                OtherKind::Hidden(rule) => self.add_hidden(&other.path, rule, listing),
                OtherKind::Folder(_) | OtherKind::Unwatched(_) | OtherKind::Ignored => {}
            },
        }
    }

    fn unwatched(&self, path: &str, real: &Path, ignores: &Ignores) -> Listing {
        let mut listing = Listing::default();
        if let Ok(metadata) = real.symlink_metadata() {
            self.add(&self.file_or_link(path.to_owned(), real.to_owned(), &metadata), ignores, &mut listing);
        }
        listing
    }

    /// A folder as it is now: from the cache, with its changes, or read afresh.
    fn current(&self, path: &str, real: &Path, inherited: Ignores) -> io::Result<Arc<Folder>> {
        let Some(watched) = self.watched else { return self.read(path, real, inherited, None).map(Arc::new) };
        let state = FileState::read(real)?;
        let cached =
            watched.cached(path).filter(|cached| cached.folder.real == real && cached.is_reusable(&state, &inherited));
        self.names.fetch_add(cached.as_ref().map_or(0, |cached| cached.folder.entries.len()), Ordering::Relaxed);
        let (folder, mark) = match cached {
            Some(cached) if cached.changed.is_empty() => return Ok(cached.folder),
            Some(Cached { folder, changed, mark }) => (self.with_changes(&folder, path, state, &changed), Some(mark)),
            None => {
                let mark = watched.watch(&self.mount.real, real);
                (self.read(path, real, inherited, mark.and(Some(state)))?, mark)
            }
        };
        let folder = Arc::new(folder);
        if let Some(mark) = mark {
            watched.insert(path, &folder, mark);
        }
        Ok(folder)
    }

    /// `state` is the folder's, if it is watched.
    fn read(&self, path: &str, real: &Path, inherited: Ignores, state: Option<FileState>) -> io::Result<Folder> {
        let listed = fs::read_dir(real)?.filter_map(|entry| entry.or_log("listing a folder"));
        let listed = listed.take_while(|_| self.names.fetch_add(1, Ordering::Relaxed) < self.max_names);
        let mut found: Vec<(String, DirEntry)> =
            listed.map(|entry| (names::child(path, &names::escape(&entry.file_name())), entry)).collect();
        found.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let mut ignores = inherited.clone();
        if self.mount.rules.is_root && found.iter().any(|(path, _)| path.ends_with("ignore")) {
            ignores.read(real);
        }
        let has_dot_files = found.iter().any(|(path, _)| names::last_part(path).starts_with('.'));
        let has_linked_rules = self.mount.rules.may_be_hidden && has_dot_files && ignores.hiding.read(real);
        let entries = found.into_par_iter().with_min_len(FILES_PER_TASK).map(|(path, entry)| {
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            self.entry(path, entry.path(), is_folder, || entry.metadata(), &ignores, state)
        });
        Ok(Folder { entries: entries.collect(), real: real.to_owned(), state, inherited, ignores, has_linked_rules })
    }

    fn with_changes(&self, earlier: &Folder, path: &str, state: FileState, changed: &[OsString]) -> Folder {
        let mut folder = Folder { state: Some(state), ..earlier.clone() };
        for name in changed {
            let path = names::child(path, &names::escape(name));
            let real = folder.real.join(name);
            let position = folder.entries.binary_search_by(|entry| entry.path().cmp(&path));
            let old = position.map_or_else(|index| index..index, |index| index..index + 1);
            // A name that is gone has no metadata, and so no new entry.
            let new = real.symlink_metadata().ok().map(|metadata| {
                self.entry(path, real, metadata.is_dir(), || Ok(metadata), &folder.ignores, folder.state)
            });
            folder.entries.splice(old, new);
        }
        folder
    }

    fn entry(
        &self,
        path: String,
        real: PathBuf,
        is_folder: bool,
        metadata: impl FnOnce() -> io::Result<Metadata>,
        ignores: &Ignores,
        watched_folder: Option<FileState>,
    ) -> Entry {
        if let Some(rule) = ignores.hiding.check(&real, is_folder) {
            return Entry::other(path, OtherKind::Hidden(rule));
        }
        let name = names::last_part(&path);
        if is_folder {
            let is_entered = (self.mount.rules.walks_every_folder || !rules::is_skipped_folder(&real))
                && !self.tree.own_folders.contains(&real);
            return Entry::other(path, if is_entered { OtherKind::Folder(real) } else { OtherKind::Ignored });
        }
        if ignores.covers(&real, false) && !rules::is_log_name(name) {
            return Entry::other(path, OtherKind::Ignored);
        }
        // A file that vanished since its folder was read is simply not there.
        let Ok(metadata) = metadata() else { return Entry::other(path, OtherKind::Ignored) };
        if let Some(watched) = self.tree.watched.as_ref().filter(|_| cfg!(unix)) {
            watched.note_names(FileState::at(&real, &metadata).identity, events::has_other_names(&metadata));
        }
        if watched_folder.is_some_and(|folder| events::may_change_unseen(&real, &metadata, folder.identity.0)) {
            return Entry::other(path, OtherKind::Unwatched(real));
        }
        self.file_or_link(path, real, &metadata)
    }

    fn file_or_link(&self, path: String, real: PathBuf, metadata: &Metadata) -> Entry {
        if !metadata.is_symlink() {
            return self.file(path, real, metadata, false);
        }
        let kind = match disk::canonical(&real).and_then(|target| Ok((target.metadata()?, target))) {
            Err(_) => OtherKind::Skipped("a link that loops or leads nowhere"),
            Ok((_, target)) if !target.starts_with(&self.mount.real) => {
                OtherKind::Skipped("a link that leads outside its root")
            }
            // Its files are listed under their real folder, and following it could loop.
            Ok((metadata, _)) if metadata.is_dir() => OtherKind::Ignored,
            Ok(_) if self.tree.credentials.forbids(&real) => OtherKind::Skipped("credentials"),
            Ok((metadata, target)) => match self.mount.rule_hiding(&target, false) {
                Some(rule) => OtherKind::Hidden(rule),
                None => return self.file(path, target, &metadata, true),
            },
        };
        Entry::other(path, kind)
    }

    fn file(&self, path: String, real: PathBuf, metadata: &Metadata, linked: bool) -> Entry {
        let Mount { rules, owner, .. } = &**self.mount;
        let is_forgotten = rules.on_forget == OnForget::Hide && self.tree.forgotten.holds(&real);
        if is_forgotten || !owner.admits(&path) {
            return Entry::other(path, OtherKind::Ignored);
        } else if !metadata.is_file() {
            return Entry::other(path, OtherKind::Skipped("not a regular file"));
        } else if self.tree.credentials.forbids(&real) {
            return Entry::other(path, OtherKind::Skipped("credentials"));
        } else if disk::is_only_in_the_cloud(names::last_part(&path), metadata) {
            return Entry::other(path, OtherKind::Skipped("only in the cloud; download it first"));
        }
        // Asking the owner costs a read, so skip it unless this or a later listing needs it.
        let is_needed = !self.includes_unlisted || self.watched.is_some();
        let visibility = if !is_needed || owner.is_filler(&real) {
            Visibility::Unlisted
        } else if owner.is_listed(&real) {
            Visibility::Listed
        } else if rules.holds == Holds::Histories {
            Visibility::OutOfScope
        } else {
            Visibility::Unlisted
        };
        let file = File::new(path, real, metadata, self.mount, linked);
        match self.tree.packings.by_name(&file) {
            Some(packing) => Entry::Container(file, packing),
            None => Entry::File(file, visibility),
        }
    }
}
