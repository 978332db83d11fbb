//! Speed and memory of the real binary over MCP, beside ripgrep if it is installed.
//!
//! `BENCH_MB` sets the size of the logs (default 1024). Memory and CPU figures need Linux.

mod corpus;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/it/support.rs"]
mod support;

use std::io::Write;
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use support::{Sandbox, Server, files_under};

fn main() -> std::io::Result<()> {
    let megabytes: u64 = std::env::var("BENCH_MB").ok().and_then(|text| text.parse().ok()).unwrap_or(1024);
    logs(megabytes << 20)?;
    small_files(20_000)?;
    large_documents()?;
    digest_and_compaction()
}

/// A first digest of one huge log, and compaction at two sizes.
fn digest_and_compaction() -> std::io::Result<()> {
    let sandbox = Sandbox::new();
    corpus::logs(&sandbox.path("docs"), 1 << 30)?;
    let mut whole = std::fs::File::create(sandbox.path("whole.log"))?;
    for part in files_under(&sandbox.path("docs")) {
        std::io::copy(&mut std::fs::File::open(part)?, &mut whole)?;
    }
    for (name, arguments) in [
        ("digest of a 1 GiB log", &["browse", "whole.log"][..]),
        ("its patterns, as JSON", &["patterns", "whole.log", "--json"]),
    ] {
        let (seconds, peak) = watch(&sandbox, arguments)?;
        report(name, &format!("{seconds:.1} s, {peak:.0} MiB at most"));
    }
    for megabytes in [10, 100] {
        let exchange = |n: u64| {
            let call =
                json!({"id": n.to_string(), "type": "function", "function": {"name": "logs", "arguments": "{}"}});
            [
                json!({"role": "assistant", "tool_calls": [call]}),
                json!({"role": "tool", "tool_call_id": n.to_string(), "content": support::log_lines(n * 250..n * 250 + 250)}),
            ]
        };
        let messages = [json!({"role": "user", "content": "Read the logs."})]
            .into_iter()
            .chain((0..megabytes * 50).flat_map(exchange));
        sandbox.write("conversation.json", serde_json::Value::from_iter(messages).to_string());
        let (seconds, peak) = watch(&sandbox, &["compact", "conversation.json"])?;
        report(&format!("compacting {megabytes} MB"), &format!("{seconds:.1} s, {peak:.0} MiB at most"));
    }
    Ok(())
}

/// The peak memory of a server that browses and searches one huge document.
fn large_documents() -> std::io::Result<()> {
    report("\nlarge documents", "");
    let makers = [
        ("500 MB history", corpus::history as fn(&std::path::Path) -> _),
        ("200 MB of JSON on one line", corpus::array),
    ];
    for (name, make) in makers {
        let sandbox = Sandbox::new();
        make(&sandbox.path("docs/large"))?;
        let mut server = sandbox.serve();
        let browse = timed(|| drop(server.call("browse", json!({"path": "large"}))));
        let search = timed(|| assert!(server.call("search", json!({"query": "zebra crossing"})).contains("zebra")));
        std::thread::sleep(Duration::from_secs(8));
        report(
            name,
            &format!(
                "first browse {browse:.1} s, search {search:.1} s, {:.0} MiB at most",
                memory(server.child.id(), "VmHWM")
            ),
        );
    }
    Ok(())
}

fn logs(bytes: u64) -> std::io::Result<()> {
    let tenth = Sandbox::new();
    let sandbox = Sandbox::new();
    corpus::logs(&tenth.path("docs"), bytes / 10)?;
    corpus::logs(&sandbox.path("docs"), bytes)?;
    report(&format!("{} MiB of logs", bytes >> 20), "");
    compare("first grep, no index", &sandbox, &mut sandbox.serve(), &[corpus::request_id(5)]);

    std::fs::remove_dir_all(sandbox.path("own")).ok();
    let (tenth_seconds, _) = index(&tenth)?;
    let (seconds, peak) = index(&sandbox)?;
    let size: u64 =
        files_under(&sandbox.path("own")).iter().filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum();
    report(
        "indexing",
        &format!(
            "{seconds:.1} s, {:.0} MB/s, {:.1} times a tenth",
            bytes as f64 / 1e6 / seconds,
            seconds / tenth_seconds
        ),
    );
    report("memory while indexing", &format!("{peak:.0} MiB"));
    report("index size", &format!("{:.1}% of the text", 100.0 * size as f64 / bytes as f64));

    let starts = (0..9).map(|_| timed(|| drop(sandbox.serve().tools()))).collect();
    report("launch to tool list", &milliseconds(median(starts)));
    let mut server = sandbox.serve();
    server.grep("open the index");
    let ids: Vec<String> = (1..16).map(|n| corpus::request_id(n * 97)).collect();
    compare("grep for an id", &sandbox, &mut server, &ids);
    let regexes =
        [r"Database\w+Error", "(?i)POOL EXHAUSTED", r"ticket=QX-\d+", "orders.*(pool|queue) exh", "连接池耗尽"];
    compare("grep for a regex with a literal", &sandbox, &mut server, &regexes.map(String::from));
    compare("grep with no literal", &sandbox, &mut server, &[r"[P-R][W-Y]-\d+$", r"=[A-Z]{2}-\d+$"].map(String::from));
    let questions = ["connection refused", "pool exhausted", "task timed out", "session opened", "订单创建"];
    time_calls("search for words", &mut server, "search", questions.map(|query| json!({"query": query})));
    time_calls("search for an id", &mut server, "search", ids.iter().map(|id| json!({"query": id})));
    time_calls(
        "fetch the last 20 lines",
        &mut server,
        "fetch",
        (0..8).map(|n| json!({"path": format!("{n}.log"), "start": -20})),
    );
    report("private memory while serving", &format!("{:.0} MiB", memory(server.child.id(), "RssAnon")));

    std::thread::sleep(Duration::from_secs(1));
    let before = cpu_seconds(server.child.id());
    std::thread::sleep(Duration::from_secs(3));
    report("CPU in 3 idle seconds", &milliseconds(cpu_seconds(server.child.id()) - before));
    drop(server);
    sandbox.append("docs/0.log", &support::log_lines(0..100));
    report("`index` after an append of 8 kB", &milliseconds(timed(|| drop(sandbox.index()))));

    std::fs::remove_dir_all(sandbox.path("own"))?;
    let mut server = sandbox.serve();
    std::thread::sleep(Duration::from_secs(1));
    server.stdin = None;
    report("exit while indexing", &milliseconds(timed(|| drop(server.child.wait()))));
    Ok(())
}

fn small_files(count: u64) -> std::io::Result<()> {
    let sandbox = Sandbox::new();
    corpus::notes(&sandbox.path("docs"), count)?;
    report(&format!("\n{count} small files"), "");
    report("indexing", &format!("{:.1} s", index(&sandbox)?.0));
    let mut server = sandbox.serve();
    server.grep("open the index");
    std::thread::sleep(Duration::from_secs(1));
    let ids: Vec<String> = (0..count).step_by(2000).map(corpus::request_id).collect();
    compare("grep for an id", &sandbox, &mut server, &ids);
    time_calls(
        "search for words",
        &mut server,
        "search",
        ["budget", "offline sync", "hiring"].map(|query| json!({"query": query})),
    );
    Ok(())
}

/// Asks each pattern once, of lazyctx and of ripgrep, and checks that they agree.
fn compare(name: &str, sandbox: &Sandbox, server: &mut Server, patterns: &[String]) {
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
    let beside =
        if ratios.is_empty() { String::new() } else { format!(", {:.1} times ripgrep's speed", median(ratios)) };
    report(name, &(milliseconds(median(ours)) + &beside));
}

fn time_calls(name: &str, server: &mut Server, tool: &str, calls: impl IntoIterator<Item = Value>) {
    let time = |arguments: Value| timed(|| assert!(server.call(tool, arguments).starts_with("## ")));
    report(name, &milliseconds(median(calls.into_iter().map(time).collect())));
}

/// Seconds and peak MiB of `lazyctx index`.
fn index(sandbox: &Sandbox) -> std::io::Result<(f64, f64)> {
    watch(sandbox, &["index", "--root", "docs"])
}

fn watch(sandbox: &Sandbox, arguments: &[&str]) -> std::io::Result<(f64, f64)> {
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

fn memory(process: u32, field: &str) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    let kilobytes = status
        .lines()
        .find(|line| line.starts_with(field))
        .and_then(|line| line.split_whitespace().nth(1)?.parse().ok());
    kilobytes.unwrap_or(f64::NAN) / 1024.0
}

fn cpu_seconds(process: u32) -> f64 {
    let Ok(threads) = std::fs::read_dir(format!("/proc/{process}/task")) else { return f64::NAN };
    let run_time = |thread: std::fs::DirEntry| {
        std::fs::read_to_string(thread.path().join("schedstat")).ok()?.split(' ').next()?.parse::<f64>().ok()
    };
    threads.flatten().map(|thread| run_time(thread).unwrap_or(f64::NAN)).sum::<f64>() / 1e9
}

fn timed(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64()
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

fn milliseconds(seconds: f64) -> String {
    format!("{:.1} ms", seconds * 1e3)
}

fn report(name: &str, figure: &str) {
    let _ = writeln!(std::io::stdout(), "{name:<36}{figure}");
}
