//! When a piece of work must stop: at its time limit, or because nobody wants the answer.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// Long loops check this between blocks. Clones share the cancellation.
#[derive(Debug, Clone, Default)]
pub struct Deadline {
    at: Option<Instant>,
    cancelled: Arc<AtomicBool>,
}

impl Deadline {
    /// This deadline, brought forward to `limit` from now if that is sooner.
    pub fn within(&self, limit: Duration) -> Self {
        let at = [self.at, Instant::now().checked_add(limit)];
        Self { at: at.into_iter().flatten().min(), cancelled: Arc::clone(&self.cancelled) }
    }

    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::Relaxed)
    }

    pub fn has_passed(&self) -> bool {
        self.is_cancelled() || self.at.is_some_and(|at| Instant::now() >= at)
    }
}
