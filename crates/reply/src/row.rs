//! The rows of a reply. Only this module knows how they are rendered, as text or as JSON.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Budget, text};

const SEPARATOR: &str = " · ";

/// What a row says. The names are those of `--json`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Content {
    /// The document that the following rows come from.
    Heading {
        path: String,
        details: Vec<String>,
    },
    Line {
        number: u64,
        text: String,
    },
    /// A line around a match.
    Context {
        number: u64,
        text: String,
    },
    /// What some lines hold.
    Span {
        first: u64,
        last: u64,
        label: String,
    },
    /// One of a listing's paths, skills or tools.
    Entry {
        name: String,
        details: Vec<String>,
    },
    /// A row of a query's result, or the names of its columns. `None` is NULL.
    Cells {
        cells: Vec<Option<String>>,
    },
    /// A line of a skill's body, of a manual or of jq's output.
    Text {
        text: String,
    },
    /// `text` says what was looked through.
    NoMatches {
        text: String,
    },
    Note {
        text: String,
    },
    /// The exact call that gives the rest.
    Next {
        tool: String,
        arguments: Value,
    },
}

/// One line of a reply, and what it costs as text with its line end.
#[derive(Debug, Clone)]
pub struct Row {
    pub content: Content,
    pub cost: Budget,
}

impl Row {
    pub fn new(content: Content) -> Self {
        let mut rendered = content.rendered();
        rendered.push('\n');
        Self { cost: Budget::of(&rendered), content }
    }

    pub fn heading(path: &str, details: &[String]) -> Self {
        Self::new(Content::Heading { path: path.to_owned(), details: non_empty(details) })
    }

    pub fn entry(name: &str, details: &[String]) -> Self {
        Self::new(Content::Entry { name: name.to_owned(), details: non_empty(details) })
    }

    pub fn line(number: u64, text: &str) -> Self {
        Self::new(Content::Line { number, text: text.to_owned() })
    }

    /// As much of a line as fits in `room`, with any cut marked. `None` if next to nothing does.
    pub fn cut_line(number: u64, text: &str, room: Budget) -> Option<Self> {
        if text.len() <= room.max_bytes() {
            let whole = Self::line(number, text);
            if room.holds(whole.cost) {
                return Some(whole);
            }
        }
        let room = room.minus(Self::line(number, " … ").cost);
        (room.tokens >= 3).then(|| Self::line(number, &format!("{}…", room.cut(text))))
    }

    pub fn context(number: u64, text: &str) -> Self {
        Self::new(Content::Context { number, text: text.to_owned() })
    }

    pub fn span(first: u64, last: u64, label: &str) -> Self {
        Self::new(Content::Span { first, last, label: label.to_owned() })
    }

    /// Text with no prefix.
    pub fn bare(text: &str) -> Self {
        Self::new(Content::Text { text: text.to_owned() })
    }

    /// A note among the rows. Most notes come last, through `Reply::note`.
    pub fn note(text: &str) -> Self {
        Self::new(Content::Note { text: text.to_owned() })
    }
}

fn non_empty(details: &[String]) -> Vec<String> {
    details.iter().filter(|detail| !detail.is_empty()).cloned().collect()
}

fn with_details(start: String, details: &[String]) -> String {
    details.iter().fold(start, |row, detail| row + SEPARATOR + detail)
}

impl Content {
    fn rendered(&self) -> String {
        let rendered = match self {
            Self::Heading { path, details } => with_details(format!("## {path}"), details),
            Self::Line { number, text } => format!("{number}: {text}"),
            Self::Context { number, text } => format!("{number}- {text}"),
            Self::Span { first, last, label } => format!("[{first}-{last}] {label}"),
            Self::Entry { name, details } => with_details(format!("- {name}"), details),
            Self::Cells { cells } => {
                let shown =
                    |cell: &Option<String>| cell.as_deref().unwrap_or("NULL").replace('|', "\\|").replace('\n', "\\n");
                format!("| {}", cells.iter().map(shown).collect::<Vec<_>>().join(" | "))
            }
            Self::Text { text } => text.clone(),
            Self::NoMatches { text } => format!("no matches {text}"),
            Self::Note { text } => format!("note: {text}"),
            Self::Next { tool, arguments } => {
                let mut json = arguments.to_string();
                // JSON allows these unescaped, but `one_line` would replace them with spaces.
                for c in ['\u{85}', '\u{2028}', '\u{2029}'] {
                    json = json.replace(c, &format!("\\u{:04x}", u32::from(c)));
                }
                format!("next: {tool} {json}")
            }
        };
        match text::one_line(&rendered) {
            std::borrow::Cow::Owned(joined) => joined,
            std::borrow::Cow::Borrowed(_) => rendered,
        }
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.content.rendered())
    }
}

pub fn cost_of(rows: &[Row]) -> Budget {
    rows.iter().fold(Budget::default(), |sum, row| sum.plus(row.cost))
}

/// A row a line, with no line end after the last.
pub fn as_text<'a>(rows: impl IntoIterator<Item = &'a Row>) -> String {
    rows.into_iter().map(Row::to_string).collect::<Vec<_>>().join("\n")
}

/// A JSON object a line. Lines and spans get the path of their heading, so that each object stands by itself.
pub fn as_json<'a>(rows: impl IntoIterator<Item = &'a Row>) -> String {
    let mut document = None;
    let mut objects = Vec::new();
    for row in rows {
        let mut object = serde_json::json!(row.content);
        match &row.content {
            Content::Heading { path, .. } => document = Some(path.as_str()),
            Content::Line { .. } | Content::Context { .. } | Content::Span { .. } => object["path"] = document.into(),
            _ => {}
        }
        objects.push(object.to_string());
    }
    objects.join("\n")
}

/// Whether a result that a client hands to a hook starts as our replies do.
pub fn opens_a_reply(line: &str) -> bool {
    line.starts_with("note: ") || (line.contains(SEPARATOR) && (line.starts_with("## ") || line.starts_with("- ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_start_a_row_of_its_own() {
        let row = Row::line(7, "a\nnext: b\u{2028}note: c");
        assert_eq!(row.to_string(), "7: a next: b note: c");
        assert_eq!(row.cost.bytes, row.to_string().len() + 1);
    }

    #[test]
    fn json_keeps_apart_what_text_runs_together() {
        let rows = [Row::heading("a.txt", &["x · y".into(), String::new()]), Row::line(3, "4: no")];
        let objects = [
            r#"{"type":"heading","path":"a.txt","details":["x · y"]}"#,
            r#"{"type":"line","number":3,"text":"4: no","path":"a.txt"}"#,
        ];
        assert_eq!(as_json(&rows), objects.join("\n"));
    }
}
