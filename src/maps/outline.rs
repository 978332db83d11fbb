//! The map of Markdown and of web pages: their headings, with ranges and sizes.

use std::io;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::even;
use crate::document::Document;
use crate::reply::{Room, Row, cost_of};
use crate::text;
use crate::tree::Lines;

/// A longer text gets equal ranges, and each of those zooms in to an outline.
const LARGEST: u64 = 16_000_000;

struct Heading {
    level: usize,
    title: String,
    line: u64,
    offset: usize,
}

pub fn map(document: &Document, lines: Lines, room: Room) -> io::Result<Vec<Row>> {
    let (start, end) = document.extent(lines)?;
    let text = if end - start.offset <= LARGEST { document.text(lines)? } else { String::new() };
    let headings = headings(&text, lines.first);
    let down_to = |level: usize| headings.iter().filter(|heading| heading.level <= level).collect::<Vec<_>>();
    let rows = |shown: &[&Heading], step: usize| {
        let opening = Heading { level: 0, title: "(before the first heading)".into(), line: lines.first, offset: 0 };
        let all: Vec<&Heading> =
            Some(&opening).filter(|_| shown[0].line > lines.first).into_iter().chain(shown.iter().copied()).collect();
        let groups: Vec<&[&Heading]> = all.chunks(step).collect();
        let row = |(index, group): (usize, &&[&Heading])| {
            let (next_line, next_offset) =
                groups.get(index + 1).map_or((lines.last + 1, text.len()), |next| (next[0].line, next[0].offset));
            let more = if group.len() > 1 { format!(" and {} more", group.len() - 1) } else { String::new() };
            let label = format!(
                "{} {}{more} · {}",
                "#".repeat(group[0].level),
                group[0].title,
                text::size((next_offset - group[0].offset) as u64)
            );
            Row::span(group[0].line, next_line - 1, label.trim_start())
        };
        groups.iter().enumerate().map(row).collect::<Vec<Row>>()
    };
    // The deepest level that fits. Failing that, the shallowest, with neighbours joined.
    let levels: Vec<Vec<&Heading>> = (1..=6).map(down_to).filter(|shown| shown.len() > 1).collect();
    let whole = levels.iter().rev().filter(|shown| shown.len() <= room.tokens).map(|shown| rows(shown, 1));
    let joined = levels.first().into_iter().flat_map(|shown| {
        let steps = std::iter::successors(Some((shown.len() / room.tokens.max(1)).max(2)), |step| {
            Some(step + step.div_ceil(4))
        });
        steps.take_while(|step| *step <= shown.len()).map(|step| rows(shown, step))
    });
    whole.chain(joined).find(|rows| room.holds(cost_of(rows))).map_or_else(|| even::map(document, lines, room), Ok)
}

fn headings(text: &str, first_line: u64) -> Vec<Heading> {
    let (mut headings, mut is_inside) = (Vec::<Heading>::new(), false);
    for (event, range) in Parser::new_ext(text, Options::ENABLE_YAML_STYLE_METADATA_BLOCKS).into_offset_iter() {
        match (event, headings.last_mut()) {
            (Event::Start(Tag::Heading { level, .. }), last) => {
                let (line, from) = last.map_or((first_line, 0), |last| (last.line, last.offset));
                let line = line + text::slice(text, from, range.start).matches('\n').count() as u64;
                headings.push(Heading { level: level as usize, title: String::new(), line, offset: range.start });
                is_inside = true;
            }
            (Event::End(TagEnd::Heading(_)), Some(last)) => {
                (last.title, is_inside) = (text::shorten(&last.title, 120).into_owned(), false)
            }
            (Event::Text(words) | Event::Code(words), Some(last)) if is_inside => last.title.push_str(&words),
            _ => {}
        }
    }
    headings
}
