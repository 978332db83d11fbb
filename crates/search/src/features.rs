//! What the model knows of each unit: a few dozen named numbers, most of them from 0 to 1.

use std::ops::Range;

use lazyctx_document::structure::outline::Syntax;
use lazyctx_document::structure::{Role, speech};
use lazyctx_document::{BlockKind, Document};
use rayon::prelude::*;

use crate::reading::{Reading, Unit};
use crate::weighted::{Part, Weighted};
use crate::{stretches, wording};

/// BM25's usual two.
const K1: f32 = 1.2;
const B: f32 = 0.75;
/// Neighbouring words of the query make a phrase when they start within this many bytes.
const PHRASE_GAP: usize = 20;
/// A block up to this many bytes is read as one.
const SHORT_BLOCK: usize = 900;
/// How many bytes make a document's opening.
const OPENING: usize = 400;
/// The distances, in bytes, over which a word's effect fades to a third.
const REACHES: [f32; 3] = [300.0, 1200.0, 5000.0];

/// Each feature's name, and its value for each unit.
pub type Columns = Vec<(&'static str, Vec<f32>)>;

/// Works out the features of one query.
#[derive(Clone, Copy)]
pub struct Features<'a> {
    pub reading: &'a Reading,
    pub weighted: &'a Weighted<'a>,
}

impl Features<'_> {
    pub fn all(&self) -> Columns {
        let (mut columns, nearby) = rayon::join(|| self.of_words(), || self.of_neighbours());
        columns.extend(nearby);
        columns.extend(self.of_circumstances());
        let relative = [
            ("bm25", "bm25_of_best"),
            ("together", "together_of_best"),
            ("page", "page_of_best"),
            ("around_near", "near_of_best"),
            ("around_mid", "mid_of_best"),
            ("around_far", "far_of_best"),
            ("document", "document_of_best"),
        ];
        for (name, relative) in relative {
            let Some((_, values)) = columns.iter().find(|(own, _)| *own == name) else { continue };
            let best = self.best_of(values).max(0.01);
            columns.push((relative, values.iter().map(|value| (value / best).min(1.0).powi(2)).collect()));
        }
        columns
    }

    /// The most that a unit has in the documents that were chosen.
    fn best_of(&self, values: &[f32]) -> f32 {
        let chosen = self.reading.sources.iter().filter(|(source, _)| !self.weighted.choice.is_unnamed(source.target));
        chosen.flat_map(|(_, units)| &values[units.clone()]).copied().fold(0.0, f32::max)
    }

    /// How much of the query a unit has, itself and in the structure around it.
    fn of_words(&self) -> Columns {
        let Reading { units, titles, sources, .. } = self.reading;
        let own = |unit: usize| unit..unit + 1;
        let of_source = |unit: usize| sources[units[unit].source].1.clone();
        let phrases = self.phrases();
        let in_title = |unit: &Unit| {
            let Some(title) = unit.title.map(|title| &titles[title]) else { return 0.0 };
            let terms = self.weighted.parts.iter().filter(|part| part.is_subject && title.terms.contains(&part.index));
            terms.count() as f32 / title.term_count.max(1) as f32
        };
        let mut matched_bytes = vec![0.0; units.len()];
        for part in self.weighted.parts.iter().filter(|part| part.offset.is_some()) {
            self.units_with(part).for_each(|unit| matched_bytes[unit] += 7.0);
        }
        let letters =
            |unit: &Unit| unit.quote.words().bytes().filter(|byte| byte.is_ascii_alphabetic() || *byte > 127).count();
        let fit = units.iter().zip(matched_bytes).map(|(unit, bytes): (_, f32)| {
            if bytes > 0.0 { (bytes / (letters(unit) + 7) as f32).min(1.0) } else { 0.0 }
        });
        let in_opening = |part: &Part| {
            let opening = |unit: &usize| {
                let first = &units[of_source(*unit).start];
                first.quote.line <= first.quote.source.lines_before + 3 && units[*unit].offset < first.offset + OPENING
            };
            self.units_with(part).filter(opening).map(of_source).chain(self.named_by(part)).collect()
        };
        let named = sources.iter().enumerate().flat_map(|(index, (_, units))| {
            let share = self.weighted.parts.iter().filter(|part| part.names[index]).map(|part| part.share).sum();
            std::iter::repeat_n(if sources.len() > 1 { share } else { 0.0 }, units.len())
        });
        vec![
            ("sentence", self.coverage(|part| self.units_with(part).map(own).collect())),
            ("rare_words", self.by_power(2.0, |unit| unit..unit + 1)),
            ("any_words", self.by_power(0.3, |unit| units[unit].of_line.clone())),
            ("bm25", self.bm25(own, 150.0)),
            ("fit", fit.collect()),
            ("line", self.coverage(|part| self.units_with(part).map(|unit| units[unit].of_line.clone()).collect())),
            ("block", self.bm25(|unit| units[unit].of_block.clone(), 500.0)),
            ("page", self.bm25(|unit| units[unit].of_page.clone(), 3000.0)),
            ("document", self.bm25(of_source, f32::INFINITY)),
            ("opening", self.coverage(in_opening)),
            ("named", named.collect()),
            ("titles", self.coverage(|part| self.titled_by(part).collect())),
            ("title_fit", units.iter().map(in_title).collect()),
            (
                "introduced",
                self.coverage(|part| self.units_with(part).map(|unit| units[unit].introduces.clone()).collect()),
            ),
            (
                "previous_block",
                self.coverage(|part| self.units_with(part).filter_map(|unit| self.reading.next_block(unit)).collect()),
            ),
            ("together", self.coverage(|part| self.in_context(part))),
            ("only_in_block", self.uniqueness(|unit| units[unit].of_block.clone())),
            ("only_in_document", self.uniqueness(of_source)),
            ("phrase_nearby", self.faded(&phrases, REACHES[1], true)),
            ("phrase", phrases),
        ]
    }

    /// How much of the query is before, after and around a unit, at three distances.
    fn of_neighbours(&self) -> Columns {
        let units = &self.reading.units;
        let steps: Vec<[f32; 3]> = (0..units.len()).map(|unit| REACHES.map(|reach| self.step(unit, reach))).collect();
        let mut sums = vec![[[0.0; 3]; 3]; units.len()];
        let mut counts = vec![0.0; units.len()];
        let mut before = vec![[0.0; 3]; units.len()];
        let mut onsets = vec![0.0; units.len()];
        // Without a cut-off the sums sink into denormal numbers, which are very slow.
        let fade = |carried: [f32; 3], count: f32, step: [f32; 3]| {
            [0, 1, 2]
                .map(|reach| if carried[reach] + count > 1e-4 { (carried[reach] + count) * step[reach] } else { 0.0 })
        };
        for part in &self.weighted.parts {
            counts.fill(0.0);
            self.reading.postings[part.index].iter().for_each(|posting| counts[posting.unit] += 1.0);
            for unit in 1..units.len() {
                before[unit] = fade(before[unit - 1], counts[unit - 1], steps[unit]);
            }
            let mut after = [0.0; 3];
            for unit in (0..units.len()).rev() {
                let (share, count) = (part.shares[units[unit].source], counts[unit]);
                for (reach, half) in [0.5, 1.0, 2.5].into_iter().enumerate() {
                    let uses = [before[unit][reach], after[reach], before[unit][reach] + after[reach] + count];
                    (0..3).for_each(|side| sums[unit][side][reach] += share * uses[side] / (uses[side] + half));
                }
                onsets[unit] += share * count.min(1.0) / (1.0 + 3.0 * before[unit][2]);
                after = fade(after, count, steps[unit]);
            }
        }
        let names = [
            ["before_near", "before_mid", "before_far"],
            ["after_near", "after_mid", "after_far"],
            ["around_near", "around_mid", "around_far"],
        ];
        let mut columns = Columns::new();
        for (side, names) in names.into_iter().enumerate() {
            columns.extend((0..3).map(|reach| (names[reach], sums.iter().map(|sums| sums[side][reach]).collect())));
        }
        // A subject is named as it is taken up, and its discussion follows.
        let peaks: Vec<f32> = sums.iter().map(|sums| sums[2][0]).collect();
        let best = self.best_of(&peaks).max(0.01);
        let peaks: Vec<f32> = peaks
            .iter()
            .zip(units)
            .map(|(peak, unit)| (peak / best).min(1.0).powi(4) * unit.quote.range.len() as f32 / 300.0)
            .collect();
        let discussed = stretches::chances(self.reading, self.weighted);
        columns.push((
            "discussion_odds",
            discussed.iter().map(|chance| (1.0 + (chance + 1e-3).ln() / 7.0).max(0.0)).collect(),
        ));
        columns.push(("discussion", discussed));
        columns.push(("after_peak", self.faded(&peaks, 2500.0, false)));
        columns.push(("near_peak", self.faded(&peaks, 1200.0, true)));
        columns.push(("after_first_mention", self.faded(&onsets, 2000.0, false)));
        columns.push(("first_mention", onsets));
        columns.push(("best_anywhere", vec![best; units.len()]));
        columns
    }

    /// Who speaks and when, and what sort of query it is.
    fn of_circumstances(&self) -> Columns {
        let Reading { units, sources, .. } = self.reading;
        let weighted = self.weighted;
        let typed = &weighted.query.typed;
        let by_named: Vec<f32> = units.iter().map(|unit| f32::from(weighted.is_by_named(&unit.block))).collect();
        let said: Vec<f32> =
            units.iter().zip(&by_named).map(|(unit, by)| by * unit.quote.range.len() as f32 / 1200.0).collect();
        let has_speaker = by_named.contains(&1.0);
        let without_speaker = sources.iter().flat_map(|(_, own)| {
            let is_absent = |speaker: &&&str| units[own.clone()].iter().all(|unit| unit.block.author != **speaker);
            let absent = weighted.speakers.iter().filter(is_absent).count();
            std::iter::repeat_n(absent as f32 / weighted.speakers.len().max(1) as f32, own.len())
        });
        let is_first_named = |unit: &Unit| weighted.speakers.len() > 1 && unit.block.author == weighted.speakers[0];
        let asks_a_time = wording::ASKS_A_TIME.is_match(typed);
        let tells_a_time = |unit: &Unit| asks_a_time && wording::TELLS_A_TIME.is_match(unit.quote.words());
        let for_all = |value: f32| vec![value; units.len()];
        vec![
            ("without_speaker", without_speaker.collect()),
            ("speaker_nearby", self.faded(&said, 1200.0, true)),
            ("speaker", by_named),
            ("first_speaker", units.iter().map(|unit| f32::from(is_first_named(unit))).collect()),
            ("named_time", units.iter().map(|unit| weighted.nearness(&unit.block)).collect()),
            ("tells_a_time", units.iter().map(|unit| f32::from(tells_a_time(unit))).collect()),
            (
                "meeting",
                sources
                    .iter()
                    .flat_map(|(source, units)| {
                        vec![f32::from(weighted.wants_a_discussion(&source.document)); units.len()]
                    })
                    .collect(),
            ),
            ("asks_a_speaker", for_all(f32::from(has_speaker))),
            ("asks_a_fact", for_all(f32::from(weighted.asks_a_fact))),
            ("query_weight", for_all(weighted.weight.ln_1p() / 4.0)),
            ("missing_words", for_all(weighted.missing_share)),
            ("missing_name", for_all(f32::from(weighted.missing.iter().any(|word| word.is_name)))),
        ]
    }

    /// Each unit's share of the subject: in its own words, and with the structure around it.
    pub fn subject(&self) -> [Vec<f32>; 2] {
        let Reading { units, sources, .. } = self.reading;
        let parts = || self.weighted.parts.iter().filter(|part| part.is_subject);
        let totals: Vec<f32> = (0..sources.len()).map(|source| parts().map(|part| part.shares[source]).sum()).collect();
        let own = self
            .coverage(|part| self.units_with(part).filter(|_| part.is_subject).map(|unit| unit..unit + 1).collect());
        let together = self.coverage(|part| if part.is_subject { self.in_context(part) } else { Vec::new() });
        [own, together].map(|shares| {
            shares.iter().zip(units).map(|(share, unit)| share / totals[unit.source].max(f32::MIN_POSITIVE)).collect()
        })
    }

    /// For each unit, the share of the query's neighbouring words that are neighbours there too.
    fn phrases(&self) -> Vec<f32> {
        let Reading { units, postings, .. } = self.reading;
        let mut words: Vec<&Part> =
            self.weighted.parts.iter().filter(|part| part.offset.is_some() && part.is_subject).collect();
        words.sort_by_cached_key(|part| part.offset);
        words.dedup_by_key(|part| part.offset);
        let mut phrases = vec![0.0; units.len()];
        for pair in words.windows(2) {
            let firsts = &postings[pair[0].index];
            let mut last = None;
            for second in &postings[pair[1].index] {
                let first = firsts[..firsts.partition_point(|first| first.offset < second.offset)].last();
                let is_next =
                    first.is_some_and(|first| first.unit == second.unit && second.offset - first.offset <= PHRASE_GAP);
                if is_next && last.replace(second.unit) != Some(second.unit) {
                    let source = units[second.unit].source;
                    phrases[second.unit] += pair[0].shares[source].midpoint(pair[1].shares[source]);
                }
            }
        }
        phrases
    }

    fn units_with(&self, part: &Part) -> impl Iterator<Item = usize> + use<'_> {
        self.reading.postings[part.index].chunk_by(|a, b| a.unit == b.unit).map(|same| same[0].unit)
    }

    fn titled_by<'s>(&'s self, part: &'s Part) -> impl Iterator<Item = Range<usize>> {
        self.reading.titles.iter().filter(|title| title.terms.contains(&part.index)).map(|title| title.units.clone())
    }

    fn named_by<'s>(&'s self, part: &'s Part) -> impl Iterator<Item = Range<usize>> {
        self.reading
            .sources
            .iter()
            .zip(&part.names)
            .filter(|(_, is_named)| **is_named)
            .map(|((_, units), _)| units.clone())
    }

    /// The units that a reader would take to be about a part: by their own short block, what introduces them, or a title.
    fn in_context(&self, part: &Part) -> Vec<Range<usize>> {
        let around = self.units_with(part).flat_map(|index| {
            let unit = &self.reading.units[index];
            let is_short = self.reading.bytes(&unit.of_block) <= SHORT_BLOCK;
            [if is_short { unit.of_block.clone() } else { index..index + 1 }, unit.introduces.clone()]
        });
        around.chain(self.titled_by(part)).chain(self.named_by(part)).collect()
    }

    /// For each unit, the share of the parts that reach it. `reach` gives the units that a part does.
    fn coverage(&self, reach: impl Fn(&Part) -> Vec<Range<usize>>) -> Vec<f32> {
        self.sum(|part| {
            let mut ranges = reach(part);
            ranges.sort_by_cached_key(|range| range.start);
            let mut end = 0;
            let once = ranges.into_iter().map(|range| {
                let start = range.start.max(end);
                end = end.max(range.end);
                (start..end, 1.0)
            });
            once.collect()
        })
    }

    /// Coverage of a unit's `group`, with each part's share raised to a power.
    fn by_power(&self, power: f32, group: impl Fn(usize) -> Range<usize>) -> Vec<f32> {
        let total: f32 = self.weighted.parts.iter().map(|part| part.share.powf(power)).sum();
        self.sum(|part| {
            let mut groups: Vec<Range<usize>> = self.units_with(part).map(&group).collect();
            groups.dedup();
            groups.into_iter().map(|units| (units, (part.share + 1e-6).powf(power - 1.0) / total)).collect()
        })
    }

    /// `group` gives the units that are scored together with one, and `usual` their usual size in bytes.
    fn bm25(&self, group: impl Fn(usize) -> Range<usize>, usual: f32) -> Vec<f32> {
        self.sum(|part| {
            let groups = self.reading.postings[part.index].chunk_by(|a, b| group(a.unit) == group(b.unit));
            let score = |units: Range<usize>, count: f32| {
                let length = 1.0 - B + B * self.reading.bytes(&units) as f32 / usual;
                (units, count / (count + K1 * length))
            };
            groups.map(|uses| score(group(uses[0].unit), uses.len() as f32)).collect()
        })
    }

    /// A word that is all through a group does not tell which of its units is meant.
    fn uniqueness(&self, group: impl Fn(usize) -> Range<usize>) -> Vec<f32> {
        self.sum(|part| {
            let units: Vec<usize> = self.units_with(part).collect();
            let groups = units.chunk_by(|a, b| group(*a) == group(*b));
            groups
                .flat_map(|units| units.iter().map(|unit| (*unit..unit + 1, (units.len() as f32).sqrt().recip())))
                .collect()
        })
    }

    /// For each unit, the sum of the amounts that each part gives it, by that part's share.
    fn sum(&self, amounts: impl Fn(&Part) -> Vec<(Range<usize>, f32)>) -> Vec<f32> {
        let units = &self.reading.units;
        // Whole numbers, so that what is added at a range's start is all gone at its end.
        let mut changes = vec![0i64; units.len() + 1];
        for part in &self.weighted.parts {
            for (range, amount) in amounts(part).into_iter().filter(|(range, _)| !range.is_empty()) {
                let amount = (amount * part.shares[units[range.start].source] * 1e9).ceil() as i64;
                changes[range.start] += amount;
                changes[range.end] -= amount;
            }
        }
        let sums = changes[..units.len()].iter().scan(0, |sum, change| {
            *sum += change;
            Some(*sum as f32 / 1e9)
        });
        sums.collect()
    }

    /// What is left of a word's effect after the step to a unit from the one before. Little carries over to another day, or past a heading.
    fn step(&self, index: usize, reach: f32) -> f32 {
        let [before, unit] = [index.saturating_sub(1), index].map(|index| &self.reading.units[index]);
        let middle = |unit: &Unit| unit.offset + unit.quote.range.len() / 2;
        let is_break = unit.block.kind == BlockKind::Heading || day(unit) != day(before);
        let is_record = unit.block.kind == BlockKind::Object && unit.of_block.start == index;
        (-((middle(unit) - middle(before)) as f32) / reach).exp() * if is_break || is_record { 0.1 } else { 1.0 }
    }

    /// Each value with those before it, faded by their distance, and if `is_both_ways` those after it too.
    fn faded(&self, values: &[f32], reach: f32, is_both_ways: bool) -> Vec<f32> {
        let steps: Vec<f32> = (0..values.len()).map(|unit| self.step(unit, reach)).collect();
        let fade = |carried: f32, unit: usize| if carried > 1e-4 { carried * steps[unit] } else { 0.0 };
        let mut sums = values.to_vec();
        for unit in 1..values.len() {
            sums[unit] += fade(sums[unit - 1], unit);
        }
        let mut carried = 0.0;
        for unit in (1..values.len()).rev().filter(|_| is_both_ways) {
            carried = fade(carried + values[unit], unit);
            sums[unit - 1] += carried;
        }
        sums.into_iter().map(|sum| sum / (sum + 1.0)).collect()
    }
}

/// What each unit is, whatever is asked.
pub fn of_units(reading: &Reading) -> Columns {
    let Reading { units, sources, .. } = reading;
    let each =
        |value: &(dyn Fn(&Unit) -> f32 + Sync)| units.par_iter().with_min_len(1024).map(value).collect::<Vec<f32>>();
    let is = |test: &(dyn Fn(&Unit) -> bool + Sync)| each(&|unit| f32::from(test(unit)));
    let saturate = |count: f32, half: f32| count / (count + half);
    let of_documents = |test: &dyn Fn(&Document) -> bool| {
        let of_each = sources.iter().map(|(source, units)| vec![f32::from(test(&source.document)); units.len()]);
        of_each.flatten().collect::<Vec<f32>>()
    };
    let size = |bytes: usize| (bytes as f32 / 20.0).ln_1p() / 3.0;
    let digits = |unit: &Unit| unit.quote.words().bytes().filter(u8::is_ascii_digit).count() as f32;
    // A word with a capital or in quotes, in the middle of a sentence. Without branches, many bytes are tested at once.
    let is_name = |&&[last, space, first, second]: &&[u8; 4]| {
        last.is_ascii_lowercase()
            & (space == b' ')
            & (first.is_ascii_uppercase() | (first == b'"'))
            & (second | 0x20).is_ascii_lowercase()
    };
    let names = |unit: &Unit| unit.quote.words().as_bytes().array_windows().filter(is_name).count() as f32;
    let mut day_start = 0;
    let opens_a_day = units.iter().enumerate().map(|(index, unit)| {
        let before = &units[index.saturating_sub(1)];
        if unit.source != before.source || day(unit) != day(before) {
            day_start = index;
        }
        f32::from(matches!(unit.block.kind, BlockKind::Turn(_))) * (-((index - day_start) as f32) / 3.0).exp()
    });
    vec![
        ("length", each(&|unit| size(unit.quote.words().trim().len()))),
        ("block_length", each(&|unit| size(reading.bytes(&unit.of_block)) / 2.0)),
        ("depth_in_block", each(&|unit| size(unit.offset - units[unit.of_block.start].offset))),
        ("digits", each(&|unit| saturate(digits(unit), 6.0))),
        ("names", each(&|unit| saturate(names(unit), 2.0))),
        ("first_person", is(&|unit| wording::THE_USER.is_match(unit.quote.words()))),
        ("repeated", each(&|unit| 1.0 - (unit.alike as f32).sqrt().recip())),
        ("question", is(&|unit| speech::asks(unit.quote.words()))),
        ("near_the_start", each(&|unit| (-((unit.quote.line - unit.quote.source.lines_before) as f32) / 15.0).exp())),
        ("opens_a_day", opens_a_day.collect()),
        ("heading", is(&|unit| matches!(unit.block.kind, BlockKind::Heading | BlockKind::Frame))),
        ("row", is(&|unit| unit.block.kind == BlockKind::Row)),
        ("by_a_model", is(&|unit| matches!(unit.block.kind, BlockKind::Turn(Role::Assistant) | BlockKind::Result))),
        ("definition", is(&|unit| unit.is_definition)),
        ("talk", of_documents(&|document| document.kind.is_talk())),
        ("code", of_documents(&|document| matches!(document.structure.syntax, Syntax::Code(_)))),
    ]
}

fn day(unit: &Unit) -> Option<jiff::civil::Date> {
    unit.block.time?.date
}
