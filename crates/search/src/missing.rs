//! The words of a query that are nowhere in scope.

use std::collections::BTreeMap;

use lazyctx_document::analysis;
use lazyctx_reply::text;

use super::query::Query;

/// Characters that mostly stand alone, between words.
const BETWEEN_WORDS: &str = "有被把对對从從也都就这這那于於为為由";

pub struct Word {
    pub typed: String,
    /// It has a capital, and does not start the query.
    pub is_name: bool,
    /// The indexes in the query of its terms, or of the literal that it is.
    pub terms: Vec<usize>,
}

/// Both lists are about the query's terms, and then its literals.
pub fn words(query: &Query, is_subject: &[bool], is_present: &[bool]) -> Vec<Word> {
    let mut terms_at = BTreeMap::<usize, Vec<usize>>::new();
    for (index, term) in query.terms.iter().enumerate().filter(|(index, _)| is_subject[*index]) {
        for offset in &term.offsets {
            terms_at.entry(*offset).or_default().push(index);
        }
    }
    let mut words = spaced(query, &terms_at, is_present);
    words.extend(unspaced(query, &terms_at, is_present));
    for (index, literal) in (query.terms.len()..).zip(&query.literals) {
        // An id that is missing is named once, and whole.
        if !is_present[index] {
            let parts = words.extract_if(.., |word| literal.contains(&word.typed.to_ascii_lowercase()));
            let terms = parts.flat_map(|word| word.terms).chain([index]).collect();
            let start = query.typed.to_ascii_lowercase().find(literal).unwrap_or_default();
            words.push(Word {
                typed: text::slice(&query.typed, start, start + literal.len()).to_owned(),
                is_name: true,
                terms,
            });
        }
    }
    words
}

fn spaced(query: &Query, terms_at: &BTreeMap<usize, Vec<usize>>, is_present: &[bool]) -> Vec<Word> {
    let is_number = |index: &usize| query.terms[*index].text.starts_with(|c: char| c.is_ascii_digit());
    let mut words: Vec<Word> = Vec::new();
    let mut is_in_found_number = false;
    for (offset, terms) in terms_at {
        let typed = text::word_at(&query.typed, *offset);
        // "Eight hundred thousand" is found as one number, which stands at its first word.
        is_in_found_number = (is_in_found_number && analysis::is_part_of_a_number(typed))
            || terms.iter().any(|index| is_number(index) && is_present[*index]);
        let is_missing = !is_in_found_number && !terms.iter().any(|index| is_present[*index]);
        if is_missing && !typed.is_empty() && !words.iter().any(|word| word.terms == *terms) {
            let is_name = *offset > 0 && typed.starts_with(char::is_uppercase);
            words.push(Word { typed: typed.to_owned(), is_name, terms: terms.clone() });
        }
    }
    words
}

/// Chinese has no spaces to tell its words by. A run of characters of which none is found next to
/// either of its neighbours is taken for one.
fn unspaced(query: &Query, terms_at: &BTreeMap<usize, Vec<usize>>, is_present: &[bool]) -> Vec<Word> {
    // A pair stands at its second character.
    let with_length = |offset: usize, length: usize| {
        let mut terms = terms_at.get(&offset).into_iter().flatten().copied();
        terms.find(|index| query.terms[*index].text.chars().count() == length)
    };
    let is_paired = |offset: usize| with_length(offset, 2).is_some_and(|index| is_present[index]);
    let is_missing = |(offset, c): &(usize, char)| {
        analysis::is_unspaced(*c)
            && with_length(*offset, 1).is_some()
            && !BETWEEN_WORDS.contains(*c)
            && !is_paired(*offset)
            && !is_paired(offset + c.len_utf8())
    };
    let characters: Vec<(usize, char)> = query.typed.char_indices().collect();
    let mut words = Vec::new();
    for run in characters.split(|character| !is_missing(character)) {
        let terms = run.iter().flat_map(|(offset, _)| &terms_at[offset]).filter(|index| !is_present[**index]);
        let word =
            Word { typed: run.iter().map(|(_, c)| c).collect(), is_name: false, terms: terms.copied().collect() };
        let is_one_unknown = run.len() == 1 && with_length(run[0].0, 1).is_some_and(|index| !is_present[index]);
        if run.len() > 1 || is_one_unknown {
            words.push(word);
        }
    }
    words
}
