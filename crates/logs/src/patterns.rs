//! Groups records by template, in one pass and in bounded memory.
//!
//! Records are first grouped by shape. At the end, shapes that differ in one word are joined where
//! that word looks like a value, which is easier to tell once all of them have been seen.

use std::collections::hash_map::Entry;

use lazyctx_reply::text;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::shape::{VARIABLE, write_shape};
use super::{Level, Record, level};

/// Each level has room of its own, so that a flood of one never hides another.
const MAX_SHAPES: usize = 4000;
/// Past that, shapes are told apart by their length and first words alone. Past this, not at all.
const MAX_OUTLINES: usize = 1000;
const LONGEST_SHAPE: usize = 600;
/// This many different words at one position make it a value.
const VARIETY: usize = 4;

/// The records of one shape and level.
#[derive(Serialize, Deserialize)]
pub struct Group<T> {
    key: u64,
    shape: String,
    pub level: Level,
    /// That of requests that went wrong.
    pub status: Option<u16>,
    /// The records name no level, so it comes from their wording.
    pub is_level_guessed: bool,
    pub count: u64,
    pub occurrences: T,
}

impl<T> Group<T> {
    /// The words of its shape that a template takes for values.
    pub(crate) fn own_words(&self, template: &str) -> impl Iterator<Item = &str> {
        // A template may be the start of a shape.
        let words = self.shape.split(' ').take(template.split(' ').count());
        words.filter(move |word| !word.contains(VARIABLE) && template.split(' ').all(|shared| shared != *word))
    }
}

/// Groups with one template.
pub struct Pattern {
    pub template: String,
    pub count: u64,
    /// Indices into [`Miner::groups`].
    pub groups: Vec<usize>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Miner<T> {
    pub groups: Vec<Group<T>>,
    by_key: FxHashMap<u64, usize>,
    /// For shapes with no level, whether their values decide it.
    #[serde(skip)]
    varies: FxHashMap<u64, bool>,
    used: [usize; Level::ALL.len()],
    shape: String,
}

impl<T: Default> Miner<T> {
    /// Counts a record, and returns the index of its group.
    pub fn add(&mut self, record: &Record) -> usize {
        self.shape.clear();
        write_shape(text::head(&record.message, LONGEST_SHAPE), &mut self.shape);
        if let Some((_, cause)) = &record.cause {
            self.shape.push_str(" … ");
            write_shape(cause.trim_start_matches("Caused by: ").split(": ").next().unwrap_or(cause), &mut self.shape);
        }
        let seed = record.level.map_or(0, |level| level as u64 + 1) + 8 * u64::from(failed_status(record).unwrap_or(0));
        let mut key = xxh3_64_with_seed(self.shape.as_bytes(), seed);
        if record.level.is_none() {
            if self.varies.len() > MAX_SHAPES * Level::ALL.len() {
                self.varies.clear();
            }
            if *self.varies.entry(key).or_insert_with(|| level::depends_on_values(&self.shape)) {
                key = key.wrapping_add(Level::of_wording(&record.message) as u64);
            }
        }
        let index = self.by_key.get(&key).copied().unwrap_or_else(|| {
            let level = record.level.unwrap_or_else(|| Level::of_wording(&record.message));
            self.admit(key, level, record.level.is_none(), failed_status(record))
        });
        self.groups[index].count += 1;
        index
    }

    /// Finds or makes a group for `self.shape`, which is new.
    fn admit(&mut self, mut key: u64, level: Level, is_level_guessed: bool, status: Option<u16>) -> usize {
        let used = &mut self.used[level as usize];
        if *used >= MAX_SHAPES {
            let start = self.shape.split(' ').take(2).collect::<Vec<_>>().join(" ");
            key = xxh3_64(format!("{level} {} {start}", self.shape.split(' ').count()).as_bytes());
            if *used >= MAX_SHAPES + MAX_OUTLINES && !self.by_key.contains_key(&key) {
                key = level as u64;
                self.shape = VARIABLE.into();
            }
        }
        match self.by_key.entry(key) {
            Entry::Occupied(entry) => {
                let group = &mut self.groups[*entry.get()];
                let words = group.shape.split(' ').zip(self.shape.split(' '));
                group.shape = words.map(|(a, b)| if a == b { a } else { VARIABLE }).collect::<Vec<_>>().join(" ");
                *entry.get()
            }
            Entry::Vacant(entry) => {
                *used += 1;
                self.groups.push(Group {
                    key,
                    status,
                    shape: self.shape.clone(),
                    level,
                    is_level_guessed,
                    count: 0,
                    occurrences: T::default(),
                });
                *entry.insert(self.groups.len() - 1)
            }
        }
    }

    /// Takes over the groups of a later part of the log. `join` adds the second's occurrences to the first's.
    pub fn append(&mut self, later: Self, join: impl Fn(&mut T, T)) {
        for group in later.groups {
            let index = self.by_key.get(&group.key).copied().unwrap_or_else(|| {
                self.shape = group.shape;
                self.admit(group.key, group.level, group.is_level_guessed, group.status)
            });
            self.groups[index].count += group.count;
            join(&mut self.groups[index].occurrences, group.occurrences);
        }
    }

    /// The commonest first.
    pub fn patterns(&self) -> Vec<Pattern> {
        let mut templates: Vec<Vec<&str>> = self.groups.iter().map(|group| group.shape.split(' ').collect()).collect();
        for _ in 0..4 {
            if !generalise(&mut templates) {
                break;
            }
        }
        let mut patterns = FxHashMap::<String, Pattern>::default();
        for (index, mut words) in templates.into_iter().enumerate() {
            words.dedup_by(|a, b| *a == VARIABLE && *b == VARIABLE);
            let pattern = patterns.entry(words.join(" ")).or_insert_with_key(|template| Pattern {
                template: template.clone(),
                count: 0,
                groups: Vec::new(),
            });
            pattern.count += self.groups[index].count;
            pattern.groups.push(index);
        }
        let mut patterns: Vec<Pattern> = patterns.into_values().collect();
        patterns.sort_by_cached_key(|pattern| (std::cmp::Reverse(pattern.count), pattern.groups[0]));
        patterns
    }
}

fn failed_status(record: &Record) -> Option<u16> {
    record.status.filter(|status| Level::of_status(*status) < Level::Info)
}

/// Makes a value of each word that varies among templates that are otherwise the same. False if none did.
fn generalise(templates: &mut [Vec<&str>]) -> bool {
    let hash = |(at, word): (usize, &&str)| xxh3_64_with_seed(word.as_bytes(), at as u64);
    let mut sums: Vec<u64> =
        templates.iter().map(|words| words.iter().enumerate().map(hash).fold(0, u64::wrapping_add)).collect();
    let constants: Vec<usize> =
        templates.iter().map(|words| words.iter().filter(|word| is_wording(word)).count()).collect();
    let mut has_changed = false;
    for at in 0..templates.iter().map(Vec::len).max().unwrap_or(0) {
        let mut alike = FxHashMap::<u64, Vec<usize>>::default();
        for (index, words) in
            templates.iter().enumerate().filter(|(_, words)| at < words.len() && could_be_value(words, at))
        {
            if constants[index] - usize::from(is_wording(words[at]) && constants[index] > 0) >= 2 {
                alike.entry(sums[index].wrapping_sub(hash((at, &words[at])))).or_default().push(index);
            }
        }
        for (rest, members) in alike {
            let words: FxHashSet<&str> = members.iter().map(|index| templates[*index][at]).collect();
            let is_introduced = at > 0 && introduces_name(templates[members[0]][at - 1]);
            let has_value = words.iter().any(|word| word.contains(VARIABLE) && !is_wording(word));
            let needed = match at {
                0 => 2 * VARIETY,
                _ if is_introduced || has_value => 2,
                _ => VARIETY,
            };
            if words.len() >= needed {
                for index in members {
                    templates[index][at] = VARIABLE;
                    sums[index] = rest.wrapping_add(hash((at, &VARIABLE)));
                }
                has_changed = true;
            }
        }
    }
    has_changed
}

fn is_wording(word: &str) -> bool {
    word.contains(char::is_alphabetic)
}

fn introduces_name(word: &str) -> bool {
    let nouns = ["user", "username", "account", "host", "node", "file", "table", "queue", "topic", "pod", "container"];
    nouns.iter().any(|noun| word.trim_end_matches(':').eq_ignore_ascii_case(noun))
}

/// States, keys and the names of errors are what tells one event from another.
fn could_be_value(words: &[&str], at: usize) -> bool {
    let word = words[at];
    let letters = word.trim_matches(|c: char| !c.is_alphabetic());
    let is_upper_case = letters.len() >= 3 && letters.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
    let is_state = is_upper_case || (letters.len() >= 6 && (letters.ends_with("ed") || letters.ends_with("ing")));
    let is_failure = ["Error", "Exception", "error", "fail", "Fail", "timeout"].iter().any(|mark| word.contains(mark));
    let is_name = at > 0 && at + 1 < words.len() && introduces_name(words[at - 1]) && is_upper_case;
    (is_name || !is_state) && !is_failure && !word.contains('=') && word != "…"
}
