//! Replies: the grammar, the budget and paging, for every tool.

use std::fmt;

use serde::Serialize;
use serde_json::Value;

use crate::error::{Error, Result};
use crate::{text, tokens};

pub const DEFAULT_TOKENS: usize = 1_500;
pub const TOKEN_RANGE: std::ops::RangeInclusive<usize> = 100..=20_000;
/// Some clients move a result of more than 8,192 bytes to a file.
const DEFAULT_BYTES: usize = 7_990;

/// An amount of reply: a budget, what a row costs, or what is left.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Room {
    pub tokens: usize,
    pub bytes: usize,
}

impl Room {
    pub const UNLIMITED: Self = Self { tokens: usize::MAX, bytes: usize::MAX };

    /// The budget for a `max_tokens` argument. One outside the range is taken as the nearest in it.
    pub fn budget(max_tokens: Option<usize>) -> Self {
        match max_tokens {
            None => Self { tokens: DEFAULT_TOKENS, bytes: DEFAULT_BYTES },
            Some(asked) => Self { tokens: asked.clamp(*TOKEN_RANGE.start(), *TOKEN_RANGE.end()), bytes: usize::MAX },
        }
    }

    pub fn of(text: &str) -> Self {
        Self { tokens: tokens::estimate(text), bytes: text.len() }
    }

    pub fn holds(self, cost: Self) -> bool {
        cost.tokens <= self.tokens && cost.bytes <= self.bytes
    }

    pub fn plus(self, other: Self) -> Self {
        Self { tokens: self.tokens.saturating_add(other.tokens), bytes: self.bytes.saturating_add(other.bytes) }
    }

    pub fn minus(self, other: Self) -> Self {
        Self { tokens: self.tokens.saturating_sub(other.tokens), bytes: self.bytes.saturating_sub(other.bytes) }
    }

    /// One of `parts` equal shares.
    pub fn share(self, parts: usize) -> Self {
        Self { tokens: self.tokens / parts.max(1), bytes: self.bytes / parts.max(1) }
    }

    /// A length in bytes past which no text can fit, so that huge text need not be measured.
    pub fn most_bytes(self) -> usize {
        self.bytes.min(self.tokens.saturating_mul(24))
    }

    /// The longest start of `text` that fits, and at least one character, so that paging moves on.
    pub fn cut(self, text: &str) -> &str {
        let fitted = tokens::fit(text, self.tokens, self.bytes);
        text::head(text, fitted.len().max(text.ceil_char_boundary(1)))
    }
}

/// One line of a reply, with its line end. Only these constructors know the grammar.
#[derive(Debug, Clone)]
pub struct Row {
    text: String,
    pub cost: Room,
}

impl Row {
    fn new(text: &str) -> Self {
        let text = format!("{}\n", text::one_line(text));
        Self { cost: Room::of(&text), text }
    }

    fn detailed(start: String, details: &[String]) -> Self {
        let details = details.iter().filter(|detail| !detail.is_empty());
        Self::new(&details.fold(start, |row, detail| format!("{row} · {detail}")))
    }

    pub fn heading(path: &str, details: &[String]) -> Self {
        Self::detailed(format!("## {path}"), details)
    }

    pub fn entry(name: &str, details: &[String]) -> Self {
        Self::detailed(format!("- {name}"), details)
    }

    pub fn line(number: u64, text: &str) -> Self {
        Self::new(&format!("{number}: {text}"))
    }

    /// As much of a line as fits in `room`, with any cut marked. `None` if next to nothing does.
    pub fn cut_line(number: u64, text: &str, room: Room) -> Option<Self> {
        let whole = (text.len() <= room.most_bytes()).then(|| Self::line(number, text));
        whole.filter(|row| room.holds(row.cost)).or_else(|| {
            let room = room.minus(Self::line(number, " … ").cost);
            (room.tokens >= 3).then(|| Self::line(number, &format!("{}…", room.cut(text))))
        })
    }

    pub fn context(number: u64, text: &str) -> Self {
        Self::new(&format!("{number}- {text}"))
    }

    pub fn span(first: u64, last: u64, label: &str) -> Self {
        Self::new(&format!("[{first}-{last}] {label}"))
    }

    /// Text behind no prefix: a skill's body, a manual, jq output, or `no matches`.
    pub fn bare(text: &str) -> Self {
        Self::new(text)
    }

    /// A note among the rows. Most notes come last, through [`Reply::note`].
    pub fn note(text: &str) -> Self {
        Self::new(&format!("note: {text}"))
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// The exact call that gives the rest.
#[derive(Debug, Clone)]
pub struct Next(Row);

impl Next {
    /// Arguments that are absent or false are left out.
    pub fn new(tool: &str, request: &impl Serialize) -> Self {
        let mut arguments = serde_json::to_value(request).unwrap_or_default();
        if let Value::Object(fields) = &mut arguments {
            fields.retain(|_, value| !matches!(value, Value::Null | Value::Bool(false)));
        }
        // JSON lets these stand unescaped, but as they are they would not survive `one_line`.
        let json = ['\u{85}', '\u{2028}', '\u{2029}']
            .iter()
            .fold(arguments.to_string(), |json, &c| json.replace(c, &format!("\\u{:04x}", u32::from(c))));
        Self(Row::new(&format!("next: {tool} {json}")))
    }
}

/// A reply being built. It never grows past its budget, except by what [`Reply::force`] adds.
#[derive(Debug, Clone)]
pub struct Reply {
    room: Room,
    /// Notes may take a third of the budget, so that they never crowd out the answer.
    note_room: Room,
    body: String,
    notes: String,
    next: Option<Next>,
    found: bool,
}

impl Reply {
    pub fn new(budget: Room) -> Self {
        Self {
            room: budget,
            note_room: budget.share(3),
            body: String::new(),
            notes: String::new(),
            next: None,
            found: true,
        }
    }

    /// `no matches`, with what was looked through.
    pub fn no_matches(budget: Room, looked_through: &str) -> Self {
        let mut reply = Self::new(budget);
        reply.found = false;
        reply.force(&Row::bare(&format!("no matches {looked_through}")));
        reply
    }

    /// One page. `fill` adds what fits, and returns the call for the rest if there is any.
    /// It first gets the whole budget, and runs again with less if a `next:` line needs room.
    pub fn page(budget: Room, mut fill: impl FnMut(&mut Self) -> Result<Option<Next>>) -> Result<Self> {
        let mut reserved = Room::default();
        loop {
            let mut reply = Self::new(budget);
            reply.room = budget.minus(reserved);
            reply.note_room = reply.room.share(3);
            reply.next = fill(&mut reply)?;
            match &reply.next {
                Some(Next(row)) if !reserved.holds(row.cost) => {
                    reserved = Room {
                        tokens: row.cost.tokens.max(reserved.tokens),
                        bytes: row.cost.bytes.max(reserved.bytes),
                    };
                }
                _ => return Ok(reply),
            }
        }
    }

    /// What is left for rows.
    pub fn room(&self) -> Room {
        self.room
    }

    /// Adds the row if it fits.
    #[must_use]
    pub fn add(&mut self, row: &Row) -> bool {
        self.add_all(std::slice::from_ref(row))
    }

    /// Adds all of the rows, or none.
    #[must_use]
    pub fn add_all(&mut self, rows: &[Row]) -> bool {
        let fits = self.room.holds(cost_of(rows));
        if fits {
            rows.iter().for_each(|row| self.force(row));
        }
        fits
    }

    /// Adds a row that the reply cannot do without: a heading, or a page's only item.
    pub fn force(&mut self, row: &Row) {
        self.room = self.room.minus(row.cost);
        self.body.push_str(&row.text);
    }

    /// Adds a note, which is shown after the rows. Add the most important first: one that no
    /// longer fits is cut, or left out.
    pub fn note(&mut self, note: &str) {
        let room = Room {
            tokens: self.note_room.tokens.min(self.room.tokens),
            bytes: self.note_room.bytes.min(self.room.bytes),
        };
        let mut row = Row::note(note);
        if !room.holds(row.cost) {
            if room.tokens < 16 {
                return;
            }
            row = Row::note(&format!("{}…", room.minus(Room::of("note: … \n")).cut(note)));
        }
        self.room = self.room.minus(row.cost);
        self.note_room = self.note_room.minus(row.cost);
        self.notes.push_str(&row.text);
    }

    /// False for `no matches`.
    pub fn found(&self) -> bool {
        self.found
    }
}

pub fn cost_of(rows: &[Row]) -> Room {
    rows.iter().fold(Room::default(), |sum, row| sum.plus(row.cost))
}

impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let next = self.next.as_ref().map_or("", |Next(row)| &row.text);
        let whole = [self.body.as_str(), &self.notes, next].concat();
        f.write_str(whole.strip_suffix('\n').unwrap_or(&whole))
    }
}

/// Writes a position as a `cursor` argument. Decimal digits cost the fewest tokens.
pub fn cursor<const N: usize>(position: [u64; N]) -> Option<String> {
    let parts: Vec<String> = position.iter().map(u64::to_string).collect();
    Some(format!("c{}", parts.join(".")))
}

/// Reads a `cursor` argument. With none, every part is 0.
pub fn position<const N: usize>(cursor: Option<&str>) -> Result<[u64; N]> {
    let Some(cursor) = cursor.filter(|cursor| !cursor.is_empty()) else {
        return Ok([0; N]);
    };
    let parts: Option<Vec<u64>> = cursor
        .strip_prefix('c')
        .and_then(|parts| parts.split('.').map(|part| part.parse().ok().filter(|n| *n < 1 << 53)).collect());
    parts.and_then(|parts| parts.try_into().ok()).ok_or_else(|| {
        Error::invalid(format!(
            "the cursor {} is not from this call. Copy a whole next: line, or leave cursor out to start over.",
            text::quoted(cursor)
        ))
    })
}

/// A place in a list of names that survives names being added or removed between pages.
pub fn bookmark(index: usize, name: &str) -> [u64; 2] {
    [index as u64, xxhash_rust::xxh3::xxh3_64(name.as_bytes()) % 999_999 + 1]
}

/// The index that a [`bookmark`] now has, and whether its name is still there.
pub fn find_bookmark<'a>([index, mark]: [u64; 2], names: impl Iterator<Item = &'a str>) -> (usize, bool) {
    if mark == 0 {
        return (0, false);
    }
    let same = names.enumerate().filter(|(at, name)| bookmark(*at, name)[1] == mark);
    match same.min_by_key(|(at, _)| (*at as u64).abs_diff(index)) {
        Some((at, _)) => (at, true),
        None => (index as usize, false),
    }
}
