//! Digests of services' logs and of failed builds, and `patterns`.

use serde_json::{Value, json};

use crate::support::*;

fn at(second: u64) -> String {
    format!("2026-03-09 {:02}:{:02}:{:02},123", 13 + second / 3600, second / 60 % 60, second % 60)
}

/// Two hours of a shop, with a burst of timeouts at 14:02 and one fatal line.
fn service_log() -> String {
    let mut log = String::new();
    for second in 0..7200 {
        let time = at(second);
        let id = log_id(second);
        log += &format!("{time} INFO [web] http: GET /api/orders/{second} took {} ms req={id}\n", second % 90);
        log += &format!("{time} ERROR [web] cache: Miss on shard {} req={id}\n", second % 7)
            .repeat(usize::from(second % 100 == 0));
        if (3720..3900).contains(&second) {
            let endpoint = if second % 3 == 0 { "refund" } else { "charge" };
            log += &format!("{time} ERROR [pool] payments: Timeout calling /v1/{endpoint} req={id}\n");
        }
        log += &match second {
            500 => format!("{time} WARN [main] disk: Only 9% is free\n"),
            1000 | 1100 | 1200 => {
                let cause = if second == 1200 {
                    "java.sql.SQLException: deadlock"
                } else {
                    "java.net.ConnectException: refused"
                };
                format!(
                    "{time} ERROR [web] api: Request failed\njava.lang.IllegalStateException: no cart\n\tat shop.Cart.load(Cart.java:7)\nCaused by: {cause}\n\t... 3 more\n"
                )
            }
            5000 => format!("{time} FATAL [main] ledger: Journal is corrupt\n"),
            6000 => "panic: assignment to entry in nil map\n\ngoroutine 1 [running]:\nmain.main()\n".into(),
            _ => String::new(),
        };
    }
    log
}

#[test]
fn a_service_log_is_summed_up_by_kind() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/shop.log", service_log());
    let mut server = sandbox.serve();
    let digest = server.call("browse", json!({"path": "docs/shop.log"}));
    insta::assert_snapshot!(digest);

    // Each pattern that it offers finds that kind's lines.
    for row in digest.lines().filter(|row| row.contains("grep \"") && !row.contains("api")) {
        let count = row.split(['×', ' ']).nth(3).unwrap();
        let pattern = row.split('"').nth(1).unwrap();
        assert_eq!(server.grep(pattern).len().to_string(), count, "{row}");
    }
    for budget in [100, 200, 400] {
        let small = server.call("browse", json!({"path": "docs/shop.log", "max_tokens": budget}));
        assert!(tokens(&small) <= budget * 11 / 10, "{small}");
    }
}

#[test]
fn a_window_narrows_a_digest_and_a_tally() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/shop.log", service_log());
    let mut server = sandbox.serve();
    let digest = server.call("browse", json!({"path": "docs/shop.log", "since": "14:00", "until": "14:10"}));
    assert!(
        digest.contains("14:00:00 to 14:10:59") && digest.contains("error ×180") && !digest.contains("Journal"),
        "{digest}"
    );
    let tally = server
        .call("grep", json!({"pattern": "ERROR.*calling (\\S+)", "count": true, "since": "14:00", "until": "14:02"}));
    assert!(tally.contains("- /v1/charge · 40") && tally.contains("- /v1/refund · 20"), "{tally}");
}

#[test]
fn json_lines_with_numbers_for_times_and_levels_are_a_log() {
    let sandbox = Sandbox::new();
    let line = |n: u64| {
        let (level, message) = if n == 700 {
            (50, r#""msg":"Charge failed","err":{"message":"card declined"}"#)
        } else {
            (30, r#""msg":"Served""#)
        };
        format!("{{\"level\":{level},\"time\":{},\"name\":\"api\",{message}}}\n", (1_773_064_800 + n) * 1000)
    };
    sandbox.write("docs/api.jsonl", (0..1000).map(line).collect::<String>());
    let mut server = sandbox.serve();
    let digest = server.call("browse", json!({"path": "docs/api.jsonl"}));
    assert!(digest.contains("error ×1 · 14:11:40 · api\n701: Charge failed … card declined"), "{digest}");
    let late = server.call("grep", json!({"pattern": "Served", "count": true, "since": "14:16"}));
    assert!(late.contains("40 "), "{late}");
    assert!(
        server
            .call("fetch", json!({"path": "docs/api.jsonl", "jq": "select(.level == 50).err.message"}))
            .contains("card declined")
    );
}

#[test]
fn a_rare_fatal_line_survives_more_kinds_of_noise_than_are_kept() {
    let sandbox = Sandbox::new();
    let word = |n: u64| {
        log_id(n).chars().take(6).map(|c| char::from(b'g' + c.to_digit(16).unwrap() as u8)).collect::<String>()
    };
    let mut log: String =
        (0..12_000).map(|n| format!("{} ERROR {} {} gave up\n", at(n / 10), word(n), word(n + 50_000))).collect();
    log += &format!("{} FATAL Journal is corrupt\n{} ERROR one more\n", at(1200), at(1200));
    sandbox.write("docs/noisy.log", log);
    let digest = sandbox.serve().call("browse", json!({"path": "docs/noisy.log", "max_tokens": 300}));
    assert!(digest.contains("12001: Journal is corrupt") && digest.contains("1 fatal, 12001 error"), "{digest}");
}

#[test]
fn search_shows_a_repeated_line_once_with_its_count() {
    let sandbox = Sandbox::new();
    // Long enough that only some of it is ranked.
    sandbox.write("docs/shop.log", service_log().repeat(4));
    let reply = sandbox.serve().call("search", json!({"query": "timeout refund"}));
    assert_eq!(reply.matches("/v1/refund").count(), 1, "{reply}");
    assert!(reply.contains("] 240 lines like it"), "{reply}");
}

#[test]
fn patterns_cover_every_line_once() {
    let sandbox = Sandbox::new();
    let users = ["ada", "root", "li", "guest", "test1"]
        .map(|user| format!("{} INFO [web] auth: Password accepted for {user} from 10.0.0.1\n", at(7200)));
    let log = service_log() + &users.concat();
    sandbox.write("shop.log", &log);
    let output = sandbox.run(&["patterns", "shop.log", "--json"]);
    let rows: Vec<Value> = output.stdout.lines().map(|row| serde_json::from_str(row).unwrap()).collect();
    let ranges = rows.iter().flat_map(|row| row["lines"].as_array().unwrap());
    let mut lines: Vec<u64> =
        ranges.flat_map(|range| range[0].as_u64().unwrap()..=range[1].as_u64().unwrap()).collect();
    lines.sort_unstable();
    assert_eq!(lines, (1..=log.lines().count() as u64).collect::<Vec<_>>());
    insta::assert_snapshot!(sandbox.run(&["patterns", "shop.log"]).stdout);

    sandbox.write("empty.log", "");
    assert_eq!(sandbox.run(&["patterns", "empty.log"]).code, 1);
    assert!(sandbox.run(&["patterns", "docs"]).stderr.contains("is a folder"));
}

#[test]
fn real_builds_show_their_cause_however_much_surrounds_it() {
    let causes = [
        ("cargo", &["error[E0502]: cannot borrow `items`", "immutable borrow later used here"][..]),
        ("pytest", &["def test_total_with_discount():", "E       assert 100 == 90"]),
        ("npm", &["not ok 31 - total applies the discount", "100 !== 90"]),
        ("gcc", &["‘struct cart’ has no member named ‘totl’", "return c->totl;"]),
        ("maven", &["CartTest.appliesDiscount", "expected:<90> but was:<100>"]),
    ];
    let sandbox = Sandbox::new();
    let noise = |verb: &str| (0..3000).map(|n| format!("{verb} error-pages/{n}.html\n")).collect::<String>();
    let mut server = sandbox.serve();
    for (tool, wanted) in causes {
        let output = std::fs::read_to_string(fixture(&format!("builds/{tool}.log"))).unwrap();
        let log = noise("copied") + &output + &noise("removed");
        sandbox.write("docs/build.log", &log);
        let digest = server.call("browse", json!({"path": "docs/build.log", "max_tokens": 700}));
        assert!(wanted.iter().all(|text| digest.contains(text)) && tokens(&digest) <= 770, "{tool}: {digest}");
        let lines: Vec<&str> = log.lines().collect();
        assert!(
            quotes(&digest)
                .iter()
                .all(|(_, number, text)| lines[*number as usize - 1].contains(text.trim_end_matches('…')))
        );
    }
}

#[test]
fn a_runner_says_which_step_failed() {
    let sandbox = Sandbox::new();
    let chatter = |name: &str| {
        (0..300).map(|n| format!("{name} {}\n", log_id(n).replace(char::is_numeric, "x"))).collect::<String>()
    };
    let log = format!(
        "##[group]Run ./probe\nerror: no GPU, using the CPU\n{}##[group]Run ./check-docs\nREADME.md is 3 words too long\n\
         ##[error]Process completed with exit code 1.\nPost job cleanup.\nfatal: not a git repository\n{}",
        chatter("probing"),
        chatter("tidying")
    );
    sandbox.write(
        "docs/ci.txt",
        log.lines().map(|line| format!("2026-03-09T14:00:00.1234567Z {line}\n")).collect::<String>(),
    );
    let digest = sandbox.serve().call("browse", json!({"path": "docs/ci.txt", "max_tokens": 100}));
    assert!(digest.contains("303: ##[group]Run ./check-docs\n304: README.md is 3 words too long\n305: "), "{digest}");
    assert!(!digest.contains("not a git"), "{digest}");
}

#[test]
fn a_failure_far_from_the_end_is_found_and_silence_is_not_success() {
    let sandbox = Sandbox::new();
    let progress = |lines: std::ops::Range<u64>| lines.map(|n| format!("step {n} of 60000\n")).collect::<String>();
    sandbox.write(
        "docs/long.log",
        progress(0..100) + "src/a.c:3:1: error: expected ';'\n    3 | }\n" + &progress(100..60_000),
    );
    sandbox.write("docs/quiet.log", progress(0..5000));
    let mut server = sandbox.serve();
    let digest = server.call("browse", json!({"path": "docs/long.log"}));
    assert!(
        digest.contains("101: src/a.c:3:1: error: expected ';'\n102:     3 | }") && digest.contains("] omitted"),
        "{digest}"
    );
    assert!(server.call("browse", json!({"path": "docs/quiet.log"})).contains("no proof of success"));
}

#[test]
fn the_cause_is_shown_however_a_framework_lays_out_its_records() {
    let time = at(0);
    let traceback = "Traceback (most recent call last):\n  File \"a.py\", line 1\n    get()\n";
    let cases = [
        (
            format!("{time} INFO Served\n"),
            format!("{time} ERROR Job failed\n{traceback}queue.Empty\n"),
            "301: Job failed\n305: queue.Empty",
        ),
        (
            format!("{time} info: Shop[1]\n      Served\n"),
            format!("{time} fail: Shop[2]\n      No ledger\n      System.IO.IOException: gone\n"),
            "602: No ledger\n603: System.IO",
        ),
        (
            "[09/Mar/2026 13:54:00] \"GET / HTTP/1.1\" 200 9\n".into(),
            "Internal Server Error: /pay\n[09/Mar/2026 13:54:00] \"GET /x HTTP/1.1\" 503 9\n".into(),
            "2 error",
        ),
        (
            format!("web-1  | {time} INFO Served\n"),
            format!("web-1  | {time} ERROR Slow\napi-1  | ValueError: no pool\n"),
            "api-1\n302: ValueError: no pool",
        ),
    ];
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve();
    for (routine, trouble, wanted) in cases {
        sandbox.write("docs/a.log", routine.repeat(300) + &trouble + &routine.repeat(300));
        let digest = server.call("browse", json!({"path": "docs/a.log"}));
        assert!(digest.contains(wanted), "{digest}");
        let small = server.call("browse", json!({"path": "docs/a.log", "max_tokens": 100}));
        assert!(!quotes(&small).is_empty() && !small.contains("info ×"), "{small}");
    }
}
