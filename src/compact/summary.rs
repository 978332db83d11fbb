//! The second stage's summary, and the default way to make one: by quoting the archive.

use std::io;
use std::ops::ControlFlow;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use crate::document::Document;
use crate::document::turn::Turn;
use crate::tree::Lines;
use crate::{text, tokens};

const LONGEST_ITEM: usize = 200;
const LONGEST_REQUEST: usize = 700;

/// In each list, the oldest comes first.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Summary {
    pub goal: String,
    pub decisions: Vec<String>,
    pub done: Vec<String>,
    pub open: Vec<String>,
    pub files: Vec<String>,
    pub failures: Vec<String>,
    pub next_step: String,
}

impl Summary {
    /// In about `budget` tokens. The lists take turns, each giving its newest.
    pub fn text(&self, budget: usize) -> String {
        let fitted = |text: &str, tokens: usize| {
            let whole = text::squeeze(text);
            let kept = tokens::fit(&whole, tokens, usize::MAX);
            if whole.is_empty() {
                "none".into()
            } else {
                format!("{kept}{}", if kept.len() < whole.len() { "…" } else { "" })
            }
        };
        let (goal, next) = (fitted(&self.goal, budget / 5), fitted(&self.next_step, budget / 8));
        let lists = [
            ("Decisions", &self.decisions),
            ("Done", &self.done),
            ("Open", &self.open),
            ("Files", &self.files),
            ("Failures", &self.failures),
        ];
        let (mut left, mut kept) =
            (budget.saturating_sub(30 + tokens::estimate(&goal) + tokens::estimate(&next)), [const { Vec::new() }; 5]);
        for turn in 0..40 {
            for (place, (_, items)) in lists.iter().enumerate() {
                let Some(item) = items.iter().nth_back(turn).map(|item| format!("\n- {}", fitted(item, budget / 5)))
                else {
                    continue;
                };
                if let Some(rest) = left.checked_sub(tokens::estimate(&item)) {
                    left = rest;
                    kept[place].insert(0, item);
                }
            }
        }
        let lists = lists.iter().zip(kept).map(|((name, all), items)| match (all.is_empty(), items.is_empty()) {
            (true, _) => format!("{name}: none\n"),
            (_, true) => format!("{name}: see the archive\n"),
            _ => format!("{name}:{}\n", items.concat()),
        });
        format!("Goal: {goal}\n{}Next step: {next}", lists.collect::<String>())
    }

    /// Each item is a quote from the archive, with the number of its line.
    pub fn extract(archive: &Document) -> io::Result<Self> {
        let mut reading = Reading::default();
        archive.each_line(Lines::ALL, |number, line| {
            reading.add(number, text::head(line, 4000));
            ControlFlow::Continue(())
        })?;
        let Reading { mut summary, request, request_count, actions, rules, .. } = reading;
        summary.decisions.extend(rules);
        summary.open.extend((request_count > 1).then(|| format!("The user's last request: {request}")));
        if summary.done.is_empty() {
            summary.done = actions;
        }
        for list in
            [&mut summary.decisions, &mut summary.done, &mut summary.open, &mut summary.files, &mut summary.failures]
        {
            // What is said again is kept where it was said last.
            let mut seen = rustc_hash::FxHashSet::default();
            list.reverse();
            list.retain(|item| seen.insert(item.split_once("] ").map_or(item.as_str(), |(_, said)| said).to_owned()));
            list.reverse();
        }
        Ok(summary)
    }
}

/// The words that mark a sentence as a decision, as done, and as still to do; and a line as a failure.
static CUES: LazyLock<[Regex; 4]> = LazyLock::new(|| {
    [
        r"(?i)\b(?:decid\w+|instead|go with|chose|root cause|the (?:issue|problem|bug|fix) is|must|never|always|don't|do not)\b|决定|改用|原因是|必须|不要",
        r"(?i)\b(?:fixed|added|created|implemented|updated|removed|confirmed|finished|successfully|now pass\w*|works now)\b|已经|已完成|完成了|修复了|通过了",
        r"(?i)\b(?:todo|still (?:need|fail)\w*|remain\w+|not yet|left to)\b|还需|尚未|待办",
        r"(?:Error|Exception)\b:|^\s*(?:error|fatal)[:\[]|\bFAILED\b|panicked at|command not found|No such file",
    ]
    .map(|cue| Regex::new(&cue.replace(r"\b", r"(?-u:\b)")).expect("the pattern is valid"))
});

#[derive(Default)]
struct Reading {
    summary: Summary,
    speaker: String,
    request: String,
    request_count: usize,
    rules: Vec<String>,
    /// The calls made, which serve where nobody said what was done.
    actions: Vec<String>,
    /// The result being read has had its failure noted.
    has_failed: bool,
    is_in_code: bool,
}

impl Reading {
    fn add(&mut self, number: u64, line: &str) {
        let turn = Turn::parse(line).filter(|_| !line.starts_with(' '));
        let (said, item) = (turn.map_or(line, |turn| turn.text).trim(), |text: &str| {
            format!("[{number}] {}", text::shorten(text.trim(), LONGEST_ITEM))
        });
        if let Some(turn) = turn {
            turn.speaker.clone_into(&mut self.speaker);
            (self.has_failed, self.is_in_code) = (false, false);
        }
        self.is_in_code ^= said.starts_with("```");
        let (summary, (role, tool)) = (&mut self.summary, self.speaker.split_once(' ').unwrap_or((&self.speaker, "")));
        match role {
            "call" if turn.is_some() => {
                let paths = said
                    .split(", ")
                    .filter_map(|pair| pair.split_once('='))
                    .filter(|(key, _)| key.contains("path") || key.starts_with("file"));
                summary.files.extend(paths.filter(|(key, _)| !key.contains("text")).map(|(_, path)| item(path)));
                self.actions.push(item(&format!("{tool} {said}")));
            }
            "result" | "failed"
                if !self.has_failed && !said.is_empty() && (role == "failed" || CUES[3].is_match(said)) =>
            {
                summary.failures.push(item(&format!("{tool}: {said}")));
                self.has_failed = true;
            }
            // An instruction that came in the middle is no longer in the prompt, and still holds.
            "system" | "developer" if self.request_count > 0 && !said.is_empty() => {
                self.rules.push(item(&format!("{role}: {said}")))
            }
            "user" | "assistant" if !said.is_empty() && !self.is_in_code && !said.starts_with("```") => {
                if role == "user" {
                    if turn.is_some() || self.request.is_empty() {
                        (self.request, self.request_count) = (format!("[{number}]"), self.request_count + 1);
                    }
                    if self.request.len() < LONGEST_REQUEST {
                        self.request = text::shorten(&format!("{} {said}", self.request), LONGEST_REQUEST).into_owned();
                    }
                    if self.request_count == 1 {
                        summary.goal.clone_from(&self.request);
                    }
                }
                for sentence in said
                    .split(". ")
                    .flat_map(|part| part.split_inclusive(['。', '！']))
                    .filter(|sentence| sentence.len() > 12)
                {
                    match CUES[..3].iter().position(|cue| cue.is_match(sentence)) {
                        Some(0) => summary.decisions.push(item(sentence)),
                        Some(1) if role != "user" => summary.done.push(item(sentence)),
                        Some(2) => summary.open.push(item(sentence)),
                        _ => {}
                    }
                    summary.next_step = if role == "user" { self.request.clone() } else { item(sentence) };
                }
            }
            _ => {}
        }
    }
}
