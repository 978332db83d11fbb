//! What goes wrong easily on Windows or macOS. These run on every system.

use std::fs::{self, File};
use std::io::Write;

use serde_json::json;

use crate::support::*;

#[test]
fn a_log_is_current_while_its_writer_holds_it_open_and_after_a_rotation() {
    let sandbox = Sandbox::new();
    let mut writer = File::create(sandbox.path("docs/a.log")).unwrap();
    writer.write_all(log_lines(0..25_000).as_bytes()).unwrap();
    sandbox.index();
    let mut server = sandbox.serve();
    writer.write_all(b"zebra\n").unwrap();
    assert_eq!(server.grep("zebra"), ["docs/a.log:25001: zebra"]);
    sandbox.index();

    // The successor is longer and has the same two ends, so only its identity tells it from an append.
    drop(writer);
    fs::rename(sandbox.path("docs/a.log"), sandbox.path("a.log.1")).unwrap();
    sandbox.write("docs/a.log", log_lines(0..25_000).replace(&log_id(12_000), "edited-in-middle") + "zebra\nmore\n");
    assert_eq!(server.grep("edited-in-middle").len(), 1);
}

#[test]
fn a_file_past_260_characters_is_inside_its_root() {
    let sandbox = Sandbox::new();
    // Wine 8 cannot resolve a path that is much longer.
    let room = 263 - real(&sandbox.path("docs")).as_os_str().len();
    let path = format!("docs/{}/{}.txt", "a".repeat(100), "b".repeat(room - 106));
    sandbox.write(&path, "one\nzebra\n");
    let mut server = sandbox.serve();
    assert_eq!(server.grep("zebra"), [format!("{path}:2: zebra")]);
    for typed in [path.clone(), sandbox.path(&path).display().to_string()] {
        assert_eq!(
            quotes(&server.call("fetch", json!({"path": format!("{typed}:2")}))),
            [(path.clone(), 2, "zebra".into())]
        );
    }
}

#[test]
fn an_absolute_path_in_a_reply_works_in_the_next_command() {
    let sandbox = Sandbox::new();
    sandbox.write("elsewhere/a.txt", "one\nzebra\n");
    let found = sandbox.run(&["grep", "zebra", sandbox.path("elsewhere").to_str().unwrap(), "--root", "docs"]);
    let range = format!("{}:1-1", heading(&found.stdout));
    assert_eq!(texts(&sandbox.run(&["fetch", &range, "--root", "docs"]).stdout), ["one"]);
}

#[test]
fn a_note_is_replaced_once_its_reader_lets_go() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve();
    server.call("save", json!({"content": "old", "path": "notes/plan.md"}));
    let note = files_under(&sandbox.path("own/store")).into_iter().find(|file| file.ends_with("plan.md")).unwrap();
    let reader = File::open(note).unwrap();
    std::thread::spawn(move || {
        std::thread::sleep(std::time::Duration::from_millis(200));
        drop(reader);
    });
    server.call("save", json!({"content": "new", "path": "notes/plan.md"}));
    assert_eq!(texts(&server.call("fetch", json!({"path": "notes/plan.md"}))), ["new"]);
}

#[test]
fn a_file_that_is_only_in_icloud_is_named_as_not_read() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/.minutes.md.icloud", b"bplist00\xd3\x01\x02\x03");
    let reply = sandbox.serve().call("grep", json!({"pattern": "zebra"}));
    assert!(reply.starts_with("no matches") && reply.contains("minutes.md.icloud (only in the cloud"), "{reply}");
}

/// A Mac gives a process 256 open files.
#[cfg(unix)]
#[test]
fn many_files_are_read_with_few_handles() {
    let sandbox = Sandbox::new();
    for n in 0..600 {
        sandbox
            .write(&format!("docs/{}/2026-03-{:02} {n}.md", n / 250, n % 28 + 1), "# Budget\nWe agreed on a zebra.\n");
        sandbox.write(&format!("logs/{n}.log"), log_lines(n..n + 50));
    }
    let commands = [
        "search zebra docs/0",
        "search zebra docs",
        "search zebra docs --order newest",
        "grep zebra docs --order newest",
        "browse docs",
        "browse logs",
        "index",
        "search zebra docs",
    ];
    for command in commands {
        let run = |limit: u32| {
            let script = format!("ulimit -n {limit}; exec \"$0\" {command}");
            Output::of(sandbox.program("sh").args(["-c", &script, BINARY]))
        };
        let few = run(256);
        assert_eq!((few.code, few.stderr.as_str()), (0, ""), "{command}");
        assert!(command == "index" || few.stdout == run(1024).stdout, "{command}: {}", few.stdout);
    }
}

#[test]
fn a_hook_takes_its_home_as_an_option() {
    let sandbox = Sandbox::new();
    let output = json!({"content": [{"type": "text", "text": log_lines(0..2000)}]});
    let event = json!({"hook_event_name": "postToolUse", "tool_name": "MCP:logs", "tool_output": output.to_string()});
    sandbox.write("event.json", event.to_string());
    let mut hook = sandbox.command(&["hook", "cursor", "--home", "other"]);
    assert!(Output::of(hook.stdin(File::open(sandbox.path("event.json")).unwrap())).stdout.contains("saved/"));
    assert_eq!(files_under(&sandbox.path("other/store/saved")).len(), 1);
    assert!(!sandbox.path("own").exists());
}
