//! A query: plain words, never syntax.

use std::sync::LazyLock;

use rustc_hash::FxHashSet;

use crate::analysis::{self, Analyser};
use crate::error::{Error, Result};

const LONGEST_QUERY: usize = 100_000;
const MOST_TERMS: usize = 256;
const MOST_LITERALS: usize = 8;

/// Words that say nothing about a subject. They count only in a query that has no others.
const EMPTY_WORDS: &str = "a about after all also am an and any are as at be because been before being but by can \
    could d did do does doing during for from had has have having he her here him his how i if in into is it its ll \
    m me my of on or our over re s she should so some t than that the their them then there these they this those \
    to us ve was we were what when where which while who whom whose why will with would you your \
    的 了 是 吗 呢 吧 啊 和 与 及 在 哪 谁 什么 怎么 如何 哪些 哪里 哪个 多少 我们 是否";
/// Words that ask for something rather than name it.
const ASKING_WORDS: &str = "describe discuss explain mention opinion please regarding said say summarise summarize \
    summary talk tell think thought";

#[derive(Debug, Clone)]
pub struct Term {
    pub text: String,
    pub weight: f32,
}

#[derive(Debug, Clone)]
pub struct Query {
    pub typed: String,
    pub terms: Vec<Term>,
    /// Matched as they stand, whatever their ASCII case: ids, quoted phrases, and words with punctuation in them.
    pub literals: Vec<String>,
}

impl Query {
    pub fn new(typed: &str) -> Result<Self> {
        if typed.trim().is_empty() {
            return Err(Error::invalid("the query is empty. Give a few words or a question."));
        }
        if typed.len() > LONGEST_QUERY {
            return Err(Error::limit(format!("the query is over {LONGEST_QUERY} bytes. Give only its key words.")));
        }
        let all = terms_of(typed);
        let mut terms: Vec<Term> = all.iter().map(|text| Term { weight: weight(text), text: text.clone() }).collect();
        terms.retain(|term| term.weight > 0.0);
        if terms.is_empty() {
            terms = all.into_iter().map(|text| Term { text, weight: 1.0 }).collect();
        }
        terms.truncate(MOST_TERMS);

        let words = typed.split(|c: char| c.is_whitespace() || !c.is_ascii());
        let words = words.map(|word| word.trim_matches(|c: char| "\"'`()[]{},.;:?!".contains(c)));
        let mut literals: Vec<&str> = words.filter(|word| is_code(word)).collect();
        let phrases = typed.split(['"', '“', '”', '「', '」']).skip(1).step_by(2);
        literals.splice(..0, phrases.map(str::trim).filter(|phrase| phrase.len() >= 2 && !phrase.contains('\n')));
        // An id inside a longer word, as in `req=9f86d081`, may be written another way in the text.
        literals.extend(typed.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| analysis::is_id(word)));
        if terms.is_empty() && literals.is_empty() {
            literals.extend(typed.lines().map(str::trim).filter(|line| !line.is_empty()));
        }
        let mut seen = FxHashSet::default();
        let literals = literals.into_iter().map(|literal| crate::text::head(literal, 500).to_ascii_lowercase());
        Ok(Self {
            typed: typed.to_owned(),
            terms,
            literals: literals.filter(|literal| seen.insert(literal.clone())).take(MOST_LITERALS).collect(),
        })
    }

    /// Gives `found` the place in the query of each term that occurs in `text`, with its offset.
    pub fn find_terms(&self, analyser: &mut Analyser, text: &str, keep_ids: bool, mut found: impl FnMut(usize, usize)) {
        let ids: Vec<usize> = self.terms.iter().map(|term| analyser.id(&term.text) as usize).collect();
        let mut places = vec![u16::MAX; ids.iter().max().map_or(0, |last| last + 1)];
        (0..).zip(ids).for_each(|(place, id)| places[id] = place);
        analyser.analyse(text, keep_ids, |id, offset| match places.get(id as usize) {
            Some(&place) if place != u16::MAX => found(place.into(), offset),
            _ => {}
        });
    }
}

/// The different terms of a text, in order.
pub fn terms_of(text: &str) -> Vec<String> {
    analysis::with_analyser(|analyser| {
        let (mut ids, mut seen) = (Vec::new(), FxHashSet::default());
        analyser.analyse(text, true, |id, _| ids.extend(seen.insert(id).then_some(id)));
        ids.into_iter().map(|id| analyser.term(id).to_owned()).collect()
    })
}

/// How much a term counts before its rarity is known.
pub fn weight(term: &str) -> f32 {
    static EMPTY: LazyLock<FxHashSet<String>> = LazyLock::new(|| {
        let stems = |word: &'static str| if word.is_ascii() { terms_of(word) } else { vec![word.to_owned()] };
        EMPTY_WORDS.split_whitespace().flat_map(stems).collect()
    });
    static ASKING: LazyLock<Vec<String>> = LazyLock::new(|| terms_of(ASKING_WORDS));
    let mut chars = term.chars();
    match (chars.next(), chars.next()) {
        _ if EMPTY.contains(term) => 0.0,
        _ if ASKING.iter().any(|word| word == term) => 0.2,
        (Some(c), None) if analysis::is_unspaced(c) => 0.6,
        _ => 1.0,
    }
}

/// Something like `std::fs::read`, `--no-cache` or `QX-1234`, whose punctuation matters.
fn is_code(word: &str) -> bool {
    let has_digit = word.contains(|c: char| c.is_ascii_digit());
    word.len() >= 5
        && (word.starts_with('-')
            || word.contains(['_', ':', '\\', '=', '@'])
            || (has_digit && word.contains(['-', '.', '/'])))
}

/// BM25's weight for a term that `with` of `among` texts have.
pub fn rarity(with: f64, among: f64) -> f32 {
    (1.0 + (among.max(with) - with + 0.5) / (with + 0.5)).ln() as f32
}
