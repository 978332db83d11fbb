//! The order of showing, and where the answer ends.
//!
//! First comes what a reply must not lack, then the rest of the answer, and last everything else that matched. Nothing that
//! matched is dropped: it is a hit, or a hit counts it.

use std::collections::BTreeSet;

use lazyctx_document::{BlockKind, Document, Kind};
use lazyctx_reply::{Error, Result, tokens};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::companions::{self, Rank};
use crate::quote::{Hit, Taken};
use crate::reading::Reading;
use crate::repeats::Folds;
use crate::scored::{FORMULA, Scored};
use crate::weighted::Weighted;

/// A unit with this share of the subject is on it. One with a part may still undo the best: "the launch moves to May" has no "date".
pub const ON_SUBJECT: f32 = 0.8;
const HALF_OF_SUBJECT: f32 = 0.5;
const PART_OF_SUBJECT: f32 = 0.3;
/// Up to this many lines on the subject are all shown, and this many later ones with a part of it.
const FEW_LINES: usize = 10;
const FEW_PARTS: usize = 4;
/// For how many bytes after a subject is last named a part of it still means the whole.
const GOES_ON: usize = 1000;
/// How many lines that differ only in their numbers are part of an answer, if they are formulas or rows of different tables.
const MAX_OF_A_FORMULA: usize = 2;
/// No subject takes more than about a third of a meeting.
const MEETING_BYTES_A_TOKEN: usize = 14;
/// No reply without a budget holds more units.
const MAX_UNITS: usize = 200;

/// Where an answer ends when no budget is given.
#[derive(Clone, Copy)]
pub struct Ending {
    /// A unit is worth reading if this many tokens like it can be expected to hold the whole answer.
    tokens_an_answer: f32,
    /// Whatever that gives, one that promises less than this part of what the best one does is padding.
    padding: f32,
    /// A passing mention is no discussion. Each line that has some of the subject earns this many tokens of the lines around it.
    mention_tokens: usize,
    pub most_tokens: usize,
    /// What each entry of `also` adds to that.
    pub entry_tokens: usize,
    /// About what a row's prefix and its section's name add to a unit.
    row_tokens: f32,
}

impl Ending {
    pub const DOCUMENT: Self = Self {
        tokens_an_answer: 8000.0,
        padding: 0.022,
        mention_tokens: 15,
        most_tokens: 570,
        entry_tokens: 20,
        row_tokens: 12.0,
    };

    pub fn of(document: &Document, weighted: &Weighted) -> Self {
        match document.kind {
            _ if weighted.wants_a_discussion(document) => Self {
                tokens_an_answer: 16_000.0,
                padding: 0.022,
                most_tokens: (document.text.body.len() as usize / MEETING_BYTES_A_TOKEN).clamp(350, 965),
                entry_tokens: 250,
                mention_tokens: 400,
                row_tokens: 2.0,
            },
            Kind::Transcript | Kind::Chat => Self { tokens_an_answer: 5600.0, most_tokens: 800, ..Self::DOCUMENT },
            // An event is told in several records, and the one that fits the question best may not be the one that answers it.
            Kind::Json => Self { tokens_an_answer: 20_000.0, padding: 0.003, ..Self::DOCUMENT },
            _ => Self::DOCUMENT,
        }
    }

    /// The units that `is_listed` takes, each with its share of the answer for each of its tokens. The best is first.
    pub fn order(self, reading: &Reading, shares: &[f32], is_listed: impl Fn(usize) -> bool) -> Vec<(usize, f32)> {
        let cost = |unit: usize| tokens::estimate(reading.units[unit].quote.as_str()) as f32 + self.row_tokens;
        let listed: Vec<usize> = (0..shares.len()).filter(|unit| is_listed(*unit)).collect();
        let mut order: Vec<_> =
            listed.par_iter().with_min_len(256).map(|&unit| (unit, shares[unit] / cost(unit))).collect();
        order.sort_by(|a, b| b.1.total_cmp(&a.1));
        order
    }
}

/// Hits in the making. No byte is in two of them.
pub struct Answer<'a> {
    reading: &'a Reading,
    /// The question's, and then those of `also`.
    scored: &'a [Scored],
    /// Whether each unit has any word that was asked, though it be only a name or a word for asking.
    has_a_word: &'a [bool],
    folds: Folds<'a>,
    taken: Taken,
    /// Those that have a hit.
    sources: FxHashSet<usize>,
    pub hits: Vec<Hit>,
}

impl<'a> Answer<'a> {
    pub fn new(reading: &'a Reading, scored: &'a [Scored], has_a_word: &'a [bool], folds: Folds<'a>) -> Self {
        Self {
            reading,
            scored,
            has_a_word,
            folds,
            taken: Taken::default(),
            sources: FxHashSet::default(),
            hits: Vec::new(),
        }
    }

    /// The best for each query, each named document, speaker and time, and what may change the best of all.
    pub fn add_essential(&mut self, weighted: &Weighted, is_absent: bool) -> Result<()> {
        let Reading { units, sources, .. } = self.reading;
        let question = &self.scored[0];
        let mut best: Vec<usize> = self.scored.iter().filter_map(|one| one.best(|_| true)).collect();
        let sides: Vec<Option<Vec<bool>>> =
            sources.iter().map(|(source, _)| weighted.choice.side(source.target)).collect();
        for side in sides.iter().filter(|side| side.is_some()).collect::<BTreeSet<_>>().into_iter().take(FEW_LINES) {
            best.extend(question.best(|unit| sides[units[unit].source] == *side));
        }
        best.into_iter().try_for_each(|unit| {
            self.add_with_companions(unit, if is_absent { Rank::OnSubject } else { Rank::Best })
        })?;
        let of_speaker = |speaker: &&str| {
            question.best(|unit| units[unit].block.author == *speaker && question.own[unit] >= PART_OF_SUBJECT)
        };
        let of_speakers = weighted.speakers.iter().filter_map(of_speaker);
        let others: Vec<usize> =
            of_speakers.chain(self.of_named_time(weighted)).chain(self.beside_the_best()).collect();
        others.into_iter().try_for_each(|unit| self.add_with_companions(unit, Rank::OnSubject))
    }

    /// The best from the time that the question names. If it has no subject, any line from then may answer it.
    fn of_named_time(&self, weighted: &Weighted) -> Option<usize> {
        let (units, question) = (&self.reading.units, &self.scored[0]);
        let has_subject = question.own.iter().any(|share| *share > 0.0);
        let is_wanted = |unit: &usize| {
            let is_on_it = if has_subject { question.own[*unit] >= ON_SUBJECT } else { self.reading.is_allowed[*unit] };
            is_on_it && units[*unit].block.kind != BlockKind::Heading && weighted.nearness(&units[*unit].block) >= 1.0
        };
        (0..units.len()).filter(is_wanted).max_by(|a, b| question.shares[*a].total_cmp(&question.shares[*b]))
    }

    /// The last word on the subject; and where they are few, all lines on it, and the later ones that have a part of it.
    fn beside_the_best(&self) -> Vec<usize> {
        let (units, question) = (&self.reading.units, &self.scored[0]);
        let mut whole = question.with_share(ON_SUBJECT);
        let Some(&best) = whole.first() else { return Vec::new() };
        let day = |unit: usize| units[unit].block.time.and_then(|time| time.date);
        let is_beside = |unit: &usize| units[*unit].source == units[best].source;
        let has_course = units[best].quote.source.document.kind.is_talk() || day(best).is_some();
        // Of two documents from one day, either may be the later.
        let is_later = |unit: &usize| {
            let is_after = if is_beside(unit) {
                (day(*unit), *unit) > (day(best), best)
            } else {
                day(*unit).is_some() && day(*unit) >= day(best)
            };
            has_course && is_after && units[*unit].block.kind != BlockKind::Result
        };
        let mut blocks = FxHashSet::default();
        whole.retain(|unit| blocks.insert(units[*unit].of_block.start));
        let mut parts = question.with_share(PART_OF_SUBJECT);
        parts.retain(|unit| is_later(unit) && !blocks.contains(&units[*unit].of_block.start));

        let (here, elsewhere): (Vec<usize>, Vec<usize>) = whole.iter().copied().filter(is_later).partition(is_beside);
        let last = |units: Vec<usize>| units.into_iter().max_by_key(|unit| (day(*unit), *unit));
        let mut beside: Vec<usize> = last(here).into_iter().chain(last(elsewhere)).collect();
        // Once a subject has been named, people go on with fewer of its words.
        let named = &units[beside.first().copied().filter(is_beside).unwrap_or(best)];
        let goes_on =
            |unit: &usize| is_beside(unit) && (named.offset..named.offset + GOES_ON).contains(&units[*unit].offset);
        beside.extend(parts.iter().copied().filter(goes_on).max());
        // Whoever stated a fact may change it much later, and in fewer words.
        let author = &units[best].block.author;
        let may_change = |unit: &usize| {
            !author.is_empty()
                && is_beside(unit)
                && units[*unit].block.author == *author
                && question.own[*unit] >= HALF_OF_SUBJECT
        };
        beside.extend(
            parts.iter().copied().filter(may_change).max_by(|a, b| question.own[*a].total_cmp(&question.own[*b])),
        );
        if whole.len() <= FEW_LINES {
            beside.extend(whole);
        }
        if parts.len() <= FEW_PARTS {
            beside.extend(parts);
        }
        beside
    }

    /// The other units that are worth their tokens.
    pub fn add_worthwhile(&mut self, order: &[(usize, f32)], ending: Ending) -> Result<()> {
        let (units, scored) = (&self.reading.units, self.scored);
        let own_share = |unit: usize| scored.iter().map(|one| one.own[unit]).fold(0.0, f32::max);
        let mentions = (0..units.len()).filter(|unit| own_share(*unit) > 0.0 && units[*unit].alike < FORMULA).count();
        let mut nearby_tokens = ending.mention_tokens * mentions;
        let least = ending.tokens_an_answer.recip().max(ending.padding * order.first().map_or(0.0, |best| best.1));
        let mut formulas = FxHashMap::<u64, usize>::default();
        let mut tried = FxHashSet::default();
        for &(index, _) in order.iter().take_while(|(_, value)| *value >= least).take(MAX_UNITS) {
            let unit = &units[index];
            let is_match = scored.iter().any(|one| one.is_match[index]);
            if !is_match {
                nearby_tokens = nearby_tokens.saturating_sub(tokens::estimate(unit.quote.as_str()));
            }
            let uses = formulas.entry(unit.shape).and_modify(|uses| *uses += 1).or_insert(1);
            let is_in_a_sheet = matches!(unit.quote.source.document.kind, Kind::Csv | Kind::Workbook);
            let is_padding = ((unit.alike >= FORMULA || unit.block.kind == BlockKind::Row)
                && *uses > MAX_OF_A_FORMULA
                && !is_in_a_sheet)
                || (!is_match && nearby_tokens == 0);
            let rank = if own_share(index) >= HALF_OF_SUBJECT { Rank::OnSubject } else { Rank::Other };
            // A document whose best match is a copy has nothing to add with weaker ones.
            let has_a_place = (is_match && tried.insert(unit.source))
                || rank == Rank::OnSubject
                || self.sources.contains(&unit.source);
            if has_a_place && !is_padding {
                self.add_with_companions(index, rank)?;
            }
        }
        Ok(())
    }

    /// A formula's further matches come after all others, so that they crowd nothing out.
    pub fn add_the_rest(&mut self, order: &[(usize, f32)]) {
        let (units, has_a_word) = (&self.reading.units, self.has_a_word);
        let mut shapes = FxHashSet::default();
        let is_again =
            |unit: &usize| has_a_word[*unit] && units[*unit].alike >= FORMULA && !shapes.insert(units[*unit].shape);
        let (again, others): (Vec<usize>, Vec<usize>) = order.iter().map(|(unit, _)| *unit).partition(is_again);
        let end = others.iter().rposition(|unit| has_a_word[*unit]).map_or(0, |last| last + 1);
        for &unit in others[..end].iter().chain(&again).chain(&others[end..]) {
            if has_a_word[unit] || self.sources.contains(&units[unit].source) {
                self.add(unit);
            }
        }
    }

    fn add_with_companions(&mut self, unit: usize, rank: Rank) -> Result<()> {
        let count = self.hits.len();
        self.add(unit);
        if self.hits.len() > count {
            let path = &self.reading.units[unit].quote.source.path;
            let companions = companions::of(self.reading, unit, rank).map_err(|error| Error::reading(path, &error))?;
            self.hits.extend(companions.into_iter().filter_map(|quote| self.taken.rest_of(quote.into())));
        }
        Ok(())
    }

    fn add(&mut self, index: usize) {
        let unit = &self.reading.units[index];
        let hit = Hit { is_match: self.has_a_word[index], unit: Some(index), ..Hit::from(unit.quote.clone()) };
        for hit in self.folds.fold(index, hit) {
            self.sources.insert(unit.source);
            self.hits.extend(self.taken.rest_of(hit));
        }
    }
}
