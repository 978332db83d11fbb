//! How much of the labelled evidence one reply finds, on a folder of data sets.
//!
//! `BENCH_DATA` names the folder. docs/quality.md gives its layout and what the figures mean.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/it/support.rs"]
mod support;

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::io::Write;
use std::path::Path;

use serde::Deserialize;
use serde_json::json;
use support::{Sandbox, Server, quotes, tokens};

/// Each set, and whether its questions are about a meeting that the asker has in hand.
const SETS: [(&str, bool); 4] = [("qmsum", true), ("vcsum", true), ("locomo", false), ("cmrc", false)];

#[derive(Deserialize)]
struct Question {
    doc: String,
    query: String,
    lines: Vec<[u64; 2]>,
}

impl Question {
    fn evidence(&self) -> BTreeSet<u64> {
        self.lines.iter().flat_map(|[first, last]| *first..=*last).collect()
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut out = std::io::stdout();
    let Some(data) = std::env::var_os("BENCH_DATA") else {
        return Ok(writeln!(out, "quality: skipped, since BENCH_DATA is not set")?);
    };
    for (name, is_meeting) in SETS {
        let set = std::path::absolute(Path::new(&data).join(name))?;
        let Ok(rows) = std::fs::read_to_string(set.join("queries.jsonl")) else { continue };
        let questions: Vec<Question> = rows.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
        let sandbox = Sandbox::new();
        let mut server = sandbox.serve_with(&["--root", &format!("docs={}", set.join("docs").display())]);
        let (mut found, mut landed, mut spent) = ([Vec::new(), Vec::new()], Vec::new(), Vec::new());
        for question in &questions {
            let text = std::fs::read_to_string(set.join("docs").join(&question.doc))?;
            let (lines, path): (Vec<&str>, _) = (text.lines().collect(), format!("docs/{}", question.doc));
            for (budget, found) in [1000, 2000].into_iter().zip(&mut found) {
                let scope = if is_meeting { &path } else { "docs" };
                let reply =
                    server.call("search", json!({"query": question.query, "path": scope, "max_tokens": budget}));
                found.push(share_quoted(&reply, &path, &lines, question));
                spent.push(tokens(&reply) as f64 / f64::from(budget));
            }
            landed.extend(is_meeting.then(|| map_leads_there(&mut server, &path, &lines, question)).flatten());
        }
        let percent = |values: &[f64]| 100.0 * values.iter().sum::<f64>() / values.len() as f64;
        let map = if is_meeting { format!(", map {:.1}%", percent(&landed)) } else { String::new() };
        let [small, large] = found.map(|shares| percent(&shares));
        writeln!(
            out,
            "{name}: {} questions, evidence {small:.1}% and {large:.1}%{map}, budget used {:.1}%",
            questions.len(),
            percent(&spent)
        )?;
    }
    Ok(())
}

fn letters(text: &str) -> usize {
    text.chars().filter(|c| c.is_alphanumeric()).count()
}

/// The share of the evidence's letters that a reply quotes.
fn share_quoted(reply: &str, path: &str, lines: &[&str], question: &Question) -> f64 {
    let evidence = question.evidence();
    let quoted = quotes(reply).into_iter().filter(|(from, number, _)| from == path && evidence.contains(number));
    let all: usize = evidence.iter().map(|number| letters(lines[*number as usize - 1])).sum();
    quoted.map(|(.., text)| letters(&text)).sum::<usize>() as f64 / all as f64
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
