//! Work that may loop, fill memory or overflow its stack runs in a child: this program again, with limits and no environment.
//!
//! The child reads stdin, writes its result to stdout, and ends with a report as one line of JSON on stderr.

use std::fs::File;
use std::io::{self, BufRead, Read, Write};
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use lazyctx_reply::{Deadline, OrLog};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::children;

const MAX_MEMORY: u64 = 2 << 30;
/// It ends a child whose parent was killed.
const MAX_SECONDS: u64 = 600;
const MAX_REPORT_BYTES: u64 = 8_000_000;

pub enum Input<'a> {
    /// The child can seek in it.
    File(File),
    Stream(Box<dyn BufRead + Send + 'a>),
}

pub enum Ending<R> {
    Reported(R),
    OutOfTime,
    /// It ran out of memory or stack, or panicked.
    Crashed,
}

/// The status of a child that stops itself. On Windows, 1 is that of one which another program ended.
pub const GAVE_UP: i32 = 3;

/// Runs a hidden subcommand. `take` reads what it writes, and may stop early. A child that another program ends, as when
/// the machine is short of memory, is an error, since that says nothing of its input.
pub fn run<R: DeserializeOwned>(
    arguments: &[&str],
    input: Input,
    deadline: &Deadline,
    take: impl FnOnce(ChildStdout),
) -> io::Result<Ending<R>> {
    let mut command = Command::new(children::own_program()?);
    command.args(arguments).env_clear().stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // Windows' own libraries need this one.
    command.envs(std::env::var_os("SystemRoot").filter(|_| cfg!(windows)).map(|folder| ("SystemRoot", folder)));
    let stream = match input {
        Input::File(file) => {
            command.stdin(file);
            None
        }
        Input::Stream(stream) => Some(stream),
    };
    let mut child = command.spawn()?;
    let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let (status, report) = std::thread::scope(|scope| {
        // The copy fails if the child stops reading early, which it may.
        scope.spawn(move || stdin.zip(stream).map(|(mut stdin, mut stream)| io::copy(&mut stream, &mut stdin)));
        let report = scope.spawn(|| {
            let mut report = Vec::new();
            if let Some(pipe) = stderr {
                pipe.take(MAX_REPORT_BYTES).read_to_end(&mut report).or_log("reading a worker's report");
            }
            report
        });
        let status = scope.spawn(|| wait_or_kill(&mut child, deadline));
        if let Some(stdout) = stdout {
            take(stdout);
        }
        (status.join().unwrap_or_default(), report.join().unwrap_or_default())
    });
    // The work may have written to stderr before the report.
    let report = String::from_utf8_lossy(&report).lines().last().and_then(|line| serde_json::from_str(line).ok());
    match (status, report) {
        (None, _) => Ok(Ending::OutOfTime),
        (Some(_), Some(report)) => Ok(Ending::Reported(report)),
        (Some(status), None) if was_killed(status) => {
            Err(io::Error::other("another program ended the process that was reading it"))
        }
        (Some(_), None) => Ok(Ending::Crashed),
    }
}

#[cfg(unix)]
fn was_killed(status: ExitStatus) -> bool {
    use rustix::process::Signal;
    let signal = std::os::unix::process::ExitStatusExt::signal(&status);
    [Signal::KILL, Signal::TERM, Signal::INT, Signal::HUP].iter().any(|sent| signal == Some(sent.as_raw()))
}

#[cfg(windows)]
fn was_killed(status: ExitStatus) -> bool {
    status.code() == Some(1)
}

/// Its status, if it ended before the deadline.
fn wait_or_kill(child: &mut Child, deadline: &Deadline) -> Option<ExitStatus> {
    while matches!(child.try_wait(), Ok(None)) && !deadline.has_passed() {
        std::thread::sleep(Duration::from_millis(1));
    }
    let status = child.try_wait().or_log("asking after a worker").flatten();
    child.kill().and_then(|()| child.wait()).or_log("ending a worker");
    status
}

/// The child's side: does the work within its limits, and reports.
pub fn serve<R: Serialize>(work: impl FnOnce() -> R) {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, setrlimit};
        for (resource, limit) in [(Resource::Data, MAX_MEMORY), (Resource::Cpu, MAX_SECONDS), (Resource::Core, 0)] {
            setrlimit(resource, Rlimit { current: Some(limit), maximum: Some(limit) }).or_log("setting a limit");
        }
    }
    #[cfg(not(target_os = "linux"))]
    super::tasks::spawn_or_log("limits", watch_limits);
    report(work());
}

fn report(report: impl Serialize) {
    // This fails only if the parent has gone.
    let _ = writeln!(io::stderr(), "\n{}", serde_json::json!(report));
}

/// How long this child has worked since `began`. Time in which a busy machine hardly ran it counts for less.
pub fn time_worked(began: Instant) -> Duration {
    processor_time().map_or(began.elapsed(), |used| began.elapsed().min(2 * used))
}

/// Ends the child with this report once it has worked for so long.
pub fn give_up_after(limit: Duration, reason: impl Serialize + Send + 'static) {
    let began = Instant::now();
    super::tasks::spawn_or_log("time-limit", move || {
        while let Some(left) = limit.checked_sub(time_worked(began)) {
            std::thread::sleep(left.max(limit / 100));
        }
        report(reason);
        std::process::exit(GAVE_UP);
    });
}

#[cfg(unix)]
fn processor_time() -> Option<Duration> {
    rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime).try_into().ok()
}

#[cfg(not(unix))]
fn processor_time() -> Option<Duration> {
    None
}

/// Windows has no such limits, and macOS does not hold a process to the one on memory.
#[cfg(not(target_os = "linux"))]
fn watch_limits() {
    let began = Instant::now();
    while began.elapsed().as_secs() < MAX_SECONDS && memory_used() as u64 <= MAX_MEMORY {
        std::thread::sleep(Duration::from_millis(10));
    }
    std::process::exit(GAVE_UP);
}

#[cfg(not(target_os = "linux"))]
fn memory_used() -> usize {
    let Some(stats) = memory_stats::memory_stats() else { return 0 };
    // Windows reports committed memory as virtual. On macOS that figure includes every mapped library.
    if cfg!(windows) { stats.virtual_mem.max(stats.physical_mem) } else { stats.physical_mem }
}

/// The child's stdin, where that is [`Input::File`].
pub fn input_file() -> io::Result<File> {
    crate::terminal::duplicate(io::stdin())
}
