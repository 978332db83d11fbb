//! A server's process, and all that it starts. None of them outlives us.

use std::io::{self, Read};
use std::path::PathBuf;
use std::process::{ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use process_wrap::std::{ChildWrapper, CommandWrap};

use super::entries::Program;

/// Set for every server that we start, so that a lazyctx among them knows not to serve.
pub const MARK: &str = "LAZYCTX_UPSTREAM";
/// The token of our own HTTP server, which no server that we start is given.
pub const TOKEN: &str = "LAZYCTX_TOKEN";
/// How much of the end of a server's stderr is kept, to say why it failed.
const LAST_WORDS: usize = 2000;

type Child = Mutex<Box<dyn ChildWrapper>>;

static LIVE: Mutex<Vec<Weak<Child>>> = Mutex::new(Vec::new());

fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Process {
    child: Arc<Child>,
    stderr: Arc<Mutex<Vec<u8>>>,
}

impl Process {
    /// With `shares_stderr`, the server's log goes where ours does. Otherwise only its end is kept.
    pub fn start(program: &Program, shares_stderr: bool) -> io::Result<(Self, ChildStdin, ChildStdout)> {
        let mut command = Command::new(locate(program)?);
        command
            .env_remove(TOKEN)
            .args(&program.args)
            .envs(&program.env)
            .env(MARK, "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        command.stderr(if shares_stderr { Stdio::inherit() } else { Stdio::piped() });
        program.cwd.as_ref().inspect(|folder| _ = command.current_dir(folder));
        let mut command = CommandWrap::from(command);
        #[cfg(unix)]
        command.wrap(process_wrap::std::ProcessGroup::leader());
        #[cfg(windows)]
        command.wrap(process_wrap::std::JobObject);
        #[cfg(unix)]
        end_with_us();
        let mut child = command.spawn()?;
        let (pipes, stderr) = (child.stdin().take().zip(child.stdout().take()), child.stderr().take());
        let process = Self { child: Arc::new(Mutex::new(child)), stderr: Arc::default() };
        let mut live = lock(&LIVE);
        live.retain(|child| child.strong_count() > 0);
        live.push(Arc::downgrade(&process.child));
        if let Some(mut stderr) = stderr {
            let (kept, mut buffer) = (Arc::clone(&process.stderr), [0; 8192]);
            std::thread::Builder::new().name("upstream-stderr".into()).spawn(move || {
                while let Ok(count @ 1..) = stderr.read(&mut buffer) {
                    let mut kept = lock(&kept);
                    kept.extend(&buffer[..count]);
                    let excess = kept.len().saturating_sub(LAST_WORDS);
                    kept.drain(..excess);
                }
            })?;
        }
        let (stdin, stdout) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        Ok((process, stdin, stdout))
    }

    pub fn status(&self) -> Option<ExitStatus> {
        lock(&self.child).inner_mut().try_wait().ok().flatten()
    }

    /// The line of its stderr that most likely says why it failed, masked.
    pub fn last_words(&self) -> Option<String> {
        let stderr = String::from_utf8_lossy(&lock(&self.stderr)).into_owned();
        let stderr = crate::document::mask(&stderr);
        let mut lines = stderr.lines().map(str::trim).filter(|line| !line.is_empty()).rev();
        let telling = lines.clone().find(|line| line.to_lowercase().contains("error") && !line.starts_with("at "));
        telling.or_else(|| lines.next()).map(|line| crate::text::shorten(line, 240).into_owned())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let mut child = lock(&self.child);
        let _ = child.start_kill();
        let _ = child.inner_mut().wait();
    }
}

/// Gives every server `grace` to end by itself, asks it to, and then ends all that remains.
pub fn end_all(grace: Duration) {
    let live: Vec<Arc<Child>> = lock(&LIVE).iter().filter_map(Weak::upgrade).collect();
    let wait = |time: Duration| {
        let began = Instant::now();
        while began.elapsed() < time && live.iter().any(|child| matches!(lock(child).inner_mut().try_wait(), Ok(None)))
        {
            std::thread::sleep(Duration::from_millis(2));
        }
    };
    wait(grace / 2);
    #[cfg(unix)]
    live.iter().for_each(|child| drop(lock(child).signal(signal_hook::consts::SIGTERM)));
    wait(grace / 2);
    live.iter().for_each(|child| drop(lock(child).start_kill()));
}

/// Servers are in process groups of their own, so a signal that ends us would miss them.
#[cfg(unix)]
fn end_with_us() {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
    static WATCHING: std::sync::Once = std::sync::Once::new();
    WATCHING.call_once(|| {
        let Ok(mut signals) = signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGTERM]) else { return };
        std::thread::spawn(move || {
            for signal in signals.forever() {
                end_all(Duration::from_millis(200));
                let _ = signal_hook::low_level::emulate_default_handler(signal);
            }
        });
    });
}

fn locate(program: &Program) -> io::Result<PathBuf> {
    let folder = program.cwd.clone().map_or_else(std::env::current_dir, Ok)?;
    if !folder.is_dir() {
        return Err(io::Error::other(format!("its cwd {} is not a folder", folder.display())));
    }
    let path = program.env.get("PATH").map(Into::into).or_else(|| std::env::var_os("PATH")).unwrap_or_default();
    which::which_in(crate::config::expand_home(program.command.as_ref()), Some(&path), folder).map_err(|_| {
        let searched = if program.command.contains(['/', '\\']) {
            String::new()
        } else {
            format!(" in the PATH {}", path.display())
        };
        io::Error::new(
            io::ErrorKind::NotFound,
            format!("there is no program {}{searched}", crate::text::quoted(&program.command)),
        )
    })
}
