//! A chat's map: the user's requests, with the files touched, the commands that failed, and where
//! the conversation was compacted.

use std::io;
use std::ops::ControlFlow;

use super::even;
use crate::document::Document;
use crate::document::formats::chat::COMPACTED;
use crate::document::turn::Turn;
use crate::reply::{Room, Row, cost_of};
use crate::text;
use crate::tree::Lines;

/// About what a row and its request cost.
const ROW_TOKENS: usize = 60;
const MOST_NAMED: usize = 6;

/// A request and all that followed it.
#[derive(Default)]
struct Exchange {
    first_line: u64,
    request: Option<(u64, String)>,
    files: Vec<String>,
    failures: Vec<String>,
    compacted_at: Option<u64>,
}

pub fn map(document: &Document, lines: Lines, room: Room) -> io::Result<Vec<Row>> {
    let mut exchanges = read(document, lines, false)?;
    // One long exchange is better seen step by step.
    let is_by_step = exchanges.len() == 1;
    if is_by_step {
        exchanges = read(document, lines, true)?;
    }
    if exchanges.len() == 1 {
        return even::map(document, lines, room);
    }
    let count = exchanges.len().min(room.tokens / ROW_TOKENS).max(1);
    let (mut rows, mut left) = (Vec::new(), room);
    for index in 0..count {
        let (from, to) = (exchanges.len() * index / count, exchanges.len() * (index + 1) / count);
        let range =
            Lines::new(exchanges[from].first_line, exchanges.get(to).map_or(lines.last, |next| next.first_line - 1));
        let mut described = describe(
            &exchanges[from..to],
            range,
            if is_by_step { "step" } else { "request" },
            left.share(count - index),
        );
        left = left.minus(cost_of(&described));
        rows.append(&mut described);
    }
    Ok(rows)
}

/// `is_by_step` starts an exchange at each turn of the assistant too.
fn read(document: &Document, lines: Lines, is_by_step: bool) -> io::Result<Vec<Exchange>> {
    let (mut done, mut current) = (Vec::new(), Exchange { first_line: lines.first, ..Exchange::default() });
    // The latest call of each tool, to say what failed.
    let mut calls = rustc_hash::FxHashMap::<String, String>::default();
    document.each_line(lines, |number, line| {
        let Some(turn) = Turn::parse(line).filter(|_| !line.starts_with(' ')) else { return ControlFlow::Continue(()) };
        let add = |list: &mut Vec<String>, item: &str| {
            if list.len() < MOST_NAMED && !list.iter().any(|known| known == item) {
                list.push(item.to_owned());
            }
        };
        match turn.speaker.split_once(' ').unwrap_or((turn.speaker, "")) {
            (speaker, _) if speaker == "user" || (is_by_step && speaker == "assistant") => {
                if current.request.is_some() {
                    done.push(std::mem::replace(&mut current, Exchange { first_line: number, ..Exchange::default() }));
                }
                current.request = Some((number, text::shorten(line, 600).into_owned()));
            }
            ("call", tool) => {
                let argument = |keys: &[&str]| {
                    turn.text
                        .split(", ")
                        .find_map(|pair| pair.split_once('=').filter(|(key, _)| keys.contains(key)))
                        .map(|(_, value)| value)
                };
                let file = argument(&["file_path", "path", "target_file", "absolute_path", "notebook_path"]);
                file.and_then(|path| path.rsplit(['/', '\\']).next())
                    .inspect(|name| add(&mut current.files, &text::shorten(name, 60)));
                calls.insert(
                    tool.to_owned(),
                    text::shorten(argument(&["command", "cmd"]).unwrap_or(tool), 60).into_owned(),
                );
            }
            ("failed", tool) => add(&mut current.failures, calls.get(tool).map_or(tool, String::as_str)),
            (COMPACTED, _) => current.compacted_at = Some(number),
            _ => {}
        }
        ControlFlow::Continue(())
    })?;
    done.push(current);
    Ok(done)
}

fn describe(exchanges: &[Exchange], range: Lines, noun: &str, room: Room) -> Vec<Row> {
    let named = |word: &str, list: fn(&Exchange) -> &Vec<String>, most: usize| {
        let mut all: Vec<&str> = Vec::new();
        exchanges
            .iter()
            .flat_map(list)
            .take(64)
            .for_each(|item| all.extend((!all.contains(&item.as_str())).then_some(item.as_str())));
        (!all.is_empty() && most > 0).then(|| format!("{word} {}", text::some_of(&all, most)))
    };
    let requests = exchanges.iter().filter_map(|exchange| exchange.request.as_ref());
    let row = |most: usize| {
        let compacted = exchanges
            .iter()
            .rev()
            .find_map(|exchange| exchange.compacted_at)
            .map(|line| format!("compacted at {line}"));
        let facts = [
            Some(match requests.clone().count() {
                0 | 1 => text::plural(range.count(), "line"),
                many => text::plural(many, noun),
            }),
            compacted,
            named("failed:", |one| &one.failures, most),
            named("files:", |one| &one.files, most),
        ];
        Row::span(range.first, range.last, &facts.into_iter().flatten().collect::<Vec<_>>().join(" · "))
    };
    let row = (1..=MOST_NAMED).rev().map(row).find(|row| room.share(2).holds(row.cost)).unwrap_or_else(|| row(0));
    // Of several requests, a long one says more than "go on".
    let request = requests.clone().rev().max_by_key(|(_, line)| line.len().min(120));
    let quote = request.and_then(|(number, line)| Row::cut_line(*number, line, room.minus(row.cost)));
    [row].into_iter().chain(quote).collect()
}
