//! OpenDocument's paragraphs, lists and tables, which its texts and its presentations share.

use lazyctx_reply::{OrLog, text};
use roxmltree::Node;
use rustc_hash::{FxHashMap, FxHashSet};

use super::package::{Package, at, attribute, children, content, descendants, name};
use super::{drawing, numbering};
use crate::html_lines;
use crate::line::{AS_ABOVE, AS_LEFT, Line, WIDEST_MERGE};
use crate::paragraph::{self, Look, Paragraph};
use crate::symbols::SymbolFont;
use crate::typography::Script;

const DEEPEST_STYLE: usize = 20;
const LEVELS: usize = 10;
const DEEPEST_INDENT: usize = 80;

#[derive(Default)]
struct Style {
    parent: Option<String>,
    is_hidden: Option<bool>,
    is_struck: Option<bool>,
    script: Option<Script>,
    font: Option<Option<SymbolFont>>,
}

/// How one level of a list is numbered. A bullet has no format.
#[derive(Default, Clone)]
struct Level {
    format: Option<String>,
    prefix: String,
    suffix: String,
    start: u32,
    /// How many levels' numbers it shows, as 3 in `1.2.1`.
    shown: usize,
}

#[derive(Default)]
pub struct Reader {
    styles: FxHashMap<String, Style>,
    /// By their names. That of headings has none.
    list_styles: FxHashMap<String, Vec<Level>>,
    /// The last number at each level, for each style of list.
    counts: FxHashMap<String, [Option<u32>; LEVELS]>,
    /// The text of each tracked deletion, by its id.
    deletions: FxHashMap<String, String>,
    /// The text of each equation, by the address of its object.
    equations: FxHashMap<String, String>,
    /// The style of the list that is open, its depth, and the label of an item whose first paragraph is still to come.
    list: (String, usize),
    label: Option<String>,
}

impl Reader {
    /// Reads the styles, and then gives `read` the root of the content.
    pub fn open<T>(package: &mut Package, read: impl FnOnce(&mut Self, Node) -> T) -> Result<(Self, T), String> {
        package.check_not_encrypted()?;
        let mut reader = Self::default();
        if package.has("styles.xml") {
            package.read("styles.xml", |root, _| reader.add_styles(root))?;
        }
        let result = package.read("content.xml", |root, package| {
            reader.add_styles(root);
            let addresses = descendants(root, "object").filter_map(|object| attribute(object, "href"));
            for address in addresses.collect::<FxHashSet<_>>() {
                reader.equations.extend(equation_at(address, package).map(|said| (address.to_owned(), said)));
            }
            for region in descendants(root, "changed-region") {
                let deleted = at(region, &["deletion"]).map(|deletion| paragraph::joined(reader.blocks(deletion)));
                reader.deletions.extend(attribute(region, "id").map(str::to_owned).zip(deleted));
            }
            read(&mut reader, root)
        })?;
        Ok((reader, result))
    }

    fn add_styles(&mut self, root: Node) {
        for node in content(root).filter(|group| name(*group).ends_with("styles")).flat_map(content) {
            let own_name = attribute(node, "name").unwrap_or_default().to_owned();
            match name(node) {
                "style" => drop(self.styles.insert(own_name, Style::of(node))),
                "list-style" => drop(self.list_styles.insert(own_name, content(node).map(Level::of).collect())),
                "outline-style" => drop(self.list_styles.insert(String::new(), content(node).map(Level::of).collect())),
                _ => {}
            }
        }
    }

    /// A style's name, and those of the styles that it is based on.
    fn lineage<'a>(&'a self, node: Node<'a, '_>) -> impl Iterator<Item = &'a str> {
        let parent = |own: &&str| self.styles.get(*own)?.parent.as_deref();
        std::iter::successors(attribute(node, "style-name"), parent).take(DEEPEST_STYLE)
    }

    fn look(&self, node: Node, outer: Look) -> Look {
        let styles = || self.lineage(node).filter_map(|own| self.styles.get(own));
        Look {
            is_hidden: styles().find_map(|style| style.is_hidden).unwrap_or(outer.is_hidden),
            is_struck: styles().find_map(|style| style.is_struck).unwrap_or(outer.is_struck),
            script: styles().find_map(|style| style.script).unwrap_or(outer.script),
            font: styles().find_map(|style| style.font).unwrap_or(outer.font),
        }
    }

    /// The paragraphs and tables in a node, through any wrappers.
    pub fn blocks(&mut self, node: Node) -> Vec<Line> {
        content(node).flat_map(|inner| self.block(inner)).collect()
    }

    pub fn block(&mut self, node: Node) -> Vec<Line> {
        match name(node) {
            "p" | "h" => self.paragraph(node),
            "list" => self.list(node),
            "table" => self.table(node),
            "annotation" => vec![self.comment(node)],
            "frame" => self.frame(node),
            "tracked-changes" | "change-info" | "forms" | "notes" => Vec::new(),
            // An index's template has a title too.
            other if other.ends_with("-source") => Vec::new(),
            _ => self.blocks(node),
        }
    }

    /// A frame offers the same thing in several forms, of which the first is the best.
    fn frame(&mut self, frame: Node) -> Vec<Line> {
        let description = ["desc", "title"].iter().find_map(|kind| at(frame, &[kind])?.text());
        match content(frame).find(|inner| !matches!(name(*inner), "desc" | "title")) {
            Some(inner) if name(inner) == "image" => {
                vec![Line::Text(drawing::picture(description.unwrap_or_default()))]
            }
            Some(_) if let Some(said) = self.equation_in(frame) => vec![Line::Text(said.to_owned())],
            Some(inner) if name(inner).starts_with("object") => {
                vec![Line::Text("[an embedded object that is not read]".into())]
            }
            Some(inner) => {
                let outer = (std::mem::take(&mut self.list), self.label.take());
                let lines = self.block(inner);
                (self.list, self.label) = outer;
                lines
            }
            None => Vec::new(),
        }
    }

    fn equation_in(&self, frame: Node) -> Option<&str> {
        self.equations.get(attribute(at(frame, &["object"])?, "href")?).map(String::as_str)
    }

    fn comment(&mut self, node: Node) -> Line {
        let by = at(node, &["creator"]).and_then(|creator| creator.text()).map(|author| format!(" by {author}"));
        Line::Text(format!("[comment{}] {}", by.unwrap_or_default(), paragraph::joined(self.blocks(node))))
    }

    fn list(&mut self, node: Node) -> Vec<Line> {
        let outer = self.list.clone();
        let style = attribute(node, "style-name").map_or(outer.0.clone(), str::to_owned);
        let depth = outer.1.min(LEVELS - 1);
        let goes_on =
            attribute(node, "continue-numbering") == Some("true") || attribute(node, "continue-list").is_some();
        if depth == 0 && !goes_on {
            self.counts.remove(&style);
        }
        self.list = (style.clone(), depth + 1);
        let mut lines = Vec::new();
        for item in content(node) {
            // An item that only holds a deeper list has no number.
            if name(item) == "list-item" && content(item).next().is_some_and(|first| name(first) != "list") {
                self.label =
                    Some(self.next_label(&style, depth, attribute(item, "start-value")).unwrap_or_else(|| "-".into()));
            }
            lines.extend(self.blocks(item));
        }
        (self.list, self.label) = (outer, None);
        lines
    }

    /// Counts an item. `None` for a bullet, and for a heading that has no number.
    fn next_label(&mut self, style: &str, depth: usize, start: Option<&str>) -> Option<String> {
        let levels = self.list_styles.get(style)?;
        let own = levels.get(depth)?;
        let counts = self.counts.entry(style.to_owned()).or_default();
        let next = counts[depth].map_or(own.start, |last| last.saturating_add(1));
        counts[depth] = Some(start.and_then(|start| start.parse().ok()).unwrap_or(next));
        counts[depth + 1..].fill(None);
        own.format.as_ref()?;
        let shown = (depth + 1).saturating_sub(own.shown)..=depth;
        let numbers = shown.filter_map(|at| {
            Some(numbering::spelt(counts[at].unwrap_or(levels[at].start), levels[at].format.as_ref()?))
        });
        Some(format!("{}{}{}", own.prefix, numbers.collect::<Vec<_>>().join("."), own.suffix).trim().to_owned())
    }

    fn table(&mut self, table: Node) -> Vec<Line> {
        let outer = (std::mem::take(&mut self.list), self.label.take());
        let is_own = |row: &Node| row.ancestors().find(|outer| name(*outer) == "table") == Some(table);
        let mut lines = Vec::new();
        for row in descendants(table, "table-row").filter(is_own) {
            let (mut cells, mut spanned) = (Vec::new(), 0);
            for cell in content(row) {
                let count = |name: &str| {
                    attribute(cell, name).and_then(|count| count.parse().ok()).unwrap_or(1usize).clamp(1, WIDEST_MERGE)
                };
                let said = paragraph::joined(self.blocks(cell));
                for _ in 0..count("number-columns-repeated") {
                    match name(cell) {
                        "covered-table-cell" if spanned > 0 => spanned -= 1,
                        "covered-table-cell" => cells.push(AS_ABOVE.to_owned()),
                        // Not every program writes the cells that a span covers.
                        _ => {
                            spanned = count("number-columns-spanned") - 1;
                            cells.extend([said.clone()].into_iter().chain(vec![AS_LEFT.to_owned(); spanned]));
                        }
                    }
                }
            }
            lines.push(Line::row(&cells));
        }
        (self.list, self.label) = outer;
        lines.into_iter().chain([Line::TableBreak]).collect()
    }

    fn paragraph(&mut self, node: Node) -> Vec<Line> {
        let level =
            attribute(node, "outline-level").and_then(|level| level.parse().ok()).unwrap_or(1usize).clamp(1, LEVELS);
        let heading =
            if name(node) == "h" { Some(level) } else { self.lineage(node).any(|style| style == "Title").then_some(1) };
        let item = match self.label.take() {
            Some(label) if heading.is_none() || label != "-" => {
                Some((if heading.is_some() { 0 } else { self.list.1.saturating_sub(1) }, label))
            }
            None if name(node) == "h" && attribute(node, "is-list-header").is_none() => {
                self.next_label("", level - 1, None).map(|label| (0, label))
            }
            _ => None,
        };
        let mut paragraph = Paragraph::default();
        self.runs(node, self.look(node, Look::default()), &mut paragraph);
        paragraph.into_lines(heading, item)
    }

    fn runs(&mut self, node: Node, look: Look, paragraph: &mut Paragraph) {
        for inner in node.children() {
            match name(inner) {
                // White space in the file counts as one space.
                _ if inner.is_text() => {
                    let words: Vec<&str> = inner.text().unwrap_or_default().split([' ', '\t', '\r', '\n']).collect();
                    let last = words.len() - 1;
                    let kept =
                        words.iter().enumerate().filter(|(at, word)| !word.is_empty() || *at == 0 || *at == last);
                    let said = kept.map(|(_, word)| *word).collect::<Vec<_>>().join(" ");
                    paragraph.add(if paragraph.text.is_empty() { said.trim_start_matches(' ') } else { &said }, look);
                }
                "s" if let Some(indent) = indent_at_end(&paragraph.text) => {
                    let more = attribute(inner, "c").and_then(|count| count.parse().ok()).unwrap_or(1);
                    paragraph.text.push_str(&" ".repeat((DEEPEST_INDENT - indent).min(more)));
                }
                "s" => paragraph.text.push(' '),
                "tab" => paragraph.text.push('\t'),
                "line-break" => paragraph.add("\n", Look::default()),
                "a" => {
                    let start = paragraph.text.len();
                    self.runs(inner, look, paragraph);
                    paragraph.link(start, attribute(inner, "href").filter(|address| !address.starts_with('#')));
                }
                "change" => {
                    let deleted = attribute(inner, "change-id").and_then(|id| self.deletions.get(id));
                    deleted
                        .iter()
                        .for_each(|deleted| paragraph.add(&format!("{deleted} "), Look { is_struck: true, ..look }));
                }
                "note" => {
                    let said = children(inner, "note-body")
                        .map(|body| paragraph::joined(self.blocks(body)))
                        .collect::<String>();
                    paragraph
                        .floating
                        .push(Line::Text(format!("[{}] {said}", attribute(inner, "note-class").unwrap_or("footnote"))));
                }
                "ruby-text" | "desc" | "title" if name(node) != "p" && name(node) != "h" && name(node) != "span" => {}
                "frame" if let Some(said) = self.equation_in(inner) => paragraph.add(said, look),
                "annotation" | "frame" | "custom-shape" | "g" | "rect" | "ellipse" => {
                    let lines = self.block(inner);
                    paragraph.floating.extend(lines);
                }
                _ => self.runs(inner, self.look(inner, look), paragraph),
            }
        }
    }
}

/// How far the last line is indented, if it has nothing else yet and may be indented further.
fn indent_at_end(text: &str) -> Option<usize> {
    let indent = text.bytes().rev().take(DEEPEST_INDENT).take_while(|byte| *byte == b' ').count();
    matches!(text.bytes().rev().nth(indent), None | Some(b'\n')).then_some(indent)
}

/// `None` for any other object, and for one that cannot be read. Its frame then says so.
fn equation_at(address: &str, package: &mut Package) -> Option<String> {
    let part = format!("{}/content.xml", address.trim_start_matches("./").trim_end_matches('/'));
    let written = package.has(&part).then(|| package.text(&part))?.or_log("reading an embedded object")?;
    // OpenOffice gives each element a prefix.
    let written = written.replace("<math:", "<").replace("</math:", "</");
    let math = text::rest(&written, text::head(&written, 1000).find("<math")?);
    Some(paragraph::joined(html_lines::of(math)))
}

impl Style {
    fn of(node: Node) -> Self {
        let property = |name: &str| attribute(at(node, &["text-properties"])?, name);
        let script = |position: &str| match position.trim_start() {
            position if position.starts_with("sub") || position.starts_with('-') => Script::Lowered,
            position if position.starts_with('0') => Script::Level,
            _ => Script::Raised,
        };
        Self {
            parent: attribute(node, "parent-style-name").map(str::to_owned),
            is_hidden: property("display").map(|display| display == "none"),
            is_struck: property("text-line-through-style").map(|style| style != "none"),
            script: property("text-position").map(script),
            font: property("font-name").map(SymbolFont::named),
        }
    }
}

impl Level {
    fn of(node: Node) -> Self {
        let text = |name: &str| attribute(node, name).unwrap_or_default();
        // By their names in DOCX.
        let format = match text("num-format") {
            "" => None,
            "a" => Some("lowerLetter"),
            "A" => Some("upperLetter"),
            "i" => Some("lowerRoman"),
            "I" => Some("upperRoman"),
            other if other.starts_with('一') => Some("chineseCounting"),
            _ => Some("decimal"),
        };
        Self {
            format: format.map(str::to_owned),
            prefix: text("num-prefix").to_owned(),
            suffix: text("num-suffix").to_owned(),
            start: text("start-value").parse().unwrap_or(1),
            shown: text("display-levels").parse().unwrap_or(1),
        }
    }
}
