//! A chat's map: the user's requests, with the files touched, the commands that failed, and where
//! the conversation was compacted.

use std::io;
use std::ops::ControlFlow;

use lazyctx_document::Document;
use lazyctx_document::structure::{Record, RecordKind, Role};
use lazyctx_reply::{Budget, Lines, Row, cost_of, text};
use rustc_hash::{FxHashMap, FxHashSet};

use super::even;

/// About what a row and its request cost.
const ROW_TOKENS: usize = 60;
const MAX_NAMED: usize = 6;
/// In bytes.
const LONGEST_NAME: usize = 60;
const LONGEST_REQUEST: usize = 600;

/// The first line of a turn.
struct Request {
    line: u64,
    text: String,
}

/// A request and all that followed it.
#[derive(Default)]
struct Exchange {
    first_line: u64,
    request: Option<Request>,
    edited: Vec<String>,
    files: Vec<String>,
    failures: Vec<String>,
    compacted_at: Option<u64>,
}

pub fn map(document: &Document, lines: Lines, room: Budget) -> io::Result<Vec<Row>> {
    let mut records = document.structure.records()?;
    records.retain(|record| lines.contains(record.lines.first));
    let mut exchanges = read(document, &records, lines, &[Role::User])?;
    // One long exchange is better seen step by step.
    let is_by_step = exchanges.len() == 1;
    if is_by_step {
        exchanges = read(document, &records, lines, &[Role::User, Role::Assistant])?;
    }
    if exchanges.len() == 1 {
        return even::map(document, lines, room);
    }
    // The steps mean little without what was asked.
    let asked = exchanges[0]
        .request
        .as_ref()
        .filter(|_| is_by_step && records.iter().any(|record| record.kind == RecordKind::Said(Role::User)));
    let mut rows = Vec::from_iter(asked.and_then(|request| Row::cut_line(request.line, &request.text, room.share(4))));
    let mut left = room.minus(cost_of(&rows));
    let count = exchanges.len().min(left.tokens / ROW_TOKENS).max(1);
    let noun = if is_by_step { "step" } else { "request" };
    for index in 0..count {
        let from = exchanges.len() * index / count;
        let to = exchanges.len() * (index + 1) / count;
        let range =
            Lines::new(exchanges[from].first_line, exchanges.get(to).map_or(lines.last, |next| next.first_line - 1));
        let mut described = describe(&exchanges[from..to], range, noun, left.share(count - index));
        left = left.minus(cost_of(&described));
        rows.append(&mut described);
    }
    Ok(rows)
}

/// Each turn of one of the `openers` starts an exchange.
fn read(document: &Document, records: &[Record], lines: Lines, openers: &[Role]) -> io::Result<Vec<Exchange>> {
    let mut done = Vec::new();
    let mut current = Exchange { first_line: lines.first, ..Exchange::default() };
    // The latest command of each tool, to say what failed.
    let mut commands = FxHashMap::<&str, &str>::default();
    for record in records {
        match &record.kind {
            RecordKind::Said(role) if openers.contains(role) => {
                if current.request.is_some() {
                    done.push(current);
                    current = Exchange { first_line: record.lines.first, ..Exchange::default() };
                }
                current.request = Some(Request { line: record.lines.first, text: String::new() });
            }
            RecordKind::Call { tool, command, files, edits, .. } => {
                for path in files.iter().chain(edits) {
                    let names = if edits.contains(path) { &mut current.edited } else { &mut current.files };
                    add_name(names, path.rsplit(['/', '\\']).next().unwrap_or(path));
                }
                commands.insert(tool, command.as_deref().and_then(|command| command.lines().next()).unwrap_or(tool));
            }
            RecordKind::Result { tool, has_failed: true, .. } => {
                add_name(&mut current.failures, commands.get(tool.as_str()).unwrap_or(&tool.as_str()));
            }
            RecordKind::Compacted => current.compacted_at = Some(record.lines.first),
            _ => {}
        }
    }
    done.push(current);

    let mut requests = done.iter_mut().filter_map(|exchange| exchange.request.as_mut()).peekable();
    document.text.each_line(lines, |number, line| {
        if let Some(request) = requests.next_if(|request| request.line == number) {
            request.text = text::shorten(line, LONGEST_REQUEST).into_owned();
        }
        ControlFlow::Continue(())
    })?;
    Ok(done)
}

fn add_name(names: &mut Vec<String>, name: &str) {
    names.push(text::shorten(name, LONGEST_NAME).into_owned());
}

/// The distinct names, as in `files: a, b and 3 more`. `None` if there are none to show.
fn listed<'a>(label: &str, names: impl Iterator<Item = &'a String>, most: usize) -> Option<String> {
    let mut seen = FxHashSet::default();
    let distinct: Vec<&String> = names.filter(|name| seen.insert(*name)).collect();
    (!distinct.is_empty() && most > 0).then(|| format!("{label} {}", text::some_of(&distinct, most)))
}

/// The row for some exchanges, with up to `most` names in each list.
fn summary(exchanges: &[Exchange], range: Lines, noun: &str, most: usize) -> Row {
    let mut facts = vec![match exchanges.iter().filter(|exchange| exchange.request.is_some()).count() {
        0 | 1 => text::plural(range.count(), "line"),
        many => text::plural(many, noun),
    }];
    facts.extend(exchanges.iter().rev().find_map(|one| one.compacted_at).map(|line| format!("compacted at {line}")));
    facts.extend(listed("failed:", exchanges.iter().flat_map(|one| &one.failures), most));
    let edited: FxHashSet<&String> = exchanges.iter().flat_map(|one| &one.edited).collect();
    facts.extend(listed("edited:", exchanges.iter().flat_map(|one| &one.edited), most));
    let others = exchanges.iter().flat_map(|one| &one.files).filter(|name| !edited.contains(name));
    facts.extend(listed("files:", others, if edited.is_empty() { most } else { most / 2 }));
    Row::span(range.first, range.last, &facts.join(" · "))
}

fn describe(exchanges: &[Exchange], range: Lines, noun: &str, room: Budget) -> Vec<Row> {
    let mut rows = (1..=MAX_NAMED).rev().map(|most| summary(exchanges, range, noun, most));
    let row = rows.find(|row| room.share(2).holds(row.cost)).unwrap_or_else(|| summary(exchanges, range, noun, 0));
    let requests = exchanges.iter().filter_map(|exchange| exchange.request.as_ref());
    // Of several requests, a long one says more than "go on".
    let request = requests.rev().max_by_key(|request| request.text.len().min(120));
    let quote = request.and_then(|request| Row::cut_line(request.line, &request.text, room.minus(row.cost)));
    [row].into_iter().chain(quote).collect()
}
