//! Scores replies against labelled lines. The quality benchmark uses it too.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Deserialize;

use crate::support::{quotes, tokens};

/// A turn with fewer tokens than this, such as "Mm-hmm", is no loss.
const TELLING_TOKENS: usize = 8;

#[derive(Deserialize)]
pub struct Question {
    pub doc: String,
    pub query: String,
    lines: Vec<[u64; 2]>,
}

impl Question {
    pub fn read_all(set: &Path) -> std::io::Result<Vec<Self>> {
        let rows = std::fs::read_to_string(set.join("queries.jsonl"))?;
        Ok(rows.lines().map(serde_json::from_str).collect::<Result<_, _>>()?)
    }

    pub fn path(&self) -> String {
        format!("docs/{}", self.doc)
    }

    pub fn evidence(&self) -> BTreeSet<u64> {
        self.lines.iter().flat_map(|[first, last]| *first..=*last).collect()
    }

    /// The evidence without turns that say nothing, unless it has no others.
    pub fn telling_evidence(&self, lines: &[&str]) -> BTreeSet<u64> {
        let is_telling = |number: &u64| {
            let line = lines[*number as usize - 1];
            tokens(line.split_once([':', '：']).map_or(line, |(_, said)| said)) >= TELLING_TOKENS
        };
        let telling: BTreeSet<u64> = self.evidence().into_iter().filter(is_telling).collect();
        if telling.is_empty() { self.evidence() } else { telling }
    }

    /// The share of the letters of some lines of the question's document that a reply quotes.
    pub fn share_quoted(&self, reply: &str, lines: &[&str], wanted: &BTreeSet<u64>) -> f64 {
        let quoted =
            quotes(reply).into_iter().filter(|(from, number, _)| *from == self.path() && wanted.contains(number));
        let all: usize = wanted.iter().map(|number| letters(lines[*number as usize - 1])).sum();
        quoted.map(|(.., text)| letters(&text)).sum::<usize>() as f64 / all as f64
    }
}

fn letters(text: &str) -> usize {
    text.chars().filter(|c| c.is_alphanumeric()).count()
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}
