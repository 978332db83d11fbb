//! What the records of one kind have in common, and routine ones do not: an endpoint, a host, a tenant.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::commonest::{Commonest, with_count};
use super::values::{each_value, is_address, is_name};
use crate::{Record, keyed};

const MAX_FIELDS: usize = 40;
/// How many of a record's values with no key are counted.
const MAX_UNNAMED: usize = 8;
const MAX_SHOWN: usize = 4;
/// A value is shown if this share of a kind's records have it, and this many: any value may come up twice.
const LEAST_SHARE: f64 = 0.2;
const FEWEST: u64 = 3;
/// A count is no chance if it is this many standard deviations above what routine would give.
const DEVIATIONS: f64 = 3.0;

/// The values that some records have. Each field is counted apart, so that one of ids crowds out no other.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ValueCounts {
    records: u64,
    fields: Vec<Field>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Field {
    key: String,
    /// Which of a record's values with no key it is, from 1.
    nth: usize,
    is_in_message: bool,
    values: Commonest,
}

/// How often a value came under one key, wherever in the line.
#[derive(Default)]
struct Total {
    count: u64,
    is_low: bool,
    is_in_message: bool,
}

impl ValueCounts {
    /// Adds a record that stands for `weight` of them.
    pub fn add(&mut self, record: &Record, weight: u64) {
        self.records += weight;
        let cause = record.cause.as_ref().map_or("", |(_, cause)| cause);
        let mut unnamed = 0;
        // A record counts once for a value, though it may have it twice.
        let mut seen = Vec::with_capacity(MAX_FIELDS);
        for (text, is_in_message) in [(&*record.message, true), (cause, true), (&record.context, false)] {
            each_value(text, |key, value| {
                let hash = xxh3_64_with_seed(value.as_bytes(), xxh3_64(key.as_bytes()));
                if seen.len() == MAX_FIELDS || seen.contains(&hash) || (key.is_empty() && unnamed == MAX_UNNAMED) {
                    return;
                }
                seen.push(hash);
                unnamed += usize::from(key.is_empty());
                if let Some(values) = self.field(key, if key.is_empty() { unnamed } else { 0 }, is_in_message) {
                    values.add(value, weight);
                }
            });
        }
    }

    /// Adds plain words that `count` of its records have in their messages.
    pub fn add_wording<'a>(&mut self, words: impl Iterator<Item = &'a str>, count: u64) {
        let words = words.map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
        let words: BTreeSet<&str> =
            words.filter(|word| !word.is_empty() && !is_address(word) && !is_name(word)).collect();
        if let Some(values) = self.field("", 0, true) {
            words.into_iter().for_each(|word| values.add(word, count));
        }
    }

    pub fn append(&mut self, other: &Self) {
        self.records += other.records;
        for field in &other.fields {
            if let Some(values) = self.field(&field.key, field.nth, field.is_in_message) {
                values.append(&field.values);
            }
        }
    }

    /// `None` if it is new, and there are too many.
    fn field(&mut self, key: &str, nth: usize, is_in_message: bool) -> Option<&mut Commonest> {
        let is_same = |field: &Field| (field.nth, field.is_in_message, &*field.key) == (nth, is_in_message, key);
        let at = self.fields.iter().position(is_same).unwrap_or(self.fields.len());
        if at == self.fields.len() && at < MAX_FIELDS {
            self.fields.push(Field { key: key.to_owned(), nth, is_in_message, values: Commonest::default() });
        }
        self.fields.get_mut(at).map(|field| &mut field.values)
    }

    fn totals(&self) -> BTreeMap<(&str, &str), Total> {
        let mut totals = BTreeMap::<(&str, &str), Total>::new();
        for field in &self.fields {
            for value in field.values.iter() {
                let total = totals.entry((&field.key, &value.text)).or_default();
                total.count += value.count;
                total.is_low |= value.missed > 0;
                total.is_in_message |= field.is_in_message;
            }
        }
        totals
    }

    /// The share of the records that have a value.
    fn share(&self, key: &str, value: &str) -> f64 {
        let values = self.fields.iter().filter(|field| field.key == key).flat_map(|field| field.values.iter());
        let count: u64 = values.filter(|known| known.text == value).map(|known| known.count).sum();
        count as f64 / self.records.max(1) as f64
    }

    /// As in `route=/pay ×180, host=db-2 ×175`. Values that `is_said` elsewhere are left out.
    pub fn describe(&self, routine: &Self, are_requests: bool, is_said: impl Fn(&str) -> bool) -> String {
        let records = self.records as f64;
        let mut shown = Vec::new();
        let mut has_news = false;
        for ((key, value), total) in self.totals() {
            let is_in_all = total.count == self.records;
            let is_common = total.count >= FEWEST && total.count as f64 >= LEAST_SHARE * records;
            if !is_common || is_said(value) || keyed::is_in_header(key) {
                continue;
            }
            let is_place = is_address(value) || is_name(value);
            // The sample shows what all of their messages have, but nobody would expect that of a request's path.
            let is_in_sample = is_in_all && total.is_in_message && !(are_requests && value.starts_with('/'));
            let usual = routine.share(key, value);
            let excess = total.count as f64 - usual * records;
            let chance = DEVIATIONS * (records * usual * (1.0 - usual)).sqrt();
            let is_unusual =
                excess >= chance.max(LEAST_SHARE * records) && (is_place || total.is_in_message || routine.records > 0);
            // A sample that names one address of several would mislead.
            if (is_unusual && !is_in_sample) || (total.is_in_message && is_address(value)) {
                has_news |= !is_in_sample;
                let is_number = value.parse::<f64>().is_ok();
                let text = if key.is_empty() { value.to_owned() } else { format!("{key}={value}") };
                let is_low = total.is_low && !is_in_all;
                shown.push((!is_place, is_number, Reverse(total.count), with_count(&text, total.count, is_low)));
            }
        }
        // Beside a value that most of them have, the rest say little.
        let most = shown.iter().map(|(_, _, Reverse(count), _)| *count).max().unwrap_or(0);
        shown.retain(|(_, _, Reverse(count), _)| has_news && count * 3 >= most);
        shown.sort_unstable();
        shown.into_iter().take(MAX_SHOWN).map(|(.., text)| text).collect::<Vec<_>>().join(", ")
    }
}
