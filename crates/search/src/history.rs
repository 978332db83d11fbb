//! What an agent's history can answer by its structure, whatever its words: which files were changed, and what the user said.

use lazyctx_document::BlockKind;
use lazyctx_document::structure::Role;
use rustc_hash::FxHashSet;

use crate::query::{Question, terms_of};
use crate::quote::Quote;
use crate::reading::{Reading, Unit};
use crate::weighted::Weighted;
use crate::wording::EDITING;

/// Lines that answer a question which is about nothing else.
pub fn answers(reading: &Reading, weighted: &Weighted, on_subject: &[usize], question: &Question) -> Vec<Quote> {
    let allowed =
        || reading.units.iter().zip(&reading.is_allowed).filter(|(_, is_allowed)| **is_allowed).map(|(unit, _)| unit);
    let editing = terms_of(EDITING);
    let words: Vec<_> = weighted.query.terms.iter().filter(|term| term.weight == 1.0).collect();
    let about_editing = words.iter().filter(|term| editing.contains(&term.text)).count();
    if about_editing >= 2.min(words.len()).max(1) && 3 * about_editing >= words.len() {
        let edits = edits(allowed());
        if !edits.is_empty() {
            return edits;
        }
    }
    // A rule is seldom called one. What the user typed is a small part of a history, so all of it can be given.
    let is_by_user = |unit: &Unit| unit.block.kind == BlockKind::Turn(Role::User);
    let is_history = reading.units.iter().any(|unit| matches!(unit.block.kind, BlockKind::Call(_)));
    let is_answered = on_subject.iter().any(|unit| is_by_user(&reading.units[*unit]));
    if !is_history || is_answered || !(weighted.names_the_user || question.from.is_some()) {
        return Vec::new();
    }
    let mut shapes = FxHashSet::default();
    let openings =
        allowed().filter(|unit| is_by_user(unit) && unit.offset < reading.units[unit.of_block.start].offset + 300);
    openings.filter(|unit| shapes.insert(unit.shape)).map(|unit| unit.quote.clone()).collect()
}

/// The first call that changes each file, up to where it names that.
fn edits<'a>(units: impl Iterator<Item = &'a Unit>) -> Vec<Quote> {
    let mut seen = FxHashSet::default();
    let mut quotes = Vec::new();
    for Unit { quote, block, .. } in units {
        let BlockKind::Call(files) = &block.kind else { continue };
        let named = files.iter().filter_map(|file| Some((file, quote.as_str().find(file.as_str())? + file.len())));
        quotes.extend(
            named.filter(|(file, _)| seen.insert(*file)).map(|(_, end)| end).max().map(|end| quote.clone().cut(end)),
        );
    }
    quotes
}
