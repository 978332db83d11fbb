//! The tree: names, confinement, and what a walk shows.

use serde_json::json;

use crate::support::*;

#[test]
fn every_listed_name_opens_unchanged() {
    let sandbox = Sandbox::new();
    let mut names = vec![
        "run 1.log",
        "run-1.log",
        "run_1.log",
        "[q3] #2.md",
        "cafe\u{301}.md",
        "a · b.txt",
        "50%25.txt",
        "My%20File",
        "会议.txt",
    ];
    if cfg!(unix) {
        names.extend(["two\nlines.txt", "two%0Alines.txt", "at 12:30.txt", "a.txt:1-2", "back\\slash"]);
    }
    for (n, name) in names.iter().enumerate() {
        sandbox.write(&format!("docs/{name}"), format!("shared word{n}\n"));
    }
    let mut server = sandbox.serve();
    let paths = |reply: String| quotes(&reply).into_iter().map(|(path, ..)| path).collect::<Vec<_>>();
    let listings = [
        entries(&server.call("browse", json!({"path": "docs"}))),
        entries(&server.call("glob", json!({"pattern": "**"}))),
        paths(server.call("grep", json!({"pattern": "shared"}))),
        paths(server.call("search", json!({"query": "shared"}))),
    ];
    for listed in listings {
        let mut contents = std::collections::BTreeSet::new();
        for path in &listed {
            contents.extend(texts(&server.call("fetch", json!({"path": path}))));
            assert_eq!(heading(&server.call("grep", json!({"pattern": "shared", "path": path}))), *path);
        }
        assert_eq!((listed.len(), contents.len()), (names.len(), names.len()), "{listed:?}");
    }
    assert_eq!(texts(&server.call("fetch", json!({"path": "docs/caf\u{e9}.md"}))), ["shared word4"]);
    for pattern in ["caf\u{e9}*", "cafe\u{301}*"] {
        assert_eq!(entries(&server.call("glob", json!({"pattern": pattern}))), ["docs/cafe\u{301}.md"]);
    }
    assert_eq!(entries(&server.call("glob", json!({"pattern": "[q3] #2.md"}))), ["docs/[q3] #2.md"]);
}

#[test]
fn a_path_may_be_relative_absolute_or_ranged() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/notes/a.md", "one\ntwo\nthree\ntwo\n");
    sandbox.write("docs/both.txt", "x\n");
    sandbox.write("more/both.txt", "y\n");
    let mut server = sandbox.serve_with(&["--root", "docs", "--root", "other=more"]);
    for path in [
        "notes/a.md",
        "docs/notes/../notes/a.md",
        "./docs//notes/a.md",
        sandbox.path("docs/notes/a.md").to_str().unwrap(),
    ] {
        assert_eq!(
            server.call("fetch", json!({"path": format!("{path}:2-3")})),
            "## docs/notes/a.md · markdown · 4 lines\n2: two\n3: three"
        );
    }
    assert_eq!(quotes(&server.call("grep", json!({"pattern": "two", "path": "notes/a.md:3-"})))[0].1, 4);
    assert_eq!(texts(&server.call("search", json!({"query": "two", "path": "notes/a.md:4"}))), ["two"]);
    assert_eq!(texts(&server.call("fetch", json!({"path": "notes/a.md", "start": -2}))), ["three", "two"]);
    assert_eq!(texts(&server.call("grep", json!({"pattern": ".", "path": "*.txt"}))), ["x", "y"]);
    server.fails("fetch", json!({"path": "both.txt"}), "invalid_argument", "docs/both.txt, other/both.txt");
    server.fails("fetch", json!({"path": "docs/bothh.txt"}), "not_found", "Did you mean docs/both.txt?");
    server.fails("browse", json!({"path": "othre"}), "not_found", "Did you mean other?");
    server.fails("fetch", json!({"path": "notes/a.md", "start": 9}), "invalid_argument", "lines 1 to 4");
    server.fails("fetch", json!({"path": "docs"}), "invalid_argument", "is a folder");
}

#[test]
fn clashing_roots_get_the_same_names_in_any_order() {
    let sandbox = Sandbox::new();
    for path in &["a/logs/x", "b/logs/x", "notes/x"] {
        sandbox.write(path, path);
    }
    let listed = |first, second| sandbox.serve_with(&["--root", first, "--root", second, "--root", "notes"]).grep("x");
    let found = listed("a/logs", "b/logs");
    assert_eq!(found, listed("b/logs", "a/logs"));
    let shape = regex::Regex::new("^(logs|notes)-[0-9a-f]{4}/x").unwrap();
    assert!(found.len() == 3 && found.iter().all(|line| shape.is_match(line)), "{found:?}");
}

#[test]
fn a_walk_honours_ignore_rules_but_keeps_logs() {
    let sandbox = Sandbox::new();
    sandbox.write(".gitignore", "docs\n*.txt\n");
    sandbox.write("docs/.gitignore", "build/\n*.log*\n*.tmp\n");
    sandbox.write("docs/sub/.ignore", "!kept.tmp\n");
    sandbox.write("docs/Cargo.toml", "");
    let shown = ["docs/a.txt", "docs/app.log.1", "docs/build/out.log", "docs/sub/kept.tmp"];
    let hidden = ["docs/a.tmp", "docs/build/out.txt", "docs/.git/x", "docs/node_modules/x", "docs/target/x"];
    for path in shown.iter().chain(&hidden) {
        sandbox.write(path, "needle\n");
    }
    let mut server = sandbox.serve();
    assert_eq!(server.grep("needle"), shown.map(|path| format!("{path}:1: needle")));
    for path in hidden {
        assert_eq!(texts(&server.call("fetch", json!({"path": path}))), ["needle"]);
    }
    assert_eq!(texts(&server.call("grep", json!({"pattern": "needle", "path": "docs/build"}))).len(), 2);
}

#[test]
fn glob_lists_the_newest_first() {
    let sandbox = Sandbox::new();
    for (path, day) in [("docs/old.log", 1), ("docs/sub/new.log", 9), ("docs/sub/other.md", 5)] {
        sandbox.write(path, "x\n");
        sandbox.set_modified(path, &format!("2026-03-0{day}T11:00Z"));
    }
    let mut server = sandbox.serve();
    assert_eq!(
        server.call("glob", json!({"pattern": "*.log"})),
        "- docs/sub/new.log · log · 2 B · modified 2026-03-09\n- docs/old.log · log · 2 B · modified 2026-03-01"
    );
    for (pattern, count) in [("docs/*.log", 1), ("sub/*.{log,md}", 2), ("docs/**", 3), ("*/new.log", 1), ("*.pdf", 0)] {
        assert_eq!(entries(&server.call("glob", json!({"pattern": pattern}))).len(), count, "{pattern}");
    }
    server.fails("glob", json!({"pattern": "{a"}), "invalid_argument", "glob is not valid");
}

#[cfg(windows)]
#[test]
fn windows_spellings_of_a_root_are_one_folder() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/a.txt", "x\n");
    let path = sandbox.path("docs/a.txt").to_str().unwrap().replace('\\', "/").to_uppercase();
    assert_eq!(heading(&sandbox.serve().call("fetch", json!({"path": path}))), "docs/a.txt");
}

#[cfg(unix)]
mod links {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_linked_root_opens_by_both_spellings() {
        let sandbox = Sandbox::new();
        sandbox.write("docs/a.txt", "x\n");
        sandbox.write("docs-other/a.txt", "y\n");
        symlink("docs", sandbox.path("link")).unwrap();
        let mut server = sandbox.serve_with(&["--root", "link"]);
        for path in ["docs/a.txt", "link/a.txt"] {
            assert_eq!(heading(&server.call("fetch", json!({"path": sandbox.path(path)}))), "link/a.txt");
        }
        server.fails("fetch", json!({"path": sandbox.path("docs-other/a.txt")}), "denied", "outside the roots");
    }

    #[test]
    fn nothing_outside_a_root_is_read() {
        let sandbox = Sandbox::new();
        sandbox.write("sibling/private.txt", "needle\n");
        symlink("../sibling", sandbox.path("docs/folder")).unwrap();
        symlink("../sibling/private.txt", sandbox.path("docs/file.txt")).unwrap();
        let mut server = sandbox.serve();
        for path in [
            "docs/folder/private.txt",
            "docs/file.txt",
            "docs/../sibling/private.txt",
            "../sibling/private.txt",
            "docs/../sibling/absent",
        ] {
            server.fails("fetch", json!({"path": path}), "denied", "outside the roots");
        }
        server.fails("glob", json!({"pattern": "docs/folder/*"}), "denied", "outside the roots");
        let reply = server.call("grep", json!({"pattern": "needle"}));
        assert!(
            reply.starts_with("no matches") && reply.contains("docs/file.txt (a link that leads outside its root)"),
            "{reply}"
        );
    }

    #[test]
    fn odd_files_never_stop_the_rest() {
        let sandbox = Sandbox::new();
        sandbox.write("docs/good.txt", "needle\n");
        sandbox.write("docs/empty.txt", "");
        sandbox.write("docs/image.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0needle\x01\x02");
        sandbox.write("docs/bad.gz", b"\x1f\x8b\x08\0needle, but not gzip");
        symlink("loop", sandbox.path("docs/loop")).unwrap();
        symlink(".", sandbox.path("docs/here")).unwrap();
        symlink("good.txt", sandbox.path("docs/latest.txt")).unwrap();
        assert!(sandbox.program("mkfifo").arg("docs/pipe").status().unwrap().success());
        let mut server = sandbox.serve();
        for _ in ["scanned", "indexed"] {
            let reply = server.call("grep", json!({"pattern": "needle"}));
            assert_eq!(texts(&reply), ["needle"]);
            assert!(
                ["docs/bad.gz (cannot be read", "docs/loop (", "docs/pipe ("].iter().all(|note| reply.contains(note)),
                "{reply}"
            );
            assert_eq!(texts(&server.call("search", json!({"query": "needle"}))), ["needle"]);
            sandbox.index();
        }
        assert!(server.call("browse", json!({"path": "docs"})).contains("left out 1 binary file: docs/image.png"));
        assert!(server.call("fetch", json!({"path": "empty.txt"})).contains("it is empty"));
        assert_eq!(heading(&server.call("fetch", json!({"path": "latest.txt"}))), "docs/latest.txt");
        server.fails("fetch", json!({"path": "image.png"}), "invalid_argument", "binary");
        server.fails("fetch", json!({"path": "pipe"}), "invalid_argument", "pipe");
        server.fails("fetch", json!({"path": "loop"}), "not_found", "loops");
    }
}

#[test]
fn a_missing_root_costs_only_itself_and_works_once_it_is_back() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/a.txt", "zebra\n");
    sandbox.write("own/config.toml", "roots = ['../unplugged']\nskills = ['../gone']\ntools = ['../gone']\n");
    let status = sandbox.run(&["status"]).stdout;
    assert!(status.contains("unplugged is missing") && status.contains("gone is missing"), "{status}");
    let mut server = sandbox.serve_with(&["--root", "away", "--root", "docs"]);
    let found = server.call("grep", json!({"pattern": "zebra"}));
    assert!(
        texts(&found) == ["zebra"] && found.contains("note: skipped away (") && found.contains("unplugged is missing"),
        "{found}"
    );
    assert!(server.call("browse", json!({})).contains("unplugged is missing"));
    sandbox.write("unplugged/b.txt", "zebra\n");
    assert_eq!(server.grep("zebra").len(), 2);
}
