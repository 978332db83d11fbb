//! What a search's reply says beside its lines.

use std::ops::Range;

use lazyctx_reply::{Lines, text};
use lazyctx_search::{Correction, Found, Quote, Ranking};
use rustc_hash::FxHashSet;

use crate::tools::scope::Scope;
use crate::tools::{Call, fetch};

/// About what notes, and the rest of a `next:` line, take.
pub const USUAL_TOKENS: usize = 90;
/// How many missing words a note names.
const MAX_MISSING: usize = 6;
/// A match this many bytes into its line gets a hint on how to fetch it.
const DEEP_IN_A_LINE: usize = 8000;

/// Says which words were not found, or were read as others.
pub fn about_words(missing: &[String], is_absent: bool, corrections: &[Correction], found: &Found) -> Vec<String> {
    let mut notes = Vec::new();
    // A word is known to be missing only if everything was read.
    if found.unread == 0 && !missing.is_empty() {
        let words: Vec<String> = missing.iter().map(|word| text::quoted(word)).collect();
        let outcome = if is_absent { "; these lines match only other words" } else { "" };
        notes.push(format!("nowhere in scope: {}{outcome}", text::some_of(&words, MAX_MISSING)));
    } else if is_absent {
        notes.push("no passage has most of these words together; these are the nearest".into());
    }
    for Correction { typed, meant } in corrections {
        notes.push(format!("no {} in scope; read as {}", text::quoted(typed), text::quoted(meant)));
    }
    notes
}

pub fn about_unread(found: &Found, call: &Call) -> Option<String> {
    let remedy = call.remedy_for_unread();
    let unread = text::size(found.unread);
    (found.unread > 0).then(|| format!("ranking is partial: {unread} is not indexed yet and was not reached; {remedy}"))
}

/// What a page that shows some of the hits must say of them, and of the others.
pub fn about_page(ranking: &Ranking, shown: Range<usize>, scope: &Scope) -> Vec<String> {
    let Some(hits) = ranking.hits.get(shown.clone()).filter(|hits| !hits.is_empty()) else { return Vec::new() };
    let mut notes = Vec::new();
    let mut seen = FxHashSet::default();
    let copies: Vec<&String> = hits.iter().flat_map(|hit| &hit.copies).filter(|path| seen.insert(*path)).collect();
    if !copies.is_empty() {
        notes.push(format!("some of these lines are also in {}", text::some_of(&copies, 2)));
    }
    if shown.start == 0 {
        notes.extend(about_choice(ranking, shown.end, scope));
    }
    let best @ Quote { source, line, .. } = &hits[0].quote;
    let line = line - source.lines_before;
    // Fetching from the start would take many pages to reach a match deep in a long line.
    if best.in_line().start > DEEP_IN_A_LINE {
        notes.push(fetch::column_hint(line, text::head(best.whole_line(), best.in_line().start).chars().count()));
    }
    notes.extend(fetch::picture_note(&source.path, &source.document, &[Lines::new(line, line)]));
    notes
}

/// Names the documents that the question may mean and that the first `count` hits are not from.
fn about_choice(ranking: &Ranking, count: usize, scope: &Scope) -> Option<String> {
    let is_shown = |target: &usize| ranking.hits[..count].iter().any(|hit| hit.quote.source.target == *target);
    let others: Vec<String> =
        ranking.chosen.iter().filter(|target| !is_shown(target)).map(|target| scope.targets[*target].path()).collect();
    match others.len() {
        0 => None,
        all if all == ranking.chosen.len() => {
            Some(format!("little of this is in {}, so these are from other documents", text::some_of(&others, 3)))
        }
        _ => Some(format!("the name also fits {}", text::some_of(&others, 3))),
    }
}
