//! What grep and search find.

use serde_json::json;

use crate::support::*;

#[test]
fn a_decision_and_its_reversal_both_come_back() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve_with(&["--root", &fixture("demo/meetings")]);
    let reply = server.call("search", json!({"query": "What did we decide about the budget?", "max_tokens": 400}));
    assert!(reply.contains("budget is one million") && reply.contains("cut to eight hundred thousand"), "{reply}");
    let reply = server.call("search", json!({"query": "發佈日期", "max_tokens": 400}));
    assert!(reply.contains("九月十日") && reply.contains("九月二十四日"), "{reply}");
}

#[test]
fn any_text_is_a_query_in_small_scopes_and_large_with_or_without_an_index() {
    let id = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b";
    let cases = [
        ("接続", "昨夜のデプロイで接続がタイムアウトしました".to_owned()),
        ("预算", "下週討論預算".into()),
        (id, format!("commit={id}")),
        ("7781234", "order 7781234 was refunded".into()),
        ("error: E0502", "error[E0502]: cannot borrow".into()),
        ("std::fs::read", "in std::fs::read at line nine".into()),
        ("--no-cache", "docker build --no-cache".into()),
        (r"C:\tmp", r"wrote C:\tmp\out".into()),
        ("can't \"open", "can't open the file".into()),
        ("->", "fn f() -> u8".into()),
        ("parsing headers", "in parseHttpHeader".into()),
        ("CAFE", "at the café".into()),
    ];
    for filler in [30, 3000] {
        let sandbox = Sandbox::new();
        let part =
            |(n, (_, line)): (u64, &(&str, String))| format!("{}{line}\n", log_lines(n * filler..(n + 1) * filler));
        sandbox.write("docs/a.log", (0..).zip(&cases).map(part).collect::<String>());
        for _ in ["scanned", "indexed"] {
            for (n, (query, line)) in (1..).zip(&cases) {
                let output = sandbox.run(&["search", query, "--root", "docs", "--max-tokens", "300"]);
                assert!(
                    quotes(&output.stdout).contains(&("docs/a.log".into(), n * (filler + 1), line.clone())),
                    "{query}: {}{}",
                    output.stdout,
                    output.stderr
                );
            }
            sandbox.index();
        }
    }
}

#[test]
fn search_says_when_it_is_partial_and_what_it_looked_through() {
    let sandbox = Sandbox::new();
    sandbox.write("own/config.toml", "time_limit_seconds = 0");
    for n in 0..200 {
        sandbox.write(&format!("docs/{n:03}.log"), log_lines(0..120) + if n == 199 { "zebra\n" } else { "" });
    }
    let search = |query| sandbox.run(&["search", query, "--root", "docs"]);
    assert!(search("zebra").stdout.contains("note: ranking is partial"));
    sandbox.index();
    assert!(search("zebra").stdout.contains("121: zebra") && !search("zebra").stdout.contains("partial"));
    assert!(search("giraffe").stdout.starts_with("no matches in 200 files"));
}

#[test]
fn search_pages_go_on_through_a_large_scope_without_repeats() {
    let sandbox = Sandbox::new();
    let filler = "nothing of interest is on this line at all\n".repeat(400);
    sandbox.write("docs/a.txt", (0..100).map(|n| format!("{filler}the zebra called number{n}\n")).collect::<String>());
    sandbox.index();
    let pages = sandbox.serve().pages("search", json!({"query": "zebra"}));
    let mut found: Vec<u64> =
        quotes(&pages.join("\n")).iter().filter(|quote| quote.2.contains("zebra")).map(|quote| quote.1).collect();
    found.sort();
    assert_eq!(found, (1..=100).map(|n| n * 401).collect::<Vec<_>>());
}

#[test]
fn a_log_line_that_repeats_is_shown_once_without_strangers() {
    let sandbox = Sandbox::new();
    let reply =
        sandbox.serve_with(&["--root", &fixture("demo/logs")]).call("search", json!({"query": "pool exhausted"}));
    assert_eq!(reply.matches("DatabaseConnectionError").count(), 1, "{reply}");
    assert!(reply.contains("lines like it") && texts(&reply).len() <= 10, "{reply}");
}

#[test]
fn grep_has_options_tallies_and_totals() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/a.txt", "GET /a 500\nget /b 200\nGET /a 500\nx.y\nxzy\n");
    sandbox.write("docs/b.txt", "GET /c 500\n".repeat(400));
    let mut server = sandbox.serve();
    let mut grep = |arguments| server.call("grep", arguments);
    assert_eq!(
        grep(json!({"pattern": "^get", "context": 1})),
        "## docs/a.txt · text\n1- GET /a 500\n2: get /b 200\n3- GET /a 500"
    );
    assert_eq!(texts(&grep(json!({"pattern": "x.y", "literal": true}))), ["x.y"]);
    assert_eq!(texts(&grep(json!({"pattern": r"\Ax\w+\z"}))), ["xzy"]);
    assert!(grep(json!({"pattern": r"500\s+get"})).starts_with("no matches in 2 files"));
    assert_eq!(
        grep(json!({"pattern": "get", "ignore_case": true, "count": true})),
        "- docs/b.txt · 400\n- docs/a.txt · 3\nnote: 403 matching lines in 2 files"
    );
    assert!(grep(json!({"pattern": r"(/\w) 500", "count": true})).starts_with("- /c · 400\n- /a · 2\n"));
    assert!(
        grep(json!({"pattern": "500"}))
            .starts_with("note: 402 matching lines in 2 files; most in docs/b.txt (400), docs/a.txt (2)\n")
    );
    server.fails("grep", json!({"pattern": "foo("}), "invalid_argument", "literal: true");
    server.fails("grep", json!({"pattern": "a\nb"}), "invalid_argument", "within one line");
    server.fails("grep", json!({"pattern": r"(\w{900}){900}"}), "limit", "smaller repeat counts");
    server.fails("grep", json!({"pattern": "a".repeat(20_000)}), "limit", "10000 bytes");
    server.fails("search", json!({"query": " "}), "invalid_argument", "empty");
}

#[test]
fn grep_degrades_gracefully_when_context_or_the_pattern_is_too_long() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/a.log", log_lines(0..500));
    sandbox.write("docs/b.jsonl", "{\"role\":\"user\",\"content\":\"post\",\"request\":\"r771\"}\n".repeat(3));
    let mut server = sandbox.serve();
    let reply = server.call("grep", json!({"pattern": log_id(200), "context": 90}));
    assert!(
        reply.contains("\n195- ") && reply.contains("\n207- ") && reply.contains("not all the context fits"),
        "{reply}"
    );
    let reply = server.call("grep", json!({"pattern": (0..200).map(log_id).collect::<Vec<_>>().join("|")}));
    assert!(texts(&reply).len() > 20 && reply.contains("set max_tokens to") && reply.len() < 8000, "{reply}");
    // A log with roles in it is not a chat, and keeps its other fields.
    assert_eq!(server.grep("r771").len(), 3);
}

#[test]
fn paging_loses_nothing_when_files_change_between_pages() {
    let sandbox = Sandbox::new();
    for n in 0..40 {
        sandbox.write(&format!("docs/{n}.log"), log_lines(0..20));
    }
    let mut server = sandbox.serve();
    let rest = |server: &mut Server, page: &str| {
        let (tool, arguments) = page.rsplit_once("next: ").unwrap().1.split_once(' ').unwrap();
        server.pages(tool, serde_json::from_str(arguments).unwrap()).join("\n")
    };
    let first = server.call("glob", json!({"pattern": "*.log", "max_tokens": 200}));
    let unlisted = (0..40).map(|n| format!("docs/{n}.log")).find(|path| !entries(&first).contains(path)).unwrap();
    std::thread::sleep(std::time::Duration::from_millis(20));
    sandbox.append(&unlisted, "more\n");
    assert_eq!(entries(&first).len() + entries(&rest(&mut server, &first)).len(), 40);

    let first = server.call("grep", json!({"pattern": "INFO", "path": "docs/0.log", "max_tokens": 300}));
    std::fs::rename(sandbox.path("docs/0.log"), sandbox.path("docs/0.log.1")).unwrap();
    sandbox.write("docs/0.log", "INFO after rotation\n");
    assert_eq!(texts(&rest(&mut server, &first)), ["INFO after rotation"]);
}
