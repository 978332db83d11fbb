//! A stored document keeps its lines and their numbers, whatever becomes of its format's view.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::support::*;

const MENTION: &str = "grep -rn 'lazyctx search' docs";

fn chat(command: &str) -> String {
    let arguments = json!({"command": command}).to_string();
    let call = json!({"id": "1", "type": "function", "function": {"name": "shell", "arguments": arguments}});
    let messages = [
        json!({"role": "user", "content": "How is searching explained?"}),
        json!({"role": "assistant", "tool_calls": [call]}),
        json!({"role": "tool", "tool_call_id": "1", "content": "first otter\nsecond otter"}),
        json!({"role": "assistant", "content": "In two places."}),
    ];
    messages.map(|message| format!("{message}\n")).concat()
}

fn with_store(version: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy(Path::new(&fixture(&format!("{version}/store"))), "own/store");
    sandbox
}

/// Each folder has a store, and in `lines.txt` what the release that wrote it showed of each document.
#[test]
fn every_kind_of_view_reads_as_it_did_when_it_was_stored() {
    for version in ["views-v1", "views-v2"] {
        let sandbox = with_store(version);
        let mut server = sandbox.serve_with(&["--all-projects"]);
        let expected = fs::read_to_string(fixture(&format!("{version}/lines.txt"))).unwrap();
        let mut shown = String::new();
        for path in expected.lines().filter_map(|row| row.strip_prefix("## ")) {
            shown += &format!("## {path}\n");
            for (_, number, text) in quotes(&server.call("fetch", json!({"path": path, "max_tokens": 20_000}))) {
                shown += &format!("{number}: {text}\n");
            }
        }
        assert!(expected.matches("\n## ").count() > 20);
        assert_eq!(shown, expected, "{version}");
    }
}

#[test]
fn saving_the_same_text_again_does_not_renumber_it() {
    let fetch_saved = |sandbox: &Sandbox| {
        let mut server = sandbox.serve();
        let path = heading(&server.call("save", json!({"content": chat(MENTION)})));
        texts(&server.call("fetch", json!({"path": path}))).len()
    };
    assert_eq!(fetch_saved(&with_store("views-v1")), 4);
    assert_eq!(fetch_saved(&Sandbox::new()), 5);
}

#[test]
fn a_document_from_a_later_release_opens_with_a_note() {
    let sandbox = Sandbox::new();
    let path = heading(&sandbox.run(&["save", &chat(MENTION)]).stdout);
    let file = format!("own/store/metadata/{path}.json");
    let mut metadata: serde_json::Value = serde_json::from_slice(&fs::read(sandbox.path(&file)).unwrap()).unwrap();
    metadata["rendering"] = 99.into();
    sandbox.write(&file, metadata.to_string());
    let reply = sandbox.run(&["fetch", &path]).stdout;
    assert!(reply.contains("In two places") && reply.contains("may number its lines differently"), "{reply}");
}

#[test]
fn a_chat_leaves_out_only_what_lazyctx_itself_replied() {
    let sandbox = Sandbox::new();
    for (command, is_kept) in [
        (MENTION, true),
        ("echo run lazyctx search, then stop", true),
        ("lazyctx search otters && make", true),
        ("lazyctx run -- make", true),
        ("lazyctx search 'otters; beavers, too'", false),
        ("cd docs && ~/.cargo/bin/lazyctx fetch a.md", false),
    ] {
        sandbox.write("docs/a.jsonl", chat(command));
        assert_eq!(sandbox.run(&["fetch", "docs/a.jsonl"]).stdout.contains("second otter"), is_kept, "{command}");
    }
}
