//! Digests of builds and test runs.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn real_builds_show_their_cause_however_much_surrounds_it() {
    let causes = [
        ("cargo", &["error[E0502]: cannot borrow `items`", "immutable borrow later used here"][..]),
        ("pytest", &["def test_total_with_discount():", "E       assert 100 == 90"]),
        ("npm", &["not ok 31 - total applies the discount", "100 !== 90"]),
        ("gcc", &["‘struct cart’ has no member named ‘totl’", "return c->totl;"]),
        ("maven", &["CartTest.appliesDiscount", "expected:<90> but was:<100>"]),
    ];
    let sandbox = Sandbox::new();
    let noise = |verb: &str| (0..3000).map(|n| format!("{verb} error-pages/{n}.html\n")).collect::<String>();
    let mut server = sandbox.serve();
    for (tool, wanted) in causes {
        let output = std::fs::read_to_string(fixture(&format!("builds/{tool}.log"))).unwrap();
        let log = noise("copied") + &output + &noise("removed");
        sandbox.write("docs/build.log", &log);
        let digest = server.call("browse", json!({"path": "docs/build.log", "max_tokens": 700}));
        assert!(wanted.iter().all(|text| digest.contains(text)) && tokens(&digest) <= 770, "{tool}: {digest}");
        let lines: Vec<&str> = log.lines().collect();
        assert!(
            quotes(&digest)
                .iter()
                .all(|(_, number, text)| lines[*number as usize - 1].contains(text.trim_end_matches('…')))
        );
    }
}

#[test]
fn a_runner_says_which_step_failed() {
    let sandbox = Sandbox::new();
    let chatter = |name: &str| {
        (0..300).map(|n| format!("{name} {}\n", log_id(n).replace(char::is_numeric, "x"))).collect::<String>()
    };
    let log = format!(
        "##[group]Run ./probe\nerror: no GPU, using the CPU\n{}##[group]Run ./check-docs\nREADME.md is 3 words too long\n\
         ##[error]Process completed with exit code 1.\nPost job cleanup.\nfatal: not a git repository\n{}",
        chatter("probing"),
        chatter("tidying")
    );
    sandbox.write(
        "docs/ci.txt",
        log.lines().map(|line| format!("2026-03-09T14:00:00.1234567Z {line}\n")).collect::<String>(),
    );
    let digest = sandbox.serve().call("browse", json!({"path": "docs/ci.txt", "max_tokens": 100}));
    assert!(digest.contains("303: ##[group]Run ./check-docs\n304: README.md is 3 words too long\n305: "), "{digest}");
    assert!(!digest.contains("not a git"), "{digest}");
}

#[test]
fn a_failure_far_from_the_end_is_found_and_silence_is_not_success() {
    let sandbox = Sandbox::new();
    let progress = |lines: std::ops::Range<u64>| lines.map(|n| format!("step {n} of 60000\n")).collect::<String>();
    sandbox.write(
        "docs/long.log",
        progress(0..100) + "src/a.c:3:1: error: expected ';'\n    3 | }\n" + &progress(100..60_000),
    );
    sandbox.write("docs/quiet.log", progress(0..5000));
    let mut server = sandbox.serve();
    let digest = server.call("browse", json!({"path": "docs/long.log"}));
    assert!(
        digest.contains("101: src/a.c:3:1: error: expected ';'\n102:     3 | }") && tokens(&digest) < 100,
        "{digest}"
    );
    assert!(server.call("browse", json!({"path": "docs/quiet.log"})).contains("no proof of success"));
}

/// Lines that all differ and say nothing, so that an output is too long to be shown whole.
fn downloads() -> String {
    (0..400).map(|n| format!("Downloading part-{}\n", log_id(n))).collect()
}

fn digest_of(output: &str) -> String {
    let sandbox = Sandbox::new();
    sandbox.write("build.log", downloads() + output);
    sandbox.run(&["browse", "build.log"]).stdout
}

#[test]
fn each_tools_causes_are_listed_once_with_their_counts_and_places() {
    let read = |name: &str| std::fs::read_to_string(fixture(&format!("builds/causes/{name}"))).unwrap();
    let expected: Value = serde_json::from_str(&read("expected.json")).unwrap();
    for (name, run) in expected.as_object().unwrap() {
        let digest = digest_of(&read(name));
        let blocks: Vec<&str> = digest.split("\n[").skip(1).collect();
        let causes = run["causes"].as_array().unwrap();
        assert_eq!(blocks.len(), causes.len(), "{name}: {digest}");
        for cause in causes {
            let count = format!(" ×{}\n", cause["count"]);
            let wanted = [cause["message"].as_str().unwrap(), cause["place"].as_str().unwrap_or_default(), &count];
            assert!(
                blocks.iter().any(|block| wanted.iter().all(|text| block.contains(text))),
                "{name} {cause}: {digest}"
            );
        }
        assert!(run["summary"].as_str().is_none_or(|summary| digest.contains(summary)), "{name}: {digest}");
        assert!(tokens(&digest) < 900, "{name}: {digest}");
    }
}

#[test]
fn the_first_failure_leads_however_many_follow() {
    let follows = |n| format!("src/part{n}.c:9:2: error: unknown type name 'parcel'\n");
    let digest = digest_of(&format!(
        "src/a.c:1:10: fatal error: parcel.h: No such file\n{}",
        (0..900).map(follows).collect::<String>()
    ));
    assert!(texts(&digest).iter().find(|text| text.contains("error")).unwrap().contains("parcel.h"), "{digest}");
    assert!(digest.contains("[402-1301] error ×900\n") && tokens(&digest) < 150, "{digest}");
}

#[test]
fn causes_that_do_not_fit_are_counted() {
    let name = |n| log_id(n).replace(char::is_numeric, "x");
    let digest = digest_of(
        &(0..90).map(|n| format!("src/a.c:{n}:2: error: no member named '{}'\n", name(n))).collect::<String>(),
    );
    let shown = texts(&digest).iter().filter(|text| text.contains("no member")).count();
    assert!(digest.contains(&format!("note: {} more causes in lines ", 90 - shown)), "{digest}");
}

#[test]
fn what_was_retried_expected_or_in_a_passing_step_is_no_cause() {
    let harmless = [
        "error: the mirror hung up\nRetrying in 5 s\n",
        "=== RUN   TestOffline\nerror: the mirror hung up\n--- PASS: TestOffline (0.00s)\n",
        "$ ./probe\nerror: the mirror hung up\nThe command \"./probe\" exited with 0.\n",
    ];
    for before in harmless {
        let output = format!(
            "{before}{}$ make\nerror: no rule for parcel.o\nThe command \"make\" exited with 2.\n",
            downloads()
        );
        let digest = digest_of(&output);
        assert!(digest.contains("no rule for parcel.o") && !digest.contains("hung up"), "{digest}");
    }
}

#[test]
fn an_error_that_outlasts_its_retries_is_the_cause() {
    let attempt = "shop.csproj : error NU1101: Unable to find package Parcel\nRestore failed, retrying...\n";
    let digest = digest_of(&format!("{}Restoring failed with exit code 1\n", attempt.repeat(3)));
    assert!(digest.contains("error ×3\n401: shop.csproj : error NU1101"), "{digest}");
}

#[test]
fn red_marks_a_cause_that_has_no_telling_word() {
    let chatter: String =
        (0..200).map(|n| format!("{} was weighed\n", log_id(n).replace(char::is_numeric, "x"))).collect();
    let output = |start: &str| format!("{chatter}{start}three parcels are too heavy\x1b[0m\n{chatter}");
    for red in ["\x1b[31m", "\x1b[1;91m", "\x1b[38;5;196m"] {
        assert!(digest_of(&output(red)).contains("601: three parcels are too heavy\n"), "{red:?}");
    }
    assert!(!digest_of(&output("\x1b[32m")).contains("too heavy"));
}

#[cfg(unix)]
#[test]
fn a_run_that_passed_gets_its_last_lines_and_its_path() {
    let sandbox = Sandbox::new();
    let timed: String = (0..500).map(|n| format!("[14:00:{:02}] packed parcel {n}\n", n % 60)).collect();
    for output in [downloads(), timed] {
        sandbox.write("out.txt", output + "All parcels are packed\n");
        let digest = sandbox.run(&["run", "--digest", "--", "cat", "out.txt"]).stdout;
        assert!(heading(&digest).starts_with("terminals/") && tokens(&digest) < 150, "{digest}");
        assert_eq!(texts(&digest).last().unwrap(), "All parcels are packed");
    }
}

#[test]
fn asking_a_log_why_it_failed_gives_its_digest() {
    let sandbox = Sandbox::new();
    sandbox.write("build.log", format!("Build language: c\n{}src/a.c:3:1: error: expected ';'\n", downloads()));
    let digest = sandbox.run(&["browse", "build.log"]).stdout;
    for question in ["Why did the build fail?", "构建为什么失败了？"] {
        assert_eq!(quotes(&sandbox.run(&["search", question, "build.log"]).stdout), quotes(&digest));
    }
    assert!(
        sandbox
            .run(&["search", "which language did the failed build use", "build.log"])
            .stdout
            .contains("1: Build language")
    );
}

/// A run of 200 files that pass, and then a failure for each of `crops`, with a diff in which one line of many differs.
fn harvest_run(crops: &[&str]) -> String {
    let passes: String = (0..200).map(|n| format!(" ✓ src/field{n}.test.ts (3 tests) {n}ms\n")).collect();
    let same: String = (b'a'..b'n').map(|key| format!("    \"{}\": 0,\n", char::from(key))).collect();
    let failure = |(n, crop): (usize, &&str)| {
        format!(
            " FAIL  src/{crop}.test.ts > weighs {crop}\nAssertionError: expected {{ …(14) }} to deeply equal {{ …(14) }}\n\n\
             - Expected\n+ Received\n\n  {{\n{same}-   \"kilos\": 51{n},\n+   \"kilos\": 62{n},\n  }}\n\n ❯ src/{crop}.test.ts:8:3\n\n"
        )
    };
    let failures: String = crops.iter().enumerate().map(failure).collect();
    format!("{passes}\n{failures}      Tests  {} failed | 600 passed\n", crops.len())
}

fn browse(log: &str) -> String {
    let sandbox = Sandbox::new();
    sandbox.write("job.log", log);
    sandbox.run(&["browse", "job.log"]).stdout
}

#[test]
fn each_failed_test_has_its_name_its_place_and_the_lines_that_differ() {
    let crops = ["oats", "rye", "barley", "maize", "flax", "hops"];
    let digest = browse(&harvest_run(&crops));
    for (n, crop) in crops.iter().enumerate() {
        for wanted in [format!("weighs {crop}"), format!("{crop}.test.ts:8:3"), format!("51{n},"), format!("62{n},")] {
            assert!(digest.contains(&wanted), "{wanted}: {digest}");
        }
    }
}

#[test]
fn a_run_reads_the_same_inside_any_runner() {
    let run = harvest_run(&["oats"]);
    let alone = texts(&browse(&run));
    assert!(alone.iter().any(|line| line.contains("620")), "{alone:?}");
    for prefix in ["apps/farm test: ", "farm:test: ", "#14 2.50 ", "farm-1  | ", "[2026-03-09T14:05:07.000Z] "] {
        let digest = browse(&run.lines().map(|line| format!("{prefix}{line}\n")).collect::<String>());
        assert_eq!(texts(&digest), alone, "{prefix}");
    }
}

#[test]
fn jobs_that_print_in_turns_are_read_one_by_one() {
    let run = harvest_run(&["oats"]);
    let mixed = run.lines().enumerate().map(|(n, line)| format!("farm:test: {line}\nshop:build:   packed chunk {n}\n"));
    let digest = browse(&mixed.collect::<String>());
    let wanted = ["failure ×1 · farm:test\n", "weighs oats", "510", "620", "oats.test.ts:8:3"];
    assert!(wanted.iter().all(|text| digest.contains(text)), "{digest}");
}

#[test]
fn events_in_json_are_read_as_the_lines_that_they_hold() {
    let mut log = String::new();
    for n in 0..150 {
        let said = if n == 40 { vec!["    silo_test.go:12: 3 sacks are missing".to_owned()] } else { Vec::new() };
        let verdict = format!("--- {}: TestSilo{n} (0.00s)", if n == 40 { "FAIL" } else { "PASS" });
        for line in [vec![format!("=== RUN   TestSilo{n}")], said, vec![verdict]].concat() {
            log += &format!("{}\n", json!({"Time": "2026-03-09T14:05:07Z", "Action": "output", "Output": line + "\n"}));
        }
    }
    let digest = browse(&log);
    assert!(digest.contains(":     silo_test.go:12: 3 sacks are missing\n") && tokens(&digest) < 300, "{digest}");
    let sandbox = Sandbox::new();
    sandbox.write("run.json", log.replace("\"Action\"", "\"Package\":\"farm\",\"Action\""));
    assert!(sandbox.run(&["browse", "run.json"]).stdout.contains("3 sacks are missing"));
}

#[test]
fn what_a_test_printed_before_its_verdict_is_part_of_the_cause() {
    let passes: String = (0..300).map(|n| format!("ok  \tfarm.test/field{n}\t0.{n}s\n")).collect();
    let race = "WARNING: DATA RACE\nRead at 0x00c0 by goroutine 4:\n  farm.test/silo.Level()\n      /farm/silo/level.go:18 +0x1c\n\n\
                Previous write at 0x00c0 by goroutine 5:\n  farm.test/silo.Fill()\n      /farm/silo/fill.go:33 +0x2d\n\
                --- FAIL: TestFill (0.01s)\n    testing.go:1400: race detected during execution of test\nFAIL\n";
    let digest = browse(&format!("{passes}{race}{passes}"));
    assert!(["TestFill", "level.go:18", "fill.go:33"].iter().all(|text| digest.contains(text)), "{digest}");
}

#[test]
fn a_test_that_passed_in_another_package_under_the_same_name_is_no_cause() {
    let run = |said: &str, verdict: &str| {
        format!("=== RUN   TestAll\n    all_test.go:9: {said}\n--- {verdict}: TestAll (0.00s)\n")
    };
    let digest = digest_of(&(run("the gate is stuck", "FAIL") + &downloads() + &run("all gates open", "PASS")));
    assert!(digest.matches("] failure ×").count() == 1 && digest.contains("×1\n401: "), "{digest}");
}

#[test]
fn tests_that_one_import_breaks_are_one_cause_with_its_exception() {
    let report = |n| {
        format!(
            "ERROR: tests.test_{n} (unittest.loader._FailedTest)\nImportError: Failed to import test module: tests.test_{n}\n\
             Traceback (most recent call last):\n  File \"tests/test_{n}.py\", line 1, in <module>\n    import farm\n  \
             File \"farm/__init__.py\", line 7, in <module>\n    seed()\nNameError: name 'seed' is not defined\n\n"
        )
    };
    let digest = digest_of(&(0..12).map(report).collect::<String>());
    assert!(["failure ×12\n", "'seed' is not defined", "line 7"].iter().all(|text| digest.contains(text)), "{digest}");
}

#[test]
fn a_long_line_of_a_build_keeps_its_end() {
    let digest = digest_of(&format!("error: {}the lock file is stale\n", "while resolving a dependency: ".repeat(60)));
    assert!(digest.contains("… ") && digest.contains("the lock file is stale\n") && tokens(&digest) < 250, "{digest}");
}
