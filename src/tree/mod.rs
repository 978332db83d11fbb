//! The one tree of paths: mounts as data, finding a path in them, and listing what they hold.

mod forgotten;
mod names;
mod resolve;
mod rules;
mod walk;

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use forgotten::Forgotten;
pub use names::{Lines, child, escape, inside, join};
pub use resolve::{Located, Node};
pub use rules::{Credentials, is_log_name, is_skipped_folder};
pub use walk::{Listing, Skipped};

use crate::disk::{self, Stamp};
use crate::error::{Error, Result};

/// Top-level names that are lazyctx's own, whether or not anything is mounted there yet.
pub const RESERVED: [&str; 6] = ["saved", "terminals", "chats", "skills", "tools", "notes"];

/// What a mount is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Root,
    Saved,
    Terminals,
    Notes,
    /// A coding agent's folder, of which only the histories are shown.
    Chats,
    Skill,
    /// A file of tool definitions, which reads as a folder of manuals.
    Tools,
}

/// Says whether a file, given by its real path, belongs in listings.
pub type Filter = Box<dyn Fn(&Path) -> bool + Send + Sync>;

/// What headings say about a file, given by its real path, beyond what the file itself tells.
pub type Describe = Box<dyn Fn(&Path) -> Vec<String> + Send + Sync>;

/// Says what became of a file that is no longer in the mount, given by its name.
pub type Explain = Box<dyn Fn(&str) -> Option<String> + Send + Sync>;

/// A real folder or file, and the path at which it appears.
pub struct Mount {
    pub path: String,
    /// Free of links, so that confinement is a comparison of components.
    pub real: PathBuf,
    pub role: Role,
    /// What this leaves out of listings still opens by its path.
    pub filter: Option<Filter>,
    pub describe: Option<Describe>,
    pub explain: Option<Explain>,
}

impl Mount {
    pub fn new(path: impl Into<String>, real: PathBuf, role: Role) -> Self {
        Self { path: path.into(), real, role, filter: None, describe: None, explain: None }
    }
}

/// A regular file in the tree, as it was when it was found.
#[derive(Clone)]
pub struct File {
    pub path: String,
    pub real: PathBuf,
    pub stamp: Stamp,
    pub mount: Arc<Mount>,
    /// The path is a link, and `real` is its target.
    pub linked: bool,
}

impl File {
    /// The path within the mount, which is the same whatever the mount is called.
    pub fn key(&self) -> &str {
        inside(&self.path, &self.mount.path).unwrap_or(&self.path)
    }

    /// The file's own name on disk.
    pub fn name(&self) -> std::borrow::Cow<'_, str> {
        self.real.file_name().unwrap_or_default().to_string_lossy()
    }

    pub fn describe(&self) -> Vec<String> {
        self.mount.describe.as_ref().map(|describe| describe(&self.real)).unwrap_or_default()
    }

    /// Opens the file, and says how it stands now.
    pub fn open(&self) -> io::Result<(fs::File, Stamp)> {
        let (file, stamp) = disk::open_regular(&self.real)?;
        // Another file is here now. Rotation does that, and so does a folder swapped for a link.
        if stamp.identity != self.stamp.identity && dunce::canonicalize(&self.real)? != self.real {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        Ok((file, stamp))
    }
}

#[derive(Clone, Default)]
pub struct Tree {
    pub mounts: Vec<Arc<Mount>>,
    pub credentials: Credentials,
    pub forgotten: Forgotten,
    /// lazyctx's own folders, which a root that happens to contain them does not show.
    pub own_folders: Vec<PathBuf>,
    /// On the command line, any ordinary path works too.
    pub any_path: bool,
}

impl Tree {
    pub fn with_role(&self, role: Role) -> impl Iterator<Item = &Arc<Mount>> {
        self.mounts.iter().filter(move |mount| mount.role == role)
    }
}

/// Mounts for the user's roots. Names that clash all get a suffix, so order never matters.
pub fn mount_roots(roots: &[PathBuf]) -> Result<Vec<Mount>> {
    let mut named: Vec<(String, PathBuf)> = Vec::new();
    for root in roots {
        let (name, folder) = crate::config::split_root(root);
        let real = existing(&folder, "root")?;
        let base = real.file_name().unwrap_or("root".as_ref());
        let typed = std::path::absolute(&folder).unwrap_or(folder);
        let name = name.as_ref().map_or(typed.file_name().unwrap_or(base), AsRef::as_ref);
        let root = (escape(name).into_owned(), real);
        if !named.contains(&root) {
            named.push(root);
        }
    }
    Ok(name_apart(named, &RESERVED).map(|(name, real)| Mount::new(name, real, Role::Root)).collect())
}

/// Adds a suffix made from the real path to each name that is reserved or used twice.
pub fn name_apart(named: Vec<(String, PathBuf)>, reserved: &[&str]) -> impl Iterator<Item = (String, PathBuf)> {
    let mut uses = rustc_hash::FxHashMap::<String, usize>::default();
    for name in named.iter().map(|(name, _)| name.as_str()).chain(reserved.iter().copied()) {
        *uses.entry(name.to_owned()).or_default() += 1;
    }
    named.into_iter().map(move |(name, real)| match uses[&name] {
        1 => (name, real),
        _ => (format!("{name}-{}", disk::path_digest(&real, 4)), real),
    })
}

/// The real path of a folder or file that an option names.
pub fn existing(path: &Path, option: &str) -> Result<PathBuf> {
    dunce::canonicalize(crate::config::expand_home(path)).map_err(|error| {
        Error::not_found(format!(
            "--{option} {} cannot be opened: {error}. Give a path that exists; in a client's config, an absolute one.",
            path.display()
        ))
    })
}
