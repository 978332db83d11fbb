//! `save`, projects, and the store's format.

use std::fs;

use serde_json::json;

use crate::support::*;

#[test]
fn saved_content_is_exact_named_by_content_and_opens_from_another_process() {
    let sandbox = Sandbox::new();
    let content = log_lines(0..1000).replace('\n', "\r\n");
    let path = heading(&sandbox.serve().call("save", json!({"content": content})));
    assert_eq!(fs::read_to_string(sandbox.path("own/store").join(&path)).unwrap(), content);
    let mut later = sandbox.serve();
    assert_eq!(later.call("save", json!({"content": content})), format!("## {path} · log · 1000 lines"));

    // Reading it back pages through it, and makes nothing new.
    let before = files_under(&sandbox.path("own/store"));
    let pages = later.pages("fetch", json!({"path": path}));
    assert!(pages.len() > 10 && pages.iter().all(|page| heading(page) == path));
    assert_eq!(texts(&pages.join("\n")), content.lines().collect::<Vec<_>>());
    assert_eq!(files_under(&sandbox.path("own/store")), before);
}

#[test]
fn a_note_is_appended_to_and_keeps_what_it_replaces() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve();
    assert_eq!(
        server.call("save", json!({"path": "plan.md", "content": "old one"})),
        "## notes/plan.md · markdown · 1 line"
    );
    server.call("save", json!({"path": "notes/plan.md", "content": "old two", "append": true}));
    let reply = server.call("save", json!({"path": "notes/plan.md", "content": "new"}));
    assert_eq!(texts(&server.call("fetch", json!({"path": reply.rsplit(' ').next()}))), ["old one", "old two"]);
    assert_eq!(server.grep("old|new"), ["notes/plan.md:1: new"]);

    for path in ["notes/../x", "../x", "/x", "docs/x", "saved/x"] {
        server.fails("save", json!({"path": path, "content": "x"}), "denied", "notes/");
    }
    for path in ["notes", "notes/a:b", "notes/plan.md/x", "notes/.env", "notes/nul.txt", "notes/@other/x"] {
        server.fails("save", json!({"path": path, "content": "x"}), "invalid_argument", "notes/plan.md");
    }
    server.fails("save", json!({"content": "x", "append": true}), "invalid_argument", "needs a path");
    server.fails("save", json!({"path": "big", "content": "x".repeat(10_000_001)}), "limit", "10 MB");
    assert!(files_under(&sandbox.path("docs")).is_empty());
}

#[test]
fn listings_cover_this_project_and_what_has_none() {
    let sandbox = Sandbox::new();
    for path in &["repo/.git/HEAD", "repo/a/x", "repo/b/x"] {
        sandbox.write(path, "");
    }
    let mut saved = Vec::new();
    for (options, word) in [(&["--root", "repo/a"][..], "ours"), (&["--root", "docs"], "theirs"), (&[], "nobody's")] {
        let mut server = sandbox.serve_with(options);
        saved.push(heading(&server.call("save", json!({"content": format!("item {word}")}))));
        server.call("save", json!({"content": format!("item {word}"), "path": format!("notes/{word}")}));
    }
    let mut server = sandbox.serve_with(&["--root", "repo/b"]);
    let found = server.grep("item").join("\n");
    assert_eq!(["item ours", "item theirs", "item nobody's"].map(|item| found.matches(item).count()), [2, 0, 2]);
    assert_eq!(texts(&server.call("fetch", json!({"path": saved[1]}))), ["item theirs"]);
    assert_eq!(texts(&server.call("fetch", json!({"path": "notes/nobody's"}))), ["item nobody's"]);
    assert_eq!(sandbox.serve_with(&["--root", "repo/b", "--all-projects"]).grep("item").len(), 6);
}

#[test]
fn a_store_of_format_1_opens_whole() {
    let sandbox = Sandbox::new();
    sandbox.copy(fixture("store-v1").as_ref(), "own/store");
    let mut server = sandbox.serve_with(&["--all-projects"]);
    let mut paths = entries(&server.call("glob", json!({"pattern": "**"})));
    paths.sort();
    paths.push("saved/note-c76ca4ee.txt".into());
    let replies = paths.iter().map(|path| server.call("fetch", json!({"path": path}))).collect::<Vec<_>>().join("\n\n");
    insta::assert_snapshot!(regex::Regex::new(r"\d+ \w+ ago").unwrap().replace_all(&replies, "AGE"));

    let conversation = |name: &str| fixture(&format!("compacted-v1/{name}.json"));
    let parse = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
    for name in ["trimmed", "summarised"] {
        let restored = sandbox.run(&["restore", &conversation(name)]).stdout;
        assert_eq!(parse(&restored), parse(&fs::read_to_string(conversation("original")).unwrap()));

        // A later round builds on what that release left.
        let longer = |name: &str| {
            let mut request = parse(&fs::read_to_string(conversation(name)).unwrap());
            let messages = if request.is_array() { &mut request } else { &mut request["messages"] };
            let more = ["assistant", "user"]
                .repeat(9)
                .into_iter()
                .map(|role| json!({"role": role, "content": "More. ".repeat(90)}));
            messages.as_array_mut().unwrap().extend(more);
            request
        };
        sandbox.write("longer.json", longer(name).to_string());
        let again = sandbox.run(&["compact", "longer.json", "--threshold", "1500"]);
        assert!(again.stderr.contains("archived as"), "{}", again.stderr);
        sandbox.write("again.json", again.stdout);
        assert_eq!(parse(&sandbox.run(&["restore", "again.json"]).stdout), longer("original"));
    }
    server.fails("fetch", json!({"path": "saved/text-c9fbd865.txt"}), "not_found", "was evicted on 2026-12-25");
    server.fails("fetch", json!({"path": "saved/text-7ab0a2f0.txt"}), "not_found", "was forgotten");
    let chat = "p/0b7e5c1a-9d42-4f3e-8a61-2c5d7e9f0a13.jsonl";
    sandbox.write(&format!(".claude/projects/{chat}"), "{}");
    assert!(sandbox.run(&["fetch", &format!("chats/claude-code/{chat}"), "--chats"]).stderr.contains("was forgotten"));

    let receipt = "own/store/clients/claude-code/receipt.json";
    let here = json!(sandbox.path(".claude.json")).to_string();
    sandbox.write(
        receipt,
        fs::read_to_string(sandbox.path(receipt)).unwrap().replace("\"/home/example/.claude.json\"", &here),
    );
    sandbox.write(".claude.json", r#"{"theme": "light", "mcpServers": {"lazyctx": {"command": "lazyctx"}}}"#);
    assert!(sandbox.run(&["setup", "claude-code", "--remove"]).code == 0 && !sandbox.path(receipt).exists());
    assert_eq!(parse(&fs::read_to_string(sandbox.path(".claude.json")).unwrap()), json!({"theme": "light"}));
}

#[test]
fn a_newer_store_is_refused_untouched() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve();
    sandbox.write("own/store/FORMAT", "2\n");
    server.fails("save", json!({"content": "x"}), "unavailable", "Upgrade lazyctx");
    let output = sandbox.run(&["serve"]);
    assert!(output.code == 2 && output.stderr.contains("has format \"2\""));
    assert_eq!(files_under(&sandbox.path("own/store")), [sandbox.path("own/store/FORMAT")]);
}

#[test]
fn a_shared_note_is_one_note_by_either_of_its_paths() {
    let sandbox = Sandbox::new();
    sandbox.serve_with(&[]).call("save", json!({"path": "tips.md", "content": "tip one"}));
    let mut server = sandbox.serve();
    server.call("save", json!({"path": "tips.md", "content": "tip two", "append": true}));
    assert_eq!(texts(&server.call("fetch", json!({"path": "notes/tips.md"}))), ["tip one", "tip two"]);
    server.call("save", json!({"path": "notes/@shared/tips.md", "content": "tip three"}));
    assert_eq!(sandbox.run(&["forget", "notes/tips.md"]).code, 0);
    assert!(!files_under(&sandbox.path("own/store")).iter().any(|file| holds(file, "tip one")));
}
