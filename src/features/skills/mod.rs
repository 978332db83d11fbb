//! Agent Skills: folders with a `SKILL.md`, whose frontmatter names and describes them.

mod check;

use std::path::{Path, PathBuf};

pub use self::check::{Fault, check};
use crate::base::disk;
use crate::material::document::Frontmatter;
use crate::material::tree::{self, Mount, MountRules, Owner};

pub const FILE: &str = "SKILL.md";
const DEEPEST: usize = 5;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Standing {
    Installed,
    /// An earlier skill has its name. It opens by its path, and is not offered.
    Shadowed(String),
    /// It is one of the project's notes.
    ByModel,
}

#[derive(Debug, Clone)]
pub struct Found {
    /// Its folder's name, with a suffix if that is taken.
    pub name: String,
    pub real: PathBuf,
    pub standing: Standing,
}

impl Found {
    pub fn path(&self) -> String {
        tree::child("skills", &self.name)
    }

    /// What must be said wherever it appears.
    pub fn label(&self) -> Option<String> {
        match &self.standing {
            Standing::Installed => None,
            Standing::Shadowed(name) => Some(format!("shadowed by skills/{name}")),
            Standing::ByModel => Some("written by a model".into()),
        }
    }

    pub fn mount(self) -> Mount {
        Mount::new(self.path(), self.real.clone(), MountRules::REFERENCE).owned_by(self)
    }
}

impl Owner for Found {
    fn describe(&self, _: &Path) -> Vec<String> {
        Vec::from_iter(self.label())
    }
}

/// Each skill in or under `folders`, and those under `notes`, in order of name. An earlier folder prevails.
pub fn find(folders: &[PathBuf], notes: &Path) -> Vec<Found> {
    let mut found = Vec::new();
    let mut reals = rustc_hash::FxHashSet::default();
    let mut names = rustc_hash::FxHashSet::default();
    let own = notes.join("skills");
    for folder in folders.iter().chain([&own]).filter(|folder| folder.is_dir()) {
        for (name, real) in walk(folder).into_iter().filter(|(_, real)| reals.insert(real.clone())) {
            let is_first = names.insert(name.clone());
            let standing = match (*folder == own, is_first) {
                (true, _) => Standing::ByModel,
                (_, true) => Standing::Installed,
                _ => Standing::Shadowed(name.clone()),
            };
            let name = if is_first { name } else { format!("{name}-{}", disk::path_digest(&real, 4)) };
            found.push(Found { name, real, standing });
        }
    }
    found.sort_by(|a, b| a.name.cmp(&b.name));
    found
}

fn walk(folder: &Path) -> Vec<(String, PathBuf)> {
    // People link skills in from where they keep them.
    let mut walk = walkdir::WalkDir::new(folder).follow_links(true).max_depth(DEEPEST).sort_by_file_name().into_iter();
    let mut found = Vec::new();
    while let Some(entry) = walk.next() {
        let Some(entry) = entry.ok().filter(|entry| entry.file_type().is_dir()) else { continue };
        if entry.depth() > 0 && tree::is_skipped_folder(&entry.file_name().to_string_lossy()) {
            walk.skip_current_dir();
        } else if let Some(real) = real_folder(entry.path()) {
            found.push((entry.path_is_symlink(), tree::escape(entry.file_name()).into_owned(), real));
            walk.skip_current_dir();
        }
    }
    // A skill that is here under two names keeps its own.
    found.sort_by_key(|(is_link, ..)| *is_link);
    found.into_iter().map(|(_, name, real)| (name, real)).collect()
}

/// A linked `SKILL.md` stands for the skill that it is in.
fn real_folder(folder: &Path) -> Option<PathBuf> {
    let file = dunce::canonicalize(folder.join(FILE)).ok().filter(|file| file.is_file())?;
    if file.ends_with(FILE) { file.parent().map(Path::to_owned) } else { dunce::canonicalize(folder).ok() }
}

/// A skill with no description is described by its first line of prose.
pub fn description(frontmatter: &Frontmatter) -> String {
    let prose = || {
        frontmatter.body.lines().find(|line| line.starts_with(char::is_alphanumeric)).map(crate::base::text::squeeze)
    };
    Some(frontmatter.text("description")).filter(|text| !text.is_empty()).or_else(prose).unwrap_or_default()
}
