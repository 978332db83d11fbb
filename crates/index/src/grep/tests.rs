//! The index and file events change grep's speed and never its answer.

use std::fs;
use std::io::Write;
use std::path::Path;

use lazyctx_document::Window;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::Sizes;
use crate::testing::Rig;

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
    /// Makes the second a hard link to the first.
    Link(usize, usize),
    /// Moves away the folder that the last file is in, and starts another under its name.
    ReplaceFolder,
    /// Writes an ignore file that names this one.
    Ignore(usize),
    /// Causes more events than the system would queue.
    Flood,
    /// Removes the folder by which events are known to have come.
    LoseEvents,
    Index,
    Restart,
}

const FILES: [&str; 3] = ["a", "b", "c/d/e"];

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
        1 => (0..3usize, 0..3usize).prop_map(|(from, to)| Step::Link(from, to)),
        1 => Just(Step::ReplaceFolder),
        1 => (0..9usize).prop_map(Step::Ignore),
        1 => Just(Step::LoseEvents),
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
    let root = rig.root();
    let path = |file: &usize| root.join(FILES[*file]);
    fs::create_dir_all(root.join("c/d")).unwrap();
    let read = |file: &usize| fs::read_to_string(path(file)).unwrap_or_default();
    match step {
        Step::Append(file, text) => {
            fs::File::options().create(true).append(true).open(path(file)).unwrap().write_all(text.as_bytes()).unwrap()
        }
        Step::Rewrite(file, text) => fs::write(path(file), text).unwrap(),
        Step::Truncate(file, kept) => {
            let old = read(file);
            let kept = lazyctx_reply::text::head(&old, old.len() * kept / 100);
            fs::write(path(file), kept.trim_end_matches(|c: char| c.is_ascii() && !c.is_whitespace())).unwrap();
        }
        Step::Edit(file) => fs::write(path(file), read(file).replace("alpha", "omega")).unwrap(),
        Step::Rename(from, to) => drop(fs::rename(path(from), path(to))),
        Step::Delete(file) => drop(fs::remove_file(path(file))),
        Step::Link(from, to) => drop(fs::hard_link(path(from), path(to))),
        Step::ReplaceFolder => {
            let away = tempfile::tempdir_in(root.parent().unwrap()).unwrap().keep();
            fs::rename(root.join("c"), away.join("c")).unwrap();
        }
        Step::Ignore(file) => {
            fs::write(root.join(".ignore"), format!(".ignore\n{}\n", FILES.get(*file).unwrap_or(&""))).unwrap()
        }
        Step::Flood => {
            // The system joins equal events that follow each other, so two files take turns.
            let files = ["x", "y"].map(|name| fs::File::create(root.join(name)).unwrap());
            (0..17_000).for_each(|turn| files[turn % 2].set_len(0).unwrap());
        }
        Step::LoseEvents => drop(fs::remove_dir_all(root.with_file_name("events"))),
        Step::Index => rig.update().unwrap(),
        Step::Restart => rig.restart(),
    }
}

/// Shares no code with the product.
fn plain_scan(root: &Path, regex: &regex::Regex) -> Vec<(String, u64)> {
    let mut found = Vec::new();
    let ignored = fs::read_to_string(root.join(".ignore")).unwrap_or_default();
    for file in FILES.into_iter().filter(|file| !ignored.lines().any(|line| line == *file)) {
        let text = fs::read_to_string(root.join(file)).unwrap_or_default();
        for (number, line) in (1..).zip(text.split_terminator('\n')) {
            if regex.is_match(&line.replace("\x1b[1m", "").replace('\r', "").replace(SECRET, "[masked]")) {
                found.push((format!("root/{file}"), number));
            }
        }
    }
    found
}

#[test]
fn a_recheck_finds_a_write_that_gave_no_event() {
    let mut rig = Rig::new(Sizes::default());
    rig.watch();
    let (inside, outside) = (rig.root().join("a"), rig.root().with_file_name("outside"));
    fs::write(&inside, "old\n").unwrap();
    assert_eq!(rig.targets()[0].file.state.size, 4);
    fs::hard_link(&inside, &outside).unwrap();
    fs::write(&outside, "newer\n").unwrap();
    rig.tree.watched.as_ref().unwrap().recheck();
    assert_eq!(rig.targets()[0].file.state.size, 6);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(7), failure_persistence: None, max_shrink_iters: 100, ..ProptestConfig::default() })]

    #[test]
    fn indexed_grep_equals_a_plain_scan(steps in prop::collection::vec(step(), 10..45), patterns in prop::collection::vec(pattern(), 12), has_events: bool, flood_at in 0..60usize) {
        let mut rig = Rig::new(Sizes { block: 24, slice: 100, batch: 600 });
        if has_events {
            rig.watch();
        }
        let compiled: Vec<_> = patterns.iter().map(|typed| (Pattern::new(typed, false, false).unwrap(), regex::Regex::new(typed).unwrap())).collect();
        for (place, step) in steps.iter().enumerate() {
            if has_events && place == flood_at {
                apply(&Step::Flood, &mut rig);
            }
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

    #[test]
    fn indexed_grep_in_a_window_equals_a_plain_scan(
        appends in prop::collection::vec((prop::collection::vec(record(), 5..120), any::<bool>()), 1..6),
        windows in prop::collection::vec((0..500i64, 0..200i64, any::<bool>()), 6),
    ) {
        let mut rig = Rig::new(Sizes { block: 70, slice: 400, batch: 4000 });
        rig.watch();
        let pattern = Pattern::new("alpha", false, false).unwrap();
        let mut log = fs::File::create(rig.root().join("a.log")).unwrap();
        let mut lines: Vec<(i64, bool)> = Vec::new();
        for (records, is_indexed) in appends {
            for (step, has_trace, word) in records {
                let second = (lines.last().map_or(0, |(second, _)| *second) + step).max(0);
                let trace = if has_trace { "    at alpha\n" } else { "" };
                write!(log, "2026-03-09T{}Z ERROR {word}\n{trace}", clock(second)).unwrap();
                lines.push((second, word == "alpha"));
                lines.extend(has_trace.then_some((second, true)));
            }
            if is_indexed {
                rig.update().unwrap();
            }
            for (since, length, has_date) in &windows {
                let typed = |second| format!("{}{}", if *has_date { "2026-03-09 " } else { "" }, clock(second));
                let window = Window::new(Some(&typed(*since)), Some(&typed(since + length))).unwrap().unwrap();
                let mut targets = rig.targets();
                let file = &targets[0].file;
                let opened = rig.indexes.open(file, &rig.indexes.snapshot(&file.mount), &Deadline::default());
                let selection = opened.unwrap().unwrap().document.select(&window, &Deadline::default());
                targets[0].window = Some(selection.unwrap().unwrap().lines);
                let grep = Grep { pattern: &pattern, keep: usize::MAX, counts_all: true, counts_groups: false, is_raw: false, from: (0, 0) };
                let found = grep.run(&rig.indexes, &targets, &Deadline::default()).unwrap();
                let is_wanted = |(second, has_word): &(i64, bool)| *has_word && (*since..=since + length).contains(second);
                let expected: Vec<u64> = (1..).zip(&lines).filter(|(_, line)| is_wanted(line)).map(|(number, _)| number).collect();
                prop_assert_eq!(Vec::from_iter(found.hits.iter().map(|hit| hit.line)), expected);
            }
        }
    }
}

/// The seconds since the record before, which may be out of order; whether it has a trace; and its message.
fn record() -> impl Strategy<Value = (i64, bool, &'static str)> {
    let step = prop_oneof![20 => 0..4i64, 1 => -40..40i64];
    (step, prop::bool::weighted(0.2), prop::sample::select(vec!["alpha", "omega"]))
}

fn clock(second: i64) -> String {
    format!("{}:{:02}:{:02}", 10 + second / 3600, second / 60 % 60, second % 60)
}

#[cfg(target_os = "linux")]
#[test]
fn with_file_events_only_what_has_changed_is_looked_at_again() {
    let mut rig = Rig::new(Sizes::default());
    rig.watch();
    (0..3).for_each(|file| apply(&Step::Rewrite(file, "alpha".into()), &mut rig));
    let mut looked_at_after = |step: Step| {
        let before = rig.targets();
        apply(&step, &mut rig);
        let is_new = |target: &&Target| before.iter().all(|old| !std::ptr::eq(&*old.file, &*target.file));
        rig.targets().iter().filter(is_new).map(Target::path).collect::<Vec<_>>()
    };
    assert_eq!(looked_at_after(Step::Index), [""; 0]);
    assert_eq!(looked_at_after(Step::Append(1, "beta".into())), ["root/b"]);
    assert!(looked_at_after(Step::LoseEvents).contains(&"root/c/d/e".into()));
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
