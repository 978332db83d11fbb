//! Forgives a typo: a word that is nowhere in scope is read as the commonest word one slip away.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::query::Query;
use super::regions::Regions;
use crate::analysis;
use crate::index::Snapshot;

/// Among shorter words, one slip away is usually another word altogether.
const SHORTEST: usize = 5;

/// Pairs of a term's place in the query, and what it was probably meant to be.
pub fn corrections(query: &Query, found: &Regions, snapshots: &[Arc<Snapshot>]) -> Vec<(usize, String)> {
    let is_suspect = |place: &usize| {
        let term = &query.terms[*place];
        let is_word = term.text.len() >= SHORTEST && term.text.bytes().all(|byte| byte.is_ascii_lowercase());
        is_word && term.weight >= 1.0 && found.spread.as_ref().is_none_or(|spread| spread[*place] == 0.0)
    };
    let suspects: Vec<usize> = (0..query.terms.len()).filter(is_suspect).take(16).collect();
    if suspects.is_empty() {
        return Vec::new();
    }
    analysis::with_analyser(|analyser| {
        let mut counts = FxHashMap::<u32, u64>::default();
        for region in &found.regions {
            analyser.analyse(&region.text, false, |id, _| *counts.entry(id).or_default() += 1);
        }
        let correct = |place: usize| {
            let typed = query.terms[place].text.as_str();
            let is_near = |term: &str| is_a_slip(typed, term);
            let here = counts.iter().map(|(id, count)| (analyser.term(*id), *count));
            let mut near: Vec<(String, u64)> =
                here.filter(|(term, _)| is_near(term)).map(|(term, count)| (term.to_owned(), count)).collect();
            for words in
                snapshots.iter().filter(|_| found.spread.is_some()).filter_map(|snapshot| snapshot.words.as_ref())
            {
                near.extend(words.terms_starting_with(crate::text::head(typed, 1), is_near).unwrap_or_default());
            }
            let is_known = near.iter().any(|(term, _)| term == typed);
            near.into_iter()
                .filter(|_| !is_known)
                .max_by(|a, b| (a.1, &a.0).cmp(&(b.1, &b.0)))
                .map(|(term, _)| (place, term))
        };
        suspects.into_iter().filter_map(correct).collect()
    })
}

/// One letter added, dropped, changed or swapped, other than the first.
fn is_a_slip(typed: &str, term: &str) -> bool {
    let is_close =
        term.len() >= SHORTEST && term.len().abs_diff(typed.len()) <= 1 && term.as_bytes()[0] == typed.as_bytes()[0];
    is_close && strsim::osa_distance(typed, term) <= 1
}
