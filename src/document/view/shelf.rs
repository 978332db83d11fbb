//! The folder in the cache where one file's view is kept between calls.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashSet;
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
    /// Servers that read a file differently have a shelf each, and do not undo each other's work.
    pub fn new(views: &Path, source: &Path, is_rendered: bool, masks_print: &str) -> Self {
        let name = format!("{}-{}-{masks_print}", disk::path_digest(source, 24), u8::from(is_rendered));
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

    /// Removes every view of these files, and all views with another print of masks.
    pub fn drop_all(views: &Path, sources: &[PathBuf], masks_print: &str) -> io::Result<()> {
        let digests: FxHashSet<String> = sources.iter().map(|source| disk::path_digest(source, 24)).collect();
        let is_unwanted = |name: String| !name.ends_with(masks_print) || digests.contains(crate::text::head(&name, 24));
        disk::entries(views)
            .filter(|folder| is_unwanted(disk::name_of(folder)))
            .try_for_each(|folder| disk::remove(&folder))
    }

    /// Removes the views of files that are gone, and what killed processes left behind.
    pub fn sweep(views: &Path) {
        for folder in disk::entries(views) {
            let shelf = Self { folder, source: PathBuf::new() };
            if shelf.read::<String>("source").is_some_and(|source| !Path::new(&source).exists()) {
                let _ = fs::remove_dir_all(&shelf.folder);
                continue;
            }
            let mut in_use = ["source", "memory", "facts"].map(|name| shelf.folder.join(name)).to_vec();
            if let Some(facts) = shelf.read::<Facts>("facts") {
                in_use.extend(["text", "map"].map(|extension| shelf.path(facts.generation, extension)));
            }
            for file in disk::entries(&shelf.folder) {
                if !in_use.contains(&file) && disk::age_of(&file).is_some_and(|age| age > ABANDONED) {
                    let _ = fs::remove_file(file);
                }
            }
        }
    }
}
