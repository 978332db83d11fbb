//! The command line and the config file.

use serde_json::json;

use crate::support::*;

#[test]
fn a_subcommand_gives_the_tools_reply_and_greps_exit_code() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/a.txt", "the budget\nother\n");
    let mut server = sandbox.serve();
    for (command, arguments) in [
        (&["search", "budget", "docs"][..], json!({"query": "budget", "path": "docs"})),
        (
            &["grep", "-i", "--pattern", "BUDGET", "-C", "1"],
            json!({"pattern": "BUDGET", "ignore_case": true, "context": 1}),
        ),
        (&["fetch", "a.txt", "-1"], json!({"path": "a.txt", "start": -1})),
        (&["browse"], json!({})),
        (&["glob", "*.txt"], json!({"pattern": "*.txt"})),
    ] {
        let output = sandbox.run(&[command, &["--root", "docs"]].concat());
        assert_eq!((output.code, output.stdout), (0, server.call(command[0], arguments) + "\n"));
    }
    assert_eq!(sandbox.run(&["grep", "absent", "docs"]).code, 1);
    assert_eq!(sandbox.run(&["skill-index"]).code, 1);
    for wrong in [&["fetch", "absent"][..], &["fetch"], &["browse", "--root", "absent"], &["frobnicate"]] {
        let output = sandbox.run(wrong);
        assert!(
            output.code == 2 && output.stdout.is_empty() && output.stderr.starts_with("error"),
            "{}",
            output.stderr
        );
    }
}

#[test]
fn any_file_path_works_and_the_working_directory_is_the_root() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/a.txt", "x\n");
    sandbox.write("elsewhere/b.txt", "x\n");
    let in_docs = |arguments: &[&str]| Output::of(sandbox.command(arguments).current_dir(sandbox.path("docs"))).stdout;
    assert_eq!(heading(&in_docs(&["grep", "x"])), "docs/a.txt");
    assert_eq!(heading(&in_docs(&["grep", "x", "."])), "docs/a.txt");
    for path in ["../elsewhere", "../elsewhere/*.txt", sandbox.path("elsewhere").to_str().unwrap()] {
        assert_eq!(texts(&in_docs(&["fetch", &heading(&in_docs(&["grep", "x", path]))])), ["x"]);
    }
    // The home folder is never taken as a root unasked.
    assert!(sandbox.run(&["browse"]).stdout.contains("--root"));
}

#[test]
fn save_reads_stdin() {
    let sandbox = Sandbox::new();
    sandbox.write("input", "one\ntwo\n");
    let output = Output::of(
        sandbox.command(&["save", "--path", "notes/a"]).stdin(std::fs::File::open(sandbox.path("input")).unwrap()),
    );
    assert_eq!(output.stdout, "## notes/a · text · 2 lines\n");
}

#[test]
fn the_config_file_is_read_from_its_own_folder_and_its_faults_are_named() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/a.txt", "x\n");
    sandbox.write("settings/c.toml", "\u{feff}roots = ['work=../docs']\r\n");
    assert_eq!(heading(&sandbox.run(&["grep", "x", "--config", "settings/c.toml"]).stdout), "work/a.txt");
    sandbox.write("own/config.toml", "\nrots = []");
    assert!(sandbox.run(&["browse"]).stderr.contains("line 2: unknown field `rots`"));
}

#[test]
fn the_demo_answers_its_questions() {
    let output = Sandbox::new().run(&["demo"]);
    assert_eq!(output.code, 0, "{}", output.stderr);
    for answer in [
        "cut to eight hundred thousand",
        "九月二十四日",
        "pool exhausted",
        "E0502",
        "blame no one",
        "title (string, required",
        "In all: read",
    ] {
        assert!(output.stdout.contains(answer), "{answer}");
    }
}

#[test]
fn json_gives_an_object_for_each_row_of_every_tools_reply() {
    let sandbox = Sandbox::new();
    sandbox.copy(fixture("demo").as_ref(), "docs");
    let run = |command: &[&str], more: &[&str]| {
        sandbox.run(&[command, more, &["--root", "docs", "--skills", "docs/skills", "--tools", "docs/tools"]].concat())
    };
    let objects = |output: &Output| -> Vec<serde_json::Value> {
        output.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    for (command, kinds) in [
        (&["browse"][..], &["entry"][..]),
        (&["browse", "logs/orders.log"], &["heading", "span", "line"]),
        (&["fetch", "logs/orders.log"], &["heading", "line", "next"]),
        (&["glob", "*.txt"], &["entry"]),
        (&["grep", "E0502", "-C", "1"], &["heading", "context", "line"]),
        (&["grep", "no such words"], &["no_matches", "note"]),
        (&["search", "marketing budget"], &["heading", "line"]),
        (&["skill-index", "--name", "release-notes"], &["heading", "text"]),
        (&["tool-manual"], &["entry"]),
        (&["save", "some text"], &["heading"]),
    ] {
        let text = run(command, &[]);
        let json = run(command, &["--json"]);
        let rows = objects(&json);
        assert_eq!((json.code, rows.len()), (text.code, text.stdout.lines().count()), "{command:?}");
        assert!(kinds.iter().all(|kind| rows.iter().any(|row| row["type"] == *kind)), "{}", json.stdout);
        let lines = rows.iter().filter(|row| row["type"] == "line");
        let lines: Vec<_> = lines.map(|row| json!([row["path"], row["number"], row["text"]])).collect();
        assert!(command[0] == "skill-index" || json!(lines) == json!(quotes(&text.stdout)), "{}", json.stdout);
    }
    let failed = run(&["fetch", "docs/logs/biuld.log"], &["--json"]);
    let error = json!({"type": "error", "kind": "not_found", "path": "docs/logs/biuld.log", "cause": "does not exist",
        "fix": "Did you mean docs/logs/build.log?"});
    assert_eq!((failed.code, objects(&failed)), (2, vec![error]));
}

#[test]
fn a_broken_servers_file_stops_only_what_uses_servers() {
    let sandbox = Sandbox::new();
    sandbox.write("servers.json", "{");
    sandbox.write("own/config.toml", "servers = ['../servers.json']");
    sandbox.write("a.json", r#"[{"role":"user","content":"Hello."}]"#);
    for command in [&["compact", "a.json"][..], &["restore", "a.json"], &["stats"], &["gc"]] {
        assert_eq!(sandbox.run(command).code, 0, "{command:?}");
    }
    assert!(sandbox.run(&["tool-manual"]).stderr.contains("servers.json"));
}
