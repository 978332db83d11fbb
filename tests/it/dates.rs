//! Every document has a date, and every time is read one way.

use serde_json::{Value, json};

use crate::support::*;

/// The numbers of the lines that a window leaves of those with a pattern, and the whole reply.
fn within(name: &str, content: &str, pattern: &str, window: Value) -> (Vec<u64>, String) {
    let sandbox = Sandbox::new();
    sandbox.write(&format!("docs/{name}"), content);
    sandbox.set_modified(&format!("docs/{name}"), "2027-01-04T12:00Z");
    let reply = sandbox.serve().call("grep", json!({"pattern": pattern, "since": window[0], "until": window[1]}));
    (quotes(&reply).into_iter().map(|(_, number, _)| number).collect(), reply)
}

#[test]
fn a_logs_times_are_read_however_they_are_spelt() {
    for (times, window, lines) in [
        (
            &["02/04/2026 09:00:00", "12/04/2026 09:00:00", "15/04/2026 09:00:00"][..],
            json!(["2026-04-10", "2026-04-12"]),
            &[2][..],
        ),
        (
            &["Apr 02, 2026 9:00:00\u{202f}AM", "Apr 02, 2026 3:00:00\u{a0}p.m.", "Apr 02, 2026 4:00:00pm"],
            json!(["14:00"]),
            &[2, 3],
        ),
        (&["Dec 31 23:00:00", "Jan  1 01:00:00", "Jan  2 01:00:00"], json!([null, "2026"]), &[1]),
        (&["23:30:00", "23:58:00", "00:03:00", "00:40:00"], json!(["23:45", "00:15"]), &[2, 3]),
        (&["2026-04-02 23:58:00", "2026-04-03 00:03:00", "2026-04-03 00:40:00"], json!(["23:45", "00:15"]), &[1, 2]),
        (&["2026-04-02T20:00:00+08:00", "2026-04-02T21:00:00+08:00"], json!(["2026-04-02T13:00Z"]), &[2]),
        (&["1775000000", "1778000000"], json!(["May 2026", "2026年5月"]), &[2]),
    ] {
        let log: String = times.iter().map(|time| format!("{time} INFO Packed a parcel\n")).collect();
        let (found, reply) = within("a.log", &log, "parcel", window);
        assert_eq!(found, lines, "{reply}");
        assert!(!reply.contains("is taken as"), "{reply}");
    }
}

#[test]
fn an_order_of_day_and_month_is_settled_by_any_line_or_else_noted() {
    let day =
        |day: &str| format!("{day}/2026 09:00:00 INFO Packed a parcel for somebody who lives far away\n").repeat(400);
    let (_, guessed) = within("a.log", &(day("02/04") + &day("03/04")), "nothing", json!(["2026-04-03"]));
    assert!(guessed.contains("note: in docs/a.log, 02/04/2026 is taken as 2026-04-02, day first"), "{guessed}");
    let long = [day("01/01"), day("20/01"), day("02/02"), day("02/02"), day("02/02"), day("03/04")].concat();
    let (found, reply) = within("a.log", &long, "parcel", json!(["2026-04"]));
    assert!(found.first() == Some(&2001) && !reply.contains("is taken as"), "{reply}");
}

#[test]
fn messengers_exports_are_dated_transcripts() {
    let exports = [
        "3/12/26, 9:02\u{202f}AM - 🌸Ines: The kiln is cold.\n3/13/26, 9:02\u{202f}PM - 2Tom: The kiln is lit.\n3/14/26, 9:02\u{202f}AM - 🌸Ines: The kiln is hot.\n",
        "[12.03.26, 09:02:11] Ines: The kiln is cold.\n\u{200e}[13.03.26, 21:02:11] ~\u{202f}Tom: The kiln is lit.\n[14.03.26, 09:02:11] Ines: The kiln is hot.\n",
        "2026/03/12(Thu)\n09:02\tInes\tThe kiln is cold.\n\nFri, 03/13/2026\n21:02\t7Tom\tThe kiln is lit.\n\n2026.03.14 Saturday\n09:02\tInes\tThe kiln is hot.\n",
        "—————  2026-03-12  —————\n🐱小王  09:02\nkiln 还是冷的\n—————  2026-03-13  —————\n3号老李  21:02\nkiln is lit\n—————  2026-03-14  —————\n🐱小王  09:02\nkiln 很热\n",
        "2026-03-12 09:02:11 🐱小王\nkiln 还是冷的\n\n2026-03-13 21:02:11 3号老李\nkiln is lit\n\n2026-03-14 09:02:11 🐱小王\nkiln 很热\n",
        "[2026年3月12日 上午9:02] 小王: kiln 还是冷的\n[2026年3月13日 晚上9:02] 老李: kiln is lit\n[2026年3月14日 上午9:02] 小王: kiln 很热\n",
        "小王\n2026年03月12日 09:02\nkiln 还是冷的\n\n老李\n2026年03月13日 21:02\nkiln is lit\n\n小王\n2026年03月14日 09:02\nkiln 很热\n",
    ];
    for export in exports {
        let (_, reply) = within("chat.txt", export, "kiln", json!(["2026-03-13 20:00", "2026-03-13"]));
        assert!(reply.starts_with("## docs/chat.txt · transcript"), "{reply}");
        assert!(matches!(&texts(&reply)[..], [only] if only.contains("is lit")), "{reply}");
        let hit = reply.split("\nnote").next().unwrap().split_once('\n').unwrap().1;
        assert!(hit.contains("13") && (hit.contains("Tom") || hit.contains("老李")), "{reply}");
    }
}

#[test]
fn a_recording_has_minutes_past_99_and_times_in_its_headings() {
    let long = "[00:20] Ines: We begin here.\n[98:00] Tomas: We go on here.\n[104:30] Ines: We end here.\n";
    assert_eq!(within("a.txt", long, "here", json!(["1:40:00"])).0, [3]);
    let headed = "# Sync\n\n### 00:00:00\n\nWe begin here.\n\n### **00:07:00**\n\nWe go on here.\n\n### 00:14:00\n\nWe end here.\n";
    assert_eq!(within("a.md", headed, "here", json!(["00:05:00", "00:10:00"])).0, [9]);
    let segments = json!({"segments": [{"start": 1_775_120_400.5, "end": 1_775_120_402.5, "text": "We begin here."}]});
    let (_, reply) = within("a.json", &segments.to_string(), "here", json!(["2026-04-02"]));
    assert!(reply.contains("1: [2026-04-02 09:00:00] We begin here."), "{reply}");
}

#[test]
fn dated_headings_date_their_sections_and_a_date_in_prose_dates_nothing() {
    let changelog = "# Changes\n\n## Unreleased\n- a change\n\n## [1.1.0] - 2026-04-02\n### Fixed\n- a change\n\n## 1.0.0 (March 5, 2025)\n- a change, due 2026-04-09\n";
    assert_eq!(within("a.md", changelog, "change", json!(["2026", "2026"])).0, [8]);
    let (found, reply) = within("a.md", changelog, "change", json!(["2027"]));
    assert!(found == [4] && reply.contains("dated by modification time"), "{reply}");
    let nested = "# Diary\n## 2025\n### December\n#### Tue 30th\nA day.\n## 2026\n### January\n#### Fri 9th\nA day.\n";
    let (found, reply) = within("a.md", nested, "A day", json!(["2026", "2026"]));
    assert!(found == [9] && reply.contains("[8-9] 2026-01-09\n9: "), "{reply}");
    assert_eq!(
        within(
            "a.md",
            "# 日记\n## 二〇二五年三月五日 晴\n房租\n## 四月二十二日\n房租\n",
            "房租",
            json!(["2025-04-22", "2025-04-22"])
        )
        .0,
        [5]
    );
    let minutes = "# Board\n\n2026-04-02 was a good day for the kiln.\n\n## Audit of 2026-04-03\n\nThe kiln is fine.\n\n## Other\n";
    assert_eq!(within("2025-03-05.md", minutes, "kiln", json!(["2026"])).0, [0; 0]);
    assert_eq!(within("2025-03-05.md", minutes, "kiln", json!(["2025-03-05", "2025-03-05"])).0, [3, 7]);
}

#[test]
fn a_date_shows_in_listings_and_headings_and_narrows_with_or_without_an_index() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/a.md", "---\ndate: 2024-05-06\n---\nThe kiln is cold.\n");
    sandbox.write("docs/b 2025年3月5日.txt", "The kiln is lit.\n");
    sandbox.write(
        "docs/c.html",
        "<html><head><meta name=\"date\" content=\"2023-01-02\"></head><body><p>The kiln is new.</p></body></html>",
    );
    sandbox.write("docs/d.md", "The kiln is hot.\n");
    sandbox.write("docs/e.log", "2022-02-01 09:00:00 INFO kiln on\n2022-02-03 09:00:00 INFO kiln off\n");
    sandbox.set_modified("docs/d.md", "2025-08-09T12:00Z");
    for _ in ["not indexed", "indexed"] {
        let listing = sandbox.run(&["browse", "docs"]).stdout;
        assert!(
            ["· 2024-05-06", "· 2025-03-05", "· 2023-01-02", "· modified 2025-08-09", "· 2022-02-01 to 2022-02-03"]
                .iter()
                .all(|date| listing.contains(date)),
            "{listing}"
        );
        let reply = sandbox.run(&["search", "kiln", "--root", "docs", "--since", "2025", "--until", "2025"]).stdout;
        assert_eq!(texts(&reply).len(), 2, "{reply}");
        for part in [
            ".txt · text · 2025-03-05\n",
            "is hot",
            "window: 2025-01-01 to 2025-12-31",
            "dated by modification time: docs/d.md",
        ] {
            assert!(reply.contains(part), "{reply}");
        }
        sandbox.index();
    }
}

#[test]
fn arguments_take_words_and_refuse_a_window_that_is_backwards() {
    let sandbox = Sandbox::new();
    let today = jiff::ZonedDateTime::now().date();
    let yesterday = today.yesterday().unwrap();
    sandbox.write(
        "docs/a.log",
        format!("2020-01-01 09:00:00 INFO one\n{yesterday} 09:00:00 INFO two\n{today} 00:00:00 INFO three\n"),
    );
    let mut server = sandbox.serve();
    for day in ["yesterday", "昨天", "Yesterday at 9am"] {
        let reply = server.call("grep", json!({"pattern": "INFO", "since": day, "until": day}));
        assert!(matches!(&texts(&reply)[..], [only] if only.ends_with("two")), "{reply}");
    }
    server.fails(
        "grep",
        json!({"pattern": "a", "since": "2026", "until": "2025"}),
        "invalid_argument",
        "is after until",
    );
}

#[test]
fn a_date_in_a_query_lifts_that_time_in_a_scope_of_any_size() {
    for padding in [1, 400] {
        let sandbox = Sandbox::new();
        let filler = "Nothing else of any note was reported by anyone.\n".repeat(padding);
        for month in 0..96 {
            let kiln = if month == 62 {
                "The kiln got a new door.\n"
            } else {
                "The kiln was fine. The kiln was used. The kiln is old.\n"
            };
            sandbox
                .write(&format!("docs/{}-{:02}/05.md", 2020 + month / 12, month % 12 + 1), format!("{filler}{kiln}"));
        }
        sandbox.index();
        for query in ["What happened to the kiln in March 2025?", "2025年3月 kiln"] {
            let reply = sandbox.serve().call("search", json!({"query": query}));
            assert_eq!(heading(&reply), "docs/2025-03/05.md", "{reply}");
        }
    }
}

#[test]
fn a_time_that_is_only_said_or_a_zone_said_over_and_over_misleads_nothing() {
    let day = |day| {
        format!(
            "3/{day}/26, 8:40 AM - Nora: Hello all\n3/{day}/26, 8:41 AM - Li: The plan\n12:00 lunch\n3/{day}/26, 8:45 AM - Nora: Fine\n"
        )
    };
    let chat: String = (13..17).map(day).collect();
    assert_eq!(within("chat.txt", &chat, "lunch", json!(["2026-03-14T08:00", "2026-03-14T09:00"])).0, [7]);
    let log = format!("2026-03-09 10:00:00 {}x\n2026-03-09 10:00:01 INFO Packed\n", "UTC ".repeat(200_000));
    assert_eq!(within("a.log", &log, "Packed", json!(["2026-03-09"])).0, [2]);
}

#[test]
fn a_log_of_office_hours_with_no_dates_has_a_new_day_each_morning() {
    let log = "09:00:00 INFO Packed\n13:00:00 INFO Packed\n17:00:00 INFO Packed\n".repeat(3);
    assert_eq!(within("a.log", &log, "Packed", json!(["2027-01-03", "2027-01-03"])).0, [4, 5, 6]);
}

#[test]
fn a_folder_above_the_root_dates_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("2019/notes/a.md", "# Plan\n\nFire the kiln.\n");
    let reply = sandbox.serve_with(&["--root", "2019/notes"]).call("grep", json!({"pattern": "kiln"}));
    assert!(reply.contains("Fire the kiln") && !reply.contains("2019"), "{reply}");
}
