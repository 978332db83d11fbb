//! The second stage's summary, and the default way to make one: by quoting the archive.

use std::io;
use std::ops::ControlFlow;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use crate::base::{text, tokens};
use crate::material::document::{Action, ChatEvent, Document, Role};
use crate::material::tree::Lines;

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
        let goal = fitted(&self.goal, budget / 5);
        let next = fitted(&self.next_step, budget / 8);
        let lists = [
            ("Decisions", &self.decisions),
            ("Done", &self.done),
            ("Open", &self.open),
            ("Files", &self.files),
            ("Failures", &self.failures),
        ];
        let mut left = budget.saturating_sub(30 + tokens::estimate(&goal) + tokens::estimate(&next));
        let mut kept = [const { Vec::new() }; 5];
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
        let mut extractor = Extractor::default();
        let events = archive.events()?;
        let mut events = events.iter().peekable();
        let mut current = None;
        archive.each_line(Lines::ALL, |number, line| {
            let line = text::head(line, 4000);
            if let Some(event) = events.next_if(|event| event.first_line == number) {
                current = Some(event);
                extractor.has_failed = false;
                extractor.is_in_code = false;
                extractor.add(event, number, event.words(line).trim());
            } else if let Some(event) = current {
                extractor.add(event, number, line.trim());
            }
            ControlFlow::Continue(())
        })?;
        let Extractor { mut summary, request, request_count, actions, rules, .. } = extractor;
        summary.decisions.extend(rules);
        if request_count > 1 {
            summary.open.push(format!("The user's last request: {request}"));
        }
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
struct Extractor {
    summary: Summary,
    request: String,
    request_count: usize,
    rules: Vec<String>,
    /// The calls made, which serve where nobody said what was done.
    actions: Vec<String>,
    /// The result being read has had its failure noted.
    has_failed: bool,
    is_in_code: bool,
}

fn item(line: u64, text: &str) -> String {
    format!("[{line}] {}", text::shorten(text.trim(), LONGEST_ITEM))
}

impl Extractor {
    /// Takes in one line of a turn.
    fn add(&mut self, event: &ChatEvent, number: u64, said: &str) {
        let opens_turn = number == event.first_line;
        let is_fence = said.starts_with("```");
        self.is_in_code ^= is_fence;
        match &event.action {
            Action::Call { tool, files, .. } if opens_turn => {
                self.summary.files.extend(files.iter().map(|file| item(number, file)));
                self.actions.push(item(number, &format!("{tool} {said}")));
            }
            _ if said.is_empty() => {}
            Action::Result { tool, has_failed, .. } if !self.has_failed && (*has_failed || CUES[3].is_match(said)) => {
                self.summary.failures.push(item(number, &format!("{tool}: {said}")));
                self.has_failed = true;
            }
            // An instruction that came in the middle is no longer in the prompt, and still holds.
            Action::Said(role @ (Role::System | Role::Developer)) if self.request_count > 0 => {
                let speaker = if *role == Role::System { "system" } else { "developer" };
                self.rules.push(item(number, &format!("{speaker}: {said}")));
            }
            Action::Said(role @ (Role::User | Role::Assistant)) if !self.is_in_code && !is_fence => {
                if *role == Role::User {
                    self.add_to_request(number, said, opens_turn);
                }
                self.add_sentences(*role, number, said);
            }
            _ => {}
        }
    }

    fn add_to_request(&mut self, number: u64, said: &str, opens_turn: bool) {
        if opens_turn || self.request.is_empty() {
            self.request = format!("[{number}]");
            self.request_count += 1;
        }
        if self.request.len() < LONGEST_REQUEST {
            self.request = text::shorten(&format!("{} {said}", self.request), LONGEST_REQUEST).into_owned();
        }
        if self.request_count == 1 {
            self.summary.goal.clone_from(&self.request);
        }
    }

    fn add_sentences(&mut self, role: Role, number: u64, said: &str) {
        let sentences = said.split(". ").flat_map(|part| part.split_inclusive(['。', '！']));
        for sentence in sentences.filter(|sentence| sentence.len() > 12) {
            let quote = item(number, sentence);
            match CUES[..3].iter().position(|cue| cue.is_match(sentence)) {
                Some(0) => self.summary.decisions.push(quote.clone()),
                Some(1) if role != Role::User => self.summary.done.push(quote.clone()),
                Some(2) => self.summary.open.push(quote.clone()),
                _ => {}
            }
            self.summary.next_step = if role == Role::User { self.request.clone() } else { quote };
        }
    }
}
