//! `status`, `stats`, `forget`, `gc` and the quota.

use std::fs;

use serde_json::{Value, json};

use crate::hooks::hook;
use crate::support::*;
use crate::{gateway, mock};

const WORD: &str = "zqxjkvwq";

#[track_caller]
fn run(sandbox: &Sandbox, arguments: &[&str]) -> String {
    let output = sandbox.run(&[arguments, &["--root", "docs"]].concat());
    assert_eq!(output.code, 0, "{}", output.stderr);
    output.stdout
}

fn report(sandbox: &Sandbox, arguments: &[&str]) -> Value {
    serde_json::from_str(&run(sandbox, &[arguments, &["--json"]].concat())).unwrap()
}

/// Makes it as if that many days had passed since a stored file was used.
fn age(sandbox: &Sandbox, path: &str, days: i64) {
    let file = format!("own/store/metadata/{path}.json");
    let mut fields: Value = serde_json::from_slice(&fs::read(sandbox.path(&file)).unwrap()).unwrap();
    fields["last_used"] = (jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24 * days)).to_string().into();
    sandbox.write(&file, fields.to_string());
}

fn is_stored(sandbox: &Sandbox, path: &str) -> bool {
    sandbox.path("own/store").join(path).exists()
}

/// Our files that have the word.
fn holders(sandbox: &Sandbox) -> Vec<String> {
    let files = files_under(&sandbox.path("own")).into_iter();
    files.filter(|file| holds(file, WORD)).map(|file| file.display().to_string()).collect()
}

fn write_chat(sandbox: &Sandbox, file: &str, text: &str) {
    let record = |n: u32| json!({"type": "user", "uuid": n.to_string(), "sessionId": "s", "cwd": sandbox.path("docs"), "message": {"role": "user", "content": text}});
    sandbox.write(file, (0..800).map(|n| format!("{}\n", record(n))).collect::<String>());
}

#[test]
fn the_quota_holds_and_a_live_sessions_handles_go_last() {
    let sandbox = Sandbox::new();
    sandbox.write("own/config.toml", "quota_mb = 10");
    let content = |n: u32| json!({"content": format!("{n} {}\n", "word ".repeat(200)).repeat(2000)});
    let mut idle = sandbox.serve();
    let mut ended = sandbox.serve();
    let held = heading(&idle.call("save", content(0)));
    let others: Vec<String> = (1..4).map(|n| heading(&ended.call("save", content(n)))).collect();
    ended.call("save", json!({"content": "keep", "path": "notes/plan.md"}));
    drop(ended);
    age(&sandbox, &held, 30);
    for (path, days) in others.iter().zip([9, 20, 8]) {
        age(&sandbox, path, days);
    }

    let mut busy = sandbox.serve();
    let all = [&others[1], &others[0], &others[2], &held];
    for (step, n) in (4..8).enumerate() {
        busy.call("save", content(n));
        // On some systems a deleted file keeps its name while it is open, as an indexer may have it.
        eventually(|| !is_stored(&sandbox, all[step]));
        assert!(all[step + 1..].iter().all(|path| is_stored(&sandbox, path)), "step {step}");
    }
    // The rest was used this week.
    busy.fails("save", content(8), "unavailable", "quota_mb");
    let used = report(&sandbox, &["status"])["store_bytes"]["saved"].as_u64().unwrap();
    assert!((8_000_000..=10_000_000).contains(&used));
    assert_eq!(texts(&idle.call("fetch", json!({"path": "notes/plan.md"}))), ["keep"]);
}

#[test]
fn a_handle_works_later_and_once_evicted_says_what_to_run_again() {
    let sandbox = Sandbox::new();
    gateway::configure(&sandbox, json!({"notes": mock::entry("legacy")}));
    let result = json!({"content": [{"type": "text", "text": log_lines(0..2000)}]});
    let arguments =
        json!({"name": "notes/reply", "arguments": {"key": format!("ghp_{}", WORD.repeat(5)), "result": result}});
    let path = heading(&gateway::serve(&sandbox).call("call_tool", arguments));
    assert!(holders(&sandbox).is_empty());
    assert_eq!(sandbox.run(&["run", "--root", "docs", "--", BINARY, "--version"]).code, 0);
    let terminal = heading(&run(&sandbox, &["fetch", "terminals/last"]));
    write_chat(&sandbox, "session.jsonl", "pinned");
    hook(&sandbox, "codex", "PreCompact", json!({}));
    let archive = entries(&run(&sandbox, &["glob", "saved/transcript*"])).remove(0);

    age(&sandbox, &path, 1);
    assert!(run(&sandbox, &["gc", "--all"]).starts_with("evicted 0 files"));
    // Reading it counts as using it.
    age(&sandbox, &path, 9);
    assert!(run(&sandbox, &["fetch", &path, "--start", "-1"]).contains(&log_id(1999)));
    assert!(run(&sandbox, &["gc", "--all"]).starts_with("evicted 0 files"));

    for path in &[&path, &terminal, &archive] {
        age(&sandbox, path, 9);
    }
    assert!(run(&sandbox, &["gc"]).starts_with("evicted 0 files"));
    assert_eq!(entries(&run(&sandbox, &["gc", "--all", "--dry-run"])).len(), 2);
    assert_eq!(entries(&run(&sandbox, &["gc", "--all"])).len(), 2);
    assert!(is_stored(&sandbox, &archive));
    let mut server = sandbox.serve();
    server.fails("fetch", json!({"path": path}), "not_found", r#"the result of notes/reply {"key":"[masked]""#);
    server.fails("grep", json!({"path": terminal, "pattern": "a"}), "not_found", "--version`");
    server.fails("fetch", json!({"path": "saved/typo.txt"}), "not_found", "does not exist");
    assert!(run(&sandbox, &["forget", &path, "-r", "./terminals"]).ends_with("forgot 2 files\n"));
    for gone in [path, terminal] {
        assert!(
            !["notes/reply", "--version"].iter().any(|word| gateway::stored(
                &sandbox,
                &format!("metadata/{gone}.json")
            )
            .contains(word))
        );
    }
}

#[test]
fn a_forgotten_chat_leaves_no_trace_and_does_not_come_back() {
    let sandbox = Sandbox::new();
    let chat = ".claude/projects/p/one.jsonl";
    for (file, text) in
        [(chat, WORD), (".claude/projects/p/one/subagents/a.jsonl", WORD), (".claude/projects/p/two.jsonl", "giraffe")]
    {
        write_chat(&sandbox, file, text);
    }
    let fire_hooks = || {
        let result = json!({"transcript_path": sandbox.path(chat), "tool_name": "Bash", "tool_response": {"stdout": format!("{WORD}\n").repeat(9000)}});
        ["PreCompact", "PostToolUse"].map(|event| hook(&sandbox, "claude-code", event, result.clone()))
    };
    fire_hooks();
    let mut server = sandbox.serve_with(&["--root", "docs", "--chats"]);
    run(&sandbox, &["index", "--chats"]);
    let before = holders(&sandbox);
    assert!(
        ["indexes", "views", "transcript-", "Bash-"].iter().all(|part| before.iter().any(|file| file.contains(part))),
        "{before:?}"
    );
    assert!(server.call("search", json!({"query": WORD})).contains("## "));

    assert!(
        run(&sandbox, &["forget", "chats/claude-code/p/one.jsonl", "--dry-run"]).ends_with("would forget 4 files\n")
    );
    assert_eq!(holders(&sandbox).len(), before.len());
    assert!(run(&sandbox, &["forget", "chats/claude-code/p/one.jsonl"]).ends_with("forgot 4 files\n"));
    assert_eq!(holders(&sandbox), [""; 0]);
    assert_eq!(fire_hooks(), [Value::Null, Value::Null]);
    run(&sandbox, &["index", "--chats"]);
    assert!(server.grep(WORD).is_empty() && server.grep("giraffe").len() == 800);
    server.fails("fetch", json!({"path": "chats/claude-code/p/one.jsonl"}), "not_found", "forgotten");
    drop(server);
    assert!(holders(&sandbox).is_empty() && sandbox.path(chat).exists());
}

#[test]
fn forget_takes_a_notes_earlier_versions_and_never_a_users_file() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/a.txt", "mine\n");
    for content in [WORD, "second"] {
        run(&sandbox, &["save", content, "--path", "notes/a/plan.md"]);
    }
    let saved = heading(&run(&sandbox, &["save", &format!("also {WORD}")]));
    run(&sandbox, &["save", "stays"]);
    sandbox.index();
    for (path, says) in [
        ("docs/a.txt", "never changes it"),
        ("notes/a", "Add -r"),
        ("notes/a/plan.md:1", "whole file"),
        ("saved/typo", "not exist"),
    ] {
        let output = sandbox.run(&["forget", &saved, path, "--root", "docs"]);
        assert!(output.code == 2 && output.stderr.contains(says) && is_stored(&sandbox, &saved), "{}", output.stderr);
    }
    assert!(run(&sandbox, &["forget", "-r", "notes/a", &saved]).ends_with("forgot 3 files\n"));
    assert_eq!(holders(&sandbox), [""; 0]);
    assert_eq!(sandbox.serve().grep("stays|mine|second").len(), 2);
    sandbox.serve().fails("fetch", json!({"path": saved}), "not_found", "forgotten");
}

#[test]
fn a_new_masking_rule_rebuilds_the_index() {
    let sandbox = Sandbox::new();
    write_chat(&sandbox, "docs/a.jsonl", &format!("the code is {WORD}"));
    sandbox.index();
    assert!(!holders(&sandbox).is_empty());
    sandbox.write("own/config.toml", "mask_patterns = ['zqx\\w+']");
    assert!(sandbox.serve().grep(WORD).is_empty());
    sandbox.index();
    assert_eq!(sandbox.serve().grep(r"code is \[masked\]").len(), 800);
    run(&sandbox, &["gc"]);
    assert_eq!(holders(&sandbox), [""; 0]);
    assert!(sandbox.has_commit() && !run(&sandbox, &["status"]).contains("zqx"));
    sandbox.write("own/config.toml", "mask_patterns = ['(']");
    assert!(sandbox.run(&["status"]).stderr.contains("pattern 1 of mask_patterns"));
}

#[test]
fn status_names_what_is_read_what_is_not_and_what_to_do() {
    let sandbox = Sandbox::new();
    for (file, content) in [("a.md", "# A\n"), ("b.log", "started\n"), ("c.png", "\0\0\0\0"), (".env", "A=1")] {
        sandbox.write(&format!("docs/{file}"), content);
    }
    write_chat(&sandbox, ".claude/projects/p/one.jsonl", "hello");
    sandbox.append(".claude/projects/p/one.jsonl", "{\"type\": \"hologram\", \"text\": \"The van leaves on Tuesday, once the route is built and all is loaded.\"}\n");
    sandbox.write(".claude/projects/p/new.jsonl", json!({"cwd": sandbox.path("docs"), "layout": 9}).to_string());
    sandbox.write(
        ".cursor/mcp.json",
        json!({"mcpServers": {"lazyctx": {"command": sandbox.path("gone/lazyctx")}}}).to_string(),
    );
    gateway::configure(&sandbox, json!({"notes": mock::entry("legacy"), "broken": {"command": "no-such-program"}}));
    let options = ["--chats", "--servers", "servers.json"];
    for behind in [2, 0] {
        let status = report(&sandbox, &[&["status"], &options[..]].concat());
        let docs = &status["mounts"][0];
        let chats = &status["mounts"][1];
        assert_eq!((&docs["read"], &docs["not_indexed"]), (&json!({"log": 1, "markdown": 1}), &json!(behind)));
        assert_eq!(
            docs["skipped"],
            json!([{"path": "docs/.env", "reason": "credentials"}, {"path": "docs/c.png", "reason": "binary"}])
        );
        assert_eq!(chats["remarks"].as_array().unwrap().len(), 2, "{chats}");
        assert_eq!(status["upstreams"][0]["state"], if behind == 0 { "synced" } else { "not synced" });
        run(&sandbox, &[&["index"], &options[..]].concat());
    }
    let text = run(&sandbox, &[&["status"], &options[..]].concat());
    let told =
        ["quota_mb = 5000", "index: up to date", "broken · failed", "no-such-program", "lazyctx setup cursor", "--raw"];
    assert!(told.iter().all(|words| text.contains(words)), "{text}");
}

#[test]
fn stats_count_follow_ups_and_definitions_against_the_saving() {
    let sandbox = Sandbox::new();
    gateway::configure(&sandbox, json!({"notes": mock::entry("legacy")}));
    let mut server = gateway::serve(&sandbox);
    let result = json!({"content": [{"type": "text", "text": log_lines(0..300)}]});
    let path = heading(&server.call("call_tool", json!({"name": "notes/reply", "arguments": {"result": result}})));
    assert!(report(&sandbox, &["stats"])["total"]["saved"].as_i64().unwrap() > 5000);
    let pages = server.pages("fetch", json!({"path": path}));
    server.tools();
    eventually(|| report(&sandbox, &["stats"])["tools"]["definitions"]["returned"].as_u64() > Some(1000));
    let stats = report(&sandbox, &["stats"]);
    assert!(stats["total"]["saved"].as_i64().unwrap() < 0 && stats["tools"]["fetch"]["kept_out"] == 0, "{stats}");
    let ratio = stats["tools"]["fetch"]["returned"].as_f64().unwrap() / tokens(&pages.concat()) as f64;
    assert!((0.8..1.25).contains(&ratio), "{ratio}");

    sandbox.write("docs/a.log", log_lines(0..100));
    for _ in 0..3 {
        let _ = server.grep(&log_id(5));
    }
    run(&sandbox, &["grep", "GET", "--no-stats"]);
    let grep = report(&sandbox, &["stats"])["tools"]["grep"].clone();
    assert_eq!((&grep["calls"], &grep["documents"]), (&json!(3), &json!(log_lines(0..100).len() / 4)));
    assert!(run(&sandbox, &["stats"]).contains('█'));
}

#[test]
fn only_a_chats_archive_takes_the_chat_with_it() {
    let sandbox = Sandbox::new();
    write_chat(&sandbox, "session.jsonl", "hello");
    hook(&sandbox, "claude-code", "PreCompact", json!({}));
    let archive = entries(&run(&sandbox, &["glob", "saved/*"])).remove(0);
    let result =
        json!({"tool_name": "mcp__transcript__get", "tool_response": [{"type": "text", "text": log_lines(0..500)}]});
    hook(&sandbox, "claude-code", "PostToolUse", result.clone());
    let saved = entries(&run(&sandbox, &["glob", "saved/transcript-get-*"])).remove(0);
    assert_eq!(entries(&run(&sandbox, &["forget", &saved])), [saved]);
    assert!(!hook(&sandbox, "claude-code", "PostToolUse", result).is_null());
    assert_eq!(entries(&run(&sandbox, &["forget", &archive])).len(), 2);
}

#[test]
fn status_says_why_a_model_cannot_be_used() {
    let sandbox = Sandbox::new();
    sandbox.write("own/config.toml", "model = 'nowhere'");
    let problem = report(&sandbox, &["status"])["problems"][0].clone();
    assert!(problem["what"].as_str().unwrap().ends_with("nowhere cannot be used: it has no config.json"), "{problem}");
    assert!(problem["fix"].as_str().unwrap().contains("lazyctx model install"));
}

#[test]
fn a_file_whose_metadata_cannot_be_read_is_kept_and_named() {
    for damage in [Some("{\"pins\": [\"compa"), Some(""), Some("{\"pins\": 7}"), Some("{}"), None] {
        let sandbox = Sandbox::new();
        let [damaged, sound] = ["one", "two"].map(|text| heading(&run(&sandbox, &["save", text])));
        age(&sandbox, &sound, 30);
        let metadata = format!("own/store/metadata/{damaged}.json");
        match damage {
            Some(text) => sandbox.write(&metadata, text),
            None => fs::remove_file(sandbox.path(&metadata)).unwrap(),
        }
        sandbox.set_modified(&format!("own/store/{damaged}"), "2020-01-01T00:00Z");
        run(&sandbox, &["gc", "--all"]);
        assert!(is_stored(&sandbox, &damaged) && !is_stored(&sandbox, &sound), "{damage:?}");
        // Neither reading it nor saving it again passes it off as a file that was never pinned.
        run(&sandbox, &["fetch", &damaged]);
        assert!(report(&sandbox, &["status"])["problems"].to_string().contains(&damaged), "{damage:?}");
        run(&sandbox, &["save", "one"]);
        age(&sandbox, &damaged, 30);
        run(&sandbox, &["gc", "--all"]);
        assert!(is_stored(&sandbox, &damaged), "{damage:?}");
    }
}
