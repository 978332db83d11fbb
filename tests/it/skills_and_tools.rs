//! Skills and tool manuals.

use serde_json::json;

use crate::support::*;

fn serve(sandbox: &Sandbox) -> Server {
    let (skills, tools, nested) = (fixture("demo/skills"), fixture("demo/tools"), fixture("tools/shapes.json"));
    sandbox.serve_with(&["--skills", &skills, "--tools", &tools, "--tools", &nested])
}

#[test]
fn a_skill_opens_at_three_levels() {
    let sandbox = Sandbox::new();
    let mut server = serve(&sandbox);
    assert!(server.tools()[5]["description"].as_str().unwrap().contains("incident-report (Write up an outage"));
    assert_eq!(
        entries(&server.call("skill_index", json!({}))),
        ["incident-report", "meeting-minutes", "release-notes"]
    );
    assert_eq!(entries(&server.call("skill_index", json!({"query": "写会议纪要"})))[0], "meeting-minutes");
    let task =
        format!("{} Then write up the outage with a timeline.", "Some long preamble about the weather. ".repeat(40));
    assert_eq!(entries(&server.call("skill_index", json!({"query": task})))[0], "incident-report");
    let skill = server.call("skill_index", json!({"name": "incident-report"}));
    assert!(skill.contains(&std::fs::read_to_string(fixture("demo/skills/incident-report/SKILL.md")).unwrap()));
    assert!(server.call("fetch", json!({"path": entries(&skill)[0]})).contains("## Timeline"));
    server.fails("skill_index", json!({"name": "incident-reprot"}), "not_found", "Did you mean incident-report?");
    assert!(server.call("search", json!({"query": "outage"})).starts_with("no matches"));
    assert!(server.call("search", json!({"query": "outage", "path": "skills"})).contains("outage"));
}

#[test]
fn skills_added_later_are_found_but_the_tool_list_stays() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve_with(&["--skills", "docs"]);
    let tools = server.tools();
    assert!(server.call("skill_index", json!({})).contains("--skills"));
    sandbox.write("docs/group/late/SKILL.md", "\u{feff}---\r\nname: late\r\ndescription: Helper: tags\r\n---\r\n");
    assert!(server.call("skill_index", json!({})).starts_with("- late · Helper: tags\nnote: read leniently"));
    assert_eq!(server.tools(), tools);
}

#[test]
fn manuals_keep_all_that_a_call_needs() {
    let sandbox = Sandbox::new();
    let mut server = serve(&sandbox);
    let calls = [
        json!({}),
        json!({"name": "tickets"}),
        json!({"name": "calendar/book_meeting"}),
        json!({"name": "draw"}),
        json!({"name": "shapes/clear"}),
    ];
    insta::assert_snapshot!(calls.map(|arguments| server.call("tool_manual", arguments)).join("\n\n"));
}

#[test]
fn manuals_are_found_by_name_words_grep_and_glob() {
    let sandbox = Sandbox::new();
    let mut server = serve(&sandbox);
    for query in ["list_open_tickets", "tickets_list"] {
        assert_eq!(entries(&server.call("tool_manual", json!({"query": query})))[0], "tickets/list_open_tickets");
    }
    let (path, number, text) = quotes(&server.call("grep", json!({"pattern": "urgent"}))).remove(0);
    assert_eq!(path, "tools/tickets/create_ticket");
    assert_eq!(texts(&server.call("fetch", json!({"path": format!("{path}:{number}")}))), [text.as_str()]);
    assert!(
        quotes(&server.call("search", json!({"query": "urgent", "path": "tools"}))).contains(&(path, number, text))
    );
    assert_eq!(entries(&server.call("glob", json!({"pattern": "tools/*/book*"}))), ["tools/calendar/book_meeting"]);
    server.fails(
        "tool_manual",
        json!({"name": "tickets/creat_ticket"}),
        "not_found",
        "Did you mean tickets/create_ticket?",
    );
}

#[test]
fn a_bad_file_of_definitions_is_named_and_harms_no_other() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/bad.json", "{\"tools\": [");
    let mut server = sandbox.serve_with(&["--tools", "docs", "--tools", &fixture("demo/tools")]);
    assert!(server.call("tool_manual", json!({})).starts_with("- bad · failed · cannot be read: not valid JSON"));
    let reply = server.call("tool_manual", json!({"query": "meeting"}));
    assert!(reply.starts_with("- calendar/book_meeting") && reply.contains("skipped tools/bad"), "{reply}");
}

#[test]
fn a_named_tool_comes_first_among_hundreds_and_other_words_find_it_too() {
    let sandbox = Sandbox::new();
    let tool = |name: String, description: &str| json!({"name": name, "description": description});
    let mut tools: Vec<_> =
        (0..300).map(|n| tool(format!("repo_open_item_{n}"), "List open things in a repo, with tickets.")).collect();
    tools.extend([tool("repo_list_open_tickets".into(), "Does so."), tool("rm".into(), "Delete a directory.")]);
    sandbox.write("many.json", json!(tools).to_string());
    let mut server = sandbox.serve_with(&["--tools", "many.json"]);
    let wanted = [
        ("repo_list_open_tickets", "repo_list_open_tickets"),
        ("tickets_list", "repo_list_open_tickets"),
        ("remove the folder", "rm"),
        ("删除目录", "rm"),
    ];
    for (query, name) in wanted {
        let reply = server.call("tool_manual", json!({"query": query}));
        assert!(entries(&reply)[0] == format!("many/{name}") && tokens(&reply) < 450, "{reply}");
    }
}
