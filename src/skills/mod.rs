//! Agent Skills: folders with a `SKILL.md`, whose frontmatter names and describes them.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::text;
use crate::tree::{self, Mount, Role};

pub const FILE: &str = "SKILL.md";
const DEEPEST: usize = 5;

/// A mount for each skill in or under `folders`, in order of name.
pub fn mounts(folders: &[PathBuf]) -> Vec<Mount> {
    let mut found: Vec<(String, PathBuf)> = Vec::new();
    for folder in folders {
        // People link skills in from where they keep them.
        let mut walk = walkdir::WalkDir::new(folder).follow_links(true).max_depth(DEEPEST).into_iter();
        while let Some(entry) = walk.next() {
            let Some(entry) = entry.ok().filter(|entry| entry.file_type().is_dir()) else { continue };
            if entry.depth() > 0 && tree::is_skipped_folder(&entry.file_name().to_string_lossy()) {
                walk.skip_current_dir();
            } else if let Some(real) = skill_folder(entry.path()) {
                found.push((tree::escape(entry.file_name()).into_owned(), real));
                walk.skip_current_dir();
            }
        }
    }
    found.sort_by(|a, b| (&a.1, &a.0).cmp(&(&b.1, &b.0)));
    found.dedup_by(|a, b| a.1 == b.1);
    found.sort();
    tree::name_apart(found, &[]).map(|(name, real)| Mount::new(format!("skills/{name}"), real, Role::Skill)).collect()
}

fn skill_folder(path: &Path) -> Option<PathBuf> {
    path.join(FILE).is_file().then(|| dunce::canonicalize(path).ok())?
}

/// What a `SKILL.md` says about itself.
#[derive(Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(default)]
pub struct Frontmatter {
    pub name: String,
    pub description: String,
}

impl Frontmatter {
    /// Reads the frontmatter as YAML, or else line by line.
    /// A skill with no description is described by its first line of prose.
    pub fn read(skill: &str) -> Self {
        let fenced = skill.trim_start().strip_prefix("---").and_then(|rest| rest.split_once("\n---"));
        let (yaml, body) = fenced.unwrap_or(("", skill));
        let mut found: Self = serde_saphyr::from_str(yaml)
            .unwrap_or_else(|_| Self { name: field(yaml, "name"), description: field(yaml, "description") });
        if found.description.trim().is_empty() {
            let is_prose = |line: &&str| line.starts_with(char::is_alphanumeric);
            body.lines().find(is_prose).unwrap_or_default().clone_into(&mut found.description);
        }
        found.description = text::squeeze(&found.description);
        found
    }
}

/// A top-level key's value with its indented lines, whatever punctuation it holds.
fn field(yaml: &str, key: &str) -> String {
    let mut lines = yaml.lines().skip_while(|line| !line.starts_with(&format!("{key}:")));
    let first = text::rest(lines.next().unwrap_or_default(), key.len() + 1).trim().trim_start_matches(['>', '|', '-']);
    let value: Vec<&str> = [first].into_iter().chain(lines.take_while(|line| line.starts_with([' ', '\t']))).collect();
    value.join(" ").trim().trim_matches(['"', '\'']).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frontmatter_is_read_even_when_it_is_not_yaml() {
        for (skill, description) in [
            ("---\nname: a\ndescription: >\n  Folded\n  text\n---\nBody", "Folded text"),
            ("---\nname: a\ndescription: Release helper: tags and notes\n---\nBody", "Release helper: tags and notes"),
            ("---\nname: a\n---\n# Title\n\nFirst words.\n", "First words."),
        ] {
            assert_eq!(Frontmatter::read(skill), Frontmatter { name: "a".into(), description: description.into() });
        }
    }
}
