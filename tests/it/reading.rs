//! Text is found as it reads, and nothing is misread in silence.

use std::fs;
use std::io::Write;

use serde_json::json;

use crate::support::*;

fn run(name: &str, content: impl AsRef<[u8]>, arguments: &[&str]) -> String {
    let sandbox = Sandbox::new();
    sandbox.write(name, content);
    let output = sandbox.run(&[arguments, &[name]].concat());
    output.stdout + &output.stderr
}

fn view(name: &str, content: impl AsRef<[u8]>) -> Vec<String> {
    texts(&run(name, content, &["fetch"]))
}

#[test]
fn mail_is_decoded_and_a_quoted_original_comes_once() {
    let reply = fs::read_to_string(fixture("formats/reply.eml")).unwrap();
    let lines = [
        "# 2026-03-09 10:00:00+08:00 Re: Hall",
        "From: 王芳 <wang@example.org>; To: ines@example.org",
        "改到青松厅。",
        "> Which hall is booked?",
        "> Ines",
        "[attachment] plan.pdf (5 B)",
    ];
    assert_eq!(view("a.eml", &reply), lines);
    let marked = format!("\u{feff}{reply}");
    assert_eq!(view("a.eml", &marked), lines);
    assert_eq!(view("a.eml", Vec::from_iter(marked.encode_utf16().flat_map(u16::to_le_bytes))), lines);
    assert_eq!(view("a.eml", reply.replace("\r\n", "\n").replace('\n', "\r")), lines);
    let raw_gbk = b"From: a@example.org\nContent-Type: text/plain; charset=gb2312\n\n\xc7\xe0\xcb\xc9\n";
    assert_eq!(view("a.eml", raw_gbk)[2], "青松");
    let original = "From: ines@example.org\nSubject: Hall\nDate: Sun, 08 Mar 2026 09:00:00 +0000\nMessage-ID: <1@example.org>\n\
        Content-Type: text/html; charset=utf-8\nContent-Transfer-Encoding: quoted-printable\n\n<p>Which hall is booked?</p><p>Caf=C3=A9</p>\n";
    let mailbox = |messages: &[&str]| {
        messages.iter().map(|message| format!("From nobody Mon Mar  9 10:00:00 2026\n{message}\n")).collect::<String>()
    };
    let both = mailbox(&[original, &reply]);
    assert_eq!(texts(&run("inbox", &both, &["grep", "Which hall|Café"])), ["Which hall is booked?", "Café"]);
    assert_eq!(texts(&run("inbox", &both, &["grep", "hall|厅", "--since", "2026-03-09"])), ["改到青松厅。"]);
    assert_eq!(texts(&run("inbox", mailbox(&[&reply]), &["grep", "Which hall"])), ["> Which hall is booked?"]);
    assert!(run("memo.txt", "From: Ines\nDate: today\n\nHello.\n", &["fetch"]).contains("· text ·"));
}

#[test]
fn answers_among_quoted_lines_stay_and_a_stub_gives_way_to_its_page() {
    let mailbox = "From a Mon Mar  9 10:00:00 2026\nFrom: a@example.org\nMessage-ID: <1@x>\nSubject: Order\n\nCan you ship on Friday?\n\n\
        From b Mon Mar  9 11:00:00 2026\nFrom: b@example.org\nIn-Reply-To: <1@x>\nSubject: Re: Order\n\n\
        See below.\n-----Original Message-----\nCan you ship on Friday?\nNo, on Monday.\n";
    assert_eq!(texts(&run("a.mbox", mailbox, &["grep", "day"])), ["Can you ship on Friday?", "No, on Monday."]);
    let receipt = "From: a@example.org\nDate: Wed, 5 Mar 2025 10:00:00 +0000\nSubject: Can we meet on the roof?\nMessage-ID: <2@x>\n\
        Content-Type: multipart/alternative; boundary=b\n\n--b\nContent-Type: text/plain\n\nView this in a browser.\n\
        --b\nContent-Type: text/html\n\n<p>Code QX77</p>\n--b--\n";
    let reply = run("a.eml", receipt, &["fetch"]);
    assert!(reply.contains("· mail · 2025-03-05") && reply.contains("3: Code QX77"), "{reply}");
}

#[test]
fn slack_shows_a_bots_blocks_and_masks_a_threads_name_before_it_cuts_it() {
    let day = json!([
        {"type": "message", "user": "U1", "ts": "1773050000.1", "thread_ts": "1773050000.1", "text": "use postgres://app:Hunter22Secret99xy@db.internal/orders"},
        {"type": "message", "user": "U2", "ts": "1773050060.1", "thread_ts": "1773050000.1", "text": "Done."},
        {"type": "message", "username": "CI", "ts": "1773050120.1", "text": "Finished",
         "blocks": [{"type": "section", "text": {"type": "mrkdwn", "text": "Rollback failed"}}],
         "attachments": [{"fields": [{"title": "Severity", "value": "high"}]}]},
    ]);
    let reply = run("2026-03-09.json", day.to_string(), &["fetch"]);
    assert!(
        ["in the thread", "Rollback failed", "Severity", "high"].iter().all(|part| reply.contains(part)),
        "{reply}"
    );
    assert!(!reply.contains("Hunter"), "{reply}");
}

#[test]
fn a_slack_day_has_names_and_threads_from_inside_its_root_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/general/2026-03-09.json", fs::read(fixture("formats/2026-03-09.json")).unwrap());
    sandbox.write(
        "docs/users.json",
        json!([{"id": "U1", "real_name": "Ines Costa"}, {"id": "U2", "name": "tomas"}]).to_string(),
    );
    let lines = [
        "[2026-03-09 10:00] Ines Costa: Shall we take the ferry, @tomas? See [the times](https://example.org/a) & say.",
        "[2026-03-09 11:00] tomas: (in the thread \"Shall we take the ferry, @tomas? See…\") Yes.",
        "  [file, not read] map.png",
    ];
    assert_eq!(texts(&sandbox.serve().call("fetch", json!({"path": "docs/general/2026-03-09.json"}))), lines);
    assert!(sandbox.serve_with(&["--root", "docs/general"]).grep("Ines").is_empty());
}

#[test]
fn xz_and_bzip2_open_like_gzip() {
    let mut bzip = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    bzip.write_all(b"parcel 77 left\n").unwrap();
    for (name, bytes) in
        [("a.log.1.bz2", bzip.finish().unwrap()), ("a.log.2.xz", fs::read(fixture("formats/parcels.log.xz")).unwrap())]
    {
        assert!(run(name, bytes, &["grep", "parcel"]).contains("· log\n1: parcel 77 left"), "{name}");
    }
}

#[test]
fn json_is_found_through_its_escapes_with_or_without_an_index() {
    let sandbox = Sandbox::new();
    let line =
        r#"{"a": "\u4ed3\u5e93 \ud83d\ude9a \u003cb\u003e", "b": "one\nforklift\/crane", "c": "C:\\u4ed3 \u0022"}"#;
    sandbox.write("docs/a.json", format!("{line}\n"));
    for _ in ["not indexed", "indexed"] {
        let shown = r#"{"a": "仓库 🚚 <b>", "b": "one\nforklift/crane", "c": "C:\\u4ed3 \u0022"}"#;
        for (tool, wanted) in
            [("grep", "仓库"), ("grep", "<b>"), ("grep", "forklift/crane"), ("search", "仓库"), ("search", "forklift")]
        {
            assert_eq!(texts(&sandbox.run(&[tool, wanted, "--root", "docs"]).stdout), [shown], "{tool} {wanted}");
        }
        assert_eq!(texts(&sandbox.run(&["grep", "u5e93", "--raw", "--root", "docs"]).stdout), [line]);
        sandbox.index();
    }
}

#[test]
fn data_that_resembles_a_format_stays_json() {
    let orders: Vec<_> = (0..300).map(|n| json!({"id": format!("order-{n}")})).collect();
    for (key, record) in [
        ("history", json!({"role": "owner"})),
        ("messages", json!({"role": "user", "content": "hello"})),
        ("segments", json!({"start": 0.5, "end": 1.5, "text": "hello"})),
    ] {
        let reply = run("a.json", json!({key: [record], "orders": orders}).to_string(), &["grep", "order-299"]);
        assert!(reply.contains("· json") && texts(&reply).len() == 1, "{reply}");
    }
}

#[test]
fn grep_says_when_a_view_hides_a_match_and_raw_finds_it() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/a.html", "<html><body>\n<a class=\"big-button\">Buy</a></body></html>");
    sandbox.write("docs/a.css", ".big-button { color: red }\n");
    sandbox.write(
        "docs/b.json",
        json!({"title": "Spring talk", "segments": [{"start": 0.5, "end": 1.5, "text": "hello"}]}).to_string(),
    );
    let mut server = sandbox.serve();
    for (pattern, path, line) in [("big-button", "docs/a.html", 2), ("Spring talk", "docs/b.json", 1)] {
        let reply = server.call("grep", json!({"pattern": pattern}));
        assert!(reply.contains(&format!("note: raw: true finds it in what the view leaves out of {path}")), "{reply}");
        assert_eq!(quotes(&server.call("grep", json!({"pattern": pattern, "path": path, "raw": true})))[0].1, line);
    }
    assert!(!server.call("grep", json!({"pattern": "Buy"})).contains("raw"));
}

#[test]
fn a_page_keeps_its_tables_and_marks_what_is_struck_out() {
    let page = "<html><title>Offer</title><script>if (a<b) hide()</script><table><tr><td><h2>Fees</h2><table><tr><th colspan=2>Plan<th>Price\
        <tr><td rowspan=2>Team<td><td><p>9</p><p>a|b</p><tr><td>Big<td><del>90 <b>a year</b></del> 70</table></table>\
        <ol start=3><li>On <span style='text-decoration:line-through'><span>1</span> June</span> 8&nbsp;June</ol>";
    let lines = [
        "## Fees",
        "| Plan | ← | Price |",
        "| Team |  | 9 a\\|b |",
        "| ↑ | Big | ~~90 a year~~ 70 |",
        "3. On ~~1 June~~ 8 June",
    ];
    assert_eq!(view("a.html", page), lines);
    let page = "<html><ul><li style='text-decoration: line-through'>old<li>new</ul><p>10<sup>6</sup> on the 1<sup>st</sup>\
        <p><input type=checkbox checked> Backup <svg aria-label=Yes></svg>";
    assert_eq!(view("a.html", page), ["* ~~old~~", "* new", "10^6 on the 1st", "☑ Backup [Yes]"]);
}

#[test]
fn captions_that_roll_or_highlight_say_each_thing_once() {
    let cues = |cues: &[&str]| {
        (0..)
            .zip(cues)
            .map(|(n, cue)| format!("00:00:0{n}.000 --> 00:00:0{}.000\n{cue}\n\n", n + 1))
            .collect::<String>()
    };
    let rolling = cues(&[
        " \nwe<00:00:00.500><c> fire</c>",
        "we fire\n ",
        "we fire\nthe<00:00:02.500><c> kiln</c>",
        "the kiln\n ",
        "the kiln\ntoday",
    ]);
    assert_eq!(view("a.vtt", format!("WEBVTT\n\n{rolling}")), ["[00:00:00] we fire the kiln today"]);
    let highlighted =
        cues(&["<u>Is</u> it hot?", "Is <u>it</u> hot?", "Is it <u>hot?</u>", "No.", "No.", "明天 下午3:00"]);
    assert_eq!(
        view("a.srt", highlighted),
        ["[00:00:00] Is it hot?", "[00:00:03] No.", "[00:00:04] No.", "[00:00:05] 明天 下午3:00"]
    );
}

#[test]
fn a_tables_map_reads_any_separator_and_shows_numbers_as_they_are_written() {
    let row = |n: u64| {
        format!(
            "77777777777777777{n:02};{n},5;{}\n",
            ["1.250,5", "n/a"].get(n as usize).map_or(n.to_string(), ToString::to_string)
        )
    };
    let map = run(
        "a.csv",
        format!("id;weight;price\n{}", (0..90).map(row).collect::<String>()),
        &["browse", "--max-tokens", "300"],
    );
    for part in [
        "90 rows, 3 columns",
        "id · 7777777777777777700 to 7777777777777777789",
        "weight · 0,5 to 89,5",
        "price · 2 to 1.250,5, and 1 other value",
    ] {
        assert!(map.contains(part), "{map}");
    }
}

#[test]
fn jq_answers_for_the_whole_value_or_not_at_all() {
    let jq = |json: &str, filter: &str| run("a.json", json, &["fetch", "--jq", filter]);
    assert_eq!(jq(r#"{"password": 987654321, "list": [1, 2, 3, 4]}"#, "length").lines().last(), Some("2"));
    for damaged in [
        r#"{"a": NaN?, "list": [1, 2, 3, 4]}"#,
        "{a: 1, list: [1, 2, 3, 4]}",
        "  \"list\": [1, 2, 3, 4],\n  \"more\": 1",
    ] {
        assert!(jq(damaged, "length").contains("error(invalid_argument)"), "{damaged}");
    }
    let rows = r#"[{"k": "a\t\"b\"", "n": 1.5, "x": null}]"#;
    assert!(jq(rows, ".[] | [.k, .n, .x] | @csv").contains(&json!("\"a\t\"\"b\"\"\",1.5,").to_string()));
    assert!(jq(rows, ".[] | [.k, .n, .x] | @tsv").contains(&json!("a\\t\"b\"\t1.5\t").to_string()));
    assert!(jq(rows, "INDEX(.n) | keys").contains(r#"["1.5"]"#));
    assert_eq!(jq("[1, 2, 3, 4]", "del(.[0, 2])").lines().last(), Some("[2,4]"));
    assert_eq!(jq(r#"[{"name": "a", "value": false}]"#, "from_entries").lines().last(), Some(r#"{"a":false}"#));
    assert!(jq(rows, r#".[] | [.n, .x, 2] | join("-")"#).contains("1.5--2"));
    assert!(jq(rows, "@csv").contains("cannot hold objects"));
}

#[test]
fn a_chat_reads_as_its_user_saw_it() {
    let item = |text: &str| json!({"type": "response_item", "payload": {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}});
    let rolled_back = json!({"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": 1}});
    let codex = format!(
        "{}\n{rolled_back}\n",
        item("# Context from my IDE setup:\n## Open tabs:\n- a.rs\n## My request for Codex:\nUse a queue")
    );
    assert_eq!(
        view("a.jsonl", codex),
        ["user: Use a queue", "rewind: the user took back the last 1 request above, and what came of that"]
    );

    let turn = |n: u32, role: &str, text: &str| {
        format!(
            "{}\n",
            json!({"type": role, "sessionId": "s", "uuid": n.to_string(), "message": {"role": role, "content": text}})
        )
    };
    let steps: String = (1..300).map(|n| turn(n, "assistant", "One more step is done.")).collect();
    let map = run(
        "a.jsonl",
        turn(0, "user", "<ide_opened_file>a.rs is open</ide_opened_file>Rename the kiln") + &steps,
        &["browse"],
    );
    assert!(map.contains("\n1: user: Rename the kiln\n"), "{map}");

    let text = "It is in \u{e200}entity\u{e202}[\"city\",\"Turku\",0]\u{e201}.\u{e200}cite\u{e202}turn1news4\u{e201}";
    let message = json!({"author": {"role": "assistant"}, "content": {"parts": [text]}});
    let export = json!([{"title": "Where", "current_node": "a", "mapping": {"a": {"message": message}}}]);
    assert_eq!(texts(&run("a.json", export.to_string(), &["grep", "It is"])), ["assistant: It is in Turku."]);
}

#[test]
fn plain_text_is_read_as_it_was_meant() {
    let progress = "fetching 10%\r".repeat(9000);
    assert_eq!(quotes(&run("a.log", progress + "done\nnext\n", &["grep", "next"]))[0].1, 2);
    let turns: String = (0..6)
        .map(|n| format!("{}   {}:00\nThat was point {n}.\n\n", ["Costa, Ines", "van Dam, Tomas"][n % 2], 2 * n))
        .collect();
    let reply = run(
        "a.txt",
        format!("Sync\nApril 2, 2026, 3:00PM\n\n{turns}"),
        &["grep", "point", "--since", "00:04:00", "--until", "00:06:00"],
    );
    assert!(texts(&reply).len() == 2 && reply.contains("van Dam, Tomas 6:00"), "{reply}");
    assert_eq!(
        view("a.txt", encoding_rs::EUC_KR.encode("박지훈: 가마는 내일 오전에 엽니다.\n").0),
        ["박지훈: 가마는 내일 오전에 엽니다."]
    );
    for (key, is_archived) in [("obsoletes", false), ("obsolete", true), ("superseded_by", true)] {
        assert_eq!(
            run("a.md", format!("---\n{key}: b.md\n---\nText\n"), &["fetch"]).contains("archived"),
            is_archived,
            "{key}"
        );
    }
}
