//! Under strain, no call passes its limit, and no failure of the machine is taken for a fact. These use what Linux tells of a process.

use std::fs;
use std::process::Stdio;

use serde_json::json;

use crate::office::word_file;
use crate::pdf::{Pdf, at};
use crate::scale::{day_of_logs, peak_mib, read_for};
use crate::support::*;

/// A PDF whose first page says `first`.
fn lease(pages: usize, first: &str) -> Vec<u8> {
    let page = |page: usize| {
        let line =
            |n: usize| if page + n == 0 { first.to_owned() } else { format!("Clause {page}.{n} binds both sides.") };
        (0..40).map(|n| at(50.0, 750.0 - 16.0 * n as f32, &line(n))).collect()
    };
    Pdf { pages: (0..pages).map(page).collect(), ..Pdf::default() }.bytes()
}

fn views(sandbox: &Sandbox) -> Vec<std::path::PathBuf> {
    let files = files_under(&sandbox.path("own/cache")).into_iter();
    files.filter(|file| file.extension().is_some_and(|extension| extension == "text")).collect()
}

/// The ids of a process's children.
fn children(parent: u32) -> Vec<String> {
    let threads = fs::read_dir(format!("/proc/{parent}/task")).into_iter().flatten().flatten();
    let lists = threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok());
    lists.flat_map(|list| list.split_whitespace().map(str::to_owned).collect::<Vec<_>>()).collect()
}

#[test]
fn a_first_question_reads_the_document_that_it_names_and_says_what_is_unread() {
    let sandbox = Sandbox::new();
    let other = lease(150, "Nothing is owed.");
    sandbox.write("docs/0.pdf", other);
    for n in 1..300 {
        fs::hard_link(sandbox.path("docs/0.pdf"), sandbox.path(&format!("docs/{n}.pdf"))).unwrap();
    }
    sandbox.write("docs/zinnia.pdf", lease(2, "The deposit is 900 pounds."));
    sandbox.set_modified("docs/zinnia.pdf", "2020-01-01T00:00:00Z");
    for (window, says) in [(&[][..], "is not indexed yet"), (&["--since", "2019"], "could be dated")] {
        let reply = sandbox.run(&[&["search", "What is the deposit for Zinnia?", "docs"], window].concat()).stdout;
        assert!(reply.contains("900 pounds") && reply.contains(says), "{reply}");
    }
    assert!(views(&sandbox).len() < 300);
}

#[test]
fn a_parser_that_is_killed_is_started_again() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/lease.pdf", lease(600, "The deposit is 900 pounds."));
    std::thread::sleep(std::time::Duration::from_millis(50));
    let grep = ["grep", "deposit", "docs/lease.pdf"];
    let first = sandbox.command(&grep).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    eventually(|| {
        children(first.id())
            .iter()
            .any(|child| sandbox.program("kill").args(["-KILL", child]).status().unwrap().success())
    });
    let error = String::from_utf8(first.wait_with_output().unwrap().stderr).unwrap();
    assert!(error.contains("another program ended") && !error.contains("damaged"), "{error}");
    assert!(sandbox.run(&grep).stdout.contains("900 pounds"));
}

#[test]
fn calls_at_once_share_one_parsing() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve();
    sandbox.write("docs/lease.pdf", lease(300, "The deposit is 900 pounds."));
    std::thread::sleep(std::time::Duration::from_millis(50));
    for id in 900..906 {
        server.send(json!({"id": id, "method": "tools/call", "params": {"name": "fetch", "arguments": {"path": "lease.pdf:2"}}}));
    }
    let (parent, mut parsers) = (server.child.id(), std::collections::BTreeSet::new());
    std::thread::scope(|scope| {
        let answers = scope.spawn(|| (0..6).all(|_| server.receive().unwrap().to_string().contains("900 pounds")));
        while !answers.is_finished() {
            parsers.extend(children(parent));
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
        assert!(answers.join().unwrap());
    });
    assert_eq!(parsers.len(), 1);
}

#[test]
fn a_course_reaches_its_end_with_few_files_open() {
    let sandbox = Sandbox::new();
    for n in 0..120 {
        let said = format!("<p><r><t>We discussed the kiln quota. Decided: the kiln quota is {n} firings.</t></r></p>");
        sandbox.write(&format!("docs/{}-03-01.docx", 1991 + n), word_file(&said));
    }
    sandbox.index();
    let search = format!("ulimit -n 64; '{BINARY}' search 'kiln quota' --order oldest --max-tokens 20000 --root docs");
    let reply = Output::of(sandbox.program("sh").args(["-c", &search])).stdout;
    assert!(reply.contains("is 119 firings") && !reply.contains("skipped"), "{reply}");
}

#[test]
fn damage_in_the_middle_of_a_view_is_mended_by_index() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/a.log.zst", zstd::encode_all(log_lines(0..30_000).as_bytes(), 1).unwrap());
    sandbox.index();
    let view = views(&sandbox).remove(0);
    let mut bytes = fs::read(&view).unwrap();
    bytes[500_000..600_000].fill(b'x');
    fs::write(view, bytes).unwrap();
    sandbox.index();
    assert!(sandbox.run(&["grep", "req=", "--count", "--root", "docs"]).stdout.contains("30000 matching"));
}

fn slack_day(sandbox: &Sandbox, day: u32) {
    let message = |n: u32| json!({"type": "message", "user": "U1", "ts": format!("{}.0", 1_767_258_000 + day * 86_400 + n), "text": format!("Barge {day} loads at bay {n}.")});
    let date = jiff::civil::date(2026, 1, 1) + jiff::SignedDuration::from_hours(24 * i64::from(day));
    sandbox.write(&format!("docs/dock/{date}.json"), serde_json::Value::from_iter((0..100).map(message)).to_string());
}

#[test]
fn a_new_name_in_a_slack_export_is_found_with_an_index() {
    let sandbox = Sandbox::new();
    slack_day(&sandbox, 0);
    sandbox.index();
    let mut server = sandbox.serve();
    for name in ["Marisa", "Theodora"] {
        assert!(server.grep(name).is_empty());
        sandbox.write("docs/users.json", json!([{"id": "U1", "real_name": name}]).to_string());
        assert!(
            server.call("grep", json!({"pattern": name, "path": "docs/dock", "count": true})).contains("100 matching")
        );
        sandbox.index();
    }
}

#[test]
fn a_window_does_not_open_the_other_days_of_an_export() {
    let sandbox = Sandbox::new();
    (0..200).for_each(|day| slack_day(&sandbox, day));
    sandbox.index();
    let mut server = sandbox.serve();
    server.grep("open the index");
    let (reply, read) =
        read_for(&mut server, "search", json!({"query": "barge", "since": "2026-02-01", "until": "2026-02-01"}));
    assert!(reply.contains("Barge 31 ") && read < 200 * 8000 / 4, "{read} bytes for {reply}");
}

#[test]
fn a_forget_that_is_interrupted_can_be_run_again() {
    let sandbox = Sandbox::new();
    let content =
        serde_json::Value::from_iter((0..9000).map(|n| json!({"patient": format!("Fenwick {n}")}))).to_string();
    let path = heading(&sandbox.serve().call("save", json!({"content": content})));
    sandbox.index();
    let locks =
        files_under(&sandbox.path("own/locks")).into_iter().filter(|lock| lock.to_string_lossy().contains("index-"));
    let held: Vec<fs::File> =
        locks.map(|lock| fs::File::open(lock).unwrap()).inspect(|lock| lock.lock().unwrap()).collect();
    let forget = ["forget", &path, "--root", "docs"];
    let mut waiting = sandbox.command(&forget).spawn().unwrap();
    let is_lock =
        |file: fs::DirEntry| fs::read_link(file.path()).is_ok_and(|target| target.to_string_lossy().contains("index-"));
    eventually(|| fs::read_dir(format!("/proc/{}/fd", waiting.id())).unwrap().flatten().any(is_lock));
    waiting.kill().and_then(|()| waiting.wait()).unwrap();
    drop(held);
    assert_eq!(sandbox.run(&forget).code, 0);
    assert!(!files_under(&sandbox.path("own")).iter().any(|file| holds(file, "Fenwick")));
}

#[test]
fn a_page_that_is_slow_or_has_huge_merges_costs_only_itself() {
    let sandbox = Sandbox::new();
    sandbox.write("own/config.toml", "time_limit_seconds = 1");
    sandbox.write("slow/a.txt", "order 7 shipped\n");
    sandbox.write(
        "slow/page.html",
        format!("<html><div {}>", (0..600_000).map(|n| format!("row{n}=1 ")).collect::<String>()),
    );
    let reply = sandbox.run(&["grep", "shipped", "slow"]).stdout;
    assert!(reply.contains("order 7 shipped") && reply.contains("longer than the time limit"), "{reply}");

    sandbox.write("own/config.toml", "");
    sandbox.write("docs/rota.html", format!("<html><table>{}", "<tr><td colspan=64 rowspan=64>slot".repeat(4000)));
    let mut server = sandbox.serve();
    assert!(server.call("fetch", json!({"path": "rota.html:4000"})).contains("slot"));
    assert!(peak_mib(&server) < 150);
}

#[test]
fn status_names_a_scan_as_skipped_and_not_as_behind() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/scan.pdf", fs::read(fixture("office/scan.pdf")).unwrap());
    sandbox.index();
    let status = sandbox.run(&["status", "--root", "docs"]).stdout;
    assert!(status.contains("is a scan") && !status.contains("behind"), "{status}");
}

#[test]
fn a_cancelled_digest_reads_no_further() {
    let sandbox = Sandbox::new();
    let log = day_of_logs(0..4000);
    (0..150).for_each(|n| sandbox.write(&format!("docs/{n}.log"), &log));
    sandbox.index();
    let mut server = sandbox.serve();
    let before = crate::scale::number_in(&server, "io", "rchar:");
    server
        .send(json!({"id": 900, "method": "tools/call", "params": {"name": "browse", "arguments": {"path": "docs"}}}));
    eventually(|| crate::scale::number_in(&server, "io", "rchar:") > before + 500_000);
    server.send(json!({"method": "notifications/cancelled", "params": {"requestId": 900}}));
    let mut last = 0;
    eventually(|| {
        std::thread::sleep(std::time::Duration::from_millis(200));
        let now = crate::scale::number_in(&server, "io", "rchar:");
        std::mem::replace(&mut last, now) == now
    });
    let (_, whole) = read_for(&mut server, "browse", json!({"path": "docs"}));
    assert!(last - before < whole / 2, "{} of {whole} bytes", last - before);
}
