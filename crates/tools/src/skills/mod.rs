//! Agent Skills: folders with a `SKILL.md`, whose frontmatter names and describes them.

mod check;

use lazyctx_files::tree::Hiding;
use std::path::{Path, PathBuf};

use lazyctx_document::structure::frontmatter::Frontmatter;
use lazyctx_files::tree::{Mount, MountRules, Owner};
use lazyctx_files::{disk, tree};
use lazyctx_reply::{OrLog, text};
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::Value;

pub use self::check::Fault;
pub(crate) use self::check::check;

pub const FILE: &str = "SKILL.md";
const MAX_DEPTH: usize = 5;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SkillStatus {
    Installed,
    /// An earlier skill has its name. It opens by its path, and is not offered.
    Shadowed(String),
    /// A model saved it among the project's notes.
    ByModel,
}

#[derive(Debug, Clone)]
pub struct Found {
    /// Its folder's name, with a suffix if that is taken.
    pub name: String,
    pub folder_name: String,
    pub real: PathBuf,
    pub status: SkillStatus,
}

impl Found {
    pub fn path(&self) -> String {
        tree::child("skills", &self.name)
    }

    /// A warning to show wherever the skill is listed.
    pub fn label(&self) -> Option<String> {
        match &self.status {
            SkillStatus::Installed => None,
            SkillStatus::Shadowed(name) => Some(format!("shadowed by skills/{name}")),
            SkillStatus::ByModel => Some("written by a model".into()),
        }
    }

    /// Its author has said that only people may start it, in Claude Code's way or in Codex's.
    pub fn is_for_people(&self) -> bool {
        const KEY: &str = "disable-model-invocation";
        let text = read_head(&self.real.join(FILE));
        let is_marked = text.contains(KEY)
            && ["true", "yes", "on", "1"].contains(&&*Frontmatter::read(&text).text(KEY).to_lowercase());
        let codex = read_head(&self.real.join("agents").join("openai.yaml"));
        is_marked
            || (!codex.is_empty()
                && serde_saphyr::from_str::<Value>(&codex)
                    .is_ok_and(|own| own["policy"]["allow_implicit_invocation"] == false))
    }

    pub fn is_offered(&self) -> bool {
        !matches!(self.status, SkillStatus::Shadowed(_)) && !self.is_for_people()
    }

    pub fn mount(self) -> Mount {
        Mount::new(
            self.path(),
            self.real.clone(),
            MountRules { may_be_hidden: self.status != SkillStatus::ByModel, ..MountRules::REFERENCE },
        )
        .owned_by(self)
    }
}

/// The start of a file. Empty if it is absent or unreadable.
fn read_head(file: &Path) -> String {
    match lazyctx_document::open::head_of(file, 16 << 10) {
        Err(error) if disk::is_absent(&error) => String::new(),
        head => head.or_log("reading a skill's file").unwrap_or_default(),
    }
}

impl Owner for Found {
    fn is_listed(&self, _: &Path) -> bool {
        !self.is_for_people()
    }

    fn describe(&self, _: &Path) -> Vec<String> {
        Vec::from_iter(self.label())
    }
}

/// Drops the skills that the user has hidden from models. The folders above many of them are looked at once.
fn drop_hidden(skills: &mut Vec<(String, PathBuf)>) {
    let mut by_parent = FxHashMap::default();
    skills.retain(|(_, real)| {
        let Some(parent) = real.parent() else { return true };
        let hiding = by_parent.entry(parent.to_owned()).or_insert_with(|| Hiding::inside(parent));
        hiding
            .as_ref()
            .is_ok_and(|hiding| hiding.check(real, true).or_else(|| hiding.check(&real.join(FILE), false)).is_none())
    });
}

/// Each skill in or under `folders`, and those under `notes`, in order of name. Earlier folders take precedence.
pub(crate) fn find(folders: &[PathBuf], notes: &Path) -> Vec<Found> {
    let mut found: Vec<Found> = Vec::new();
    let mut seen = FxHashSet::default();
    // For each folder's name, the indexes in `found` of the skills that have it.
    let mut namesakes = FxHashMap::<String, Vec<usize>>::default();
    let own = notes.join("skills");
    for folder in folders.iter().chain([&own]).filter(|folder| folder.is_dir()) {
        let first_here = found.len();
        let mut skills = walk(folder);
        if *folder != own {
            drop_hidden(&mut skills);
        }
        for (folder_name, real) in skills.into_iter().filter(|(_, real)| seen.insert(real.clone())) {
            let earlier = namesakes.entry(folder_name.clone()).or_default();
            let same = earlier.iter().find(|index| is_same_skill(&found[**index].real, &real, **index >= first_here));
            let status = match same {
                _ if *folder == own => SkillStatus::ByModel,
                Some(index) => SkillStatus::Shadowed(found[*index].name.clone()),
                None => SkillStatus::Installed,
            };
            let name = if earlier.is_empty() {
                folder_name.clone()
            } else {
                format!("{folder_name}-{}", disk::path_digest(&real, 4))
            };
            earlier.push(found.len());
            found.push(Found { name, folder_name, real, status });
        }
    }
    found.sort_by(|a, b| a.name.cmp(&b.name));
    found
}

/// Compares two skills whose folders have the same name. A project's skill overrides the user's on purpose, but within
/// one library only a copy counts as the same skill.
fn is_same_skill(first: &Path, second: &Path, is_one_library: bool) -> bool {
    let texts = [first, second].map(|folder| read_head(&folder.join(FILE)));
    let [first, second] = texts.each_ref().map(|text| Frontmatter::read(text));
    let [name, other_name] = [first.text("name"), second.text("name")];
    let differ_in_name = !name.is_empty() && !other_name.is_empty() && name != other_name;
    !differ_in_name && (!is_one_library || description(&first) == description(&second))
}

fn walk(folder: &Path) -> Vec<(String, PathBuf)> {
    // People link skills in from where they keep them.
    let mut walk =
        walkdir::WalkDir::new(folder).follow_links(true).max_depth(MAX_DEPTH).sort_by_file_name().into_iter();
    let mut found = Vec::new();
    while let Some(entry) = walk.next() {
        let Some(entry) = entry.or_log("looking for skills").filter(|entry| entry.file_type().is_dir()) else {
            continue;
        };
        if entry.depth() > 0 && tree::is_skipped_folder(entry.path()) {
            walk.skip_current_dir();
        } else if let Some(real) = real_folder(entry.path()) {
            found.push((entry.path_is_symlink(), tree::escape(entry.file_name()).into_owned(), real));
            walk.skip_current_dir();
        }
    }
    // Links go last, so that a skill found under two names keeps its real one.
    found.sort_by_cached_key(|(is_link, ..)| *is_link);
    found.into_iter().map(|(_, name, real)| (name, real)).collect()
}

/// `None` if the folder has no `SKILL.md`. If that file is a link, the skill is the folder that it points into.
fn real_folder(folder: &Path) -> Option<PathBuf> {
    let file = disk::canonical(folder.join(FILE)).ok().filter(|file| file.is_file())?;
    if file.ends_with(FILE) { file.parent().map(Path::to_owned) } else { disk::canonical(folder).ok() }
}

/// A skill with no description is described by its first line of prose.
pub(crate) fn description(frontmatter: &Frontmatter) -> String {
    let description = frontmatter.text("description");
    if !description.is_empty() {
        return description;
    }
    frontmatter.body.lines().find(|line| line.starts_with(char::is_alphanumeric)).map(text::squeeze).unwrap_or_default()
}
