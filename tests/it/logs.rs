//! Digests of one service's log, and `patterns`.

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

fn digest_of(log: impl AsRef<[u8]>) -> String {
    let sandbox = Sandbox::new();
    sandbox.write("a.log", log);
    sandbox.run(&["browse", "a.log"]).stdout
}

/// 400 records a second apart, of which every hundredth is trouble.
fn records(write: impl Fn(&str, bool) -> String) -> String {
    (0..400).map(|n| write(&format!("2026-03-09T14:{:02}:{:02}Z", n / 60, n % 60), n % 100 == 50) + "\n").collect()
}

#[test]
fn a_level_is_read_by_its_name_and_an_unknown_numbering_claims_nothing() {
    let keyed = |routine: &'static str, trouble: &'static str| {
        digest_of(records(|time, is_trouble| {
            format!(r#"{{"time":"{time}",{}}}"#, if is_trouble { trouble } else { routine })
        }))
    };
    let named = keyed(
        r#""level":200,"level_name":"INFO","message":"Packed""#,
        r#""level":400,"level_name":"ERROR","message":"Jam""#,
    );
    assert!(named.contains("· 4 error, 396 info\n"), "{named}");
    let left_out = keyed(r#""message":"Packed after an error""#, r#""level":"Error","message":"Jam""#);
    assert!(left_out.contains("· 4 error, 396 info\n"), "{left_out}");
    let unknown = keyed(r#""level":1,"message":"Packed""#, r#""level":3,"message":"Belt failed""#);
    assert!(!unknown.contains("fatal") && unknown.contains("Belt failed") && unknown.contains("wording"), "{unknown}");
}

#[test]
fn a_status_of_500_is_an_error_in_any_layout_of_access_log() {
    let layouts = [
        "TIME 10.0.0.1 GET /pay - 443 - 10.0.0.9 curl - STATUS 0 0 31",
        "TIME | STATUS | 1.2ms | 10.0.0.9 | GET \"/pay\"",
        "TIME 10.0.0.9:5100 front back/web1 0/0/1/2/3 STATUS 512 - - ---- 1/1/0/0/0 0/0 \"GET /pay HTTP/1.1\"",
        "TIME INFO 10.0.0.9:5100 - \"GET /pay HTTP/1.1\" STATUS",
        r#"{"ts":"TIME","level":"info","msg":"handled","request":{"uri":"/pay"},"status":STATUS}"#,
    ];
    for layout in layouts {
        let line = |time: &str, is_trouble| {
            layout.replace("TIME", time).replace("STATUS", if is_trouble { "503" } else { "200" })
        };
        let digest = digest_of(records(line));
        assert!(digest.contains("error ×4 · status 503") && digest.contains("/pay"), "{digest}");
    }
}

#[test]
fn a_log_that_is_mostly_traces_is_counted_by_its_errors() {
    let trace = (0..20).map(|n| format!("#{n} /srv/shop/Belt.php({n}): Belt->turn()\n")).collect::<String>();
    let record = |n| {
        format!("[09-Mar-2026 14:00:{n:02} UTC] PHP Fatal error:  Uncaught Jam in Belt.php:7\nStack trace:\n{trace}")
    };
    let digest = digest_of((0..30).map(record).collect::<String>());
    assert!(digest.contains(" ×30 · 14:00:00 to 14:00:29") && digest.contains("Uncaught Jam"), "{digest}");
}

#[test]
fn words_between_bars_tell_errors_apart() {
    let digest = digest_of(records(|time, is_trouble| match (is_trouble, time.contains(":00:")) {
        (false, _) => format!("{time}|INFO|belt|17|packed|ok"),
        (true, is_first) => format!("{time}|ERROR|belt|17|stopped|{}", if is_first { "jam" } else { "overload" }),
    }));
    assert!(digest.contains("jam") && digest.contains("overload") && digest.contains("error ×3"), "{digest}");
}

#[test]
fn a_line_that_occurs_once_keeps_its_values() {
    let line = |n| match n {
        100 => "INFO Loaded 41 plugins".to_owned(),
        700 => "INFO Belt speed set to 9".to_owned(),
        710..760 => "ERROR Parcel fell off".to_owned(),
        _ => format!("INFO Packed parcel {n}"),
    };
    let digest = digest_of((0..1000).map(|n| format!("{} {}\n", at(n), line(n))).collect::<String>());
    assert!(digest.contains("13:11:40, just before errors\n701: Belt speed set to 9\n"), "{digest}");
    assert!(digest.contains("once each\n101: Loaded 41 plugins"), "{digest}");
}

#[test]
fn interleaved_traces_stay_with_their_own_services() {
    let time = at(0);
    let routine = format!("web-1  | {time} INFO Served\n").repeat(300);
    let traces = format!(
        "api-1  | {time} ERROR Job failed\napi-1  | Traceback (most recent call last):\n\
         web-1  | {time} ERROR Page failed\napi-1  |   File \"job.py\", line 3, in run\n\
         web-1  | TypeError: cart is null\nweb-1  |     at show (page.js:7:1)\napi-1  | KeyError: 'price'\n"
    );
    let sandbox = Sandbox::new();
    sandbox.write("a.log", format!("{routine}{traces}{routine}"));
    let digest = sandbox.run(&["browse", "a.log"]).stdout;
    for wanted in ["· 2 error, 600 info", "301: Job failed\n307: KeyError: 'price'", "303: Page failed\n305: TypeError"]
    {
        assert!(digest.contains(wanted), "{digest}");
    }
    let patterns = sandbox.run(&["patterns", "a.log", "--json"]).stdout;
    assert!(
        patterns.contains("[[301,302],[304,304],[307,307]]") && patterns.contains("[[303,303],[305,306]]"),
        "{patterns}"
    );
}

#[test]
fn ids_in_brackets_and_headers_of_varying_length_split_no_pattern() {
    let line = |n: u64| {
        let context = [
            "[-] ".to_owned(),
            format!("[req-{} ada shop] ", log_id(n)),
            format!("[client 10.0.0.{n}] [7] "),
            String::new(),
        ];
        format!("{} INFO shop.api {}Parcel {n} was weighed\n", at(n), context[n as usize % 4])
    };
    let sandbox = Sandbox::new();
    sandbox.write("a.log", (0..200).map(line).collect::<String>());
    let patterns = sandbox.run(&["patterns", "a.log", "--json"]).stdout;
    assert!(patterns.lines().count() == 1 && patterns.contains("Parcel <*> was weighed"), "{patterns}");
}
