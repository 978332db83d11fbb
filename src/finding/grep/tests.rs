//! The index changes grep's speed and never its answer.

use std::fs;
use std::io::Write;
use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::finding::index::Sizes;
use crate::finding::index::testing::Rig;

const SECRET: &str = "ghp_0123456789abcdefghij0123456789";

#[derive(Debug, Clone)]
enum Step {
    Append(usize, String),
    Rewrite(usize, String),
    /// Keeps this many hundredths.
    Truncate(usize, usize),
    /// Changes letters in place, keeping the size.
    Edit(usize),
    Rename(usize, usize),
    Delete(usize),
    Index,
    Restart,
}

fn text() -> impl Strategy<Value = String> {
    let pieces = vec![
        "alpha",
        "ALPHA",
        "beta ",
        "timeout",
        "Ärger",
        "ärger",
        "\u{212a}elvin",
        "预算",
        "会议",
        "42",
        "\n",
        "\n",
        "\r\n",
        "\x1b[1m",
        " SECRET ",
    ];
    prop::collection::vec(prop::sample::select(pieces), 0..60)
        .prop_map(|pieces| pieces.concat().replace("SECRET", SECRET))
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        5 => (0..3usize, text()).prop_map(|(file, text)| Step::Append(file, text)),
        1 => (0..3usize, text()).prop_map(|(file, text)| Step::Rewrite(file, text)),
        1 => (0..3usize, 0..100usize).prop_map(|(file, kept)| Step::Truncate(file, kept)),
        1 => (0..3usize).prop_map(Step::Edit),
        1 => (0..3usize, 0..3usize).prop_map(|(from, to)| Step::Rename(from, to)),
        1 => (0..3usize).prop_map(Step::Delete),
        4 => Just(Step::Index),
        1 => Just(Step::Restart),
    ]
}

fn pattern() -> impl Strategy<Value = String> {
    let atoms = vec![
        "alpha",
        "omega",
        "beta ",
        "time",
        "out",
        "ärger",
        "kelvin",
        "预算",
        "会议",
        r"\d+",
        "[ab]",
        ".",
        r"\s*",
        "^",
        "$",
        r"\b",
        r"\[masked\]",
        "ghp_0123",
    ];
    prop::sample::select(atoms).prop_map(str::to_owned).prop_recursive(3, 8, 3, |inner| {
        prop_oneof![
            4 => prop::collection::vec(inner.clone(), 2..4).prop_map(|parts| parts.concat()),
            2 => (inner.clone(), inner.clone()).prop_map(|(a, b)| format!("({a}|{b})")),
            1 => (inner.clone(), prop::sample::select(vec!["?", "*", "+", "{2}"])).prop_map(|(a, times)| format!("(?:{a}){times}")),
            1 => inner.prop_map(|a| format!("(?i:{a})")),
        ]
    })
}

fn apply(step: &Step, rig: &mut Rig) {
    let path = |file: &usize| rig.root().join(file.to_string());
    let read = |file: &usize| fs::read_to_string(path(file)).unwrap_or_default();
    match step {
        Step::Append(file, text) => {
            fs::File::options().create(true).append(true).open(path(file)).unwrap().write_all(text.as_bytes()).unwrap()
        }
        Step::Rewrite(file, text) => fs::write(path(file), text).unwrap(),
        Step::Truncate(file, kept) => {
            let old = read(file);
            let kept = crate::base::text::head(&old, old.len() * kept / 100);
            fs::write(path(file), kept.trim_end_matches(|c: char| c.is_ascii() && !c.is_whitespace())).unwrap();
        }
        Step::Edit(file) => fs::write(path(file), read(file).replace("alpha", "omega")).unwrap(),
        Step::Rename(from, to) => drop(fs::rename(path(from), path(to))),
        Step::Delete(file) => drop(fs::remove_file(path(file))),
        Step::Index => rig.update().unwrap(),
        Step::Restart => rig.restart(),
    }
}

/// Shares no code with the product.
fn plain_scan(root: &Path, regex: &regex::Regex) -> Vec<(String, u64)> {
    let mut found = Vec::new();
    for file in 0..3 {
        let text = fs::read_to_string(root.join(file.to_string())).unwrap_or_default();
        for (number, line) in (1..).zip(text.split_terminator('\n')) {
            if regex.is_match(&line.replace("\x1b[1m", "").replace('\r', "").replace(SECRET, "[masked]")) {
                found.push((format!("root/{file}"), number));
            }
        }
    }
    found
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(7), failure_persistence: None, max_shrink_iters: 100, ..ProptestConfig::default() })]

    #[test]
    fn indexed_grep_equals_a_plain_scan(steps in prop::collection::vec(step(), 10..45), patterns in prop::collection::vec(pattern(), 12)) {
        let mut rig = Rig::new(Sizes { block: 24, slice: 100, batch: 600 });
        let compiled: Vec<_> = patterns.iter().map(|typed| (Pattern::new(typed, false, false).unwrap(), regex::Regex::new(typed).unwrap())).collect();
        for step in &steps {
            apply(step, &mut rig);
            let targets = rig.targets();
            for (pattern, regex) in &compiled {
                let grep = Grep { pattern, keep: usize::MAX, counts_all: true, counts_groups: false, is_raw: false, from: (0, 0) };
                let found = grep.run(&rig.indexes, &targets, &Deadline::default()).unwrap();
                let found: Vec<_> = found.hits.iter().map(|hit| (hit.address.0.clone(), hit.line)).collect();
                prop_assert_eq!(found, plain_scan(&rig.root(), regex), "{} after {:?}", regex, step);
            }
        }
    }
}

#[test]
fn a_file_that_vanishes_after_it_is_listed_is_noted() {
    let rig = Rig::new(Sizes::default());
    for name in &["a", "b"] {
        fs::write(rig.root().join(name), "needle\n").unwrap();
    }
    let targets = rig.targets();
    fs::remove_file(rig.root().join("a")).unwrap();
    let grep = Grep {
        pattern: &Pattern::new("needle", false, false).unwrap(),
        keep: 9,
        counts_all: true,
        counts_groups: false,
        is_raw: false,
        from: (0, 0),
    };
    let found = grep.run(&rig.indexes, &targets, &Deadline::default()).unwrap();
    assert_eq!(
        (found.counts, Skipped::note(&found.skipped).unwrap()),
        (vec![(1, 1)], "skipped root/a (no longer exists)".into())
    );
}
