//! Meetings and agents' histories: scope, time, and what search makes of talk.

use serde_json::json;

use crate::support::*;

fn small_talk(turns: usize) -> String {
    (0..turns)
        .map(|n| format!("{}: We went over item number{n} and had nothing to add to it.\n", ["Ana", "Bo"][n % 2]))
        .collect()
}

fn record(cwd: &std::path::Path, id: &str, kind: &str, content: serde_json::Value) -> String {
    format!(
        "{}\n",
        json!({"parentUuid": null, "cwd": cwd, "type": kind, "uuid": id, "timestamp": "2026-03-09T14:05:00Z", "message": {"role": kind, "content": content}})
    )
}

#[test]
fn chats_are_scoped_by_the_folder_that_they_record() {
    let sandbox = Sandbox::new();
    sandbox.write("w/山田/.git/HEAD", "");
    sandbox.write("w/田中/.git/HEAD", "");
    sandbox.write("w/tree/.git", format!("gitdir: {}\n", sandbox.path("w/山田/.git/worktrees/tree").display()));
    for (name, cwd) in
        [("theirs", "w/田中"), ("s/subagents/helper", "w/山田"), ("worktree", "w/tree"), ("ours", "w/山田/src")]
    {
        sandbox.write(
            &format!(".claude/projects/-w---/{name}.jsonl"),
            record(&sandbox.path(cwd), "1", "user", format!("zebra {name}").into()),
        );
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    let mut server = sandbox.serve_with(&["--root", "w/山田", "--chats"]);
    let listing = server.call("browse", json!({"path": "chats"}));
    assert!(
        listing.contains("- chats/claude-code/-w---/ours.jsonl · chat · 2026-03-09 14:05 · zebra ours\n")
            && listing.contains("山田 alone"),
        "{listing}"
    );
    assert_eq!((entries(&listing).len(), server.grep("zebra").len()), (3, 3));
    assert!(server.call("fetch", json!({"path": "chats/last"})).contains("zebra ours"));
    for (tool, arguments) in [("grep", json!({"pattern": "theirs"})), ("search", json!({"query": "theirs"}))] {
        assert!(server.call(tool, arguments).contains("other projects' chats do have matches"));
    }
    assert!(!server.call("grep", json!({"pattern": "giraffe"})).contains("other projects"));
    assert_eq!(sandbox.serve_with(&["--root", "w/山田", "--chats", "--all-projects"]).grep("zebra").len(), 4);
    let reply = sandbox.serve_with(&["--root", "w/山田"]).call("search", json!({"query": "zebra"}));
    assert!(reply.starts_with("no matches") && reply.contains("--chats"));
}

#[test]
fn every_clients_layout_is_read_and_nothing_beside_it() {
    let sandbox = Sandbox::new();
    let root = real(&sandbox.path("docs"));
    let sample = |name: &str| {
        std::fs::read_to_string(fixture(&format!("formats/{name}")))
            .unwrap()
            .replace("\"/home/example/orders\"", &json!(root).to_string())
    };
    let cursor = format!(
        ".cursor/projects/{}",
        root.to_str().unwrap().replace(|c: char| !c.is_alphanumeric(), "-").trim_matches('-')
    );
    sandbox.write(".claude/projects/p/a.jsonl", sample("claude-code.jsonl"));
    let unknown =
        json!({"type": "hologram", "text": "The van leaves on Tuesday, once the route is built and all is loaded."});
    sandbox.append(".claude/projects/p/a.jsonl", &format!("{unknown}\n"));
    sandbox.write(
        ".codex/sessions/2026/03/09/rollout-a.jsonl.zst",
        zstd::encode_all(sample("codex.jsonl").as_bytes(), 1).unwrap(),
    );
    sandbox.write(&format!("{cursor}/agent-transcripts/a/a.jsonl"), sample("cursor.jsonl"));
    sandbox.write(&format!("{cursor}/mcp-auth.json"), "{\"private\": 1}");
    sandbox.write(".gemini/tmp/p/chats/session-a.jsonl", sample("gemini.jsonl"));
    sandbox.write(".gemini/tmp/p/.project_root", root.to_str().unwrap());
    let mut server = sandbox.serve_with(&["--root", "docs", "--chats"]);
    let listing = server.call("browse", json!({"path": "chats"}));
    for request in ["Why does checkout fail?", "List the files", "Rename the module", "Count the orders"] {
        assert!(listing.contains(request), "{listing}");
    }
    assert!(server.grep("private").is_empty());
    server.fails(
        "fetch",
        json!({"path": sandbox.path(&format!("{cursor}/mcp-auth.json"))}),
        "denied",
        "not a chat history",
    );

    // A repeated record is one hit, an unknown one is counted, and a summary is labelled.
    let reply = server.call("grep", json!({"pattern": "checkout fail|rounded twice"}));
    assert!(texts(&reply).len() == 2 && reply.contains("summary: The total") && reply.contains("1 unknown"), "{reply}");
    sandbox.run(&["index", "--root", "docs", "--chats"]);
    std::fs::remove_file(sandbox.path(".claude/projects/p/a.jsonl")).unwrap();
    assert!(server.call("search", json!({"query": "checkout"})).starts_with("no matches"));
}

#[test]
fn our_own_calls_do_not_outrank_the_source() {
    let sandbox = Sandbox::new();
    let cwd = std::path::Path::new("/");
    let mut history = record(cwd, "fact", "user", "The staging database is called heron.".into());
    for n in 0..10 {
        let (name, input) = [
            ("mcp__lazyctx__search", json!({"query": "staging database name"})),
            ("Bash", json!({"command": "lazyctx search 'staging database name'"})),
        ][n % 2]
            .clone();
        history += &record(
            cwd,
            &format!("c{n}"),
            "assistant",
            json!([{"type": "tool_use", "id": n.to_string(), "name": name, "input": input}]),
        );
        history += &record(
            cwd,
            &format!("r{n}"),
            "user",
            json!([{"type": "tool_result", "tool_use_id": n.to_string(), "content": "1: The staging database is called heron."}]),
        );
    }
    let mixed =
        json!([{"type": "tool_use", "id": "m", "name": "Bash", "input": {"command": "lazyctx search x && make"}}]);
    history += &record(cwd, "m", "assistant", mixed);
    history += &record(cwd, "n", "user", json!([{"type": "tool_result", "tool_use_id": "m", "content": "no rule"}]));
    sandbox.write("docs/a.jsonl", history);
    assert_eq!(sandbox.serve().grep("no rule").len(), 1);
    let reply = sandbox.serve().call("search", json!({"query": "staging database name"}));
    assert!(quotes(&reply)[0].1 == 1 && reply.matches("staging").count() == 1, "{reply}");
}

#[test]
fn search_knows_speakers_dates_phrases_numbers_and_typos() {
    let sandbox = Sandbox::new();
    let turns = [
        "[2026-01-05 09:00] Ana: The warehouse lease is the thing that worries me the most right now.",
        "[2026-02-09 09:00] Bo: The warehouse lease is a thing that does not worry me in the least.",
        "[2026-03-02 09:00] Ana: Our margin came to twelve point five percent in the end, after all that.",
        "[2026-03-09 09:00] Bo: A light that is green means the opposite of what you would expect here.",
        "[2026-04-06 09:00] Ana: They finally gave us the green light for the new office on the corner.",
    ];
    sandbox.write("docs/a.txt", turns.map(|turn| format!("{turn}\n{}", small_talk(30))).concat());
    let mut server = sandbox.serve();
    for (query, turn) in [
        ("What did Bo say about the lease?", 1),
        ("What did Ana say about the lease?", 0),
        ("lease on 9 February", 1),
        ("12.5", 2),
        ("\"green light\"", 4),
        ("margni", 2),
    ] {
        let found = texts(&server.call("search", json!({"query": query, "max_tokens": 100})));
        assert!(found.contains(&turns[turn].to_string()), "{query}: {found:?}");
    }
}

#[test]
fn a_later_mention_is_shown_and_one_document_does_not_flood() {
    let sandbox = Sandbox::new();
    let debate: String = (0..40)
        .map(|n| format!("Ana: On the budget, point{n} is that the budget should stay at a million.\n"))
        .collect();
    sandbox.write("docs/2026-03-02.txt", format!("{debate}{}Bo: We cut the budget.\n", small_talk(200)));
    sandbox.write(
        "docs/20260309 review.txt",
        format!("{}Bo: The budget is restored.\n{}", small_talk(80), small_talk(80)),
    );
    let reply = sandbox.serve().call("search", json!({"query": "budget", "max_tokens": 400}));
    assert!(reply.starts_with("## docs/2026-03-02.txt · transcript · 2026-03-02\n"), "{reply}");
    assert!(reply.contains("\n241: Bo: We cut the budget.\n"), "{reply}");
    assert!(reply.contains("\n81: Bo: The budget is restored."), "{reply}");

    sandbox.write("docs/copy.txt", debate.replace("point", "remark") + &small_talk(20));
    sandbox.write(
        "docs/same.txt",
        "Bo: The very same words about the zebra again.\nAna: Yes.\n".repeat(200)
            + "Bo: Something else about the zebra, at last.\n",
    );
    let mut server = sandbox.serve();
    assert_eq!(server.call("search", json!({"query": "budget", "max_tokens": 400})).matches("## ").count(), 3);
    let reply = server.call("search", json!({"query": "zebra", "max_tokens": 400}));
    assert!(reply.matches("very same").count() == 1 && reply.contains("at last"), "{reply}");
}

#[test]
fn since_and_until_narrow_browse_grep_and_search() {
    let sandbox = Sandbox::new();
    let recent = (jiff::Timestamp::now() - jiff::SignedDuration::from_mins(30)).strftime("%Y-%m-%dT%H:%M:%SZ");
    sandbox.write("docs/a.log", "2026-03-08 14:05:00 x one\n2026-03-09 13:59:59 x two\n2026-03-09 14:00:00 x three\n  x trace\n2026-03-09 14:10:59 x four\n2026-03-09 14:11:00 x five\n2026-03-10 01:00:00 x six\n");
    sandbox.write("docs/b.log", format!("2020-01-01T00:00:00Z x old\n{recent} x new\n"));
    sandbox.write("docs/c.txt", "x timeless\n");
    let mut server = sandbox.serve_with(&["--root", "docs", "--root", &fixture("demo/meetings")]);
    let mut lines = |path: &str, since: Option<&str>, until: Option<&str>| {
        let calls = [("browse", json!({})), ("grep", json!({"pattern": "."}))].map(|(tool, mut arguments)| {
            arguments["path"] = path.into();
            arguments["since"] = since.into();
            arguments["until"] = until.into();
            quotes(&server.call(tool, arguments)).iter().map(|quote| quote.1).collect::<Vec<_>>()
        });
        assert_eq!(calls[0], calls[1]);
        calls[0].clone()
    };
    assert_eq!(lines("a.log", Some("14:00"), Some("14:10")), [3, 4, 5]);
    assert_eq!(lines("a.log", None, Some("2026-03-08")), [1]);
    assert_eq!(lines("a.log", Some("2026-03-09T14:11"), None), [6, 7]);
    assert_eq!(lines("a.log", Some("23:00"), Some("02:00")), [7]);
    sandbox
        .write("docs/2026-03-09.txt", "[10:00] Ann: One thing.\n[10:30] Bo: Two things.\n[11:00] Ann: Three things.\n");
    assert_eq!(lines("2026-03-09.txt", Some("2026-03-09 10:30"), None), [2, 3]);
    assert_eq!(lines("b.log", Some("2h"), None), [2]);
    assert_eq!(lines("q3-planning.txt", Some("00:18"), Some("00:18")), [53, 54, 55, 56]);
    assert_eq!(lines("q3-planning.txt", Some("19:00"), None), [57]);
    let reply =
        server.call("search", json!({"query": "x", "path": "docs", "since": "2026-03-10", "until": "2026-03-10"}));
    assert_eq!(texts(&reply), ["2026-03-10 01:00:00 x six"]);
    assert!(
        reply.contains("window: 2026-03-10 to 2026-03-10") && reply.contains("dated by modification time: docs/c.txt"),
        "{reply}"
    );
    server.fails("grep", json!({"pattern": "x", "since": "teatime"}), "invalid_argument", "an age (2h)");
}

#[test]
fn a_chats_map_knows_named_users_and_arguments_with_commas() {
    let sandbox = Sandbox::new();
    let mut lines = String::new();
    for task in ["Draft the menu.", "Print the menu."] {
        lines += &format!("{}\n", json!({"role": "user", "name": "noor", "content": task}));
        for (tool, input) in
            [("Edit", json!({"file_path": "soup, bread.md"})), ("Bash", json!({"command": "lp -t 'one, two'"}))]
        {
            let call = json!({"type": "tool_use", "id": tool, "name": tool, "input": input});
            let result = json!({"type": "tool_result", "tool_use_id": tool, "is_error": tool == "Bash", "content": "a line\n".repeat(400)});
            lines += &format!(
                "{}\n{}\n",
                json!({"role": "assistant", "content": [call]}),
                json!({"role": "user", "content": [result]})
            );
        }
    }
    sandbox.write("docs/a.jsonl", lines);
    let map = sandbox.serve().call("browse", json!({"path": "a.jsonl"}));
    let rows: Vec<&str> = map.lines().filter(|row| row.starts_with('[')).collect();
    assert!(rows.len() == 2 && map.contains("Print the menu."), "{map}");
    assert!(rows.iter().all(|row| row.contains("soup, bread.md") && row.contains("lp -t 'one, two'")), "{map}");
}
