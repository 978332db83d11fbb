//! A transcript's map: its topics, each with a time, its main speakers and its key words.

use std::io;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::vocabulary::Vocabulary;
use super::{even, segments};
use crate::document::Document;
use crate::document::turn::{Turn, Turns};
use crate::reply::{Room, Row, cost_of};
use crate::tree::Lines;
use crate::{text, tokens};

/// Weeks of speech. More gets equal ranges, and each of those zooms in to topics.
const LARGEST: u64 = 16_000_000;
/// The places where a cut is considered.
const PIECES: usize = 400;
/// The least that a row is given, and how much it needs to have a telling line as well.
const ROW_TOKENS: usize = 46;
const QUOTE_FROM: usize = 64;
/// In bytes.
const SMALLEST_TOPIC: usize = 1000;
/// Past about this many topics, more room goes to describing them rather than to cutting finer.
const USUAL_TOPICS: usize = 18;

struct Line<'a> {
    text: &'a str,
    turn: Option<Turn<'a>>,
    /// Where its words end among all the words.
    words_end: usize,
}

struct Talk<'a> {
    first_line: u64,
    lines: Vec<Line<'a>>,
    words: Vec<u32>,
    spellings: Vec<String>,
    /// How often each word occurs in all.
    counts: Vec<f32>,
}

pub fn map(document: &Document, lines: Lines, room: Room) -> io::Result<Vec<Row>> {
    let (start, end) = document.extent(lines)?;
    if end - start.offset > LARGEST {
        return even::map(document, lines, room);
    }
    let text = document.text(lines)?;
    let talk = Talk::read(&text, lines.first);
    let count = (room.tokens / ROW_TOKENS).min(text.len() / SMALLEST_TOPIC).min(USUAL_TOPICS + room.tokens / 250);
    let topics = talk.topics(count);
    // The most that any one topic uses each word.
    let mut peaks = vec![0f32; talk.counts.len()];
    for (word, count) in topics.iter().flat_map(|topic| talk.counts_in(topic.clone())) {
        peaks[word as usize] = count.max(peaks[word as usize]);
    }
    let (mut rows, mut left) = (Vec::new(), room);
    for (index, topic) in topics.iter().enumerate() {
        let mut described = talk.describe(topic.clone(), &peaks, left.share(topics.len() - index));
        left = left.minus(cost_of(&described));
        rows.append(&mut described);
    }
    Ok(rows)
}

impl<'a> Talk<'a> {
    fn read(text: &'a str, first_line: u64) -> Self {
        let (mut vocabulary, mut turns, mut words) = (Vocabulary::default(), Turns::default(), Vec::new());
        let read = |text: &'a str| {
            let turn = turns.next(text);
            vocabulary.read(turn.map_or(text, |turn| turn.text), &mut words);
            Line { text, turn, words_end: words.len() }
        };
        let lines = text.split_terminator('\n').map(read).collect();
        let mut counts = vec![0.0; vocabulary.spellings.len()];
        words.iter().for_each(|word| counts[*word as usize] += 1.0);
        Self { first_line, lines, words, spellings: vocabulary.spellings, counts }
    }

    fn words_of(&self, lines: Range<usize>) -> &[u32] {
        let end_of = |count: usize| count.checked_sub(1).map_or(0, |last| self.lines[last].words_end);
        &self.words[end_of(lines.start)..end_of(lines.end)]
    }

    /// Up to `count` runs of lines that cover the talk.
    fn topics(&self, count: usize) -> Vec<Range<usize>> {
        let size = self.lines.iter().map(|line| line.text.len() + 1).sum::<usize>() / PIECES;
        let (mut edges, mut filled) = (vec![0], 0);
        for (index, line) in self.lines.iter().enumerate() {
            filled += line.text.len() + 1;
            // A name on a line of its own stays with what follows it.
            let is_name_alone = line.turn.is_some_and(|turn| turn.text.is_empty()) && !line.text.is_empty();
            if (filled >= size && !is_name_alone) || index + 1 == self.lines.len() {
                edges.push(index + 1);
                filled = 0;
            }
        }
        let pieces: Vec<&[u32]> = edges.windows(2).map(|pair| self.words_of(pair[0]..pair[1])).collect();
        let shares: Vec<f32> = self.counts.iter().map(|count| count / self.words.len() as f32).collect();
        segments::cut(&pieces, &shares, count)
            .into_iter()
            .map(|run| edges[run.start]..edges[run.end])
            .filter(|lines| !lines.is_empty())
            .collect()
    }

    /// A topic's row, and a telling line if there is room.
    fn describe(&self, topic: Range<usize>, peaks: &[f32], room: Room) -> Vec<Row> {
        let keys = self.key_words(topic.clone(), peaks);
        let (first, last) = (self.first_line + topic.start as u64, self.first_line + topic.end as u64 - 1);
        let has_quote = room.tokens >= QUOTE_FROM;
        let row_room = Room { tokens: if has_quote { room.tokens / 2 } else { room.tokens }, ..room };
        let mut label = self.who_and_when(&self.lines[topic.clone()]);
        let mut row = Row::span(first, last, &label);
        for (place, (word, _)) in keys.iter().take(40).enumerate() {
            let joint = if label.is_empty() {
                ""
            } else if place == 0 {
                " · "
            } else {
                " "
            };
            label.extend([joint, &self.spellings[*word as usize]]);
            match Row::span(first, last, &label) {
                longer if row_room.holds(longer.cost) => row = longer,
                _ => break,
            }
        }
        let weights: FxHashMap<u32, f32> = keys.into_iter().take(12).collect();
        let telling = |index: &usize| {
            let mut words = self.words_of(*index..index + 1).iter().take(16).copied().collect::<Vec<_>>();
            words.sort_unstable();
            words.dedup();
            words.iter().filter_map(|word| weights.get(word)).sum::<f32>()
        };
        let best = topic.filter(|_| has_quote).min_by(|a, b| telling(b).total_cmp(&telling(a)));
        let quote = best.and_then(|index| {
            Row::cut_line(
                self.first_line + index as u64,
                &text::shorten(self.lines[index].text, 400),
                room.minus(row.cost),
            )
        });
        [row].into_iter().chain(quote).collect()
    }

    fn counts_in(&self, topic: Range<usize>) -> FxHashMap<u32, f32> {
        let mut counts = FxHashMap::default();
        // A word that comes back in another turn says more than one repeated in the same breath.
        let mut last_line = FxHashMap::default();
        for line in topic {
            for word in self.words_of(line..line + 1) {
                *counts.entry(*word).or_default() +=
                    if last_line.insert(*word, line) == Some(line) { 0.6 } else { 1.0 };
            }
        }
        counts
    }

    /// Words that a topic uses often, and more than other topics do, best first.
    fn key_words(&self, topic: Range<usize>, peaks: &[f32]) -> Vec<(u32, f32)> {
        // A word that is everywhere says nothing about this place.
        let least_share = (2.0 * self.words_of(topic.clone()).len() as f32 / self.words.len() as f32).min(0.5);
        let weigh = |(word, count): (u32, f32)| {
            let (spelling, total) = (&self.spellings[word as usize], self.counts[word as usize]);
            let typical = count.powf(0.55) * (count / (total + 1.0)).powf(0.6) * (count / peaks[word as usize]).powi(2);
            // Longer words say more, but those that take many tokens crowd others out.
            let value =
                (spelling.len().min(9) as f32).powf(0.7) / (tokens::estimate(&format!(" {spelling}")) as f32).sqrt();
            (count / total >= least_share).then_some((word, typical * value))
        };
        let mut keys: Vec<(u32, f32)> = self.counts_in(topic).into_iter().filter_map(weigh).collect();
        keys.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        keys
    }

    /// The time of the first turn, and whoever says most.
    fn who_and_when(&self, lines: &[Line]) -> String {
        let mut said: Vec<(&str, usize)> = Vec::new();
        for turn in lines.iter().filter_map(|line| line.turn) {
            match said.iter_mut().take(64).find(|(name, _)| *name == turn.name()) {
                Some((_, bytes)) => *bytes += turn.text.len(),
                None => said.push((turn.name(), turn.text.len())),
            }
        }
        said.sort_by_key(|(_, bytes)| std::cmp::Reverse(*bytes));
        let total: usize = said.iter().map(|(_, bytes)| bytes).sum();
        let main = said
            .iter()
            .take(2)
            .enumerate()
            .filter(|(place, (_, bytes))| *place == 0 || *bytes as f32 >= total as f32 * 0.4);
        let names: Vec<_> = main.map(|(_, (name, _))| text::shorten(name, 24)).collect();
        let time = lines.iter().find_map(|line| line.turn?.time).map(|time| format!("{time} "));
        (time.unwrap_or_default() + &names.join(", ")).trim_end().to_owned()
    }
}
