//! Whose children and signals are whose.

use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::*;

/// A summarizer that says when it has started, and answers once it is told to.
fn waiting_summarizer(sandbox: &Sandbox, name: &str) -> String {
    let answer =
        json!({"goal": name, "decisions": [], "done": [], "open": [], "files": [], "failures": [], "next_step": ""});
    let folder = sandbox.path("").display().to_string();
    format!(
        "cd '{folder}'; cat >/dev/null; touch {name}-began; until [ -e {name}-go ]; do sleep 0.02; done; echo '{answer}'"
    )
}

fn long_conversation() -> String {
    let exchange = [
        json!({"role": "user", "content": "Go on."}),
        json!({"role": "assistant", "content": "It went well. ".repeat(60)}),
    ];
    json!(vec![exchange; 30].concat()).to_string()
}

#[test]
fn a_signal_that_the_caller_ignores_stays_ignored_once_a_child_is_started() {
    for (trap, survives) in [("trap '' HUP;", true), ("", false)] {
        let sandbox = Sandbox::new();
        sandbox.write("a.json", long_conversation());
        let script = format!("{trap} exec \"$0\" compact a.json --threshold 2000 --summarizer \"$1\"");
        let mut command = sandbox.program("sh");
        command.args(["-c", &script, BINARY, &waiting_summarizer(&sandbox, "only")]);
        let child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        eventually(|| sandbox.path("only-began").exists());
        // Under nohup, the test's own children ignore it too, so the other case uses a signal that nobody ignores.
        kill_process(Pid::from_child(&child), if survives { Signal::HUP } else { Signal::TERM }).unwrap();
        if survives {
            sandbox.write("only-go", "");
        }
        let output = child.wait_with_output().unwrap();
        assert_eq!(output.status.success(), survives);
        assert_eq!(String::from_utf8_lossy(&output.stdout).contains("Goal: only"), survives);
    }
}

#[test]
fn the_end_of_one_library_call_does_not_end_the_summarizer_of_another() {
    let sandbox = Sandbox::new();
    let compact = |name: &str| {
        let mut options = lazyctx::CompactOptions::default();
        options.threshold = 2000;
        options.home = Some(sandbox.path(name));
        options.summarizer = Some(waiting_summarizer(&sandbox, name));
        lazyctx::compact(&long_conversation(), &options).unwrap()
    };
    std::thread::scope(|scope| {
        let slow = scope.spawn(|| compact("slow"));
        eventually(|| sandbox.path("slow-began").exists());
        sandbox.write("quick-go", "");
        assert!(compact("quick").conversation.contains("Goal: quick"));
        sandbox.write("slow-go", "");
        let compacted = slow.join().unwrap();
        assert!(compacted.conversation.contains("Goal: slow"), "{:?}", compacted.warnings);
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_server_runs_jq_after_its_program_is_gone() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/a.json", r#"{"sum": 86}"#);
    let installed = sandbox.path("lazyctx");
    // Another program copies it: a file that this process has open for writing could not be started.
    assert!(sandbox.program("cp").arg(BINARY).arg(&installed).status().unwrap().success());
    let mut server = Server::start(sandbox.program(installed.to_str().unwrap()).args(["serve", "--root", "docs"]));
    server.initialize();
    std::fs::remove_file(installed).unwrap();
    assert!(server.call("fetch", json!({"path": "a.json", "jq": ".sum"})).ends_with("\n86"));
}
