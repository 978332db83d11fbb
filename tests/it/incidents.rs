//! Several services' logs at once: a folder's digest, and `grep` in order of time.

use std::io::Write;

use serde_json::json;

use crate::support::*;

/// A record for each of `seconds` after 14:00 UTC, on a clock that is `hours` ahead.
fn log(seconds: std::ops::Range<u64>, hours: u64, message: impl Fn(u64) -> Option<&'static str>) -> String {
    let time = |n: u64| format!("2026-03-09T{}:{:02}:{:02}+{hours:02}:00", 14 + hours, n / 60, n % 60);
    seconds.filter_map(|n| Some(format!("{} {} req={}\n", time(n), message(n)?, log_id(n)))).collect()
}

/// The database's limit is lowered, it refuses connections, and then the API times out.
fn outage() -> Sandbox {
    let sandbox = Sandbox::new();
    let api = |n| Some(if (620..700).contains(&n) { "ERROR Upstream timed out" } else { "INFO Served a page" });
    let mut rotated = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    rotated.write_all(log(0..650, 0, api).as_bytes()).unwrap();
    sandbox.write("docs/api.log.1.gz", rotated.finish().unwrap());
    sandbox.write("docs/api.log", log(650..1200, 0, api));
    let database = |n| match n {
        590 => Some("INFO Reloaded with max_connections=5"),
        600..690 => Some("ERROR Too many connections"),
        _ => Some("INFO Ran a query"),
    };
    sandbox.write("docs/db.log", log(0..1200, 8, database));
    sandbox.write("docs/pool.log", log(0..1200, 0, |n| (n < 595).then_some("INFO Recycled a connection")));
    sandbox.write("docs/mail.log", log(0..1200, 0, |_| Some("INFO Sent a letter")));
    sandbox
}

#[test]
fn a_folder_of_logs_tells_an_incident_in_order() {
    let sandbox = outage();
    let mut server = sandbox.serve();
    let story = [
        "max_connections=5",
        "stopped at 14:09:54, just before errors · Recycled a connection",
        "error ×90 · 14:10:00 to 14:11:29",
        "Too many connections",
        "error ×80 with other rotations · 14:10:20 to 14:11:39",
        "Upstream timed out",
        "note: no errors in docs/mail.log, docs/pool.log",
    ];
    for path in ["docs", "docs/*.log*"] {
        let digest = server.call("browse", json!({"path": path}));
        let places: Vec<_> =
            story.iter().map(|part| digest.find(part).unwrap_or_else(|| panic!("{part}: {digest}"))).collect();
        assert!(places.is_sorted() && entries(&digest).len() == 5 && tokens(&digest) < 600, "{digest}");
    }
    for budget in [100, 200, 400] {
        let pages = server.pages("browse", json!({"path": "docs", "max_tokens": budget}));
        assert!(pages.iter().all(|page| tokens(page) <= budget * 11 / 10), "{pages:?}");
        assert_eq!(entries(&pages.join("\n")).len(), 5);
    }
}

#[test]
fn a_window_with_a_zone_means_the_same_instants_in_every_log() {
    let sandbox = outage();
    let mut server = sandbox.serve();
    let digest =
        server.call("browse", json!({"path": "docs", "since": "2026-03-09T14:11Z", "until": "2026-03-09T14:12Z"}));
    for part in ["error ×30 · 14:11:00 to 14:11:29", "error ×40 · 14:11:00", "no lines in the window in docs/pool.log"]
    {
        assert!(digest.contains(part), "{part}: {digest}");
    }
    let as_written =
        server.call("browse", json!({"path": "docs", "since": "2026-03-09 14:11", "until": "2026-03-09 14:12"}));
    assert!(as_written.contains("note: zones differ"), "{as_written}");
}

#[test]
fn grep_merges_by_instant_and_pages_in_the_same_order() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/a.log", log(0..90, 0, |n| (n % 3 == 0).then_some("INFO step")));
    sandbox.write("docs/b.log", log(0..90, 8, |n| (n % 3 == 1).then_some("INFO step")));
    let json_line =
        |n: u64| format!("{{\"time\":{},\"level\":\"info\",\"msg\":\"step req={}\"}}\n", 1_773_064_800 + n, log_id(n));
    sandbox.write("docs/c.jsonl", (2..90).step_by(3).map(json_line).collect::<String>());
    let mut server = sandbox.serve();
    let mut ids: Vec<String> = (0..90).map(log_id).collect();
    for order in ["oldest", "newest"] {
        let pages = server.pages("grep", json!({"pattern": "step", "order": order, "max_tokens": 400}));
        let found = texts(&pages.join("\n"));
        assert!(pages.len() > 3 && found.len() == ids.len(), "{pages:?}");
        assert!(found.iter().zip(&ids).all(|(line, id)| line.contains(id)), "{pages:?}");
        ids.reverse();
    }
    server.fails("grep", json!({"pattern": "step", "order": "sideways"}), "invalid_argument", "oldest or newest");
}

#[test]
fn an_order_says_what_it_assumed() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/a.log", "2026-03-09T14:00:03Z ERROR Jam\n    at parcel 77, last\n");
    sandbox.write("docs/b.log", "2026-03-09 14:00:01 INFO parcel 77, first\n");
    sandbox.write("docs/c.txt", "parcel 77 has no time\n");
    let reply = sandbox.serve().call("grep", json!({"pattern": "parcel 77", "order": "oldest"}));
    let paths: Vec<String> = quotes(&reply).into_iter().map(|(path, ..)| path).collect();
    assert_eq!(paths, ["docs/b.log", "docs/a.log", "docs/c.txt"]);
    assert!(
        reply.contains("no zone is named in docs/b.log") && reply.contains("modification time: docs/c.txt"),
        "{reply}"
    );
}
