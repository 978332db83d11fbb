//! How a web page's text looks, where that changes what it says: struck out, hidden, or in a symbol font.

use html5ever::tokenizer::Tag;
use rustc_hash::FxHashMap;

use crate::symbols::{self, SymbolFont};
use crate::typography;

/// A page that leaves more elements open is broken, and the outer ones are forgotten.
const DEEPEST: usize = 512;

#[derive(Default, Clone, Copy)]
struct Look {
    is_struck: bool,
    is_hidden: bool,
    /// It only draws again a formula that has been read, or spells out how a character is said.
    is_copy: bool,
    font: Option<SymbolFont>,
}

#[derive(Default)]
pub struct Looks {
    /// The elements that are open, each with the look of its text.
    open: Vec<(String, Look)>,
    style_sheet: String,
    /// What the page's style sheets say of one class or id, such as `.old`.
    rules: FxHashMap<String, String>,
    /// The classes that an element may have all of to be shown after all.
    showing: Vec<Vec<String>>,
    follows_formula: bool,
}

impl Looks {
    fn current(&self) -> Look {
        self.open.last().map(|(_, look)| *look).unwrap_or_default()
    }

    /// Adds some text with its marks.
    pub fn write(&mut self, said: &str, text: &mut String) {
        let look = self.current();
        if look.is_copy {
            return;
        }
        if said.trim().is_empty() {
            return text.push_str(said);
        }
        self.follows_formula = false;
        let said = symbols::shown(said, look.font);
        let said = if look.is_struck { typography::struck(&said) } else { said };
        text.push_str(&if look.is_hidden { typography::hidden(&said) } else { said });
    }

    pub fn note_formula(&mut self) {
        self.follows_formula = true;
    }

    pub fn open(&mut self, tag: &Tag, is_block: bool) {
        let name = &*tag.name;
        // Some may be left open, and end where the next begins.
        let (ended, within): (&[&str], &[&str]) = match name {
            "li" => (&["li"], &["ul", "ol"]),
            "dd" | "dt" => (&["dd", "dt"], &["dl"]),
            "td" | "th" => (&["td", "th"], &["tr", "table"]),
            "rb" | "rt" | "rp" => (&["rb", "rt", "rp"], &["ruby"]),
            "tr" => (&["tr"], &["table"]),
            _ if is_block && name != "br" => (&["p"], &["td", "th"]),
            _ => (&[], &[]),
        };
        let mut inside = self
            .open
            .iter()
            .enumerate()
            .rev()
            .take_while(|(_, (own, _))| !ended.is_empty() && !within.contains(&own.as_str()));
        if let Some((at, _)) = inside.find(|(_, (own, _))| ended.contains(&own.as_str())) {
            self.open.truncate(at);
        }
        if self.open.len() == DEEPEST {
            self.open.drain(..DEEPEST / 2);
        }
        self.open.push((name.to_owned(), self.look_of(tag)));
    }

    pub fn close(&mut self, name: &str) {
        if let Some(at) = self.open.iter().rposition(|(own, _)| own == name) {
            self.open.truncate(at);
        }
    }

    fn look_of(&self, tag: &Tag) -> Look {
        let classes = attribute(tag, "class").split_whitespace().map(|class| format!(".{class}"));
        let selectors = classes.chain([format!("#{}", attribute(tag, "id"))]).take_while(|_| !self.rules.is_empty());
        let rules: String = selectors.filter_map(|selector| self.rules.get(&selector).map(String::as_str)).collect();
        let has_class = |class: &String| attribute(tag, "class").split_whitespace().any(|own| own == class);
        let is_shown = rules.contains("none")
            && self.showing.iter().any(|classes| !classes.is_empty() && classes.iter().all(has_class));
        let style = format!("{rules};{};{}", if is_shown { "display:block" } else { "" }, attribute(tag, "style"))
            .to_ascii_lowercase();
        let property = |name: &str| {
            let mut declarations = style.rsplit(';').filter_map(|declaration| declaration.split_once(':'));
            declarations
                .find(|(own, _)| own.trim() == name)
                .map_or("", |(_, value)| value.trim_end_matches("!important").trim())
        };
        let outer = self.current();
        let is_hidden = has_attribute(tag, "hidden")
            || &*tag.name == "template"
            || property("display") == "none"
            || property("visibility") == "hidden";
        let family = [property("font-family"), attribute(tag, "face")].into_iter().find(|family| !family.is_empty());
        Look {
            is_struck: outer.is_struck
                || matches!(&*tag.name, "s" | "del" | "strike")
                || style.contains("line-through"),
            is_hidden: outer.is_hidden || is_hidden,
            is_copy: outer.is_copy
                || matches!(&*tag.name, "rt" | "rp")
                || (self.follows_formula && attribute(tag, "aria-hidden") == "true"),
            font: family.map_or(outer.font, SymbolFont::named),
        }
    }

    pub fn add_style_sheet(&mut self, css: &str) {
        self.style_sheet.push_str(css);
    }

    /// Keeps the rules that name one class or id and hold on every screen. Only those that may matter here are kept.
    pub fn end_style_sheet(&mut self) {
        let mut depth = 0usize;
        for rule in std::mem::take(&mut self.style_sheet).split('}') {
            let is_outermost = depth == 0 && rule.matches('{').count() == 1;
            depth = (depth + rule.matches('{').count()).saturating_sub(1);
            let matters = ["display", "visibility", "line-through"].iter().any(|word| rule.contains(word));
            let Some((selectors, style)) = rule.split_once('{').filter(|_| is_outermost && matters) else { continue };
            for selector in selectors.rsplit("*/").next().unwrap_or_default().split(',').map(str::trim) {
                self.rules.entry(selector.to_owned()).or_default().extend([";", style]);
                // A rule such as `.tab.on` or `.open .tab` shows some of what another hides.
                let last = selector.rsplit([' ', '>', '+', '~']).next().unwrap_or_default();
                if style.contains("display") && !style.contains("none") && selector.matches('.').count() > 1 {
                    self.showing.push(last.split('.').skip(1).map(str::to_owned).collect());
                }
            }
        }
    }
}

pub fn attribute<'a>(tag: &'a Tag, name: &str) -> &'a str {
    tag.attrs.iter().find(|one| &*one.name.local == name).map_or("", |one| &*one.value)
}

pub fn has_attribute(tag: &Tag, name: &str) -> bool {
    tag.attrs.iter().any(|one| &*one.name.local == name)
}
