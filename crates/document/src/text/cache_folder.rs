//! The folder in the cache for one file. It holds small values under names, and the file's view if it has one.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use lazyctx_files::disk;
use lazyctx_reply::OrLog;
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64;

/// The name of the value that says which file the folder is for.
const SOURCE: &str = "source";

#[derive(Debug, Clone)]
pub struct CacheFolder {
    pub path: PathBuf,
    source: PathBuf,
}

impl CacheFolder {
    pub fn new(path: PathBuf, source: &Path) -> Self {
        Self { path, source: source.to_owned() }
    }

    /// One that is found in the cache. `None` if it does not say which file it is for.
    pub fn existing(path: &Path) -> Option<Self> {
        let source: String = read_value(&path.join(SOURCE))?;
        Some(Self { path: path.to_owned(), source: source.into() })
    }

    pub fn has_lost_its_file(&self) -> bool {
        // A packed file's path leads into its container.
        !self.source.ancestors().any(Path::is_file)
    }

    /// Whether a file in it holds a value, and is no part of a view or of an unfinished write.
    pub fn is_value(file: &Path) -> bool {
        file.extension().is_none() && !disk::name_of(file).starts_with('.')
    }

    /// `None` if there is no such value, or it is damaged.
    pub fn read<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        read_value(&self.path.join(name))
    }

    /// A name has no dot.
    pub fn write(&self, name: &str, value: &impl Serialize) -> io::Result<()> {
        if self.read::<String>(SOURCE).is_none() {
            disk::create_private_folder(&self.path)?;
            self.write_value(SOURCE, &self.source.to_string_lossy())?;
        }
        self.write_value(name, value)
    }

    fn write_value(&self, name: &str, value: &impl Serialize) -> io::Result<()> {
        let content = postcard::to_stdvec(value).map_err(io::Error::other)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.path)?;
        file.write_all(&[&xxh3_64(&content).to_le_bytes()[..], &content].concat())?;
        disk::replace(&self.path.join(name), file)
    }
}

fn read_value<T: DeserializeOwned>(path: &Path) -> Option<T> {
    let bytes = disk::read_if_present(path).or_log("reading the cache")??;
    let (checksum, content) = bytes.split_first_chunk::<8>()?;
    if xxh3_64(content).to_le_bytes() != *checksum {
        tracing::debug!(path = %path.display(), "a file in the cache is damaged");
        return None;
    }
    postcard::from_bytes(content).or_log("decoding the cache")
}
