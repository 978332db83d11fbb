//! Forgives a typo: a word that is nowhere in scope is read as the commonest word one edit away.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use lazyctx_document::analysis;
use lazyctx_reply::{OrLog, Result, text};
use rustc_hash::FxHashMap;

use crate::found::{Found, Scope};
use crate::query::{Query, Question, Term};
use crate::reading::Reading;
use crate::wording::ASKING;

/// A word that stands in for a typo may be the wrong one.
const CORRECTED: f32 = 0.7;
/// Among shorter words, one edit away is usually another word altogether.
const LENGTHS: RangeInclusive<usize> = 5..=30;
const MAX_CORRECTED: usize = 16;

/// A word that is read as another.
pub struct Correction {
    pub typed: String,
    /// As the text spells it.
    pub meant: String,
}

/// Reads what `find` gives, once each word of the query that is nowhere in scope is replaced by what was probably meant.
pub fn find_forgiving(
    question: &mut Question,
    scope: &Scope,
    mut find: impl FnMut(&Question) -> Result<Found>,
) -> Result<(Found, Reading, Vec<Correction>)> {
    let found = find(question)?;
    let reading = Reading::new(&found, question)?;
    let mut guesses = guess(&question.queries[0], &found, &reading, scope);
    let mut corrections = Vec::new();
    if !guesses.is_empty() {
        let guessed = find(&corrected(question, &guesses))?;
        guesses.retain(|(index, term)| {
            let typed = question.queries[0].spelling(*index);
            let meant = spelling_near(typed, term, &guessed);
            corrections.extend(meant.map(|meant| Correction { typed: typed.to_owned(), meant: meant.to_owned() }));
            meant.is_some()
        });
    }
    if guesses.is_empty() {
        return Ok((found, reading, corrections));
    }
    *question = corrected(question, &guesses);
    let found = find(question)?;
    let reading = Reading::new(&found, question)?;
    Ok((found, reading, corrections))
}

fn corrected(question: &Question, guesses: &[(usize, String)]) -> Question {
    let mut queries = question.queries.clone();
    for (index, meant) in guesses {
        let term = &mut queries[0].terms[*index];
        term.text.clone_from(meant);
        term.weight *= CORRECTED;
    }
    Question::of(queries, question.from.clone())
}

/// A word of the text with this term that is one edit from `typed`, but for an ending. A stem alone proves
/// nothing: "serveral" is no word, though its stem is that of "server".
fn spelling_near<'a>(typed: &str, term: &str, found: &'a Found) -> Option<&'a str> {
    let query = Query::of_terms(vec![Term::plain(term.to_owned())]);
    let near = words_one_edit_from(typed);
    let is_near = |word: &str| {
        let lower = word.to_ascii_lowercase();
        ["", "s", "es", "d", "ed", "ing"]
            .iter()
            .any(|ending| lower.strip_suffix(ending).is_some_and(|plain| near.contains(plain)))
    };
    found.regions.iter().flat_map(|region| [&*region.text, &region.source.name]).find_map(|text| {
        let mut words = Vec::new();
        analysis::with_analyser(|analyser| {
            query.find_terms(analyser, text, false, |_, at| words.push(text::word_at(text, at)))
        });
        words.into_iter().find(|word| is_near(word))
    })
}

/// For the index of each suspect word, the commonest term that it may have been meant to have.
fn guess(query: &Query, found: &Found, reading: &Reading, scope: &Scope) -> Vec<(usize, String)> {
    let is_suspect = |index: &usize| {
        let term = &query.terms[*index];
        let typed = query.spelling(*index);
        let is_word = LENGTHS.contains(&typed.len()) && typed.bytes().all(|byte| byte.is_ascii_alphabetic());
        let is_indexed = found.frequencies.as_ref().is_some_and(|frequencies| frequencies[*index].share > 0.0);
        is_word
            && reading.postings[*index].is_empty()
            && !ASKING.is_match(typed)
            && !is_indexed
            && !analysis::is_common(&term.text)
            && analysis::stem_of(typed) == term.text
    };
    let suspects: Vec<usize> = (0..query.terms.len()).filter(is_suspect).take(MAX_CORRECTED).collect();
    if suspects.is_empty() {
        return Vec::new();
    }
    analysis::with_analyser(|analyser| {
        let mut counts = FxHashMap::<u32, u64>::default();
        for text in found.regions.iter().flat_map(|region| [&*region.text, &region.source.name]) {
            analyser.analyse(text, false, |id, _| *counts.entry(id).or_default() += 1);
        }
        let counts: FxHashMap<&str, u64> = counts.into_iter().map(|(id, count)| (analyser.term(id), count)).collect();
        let mut guesses: Vec<(usize, String)> = Vec::new();
        for index in suspects {
            if counts.contains_key(query.terms[index].text.as_str()) {
                continue;
            }
            let near = words_one_edit_from(query.spelling(index));
            let near: BTreeSet<String> = near.iter().map(|word| analysis::stem_of(word)).collect();
            let near: Vec<&str> =
                near.iter().map(String::as_str).filter(|term| term.len() >= *LENGTHS.start()).collect();
            let mut uses: Vec<u64> = near.iter().map(|term| counts.get(term).copied().unwrap_or(0)).collect();
            let indexed = if found.frequencies.is_some() { &scope.snapshots[..] } else { &[] };
            for words in indexed.iter().filter_map(|one| one.words.as_ref()) {
                let (_, in_index) = words.frequencies(&near).or_log("counting spellings").unwrap_or_default();
                for (uses, more) in uses.iter_mut().zip(in_index) {
                    *uses += more;
                }
            }
            let is_new = |term: &str| {
                query.terms.iter().all(|other| other.text != term) && guesses.iter().all(|(_, other)| other != term)
            };
            if let Some((_, meant)) = uses.into_iter().zip(near).filter(|(uses, term)| *uses > 0 && is_new(term)).max()
            {
                guesses.push((index, meant.to_owned()));
            }
        }
        guesses
    })
}

/// In lower case, with one letter added, dropped, changed or swapped, other than the first.
fn words_one_edit_from(typed: &str) -> BTreeSet<String> {
    let typed = typed.to_ascii_lowercase();
    let mut words = BTreeSet::new();
    for at in 1..=typed.len() {
        let (head, rest) = typed.split_at(at);
        let after = text::rest(rest, 1);
        words.insert(format!("{head}{after}"));
        words.insert(format!("{head}{}{}{}", text::head(after, 1), text::head(rest, 1), text::rest(rest, 2)));
        words
            .extend(('a'..='z').flat_map(|letter| [format!("{head}{letter}{rest}"), format!("{head}{letter}{after}")]));
    }
    words
}
