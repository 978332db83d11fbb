//! Calling other servers' tools, and their manuals.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::mock;
use crate::support::*;

pub fn configure(sandbox: &Sandbox, servers: Value) {
    sandbox.write("servers.json", json!({"mcpServers": servers}).to_string());
}

pub fn serve(sandbox: &Sandbox) -> Server {
    sandbox.serve_with(&["--root", "docs", "--servers", "servers.json"])
}

fn sync(sandbox: &Sandbox) -> Output {
    sandbox.run(&["index", "--root", "docs", "--servers", "servers.json"])
}

/// One synced server, `notes`.
pub fn notes(mode: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    configure(&sandbox, json!({"notes": mock::entry(mode)}));
    assert!(sync(&sandbox).stdout.contains("1 of 1 server"));
    sandbox
}

/// How many of the lines that a mock has logged start so.
pub fn heard(sandbox: &Sandbox, mode: &str, start: &str) -> usize {
    fs::read_to_string(sandbox.path(&format!("heard-{mode}")))
        .unwrap_or_default()
        .lines()
        .filter(|line| line.starts_with(start))
        .count()
}

fn reply(server: &mut Server, result: &Value) -> Value {
    let arguments = json!({"name": "notes/reply", "arguments": {"result": result}});
    server.request("tools/call", json!({"name": "call_tool", "arguments": arguments}))["result"].clone()
}

pub fn stored(sandbox: &Sandbox, path: &str) -> String {
    fs::read_to_string(sandbox.path("own/store").join(path)).unwrap()
}

#[cfg(target_os = "linux")]
pub fn assert_all_gone(sandbox: &Sandbox, mode: &str) {
    let log = fs::read_to_string(sandbox.path(&format!("heard-{mode}"))).unwrap();
    for id in log.lines().filter_map(|line| line.strip_prefix("start ")) {
        let began = std::time::Instant::now();
        eventually(|| !fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|stat| !stat.contains(") Z ")));
        assert!(began.elapsed().as_secs() < 50, "it ended by itself");
    }
}

#[test]
fn manuals_are_kept_and_a_server_starts_only_for_a_call() {
    let sandbox = notes("legacy");
    let mut server = serve(&sandbox);
    let tools = server.tools();
    let replies = [json!({}), json!({"query": "remove a note"}), json!({"name": "notes/delete_note"})]
        .map(|arguments| server.call("tool_manual", arguments));
    insta::assert_snapshot!(format!("{:#}\n\n{}", json!(tools[9..]), replies.join("\n\n")));
    assert_eq!(server.grep("by quarter"), ["tools/notes/(instructions):1: Notes are filed by quarter."]);
    assert_eq!(heard(&sandbox, "legacy", "start"), 1);

    let counts =
        ["notes/count", "count", "tools/notes/count"].map(|name| server.call("call_tool", json!({"name": name})));
    assert_eq!((counts, heard(&sandbox, "legacy", "start")), (["1", "2", "3"].map(String::from), 2));
    assert!(server.call("tool_manual", json!({})).starts_with("- notes · ready · 11 tools"));

    // A tool that appears later is reached through the same fixed tools.
    server.call("call_tool", json!({"name": "notes/grow"}));
    eventually(|| !server.try_call("call_tool", json!({"name": "notes/grown"})).starts_with("error"));
    assert_eq!(
        (server.tools(), entries(&server.call("tool_manual", json!({"query": "grown"})))[0].as_str()),
        (tools, "notes/grown")
    );
}

#[test]
fn a_first_launch_syncs_by_itself_and_a_server_that_is_down_stays_listed() {
    let sandbox = Sandbox::new();
    let mut entry = mock::entry("picky");
    entry["cwd"] = "place".into();
    sandbox.write("place/file", "");
    configure(&sandbox, json!({"notes": entry}));
    let mut server = serve(&sandbox);
    eventually(|| server.call("tool_manual", json!({})).starts_with("- notes · not started · 11 tools"));
    fs::remove_dir_all(sandbox.path("place")).unwrap();
    server.fails("call_tool", json!({"name": "notes/count"}), "unavailable", "is not a folder");
    let listing = serve(&sandbox).call("tool_manual", json!({}));
    assert!(
        listing.starts_with("- notes · failed · notes cannot start") && listing.contains("11 tools · list_notes"),
        "{listing}"
    );
}

#[test]
fn a_servers_file_reads_as_clients_write_it() {
    let sandbox = Sandbox::new();
    let entry = mock::entry("legacy");
    sandbox.write("mock.env", "# the mode\nexport MOCK='modern'\n");
    let file = format!(
        "\u{feff}// VS Code's\r\n{{\"servers\": {{
            \"a/b\": {{\"type\": \"stdio\", \"command\": \"${{env:PROGRAM}}\", \"args\": {args}, \"env\": {{\"MOCK\": \"${{NONE:-legacy}}\", \"PORT\": 1}}}},
            \"filed\": {{\"command\": \"${{PROGRAM}}\", \"args\": {args}, \"envFile\": \"${{workspaceFolder}}/../mock.env\"}},
            \"off\": {{\"command\": \"x\", \"disabled\": true}}, /* ourselves */ \"self\": {{\"command\": {own}, \"args\": [\"serve\"]}},
            \"asks\": {{\"url\": \"http://127.0.0.1/${{input:key}}\"}}, \"lost\": {{\"command\": \"no-such-server\", \"env\": {{\"PATH\": \"/nowhere\"}}}},
            \"old\": {{\"type\": \"sse\", \"url\": \"http://127.0.0.1/\"}}, \"odd\": {{\"command\": 7}},
        }}}}",
        args = entry["args"],
        own = json!(BINARY)
    );
    sandbox.write("servers.json", file);
    let run = |arguments: &[&str]| {
        Output::of(
            sandbox
                .command(arguments)
                .args(["--root", "docs", "--servers", "servers.json"])
                .env("PROGRAM", entry["command"].as_str().unwrap()),
        )
    };
    let listing = run(&["tool-manual"]).stdout;
    assert_eq!(entries(&listing), ["a-b", "filed", "asks", "lost", "old", "odd"]);
    for part in [
        "a-b · not started · 11 tools",
        "filed · not started · 11 tools",
        "${input:key} has no value",
        "\"no-such-server\" in the PATH /nowhere",
        "HTTP+SSE",
    ] {
        assert!(listing.contains(part), "{part} in {listing}");
    }
    assert_eq!(heard(&sandbox, "modern", "start"), 1);

    sandbox.write("servers.json", "{\"mcpServers\": ");
    assert!(run(&["serve"]).stderr.contains("servers.json is not JSON"));
}

#[test]
fn each_keeps_its_results_and_failures_as_one_table() {
    let sandbox = notes("legacy");
    let mut server = serve(&sandbox);
    let result = |n: u64| {
        let text = if n == 7 { "no such order".into() } else { json!({"sum": n}).to_string() };
        json!({"result": {"content": [{"type": "text", "text": text}], "isError": n == 7}})
    };
    let each: Vec<Value> = (1..=20).map(result).collect();
    let reply = server.call("call_tool", json!({"name": "notes/reply", "each": each}));
    assert!(reply.contains("20 calls") && reply.contains("1 failed"), "{reply}");
    let path = heading(&reply).split(" · ").next().unwrap().to_owned();
    let query = format!("SELECT sum(\"result.sum\"), max(call) FILTER (WHERE error = 'no such order') FROM '{path}'");
    assert!(server.call("sql", json!({"query": query})).contains("\n| 203 | 7"));

    let laid_over = json!({"name": "notes/echo", "arguments": {"text": "a", "kept": 1}, "each": [{"text": "b"}, {}], "jq": "[.text, .kept]"});
    let reply = server.call("call_tool", laid_over);
    assert!(reply.contains(r#"["b",1]"#) && reply.contains(r#"["a",1]"#), "{reply}");
    let whole = reply.split_once("the whole results are in ").unwrap().1.lines().next().unwrap();
    assert_eq!(stored(&sandbox, whole).matches("\"kept\":1").count(), 2);
}

#[test]
fn each_has_the_permissions_of_one_call_and_a_limit() {
    let sandbox = notes("legacy");
    let mut server = serve(&sandbox);
    let deleting = json!({"name": "notes/delete_note", "each": [{"id": 1}, {"id": 2}]});
    server.fails("call_read_tool", deleting, "denied", "call_tool");
    let with_a_file = json!({"name": "notes/list_notes", "each": [{"a": {"$file": "docs/x"}}]});
    server.fails("call_read_tool", with_a_file, "denied", "$file");
    server.fails("call_tool", json!({"name": "notes/count", "each": vec![json!({}); 1001]}), "limit", "1000");
    server.fails("call_tool", json!({"name": "notes/count", "each": []}), "invalid_argument", "empty");
    assert_eq!(heard(&sandbox, "legacy", "tools/call"), 0);
}

#[test]
fn only_what_is_known_to_read_goes_through_the_read_tool() {
    let sandbox = notes("legacy");
    let mut server = serve(&sandbox);
    server.call("call_read_tool", json!({"name": "notes/list_notes"}));
    for name in ["notes/delete_note", "notes/count"] {
        server.fails("call_read_tool", json!({"name": name, "arguments": {"id": 1}}), "denied", "call_tool");
    }
    server.fails(
        "call_read_tool",
        json!({"name": "notes/list_notes", "arguments": {"a": [{"$file": "docs/x"}]}}),
        "denied",
        "$file",
    );
    assert_eq!(heard(&sandbox, "legacy", "tools/call"), 1);

    let rules = "[gateway]\ndistrust = ['notes']\nread_only = ['notes/count']\nallow = ['notes/*_note*', '*/count']\ndeny = ['*/delete_*']\nexpose = ['notes/count']";
    sandbox.write("own/config.toml", rules);
    sync(&sandbox);
    let mut server = serve(&sandbox);
    server.fails("call_read_tool", json!({"name": "notes/list_notes"}), "denied", "read-only");
    assert_eq!(
        [server.call("call_read_tool", json!({"name": "notes/count"})), server.call("notes_count", json!({}))],
        ["1", "2"]
    );
    for name in ["notes/delete_note", "notes/echo"] {
        server.fails("call_tool", json!({"name": name, "arguments": {"id": 1}}), "denied", "allow and deny");
    }
    assert_eq!(entries(&server.call("tool_manual", json!({"name": "notes"}))), ["notes/list_notes", "notes/count"]);
}

#[test]
fn arguments_are_checked_before_anything_is_sent() {
    let sandbox = notes("legacy");
    let mut server = serve(&sandbox);
    let error = server.try_call("call_tool", json!({"name": "notes/delete_note", "arguments": {"id": "first"}}));
    assert!(
        error.starts_with("error(invalid_argument): notes/delete_note was not called: id: ")
            && error.contains("\n  id (integer, required): The note's id"),
        "{error}"
    );
    server.fails("call_tool", json!({"name": "notes/delete_notes"}), "not_found", "Did you mean notes/delete_note?");
    server.fails("call_tool", json!({"name": "note/count"}), "not_found", "Did you mean notes?");
    assert_eq!(heard(&sandbox, "legacy", "tools/call"), 0);
    assert_eq!(
        server.call("call_tool", json!({"name": "notes/delete_note", "arguments": "{\"id\": \"7\"}"})),
        r#"{"id":7}"#
    );
}

#[test]
fn a_document_goes_to_a_tool_without_passing_through_the_model() {
    let sandbox = notes("legacy");
    let secret = format!("ghp_{}", "a1B2".repeat(9));
    sandbox.write("docs/a.txt", "one\r\ntwo");
    sandbox.write("docs/rows.json", r#"[{"id": 1, "name": "漢"}, {"id": 2}]"#);
    sandbox.write("docs/key.txt", &secret);
    sandbox.write("outside.txt", "x");
    let mut server = serve(&sandbox);
    let mut echo = |arguments: Value| {
        server.request(
            "tools/call",
            json!({"name": "call_tool", "arguments": {"name": "notes/echo", "arguments": arguments}}),
        )["result"]["content"]
            .clone()
    };
    let sent = echo(
        json!({"text": {"$file": "docs/a.txt"}, "rows": {"$file": "rows.json"}, "deep": [{"$file": "a.txt:2"}, {"$file": "rows.json", "jq": ".[].id"}]}),
    );
    let wanted = json!({"text": "one\r\ntwo", "rows": [{"id": 1, "name": "漢"}, {"id": 2}], "deep": ["two\n", [1, 2]]});
    assert_eq!(sent[0]["text"], wanted.to_string());
    assert_eq!(echo(json!({"text": {"$file": "rows.json", "jq": ".[1]"}}))[0]["text"], r#"{"text":"{\"id\":2}"}"#);
    let masked = echo(json!({"text": {"$file": "key.txt"}})).to_string();
    assert!(!masked.contains(&secret) && masked.contains("sent with its secrets masked"));
    assert!(echo(json!({"text": {"$file": "docs/../outside.txt"}})).to_string().contains("error(denied)"));
}

#[test]
fn a_short_result_is_untouched_and_a_long_one_becomes_a_file() {
    let sandbox = notes("legacy");
    let mut server = serve(&sandbox);
    let text = |text: &str| json!({"type": "text", "text": text});
    let image = json!({"type": "image", "data": "AAAA".repeat(9000), "mimeType": "image/png"});
    let link = json!({"type": "resource_link", "uri": "note://1", "name": "one"});
    let audio = json!({"type": "audio", "data": "AAAA", "mimeType": "audio/wav"});
    let short = json!({"content": [text("a\nb\nc\nd\ne\nf"), image, link, audio], "structuredContent": {"n": 6}, "isError": false});
    assert_eq!(reply(&mut server, &short), short);

    let log = log_lines(0..3000).replace('\n', "\r\n");
    let long = reply(&mut server, &json!({"content": [text("before"), image, text(&log), link], "isError": true}));
    let map = long["content"][0]["text"].as_str().unwrap();
    let blocks = long["content"].as_array().unwrap();
    let path = heading(map);
    assert_eq!(
        (&blocks[1..], &long["isError"]),
        (&[text("before"), image, text(&format!("[{path}]")), link][..], &json!(true))
    );
    assert!(path.starts_with("saved/notes-reply-") && stored(&sandbox, &path) == log && tokens(map) <= 520);
    assert_eq!(fs::read_to_string(map.rsplit("On disk: ").next().unwrap()).unwrap(), log);

    let failure = json!({"content": [text(&("step ok\n".repeat(3000) + "Error: quota exceeded"))], "isError": true});
    assert!(reply(&mut server, &failure).to_string().contains("3001: Error: quota exceeded"));

    // It is there for another process, and reading it makes nothing new.
    drop(server);
    let mut server = serve(&sandbox);
    let before = files_under(&sandbox.path("own/store"));
    assert_eq!(texts(&server.pages("fetch", json!({"path": path, "max_tokens": 20000})).join("\n")).len(), 3000);
    assert_eq!(files_under(&sandbox.path("own/store")), before);
}

#[test]
fn every_long_part_of_a_result_shrinks() {
    let sandbox = notes("legacy");
    let mut server = serve(&sandbox);
    let data = json!({"rows": (0..25_000).map(|n| json!({"id": n, "key": log_id(n)})).collect::<Vec<_>>()});
    let blocks =
        |texts: Vec<String>| texts.iter().map(|text| json!({"type": "text", "text": text})).collect::<Vec<_>>();
    for (result, files) in [
        (json!({"content": blocks(vec![format!("{data:#}")]), "structuredContent": data}), 1),
        (json!({"content": blocks(vec![log_lines(0..900)]), "structuredContent": {"content": log_lines(0..900)}}), 1),
        (json!({"content": blocks(vec![log_lines(0..900), log_lines(1..900)]), "structuredContent": data}), 3),
        (json!({"content": blocks((0..900).map(|n| log_lines(n..n + 1)).collect())}), 1),
    ] {
        let shrunk = reply(&mut server, &result);
        let map = shrunk["content"][0]["text"].as_str().unwrap();
        assert!(tokens(&shrunk.to_string()) < 750 && shrunk.get("structuredContent").is_none(), "{shrunk}");
        assert_eq!(map.lines().filter(|row| row.starts_with("## saved/")).count(), files, "{map}");
    }

    sandbox.write("own/config.toml", "[gateway]\noffload_tokens = 10\n[gateway.server.notes]\noffload_tokens = 100000");
    let result = json!({"content": blocks(vec![log_lines(0..900)])});
    assert_eq!(reply(&mut serve(&sandbox), &result), result);
}

#[test]
fn a_result_that_cannot_be_stored_is_still_delivered() {
    let sandbox = notes("legacy");
    sandbox.write("own/store", "not a folder");
    let result = json!({"content": [{"type": "text", "text": log_lines(0..900)}]});
    assert_eq!(reply(&mut serve(&sandbox), &result), result);
}

#[test]
fn progress_and_cancellation_are_relayed_and_a_slow_call_blocks_nothing() {
    for mode in ["legacy", "modern"] {
        let sandbox = notes(mode);
        let mut server = serve(&sandbox);
        for id in ["a", "b", "c", "d"] {
            server.send(json!({"id": id, "method": "tools/call", "params": {"name": "call_tool", "arguments": {"name": "notes/slow"}, "_meta": {"progressToken": id}}}));
            assert_eq!(
                server.receive().unwrap()["params"],
                json!({"progressToken": id, "progress": 1.0, "message": "working"})
            );
        }
        server.call("browse", json!({}));
        server.send(json!({"method": "notifications/cancelled", "params": {"requestId": "b"}}));
        eventually(|| heard(&sandbox, mode, "notifications/cancelled") == 1);
        assert_eq!(server.call("call_tool", json!({"name": "notes/count"})), "1");
    }
}

#[test]
fn a_question_reaches_the_user_in_every_pairing_of_eras() {
    let call = json!({"name": "call_tool", "arguments": {"name": "notes/ask"}});
    let answer = json!({"action": "accept", "content": {"name": "Li"}});
    for mode in ["legacy", "modern"] {
        let sandbox = notes(mode);
        let start = || Server::start(&mut sandbox.command(&["serve", "--servers", "servers.json"]));
        let mut old = start();
        let mut hello = Server::hello();
        hello["capabilities"] = json!({"elicitation": {}});
        old.request("initialize", hello);
        old.send(json!({"method": "notifications/initialized"}));
        old.send(json!({"id": "call", "method": "tools/call", "params": call}));
        let question = old.receive().unwrap();
        assert_eq!(question["params"]["message"], "notes: Your name?");
        old.send(json!({"id": question["id"], "result": answer}));
        assert_eq!(old.receive().unwrap()["result"]["content"][0]["text"], "\"Li\"");

        let mut new = start();
        let mut call = call.clone();
        call["_meta"] = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {"elicitation": {"form": {}}},
            "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"}});
        let asked = new.request("tools/call", call.clone())["result"].clone();
        let (key, question) = asked["inputRequests"].as_object().unwrap().iter().next().unwrap();
        assert_eq!(question["params"]["message"], "notes: Your name?");
        call["requestState"] = asked["requestState"].clone();
        call["inputResponses"] = json!({key: answer});
        assert_eq!(new.request("tools/call", call.clone())["result"]["content"][0]["text"], "\"Li\"");
        assert_eq!(new.request("tools/call", call)["result"]["isError"], true);
    }
    // Nothing is claimed that the client cannot do.
    assert_eq!(serve(&notes("legacy")).call("call_tool", json!({"name": "notes/ask"})), "nobody to ask");
}

#[test]
fn a_bad_server_gives_a_clear_error_and_harms_no_other() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "own/config.toml",
        "[gateway.server.mute]\nstart_seconds = 1\n[gateway.server.slow]\ncall_seconds = 0.2",
    );
    configure(
        &sandbox,
        json!({"mute": mock::entry("silent"), "notes": mock::entry("legacy"), "well": mock::entry("modern"), "slow": mock::entry("picky")}),
    );
    let mut server = serve(&sandbox);
    assert_eq!(server.call("call_tool", json!({"name": "well/count"})), "1");
    server.fails("call_tool", json!({"name": "mute/count"}), "unavailable", "did not answer within 1 s");
    server.fails("call_tool", json!({"name": "slow/slow"}), "unavailable", "silent for 0.2 s");
    server.fails("call_tool", json!({"name": "notes/flood"}), "limit", "64 MiB");
    server.fails(
        "call_tool",
        json!({"name": "notes/crash"}),
        "unavailable",
        "3, saying \"Error: the ledger is on fire\"",
    );
    assert_eq!(heard(&sandbox, "legacy", "tools/call crash"), 1);
    assert_eq!(["notes/count", "well/count"].map(|name| server.call("call_tool", json!({"name": name}))), ["1", "2"]);
    server.stdin = None;
    assert!(server.child.wait().unwrap().success());
    #[cfg(target_os = "linux")]
    for mode in ["silent", "legacy", "modern", "picky"] {
        assert_all_gone(&sandbox, mode);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn nothing_that_a_server_starts_outlives_it_or_reads_our_input() {
    let sandbox = Sandbox::new();
    let sh = |script: &str| json!({"command": "sh", "args": ["-c", script]});
    let forks = sh("sleep 60 & echo start $! >> heard-forks; echo 'no licence' >&2; exit 1");
    configure(
        &sandbox,
        json!({"forks": forks, "reads": sh("head -c 1 >/dev/null"), "self": sh(&format!("{BINARY} serve")), "notes": mock::entry("legacy")}),
    );
    let mut server = serve(&sandbox);
    for _ in 0..20 {
        server.fails("call_tool", json!({"name": "forks/x"}), "unavailable", "no licence");
    }
    server.fails("call_tool", json!({"name": "self/browse"}), "unavailable", "behind another lazyctx");
    server.fails("call_tool", json!({"name": "reads/x"}), "unavailable", "did not start");
    assert_eq!(server.request("ping", json!({}))["result"], json!({}));
    server.call("call_tool", json!({"name": "notes/count"}));
    rustix::process::kill_process(rustix::process::Pid::from_child(&server.child), rustix::process::Signal::TERM)
        .unwrap();
    for mode in &["forks", "legacy"] {
        assert_all_gone(&sandbox, mode);
    }
}

#[test]
fn a_shell_can_call_a_tool() {
    let sandbox = notes("modern");
    let call = |arguments: &[&str]| sandbox.run(&[&["call", "--servers", "servers.json"], arguments].concat());
    assert_eq!(call(&["notes/echo", r#"{"text": "hi"}"#]).stdout, "{\"text\":\"hi\"}\n");
    let result = json!({"content": [{"type": "text", "text": log_lines(0..300)}], "isError": true});
    let arguments = json!({"result": result}).to_string();
    let mapped = call(&["notes/reply", &arguments]);
    let whole = call(&["notes/reply", &arguments, "--json"]);
    assert!(mapped.code == 2 && mapped.stdout.starts_with("## saved/"));
    assert_eq!(serde_json::from_str::<Value>(&whole.stdout).unwrap(), result);
    assert!(call(&["notes/count", "--read-only"]).stderr.starts_with("error(denied)"));
    assert!(call(&["notes/count", "[1"]).stderr.starts_with("error(invalid_argument)"));
}

#[test]
fn a_file_or_a_long_text_that_a_server_sends_as_base64_is_stored_and_mapped() {
    let sandbox = notes("legacy");
    let text: String = (0..3000).map(|n| format!("shelf {n} is fine\n")).collect();
    let resource = |bytes: &[u8]| json!({"type": "resource", "resource": {"uri": "shop:///a", "blob": BASE64_STANDARD.encode(bytes)}});
    let content = [
        resource(&fs::read(fixture("office/minutes.docx")).unwrap()),
        resource(text.as_bytes()),
        resource(b"\x89PNG\0"),
    ];
    let mut server = serve(&sandbox);
    let result = reply(&mut server, &json!({"content": content}));
    assert!(result["content"][0]["text"].as_str().unwrap().contains("7: Boxed reminder"), "{result}");
    assert_eq!(result["content"][2], content[2]);
    assert_eq!(server.grep("Boxed|shelf 1700 ").len(), 2);
}
