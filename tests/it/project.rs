//! A project's map, its current and archived documents, its progress note, and hand-offs.

use serde_json::json;

use crate::support::*;

/// Three current documents, and twelve archived ones, the first of which contradicts the policy.
fn handbook() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "docs/AGENTS.md",
        "# Shop\nRefunds are in [the policy](./policy/refunds.md#window), and `policy/shipping.md`.\n",
    );
    sandbox.write("docs/policy/refunds.md", "# Refund policy\n\nThe refund window is 14 days.\n");
    sandbox.write(
        "docs/policy/shipping.md",
        "---\ntitle: Shipping\nstatus: current\nsuperseded_by: N/A\n---\nOrders leave within 2 days.\n",
    );
    sandbox.write("docs/policy/privacy.md", "# Privacy\n\nAddresses are kept for a year.\n");
    sandbox.write("docs/policy/refunds-2024.md", "---\nstatus: Superseded by refunds.md\n---\n# Refunds\nOLD: the refund window is 90 days, a refund window for all.\n");
    sandbox.write("docs/policy/returns.md", "---\ndeprecated: true\n---\nOLD: nothing.\n");
    for n in 0..10 {
        let (folder, text) =
            [("archive", "OLD: the refund window is 30 days."), ("policy/_Deprecated", "OLD: pack with care.")]
                [usize::from(n > 2)];
        sandbox.write(&format!("docs/{folder}/{n}.md"), format!("# Memo {n}\n{text}\n"));
    }
    sandbox
}

#[test]
fn the_current_rule_is_reached_and_no_archived_line_is_quoted() {
    let sandbox = handbook();
    let mut server = sandbox.serve();
    let replies = [
        server.call("browse", json!({})),
        server.call("browse", json!({"path": "docs"})),
        server.call("browse", json!({"path": "docs/policy"})),
        server.call("search", json!({"query": "refund window"})),
        server.call("fetch", json!({"path": "docs/policy/refunds.md"})),
    ]
    .join("\n\n");
    assert!(!replies.contains("OLD"));
    insta::assert_snapshot!(regex::Regex::new(r"modified [-\d]+").unwrap().replace_all(&replies, "modified DATE"));

    // Asked for, they come, and say what they are.
    for (tool, arguments) in [
        ("search", json!({"query": "refund", "path": "docs/archive"})),
        ("search", json!({"query": "refund", "path": "docs/policy/refunds-2024.md"})),
        ("grep", json!({"pattern": "OLD"})),
        ("grep", json!({"pattern": "OLD", "count": true})),
        ("glob", json!({"pattern": "**/archive/*"})),
        ("fetch", json!({"path": "policy/returns.md"})),
    ] {
        let reply = server.call(tool, arguments);
        let mut named = reply.lines().filter(|row| row.starts_with("## ") || row.starts_with("- ")).peekable();
        assert!(named.peek().is_some() && named.all(|row| row.contains(" · archived")), "{reply}");
    }
    sandbox.write("own/config.toml", "archived_folders = ['policy']\narchived_statuses = []");
    let reply = sandbox.serve().call("search", json!({"query": "refund window"}));
    assert!(reply.contains("## docs/archive/") && !reply.contains("## docs/policy/"), "{reply}");
}

#[test]
fn a_document_that_the_guide_names_comes_first() {
    let sandbox = Sandbox::new();
    for name in ["a", "b", "c"] {
        sandbox.write(&format!("docs/{name}.md"), format!("The refund window of shop {name} is set here.\n"));
    }
    for name in ["c", "b"] {
        sandbox.write("docs/AGENTS.md", format!("See {name}.md."));
        assert_eq!(
            heading(&sandbox.serve().call("search", json!({"query": "refund window"}))),
            format!("docs/{name}.md")
        );
    }
}

#[test]
fn a_folder_names_its_guides_from_the_root_down() {
    let sandbox = Sandbox::new();
    for (path, text) in [
        ("AGENTS.md", "x"),
        ("CLAUDE.md", "x"),
        ("a/AGENTS.md", ""),
        ("a/CLAUDE.md", "x"),
        ("a/b/AGENTS.md", "x"),
        ("a/b/AGENTS.override.md", "x"),
        ("c/AGENTS.md", "x"),
    ] {
        sandbox.write(&format!("docs/{path}"), text);
    }
    let reply = sandbox.serve().call("browse", json!({"path": "docs/a/b"}));
    assert!(
        reply.ends_with("the last prevailing: docs/AGENTS.md, docs/a/CLAUDE.md, docs/a/b/AGENTS.override.md"),
        "{reply}"
    );
}

#[test]
fn a_new_conversation_sees_what_there_is_and_picks_up_the_work() {
    let sandbox = handbook();
    let skills = fixture("demo/skills");
    let tools = fixture("demo/tools");
    let mut first = sandbox.serve();
    first.call(
        "save",
        json!({"path": "notes/progress.md", "content": "# Move the refunds\nNext step: write to finance"}),
    );
    for n in 0..5 {
        let _ = first.call("save", json!({"content": format!("result {n}")}));
    }
    sandbox.run(&["run", "--root", "docs", "--", BINARY, "no-such-command"]);
    let mut second = sandbox.serve_with(&["--root", "docs", "--skills", &skills, "--tools", &tools]);
    let map = second.call("browse", json!({}));
    let starts = [
        "docs",
        "docs/AGENTS.md",
        "notes/progress.md",
        "notes",
        "saved",
        "saved/",
        "saved/",
        "saved/",
        "terminals",
        "terminals/",
        "skills",
        "tools",
    ];
    assert!(
        entries(&map).len() == starts.len()
            && entries(&map).iter().zip(starts).all(|(name, start)| name.starts_with(start)),
        "{map}"
    );
    assert!(
        ["Move the refunds", "exit 2", "3 skills", " of 2 servers"].iter().all(|part| map.contains(part))
            && tokens(&map) < 400,
        "{map}"
    );

    let prompts = second.request("prompts/list", json!({}))["result"]["prompts"].clone();
    let shown = ["2: Next step: write to finance", "unrecognized subcommand", "I ask: mail it"];
    for (prompt, shown) in prompts.as_array().unwrap().iter().zip(shown) {
        let got = second.request("prompts/get", json!({"name": prompt["name"], "arguments": {"request": "mail it"}}));
        assert!(got["result"]["messages"][0]["content"]["text"].as_str().unwrap().contains(shown), "{got}");
    }
    assert_eq!(second.request("prompts/get", json!({"name": "none"}))["error"]["code"], -32602);
}

#[test]
fn a_path_is_completed_from_any_part_of_it() {
    let sandbox = Sandbox::new();
    for path in &["docs/Q3 会议.txt", "docs/other.txt"] {
        sandbox.write(path, "one\n");
    }
    let request =
        json!({"ref": {"type": "ref/prompt", "name": "act_on_meeting"}, "argument": {"name": "path", "value": "q3"}});
    let answer = sandbox.serve().request("completion/complete", request);
    assert_eq!(answer["result"]["completion"]["values"], json!(["docs/Q3 会议.txt"]));
}

#[test]
fn documents_are_resources() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/会议 #1.md", "one\ntwo\n");
    sandbox.write("docs/big.log", log_lines(0..5000));
    sandbox.write("outside.txt", "x");
    let mut server = sandbox.serve();
    let listed = server.request("resources/list", json!({}))["result"]["resources"].clone();
    let uri = listed.as_array().unwrap().iter().find(|resource| resource["name"] == "docs/会议 #1.md").unwrap()["uri"]
        .as_str()
        .unwrap();
    let mut read = |uri: &str| server.request("resources/read", json!({"uri": uri}));
    assert_eq!(read(uri)["result"]["contents"][0]["text"], "one\ntwo\n");
    assert_eq!(read(&format!("{uri}:2"))["result"]["contents"][0]["text"], "two\n");
    assert!(read("lazyctx:///docs/big.log")["result"]["contents"][0]["text"].as_str().unwrap().contains("info ×5000"));
    for uri in ["lazyctx:///docs/none", "lazyctx:///docs/../outside.txt", "skill://../docs/big.log", "file:///x"] {
        assert_eq!(read(uri)["error"]["code"], -32602, "{uri}");
    }
}

#[test]
fn three_processes_hand_in_results_and_the_parent_combines_them() {
    let sandbox = Sandbox::new();
    let mut parent = sandbox.serve();
    let schema = json!({"type": "object", "required": ["part", "bugs"], "properties": {"bugs": {"$ref": "#/$defs/count"}}, "$defs": {"count": {"type": "integer"}}});
    parent.call("save", json!({"path": "notes/audit/schema.json", "content": schema}));
    parent.call("save", json!({"path": "notes/audit/brief.md", "content": "# Count the bugs\nRead docs."}));
    std::thread::scope(|scope| {
        for (part, bugs) in [("api", 1), ("db", 2), ("web", 4)] {
            let sandbox = &sandbox;
            scope.spawn(move || {
                let mut child = sandbox.serve();
                let path = format!("notes/audit/{part}.json");
                if part == "db" {
                    let refusal = child.try_call("save", json!({"path": path, "content": {"bugs": "two"}}));
                    let faults =
                        ["\n- \"part\" is a required property", "\n- bugs: \"two\" is not of type \"integer\""];
                    assert!(
                        refusal.starts_with("error(invalid_argument)")
                            && faults.iter().all(|fault| refusal.contains(fault)),
                        "{refusal}"
                    );
                    child.fails("save", json!({"path": path, "content": "two"}), "invalid_argument", "is not JSON");
                    child.fails("fetch", json!({"path": path}), "not_found", "does not exist");
                }
                child.call("save", json!({"path": path, "content": {"part": part, "bugs": bugs}}));
                child.fails(
                    "save",
                    json!({"path": path, "content": "{}", "append": true}),
                    "invalid_argument",
                    "cannot be appended to",
                );
            });
        }
    });
    assert!(parent.call("browse", json!({"path": "notes/audit"})).contains("a hand-off with 3 results"));
    let mut combined = |filter: &str| parent.call("fetch", json!({"path": "notes/audit", "jq": filter}));
    assert_eq!(
        combined("map(.bugs) | add"),
        "## notes/audit · json\n7\nnote: the input is an array of 3 files: api.json, db.json, web.json"
    );
    assert!(combined(".part").contains("\"api\"\n\"db\"\n\"web\""));
}

#[test]
fn a_schema_or_a_note_that_cannot_be_kept_is_refused() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve();
    for (schema, says) in [
        (json!({"$ref": "https://schemas.invalid/a.json"}), "nothing is ever fetched"),
        (json!({"$ref": "file:///a.json"}), "$ref"),
        (json!({"type": 7}), "not a JSON Schema"),
    ] {
        server.fails("save", json!({"path": "notes/t/schema.json", "content": schema}), "invalid_argument", says);
    }
    server.fails("save", json!({"path": "notes/big.md", "content": "x".repeat(10_000_001)}), "limit", "10 MB");
    server.fails("save", json!({"path": "notes/t/../../x.md", "content": "x"}), "denied", "notes/");
    assert!(entries(&server.call("browse", json!({"path": "notes"}))).is_empty());

    // A schema that refers to itself for ever must not take the server down.
    let looping = json!({"$ref": "#/$defs/a", "$defs": {"a": {"allOf": [{"$ref": "#"}]}}});
    server.try_call("save", json!({"path": "notes/t/schema.json", "content": looping}));
    server.try_call("save", json!({"path": "notes/t/a.json", "content": "{}"}));
    server.call("browse", json!({}));
}
