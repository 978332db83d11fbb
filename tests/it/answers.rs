//! A reply is as long as its answer, says what it didn't find, and makes the next call obvious.

use std::path::PathBuf;

use serde_json::json;

use crate::measure::{Question, mean};
use crate::support::*;

/// Turns that have nothing to do with any question.
fn chatter(turns: usize) -> String {
    (0..turns)
        .map(|n| format!("{}: Entry {n} of the agenda needs no further comment.\n", ["Ana", "Bo"][n % 2]))
        .collect()
}

fn search(sandbox: &Sandbox, query: &str) -> String {
    sandbox.serve().call("search", json!({"query": query}))
}

fn notes(reply: &str) -> Vec<&str> {
    reply.lines().filter_map(|row| row.strip_prefix("note: ")).collect()
}

fn map_rows(reply: &str) -> Vec<&str> {
    reply.lines().filter(|row| row.starts_with('[')).collect()
}

/// The set is model-labelled. A question about a meeting is asked of that meeting, and the others of everything.
#[test]
fn quality_and_cost_keep_above_their_floor() {
    let set = PathBuf::from(fixture("quality"));
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve_with(&["--root", &fixture("quality/docs")]);
    let questions = Question::read_all(&set).unwrap();
    for (folder, least_found, most_tokens) in [("meetings", 0.75, 400.0), ("chats", 0.8, 220.0), ("notes", 0.8, 150.0)]
    {
        let mut found = Vec::new();
        let mut spent = Vec::new();
        for question in questions.iter().filter(|question| question.doc.starts_with(folder)) {
            let text = std::fs::read_to_string(set.join(question.path())).unwrap();
            let lines: Vec<&str> = text.lines().collect();
            let scope = if folder == "meetings" { question.path() } else { "docs".into() };
            let reply = server.call("search", json!({"query": question.query, "path": scope}));
            found.push(question.share_quoted(&reply, &lines, &question.telling_evidence(&lines)));
            spent.push(tokens(&reply) as f64);
        }
        assert!(mean(&found) >= least_found, "{folder}: {found:.2?}");
        assert!(mean(&spent) <= most_tokens, "{folder}: {spent:?}");
    }
}

#[test]
fn a_reversal_comes_before_padding_and_a_fact_gets_few_lines() {
    let sandbox = Sandbox::new();
    let turns =
        ["Ana: It is settled, the venue is the boathouse.\n", "Bo: Scrap that, the venue will be the old mill.\n"];
    sandbox.write("docs/a.txt", turns.map(|turn| chatter(250) + turn).concat() + &chatter(250));
    let mut server = sandbox.serve();
    for budget in [json!(null), json!(150), json!(1000)] {
        let reply =
            server.call("search", json!({"query": "What did we settle on as the venue?", "max_tokens": budget}));
        assert!(reply.contains("boathouse") && reply.contains("old mill"), "{reply}");
        assert!(!budget.is_null() || tokens(&reply) < 250, "{reply}");
        assert!(!budget.is_null() || !reply.contains("no further comment"), "{reply}");
    }
}

#[test]
fn a_question_that_names_the_wrong_speaker_is_still_answered() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/a.txt", chatter(80) + "Ana: The kiln is in the yard.\n" + &chatter(80));
    let reply = search(&sandbox, "Where did Bo put the kiln?");
    assert!(reply.contains("81: Ana: The kiln is in the yard.") && tokens(&reply) < 100, "{reply}");
}

#[test]
fn a_last_word_with_half_the_subject_is_shown_however_little_room_there_is() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve_with(&["--root", &fixture("demo/meetings")]);
    for (query, budget) in
        [("how much is the marketing budget", None), ("what did we decide about the marketing budget", Some(150))]
    {
        let reply = server.call("search", json!({"query": query, "max_tokens": budget}));
        assert!(reply.contains("the budget is cut to eight hundred thousand"), "{reply}");
    }
}

#[test]
fn words_that_are_missing_or_read_as_others_are_named() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/a.txt", chatter(200) + "Bo: Helena signed the invoice for the scaffolding.\n" + &chatter(200));
    let reply = search(&sandbox, "Helana");
    assert_eq!(notes(&reply), [r#"no "Helana" in scope; read as "Helena""#]);
    let reply = search(&sandbox, "Is the submarine on the agenda?");
    assert_eq!(notes(&reply), [r#"nowhere in scope: "submarine"; these lines match only other words"#]);
    assert!(tokens(&reply) < 250, "{reply}");
    assert_eq!(notes(&search(&sandbox, "Who signed the invoice?")), [""; 0]);

    sandbox.write("docs/b.txt", "王：仓库的租金下个月到期。\n李：我去跟房东谈。\n王：好，尽快。\n");
    assert!(notes(&search(&sandbox, "仓库的潜水艇"))[0].starts_with(r#"nowhere in scope: "潜水艇""#));
}

#[test]
fn sounds_and_repeated_dates_are_left_out() {
    let sandbox = Sandbox::new();
    let turns = [
        "Ana: The ferry timetable changes in, um, in October.",
        "Bo: Mm-hmm.",
        "Ana: {vocalsound}",
        "Bo: Will the ferry still run on Sundays?",
        "Ana: No.",
        "Bo: Then the ferry is no use to the weekend staff.",
    ];
    sandbox.write("docs/a.txt", turns.map(|turn| format!("[2026-05-04 10:00] {turn}\n")).concat());
    let reply = search(&sandbox, "ferry");
    assert_eq!(quotes(&reply).iter().map(|quote| quote.1).collect::<Vec<_>>(), [1, 4, 5, 6], "{reply}");
    assert!(reply.matches("2026-05-04").count() == 1 && !reply.contains("um,"), "{reply}");
    let whole = sandbox.serve().call("fetch", json!({"path": "a.txt"}));
    assert!(whole.matches("[2026-05-04 10:00]").count() == 6 && whole.contains("um,"), "{whole}");
}

#[test]
fn turns_that_forks_copied_are_shown_once() {
    let sandbox = Sandbox::new();
    let write = |name: &str, day: u8, turns: &[&str]| {
        let record = |(place, text): (usize, &&str)| {
            let role = ["user", "assistant"][place % 2];
            let time = format!("2026-04-{day:02}T08:0{place}:00Z");
            let message = json!({"role": role, "content": text});
            format!(
                "{}\n",
                json!({"type": role, "parentUuid": null, "uuid": text, "timestamp": time, "message": message})
            )
        };
        sandbox.write(&format!("docs/{name}.jsonl"), turns.iter().enumerate().map(record).collect::<String>());
    };
    for n in 0..8 {
        let own = format!("Next, rename widget {n}.");
        write(
            &format!("fork{n}"),
            1,
            &["How long is the cache lifetime?", "The cache lifetime is ten minutes for now.", &own],
        );
    }
    write("later", 2, &["Stale prices were reported, so cut the cache lifetime to thirty seconds."]);
    let reply = search(&sandbox, "cache lifetime");
    assert!(reply.matches("ten minutes").count() == 1 && reply.contains("thirty seconds"), "{reply}");
    assert!(reply.matches("## docs/fork").count() == 1, "{reply}");
    assert_eq!(notes(&reply), ["some of these lines are also in docs/fork1.jsonl, docs/fork2.jsonl and 5 more"]);
}

fn minutes() -> String {
    let remarks: String =
        (0..90).map(|n| format!("{}: Remark {n} is about the wording.\n\n", ["AB", "CD"][n % 2])).collect();
    let item = |(title, outcome)| format!("## {title}\n\n{remarks}### Outcome\n\n{outcome}\n\n");
    format!("# Council\n\n{}", [("Bicycle racks", "Adopted."), ("Night buses", "Postponed.")].map(item).concat())
}

#[test]
fn headings_make_the_map_and_name_a_hit() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/a.md", minutes());
    let map = sandbox.serve().call("browse", json!({"path": "a.md"}));
    assert!(map_rows(&map).iter().any(|row| row.starts_with("[189-") && row.contains("Night buses")), "{map}");
    assert!(tokens(&map) < 200, "{map}");
    let reply = search(&sandbox, "postponed");
    assert!(reply.contains("\n[371-374] Night buses › Outcome\n373: Postponed."), "{reply}");
}

#[test]
fn code_is_mapped_by_its_definitions_and_a_diff_by_its_files() {
    let sandbox = Sandbox::new();
    let forms = [
        ("py", "def NAME(x):\n", ""),
        ("rs", "pub fn NAME(x: u8) {\n", "}\n"),
        ("go", "func NAME(x int) {\n", "}\n"),
        ("ts", "export function NAME(x: number) {\n", "}\n"),
        ("c", "static int NAME(int x) {\n", "}\n"),
        ("rb", "def NAME(x)\n", "end\n"),
    ];
    for (extension, opening, closing) in forms {
        let definition = |n| opening.replace("NAME", &format!("step_{n}")) + &"    x = work(x);\n".repeat(50) + closing;
        sandbox.write(&format!("docs/a.{extension}"), (0..12).map(definition).collect::<String>());
        let map = sandbox.serve().call("browse", json!({"path": format!("a.{extension}")}));
        let rows = map_rows(&map);
        assert!(rows.len() == 12 && (0..12).all(|n| rows[n].contains(&format!("step_{n}"))), "{map}");
    }
    let hunk = |start: usize| format!("@@ -{start},0 +{start},150 @@\n{}", "+an added line of text\n".repeat(150));
    let file = |name| format!("diff --git a/{name} b/{name}\n--- a/{name}\n+++ b/{name}\n{}{}", hunk(1), hunk(700));
    sandbox.write("docs/a.diff", ["left.txt", "right.txt"].map(file).concat());
    let map = sandbox.serve().call("browse", json!({"path": "a.diff"}));
    assert!(map.contains("left.txt") && map.contains("right.txt") && map.matches("700").count() == 2, "{map}");
}

#[test]
fn a_topic_is_named_in_words_that_were_said() {
    let sandbox = Sandbox::new();
    let path = fixture("quality/docs/meetings/bakery.txt");
    let said = std::fs::read_to_string(&path).unwrap();
    let map = sandbox.run(&["browse", &path, "--max-tokens", "400"]).stdout;
    assert!(map_rows(&map).len() >= 3 && texts(&map).len() >= 3, "{map}");
    for row in map_rows(&map) {
        assert!(row.split_once(" · ").unwrap().1.split(", ").all(|phrase| said.contains(phrase)), "{row}");
    }
}

#[test]
fn a_date_on_the_first_turn_changes_nothing() {
    let sandbox = Sandbox::new();
    let meeting = std::fs::read_to_string(fixture("quality/docs/meetings/bakery.txt")).unwrap();
    // Both openings have one length, so that nothing else differs.
    let chosen = ["Owner: Good morning to you.", "[2026-03-09 10:00] Owner: Hi."].map(|opening| {
        sandbox.write("docs/a.txt", format!("{opening:<30}\n{meeting}"));
        quotes(&search(&sandbox, "late deliveries")).iter().map(|quote| quote.1).collect::<Vec<_>>()
    });
    assert!(chosen[0].len() >= 3 && chosen[0] == chosen[1], "{chosen:?}");
}

#[test]
fn a_document_is_found_by_its_name_or_title_with_or_without_an_index() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/Greenhouse.md", "Water the seedlings on Fridays.\n");
    sandbox.write("docs/0042.md", "---\ntitle: Chimney\n---\nSweep it before winter.\n");
    sandbox.write("docs/Shopping.md", "Buy string.\n");
    for filler in [0, 30_000] {
        sandbox.write("docs/a.log", log_lines(0..filler));
        for _ in ["scanned", "indexed"] {
            for (query, path) in [("greenhouse", "docs/Greenhouse.md"), ("chimney", "docs/0042.md")] {
                let reply = sandbox.run(&["search", query, "--root", "docs"]).stdout;
                assert!(heading(&reply) == path && !reply.contains("Shopping"), "{reply}");
            }
            sandbox.index();
        }
    }
}

#[test]
fn speakers_of_several_words_and_question_words_are_not_the_subject() {
    let sandbox = Sandbox::new();
    let turns = [
        "Sales Lead: The sales lead list is in the sales folder, with each lead in its row.\n",
        "Site Manager: The ladders are too short for the new roof, I am afraid.\n",
        "Sales Lead: The ladders could be hired by the week from the yard.\n",
    ];
    sandbox.write("docs/a.txt", turns.map(|turn| chatter(100) + turn).concat());
    let reply = sandbox.run(&["search", "What did the Sales Lead say about the ladders?", "docs", "--explain"]).stdout;
    assert!(reply.contains("hired by the week") && notes(&reply)[0].contains("a.txt:303: "), "{reply}");

    let asides = "李：什么？这是怎么回事，为什么会这样？\n王：没什么，随便问问而已。\n".repeat(30);
    sandbox.write("docs/b.txt", format!("{asides}王：押金在退房后七天内退还。\n{asides}"));
    let reply = sandbox.serve().call("search", json!({"query": "押金是怎么回事，什么时候退", "max_tokens": 100}));
    assert!(reply.contains("七天内退还"), "{reply}");
}

#[test]
fn a_path_takes_several_ranges_and_browse_takes_a_glob() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/a.txt", (1..=900).map(|n| format!("row {n}\n")).collect::<String>());
    sandbox.write("docs/old/b.txt", "other\n");
    sandbox.write("docs/c.md", minutes());
    let mut server = sandbox.serve();
    let numbers = |reply: &str| quotes(reply).iter().map(|quote| quote.1).collect::<Vec<_>>();
    assert_eq!(numbers(&server.call("fetch", json!({"path": "a.txt:7-8,2,8-9,899-"}))), [2, 7, 8, 9, 899, 900]);
    assert_eq!(numbers(&server.call("grep", json!({"pattern": "0$", "path": "a.txt:5-15,25-35"}))), [10, 30]);
    let pages = server.pages("fetch", json!({"path": "a.txt:1-40,801-840", "max_tokens": 100}));
    assert_eq!(numbers(&pages.join("\n")), (1..=40).chain(801..=840).collect::<Vec<_>>());

    let mut listed = entries(&server.call("browse", json!({"path": "**/*.txt"})));
    listed.sort();
    assert_eq!(listed, ["docs/a.txt", "docs/old/b.txt"]);
    assert!(server.call("browse", json!({"path": "docs/*.md"})).contains("Night buses"));
}
