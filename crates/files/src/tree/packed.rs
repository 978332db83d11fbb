//! Files inside other files: a zip's entries, and a mail's attachments. This crate is told how each kind is packed.

use std::collections::VecDeque;
use std::fs;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{File, FoundFile, HIDING_FILES, names};
use crate::{FileState, disk};

/// How many containers that are inside others stay unpacked, in files that have no name.
const MAX_UNPACKED: usize = 4;

/// A kind of file that holds others.
pub struct Packing {
    /// The file is a document as well, as a mail is. Otherwise it is only a folder.
    pub is_document: bool,
    /// In lower case, with their dots.
    pub endings: &'static [&'static str],
    /// Whether a file with another name is of this kind. It is asked only when a path leads into the file.
    pub recognises: fn(&File) -> bool,
    /// An error of the kind `Unsupported` says why it cannot be read, in words that follow its name.
    pub list: fn(&File) -> io::Result<Vec<Member>>,
    pub read: fn(&File, &Member) -> io::Result<Box<dyn Read>>,
}

/// One file, as its container lists it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Member {
    /// Its path in the container, with `/` between the parts.
    pub name: String,
    pub size: u64,
    /// In seconds.
    pub modified: Option<i64>,
    /// Who sent the mail that it is attached to. Empty for any other.
    pub sender: String,
    /// Where its bytes are, in terms that only its packing knows.
    pub place: [u64; 4],
    /// Why it cannot be read.
    pub refusal: Option<String>,
}

pub(super) struct Container {
    pub file: File,
    pub packing: &'static Packing,
    /// By name. No two have the same, and none leads out of the container.
    pub members: Vec<Member>,
}

/// A member of a container, by its index.
pub(super) type Packed = (Arc<Container>, usize);

impl Container {
    pub fn find(&self, name: &str) -> Option<usize> {
        self.members.binary_search_by(|member| member.name.as_str().cmp(name)).ok()
    }

    /// The path that a member would have on disk if its container were a folder. Nothing is there.
    pub fn real_of(&self, name: &str) -> PathBuf {
        // Joining would let a part such as `C:` replace the whole.
        let mut real = self.file.real.clone().into_os_string();
        real.push(format!("/{name}").replace('/', std::path::MAIN_SEPARATOR_STR));
        real.into()
    }

    pub fn path_of(&self, name: &str) -> String {
        name.split('/').fold(self.file.path.clone(), |path, part| names::child(&path, &names::escape(part.as_ref())))
    }

    pub fn member(self: &Arc<Self>, index: usize) -> File {
        let (member, outer) = (&self.members[index], self.file.state);
        // Any change to the container makes each member another file.
        let version = xxh3_64(format!("{outer:?} {}", member.name).as_bytes());
        let modified = member.modified.map_or(outer.modified, |seconds| seconds.saturating_mul(1_000_000_000));
        File(Arc::new(FoundFile {
            path: self.path_of(&member.name),
            real: self.real_of(&member.name),
            state: FileState { identity: (outer.identity.0, version), size: member.size, modified, ..outer },
            mount: Arc::clone(&self.file.mount),
            linked: self.file.linked,
            cached_column: AtomicU64::new(0),
            cached_number: AtomicU64::new(0),
            packed: Some((Arc::clone(self), index)),
        }))
    }
}

impl File {
    pub fn is_packed(&self) -> bool {
        self.packed.is_some()
    }

    /// The zips and mails that it is in, the nearest first.
    pub fn containers(&self) -> impl Iterator<Item = (&Self, &'static Packing)> {
        self.places().map(|(container, _)| (&container.file, container.packing))
    }

    /// Each of those, with the number of its member that is this file or holds it.
    fn places(&self) -> impl Iterator<Item = &(Arc<Container>, usize)> {
        std::iter::successors(self.packed.as_ref(), |(container, _)| container.file.packed.as_ref())
    }

    /// Who sent the nearest mail that it is in.
    pub fn sender(&self) -> Option<&str> {
        self.places()
            .map(|(container, index)| container.members[*index].sender.as_str())
            .find(|sender| !sender.is_empty())
    }

    /// Its bytes, from the start. This is much cheaper than [`File::open`] for the start of a packed file.
    pub fn stream(&self) -> io::Result<Box<dyn Read>> {
        let Some((container, index)) = &self.packed else { return Ok(Box::new(self.open()?.0)) };
        let member = &container.members[*index];
        if let Some(refusal) = &member.refusal {
            return Err(io::Error::new(io::ErrorKind::Unsupported, refusal.clone()));
        }
        Ok(Box::new((container.packing.read)(&container.file, member)?.take(member.size)))
    }

    /// A copy of its bytes in a file that has no name, and goes when it is closed.
    pub(super) fn unpacked(&self) -> io::Result<fs::File> {
        let mut copy = tempfile::tempfile()?;
        io::copy(&mut self.stream()?, &mut copy)?;
        copy.rewind()?;
        Ok(copy)
    }

    /// For reading a container. It fails if the file is no longer as it was listed, since its members may have moved.
    pub fn seekable(&self) -> io::Result<Seekable> {
        static UNPACKED: Mutex<VecDeque<(FileState, Arc<fs::File>)>> = Mutex::new(VecDeque::new());
        let size = self.state.size;
        if !self.is_packed() {
            let (file, state) = self.open()?;
            if state != self.state {
                return Err(io::Error::other("it changed during this call"));
            }
            return Ok(Seekable { file: Arc::new(file), at: 0, size });
        }
        let known = UNPACKED.lock().iter().find(|(state, _)| *state == self.state).map(|(_, file)| Arc::clone(file));
        if let Some(file) = known {
            return Ok(Seekable { file, at: 0, size });
        }
        let file = Arc::new(self.unpacked()?);
        let mut unpacked = UNPACKED.lock();
        unpacked.truncate(MAX_UNPACKED - 1);
        unpacked.push_front((self.state, Arc::clone(&file)));
        Ok(Seekable { file, at: 0, size })
    }

    /// Another file of the same mount or container, by its real path, unless that is hidden from models.
    pub fn neighbour(&self, real: &Path) -> io::Result<Self> {
        let found = match &self.packed {
            Some((container, _)) => {
                let hides = |member: &Member| HIDING_FILES.contains(&names::last_part(&member.name));
                let inside =
                    real.strip_prefix(&container.file.real).ok().filter(|_| !container.members.iter().any(hides));
                inside.and_then(|inside| container.find(&names::join("", inside))).map(|index| container.member(index))
            }
            None => {
                let real = disk::canonical(real)?;
                let path = real.strip_prefix(&self.mount.real).map(|inside| names::join(&self.mount.path, inside));
                let metadata = real.metadata()?;
                path.ok().map(|path| Self::new(path, real, &metadata, &self.mount, false))
            }
        };
        found.filter(|file| self.mount.rule_hiding(&file.real, false).is_none()).ok_or(io::ErrorKind::NotFound.into())
    }
}

/// An open file with a position of its own, so that many threads can read one.
pub struct Seekable {
    file: Arc<fs::File>,
    at: u64,
    size: u64,
}

impl Read for Seekable {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = disk::read_at(&self.file, buffer, self.at)?;
        self.at += count as u64;
        Ok(count)
    }
}

impl Seek for Seekable {
    fn seek(&mut self, to: io::SeekFrom) -> io::Result<u64> {
        let at = match to {
            io::SeekFrom::Start(at) => Some(at),
            io::SeekFrom::End(offset) => self.size.checked_add_signed(offset),
            io::SeekFrom::Current(offset) => self.at.checked_add_signed(offset),
        };
        self.at = at.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.at)
    }
}

/// Gives each name the form that [`Container`] needs. A second `a.txt` becomes `(2)/a.txt`, so that rules about names still hold for it.
#[derive(Default)]
pub struct UniqueNames(rustc_hash::FxHashMap<String, usize>);

impl UniqueNames {
    pub fn add(&mut self, name: &str) -> String {
        let parts: Vec<&str> = name.split(['/', '\\']).filter(|part| !matches!(*part, "" | "." | "..")).collect();
        let name = if parts.is_empty() { "unnamed".to_owned() } else { names::composed(&parts.join("/")).into_owned() };
        let uses = self.0.entry(name.clone()).or_default();
        *uses += 1;
        let uses = *uses;
        if uses == 1 { name } else { self.add(&format!("({uses})/{name}")) }
    }

    /// The name that was given, if `unique` may have been made from another.
    pub(super) fn original(unique: &str) -> Option<String> {
        let is_added = |part: &&str| {
            part.strip_prefix('(')
                .and_then(|part| part.strip_suffix(')'))
                .is_some_and(|uses| uses.parse::<u32>().is_ok())
        };
        let parts = unique.split('/');
        parts
            .clone()
            .any(|part| is_added(&part))
            .then(|| parts.filter(|part| !is_added(part)).collect::<Vec<_>>().join("/"))
    }
}
