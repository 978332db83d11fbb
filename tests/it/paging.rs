//! Budgets, and that following `next:` gives everything once.

use std::cell::RefCell;

use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use crate::support::*;

fn lines() -> impl Strategy<Value = Vec<String>> {
    let piece = prop::sample::select(vec!["ab", " ", "漢字", "🙂", "é", "needle", " word", "12345", ", ", "\t"]);
    let line = prop_oneof![6 => prop::collection::vec(piece.clone(), 0..12), 1 => prop::collection::vec(piece, 0..500)];
    prop::collection::vec(line.prop_map(|pieces| pieces.concat()), 1..60)
}

fn budgets() -> impl Strategy<Value = usize> {
    prop_oneof![100..160usize, 100..2000usize]
}

#[track_caller]
fn assert_within(pages: &[String], budget: usize) {
    for page in pages {
        assert!(tokens(page) * 10 <= budget * 11, "{} tokens for a budget of {budget}: {page}", tokens(page));
        assert!(!page.contains('\u{fffd}'), "{page}");
    }
}

/// Runs `check` on one server, with two random files and a random budget.
fn for_any_files(check: impl Fn(&mut Server, &[Vec<String>; 2], usize)) {
    let sandbox = Sandbox::new();
    let server = RefCell::new(sandbox.serve());
    let result = TestRunner::new(seeded(48)).run(&([lines(), lines()], budgets()), |(files, budget)| {
        for (name, lines) in ["a", "b"].iter().zip(&files) {
            sandbox.write(&format!("docs/{name}"), lines.join("\n") + "\n");
        }
        check(&mut server.borrow_mut(), &files, budget);
        Ok(())
    });
    result.unwrap();
}

#[test]
fn fetched_pages_rejoin_to_the_document() {
    for_any_files(|server, [lines, _], budget| {
        let pages = server.pages("fetch", json!({"path": "a", "max_tokens": budget}));
        assert_within(&pages, budget);
        let mut joined = vec![String::new(); lines.len()];
        let mut last = 0;
        for (_, number, text) in quotes(&pages.join("\n")) {
            assert_eq!(number, if text.starts_with('…') { last } else { last + 1 });
            joined[number as usize - 1].push_str(text.trim_matches('…'));
            last = number;
        }
        assert_eq!((&joined, last as usize), (lines, lines.len()));
    });
}

#[test]
fn grep_pages_give_each_match_once_and_no_line_twice() {
    let context_row = regex::Regex::new(r"(?m)^(\d+)- ").unwrap();
    for_any_files(|server, files, budget| {
        let mut expected = Vec::new();
        for (path, lines) in ["docs/a", "docs/b"].iter().zip(files) {
            expected.extend(
                (1..)
                    .zip(lines)
                    .filter(|(_, line)| line.contains("needle"))
                    .map(|(number, _)| (path.to_string(), number)),
            );
        }
        for context in [0, 2] {
            let pages = server.pages("grep", json!({"pattern": "needle", "context": context, "max_tokens": budget}));
            assert_within(&pages, budget);
            let found = quotes(&pages.join("\n"));
            assert!(found.iter().all(|(.., text)| text.contains("needle")));
            assert_eq!(found.into_iter().map(|(path, number, _)| (path, number)).collect::<Vec<_>>(), expected);
            let with_context = context_row.replace_all(&pages.join("\n"), "$1: ").into_owned();
            assert!(quotes(&with_context).is_sorted_by(|a, b| (&a.0, a.1) < (&b.0, b.1)));
        }
    });
}

#[test]
fn search_pages_reach_every_match_and_repeat_nothing() {
    for_any_files(|server, [lines, _], budget| {
        let pages = server.pages("search", json!({"query": "word", "path": "a", "max_tokens": budget}));
        assert_within(&pages, budget);
        let found = quotes(&pages.join("\n"));
        for (number, line) in (1..).zip(lines) {
            let pieces: Vec<&str> =
                found.iter().filter(|quote| quote.1 == number).flat_map(|quote| quote.2.split('…')).collect();
            assert!(pieces.iter().all(|piece| line.contains(piece)) && pieces.concat().len() <= line.len());
            assert!(!pieces.is_empty() || !line.contains(" word "));
        }
    });
}

#[test]
fn a_map_covers_its_document_once_and_steps_reach_the_end() {
    for_any_files(|server, [lines, _], budget| {
        let map = server.pages("browse", json!({"path": "a", "max_tokens": budget}));
        assert_within(&map, budget);
        let ranges = regex::Regex::new(r"(?m)^\[(\d+)-(\d+)\]").unwrap();
        let mut covered: Vec<u64> =
            ranges.captures_iter(&map[0]).flat_map(|row| row[1].parse().unwrap()..=row[2].parse().unwrap()).collect();
        if covered.is_empty() {
            assert_eq!(texts(&map[0]), *lines);
            covered = quotes(&map[0]).iter().map(|quote| quote.1).collect();
        }
        assert_eq!((map.len(), covered), (1, (1..=lines.len() as u64).collect()));

        let steps = server.pages("browse", json!({"path": "a", "step": 3, "max_tokens": budget}));
        assert_within(&steps, budget);
        assert!(quotes(&steps.join("\n")).iter().map(|quote| quote.1).eq((1..=lines.len() as u64).step_by(3)));
    });
}

#[test]
fn every_tool_keeps_to_its_budget_on_the_worst_input() {
    let sandbox = Sandbox::new();
    let wide = "internationalization responsibilities 漢字🙂 ".repeat(300);
    for n in 0..120 {
        sandbox.write(&format!("docs/a rather long file name, number {n}.txt"), format!("key{n} {wide}\n").repeat(3));
        sandbox.write(&format!("skills/skill-{n}/SKILL.md"), format!("---\ndescription: {wide}\n---\n{wide}\nend\n"));
    }
    sandbox.write("docs/long.txt", "internationalization responsibilities telecommunications\n".repeat(600));
    sandbox.write(
        "big.json",
        Value::from_iter((0..120).map(|n| json!({"name": format!("tool_{n}"), "description": wide}))).to_string(),
    );
    let mut server = sandbox.serve_with(&["--root", "docs", "--skills", "skills", "--tools", "big.json"]);
    let calls = [
        ("browse", json!({"path": "docs"}), Some(121)),
        ("browse", json!({"path": "tools/big"}), Some(120)),
        ("browse", json!({"path": "docs/long.txt"}), None),
        ("fetch", json!({"path": "docs/long.txt"}), None),
        ("glob", json!({"pattern": "*.txt"}), Some(121)),
        ("grep", json!({"pattern": "nation"}), None),
        ("grep", json!({"pattern": r"(key\d+)", "count": true}), Some(120)),
        ("search", json!({"query": "responsibilities"}), None),
        ("skill_index", json!({}), Some(120)),
        ("skill_index", json!({"query": "漢字"}), None),
        ("tool_manual", json!({"name": "big"}), Some(120)),
        ("tool_manual", json!({"query": "漢字"}), None),
    ];
    for (tool, mut arguments, listed) in calls {
        let reply = server.call(tool, arguments.clone());
        assert!(reply.len() < 8000);
        assert_within(&[reply], 1500);
        arguments["max_tokens"] = 100.into();
        assert_within(&[server.call(tool, arguments.clone())], 100);
        if let Some(count) = listed {
            arguments["max_tokens"] = 1200.into();
            let names = entries(&server.pages(tool, arguments).join("\n"));
            assert_eq!(
                (names.len(), names.iter().collect::<std::collections::BTreeSet<_>>().len()),
                (count, count),
                "{tool}"
            );
        }
    }
    let whole = server.call("skill_index", json!({"name": "skill-7"}));
    let pages = server.pages("skill_index", json!({"name": "skill-7", "max_tokens": 500}));
    assert_within(&pages, 500);
    let body = |page: &String| {
        page.lines().skip(1).filter(|line| !line.starts_with("next: ")).collect::<String>().replace('…', "")
    };
    assert_eq!(pages.iter().map(body).collect::<String>(), body(&whole));
}

#[test]
fn a_call_at_its_time_limit_returns_what_it_has_and_goes_on() {
    let sandbox = Sandbox::new();
    sandbox.write("own/config.toml", "time_limit_seconds = 0");
    sandbox.write("docs/a.log", log_lines(0..50_000));
    let message =
        |n| format!("{}\n", json!({"role": "user", "content": format!("{} {}", log_id(n), "padding ".repeat(20))}));
    sandbox.write("docs/b.jsonl", (0..15_000).map(message).collect::<String>());
    let pattern = [7, 14_900, 49_999].map(log_id).join("|");
    let mut found = Vec::new();
    let mut arguments = json!({"pattern": pattern}).to_string();
    // From the command line nothing indexes in the background, so every call has to scan.
    for page in 0.. {
        let reply = sandbox.run(&["grep", "--root", "docs", "--args", &arguments]).stdout;
        found.extend(quotes(&reply).into_iter().map(|(path, number, _)| format!("{path}:{number}")));
        let Some((_, next)) = reply.split_once("next: grep ") else { break };
        assert!(reply.contains("time limit") && page < 50);
        arguments = next.to_owned();
    }
    assert!(arguments.contains("cursor"));
    assert_eq!(found, ["docs/a.log:8", "docs/a.log:14901", "docs/a.log:50000", "docs/b.jsonl:8", "docs/b.jsonl:14901"]);
}
