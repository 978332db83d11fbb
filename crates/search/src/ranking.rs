//! The last step: one ranking, from the scores of the question and of each entry of `also`.

use lazyctx_reply::{OrLog, Result};
use rayon::prelude::*;

use crate::answer::{Answer, Ending, ON_SUBJECT};
use crate::features::{self, Columns, Features};
use crate::found::Found;
use crate::history;
use crate::query::Question;
use crate::quote::{Hit, Quote, Taken};
use crate::reading::Reading;
use crate::repeats::Folds;
use crate::scored::RANKER;
use crate::scored::{IsGuided, Scored};
use crate::weighted::Weighted;

/// What a reply may take after lines that are known to answer, and for a subject that is absent.
const LED_TOKENS: usize = 480;
const ABSENT_TOKENS: usize = 180;
/// A subject is called absent when the model gives it less of a chance than this.
const ABSENT: f32 = 0.5;
/// Shares of a query that are nowhere in scope: enough to call it absent in any case, and enough to be worth a note.
const MOSTLY_MISSING: f32 = 0.75;
const TELLING: f32 = 0.3;
/// The share of the answer that the question has to give. The entries of `also` have the rest between them.
const OWN_SHARE: f32 = 0.4;
/// A unit with no word of the question and less than this part of the best one's share is not even near.
const NEAR: f32 = 1e-4;

pub struct Ranking {
    /// In the order in which they earn a place in a reply.
    pub hits: Vec<Hit>,
    /// How many of them a reply must not lack, and how many make the answer.
    pub essential: usize,
    pub answer_length: usize,
    /// What a reply may spend when it is given no budget.
    pub usual_tokens: usize,
    /// No place has enough of the query to be about it, so the hits are only the nearest.
    pub is_absent: bool,
    /// The words of the query that are nowhere in scope, and the entries of `also` of which no word is.
    pub missing: Vec<String>,
    /// The targets that the question names. Where there are several, the choice is in doubt.
    pub chosen: Vec<usize>,
    scored: Vec<Scored>,
    /// The features that all queries share.
    shared: Columns,
}

impl Ranking {
    pub fn new(found: &Found, reading: &Reading, question: &Question, is_guided: IsGuided) -> Result<Self> {
        let _span = tracing::debug_span!("rank").entered();
        let (weighted, shared) =
            rayon::join(|| Weighted::of_each(found, reading, question), || features::of_units(reading));
        let scored =
            weighted.par_iter().map(|weighted| Scored::new(Features { reading, weighted }, &shared, is_guided));
        let scored = scored.collect::<Result<Vec<Scored>>>()?;
        for Scored { columns, shares, priors, .. } in &scored {
            let describe = |unit: usize| {
                let quote = &reading.units[unit].quote;
                let page = quote.source.document.structure.page_at(quote.line).and_then(|page| page.number);
                serde_json::json!([&quote.source.path, quote.line, page, quote.words(), priors[unit]])
            };
            RANKER.model(columns.iter().chain(&shared))?.trace(shares, 400, describe).or_log("tracing the ranker");
        }
        let units = 0..reading.units.len();
        let shares: Vec<f32> = units.clone().map(|unit| shares_of(&scored, unit).sum()).collect();
        let mut has_a_word: Vec<bool> = units.map(|unit| scored.iter().any(|one| one.is_match[unit])).collect();
        for posting in
            weighted.iter().flat_map(|weighted| &weighted.parts).flat_map(|part| &reading.postings[part.index])
        {
            has_a_word[posting.unit] = reading.is_allowed[posting.unit];
        }
        let best = scored.iter().find_map(|one| one.best(|_| true));
        let ending =
            best.map_or(Ending::DOCUMENT, |best| Ending::of(&reading.units[best].quote.source.document, &weighted[0]));
        let least = NEAR * shares.iter().copied().fold(0.0, f32::max);
        let order = ending.order(reading, &shares, |unit| has_a_word[unit] || (best.is_some() && shares[unit] > least));

        let on_subject = scored[0].with_share(ON_SUBJECT);
        let is_unlikely = scored.iter().all(|one| one.shares.iter().sum::<f32>() < ABSENT);
        let is_absent = match weighted[0].missing_share {
            MOSTLY_MISSING.. if scored.len() == 1 => true,
            ..TELLING if !on_subject.is_empty() => false,
            _ => is_unlikely,
        };
        let folds = Folds::new(found, reading, &scored[0].priors, &order, &has_a_word)?;
        let mut answer = Answer::new(reading, &scored, &has_a_word, folds);
        answer.add_essential(&weighted[0], is_absent)?;
        let essential = answer.hits.len();
        answer.add_worthwhile(&order, ending)?;
        let answer_length = answer.hits.len().max(1);
        answer.add_the_rest(&order);

        let usual_tokens =
            if is_absent { ABSENT_TOKENS } else { ending.most_tokens + ending.entry_tokens * (scored.len() - 1) };
        let mut chosen: Vec<usize> = found.choices[0].chosen().collect();
        chosen.sort_unstable();
        let (hits, missing) = (answer.hits, missing(&weighted));
        let mut ranking =
            Self { hits, essential, answer_length, usual_tokens, is_absent, missing, chosen, scored, shared };
        ranking.lead_with(history::answers(reading, &weighted[0], &on_subject, question));
        Ok(ranking)
    }

    /// Puts first some lines that are known to answer, though they may have none of the words.
    pub fn lead_with(&mut self, quotes: Vec<Quote>) {
        if quotes.is_empty() {
            return;
        }
        let mut taken = Taken::default();
        let leading: Vec<Hit> = quotes.into_iter().filter_map(|quote| taken.rest_of(quote.into())).collect();
        self.essential = leading.len();
        self.answer_length = leading.len() + if self.is_absent { 0 } else { self.answer_length };
        let others = std::mem::replace(&mut self.hits, leading);
        self.hits.extend(others.into_iter().filter_map(|hit| taken.rest_of(hit)));
        self.usual_tokens = self.usual_tokens.min(LED_TOKENS);
        self.is_absent = false;
        self.missing.clear();
    }

    /// Why a hit ranked: its share of the answer, and what each feature adds to its log odds against an average line's.
    pub fn explain(&self, hit: &Hit) -> Result<String> {
        let Some(unit) = hit.unit else { return Ok("added by its document's structure".into()) };
        let of_queries = shares_of(&self.scored, unit).enumerate();
        let query = of_queries.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(query, _)| query);
        let mut shares = RANKER.model(self.scored[query].columns.iter().chain(&self.shared))?.shares(unit);
        shares.push(("prior", self.scored[query].priors[unit]));
        let share: f32 = shares_of(&self.scored, unit).sum();
        shares.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
        let shares =
            shares.iter().filter(|(_, share)| share.abs() >= 0.05).map(|(name, share)| format!("{name} {share:+.2}"));
        let entry = if query == 0 { String::new() } else { format!(" for also {query}") };
        Ok(format!("{:.1}% of the answer{entry}: {}", 100.0 * share, Vec::from_iter(shares).join(", ")))
    }
}

/// The share of the answer that each query gives a unit.
fn shares_of(scored: &[Scored], unit: usize) -> impl Iterator<Item = f32> {
    let entries = (scored.len() - 1) as f32;
    let own = if scored.len() == 1 { 1.0 } else { OWN_SHARE };
    scored
        .iter()
        .enumerate()
        .map(move |(query, one)| one.shares[unit] * if query == 0 { own } else { (1.0 - own) / entries })
}

fn missing(weighted: &[Weighted]) -> Vec<String> {
    let question = &weighted[0];
    let is_telling = question.missing_share >= TELLING && weighted.len() == 1;
    let words = question.missing.iter().filter(|word| word.is_name || is_telling).map(|word| word.typed.clone());
    let entries = weighted[1..]
        .iter()
        .filter(|entry| entry.parts.iter().all(|part| !part.is_subject) && !entry.missing.is_empty());
    words.chain(entries.map(|entry| entry.query.typed.clone())).collect()
}
