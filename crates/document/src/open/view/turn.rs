//! Calls that want the same view at once take turns, so that the first makes it and the others find it in the cache.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use lazyctx_reply::Deadline;

/// How soon a waiting call sees that it was cancelled.
const LOOK_AGAIN: Duration = Duration::from_millis(50);

/// The folders of the views that are being made.
static TAKEN: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
static ENDED: Condvar = Condvar::new();

pub struct Turn {
    folder: PathBuf,
    pub has_waited: bool,
}

impl Turn {
    pub fn take(folder: &Path, deadline: &Deadline) -> io::Result<Self> {
        let mut taken = TAKEN.lock().unwrap_or_else(PoisonError::into_inner);
        let mut has_waited = false;
        while taken.iter().any(|other| other == folder) {
            if deadline.has_passed() {
                return Err(io::ErrorKind::Interrupted.into());
            }
            taken = ENDED.wait_timeout(taken, LOOK_AGAIN).unwrap_or_else(PoisonError::into_inner).0;
            has_waited = true;
        }
        taken.push(folder.to_owned());
        Ok(Self { folder: folder.to_owned(), has_waited })
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        TAKEN.lock().unwrap_or_else(PoisonError::into_inner).retain(|other| *other != self.folder);
        ENDED.notify_all();
    }
}
