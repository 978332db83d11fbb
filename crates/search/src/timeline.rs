//! A subject through time: the hits that are on it, grouped by day and section, each with how it ends.

use std::io;
use std::sync::Arc;

use lazyctx_document::dates::LineTime;
use lazyctx_document::time::{DAY, Days};
use lazyctx_document::{BlockKind, analysis};
use lazyctx_reply::{Deadline, Error, Lines, Result, text};
use rustc_hash::FxHashSet;

use crate::features::Features;
use crate::found::Found;
use crate::query::{Query, Question, Term};
use crate::quote::{Quote, Source};
use crate::reading::{Reading, Title};
use crate::weighted::Weighted;
use crate::wording::{OUTCOME, PRESENT};

/// Shares of the subject, against the most that any line has. A heading names it when it has the first, and nearly as much as any
/// other heading. A sentence mentions it when it has the second, or where such sentences are few, the third.
const IN_HEADING: f32 = 0.6;
const NEARLY: f32 = 0.87;
const IN_SENTENCE: f32 = 0.75;
const PART: f32 = 0.33;
const FEW_PARTS: usize = 8;
/// The subject is absent when no line has this much of it.
const PRESENT_SHARE: f32 = 0.4;
/// An item under another heading is still about the subject when it has this many mentions, at most this many bytes apart on average.
const FEWEST_MENTIONS: usize = 4;
const WIDEST_GAP: u64 = 1000;
/// A section up to this size is a note, in which every line counts. A longer one is a debate on something else.
const SHORT_SECTION: u64 = 2000;
const MAX_QUOTES: usize = 8;
/// How many of the mentions since the last entry are given.
const LAST_MENTIONS: usize = 2;

/// One occasion on which the subject came up.
pub struct Entry {
    pub source: Arc<Source>,
    pub lines: Lines,
    /// That of its section. It may be empty.
    pub title: String,
    pub days: Days,
    pub is_by_modification: bool,
    /// What came of it, or failing that, what was said. The most telling line is first.
    pub quotes: Vec<Quote>,
    /// It has none of the subject's words, but a name that came up with it.
    pub is_in_other_words: bool,
    /// The subject only came up there, under another heading.
    pub is_aside: bool,
    /// It is dated after today, and so is a plan.
    pub is_future: bool,
    /// In seconds.
    time: i64,
}

impl Entry {
    /// Minutes that have items give the subject its own, so it need not be looked for in other words.
    fn is_a_section(&self) -> bool {
        self.is_aside || self.lines.count() > 20
    }
}

#[derive(Default)]
pub struct Timeline {
    /// The oldest first.
    pub entries: Vec<Entry>,
    /// How many other places mention the subject under another heading, and how many of those are after the last entry on it.
    pub asides: usize,
    pub later_asides: usize,
    /// The words of the subject that are nowhere in scope.
    pub missing: Vec<String>,
}

impl Question {
    /// What it is about: a name in quotes, or else all but the words that ask how that stands.
    pub fn subject(&self) -> Self {
        let subject = |query: &Query| {
            let typed = &query.typed;
            let quoted = typed.split(['"', '“', '”', '「', '」']).nth(1).filter(|name| name.len() >= 2);
            let quoted = quoted.map(|name| text::offset_of(name, typed)..text::offset_of(name, typed) + name.len());
            let is_subject = |offset: &usize| match &quoted {
                Some(name) => name.contains(offset),
                None => !PRESENT.find_iter(typed).any(|word| word.range().contains(offset)),
            };
            let terms: Vec<_> =
                query.terms.iter().filter(|term| term.offsets.iter().any(is_subject)).cloned().collect();
            // Headings spell a name in their own ways.
            let literals = if quoted.is_some() { Vec::new() } else { query.literals.clone() };
            if terms.is_empty() { query.clone() } else { Query { terms, literals, ..query.clone() } }
        };
        Self::of(self.queries.iter().map(subject).collect(), self.from.clone())
    }
}

impl Timeline {
    /// Each entry of `also` is taken for another name of the subject.
    pub fn new(found: &Found, reading: &Reading, subject: &Question, deadline: &Deadline) -> Result<Self> {
        let _span = tracing::debug_span!("timeline").entered();
        let weighted = Weighted::of_each(found, reading, subject);
        let mut named: Vec<usize> = Vec::new();
        let mut mentions: Vec<usize> = Vec::new();
        for weighted in &weighted {
            let (own_named, own_mentions) = on_subject(Features { reading, weighted });
            named.extend(own_named);
            mentions.extend(own_mentions);
        }
        named.sort_unstable();
        let mut is_taken = vec![false; reading.units.len()];
        let mut entries = Vec::new();
        let builder = Builder { reading, deadline, has_items: !named.is_empty() };
        let mut sections = FxHashSet::default();
        for title in named.iter().map(|title| &reading.titles[*title]) {
            let first = &reading.units[title.units.start];
            // A long section may be in several regions.
            if !is_taken[title.units.start] && sections.insert((first.source, title.section.lines)) {
                let entry =
                    builder.of_section(title).map_err(|error| Error::reading(&first.quote.source.path, &error))?;
                entries.extend(entry);
            }
            is_taken[title.units.clone()].fill(true);
        }
        mentions.sort_unstable();
        mentions.dedup();
        let is_inside = |unit: usize| {
            entries.iter().any(|entry: &Entry| {
                Arc::ptr_eq(&entry.source, &reading.units[unit].quote.source)
                    && entry.lines.contains(reading.units[unit].quote.line)
            })
        };
        mentions.retain(|unit| !is_taken[*unit] && !is_inside(*unit));
        let occasion = |unit: &usize| {
            let unit = &reading.units[*unit];
            (
                unit.source,
                unit.block.time.and_then(|time| time.date),
                unit.title.map(|title| reading.titles[title].section.lines),
            )
        };
        for run in mentions.chunk_by(|a, b| occasion(a) == occasion(b)) {
            let path = &reading.units[run[0]].quote.source.path;
            entries.extend(builder.of_mentions(run).map_err(|error| Error::reading(path, &error))?);
        }
        entries.sort_by(|a, b| (a.time, &a.source.path, a.lines.first).cmp(&(b.time, &b.source.path, b.lines.first)));

        // Asides are counted, but for the last few, which may tell of a change.
        let last = entries.iter().rfind(|entry| !entry.is_aside).map(|last| last.days.last);
        let is_later = |entry: &Entry| last.is_none_or(|last| entry.days.first > last);
        let later = entries.iter().filter(|entry| is_later(entry)).count();
        let later_asides = if last.is_some() { later.saturating_sub(LAST_MENTIONS) } else { 0 };
        let (count, mut skipped) = (entries.len(), 0);
        entries.retain(|entry| {
            skipped += usize::from(is_later(entry));
            !entry.is_aside || (is_later(entry) && skipped > later_asides)
        });
        let missing = weighted[0].missing.iter().map(|word| word.typed.clone()).collect();
        Ok(Self { asides: count - entries.len(), entries, later_asides, missing })
    }

    /// "The caterer is Brandt" may be undone by "Brandt pulled out". So the rare names in the last entry are looked for too.
    pub fn follow_names(
        &mut self,
        subject: &Question,
        find: impl Fn(&Question) -> Result<Found>,
        deadline: &Deadline,
    ) -> Result<()> {
        const STEPS: usize = 3;
        /// A name that more sentences have says nothing of one subject.
        const RARE: usize = 4;
        for _ in 0..STEPS {
            let Some(last) = self.entries.iter().rfind(|entry| !entry.is_by_modification) else { break };
            let Some(said) = last.quotes.first().map(Quote::words).filter(|_| !last.is_a_section()) else { break };
            let mut names = Query::new(said).map(|query| query.terms).unwrap_or_default();
            names.retain(|Term { text, weight, offsets }| {
                let is_capital =
                    |offset: &usize| *offset > 0 && text::rest(said, *offset).starts_with(char::is_uppercase);
                let is_name = offsets.iter().any(is_capital) || text.starts_with(analysis::is_unspaced);
                is_name
                    && *weight == 1.0
                    && !analysis::is_common(text)
                    && subject.all.terms.iter().all(|own| own.text != *text)
            });
            if names.is_empty() {
                break;
            }
            let names = Question::of(vec![Query::of_terms(names)], subject.from.clone());
            let found = find(&names)?;
            let reading = Reading::new(&found, &names)?;
            let builder = Builder { reading: &reading, deadline, has_items: false };
            let mut later = Vec::new();
            for posting in reading.postings.iter().filter(|postings| postings.len() <= RARE).flatten() {
                let entry = builder
                    .of_mentions(&[posting.unit])
                    .map_err(|error| Error::reading(&reading.units[posting.unit].quote.source.path, &error))?;
                later.extend(entry.filter(|entry| {
                    reading.is_allowed[posting.unit] && !entry.is_by_modification && entry.days.first > last.days.last
                }));
            }
            let Some(next) = later.into_iter().min_by_key(|entry| entry.time) else { break };
            self.entries.push(Entry { is_in_other_words: true, ..next });
            self.entries.sort_by_cached_key(|entry| entry.time);
        }
        Ok(())
    }

    /// The lines that say how the subject stands, the newest first. None, if it was all on one day.
    pub fn present(&self) -> Vec<Quote> {
        const ENTRIES: usize = 2;
        const QUOTE_BYTES: usize = 400;
        // Copying a file makes it new, so one with no date of its own must not pass for the latest.
        let dated: Vec<&Entry> =
            self.entries.iter().rev().filter(|entry| !entry.is_by_modification && !entry.is_future).collect();
        if dated.iter().all(|entry| entry.days == dated[0].days) {
            return Vec::new();
        }
        let taken_up = dated.iter().filter(|entry| !entry.is_aside).take(ENTRIES);
        let last_aside = dated.first().filter(|entry| entry.is_aside);
        let mut quotes = Vec::new();
        for (rank, entry) in taken_up.chain(last_aside).enumerate() {
            let most = if rank == 0 { 4 } else { 2 };
            quotes
                .extend(entry.quotes.iter().take(most).map(|quote| quote.clone().cut(QUOTE_BYTES / (rank + 1).min(2))));
        }
        quotes
    }
}

/// The titles that name a query's subject, and the units that mention it.
fn on_subject(features: Features) -> (Vec<usize>, Vec<usize>) {
    let Features { reading, weighted } = features;
    let Reading { units, titles, is_allowed, .. } = reading;
    let [own, together] = features.subject();
    let name = letters(weighted.name());
    let has_name = |unit: usize| name.len() > 1 && letters(units[unit].quote.words()).contains(&name);
    let is_eligible = |unit: &usize| {
        own[*unit] > 0.0 && is_allowed[*unit] && !weighted.choice.is_unnamed(units[*unit].quote.source.target)
    };
    let best = (0..units.len()).filter(is_eligible).map(|unit| together[unit]).fold(0.0, f32::max);
    if best * (1.0 - weighted.missing_share) < PRESENT_SHARE {
        return Default::default();
    }
    let heading = |title: &Title| {
        let first = title.units.clone().next().filter(|first| units[*first].quote.line == title.section.lines.first);
        first.filter(|first| units[*first].block.kind == BlockKind::Heading && is_eligible(first))
    };
    let mut headings: Vec<(usize, usize)> =
        titles.iter().enumerate().filter_map(|(index, title)| Some((index, heading(title)?))).collect();
    let best_heading = headings.iter().map(|(_, unit)| own[*unit]).fold(0.0, f32::max);
    headings.retain(|(_, unit)| own[*unit] >= (NEARLY * best_heading).max(IN_HEADING * best) || has_name(*unit));
    // Where several headings have its words together, it is a name. The same words apart are another's.
    let named = headings.iter().filter(|(_, unit)| has_name(*unit)).count();
    let is_a_name = named >= 2 && 3 * named >= headings.len();
    headings.retain(|(_, unit)| !is_a_name || has_name(*unit));

    let with = |least: f32| {
        let is_meant = |unit: &usize| if is_a_name { has_name(*unit) } else { together[*unit] >= least * best };
        (0..units.len()).filter(is_eligible).filter(is_meant).collect::<Vec<_>>()
    };
    let (whole, parts) = (with(IN_SENTENCE), with(PART));
    let mentions = if headings.is_empty() && parts.len() <= whole.len() + FEW_PARTS { parts } else { whole };
    (headings.into_iter().map(|(title, _)| title).collect(), mentions)
}

/// So that "AsyncTask" and "async task" are one name.
fn letters(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

struct Builder<'a> {
    reading: &'a Reading,
    deadline: &'a Deadline,
    /// Some heading names the subject.
    has_items: bool,
}

impl Builder<'_> {
    /// A running file on one subject has an entry for each of its days.
    fn of_section(&self, title: &Title) -> io::Result<Vec<Entry>> {
        let source = &self.reading.units[title.units.start].quote.source;
        let lines = title.section.lines;
        let marks = source.document.dates().marks.iter().map(|mark| mark.line);
        let mut starts: Vec<u64> = marks.filter(|line| lines.contains(*line)).collect();
        if starts.len() < 2 {
            starts = vec![lines.first];
        }
        let ends = starts[1..].iter().map(|next| next - 1).chain([lines.last]);
        let mut entries = Vec::new();
        for day in starts.iter().zip(ends).map(|(first, last)| Lines::new(*first, last)) {
            entries.extend(self.entry(source, day, &title.section.title, ending(source, day)?, false)?);
        }
        Ok(entries)
    }

    /// `mentions` are of one day and one section.
    fn of_mentions(&self, mentions: &[usize]) -> io::Result<Option<Entry>> {
        let units = &self.reading.units;
        let (first, last) = (mentions[0], mentions[mentions.len() - 1]);
        let source = &units[first].quote.source;
        let section = units[first].title.map(|title| &self.reading.titles[title].section);
        let size = section.map(|section| source.document.text.size_of(&[section.lines])).transpose()?.unwrap_or(0);
        let title = section.map_or("", |section| &section.title);
        if let Some(section) = section
            .filter(|_| size > SHORT_SECTION && mentions.len() >= FEWEST_MENTIONS.max((size / WIDEST_GAP) as usize))
        {
            return self.entry(source, section.lines, title, ending(source, section.lines)?, false);
        }
        // In talk, the next turn answers.
        let is_turn = |unit: usize| matches!(units[unit].block.kind, BlockKind::Turn(_));
        let reply = self.reading.next_block(last).map(|block| block.start).filter(|reply| {
            is_turn(last)
                && is_turn(*reply)
                && self.reading.is_allowed[*reply]
                && units[*reply].block.time.map(|time| time.date) == units[last].block.time.map(|time| time.date)
        });
        let shown = [last].into_iter().chain(reply).chain(mentions.iter().rev().skip(1).copied());
        let quotes = shown.take(MAX_QUOTES).map(|unit| units[unit].quote.clone()).collect();
        let lines = Lines::new(units[first].quote.line, units[reply.unwrap_or(last)].quote.line);
        let sections = source.document.whole_outline()?.sections.len();
        let is_aside = self.has_items
            && sections > 1
            && (size > SHORT_SECTION || source.document.text.body.len() > 10 * SHORT_SECTION);
        self.entry(source, lines, title, quotes, is_aside)
    }

    /// Dates some lines.
    fn entry(
        &self,
        source: &Arc<Source>,
        lines: Lines,
        title: &str,
        quotes: Vec<Quote>,
        is_aside: bool,
    ) -> io::Result<Option<Entry>> {
        let document = &source.document;
        let dates = document.dates().summary;
        let own = match dates.has_line_times {
            true => document.line_times(self.deadline)?.at_or_above(lines.last, source.lines_before + 1)?,
            false => None,
        };
        let LineTime { moment, is_by_modification } = own.filter(|own| own.moment.date.is_some()).unwrap_or(LineTime {
            moment: dates.days.map_or_else(|| document.modified(), Days::moment),
            is_by_modification: dates.days.is_none(),
        });
        let (source, title, time) = (Arc::clone(source), title.to_owned(), moment.seconds());
        let is_future = time > jiff::Timestamp::now().as_second() + DAY;
        Ok(moment.days().map(|days| Entry {
            source,
            lines,
            title,
            days,
            is_by_modification,
            quotes,
            is_in_other_words: false,
            is_aside,
            is_future,
            time,
        }))
    }
}

/// What came of a section: what is under its headings for that, or else its last lines.
fn ending(source: &Arc<Source>, lines: Lines) -> io::Result<Vec<Quote>> {
    let sections = &source.document.whole_outline()?.sections;
    let inside: Vec<_> = sections.iter().filter(|section| lines.contains(section.lines.first)).collect();
    let said = |lines: Lines| {
        let mut quotes = Quote::read(source, lines)?;
        // Comments, and the addresses of links and images, are not shown to a reader of Markdown.
        let is_hidden = |line: &str| line.starts_with("<!--") || (line.starts_with('[') && line.contains("]: "));
        let is_heading = |line: u64| inside.iter().any(|section| section.lines.first == line);
        quotes.retain(|quote| {
            quote.as_str().contains(char::is_alphanumeric) && !is_hidden(quote.as_str()) && !is_heading(quote.line)
        });
        io::Result::Ok(quotes)
    };
    let parts = inside.iter().filter(|section| section.lines.first > lines.first);
    let mut quotes = Vec::new();
    for outcome in parts.clone().filter(|section| OUTCOME.is_match(&section.title) && section.title.len() < 40) {
        quotes.extend(said(outcome.lines)?);
    }
    // An outcome that nobody filled in leaves the summary before it.
    for last in parts.rev().take(2).filter(|last| last.lines.count() < lines.count() / 2) {
        if quotes.is_empty() {
            quotes = said(last.lines)?;
        }
    }
    if quotes.is_empty() {
        quotes = said(Lines::new(lines.last.saturating_sub(12).max(lines.first), lines.last))?;
        quotes.reverse();
        let is_labelled = |quote: &Quote| OUTCOME.is_match(text::head(quote.as_str(), 20));
        if quotes.iter().any(is_labelled) {
            quotes.retain(is_labelled);
        }
        quotes.truncate(3);
    }
    quotes.truncate(MAX_QUOTES);
    Ok(quotes)
}
