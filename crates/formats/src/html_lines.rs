//! HTML as lines: a block or a table's row each, with Markdown's marks. It goes tag by tag, so no nesting makes it slow.

use std::cell::RefCell;

use html5ever::tokenizer::states::RawKind;
use html5ever::tokenizer::{BufferQueue, Tag, TagKind, Token, TokenSink, TokenSinkResult, Tokenizer, TokenizerOpts};
use lazyctx_reply::text;

use super::html_looks::{Looks, attribute, has_attribute};
use super::html_math::Math;
use super::office::numbering;
use super::typography::{self, Script};
use crate::line::{AS_ABOVE, AS_LEFT, Line, WIDEST_MERGE};

const BLOCKS: &str = "p div br hr dt dd dl section article header footer nav main aside form figure figcaption caption \
    summary details address";
/// These have no end tag.
const VOID: [&str; 9] = ["img", "br", "hr", "input", "meta", "link", "col", "source", "wbr"];
/// Stands where a block ends inside a cell, until the cell does.
const BREAK_IN_CELL: char = '\n';
const DEEPEST_INDENT: usize = 8;
const PIECE: usize = 16 << 10;
/// No merge is followed past this column, since a few bytes could otherwise fill thousands of cells.
const LAST_MERGED_COLUMN: usize = 100;

pub fn of(page: &str) -> Vec<Line> {
    until(page, &mut || false)
}

/// The lines up to where `must_stop`. A tag takes time by the square of how many attributes it has.
pub fn until(mut page: &str, must_stop: &mut dyn FnMut() -> bool) -> Vec<Line> {
    let input = BufferQueue::default();
    let tokenizer = Tokenizer::new(Sink::default(), TokenizerOpts::default());
    while !page.is_empty() && !must_stop() {
        // Text is given in the pieces that it is fed in, so those end between tags where they can.
        let piece = text::head(page, PIECE);
        let piece =
            piece.rfind('>').filter(|_| piece.len() < page.len()).map_or(piece, |end| text::head(piece, end + 1));
        page = text::rest(page, piece.len());
        input.push_back(piece.into());
        // It would only say that a script is to be run, which this sink never asks for.
        let _ = tokenizer.feed(&input);
    }
    tokenizer.end();
    let mut writer = tokenizer.sink.0.into_inner();
    writer.end_row();
    writer.end_line();
    writer.lines
}

#[derive(Default)]
struct Sink(RefCell<Writer>);

impl TokenSink for Sink {
    type Handle = ();

    fn process_token(&self, token: Token, _: u64) -> TokenSinkResult<()> {
        let mut writer = self.0.borrow_mut();
        match token {
            Token::CharacterTokens(characters) => match writer.code.as_deref() {
                Some("style") => writer.looks.add_style_sheet(&characters),
                Some("math/tex") => writer.add(&characters),
                Some(_) => {}
                None => writer.add(&characters),
            },
            Token::TagToken(tag) if tag.kind == TagKind::EndTag => writer.close(&tag.name),
            Token::TagToken(tag) => {
                if matches!(&*tag.name, "script" | "style" | "title") && !tag.self_closing {
                    // MathJax keeps a formula's TeX in a script.
                    let is_formula = attribute(&tag, "type").starts_with("math/tex");
                    writer.code = Some(if is_formula { "math/tex" } else { &tag.name }.to_owned());
                    let kind = if &*tag.name == "script" { RawKind::ScriptData } else { RawKind::Rawtext };
                    return TokenSinkResult::RawData(kind);
                }
                writer.open(&tag);
            }
            _ => {}
        }
        TokenSinkResult::Continue
    }
}

#[derive(Default)]
struct Table {
    /// It holds headings or other tables, and so only lays the page out.
    is_layout: bool,
    cells: Vec<String>,
    /// For each column, how many more rows a cell above covers.
    covered: Vec<usize>,
    /// The columns and rows that the open cell covers.
    open: Option<(usize, usize)>,
}

impl Table {
    fn pass_covered(&mut self) {
        while let Some(rows) = self.covered.get_mut(self.cells.len()).filter(|rows| **rows > 0) {
            *rows -= 1;
            self.cells.push(AS_ABOVE.into());
        }
    }
}

struct Counter {
    next: u32,
    step: i32,
    /// As Word names it.
    style: &'static str,
}

impl Counter {
    /// A list that counts down from its length has no numbers here, since that is not yet known.
    fn of(list: &Tag) -> Option<Self> {
        let is_reversed = has_attribute(list, "reversed");
        let next = attribute(list, "start").parse().ok().or((!is_reversed).then_some(1))?;
        let styles = [("a", "lowerLetter"), ("A", "upperLetter"), ("i", "lowerRoman"), ("I", "upperRoman")];
        let style =
            styles.iter().find(|(kind, _)| *kind == attribute(list, "type")).map_or("decimal", |(_, style)| style);
        (&*list.name == "ol").then_some(Self { next, step: if is_reversed { -1 } else { 1 }, style })
    }

    fn count(&mut self, item: &Tag) -> String {
        let number = attribute(item, "value").parse().unwrap_or(self.next);
        self.next = number.saturating_add_signed(self.step);
        numbering::spelt(number, self.style)
    }
}

/// What the line that is being read is.
#[derive(Default)]
enum Mark {
    #[default]
    None,
    Heading(usize),
    /// With its bullet or number.
    Item(String),
}

#[derive(Default)]
struct Writer {
    lines: Vec<Line>,
    mark: Mark,
    text: String,
    /// The element that is open, if its content is not the page's text.
    code: Option<String>,
    is_preformatted: bool,
    /// Where in the text the open superscript or subscript began.
    script_start: usize,
    /// The open link leads to a footnote, so its number is raised.
    is_in_reference: bool,
    quotes: usize,
    /// Each open list, with its count if it has numbers.
    lists: Vec<Option<Counter>>,
    tables: Vec<Table>,
    looks: Looks,
    math: Math,
    /// The entries of the drop-down list that is open, each with whether it is chosen.
    options: Option<Vec<(String, bool)>>,
}

impl Writer {
    fn add(&mut self, characters: &str) {
        if self.math.is_open() {
            return self.math.add(characters);
        }
        if let Some(options) = &mut self.options {
            return options.last_mut().into_iter().for_each(|(entry, _)| entry.push_str(characters));
        }
        for (index, line) in typography::plain(characters).split('\n').enumerate() {
            if index > 0 {
                if self.is_preformatted { self.end_line() } else { self.text.push(' ') }
            }
            self.looks.write(line, &mut self.text);
        }
    }

    fn open(&mut self, tag: &Tag) {
        let name = &*tag.name;
        if name == "math" || self.math.is_open() {
            self.math.open(name);
            if tag.self_closing {
                self.close(name);
            }
            return;
        }
        self.looks.open(tag, is_block(name));
        match name {
            "h1" | "h2" | "h3" | "h4" | "h5" | "h6" => {
                self.leave_cell();
                self.mark = Mark::Heading(text::rest(name, 1).parse().unwrap_or(1));
            }
            "pre" => {
                self.leave_cell();
                self.lines.push(Line::Text("```".into()));
                self.is_preformatted = true;
            }
            "table" => {
                self.leave_cell();
                self.tables.push(Table::default());
            }
            "tr" => self.end_row(),
            "td" | "th" => {
                self.end_cell();
                let [columns, rows] =
                    ["colspan", "rowspan"].map(|name| attribute(tag, name).parse().unwrap_or(1).clamp(1, WIDEST_MERGE));
                if let Some(table) = self.tables.last_mut().filter(|table| !table.is_layout) {
                    table.open = Some((columns, rows));
                }
            }
            "ul" | "ol" => {
                self.end_block();
                self.lists.push(Counter::of(tag));
            }
            "li" => {
                self.end_block();
                let indent = "  ".repeat(self.lists.len().saturating_sub(1).min(DEEPEST_INDENT));
                self.mark = Mark::Item(match self.lists.last_mut() {
                    Some(Some(counter)) => format!("{indent}{}. ", counter.count(tag)),
                    _ => format!("{indent}* "),
                });
            }
            "blockquote" => {
                self.end_block();
                self.quotes += 1;
            }
            "sup" | "sub" => self.script_start = self.text.len(),
            "a" if ["epub:type", "role", "class"].iter().any(|key| is_note_reference(attribute(tag, key))) => {
                (self.script_start, self.is_in_reference) = (self.text.len(), true);
            }
            "input" if matches!(attribute(tag, "type"), "checkbox" | "radio") => {
                self.add(if has_attribute(tag, "checked") { "☑" } else { "☐" });
            }
            "input"
                if !matches!(attribute(tag, "type"), "hidden" | "password") && !attribute(tag, "value").is_empty() =>
            {
                self.add(&format!(" {} ", attribute(tag, "value")));
            }
            "select" => self.options = Some(Vec::new()),
            "option" => {
                self.options.iter_mut().for_each(|all| all.push((String::new(), has_attribute(tag, "selected"))))
            }
            _ if (name == "svg" || attribute(tag, "role") == "img") && !attribute(tag, "aria-label").is_empty() => {
                self.add(&format!("[{}]", attribute(tag, "aria-label")));
            }
            "img" if !attribute(tag, "alt").trim().is_empty() => self.add(&format!("[{}]", attribute(tag, "alt"))),
            _ if is_block(name) => self.end_block(),
            _ => {}
        }
        if tag.self_closing || VOID.contains(&name) {
            self.looks.close(name);
        }
    }

    /// Shows what a drop-down list shows: its chosen entries, or else its first.
    fn end_options(&mut self) {
        let Some(options) = self.options.take() else { return };
        let chosen: Vec<&str> =
            options.iter().filter(|(_, is_chosen)| *is_chosen).map(|(entry, _)| entry.trim()).collect();
        let first = options.first().map_or("", |(entry, _)| entry);
        self.add(&format!(" {} ", if chosen.is_empty() { first.to_owned() } else { chosen.join(", ") }));
    }

    fn close(&mut self, name: &str) {
        if self.code.take().is_some() {
            return self.looks.end_style_sheet();
        }
        if self.math.is_open() {
            if let Some(formula) = self.math.close(name) {
                self.text.push_str(&formula);
                self.looks.note_formula();
            }
            return;
        }
        if !matches!(name, "option" | "optgroup") {
            self.end_options();
        }
        self.looks.close(name);
        match name {
            "sup" | "a" if name == "sup" || self.is_in_reference => {
                self.is_in_reference = false;
                if !text::rest(&self.text, self.script_start).starts_with('^') {
                    typography::mark_script(&mut self.text, self.script_start, Script::Raised);
                }
            }
            "sub" => typography::mark_script(&mut self.text, self.script_start, Script::Lowered),
            "td" | "th" => self.end_cell(),
            "tr" => self.end_row(),
            "table" => {
                self.end_row();
                self.tables.pop();
                self.lines.push(Line::TableBreak);
            }
            "pre" if self.is_preformatted => {
                self.end_line();
                self.is_preformatted = false;
                self.lines.push(Line::Text("```".into()));
            }
            "ul" | "ol" | "li" | "blockquote" | "h1" | "h2" | "h3" | "h4" | "h5" | "h6" => {
                self.end_block();
                self.mark = Mark::None;
                self.lists.pop_if(|_| matches!(name, "ul" | "ol"));
                self.quotes = self.quotes.saturating_sub(usize::from(name == "blockquote"));
            }
            _ if is_block(name) => self.end_block(),
            _ => {}
        }
    }

    fn end_block(&mut self) {
        if self.tables.last().is_some_and(|table| table.open.is_some()) {
            self.text.push(BREAK_IN_CELL)
        } else {
            self.end_line()
        }
    }

    fn take_text(&mut self) -> String {
        let said = typography::with_marks_joined(&std::mem::take(&mut self.text));
        // Two numbers must not read as one with a space in it.
        let said =
            said.split(BREAK_IN_CELL).filter(|part| !part.trim().is_empty()).fold(String::new(), |said, part| {
                let is_digit = |c: char| c.is_ascii_digit();
                let are_numbers = said.trim_end().ends_with(is_digit) && part.trim_start().starts_with(is_digit);
                let between = if are_numbers {
                    "; "
                } else if said.is_empty() {
                    ""
                } else {
                    " "
                };
                said + between + part
            });
        if self.is_preformatted { said.trim_end().to_owned() } else { text::squeeze(&said) }
    }

    fn end_line(&mut self) {
        let said = self.take_text();
        if said.is_empty() {
            return;
        }
        let line = match std::mem::take(&mut self.mark) {
            Mark::None => Line::Text(said),
            Mark::Heading(level) => Line::Heading { level, title: said },
            Mark::Item(bullet) => Line::Text(bullet + &said),
        };
        // What is quoted is no section of this page.
        let quotes = "> ".repeat(self.quotes.min(DEEPEST_INDENT));
        self.lines.push(if quotes.is_empty() { line } else { Line::Text(quotes + &line.text()) });
    }

    fn end_cell(&mut self) {
        let Some((columns, rows)) = self.tables.last_mut().and_then(|table| table.open.take()) else {
            return self.end_line();
        };
        let said = self.take_text();
        self.mark = Mark::None;
        if let Some(table) = self.tables.last_mut() {
            table.pass_covered();
            let first = table.cells.len();
            let (columns, rows) = if first + columns > LAST_MERGED_COLUMN { (1, 1) } else { (columns, rows) };
            table.cells.extend([said].into_iter().chain((1..columns).map(|_| AS_LEFT.into())));
            table.covered.resize(table.covered.len().max(first + columns), 0);
            table.covered[first..first + columns].fill(rows - 1);
        }
    }

    fn end_row(&mut self) {
        self.end_cell();
        if let Some(table) = self.tables.last_mut().filter(|table| !table.cells.is_empty()) {
            table.pass_covered();
            let row = Line::row(&std::mem::take(&mut table.cells));
            self.lines.extend(Some(row).filter(|row| !row.text().is_empty()));
        }
    }

    /// What follows cannot be part of a row's line.
    fn leave_cell(&mut self) {
        self.end_row();
        if let Some(table) = self.tables.last_mut() {
            table.is_layout = true;
        }
    }
}

fn is_note_reference(kind: &str) -> bool {
    kind.ends_with("noteref") || kind.ends_with("note-ref")
}

fn is_block(name: &str) -> bool {
    BLOCKS.split(' ').any(|block| block == name)
}
