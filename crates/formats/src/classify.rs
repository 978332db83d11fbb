//! Tells the kind of a file that needs no view, from its name and its first lines.

use std::cell::LazyCell;

use lazyctx_document::Kind;
use lazyctx_document::structure::turn::{Turn, Turns};
use lazyctx_document::time::Calendar;
use lazyctx_logs::{Layout, LogLine, is_build, is_event};
use rustc_hash::FxHashMap;

use crate::Sample;

pub const SAMPLE_LINES: usize = 100;

/// The lines that a text is judged by.
pub fn opening_lines(text: &str) -> Vec<&str> {
    text.lines().filter(|line| !line.trim().is_empty()).take(SAMPLE_LINES).collect()
}

pub fn kind_of(sample: &Sample) -> Kind {
    let lines = opening_lines(sample.text);
    let extension = sample.name.rsplit_once('.').map_or("", |(_, extension)| extension);
    let is_code = matches!(extension, "yaml" | "yml" | "toml" | "ini" | "css" | "diff" | "patch")
        || lazyctx_document::structure::outline::is_source(sample.name);
    let layout = LazyCell::new(|| layout_of(&lines));
    match extension {
        _ if lazyctx_files::tree::is_log_name(sample.name) => Kind::Log,
        _ if sample.records.len() > 1 && is_json_log(&lines) => Kind::Log,
        "json" | "jsonl" | "ndjson" => Kind::Json,
        "csv" | "tsv" => Kind::Csv,
        _ if sample.json.as_object().is_some_and(|fields| !fields.is_empty()) || sample.json[0].is_object() => {
            Kind::Json
        }
        _ if is_syslog(&lines) || is_exported_stream(sample.name, &lines) => Kind::Log,
        _ if !is_code && is_talk(&lines) => Kind::Transcript,
        "md" | "markdown" | "mdx" => Kind::Markdown,
        "txt" | "tab" if is_table(&lines) && !layout.has_levels => Kind::Csv,
        _ if is_code || lines.iter().filter(|line| is_cue(line)).count() * 2 > lines.len() => Kind::Text,
        _ if lines.iter().filter(|line| starts_with_clock(line)).count() * 2 > lines.len() => Kind::Log,
        "out" | "err" | "stdout" | "stderr" => Kind::Log,
        "txt" | "" if is_build(sample.text) || layout.has_headers => Kind::Log,
        _ if layout.has_times => Kind::Log,
        _ => Kind::Text,
    }
}

fn layout_of(lines: &[&str]) -> Layout {
    Layout::learn(&lines[..lines.len().min(20)].join("\n"), Calendar::default())
}

/// A time, a host and a program look like a time and a speaker, but a program's name is in lower case.
fn is_syslog(lines: &[&str]) -> bool {
    let lines = &lines[..lines.len().min(20)];
    if !lines.first().is_some_and(|line| starts_with_clock(line)) {
        return false;
    }
    let layout = layout_of(lines);
    let entries = lines.iter().map(|line| layout.read(line));
    let of_programs = entries.filter(|entry| !entry.host.is_empty() && entry.service.starts_with(char::is_lowercase));
    of_programs.count() * 2 > lines.len()
}

/// CloudWatch numbers the files of an export. Lambda's `START` and `REPORT` lines in them look like speakers.
fn is_exported_stream(name: &str, lines: &[&str]) -> bool {
    name.bytes().all(|byte| byte.is_ascii_digit())
        && lines.iter().filter(|line| is_log_record(line)).count() * 5 > lines.len()
}

/// A spreadsheet saved as text: three or more heads, and under them rows with as many tabs. The last line may be cut.
fn is_table(lines: &[&str]) -> bool {
    let [heads, rows @ .., _] = lines else { return false };
    let width = heads.split('\t').count();
    width >= 3
        && heads.split('\t').all(|head| head.trim_start_matches('"').starts_with(char::is_alphabetic))
        && !rows.is_empty()
        && rows.iter().all(|row| row.split('\t').count() == width)
}

/// Speech-to-text programs print a start, an arrow and an end before the words.
fn is_cue(line: &str) -> bool {
    line.split_once(" --> ").is_some_and(|(start, end)| {
        start.bytes().all(|byte| b"[0123456789:.,".contains(&byte)) && end.as_bytes().get(2) == Some(&b':')
    })
}

/// Records of data may have times and messages too, but not levels.
fn is_json_log(lines: &[&str]) -> bool {
    lines.iter().take(12).filter(|line| is_log_record(line)).count() * 2 > lines.len().min(12)
}

fn is_log_record(line: &str) -> bool {
    matches!(Layout::default().read(line), LogLine { time: Some(_), level: Some(_), .. })
        || line.starts_with(r#"{"log":""#)
        || is_event(line)
}

/// A contract names its parties again and again too, so nearly all of it must be said, or else be timed.
pub fn is_only_talk(lines: &[&str]) -> bool {
    let turns: Vec<Turn> = lines.iter().filter_map(|line| Turn::parse(line)).collect();
    let recurs = |turn: &&Turn| turns.iter().filter(|other| other.speaker == turn.speaker).count() > 1;
    let is_timed = turns.iter().filter(|turn| turn.time.is_some()).count() >= 2;
    is_talk(lines) && (is_timed || turns.iter().filter(recurs).count() * 3 > lines.len() * 2)
}

/// Many lines open with a speaker, and the speakers come back.
fn is_talk(lines: &[&str]) -> bool {
    let mut turns = FxHashMap::<&str, usize>::default();
    let mut timed = 0;
    let mut reader = Turns::default();
    let opened: Vec<_> = lines.iter().map(|line| reader.opened_by(line)).collect();
    for (at, turn) in opened.iter().enumerate().filter_map(|(at, turn)| Some((at, (*turn)?))) {
        // `Version: 1.2` is a field, and not something said.
        let is_said = (turn.text.is_empty() && opened.get(at + 1).is_none_or(Option::is_none))
            || !turn.text.is_ascii()
            || turn.text.contains(' ')
            || turn.text.ends_with(['.', '?', '!'])
            || (turn.time.is_some() && turn.text.starts_with(char::is_uppercase));
        if is_said && !turn.speaker.split(' ').any(is_level) {
            *turns.entry(turn.speaker).or_default() += 1;
            timed += usize::from(turn.time.is_some());
        }
    }
    let recurring: usize = turns.values().filter(|count| **count > 1).sum();
    let headings = lines.iter().filter(|line| line.starts_with("## ") || line.starts_with("### ")).count();
    // Numbers alone are more likely to be processes than nicknames.
    let has_names = turns.keys().any(|name| name.contains(|c: char| !c.is_ascii_digit()));
    has_names
        && turns.len() >= 2
        && headings * 4 < recurring
        && recurring >= 2
        && recurring.max(timed) * 4 >= lines.len()
}

/// A time such as `14:03:59` stands near the start.
fn starts_with_clock(line: &str) -> bool {
    line.as_bytes().windows(8).take(48).any(is_clock)
}

fn is_clock(window: &[u8]) -> bool {
    window.iter().enumerate().all(|(at, byte)| if at % 3 == 2 { *byte == b':' } else { byte.is_ascii_digit() })
}

fn is_level(word: &str) -> bool {
    const LEVELS: [&str; 8] = ["info", "warn", "warning", "error", "debug", "trace", "fatal", "note"];
    LEVELS.iter().any(|level| word.eq_ignore_ascii_case(level))
}
