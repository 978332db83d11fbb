//! When a calendar's entries repeat. One that changes a single time of a series, or all from some time on, has that series' id.

use lazyctx_document::time::{DAY, Days, Moment, Series};
use rustc_hash::FxHashMap;

use super::{Entry, Property, standard_name};

/// An event should have one rule, and a few have two.
const MAX_RULES: usize = 8;

/// What entries with one id say of each other.
#[derive(Default)]
pub struct Relatives<'a> {
    with_rules: FxHashMap<&'a str, &'a Entry<'a>>,
    /// The times of a series that other entries take the place of.
    moved: FxHashMap<&'a str, Vec<&'a Property<'a>>>,
}

impl<'a> Relatives<'a> {
    pub fn among(entries: &'a [Entry<'a>]) -> Self {
        let mut relatives = Self::default();
        for (id, entry) in entries.iter().filter_map(|entry| Some((id_of(entry)?, entry))) {
            relatives.with_rules.extend(entry.all("RRULE").next().map(|_| (id, entry)));
            relatives.moved.entry(id).or_default().extend(entry.all("RECURRENCE-ID"));
        }
        relatives
    }

    /// One for each rule. Empty if the entry does not repeat.
    pub fn series_of(&mut self, entry: &'a Entry<'a>) -> Vec<Series> {
        let onward = entry.all("RECURRENCE-ID").find(|replaced| replaced.parameter("RANGE").is_some());
        let ruling = onward.and_then(|_| self.with_rules.get(id_of(entry)?).copied()).unwrap_or(entry);
        let mut rules: Vec<Option<&Property>> = ruling.all("RRULE").take(MAX_RULES).map(Some).collect();
        if rules.is_empty() && entry.all("RDATE").next().is_some() {
            rules.push(None);
        }
        let id = id_of(entry).filter(|_| onward.is_none() && !rules.is_empty());
        let moved = id.and_then(|id| self.moved.remove(id)).unwrap_or_default();
        let Some(start) = onward.or_else(|| entry.all("DTSTART").chain(entry.all("DUE")).next()) else {
            return Vec::new();
        };
        rules.into_iter().filter_map(|rule| series(entry, start, rule, &moved)).collect()
    }
}

fn id_of<'a>(entry: &Entry<'a>) -> Option<&'a str> {
    entry.all("UID").next().map(|id| id.value)
}

/// A rule counts the days of the zone that its `start` is written in.
fn series<'a>(
    entry: &Entry<'a>,
    start: &Property<'a>,
    rule: Option<&Property<'a>>,
    moved: &[&Property<'a>],
) -> Option<Series> {
    let (start, zone) = start.time(start.value, None)?;
    // A time, and whether it could be put into that zone.
    let own_time = |property: &Property<'a>, value: &str| -> Option<(Moment, bool)> {
        let (time, its_zone) = property.time(value, Some(zone))?;
        Some((time, its_zone == zone || !time.has_clock()))
    };
    let last_day = rule.and_then(|rule| {
        let mut parts = rule.value.split(';').filter_map(|part| part.split_once('='));
        let (until, is_own) = own_time(rule, parts.find(|(name, _)| name.eq_ignore_ascii_case("UNTIL"))?.1)?;
        // A day too many is better than one too few.
        let last_second = until.seconds() + until.length - 1 + if is_own { 0 } else { DAY };
        Some((last_second - start.second).div_euclid(DAY))
    });
    let cancelled = entry.all("EXDATE").chain(moved.iter().copied()).flat_map(|property| {
        let times = property.value.split(',').filter_map(|value| own_time(property, value));
        times.filter(|(_, is_own)| *is_own).filter_map(|(time, _)| Some(time.days()?.first))
    });
    let home = entry.zone();
    let extra = entry.all("RDATE").flat_map(|property| {
        let starts = property.value.split(',').filter_map(|period| period.split('/').next());
        starts.filter_map(|start| Some(property.time(start, home)?.0))
    });
    Some(Series {
        first: entry.extent()?,
        zone: standard_name(entry.start()?.1).to_owned(),
        days: Days { first: start.days()?.first, last: last_day.unwrap_or(i64::MAX) },
        rule: rule.map(|rule| rule.value.to_owned()).unwrap_or_default(),
        cancelled: cancelled.collect(),
        extra: extra.collect(),
    })
}
