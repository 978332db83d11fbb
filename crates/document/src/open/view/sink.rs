//! Where a view's bytes go as they are rendered: memory at first, and a file once they are many.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lazyctx_files::disk;
use lazyctx_reply::OrLog;

use crate::text::Bytes;

const SPILL_AT: usize = 1 << 20;
/// The largest view that is held in memory when no disk will take it.
const LARGEST_IN_MEMORY: usize = 200_000_000;

#[derive(Default)]
pub struct Sink {
    /// Where it belongs in the cache.
    path: PathBuf,
    /// What follows the bytes in `file`.
    memory: Vec<u8>,
    file: Option<(File, u64)>,
    /// The bytes are at `path`, for other processes to find.
    is_cached: bool,
    /// A disk refused a write, so all the rest stays in memory.
    gave_up: bool,
    checksum: crc32fast::Hasher,
}

impl Sink {
    pub fn new(path: PathBuf) -> Self {
        Self { path, ..Self::default() }
    }

    /// Continues a file after its first `length` bytes.
    pub fn extending(path: PathBuf, length: u64, checksum: u32) -> io::Result<Self> {
        let mut file = File::options().read(true).write(true).open(&path)?;
        file.seek(io::SeekFrom::Start(length))?;
        Ok(Self {
            file: Some((file, length)),
            is_cached: true,
            checksum: crc32fast::Hasher::new_with_initial(checksum),
            ..Self::new(path)
        })
    }

    pub fn len(&self) -> u64 {
        self.file.as_ref().map_or(0, |(_, length)| *length) + self.memory.len() as u64
    }

    pub fn checksum(&self) -> u32 {
        self.checksum.clone().finalize()
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.checksum.update(bytes);
        self.memory.extend_from_slice(bytes);
        if self.memory.len() >= SPILL_AT {
            self.spill()?;
        }
        Ok(())
    }

    fn spill(&mut self) -> io::Result<()> {
        if self.file.is_none() && !self.gave_up {
            let cached = create(&self.path).or_log("creating a view in the cache");
            self.is_cached = cached.is_some();
            self.file =
                cached.or_else(|| tempfile::tempfile().or_log("creating a temporary view")).map(|file| (file, 0));
        }
        if let Some((file, length)) = &mut self.file
            && file.write_all(&self.memory).or_log("writing a view").is_some()
        {
            *length += self.memory.len() as u64;
            self.memory.clear();
            return Ok(());
        }
        if self.len() > LARGEST_IN_MEMORY as u64 {
            return Err(io::Error::new(
                io::ErrorKind::StorageFull,
                "it needs space in the cache or the temporary folder, and neither has any",
            ));
        }
        if let Some((file, length)) = self.file.take() {
            self.memory.splice(..0, Bytes::File(Arc::new(file)).read(0..length)?);
        }
        self.gave_up = true;
        self.is_cached = false;
        Ok(())
    }

    /// The bytes, and whether they are in the cache. `must_cache` asks for that even if they are few.
    pub fn finish(mut self, must_cache: bool) -> io::Result<(Bytes, bool)> {
        if must_cache || self.file.is_some() {
            self.spill()?;
        }
        Ok(match self.file {
            Some((file, length)) => (Bytes::of_view(file, length)?, self.is_cached),
            None => (Bytes::Memory(self.memory.into()), false),
        })
    }
}

fn create(path: &Path) -> io::Result<File> {
    disk::create_private_folder(path.parent().unwrap_or(path))?;
    File::options().read(true).write(true).create_new(true).open(path)
}
