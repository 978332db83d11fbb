//! A document's sections: its headings, its definitions, or a diff's files and hunks.

mod code;
mod diff;
mod headings;

use std::io;

use lazyctx_reply::Lines;
use serde::{Deserialize, Serialize};

pub use self::code::is_source;
pub use self::headings::{add_days, marked_level};
use super::Structure;
use crate::Kind;
use crate::text::{Cached, Text};

/// A longer text has no outline, though each range of it up to this size has.
pub(super) const LARGEST: u64 = 16_000_000;
const WORTH_CACHING: u64 = 1_000_000;
/// A title is cut at this many bytes.
const LONGEST_TITLE: usize = 120;

/// How a document marks its structure.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Syntax {
    /// Its format gave its sections, so no line of its text can pose as a heading.
    Given,
    Markdown,
    /// Plain text, which may have headings in any of the usual styles.
    Prose,
    Code(&'static code::Language),
    Diff,
    Csv,
    #[default]
    None,
}

impl Syntax {
    /// That of a view which a format wrote.
    pub(crate) fn of_view(kind: Kind) -> Self {
        if kind.needs_view() || kind == Kind::Transcript { Self::Given } else { Self::None }
    }

    /// That of a file's own text. `name` is in lower case, and `opening` is the start of the text.
    pub(crate) fn of(kind: Kind, name: &str, opening: &str) -> Self {
        let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
        if matches!(extension, "diff" | "patch") || diff::starts(opening) {
            return Self::Diff;
        }
        match kind {
            Kind::Markdown => Self::Markdown,
            Kind::Csv => Self::Csv,
            Kind::Transcript if matches!(extension, "md" | "markdown" | "mdx") => Self::Markdown,
            Kind::Transcript => Self::Prose,
            Kind::Text => match code::language(name, opening) {
                Some(language) => Self::Code(language),
                None if matches!(extension, "" | "txt" | "text" | "rst" | "adoc") => Self::Prose,
                None => Self::None,
            },
            _ => Self::None,
        }
    }

    pub fn has_headings(self) -> bool {
        matches!(self, Self::Given | Self::Markdown | Self::Prose)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Section {
    /// From 1, for the outermost.
    pub level: usize,
    pub title: String,
    /// How many `#` its heading is written with, if it has any.
    pub hashes: usize,
    /// With those of the sections inside it.
    pub lines: Lines,
}

impl Section {
    /// A section that runs until the next one at its level or above.
    pub fn starting(level: usize, title: &str, line: u64) -> Self {
        let title = lazyctx_reply::text::shorten(title.trim(), LONGEST_TITLE).into_owned();
        Self { level, title, hashes: 0, lines: Lines::new(line, u64::MAX) }
    }

    /// The same, under a heading that is written as in Markdown.
    pub fn marked(level: usize, title: &str, line: u64) -> Self {
        Self { hashes: level, ..Self::starting(level, title, line) }
    }

    /// Its title, behind any `#`.
    pub fn heading(&self) -> String {
        if self.hashes == 0 { self.title.clone() } else { format!("{} {}", "#".repeat(self.hashes), self.title) }
    }
}

/// Sections in the order of their first lines.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Outline {
    pub sections: Vec<Section>,
}

impl Structure {
    /// The sections that start in some lines.
    pub fn outline(&self, text: &Text, lines: Lines) -> io::Result<Outline> {
        match self.syntax {
            Syntax::Given => {
                let inside = self.sections.iter().filter(|section| lines.contains(section.lines.first));
                Ok(Outline::nested(inside.cloned().collect(), lines.last.min(text.line_count()?)))
            }
            Syntax::Csv | Syntax::None => Ok(Outline::default()),
            syntax => Outline::of_text(syntax, text, lines),
        }
    }
}

impl Outline {
    fn of_text(syntax: Syntax, text: &Text, lines: Lines) -> io::Result<Self> {
        let size = text.size_of(&[lines])?;
        if size > LARGEST {
            return Ok(Self::default());
        }
        if size < WORTH_CACHING || size < text.body.len() {
            return Ok(Self::read(syntax, &text.read(lines)?, lines.first));
        }
        // Dating a document needs its whole outline, so nearly every call does.
        let cached = Cached::new(text, "outline", (size, format!("{syntax:?}")));
        if let Some(outline) = cached.load() {
            return Ok(outline);
        }
        let outline = Self::read(syntax, &text.read(lines)?, lines.first);
        cached.save(&outline, text.body.range.end);
        Ok(outline)
    }

    pub fn read(syntax: Syntax, text: &str, first_line: u64) -> Self {
        let mut sections = match syntax {
            Syntax::Markdown => headings::in_markdown(text, first_line),
            Syntax::Prose => headings::in_prose(text, first_line),
            Syntax::Code(language) => code::definitions(language, text, first_line),
            Syntax::Diff => diff::files_and_hunks(text, first_line),
            Syntax::Given | Syntax::Csv | Syntax::None => Vec::new(),
        };
        if syntax.has_headings() {
            headings::add_days(&mut sections, text, first_line);
        }
        Self::nested(sections, (first_line + text.lines().count() as u64).saturating_sub(1))
    }

    /// Ends each section where the next at its level or above starts.
    fn nested(mut sections: Vec<Section>, last_line: u64) -> Self {
        let mut open: Vec<usize> = Vec::new();
        for index in 0..sections.len() {
            sections[index].lines.last = sections[index].lines.last.min(last_line);
            let Section { level, lines, .. } = sections[index];
            while let Some(ended) = open.pop_if(|outer| sections[*outer].level >= level) {
                let own = &mut sections[ended].lines;
                // Two bookmarks may lead to one line.
                own.last = own.last.min(lines.first - 1).max(own.first);
            }
            open.push(index);
        }
        Self { sections }
    }

    /// The sections that a line is in, from the outermost. A title over the whole document is not one of them.
    pub fn around(&self, line: u64) -> Vec<&Section> {
        let Some(first) = self.sections.first() else { return Vec::new() };
        let is_title = self.sections.iter().skip(1).all(|section| section.level > first.level);
        let started = self.sections.partition_point(|section| section.lines.first <= line);
        let mut around: Vec<&Section> =
            self.sections[..started].iter().filter(|section| section.lines.contains(line)).collect();
        if is_title && around.len() > 1 && around[0] == first && first.hashes == 1 {
            around.remove(0);
        }
        around
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outline(name: &str, text: &str) -> Vec<String> {
        let kind = if name.ends_with(".md") { Kind::Markdown } else { Kind::Text };
        let sections = Outline::read(Syntax::of(kind, name, text), text, 1).sections;
        sections.iter().map(|section| format!("{} {}", section.lines, section.heading())).collect()
    }

    #[test]
    fn headings_nest_and_code_blocks_have_none() {
        let text = "# Plan\n## One `a`\n```\n# comment\n```\n### Deep\nKim: said so\nand more\n---\n## Two\nend\n";
        assert_eq!(outline("a.md", text), ["1-11 # Plan", "2-9 ## One a", "6-9 ### Deep", "10-11 ## Two"]);
    }

    #[test]
    fn plain_text_has_headings_in_the_usual_styles() {
        assert_eq!(outline("a.rst", "Guide\n=====\n\nUse\n~~~\ntext\n"), ["1-6 Guide", "4-6 Use"]);
        assert_eq!(outline("a.adoc", "= Guide\n\n== Use\ntext\n"), ["1-4 Guide", "3-4 Use"]);
        assert_eq!(outline("a.txt", "一、预算\n一、二月都超支了。\n二、招聘\n好\n"), ["1-2 一、预算", "3-4 二、招聘"]);
        assert_eq!(
            outline("a.txt", "第一章 总则\n第一节 范围\n第二章 付款\n"),
            ["1-2 第一章 总则", "2 第一节 范围", "3 第二章 付款"]
        );
        assert_eq!(outline("a.conf", "# One\n\n# Two\n"), [""; 0]);
    }

    #[test]
    fn a_definition_has_its_comments_and_holds_those_inside_it() {
        let text = "import os\n\n# Why.\n@cached\nclass Cart:\n    def add(self):\n        pass\n\n    def pay(self):\n        pass\n\ndef main():\n    pass\n\nmain()\n";
        assert_eq!(outline("a.py", text), ["3-10 class Cart", "6-7 def add", "9-10 def pay", "12-13 def main"]);
        let text = "fn long(\n    a: u8,\n) -> u8\nwhere\n    u8: Copy,\n{\n    a\n}\nconst X: u8 = 1;\n";
        assert_eq!(outline("a.rs", text), ["1-8 fn long"]);
        let text = "class Kiln {\n  async fire(\n    load: Load,\n  ): Promise<void> {\n    heat(\n      load,\n    );\n  }\n}\n";
        assert_eq!(outline("a.ts", text), ["1-9 class Kiln", "2-8 fire"]);
    }

    #[test]
    fn a_diff_has_files_and_hunks_whatever_its_lines_look_like() {
        let text = "diff --git a/a.sql b/a.sql\n--- a/a.sql\n+++ b/a.sql\n@@ -1,2 +1,2 @@ top\n--- a comment\n+++ more\n same\n\
            @@ -9 +9,2 @@\n same\n+new\n--- a/gone.txt\n+++ /dev/null\n@@ -1 +0,0 @@\n-old\n";
        assert_eq!(
            outline("output", text),
            ["1-10 a.sql · +2 -1", "4-7 @@ 1 top", "8-10 @@ 9", "11-14 gone.txt · +0 -1", "13-14 @@ 0"]
        );
    }
}
