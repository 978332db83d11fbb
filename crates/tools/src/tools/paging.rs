//! The kinds of page that several tools give.

use lazyctx_document::Label;
use lazyctx_reply::{Budget, Next, Reply, Result, Row, cursor, text, tokens};
use lazyctx_search::{Item, Items};

use super::Call;
use crate::workspace::Mode;

/// How many matches a page of ranked skills or tools has, unless a budget is given.
const BEST_MATCHES: usize = 6;
/// How long a server's call waits for embeddings that are not computed yet.
const EMBEDDING_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(3);
/// What the always-visible listing may add to one tool's description.
const LISTING_TOKENS: usize = 450;

/// A listing's row before it is fitted to a page.
#[derive(Clone)]
pub struct ListedItem {
    pub name: String,
    pub details: Vec<String>,
}

impl ListedItem {
    pub fn new(name: impl Into<String>, details: impl IntoIterator<Item = String>) -> Self {
        Self { name: name.into(), details: details.into_iter().collect() }
    }

    /// Adds the row if it fits. A page's first row is shortened until it does.
    pub fn add_to(&self, reply: &mut Reply, is_first: bool) -> bool {
        if reply.add(&Row::entry(&self.name, &self.details)) {
            return true;
        }
        if is_first {
            let room = reply.room().minus(Row::entry(&self.name, &["… ".into()]).cost);
            let details = (room.tokens > 2).then(|| format!("{}…", room.cut(&self.details.join(" · "))));
            reply.force(&Row::entry(&self.name, details.as_slice()));
        }
        is_first
    }
}

pub fn label_row(label: &Label) -> Row {
    Row::span(label.lines.first, label.lines.last, &label.text)
}

pub fn add_notes<'a>(reply: &mut Reply, notes: impl IntoIterator<Item = &'a String>) {
    for note in notes {
        reply.note(note);
    }
}

/// Lists entries from `cursor` on, and returns the cursor of the first that did not fit.
/// `entry` may pass over a name by giving `None`.
pub fn list(
    reply: &mut Reply,
    names: &[&str],
    cursor: Option<&str>,
    mut entry: impl FnMut(usize) -> Option<ListedItem>,
) -> Result<Option<String>> {
    let (start, _) = cursor::find_bookmark(cursor::read(cursor)?, names.iter().copied());
    let mut is_first = true;
    for (index, name) in names.iter().enumerate().skip(start) {
        let Some(entry) = entry(index) else { continue };
        if !entry.add_to(reply, is_first) {
            return Ok(cursor::write(cursor::bookmark(index, name)));
        }
        is_first = false;
    }
    Ok(None)
}

/// The arguments that `skill_index` and `tool_manual` page by.
pub struct Page<'a> {
    pub max_tokens: Option<usize>,
    pub cursor: Option<&'a str>,
    /// The call for the next page, from a query if there is one, and a cursor.
    pub next: &'a dyn Fn(Option<String>, Option<String>) -> Next,
    pub notes: Vec<String>,
}

impl Page<'_> {
    fn fill(&self, budget: Budget, mut fill: impl FnMut(&mut Reply) -> Result<Option<Next>>) -> Result<Reply> {
        Reply::page(budget, |reply| {
            add_notes(reply, &self.notes);
            fill(reply)
        })
    }

    pub fn no_matches(&self, looked_through: &str) -> Reply {
        let mut reply = Reply::no_matches(Budget::for_reply(self.max_tokens), looked_through);
        add_notes(&mut reply, &self.notes);
        reply
    }

    pub fn listing(&self, entries: &[ListedItem]) -> Result<Reply> {
        let names: Vec<&str> = entries.iter().map(|entry| entry.name.as_str()).collect();
        self.fill(Budget::for_reply(self.max_tokens), |reply| {
            let cursor = list(reply, &names, self.cursor, |index| Some(entries[index].clone()))?;
            Ok(cursor.map(|cursor| (self.next)(None, Some(cursor))))
        })
    }

    /// The items that best match a query, each with its `summary`.
    pub fn ranked(
        mut self,
        call: &Call,
        items: &Items,
        query: &str,
        also: &Option<Vec<String>>,
        noun: &str,
        summary: impl Fn(usize) -> String,
    ) -> Result<Reply> {
        let deadline = if call.mode == Mode::CommandLine {
            call.deadline.clone()
        } else {
            call.deadline.within(EMBEDDING_TIMEOUT)
        };
        let also: Vec<String> = also.iter().flatten().map(|entry| call.masked(entry)).collect();
        let (order, query) = lazyctx_search::rank_items(items, &call.masked(query), &also, |query| {
            if !call.embeddings.is_on() {
                return None;
            }
            let texts = items.all.iter().map(Item::embedding_text).collect();
            call.embeddings.similarity(query, texts, &deadline).unwrap_or_else(|note| {
                self.notes.retain(|known| *known != note);
                self.notes.insert(0, note);
                None
            })
        })?;
        let [start] = cursor::read(self.cursor)?.map(|start| start as usize);
        if order.len() <= start {
            let count = text::plural(items.all.len(), noun);
            return Ok(self.no_matches(&format!("among {count}; try other words, or no query to list them")));
        }
        let most = if self.max_tokens.is_some() { usize::MAX } else { BEST_MATCHES };
        self.fill(Budget::for_reply(self.max_tokens), |reply| {
            // Five names with short summaries serve better than two with whole ones.
            let share = reply.room().share(5);
            let mut end = start;
            for &item in order[start..].iter().take(most) {
                if !fitted_entry(&items.all[item].name, &summary(item), share).add_to(reply, end == start) {
                    break;
                }
                end += 1;
            }
            Ok((end < order.len()).then(|| (self.next)(Some(query.clone()), cursor::write([end as u64]))))
        })
    }

    /// A skill or a manual: whole unless a budget is given, or it is far longer than any should be.
    pub fn whole(&self, heading: &Row, body: &str, after: &[Row]) -> Result<Reply> {
        let budget = match self.max_tokens {
            None if body.len() <= 400_000 => Budget::UNLIMITED,
            asked => Budget::for_reply(asked.or(Some(usize::MAX))),
        };
        self.bare(budget, heading, body, after)
    }

    /// Text without line numbers, with some rows after it.
    pub fn bare(&self, budget: Budget, heading: &Row, body: &str, after: &[Row]) -> Result<Reply> {
        // The cursor is a byte offset in the body, or past its end, one of the rows that follow it.
        let [start] = cursor::read(self.cursor)?.map(|start| start as usize);
        self.fill(budget, |reply| {
            let next = |at: usize| Ok(Some((self.next)(None, cursor::write([at as u64]))));
            reply.force(heading);
            let mut at = start;
            for line in text::rest(body, start).split_terminator('\n') {
                if !reply.add(&Row::bare(line)) {
                    if at > start {
                        return next(at);
                    }
                    let piece = reply.room().minus(Budget::of(" … \n")).cut(line);
                    if piece != line {
                        reply.force(&Row::bare(&format!("{piece}…")));
                        return next(at + piece.len());
                    }
                    reply.force(&Row::bare(line));
                }
                at += line.len() + 1;
            }
            for (at, row) in (body.len()..).zip(after).skip(start.saturating_sub(body.len())) {
                if at == start {
                    reply.force(row);
                } else if !reply.add(row) {
                    return next(at);
                }
            }
            Ok(None)
        })
    }
}

/// An entry whose summary is cut so that the row fits in `room`.
fn fitted_entry(name: &str, summary: &str, room: Budget) -> ListedItem {
    let fitted = tokens::fit(summary, room.minus(Row::entry(name, &["… ".into()]).cost).tokens, room.bytes);
    let cut = if fitted.is_empty() || fitted == summary { "" } else { "…" };
    ListedItem::new(name, [format!("{fitted}{cut}")])
}

/// The always-visible listing: names with descriptions if they are few, else names, else a count.
pub fn listing(noun: &str, entries: &[ListedItem]) -> String {
    if entries.is_empty() {
        return "None are set up.".into();
    }
    for detail_bytes in [Some(160), Some(70), None] {
        let labels = entries.iter().map(|ListedItem { name, details }| match detail_bytes {
            Some(bytes) if !details.is_empty() => format!("{name} ({})", text::shorten(&details.join(" "), bytes)),
            _ => name.clone(),
        });
        let list = format!("Available: {}.", labels.collect::<Vec<_>>().join(", "));
        if tokens::estimate(&list) <= LISTING_TOKENS {
            return list;
        }
    }
    format!("{} are available.", text::plural(entries.len(), noun))
}

/// Whether [`listing`] could show descriptions for this many, so that they are worth reading.
pub fn are_few(count: usize) -> bool {
    count <= 24
}
