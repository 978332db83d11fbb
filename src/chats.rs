//! Finds coding agents' histories where they keep them, and tells which project each belongs to.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;

use crate::config::real_path;
use crate::disk;
use crate::store::Project;
use crate::tree::{Mount, Role};

/// How much of a history is looked through for its working directory.
const HEADS: [u64; 3] = [64 << 10, 1 << 20, 64 << 20];

pub struct Chats {
    /// `None` for every project's.
    project: Option<Project>,
    /// A history never changes its project, so each is looked at once.
    known: Mutex<FxHashMap<PathBuf, bool>>,
}

impl Chats {
    pub fn new(project: Option<Project>) -> Arc<Self> {
        Arc::new(Self { project: project.map(|project| project.main_tree()), known: Mutex::default() })
    }

    pub fn mounts(self: &Arc<Self>) -> Vec<Mount> {
        let home = |variable: &str, usual: &str| {
            let moved = std::env::var_os(variable).filter(|folder| !folder.is_empty()).map(PathBuf::from);
            moved.or_else(|| Some(std::env::home_dir()?.join(usual)))
        };
        let places = [
            ("claude-code", home("CLAUDE_CONFIG_DIR", ".claude"), "projects"),
            ("codex", home("CODEX_HOME", ".codex"), "sessions"),
            ("codex-archived", home("CODEX_HOME", ".codex"), "archived_sessions"),
            ("cursor", std::env::home_dir().map(|home| home.join(".cursor")), "projects"),
            ("gemini", std::env::home_dir().map(|home| home.join(".gemini")), "tmp"),
        ];
        let mount = |(client, home, folder): (&str, Option<PathBuf>, &str)| {
            let (chats, real) = (Arc::clone(self), real_path(&home?.join(folder)));
            let base = real.clone();
            let filter = Box::new(move |file: &Path| chats.is_in_scope(file, &base));
            Some(Mount { filter: Some(filter), ..Mount::new(format!("chats/{client}"), real, Role::Chats) })
        };
        places.into_iter().filter_map(mount).collect()
    }

    fn is_in_scope(&self, file: &Path, base: &Path) -> bool {
        let Some(project) = &self.project else { return true };
        let known = || self.known.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(is_ours) = known().get(file) {
            return *is_ours;
        }
        let mut heads =
            HEADS.iter().map(|length| (crate::document::head_of(file, *length).unwrap_or_default(), *length));
        // Only a long first record, such as a pasted image, is reason to read further.
        let is_enough = |(head, length): &(String, u64)| {
            head.contains("\"cwd\":") || (head.len() as u64) < *length || head.lines().count() > 20
        };
        let (head, _) = heads.find(is_enough).unwrap_or_default();
        let folder = file.strip_prefix(base).ok().and_then(|inside| inside.iter().next()).unwrap_or_default();
        let recorded =
            field(&head, "cwd").or_else(|| std::fs::read_to_string(base.join(folder).join(".project_root")).ok());
        let is_ours = match (recorded, field(&head, "projectHash")) {
            (Some(cwd), _) => {
                let cwd = real_path(Path::new(cwd.trim()));
                cwd.starts_with(&project.folder) || Project::of(&cwd).main_tree() == *project
            }
            (None, Some(hash)) => hash == disk::path_digest(&project.folder, 64),
            // Cursor records no folder, except in the name of its own. Nor has a session that just began.
            (None, None) => return letters(&folder.to_string_lossy()) == letters(&project.id()),
        };
        known().insert(file.to_owned(), is_ours);
        is_ours
    }
}

/// The first string under this key, at any depth.
fn field(json: &str, key: &str) -> Option<String> {
    let after = json.split_once(&format!("\"{key}\":"))?.1;
    serde_json::Deserializer::from_str(after).into_iter().next()?.ok()
}

fn letters(path: &str) -> String {
    path.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
