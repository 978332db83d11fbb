//! How a file's view is kept in the cache between calls.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use lazyctx_files::{FileState, disk};
use lazyctx_reply::{OrLog, text};
use rustc_hash::FxHashSet;

use super::memory::Memory;
use super::{FILES, View, ViewMetadata};
use crate::text::{Bytes, CacheFolder};

/// The names of the values beside a view's files.
const METADATA: &str = "metadata";
const MEMORY: &str = "memory";
/// How many digits of a path's digest start the name of its folder.
const DIGITS: usize = 24;
/// A file that nobody has written to for this long is not a view in the making.
const ABANDONED: Duration = Duration::from_secs(600);

#[derive(Debug, Clone)]
pub struct ViewCache {
    pub folder: CacheFolder,
}

impl ViewCache {
    /// Servers that read a file differently have a folder each, and do not undo each other's work.
    pub fn new(views: &Path, source: &Path, is_rendered: bool, masks_fingerprint: &str) -> Self {
        let name = format!("{}-{}-{masks_fingerprint}", disk::path_digest(source, DIGITS), u8::from(is_rendered));
        Self { folder: CacheFolder::new(views.join(name), source) }
    }

    /// Those of the files of one view.
    pub(super) fn paths(&self, generation: u64) -> [PathBuf; 4] {
        FILES.map(|extension| self.folder.path.join(format!("{generation:x}.{extension}")))
    }

    /// The cached view, if it is undamaged and the source is the same or has only grown.
    pub(super) fn load(&self, decoding_key: u64, source: &Bytes, state: FileState) -> Option<View> {
        let metadata =
            self.folder.read::<ViewMetadata>(METADATA).filter(|cached| cached.decoding_key == decoding_key)?;
        self.open(metadata, source, state).or_log("opening a cached view")?
    }

    fn open(&self, metadata: ViewMetadata, source: &Bytes, state: FileState) -> io::Result<Option<View>> {
        let mut files: [Bytes; 4] = Default::default();
        for (index, path) in self.paths(metadata.generation).iter().enumerate() {
            if metadata.lengths[index] > 0 {
                files[index] = Bytes::of_view(disk::open_regular(path)?.0, metadata.lengths[index])?;
            }
        }
        let view = View { metadata, files };
        let ViewMetadata { source: earlier, consumed, source_fingerprint, content_fingerprint, .. } = view.metadata;
        let may_continue = earlier == state || (earlier.identity == state.identity && earlier.size < state.size);
        let is_usable = view.is_current(state) || (may_continue && source.fingerprint(consumed)? == source_fingerprint);
        Ok((is_usable && view.content_fingerprint()? == content_fingerprint).then_some(view))
    }

    /// Publishes a view whose files are in place, and drops the one that it replaces.
    pub(super) fn publish(&self, metadata: &ViewMetadata, memory: &Memory) -> io::Result<()> {
        let replaced = self.folder.read::<ViewMetadata>(METADATA).filter(|old| old.generation != metadata.generation);
        self.folder.write(MEMORY, &(metadata.generation, metadata.consumed, memory))?;
        self.folder.write(METADATA, metadata)?;
        if let Some(old) = replaced {
            self.discard(old.generation);
        }
        Ok(())
    }

    pub(super) fn discard(&self, generation: u64) {
        for path in self.paths(generation) {
            disk::remove(&path).or_log("removing an old view");
        }
    }

    /// What the renderer had in mind when it stopped, if it belongs to this state of the view.
    pub(super) fn memory(&self, metadata: &ViewMetadata) -> Option<Memory> {
        let (generation, consumed, memory): (u64, u64, Memory) = self.folder.read(MEMORY)?;
        ((generation, consumed) == (metadata.generation, metadata.consumed)).then_some(memory)
    }

    /// Removes every view of these files, and all views with another fingerprint of masks.
    pub fn drop_all(views: &Path, sources: &[PathBuf], masks_fingerprint: &str) -> io::Result<()> {
        let digests: FxHashSet<String> = sources.iter().map(|source| disk::path_digest(source, DIGITS)).collect();
        for folder in disk::entries(views) {
            let name = disk::name_of(&folder);
            if !name.ends_with(masks_fingerprint) || digests.contains(text::head(&name, DIGITS)) {
                disk::remove(&folder)?;
            }
        }
        Ok(())
    }

    /// Reads every view whole, and removes those that are not as they were written.
    pub fn drop_damaged(views: &Path) {
        for folder in disk::entries(views).filter_map(|path| CacheFolder::existing(&path)) {
            let Some(metadata) = folder.read::<ViewMetadata>(METADATA) else { continue };
            let cache = Self { folder };
            let files = cache.paths(metadata.generation).into_iter().zip(metadata.lengths).zip(metadata.checksums);
            let mut checks = files.filter_map(|((path, length), written)| {
                Some(checksum(&path, length).or_log("checking a view")? == written)
            });
            if checks.any(|is_intact| !is_intact) {
                disk::remove(&cache.folder.path).or_log("removing a damaged view");
            }
        }
    }

    /// Removes the views of files that are gone, and what killed processes left behind.
    pub fn sweep(views: &Path) {
        for path in disk::entries(views) {
            let mut in_use = Vec::new();
            if let Some(folder) = CacheFolder::existing(&path) {
                if folder.has_lost_its_file() {
                    disk::remove(&path).or_log("removing the view of a file that is gone");
                    continue;
                }
                if let Some(metadata) = folder.read::<ViewMetadata>(METADATA) {
                    in_use.extend(Self { folder }.paths(metadata.generation));
                }
            }
            for file in disk::entries(&path).filter(|file| !in_use.contains(file) && !CacheFolder::is_value(file)) {
                if disk::age_of(&file).is_some_and(|age| age > ABANDONED) {
                    disk::remove(&file).or_log("removing an abandoned view");
                }
            }
        }
    }
}

fn checksum(path: &Path, length: u64) -> io::Result<u32> {
    let mut input = flate2::CrcReader::new(io::Read::take(disk::open_regular(path)?.0, length));
    io::copy(&mut io::BufReader::with_capacity(1 << 18, &mut input), &mut io::sink())?;
    Ok(input.crc().sum())
}
