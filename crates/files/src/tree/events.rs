//! The system's file events, as hints of which files need a `stat`.
//!
//! Events arrive late. So before a listing we make a signal file in a folder of our own, and wait for its event:
//! those of earlier writes come before it.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use lazyctx_reply::OrLog;
use notify::{Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::{Condvar, Mutex, MutexGuard};
use rustc_hash::FxHashMap;

use super::changes::{Changes, Mark};
use super::rules;
use crate::{FileState, disk};

/// On Linux, a watch of a whole tree would be one for each folder, `node_modules` too. Elsewhere, it is one in all.
const WATCHES_EACH_FOLDER: bool = cfg!(target_os = "linux");
/// Windows gives each watch a queue of its own, so a folder's later events may be one turn behind a signal.
const SIGNALS: usize = if cfg!(windows) { 2 } else { 1 };
const MAX_WAIT: Duration = Duration::from_millis(250);
/// Under a storm of events, a new watch may never get its turn.
const MAX_WAIT_FOR_WATCH: Duration = Duration::from_secs(2);
/// After so many waits in a row that came to nothing, events are given up.
const MAX_FAILURES: u32 = 5;
/// A larger file may be written through a memory map, which gives no event. A `stat` costs little beside its size.
const MAX_WATCHED_BYTES: u64 = 1 << 20;
/// A file that was written within this time may still be open.
const MAY_BE_OPEN: Duration = Duration::from_secs(24 * 3600);

pub struct Events {
    signal_folder: PathBuf,
    source: Mutex<Source>,
    heard: Arc<Heard>,
}

#[derive(Default)]
struct Source {
    /// To the thread that has the watcher. That ends when this is dropped.
    requests: Option<mpsc::Sender<Request>>,
    /// The identity that each watched tree had, where one watch covers it.
    trees: FxHashMap<PathBuf, (u64, u64)>,
    max_watches: usize,
    failures: u32,
}

/// A folder to watch, and where to say how that went.
type Request = (PathBuf, RecursiveMode, mpsc::Sender<notify::Result<()>>);

/// What the watcher's thread shares with calls.
#[derive(Default)]
struct Heard {
    changes: Mutex<Changes>,
    latest_signal: AtomicU64,
    signalled: Condvar,
}

impl Heard {
    fn take(&self, event: notify::Result<Event>, signal_folder: &Path) {
        let mut changes = self.changes.lock();
        let Some(event) = event.or_log("watching files") else { return changes.end_all() };
        match event.paths.first().filter(|path| !event.need_rescan() && path.parent() == Some(signal_folder)) {
            None => changes.apply(&event),
            Some(signal) => {
                // Other servers signal in the same folder.
                let name = signal.file_name().unwrap_or_default().to_string_lossy();
                if let Some(number) = name.strip_prefix(signal_prefix()).and_then(|number| number.parse().ok()) {
                    self.latest_signal.fetch_max(number, Ordering::Relaxed);
                    self.signalled.notify_all();
                }
            }
        }
    }
}

/// The time tells apart processes that have one id, in containers that share a home.
fn signal_prefix() -> &'static str {
    static PREFIX: std::sync::OnceLock<String> = std::sync::OnceLock::new();
    PREFIX.get_or_init(|| format!("{}-{}-", std::process::id(), disk::now()))
}

impl Events {
    pub fn new(signal_folder: PathBuf) -> Self {
        Self { signal_folder, source: Mutex::default(), heard: Arc::default() }
    }

    pub fn changes(&self) -> MutexGuard<'_, Changes> {
        self.heard.changes.lock()
    }

    /// Waits until every earlier write shows as a change. If that fails, no folder's changes count as known.
    pub fn catch_up(&self) {
        let mut source = self.source.lock();
        if source.failures >= MAX_FAILURES {
            return;
        }
        let outcome = if source.requests.is_none() {
            self.start(&mut source).map_err(io::Error::other)
        } else {
            (0..SIGNALS).try_for_each(|_| self.signal()).map(|()| source.failures = 0)
        };
        if outcome.or_log("waiting for file events").is_none() {
            self.stop(&mut source);
        }
    }

    fn stop(&self, source: &mut Source) {
        *source = Source { failures: source.failures + 1, ..Source::default() };
        self.changes().end_all();
    }

    fn start(&self, source: &mut Source) -> notify::Result<()> {
        fs::create_dir_all(&self.signal_folder)?;
        let (heard, folder) = (Arc::clone(&self.heard), self.signal_folder.clone());
        // Closing a file is the only event of a write through a memory map.
        let config = Config::default()
            .with_event_kinds(EventKindMask::CORE | EventKindMask::ACCESS_CLOSE)
            .with_follow_symlinks(false);
        let mut watcher = RecommendedWatcher::new(move |event| heard.take(event, &folder), config)?;
        watcher.watch(&self.signal_folder, RecursiveMode::NonRecursive)?;
        let (requests, received) = mpsc::channel::<Request>();
        #[allow(
            clippy::disallowed_methods,
            reason = "`tasks` is built on this crate, and a panic here ends only the wait"
        )]
        std::thread::Builder::new().name("watches".into()).spawn(move || {
            for (folder, mode, answer) in received {
                // This fails only if the call has stopped waiting.
                let _ = answer.send(watcher.watch(&folder, mode));
            }
        })?;
        source.requests = Some(requests);
        source.max_watches = max_watches();
        Ok(())
    }

    fn signal(&self) -> io::Result<()> {
        static SENT: AtomicU64 = AtomicU64::new(0);
        let number = SENT.fetch_add(1, Ordering::Relaxed) + 1;
        let path = self.signal_folder.join(format!("{}{number}", signal_prefix()));
        fs::File::create(&path)?;
        let is_awaited = |_: &mut Changes| self.heard.latest_signal.load(Ordering::Relaxed) < number;
        let waited = self.heard.signalled.wait_while_for(&mut self.changes(), is_awaited, MAX_WAIT);
        fs::remove_file(&path)?;
        if waited.timed_out() { Err(io::ErrorKind::TimedOut.into()) } else { Ok(()) }
    }

    /// Begins to watch a folder of a root, before it is read. `None` where events cannot be trusted, or no watch is left.
    pub fn watch(&self, root: &Path, folder: &Path) -> Option<Mark> {
        let mut source = self.source.lock();
        let requests = source.requests.clone().filter(|_| self.is_local(folder))?;
        let (watched, mode) =
            if WATCHES_EACH_FOLDER { (folder, RecursiveMode::NonRecursive) } else { (root, RecursiveMode::Recursive) };
        // A watch follows its folder, and another may be at this path by now.
        if !WATCHES_EACH_FOLDER {
            let identity = FileState::read(root).ok()?.identity;
            if source.trees.insert(root.to_owned(), identity) != Some(identity) {
                self.changes().end(root);
            }
        }
        let mut changes = self.changes();
        let is_new = !changes.has(watched);
        if is_new && changes.count() >= source.max_watches {
            return None;
        }
        changes.begin(watched);
        let mark = changes.begin(folder);
        // The watcher takes this lock, and is about to be waited for.
        drop(changes);
        if is_new || WATCHES_EACH_FOLDER {
            let (answer, answered) = mpsc::channel();
            requests.send((watched.to_owned(), mode, answer)).or_log("asking for a watch");
            let Some(outcome) = answered.recv_timeout(MAX_WAIT_FOR_WATCH).or_log("waiting for a watch") else {
                self.stop(&mut source);
                return None;
            };
            outcome.inspect_err(|_| self.changes().end(watched)).or_log("watching a folder")?;
        }
        Some(mark)
    }

    /// On a network or FUSE folder, others write unseen.
    #[cfg(target_os = "linux")]
    fn is_local(&self, folder: &Path) -> bool {
        /// ext4, XFS, Btrfs, tmpfs, overlayfs, F2FS, ZFS and bcachefs.
        const LOCAL: [u32; 8] =
            [0xEF53, 0x5846_5342, 0x9123_683E, 0x0102_1994, 0x794C_7630, 0xF2F5_2010, 0x2FC1_2FC1, 0xCA45_1A4E];
        rustix::fs::statfs(folder).or_log("statfs").is_some_and(|system| LOCAL.contains(&(system.f_type as u32)))
    }

    /// Another volume may be a network's, where others write unseen, and its events may come after a signal.
    #[cfg(not(target_os = "linux"))]
    fn is_local(&self, folder: &Path) -> bool {
        let volume = |path: &Path| FileState::read(path).ok().map(|state| state.identity.0);
        volume(folder) == volume(&self.signal_folder)
    }
}

fn max_watches() -> usize {
    /// The user's editors and other servers share the limit on watches, so we use only this fraction (1/N) of it.
    const SHARE: usize = 8;
    if !WATCHES_EACH_FOLDER {
        return usize::MAX;
    }
    let limit = fs::read_to_string("/proc/sys/fs/inotify/max_user_watches").unwrap_or_default();
    limit.trim().parse().unwrap_or(8192) / SHARE
}

/// Whether a file has a hard link.
pub fn has_other_names(metadata: &Metadata) -> bool {
    #[cfg(unix)]
    let names = std::os::unix::fs::MetadataExt::nlink(metadata);
    #[cfg(not(unix))]
    let names = 1;
    metadata.is_file() && names > 1
}

/// `device` is that of the file's folder. A file on another was mounted there.
pub fn may_change_unseen(real: &Path, metadata: &Metadata, device: u64) -> bool {
    let state = FileState::at(real, metadata);
    let name = || real.file_name().unwrap_or_default().to_string_lossy();
    // macOS and Windows may report a write only once the file is closed.
    let may_be_open = || rules::is_log_name(&name()) || disk::elapsed_since(state.modified) < MAY_BE_OPEN;
    metadata.is_symlink()
        || has_other_names(metadata)
        || state.size > MAX_WATCHED_BYTES
        || state.identity.0 != device
        || (!cfg!(target_os = "linux") && may_be_open())
}
