//! A reply ends where its answer does, and whatever matched is shown, counted or reached by `next:`.

use std::collections::BTreeSet;

use serde_json::json;

use crate::asking::chatter;
use crate::support::*;

fn search_in(name: &str, text: impl AsRef<[u8]>, query: &str) -> String {
    let sandbox = Sandbox::new();
    sandbox.write(&format!("docs/{name}"), text);
    sandbox.serve().call("search", json!({"query": query}))
}

#[track_caller]
fn assert_has(reply: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| reply.contains(part)), "{parts:?}: {reply}");
}

#[test]
fn a_question_comes_with_its_answers() {
    let vote = "Ana: Do we sell the trailer?\nBo: Yes.\nCy: No.\nDee: Yes.\nEli: Uh-uh.\nFay: 嗯。\n";
    let reply = search_in("a.txt", chatter(70) + vote + &chatter(70), "Who wants to sell the trailer?");
    assert_has(&reply, &["Bo: Yes.", "Cy: No.", "Dee: Yes.", "Eli: Uh-uh.", "Fay: 嗯。"]);

    let turn = |role: &str, content: &str| format!("{}\n", json!({"role": role, "content": content}));
    let asked = "May I wipe the staging bucket?\n\nIt is large.\nIt is old.\nNobody reads it.\nIt costs money.\nThere is a copy.";
    let chat =
        turn("user", "Tidy up.") + &turn("assistant", asked) + &turn("user", "No.") + &turn("assistant", "Understood.");
    assert_has(&search_in("a.jsonl", chat, "wipe the staging bucket"), &["user: No."]);

    let message = |minute: u8, text: &str| json!({"time": format!("2026-03-02 10:0{minute}"), "text": text});
    let messages = json!([
        message(1, "Lunch was good."),
        message(2, "Which tent should I buy?"),
        message(3, "The Larch Two, I would say.")
    ]);
    assert_has(&search_in("a.json", format!("{messages:#}"), "tent to buy"), &["Larch Two"]);
}

#[test]
fn the_same_words_of_other_people_or_other_days_are_all_shown() {
    let votes: String =
        ["Cy", "Dee", "Eli"].map(|name| format!("{name}: I am opposed to the longer opening hours.\n")).concat();
    assert_has(
        &search_in("a.txt", chatter(70) + &votes + &chatter(70), "Who opposed longer hours?"),
        &["Cy:", "Dee:", "Eli:"],
    );

    let sandbox = Sandbox::new();
    for day in 1..=5 {
        let news = if day % 2 == 1 { "Bo: The freezer alarm went off again.\n" } else { "" };
        sandbox.write(&format!("docs/2026-04-0{day}.txt"), chatter(6) + news + &chatter(4));
    }
    let reply = sandbox.serve().call("search", json!({"query": "When did the freezer alarm go off?"}));
    assert_has(&reply, &["04-01", "04-03", "04-05"]);
}

#[test]
fn an_opening_comes_with_its_list_and_a_heading_with_its_text() {
    let filler: String = (0..60).map(|n| format!("## Part {n}\n\nNothing in part {n} has changed.\n\n")).collect();
    let items: String = ["oars", "pump", "rope", "flare", "chart", "radio"]
        .map(|item| format!("- One {item}, checked that week\n"))
        .concat();
    let text = format!(
        "{filler}## Boats\n\n{}Each launch must carry:\n\n{items}\n## Mooring fees\n\n### Summer\n\nForty a week.\n\n{filler}",
        "Some history. ".repeat(80) + "\n\n"
    );
    assert_has(&search_in("a.md", &text, "What must a launch carry?"), &["One oars", "One radio"]);
    assert_has(&search_in("a.md", &text, "mooring fees"), &["Forty a week."]);
}

#[test]
fn a_small_table_comes_whole_and_a_row_of_a_long_one_with_its_total() {
    let reply = search_in("a.csv", "glaze,jars\ntin,4\nash,9\niron,2\nTotal,15\n", "ash");
    assert_eq!(texts(&reply).len(), 5, "{reply}");
    let rows: String = (0..200).map(|n| format!("| {} | {n} |\n", log_id(n))).collect();
    let reply = search_in(
        "a.md",
        format!("| Item | Cost |\n|---|---|\n{rows}| Cobalt | 7 |\n| Tin | 1 |\n| Total costs | 19908 |\n"),
        "cobalt",
    );
    assert_has(&reply, &["Cost |", "Cobalt", "19908"]);
    assert!(tokens(&reply) < 200, "{reply}");
}

#[test]
fn a_logs_rare_values_are_not_folded_away() {
    let line = |n: usize| {
        let (host, status) = (["db1", "db2"][n % 2], if n == 91 { 418 } else { 202 });
        format!(
            "2026-03-09 14:{:02}:{:02} INFO payment sent to {host} status={status} in {} ms\n",
            n / 60,
            n % 60,
            100 + n
        )
    };
    let reply = search_in("a.log", (0..200).map(line).collect::<String>(), "payment sent");
    assert_has(&reply, &["status=418", "db1", "[1-199] 100 lines like it", "[2-200] 99 lines like it"]);
    assert_eq!(texts(&reply).len(), 3, "{reply}");
}

#[test]
fn a_later_line_on_the_subject_is_shown_and_nothing_false_is_claimed() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/2026-02-03.txt", chatter(4) + "Bo: We agreed to paint the clubhouse door in May.\n");
    sandbox.write("docs/2026-03-03 a.txt", chatter(4) + "Bo: We agreed that Osei will paint the clubhouse door.\n");
    sandbox.write(
        "docs/2026-03-03 b.txt",
        chatter(30) + "Ana: There is no money left for the clubhouse door.\n" + &chatter(30),
    );
    let mut server = sandbox.serve();
    for query in ["Where does the clubhouse door stand?", "Who will paint the clubhouse door?"] {
        assert_has(&server.call("search", json!({"query": query})), &["Osei", "no money"]);
    }
}

#[test]
fn words_that_only_the_raw_file_has_are_pointed_to() {
    let page = r#"<!doctype html><html><body><p>Loading</p><script type="application/json">{"finish": "linseed oil"}</script></body></html>"#;
    assert_has(&search_in("a.html", page, "linseed"), &["no matches", "raw: true", "docs/a.html"]);
}

#[test]
fn a_sheet_whose_rows_end_in_cr_keeps_them_though_a_cell_has_a_line_feed() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/a.csv", "pot,remark\rjug,\rbowl,\"chipped,\nkeep\"\rvase,\r");
    assert_eq!(sandbox.serve().grep("jug|vase").len(), 2);
}

#[test]
fn a_chats_zone_counts_in_a_window() {
    let sandbox = Sandbox::new();
    let turn = |hour: u8| {
        format!(
            "{}\n",
            json!({"role": "user", "content": format!("at {hour}"), "timestamp": format!("2026-03-09T{hour}:10:00-03:00")})
        )
    };
    sandbox.write(
        "docs/a.jsonl",
        [11, 14].map(|hour| turn(hour) + "{\"role\": \"assistant\", \"content\": \"Done.\"}\n").concat(),
    );
    let reply = sandbox
        .serve()
        .call("grep", json!({"pattern": "at ", "since": "2026-03-09T14:00Z", "until": "2026-03-09T14:30Z"}));
    assert_eq!(texts(&reply), ["[2026-03-09 11:10] user: at 11"]);
}

/// Some lines of one kind of document, from few enough words that many repeat.
fn random_document(random: &mut fastrand::Rng, words: &[&str]) -> (&'static str, String) {
    let kind = random.usize(..6);
    let mut lines = Vec::new();
    for n in 0..random.usize(5..120) {
        let said: Vec<&str> = (0..random.usize(1..7)).map(|_| words[random.usize(..words.len())]).collect();
        let said = said.join(" ").repeat(if random.usize(..30) == 0 { 40 } else { 1 });
        let (name, end) = (["Ana", "Bo", "Cy"][random.usize(..3)], ["?", ".", ":"][random.usize(..3)]);
        lines.push(match kind {
            0 => format!("{name}: {said} {end}"),
            1 => format!("[2026-03-{:02} 10:00] {name}: {said} {end}", 1 + n / 9),
            2 => format!("{}{said} {end}", ["## ", "- ", "", "", "| a | "][random.usize(..5)]),
            3 => format!("2026-03-09 14:00:{:02} INFO {} code={}", n % 60, words[random.usize(..4)], random.usize(..9)),
            4 => format!("{n},{said}"),
            _ => format!("{} {said} ():", ["def", "    return", "#"][random.usize(..3)]),
        });
        if random.usize(..8) == 0 {
            lines.push(lines[random.usize(..lines.len())].clone());
        }
    }
    (["txt", "txt", "md", "log", "csv", "py"][kind], lines.join("\n") + "\n")
}

#[test]
fn whatever_matched_is_shown_counted_or_reached() {
    let words =
        ["kiln", "glaze", "wheel", "slip", "the", "yes", "status", "decided", "陶土", "porcelain", "Ines", "okay"];
    let mut random = fastrand::Rng::with_seed(27);
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve();
    for round in 0..60 {
        let mut documents = Vec::new();
        for number in 0..random.usize(1..4) {
            let (extension, text) = random_document(&mut random, &words);
            let text = documents
                .last()
                .filter(|_| random.usize(..4) == 0)
                .map_or(text, |(_, text): &(String, String)| text.clone());
            documents.push((format!("docs/{round}/{}.{extension}", ["Ines", "kiln", "other"][number]), text));
        }
        documents.iter().for_each(|(path, text)| sandbox.write(path, text));
        let asked: Vec<&str> =
            (0..random.usize(1..4)).map(|_| words[[0, 1, 2, 6, 7, 8, 9, 10][random.usize(..8)]]).collect();
        let (query, also) = asked.split_at(random.usize(1..=asked.len()));
        let budget = [None, Some(150), Some(400), Some(3000)][random.usize(..4)];
        let arguments =
            json!({"query": query.join(" "), "also": also, "path": format!("docs/{round}"), "max_tokens": budget});
        let all = server.pages("search", arguments.clone()).join("\n");

        let shown: BTreeSet<(String, u64)> = quotes(&all).into_iter().map(|(path, line, _)| (path, line)).collect();
        for (path, text) in &documents {
            let of_document =
                all.split("## docs/").filter(|part| part.starts_with(path.strip_prefix("docs/").unwrap()));
            let counts = of_document.flat_map(str::lines).filter(|row| row.ends_with("lines like it"));
            let folded: u64 = counts.map(|row| row.split(' ').nth(1).unwrap().parse::<u64>().unwrap() - 1).sum();
            let is_a_copy =
                all.lines().any(|row| row.starts_with("note: some of these lines are also in") && row.contains(path));
            let has_a_word = |line: &str| line.split(' ').any(|word| asked.contains(&word));
            // A heading may stand as the name of the section that its lines are shown in.
            let is_shown =
                |number: u64| shown.contains(&(path.clone(), number)) || all.contains(&format!("\n[{number}-"));
            let lost: Vec<_> =
                (1..).zip(text.lines()).filter(|(number, line)| has_a_word(line) && !is_shown(*number)).collect();
            assert!(is_a_copy || lost.len() as u64 <= folded, "{arguments}: {path} lacks {lost:?}\n{all}");
        }
    }
}

#[test]
fn a_fact_comes_with_its_authors_change_of_it_among_many_later_mentions() {
    let sandbox = Sandbox::new();
    let turn = |role: &str, content: &str| format!("{}\n", json!({"role": role, "content": content}));
    let filler = |from: usize| -> String {
        let pair = |n| {
            turn("user", &format!("Tell me about step {n}.")) + &turn("assistant", &format!("Step {n} takes a while."))
        };
        (from..from + 60).map(pair).collect()
    };
    let mentions: String = ["photos", "prices", "posters", "samples", "crates", "labels"]
        .map(|thing| turn("user", &format!("Do I need {thing} for the stall permit?")) + &turn("assistant", "You may."))
        .concat();
    let stated = turn("user", "The stall permit fee for Hythe market is 40 pounds.") + &turn("assistant", "Noted.");
    let changed = turn("user", "They raised the stall permit fee to 55.") + &turn("assistant", "Noted.");
    sandbox.write("docs/a.jsonl", [stated, filler(0), changed, filler(60), mentions, filler(120)].concat());
    let reply = sandbox.serve().call("search", json!({"query": "stall permit fee Hythe market"}));
    assert!(reply.contains("40 pounds") && reply.contains("to 55"), "{reply}");
}
