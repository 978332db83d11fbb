//! The store: what users and models saved. Unlike the cache it can never be rebuilt, so files are
//! plain, exact, owner-only, and on disk before their path is handed out. See docs/storage.md.

mod handles;
mod project;
mod quota;
mod recordings;
mod removal;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use project::Project;
pub use quota::DiskUse;
pub use recordings::{Recorder, Recording};
pub use removal::{Area, Item};

use crate::config::{Config, Homes};
use crate::disk;
use crate::error::{Error, Result};

const FORMAT_VERSION: u32 = 1;
/// The rules by which saved bytes become numbered lines. A document keeps those it was saved under.
const RENDERING_VERSION: u32 = 1;
/// The folder of notes that belong to no project.
pub const SHARED_NOTES: &str = "shared";
/// The start of the name of a client's archived transcript, and its pin.
pub const TRANSCRIPT: &str = "transcript";

#[derive(Debug, Clone)]
pub struct Store {
    folder: PathBuf,
    lock: PathBuf,
    quota: u64,
    handles: Arc<handles::Handles>,
}

/// What is known about a file under `saved/`.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Metadata {
    /// What produced it.
    origin: String,
    /// The call that would produce it again: its arguments, masked and cut short.
    #[serde(skip_serializing_if = "String::is_empty")]
    arguments: String,
    /// The keys of the clients' conversations that it came from.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    chats: Vec<String>,
    /// The real paths of the projects that saved it; `null` stands for no project.
    projects: Vec<Option<String>>,
    created: String,
    last_used: String,
    rendering: u32,
    /// An earlier version of a note: it opens by its path, but is not listed or searched.
    superseded: bool,
    /// Reasons to keep it whatever the quota.
    pins: Vec<String>,
    /// Why the content is gone, once it is.
    tombstone: Option<String>,
    /// Fields from later releases survive a rewrite.
    #[serde(flatten)]
    other: serde_json::Map<String, serde_json::Value>,
}

/// Content on its way into `saved/`.
#[derive(Default)]
pub struct Saving<'a> {
    pub bytes: &'a [u8],
    /// The start of the file's name, and its extension.
    pub label: (&'a str, &'a str),
    pub origin: &'a str,
    pub arguments: &'a str,
    pub chat: Option<&'a str>,
    pub project: Option<&'a Project>,
}

fn timestamp() -> String {
    jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}

impl Store {
    /// Touches nothing: the store is created by the first write.
    pub fn new(homes: &Homes, config: &Config) -> Self {
        let handles = Arc::new(handles::Handles::new(homes.locks.join("handles")));
        Self { folder: homes.store.clone(), lock: homes.locks.join("store.lock"), quota: config.quota(), handles }
    }

    /// Refuses a store that a later release wrote.
    pub fn check_version(&self) -> Result<()> {
        let Ok(text) = fs::read_to_string(self.folder.join("FORMAT")) else {
            return Ok(());
        };
        match text.trim().parse::<u32>() {
            Ok(FORMAT_VERSION) => Ok(()),
            _ => Err(Error::unavailable(format!(
                "the store at {} has format {}, and this lazyctx reads format {FORMAT_VERSION}. \
                 It was left untouched. Upgrade lazyctx, or set LAZYCTX_HOME to another folder.",
                self.folder.display(),
                crate::text::quoted(text.trim()),
            ))),
        }
    }

    /// The folder of a project's notes, by [`Project::key`] or [`SHARED_NOTES`].
    pub fn notes_folder(&self, key: &str) -> PathBuf {
        self.folder.join("notes").join(key)
    }

    /// The keys of all projects that have notes.
    pub fn note_keys(&self) -> Vec<String> {
        disk::entries(&self.folder.join("notes")).map(|folder| disk::name_of(&folder)).collect()
    }

    /// Whether a saved file belongs in a listing for `project`, or for all projects.
    pub fn is_listed(&self, name: &str, project: Option<&Project>, all_projects: bool) -> bool {
        let Some(metadata) = self.metadata(name) else {
            return true;
        };
        let ours = project.map(Project::id);
        let in_scope = metadata.projects.iter().any(|id| id.is_none() || *id == ours);
        !metadata.superseded && (all_projects || in_scope)
    }

    /// Stores content under a name made from it, and returns the name.
    pub fn save(&self, saving: &Saving) -> Result<String> {
        self.save_within_quota(saving, None)
    }

    /// The same, with a reason to keep it whatever the quota.
    pub fn save_pinned(&self, saving: &Saving, pin: &str) -> Result<String> {
        self.save_within_quota(saving, Some(pin))
    }

    fn save_within_quota(&self, saving: &Saving, pin: Option<&str>) -> Result<String> {
        let (_lock, name) = (self.begin_writing()?, self.name_for(saving));
        if !self.folder_of(Area::Saved).join(&name).exists() {
            self.make_room(saving.bytes.len() as u64)?;
        }
        let keep = |metadata: &mut Metadata| {
            metadata.pins.extend(pin.map(str::to_owned).filter(|pin| !metadata.pins.contains(pin)));
            metadata.superseded = false;
        };
        self.handles.hold(Area::Saved, &name);
        self.save_locked(name, saving, keep).map_err(|error| self.write_error(&error))
    }

    /// Takes a file out of listings and searches, and drops one reason to keep it.
    pub fn supersede(&self, name: &str, pin: &str) -> Result<()> {
        let _lock = self.begin_writing()?;
        let Some(mut metadata) = self.metadata(name) else { return Ok(()) };
        metadata.pins.retain(|known| known != pin);
        metadata.superseded = true;
        self.write_metadata(name, &metadata).map_err(|error| self.write_error(&error))
    }

    /// The name that some content has, or would get. A short one is cheap to repeat; should other content have it, a longer one is used.
    pub fn name_for(&self, saving: &Saving) -> String {
        let ((label, extension), digest) = (saving.label, disk::digest(saving.bytes, 64));
        let [short, longer, whole] =
            [8, 16, 64].map(|digits| format!("{label}-{}.{extension}", crate::text::head(&digest, digits)));
        let is_free =
            |name: &String| !fs::read(self.folder_of(Area::Saved).join(name)).is_ok_and(|held| held != saving.bytes);
        [short, longer].into_iter().find(is_free).unwrap_or(whole)
    }

    /// `None` if the file is gone, or is no longer the content that it is named for.
    pub fn read_saved(&self, name: &str) -> Option<Vec<u8>> {
        let (bytes, digits) = (fs::read(self.folder_of(Area::Saved).join(name)).ok()?, name.rsplit(['-', '.']).nth(1)?);
        (disk::digest(&bytes, digits.len()) == digits).then_some(bytes)
    }

    /// A small record that a feature keeps in a folder of its own.
    pub fn fact(&self, folder: &str, key: &str) -> Option<Vec<u8>> {
        fs::read(self.metadata_path(folder, key)).ok()
    }

    pub fn keep_fact(&self, folder: &str, key: &str, json: &[u8]) -> Result<()> {
        self.keep_private(&self.metadata_path(folder, key), json)
    }

    /// The folder of [`keep_fact`](Self::keep_fact).
    pub fn facts_folder(&self, folder: &str) -> PathBuf {
        self.folder.join("metadata").join(folder)
    }

    /// Writes a file that no tool shows, such as a client's backup, at a path inside the store.
    pub fn keep_private(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        let _lock = self.begin_writing()?;
        self.write(path, bytes).map_err(|error| self.write_error(&error))
    }

    /// Writes or extends a note. If that replaces other content, the name returned holds it.
    pub fn write_note(&self, file: &Path, saving: &Saving, append: bool, limit: u64) -> Result<Option<String>> {
        let _lock = self.begin_writing()?;
        let old = match fs::read(file) {
            Ok(old) => old,
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            Err(error) => return Err(self.write_error(&error)),
        };
        // Each append starts a line, so that entries from several writers never run together.
        let new = match old.last() {
            Some(b'\n') if append => [&old, saving.bytes].concat(),
            Some(_) if append => [&old[..], b"\n", saving.bytes].concat(),
            _ => saving.bytes.to_vec(),
        };
        if new.len() as u64 > limit {
            return Err(Error::limit(format!(
                "the note would pass the limit of {}. Nothing was written; continue in a new note.",
                crate::text::size(limit)
            )));
        }
        let write = || {
            let earlier = Saving { bytes: &old, ..*saving };
            let keep = || self.save_locked(self.name_for(&earlier), &earlier, |_| ());
            let kept = (!new.starts_with(&old)).then(keep).transpose()?;
            self.add_to_tally(saving.bytes.len() as u64);
            self.write(file, &new).map(|()| kept)
        };
        write().map_err(|error| self.write_error(&error))
    }

    /// New content counts as superseded, unless `amend` says otherwise.
    fn save_locked(&self, name: String, saving: &Saving, amend: impl FnOnce(&mut Metadata)) -> io::Result<String> {
        let now = timestamp();
        let known = self.metadata(&name).filter(|metadata| metadata.tombstone.is_none());
        let mut metadata = known.unwrap_or_else(|| Metadata {
            origin: saving.origin.to_owned(),
            arguments: saving.arguments.to_owned(),
            created: now.clone(),
            rendering: RENDERING_VERSION,
            superseded: true,
            ..Metadata::default()
        });
        metadata.last_used = now;
        amend(&mut metadata);
        let project = saving.project.map(Project::id);
        if !metadata.projects.contains(&project) {
            metadata.projects.push(project);
        }
        metadata.chats.extend(saving.chat.map(str::to_owned).filter(|chat| !metadata.chats.contains(chat)));
        // Metadata first: content without it would show up in every project.
        self.write_metadata(&name, &metadata)?;
        self.write(&self.folder_of(Area::Saved).join(&name), saving.bytes)?;
        Ok(name)
    }

    fn begin_writing(&self) -> Result<File> {
        let lock = disk::lock(&self.lock).map_err(|error| self.write_error(&error))?;
        self.check_version()?;
        // Writers hold the lock, so whatever is here was left by one that was killed.
        let _ = fs::remove_dir_all(self.folder.join("scratch"));
        let format = self.folder.join("FORMAT");
        if !format.exists() {
            self.write(&format, format!("{FORMAT_VERSION}\n").as_bytes()).map_err(|error| self.write_error(&error))?;
        }
        Ok(lock)
    }

    fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        disk::write_durably(path, bytes, &self.folder.join("scratch"))
    }

    fn write_metadata(&self, name: &str, metadata: &Metadata) -> io::Result<()> {
        self.write(&self.metadata_path("saved", name), &serde_json::to_vec_pretty(metadata)?)
    }

    fn metadata_path(&self, folder: &str, name: &str) -> PathBuf {
        self.facts_folder(folder).join(format!("{name}.json"))
    }

    fn metadata(&self, name: &str) -> Option<Metadata> {
        serde_json::from_slice(&fs::read(self.metadata_path("saved", name)).ok()?).ok()
    }

    fn write_error(&self, error: &io::Error) -> Error {
        Error::unavailable(format!(
            "nothing was saved, because the store at {} cannot be written: {error}. \
             Free some space or make it writable, then retry.",
            self.folder.display()
        ))
    }
}
