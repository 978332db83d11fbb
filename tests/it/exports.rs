//! Exports of chats and messengers. What each looks like is among the snapshots of `formats`.

use serde_json::{Value, json};

use crate::containers::zipped;
use crate::support::*;

fn sample(name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(fixture(&format!("formats/{name}"))).unwrap()).unwrap()
}

fn all_lines(name: &str, content: impl AsRef<[u8]>) -> Vec<String> {
    let sandbox = Sandbox::new();
    sandbox.write(&format!("docs/{name}"), content);
    texts(&sandbox.run(&["grep", "^", "docs"]).stdout)
}

fn with_keys_sorted(mut value: Value) -> Value {
    value.sort_all_objects();
    value
}

#[test]
fn an_export_reads_the_same_however_it_was_saved() {
    for name in [
        "chatgpt.json",
        "claude-ai.json",
        "telegram.json",
        "discord.json",
        "discord-package.json",
        "messenger.json",
        "messenger-encrypted.json",
    ] {
        let (value, pretty) = (sample(name), format!("{:#}", sample(name)));
        let lines = all_lines(name, &pretty);
        assert!(lines.iter().any(|line| line.starts_with("[20") || line.starts_with("user: ")), "{name}: {lines:?}");
        let with_mark = format!("\u{feff}{}", pretty.replace('\n', "\r\n"));
        for saved in [value.to_string(), with_keys_sorted(value).to_string(), with_mark] {
            assert_eq!(all_lines("Copy (1).JSON", saved), lines, "{name}");
        }
        assert_eq!(all_lines("export.zip", zipped(&[("inner.zip", &zipped(&[(name, pretty.as_bytes())]))])), lines);
    }
}

fn chatgpt(said: &str) -> Value {
    let node = |parent: Option<&str>, role: &str, time: u32, text: &str| json!({"parent": parent, "message": {"author": {"role": role}, "create_time": 1_773_065_100 + time, "content": {"parts": [text]}}});
    let nodes = json!({"c": node(Some("a"), "assistant", 9, "Second try"), "a": node(None, "user", 0, said), "b": node(Some("a"), "assistant", 5, "First try")});
    json!({"create_time": 1_773_065_100, "mapping": nodes, "title": "Kilns"})
}

#[test]
fn chatgpt_is_known_after_a_project_or_a_long_start_and_with_no_current_node() {
    let long = "Is it hot? ".repeat(2000);
    let project = json!({"title": "Pottery", "type": "project"});
    for export in [
        json!([project, chatgpt("Hot?")]),
        json!({"conversations": [chatgpt("Hot?")]}),
        chatgpt("Hot?"),
        json!([chatgpt(&long)]),
    ] {
        let lines = all_lines("conversations-007.json", export.to_string());
        assert!(lines.len() == 2 && lines[1] == "[2026-03-09 14:05] assistant: Second try", "{lines:?}");
    }
}

#[test]
fn a_claude_export_has_the_branch_last_seen() {
    let message = |id: &str, parent: &str, minute: u32| json!({"uuid": id, "parent_message_uuid": parent, "sender": "human", "text": id, "created_at": format!("2026-03-09T14:0{minute}:00Z")});
    let messages = [
        message("ask", "root", 0),
        message("edit", "ask", 3),
        message("old", "ask", 1),
        message("after-old", "old", 2),
    ];
    let said = |leaf: Option<&str>| {
        let export = json!([{"name": "Kilns", "current_leaf_message_uuid": leaf, "chat_messages": messages}]);
        all_lines("conversations.json", export.to_string())
            .iter()
            .map(|line| line.rsplit(' ').next().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(said(None), ["ask", "edit"]);
    assert_eq!(said(Some("after-old")), ["ask", "old", "after-old"]);
}

#[test]
fn each_chat_of_a_telegram_account_is_a_document() {
    let sandbox = Sandbox::new();
    let saved = json!({"type": "saved_messages", "id": 1, "messages": sample("telegram.json")["messages"]});
    let contacts = vec![json!({"first_name": "A", "phone_number": "000"}); 2000];
    let account = json!({"about": "Your data from Telegram.", "contacts": {"list": contacts}, "chats": {"about": "", "list": [sample("telegram.json")]}, "left_chats": {"list": [saved]}});
    for saved in [account.clone(), with_keys_sorted(account)] {
        sandbox.write("docs/result.json", saved.to_string());
        let mut parts = entries(&sandbox.serve().call("browse", json!({"path": "docs/result.json"})));
        parts.sort();
        assert_eq!(parts, ["docs/result.json/kiln-club", "docs/result.json/saved-messages"]);
    }
}

#[test]
fn what_a_message_holds_beside_its_words_is_shown() {
    let telegram = |more: Value| {
        let mut message =
            json!({"id": 1, "type": "message", "date": "2026-03-09T14:05:00", "from_id": "u", "text": ""});
        message.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        json!({"name": "Club", "messages": [message]})
    };
    let discord = json!({"guild": {}, "channel": {}, "messages": [{"author": {"name": "bot"}, "content": "", "interaction": {"name": "roll", "user": {"name": "li"}}, "embeds": [{"title": "Dice", "url": "https://dice.test"}]}]});
    let mut quoting = chatgpt("Use this");
    quoting["mapping"]["a"]["message"]["metadata"] = json!({"targeted_reply": "cone six"});
    let found = json!({"type": "tool_result", "name": "search", "content": [{"title": "Cones", "url": "https://kiln.test", "text": "Hot"}]});
    let claude = json!([{"name": "A", "chat_messages": [{"sender": "assistant", "content": [found]}]}]);
    let invoice = json!({"title": "Clay", "description": "A sack", "amount": 950, "currency": "EUR"});
    let button = json!({"type": "url", "text": "Pay", "data": "https://pay.test"});
    for (export, shown) in [
        (telegram(json!({"action": "phone_call", "duration_seconds": 95})), "[phone call] 95 s"),
        (telegram(json!({"file": "a", "performer": "Ola", "title": "Tides"})), "[file] Ola, Tides"),
        (telegram(json!({"invoice_information": invoice})), "[invoice] Clay: A sack, 950 in the smallest unit of EUR"),
        (telegram(json!({"inline_bot_buttons": [[button]]})), "[button] Pay https://pay.test"),
        (discord.clone(), "[command] /roll by li"),
        (discord, "Dice https://dice.test"),
        (quoting, "user: (to \"cone six\") Use this"),
        (claude, "[Cones](https://kiln.test)"),
    ] {
        let lines = all_lines("export.json", export.to_string()).join("\n");
        assert!(lines.contains(shown), "{shown}: {lines}");
    }
}

#[test]
fn what_a_user_pasted_is_from_the_user() {
    let sandbox = Sandbox::new();
    let pasted = json!({"file_name": "paste.txt", "extracted_content": "The glaze crawled"});
    let message = json!({"sender": "human", "text": "Why?", "attachments": [pasted]});
    sandbox.write("conversations.json", json!([{"name": "A", "chat_messages": [message]}]).to_string());
    let found = sandbox.run(&["search", "glaze", "conversations.json", "--from", "user"]).stdout;
    assert!(found.contains("The glaze crawled"), "{found}");
}

#[test]
fn a_message_whose_date_cannot_be_read_is_still_shown() {
    let sandbox = Sandbox::new();
    let message =
        json!({"id": 1, "type": "message", "date": "soon", "from": "Mara", "from_id": "user1", "text": "Fire it."});
    sandbox.write("docs/result.json", json!({"name": "Kiln", "messages": [message]}).to_string());
    assert_eq!(sandbox.serve().grep("Fire"), ["docs/result.json:1: Mara: Fire it."]);
}

#[test]
fn speakers_and_times_of_messengers_can_be_asked_for() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve_with(&["--root", &fixture("formats")]);
    for (path, speaker, word) in
        [("telegram.json", "Mara", "Sunday"), ("discord.json", "Teo", "cones"), ("messenger.json", "Renée", "céladon")]
    {
        let found = server.call("search", json!({"query": word, "path": path, "from": speaker, "since": "2026-03-09"}));
        assert!(found.contains(&format!("{speaker}: ")), "{found}");
        let counted = server
            .call("sql", json!({"query": format!("SELECT speaker, substr(min(time),1,10) FROM '{path}' GROUP BY 1")}));
        assert!(counted.contains(&format!("| {speaker} | 2026-03-09")), "{counted}");
    }
    // Telegram writes the exporter's clock, which was eight hours ahead.
    let late = server.call("grep", json!({"pattern": "Mara", "path": "telegram.json", "since": "2026-03-09T14:05Z"}));
    assert_eq!(quotes(&late).len(), 1, "{late}");
}

#[test]
fn records_that_only_resemble_an_export_keep_all_their_fields() {
    for records in [
        json!({"participants": [], "messages": [{"sender_name": "A", "timestamp_ms": 1, "body": "kept"}]}),
        json!([{"ID": 1, "Timestamp": "2026-03-09", "Contents": "Pens", "Attachments": "", "Owner": "kept"}]),
        json!([{"chat_messages": [{"sender": "kept", "text": "Hello"}]}]),
        json!({"messages": [{"id": 1, "type": "message", "date": "2026-03-09T14:00:00", "priority": "kept"}]}),
        json!([{"create_time": 1, "topic": "kept"}]),
    ] {
        assert!(all_lines("conversations.json", format!("{records:#}")).concat().contains("\"kept\""), "{records}");
    }
}
