//! Each rendered format, and the maps.

use std::cell::RefCell;

use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use crate::support::*;

fn samples() -> Vec<(String, Vec<u8>)> {
    let mut files = files_under(fixture("formats").as_ref());
    files.sort();
    files
        .iter()
        .map(|file| (file.file_name().unwrap().to_str().unwrap().to_owned(), std::fs::read(file).unwrap()))
        .collect()
}

#[test]
fn every_format_reads_as_reviewed() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve_with(&["--root", &fixture("formats")]);
    for (name, _) in samples().iter().filter(|(name, _)| name != "messages.jsonl") {
        let mut replies = vec![server.call("browse", json!({"path": name}))];
        replies.extend(
            entries(&replies[0]).iter().map(|part| server.call("fetch", json!({"path": part}))).collect::<Vec<_>>(),
        );
        insta::assert_snapshot!(name.replace(' ', "-"), replies.join("\n\n"));
    }
}

#[test]
fn no_damage_to_any_format_causes_a_panic() {
    let sandbox = Sandbox::new();
    let samples = samples();
    let server = RefCell::new(sandbox.serve());
    let pieces = prop::sample::select(vec![
        "",
        "\"",
        "{",
        "]",
        "\n",
        "\\",
        "null",
        "漢",
        "\\ud83e",
        ":",
        "99999999999999999999",
        "<",
        "-->",
        "\0",
    ]);
    let edits = prop::collection::vec((any::<prop::sample::Index>(), 0..30usize, pieces), 1..4);
    let result = TestRunner::new(seeded(20)).run(&(edits, 1..30usize), |(edits, copies)| {
        for (name, mut bytes) in samples.iter().cloned() {
            for (place, length, piece) in &edits {
                let at = place.index(bytes.len() + 1);
                bytes.splice(at..bytes.len().min(at + length), piece.bytes());
            }
            sandbox.write(&format!("docs/{name}"), bytes.repeat(copies));
            let calls = [
                ("browse", json!({"max_tokens": 100})),
                ("browse", json!({"max_tokens": 400, "since": "14:05"})),
                ("search", json!({"query": "the budget in March"})),
            ];
            for (tool, mut arguments) in calls {
                arguments["path"] = format!("docs/{name}").into();
                let reply = server.borrow_mut().try_call(tool, arguments);
                prop_assert!(!reply.starts_with("error(internal)"), "{name}: {reply}");
            }
        }
        Ok(())
    });
    result.unwrap();
}

#[test]
fn minified_json_changes_only_in_its_white_space() {
    let value = prop_oneof![any::<i32>().prop_map(Value::from), "[a-z\"\\\\ ,:{漢]{0,40}".prop_map(Value::from)]
        .prop_recursive(4, 80, 8, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..8).prop_map(Value::from),
                prop::collection::vec(("[a-z]{1,6}", inner), 0..8).prop_map(Value::from_iter),
            ]
        });
    let sandbox = Sandbox::new();
    let server = RefCell::new(sandbox.serve());
    let result = TestRunner::new(seeded(40)).run(&prop::collection::vec(value, 0..6), |values| {
        let whole = json!({"values": values, "padding": "word ".repeat(210)});
        sandbox.write("docs/a.json", whole.to_string());
        let lines =
            texts(&server.borrow_mut().pages("fetch", json!({"path": "a.json", "max_tokens": 20000})).join("\n"));
        prop_assert!(lines.iter().filter(|line| line.len() > 400).count() == 1);
        prop_assert_eq!(serde_json::from_str::<Value>(&lines.join("\n")).unwrap(), whole);
        Ok(())
    });
    result.unwrap();
}

#[test]
fn conversations_in_an_export_are_found_under_their_own_paths() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve_with(&["--root", &fixture("formats/chatgpt.json")]);
    let expected =
        ("chatgpt.json/2026-03-10-预算-2026".to_owned(), 1, "[2026-03-09 14:05] user: 预算是八十万".to_owned());
    assert_eq!(quotes(&server.call("grep", json!({"pattern": "八十"}))), std::slice::from_ref(&expected));
    assert_eq!(quotes(&server.call("search", json!({"query": "800,000"}))), std::slice::from_ref(&expected));
    assert_eq!(entries(&server.call("glob", json!({"pattern": "chatgpt.json/*预算*"}))), [expected.0]);
}

#[test]
fn maps_are_as_reviewed() {
    let sandbox = Sandbox::new();
    let read = |path| std::fs::read_to_string(fixture(path)).unwrap();
    sandbox.write("docs/en.txt", read("demo/meetings/q3-planning.txt"));
    sandbox.write("docs/zh.txt", read("demo/meetings/发布评审.txt"));
    sandbox.write(
        "docs/chat.jsonl",
        read("formats/claude-code.jsonl")
            + &json!({"type": "assistant", "message": {"content": "Line\n".repeat(200)}}).to_string(),
    );
    sandbox.write("docs/orders.json", read("formats/minified.json"));
    let text = "Some words here.\n".repeat(40);
    sandbox.write(
        "docs/guide.md",
        format!(
            "---\ntitle: x\n---\n# Guide\n{text}## Install\n```sh\n# not a heading\n```\n{text}\n用法\n---\n{text}"
        ),
    );
    let rows: String = (0..90).map(|n| format!("{n};\"Lee; {n}\";{}\n", ["EU", "US", "US"][n % 3])).collect();
    sandbox.write("docs/people.csv", format!("Export of March;;\nid;name;region\n{rows}"));
    let mut server = sandbox.serve();
    let maps = ["en.txt", "zh.txt", "chat.jsonl", "orders.json", "guide.md", "people.csv"]
        .map(|path| server.call("browse", json!({"path": path, "max_tokens": 380})));
    insta::assert_snapshot!(maps.join("\n\n"));
    let filter = maps[3].split("such as: ").nth(1).unwrap().lines().next().unwrap();
    assert!(
        server.call("fetch", json!({"path": "orders.json", "jq": filter})).contains(r#"{"value":"open","count":12}"#)
    );
}

#[test]
fn jq_filters_counts_and_groups() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "docs/a.jsonl",
        (0..900).map(|n| format!("{}\n", json!({"n": n, "odd": n % 2 == 1}))).collect::<String>() + "{\"torn",
    );
    sandbox.write(
        "docs/b.md",
        "Found [2] items:\n```json\n{\"items\": [\"next: x\", {\"password\": \"hunter22!\"}]}\n```\n",
    );
    sandbox.write("docs/c.txt", "no data\n");
    let mut server = sandbox.serve();
    let mut jq = |path: &str, filter: &str| {
        let pages = server.pages("fetch", json!({"path": path, "jq": filter})).join("\n");
        pages
            .lines()
            .filter(|line| !["## ", "note: ", "next: "].iter().any(|start| line.starts_with(start)))
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(jq("a.jsonl", "group_by(.odd) | map(length)"), "[450,450]");
    assert_eq!(jq("a.jsonl", "select(.n == 7) | .odd"), "true");
    assert_eq!(jq("a.jsonl", "map(.n | select(IN(3, 5)))"), "[3,5]");
    assert_eq!(jq("a.jsonl:3-4", "map(.n)"), "[2,3]");
    assert_eq!(jq("a.jsonl", ".[].n"), (0..900).map(|n| n.to_string()).collect::<Vec<_>>().join(" "));
    assert_eq!(jq("b.md", ".items[]"), r#""next: x" {"password":"[masked]"}"#);
    assert_eq!(jq("b.md", "env"), "{}");
    server.fails("fetch", json!({"path": "b.md", "jq": ".["}), "invalid_argument", "not valid jq");
    server.fails("fetch", json!({"path": "b.md", "jq": "import \"c\" as $c; $c"}), "invalid_argument", "jq filter");
    server.fails("fetch", json!({"path": "c.txt", "jq": "."}), "invalid_argument", "no JSON");
    server.fails("fetch", json!({"path": "b.md", "jq": "repeat(\"x\" * 1000)"}), "limit", "8 MB");
    server.fails("fetch", json!({"path": "b.md", "jq": "\"x\" * 3000000000 | length"}), "limit", "memory");
    sandbox.write("own/config.toml", "time_limit_seconds = 0.2");
    sandbox.serve().fails("fetch", json!({"path": "b.md", "jq": "last(repeat(1))"}), "limit", "time limit");
}

#[test]
fn lookalikes_keep_their_own_kind_and_all_their_words() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve();
    let cues = "WEBVTT\n\n00:01.000 --> 00:02.000\n<v Ann>Yes.</v> <v Bob>Use Vec<zebra>.</v>\n";
    for (name, content, kind, kept) in [
        ("a.json", r#"[{"source":"user","action":"delete","args":{"file":"zebra"}}]"#.to_owned(), "json", "zebra"),
        ("b.json", r#"[{"role":"user","content":"a","tag":"zebra"}]"#.into(), "json", "zebra"),
        ("c.md", "## Topic\nQ: Is it so?\nA: It is a zebra.\n".repeat(5), "markdown", "zebra"),
        ("d.txt", "Package: zebra\nVersion: 1.2\nDescription: a striped one\n".repeat(5), "text", "zebra"),
        ("e.vtt", cues.into(), "transcript", "Bob: Use Vec<zebra>."),
    ] {
        sandbox.write(&format!("docs/{name}"), content);
        let reply = server.call("fetch", json!({"path": name}));
        assert!(reply.starts_with(&format!("## docs/{name} · {kind} ·")) && reply.contains(kept), "{reply}");
    }
    sandbox.write(
        "docs/ids.json",
        format!("{:#}", Value::from_iter((0..900).map(|n| (format!("id{n}"), json!({"n": n}))))),
    );
    let map = server.call("browse", json!({"path": "ids.json"}));
    assert!(map.contains("object of 900") && map.contains(".[].n · number") && !map.contains(".id7"), "{map}");
}
