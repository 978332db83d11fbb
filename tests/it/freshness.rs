//! The index never changes an answer, whatever happens to the files or to the cache.

use std::fs;

use serde_json::json;

use crate::support::*;

#[test]
fn every_change_shows_in_the_very_next_call() {
    let sandbox = Sandbox::new();
    let start = log_lines(0..25_000);
    sandbox.write("docs/a.log", &start);
    sandbox.index();
    let mut server = sandbox.serve();
    let mut expect = |word: &str, expected: &[&str]| {
        for _ in ["before indexing", "after"] {
            assert_eq!(server.grep(word), expected);
            let searched = quotes(&server.call("search", json!({"query": word})))
                .into_iter()
                .filter(|quote| quote.2.contains(word));
            assert_eq!(
                searched.map(|(path, number, text)| format!("{path}:{number}: {text}")).collect::<Vec<_>>(),
                expected
            );
            sandbox.index();
        }
    };
    sandbox.append("docs/a.log", "the zebra cros");
    expect("zebra", &["docs/a.log:25001: the zebra cros"]);
    sandbox.append("docs/a.log", "sing\n");
    expect("crossing", &["docs/a.log:25001: the zebra crossing"]);
    expect("zebra", &["docs/a.log:25001: the zebra crossing"]);

    // The same size and the same time of modification.
    let modified = sandbox.path("docs/a.log").metadata().unwrap().modified().unwrap();
    sandbox.write("docs/a.log", format!("{start}the tiger crossing\n"));
    if cfg!(unix) {
        fs::File::options().write(true).open(sandbox.path("docs/a.log")).unwrap().set_modified(modified).unwrap();
    }
    expect("tiger", &["docs/a.log:25001: the tiger crossing"]);
    expect("zebra", &[]);

    fs::rename(sandbox.path("docs/a.log"), sandbox.path("docs/a.log.1")).unwrap();
    sandbox.write("docs/a.log", "a new tiger\n");
    assert_eq!(sandbox.run(&["grep", "-c", "tiger", "--root", "docs"]).stdout.matches(" · 1\n").count(), 2);
    sandbox.write("docs/a.log", "");
    expect("tiger", &["docs/a.log.1:25001: the tiger crossing"]);
    fs::remove_file(sandbox.path("docs/a.log.1")).unwrap();
    expect("tiger", &[]);
}

#[test]
fn an_append_costs_only_its_own_bytes_and_a_hidden_edit_is_caught_later() {
    let sandbox = Sandbox::new();
    let start = log_lines(0..25_000);
    sandbox.write("docs/a.log", &start);
    assert!(sandbox.index().contains("indexed 2.0 MB"));
    sandbox.write("docs/a.log", start.replace(&log_id(12_000), "edited-in-middle") + "appended\n");
    let summary = sandbox.index();
    assert!(summary.contains(" B in") || summary.contains(" kB in"), "{summary}");
    sandbox.index();
    assert!(sandbox.run(&["grep", "edited-in-middle", "--root", "docs"]).stdout.contains("12001: "));
}

#[test]
fn a_growing_chat_keeps_its_numbering() {
    let sandbox = Sandbox::new();
    let call =
        json!({"role": "assistant", "content": [{"type": "tool_use", "id": "c1", "name": "shell", "input": {}}]});
    sandbox.write(
        "docs/a.jsonl",
        format!("{}\n", json!({"role": "user", "content": "padding\nmore"})).repeat(3000) + &format!("{call}\n"),
    );
    sandbox.index();
    let is_view = |file: &&std::path::PathBuf| file.iter().any(|name| name == "views");
    let count_views = || files_under(&sandbox.path("own/cache")).iter().filter(is_view).count();
    let views = count_views();
    let mut server = sandbox.serve();
    sandbox.append("docs/a.jsonl", r#"{"role":"tool","tool_call_id":"c1","content":"zeb"#);
    assert!(server.call("grep", json!({"pattern": "zeb"})).contains("1 unknown or unfinished record"));
    sandbox.append("docs/a.jsonl", "ra\"}\n");
    assert_eq!(server.call("grep", json!({"pattern": "zebra"})), "## docs/a.jsonl · chat\n6002: result shell: zebra");
    assert!(server.call("fetch", json!({"path": "a.jsonl:6002"})).contains("rendered from 3002 of"));
    drop(server);
    assert!(views > 0);
    fs::remove_file(sandbox.path("docs/a.jsonl")).unwrap();
    sandbox.index();
    assert_eq!(count_views(), 0);
}

#[test]
fn a_damaged_cache_changes_no_answer_and_is_rebuilt() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/a.log", log_lines(0..20_000) + "the zebra\n");
    sandbox.write(
        "docs/b.jsonl",
        format!("{}\n", json!({"role": "user", "content": "some padding"})).repeat(2000)
            + r#"{"role":"user","content":"a zebra"}"#,
    );
    let zebras = |tool| {
        texts(&sandbox.run(&[tool, "zebra", "--root", "docs"]).stdout)
            .iter()
            .filter(|text| text.contains("zebra"))
            .count()
    };
    let damages: [fn(Vec<u8>) -> Vec<u8>; 2] =
        [|bytes| vec![0; bytes.len()], |bytes| bytes[..bytes.len() / 2].to_vec()];
    for extension in ["signatures", "journal", "json", "term", "idx", "fast", "text", "metadata"] {
        for damage in damages {
            sandbox.index();
            let files = files_under(&sandbox.path("own/cache"));
            let files: Vec<_> = files.iter().filter(|file| file.to_str().unwrap().ends_with(extension)).collect();
            assert!(!files.is_empty(), "{extension}");
            for file in &files {
                fs::write(file, damage(fs::read(file).unwrap())).unwrap();
            }
            assert_eq!((zebras("grep"), zebras("search")), (2, 2), "{extension}");
            assert_eq!(
                sandbox.index().contains("indexed 0 B"),
                ["text", "metadata"].contains(&extension),
                "{extension}"
            );
        }
    }
}

#[test]
fn a_server_rebuilds_a_cache_that_is_deleted_under_it() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/a.log", "the zebra\n");
    sandbox.write("own/cache/v0/index", "from another release");
    let mut server = sandbox.serve();
    for _ in 0..2 {
        eventually(|| server.grep("zebra").len() == 1 && sandbox.has_commit());
        eventually(|| fs::remove_dir_all(sandbox.path("own/cache")).is_ok());
    }
}

#[cfg(unix)]
#[test]
fn with_no_disk_to_write_to_reading_works_and_saving_fails_cleanly() {
    let chat = format!("{}\n", json!({"role": "user", "content": "padding ".repeat(50)})).repeat(4000)
        + r#"{"role":"user","content":"a zebra"}"#;
    // A limit on the size of files stands in for a full disk, and a file in the way for a read-only one.
    for script in ["trap '' XFSZ; ulimit -f 1", "touch own"] {
        let sandbox = Sandbox::new();
        sandbox.write("docs/a.jsonl", &chat);
        let command = |name| {
            let mut command = sandbox.program("sh");
            command
                .args(["-c", &format!("{script}; exec \"$0\" {name} --root docs"), BINARY])
                .stderr(std::process::Stdio::piped());
            command
        };
        let mut server = Server::start(&mut command("serve"));
        server.initialize();
        assert_eq!(server.grep("zebra"), ["docs/a.jsonl:4001: user: a zebra"]);
        assert!(server.call("search", json!({"query": "zebra"})).contains("4001: user: a zebra"));
        server.fails("save", json!({"content": chat}), "unavailable", "nothing was saved");
        server.fails("save", json!({"content": chat, "path": "a.md"}), "unavailable", "nothing was saved");
        assert!(entries(&server.call("glob", json!({"pattern": "{saved,notes}/**"}))).is_empty());
        assert!(Output::of(&mut command("index")).stderr.contains("Reading still works"));
    }
}

#[cfg(unix)]
#[test]
fn a_root_that_is_a_link_is_followed_anew_by_each_call() {
    let sandbox = Sandbox::new();
    sandbox.write("one/job.log", "job passed\n");
    sandbox.write("two/job.log", "job failed\n");
    std::os::unix::fs::symlink("one", sandbox.path("latest")).unwrap();
    let mut server = sandbox.serve_with(&["--root", "logs=latest"]);
    assert_eq!(texts(&server.call("grep", json!({"pattern": "job"}))), ["job passed"]);
    std::fs::remove_file(sandbox.path("latest")).unwrap();
    std::os::unix::fs::symlink("two", sandbox.path("latest")).unwrap();
    assert_eq!(texts(&server.call("grep", json!({"pattern": "job"}))), ["job failed"]);
}

/// So many that a server turns to file events.
fn add_many_files(sandbox: &Sandbox) {
    for number in 0..if cfg!(target_os = "linux") { 520 } else { 2020 } {
        sandbox.write(&format!("docs/many/{number}.txt"), "");
    }
}

#[cfg(unix)]
#[test]
fn random_edits_links_renames_and_restarts_leave_nothing_stale() {
    use std::fs;
    for seed in 0..3 {
        let mut random = fastrand::Rng::with_seed(seed);
        let sandbox = Sandbox::new();
        sandbox.write("docs/a/0.txt", "mark 0\n");
        if seed > 0 {
            add_many_files(&sandbox);
        }
        let mut server = sandbox.serve();
        for step in 1..120 {
            let [from, to] =
                [(); 2].map(|()| format!("docs/{}/{}.txt", random.choice(["a", "b", "a/c"]).unwrap(), random.u8(0..3)));
            let (source, target) = (sandbox.path(&from), sandbox.path(&to));
            fs::create_dir_all(target.parent().unwrap()).unwrap();
            // A step whose files are not there does nothing.
            let _ = match random.u8(0..14) {
                0 | 1 => fs::write(&target, format!("mark {step:03}\n")),
                2..=4 => fs::File::options()
                    .append(true)
                    .open(&target)
                    .and_then(|mut file| std::io::Write::write_all(&mut file, format!("mark {step}\n").as_bytes())),
                5 | 6 => fs::hard_link(&source, &target),
                7 => std::os::unix::fs::symlink(&source, &target),
                8 => fs::rename(&source, &target),
                9 | 10 => fs::remove_file(&target),
                11 => fs::rename(source.parent().unwrap(), target.parent().unwrap()),
                12 => sandbox.command(&["index", "--root", "docs"]).output().map(drop),
                _ => std::mem::replace(&mut server, sandbox.serve()).child.kill(),
            };
            let mut found =
                quotes(&server.call("grep", json!({"pattern": "mark ", "path": "docs", "max_tokens": 20_000})));
            let files = walkdir::WalkDir::new(sandbox.path("docs"))
                .into_iter()
                .flatten()
                .filter(|entry| entry.file_type().is_file());
            let lines_of = |entry: walkdir::DirEntry| {
                let path = entry.path().strip_prefix(sandbox.path("")).unwrap().display().to_string();
                let text = fs::read_to_string(entry.path()).unwrap();
                (1..)
                    .zip(text.lines())
                    .map(|(number, line)| (path.clone(), number, line.to_owned()))
                    .collect::<Vec<_>>()
            };
            let mut scanned: Vec<_> = files.flat_map(lines_of).collect();
            found.sort();
            scanned.sort();
            assert_eq!(found, scanned, "seed {seed}, step {step}");
        }
    }
}

#[cfg(unix)]
#[test]
fn a_write_through_a_hard_link_shows_under_both_names_however_often_it_was_linked() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/live/diary.txt", "first\n");
    std::fs::create_dir(sandbox.path("docs/copy")).unwrap();
    add_many_files(&sandbox);
    let mut server = sandbox.serve();
    for word in ["second", "third"] {
        std::fs::hard_link(sandbox.path("docs/live/diary.txt"), sandbox.path("docs/copy/diary.txt")).unwrap();
        sandbox.append("docs/copy/diary.txt", &format!("{word}\n"));
        assert_eq!(server.grep(word).len(), 2, "{word}");
        std::fs::remove_file(sandbox.path("docs/copy/diary.txt")).unwrap();
        sandbox.append("docs/live/diary.txt", "alone\n");
        sandbox.index();
        server.grep("alone");
    }
}

#[test]
fn among_many_old_files_each_change_shows_at_once_even_if_the_signals_folder_goes() {
    let sandbox = Sandbox::new();
    add_many_files(&sandbox);
    let long_ago = std::time::SystemTime::now() - std::time::Duration::from_secs(9 * 24 * 3600);
    for number in 0..12 {
        let path = format!("docs/old/{}/{number}.txt", number % 3);
        sandbox.write(&path, "quiet\n");
        fs::File::options().write(true).open(sandbox.path(&path)).unwrap().set_modified(long_ago).unwrap();
    }
    sandbox.index();
    let mut server = sandbox.serve();
    assert_eq!(server.grep("quiet").len(), 12);
    assert!(sandbox.path("own/locks/events").is_dir());
    for number in 0..12 {
        let path = format!("docs/old/{}/{number}.txt", number % 3);
        sandbox.append(&path, &format!("zebra {number} here\n"));
        assert_eq!(server.grep(&format!("zebra {number} here")), [format!("{path}:2: zebra {number} here")]);
        if number == 6 {
            fs::remove_dir_all(sandbox.path("own/locks/events")).unwrap();
        }
    }
}

#[test]
fn a_large_root_that_is_replaced_is_watched_anew() {
    let sandbox = Sandbox::new();
    let long_ago = std::time::SystemTime::now() - std::time::Duration::from_secs(9 * 24 * 3600);
    let mut server = sandbox.serve();
    for word in ["zebra", "tiger"] {
        add_many_files(&sandbox);
        sandbox.write("docs/diary.txt", "quiet\n");
        fs::File::options().write(true).open(sandbox.path("docs/diary.txt")).unwrap().set_modified(long_ago).unwrap();
        sandbox.index();
        assert_eq!(server.grep("quiet").len(), 1);
        sandbox.append("docs/diary.txt", &format!("{word}\n"));
        assert_eq!(server.grep(word), [format!("docs/diary.txt:2: {word}")]);
        // Windows refuses while the indexer has a file open.
        eventually(|| fs::rename(sandbox.path("docs"), sandbox.path(word)).is_ok());
    }
}

#[cfg(unix)]
#[test]
fn a_hard_link_that_a_small_listing_shows_counts_in_a_large_one() {
    let sandbox = Sandbox::new();
    add_many_files(&sandbox);
    sandbox.write("docs/diary.txt", "first\n");
    sandbox.write("other/keep.txt", "");
    let mut server = sandbox.serve_with(&["--root", "docs", "--root", "other"]);
    assert_eq!(server.grep("first").len(), 1);
    fs::hard_link(sandbox.path("docs/diary.txt"), sandbox.path("other/diary.txt")).unwrap();
    server.call("browse", json!({"path": "other"}));
    sandbox.append("other/diary.txt", "zebra\n");
    assert!(server.call("grep", json!({"pattern": "zebra", "path": "docs"})).contains("2: zebra"));
}

#[test]
fn among_few_files_a_write_that_gives_no_event_shows_at_once() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/diary.txt", "first\n");
    sandbox.index();
    let mut server = sandbox.serve();
    assert_eq!(server.grep("first").len(), 1);
    fs::hard_link(sandbox.path("docs/diary.txt"), sandbox.path("outside.txt")).unwrap();
    sandbox.append("outside.txt", "zebra\n");
    assert_eq!(server.grep("zebra"), ["docs/diary.txt:2: zebra"]);
}
