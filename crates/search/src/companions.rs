//! What a hit needs beside it to be an answer: a question its replies, an opening its list, a heading its text, a row its table.

use std::io;

use lazyctx_document::structure::{Cell, Table, is_total, speech};
use lazyctx_document::{BlockKind, Kind};
use lazyctx_reply::Lines;

use crate::quote::Quote;
use crate::reading::{Reading, Unit, is_item};

/// In bytes: a reply that needs no ranking to be worth its line, and how much is given of a longer one or of what a heading has.
const SHORT_REPLY: usize = 48;
const OPENING: usize = 360;
const MAX_REPLIES: usize = 24;
/// In bytes: a table or a section that comes whole with the best hit; and a sheet, a list or a definition that does.
const SMALL: usize = 700;
const MEDIUM: usize = 1500;
/// How many lines of a wrapped sentence or a stack trace come with one of them, on each side.
const MAX_WRAPPED: usize = 3;
/// How far below a row its total is looked for.
const TOTAL_REACH: u64 = 12;

/// The better a hit, the more comes with it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rank {
    /// The best for the question, or for an entry of `also`.
    Best,
    OnSubject,
    Other,
}

pub fn of(reading: &Reading, index: usize, rank: Rank) -> io::Result<Vec<Quote>> {
    let (is_best, is_on_subject) = (rank == Rank::Best, rank != Rank::Other);
    let unit = &reading.units[index];
    let Quote { source, line, .. } = &unit.quote;
    let mut quotes = match &unit.block.kind {
        BlockKind::Heading => under(&unit.quote, if is_best { 2 * OPENING } else { OPENING / 2 })?,
        BlockKind::Turn(_) if is_on_subject => replies(reading, index, is_best),
        BlockKind::Object if is_on_subject => Vec::from_iter(next_message(reading, index)),
        BlockKind::Row => match source.document.table_at(*line)? {
            Some(table) => of_table(&unit.quote, table, is_best)?,
            None => Vec::new(),
        },
        BlockKind::Text => wrapped(reading, index),
        _ => Vec::new(),
    };
    if is_on_subject && unit.quote.words().trim_end_matches([' ', '*']).ends_with([':', '：']) && !unit.is_definition {
        quotes.extend(introduced(&unit.quote, if is_best { MEDIUM } else { OPENING })?);
    }
    // A short function, or a short section, is read whole.
    if let Some(title) = unit.title.map(|title| &reading.titles[title]).filter(|_| is_best && !unit.is_said()) {
        let small = if source.is_code() { MEDIUM } else { SMALL };
        if source.document.text.size_of(&[title.section.lines])? <= small as u64 {
            let inside = title.units.clone().filter(|unit| reading.is_allowed[*unit]).map(|unit| &reading.units[unit]);
            quotes.extend(inside.filter(|unit| unit.block.kind != BlockKind::Frame).map(|unit| unit.quote.clone()));
        }
    }
    Ok(quotes)
}

/// The replies to a turn that asks something: each short one, until somebody speaks again, and for the best hit the start of a long one.
fn replies(reading: &Reading, index: usize, is_best: bool) -> Vec<Quote> {
    let unit = &reading.units[index];
    let asks = |unit: usize| speech::asks(reading.units[unit].quote.words());
    let question = (index..unit.of_block.end).find(|unit| asks(*unit));
    let Some(question) = question.filter(|question| *question == index || is_best) else { return Vec::new() };
    let mut replies = vec![question];
    let mut speakers = vec![&unit.block.author];
    while let Some(block) = reading.next_block(replies[replies.len() - 1]) {
        let first = &reading.units[block.start];
        let is_short = reading.bytes(&block) - first.block.label_length <= SHORT_REPLY;
        let is_reply = matches!(first.block.kind, BlockKind::Turn(_)) && !speakers.contains(&&first.block.author);
        if !is_reply || replies.len() > MAX_REPLIES || !(is_short || (is_best && replies.len() == 1)) {
            break;
        }
        speakers.push(&first.block.author);
        // A name may have a line to itself.
        replies.extend(block.take(if first.quote.words().is_empty() { 2 } else { 1 }));
    }
    replies.into_iter().filter(|unit| reading.is_allowed[*unit]).map(|unit| reading.units[unit].quote.clone()).collect()
}

/// The longest field of the record that follows a question on the same day.
fn next_message(reading: &Reading, index: usize) -> Option<Quote> {
    let unit = &reading.units[index];
    let day = |unit: &Unit| unit.block.time?.date;
    let question = reading.units[unit.of_line.clone()].iter().find(|question| !question.introduces.is_empty())?;
    let fields =
        question.introduces.clone().filter(|field| reading.is_allowed[*field]).map(|field| &reading.units[field]);
    let longest = fields.filter(|field| day(field) == day(unit)).max_by_key(|field| field.quote.line_range.len())?;
    Some(Quote { range: longest.quote.line_range.clone(), ..longest.quote.clone() }.cut(2 * OPENING))
}

/// The first lines under a heading, past any further headings, up to about `bytes`.
fn under(heading: &Quote, bytes: usize) -> io::Result<Vec<Quote>> {
    let document = &heading.source.document;
    let sections = &document.whole_outline()?.sections;
    let starts_at = |line: u64| sections.binary_search_by_key(&line, |section| section.lines.first).is_ok();
    let below = Quote::read(&heading.source, Lines::new(heading.line + 1, heading.line + 20))?;
    let below = below
        .into_iter()
        .filter(|quote| !document.structure.is_frame(quote.line))
        .skip_while(|quote| starts_at(quote.line));
    Ok(up_to(below.take_while(|quote| !starts_at(quote.line)), bytes))
}

/// The items of the list, or the rows of the table, that a line opens.
fn introduced(opening: &Quote, bytes: usize) -> io::Result<Vec<Quote>> {
    let document = &opening.source.document;
    let below = Quote::read(&opening.source, Lines::new(opening.line + 1, opening.line + 80))?;
    let table = below.first().map(|first| document.table_at(first.line)).transpose()?.flatten();
    let is_inside = |quote: &Quote| match table {
        Some(table) => table.lines.contains(quote.line),
        None => is_item(quote.as_str()) || (document.kind == Kind::Markdown && quote.as_str().starts_with("  ")),
    };
    Ok(up_to(below.into_iter().filter(|quote| !document.structure.is_frame(quote.line)).take_while(is_inside), bytes))
}

/// All of a small table for the best hit. Otherwise the first rows under its heads, or the total that a row is part of.
fn of_table(row: &Quote, table: &Table, is_best: bool) -> io::Result<Vec<Quote>> {
    let Quote { source, line, .. } = row;
    let is_sheet = matches!(source.document.kind, Kind::Workbook | Kind::Csv);
    let small = if is_sheet { MEDIUM } else { SMALL };
    let start = Lines::new(table.lines.first, table.lines.last.min(table.lines.first + small as u64));
    if is_best && source.document.text.size_of(&[start])? <= small as u64 {
        return Quote::read(source, start);
    }
    let below = Quote::read(source, Lines::new(line + 1, table.lines.last.min(line + TOTAL_REACH)))?;
    if *line < table.body().first || table.groups.contains(line) {
        return Ok(up_to(below.into_iter(), OPENING));
    }
    let is_a_total = |row: &Quote| {
        let label = row.as_str().trim_start_matches(['|', ' ']).split(['|', ',', '\t']).next().unwrap_or_default();
        // "Total assets" is one too.
        label.split(' ').any(|text| is_total(&[Cell { column: 0, text }]))
    };
    Ok(if is_best && !is_a_total(row) { below.into_iter().filter(is_a_total).take(1).collect() } else { Vec::new() })
}

/// Half a sentence or half an error is no use.
fn wrapped(reading: &Reading, index: usize) -> Vec<Quote> {
    let block = &reading.units[index].of_block;
    let is_open = |unit: &usize| {
        let (this, next) = (&reading.units[*unit].quote, &reading.units[*unit + 1].quote);
        this.line != next.line && !this.as_str().trim_end().ends_with(['.', '。'])
    };
    let before = (block.start..index).rev().take(MAX_WRAPPED).take_while(is_open);
    let after = (index..block.end - 1).take(MAX_WRAPPED).take_while(is_open).map(|unit| unit + 1);
    before.chain(after).map(|unit| reading.units[unit].quote.clone()).collect()
}

/// Whole lines while there is room, and the start of the first in any case.
fn up_to(quotes: impl Iterator<Item = Quote>, bytes: usize) -> Vec<Quote> {
    let mut kept = Vec::new();
    let mut left = bytes;
    for quote in quotes {
        match left.checked_sub(quote.range.len()) {
            Some(rest) => left = rest,
            None if 2 * left > bytes => {
                kept.push(quote.cut(left));
                break;
            }
            None => break,
        }
        kept.push(quote);
    }
    kept
}
