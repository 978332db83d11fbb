//! Speed and memory of the real binary over MCP, at a usual size and at ten times that. It prints one table.
//!
//! `BENCH_MB` sets the usual size of the logs (default 1024), and arguments choose parts by name. grep is timed beside
//! ripgrep, if that is installed. Memory and CPU figures need Linux.

mod corpus;
mod measure;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/it/support.rs"]
mod support;

use std::io::Result;
use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use measure::{Table, compare, cpu_seconds, duration, index, median, memory, time_calls, timed, watch};
use serde_json::{Value, json};
use support::{Sandbox, Server, files_under};

/// It takes how many times the usual size to work at.
type Part = fn(u64, &mut Table) -> Result<()>;

const PARTS: [(&str, Part); 8] = [
    ("logs", logs),
    ("files", small_files),
    ("saved", saved_results),
    ("tools", tools),
    ("documents", large_documents),
    ("export", zipped_export),
    ("stalls", stalls),
    ("messages", large_messages),
];

fn main() -> Result<()> {
    let chosen: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let mut table = Table::default();
    for (_, part) in PARTS.iter().filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|word| word == name)) {
        part(1, &mut table)?;
        part(10, &mut table)?;
    }
    table.print()
}

fn mebibytes(server: &Server, field: &str) -> String {
    format!("{:.0} MiB", memory(server.child.id(), field))
}

fn launch(sandbox: &Sandbox, options: &[&str]) -> String {
    let once = |_| {
        let mut server = None;
        timed(|| drop(server.insert(sandbox.serve_with(options)).tools()))
    };
    duration(median((0..9).map(once).collect()))
}

fn logs(scale: u64, table: &mut Table) -> Result<()> {
    let megabytes: u64 = std::env::var("BENCH_MB").ok().and_then(|text| text.parse().ok()).unwrap_or(1024);
    let bytes = (scale * megabytes) << 20;
    let sandbox = Sandbox::new();
    corpus::logs(&sandbox.path("docs"), bytes)?;
    table.add(&format!("**Logs, in {} files**", corpus::LOG_FILES), format!("{:.1} GB", bytes as f64 / 1e9));
    table.add("First grep, with no index", compare(&sandbox, &mut sandbox.serve(), &[corpus::request_id(5)]));
    std::fs::remove_dir_all(sandbox.path("own")).ok();
    let (seconds, peak) = index(&sandbox)?;
    table.add("Indexing", format!("{}, {:.0} MB/s, {peak:.0} MiB", duration(seconds), bytes as f64 / 1e6 / seconds));
    let size: u64 =
        files_under(&sandbox.path("own")).iter().flat_map(|file| file.metadata()).map(|file| file.len()).sum();
    table.add("Index size", format!("{:.1}%", 100.0 * size as f64 / bytes as f64));
    table.add("Launch to tool list", launch(&sandbox, &["--root", "docs"]));

    sandbox.write("own/config.toml", "time_limit_seconds = 600");
    let mut server = sandbox.serve();
    server.grep("open the index");
    let ids: Vec<String> = (1..8).map(|n| corpus::request_id(n * 97)).collect();
    table.add("grep for an id", compare(&sandbox, &mut server, &ids));
    let regexes =
        [r"Database\w+Error", "(?i)POOL EXHAUSTED", r"ticket=QX-\d+", "orders.*(pool|queue) exh", "连接池耗尽"];
    table.add("grep for a regex with a literal", compare(&sandbox, &mut server, &regexes.map(String::from)));
    table.add("grep with no literal", compare(&sandbox, &mut server, &[r"[P-R][W-Y]-\d+$".into()]));
    let questions = ["connection refused", "pool exhausted", "task timed out", "session opened", "订单创建"];
    table.add("search", time_calls(&mut server, "search", questions.map(|query| json!({"query": query})), "## "));
    let window = |hour| json!({"pattern": "timed out", "count": true, "since": format!("2026-03-09 0{hour}:10"), "until": format!("2026-03-09 0{hour}:14")});
    table.add("grep in five minutes of all files", time_calls(&mut server, "grep", (0..5).map(window), "in 5 files"));
    let digest = |server: &mut Server, times| {
        time_calls(server, "browse", vec![json!({"path": "0.log"}); times], "pool exhausted")
    };
    table.add("A first digest of one file", digest(&mut server, 1));
    table.add("A second", digest(&mut server, 5));
    sandbox.append("docs/0.log", &support::log_lines(0..100));
    table.add("One after an append", digest(&mut server, 1));
    for call in 0..1000 {
        server.call("search", json!({"query": format!("{} {call}", questions[call % 5])}));
    }
    sleep(Duration::from_secs(5));
    table.add("Private memory when idle, after 1,000 searches", mebibytes(&server, "RssAnon"));
    let before = cpu_seconds(server.child.id());
    sleep(Duration::from_secs(3));
    table.add("CPU in 3 idle seconds", duration((cpu_seconds(server.child.id()) - before).max(0.0)));
    Ok(())
}

fn small_files(scale: u64, table: &mut Table) -> Result<()> {
    let count = scale * 20_000;
    let sandbox = Sandbox::new();
    corpus::notes(&sandbox.path("docs"), count)?;
    table.add("**Small files**", count);
    table.add("Indexing them", duration(index(&sandbox)?.0));
    let mut server = sandbox.serve();
    table.add("A server's first grep", duration(timed(|| drop(server.grep("open the index")))));
    sleep(Duration::from_secs(2));
    let ids: Vec<String> = (0..7).map(|n| corpus::request_id(n * count / 7)).collect();
    table.add("Later ones", compare(&sandbox, &mut server, &ids));
    let queries = ["budget", "offline sync", "hiring"].map(|query| json!({"query": query}));
    table.add("search in them", time_calls(&mut server, "search", queries, "## "));
    Ok(())
}

fn saved_results(scale: u64, table: &mut Table) -> Result<()> {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve();
    for number in 0..scale * 1000 {
        server.call("save", json!({"content": support::log_lines(number * 10..number * 10 + 10)}));
    }
    sandbox.index();
    table.add("**Saved results**", scale * 1000);
    let greps = (0..9).map(|n| json!({"pattern": support::log_id(n * 1000)}));
    table.add("grep in them", time_calls(&mut server, "grep", greps, "## saved/"));
    Ok(())
}

fn tools(scale: u64, table: &mut Table) -> Result<()> {
    let sandbox = Sandbox::new();
    corpus::tools(&sandbox.path("tools"), scale * 500)?;
    let options = ["--root", "docs", "--tools", "tools"];
    table.add("**Other servers' tools**", scale * 500);
    table.add("Launch with them", launch(&sandbox, &options));
    let queries = ["cut the budget", "offline sync", "hire two engineers", "launch date", "send it to finance"];
    let queries = queries.map(|query| json!({"query": query}));
    table.add(
        "`tool_manual` with a query",
        time_calls(&mut sandbox.serve_with(&options), "tool_manual", queries, "- server"),
    );
    Ok(())
}

fn large_documents(scale: u64, table: &mut Table) -> Result<()> {
    let makers = [
        ("A transcript", corpus::transcript as fn(&Path, u64) -> _, 1),
        ("A flat web page", corpus::page, 1),
        ("A JSON array on one line", corpus::array, 20),
        ("An agent's history, nearly all images", corpus::history, 50),
    ];
    for (name, make, megabytes) in makers {
        let sandbox = Sandbox::new();
        make(&sandbox.path("docs/large"), scale * megabytes)?;
        sleep(Duration::from_millis(50));
        let mut server = sandbox.serve();
        let [first, second] = [(); 2].map(|()| time_calls(&mut server, "browse", [json!({"path": "large"})], "## "));
        assert!(server.call("search", json!({"query": "zebra crossing"})).contains("zebra"));
        let figure = format!("{} MB: {first}, then {second}; {}", scale * megabytes, mebibytes(&server, "VmHWM"));
        table.add(&format!("**{name}**: a first map, a second; peak memory"), figure);
    }
    Ok(())
}

fn zipped_export(scale: u64, table: &mut Table) -> Result<()> {
    let sandbox = Sandbox::new();
    corpus::export(&sandbox.path("docs/export.zip"), scale * 50)?;
    sleep(Duration::from_millis(50));
    table.add("**A zipped chat export**, unpacked", format!("{} MB", scale * 50));
    let (seconds, peak) = index(&sandbox)?;
    table.add("Indexing it", format!("{}, {peak:.0} MiB", duration(seconds)));
    let queries =
        ["zebra crossing", "budget", "offline sync", "hiring", "launch date"].map(|query| json!({"query": query}));
    table.add("search in it", time_calls(&mut sandbox.serve(), "search", queries, "## "));
    Ok(())
}

/// What would hold a call for minutes, under a time limit of 2 s.
fn stalls(scale: u64, table: &mut Table) -> Result<()> {
    let sandbox = Sandbox::new();
    let size = scale as usize;
    sandbox.write("own/config.toml", "time_limit_seconds = 2");
    sandbox.write("deep.html", format!("<html><body>{}", "<ul><li>x".repeat(size * 8000)));
    sandbox.write("bundle.js", "return café(body) ".repeat(size * 200_000) + "flange7");
    sandbox.write("bomb.zst", zstd::encode_all("a line\n".repeat(600_000).as_bytes(), 1)?.repeat(size * 2000));
    let grep = |pattern: &str, file: &str| duration(timed(|| drop(sandbox.run(&["grep", pattern, file]))));
    table.add(
        "**With a time limit of 2 s**: nested lists",
        format!("{} kB: {}", scale * 72, grep("flange", "deep.html")),
    );
    let slow = grep(r"(?i).{0,300}\b(flange|washer)\d+\b.{0,300}", "bundle.js");
    table.add("A slow regex in one line", format!("{} MB: {slow}", scale * 38 / 10));
    let [first, second] = [(); 2].map(|()| grep("flange", "bomb.zst"));
    table.add("A compression bomb", format!("{} GB: {first}, then {second}", scale * 84 / 10));

    sandbox.write("own/locks/store.lock", "");
    sandbox.write("docs/a.txt", "hello\n");
    let lock = std::fs::File::open(sandbox.path("own/locks/store.lock"))?;
    lock.lock()?;
    let mut server = sandbox.serve();
    for id in 900..900 + 3 * scale {
        server
            .send(json!({"id": id, "method": "tools/call", "params": {"name": "save", "arguments": {"content": "x"}}}));
    }
    server.send(json!({"id": 1, "method": "tools/call", "params": {"name": "fetch", "arguments": {"path": "a.txt"}}}));
    let waited = timed(|| while server.receive().is_some_and(|answer| answer["id"] != 1) {});
    table.add(
        "`fetch` behind saves that wait for a suspended writer",
        format!("{} saves: {}", 3 * scale, duration(waited)),
    );
    Ok(())
}

fn large_messages(scale: u64, table: &mut Table) -> Result<()> {
    let sandbox = Sandbox::new();
    let rows = Value::from_iter((0..scale * 100_000).map(|n| json!([n, n % 7, n % 100])));
    let result = json!({"content": [], "structuredContent": {"rows": rows}}).to_string();
    sandbox.write("answer", format!("{{\"jsonrpc\":\"2.0\",\"id\":2,\"result\":{result}}}\n"));
    let mut server =
        Server::start(&mut sandbox.command(&["wrap", "--", "sh", "-c", "read call; cat answer; read end"]));
    server.send(json!({"id": 2, "method": "tools/call", "params": {"name": "query", "arguments": {}}}));
    let seconds = timed(|| assert!(server.receive().is_some_and(|answer| answer.to_string().contains("## saved/"))));
    let figure = format!("{:.1} MB: {}, {}", result.len() as f64 / 1e6, duration(seconds), mebibytes(&server, "VmHWM"));
    table.add("**A server's result of small values**", figure);

    let mut server = sandbox.serve();
    let content = format!("[{}0]", "[0],".repeat(scale as usize * 1_500_000));
    let call = format!(
        r#"{{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{{"name":"save","arguments":{{"content":{content}}}}}}}"#
    );
    let seconds = timed(|| {
        server.send_text(&format!("{call}\n"));
        assert!(server.receive().is_some_and(|answer| answer["error"].is_object()));
    });
    table.add(
        "Refusing such an argument",
        format!("{} MB: {}, {}", scale * 6, duration(seconds), mebibytes(&server, "VmHWM")),
    );

    let exchange = |n: u64| {
        let call = json!({"id": n.to_string(), "type": "function", "function": {"name": "logs", "arguments": "{}"}});
        let output = support::log_lines(n * 250..n * 250 + 250);
        [
            json!({"role": "assistant", "tool_calls": [call]}),
            json!({"role": "tool", "tool_call_id": n.to_string(), "content": output}),
        ]
    };
    let messages =
        [json!({"role": "user", "content": "Read the logs."})].into_iter().chain((0..scale * 500).flat_map(exchange));
    sandbox.write("conversation.json", Value::from_iter(messages).to_string());
    let (seconds, peak) = watch(&sandbox, &["compact", "conversation.json"])?;
    table.add("**`compact`**", format!("{} MB: {}, {peak:.0} MiB", scale * 10, duration(seconds)));
    Ok(())
}
