//! Counts the commonest of many texts in bounded memory, by the Space-Saving algorithm.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

const MAX_TEXTS: usize = 24;

#[derive(Clone, Serialize, Deserialize)]
pub struct Counted {
    pub text: String,
    hash: u64,
    pub count: u64,
    /// How many more there may have been, at times when it was too rare to be kept.
    pub missed: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Commonest(Vec<Counted>);

impl Commonest {
    pub fn iter(&self) -> impl Iterator<Item = &Counted> {
        self.0.iter()
    }

    pub fn add(&mut self, text: &str, count: u64) {
        let hash = xxh3_64(text.as_bytes());
        if let Some(known) = self.0.iter_mut().find(|known| known.hash == hash) {
            known.count += count;
        } else if self.0.len() < MAX_TEXTS {
            self.0.push(Counted { text: text.to_owned(), hash, count, missed: 0 });
        } else if let Some(rarest) = self.0.iter_mut().min_by_key(|known| known.most()) {
            (rarest.hash, rarest.missed, rarest.count) = (hash, rarest.most(), count);
            text.clone_into(&mut rarest.text);
        }
    }

    pub fn append(&mut self, other: &Self) {
        let (own_floor, other_floor) = (self.floor(), other.floor());
        let own = self.0.len();
        for known in &mut self.0 {
            let same = other.iter().find(|theirs| theirs.hash == known.hash);
            known.count += same.map_or(0, |same| same.count);
            known.missed += same.map_or(other_floor, |same| same.missed);
        }
        for theirs in other.iter() {
            if self.0[..own].iter().all(|known| known.hash != theirs.hash) {
                self.0.push(Counted { missed: theirs.missed + own_floor, ..theirs.clone() });
            }
        }
        if self.0.len() > MAX_TEXTS {
            self.0.sort_by_cached_key(|known| std::cmp::Reverse(known.most()));
            self.0.truncate(MAX_TEXTS);
        }
    }

    /// How often a text that is not kept may have come.
    fn floor(&self) -> u64 {
        self.iter().map(Counted::most).min().filter(|_| self.0.len() == MAX_TEXTS).unwrap_or(0)
    }
}

impl Counted {
    fn most(&self) -> u64 {
        self.count + self.missed
    }
}

/// As in `db-2 ×89`. A `+` marks a count that may be low.
pub fn with_count(text: &str, count: u64, is_low: bool) -> String {
    format!("{text} ×{count}{}", if is_low { "+" } else { "" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_that_becomes_common_late_is_counted_among_others_that_come_once() {
        let part = |numbers: std::ops::Range<u64>| {
            let mut commonest = Commonest::default();
            for n in numbers {
                commonest.add(&if n >= 500 && n % 2 == 0 { "late".to_owned() } else { n.to_string() }, 1);
            }
            commonest
        };
        let mut joined = part(0..700);
        joined.append(&part(700..1000));
        for commonest in [part(0..1000), joined] {
            assert_eq!(commonest.iter().find(|known| known.text == "late").unwrap().count, 250);
        }
    }
}
