//! Where a view's bytes go as they are rendered: memory at first, and a file once they are many.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::Path;
use std::sync::Arc;

use crate::disk;
use crate::document::body::Bytes;

const SPILL_AT: usize = 1 << 20;
/// The largest view that is held in memory when no disk will take it.
const LARGEST_IN_MEMORY: usize = 200_000_000;

#[derive(Default)]
pub struct Sink {
    /// What follows the bytes in `file`.
    memory: Vec<u8>,
    file: Option<(File, u64)>,
    /// The bytes are in the shelf's file, for other processes to find.
    is_shelved: bool,
    /// A disk refused a write, so all the rest stays in memory.
    gave_up: bool,
}

impl Sink {
    /// Continues a file after its first `length` bytes.
    pub fn extending(path: &Path, length: u64) -> io::Result<Self> {
        let mut file = File::options().read(true).write(true).open(path)?;
        file.seek(io::SeekFrom::Start(length))?;
        Ok(Self { file: Some((file, length)), is_shelved: true, ..Self::default() })
    }

    pub fn len(&self) -> u64 {
        self.file.as_ref().map_or(0, |(_, length)| *length) + self.memory.len() as u64
    }

    pub fn write(&mut self, bytes: &[u8], path: &Path) -> io::Result<()> {
        self.memory.extend_from_slice(bytes);
        if self.memory.len() >= SPILL_AT {
            self.spill(path)?;
        }
        Ok(())
    }

    fn spill(&mut self, path: &Path) -> io::Result<()> {
        if self.file.is_none() && !self.gave_up {
            let shelved = create(path);
            self.is_shelved = shelved.is_ok();
            self.file = shelved.or_else(|_| tempfile::tempfile()).ok().map(|file| (file, 0));
        }
        if let Some((file, length)) = &mut self.file
            && file.write_all(&self.memory).is_ok()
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
        (self.gave_up, self.is_shelved) = (true, false);
        Ok(())
    }

    /// The bytes, and whether they are on the shelf. `shelve` asks for that even if they are few.
    pub fn finish(mut self, path: &Path, shelve: bool) -> io::Result<(Bytes, bool)> {
        if shelve || self.file.is_some() {
            self.spill(path)?;
        }
        Ok(match self.file {
            Some((file, _)) => (Bytes::File(Arc::new(file)), self.is_shelved),
            None => (Bytes::Memory(self.memory.into()), false),
        })
    }
}

fn create(path: &Path) -> io::Result<File> {
    disk::create_private_folder(path.parent().unwrap_or(path))?;
    File::options().read(true).write(true).create_new(true).open(path)
}
