//! What is kept of the records that are alike, in bounded memory. Times are in microseconds.

use lazyctx_reply::{Lines, text};
use serde::{Deserialize, Serialize};

use super::commonest::Commonest;
use super::value_counts::ValueCounts;
use crate::Record;

pub const MAX_SAMPLES: usize = 3;
const MAX_SERVICES: usize = 3;
/// How many bytes a sample keeps of a message's start, and of its end.
const SAMPLE_START: usize = 160;
const SAMPLE_END: usize = 120;

#[derive(Clone, Serialize, Deserialize)]
pub struct Sample {
    pub line: u64,
    pub time: Option<i64>,
    pub message: String,
    pub cause: Option<(u64, String)>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Period {
    pub from: i64,
    pub to: i64,
}

impl Period {
    pub fn length(self) -> i64 {
        self.to - self.from
    }

    /// From the earliest start to the latest end.
    pub fn around(periods: impl IntoIterator<Item = Self>) -> Option<Self> {
        periods.into_iter().reduce(|a, b| Self { from: a.from.min(b.from), to: a.to.max(b.to) })
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Occurrences {
    pub lines: Option<Lines>,
    pub times: Option<Period>,
    /// The two longest times between one record and the next, the longest first.
    pub pauses: [Period; 2],
    /// The first few.
    pub services: Vec<String>,
    /// For errors and warnings: the values that they have, and the hosts that wrote them.
    pub values: ValueCounts,
    pub hosts: Commonest,
    /// The first record, and two from later on.
    pub samples: Vec<Sample>,
}

impl Occurrences {
    /// Adds the record that brings their number to `count`. `before` is added to its lines' numbers.
    pub fn add(&mut self, record: &Record, time: Option<i64>, before: u64, count: u64) {
        let lines = Lines::new(before + record.lines.first, before + record.lines.last);
        self.advance(Some(lines), time.map(|time| Period { from: time, to: time }));
        self.add_service(&record.service);
        if count <= MAX_SAMPLES as u64 || count.is_power_of_two() {
            let shorten = |text: &str| text::shorten_middle(text, SAMPLE_START, SAMPLE_END).into_owned();
            self.add_sample(Sample {
                line: before + record.message_line,
                time,
                message: shorten(&record.message),
                cause: record.cause.as_ref().map(|(line, cause)| (before + line, shorten(cause))),
            });
        }
    }

    /// Adds those of a later part of the log.
    pub fn append(&mut self, later: Self) {
        self.advance(later.lines, later.times);
        later.pauses.into_iter().for_each(|pause| self.add_pause(pause));
        later.services.iter().for_each(|service| self.add_service(service));
        self.values.append(&later.values);
        self.hosts.append(&later.hosts);
        later.samples.into_iter().for_each(|sample| self.add_sample(sample));
    }

    fn advance(&mut self, lines: Option<Lines>, times: Option<Period>) {
        if let Some((earlier, later)) = self.times.zip(times) {
            self.add_pause(Period { from: earlier.to, to: later.from });
        }
        self.cover(lines, times);
    }

    pub fn cover(&mut self, lines: Option<Lines>, times: Option<Period>) {
        self.lines =
            self.lines.into_iter().chain(lines).reduce(|a, b| Lines::new(a.first.min(b.first), a.last.max(b.last)));
        self.times = Period::around(self.times.into_iter().chain(times));
    }

    fn add_pause(&mut self, pause: Period) {
        let [longest, next] = self.pauses;
        if pause.length() > next.length() {
            self.pauses = if pause.length() > longest.length() { [pause, longest] } else { [longest, pause] };
        }
    }

    pub fn add_service(&mut self, service: &str) {
        let is_new = !service.is_empty() && !self.services.iter().any(|known| known == service);
        if self.services.len() < MAX_SERVICES && is_new {
            self.services.push(service.to_owned());
        }
    }

    fn add_sample(&mut self, sample: Sample) {
        if !self.samples.iter().any(|kept| kept.message == sample.message) {
            if self.samples.len() == MAX_SAMPLES {
                self.samples.remove(1);
            }
            self.samples.push(sample);
        }
    }
}
