//! A word processor's paragraphs, as DOCX, OpenDocument and RTF all have them.

use lazyctx_document::Kind;

use crate::classify;
use crate::line::Line;
use crate::symbols::{self, SymbolFont};
use crate::typography::{self, Script};

/// How a run of text looks.
#[derive(Default, Clone, Copy)]
pub struct Look {
    pub is_hidden: bool,
    pub is_struck: bool,
    pub script: Script,
    pub font: Option<SymbolFont>,
}

/// A paragraph as it is read.
#[derive(Default)]
pub struct Paragraph {
    pub text: String,
    /// The lines of the boxes, notes and comments in it.
    pub floating: Vec<Line>,
    /// That of its last text, and where that started.
    script: (Script, usize),
    /// The code of the field that is being read.
    pub field: String,
}

impl Paragraph {
    fn turn_to(&mut self, script: Script) {
        if script != self.script.0 {
            typography::mark_script(&mut self.text, self.script.1, self.script.0);
            self.script = (script, self.text.len());
        }
    }

    pub fn add(&mut self, said: &str, look: Look) {
        let said = symbols::shown(said, look.font);
        self.turn_to(look.script);
        let said = if look.is_struck && !said.trim().is_empty() { typography::struck(&said) } else { said };
        self.text.push_str(&if look.is_hidden { typography::hidden(&said) } else { said });
    }

    /// Makes a link of the text from `start` on, unless that already shows the address.
    pub fn link(&mut self, start: usize, address: Option<&str>) {
        self.turn_to(Script::Level);
        let label = self.text.split_off(self.text.floor_char_boundary(start));
        let address = address.filter(|address| !address.contains(label.trim()));
        self.text.push_str(&address.map_or(label.clone(), |address| format!("[{label}]({address})")));
    }

    /// Its own line, then those that float. `item` is its depth in a list, from 0, and its number or bullet.
    pub fn into_lines(mut self, heading: Option<usize>, item: Option<(usize, String)>) -> Vec<Line> {
        self.turn_to(Script::Level);
        let said = typography::with_marks_joined(&self.text);
        let is_blank = said.trim().is_empty();
        let text = match item {
            Some((depth, label)) if !is_blank => format!("{}{label} {said}", "  ".repeat(depth)),
            _ => said,
        };
        let own = match heading {
            Some(level) if !is_blank => Line::Heading { level, title: text },
            _ => Line::Text(text),
        };
        [own].into_iter().chain(self.floating).collect()
    }
}

/// The level that a style's name gives, in lower case. Word has nine, and calls a copy of the first `heading 11`.
pub fn heading_named(style: &str) -> Option<usize> {
    let level = style.strip_prefix("heading ").and_then(|level| level.parse().ok());
    level.filter(|level| (1..=9).contains(level)).or((style == "title").then_some(1))
}

/// Some paragraphs in one line, for a cell or a note.
pub fn joined(lines: Vec<Line>) -> String {
    let lines = lines.into_iter().map(|line| match line {
        Line::Heading { title, .. } => title.trim().to_owned(),
        line => line.text().trim().to_owned(),
    });
    lines.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("; ")
}

/// A whole document's lines, with its breaks of line, and as a transcript if it is one. It fails for a scan.
pub fn finished(lines: Vec<Line>) -> Result<Vec<Line>, String> {
    let has_only_images = lines.iter().all(|line| line.text().replace("[image]", "").trim().is_empty());
    if has_only_images && lines.iter().any(|line| !line.text().is_empty()) {
        return Err("has only images, such as scanned pages, and no text".into());
    }
    let texts: Vec<_> =
        lines.iter().map(Line::text).filter(|text| !text.is_empty()).take(classify::SAMPLE_LINES * 2).collect();
    let is_talk = classify::is_only_talk(&classify::opening_lines(&texts.join("\n")));
    let mut finished = Vec::from_iter(is_talk.then_some(Line::Kind(Kind::Transcript)));
    for line in lines {
        match line {
            Line::Text(text) => finished.extend(text.lines().map(|line| Line::Text(line.to_owned()))),
            line => finished.push(line),
        }
    }
    Ok(finished)
}
