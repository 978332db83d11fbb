//! Puts the tree together. The roots are fixed at launch, and the other mounts come and go while a server runs.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use lazyctx_clients::Chats;
use lazyctx_document::Storage;
use lazyctx_files::config::real_path;
use lazyctx_files::store::{NoteId, Stored};
use lazyctx_files::tree::{Credentials, Forgotten, Holds, Mount, MountRules};
use lazyctx_files::{Config, Homes, Tree, disk, tree};
use lazyctx_gateway::Gateway;
use lazyctx_reply::Result;
use parking_lot::Mutex;

use crate::skills;

const MANUALS: MountRules = MountRules { holds: Holds::Manuals, ..MountRules::REFERENCE };

pub struct Mounts {
    /// The tree with only the roots in it.
    base: Tree,
    /// As the user named them, and as they were last found. A link such as `latest` may be pointed elsewhere.
    named_roots: Vec<PathBuf>,
    roots: Mutex<Vec<Arc<Mount>>>,
    stored: Stored,
    chats: Option<Arc<Chats>>,
    skill_folders: Vec<PathBuf>,
    /// Files and folders of saved tool definitions.
    saved_tools: Vec<PathBuf>,
    /// The name of each server behind the gateway, and the file of its manuals.
    servers: Vec<(String, PathBuf)>,
}

impl Mounts {
    /// With `any_path`, paths outside the mounts work too. That is for one command, so nothing is watched.
    pub fn new(config: &Config, homes: &Homes, storage: &Storage, gateway: &Gateway, any_path: bool) -> Result<Self> {
        let base = Tree {
            mounts: tree::mount_roots(&config.roots).into_iter().map(Arc::new).collect(),
            credentials: Credentials::new(&config.allow_credentials)?,
            forgotten: Forgotten::at(storage.store.records_folder(Forgotten::FOLDER)),
            own_folders: [&homes.store, &homes.cache, &homes.locks, &homes.model, &homes.stats]
                .map(Clone::clone)
                .into(),
            any_path,
            packings: Arc::new(tree::Packings::new(
                lazyctx_formats::packings(),
                homes.versioned_cache().join("members"),
            )),
            watched: (!any_path).then(|| Arc::new(tree::Watched::new(homes.locks.join("events")))),
        };
        let project = storage.project.clone();
        let chats_of = if config.all_projects { None } else { project.clone() };
        Ok(Self {
            skill_folders: skill_folders(config, &base, storage),
            named_roots: config.roots.clone(),
            roots: Mutex::new(base.mounts.clone()),
            base,
            stored: Stored { store: storage.store.clone(), project, all_projects: config.all_projects },
            chats: config.chats.then(|| Chats::new(chats_of, homes, storage.reader.masks)),
            saved_tools: config.tools.clone(),
            servers: gateway.upstreams.iter().map(|upstream| (upstream.name.clone(), upstream.manuals())).collect(),
        })
    }

    /// The tree as it is now.
    pub fn tree(&self) -> Tree {
        let mut tree = self.material();
        tree.mounts.extend(self.skills().into_iter().map(skills::Found::mount).map(Arc::new));
        tree.mounts.extend(self.manuals().into_iter().map(Arc::new));
        tree
    }

    /// The same without skills and manuals, which take longer to find.
    pub fn material(&self) -> Tree {
        let mut tree = Tree { mounts: self.roots(), ..self.base.clone() };
        tree.mounts.extend(self.stored.mounts().into_iter().map(Arc::new));
        if let Some(chats) = &self.chats {
            tree.forgotten = tree.forgotten.reloaded();
            tree.mounts.extend(chats.mounts(&tree.forgotten).into_iter().map(Arc::new));
        }
        tree
    }

    fn roots(&self) -> Vec<Arc<Mount>> {
        let found = tree::mount_roots(&self.named_roots);
        let mut roots = self.roots.lock();
        let same = |now: &Mount| roots.iter().find(|root| (&root.path, &root.real) == (&now.path, &now.real)).cloned();
        *roots = found.into_iter().map(|now| same(&now).unwrap_or_else(|| Arc::new(now))).collect();
        roots.clone()
    }

    /// The skills as they are now.
    pub(crate) fn skills(&self) -> Vec<skills::Found> {
        skills::find(&self.skill_folders, &self.notes_folder())
    }

    /// The folder that this project's notes are written to.
    pub(crate) fn notes_folder(&self) -> PathBuf {
        self.stored.store.notes_folder(&NoteId::owner_for(self.stored.project.as_ref()))
    }

    /// One mount for each server, and for each file of tool definitions, named after the file.
    fn manuals(&self) -> Vec<Mount> {
        let mut files = Vec::new();
        for path in &self.saved_tools {
            if path.is_dir() {
                files.extend(disk::entries(path).filter(|file| is_json(file)));
            } else if path.exists() {
                files.push(path.clone());
            }
        }
        let names = files.iter().map(|file| tree::escape(file.file_stem().unwrap_or_default()).into_owned());
        let mut named: Vec<(String, PathBuf)> = names.zip(files.iter().map(|file| real_path(file))).collect();
        named.sort();
        named.dedup();
        let taken: Vec<&str> = self.servers.iter().map(|(name, _)| name.as_str()).collect();
        let all = self.servers.iter().cloned().chain(tree::name_apart(named, &taken));
        all.map(|(name, real)| Mount::new(format!("tools/{name}"), real, MANUALS)).collect()
    }
}

fn is_json(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
}

/// Where to look, in order of precedence: the project's folders, those that were named, and the user's.
fn skill_folders(config: &Config, roots: &Tree, storage: &Storage) -> Vec<PathBuf> {
    if !config.discover_skills {
        return config.skills.clone();
    }
    let mut folders = Vec::new();
    if let (Some(root), Some(project)) = (roots.mounts.first(), &storage.project) {
        // In a repository with many packages, the first root may have skills of its own.
        for folder in root.real.ancestors().take_while(|folder| folder.starts_with(&project.folder)) {
            folders.extend(lazyctx_clients::skill_folders_of_project(folder));
        }
    }
    folders.extend(config.skills.iter().cloned());
    if let Some(home) = std::env::home_dir() {
        folders.extend(lazyctx_clients::skill_folders_of_user(&home));
    }
    folders
}
