//! A log's records, summed up by kind: one template at one level.

use crate::base::text;
use crate::material::document::log::{Group, Level, Miner, Record, VARIABLE};
use crate::material::tree::Lines;

pub const MOST_SAMPLES: usize = 3;
const LONGEST_SAMPLE: usize = 240;

#[derive(Clone)]
pub struct Sample {
    pub line: u64,
    pub message: String,
    pub cause: Option<(u64, String)>,
}

/// What is kept of the records of one group or kind.
#[derive(Clone, Default)]
pub struct Occurrences {
    pub lines: Option<Lines>,
    pub times: Option<(i64, i64)>,
    /// The first few.
    pub services: Vec<String>,
    pub samples: Vec<Sample>,
}

impl Occurrences {
    pub fn add(&mut self, record: &Record, count: u64) {
        self.cover(Some(record.lines), record.time.map(|time| (time.seconds(), time.seconds())));
        self.name(&record.service);
        // The first, and two from later on.
        if count.is_power_of_two() && !self.samples.iter().any(|sample| sample.message == record.message) {
            let cause =
                record.cause.as_ref().map(|(line, text)| (*line, text::shorten(text, LONGEST_SAMPLE).into_owned()));
            if self.samples.len() == MOST_SAMPLES {
                self.samples.remove(1);
            }
            let message = text::shorten(&record.message, LONGEST_SAMPLE).into_owned();
            self.samples.push(Sample { line: record.message_line, message, cause });
        }
    }

    pub fn cover(&mut self, lines: Option<Lines>, times: Option<(i64, i64)>) {
        self.lines =
            self.lines.into_iter().chain(lines).reduce(|a, b| Lines::new(a.first.min(b.first), a.last.max(b.last)));
        self.times = self.times.into_iter().chain(times).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    }

    fn name(&mut self, service: &str) {
        if self.services.len() < 3 && !service.is_empty() && !self.services.iter().any(|known| known == service) {
            self.services.push(service.to_owned());
        }
    }
}

pub struct Kind {
    pub template: String,
    pub level: Level,
    pub count: u64,
    pub occurrences: Occurrences,
}

impl Kind {
    /// The gravest first, and within a level the commonest.
    pub fn all(miner: &Miner<Occurrences>) -> Vec<Self> {
        let mut kinds = Vec::new();
        for pattern in miner.patterns() {
            let mut groups: Vec<&Group<Occurrences>> =
                pattern.groups.iter().map(|place| &miner.groups[*place]).collect();
            groups.sort_by_key(|group| group.level);
            kinds.extend(groups.chunk_by(|a, b| a.level == b.level).map(|groups| Self::of(&pattern.template, groups)));
        }
        kinds.sort_by_key(|kind| (kind.level, std::cmp::Reverse(kind.count)));
        kinds
    }

    fn of(template: &str, groups: &[&Group<Occurrences>]) -> Self {
        let mut occurrences = Occurrences::default();
        for group in groups {
            occurrences.cover(group.occurrences.lines, group.occurrences.times);
            for service in &group.occurrences.services {
                occurrences.name(service);
            }
        }
        // Samples of different shapes say more than several of one.
        let samples =
            (0..MOST_SAMPLES).flat_map(|nth| groups.iter().filter_map(move |group| group.occurrences.samples.get(nth)));
        occurrences.samples.extend(samples.take(MOST_SAMPLES).cloned());
        Self {
            template: template.to_owned(),
            level: groups[0].level,
            count: groups.iter().map(|group| group.count).sum(),
            occurrences,
        }
    }

    /// A pattern for `grep`: the longest runs of plain words that the samples share with the template.
    pub fn pattern(&self) -> Option<String> {
        let message = self.template.split(" … ").next()?.replace(VARIABLE, "\n");
        let runs = message
            .split(|c: char| !c.is_alphanumeric() && !" _-:/=',".contains(c))
            .map(|words| text::head(words.trim(), text::shorten(words.trim(), 40).trim_end_matches('…').len()));
        let is_shared = |words: &&str| {
            words.len() >= 3 && self.occurrences.samples.iter().all(|sample| sample.message.contains(words))
        };
        let mut runs: Vec<(usize, &str)> = runs.filter(is_shared).enumerate().collect();
        runs.sort_by_key(|(_, words)| std::cmp::Reverse(words.len()));
        runs.truncate(if runs.first()?.1.len() >= 20 { 1 } else { 2 });
        runs.sort_unstable();
        Some(runs.into_iter().map(|(_, words)| words).collect::<Vec<_>>().join(".*"))
    }
}
