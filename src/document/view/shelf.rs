//! The folder in the cache where one file's view is kept between calls.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64;

use super::{Facts, View, fingerprint};
use crate::disk::{self, Stamp};
use crate::document::body::Bytes;

/// A file that nobody has written to for this long is not a view in the making.
const ABANDONED: Duration = Duration::from_secs(600);

#[derive(Debug, Clone)]
pub struct Shelf {
    folder: PathBuf,
    source: PathBuf,
}

impl Shelf {
    /// `settings` keeps servers that read a file differently from undoing each other's work.
    pub fn new(views: &Path, source: &Path, settings: (bool, bool)) -> Self {
        let name = format!("{}-{}{}", disk::path_digest(source, 24), u8::from(settings.0), u8::from(settings.1));
        Self { folder: views.join(name), source: source.to_owned() }
    }

    pub(super) fn path(&self, generation: u64, extension: &str) -> PathBuf {
        self.folder.join(format!("{generation:x}.{extension}"))
    }

    /// The kept view, if it is undamaged and the source is the same or has only grown.
    pub fn load(&self, reading: u64, source: &Bytes, stamp: Stamp) -> Option<View> {
        let facts: Facts = self.read("facts").filter(|facts: &Facts| facts.reading == reading)?;
        let open = |extension, length| {
            let (file, stamp) = disk::open_regular(&self.path(facts.generation, extension)).ok()?;
            (stamp.size >= length).then(|| Bytes::File(Arc::new(file)))
        };
        let view = View { text: open("text", facts.text_length)?, map: open("map", facts.map_length)?, facts };
        let Facts { source: earlier, consumed, .. } = view.facts;
        let may_continue = earlier == stamp || (earlier.identity == stamp.identity && earlier.size < stamp.size);
        let is_usable =
            view.is_current(stamp) || (may_continue && fingerprint(source, consumed).ok()? == view.facts.source_print);
        (is_usable && fingerprint(&view.text, view.facts.text_length).ok()? == view.facts.text_print).then_some(view)
    }

    /// Publishes a view whose text and map are in place, and drops the one that it replaces.
    pub(super) fn keep(&self, facts: &Facts, memory: &impl Serialize) -> io::Result<()> {
        let replaced = self.read::<Facts>("facts").filter(|old| old.generation != facts.generation);
        self.write("source", &self.source.to_string_lossy())?;
        self.write("memory", &(facts.generation, facts.consumed, memory))?;
        self.write("facts", facts)?;
        if let Some(old) = replaced {
            self.discard(old.generation);
        }
        Ok(())
    }

    pub(super) fn discard(&self, generation: u64) {
        for extension in ["text", "map"] {
            let _ = fs::remove_file(self.path(generation, extension));
        }
    }

    /// What the renderer had in mind when it stopped, if it belongs to this state of the view.
    pub(super) fn memory<T: DeserializeOwned>(&self, facts: &Facts) -> Option<T> {
        let (generation, consumed, memory): (u64, u64, T) = self.read("memory")?;
        ((generation, consumed) == (facts.generation, facts.consumed)).then_some(memory)
    }

    fn read<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        let bytes = fs::read(self.folder.join(name)).ok()?;
        let (check, content) = bytes.split_first_chunk::<8>()?;
        (xxh3_64(content).to_le_bytes() == *check).then(|| postcard::from_bytes(content).ok())?
    }

    fn write(&self, name: &str, value: &impl Serialize) -> io::Result<()> {
        let content = postcard::to_stdvec(value).map_err(io::Error::other)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&[&xxh3_64(&content).to_le_bytes()[..], &content].concat())?;
        file.persist(self.folder.join(name))?;
        Ok(())
    }

    /// Removes the views of files that are gone, and what killed processes left behind.
    pub fn sweep(views: &Path) {
        let is_abandoned = |path: &Path| {
            let age = path.metadata().and_then(|metadata| metadata.modified()).map(|time| time.elapsed());
            matches!(age, Ok(Ok(age)) if age > ABANDONED)
        };
        for folder in fs::read_dir(views).into_iter().flatten().flatten() {
            let shelf = Self { folder: folder.path(), source: PathBuf::new() };
            if shelf.read::<String>("source").is_some_and(|source| !Path::new(&source).exists()) {
                let _ = fs::remove_dir_all(&shelf.folder);
                continue;
            }
            let mut in_use = ["source", "memory", "facts"].map(|name| shelf.folder.join(name)).to_vec();
            if let Some(facts) = shelf.read::<Facts>("facts") {
                in_use.extend(["text", "map"].map(|extension| shelf.path(facts.generation, extension)));
            }
            for file in fs::read_dir(&shelf.folder).into_iter().flatten().flatten().map(|file| file.path()) {
                if !in_use.contains(&file) && is_abandoned(&file) {
                    let _ = fs::remove_file(file);
                }
            }
        }
    }
}
