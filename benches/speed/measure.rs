//! Timing calls and commands, and the table that the figures go in.

use std::io::Write;
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::{Sandbox, Server};

/// Each row's name, and its figure at each size.
#[derive(Default)]
pub struct Table(Vec<(String, Vec<String>)>);

impl Table {
    pub fn add(&mut self, name: &str, figure: impl ToString) {
        let _ = writeln!(std::io::stderr(), "{name}: {}", figure.to_string());
        match self.0.iter_mut().find(|(known, _)| known == name) {
            Some((_, figures)) => figures.push(figure.to_string()),
            None => self.0.push((name.to_owned(), vec![figure.to_string()])),
        }
    }

    pub fn print(&self) -> std::io::Result<()> {
        writeln!(std::io::stdout(), "| Work | Usual size | Ten times that |\n|---|---|---|")?;
        self.0
            .iter()
            .try_for_each(|(name, figures)| writeln!(std::io::stdout(), "| {name} | {} |", figures.join(" | ")))
    }
}

/// Asks each pattern once, of lazyctx and of ripgrep, and checks that they agree.
pub fn compare(sandbox: &Sandbox, server: &mut Server, patterns: &[String]) -> String {
    let mut ours = Vec::new();
    let mut ratios = Vec::new();
    for pattern in patterns {
        let mut theirs = None;
        let mut found = 0;
        let their_seconds =
            timed(|| theirs = sandbox.program("rg").args(["-n", "--no-ignore", "-e", pattern, "docs"]).output().ok());
        let seconds = timed(|| found = server.grep(pattern).len());
        assert!(found > 0, "nothing found for {pattern}");
        ours.push(seconds);
        if let Some(theirs) = theirs {
            assert_eq!(found, String::from_utf8_lossy(&theirs.stdout).lines().count(), "{pattern}");
            ratios.push(their_seconds / seconds);
        }
    }
    let beside = if ratios.is_empty() { String::new() } else { format!(" ({:.1}× ripgrep)", median(ratios)) };
    duration(median(ours)) + &beside
}

/// The median time of some calls, each of whose replies must have `expected`.
pub fn time_calls(server: &mut Server, tool: &str, calls: impl IntoIterator<Item = Value>, expected: &str) -> String {
    let time = |arguments: Value| timed(|| assert!(server.call(tool, arguments).contains(expected)));
    duration(median(calls.into_iter().map(time).collect()))
}

/// Seconds and peak MiB of `lazyctx index`.
pub fn index(sandbox: &Sandbox) -> std::io::Result<(f64, f64)> {
    watch(sandbox, &["index", "--root", "docs"])
}

pub fn watch(sandbox: &Sandbox, arguments: &[&str]) -> std::io::Result<(f64, f64)> {
    let began = Instant::now();
    let mut peak = f64::NAN;
    let mut child = sandbox.command(arguments).stdout(Stdio::null()).spawn()?;
    while child.try_wait()?.is_none() {
        peak = peak.max(memory(child.id(), "VmHWM"));
        std::thread::sleep(Duration::from_millis(10));
    }
    assert!(child.wait()?.success());
    Ok((began.elapsed().as_secs_f64(), peak))
}

pub fn memory(process: u32, field: &str) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    let kilobytes = status
        .lines()
        .find(|line| line.starts_with(field))
        .and_then(|line| line.split_whitespace().nth(1)?.parse().ok());
    kilobytes.unwrap_or(f64::NAN) / 1024.0
}

pub fn cpu_seconds(process: u32) -> f64 {
    let Ok(threads) = std::fs::read_dir(format!("/proc/{process}/task")) else { return f64::NAN };
    let run_time = |thread: std::fs::DirEntry| {
        std::fs::read_to_string(thread.path().join("schedstat")).ok()?.split(' ').next()?.parse::<f64>().ok()
    };
    threads.flatten().map(|thread| run_time(thread).unwrap_or(f64::NAN)).sum::<f64>() / 1e9
}

pub fn timed(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64()
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

pub fn duration(seconds: f64) -> String {
    match seconds {
        ..0.01 => format!("{:.1} ms", seconds * 1e3),
        ..1.0 => format!("{:.0} ms", seconds * 1e3),
        _ => format!("{seconds:.1} s"),
    }
}
