//! Gives freed memory back to the system. The GNU C library keeps it otherwise, and a server mostly sits idle.

use std::sync::{LazyLock, mpsc};
use std::time::Duration;

use super::tasks;

pub const IDLE_AFTER: Duration = Duration::from_secs(2);

/// Call this when some work ends. Memory is released once there has been no call for a while.
pub fn release_when_idle() {
    static ENDINGS: LazyLock<mpsc::SyncSender<()>> = LazyLock::new(|| {
        let (sender, endings) = mpsc::sync_channel(1);
        tasks::spawn_or_log("memory", move || {
            while endings.recv().is_ok() {
                while endings.recv_timeout(IDLE_AFTER).is_ok() {}
                release();
            }
        });
        sender
    });
    // If the channel is full, the thread is about to wake anyway.
    let _ = ENDINGS.try_send(());
}

/// Releases it at once, as between the steps of long work.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub fn release() {
    #[allow(unsafe_code, reason = "it takes no pointer, and may be called from any thread at any time")]
    unsafe extern "C" {
        safe fn malloc_trim(spare: usize) -> std::ffi::c_int;
    }
    malloc_trim(0);
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn release() {}
