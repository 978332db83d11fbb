//! The store: what users and models saved. Unlike the cache it can never be rebuilt, so files are
//! plain, exact, owner-only, and on disk before their path is handed out. See docs/storage.md.

mod handles;
mod mounts;
mod notes;
mod project;
mod quota;
mod recordings;
mod removal;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use lazyctx_reply::{Error, OrLog, Result};
use serde::{Deserialize, Serialize};

pub use self::mounts::{Stored, note_id};
pub use self::notes::{NoteId, SHARED_NOTES};
pub use self::project::Project;
pub use self::quota::DiskUse;
pub use self::recordings::{Recorder, Recording};
pub use self::removal::{Area, Item};
use crate::{Config, Homes, disk};

const FORMAT_VERSION: u32 = 1;
/// Each stored file records this. Raise it when a format's view gains, loses or moves lines: whoever then names lines
/// of a file that was stored before is told that they may have moved.
pub const RENDERING: u32 = 6;
/// The pin of a file whose metadata was damaged, and has been written anew. A conversation may still need the file.
const LOST_PINS: &str = "unknown";
/// The start of the name of a client's archived transcript, and its pin.
pub const TRANSCRIPT: &str = "transcript";

#[derive(Debug, Clone)]
pub struct Store {
    folder: PathBuf,
    lock: PathBuf,
    quota: u64,
    /// How long a write waits for another.
    lock_timeout: Duration,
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
    /// The keys of the notes that it is an earlier version of.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
    /// The real paths of the projects that saved it; `null` stands for no project.
    projects: Vec<Option<String>>,
    created: String,
    last_used: String,
    /// [`RENDERING`] as it was when this was first saved.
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
    /// The start of the file's name.
    pub label: &'a str,
    pub extension: &'a str,
    pub origin: &'a str,
    pub arguments: &'a str,
    pub chat: Option<&'a str>,
    pub project: Option<&'a Project>,
}

fn add_once(list: &mut Vec<String>, item: Option<&str>) {
    if let Some(item) = item
        && !list.iter().any(|known| known == item)
    {
        list.push(item.to_owned());
    }
}

fn timestamp() -> String {
    jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}

impl Store {
    /// Touches nothing: the store is created by the first write.
    pub fn new(homes: &Homes, config: &Config) -> Self {
        Self {
            folder: homes.store.clone(),
            lock: homes.locks.join("store.lock"),
            quota: config.quota(),
            lock_timeout: config.lock_timeout(),
            handles: Arc::new(handles::Handles::new(homes.locks.join("handles"))),
        }
    }

    /// Refuses a store that a later release wrote.
    pub fn check_version(&self) -> Result<()> {
        // With a store that cannot be read, the roots still can be. A write then fails: see `begin_writing`.
        let Ok(text) = fs::read_to_string(self.folder.join("FORMAT")) else { return Ok(()) };
        match text.trim().parse::<u32>() {
            Ok(FORMAT_VERSION) => Ok(()),
            _ => Err(Error::unavailable(
                format!(
                    "the store at {} has format {}, and this lazyctx reads format {FORMAT_VERSION}",
                    self.folder.display(),
                    lazyctx_reply::text::quoted(text.trim())
                ),
                "It was left untouched. Upgrade lazyctx, or set LAZYCTX_HOME to another folder.",
            )),
        }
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
        let _lock = self.begin_writing()?;
        let name = self.name_for(saving);
        if !self.folder_of(Area::Saved).join(&name).exists() {
            self.make_room(saving.bytes.len() as u64)?;
        }
        self.handles.hold(Area::Saved, &name);
        let saved = self.save_locked(name, saving, |metadata| {
            add_once(&mut metadata.pins, pin);
            metadata.superseded = false;
        });
        saved.map_err(|error| self.write_error(&error))
    }

    /// Takes a file out of listings and searches, and drops one reason to keep it.
    pub fn supersede(&self, name: &str, pin: &str) -> Result<()> {
        let _lock = self.begin_writing()?;
        let Some(mut metadata) = self.metadata(name) else { return Ok(()) };
        metadata.pins.retain(|known| known != pin);
        metadata.superseded = true;
        self.write_metadata(name, &metadata).map_err(|error| self.write_error(&error))?;
        // Opening and closing it sends a file event, which makes servers read its metadata again.
        File::options().append(true).open(self.folder_of(Area::Saved).join(name)).or_log("touching a superseded file");
        Ok(())
    }

    /// The name that some content has, or would get. A short one is cheap to repeat; should other content have it, a longer one is used.
    pub fn name_for(&self, saving: &Saving) -> String {
        let Saving { label, extension, .. } = saving;
        let digest = disk::digest(saving.bytes, 64);
        let [short, longer, whole] =
            [8, 16, 64].map(|digits| format!("{label}-{}.{extension}", lazyctx_reply::text::head(&digest, digits)));
        let folder = self.folder_of(Area::Saved);
        let mut names = [short, longer].into_iter();
        names.find(|name| !fs::read(folder.join(name)).is_ok_and(|stored| stored != saving.bytes)).unwrap_or(whole)
    }

    /// `None` if the file is gone, or is no longer the content that it is named for.
    pub fn read_saved(&self, name: &str) -> Option<Vec<u8>> {
        let bytes = disk::read_if_present(&self.folder_of(Area::Saved).join(name)).or_log("reading a saved file")??;
        let digits = name.rsplit(['-', '.']).nth(1)?;
        (disk::digest(&bytes, digits.len()) == digits).then_some(bytes)
    }

    /// A small record that a feature keeps in a folder of its own.
    pub fn read_record(&self, folder: &str, key: &str) -> Option<Vec<u8>> {
        fs::read(self.metadata_path(folder, key)).ok()
    }

    pub fn keep_record(&self, folder: &str, key: &str, json: &[u8]) -> Result<()> {
        self.keep_private(&self.metadata_path(folder, key), json)
    }

    /// For files on their way elsewhere. The next write removes whatever is left there.
    pub fn scratch(&self) -> PathBuf {
        self.folder.join("scratch")
    }

    /// The folder of [`keep_record`](Self::keep_record).
    pub fn records_folder(&self, folder: &str) -> PathBuf {
        self.folder.join("metadata").join(folder)
    }

    /// Writes a file that no tool shows, such as a client's backup, at a path inside the store.
    pub fn keep_private(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        let _lock = self.begin_writing()?;
        self.write(path, bytes).map_err(|error| self.write_error(&error))
    }

    /// New content counts as superseded, unless `amend` says otherwise.
    fn save_locked(&self, name: String, saving: &Saving, amend: impl FnOnce(&mut Metadata)) -> io::Result<String> {
        let now = timestamp();
        let earlier = self.metadata(&name);
        let has_lost_pins = self.item(Area::Saved, &name).is_some_and(|item| item.is_damaged);
        // An evicted file that is saved again keeps its rendering, since old line numbers still refer to it.
        let rendering = earlier.as_ref().map(|metadata| metadata.rendering).filter(|number| *number > 0);
        let known = earlier.filter(|metadata| metadata.tombstone.is_none());
        let mut metadata = known.unwrap_or_else(|| Metadata {
            origin: saving.origin.to_owned(),
            arguments: saving.arguments.to_owned(),
            created: now.clone(),
            rendering: rendering.unwrap_or(RENDERING),
            superseded: true,
            ..Metadata::default()
        });
        metadata.last_used = now;
        add_once(&mut metadata.pins, has_lost_pins.then_some(LOST_PINS));
        amend(&mut metadata);
        let project = saving.project.map(Project::id);
        if !metadata.projects.contains(&project) {
            metadata.projects.push(project);
        }
        add_once(&mut metadata.chats, saving.chat);
        // Metadata first: content without it would show up in every project.
        self.write_metadata(&name, &metadata)?;
        self.write(&self.folder_of(Area::Saved).join(&name), saving.bytes)?;
        Ok(name)
    }

    fn begin_writing(&self) -> Result<File> {
        let lock = disk::lock_within(&self.lock, self.lock_timeout).map_err(|error| self.write_error(&error))?;
        self.check_version()?;
        // Writers hold the lock, so whatever is here was left by one that was killed.
        if self.scratch().is_dir() {
            fs::remove_dir_all(self.scratch()).or_log("clearing the scratch folder");
        }
        let format = self.folder.join("FORMAT");
        if disk::read_if_present(&format).map_err(|error| self.write_error(&error))?.is_none() {
            self.write(&format, format!("{FORMAT_VERSION}\n").as_bytes()).map_err(|error| self.write_error(&error))?;
        }
        Ok(lock)
    }

    fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        disk::write_durably(path, bytes, &self.scratch())
    }

    fn write_metadata(&self, name: &str, metadata: &Metadata) -> io::Result<()> {
        self.write(&self.metadata_path("saved", name), &serde_json::to_vec_pretty(metadata)?)
    }

    fn metadata_path(&self, folder: &str, name: &str) -> PathBuf {
        self.records_folder(folder).join(format!("{name}.json"))
    }

    fn metadata(&self, name: &str) -> Option<Metadata> {
        self.read_metadata(Area::Saved, name).or_log("reading a saved file's metadata")?
    }

    fn write_error(&self, error: &io::Error) -> Error {
        let fix = match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "Free some space, then retry.",
            io::ErrorKind::TimedOut => "Retry. If that process is suspended, let it go on or end it.",
            _ => "Make it writable (in a sandbox, add it to the writable folders), then retry.",
        };
        Error::unavailable(
            format!("nothing was saved, because the store at {} cannot be written: {error}", self.folder.display()),
            fix,
        )
    }
}

#[cfg(test)]
mod tests;
