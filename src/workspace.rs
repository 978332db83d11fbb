//! Everything that one process works with: its mounts, its store and its indexes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::chats::Chats;
use crate::config::{Config, Homes, real_path};
use crate::error::Result;
use crate::index::Indexes;
use crate::meaning::Meaning;
use crate::skills;
use crate::store::{Project, SHARED_NOTES, Store};
use crate::tree::{self, Credentials, Mount, Role, Tree};
use crate::upstream::Gateway;

pub struct Workspace {
    pub config: Config,
    pub store: Store,
    pub indexes: Indexes,
    pub meaning: Arc<Meaning>,
    pub gateway: Arc<Gateway>,
    pub project: Option<Project>,
    /// Calls come from a shell, where any path works and no server indexes in the background.
    pub is_command_line: bool,
    /// The tree with only the roots in it. The other mounts come and go while a server runs.
    base: Tree,
    chats: Option<Arc<Chats>>,
}

impl Workspace {
    /// Checks the configured paths. It reads no documents and writes nothing.
    pub fn open(mut config: Config, homes: &Homes, is_command_line: bool) -> Result<Self> {
        if config.roots.is_empty() {
            config.roots.extend(default_root());
        }
        let roots = tree::mount_roots(&config.roots)?;
        config.skills = config.skills.iter().map(|path| tree::existing(path, "skills")).collect::<Result<_>>()?;
        config.tools = config.tools.iter().map(|path| tree::existing(path, "tools")).collect::<Result<_>>()?;
        let store = Store::new(homes);
        store.check_version()?;
        let project = roots.first().map(|root| Project::of(&root.real));
        config.servers = config.servers.iter().map(|path| tree::existing(path, "servers")).collect::<Result<_>>()?;
        let folder = project.as_ref().map_or_else(|| real_path(Path::new(".")), |project| project.folder.clone());
        Ok(Self {
            gateway: Arc::new(Gateway::new(&config, homes, &folder)?),
            chats: config.chats.then(|| Chats::new(project.clone().filter(|_| !config.all_projects))),
            project,
            base: Tree {
                mounts: roots.into_iter().map(Arc::new).collect(),
                credentials: Credentials::new(&config.allow_credentials)?,
                own_folders: vec![homes.store.clone(), homes.cache.clone(), homes.locks.clone(), homes.model.clone()],
                any_path: is_command_line,
            },
            indexes: Indexes::new(homes, &config),
            meaning: Arc::new(Meaning::new(&config, homes)),
            config,
            store,
            is_command_line,
        })
    }

    /// The tree as it is now.
    pub fn tree(&self) -> Tree {
        let mut tree = self.base.clone();
        let mounts = self
            .store_mounts()
            .into_iter()
            .chain(self.skills().into_iter().map(skills::Found::mount))
            .chain(self.tool_mounts());
        tree.mounts.extend(mounts.chain(self.chats.iter().flat_map(Chats::mounts)).map(Arc::new));
        tree
    }

    /// The skills as they are now.
    pub fn skills(&self) -> Vec<skills::Found> {
        // In a repository with many packages, the first root may have skills of its own.
        let first_root = self.base.mounts.first().map(|root| root.real.as_path()).zip(self.project.as_ref());
        let projects = first_root
            .iter()
            .flat_map(|(root, project)| root.ancestors().take_while(|folder| folder.starts_with(&project.folder)));
        let folders = skills::folders(&projects.collect::<Vec<_>>(), &self.config.skills, self.config.discover_skills);
        skills::find(&folders, &self.notes_folder())
    }

    /// Text from an argument, fit to be repeated in a reply or kept in metadata.
    pub fn masked(&self, text: &str) -> String {
        if self.config.mask_secrets { crate::document::mask(text).into_owned() } else { text.to_owned() }
    }

    /// The folder that this project's notes are written to.
    pub fn notes_folder(&self) -> PathBuf {
        self.store.notes_folder(&self.project.as_ref().map_or_else(|| SHARED_NOTES.to_owned(), Project::key))
    }

    fn store_mounts(&self) -> Vec<Mount> {
        let (store, project, all) = (self.store.clone(), self.project.clone(), self.config.all_projects);
        let is_listed = move |file: &Path| {
            store.is_listed(&file.file_name().unwrap_or_default().to_string_lossy(), project.as_ref(), all)
        };
        let saved =
            Mount { filter: Some(Box::new(is_listed)), ..Mount::new("saved", self.store.saved_folder(), Role::Saved) };
        let mut mounts = vec![saved, self.terminals_mount(), Mount::new("notes", self.notes_folder(), Role::Notes)];
        for key in self.store.note_keys().into_iter().filter(|key| all || key == SHARED_NOTES) {
            if self.store.notes_folder(&key) != self.notes_folder() {
                mounts.push(Mount::new(format!("notes/@{key}"), self.store.notes_folder(&key), Role::Notes));
            }
        }
        mounts
    }

    fn terminals_mount(&self) -> Mount {
        let name = |file: &Path| file.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let (store, project, all) = (self.store.clone(), self.project.clone(), self.config.all_projects);
        let is_listed = move |file: &Path| {
            all || store.recording(&name(file)).is_none_or(|recording| recording.belongs_to(project.as_ref()))
        };
        let store = self.store.clone();
        Mount {
            filter: Some(Box::new(is_listed)),
            describe: Some(Box::new(move |file| store.describe_recording(&name(file)))),
            ..Mount::new("terminals", self.store.terminals_folder(), Role::Terminals)
        }
    }

    /// One mount for each server, and for each file of tool definitions, named after the file.
    fn tool_mounts(&self) -> impl Iterator<Item = Mount> {
        let in_folder = |folder: &PathBuf| {
            let files = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
            files
                .filter(|file| file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")))
                .collect()
        };
        let files =
            self.config.tools.iter().flat_map(|path| if path.is_dir() { in_folder(path) } else { vec![path.clone()] });
        let name = |file: &Path| tree::escape(file.file_stem().unwrap_or_default()).into_owned();
        let mut named: Vec<(String, PathBuf)> = files.map(|file| (name(&file), real_path(&file))).collect();
        named.sort();
        named.dedup();
        let live: Vec<&str> = self.gateway.upstreams.iter().map(|upstream| upstream.name.as_str()).collect();
        let synced = self.gateway.upstreams.iter().map(|upstream| (upstream.name.clone(), upstream.manuals()));
        let saved: Vec<_> = tree::name_apart(named, &live).collect();
        synced.chain(saved).map(|(name, real)| Mount::new(format!("tools/{name}"), real, Role::Tools))
    }
}

/// The working directory, unless it is one that a client chose for want of a better.
fn default_root() -> Option<PathBuf> {
    let folder = real_path(&std::env::current_dir().ok()?);
    let is_home = std::env::home_dir().is_some_and(|home| real_path(&home) == folder);
    (!is_home && folder.parent().is_some()).then_some(folder)
}
