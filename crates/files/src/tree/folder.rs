//! One folder's entries, as a walk found them.

use std::path::PathBuf;
use std::sync::Arc;

use super::File;
use super::hidden::{HIDING_FILES, Hidden};
use super::ignores::{IGNORE_FILES, Ignores};
use super::packed::Packing;
use super::watched::Cached;
use crate::FileState;

#[derive(Clone)]
pub struct Folder {
    pub real: PathBuf,
    /// From before it was read. Only a watched folder has one.
    pub state: Option<FileState>,
    pub inherited: Ignores,
    /// With its own ignore files.
    pub ignores: Ignores,
    /// One of its own hiding files is a link.
    pub has_linked_rules: bool,
    /// By path.
    pub entries: Vec<Entry>,
}

#[derive(Clone)]
pub enum Entry {
    File(File, Visibility),
    Container(File, &'static Packing),
    Other(Arc<Other>),
}

#[derive(Clone, Copy)]
pub enum Visibility {
    Listed,
    OutOfScope,
    Unlisted,
}

pub struct Other {
    pub path: String,
    pub kind: OtherKind,
}

pub enum OtherKind {
    Folder(PathBuf),
    Skipped(&'static str),
    Hidden(Hidden),
    /// It is left out with no note.
    Ignored,
    /// It may change with no event in this folder, so each listing looks at it.
    Unwatched(PathBuf),
}

impl Entry {
    pub fn other(path: String, kind: OtherKind) -> Self {
        Self::Other(Arc::new(Other { path, kind }))
    }

    pub fn path(&self) -> &str {
        match self {
            Self::File(file, _) | Self::Container(file, _) => &file.path,
            Self::Other(other) => &other.path,
        }
    }

    /// What it adds to a listing is not known from its own folder.
    pub fn needs_a_look(&self) -> bool {
        match self {
            Self::File(..) => false,
            Self::Container(..) => true,
            Self::Other(other) => matches!(other.kind, OtherKind::Folder(_) | OtherKind::Unwatched(_)),
        }
    }
}

impl Folder {
    /// Those that a listing takes on trust.
    pub fn files(&self) -> impl Iterator<Item = &File> {
        self.entries.iter().filter_map(|entry| match entry {
            Entry::File(file, _) | Entry::Container(file, _) => Some(file),
            Entry::Other(_) => None,
        })
    }
}

impl Cached {
    /// It is still the same folder, under the same ignore rules.
    pub fn is_reusable(&self, state: &FileState, inherited: &Ignores) -> bool {
        let has_new_rules = self
            .changed
            .iter()
            .any(|name| IGNORE_FILES.iter().chain(&HIDING_FILES).any(|file| name.eq_ignore_ascii_case(file)));
        // When a folder above is moved, another may take this path with no event of its own.
        let is_same = |earlier: FileState| earlier.identity == state.identity;
        // Its times tell of a name that has come or gone, should the event be missing.
        let is_explained = self.folder.state == Some(*state) || !self.changed.is_empty();
        self.folder.state.is_some_and(is_same)
            && is_explained
            && self.folder.inherited == *inherited
            && !has_new_rules
            && !self.folder.has_linked_rules
    }
}
