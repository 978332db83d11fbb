//! Follows a subject past its own words: under a new name, or where only what was decided about it is named.
//!
//! "The caterer is Brandt" may be undone by "Brandt pulled out, so Osei will cook". The two share a rare word.

use rustc_hash::FxHashSet;

use super::coverage::{Coverage, Needs};
use super::occasions::Reading;
use crate::finding::search::wording::{CHANGE, DECISION, RENAMING};
use super::{Course, Occasion, Standing};
use crate::base::error::Result;
use crate::base::text;
use crate::finding::analysis;
use crate::finding::search::analysed::Analysed;
use crate::finding::search::query::{self, Query, Term};
use crate::finding::search::regions::Sweep;
use crate::finding::search::weights::course::{MOST_OTHER_USES, SHORT_SECTION};
use crate::material::document::speech;
use crate::material::document::time::{self, Calendar};
use crate::material::document::turn::Turn;

pub const MOST_ALIASES: usize = 2;
const LONGEST_ALIAS: usize = 40;
/// A change may itself be changed, again in other words.
const MOST_STEPS: usize = 3;
const MOST_MARKS: usize = 40;

/// The other names that a document gives to the subject.
pub fn aliases(reading: &Reading, needs: &Needs) -> Vec<String> {
    let is_end = |c: char| "()[],;:（），。；：".contains(c);
    let alias = |unit: usize| {
        let said = reading.text(unit);
        let renaming = RENAMING.find(said)?;
        let after = text::rest(said, renaming.end()).split(is_end).next()?.split(". ").next()?;
        let before =
            text::head(said, renaming.start()).trim_end_matches([' ', '(', '（', ',']).rsplit(is_end).next()?;
        // Only a heading or a short note is surely about the one thing. The side with the subject's words gives nothing new.
        (reading.analysed.units[unit].is_heading || reading.is_brief(unit)).then_some([before, after])
    };
    let names = (0..reading.analysed.units.len())
        .filter(|unit| reading.share(*unit) >= needs.sentence)
        .filter_map(alias)
        .flatten();
    let names = names.map(|name| name.trim_matches(|c: char| !c.is_alphanumeric()));
    names
        .filter(|name| (2..=LONGEST_ALIAS).contains(&name.len()) && !reading.has_subject(name))
        .map(str::to_owned)
        .collect()
}

/// Adds the later occasions that change or confirm a decision, and name only what was decided.
pub fn follow(course: &mut Course, sweep: &Sweep, subject: &Query) -> Result<()> {
    let mut tried: FxHashSet<String> = subject.terms.iter().map(|term| term.text.clone()).collect();
    for _ in 0..MOST_STEPS {
        let decisions: Vec<&Occasion> =
            course.occasions.iter().filter(|occasion| is_a_plain_decision(occasion)).collect();
        let mut marks: Vec<(String, &Occasion)> = Vec::new();
        for decision in &decisions {
            marks.extend(marks_of(decision).into_iter().map(|mark| (mark, *decision)));
        }
        marks.sort_by_key(|(_, decision)| decision.time);
        marks.retain(|(mark, _)| tried.insert(mark.clone()));
        let marks = marks.split_off(marks.len().saturating_sub(MOST_MARKS));
        if marks.is_empty() {
            break;
        }
        let found = changes(sweep, &marks)?;
        course.add(found);
    }
    Ok(())
}

/// The outcome of a long debate has many rare words, and most of them stand for nothing.
fn is_a_plain_decision(occasion: &Occasion) -> bool {
    let is_short = || occasion.document.size_of(&[occasion.lines]).is_ok_and(|size| size <= SHORT_SECTION as u64);
    occasion.standing == Standing::Decided
        || (occasion.standing == Standing::Named && occasion.has_outcome && is_short())
}

/// The terms of a decision that could stand for it: names, numbers, and pairs of Chinese characters.
fn marks_of(decision: &Occasion) -> Vec<String> {
    let mut marks = Vec::new();
    for (_, line) in &decision.quotes {
        let said = if decision.document.kind.is_talk() {
            Turn::parse(line).map_or(line.as_str(), |turn| turn.text)
        } else {
            line
        };
        let said = CHANGE.replace_all(&DECISION.replace_all(said, " ~ "), " ~ ").into_owned();
        analysis::with_analyser(|analyser| {
            let mut found = Vec::new();
            analyser.analyse(&said, true, |id, offset| found.push((id, offset)));
            for (id, offset) in found {
                let word = text::word_at(&said, offset);
                let opens_sentence = text::head(&said, offset)
                    .trim_end_matches([' ', '*', '-'])
                    .chars()
                    .next_back()
                    .is_none_or(|c| ".!?:".contains(c));
                let is_a_time = time::month_named(word).is_some()
                    || word.ends_with("day")
                    || Calendar::default().read(text::rest(&said, offset)).is_some();
                let is_name = word.starts_with(char::is_uppercase)
                    && word.len() > 1
                    && (!opens_sentence || decision.is_in_other_words);
                let term = analyser.term(id);
                let is_number = term.len() >= 3 && term.contains(|c: char| c.is_ascii_digit());
                let is_speaker = decision
                    .speakers
                    .iter()
                    .any(|name| if word.is_empty() { name.contains(term) } else { name.contains(word) });
                if (is_name || is_number || word.is_empty()) && !is_a_time && !is_speaker {
                    marks.push(term.to_owned());
                }
            }
        });
    }
    marks.retain(|mark| query::weight(mark) == 1.0 && !analysis::is_common(mark));
    marks
}

/// The occasions that have a rare one of `marks` beside a change or a decision, and come after the one that it is from.
fn changes(sweep: &Sweep, marks: &[(String, &Occasion)]) -> Result<Vec<Occasion>> {
    let query = Query::of_terms(marks.iter().map(|(mark, _)| Term::plain(mark.clone())).collect());
    let first_day = marks.iter().map(|(_, decision)| decision.days.first).min().unwrap_or(sweep.first_day);
    let found = Sweep { first_day, ..*sweep }.regions(&query, 0.0)?;
    let texts: Vec<Analysed> =
        found.regions.iter().enumerate().map(|(index, region)| Analysed::new(index, region, &query)).collect();
    let nothing = Coverage::default();
    let readings: Vec<Reading> = texts.iter().map(|analysed| Reading::new(analysed, &nothing)).collect();
    let mut occasions = Vec::new();
    for (place, (_, decision)) in marks.iter().enumerate() {
        let is_elsewhere = |analysed: &Analysed, unit: usize| {
            analysed.region.path != decision.path || !decision.lines.contains(analysed.units[unit].line)
        };
        let uses = |analysed: &Analysed| {
            let mut units: Vec<usize> = analysed.places[place]
                .iter()
                .map(|unit| *unit as usize)
                .filter(|unit| is_elsewhere(analysed, *unit))
                .collect();
            units.dedup();
            units
        };
        if texts.iter().map(|analysed| uses(analysed).len()).sum::<usize>() > MOST_OTHER_USES {
            continue;
        }
        for reading in &readings {
            let mut uses = uses(reading.analysed);
            uses.retain(|unit| reading.is_brief(*unit) && !speech::asks(reading.text(*unit)));
            let all = reading.finish(reading.in_runs(&uses).map(|run| reading.around(run)).collect(), sweep.deadline);
            let is_later = |new: &Occasion| {
                (new.time, &new.path, new.lines.first) > (decision.time, &decision.path, decision.lines.last)
            };
            let later = all.into_iter().filter(|new| {
                new.standing == Standing::Decided && new.has_change && is_later(new) && new.shares_speakers(decision)
            });
            occasions.extend(later.map(|new| Occasion { is_in_other_words: true, ..new }));
        }
    }
    Ok(occasions)
}
