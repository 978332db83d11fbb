//! Word files: a paragraph or a table's row a line, under the document's own headings.

use std::fs::File;

use lazyctx_document::Kind;
use roxmltree::Node;
use rustc_hash::{FxHashMap, FxHashSet};

use super::numbering::Numbering;
use super::package::{Link, Package, at, attribute, children, content, descendants, name, target, value};
use super::{Report, Writer, drawing, equation};
use crate::line::{AS_ABOVE, AS_LEFT, Line, WIDEST_MERGE};
use crate::paragraph::{self, Look, Paragraph};
use crate::symbols::SymbolFont;
use crate::typography::Script;
use crate::{Format, subtitles};

inventory::submit!(Format::binary("docx", Kind::Formatted, |file, head| super::WORD.includes(file, head), read));

const DEEPEST_STYLE: usize = 20;

/// What a style says of a paragraph or a run of text, or what that says of itself.
#[derive(Default, Clone)]
struct Style {
    based_on: Option<String>,
    heading: Option<usize>,
    list: Option<String>,
    list_level: Option<usize>,
    is_hidden: Option<bool>,
    is_struck: Option<bool>,
    script: Option<Script>,
    /// The inner `None` is a font with letters.
    font: Option<Option<SymbolFont>>,
}

impl Style {
    fn of(node: Node) -> Self {
        let title = value(node, &["name"]).unwrap_or_default().to_lowercase();
        Self {
            based_on: [&["basedOn"][..], &["pPr", "pStyle"], &["rPr", "rStyle"]]
                .iter()
                .find_map(|path| value(node, path))
                .map(str::to_owned),
            heading: paragraph::heading_named(&title).or_else(|| {
                value(node, &["pPr", "outlineLvl"])?.parse::<u8>().ok().map(|level| usize::from(level) + 1)
            }),
            list: value(node, &["pPr", "numPr", "numId"]).map(str::to_owned),
            list_level: value(node, &["pPr", "numPr", "ilvl"]).and_then(|level| level.parse().ok()),
            is_hidden: switch(node, "vanish"),
            is_struck: switch(node, "strike").max(switch(node, "dstrike")),
            script: script_of(node),
            font: at(node, &["rPr", "rFonts"])
                .and_then(|fonts| attribute(fonts, "ascii").or(attribute(fonts, "hAnsi")))
                .map(SymbolFont::named),
        }
    }
}

#[derive(Default)]
struct Reader {
    styles: FxHashMap<String, Style>,
    numbering: Numbering,
    /// Those of the part that is being read.
    links: Vec<Link>,
    /// Comments and notes, by the name of the element that refers to them and their id.
    asides: FxHashMap<(String, String), String>,
}

fn read(input: File, writer: &mut Writer) -> Report {
    let mut package = Package::open(input)?;
    let main = package.main_part()?;
    let mut reader = Reader::default();
    let mut margins = Vec::new();
    let mut notes = Vec::new();
    for Link { kind, target, .. } in package.links(&main) {
        if !["styles", "numbering", "comments", "footnotes", "endnotes", "header", "footer"].contains(&kind.as_str()) {
            continue;
        }
        reader.links = package.links(&target);
        let read = package.read(&target, |root, package| match kind.as_str() {
            "styles" => reader.styles.extend(
                children(root, "style")
                    .filter_map(|node| Some((attribute(node, "styleId")?.to_owned(), Style::of(node)))),
            ),
            "numbering" => reader.numbering = Numbering::of(root),
            "header" | "footer" => margins.push((kind.clone(), reader.joined(root, package))),
            _ => {
                for node in content(root) {
                    let by = attribute(node, "author").map(|author| format!(" by {author}")).unwrap_or_default();
                    let aside = format!("[{}{by}] {}", name(node), reader.joined(node, package));
                    let id = attribute(node, "id").unwrap_or_default().to_owned();
                    reader.asides.insert((format!("{}Reference", name(node)), id), aside);
                }
            }
        });
        notes.extend(read.err().map(|_| format!("its {kind} cannot be read")));
    }
    reader.links = package.links(&main);
    let lines = package.read(&main, |root, package| reader.blocks(root, package))?;
    let lines: Vec<Line> = lines.into_iter().map(|line| as_turn(&line.text()).map_or(line, Line::Text)).collect();
    paragraph::finished(lines)?.into_iter().for_each(|line| writer.write(line));
    let mut seen = FxHashSet::default();
    for (kind, said) in margins.iter().filter(|(_, said)| said.contains(char::is_alphabetic) && seen.insert(said)) {
        writer.text(&format!("[{kind}] {said}"));
    }
    Ok(notes)
}

/// An older transcript from Teams has a paragraph for each cue: its times, its speaker and its words.
fn as_turn(paragraph: &str) -> Option<String> {
    let (times, rest) = paragraph.split_once('\n')?;
    let (second, (speaker, said)) = (subtitles::timing(times)?, rest.split_once('\n')?);
    Some(format!("[{:02}:{:02}:{:02}] {speaker}: {said}", second / 3600, second / 60 % 60, second % 60))
}

impl Reader {
    /// The paragraphs and tables in a node, through any wrappers.
    fn blocks(&mut self, node: Node, package: &mut Package) -> Vec<Line> {
        let mut lines = Vec::new();
        for inner in content(node) {
            match name(inner) {
                "p" => lines.extend(self.paragraph(inner, package)),
                "tr" => lines.push(Line::row(&self.cells(inner, package))),
                "tbl" => lines.extend(self.blocks(inner, package).into_iter().chain([Line::TableBreak])),
                "altChunk" => lines.push(Line::Text("[an embedded document that cannot be read]".to_owned())),
                _ => lines.extend(self.blocks(inner, package)),
            }
        }
        lines
    }

    fn joined(&mut self, node: Node, package: &mut Package) -> String {
        paragraph::joined(self.blocks(node, package))
    }

    fn cells(&mut self, node: Node, package: &mut Package) -> Vec<String> {
        let mut cells = vec![String::new(); cell_count(node, &["trPr", "gridBefore"]).unwrap_or(0)];
        for inner in content(node) {
            if name(inner) != "tc" {
                cells.extend(self.cells(inner, package));
                continue;
            }
            let is_continued =
                at(inner, &["tcPr", "vMerge"]).is_some_and(|merge| attribute(merge, "val") != Some("restart"));
            let said = self.joined(inner, package);
            cells.push(if is_continued && said.is_empty() { AS_ABOVE.to_owned() } else { said });
            cells.extend((1..cell_count(inner, &["tcPr", "gridSpan"]).unwrap_or(1)).map(|_| AS_LEFT.to_owned()));
        }
        cells
    }

    /// Its own line, then those of any boxes, notes and comments in it.
    fn paragraph(&mut self, node: Node, package: &mut Package) -> Vec<Line> {
        let own = Style::of(node);
        let styles = self.styles_from(&own);
        let heading = styles.clone().find_map(|style| style.heading).filter(|level| *level <= 9);
        let level = styles.clone().find_map(|style| style.list_level).unwrap_or(0);
        let list = styles.clone().find_map(|style| style.list.clone());
        drop(styles);

        let mut paragraph = Paragraph::default();
        self.runs(node, self.look(&own, Look::default()), &mut paragraph, package);
        let is_deleted = at(node, &["pPr", "rPr", "del"]).is_some();
        let label = list.filter(|_| !is_deleted).and_then(|list| self.numbering.next(&list, level));
        paragraph.into_lines(heading, label.map(|label| (level, label)))
    }

    /// A style, and those that it is based on.
    fn styles_from<'a>(&'a self, own: &'a Style) -> impl Iterator<Item = &'a Style> + Clone {
        std::iter::successors(Some(own), |style| self.styles.get(style.based_on.as_ref()?)).take(DEEPEST_STYLE)
    }

    /// How text looks that has a style of its own, within text that looks like `outer`.
    fn look(&self, own: &Style, outer: Look) -> Look {
        let switch = |of: fn(&Style) -> Option<bool>| self.styles_from(own).find_map(of);
        Look {
            is_hidden: switch(|style| style.is_hidden).unwrap_or(outer.is_hidden),
            is_struck: switch(|style| style.is_struck).unwrap_or(outer.is_struck),
            script: self.styles_from(own).find_map(|style| style.script).unwrap_or(outer.script),
            font: self.styles_from(own).find_map(|style| style.font).unwrap_or(outer.font),
        }
    }

    /// Adds all that is in a node to its paragraph.
    fn runs(&mut self, node: Node, look: Look, paragraph: &mut Paragraph, package: &mut Package) {
        for inner in content(node) {
            match name(inner) {
                "t" => paragraph.add(inner.text().unwrap_or_default(), look),
                "delText" => paragraph.add(inner.text().unwrap_or_default(), Look { is_struck: true, ..look }),
                "tab" | "ptab" => paragraph.text.push('\t'),
                "br" | "cr" => paragraph.add("\n", Look::default()),
                "instrText" => paragraph.field.push_str(inner.text().unwrap_or_default()),
                "fldChar" => {
                    let code = std::mem::take(&mut paragraph.field);
                    equation::of_field(&code).iter().for_each(|said| paragraph.add(said, look));
                    self.runs(inner, look, paragraph, package);
                }
                "sym" => paragraph.add(&symbol(inner).to_string(), Look { font: None, ..look }),
                "oMath" => {
                    let ends_number = paragraph.text.ends_with(|c: char| c.is_ascii_digit());
                    paragraph.add(&format!("{}{}", if ends_number { " " } else { "" }, equation::text_of(inner)), look);
                }
                "ddList" => {
                    let chosen =
                        value(inner, &["result"]).or(value(inner, &["default"])).and_then(|at| at.parse().ok());
                    let entry = children(inner, "listEntry").nth(chosen.unwrap_or(0));
                    paragraph.add(entry.and_then(|entry| attribute(entry, "val")).unwrap_or_default(), look);
                }
                "noBreakHyphen" => paragraph.text.push('-'),
                // Text that was moved is also where it went.
                "pPr" | "rPr" | "moveFrom" | "rt" => {}
                "txbxContent" => paragraph.floating.extend(self.blocks(inner, package)),
                "txBody" => paragraph.floating.extend(drawing::text_lines(inner)),
                "pic" | "imagedata" => {
                    let frame = inner.ancestors().find_map(|outer| at(outer, &["docPr"]));
                    let description = frame.and_then(|frame| attribute(frame, "descr"));
                    paragraph.text.push_str(&drawing::picture(description.unwrap_or_default()));
                }
                "checkBox" => {
                    let state = descendants(inner, "checked").next().or(at(inner, &["default"]));
                    let is_checked = state.is_some_and(|state| attribute(state, "val") != Some("0"));
                    paragraph.text.push_str(if is_checked { "☒" } else { "☐" });
                }
                reference @ ("commentReference" | "footnoteReference" | "endnoteReference") => {
                    let key = (reference.to_owned(), attribute(inner, "id").unwrap_or_default().to_owned());
                    paragraph.floating.extend(self.asides.remove(&key).map(Line::Text));
                }
                "hyperlink" => {
                    let start = paragraph.text.len();
                    self.runs(inner, look, paragraph, package);
                    paragraph.link(start, target(&self.links, attribute(inner, "id")));
                }
                other => {
                    if other == "graphicData" {
                        paragraph.floating.extend(drawing::graphic(inner, &self.links, package));
                    }
                    let look = if other == "r" { self.look(&Style::of(inner), look) } else { look };
                    self.runs(inner, Look { is_struck: look.is_struck || other == "del", ..look }, paragraph, package);
                }
            }
        }
    }
}

fn cell_count(node: Node, path: &[&'static str]) -> Option<usize> {
    value(node, path).and_then(|count| count.parse().ok()).map(|count: usize| count.min(WIDEST_MERGE))
}

/// Whether a run or a style turns a property such as `strike` on or off, if it does either.
fn switch(node: Node, flag: &'static str) -> Option<bool> {
    at(node, &["rPr", flag]).map(|flag| !matches!(attribute(flag, "val"), Some("0" | "false" | "off")))
}

fn script_of(node: Node) -> Option<Script> {
    // Longer text is moved up only to line it up with something.
    let is_short = at(node, &["t"]).and_then(|text| text.text()).is_some_and(|text| text.len() <= 3);
    let is_moved_up = is_short && value(node, &["rPr", "position"]).and_then(|height| height.parse().ok()) >= Some(6);
    match value(node, &["rPr", "vertAlign"]) {
        Some("superscript") => Some(Script::Raised),
        Some("subscript") => Some(Script::Lowered),
        other => is_moved_up.then_some(Script::Raised).or(other.map(|_| Script::Level)),
    }
}

/// A character that was inserted from a font's table.
fn symbol(node: Node) -> char {
    let code = attribute(node, "char").and_then(|code| char::from_u32(u32::from_str_radix(code, 16).ok()?));
    let sign = code.and_then(|code| match SymbolFont::named(attribute(node, "font").unwrap_or("Wingdings")) {
        Some(font) => font.sign(code),
        None => Some(code).filter(|code| !('\u{e000}'..='\u{f8ff}').contains(code)),
    });
    sign.unwrap_or(char::REPLACEMENT_CHARACTER)
}
