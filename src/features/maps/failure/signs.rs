//! What a line of a build's output is, going by how tools and languages word things.

use std::sync::LazyLock;

use regex::bytes::{RegexSet, RegexSetBuilder};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sign {
    /// A CI runner says that a step succeeded.
    StepPassed,
    /// A CI runner says that a step failed.
    StepFailed,
    /// The runner tidies up from here on.
    CleanUp,
    Command,
    /// It says that something failed, and not why.
    Echo,
    /// It says nothing, even where it has the word "error".
    Filler,
    /// It opens or carries the explanation of a failure.
    Cause,
    /// Part of a stack trace.
    Frame,
    Warning,
    /// It may be about a failure.
    Hint,
    Plain,
}

/// The first rule that matches decides. Each has a sample.
const RULES: &[(Sign, &str, &str)] = &[
    (
        Sign::StepPassed,
        r#"^The command ".*" exited with 0\.|^" exited with 0\."#,
        r#"The command "make" exited with 0."#,
    ),
    (
        Sign::StepFailed,
        r#"(?:^The command ".*|^[^"]*)" (?:failed and )?exited with [1-9]"#,
        r#"The command "make" exited with 2."#,
    ),
    (
        Sign::StepFailed,
        r"^##\[error\].*(?:exit code|exited with code|was canceled|has timed out)",
        "##[error]Process completed with exit code 1.",
    ),
    (
        Sign::StepFailed,
        r"^ERROR: (?:Job failed|script returned exit code)|^Exited with code (?:exit status )?[1-9]",
        "ERROR: Job failed: exit code 1",
    ),
    (
        Sign::StepFailed,
        r"^Build step '.*' marked build as failure|The command exited with status [1-9]|^Command exited with code [1-9]",
        "Build step 'Execute shell' marked build as failure",
    ),
    (
        Sign::StepFailed,
        r"^No output has been received in the last|^The job exceeded the maximum|^Too long with no output",
        "Too long with no output (exceeded 10m0s)",
    ),
    (
        Sign::CleanUp,
        r"^Post job cleanup|^store build cache|^Running after.script|^Uploading artifacts for|^Cleaning up (?:orphan|project)",
        "Post job cleanup.",
    ),
    (Sign::Command, r"^##\[group\]Run |^\$ \S|^##\[section\]Starting: |^\[Pipeline\] (?:sh|bat)$", "$ make test"),
    (
        Sign::Echo,
        r"^Done\. Your build exited|^Your build has been stopped|^Finished: (?:FAILURE|UNSTABLE)|\bBUILD (?:FAILURE|FAILED)",
        "[INFO] BUILD FAILURE",
    ),
    (
        Sign::Echo,
        r"^g?make(?:\[\d+\])?: \*\*\* \[|recipe for target .* failed|^ninja: build stopped|^collect2: error",
        "make[1]: *** [all] Error 2",
    ),
    (
        Sign::Echo,
        r"^error: (?:could not compile|aborting due to|test failed, to rerun)|^test result: FAILED|^Test Run Failed|^Failed! ",
        "error: could not compile `shop`",
    ),
    (
        Sign::Echo,
        r"^error Command failed with|^ERROR: .* exited with \d|^npm (?:ERR!|error) (?:code ELIFECYCLE|errno|Exit status|Test failed|Failed at)",
        "npm ERR! code ELIFECYCLE",
    ),
    (
        Sign::Filler,
        r"^npm (?:ERR!|error)(?:\s*$| (?:This is probably not|A complete log|\s+\S*_logs|Make sure you|If you do|not with npm|Tell the author|You can get|There is likely|Or if that|Please include))",
        "npm ERR! A complete log of this run can be found in:",
    ),
    (
        Sign::Filler,
        r"^\[ERROR\]\s*(?:$|-> \[Help|To see the full stack|Re-run Maven|For more information about|\[Help \d|After correcting|Please refer to)",
        "[ERROR] Re-run Maven using the -X switch",
    ),
    (
        Sign::Filler,
        r"^> Run with --|^Run with --(?:stack|info|scan)|^[*>] Get more help|^\* Try:|^For more information about (?:this|an) error",
        "* Try:",
    ),
    (
        Sign::Filler,
        r"^\s*(?:✓|✔|√|ok\s|PASS\b|--- (?:PASS|SKIP)|=== (?:RUN|PAUSE|CONT)|\[\s+OK\s+\]|\[ RUN\s+\]|\[\+\] |Passed |# Subtest: |\[INFO\][ -]*$|\? +\S+\s+\[no test)",
        "  ✓ throws an Error: when empty",
    ),
    (
        Sign::Filler,
        r"\.\.\. ?(?:ok|OK|ignored|skipped|yes|no|done)\b|\b(?:PASSED|SKIPPED|UP-TO-DATE|NO-SOURCE|FROM-CACHE)\b|\bPassed +\d|' passed \(",
        "test error::shows ... ok",
    ),
    (
        Sign::Filler,
        r"^\s*(?:\[INFO\] )?(?:Compiling|Checking|Downloading|Downloaded|Fetching|Installing|Unpacking|Collecting|Selecting|Setting up|Preparing to|Using|Requirement already|Get:\d+|Progress|Receiving|Resolving) ",
        "   Compiling thiserror v2.0.1",
    ),
    (
        Sign::Filler,
        r"^\[ *\d+(?:%|/\d+)\] (?:Building|Built|Linking|Compiling)|^\s*(?:CC|CXX|LD|AR|GEN)\s+\S+$|^[.\s]*$|^\[command\]|Entering directory|Leaving directory",
        "[ 12%] Building C object error.o",
    ),
    (
        Sign::Filler,
        r"\b(?:Failures: 0, Errors: 0|0 failures, 0 errors|Failed: +0\b)|^test result: ok|^\s*0 Error\(s\)",
        "Tests run: 9, Failures: 0, Errors: 0",
    ),
    (Sign::Filler, r"^\W?\d\S*(?: \S+)? +\W?(?:INFO|DEBUG|TRACE)\b", "2026-03-09 14:05:07 INFO Retrying after error"),
    (
        Sign::Warning,
        r"(?i)^\W*(?:npm )?warn(?:ing)?\b|: warning[: ]|\w+Warning: |^##\[warning\]|\bdeprecat",
        "src/a.c:3:1: warning: unused error",
    ),
    (
        Sign::Cause,
        r"(?i)^\W*(?:fatal )?error(?:\[\w+\]| \w+\d+)?:|: (?:fatal )?error(?: \w+\d+)?[: ]|^fatal:|^\[(?:error|fatal)\]|^##\[error\]",
        "src/a.c:3:1: error: expected ';'",
    ),
    (
        Sign::Cause,
        r"undefined reference to|^Undefined symbols|^CMake Error|^e: \S|^E: |^ERROR\b|^npm (?:ERR!|error) |\*\*\* .*Stop\.|^-- \[E\d+\]",
        "a.o: undefined reference to `main'",
    ),
    (
        Sign::Cause,
        r"^\s*\d+:\d+\s+(?:error|✖)|^\S+\.\w+:\d+:\d+: (?:[A-Z]+\d+ |[CEFW]: |undefined|cannot)|^diff --git |^Diff in |^would reformat",
        "  3:8  error  'a' is never used",
    ),
    (
        Sign::Cause,
        r"^Traceback \(most|^\s*[\w.:$]*(?:Error|Exception)(?: \[\w+\])?(?::|$)|^Exception in thread|^Caused by:|^\s*\*\* \(\w",
        "ValueError: no such cart",
    ),
    (
        Sign::Cause,
        r"\bpanicked at|^panic: |Segmentation fault|core dumped|Sanitizer: |Assertion .*failed|(?:Fatal|Parse) error|Out of memory|segfault at |\bBUG: |^Killed\b|\baborted!",
        "thread 'main' panicked at src/a.rs:3:1:",
    ),
    (
        Sign::Cause,
        r"^\s*(?:--- )?FAIL(?:ED|URE)?\b[:! ]+\S|\[\s*FAIL(?:ED)?\s*\]|\bFAILED$|^\s*not ok\b|^\s*(?:✗|✘|✖|✕|×|❌|●|\[-\]) ",
        "--- FAIL: TestCart (0.00s)",
    ),
    (
        Sign::Cause,
        r"^_{3,} .* _{3,}$|^E {3}|^---- .* stdout ----|^\s*(?:Failures?|Errors?|Failed tests|Failing tests|Tests in error|Failed examples|failures):|^=+ (?:FAILURES|ERRORS) =",
        "____ test_cart ____",
    ),
    (
        Sign::Cause,
        r"^\s{0,4}\d{1,3}\) \S|^\s*\d+ failing|^There (?:was|were) \d+ (?:failure|error)|^\* What went wrong|^\s*#?\s*Failed test|<<< (?:FAILURE|ERROR)|^\s*-+ (?:Failure|Error):|^\W*(?:Failure|Error) (?:\[|in )",
        "  1) Cart adds an item",
    ),
    (
        Sign::Cause,
        r": command not found|: Permission denied|Failed asserting|Failure/Error|^Found errors in|^\s*Failed \S+ \[|^\s*Error Message:|Action.:.fail|\bfailed (?:on|at) line",
        "sh: 1: cargo: command not found",
    ),
    (
        Sign::Frame,
        r#"^\s+(?:at |from |File "|\d+: +(?:0x|\S+::)|#\d+ |\.\.\. \d+ more)|^\s+\S+:\d+(?::in |: )"#,
        "    at Cart.add (cart.js:3:1)",
    ),
    (
        Sign::Hint,
        r"(?i)(?:^|[^\w/.=-])(?:errors?|fail(?:ed|ures?|s|ing)?|fatal|exception|cannot|can't|could ?not|couldn't|unable|denied|refused|timed out|not found|no such|undefined|unexpected|expected|invalid|missing|unknown|exceeded|abort\w*)(?:[^\w/.=-]|\.?$|\. )|错误|失败|异常",
        "could not reach the mirror",
    ),
];

impl Sign {
    pub fn of(line: &str) -> Self {
        static SET: LazyLock<RegexSet> = LazyLock::new(|| {
            let patterns = RULES.iter().map(|(_, pattern, _)| pattern);
            RegexSetBuilder::new(patterns)
                .unicode(false)
                .dfa_size_limit(32 << 20)
                .build()
                .expect("the patterns are valid")
        });
        SET.matches(line.as_bytes()).iter().next().map_or(Self::Plain, |rule| RULES[rule].0)
    }

    pub fn is_failure(self) -> bool {
        matches!(self, Self::Cause | Self::Echo | Self::StepFailed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rule_decides_its_sample() {
        for (sign, _, sample) in RULES {
            assert_eq!(Sign::of(sample), *sign, "{sample}");
        }
    }

    #[test]
    fn names_with_error_in_them_are_no_signs() {
        for line in ["gcc -Werror -c src/error.c", "copying lib/errors/base.py", "error_count=0", "libgpg-error.so"] {
            assert_eq!(Sign::of(line), Sign::Plain, "{line}");
        }
    }
}
