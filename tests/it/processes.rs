//! Many processes on one store and cache.

use std::collections::BTreeSet;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::json;

use crate::support::*;

/// The megabytes in the summary of `lazyctx index`.
fn megabytes_indexed(summary: &str) -> f64 {
    regex::Regex::new(r"indexed ([\d.]+) MB").unwrap().captures(summary).map_or(0.0, |found| found[1].parse().unwrap())
}

#[test]
fn every_process_finds_what_any_saved_and_another_takes_over_indexing() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/a.log", log_lines(0..150_000));
    let mut servers = vec![sandbox.serve()];
    eventually(|| sandbox.has_commit());
    servers.extend([sandbox.serve(), sandbox.serve()]);
    let words = ["aardvark", "barracuda", "chinchilla", "dromedary"];
    for (server, word) in servers.iter_mut().zip(words) {
        let _ = server.call("save", json!({"content": word}));
    }
    assert_eq!(sandbox.run(&["save", words[3], "--root", "docs"]).code, 0);
    servers.remove(0);
    for word in words {
        assert!(
            servers
                .iter_mut()
                .all(|server| texts(&server.call("search", json!({"query": word, "path": "saved"}))) == [word])
        );
        assert_eq!(texts(&sandbox.run(&["grep", word, "--root", "docs"]).stdout), [word]);
    }
    // With no time to scan, the last line is found only once a survivor has indexed it.
    sandbox.append("docs/a.log", "the elephant\n");
    sandbox.write("hurried.toml", "time_limit_seconds = 0");
    assert_eq!(servers[0].grep("elephant").len(), 1);
    eventually(|| {
        sandbox.run(&["grep", "elephant", "--root", "docs", "--config", "hurried.toml"]).stdout.contains("150001: ")
    });
}

#[test]
fn two_servers_started_at_once_lose_nothing() {
    let sandbox = Sandbox::new();
    let save_many = |name: &str| {
        let mut server = sandbox.serve();
        let save = |n| {
            server.call("save", json!({"content": format!("entry {name}{n}"), "path": "shared.md", "append": true}));
            heading(&server.call("save", json!({"content": format!("result {name}{n}")})))
        };
        (0..100).map(save).collect::<Vec<_>>()
    };
    let paths: BTreeSet<String> = std::thread::scope(|scope| {
        ["a", "b"]
            .map(|name| scope.spawn(move || save_many(name)))
            .into_iter()
            .flat_map(|thread| thread.join().unwrap())
            .collect()
    });
    sandbox.index();
    let mut server = sandbox.serve();
    assert_eq!((paths.len(), server.grep("^result").len(), server.grep(r"^entry [ab]\d+$").len()), (200, 200, 200));
}

#[test]
fn writers_killed_at_random_lose_nothing_that_was_acknowledged() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/a.log", log_lines(0..400_000));
    let is_done = AtomicBool::new(false);
    let content = |name: &str, n: u64| format!("{name} {n}\n{}", log_lines(n..n + 200));
    // These read `docs` through its index, but as commands they leave indexing to the writers.
    let read_and_save = |name: &str| {
        let mut acknowledged = Vec::new();
        for n in (0..).take_while(|n| *n < 3 || !is_done.load(Ordering::Relaxed)) {
            let saved = sandbox.run(&["save", &content(name, n), "--root", "docs"]);
            acknowledged.push((heading(&saved.stdout), content(name, n)));
            let line = (n * 7919) % 400_000;
            assert_eq!(quotes(&sandbox.run(&["grep", &log_id(line), "docs", "--root", "docs"]).stdout)[0].1, line + 1);
        }
        acknowledged
    };
    let acknowledged: Vec<(String, String)> = std::thread::scope(|scope| {
        let others = ["a", "b", "c"].map(|name| scope.spawn(move || read_and_save(name)));
        let mut acknowledged = Vec::new();
        for n in (0..).take_while(|n| *n < 12 || (*n < 200 && !sandbox.has_commit())) {
            let random = u64::from_str_radix(&log_id(n), 16).unwrap() >> 32;
            let start = |arguments: &[&str]| {
                sandbox.command(arguments).args(["--root", "docs"]).stdout(Stdio::piped()).spawn().unwrap()
            };
            let mut indexer = start(&["index"]);
            let mut saver = start(&["save", &content("killed", n)]);
            std::thread::sleep(Duration::from_micros(random % 30_000));
            saver.kill().unwrap();
            std::thread::sleep(Duration::from_millis(random % (300 + 20 * n)));
            indexer.kill().unwrap();
            indexer.wait().unwrap();
            let said = String::from_utf8(saver.wait_with_output().unwrap().stdout).unwrap();
            if !said.is_empty() {
                acknowledged.push((heading(&said), content("killed", n)));
            }
        }
        is_done.store(true, Ordering::Relaxed);
        others.into_iter().flat_map(|thread| thread.join().unwrap()).chain(acknowledged).collect()
    });
    for (path, content) in acknowledged {
        assert_eq!(std::fs::read_to_string(sandbox.path("own/store").join(path)).unwrap(), content);
    }
    assert!(
        files_under(&sandbox.path("own/store/saved")).iter().all(|file| std::fs::read_to_string(file)
            .unwrap()
            .lines()
            .count()
            == 201)
    );
    std::fs::remove_dir_all(sandbox.path("own/store")).unwrap();
    assert!(megabytes_indexed(&sandbox.index()) < 31.0, "indexing started over");
    assert!(sandbox.run(&["grep", "-c", "status=200", "--root", "docs"]).stdout.contains("docs/a.log · 400000"));
}

#[cfg(target_os = "linux")]
#[test]
fn indexing_under_a_memory_cap_resumes_after_a_kill() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/a.log", log_lines(0..1_000_000));
    let capped = || {
        let mut command = sandbox.program("sh");
        command.args(["-c", "ulimit -d 524288; exec \"$0\" index --root docs", BINARY]).env("RAYON_NUM_THREADS", "64");
        command
    };
    let mut first = capped().stdout(Stdio::null()).spawn().unwrap();
    eventually(|| sandbox.has_commit());
    first.kill().unwrap();
    first.wait().unwrap();
    let second = Output::of(&mut capped());
    assert!(second.code == 0 && megabytes_indexed(&second.stdout) < 78.0, "{}{}", second.stdout, second.stderr);
    assert!(sandbox.run(&["grep", &log_id(999_999), "--root", "docs"]).stdout.contains("1000000: "));
}
