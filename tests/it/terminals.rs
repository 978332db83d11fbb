//! `run` and `shell`, and reading what they record.
#![cfg(unix)]

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use portable_pty::{CommandBuilder, PtySize};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::*;

fn sh(sandbox: &Sandbox, options: &[&str], script: &str) -> std::process::Command {
    let mut command = sandbox.command(&["run", "--root", "docs"]);
    command.args(options).args(["--", "sh", "-c", script]);
    command
}

fn recorded(sandbox: &Sandbox) -> Vec<u8> {
    files_under(&sandbox.path("own/store/terminals")).iter().flat_map(|file| std::fs::read(file).unwrap()).collect()
}

#[test]
fn input_outputs_and_status_pass_through_unchanged() {
    let sandbox = Sandbox::new();
    let bytes: Vec<u8> = (0..300_000u32).map(|n| (n * 7) as u8).collect();
    sandbox.write("in", &bytes);
    let output =
        sh(&sandbox, &[], "cat; exit 7").stdin(std::fs::File::open(sandbox.path("in")).unwrap()).output().unwrap();
    assert_eq!((output.status.code(), &output.stdout, &recorded(&sandbox)), (Some(7), &bytes, &bytes));

    let output = Output::of(&mut sh(&sandbox, &[], "echo out; echo err >&2"));
    assert_eq!((output.stdout.as_str(), output.stderr.as_str()), ("out\n", "err\n"));
    let file = std::fs::File::create(sandbox.path("both")).unwrap();
    sh(&sandbox, &[], "for n in $(seq 200); do echo a; echo b >&2; done")
        .stdout(file.try_clone().unwrap())
        .stderr(file)
        .status()
        .unwrap();
    assert_eq!(std::fs::read_to_string(sandbox.path("both")).unwrap(), "a\nb\n".repeat(200));

    let missing = sandbox.run(&["run", "--", "no-such-program"]);
    assert!(missing.code == 127 && missing.stderr.contains("no-such-program cannot be started"));
}

#[test]
fn signals_pass_both_ways() {
    let sandbox = Sandbox::new();
    assert_eq!(sh(&sandbox, &[], "kill -TERM $$").status().unwrap().signal(), Some(15));
    assert!(sandbox.serve().call("browse", json!({"path": "terminals/last"})).contains(" · killed by signal 15 · "));

    let mut child = sh(&sandbox, &[], "trap 'exit 9' TERM; echo ready; while :; do sleep 0.05; done")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(9));

    // A reader that has seen enough ends the writer, as `head` does.
    let mut child = sandbox.command(&["run", "--", "yes"]).stdout(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(13));
}

#[test]
fn a_process_left_in_the_background_neither_delays_it_nor_loses_its_output() {
    let sandbox = Sandbox::new();
    let script = "(while [ ! -e go ]; do sleep 0.05; done; echo late) & echo early";
    let mut child = sh(&sandbox, &[], script).stdout(Stdio::piped()).spawn().unwrap();
    assert!(child.wait().unwrap().success());
    sandbox.write("go", "");
    assert_eq!(std::io::read_to_string(child.stdout.unwrap()).unwrap(), "early\nlate\n");
}

#[test]
fn a_running_command_can_be_read_and_one_that_was_cut_off_says_so() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve();
    assert!(server.call("browse", json!({"path": "terminals"})).contains("lazyctx run -- CMD"));
    server.fails("browse", json!({"path": "terminals/last"}), "not_found", "lazyctx run -- CMD");
    let mut child = sh(&sandbox, &[], r"printf '10%%\r50%%\r100%%\nlistening\n'; read x")
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    eventually(|| server.try_call("browse", json!({"path": "terminals/last"})).contains("2: listening"));
    for (tool, arguments) in [
        ("fetch", json!({"path": "terminals/last"})),
        ("grep", json!({"pattern": "listening"})),
        ("search", json!({"query": "listening"})),
    ] {
        let reply = server.call(tool, arguments);
        assert!(
            reply.contains(" · terminal · sh -c ")
                && reply.contains(" · in /")
                && reply.contains(" · running · ")
                && reply.contains(" ago"),
            "{reply}"
        );
    }
    assert_eq!(texts(&server.call("fetch", json!({"path": "terminals/last"}))), ["100%", "listening"]);
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(server.call("browse", json!({"path": "terminals"})).contains("cut off, status unknown"));
}

#[test]
fn a_digest_shows_the_status_and_an_unfamiliar_failure() {
    let sandbox = Sandbox::new();
    let script = "seq -f 'step %g done' 2599; echo 'the flux gate is ajar'; seq -f 'step %g done' 2601 5000; exit 2";
    sandbox.write("job.sh", script);
    let output = Output::of(&mut sh(&sandbox, &["--digest"], ". ./job.sh"));
    assert_eq!(output.code, 2);
    for part in [" · exit 2 · ", "\n2600: the flux gate is ajar\n", "5000: step 5000 done"] {
        assert!(output.stdout.contains(part), "{}", output.stdout);
    }
    assert!(tokens(&output.stdout) < 400, "{}", output.stdout);
    sh(&sandbox, &[], "true").status().unwrap();
    let listing = sandbox.serve().call("browse", json!({"path": "terminals"}));
    assert!(listing.contains(&format!("note: newest failure: {} · ", heading(&output.stdout))), "{listing}");

    // What is short passes untouched.
    let short = Output::of(&mut sh(&sandbox, &["--digest"], "seq 6; echo err >&2"));
    assert_eq!((short.stdout.as_str(), short.stderr.as_str()), ("1\n2\n3\n4\n5\n6\n", "err\n"));
}

#[test]
fn a_digest_favours_what_is_new_since_the_last_success() {
    let sandbox = Sandbox::new();
    let chatter: String =
        (0..400).map(|n| format!("error: skipping {}\n", log_id(n).replace(char::is_numeric, "x"))).collect();
    let run = |output: String, status: &str| {
        sandbox.write("output", output);
        Output::of(sh(&sandbox, &["--digest", "--max-tokens", "300"], "cat output; exit $STATUS").env("STATUS", status))
            .stdout
    };
    let failing = format!("{chatter}the flux gate is ajar\n{chatter}");
    assert!(!run(failing.clone(), "1").contains("flux"));
    run(chatter, "0");
    assert!(run(failing, "1").contains("401: the flux gate is ajar"));
}

#[test]
fn a_recording_is_whole_or_keeps_both_ends_and_says_so() {
    let script = "echo first; seq -f 'line %g of the output' 140000; echo verdict";
    let sandbox = Sandbox::new();
    let output = sh(&sandbox, &[], script).output().unwrap();
    assert!(output.stdout.len() > 3_000_000 && recorded(&sandbox) == output.stdout);

    let small = Sandbox::new();
    small.write("own/config.toml", "recording_limit_mb = 1");
    assert_eq!(sh(&small, &[], script).output().unwrap().stdout, output.stdout);
    let kept = String::from_utf8(recorded(&small)).unwrap();
    assert!(kept.len() <= 1_000_000 && kept.starts_with("first\n") && kept.ends_with("verdict\n"));
    assert_eq!(kept.matches("not kept here").count(), 1);
    assert!(small.serve().call("browse", json!({"path": "terminals/last"})).contains("MB of its middle not kept"));
}

#[test]
fn a_command_runs_and_prints_in_full_when_it_cannot_be_recorded() {
    let all: String = (1..=200_000).map(|n| format!("{n}\n")).collect();
    for (file, content) in [("own/store", "not a folder"), ("own/config.toml", "nonsense"), ("own/store/FORMAT", "99")]
    {
        let sandbox = Sandbox::new();
        sandbox.write(file, content);
        let output =
            Output::of(sh(&sandbox, &["--digest"], "seq 200000; exit 3").env("TMPDIR", sandbox.path("absent")));
        assert!(output.code == 3 && output.stdout == all && output.stderr.lines().count() == 1, "{}", output.stderr);
    }
    // The disk fills half way.
    let sandbox = Sandbox::new();
    let output = Output::of(sandbox.program("sh").args([
        "-c",
        r#"ulimit -f 700; exec "$0" run --digest -- seq 200000"#,
        BINARY,
    ]));
    assert!(output.code == 0 && output.stdout == all && output.stderr.lines().count() == 1, "{}", output.stderr);
}

#[test]
fn a_secret_in_a_command_stays_out_of_metadata_and_replies() {
    let sandbox = Sandbox::new();
    let secret = format!("ghp_{}", "a1B2".repeat(9));
    assert!(sandbox.run(&["run", "--root", "docs", "--", "echo", &secret]).stdout.contains(&secret));
    assert!(!sandbox.serve().call("browse", json!({"path": "terminals/last"})).contains(&secret));
    let metadata = files_under(&sandbox.path("own/store/metadata"));
    assert!(std::fs::read_to_string(&metadata[0]).unwrap().contains("echo [masked]"));
}

#[test]
fn recordings_are_listed_in_their_own_project_and_open_from_any() {
    let sandbox = Sandbox::new();
    sandbox.write("other/file", "");
    sh(&sandbox, &[], "echo hello").output().unwrap();
    let path = heading(&sandbox.serve().call("browse", json!({"path": "terminals/last"})));
    let mut other = sandbox.serve_with(&["--root", "other"]);
    assert!(entries(&other.call("browse", json!({"path": "terminals"}))).is_empty());
    assert_eq!(texts(&other.call("fetch", json!({"path": path}))), ["hello"]);
}

/// A person at a real terminal.
struct Typist {
    terminal: Box<dyn portable_pty::MasterPty + Send>,
    keys: Box<dyn Write + Send>,
    screen: Arc<Mutex<Vec<u8>>>,
    child: Box<dyn portable_pty::Child + Send + Sync>,
}

impl Typist {
    fn start(sandbox: &Sandbox, shell: &str) -> Self {
        let pair =
            portable_pty::native_pty_system().openpty(PtySize { rows: 24, cols: 60, ..PtySize::default() }).unwrap();
        let mut command = CommandBuilder::new(BINARY);
        command.args(["shell", "--root", "docs", "--", shell]);
        command.cwd(sandbox.path(""));
        command.env_remove("ZDOTDIR");
        for (name, value) in
            [("HOME", sandbox.path("")), ("LAZYCTX_HOME", sandbox.path("own")), ("TERM", "xterm".into())]
        {
            command.env(name, value);
        }
        let child = pair.slave.spawn_command(command).unwrap();
        let screen = Arc::<Mutex<Vec<u8>>>::default();
        let mut reader = pair.master.try_clone_reader().unwrap();
        let shown = Arc::clone(&screen);
        let mut buffer = [0; 4096];
        std::thread::spawn(move || {
            while let Ok(count @ 1..) = reader.read(&mut buffer) {
                shown.lock().unwrap().extend(&buffer[..count]);
            }
        });
        let typist = Self { keys: pair.master.take_writer().unwrap(), terminal: pair.master, screen, child };
        typist.see("mine> ");
        typist
    }

    #[track_caller]
    fn see(&self, text: &str) {
        eventually(|| String::from_utf8_lossy(&self.screen.lock().unwrap()).contains(text));
    }

    #[track_caller]
    fn send(&mut self, keys: &str, until: &str) {
        self.screen.lock().unwrap().clear();
        self.keys.write_all(keys.as_bytes()).unwrap();
        self.see(until);
    }

    #[track_caller]
    fn enter(&mut self, keys: &str) {
        self.send(keys, "133;D");
        eventually(|| {
            String::from_utf8_lossy(&self.screen.lock().unwrap()).rsplit("133;D").next().unwrap().contains("133;B")
        });
    }
}

#[test]
fn a_shell_is_recorded_with_its_commands() {
    // .ci/run installs zsh.
    for shell in ["bash"].into_iter().chain(which::which("zsh").is_ok().then_some("zsh")) {
        let sandbox = Sandbox::new();
        sandbox.write(&format!(".{shell}rc"), "PS1='mine> '\nalias greet='echo hello'\n");
        sandbox.write(
            "fail.sh",
            "seq -f 'step %g' 900; echo 'a.c:3:1: error: no such cart'; seq -f 'step %g' 900; exit 3",
        );
        sandbox.write("ask.sh", "stty -echo; printf 'Password: '; read word; stty echo; echo \"got ${#word}\"");
        sandbox.write(
            "draw.sh",
            r"printf '\033[?1049h\033[Hdrawn\033[?1049l'; printf 'a 1%%\nb 1%%\n\033[2Aa 100%%\nb 100%%\n'",
        );
        sandbox.write("size.sh", r#"while [ "$(stty size)" != '30 100' ]; do sleep 0.05; done"#);
        let mut typist = Typist::start(&sandbox, shell);
        let long = format!("greet {}; true", "界x".repeat(30));
        typist.enter(&format!("{long}\r"));
        typist.enter("sh fail.shx\x7f\r");
        typist.send("sh ask.sh\r", "Password: ");
        typist.enter("hunter2\r");
        typist.enter("sh draw.sh\r");
        typist.send("sh -c 'echo a$((1+1)); exec sleep 100'\r", "a2");
        typist.enter("\x03");
        typist.terminal.resize(PtySize { rows: 30, cols: 100, ..PtySize::default() }).unwrap();
        typist.enter("sh size.sh\r");
        typist.enter("printf '\\033[H\\033[2J'\r");
        typist.send("exit 5\r", "");
        assert_eq!(typist.child.wait().unwrap().exit_code(), 5);

        assert!(!String::from_utf8_lossy(&recorded(&sandbox)).contains("hunter2"));
        let mut server = sandbox.serve();
        let map = server.call("browse", json!({"path": "terminals/last"}));
        for part in [
            &format!("exit 0 · {}", "greet 界x界x"),
            "exit 3 · sh fail.sh\n",
            "error: no such cart",
            "exit 130 · sh -c",
            "exit 0 · sh size.sh",
        ] {
            assert!(map.contains(part), "{shell}: {part} in {map}");
        }
        let lines = texts(&server.pages("fetch", json!({"path": "terminals/last"})).join("\n")).join("\n");
        assert!(lines.contains(&format!("mine> {long}\nhello 界x")), "{shell}: {lines:.400}");
        assert!(lines.contains("got 7\nmine> sh draw.sh\n[full-screen program]\na 100%\nb 100%\n"), "{shell}");
        assert!(server.call("browse", json!({"path": "terminals"})).contains("· exit 3 · sh fail.sh"));
    }
}

#[test]
fn a_shell_ends_with_its_piped_input() {
    let sandbox = Sandbox::new();
    sandbox.write("keys", "echo a$((1+1))\n");
    let output =
        Output::of(sandbox.command(&["shell", "bash"]).stdin(std::fs::File::open(sandbox.path("keys")).unwrap()));
    assert!(output.code == 0 && output.stdout.contains("a2"));
}

#[test]
fn a_command_that_passed_keeps_its_last_line_though_its_lines_have_times() {
    let sandbox = Sandbox::new();
    sandbox.write("output", log_lines(0..3000) + "2026-03-09T14:00:01Z INFO wrote the report to out.pdf\n");
    assert_eq!(sandbox.run(&["run", "--", "cat", "output"]).code, 0);
    let digest = sandbox.run(&["browse", "terminals/last"]).stdout;
    assert!(quotes(&digest).iter().any(|(_, number, text)| *number == 3001 && text.contains("out.pdf")), "{digest}");
}

#[test]
fn with_a_store_that_cannot_be_written_a_digest_points_to_a_temporary_file() {
    let sandbox = Sandbox::new();
    sandbox.write("own/store", "not a folder");
    std::fs::create_dir(sandbox.path("tmp")).unwrap();
    let run = |script: &str| Output::of(sh(&sandbox, &["--digest"], script).env("TMPDIR", sandbox.path("tmp")));
    assert!(run("echo short").stdout == "short\n" && files_under(&sandbox.path("tmp")).is_empty());
    let output = run("seq 9000; echo 'error: no depot'; exit 3");
    assert!(output.code == 3 && output.stderr.is_empty() && tokens(&output.stdout) < 1500, "{}", output.stderr);
    assert!(output.stdout.contains("exit 3") && output.stdout.contains("9001: error: no depot"), "{}", output.stdout);
    assert_eq!(texts(&sandbox.run(&["fetch", &heading(&output.stdout), "4500", "4500"]).stdout), ["4500"]);
}

/// Codex's sandbox refuses `sendto`, even on a process's own sockets.
#[cfg(target_os = "linux")]
#[test]
fn a_command_ends_in_a_sandbox_that_forbids_sending() {
    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
    let sandbox = Sandbox::new();
    // The filter holds for that thread and what it starts.
    let start = || {
        let refusal = SeccompAction::Errno(libc::EPERM as u32);
        let machine = std::env::consts::ARCH.try_into().unwrap();
        let filter =
            SeccompFilter::new([(libc::SYS_sendto, Vec::new())].into(), SeccompAction::Allow, refusal, machine);
        seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
        Server::start(&mut sh(&sandbox, &[], "sleep 0.3; exit 3"))
    };
    let mut running = std::thread::scope(|scope| scope.spawn(start).join().unwrap());
    eventually(|| running.child.try_wait().unwrap().is_some_and(|status| status.code() == Some(3)));
}
