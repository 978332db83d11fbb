//! What sort of document a file is.

use std::fmt;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::formats::Sample;
use super::log::{Entry, Layout, runner};
use super::turn::Turn;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Transcript,
    Chat,
    Log,
    Terminal,
    Json,
    Markdown,
    Html,
    Csv,
    Manual,
    Text,
}

impl Kind {
    /// The kind of a file that is read as it stands.
    pub(super) fn of(sample: &Sample) -> Self {
        let lines: Vec<&str> = sample.text.lines().filter(|line| !line.trim().is_empty()).take(100).collect();
        let extension = sample.name.rsplit_once('.').map_or("", |(_, extension)| extension);
        let is_code = matches!(extension, "yaml" | "yml" | "toml" | "ini" | "css" | "py" | "rs" | "js" | "ts" | "go");
        match extension {
            _ if crate::tree::is_log_name(sample.name) => Self::Log,
            _ if sample.records.len() > 1 && is_json_log(&lines) => Self::Log,
            "json" | "jsonl" | "ndjson" => Self::Json,
            "csv" | "tsv" => Self::Csv,
            _ if sample.json.as_object().is_some_and(|fields| !fields.is_empty()) || sample.json[0].is_object() => {
                Self::Json
            }
            _ if !is_code && is_talk(&lines) => Self::Transcript,
            "md" | "markdown" | "mdx" => Self::Markdown,
            _ if lines.iter().filter(|line| starts_with_clock(line)).count() * 2 > lines.len() => Self::Log,
            _ if is_code => Self::Text,
            "out" | "err" | "stdout" | "stderr" => Self::Log,
            "txt" | ""
                if runner::is_build(sample.text)
                    || Layout::learn(&lines[..lines.len().min(20)].join("\n"), 2000).has_headers =>
            {
                Self::Log
            }
            _ => Self::Text,
        }
    }

    /// Printed by a program, which says the same things again and again.
    pub fn is_output(self) -> bool {
        matches!(self, Self::Log | Self::Terminal)
    }

    /// Written by people, so that every token counts, long numbers included.
    pub fn is_prose(self) -> bool {
        matches!(self, Self::Transcript | Self::Chat | Self::Markdown | Self::Html | Self::Manual)
    }
}

/// Records of data may have times and messages too, but not levels.
fn is_json_log(lines: &[&str]) -> bool {
    let layout = Layout::learn("", 2000);
    let is_logged = |line: &&&str| {
        matches!(layout.read(line), Entry { time: Some(_), level: Some(_), .. }) || line.starts_with(r#"{"log":""#)
    };
    lines.iter().take(12).filter(is_logged).count() * 2 > lines.len().min(12)
}

/// Many lines open with a speaker, and the speakers come back.
fn is_talk(lines: &[&str]) -> bool {
    const LEVELS: [&str; 8] = ["info", "warn", "warning", "error", "debug", "trace", "fatal", "note"];
    let mut turns = FxHashMap::<&str, usize>::default();
    for turn in lines.iter().filter_map(|line| Turn::parse(line)) {
        let is_level = |word: &str| LEVELS.iter().any(|level| word.eq_ignore_ascii_case(level));
        // `Version: 1.2` is a field, and not something said.
        let is_said = turn.text.is_empty()
            || !turn.text.is_ascii()
            || turn.text.contains(' ')
            || turn.text.ends_with(['.', '?', '!']);
        if is_said && !turn.speaker.split(' ').any(is_level) {
            *turns.entry(turn.speaker).or_default() += 1;
        }
    }
    let recurring: usize = turns.values().filter(|count| **count > 1).sum();
    let headings = lines.iter().filter(|line| line.starts_with("## ") || line.starts_with("### ")).count();
    turns.len() >= 2 && headings * 4 < recurring && recurring >= 2 && recurring * 4 >= lines.len()
}

/// A time such as `14:03:59` stands near the start.
fn starts_with_clock(line: &str) -> bool {
    let is_clock = |window: &[u8]| {
        window.iter().enumerate().all(|(at, byte)| if at % 3 == 2 { *byte == b':' } else { byte.is_ascii_digit() })
    };
    line.as_bytes().windows(8).take(48).any(is_clock)
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Transcript => "transcript",
            Self::Chat => "chat",
            Self::Log => "log",
            Self::Terminal => "terminal",
            Self::Json => "json",
            Self::Markdown => "markdown",
            Self::Html => "html",
            Self::Csv => "csv",
            Self::Manual => "manual",
            Self::Text => "text",
        })
    }
}
