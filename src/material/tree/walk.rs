//! Lists the files under a folder. Every call does this afresh, so it runs on all cores.

use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rayon::prelude::*;

use super::{File, Holds, Mount, Node, OnForget, RealFolder, Tree, names, rules};
use crate::base::deadline::Deadline;
use crate::base::disk::FileState;
use crate::base::error::Error;
use crate::base::text;

const FILES_A_TASK: usize = 256;
const IGNORE_FILES: [&str; 2] = [".gitignore", ".ignore"];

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
    /// By name, with each folder's files in the place of the folder.
    pub files: Vec<File>,
    /// Folders with nothing in them, which no file's path would reveal.
    pub empty_folders: Vec<String>,
    pub skipped: Vec<Skipped>,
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
        let (path, own) = match node {
            Node::File { file, .. } => return Listing { files: vec![file.clone()], ..Listing::default() },
            Node::Folder { path, real } => (path, real),
        };
        let is_below = |mount: &&Arc<Mount>| names::inside(&mount.path, path).is_some_and(|rest| !rest.is_empty());
        let mut starts = Vec::new();
        if let Some(RealFolder { mount, real }) = own {
            starts.push((path, mount, real));
        }
        for mount in self.mounts.iter().filter(is_below).filter(|mount| wanted(mount)) {
            starts.push((&mount.path, mount, &mount.real));
        }
        starts.sort_by_key(|(path, ..)| *path);
        let walks = starts
            .into_iter()
            .map(|(path, mount, real)| Walk { tree: self, mount, deadline, takes_unlisted: false }.start(path, real));
        walks.reduce(Listing::joined).unwrap_or_default()
    }

    /// Everything in one mount, listed or not: every project shares one index of it.
    pub fn list_mount(&self, mount: &Arc<Mount>, deadline: &Deadline) -> Listing {
        Walk { tree: self, mount, deadline, takes_unlisted: true }.start(&mount.path, &mount.real)
    }
}

struct Walk<'a> {
    tree: &'a Tree,
    mount: &'a Arc<Mount>,
    deadline: &'a Deadline,
    takes_unlisted: bool,
}

/// The ignore rules in force in a folder, the outermost first.
#[derive(Clone, Default)]
struct Rules {
    layers: Vec<Arc<Gitignore>>,
    /// The folder itself is ignored, and is entered only for the logs in it.
    logs_only: bool,
}

impl Rules {
    fn read(&mut self, folder: &Path) {
        let mut builder = GitignoreBuilder::new(folder);
        for file in IGNORE_FILES.map(|name| folder.join(name)) {
            if file.symlink_metadata().is_ok_and(|metadata| metadata.is_file()) {
                builder.add(file);
            }
        }
        self.layers.extend(builder.build().ok().filter(|rules| !rules.is_empty()).map(Arc::new));
    }

    fn ignores(&self, path: &Path, is_folder: bool) -> bool {
        let mut verdicts = self.layers.iter().rev().map(|layer| layer.matched(path, is_folder));
        self.logs_only || verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

impl Walk<'_> {
    fn start(&self, path: &str, real: &Path) -> Listing {
        let mut listing = Listing::default();
        if let Err(reason) = self.mount.owner.refresh() {
            listing.skip(path.to_owned(), &reason);
        }
        match real.metadata() {
            Ok(metadata) if metadata.is_dir() => {
                return listing.joined(self.folder(path, real, self.rules_above(real)));
            }
            Ok(metadata) => self.add(path.to_owned(), real.to_owned(), &metadata, false, &mut listing),
            // The store's folders appear with the first write.
            Err(_) if !self.mount.rules.is_root => {}
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                listing.skip(path.to_owned(), &format!("{} is missing", real.display()))
            }
            Err(error) => listing.skip(path.to_owned(), &error.kind().to_string()),
        }
        listing
    }

    /// The rules from the mount down to `folder`. An ignored folder that is asked for shows all.
    fn rules_above(&self, folder: &Path) -> Rules {
        let mut chain: Vec<&Path> = folder.ancestors().take_while(|path| path.starts_with(&self.mount.real)).collect();
        chain.reverse();
        let mut rules = Rules::default();
        for pair in chain.windows(2) {
            rules.read(pair[0]);
            if rules.ignores(pair[1], true) {
                rules = Rules::default();
            }
        }
        rules
    }

    fn folder(&self, path: &str, real: &Path, mut rules: Rules) -> Listing {
        let mut listing = Listing { cut_short: self.deadline.has_passed(), ..Listing::default() };
        if listing.cut_short {
            return listing;
        }
        let entries = match fs::read_dir(real) {
            Ok(entries) => entries.flatten(),
            Err(error) => {
                listing.skip(path.to_owned(), &error.kind().to_string());
                return listing;
            }
        };
        let mut entries: Vec<(String, DirEntry)> =
            entries.map(|entry| (names::child(path, &names::escape(&entry.file_name())), entry)).collect();
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        if self.mount.rules.is_root && entries.iter().any(|(path, _)| path.ends_with("ignore")) {
            rules.read(real);
        }
        if entries.is_empty() && !rules.logs_only {
            listing.empty_folders.push(path.to_owned());
        }
        // Runs of files, and single folders, are shared among the cores.
        let is_folder = |entry: &DirEntry| entry.file_type().is_ok_and(|kind| kind.is_dir());
        let runs = entries.chunk_by_mut(|(_, a), (_, b)| !is_folder(a) && !is_folder(b));
        let runs: Vec<&mut [(String, DirEntry)]> = runs.flat_map(|run| run.chunks_mut(FILES_A_TASK)).collect();
        let list = |run: &mut [(String, DirEntry)]| {
            let mut listing = Listing { files: Vec::with_capacity(run.len()), ..Listing::default() };
            for (path, entry) in run {
                let name = names::last_part(path);
                let real = entry.path();
                if !is_folder(entry) {
                    if !rules.ignores(&real, false) || rules::is_log_name(name) {
                        self.entry(std::mem::take(path), real, entry, &mut listing);
                    }
                } else if (self.mount.rules.walks_every_folder || !rules::is_skipped_folder(name))
                    && !self.tree.own_folders.contains(&real)
                {
                    return self.folder(path, &real, Rules { logs_only: rules.ignores(&real, true), ..rules.clone() });
                }
            }
            listing
        };
        let below: Vec<Listing> = runs.into_par_iter().with_max_len(1).map(list).collect();
        listing.files.reserve(below.iter().map(|other| other.files.len()).sum());
        below.into_iter().fold(listing, Listing::joined)
    }

    fn entry(&self, path: String, real: PathBuf, entry: &DirEntry, listing: &mut Listing) {
        // A file that vanished since its folder was read is simply not there.
        let Ok(metadata) = entry.metadata() else { return };
        if !metadata.is_symlink() {
            return self.add(path, real, &metadata, false, listing);
        }
        match dunce::canonicalize(&real).and_then(|target| Ok((target.metadata()?, target))) {
            Err(_) => listing.skip(path, "a link that loops or leads nowhere"),
            Ok((_, target)) if !target.starts_with(&self.mount.real) => {
                listing.skip(path, "a link that leads outside its root")
            }
            // Its files are listed under their real folder, and following it could loop.
            Ok((metadata, _)) if metadata.is_dir() => {}
            Ok(_) if self.tree.credentials.forbids(&real) => listing.skip(path, "credentials"),
            Ok((metadata, target)) => self.add(path, target, &metadata, true, listing),
        }
    }

    fn add(&self, path: String, real: PathBuf, metadata: &fs::Metadata, linked: bool, listing: &mut Listing) {
        let is_hidden = self.mount.rules.on_forget == OnForget::Hide && self.tree.forgotten.holds(&real);
        if is_hidden || !self.mount.owner.admits(&path) {
            return;
        }
        if !metadata.is_file() {
            return listing.skip(path, "not a regular file");
        } else if self.tree.credentials.forbids(&real) {
            return listing.skip(path, "credentials");
        }
        let file = File { path, real, state: FileState::of(metadata), mount: Arc::clone(self.mount), linked };
        if !self.takes_unlisted && self.mount.owner.is_filler(&file.real) {
            return;
        }
        if self.takes_unlisted || self.mount.owner.is_listed(&file.real) {
            listing.files.push(file);
        } else if self.mount.rules.holds == Holds::Histories {
            listing.out_of_scope.push(file);
        }
    }
}
