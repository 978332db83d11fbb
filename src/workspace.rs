//! Everything that one process works with: its mounts, its store and its indexes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::chats::Chats;
use crate::config::{Config, Homes, real_path, split_root};
use crate::disk::{self, name_of};
use crate::document::Masks;
use crate::error::Result;
use crate::index::Indexes;
use crate::meaning::Meaning;
use crate::skills;
use crate::stats::Stats;
use crate::store::{Area, Project, SHARED_NOTES, Store};
use crate::tree::{self, Credentials, Forgotten, Mount, Role, Tree};
use crate::upstream::Gateway;

pub struct Workspace {
    pub config: Config,
    pub homes: Homes,
    pub store: Store,
    pub stats: Stats,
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
        if config.roots.is_empty() || config.with_project {
            put_first(&mut config.roots, Path::new("."));
        }
        let roots = tree::mount_roots(&config.roots)?;
        config.skills = config.skills.iter().map(|path| tree::existing(path, "skills")).collect::<Result<_>>()?;
        config.tools = config.tools.iter().map(|path| tree::existing(path, "tools")).collect::<Result<_>>()?;
        let store = Store::new(homes, &config);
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
                forgotten: Forgotten::at(store.facts_folder(Forgotten::FOLDER)),
                own_folders: [&homes.store, &homes.cache, &homes.locks, &homes.model, &homes.stats]
                    .map(Clone::clone)
                    .into(),
                any_path: is_command_line,
            },
            indexes: Indexes::new(homes, &config)?,
            stats: Stats::new(homes, &config),
            homes: homes.clone(),
            meaning: Arc::new(Meaning::new(&config, homes)),
            config,
            store,
            is_command_line,
        })
    }

    /// The tree as it is now.
    pub fn tree(&self) -> Tree {
        let mut tree = self.material();
        let skills = self.skills().into_iter().map(skills::Found::mount);
        tree.mounts.extend(skills.chain(self.tool_mounts()).map(Arc::new));
        tree
    }

    /// The same without skills and manuals, which take longer to find.
    pub fn material(&self) -> Tree {
        let mut tree = self.base.clone();
        if self.chats.is_some() {
            tree.forgotten = tree.forgotten.reloaded();
        }
        let chats = self.chats.iter().flat_map(Chats::mounts);
        tree.mounts.extend(self.store_mounts().into_iter().chain(chats).map(Arc::new));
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
        Masks::apply(self.indexes.reader.masks, text).into_owned()
    }

    /// The folder that this project's notes are written to.
    pub fn notes_folder(&self) -> PathBuf {
        self.store.notes_folder(&self.project.as_ref().map_or_else(|| SHARED_NOTES.to_owned(), Project::key))
    }

    fn store_mounts(&self) -> Vec<Mount> {
        let (store, project, all) = (self.store.clone(), self.project.clone(), self.config.all_projects);
        let is_listed = move |file: &Path| store.is_listed(&name_of(file), project.as_ref(), all);
        let saved = Mount { filter: Some(Box::new(is_listed)), ..self.area_mount(Area::Saved, Role::Saved) };
        let mut mounts = vec![saved, self.terminals_mount(), Mount::new("notes", self.notes_folder(), Role::Notes)];
        for key in self.store.note_keys().into_iter().filter(|key| all || key == SHARED_NOTES) {
            if self.store.notes_folder(&key) != self.notes_folder() {
                mounts.push(Mount::new(format!("notes/@{key}"), self.store.notes_folder(&key), Role::Notes));
            }
        }
        mounts
    }

    fn area_mount(&self, area: Area, role: Role) -> Mount {
        let store = self.store.clone();
        let explain = Box::new(move |name: &str| store.fate_of(area, name));
        Mount { explain: Some(explain), ..Mount::new(area.name(), self.store.folder_of(area), role) }
    }

    fn terminals_mount(&self) -> Mount {
        let (store, project, all) = (self.store.clone(), self.project.clone(), self.config.all_projects);
        let is_listed = move |file: &Path| {
            all || store.recording(&name_of(file)).is_none_or(|recording| recording.belongs_to(project.as_ref()))
        };
        let store = self.store.clone();
        Mount {
            filter: Some(Box::new(is_listed)),
            describe: Some(Box::new(move |file| store.describe_recording(&name_of(file)))),
            ..self.area_mount(Area::Terminals, Role::Terminals)
        }
    }

    /// One mount for each server, and for each file of tool definitions, named after the file.
    fn tool_mounts(&self) -> impl Iterator<Item = Mount> {
        let in_folder = |folder: &PathBuf| {
            disk::entries(folder)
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

/// Makes a client's working folder the first root, unless it is one that the client chose for want of a better.
pub fn put_first(roots: &mut Vec<PathBuf>, folder: &Path) {
    let folder = real_path(folder);
    let is_home = std::env::home_dir().is_some_and(|home| real_path(&home) == folder);
    if folder.is_dir() && !is_home && folder.parent().is_some() {
        let known = roots.iter().position(|root| real_path(&split_root(root).1) == folder);
        let root = known.map_or(folder, |place| roots.remove(place));
        roots.insert(0, root);
    }
}
