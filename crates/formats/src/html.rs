//! Web pages as their text, with Markdown's marks for headings and lists.

use std::io::{self, BufRead, Read};
use std::sync::LazyLock;

use lazyctx_document::structure::outline::{self, Section};
use lazyctx_document::{Kind, Output};
use lazyctx_reply::text;
use regex::Regex;

use super::{Format, Render, Sample, html_lines};
use crate::line::Line;

inventory::submit!(Format::text("html", Kind::Formatted, recognises, Render::Whole(render)).with_title(title));

/// A page is parsed whole, which takes many times its size in memory.
const LARGEST: u64 = 16_000_000;

fn recognises(sample: &Sample) -> bool {
    let start = text::head(sample.text.trim_start(), 512).to_ascii_lowercase();
    let is_named = sample.name.ends_with(".html") || sample.name.ends_with(".htm");
    start.starts_with('<') && (is_named || start.starts_with("<!doctype html") || start.starts_with("<html"))
}

fn render(input: &mut dyn BufRead, output: &mut Output) -> io::Result<()> {
    let mut page = Vec::new();
    if input.take(LARGEST).read_to_end(&mut page)? as u64 == LARGEST {
        output.note("only the first 16 MB of the page are rendered; raw: true shows all of it".into());
    }
    write(&String::from_utf8_lossy(&page), output)
}

pub fn write(page: &str, output: &mut Output) -> io::Result<()> {
    if let Some(date) = date_tag(page) {
        output.date(date);
    }
    let mut checked = Ok(());
    let lines = html_lines::until(page, &mut || {
        checked = output.check();
        checked.is_err()
    });
    checked?;
    let mut sections = sections_of(&lines, output).into_iter().peekable();
    for line in lines {
        match line {
            Line::Heading { .. } => output.line(&line.text()),
            line => line.write(output),
        }
        if let Some(section) = sections.next_if(|section| section.lines.first == output.line_count()) {
            output.section(section);
        }
    }
    Ok(())
}

/// Its headings, within the days that a messenger's export marks with a date on a line of its own.
fn sections_of(lines: &[Line], output: &Output) -> Vec<Section> {
    let mut sections = Vec::new();
    let mut text = String::new();
    let first = output.line_count() + 1;
    for (number, line) in (first..).zip(lines.iter().filter(|line| !matches!(line, Line::TableBreak))) {
        if let Line::Heading { level, title } = line {
            sections.push(Section::marked(*level, &output.as_shown(title), number));
        }
        text.extend([&*line.text(), "\n"]);
    }
    outline::add_days(&mut sections, &text, first);
    sections
}

fn title(opening: &str) -> String {
    let title = opening.split_once("<title>").and_then(|(_, rest)| rest.split_once("</"));
    title.map(|(title, _)| text::squeeze(&title.replace("&amp;", "&"))).unwrap_or_default()
}

/// The `meta` tag that gives its date.
fn date_tag(page: &str) -> Option<&str> {
    static META: LazyLock<Regex> = LazyLock::new(|| {
        let names = r"date|dc\.date|dcterms\.created|article:published_time|datePublished";
        Regex::new(&format!(r#"(?i-u)<meta [ -=?-~]*["'](?:{names})["'][ -=?-~]*>"#)).expect("the pattern is valid")
    });
    META.find(text::head(page, 64 << 10)).map(|tag| tag.as_str())
}
