//! Where a subject stands now, and how it got there.

use serde_json::json;

use crate::support::*;

/// Talk on other things, so that no document is small enough to be taken in at a glance.
fn small_talk(names: [&str; 2], seed: usize) -> String {
    let things = ["printer", "parking", "invoices", "hiring", "laptops", "training", "badges"];
    let turn = |n: usize| {
        format!(
            "{}: There is little to report on the {} this time, as far as I know.\n",
            names[n % 2],
            things[(n + seed) % 7]
        )
    };
    (0..40).map(turn).collect()
}

fn meetings(sandbox: &Sandbox, meetings: &[(&str, &str)]) {
    for (seed, (name, said)) in meetings.iter().enumerate() {
        let filler = if said.is_ascii() {
            small_talk(["Ines", "Tomas"], seed)
        } else {
            "王芳：这周别的事情都还顺利。\n李伟：我这边也没有新的消息。\n".repeat(20)
        };
        sandbox.write(&format!("docs/{name}"), format!("{filler}{said}{filler}"));
    }
}

#[track_caller]
fn assert_in_order(reply: &str, parts: &[&str]) {
    let places: Vec<usize> =
        parts.iter().map(|part| reply.find(part).unwrap_or_else(|| panic!("no {part}: {reply}"))).collect();
    assert!(places.is_sorted(), "{parts:?}: {reply}");
}

fn catering() -> Sandbox {
    let sandbox = Sandbox::new();
    meetings(
        &sandbox,
        &[
            (
                "2025-03-04.txt",
                "Ines: We need a caterer for the summer party.\nTomas: Which caterer do you have in mind?\nInes: I will ask three caterers for a price.\n",
            ),
            (
                "2025-03-11.txt",
                "Ines: The cheapest caterer was also the best, by a long way.\nTomas: Then we decided that the caterer is Brandt.\n",
            ),
            ("2025-03-18.txt", "Tomas: We will move the standup to Friday instead.\n"),
            ("2025-04-08.txt", "Tomas: Brandt pulled out, so Osei will do the cooking.\n"),
            ("2025-05-06.txt", "Ines: Osei doubled the price. We are switching to Lindqvist.\n"),
        ],
    );
    sandbox
}

#[test]
fn the_present_leads_with_a_reversal_that_came_weeks_later_in_other_words() {
    let sandbox = catering();
    let mut server = sandbox.serve();
    for query in ["Who is the caterer now?", "What did we decide about the caterer?", "current status of the caterer"] {
        let reply = server.call("search", json!({"query": query}));
        assert_in_order(
            &reply,
            &["2025-05-06", "Lindqvist", "2025-04-08", "Osei will do", "2025-03-11", "caterer is Brandt"],
        );
        assert!(!reply.contains("standup") && tokens(&reply) < 400, "{reply}");
    }
}

#[test]
fn a_reversal_in_chinese_leads_too() {
    let sandbox = Sandbox::new();
    meetings(
        &sandbox,
        &[
            ("2025年3月4日.txt", "王芳：包装供应商的事今天得有个说法。\n李伟：那就决定了，包装供应商用宏达。\n"),
            ("2025年3月25日.txt", "王芳：周会改到周五上午。\n"),
            ("2025年4月15日.txt", "李伟：宏达连着两次交不了货，我们改用利丰。\n"),
        ],
    );
    let reply = sandbox.serve().call("search", json!({"query": "包装供应商现在是哪家？"}));
    assert_in_order(&reply, &["2025-04-15", "改用利丰", "2025-03-04", "用宏达"]);
    assert!(!reply.contains("周会"), "{reply}");
}

#[test]
fn a_chat_over_months_and_an_agents_histories_have_a_course() {
    let sandbox = Sandbox::new();
    let said = [
        ("13/01/2026", "Let's use Postgres for the order database."),
        ("02/02/2026", "Lunch is at noon today."),
        ("17/03/2026", "We dropped Postgres, orders live in SQLite from now on."),
    ];
    let chat: String = said
        .iter()
        .map(|(day, text)| format!("{day}, 09:02 - Ines: {text}\n{day}, 09:05 - Tomas: That is fine by me.\n"))
        .collect();
    sandbox.write("docs/chat/team.txt", chat);
    for (place, (day, text)) in said.iter().enumerate() {
        let time = format!("{}T09:02:00Z", day.rsplit('/').collect::<Vec<_>>().join("-"));
        let turns = [
            json!({"role": "user", "timestamp": time, "content": text}),
            json!({"role": "assistant", "timestamp": time, "content": "Understood."}),
        ];
        sandbox.write(
            &format!("docs/agent/{}.jsonl", log_id(place as u64)),
            turns.map(|turn| format!("{turn}\n")).concat(),
        );
    }
    let mut server = sandbox.serve();
    for path in ["docs/chat", "docs/agent"] {
        let reply = server.call("search", json!({"query": "What is the current order database?", "path": path}));
        assert!(reply.contains("SQLite") && reply.contains("use Postgres"), "{reply}");
        let reply = server.call("search", json!({"query": "order database", "path": path, "order": "newest"}));
        assert_in_order(&reply, &["2026-03-17", "SQLite", "2026-01-13", "use Postgres"]);
    }
}

fn item(title: &str, debate: &str, outcome: &str) -> String {
    format!("## {title}\n\n{}{outcome}\n\n", format!("{debate}\n\n").repeat(40))
}

/// A year of a club's minutes, in which the roof is an item in odd months and a passing mention in the others.
fn minutes() -> Sandbox {
    let sandbox = Sandbox::new();
    for month in 1..=12 {
        let ending = match month % 3 {
            0 => format!("### Decision\n\n- Spend {month}00 on it."),
            1 => format!("**Resolved:** Spend {month}00 on it."),
            _ => format!("In the end the members agreed to spend {month}00 on it."),
        };
        let roof = match month {
            11 => item("Keeping the rain out", "The boathouse roof was talked over at some length again.", &ending),
            _ => item(
                "Boathouse roof repairs",
                "Several members spoke of the cost, and of who would do the work.",
                &ending,
            ),
        };
        let other = item(
            "Regatta",
            "The course and the prizes were talked over at some length.",
            "Someone asked about the boathouse roof.\n\n### Decision\n\n- Hold it.",
        );
        let other = other.replacen(
            "\n\n### Decision",
            &format!("\n\n{}### Decision", "More was said on the prizes, and on the date.\n\n".repeat(12)),
            1,
        );
        sandbox.write(
            &format!("docs/2025-{month:02}/05.md"),
            format!("# Committee\n\n{}{other}", if month % 2 == 1 { &roof } else { "" }),
        );
    }
    sandbox
}

#[test]
fn a_course_has_each_occasion_once_with_its_outcome_and_pages_in_order() {
    let sandbox = minutes();
    let mut server = sandbox.serve();
    let mut wanted: Vec<String> = (1..=12).step_by(2).map(|month| format!("pend {month}00 on it")).collect();
    for order in ["oldest", "newest"] {
        for budget in [None, Some(150)] {
            let pages =
                server.pages("search", json!({"query": "boathouse roof", "order": order, "max_tokens": budget}));
            let all = pages.join("\n");
            assert_in_order(&all, &wanted.iter().map(String::as_str).collect::<Vec<_>>());
            assert!(all.matches("## docs/").count() <= 7 && all.matches("Regatta").count() <= 1, "{all}");
            assert!(
                all.contains("Regatta · only mentioned\n85: Someone asked")
                    || all.contains("mentioned later: docs/2025-12/05.md:85"),
                "{all}"
            );
            assert!(pages.iter().all(|page| tokens(page) <= budget.unwrap_or(700) * 11 / 10), "{all}");
        }
        wanted.reverse();
    }
    let summer = server
        .call("search", json!({"query": "boathouse roof", "order": "newest", "since": "2025-06", "until": "2025-08"}));
    assert!(summer.contains("Spend 700") && summer.matches("Spend").count() == 1, "{summer}");
    let present = server.call("search", json!({"query": "Where does the boathouse roof stand?"}));
    assert_in_order(&present, &["2025-11-05", "Keeping the rain out", "spend 1100", "Spend 900"]);
    server.fails("search", json!({"query": "roof", "order": "best"}), "invalid_argument", "oldest or newest");
    assert!(server.call("search", json!({"query": "submarine", "order": "newest"})).starts_with("no matches"));
}

#[test]
fn also_gives_a_subjects_other_name() {
    let sandbox = Sandbox::new();
    let debate = "Several members spoke of the cost, and of who would do the work.";
    let other = item("Regatta", debate, "Outcome: hold it.");
    sandbox.write("docs/2024-02-01.md", item("Project Heron", debate, "Outcome: start a trial.") + &other);
    sandbox.write(
        "docs/2025-02-01.md",
        item("Night ferry (formerly Project Heron)", debate, "Outcome: run it daily.") + &other,
    );
    let mut server = sandbox.serve();
    for (query, also) in [("night ferry", vec!["Project Heron"]), ("Heron", vec![])] {
        assert_in_order(
            &server.call("search", json!({"query": query, "also": also, "order": "oldest"})),
            &["start a trial", "run it daily"],
        );
    }
}

#[test]
fn a_running_file_is_dated_by_its_headings() {
    let sandbox = Sandbox::new();
    let days = [
        ("2025-06-10", "The launch is postponed to October."),
        ("2025-05-02", "Bought a kettle."),
        ("2025-03-05", "We agreed that the launch date is 1 July."),
    ];
    sandbox.write(
        "docs/journal.md",
        days.map(|(day, text)| format!("## {day}\n\n- Watered the plants.\n- {text}\n\n")).concat(),
    );
    let reply = sandbox.serve().call("search", json!({"query": "latest launch date"}));
    assert_in_order(&reply, &["2025-06-10", "October", "2025-03-05", "1 July"]);
    assert!(!reply.contains("kettle"), "{reply}");
}

#[test]
fn a_copy_with_no_date_does_not_pass_for_the_latest() {
    let sandbox = catering();
    sandbox.write("docs/old-notes.md", "# Notes\n\nWe agreed on a caterer from the village.\n");
    let mut server = sandbox.serve();
    let present = server.call("search", json!({"query": "Who is the caterer now?"}));
    assert_in_order(&present, &["Lindqvist", "village"]);
    let all = server.call("search", json!({"query": "caterer", "order": "newest"}));
    assert!(all.contains("note: dated by modification time: docs/old-notes.md"), "{all}");
}

#[test]
fn current_is_an_ordinary_word_in_a_manual() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/a.md", "# Shell\n\nPrint the current directory with pwd.\n");
    sandbox.write("docs/b.md", "# Files\n\nA directory is moved to the bin with rm.\n");
    sandbox.set_modified("docs/a.md", "2020-01-01T12:00Z");
    let reply = sandbox.serve().call("search", json!({"query": "current directory"}));
    assert!(texts(&reply).iter().find(|text| text.contains("directory")).unwrap().contains("pwd"), "{reply}");
}

#[test]
fn a_record_is_shown_with_its_status_and_a_row_of_decisions_counts() {
    let sandbox = Sandbox::new();
    let record = |title: &str, status: &str, text: &str| {
        format!("# {title}\n\n## Status\n\n{status}\n\n## Decision\n\n{text}\n")
    };
    sandbox.write("docs/2025-01-10-a.md", record("Job queue", "Accepted", "Use one table."));
    sandbox.write("docs/2025-06-10-b.md", record("Replace the job queue", "Rejected", "Use a broker."));
    sandbox.write("docs/2025-02-01.md", "# Board\n\nWe agreed to patch the roof.\n");
    sandbox.write("docs/2025-09-01.md", "# Board\n\n| Item | Decision |\n|---|---|\n| Roof | All new tiles |\n");
    let mut server = sandbox.serve();
    assert_in_order(
        &server.call("search", json!({"query": "current job queue"})),
        &["Rejected", "a broker", "Accepted", "one table"],
    );
    assert_in_order(&server.call("search", json!({"query": "latest on the roof"})), &["new tiles", "patch the roof"]);
    assert!(server.call("search", json!({"query": "What was decided in February 2025?"})).contains("patch the roof"));
}

#[test]
fn a_change_in_unknown_words_is_still_shown_as_a_later_mention() {
    let sandbox = Sandbox::new();
    meetings(
        &sandbox,
        &[
            ("2025-03-11.txt", "Tomas: We agreed that the caterer is Brandt.\n"),
            ("2025-04-08.txt", "Ines: Brandt has had its day, I fear.\n"),
        ],
    );
    assert_in_order(
        &sandbox.serve().call("search", json!({"query": "caterer", "order": "oldest"})),
        &["is Brandt", "in other words", "had its day"],
    );
}

#[test]
fn the_words_of_a_name_apart_are_another_subject() {
    let sandbox = Sandbox::new();
    let debate = "Several members spoke of the cost, and of who would do the work.";
    for (month, title) in [(1, "Boat store"), (2, "Boat store again"), (3, "Store the oars by the boat")] {
        sandbox.write(
            &format!("docs/2025-0{month}-01.md"),
            item(title, debate, "Outcome: yes.") + &item("Regatta", debate, "Outcome: no."),
        );
    }
    let reply = sandbox.serve().call("search", json!({"query": "boat store", "order": "newest"}));
    assert!(heading(&reply) == "docs/2025-02-01.md" && !reply.contains("oars"), "{reply}");
}

#[test]
fn an_archived_document_is_no_part_of_the_present() {
    let sandbox = Sandbox::new();
    let minutes = |roof: &str| format!("# Board\n\n## Boathouse roof\n\nDecision: use {roof}.\n");
    sandbox.write("docs/2025-01-05.md", minutes("slate"));
    sandbox.write("docs/2025-02-05.md", format!("---\nstatus: deprecated\n---\n{}", minutes("thatch")));
    let reply = sandbox.serve().call("search", json!({"query": "boathouse roof", "order": "newest"}));
    assert!(reply.contains("slate") && !reply.contains("thatch"), "{reply}");
}
