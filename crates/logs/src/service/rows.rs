//! The rows that describe a kind of record.

use lazyctx_document::dates::MICROSECONDS;
use lazyctx_document::time::{DAY, Moment};
use lazyctx_reply::{Lines, Row, text};

use super::commonest::with_count;
use super::kinds::Kind;
use super::leads::{Change, Lead};
use super::occurrences::{Period, Sample};
use super::summary::Summary;

const MAX_HOSTS: usize = 3;

/// How much of a time is needed to tell it from the others in the log.
#[derive(Clone, Copy)]
pub enum Clock {
    Dated,
    OneYear,
    OneDay,
    /// The log gives no dates, and runs past midnight.
    CountedDays,
}

fn moment(time: i64) -> Moment {
    Moment::from_seconds(time.div_euclid(MICROSECONDS))
}

impl Clock {
    pub fn over(times: Option<Period>) -> Self {
        match times.map(|times| (moment(times.from).date, moment(times.to).date)) {
            Some((from, to)) if from == to => Self::OneDay,
            Some((Some(from), Some(to))) if from.year() == to.year() => Self::OneYear,
            _ => Self::Dated,
        }
    }

    fn time(self, time: i64) -> String {
        let moment = moment(time);
        match self {
            Self::Dated => moment.to_string(),
            Self::OneYear => text::rest(&moment.to_string(), 5).to_owned(),
            Self::OneDay => Moment { date: None, ..moment }.to_string(),
            Self::CountedDays => format!("day {} {}", time / MICROSECONDS / DAY + 1, Self::OneDay.time(time)),
        }
    }

    pub fn period(self, Period { from, to }: Period) -> String {
        let end = if moment(from).date == moment(to).date { Self::OneDay } else { self };
        if moment(from) == moment(to) { self.time(from) } else { format!("{} to {}", self.time(from), end.time(to)) }
    }
}

/// Describes kinds by the lines of one file.
pub struct Describer<'a> {
    pub clock: Clock,
    /// The lines that the file has in its log's numbering.
    pub file: Lines,
    pub summary: &'a Summary,
}

impl Describer<'_> {
    /// An error or a warning, with some of its samples.
    pub fn trouble(&self, kind: &Kind, samples: usize) -> Vec<Row> {
        let occurrences = &kind.occurrences;

        let mut names: Vec<&str> = occurrences.services.iter().take(2).map(|service| short_name(service)).collect();
        if occurrences.services.len() > 2 {
            names.push("…");
        }
        let pattern = if kind.count > 1 && kind.status.is_none() { kind.pattern(&self.summary.kinds) } else { None };
        let mut hosts: Vec<_> = occurrences.hosts.iter().filter(|host| host.count * 5 >= kind.count).collect();
        hosts.sort_by_cached_key(|host| std::cmp::Reverse(host.count));
        hosts.truncate(MAX_HOSTS);
        let on: Vec<String> = hosts.iter().map(|host| with_count(&host.text, host.count, host.missed > 0)).collect();
        let is_said = |value: &str| {
            hosts.iter().any(|host| host.text == value)
                || matches!(&occurrences.services[..], [only] if only.starts_with(value))
                || kind.status.is_some_and(|status| value.parse() == Ok(status))
        };
        let details = [
            kind.status.map(|status| format!("status {status}")),
            occurrences.times.map(|times| self.clock.period(times)),
            Some(names.join(", ")),
            (!on.is_empty()).then(|| format!("on {}", on.join(", "))),
            Some(occurrences.values.describe(&self.summary.routine, kind.status.is_some(), is_said)),
            pattern.map(|pattern| format!("grep \"{pattern}\"")),
        ];
        let mut rows = vec![self.label(kind, details.into_iter().flatten())];
        rows.extend(self.quotes(&occurrences.samples[..samples.min(occurrences.samples.len())]));
        rows
    }

    /// An ordinary kind, by its template. One that occurs once keeps its values, since they may be what matters.
    pub fn routine(&self, kind: &Kind) -> Vec<Row> {
        match kind.count {
            1 => self.quotes(&kind.occurrences.samples),
            _ => vec![self.label(kind, [text::shorten(&kind.template, 100).into_owned()])],
        }
    }

    pub fn lead(&self, kind: &Kind, lead: Lead) -> Vec<Row> {
        let samples = &kind.occurrences.samples;
        let time = self.clock.time(lead.time);
        let (what, samples) = match lead.change {
            // The one before it has the old value.
            Change::Rare(nth) => (time, &samples[nth.saturating_sub(1)..=nth]),
            Change::Began => (format!("began at {time}"), &samples[..1]),
            Change::Stopped(None) => (format!("stopped at {time}"), &samples[..0]),
            Change::Stopped(Some(back)) => {
                (format!("stopped at {time} until {}", self.clock.time(back)), &samples[..0])
            }
        };
        let template = samples.is_empty().then(|| text::shorten(&kind.template, 100).into_owned());
        let when = if lead.is_with_errors { "as errors began" } else { "just before errors" };
        let mut rows = vec![self.label(kind, [format!("{what}, {when}")].into_iter().chain(template))];
        rows.extend(self.quotes(samples));
        rows
    }

    fn label(&self, kind: &Kind, details: impl IntoIterator<Item = String>) -> Row {
        let all = kind.occurrences.lines.unwrap_or(self.file);
        let here = all.overlap(self.file).unwrap_or(self.file);
        let elsewhere = if here == all { "" } else { " with other rotations" };
        let mut parts = vec![format!("{} ×{}{elsewhere}", kind.level, kind.count)];
        parts.extend(details.into_iter().filter(|detail| !detail.is_empty()));
        Row::span(self.number(here.first), self.number(here.last), &parts.join(" · "))
    }

    fn quotes(&self, samples: &[Sample]) -> Vec<Row> {
        let mut samples: Vec<&Sample> = samples.iter().filter(|sample| self.file.contains(sample.line)).collect();
        samples.sort_by_cached_key(|sample| sample.line);
        let mut rows = Vec::new();
        for (nth, sample) in samples.into_iter().enumerate() {
            rows.push(Row::line(self.number(sample.line), &sample.message));
            if let (0, Some((line, cause))) = (nth, &sample.cause) {
                rows.push(Row::line(self.number(*line), cause));
            }
        }
        rows
    }

    fn number(&self, line: u64) -> u64 {
        line + 1 - self.file.first
    }
}

/// The last part of a logger's long name is enough to identify it.
fn short_name(service: &str) -> &str {
    if service.len() > 24 { service.rsplit('.').next().unwrap_or(service) } else { service }
}
