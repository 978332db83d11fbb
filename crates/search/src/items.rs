//! Ranks skills and tools, which are few and short enough to be indexed in memory.

use std::collections::BTreeSet;

use lazyctx_document::analysis;
use lazyctx_reply::{Result, text};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::query::{self, Query, Question, Term, idf};
use super::related::related;

/// What a term counts for in a name, a description and a body: the shorter, the more it was chosen.
const FIELDS: [f32; 3] = [4.0, 1.5, 0.45];
/// BM25's usual two.
const K1: f32 = 2.0;
const B: f32 = 0.6;
/// A word that a request repeats gains this for each time that its count grows by a factor of e.
const REPEATED: f32 = 0.5;
/// As a long task's key word, one that only bodies have counts this much.
const ONLY_IN_BODIES: f32 = 0.4;
/// What the best match of words adds to a cosine, and the cosine up to which an item with no such words is no match.
const WORDS_AGAINST_MEANING: f32 = 0.3;
const UNRELATED: f32 = 0.1;
/// A query longer than this, such as a whole task, is reduced to its most telling words.
const LONGEST_KEPT: usize = 300;
const KEY_WORDS: usize = 32;
const ITEMS_AT_ONCE: usize = 256;

pub struct Item {
    pub name: String,
    pub description: String,
    pub body: String,
}

impl Item {
    fn fields(&self) -> [&String; 3] {
        [&self.name, &self.description, &self.body]
    }

    /// Each with how often it is in each field.
    fn terms(&self) -> Vec<(Box<str>, [u16; 3])> {
        analysis::with_analyser(|analyser| {
            let mut counts = FxHashMap::<_, [u16; 3]>::default();
            for (field, text) in self.fields().into_iter().enumerate() {
                analyser.analyse(text, true, |term, _| {
                    let count = &mut counts.entry(term).or_default()[field];
                    *count = count.saturating_add(1);
                });
            }
            counts.into_iter().map(|(term, counts)| (analyser.term(term).into(), counts)).collect()
        })
    }

    /// What a model of meaning reads of it.
    pub fn embedding_text(&self) -> String {
        // A server's name would make all its tools alike. Words still match it.
        let own = self.name.split_once('/').map_or(self.name.as_str(), |(_, tool)| tool);
        let mut name = String::new();
        for (before, c) in [' '].into_iter().chain(own.chars()).zip(own.chars()) {
            if before.is_lowercase() && c.is_uppercase() {
                name.push(' ');
            }
            name.push(if c.is_alphanumeric() { c } else { ' ' });
        }
        text::squeeze(&format!("{name}: {}", text::head(&self.description, 1000)))
    }
}

/// Items, with where each of their terms is.
pub struct Items {
    pub all: Vec<Item>,
    /// For each term, the items that have it, and how often in each field.
    postings: FxHashMap<Box<str>, Vec<(u32, [u16; 3])>>,
    /// The terms of names and descriptions.
    vocabulary: BTreeSet<String>,
}

impl Items {
    pub fn new(all: Vec<Item>) -> Self {
        let mut postings = FxHashMap::<Box<str>, Vec<(u32, [u16; 3])>>::default();
        for (first, some) in (0..).step_by(ITEMS_AT_ONCE).zip(all.chunks(ITEMS_AT_ONCE)) {
            for (item, terms) in (first..).zip(some.par_iter().map(Item::terms).collect::<Vec<_>>()) {
                for (term, counts) in terms {
                    postings.entry(term).or_default().push((item, counts));
                }
            }
        }
        let prominent =
            postings.iter().filter(|(_, postings)| postings.iter().any(|(_, counts)| counts[..2] != [0, 0]));
        Self { vocabulary: prominent.map(|(term, _)| term.to_string()).collect(), postings, all }
    }

    fn count(&self, query: &Query) -> Vec<Counts> {
        let none = |field: &String| (field.len() as f32, vec![0.0; query.terms.len()]);
        let mut counts: Vec<Counts> = self.all.iter().map(|item| item.fields().map(none)).collect();
        for (index, term) in query.terms.iter().enumerate() {
            for (item, in_fields) in self.postings.get(term.text.as_str()).into_iter().flatten() {
                for ((_, counts), count) in counts[*item as usize].iter_mut().zip(in_fields) {
                    counts[index] = f32::from(*count);
                }
            }
        }
        counts
    }
}

/// For each field of an item: its length in bytes, and how often it has each term.
type Counts = [(f32, Vec<f32>); 3];

/// The terms that can answer one of the query's, itself first: each one's index, and its weight.
type Choices = Vec<(usize, f32)>;

/// The matching items, best first, and a short query that ranks them in the same order. The best for each entry of `also` comes
/// right after the best of all. `similarity` gives each item's cosine with a query, where there is a model.
pub fn rank_items(
    items: &Items,
    typed: &str,
    also: &[String],
    mut similarity: impl FnMut(&str) -> Option<Vec<f32>>,
) -> Result<(Vec<usize>, String)> {
    let _span = tracing::debug_span!("rank").entered();
    let question = Question::new(typed, also, None)?;
    let (mut sums, kept) = scores(items, typed, &mut similarity)?;
    let best_of = |scores: &[f32]| {
        (0..scores.len()).rev().filter(|item| scores[*item] > 0.0).max_by(|a, b| scores[*a].total_cmp(&scores[*b]))
    };
    let mut leading = Vec::new();
    for entry in &question.queries[1..] {
        let (own, _) = scores(items, &entry.typed, &mut similarity)?;
        leading.extend(best_of(&own));
        sums.iter_mut().zip(own).for_each(|(sum, own)| *sum += own / also.len() as f32);
    }
    let best = best_of(&sums);
    let mut order: Vec<usize> = (0..sums.len()).filter(|item| sums[*item] > 0.0).collect();
    order.sort_by(|a, b| sums[*b].total_cmp(&sums[*a]));
    order.sort_by_cached_key(|item| (Some(*item) != best, !leading.contains(item)));
    Ok((order, kept))
}

/// Each item's score for one query, and a short query that gives the same.
fn scores(items: &Items, typed: &str, similarity: impl FnOnce(&str) -> Option<Vec<f32>>) -> Result<(Vec<f32>, String)> {
    let mut query = Query::new(typed)?;
    let mut kept = typed.to_owned();
    if typed.len() > LONGEST_KEPT {
        kept = key_words(items, typed).unwrap_or_else(|| text::head(typed, LONGEST_KEPT).to_owned());
        query = Query::new(&kept)?;
    }
    let (wider, choices) = widen(&query, &items.vocabulary);
    let counts = items.count(&wider);
    let items = &items.all;
    let usual = [0, 1, 2].map(|field| counts.iter().map(|item| item[field].0).sum::<f32>() / items.len() as f32 + 1.0);
    let rarities: Vec<f32> = (0..wider.terms.len()).map(|index| rarity_in(&counts, index)).collect();
    let score = |counts: &Counts| {
        let presence = |index: usize| {
            let in_field = |field: usize| {
                let length = 1.0 - B + B * counts[field].0 / usual[field];
                FIELDS[field] * counts[field].1[index] / length
            };
            let count: f32 = (0..3).map(in_field).sum();
            count / (count + K1)
        };
        // A rare word for a common one is no more telling than that.
        let of_term = |choices: &Choices| {
            let score = |(index, weight): &(usize, f32)| {
                weight * rarities[*index].min(rarities[choices[0].0]) * presence(*index)
            };
            choices.iter().map(score).fold(0.0, f32::max)
        };
        choices.iter().map(of_term).sum::<f32>()
    };
    let mut scores: Vec<f32> = counts.iter().map(score).collect();
    if let Some(cosines) = similarity(&kept) {
        // A match of one common word is not made much of for being the best.
        let best = scores.iter().copied().fold(0.0, f32::max) + 1.0;
        for (score, cosine) in
            scores.iter_mut().zip(cosines).filter(|(score, cosine)| **score > 0.0 || *cosine > UNRELATED)
        {
            *score = 1.0 + cosine + WORDS_AGAINST_MEANING * *score / best;
        }
    }
    let is_named = |name: &str| name.eq_ignore_ascii_case(kept.trim());
    for (score, item) in scores.iter_mut().zip(items) {
        *score += if is_named(&item.name) || item.name.rsplit('/').next().is_some_and(is_named) { 1e3 } else { 0.0 };
    }
    Ok((scores, kept))
}

/// A query with the related words too, and which of its terms serve for each one that was typed.
fn widen(query: &Query, vocabulary: &BTreeSet<String>) -> (Query, Vec<Choices>) {
    let mut repeats = vec![0.0f32; query.terms.len()];
    let mut terms = Vec::<Term>::new();
    analysis::with_analyser(|analyser| {
        query.find_terms(analyser, &query.typed, true, |index, _| repeats[index] += 1.0)
    });
    let mut index_of = |text: String| {
        terms.iter().position(|term| term.text == text).unwrap_or_else(|| {
            terms.push(Term::plain(text));
            terms.len() - 1
        })
    };
    let choices = query.terms.iter().zip(repeats).map(|(term, repeats)| {
        let weight = term.weight * (1.0 + REPEATED * repeats.max(1.0).ln());
        related(&term.text, vocabulary).into_iter().map(|(text, share)| (index_of(text), weight * share)).collect()
    });
    let choices = choices.collect();
    (Query::of_terms(terms), choices)
}

fn rarity_in(counts: &[Counts], index: usize) -> f32 {
    let with = counts.iter().filter(|item| item.iter().any(|(_, counts)| counts[index] > 0.0)).count();
    idf(with as f64, counts.len() as f64)
}

/// The words of a long query that are rare among the items, repeated in it, or in a description.
fn key_words(items: &Items, typed: &str) -> Option<String> {
    let mut words = FxHashMap::<String, (String, f32)>::default();
    for word in typed.split(|c: char| !c.is_alphanumeric()) {
        for term in query::terms_of(word).into_iter().filter(|term| query::weight(term) == 1.0).take(64) {
            // A run of Chinese is many words, and each of its terms can stand for itself.
            let spelling = if term.starts_with(analysis::is_unspaced) { term.clone() } else { word.to_owned() };
            words.entry(term).or_insert((spelling, 0.0)).1 += 1.0;
        }
    }
    let terms = words.keys().take(4096).map(|text| Term::plain(text.clone())).collect();
    let query = Query::of_terms(terms);
    let counts = items.count(&query);
    let score = |(index, term): (usize, &Term)| {
        let is_in = |field: usize| counts.iter().any(|item| item[field].1[index] > 0.0);
        let prominence = if is_in(0) || is_in(1) { 1.0 } else { ONLY_IN_BODIES * f32::from(is_in(2)) };
        let (spelling, repeats) = &words[&term.text];
        (prominence * rarity_in(&counts, index) * (1.0 + repeats.ln()), spelling.as_str())
    };
    let mut ranked: Vec<(f32, &str)> =
        query.terms.iter().enumerate().map(score).filter(|(score, _)| *score > 0.0).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    let mut chosen: Vec<&str> = Vec::new();
    for (_, word) in ranked {
        if chosen.len() < KEY_WORDS && !chosen.contains(&word) && chosen.join(" ").len() + word.len() < LONGEST_KEPT {
            chosen.push(word);
        }
    }
    (!chosen.is_empty()).then(|| chosen.join(" "))
}
