//! What is asked: plain words, never syntax.

use std::sync::LazyLock;

use lazyctx_document::analysis::{self, Analyser, TermId};
use lazyctx_reply::{Error, Result, text};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::named_time::NamedTime;
use crate::wording::{self, QUESTION_WORDS, STOP_WORDS};

const LONGEST_QUERY: usize = 100_000;
const MAX_TERMS: usize = 256;
const MAX_LITERALS: usize = 8;
const MAX_ALSO: usize = 20;
/// One Chinese character is half a word, and a pair with a particle in it mostly straddles two words.
const PART_OF_A_WORD: f32 = 0.5;

/// A query, with what the caller says beside it.
#[derive(Debug, Clone)]
pub struct Question {
    /// The query itself, and then each entry of `also`.
    pub(crate) queries: Vec<Query>,
    /// The terms and the literals of all of them, each once. They are looked for in one pass.
    pub(crate) all: Query,
    /// Only this speaker, sender or role counts.
    pub(crate) from: Option<String>,
}

impl Question {
    pub fn new(query: &str, also: &[String], from: Option<&str>) -> Result<Self> {
        if also.len() > MAX_ALSO {
            return Err(Error::limit(
                format!("also has over {MAX_ALSO} entries"),
                "Ask for the others in another call.",
            ));
        }
        let also = also.iter().map(String::as_str).filter(|entry| !entry.trim().is_empty());
        let queries = [query].into_iter().chain(also).map(Query::new).collect::<Result<_>>()?;
        Ok(Self::of(queries, from.map(|from| from.trim().to_owned())))
    }

    pub(crate) fn of(queries: Vec<Query>, from: Option<String>) -> Self {
        let mut seen = FxHashSet::default();
        let of_author = from.iter().flat_map(|from| terms_of(from));
        let terms = queries.iter().flat_map(|query| &query.terms).map(|term| term.text.clone()).chain(of_author);
        let mut all = Query::of_terms(terms.filter(|term| seen.insert(term.clone())).map(Term::plain).collect());
        all.literals = queries.iter().flat_map(|query| query.literals.clone()).collect();
        all.literals.sort();
        all.literals.dedup();
        Self { queries, all, from }
    }

    /// The index among all terms and literals of each of a query's terms, and then of each of its literals.
    pub(crate) fn indexes(&self, query: &Query) -> Vec<usize> {
        let Query { terms, literals, .. } = &self.all;
        let of_terms = query.terms.iter().filter_map(|own| terms.iter().position(|term| term.text == own.text));
        let of_literals = query.literals.iter().filter_map(|own| literals.iter().position(|literal| literal == own));
        of_terms.chain(of_literals.map(|index| terms.len() + index)).collect()
    }

    pub fn asks_about_the_present(&self) -> bool {
        let query = &self.queries[0];
        wording::PRESENT.is_match(&query.typed) && query.times.iter().all(|time| time.is_unsure)
    }

    pub fn asks_about_a_failure(&self) -> bool {
        let Query { typed, literals, .. } = &self.queries[0];
        let is_question = typed.contains(['?', '？'])
            || typed.split(' ').any(|word| weight(&word.to_lowercase()) == 0.0)
            || !typed.is_ascii();
        is_question && literals.is_empty() && wording::FAILING.is_match(typed)
    }
}

#[derive(Debug, Clone)]
pub struct Term {
    pub text: String,
    pub weight: f32,
    /// Where it stands in the query as typed.
    pub offsets: Vec<usize>,
}

impl Term {
    pub fn plain(text: String) -> Self {
        Self { text, weight: 1.0, offsets: Vec::new() }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Query {
    pub typed: String,
    pub terms: Vec<Term>,
    /// Matched as they stand, whatever their ASCII case: ids, quoted phrases, and words with punctuation in them.
    pub literals: Vec<String>,
    pub times: Vec<NamedTime>,
}

impl Query {
    pub fn new(typed: &str) -> Result<Self> {
        if typed.trim().is_empty() {
            return Err(Error::invalid("the query is empty", "Give a few words or a question."));
        }
        if typed.len() > LONGEST_QUERY {
            return Err(Error::limit(format!("the query is over {LONGEST_QUERY} bytes"), "Give only its key words."));
        }
        let mut terms = weighted_terms(typed);
        if terms.is_empty() {
            terms = located_terms(typed);
        }
        terms.truncate(MAX_TERMS);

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
        let literals = literals.into_iter().map(|literal| text::head(literal, 500).to_ascii_lowercase());
        Ok(Self {
            typed: typed.to_owned(),
            terms,
            literals: literals.filter(|literal| seen.insert(literal.clone())).take(MAX_LITERALS).collect(),
            times: NamedTime::in_query(text::head(typed, 1000), jiff::ZonedDateTime::now().date()),
        })
    }

    pub fn of_terms(terms: Vec<Term>) -> Self {
        Self { terms, ..Self::default() }
    }

    /// A term's word as it was typed. Chinese is not cut into words, so there the term stands for itself.
    pub fn spelling(&self, index: usize) -> &str {
        let term = &self.terms[index];
        let word = text::word_at(&self.typed, term.offsets[0]);
        if word.is_empty() { &term.text } else { word }
    }

    /// The indexes in the query of the terms that a name or a title has.
    pub fn terms_in(&self, name: &str) -> Vec<usize> {
        let terms = terms_of(name);
        (0..self.terms.len()).filter(|index| terms.contains(&self.terms[*index].text)).collect()
    }

    /// Gives `found` the index in the query of each term that occurs in `text`, with its offset.
    pub fn find_terms(&self, analyser: &mut Analyser, text: &str, keep_ids: bool, mut found: impl FnMut(usize, usize)) {
        let ids: Vec<usize> = self.terms.iter().map(|term| analyser.id(&term.text) as usize).collect();
        let mut indexes = vec![u16::MAX; ids.iter().max().map_or(0, |last| last + 1)];
        for (index, id) in (0..).zip(ids) {
            indexes[id] = index;
        }
        analyser.analyse(text, keep_ids, |id, offset| match indexes.get(id as usize) {
            Some(&index) if index != u16::MAX => found(index.into(), offset),
            _ => {}
        });
    }
}

/// The terms that say something, each with what it counts for before its rarity is known.
fn weighted_terms(typed: &str) -> Vec<Term> {
    let blank = |text: String, word: &str| text.replace(word, &" ".repeat(word.len()));
    let mut terms = located_terms(&QUESTION_WORDS.split_whitespace().fold(typed.to_owned(), blank));
    for term in &mut terms {
        term.weight = weight(&term.text);
    }
    terms.retain(|term| term.weight > 0.0);
    terms
}

/// The different terms of a text, in order, each with where it stands.
fn located_terms(text: &str) -> Vec<Term> {
    analysis::with_analyser(|analyser| {
        let mut indexes = FxHashMap::default();
        let mut found: Vec<(TermId, Vec<usize>)> = Vec::new();
        analyser.analyse(text, true, |id, offset| {
            let index = *indexes.entry(id).or_insert(found.len());
            if index == found.len() {
                found.push((id, Vec::new()));
            }
            found[index].1.push(offset);
        });
        found.into_iter().map(|(id, offsets)| Term { offsets, ..Term::plain(analyser.term(id).to_owned()) }).collect()
    })
}

/// The different terms of a text, in order.
pub fn terms_of(text: &str) -> Vec<String> {
    located_terms(text).into_iter().map(|term| term.text).collect()
}

/// How much a term counts before its rarity is known.
pub fn weight(term: &str) -> f32 {
    static STOP_TERMS: LazyLock<FxHashSet<String>> = LazyLock::new(|| {
        let terms = |word: &str| if word.is_ascii() { terms_of(word) } else { vec![word.to_owned()] };
        STOP_WORDS.split_whitespace().flat_map(terms).collect()
    });
    let is_particle = |c: char| STOP_TERMS.contains(&*c.encode_utf8(&mut [0; 4]));
    match term.chars().collect::<Vec<_>>()[..] {
        _ if STOP_TERMS.contains(term) => 0.0,
        [only] if analysis::is_unspaced(only) => PART_OF_A_WORD,
        [first, second] if analysis::is_unspaced(first) && (is_particle(first) || is_particle(second)) => {
            PART_OF_A_WORD
        }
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
pub fn idf(with: f64, among: f64) -> f32 {
    (1.0 + (among.max(with) - with + 0.5) / (with + 0.5)).ln() as f32
}
