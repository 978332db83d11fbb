//! Work is not done twice, and no one input stalls a server. These count bytes and memory, which Linux tells.

use std::fs;
use std::io::Write;

use serde_json::{Value, json};

use crate::gateway::{self, notes, stored};
use crate::support::*;

/// Five lines a second, and one in a hundred an error.
pub fn day_of_logs(numbers: std::ops::Range<u64>) -> String {
    let line = |n: u64| {
        let (second, level) = (n / 5, if n.is_multiple_of(100) { "ERROR" } else { "INFO" });
        let clock = format!("{:02}:{:02}:{:02}", second / 3600, second / 60 % 60, second % 60);
        format!("2026-03-09T{clock}Z {level} [depot] parcel {} weighed req={}\n", n % 997, log_id(n))
    };
    numbers.map(line).collect()
}

pub fn number_in(server: &Server, file: &str, field: &str) -> u64 {
    let text = fs::read_to_string(format!("/proc/{}/{file}", server.child.id())).unwrap();
    text.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next()?.parse().ok()).unwrap()
}

/// A reply, and the bytes that the server read meanwhile.
pub fn read_for(server: &mut Server, tool: &str, arguments: Value) -> (String, u64) {
    let before = number_in(server, "io", "rchar:");
    let reply = server.try_call(tool, arguments);
    (reply, number_in(server, "io", "rchar:") - before)
}

pub fn peak_mib(server: &Server) -> u64 {
    number_in(server, "status", "VmHWM:") >> 10
}

#[test]
fn a_window_of_an_indexed_log_is_found_without_reading_the_log() {
    let sandbox = Sandbox::new();
    let log = day_of_logs(0..150_000);
    sandbox.write("docs/a.log", &log);
    let grep = ["grep", "ERROR", "a.log", "--root", "docs", "--since", "05:00", "--until", "05:04"];
    let scanned = sandbox.run(&grep).stdout;
    sandbox.index();
    assert_eq!((quotes(&scanned).len(), sandbox.run(&grep).stdout), (15, scanned));
    let mut server = sandbox.serve();
    for (since, until) in [("2026-03-09 05:00", "2026-03-09 05:04"), ("05:00", "05:04")] {
        let (reply, read) = read_for(&mut server, "browse", json!({"path": "a.log", "since": since, "until": until}));
        assert!(reply.contains("15 error") && read < log.len() as u64 / 4, "{read} bytes for {reply}");
    }
}

#[test]
fn a_window_does_not_open_logs_that_lack_the_pattern() {
    let sandbox = Sandbox::new();
    (0..60).for_each(|file| sandbox.write(&format!("docs/{file}.log"), day_of_logs(file * 1000..(file + 1) * 1000)));
    sandbox.index();
    let mut server = sandbox.serve();
    server.grep("open the index");
    let (reply, read) = read_for(&mut server, "grep", json!({"pattern": log_id(33_333), "since": "2026-03-09 01:00"}));
    assert!(reply.contains("\n334: ") && read < 1_000_000, "{read} bytes for {reply}");
    let none = server.call("grep", json!({"pattern": "no such words", "since": "2026-03-09 01:00"}));
    assert!(none.starts_with("no matches") && none.contains("window: 2026-03-09 01:00"), "{none}");
}

#[test]
fn a_digest_is_extended_after_an_append_and_is_the_same_as_a_fresh_one() {
    let sandbox = Sandbox::new();
    let log = day_of_logs(0..150_000);
    sandbox.write("docs/a.log", &log);
    sandbox.index();
    let mut server = sandbox.serve();
    server.call("browse", json!({"path": "a.log"}));
    // Lines of another sort at the end do not make it learn the log anew.
    sandbox.append("docs/a.log", &log_lines(0..100));
    sandbox.append("docs/a.log", "2026-03-09T09:00:00Z FATAL [scales] Out of calibration\n");
    let (reply, read) = read_for(&mut server, "browse", json!({"path": "a.log"}));
    assert!(reply.contains("Out of calibration") && read < log.len() as u64 / 3, "{read} bytes for {reply}");

    sandbox.append("docs/a.log", &day_of_logs(170_000..210_000));
    let extended = server.call("browse", json!({"path": "a.log"}));
    let fresh =
        Output::of(sandbox.command(&["browse", "a.log", "--root", "docs"]).env("LAZYCTX_HOME", sandbox.path("other")));
    assert_eq!(extended, fresh.stdout.trim_end());
    let rewritten = fs::read_to_string(sandbox.path("docs/a.log")).unwrap().replace("ERROR", "DEBUG");
    sandbox.write("docs/a.log", rewritten);
    assert!(!server.call("browse", json!({"path": "a.log"})).contains(" error"));
}

#[test]
fn a_digest_that_is_out_of_time_has_the_end_and_names_the_gap() {
    let sandbox = Sandbox::new();
    sandbox.write("own/config.toml", "time_limit_seconds = 0");
    sandbox.write("docs/a.log", day_of_logs(0..60_000) + "2026-03-09T09:00:00Z FATAL [scales] Out of calibration\n");
    let reply = sandbox.run(&["browse", "docs/a.log"]).stdout;
    assert!(reply.contains("Out of calibration") && reply.contains("left out some of lines 1-49000"), "{reply}");
}

#[test]
fn a_long_transcripts_map_is_made_once() {
    let sandbox = Sandbox::new();
    let talk = fs::read_to_string(fixture("demo/meetings/q3-planning.txt")).unwrap();
    let talk = talk.repeat(2_000_000 / talk.len());
    sandbox.write("docs/talk.txt", &talk);
    sandbox.index();
    let first = sandbox.serve().call("browse", json!({"path": "talk.txt"}));
    let (second, read) = read_for(&mut sandbox.serve(), "browse", json!({"path": "talk.txt"}));
    assert!(first == second && read < talk.len() as u64, "{read} bytes for {second}");
    sandbox.append(
        "docs/talk.txt",
        &"Ines: The zeppelin hangar needs a new roof before the zeppelin lands.\n".repeat(9000),
    );
    assert!(sandbox.serve().call("browse", json!({"path": "talk.txt"})).contains("zeppelin"));
}

#[test]
fn many_saved_results_are_listed_without_reading_their_records_again() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve();
    for number in 0..510 {
        server.call("save", json!({"content": format!("result {number}")}));
    }
    let list = |server: &mut Server| read_for(server, "glob", json!({"pattern": "saved/no-such-*"})).1;
    eventually(|| list(&mut server) < 10_000);
    let saved = sandbox.run(&["save", "from another process"]).stdout;
    assert_eq!(heading(&server.call("grep", json!({"pattern": "another process"}))), heading(&saved));
}

#[test]
fn manuals_are_read_once_for_all_queries_and_again_when_they_change() {
    let sandbox = Sandbox::new();
    let tools = |thing: &str| {
        let tool = |n| json!({"name": format!("weigh_{n}"), "description": format!("Weigh {thing} number {n}."), "inputSchema": {}});
        json!({"tools": Value::from_iter((0..2000).map(tool))}).to_string()
    };
    sandbox.write("depot.json", tools("parcel"));
    let mut server = sandbox.serve_with(&["--root", "docs", "--tools", "depot.json"]);
    eventually(|| read_for(&mut server, "tool_manual", json!({"query": "parcel"})).1 < 10_000);
    assert_eq!(entries(&server.call("tool_manual", json!({"query": "parcel 1234"})))[0], "depot/weigh_1234");
    sandbox.write("depot.json", tools("pallet"));
    assert!(server.call("tool_manual", json!({"query": "pallet 7"})).contains("Weigh pallet number 7."));
}

#[test]
fn web_pages_that_are_deep_or_long_take_little_memory() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/deep.html", format!("<html><body>{} flange", "<ul><li>x".repeat(20_000)));
    let rows: String =
        (0..40_000).map(|n| format!("<tr><td>{n}</td><td><span class=\"ok\">passed</span></td></tr>\n")).collect();
    sandbox.write("docs/long.html", format!("<html><body><table>{rows}</table>flange</body></html>"));
    let mut server = sandbox.serve();
    assert_eq!(server.grep("flange").len(), 2);
    assert!(peak_mib(&server) < 120, "{} MiB", peak_mib(&server));
}

#[test]
fn a_costly_pattern_on_a_long_line_is_matched_or_given_up() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/plain.js", format!("first\n{}flange7 flange8\nflange9\n", "call(it); ".repeat(40_000)));
    let mut server = sandbox.serve();
    let tally = server.call("grep", json!({"pattern": r"(flange\d)(?:x{300})?", "count": true}));
    assert_eq!(entries(&tally), ["flange7", "flange8", "flange9"]);
    let found = server.call("grep", json!({"pattern": r"flange\d(?:x{300})?"}));
    assert_eq!(Vec::from_iter(quotes(&found).iter().map(|(_, number, _)| *number)), [2, 3]);

    sandbox.write("own/config.toml", "time_limit_seconds = 0");
    sandbox.write("bundle.js", "return café(body) ".repeat(1_500_000) + "flange7");
    let reply = sandbox.run(&["grep", "-i", r".{0,300}\b(flange|washer)\d+\b.{0,300}", "bundle.js"]).stdout;
    assert!(reply.contains("the pattern is too slow"), "{reply}");
}

#[test]
fn grep_says_when_it_has_not_read_all_of_a_line() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/long.txt", format!("first\n{} flange\nlast\n", "a".repeat(65 << 20)));
    let before = sandbox.run(&["grep", "flange", "--root", "docs"]).stdout;
    sandbox.index();
    assert!(before.contains("only the first 64 MiB of line 2"), "{before}");
    assert_eq!(sandbox.run(&["grep", "flange", "--root", "docs"]).stdout, before);
}

#[test]
fn a_file_that_took_too_long_is_not_tried_again_until_it_changes() {
    let sandbox = Sandbox::new();
    sandbox.write("own/config.toml", "time_limit_seconds = 0");
    // Frames that follow each other make one stream, here of 40 GB.
    sandbox.write("docs/a.txt.zst", zstd::encode_all("a line\n".repeat(600_000).as_bytes(), 1).unwrap().repeat(10_000));
    let grep = || sandbox.run(&["grep", "flange", "docs/a.txt.zst"]);
    let refused = grep().stderr;
    assert!(refused.contains("longer than the time limit") || refused.contains("expands to more"), "{refused}");
    let kept = || {
        Vec::from_iter(
            files_under(&sandbox.path("own/cache")).iter().map(|file| file.metadata().unwrap().modified().unwrap()),
        )
    };
    let before = kept();
    assert_eq!((grep().stderr, kept()), (refused, before));
    sandbox.write("docs/a.txt.zst", zstd::encode_all(&b"flange\n"[..], 1).unwrap());
    assert_eq!(grep().code, 0);
}

#[test]
fn a_writer_that_is_stuck_costs_only_the_writes() {
    let sandbox = Sandbox::new();
    sandbox.write("own/config.toml", "time_limit_seconds = 0.1");
    sandbox.write("own/locks/store.lock", "");
    sandbox.write("docs/a.txt", "hello\n");
    let lock = fs::File::open(sandbox.path("own/locks/store.lock")).unwrap();
    lock.lock().unwrap();
    let mut server = sandbox.serve();
    for id in 900..904 {
        server
            .send(json!({"id": id, "method": "tools/call", "params": {"name": "save", "arguments": {"content": "x"}}}));
    }
    server
        .send(json!({"id": 904, "method": "tools/call", "params": {"name": "fetch", "arguments": {"path": "a.txt"}}}));
    let answers: Vec<String> =
        (0..5).map(|_| server.receive().unwrap()["result"]["content"][0]["text"].to_string()).collect();
    let with = |words: &str| answers.iter().filter(|answer| answer.contains(words)).count();
    assert_eq!((with("1: hello"), with("another lazyctx is in the middle of a write")), (1, 4), "{answers:?}");
    drop(lock);
    server.call("save", json!({"content": "x"}));
}

#[test]
fn a_result_of_many_small_values_is_stored_in_little_memory() {
    let sandbox = notes("legacy");
    let mut server = gateway::serve(&sandbox);
    let reply = server.call("call_tool", json!({"name": "notes/search", "arguments": {"for": "many values"}}));
    assert_eq!(stored(&sandbox, &heading(&reply)), crate::mock::many_values().to_string());
    assert!(peak_mib(&server) < 120, "{} MiB", peak_mib(&server));
}

#[test]
fn a_message_of_too_many_values_is_refused_before_it_is_parsed() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve();
    let call = |content: &str| {
        format!(
            r#"{{"jsonrpc":"2.0","id":77,"method":"tools/call","params":{{"name":"save","arguments":{{"content":{content}}}}}}}"#
        )
    };
    let values = format!("[{}0]", "[0],".repeat(3_000_000));
    writeln!(server.stdin.as_mut().unwrap(), "{}", call(&values)).unwrap();
    let refusal = server.receive().unwrap();
    assert!(refusal["id"] == 77 && refusal["error"]["message"].as_str().unwrap().contains("500,000"), "{refusal}");
    assert!(peak_mib(&server) < 100, "{} MiB", peak_mib(&server));
    server.call("save", json!({"content": "\"a\", ".repeat(600_000)}));
}

#[test]
fn status_names_a_disk_that_takes_files_but_no_bytes() {
    let sandbox = Sandbox::new();
    // A limit on the size of files stands in for a full disk, which only root could make.
    let status = |limit: &str| {
        let script = format!("trap '' XFSZ; ulimit -f {limit}; exec \"$0\" status --root docs");
        Output::of(sandbox.program("sh").args(["-c", &script, env!("CARGO_BIN_EXE_lazyctx")])).stdout
    };
    assert!(status("0").contains("store cannot be written") && !status("1000").contains("cannot be written"));
}
