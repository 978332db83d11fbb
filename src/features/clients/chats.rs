//! Finds coding agents' histories where they keep them, and tells which project each belongs to.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::CLIENTS;
use super::spec::History;
use crate::base::config::real_path;
use crate::base::disk;
use crate::material::store::Project;
use crate::material::tree::{Holds, Mount, MountRules, OnForget, Owner};

/// How much of a history is looked through for its working directory.
const HEADS: [u64; 3] = [64 << 10, 1 << 20, 64 << 20];

const RULES: MountRules = MountRules {
    holds: Holds::Histories,
    counts_as_saving: true,
    on_forget: OnForget::Hide,
    if_no_last: Some(("this project has no chats yet", "The user can add other projects' with --all-projects.")),
    ..MountRules::PLAIN
};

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
        let mut mounts = Vec::new();
        for client in CLIENTS {
            let Ok(places) = client.find_places() else { continue };
            for history in client.histories {
                let real = real_path(&places.folder.join(history.folder));
                let owner = OneHistory { chats: Arc::clone(self), history, base: real.clone() };
                mounts.push(Mount::new(format!("chats/{}", history.mount), real, RULES).owned_by(owner));
            }
        }
        mounts
    }

    fn is_in_scope(&self, file: &Path, base: &Path) -> bool {
        let Some(project) = &self.project else { return true };
        if let Some(is_ours) = self.known.lock().get(file) {
            return *is_ours;
        }
        let mut heads =
            HEADS.iter().map(|length| (crate::material::document::head_of(file, *length).unwrap_or_default(), *length));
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
        self.known.lock().insert(file.to_owned(), is_ours);
        is_ours
    }
}

struct OneHistory {
    chats: Arc<Chats>,
    history: &'static History,
    base: PathBuf,
}

impl Owner for OneHistory {
    fn admits(&self, path: &str) -> bool {
        (self.history.admits)(path)
    }

    fn is_main(&self, path: &str) -> bool {
        !path.contains("/subagents/") && !path.contains("/tool-results/")
    }

    fn is_listed(&self, real: &Path) -> bool {
        self.chats.is_in_scope(real, &self.base)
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
