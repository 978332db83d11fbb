//! Which signals lazyctx may handle. A handler is for the whole process, so only the binary installs any.

/// Whose the process's signals are.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Signals {
    /// lazyctx is a library in somebody else's program.
    #[default]
    TheirOwn,
    Ours,
}

#[cfg(unix)]
impl Signals {
    /// Those of `wanted` that may be given a handler. One that our caller ignores, as under `nohup`, stays ignored.
    pub fn available(self, wanted: &[i32]) -> Vec<i32> {
        if self == Self::TheirOwn {
            return Vec::new();
        }
        let ignored = ignored_bits();
        let is_ignored = |signal: i32| match ignored {
            Some(bits) => bits >> (signal - 1) & 1 == 1,
            None => is_ignored_by_a_child(signal),
        };
        wanted.iter().copied().filter(|signal| !is_ignored(*signal)).collect()
    }
}

/// Linux tells, a bit for each signal.
#[cfg(unix)]
fn ignored_bits() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let bits = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?;
    u64::from_str_radix(bits.trim(), 16).ok()
}

/// Elsewhere, asking takes unsafe code. But a child inherits what is ignored, so one that survives the signal tells.
/// It must be one that ends a process.
#[cfg(unix)]
fn is_ignored_by_a_child(signal: i32) -> bool {
    let mut shell = std::process::Command::new("/bin/sh");
    shell.args(["-c", &format!("ulimit -c 0; kill -{signal} $$")]);
    shell.output().is_ok_and(|output| output.status.success())
}

#[cfg(all(test, unix))]
mod tests {
    use signal_hook::consts::SIGTERM;

    use super::*;

    #[test]
    fn only_the_binary_may_handle_a_signal() {
        assert_eq!(Signals::Ours.available(&[SIGTERM]), [SIGTERM]);
        assert!(Signals::TheirOwn.available(&[SIGTERM]).is_empty());
        assert!(!is_ignored_by_a_child(SIGTERM));
    }
}
