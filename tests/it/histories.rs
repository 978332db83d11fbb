//! Agents' histories as today's clients write them.

use std::fs;

use serde_json::json;

use crate::support::*;

const CLAUDE: &str = ".claude/projects/docs";
const DATABASE: &str = ".local/share/opencode/opencode.db";

fn sample(sandbox: &Sandbox, name: &str) -> String {
    let project = json!(sandbox.path("docs")).to_string();
    fs::read_to_string(fixture(&format!("histories/{name}"))).unwrap().replace("PROJECT", project.trim_matches('"'))
}

/// While it is open, what is written stays in the write-ahead log.
fn opencode(sandbox: &Sandbox) -> rusqlite::Connection {
    fs::create_dir_all(sandbox.path(DATABASE).parent().unwrap()).unwrap();
    let database = rusqlite::Connection::open(sandbox.path(DATABASE)).unwrap();
    database.execute_batch(&sample(sandbox, "opencode.sql").replace(r"\\", r"\")).unwrap();
    database
}

fn serve(sandbox: &Sandbox) -> Server {
    sandbox.serve_with(&["--root", "docs", "--chats"])
}

#[test]
fn a_fresh_history_has_what_was_said_and_done_and_nothing_else() {
    let mut replies = Vec::new();
    for (client, file) in [
        ("claude-code", ".claude/projects/docs/s.jsonl"),
        ("codex", ".codex/sessions/2026/03/09/rollout.jsonl"),
        ("gemini", ".gemini/tmp/docs/chats/session.jsonl"),
        ("opencode", ""),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(".gemini/tmp/docs/.project_root", sandbox.path("docs").to_str().unwrap());
        if client == "opencode" {
            opencode(&sandbox);
        } else {
            sandbox.write(file, sample(&sandbox, &format!("{client}.jsonl")));
        }
        let reply = serve(&sandbox).call("fetch", json!({"path": "chats/last"}));
        assert!(reply.contains("user: When does the van leave?") && reply.matches("user: ").count() == 1, "{reply}");
        assert!(reply.contains(" failed ") && reply.contains(":   no depot"), "{reply}");
        assert!(
            !["note: ", "leaves on Tuesday", "Wall time", "untrusted"].iter().any(|noise| reply.contains(noise)),
            "{reply}"
        );
        replies.push(reply);
    }
    insta::assert_snapshot!(replies.join("\n\n"));
}

#[test]
fn the_previous_chat_is_the_last_one_before_this_in_which_the_model_spoke() {
    let sandbox = Sandbox::new();
    let whole = sample(&sandbox, "claude-code.jsonl");
    let begun: String = whole.split_inclusive('\n').take(2).collect();
    let of_sub_agent = whole.split_once('\n').unwrap().1.replace(r#""isSidechain":false"#, r#""isSidechain":true"#);
    let of_codex =
        sample(&sandbox, "codex.jsonl").replace(r#""thread_source":"user""#, r#""thread_source":"subagent""#);
    let files = [
        (format!("{CLAUDE}/older.jsonl"), whole.clone()),
        (format!("{CLAUDE}/before.jsonl"), whole),
        (format!("{CLAUDE}/opened-and-closed.jsonl"), begun.clone()),
        (".codex/sessions/sub-agent.jsonl".into(), of_codex),
        (format!("{CLAUDE}/this.jsonl"), begun),
        (format!("{CLAUDE}/agent-a1.jsonl"), of_sub_agent.clone()),
        (format!("{CLAUDE}/agent-a2.jsonl"), of_sub_agent.replace("When does the van leave?", "Warmup")),
    ];
    for (day, (file, text)) in (1..).zip(&files) {
        sandbox.write(file, text);
        sandbox.set_modified(file, &format!("2026-03-0{day}T10:00:00Z"));
    }
    let mut server = serve(&sandbox);
    assert!(server.tools()[0]["description"].as_str().unwrap().contains("chats/previous"));
    let listed = server.call("glob", json!({"pattern": "chats/**"}));
    assert!(listed.contains("agent-a1") && !listed.contains("agent-a2"), "{listed}");
    assert_eq!(heading(&server.call("fetch", json!({"path": "chats/last"}))), "chats/claude-code/docs/this.jsonl");
    let previous = server.call("fetch", json!({"path": "chats/previous:1-2"}));
    assert_eq!(heading(&previous), "chats/claude-code/docs/before.jsonl");
    assert!(previous.contains("note: chats/last is newer"), "{previous}");
    sandbox.append(&format!("{CLAUDE}/this.jsonl"), "\n");
    assert!(!server.call("browse", json!({"path": "chats/previous"})).contains("newer"));
}

#[test]
fn opencodes_database_is_followed_masked_and_forgotten_like_a_folder() {
    let sandbox = Sandbox::new();
    let database = opencode(&sandbox);
    let mut server = serve(&sandbox);
    assert!(server.grep("Another project").is_empty());
    let key = format!("sk-{}", "a1B2c3D4e5F6g7H8i9J0k1L2");
    let part = json!({"type": "text", "text": format!("The quokka has {key} now.")}).to_string();
    let insert =
        "INSERT INTO part VALUES ('p9', 'm2', 'ses_0000000000aaaaaaaaaaaaaaaa', 1773050409000, 1773050409000, ?1)";
    database.execute(insert, [part]).unwrap();
    assert!(server.grep("quokka")[0].ends_with("The quokka has [masked] now."));
    let held = |text: &str| files_under(&sandbox.path("own")).iter().any(|file| holds(file, text));
    assert!(held("quokka") && !held(&key));
    assert_eq!(sandbox.serve_with(&["--chats", "--all-projects"]).grep("Another project").len(), 1);
    drop(server);

    assert_eq!(sandbox.run(&["forget", "chats/last", "--root", "docs", "--chats"]).code, 0);
    assert!(serve(&sandbox).grep("quokka").is_empty() && !held("quokka"));
    drop(database);
    sandbox.write(DATABASE, "no database ".repeat(100));
    let reply = serve(&sandbox).call("grep", json!({"pattern": "van"}));
    assert!(reply.contains("note: skipped chats/opencode") && reply.contains("not a database"), "{reply}");
}
