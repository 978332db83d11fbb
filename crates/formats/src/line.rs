//! One line of a view with what it is, for the formats that gather their lines before they write them.

use std::borrow::Cow;

use lazyctx_document::structure::outline::Section;
pub use lazyctx_document::structure::{AS_ABOVE, AS_LEFT};
use lazyctx_document::structure::{Cell, Heads};
use lazyctx_document::time::Moment;
use lazyctx_document::{Kind, Output};
use lazyctx_reply::text;
use serde::{Deserialize, Serialize};

use crate::typography;

pub const BETWEEN_CELLS: &str = " | ";
/// A merge is followed over this many cells at most.
pub const WIDEST_MERGE: usize = 64;

#[derive(Debug, Serialize, Deserialize)]
pub enum Line {
    Text(String),
    /// A running header or footer.
    Margin(String),
    /// Levels are from 1.
    Heading {
        level: usize,
        title: String,
    },
    /// It starts a slide or a sheet, or with a `number` a printed page.
    Page {
        label: String,
        number: Option<u32>,
    },
    /// A table's row, as it is shown and as its cells.
    Row {
        text: String,
        cells: Vec<Cell>,
    },
    // The others show nothing.
    /// It keeps two tables apart.
    TableBreak,
    /// The same, and it says what is known of the next one's heads.
    Table(Heads),
    /// A section starts at the next line, under a title that the document does not show.
    Section {
        level: usize,
        title: String,
    },
    /// The current page is a scan, or mostly a figure.
    Picture,
    /// The document is of this kind, and not of its format's usual one.
    Kind(Kind),
    /// The document's own date, as the file writes it.
    Date(String),
    /// The lines of the current page are one record.
    Record {
        time: Option<Moment>,
        author: String,
        fields: Vec<(String, String)>,
    },
}

impl Line {
    /// A row as Markdown writes one. Its text is empty if all its cells are.
    pub fn row(contents: &[impl AsRef<str>]) -> Self {
        let contents: Vec<String> = contents.iter().map(|content| text::squeeze(content.as_ref())).collect();
        let shown: Vec<String> = contents.iter().map(|content| escape_cell(content)).collect();
        let cells = contents.into_iter().enumerate().map(|(column, text)| Cell { column, text });
        let cells: Vec<Cell> = cells.filter(|cell| !cell.text.is_empty()).collect();
        let text = if cells.is_empty() { String::new() } else { format!("| {} |", shown.join(BETWEEN_CELLS)) };
        Self::Row { text, cells }
    }

    /// For where it can only be text, as inside a table's cell or a mail.
    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Text(text) | Self::Margin(text) | Self::Row { text, .. } | Self::Page { label: text, .. } => {
                text.into()
            }
            Self::Heading { level, title } => format!("{} {title}", "#".repeat(*level)).into(),
            _ => "".into(),
        }
    }

    /// As it would be typed. `None` if it has nothing to show.
    pub fn tidied(mut self) -> Option<Self> {
        match &mut self {
            Self::Text(text) | Self::Row { text, .. } if text.trim().is_empty() => return None,
            Self::Text(text) | Self::Margin(text) => *text = as_typed(text.trim_end()),
            Self::Heading { title, .. } | Self::Section { title, .. } | Self::Page { label: title, .. } => {
                *title = as_typed(title.trim())
            }
            Self::Row { text, cells } => {
                *text = as_typed(text.trim_end());
                for cell in cells.iter_mut().filter(|cell| !cell.text.is_ascii()) {
                    cell.text = as_typed(&cell.text);
                }
            }
            _ => {}
        }
        Some(self)
    }

    pub fn write(self, output: &mut Output) {
        match self {
            Self::Text(text) => output.line(&text),
            Self::Margin(text) => output.margin(&text),
            Self::Heading { level, title } => output.heading(level, &title),
            Self::Page { label, number } => output.page(&label, number),
            Self::Row { text, cells } => output.row(&text, cells),
            Self::TableBreak => output.end_table(),
            Self::Table(heads) => output.begin_table(heads),
            Self::Section { level, title } => {
                output.section(Section::starting(level, &output.as_shown(&title), output.line_count() + 1));
            }
            Self::Picture => output.mark_picture(),
            Self::Kind(kind) => output.set_kind(kind),
            Self::Date(date) => output.date(&date),
            Self::Record { time, author, fields } => output.record(time, &author, fields),
        }
    }
}

/// A cell's text as it stands between bars.
pub fn escape_cell(text: &str) -> String {
    text.replace('|', "\\|")
}

fn as_typed(text: &str) -> String {
    text::one_line(&typography::plain(text)).into_owned()
}
