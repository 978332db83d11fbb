//! File operations whose details differ by platform or matter for safety.

use std::fs::{self, File, Metadata, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use lazyctx_reply::OrLog;
use serde::{Deserialize, Serialize};

pub const DAY: Duration = Duration::from_secs(24 * 3600);
const SECOND: i64 = 1_000_000_000;
/// Longer than the resolution of file times, on file systems that record fractions of a second.
pub const TICK: Duration = Duration::from_millis(25);
/// How long a rename waits for another program to let go of the file.
const RENAME_TIMEOUT: Duration = Duration::from_secs(2);

/// What a `stat` says about a file's identity and content. Times are in nanoseconds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileState {
    pub identity: (u64, u64),
    pub size: u64,
    pub modified: i64,
    pub changed: i64,
}

impl FileState {
    /// Of the file at `path`, whose metadata was just read.
    #[cfg(unix)]
    pub fn at(_path: &Path, metadata: &Metadata) -> Self {
        Self::from_metadata(metadata)
    }

    /// A folder's listing has old sizes and times for a file that a writer holds open, and has no identities.
    /// So open the file itself, without read access, which neither waits on a writer nor starts a download.
    #[cfg(windows)]
    pub fn at(path: &Path, metadata: &Metadata) -> Self {
        use std::os::windows::fs::OpenOptionsExt;
        /// Without it, a folder does not open.
        const FILE_FLAG_BACKUP_SEMANTICS: u32 = 0x0200_0000;
        let file = OpenOptions::new().access_mode(0).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path);
        file.and_then(|file| Ok(Self::of(&file, &file.metadata()?))).unwrap_or_else(|_| Self::from_metadata(metadata))
    }

    /// Of a file that is open.
    #[cfg(unix)]
    pub fn of(_file: &File, metadata: &Metadata) -> Self {
        Self::from_metadata(metadata)
    }

    /// The time of creation is no identity here: a rotated log's successor inherits it.
    #[cfg(windows)]
    pub fn of(file: &File, metadata: &Metadata) -> Self {
        let found = winapi_util::file::information(file);
        let identity = found.map(|found| (found.volume_serial_number(), found.file_index())).unwrap_or_default();
        Self { identity, ..Self::from_metadata(metadata) }
    }

    /// Of whatever is at `path` now.
    pub fn read(path: &Path) -> io::Result<Self> {
        Ok(Self::at(path, &path.metadata()?))
    }

    #[cfg(unix)]
    fn from_metadata(metadata: &Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        Self {
            identity: (metadata.dev(), metadata.ino()),
            size: metadata.len(),
            modified: metadata.mtime().saturating_mul(SECOND).saturating_add(metadata.mtime_nsec()),
            changed: metadata.ctime().saturating_mul(SECOND).saturating_add(metadata.ctime_nsec()),
        }
    }

    #[cfg(windows)]
    fn from_metadata(metadata: &Metadata) -> Self {
        let modified = metadata.modified().map_or(0, nanoseconds);
        Self { identity: (0, 0), size: metadata.len(), modified, changed: modified }
    }

    /// Whether any write after `time` is sure to change this state. A write in the same tick of the
    /// file system's clock would not, and where times have no fractions a tick is up to two seconds.
    pub fn was_settled(&self, time: i64) -> bool {
        let tick = if self.changed % SECOND == 0 { Duration::from_secs(2) } else { TICK };
        Duration::from_nanos(time.abs_diff(self.changed)) >= tick
    }
}

/// The present, in the unit of [`FileState`].
pub fn now() -> i64 {
    nanoseconds(SystemTime::now())
}

/// How far a time from [`now`] is from the present, in either direction, since the clock may be set back.
pub fn elapsed_since(time: i64) -> Duration {
    Duration::from_nanos(now().abs_diff(time))
}

fn nanoseconds(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |age| i64::try_from(age.as_nanos()).unwrap_or(i64::MAX))
}

/// Opens a regular file without following a final link, and without waiting on a pipe.
pub fn open_regular(path: &Path) -> io::Result<(File, FileState)> {
    let mut options = OpenOptions::new();
    options.read(true);
    #[cfg(unix)]
    {
        use rustix::fs::OFlags;
        let flags = (OFlags::NONBLOCK | OFlags::NOFOLLOW).bits().cast_signed();
        std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, flags);
    }
    let file = options.open(path)?;
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let state = FileState::of(&file, &metadata);
    Ok((file, state))
}

/// The absolute path with no links in it. It must exist.
pub fn canonical(path: impl AsRef<Path>) -> io::Result<PathBuf> {
    let real = fs::canonicalize(path)?;
    Ok(if cfg!(windows) { without_verbatim_prefix(&real).unwrap_or(real) } else { real })
}

/// A Windows path without its `\\?\`, however long, so that it compares with its root. The standard library puts that
/// back where it is needed. `None` for a name that means something else without it, such as `nul` or `end.`.
fn without_verbatim_prefix(real: &Path) -> Option<PathBuf> {
    let rest = real.to_str()?.strip_prefix(r"\\?\")?;
    let plain =
        PathBuf::from(rest.strip_prefix(r"UNC\").map_or_else(|| rest.to_owned(), |share| format!(r"\\{share}")));
    (std::path::absolute(&plain).ok()? == plain).then_some(plain)
}

/// Whether iCloud, OneDrive or the like keeps the content, so that reading it would start a download.
pub(crate) fn is_only_in_the_cloud(name: &str, metadata: &Metadata) -> bool {
    // SF_DATALESS.
    #[cfg(target_os = "macos")]
    let is_marked = std::os::macos::fs::MetadataExt::st_flags(metadata) & 0x4000_0000 != 0;
    // FILE_ATTRIBUTE_RECALL_ON_DATA_ACCESS and FILE_ATTRIBUTE_OFFLINE.
    #[cfg(windows)]
    let is_marked = std::os::windows::fs::MetadataExt::file_attributes(metadata) & (0x40_0000 | 0x1000) != 0;
    #[cfg(not(any(target_os = "macos", windows)))]
    let is_marked = false;
    // Before macOS 14, iCloud left a small file with such a name instead.
    metadata.is_file() && (is_marked || (name.starts_with('.') && name.ends_with(".icloud")))
}

/// Fills `buffer` from `offset` on. It returns less only at the end of the file.
pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    let mut filled = 0;
    while filled < buffer.len() {
        let part = &mut buffer[filled..];
        let at = offset + filled as u64;
        #[cfg(unix)]
        let read = std::os::unix::fs::FileExt::read_at(file, part, at);
        #[cfg(windows)]
        let read = std::os::windows::fs::FileExt::seek_read(file, part, at);
        match read {
            Ok(0) => break,
            Ok(count) => filled += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(filled)
}

/// A whole file. `None` if there is no such file.
pub fn read_if_present(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(error) if is_absent(&error) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Whether an error says that there is nothing at a path.
pub fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

/// Creates a folder and its parents, for the owner alone.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Replaces `path` in one step, and syncs it: after a crash it is whole or as it was before.
/// The bytes pass through `scratch`, a folder on the same disk that nobody lists.
pub fn write_durably(path: &Path, bytes: &[u8], scratch: &Path) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    create_private_folder(scratch)?;
    let mut file = tempfile::NamedTempFile::new_in(scratch)?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    let new_folders = folder.ancestors().take_while(|path| !path.exists()).count();
    create_private_folder(folder)?;
    replace(path, file)?;
    if cfg!(unix) {
        for folder in folder.ancestors().take(new_folders + 1) {
            File::open(folder)?.sync_all()?;
        }
    }
    Ok(())
}

/// Replaces `path` with a new file, atomically.
pub fn replace(path: &Path, new: tempfile::NamedTempFile) -> io::Result<()> {
    // Unlike tempfile's own, this rename works on Windows while readers have the old file open.
    let (_, temporary) = new.keep()?;
    let began = Instant::now();
    loop {
        match fs::rename(&temporary, path) {
            Ok(()) => return Ok(()),
            Err(error) if is_held_open(&error) && began.elapsed() < RENAME_TIMEOUT => std::thread::sleep(TICK),
            Err(error) => {
                fs::remove_file(&temporary).or_log("removing a temporary file");
                return Err(error);
            }
        }
    }
}

/// Whether Windows refuses because another program, such as a virus scanner, may have the file open.
pub(crate) fn is_held_open(error: &io::Error) -> bool {
    const ACCESS_DENIED: i32 = 5;
    const SHARING_VIOLATION: i32 = 32;
    cfg!(windows) && matches!(error.raw_os_error(), Some(ACCESS_DENIED | SHARING_VIOLATION))
}

/// Waits, using no CPU, for an exclusive lock. It ends when the file is dropped or its holder dies.
pub fn lock(path: &Path) -> io::Result<File> {
    let file = open_to_append(path)?;
    file.lock()?;
    Ok(file)
}

/// Like [`lock`], but gives up after `limit`, since the holder may be suspended.
pub fn lock_within(path: &Path, limit: Duration) -> io::Result<File> {
    let file = open_to_append(path)?;
    let began = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) if began.elapsed() < limit => std::thread::sleep(Duration::from_millis(1)),
            Err(TryLockError::WouldBlock) => {
                return Err(io::Error::new(io::ErrorKind::TimedOut, "another lazyctx is in the middle of a write"));
            }
        }
    }
}

/// The same lock, if nobody has it.
pub fn try_lock(path: &Path) -> Option<File> {
    open_to_append(path).or_log("opening a lock").filter(|file| file.try_lock().is_ok())
}

/// Whether a living process has this lock.
pub fn is_locked(path: &Path) -> bool {
    File::open(path).is_ok_and(|lock| lock.try_lock_shared().is_err())
}

/// Creates the file and its folders if need be, for the owner alone.
pub fn open_to_append(path: &Path) -> io::Result<File> {
    create_private_folder(path.parent().unwrap_or(path))?;
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).append(true).read(true).open(path)
}

/// What is in a folder; nothing if it cannot be read.
pub fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = match fs::read_dir(folder) {
        Err(error) if is_absent(&error) => None,
        entries => entries.or_log("listing a folder"),
    };
    entries.into_iter().flatten().filter_map(|entry| Some(entry.or_log("listing a folder")?.path()))
}

/// The last part of a path.
pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The bytes in a file, or in all the files under a folder.
pub fn size_of(path: &Path) -> u64 {
    // What is absent or unreadable counts as nothing.
    let found = walkdir::WalkDir::new(path).into_iter().flatten().filter_map(|entry| entry.metadata().ok());
    found.filter(|metadata| metadata.is_file()).map(|metadata| metadata.len()).sum()
}

/// The time since it was last written.
pub fn age_of(path: &Path) -> Option<Duration> {
    Some(path.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default())
}

/// Removes a file or a whole folder, if it is there.
pub fn remove(path: &Path) -> io::Result<()> {
    match if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) } {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => Ok(()),
    }
}

/// Lower-case hexadecimal of the SHA-256 of `bytes`, cut to `digits`. Stable across releases.
pub fn digest(bytes: &[u8], digits: usize) -> String {
    use sha2::{Digest, Sha256};
    let mut hex = hex(&Sha256::digest(bytes));
    hex.truncate(digits);
    hex
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// [`digest`] of a path.
pub fn path_digest(path: &Path, digits: usize) -> String {
    digest(path.as_os_str().as_encoded_bytes(), digits)
}
