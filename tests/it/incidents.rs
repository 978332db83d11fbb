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

/// The digest of a log with a line for each of the first `count` seconds after 14:00, which gets that time.
fn digest_of(name: &str, count: u64, line: impl Fn(u64, &str) -> String) -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    let clock = |n: u64| format!("{}:{:02}:{:02}", 14 + n / 3600, n / 60 % 60, n % 60);
    sandbox.write(name, (0..count).map(|n| line(n, &clock(n)) + "\n").collect::<String>());
    let digest = sandbox.run(&["browse", name]).stdout;
    (sandbox, digest)
}

/// The reply to the query that a digest offers.
fn offered(sandbox: &Sandbox, digest: &str) -> String {
    let query = digest.lines().find_map(|line| line.strip_prefix("note: sql takes it as a table: "));
    sandbox.run(&["sql", query.unwrap_or_else(|| panic!("{digest}"))]).stdout
}

#[test]
fn a_folders_digest_comes_before_its_files_and_offers_a_query() {
    let sandbox = outage();
    let digest = sandbox.run(&["browse", "docs"]).stdout;
    assert!(digest.find("Too many connections").unwrap() < digest.find("\n- docs/").unwrap(), "{digest}");
    assert!(offered(&sandbox, &digest).contains("db.log | 2026-03-09 14:10 | 60"), "{}", offered(&sandbox, &digest));
}

#[test]
fn a_field_is_an_error_only_where_its_value_says_so() {
    for (well, ill) in [
        ("failed=0", "failed=3"),
        (r#"{\"failed\": null}"#, r#"{\"failed\": 2}"#),
        ("'error': None", "'error': 7"),
        ("errors=0", "errors=4"),
        ("with 0 errors", "with 2 errors"),
        ("errorCount=0", "errorCount=12"),
        ("error=-", "error=EOF"),
        ("done, 0 rows failed", "done, 5 rows failed"),
        ("without errors", "with an error"),
        ("无异常", "有异常"),
        ("发现 0 个错误", "发现 3 个错误"),
        ("失败次数：0", "失败次数：3"),
    ] {
        for odd in [0, 300] {
            let said = |n| if n == odd { ill } else { well };
            let (_, digest) =
                digest_of("a.log", 500, |n, time| format!("2026-03-09 {time} sent batch {n} {}", said(n)));
            assert!(digest.contains(" · 1 error, 499 info") && digest.contains(ill), "{digest}");
        }
    }
}

#[test]
fn an_outage_with_pauses_between_retries_is_one_burst_and_a_later_one_is_another() {
    let (_, digest) = digest_of("a.log", 14_400, |n, time| {
        let is_down = ((2400..3200).contains(&n) && n % 240 < 30) || (12_000..12_060).contains(&n);
        format!("2026-03-09 {time} {}", if is_down { "ERROR the queue is away" } else { "INFO served" })
    });
    let bursts: Vec<&str> =
        digest.lines().filter_map(|line| line.split_once("burst of ")).map(|(_, rest)| rest).collect();
    assert_eq!(bursts, ["120 errors · 14:40:00 to 14:52:29", "60 errors · 17:20:00 to 17:20:59"]);
}

#[test]
fn errors_are_counted_by_endpoint_and_by_host() {
    let (sandbox, digest) = digest_of("access.log", 900, |n, time| {
        let path = if n % 3 == 0 { format!("/orders/{n}000/pay?try=1") } else { "/home".to_owned() };
        let status = if n == 1 || (n % 3 == 0 && n >= 600) { 503 } else { 200 };
        format!(r#"10.1.1.1 - - [09/Mar/2026:{time} +0000] "GET {path} HTTP/1.1" {status} 12"#)
    });
    assert!(digest.contains("error ×101") && digest.contains(" · /orders/*/pay ×100\n"), "{digest}");
    assert!(offered(&sandbox, &digest).contains("/orders/*/pay | 300 | 100\n| /home | 600 | 1"));

    let (_, digest) = digest_of("a.log", 900, |n, time| {
        let said =
            if n % 10 == 0 { format!("ERROR no answer from db-{}:5432", 1 + n.min(1)) } else { "INFO served".into() };
        format!("2026-03-09 {time} {said}")
    });
    assert!(digest.contains(" · db-2:5432 ×89"), "{digest}");
}

#[test]
fn errors_name_the_endpoint_and_host_that_they_share_however_a_line_holds_them() {
    let logfmt = r#"time=DATE level=LEVEL env=prod msg="SAID" target_route=PATH peer=HOST id=ID"#;
    let nested = r#"{"time":"DATE","level":"LEVEL","msg":"SAID","call":{"to":"PATH?id=ID","via":"HOST"},"env":"prod"}"#;
    let in_docker = |line: &str| json!({"log": format!("{line}\n"), "stream": "stdout", "time": "DATE"}).to_string();
    let [numbered, worded] = [["pay-1", "pay-2", "pay-3", "pay-4"], ["alder", "birch", "cedar", "elm"]];
    for (form, hosts, named) in [
        (logfmt, worded, "peer=cedar ×91, target_route=/v2/refund ×91"),
        (nested, numbered, "to=/v2/refund ×91, via=pay-3 ×91"),
        (&in_docker(logfmt), numbered, "peer=pay-3 ×91, target_route=/v2/refund ×91"),
        (&in_docker(nested), numbered, "to=/v2/refund ×91, via=pay-3 ×91"),
        ("DATE [HOST] LEVEL SAID for PATH", numbered, "/v2/refund ×91, pay-3 ×91"),
        ("DATE HOST LEVEL SAID ID", worded, "on cedar ×91"),
        ("DATE LEVEL SAID, host: HOST, took: 5", worded, "cedar ×91"),
        ("DATE LEVEL SAID 调用PATH，节点：HOST", numbered, "/v2/refund ×91, pay-3 ×91"),
    ] {
        let (_, digest) = digest_of("a.log", 1800, |n, time| {
            let is_down = (600..690).contains(&n);
            let turn = if is_down { 2 } else { n as usize % 4 };
            let (level, said) = if is_down || n % 501 == 100 { ("ERROR", "gave up") } else { ("INFO", "served") };
            let path = ["/v2/stock", "/v2/basket", "/v2/refund", "/v2/user"][turn];
            let line =
                form.replace("DATE", &format!("2026-03-09T{time}Z")).replace("LEVEL", level).replace("SAID", said);
            line.replace("PATH", path).replace("HOST", hosts[turn]).replace("ID", &log_id(n))
        });
        let row = digest.lines().find(|line| line.contains("error ×93")).unwrap_or_else(|| panic!("{digest}"));
        let found = row.split(" · ").find(|part| part.contains("×91")).unwrap_or_else(|| panic!("{digest}"));
        let sorted = |list: &str| list.split(", ").map(str::to_owned).collect::<std::collections::BTreeSet<_>>();
        assert_eq!(sorted(found), sorted(named), "{digest}");
        assert!(digest.contains("burst of 90 errors · 14:10:00 to 14:11:29") && !digest.contains('\\'), "{digest}");
    }
}

#[test]
fn a_host_that_fails_for_every_endpoint_is_named_in_their_place() {
    let (_, digest) = digest_of("a.log", 900, |n, time| {
        let path = ["cart", "stock", "users", "orders"][n as usize % 4];
        let said = if n < 100 { format!("ERROR refused by http://10.0.1.3:8080/{path}") } else { "INFO served".into() };
        format!("2026-03-09 {time} {said}")
    });
    assert!(digest.contains(" · 10.0.1.3:8080 ×100 · "), "{digest}");
}

#[test]
fn each_failure_counts_once_in_the_forms_that_servers_write() {
    for (name, well, ill, row) in [
        (
            "proxy.log",
            r#"{"DownstreamStatus":200,"RequestPath":"/home","level":"info","msg":"","time":"2026-03-09TCLOCKZ"}"#,
            r#"{"DownstreamStatus":502,"RequestPath":"/pay","level":"info","msg":"","time":"2026-03-09TCLOCKZ"}"#,
            "status 502 · 14:05:00 to 14:05:59 · /pay ×60",
        ),
        (
            "jobs.log",
            r#"{"time":"2026-03-09TCLOCKZ","msg":"job ended","error":"none"}"#,
            r#"{"time":"2026-03-09TCLOCKZ","msg":"job ended","error":"the queue is away"}"#,
            "job ended … the queue is away",
        ),
        (
            "orders.log",
            r#"{"time":"2026-03-09TCLOCKZ","msg":"sent","path":"/a","orderStatus":500,"error":"OK"}"#,
            r#"{"time":"2026-03-09TCLOCKZ","msg":"sent","path":"/a","orderStatus":100,"error":"no stock"}"#,
            "sent … no stock",
        ),
        (
            "worker.log",
            "2026-03-09TCLOCKZ pid=7 tid=a INFO: done",
            "2026-03-09TCLOCKZ pid=7 tid=a class=Mail jid=9 ERROR: no box",
            "no box",
        ),
        (
            "gate.log",
            r#"{"time":"2026-03-09TCLOCKZ","level":"info","path":"/a","httpStatusCode":200}"#,
            r#"{"time":"2026-03-09TCLOCKZ","level":"info","path":"/b","httpStatusCode":502}"#,
            "status 502",
        ),
        ("000000", "2026-03-09TCLOCKZ\tINFO\tfed", "2026-03-09TCLOCKZ\tERROR\tempty", "301: empty"),
        ("messages", " 3月 09 CLOCK barn feed[7]: 完成", " 3月 09 CLOCK silo feed[7]: 连接失败", "on silo ×60"),
        (
            "export.txt",
            "<134>1 2026-03-09TCLOCKZ barn feed 7 ID4 [meta n=\"1\"] Fed",
            "<131>1 2026-03-09TCLOCKZ silo feed 7 ID4 [meta n=\"1\"] Empty",
            "feed · on silo ×60 · grep \"Empty\"\n301: Empty",
        ),
        (
            "java.txt",
            "三月 09, 2026 CLOCK org.farm.Silo fill\n信息: 完成",
            "三月 09, 2026 CLOCK org.farm.Silo fill\n严重: 已满",
            "org.farm.Silo · grep \"已满\"\n602: 已满",
        ),
        (
            "admin.out00012",
            "<Mar 9, 2026 2:HALF PM UTC> <Info> <JDBC> <BEA-001128> <Closed>",
            "<Mar 9, 2026 2:HALF PM UTC> <Error> <JDBC> <BEA-001112> <Refused>",
            "301: Refused",
        ),
    ] {
        let (sandbox, digest) = digest_of(name, 900, |n, time| {
            let form = if (300..360).contains(&n) { ill } else { well };
            form.replace("CLOCK", time).replace("HALF", time.strip_prefix("14:").unwrap())
        });
        for part in [" 60 error, 840 info", "burst of 60 errors · 14:05:00 to 14:05:59", row] {
            assert!(digest.contains(part), "{part}: {digest}");
        }
        assert!(!digest.contains("note: sql") || offered(&sandbox, &digest).contains("14:05 | 60"), "{digest}");
    }
}

#[test]
fn an_error_with_no_header_is_no_part_of_the_request_above_it() {
    let (_, digest) = digest_of("a.log", 900, |n, time| {
        let request = |status| format!(r#"[09/Mar/2026 {time}] "GET /pay HTTP/1.1" {status} 12"#);
        if n % 90 < 2 { format!("Internal Server Error: /pay\n{}", request(500)) } else { request(200) }
    });
    assert!(digest.matches("error ×20").count() == 2, "{digest}");
}

#[test]
fn a_pattern_that_would_find_routine_too_is_not_offered() {
    let (_, digest) = digest_of("a.log", 900, |n, time| {
        format!("2026-03-09 {time} {} request completed", if n % 90 == 0 { "ERROR" } else { "INFO" })
    });
    assert!(digest.contains("error ×10") && !digest.contains("grep"), "{digest}");
}

#[test]
fn neither_a_files_start_nor_what_follows_an_error_led_up_to_it() {
    let sandbox = Sandbox::new();
    let api = |n| Some(if (620..700).contains(&n) { "ERROR Deadlock\nSAME" } else { "INFO Served a page" });
    let lines = log(0..1200, 0, api);
    let mut time = "";
    let lines = lines.lines().map(|line| {
        time = line.split(' ').next().filter(|first| *first != "SAME").unwrap_or(time);
        line.replace("SAME", &format!("{time} INFO The statement was")) + "\n"
    });
    sandbox.write("docs/api.log", lines.collect::<String>());
    sandbox.write("docs/mail.log", log(560..1200, 0, |_| Some("INFO Sent a letter")));
    let digest = sandbox.run(&["browse", "docs"]).stdout;
    assert!(digest.contains("began at 14:10:20, as errors began") && !digest.contains("Sent a letter"), "{digest}");
}

#[test]
fn values_that_errors_have_no_more_often_than_routine_are_not_named() {
    let (_, digest) = digest_of("a.log", 3000, |n, time| {
        let level = if n % 7 == 0 { "error" } else { "info" };
        format!("time=2026-03-09T{time}Z level={level} msg=called region=eu-1 peer=pay-{}", n % 2)
    });
    assert!(digest.contains("error ×429") && !digest.contains("eu-1") && !digest.contains("pay-"), "{digest}");
}

#[test]
fn a_burst_has_all_the_errors_of_its_outage_however_long_or_slow() {
    for (down, every, burst) in [
        (601..700, 1, "99 errors · 14:10:01 to 14:11:39"),
        (1000..2500, 1, "1500 errors · 14:16:40 to 14:41:39"),
        (1000..1601, 20, "31 errors · 14:16:40 to 14:26:40"),
    ] {
        let (_, digest) = digest_of("a.log", 3600, |n, time| {
            format!("2026-03-09 {time} {}", if down.contains(&n) && n % every == 0 { "ERROR away" } else { "INFO ok" })
        });
        assert!(digest.matches("burst of").count() == 1 && digest.contains(burst), "{digest}");
    }
}

#[test]
fn a_stray_error_some_minutes_away_is_no_part_of_a_burst() {
    let (_, digest) = digest_of("a.log", 7200, |n, time| {
        format!("2026-03-09 {time} {}", if (3000..3060).contains(&n) || n == 2500 { "ERROR away" } else { "INFO ok" })
    });
    assert!(digest.contains("burst of 60 errors · 14:50:00 to 14:50:59"), "{digest}");
}

#[test]
fn a_log_with_no_dates_runs_on_past_midnight() {
    let (sandbox, digest) = digest_of("a.log", 3600, |n, _| {
        let clock = format!("{:02}:{:02}:{:02}", (23 + (n + 1800) / 3600) % 24, (n + 1800) / 60 % 60, n % 60);
        format!("{clock}.000 [{}] fed", if (1770..1830).contains(&n) { "error" } else { "info" })
    });
    assert!(digest.contains("] day 1 23:30:00 to day 2 00:29:59 · "), "{digest}");
    assert!(digest.contains("burst of 60 errors · day 1 23:59:30 to day 2 00:00:29"), "{digest}");
    assert!(offered(&sandbox, &digest).contains("23:59 | 30"), "{}", offered(&sandbox, &digest));
}

#[test]
fn a_stray_time_starts_no_new_day() {
    for (date, span) in [("", "14:14:59 · "), ("2026-03-09 ", "] 2026-03-09 14:00:01 to 14:14:59 · ")] {
        let (sandbox, digest) = digest_of("a.log", 900, |n, time| match n {
            _ if n % 200 == 0 => "00:00:05 INFO elapsed".to_owned(),
            301..360 => format!("{date}{time} ERROR away"),
            _ => format!("{date}{time} INFO fed"),
        });
        assert!(digest.contains(span) && digest.contains("burst of 59 errors · 14:05:01 to 14:05:59"), "{digest}");
        assert!(quotes(&sandbox.run(&["grep", "away", "a.log", "--since", "14:05:50"]).stdout).len() == 10);
    }
}

#[test]
fn an_address_in_an_outer_exception_is_named_and_a_logger_is_no_host() {
    let (_, digest) = digest_of("a.log", 900, |n, time| match n % 30 {
        0 => format!(
            "2026-03-09 {time} shop.pay ERROR charge failed\nshop.CallException: pay.test:8443\n\tat a.B.c(B.java:1)\n\
             Caused by: java.net.SocketException: reset"
        ),
        _ => format!("2026-03-09 {time} shop.web INFO served"),
    });
    assert!(digest.contains("pay.test:8443 ×30") && !digest.contains("on shop.pay"), "{digest}");
}

#[test]
fn times_alone_make_no_log_of_code_or_of_speech() {
    let sandbox = Sandbox::new();
    for (name, line, kind) in [
        ("dump.sql", "(7, '2026-03-09 14:05:07', 'fed'),\n", "text"),
        ("calls.txt", "14:05:07 --> GET /a\n", "log"),
        ("talk.txt", "[00:00:01.000 --> 00:00:05.000]  The kiln failed.\n", "text"),
        (
            "000000",
            "START RequestId: a1 Version: 1\n2026-03-09T14:05:07.1Z\tINFO\tfed it\nREPORT RequestId: a1 took 3 ms\n",
            "log",
        ),
    ] {
        sandbox.write(name, line.repeat(20));
        let reply = sandbox.run(&["fetch", &format!("{name}:1-2")]).stdout;
        assert!(reply.contains(&format!("{name} · {kind}")), "{reply}");
    }
}

#[test]
fn a_table_saved_as_text_is_no_log_though_its_rows_have_times() {
    let sandbox = Sandbox::new();
    for (heads, row, kind) in [
        ("time\tlevel\tmessage\n", "2026-03-09 14:05:07\tINFO\tfed\n", "log"),
        ("", "2026-03-09 14:05:07\tbarn\t7\n", "log"),
        ("Name\tDate\tPage\n", "A line of prose.\n", "text"),
        ("time\t地点\tkilos\n", "2026-03-09 14:05:07\tbarn\t7\n", "csv"),
    ] {
        sandbox.write("a.txt", heads.to_owned() + &row.repeat(20));
        let reply = sandbox.run(&["fetch", "a.txt:1-2"]).stdout;
        assert!(reply.contains(&format!("a.txt · {kind}")), "{reply}");
    }
    let reply = sandbox.run(&["sql", "SELECT 地点, sum(kilos) FROM 'a.txt' GROUP BY 1"]).stdout;
    assert!(reply.contains("| barn | 140"), "{reply}");
}

#[test]
fn syslog_is_a_log_whatever_its_name_and_its_errors_name_their_host() {
    let (_, digest) = digest_of("messages", 900, |n, time| {
        let said = if n % 90 == 2 { "smartd: Reading the disk failed." } else { "cron: Started the hourly job." };
        format!("Mar  9 {time} barn{} {said}", n % 3)
    });
    assert!(digest.contains("messages · log") && digest.contains("smartd · on barn2 ×10"), "{digest}");
}

#[test]
fn a_long_error_keeps_its_end() {
    for layers in [12, 200] {
        let error = format!("ERROR {}no space left", "while saving the order: ".repeat(layers));
        let (_, digest) = digest_of("a.log", 600, |n, time| {
            format!("2026-03-09 {time} {}", if n == 9 { &error } else { "INFO saved" })
        });
        assert!(digest.contains("no space left\n") && tokens(&digest) < 300, "{digest}");
    }
}

#[test]
fn a_date_in_a_message_does_not_date_the_log() {
    let sandbox = Sandbox::new();
    let lines = [
        "WARN the permit runs out on 2033-01-05\n",
        "INFO 许可证的有效期至 2033-01-05\n",
        "{\"msg\":\"ends on 2033-01-05\"}\n",
    ];
    for line in lines {
        sandbox.write("docs/a.log", line.repeat(30));
        sandbox.set_modified("docs/a.log", "2026-03-09T12:00:00Z");
        let found = sandbox.run(&["grep", "2033", "docs", "--until", "2026-12"]).stdout;
        assert_eq!(quotes(&found).len(), 30, "{found}");
    }
}

#[test]
fn chinese_months_and_weblogic_give_times() {
    let stamps = [
        "DAY-三月-2026 14:05:07.123 严重 [main] full",
        "DAY-3月-2026 14:05:07.123 严重 [main] full",
        "三月 DAY, 2026 2:05:07 下午 org.farm.Silo full",
        "####<Mar DAY, 2026 2:05:07,123 PM UTC> <Error> <JDBC> <barn> <BEA-001112> <full>",
    ];
    let sandbox = Sandbox::new();
    for stamp in stamps {
        sandbox.write("a.log", ["07", "08", "09"].map(|day| stamp.replace("DAY", day) + "\n").concat());
        let found =
            sandbox.run(&["grep", "full", "a.log", "--since", "2026-03-08 14:05", "--until", "2026-03-08"]).stdout;
        assert_eq!(quotes(&found).iter().map(|(_, number, _)| *number).collect::<Vec<_>>(), [2], "{stamp}: {found}");
    }
}

#[test]
fn a_search_for_errors_passes_over_counts_of_none() {
    let said = |n| if n == 77 { "FATAL the silo is empty".to_owned() } else { format!("INFO fed pen {n} errors=0") };
    let (sandbox, _) = digest_of("a.log", 500, |n, time| format!("2026-03-09 {time} {}", said(n)));
    assert!(sandbox.run(&["search", "any errors?", "a.log"]).stdout.contains("the silo is empty"));
}
