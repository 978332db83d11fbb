//! `hook`, with the payloads that Claude Code and Codex send, and that Cursor documents.

use std::fs;

use serde_json::{Value, json};

use crate::gateway::stored;
use crate::support::*;

/// The hook's answer, or null. Whatever happens it succeeds, and grants and rewrites nothing.
pub fn hook(sandbox: &Sandbox, client: &str, event: &str, mut fields: Value) -> Value {
    let (id, folder) = if client == "cursor" {
        ("conversation_id", ("workspace_roots", json!([sandbox.path("docs")])))
    } else {
        ("session_id", ("cwd", json!(sandbox.path("docs"))))
    };
    fields[id] = "one".into();
    fields[folder.0] = folder.1;
    fields["hook_event_name"] = event.into();
    if fields["transcript_path"].is_null() {
        fields["transcript_path"] = json!(sandbox.path("session.jsonl"));
    }
    sandbox.write("event.json", fields.to_string());
    let output =
        Output::of(sandbox.command(&["hook", client]).stdin(fs::File::open(sandbox.path("event.json")).unwrap()));
    assert!(
        output.code == 0
            && !["ermission", "allow", "approve", "updatedInput", "updated_input"]
                .iter()
                .any(|word| output.stdout.contains(word))
    );
    if output.stdout.is_empty() { Value::Null } else { serde_json::from_str(&output.stdout).unwrap() }
}

fn build() -> String {
    "step done\n".repeat(2000) + "error: no such cart\n" + &"step done\n".repeat(2000)
}

fn used(tool: &str, command: &str, response: Value) -> Value {
    json!({"tool_name": tool, "tool_use_id": "t", "tool_input": {"command": command}, "tool_response": response})
}

#[test]
fn claude_code_gets_a_long_result_back_in_its_own_shape() {
    let sandbox = Sandbox::new();
    let after = |event: Value| {
        hook(&sandbox, "claude-code", "PostToolUse", event)["hookSpecificOutput"]["updatedToolOutput"].clone()
    };
    let mut bash = after(used(
        "Bash",
        "make",
        json!({"stdout": build(), "stderr": "warn", "interrupted": false, "isImage": false}),
    ));
    let map = bash["stdout"].take().as_str().unwrap().to_owned();
    assert_eq!(bash, json!({"stdout": null, "stderr": "warn", "interrupted": false, "isImage": false}));
    assert!(
        map.contains("2001: error: no such cart") && stored(&sandbox, &heading(&map)) == build() && tokens(&map) < 520
    );
    assert_eq!(entries(&sandbox.serve().call("browse", json!({"path": "saved"}))), [heading(&map)]);

    let image = json!({"type": "image", "source": {"type": "base64", "data": "AAAA".repeat(9000)}});
    let blocks = after(used("mcp__tracker__search", "", json!([{"type": "text", "text": build()}, image])));
    assert!(blocks[0]["text"].as_str().unwrap().starts_with("## saved/tracker-search-") && blocks[1] == image);
    let names: Vec<String> = (0..2000).map(|n| format!("src/{n}.rs")).collect();
    assert_eq!(after(used("Glob", "", json!({"filenames": names})))["filenames"].as_array().unwrap().len(), 1);

    let ours = json!([{"type": "text", "text": format!("## docs/a.log · log\n{}", build())}]);
    for event in [
        used("Bash", "ls", json!({"stdout": "a\nb\n"})),
        used("Read", "", json!({"file": {"content": build()}})),
        used("Edit", "", json!({"originalFile": build()})),
        used("mcp__lazyctx__fetch", "", ours.clone()),
        used("mcp__context__fetch", "", ours),
        used("Bash", "lazyctx fetch a.log --max-tokens 9000", json!({"stdout": build()})),
    ] {
        assert_eq!(after(event), Value::Null);
    }
}

#[test]
fn codex_and_cursor_replace_what_they_allow() {
    let sandbox = Sandbox::new();
    let answer = hook(&sandbox, "codex", "PostToolUse", used("Bash", "make", json!(build())));
    assert!(
        answer["continue"] == false && stored(&sandbox, &heading(answer["stopReason"].as_str().unwrap())) == build()
    );
    let with_image = json!({"content": [{"type": "text", "text": build()}, {"type": "image", "data": "AAAA"}]});
    for event in [
        used("apply_patch", "", json!(build())),
        used("Bash", "sed -n 1,900p a.py", json!(build())),
        used("mcp__a__b", "", with_image),
    ] {
        assert_eq!(hook(&sandbox, "codex", "PostToolUse", event), Value::Null);
    }

    let result = json!({"content": [{"type": "text", "text": build()}], "isError": true});
    let event = json!({"tool_name": "MCP:list_issues", "tool_input": {}, "tool_output": result.to_string()});
    let answer = hook(&sandbox, "cursor", "postToolUse", event.clone())["updated_mcp_tool_output"].clone();
    assert!(
        answer["isError"] == true
            && stored(&sandbox, &heading(answer["content"][0]["text"].as_str().unwrap())) == build()
    );
    assert_eq!(hook(&sandbox, "claude-code", "postToolUse", event), Value::Null);
    let shell = json!({"tool_name": "Shell", "tool_input": {}, "tool_output": json!({"stdout": build()}).to_string()});
    assert_eq!(hook(&sandbox, "cursor", "postToolUse", shell), Value::Null);
}

#[test]
fn a_transcript_outlives_its_client_and_the_model_is_told_where_it_is() {
    for client in ["claude-code", "codex", "cursor"] {
        let sandbox = Sandbox::new();
        let mut server = sandbox.serve();
        server.call("save", json!({"path": "notes/progress.md", "content": "Goal: ship"}));
        sandbox.write("session.jsonl", fs::read(fixture(&format!("formats/{client}.jsonl"))).unwrap());
        let before = if client == "cursor" { "preCompact" } else { "PreCompact" };
        hook(&sandbox, client, before, json!({"trigger": "auto"}));
        sandbox.append("session.jsonl", "\n");
        let transcript = fs::read_to_string(sandbox.path("session.jsonl")).unwrap();
        let answer = hook(&sandbox, client, before, json!({"trigger": "manual"}));
        assert_eq!(answer.is_null(), client != "cursor");
        fs::remove_file(sandbox.path("session.jsonl")).unwrap();

        let [archive] = &entries(&server.call("browse", json!({"path": "saved"})))[..] else {
            panic!("one copy is listed")
        };
        assert!(
            stored(&sandbox, archive) == transcript
                && server.call("browse", json!({"path": archive})).contains(" · chat · ")
        );
        let events = match client {
            "cursor" => [
                ("postToolUse", json!({"tool_name": "Shell", "tool_output": "{}"})),
                ("sessionStart", json!({"session_id": "one"})),
            ],
            _ => ["compact", "resume"].map(|source| ("SessionStart", json!({"source": source}))),
        };
        for (event, fields) in events {
            let answer = hook(&sandbox, client, event, fields);
            let told = answer["additional_context"]
                .as_str()
                .or(answer["hookSpecificOutput"]["additionalContext"].as_str())
                .unwrap();
            assert!(
                told.contains(archive)
                    && told.contains("notes/progress.md")
                    && told.contains("search")
                    && tokens(told) < 300,
                "{told}"
            );
        }
        assert_eq!(
            hook(
                &sandbox,
                client,
                if client == "cursor" { "postToolUse" } else { "SessionStart" },
                json!({"source": "startup"})
            ),
            Value::Null
        );
    }
}

#[test]
fn turns_that_a_client_writes_late_are_in_the_history_that_the_model_is_told_of() {
    let sandbox = Sandbox::new();
    let turn = |text: &str| format!("{}\n", json!({"role": "user", "content": text}));
    sandbox.write("session.jsonl", turn("first"));
    hook(&sandbox, "claude-code", "PreCompact", json!({"trigger": "auto"}));
    sandbox.append("session.jsonl", &turn("late"));
    let told = hook(&sandbox, "claude-code", "SessionStart", json!({"source": "compact"})).to_string();
    let [archive] = &entries(&sandbox.serve().call("browse", json!({"path": "saved"})))[..] else {
        panic!("one copy is listed")
    };
    assert!(told.contains(archive), "{told}");
    assert_eq!(stored(&sandbox, archive), turn("first") + &turn("late"));
}

#[test]
fn on_any_error_a_hook_changes_nothing_and_succeeds() {
    let sandbox = Sandbox::new();
    assert_eq!(hook(&sandbox, "claude-code", "PreToolUse", used("Bash", "rm -rf denied", Value::Null)), Value::Null);
    for arguments in [&["hook", "codex"][..], &["hook", "nobody"], &["hook"], &["hook", "cursor", "--no-such-flag"]] {
        let output = sandbox.run(arguments);
        assert!(output.code == 0 && output.stdout.is_empty() && !output.stderr.is_empty());
    }
    sandbox.write("session.jsonl", "{}");
    for (file, content) in [("own/store", "not a folder"), ("own/config.toml", "nonsense")] {
        sandbox.write(file, content);
        for (client, event) in [("claude-code", "PostToolUse"), ("codex", "PostToolUse"), ("claude-code", "PreCompact")]
        {
            assert_eq!(hook(&sandbox, client, event, used("Bash", "make", json!({"stdout": build()}))), Value::Null);
        }
    }
}

#[test]
fn a_scripts_result_and_a_deliberate_read_are_left_alone() {
    let sandbox = Sandbox::new();
    let mut in_script = used("Bash", "make", json!(build()));
    in_script["tool_use_id"] = "exec-7b614a84".into();
    assert_eq!(hook(&sandbox, "codex", "PostToolUse", in_script), Value::Null);
    for event in [
        used("Bash", "cd src && cat prices.py", json!({"stdout": build()})),
        used("Bash", "git diff main", json!({"stdout": build()})),
        used("mcp__files__read_text_file", "", json!([{"type": "text", "text": build()}])),
        used("Agent", "", json!({"content": [{"type": "text", "text": build()}]})),
    ] {
        assert_eq!(hook(&sandbox, "claude-code", "PostToolUse", event), Value::Null);
    }
}

#[test]
fn a_replaced_result_tells_its_exit_code_and_whether_it_is_whole() {
    let sandbox = Sandbox::new();
    let codex = |output: String| {
        let answer = hook(&sandbox, "codex", "PostToolUse", used("Bash", "make", json!(output)));
        answer["stopReason"].as_str().unwrap().to_owned()
    };
    let whole = codex(build());
    assert!(whole.contains("stored whole") && whole.contains("exit code is unknown"), "{whole}");
    let ended = |id: &str, code: i32| json!({"type": "event_msg", "payload": {"type": "item_completed", "item": {"type": "CommandExecution", "id": id, "exit_code": code}}});
    sandbox.write("session.jsonl", format!("{}\n{}\n", ended("t", 3), ended("later", 0)));
    let cut = codex(format!("Warning: truncated output (original token count: 24473)\n{}", build()));
    assert!(!cut.contains("whole") && cut.contains("had already cut") && cut.ends_with("exited with code 3"), "{cut}");

    sandbox.write("persisted.txt", build());
    let response = json!({"stdout": "step done\n".repeat(3000), "persistedOutputPath": sandbox.path("persisted.txt"), "persistedOutputSize": 40020});
    let claude = || hook(&sandbox, "claude-code", "PostToolUse", used("Bash", "make", response.clone()));
    let output = claude()["hookSpecificOutput"]["updatedToolOutput"].clone();
    assert_eq!(stored(&sandbox, &heading(output["stdout"].as_str().unwrap())), build());
    assert_eq!(output.as_object().unwrap().len(), 1);
    fs::remove_file(sandbox.path("persisted.txt")).unwrap();
    assert_eq!(claude(), Value::Null);
}

#[test]
fn a_sub_agent_and_its_parent_are_each_told_of_their_own_history() {
    let paths = regex::Regex::new(r"saved/\S+?\.jsonl").unwrap();
    for (client, own) in [("claude-code", "session/subagents/agent-a1.jsonl"), ("codex", "other.jsonl")] {
        let sandbox = Sandbox::new();
        sandbox.write("session.jsonl", "{\"of\": \"parent\"}\n");
        sandbox.write(own, "{\"of\": \"sub-agent\"}\n");
        let named = sandbox.path(if client == "codex" { own } else { "session.jsonl" });
        let mut events = [(json!({"agent_id": "a1", "transcript_path": named}), "sub-agent"), (json!({}), "parent")];
        for (event, _) in &events {
            hook(&sandbox, client, "PreCompact", event.clone());
        }
        for (event, owner) in &mut events {
            event["source"] = "compact".into();
            let told = hook(&sandbox, client, "SessionStart", event.clone()).to_string();
            let held: Vec<String> = paths.find_iter(&told).map(|path| stored(&sandbox, path.as_str())).collect();
            assert!(!held.is_empty() && held.iter().all(|text| text.contains(*owner)), "{told}");
        }
    }
}
