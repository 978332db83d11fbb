//! What search gives back: parts of lines, and the documents that they are from.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use lazyctx_document::Document;
use lazyctx_document::structure::outline::Syntax;
use lazyctx_reply::{Lines, text};
use rustc_hash::FxHashMap;

/// A document, or one of those in a file that holds many.
pub struct Source {
    pub path: String,
    /// Its name or title.
    pub name: String,
    /// The whole file.
    pub document: Arc<Document>,
    /// The lines of the file before those of `path`.
    pub lines_before: u64,
    /// Its index in the scope.
    pub target: usize,
    /// The lines of the file that were asked about.
    pub asked: Vec<Lines>,
}

impl Source {
    pub fn is_code(&self) -> bool {
        matches!(self.document.structure.syntax, Syntax::Code(_))
    }

    /// The first part of a path is its root, whose name says nothing of one file.
    pub(crate) fn is_test(&self) -> bool {
        let below_root = self.path.split_once('/').map_or(&*self.path, |(_, rest)| rest);
        let is_named = |word: &str| {
            matches!(word, "test" | "tests" | "spec" | "specs") || word.ends_with("Test") || word.ends_with("Tests")
        };
        self.is_code() && below_root.split(|c: char| !c.is_ascii_alphabetic()).any(is_named)
    }
}

/// A line, or some sentences of a long one.
#[derive(Clone)]
pub struct Quote {
    pub source: Arc<Source>,
    /// Counted through the whole file.
    pub line: u64,
    /// The text that it was read with. The ranges are bytes of this.
    pub text: Arc<str>,
    pub range: Range<usize>,
    pub line_range: Range<usize>,
    /// Where the line's words start, after any time and speaker.
    pub words_start: usize,
}

impl Quote {
    /// Each of some lines that was asked about and is not blank.
    pub fn read(source: &Arc<Source>, lines: Lines) -> io::Result<Vec<Self>> {
        let text: Arc<str> = source.document.text.read(lines)?.into();
        let mut quotes = Vec::new();
        for (line, content) in (lines.first..).zip(text.split_terminator('\n')) {
            if !content.trim().is_empty() && source.asked.iter().any(|asked| asked.contains(line)) {
                quotes.push(Self::of_line(source, line, &text, content));
            }
        }
        Ok(quotes)
    }

    /// `content` is a slice of `text`.
    pub(crate) fn of_line(source: &Arc<Source>, line: u64, text: &Arc<str>, content: &str) -> Self {
        let start = text::offset_of(content, text);
        let range = start..start + content.len();
        Self {
            source: Arc::clone(source),
            line,
            text: Arc::clone(text),
            line_range: range.clone(),
            range,
            words_start: start,
        }
    }

    /// With any time and speaker.
    pub fn as_str(&self) -> &str {
        text::slice(&self.text, self.range.start, self.range.end)
    }

    pub fn words(&self) -> &str {
        text::slice(&self.text, self.range.start.max(self.words_start), self.range.end)
    }

    pub fn whole_line(&self) -> &str {
        text::slice(&self.text, self.line_range.start, self.line_range.end)
    }

    /// Its bytes within its line.
    pub fn in_line(&self) -> Range<usize> {
        self.range.start - self.line_range.start..self.range.end - self.line_range.start
    }

    /// Only the part that another reply quotes of the line.
    pub fn narrowed_to(mut self, quoted: &str) -> Self {
        let part = quoted.split('…').max_by_key(|part| part.len()).unwrap_or_default();
        if let Some(start) = self.as_str().find(part) {
            self.range = self.range.start + start..self.range.start + start + part.len();
        }
        self
    }

    /// No more than its first `bytes`.
    pub(crate) fn cut(mut self, bytes: usize) -> Self {
        self.range.end = self.range.start + text::head(self.as_str(), bytes).len();
        self
    }
}

/// One step of a ranking.
#[derive(Clone)]
pub struct Hit {
    pub quote: Quote,
    /// It has something of the question, or is needed by a hit that has. Other hits are merely near one.
    pub is_match: bool,
    /// The lines of its document that it stands for, if there are several: how many, and from where to where.
    pub repeats: Option<Repeats>,
    /// The other documents that have the same line.
    pub copies: Vec<String>,
    /// Its index in the reading, if the model scored it.
    pub(crate) unit: Option<usize>,
}

#[derive(Clone, Copy)]
pub struct Repeats {
    pub count: u64,
    pub lines: Lines,
    /// The whole document was counted, and not just the parts that ranked well.
    pub is_exact: bool,
}

impl Repeats {
    pub(crate) fn of(line: u64, is_exact: bool) -> Self {
        Self { count: 1, lines: Lines::new(line, line), is_exact }
    }

    pub(crate) fn add(&mut self, line: u64) {
        self.count += 1;
        self.lines = Lines::new(self.lines.first.min(line), self.lines.last.max(line));
    }
}

impl From<Quote> for Hit {
    fn from(quote: Quote) -> Self {
        Self { quote, is_match: true, repeats: None, copies: Vec::new(), unit: None }
    }
}

/// By target and line, the bytes that hits already have.
#[derive(Default)]
pub(crate) struct Taken(FxHashMap<(usize, u64), Vec<Range<usize>>>);

impl Taken {
    /// Takes what is left of a hit, after any start that an earlier one has.
    pub fn rest_of(&mut self, mut hit: Hit) -> Option<Hit> {
        let taken = self.0.entry((hit.quote.source.target, hit.quote.line)).or_default();
        let mut own = hit.quote.in_line();
        while let Some(earlier) = taken.iter().find(|earlier| earlier.contains(&own.start)) {
            own.start = earlier.end;
        }
        // A line that stands for others is worth its count, even where it is shown for another reason.
        if own.start >= own.end {
            return (hit.repeats.is_some() || !hit.copies.is_empty()).then_some(hit);
        }
        hit.quote.range.start = hit.quote.line_range.start + own.start;
        taken.push(own);
        Some(hit)
    }
}
