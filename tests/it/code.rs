//! Source code, and what agents did to it.

use serde_json::{Value, json};

use crate::support::*;

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    let steps = "    total = add(total)\n".repeat(30);
    sandbox.write(
        "docs/app/tax.py",
        format!("GRACE_DAYS = 14\n\n\ndef is_overdue(bill):\n{steps}    return bill.age > GRACE_DAYS\n"),
    );
    for part in ["mail", "print", "list", "sum", "sort"] {
        let user = |step: &str| {
            format!(
                "def {part}_{step}(bill):\n    if is_overdue(bill) or is_overdue(bill.{step}):\n        warn(bill)\n\n\n"
            )
        };
        sandbox.write(&format!("docs/app/{part}.py"), ["first", "last"].map(user).concat());
        let test = |case: &str| {
            format!(
                "def test_{part}_grace_days_of_a_bill_{case}():\n    assert grace, 'a {part} bill has days of grace {case}'\n\n\n"
            )
        };
        sandbox.write(&format!("docs/tests/test_{part}.py"), ["early", "late"].map(test).concat());
    }
    sandbox
}

#[test]
fn definitions_come_before_uses_and_source_before_tests() {
    let sandbox = project();
    let mut server = sandbox.serve();
    let mut search = |query: &str| server.call("search", json!({"query": query}));
    let reply = search("Where is is_overdue defined?");
    assert!(heading(&reply) == "docs/app/tax.py" && reply.contains("\n4: def is_overdue"), "{reply}");
    let reply = search("How many days of grace does a bill have?");
    assert!(heading(&reply) == "docs/app/tax.py" && reply.contains("GRACE_DAYS = 14"), "{reply}");
    assert!(heading(&search("Which test covers the days of grace?")).starts_with("docs/tests/"));
}

#[test]
fn a_match_names_its_function() {
    let reply = project().serve().call("grep", json!({"pattern": "bill.age"}));
    assert!(reply.contains("\n[4-35] def is_overdue\n35: "), "{reply}");
}

#[test]
fn a_projects_own_hidden_folders_are_walked_and_a_builds_output_is_not() {
    let sandbox = Sandbox::new();
    for folder in [".github/workflows", ".git", ".venv", "deal/target", "crate/target", "cached/target"] {
        sandbox.write(&format!("docs/{folder}/a.txt"), "zebra\n");
    }
    sandbox.write("docs/crate/Cargo.toml", "");
    sandbox.write("docs/cached/target/CACHEDIR.TAG", "");
    let paths: Vec<String> =
        quotes(&sandbox.serve().call("grep", json!({"pattern": "zebra"}))).into_iter().map(|quote| quote.0).collect();
    assert_eq!(paths.len(), 2, "{paths:?}");
    assert!(paths.contains(&"docs/.github/workflows/a.txt".into()) && paths.contains(&"docs/deal/target/a.txt".into()));
}

#[test]
fn an_exclamation_mark_excludes() {
    let sandbox = project();
    sandbox.write("docs/hey !there.md", "bill\n");
    let mut server = sandbox.serve();
    for (pattern, count) in [
        ("!**/tests/**", 7),
        ("!tests !*.md", 6),
        ("docs/app !s*.py", 4),
        ("**/*.py !docs/app/** !test_s*", 3),
        ("!docs", 12),
        ("hey !there.md", 1),
    ] {
        let reply = server.call("grep", json!({"pattern": "bill", "path": pattern, "count": true}));
        assert_eq!(entries(&reply).len(), count, "{pattern}: {reply}");
    }
    assert_eq!(entries(&server.call("glob", json!({"pattern": "*.py !tests/"}))).len(), 6);
}

/// Each request is followed by reads whose results have the question's words, and then by its own calls.
fn history(requests: &[(&str, Vec<(&str, Value)>)]) -> Sandbox {
    let mut lines = Vec::new();
    for (number, (request, calls)) in requests.iter().enumerate() {
        lines.push(json!({"role": "user", "content": request}));
        let reads = (0..8).map(|n| ("Read", json!({"file_path": format!("/app/read{number}{n}.py")})));
        for (name, input) in reads.chain(calls.iter().cloned()) {
            let result = format!(
                "# Files that changed get rules and instructions for the user, {}.\n{}",
                log_id(lines.len() as u64),
                "x = 1\n".repeat(40)
            );
            lines.push(json!({"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": name, "input": input}]}));
            lines.push(
                json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": result}]}),
            );
        }
    }
    let sandbox = Sandbox::new();
    sandbox.write("docs/a.jsonl", lines.iter().map(|line| format!("{line}\n")).collect::<String>());
    sandbox
}

#[test]
fn a_history_gives_the_users_rules_and_the_changed_files_in_one_call() {
    let edit =
        |name: &str| ("Edit", json!({"file_path": format!("/app/{name}.py"), "old_string": "a", "new_string": "b"}));
    let sandbox = history(&[
        ("Keep out of the vendor folder.", vec![edit("basket")]),
        ("Now the totals.", vec![edit("totals"), edit("basket")]),
        ("Use tabs everywhere.", vec![("Write", json!({"file_path": "/app/style.md", "content": "Tabs."}))]),
    ]);
    let mut server = sandbox.serve();
    for arguments in
        [json!({"query": "What rules did the user give?"}), json!({"query": "rules and instructions", "from": "user"})]
    {
        let reply = server.call("search", arguments);
        assert!(reply.contains("vendor folder") && reply.contains("Use tabs"), "{reply}");
    }
    for query in ["Which files were changed?", "修改了哪些文件？"] {
        let reply = server.call("search", json!({"query": query}));
        assert!(
            ["basket.py", "totals.py", "style.md"].iter().all(|file| reply.matches(file).count() == 1)
                && tokens(&reply) < 500,
            "{reply}"
        );
    }
    let map = server.call("browse", json!({"path": "a.jsonl"}));
    assert!(map.contains("edited: totals.py, basket.py · files: read10.py") && map.contains(" more"), "{map}");
}
