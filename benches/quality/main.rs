//! How much of the labelled evidence one reply finds, on a folder of data sets.
//!
//! `BENCH_DATA` names the folder. docs/quality.md gives its layout and what the figures mean.

#[path = "../../tests/it/measure.rs"]
mod measure;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/it/support.rs"]
mod support;

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::io::Write;
use std::path::Path;

use measure::{Question, mean};
use serde_json::json;
use support::{Sandbox, Server, quotes, tokens};

/// Each set, and whether its questions are about a meeting that the asker has in hand.
const SETS: [(&str, bool); 4] = [("qmsum", true), ("vcsum", true), ("locomo", false), ("cmrc", false)];
const BUDGETS: [Option<usize>; 3] = [None, Some(1000), Some(2000)];

fn main() -> Result<(), Box<dyn Error>> {
    let mut out = std::io::stdout();
    let Some(data) = std::env::var_os("BENCH_DATA") else {
        return Ok(writeln!(out, "quality: skipped, since BENCH_DATA is not set")?);
    };
    for (name, is_meeting) in SETS {
        let set = std::path::absolute(Path::new(&data).join(name))?;
        let Ok(questions) = Question::read_all(&set) else { continue };
        let sandbox = Sandbox::new();
        let root = format!("docs={}", set.join("docs").display());
        sandbox.run(&["index", "--root", &root]);
        let mut server = sandbox.serve_with(&["--root", &root]);
        let mut found = BUDGETS.map(|_| Vec::new());
        let mut spent = BUDGETS.map(|_| Vec::new());
        let mut landed = Vec::new();
        for question in &questions {
            let path = question.path();
            let text = std::fs::read_to_string(set.join(&path))?;
            let lines: Vec<&str> = text.lines().collect();
            let scope = if is_meeting { &path } else { "docs" };
            for (place, budget) in BUDGETS.into_iter().enumerate() {
                let reply =
                    server.call("search", json!({"query": question.query, "path": scope, "max_tokens": budget}));
                let wanted = if budget.is_some() { question.evidence() } else { question.telling_evidence(&lines) };
                found[place].push(100.0 * question.share_quoted(&reply, &lines, &wanted));
                spent[place].push(tokens(&reply) as f64);
            }
            if is_meeting {
                landed.extend(map_leads_there(&mut server, &path, &lines, question));
            }
        }
        writeln!(out, "{name}: {} questions", questions.len())?;
        for (place, budget) in BUDGETS.into_iter().enumerate() {
            let budget = budget.map_or("no budget".into(), |tokens| format!("a budget of {tokens}"));
            writeln!(
                out,
                "  {budget}: {:.1}% of the evidence in {:.0} tokens",
                mean(&found[place]),
                mean(&spent[place])
            )?;
        }
        if is_meeting {
            writeln!(out, "  the map leads there: {:.1}%", 100.0 * mean(&landed))?;
        }
    }
    Ok(())
}

/// 1 if the row with the most of the question's rare words has its middle in the evidence.
/// `None` for a document that is shown whole.
fn map_leads_there(server: &mut Server, path: &str, lines: &[&str], question: &Question) -> Option<f64> {
    let mut rows: Vec<(u64, String)> = Vec::new();
    for row in server.call("browse", json!({"path": path, "max_tokens": 1000})).lines() {
        let span = row.strip_prefix('[').and_then(|row| row.split_once("] "));
        match span.and_then(|(range, label)| Some((range.split_once('-')?, label))) {
            Some(((first, last), label)) => {
                rows.push((first.parse::<u64>().ok()?.midpoint(last.parse().ok()?), label.to_owned()))
            }
            None => rows
                .last_mut()
                .into_iter()
                .zip(quotes(row))
                .for_each(|((_, label), (.., text))| label.extend([" ", &text])),
        }
    }
    let asked = rough_terms(&question.query);
    let mut uses = BTreeMap::<String, f64>::new();
    for term in lines.iter().flat_map(|line| rough_terms(line)).filter(|term| asked.contains(term)) {
        *uses.entry(term).or_default() += 1.0;
    }
    let score = |label: &str| {
        rough_terms(label)
            .iter()
            .filter_map(|term| uses.get(term))
            .map(|uses| (lines.len() as f64 / uses).ln())
            .sum::<f64>()
    };
    let (middle, label) = rows.iter().rev().max_by(|a, b| score(&a.1).total_cmp(&score(&b.1)))?;
    Some(f64::from(u8::from(score(label) > 0.0 && question.evidence().contains(middle))))
}

/// The first five letters of each word, and pairs of Chinese characters. This stands in for a
/// reader, so it shares nothing with the product's analyser.
fn rough_terms(text: &str) -> BTreeSet<String> {
    let text = text.to_lowercase().replace('_', "");
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| word.len() >= 3);
    let chars: Vec<char> = text.chars().collect();
    let pairs = chars.windows(2).filter(|pair| pair.iter().all(|c| ('\u{3400}'..='\u{9fff}').contains(c)));
    words.map(|word| word.chars().take(5).collect()).chain(pairs.map(String::from_iter)).collect()
}
