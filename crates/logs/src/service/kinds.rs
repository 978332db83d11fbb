//! A log's records, summed up by kind: one template at one level.

use std::collections::BTreeMap;

use lazyctx_reply::text;

use super::occurrences::{MAX_SAMPLES, Occurrences, Sample};
use crate::{Group, Level, Miner, VARIABLE};

pub struct Kind {
    pub template: String,
    pub level: Level,
    pub status: Option<u16>,
    pub count: u64,
    pub occurrences: Occurrences,
    /// Its pauses are those of its commonest shape. That has nearly all of its records, so the kind did pause then.
    pub has_one_shape: bool,
}

impl Kind {
    /// The most severe first, and within a level the commonest.
    pub fn all(miner: &Miner<Occurrences>) -> Vec<Self> {
        let mut kinds = Vec::new();
        let patterns = miner.patterns();
        let mut by_statement = BTreeMap::<&str, Vec<&Group<Occurrences>>>::new();
        for pattern in &patterns {
            let groups = pattern.groups.iter().map(|index| &miner.groups[*index]);
            by_statement.entry(without_fields(&pattern.template)).or_default().extend(groups);
        }
        for (template, mut groups) in by_statement {
            groups.sort_by_cached_key(|group| {
                (group.level, group.status, group.occurrences.lines.map(|lines| lines.first))
            });
            let alike = groups.chunk_by(|a, b| (a.level, a.status) == (b.level, b.status));
            kinds.extend(alike.map(|groups| Self::of(template, groups)));
        }
        kinds.sort_by_cached_key(|kind| {
            (kind.level, std::cmp::Reverse(kind.count), kind.occurrences.lines.map(|lines| lines.first))
        });
        kinds
    }

    fn of(template: &str, groups: &[&Group<Occurrences>]) -> Self {
        let count = groups.iter().map(|group| group.count).sum();
        let commonest = groups.iter().max_by_key(|group| group.count).unwrap_or(&groups[0]);
        let mut occurrences = Occurrences { pauses: commonest.occurrences.pauses, ..Occurrences::default() };
        for group in groups {
            occurrences.cover(group.occurrences.lines, group.occurrences.times);
            occurrences.values.append(&group.occurrences.values);
            occurrences.values.add_wording(group.own_words(template), group.count);
            occurrences.hosts.append(&group.occurrences.hosts);
            for service in &group.occurrences.services {
                occurrences.add_service(service);
            }
        }
        // Samples of different shapes say more than several of one.
        let samples =
            (0..MAX_SAMPLES).flat_map(|nth| groups.iter().filter_map(move |group| group.occurrences.samples.get(nth)));
        occurrences.samples.extend(samples.take(MAX_SAMPLES).cloned());
        Self {
            template: template.to_owned(),
            level: groups[0].level,
            status: groups[0].status,
            count,
            occurrences,
            has_one_shape: commonest.count * 10 >= count * 9,
        }
    }

    pub fn is_error(&self) -> bool {
        self.level <= Level::Error
    }

    /// It is routine, and occurs once.
    pub fn is_single(&self) -> bool {
        self.count == 1 && self.level > Level::Warning
    }

    /// Every record of it is among its samples.
    pub fn is_rare(&self) -> bool {
        self.count <= MAX_SAMPLES as u64
    }

    /// A pattern for `grep`: the longest runs of plain words that the samples share with the template.
    /// `None` if it would find the routine among `all` the log's kinds too.
    pub fn pattern(&self, all: &[Self]) -> Option<String> {
        let message = self.template.split(" … ").next()?.replace(VARIABLE, "\n");
        let runs = message
            .split(|c: char| !c.is_alphanumeric() && !" _-:/=',".contains(c))
            .map(|words| text::head(words.trim(), text::shorten(words.trim(), 40).trim_end_matches('…').len()));
        let samples = &self.occurrences.samples;
        let runs = runs.filter(|words| words.len() >= 3 && samples.iter().all(|sample| sample.message.contains(words)));
        let mut runs: Vec<(usize, &str)> = runs.enumerate().collect();
        runs.sort_by_cached_key(|(_, words)| std::cmp::Reverse(words.len()));
        runs.truncate(if runs.first()?.1.len() >= 20 { 1 } else { 2 });
        runs.sort_unstable();
        let mut routine = all.iter().filter(|kind| kind.level > Level::Warning && kind.count >= self.count);
        let is_found = |sample: &Sample| runs.iter().all(|(_, words)| sample.message.contains(words));
        if routine.any(|kind| kind.occurrences.samples.iter().any(is_found)) {
            return None;
        }
        Some(runs.into_iter().map(|(_, words)| words).collect::<Vec<_>>().join(".*"))
    }
}

/// A template without the fields that web servers add to an error when they have them, as in `, referer: <*>`.
fn without_fields(template: &str) -> &str {
    let keys = [", client: ", ", server: ", ", request: ", ", referer: ", ", referrer: "];
    text::head(template, keys.iter().filter_map(|key| template.find(key)).min().unwrap_or(template.len()))
}
