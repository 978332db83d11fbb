//! Words that a request may use for what a tool or a skill calls something else.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use super::query::terms_of;

/// What a word counts for against the one that was typed: in the thesaurus, and as a part of it or a longer form.
const SAME_MEANING: f32 = 0.6;
const SAME_ROOT: f32 = 0.5;
const SHORTEST_ROOT: usize = 4;

/// `term` and the words related to it, each with its weight. `vocabulary` has the terms that there are to find.
pub fn related(term: &str, vocabulary: &BTreeSet<String>) -> Vec<(String, f32)> {
    // A line has the common words for one thing that tools do or handle, in English and Chinese.
    static THESAURUS: LazyLock<Vec<Vec<String>>> = LazyLock::new(|| {
        let terms = |word: &str| if word.is_ascii() { terms_of(word) } else { vec![word.to_owned()] };
        include_str!("thesaurus.txt").lines().map(|line| line.split(' ').flat_map(terms).collect()).collect()
    });
    let is_word = |word: &str| word.len() >= SHORTEST_ROOT && word.bytes().all(|byte| byte.is_ascii_lowercase());
    let is_kin = |other: &&String| {
        let is_compound = other.len() >= term.len() + 3 && other.ends_with(term);
        is_word(term) && is_word(other) && (other.starts_with(term) || term.starts_with(other.as_str()) || is_compound)
    };
    let synonyms = THESAURUS
        .iter()
        .filter(|words| words.iter().any(|word| word == term))
        .flatten()
        .map(|word| (word, SAME_MEANING));
    let others = synonyms
        .chain(vocabulary.iter().filter(is_kin).take(16).map(|word| (word, SAME_ROOT)))
        .filter(|(word, _)| *word != term);
    [(term.to_owned(), 1.0)].into_iter().chain(others.map(|(word, weight)| (word.clone(), weight))).collect()
}
