//! RTF: a line for each paragraph, as in DOCX.

mod charsets;
mod field;
mod story;
mod tokens;

use std::io::{self, BufRead, Read};

use encoding_rs::{Encoding, WINDOWS_1252};
use lazyctx_document::{Kind, Output};
use lazyctx_reply::text;
use rustc_hash::FxHashMap;

use self::field::Form;
use self::story::{Layout, Story};
use self::tokens::{Token, Tokens};
use crate::line::{AS_ABOVE, AS_LEFT, Line};
use crate::paragraph::{self, Look};
use crate::symbols::SymbolFont;
use crate::typography::{self, Script};
use crate::{Format, Render, html_lines};

inventory::submit!(Format::text(
    "rtf",
    Kind::Formatted,
    |sample| sample.text.trim_start().starts_with("{\\rtf"),
    Render::Undecoded(render)
));

/// Pictures make up most of a large one.
const LARGEST: u64 = 300_000_000;
/// Deeper groups share their parent's state.
const DEEPEST_GROUP: usize = 1000;
const DEEPEST_STORY: usize = 8;

/// The groups that hold no text for a reader, other than those that `\*` marks.
const UNSEEN: [&str; 16] = [
    "colortbl",
    "info",
    "listtable",
    "listoverridetable",
    "revtbl",
    "nonshppict",
    "shprslt",
    "nonesttables",
    "pn",
    "xe",
    "tc",
    "sv",
    "ftnsep",
    "ftnsepc",
    "aftnsep",
    "aftnsepc",
];
const SIGNS: [(&str, &str); 15] = [
    ("tab", "\t"),
    ("line", "\n"),
    ("~", " "),
    ("_", "-"),
    ("emdash", "—"),
    ("endash", "–"),
    ("bullet", "•"),
    ("lquote", "‘"),
    ("rquote", "’"),
    ("ldblquote", "“"),
    ("rdblquote", "”"),
    ("emspace", " "),
    ("enspace", " "),
    ("qmspace", " "),
    ("nestcell", " / "),
];

fn render(input: &mut dyn BufRead, output: &mut Output) -> io::Result<()> {
    let mut bytes = Vec::new();
    if input.take(LARGEST).read_to_end(&mut bytes)? as u64 == LARGEST {
        output.note(format!("only its first {} are read", text::size(LARGEST)));
    }
    match paragraph::finished(lines(&bytes)) {
        Ok(lines) => lines.into_iter().filter_map(Line::tidied).for_each(|line| line.write(output)),
        Err(why) => output.refuse(why),
    }
    Ok(())
}

pub fn lines(bytes: &[u8]) -> Vec<Line> {
    let mut reader = Reader::new();
    // RTF has no UTF-8, but scripts write it all the same.
    let escaped = str::from_utf8(bytes).ok().filter(|text| !text.is_ascii()).map(escape_unicode);
    Tokens(escaped.as_ref().map_or(bytes, String::as_bytes)).for_each(|token| reader.read(token));
    while !reader.outer.is_empty() || reader.too_deep > 0 {
        reader.read(Token::Close);
    }
    reader.flush();
    if let Some(page) = reader.page {
        return html_lines::of(&page);
    }
    let mut lines = reader.stories.swap_remove(0).into_lines(reader.last_layout);
    lines.extend(reader.margins.into_iter().map(Line::Text));
    lines
}

fn escape_unicode(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_ascii() {
            escaped.push(c);
        } else {
            let units: String = c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit} ")).collect();
            escaped.extend(["{\\uc0", &units, "}"]);
        }
    }
    escaped
}

/// Where a group's text goes.
#[derive(Default, Clone, Copy, PartialEq)]
enum Destination {
    #[default]
    Text,
    Nowhere,
    Fonts,
    Styles,
    Label,
    FieldCode,
    Author,
    /// An entry of a form's list.
    Choice,
    /// The name of one of a shape's properties.
    Property,
    /// A tag of the web page that Outlook wrapped in RTF.
    Tag,
}

/// What a group inherits from the one around it.
#[derive(Default, Clone, Copy)]
struct State {
    destination: Destination,
    look: Look,
    layout: Layout,
    font: i32,
    style: i32,
    /// How many characters stand in for each one of Unicode.
    stand_ins: Option<u32>,
    /// In a wrapped web page, this is there only for readers of RTF.
    is_not_of_page: bool,
}

/// What is to be done when a group ends.
#[derive(Default, Clone, Copy)]
enum Ending {
    #[default]
    Nothing,
    /// Its story is a note, a comment, a header or a footer, or with no name a text box.
    Story(&'static str),
    /// It is a field's result, which started here in the paragraph.
    Result(usize),
    /// It is a whole field, which started here.
    Field(usize),
}

struct Reader {
    state: State,
    ending: Ending,
    outer: Vec<(State, Ending)>,
    too_deep: usize,
    last_layout: Layout,
    /// The last control was `\*`: a group that is not known is to be passed over.
    is_optional: bool,
    /// Text that is not decoded yet, and how many stand-ins are still to come.
    bytes: Vec<u8>,
    units: Vec<u16>,
    to_skip: u32,
    encoding: &'static Encoding,
    default_font: i32,
    fonts: FxHashMap<i32, (Option<&'static Encoding>, Option<SymbolFont>)>,
    heading_styles: FxHashMap<i32, usize>,
    /// The name of the font or the style that is being defined, and the author of the next comment.
    name: String,
    author: String,
    /// The name of the last property of a shape, and what the open field has said of its form.
    property: String,
    form: Form,
    /// The body, and any that are open inside it.
    stories: Vec<Story>,
    margins: Vec<String>,
    page: Option<String>,
}

impl Reader {
    fn new() -> Self {
        Self {
            state: State::default(),
            ending: Ending::Nothing,
            outer: Vec::new(),
            too_deep: 0,
            last_layout: Layout::default(),
            is_optional: false,
            bytes: Vec::new(),
            units: Vec::new(),
            to_skip: 0,
            encoding: WINDOWS_1252,
            default_font: 0,
            fonts: FxHashMap::default(),
            heading_styles: FxHashMap::default(),
            name: String::new(),
            author: String::new(),
            property: String::new(),
            form: Form::default(),
            stories: vec![Story::default()],
            margins: Vec::new(),
            page: None,
        }
    }

    fn story(&mut self) -> &mut Story {
        self.stories.last_mut().expect("the body is never closed")
    }

    fn read(&mut self, token: Token) {
        let is_unseen = self.state.destination == Destination::Nowhere;
        match token {
            Token::Byte(_) | Token::Word(..) if is_unseen => {}
            Token::Byte(_) if self.to_skip > 0 => self.to_skip -= 1,
            Token::Byte(byte) => {
                if !self.units.is_empty() {
                    self.flush();
                }
                self.bytes.push(byte);
            }
            Token::Word("u", Some(unit)) => {
                if !self.bytes.is_empty() {
                    self.flush();
                }
                self.units.push(unit as u16);
                self.to_skip = self.state.stand_ins.unwrap_or(1);
            }
            // It may stand between the two halves of a character.
            Token::Word("uc", count) => self.state.stand_ins = count.map(i32::unsigned_abs),
            Token::Word(word, number) => {
                self.flush();
                self.to_skip = 0;
                let is_optional = std::mem::replace(&mut self.is_optional, word == "*");
                if !self.enter(word) && !self.set(word, number) && is_optional {
                    self.state.destination = Destination::Nowhere;
                }
            }
            Token::Open if self.outer.len() == DEEPEST_GROUP => self.too_deep += 1,
            Token::Close if self.too_deep > 0 => self.too_deep -= 1,
            Token::Open => {
                self.flush();
                self.outer.push((self.state, std::mem::take(&mut self.ending)));
            }
            Token::Close => self.close(),
        }
    }

    fn close(&mut self) {
        self.flush();
        (self.to_skip, self.last_layout) = (0, self.state.layout);
        match self.ending {
            Ending::Nothing => {}
            Ending::Story(name) => self.end_story(name),
            Ending::Result(start) => {
                let paragraph = &mut self.story().paragraph;
                // With no result, the code is needed when the field ends.
                let code =
                    if paragraph.text.len() == start { String::new() } else { std::mem::take(&mut paragraph.field) };
                let address = code.trim().strip_prefix("HYPERLINK").filter(|rest| !rest.contains("\\l "));
                paragraph.link(start, address.map(|rest| rest.split('"').nth(1).unwrap_or(rest.trim())));
            }
            Ending::Field(start) => {
                let (form, look) = (std::mem::take(&mut self.form), self.state.look);
                let paragraph = &mut self.story().paragraph;
                let code = std::mem::take(&mut paragraph.field);
                let said = field::shown(&code, &form).filter(|_| paragraph.text.len() == start);
                said.iter().for_each(|said| paragraph.add(said, look));
            }
        }
        (self.state, self.ending) = self.outer.pop().unwrap_or_default();
    }

    fn end_story(&mut self, name: &str) {
        let Some(story) = self.stories.pop() else { return };
        let lines = story.into_lines(Layout::default());
        if name.is_empty() {
            return self.story().paragraph.floating.extend(lines);
        }
        let by = if name == "comment" && !self.author.is_empty() {
            format!(" by {}", std::mem::take(&mut self.author).trim())
        } else {
            String::new()
        };
        let said = paragraph::joined(lines);
        let line = format!("[{name}{by}] {said}");
        match name {
            "footnote" | "comment" => self.story().paragraph.floating.push(Line::Text(line)),
            _ if said.contains(char::is_alphabetic) && !self.margins.contains(&line) => self.margins.push(line),
            _ => {}
        }
    }

    /// False unless the word says where its group's text goes.
    fn enter(&mut self, word: &str) -> bool {
        let story = match word {
            "footnote" => Some("footnote"),
            "annotation" => Some("comment"),
            "header" | "headerl" | "headerr" | "headerf" => Some("header"),
            "footer" | "footerl" | "footerr" | "footerf" => Some("footer"),
            "shptxt" | "dptxbxtext" => Some(""),
            // Of a shape's properties, only the words that are drawn as art are read.
            "sv" if self.property.trim() == "gtextUNICODE" => Some(""),
            _ => None,
        };
        if let Some(name) =
            story.filter(|_| self.stories.len() < DEEPEST_STORY && matches!(self.ending, Ending::Nothing))
        {
            self.stories.push(Story::default());
            (self.ending, self.state.layout, self.state.look) =
                (Ending::Story(name), Layout::default(), Look::default());
            return true;
        }
        self.state.destination = match word {
            "fonttbl" => Destination::Fonts,
            "stylesheet" => Destination::Styles,
            "listtext" | "pntext" => Destination::Label,
            "fldinst" => Destination::FieldCode,
            "atnauthor" => Destination::Author,
            "htmltag" => Destination::Tag,
            "pict" => {
                self.add("[image]");
                Destination::Nowhere
            }
            "fldrslt" if matches!(self.ending, Ending::Nothing) => {
                self.ending = Ending::Result(self.story().paragraph.text.len());
                Destination::Text
            }
            // One inside another's code is a part of that.
            "field" if matches!(self.ending, Ending::Nothing) && self.state.destination == Destination::Text => {
                self.ending = Ending::Field(self.story().paragraph.text.len());
                Destination::Text
            }
            "ffl" => {
                self.form.choices.push(String::new());
                Destination::Choice
            }
            "sn" => {
                self.property.clear();
                Destination::Property
            }
            "shppict" | "shpinst" | "do" | "formfield" => self.state.destination,
            _ if UNSEEN.contains(&word) => Destination::Nowhere,
            _ => return false,
        };
        true
    }

    /// False for a word that is not known.
    fn set(&mut self, word: &str, number: Option<i32>) -> bool {
        let (value, is_on) = (number.unwrap_or(0), number != Some(0));
        let state = &mut self.state;
        match word {
            "ansicpg" => self.encoding = codepage::to_encoding(value as u16).unwrap_or(self.encoding),
            "mac" => self.encoding = encoding_rs::MACINTOSH,
            "ffres" => self.form.result = number,
            "ffdefres" => self.form.default = value,
            "fromhtml" => self.page = Some(String::new()),
            "htmlrtf" => state.is_not_of_page = is_on,
            "deff" => (self.default_font, state.font) = (value, value),
            "f" => state.font = value,
            "fcharset" | "cpg" if state.destination == Destination::Fonts => {
                let encoding =
                    if word == "cpg" { codepage::to_encoding(value as u16) } else { charsets::encoding_of(value) };
                self.fonts.entry(state.font).or_default().0 = encoding;
            }
            "plain" => (state.look, state.font) = (Look::default(), self.default_font),
            "v" => state.look.is_hidden = is_on,
            "strike" | "striked" | "deleted" => state.look.is_struck = is_on,
            "super" => state.look.script = Script::Raised,
            "sub" => state.look.script = Script::Lowered,
            "nosupersub" => state.look.script = Script::Level,
            "pard" => state.layout = Layout::default(),
            "s" => (state.style, state.layout.heading) = (value, self.heading_styles.get(&value).copied()),
            "outlinelevel" => state.layout.heading = (0..9).contains(&value).then(|| value as usize + 1),
            "ilvl" => state.layout.list_depth = value.clamp(0, 8) as usize,
            "intbl" => state.layout.is_in_table = true,
            _ => return self.lay_out(word, value),
        }
        true
    }

    fn lay_out(&mut self, word: &str, value: i32) -> bool {
        let layout = self.state.layout;
        match word {
            _ if let Some((_, sign)) = SIGNS.iter().find(|(own, _)| *own == word) => self.add(sign),
            "par" if self.page.is_some() => self.add("\n"),
            _ if self.state.destination != Destination::Text => return false,
            "par" | "sect" | "page" | "nestrow" => self.story().end_paragraph(layout),
            "trowd" => self.story().define_row(),
            "clmrg" => self.story().merge = Some(AS_LEFT),
            "clvmrg" => self.story().merge = Some(AS_ABOVE),
            "cellx" => self.story().define_cell(value),
            "cell" => self.story().end_cell(),
            "row" => self.story().end_row(),
            _ => return false,
        }
        true
    }

    fn flush(&mut self) {
        if self.bytes.is_empty() && self.units.is_empty() {
            return;
        }
        let (own, symbols) = self.fonts.get(&self.state.font).copied().unwrap_or_default();
        let text = match symbols.filter(|_| self.state.destination != Destination::Fonts) {
            Some(_) => self.bytes.iter().map(|byte| char::from(*byte)).collect(),
            None => charsets::encoding_for(&self.bytes, own, self.encoding)
                .decode_without_bom_handling(&self.bytes)
                .0
                .into_owned(),
        };
        let text = text + &String::from_utf16_lossy(&self.units);
        self.bytes.clear();
        self.units.clear();
        self.state.look.font = symbols;
        self.add(&text);
        self.state.look.font = None;
    }

    fn add(&mut self, text: &str) {
        let State { destination, look, is_not_of_page, .. } = self.state;
        match (destination, &mut self.page) {
            (Destination::Tag, Some(page)) => page.push_str(text),
            (Destination::Text, Some(page)) if !is_not_of_page => page.push_str(&html_escape::encode_text(text)),
            (Destination::Text, None) => self.story().paragraph.add(text, look),
            (Destination::FieldCode, None) => self.story().paragraph.field.push_str(text),
            (Destination::Choice, _) => self.form.choices.last_mut().into_iter().for_each(|last| last.push_str(text)),
            (Destination::Property, _) => self.property.push_str(text),
            (Destination::Author, _) => self.author.push_str(text),
            (Destination::Label, None) if !text.trim().is_empty() => {
                let label = self.story().label.get_or_insert_default();
                let is_number = look.font.is_none()
                    && (!label.is_empty() || (text.contains(char::is_alphanumeric) && text.trim() != "o"));
                label.push_str(if is_number { text.trim() } else { "-" });
            }
            (Destination::Fonts | Destination::Styles, _) => {
                self.name.push_str(text);
                if self.name.ends_with(';') {
                    self.define();
                }
            }
            _ => {}
        }
    }

    /// Ends an entry in the table of fonts or of styles.
    fn define(&mut self) {
        let name = typography::plain(std::mem::take(&mut self.name).trim_end_matches(';').trim()).to_lowercase();
        if self.state.destination == Destination::Fonts {
            self.fonts.entry(self.state.font).or_default().1 = SymbolFont::named(&name);
            return;
        }
        let level = paragraph::heading_named(&name).or(self.state.layout.heading);
        self.heading_styles.extend(level.map(|level| (self.state.style, level)));
    }
}
