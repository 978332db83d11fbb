//! What each part of a query counts for in the regions at hand.

use std::ops::Range;

use lazyctx_document::structure::Role;
use lazyctx_document::{Block, BlockKind, Document, Kind, analysis};

use lazyctx_reply::text;

use crate::choice::Choice;
use crate::found::Found;
use crate::named_time::NamedTime;
use crate::query::{Query, Question, Term, idf};
use crate::reading::Reading;
use crate::{mentions, missing, wording};

/// What a term counts for against an ordinary word, before its rarity is known: an everyday word; one that says who spoke,
/// when, or what is wanted; one that a document's name has, within that document; and one of the question's, in an entry of `also`.
const COMMON: f32 = 0.6;
const CIRCUMSTANCE: f32 = 0.15;
const IN_NAME: f32 = 0.15;
const OF_THE_QUESTION: f32 = 0.25;
/// The size of text whose rarity statistics are used, so that they agree for any scope.
const RARITY_SPAN: usize = 400;
/// A word that comes in bursts names a subject. Its weight grows by this power of its uses in a burst.
const BURSTS: f32 = 0.4;
const BURST_GAP: usize = 1500;
const MAX_SPEAKERS: usize = 2000;

/// A term or a literal that the scope has.
pub struct Part {
    /// Its index in the reading's postings.
    pub index: usize,
    /// Its share of the query, and the same within each source.
    pub share: f32,
    pub shares: Vec<f32>,
    /// It says what the query is about.
    pub is_subject: bool,
    /// Whether each source is called by it.
    pub names: Vec<bool>,
    /// Where it first stands in the query, if it is a whole word of that.
    pub offset: Option<usize>,
}

pub struct Weighted<'a> {
    pub query: &'a Query,
    pub choice: &'a Choice,
    pub parts: Vec<Part>,
    /// The sum of the parts' weights.
    pub weight: f32,
    /// The words of the subject that are nowhere in scope, and their share of the query.
    pub missing: Vec<missing::Word>,
    pub missing_share: f32,
    /// In the order in which the query names them.
    pub speakers: Vec<&'a str>,
    pub names_the_user: bool,
    /// It asks who, where, when or how much.
    pub asks_a_fact: bool,
    pub times: Vec<&'a NamedTime>,
}

impl<'a> Weighted<'a> {
    pub fn of_each(found: &'a Found, reading: &'a Reading, question: &'a Question) -> Vec<Self> {
        let mut authors = reading.authors();
        authors.truncate(MAX_SPEAKERS);
        let terms = Terms::new(found, reading, question);
        let queries = question.queries.iter().zip(&found.choices);
        let mut all: Vec<Self> = queries.map(|(query, choice)| Self::new(query, choice, &terms, &authors)).collect();
        // An entry of `also` is meant in the light of the question.
        if let [first, entries @ ..] = &mut all[..] {
            for entry in entries {
                entry.take_from(first);
            }
        }
        for weighted in &mut all {
            weighted.share_out(&terms);
        }
        all
    }

    /// Each part's `share` is still its weight.
    fn new(query: &'a Query, choice: &'a Choice, terms: &Terms, authors: &[&'a str]) -> Self {
        let reading = terms.reading;
        let mut named = mentions::named(&query.typed, authors);
        named.sort_by_cached_key(|one| (one.spans.first().map_or(usize::MAX, |span| span.start), one.speaker));
        let mut spans: Vec<Range<usize>> = named.iter().flat_map(|one| one.spans.clone()).collect();
        let dates = || reading.units.iter().filter_map(|unit| unit.block.time?.date);
        // Somebody may be called April.
        let times = query.times.iter().filter(|time| !spans.iter().any(|name| name.contains(&time.span.start)));
        let times: Vec<&NamedTime> = times.filter(|time| dates().any(|date| time.similarity(date) > 0.0)).collect();
        spans.extend(times.iter().map(|time| time.span.clone()));
        let asking = [&wording::ASKING, &wording::ASKS_A_FACT, &wording::ASKS_A_TIME];
        spans.extend(asking.into_iter().flat_map(|words| words.find_iter(&query.typed)).map(|word| word.range()));
        let asks_a_fact = asking[1..].iter().any(|words| words.is_match(&query.typed));
        let names_the_user = wording::THE_USER.is_match(&query.typed)
            && reading.units.iter().any(|unit| unit.block.kind == BlockKind::Turn(Role::User));
        if names_the_user {
            spans.extend(wording::THE_USER.find_iter(&query.typed).map(|word| word.range()));
        }
        let of_the_present: Vec<_> = wording::PRESENT.find_iter(&query.typed).map(|word| word.range()).collect();

        let indexes = terms.question.indexes(query);
        let is_present: Vec<bool> = indexes.iter().map(|index| terms.is_present[*index]).collect();
        let mut is_subject = vec![true; indexes.len()];
        let mut weights: Vec<f32> = indexes.iter().map(|index| terms.rarities[*index]).collect();
        for (own, term) in query.terms.iter().enumerate() {
            is_subject[own] = !is_within(term, &spans) && (is_present[own] || !is_within(term, &of_the_present));
            let factor = if analysis::is_common(&term.text) { COMMON } else { 1.0 };
            weights[own] *= term.weight * if is_subject[own] { factor } else { CIRCUMSTANCE };
        }
        let is_known = |own: usize| is_present[own] || choice.names().any(|name| name.contains(&indexes[own]));
        let mut missing = missing::words(query, &is_subject, &Vec::from_iter((0..indexes.len()).map(is_known)));
        let part = |own: usize| Part {
            index: indexes[own],
            share: weights[own],
            shares: Vec::new(),
            is_subject: is_subject[own],
            names: Vec::new(),
            offset: query
                .terms
                .get(own)
                .filter(|term| term.weight >= 0.7)
                .and_then(|term| term.offsets.first().copied()),
        };
        let parts: Vec<Part> = (0..indexes.len()).filter(|own| is_known(*own)).map(part).collect();
        let weight = parts.iter().map(|part| part.share).sum();
        // An everyday word is not missed, unless it is all that was asked for.
        if parts.iter().any(|part| part.is_subject) {
            missing.retain(|word| !analysis::is_common(&analysis::stem_of(&word.typed)));
        }
        let absent: f32 = missing.iter().flat_map(|word| &word.terms).map(|own| weights[*own]).sum();
        let missing_share = absent / f32::max(weight + absent, f32::MIN_POSITIVE);
        let speakers = named.into_iter().map(|one| one.speaker).collect();
        Self { query, choice, parts, weight, missing, missing_share, speakers, names_the_user, asks_a_fact, times }
    }

    fn take_from(&mut self, question: &Self) {
        // However long the question is, it does not outweigh the entry.
        let factor = OF_THE_QUESTION.min(0.5 * self.weight / question.weight.max(f32::MIN_POSITIVE));
        for Part { index, share, .. } in &question.parts {
            if self.parts.iter().all(|own| own.index != *index) {
                let (shares, names) = Default::default();
                self.parts.push(Part {
                    index: *index,
                    share: share * factor,
                    shares,
                    is_subject: false,
                    names,
                    offset: None,
                });
            }
        }
        if self.speakers.is_empty() {
            self.speakers.clone_from(&question.speakers);
            self.names_the_user |= question.names_the_user;
        }
        self.asks_a_fact |= question.asks_a_fact;
        if self.times.is_empty() {
            self.times.clone_from(&question.times);
        }
    }

    /// The words that a document is called by do not rank within it.
    fn share_out(&mut self, terms: &Terms) {
        for ((source, _), in_name) in terms.reading.sources.iter().zip(&terms.in_names) {
            for part in &mut self.parts {
                let is_name = in_name.contains(&part.index) || self.choice.is_spent(part.index, source.target);
                part.names.push(is_name);
                part.shares.push(if is_name { part.share * IN_NAME } else { part.share });
            }
            let total: f32 = self.parts.iter().filter_map(|part| part.shares.last()).sum();
            self.parts
                .iter_mut()
                .filter_map(|part| part.shares.last_mut())
                .for_each(|share| *share /= total.max(f32::MIN_POSITIVE));
        }
        let total: f32 = self.parts.iter().map(|part| part.share).sum();
        self.parts.iter_mut().for_each(|part| part.share /= total.max(f32::MIN_POSITIVE));
    }

    /// The query from the first word of its subject to the last, without a plural's ending.
    pub fn name(&self) -> &str {
        let offsets = || self.parts.iter().filter(|part| part.is_subject).filter_map(|part| part.offset);
        let Some((first, last)) = offsets().min().zip(offsets().max()) else { return "" };
        let typed = &self.query.typed;
        text::slice(typed, first, last + text::word_at(typed, last).len()).trim_end_matches('s')
    }

    /// Whether the answer in a document would be a stretch of talk, and not a line or two. A meeting is talk at one sitting.
    pub fn wants_a_discussion(&self, document: &Document) -> bool {
        let is_one_sitting = || {
            let days = document.dates().summary.days;
            days == document.origin.stated.moment.and_then(|stated| stated.days())
                || days.is_none_or(|days| days.last <= days.first + 1)
        };
        !self.asks_a_fact && document.kind == Kind::Transcript && is_one_sitting()
    }

    pub fn has_subject(&self) -> bool {
        self.parts.iter().any(|part| part.is_subject) || !self.missing.is_empty()
    }

    pub fn is_by_named(&self, block: &Block) -> bool {
        self.speakers.contains(&block.author.as_str())
            || (self.names_the_user && block.kind == BlockKind::Turn(Role::User))
    }

    /// How near a block's day is to those that the query names, from 0 to 1.
    pub fn nearness(&self, block: &Block) -> f32 {
        let Some(date) = block.time.and_then(|time| time.date) else { return 0.0 };
        self.times.iter().map(|time| time.similarity(date)).fold(0.0, f32::max)
    }
}

/// "Design" is a subject in "What did Industrial Designer say of the design?", so every use must be within.
fn is_within(term: &Term, spans: &[Range<usize>]) -> bool {
    term.offsets.iter().all(|offset| spans.iter().any(|span| span.contains(offset)))
}

/// What is known of all of a question's terms, and then of its literals.
struct Terms<'a> {
    reading: &'a Reading,
    question: &'a Question,
    rarities: Vec<f32>,
    is_present: Vec<bool>,
    /// The terms in each source's name.
    in_names: Vec<Vec<usize>>,
}

impl<'a> Terms<'a> {
    fn new(found: &Found, reading: &'a Reading, question: &'a Question) -> Self {
        let in_names: Vec<Vec<usize>> =
            reading.sources.iter().map(|(source, _)| question.all.terms_in(&source.name)).collect();
        let bytes: usize = found.regions.iter().map(|region| region.text.len()).sum();
        let spans = (bytes / RARITY_SPAN).max(4 * found.regions.len()) as f64;
        let (mut rarities, mut is_present) = (Vec::new(), Vec::new());
        for (index, postings) in reading.postings.iter().enumerate() {
            let frequency = found.frequencies.as_ref().and_then(|frequencies| frequencies.get(index));
            let rarity = match frequency {
                // From the share of passages with a term to the share of shorter spans, were it scattered.
                Some(frequency) => {
                    let without = 1.0 - frequency.share.min(0.999);
                    idf(1e5 * (1.0 - without.powf(RARITY_SPAN as f64 / lazyctx_index::PASSAGE as f64)), 1e5)
                }
                None => {
                    let with = postings.chunk_by(|a, b| a.offset / RARITY_SPAN == b.offset / RARITY_SPAN).count();
                    let bursts = postings.chunk_by(|a, b| b.offset - a.offset < BURST_GAP).count();
                    idf(with.max(1) as f64, spans)
                        * ((postings.len() + 1) as f32 / (bursts + 1) as f32).min(6.0).powf(BURSTS)
                }
            };
            // A literal is as telling as any word.
            let is_literal = index >= question.all.terms.len();
            rarities.push(if is_literal { rarities.iter().copied().fold(rarity, f32::max) } else { rarity });
            let is_in_a_name = in_names.iter().any(|terms| terms.contains(&index));
            is_present
                .push(!postings.is_empty() || is_in_a_name || frequency.is_some_and(|frequency| frequency.is_in_scope));
        }
        Self { reading, question, rarities, is_present, in_names }
    }
}
