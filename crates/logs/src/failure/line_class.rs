//! What a line of a build's output is, going by how tools and languages word things.

use std::sync::LazyLock;

use regex::bytes::{RegexSet, RegexSetBuilder};

use self::LineClass::*;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LineClass {
    /// A CI runner says that a step succeeded.
    StepPassed,
    /// A CI runner says that a step failed.
    StepFailed,
    /// The runner tidies up from here on.
    CleanUp,
    Command,
    /// A heading over failures.
    Banner,
    /// A heading over what only looks like failures, such as those that were expected.
    Aside,
    /// A tool's totals, with failures among them.
    Summary,
    /// It says that something failed, and not what or why.
    Echo,
    /// A test starts, and what it prints follows.
    Opening,
    /// A test passed, was skipped, or failed as expected.
    Passed,
    /// It names a failed test, whose report follows.
    Title,
    /// It names something that failed, in a list.
    Failed,
    /// A compiler's or a linter's error.
    Diagnostic,
    /// Any other error, or an exception.
    Error,
    /// The error before it was retried or passed over.
    Excuse,
    Warning,
    /// Part of a stack trace.
    Frame,
    /// It may be about a failure.
    Hint,
    /// It says nothing, even where it has the word "error".
    Filler,
    Plain,
}

/// The first rule that matches decides. Each has a sample.
const RULES: &[(LineClass, &str, &str)] = &[
    (StepPassed, r#"^The command ".*" exited with 0\.|^" exited with 0\."#, r#"The command "make" exited with 0."#),
    (
        StepFailed,
        r#"(?:^The command ".*|^[^"]*)" (?:failed and )?exited with [1-9]"#,
        r#"The command "make" exited with 2."#,
    ),
    (
        StepFailed,
        r"^##\[error\].*(?:exit code|exited with code|was canceled|has timed out)",
        "##[error]Process completed with exit code 1.",
    ),
    (
        StepFailed,
        r"^ERROR: (?:Job failed|script returned exit code)|^Exited with code (?:exit status )?[1-9]",
        "ERROR: Job failed: exit code 1",
    ),
    (
        StepFailed,
        r"^Build step '.*' marked build as failure|The command exited with status [1-9]|^Command exited with code [1-9]|Process exited with code [1-9]\d* \(Step",
        "Build step 'Execute shell' marked build as failure",
    ),
    (
        StepFailed,
        r"^No output has been received in the last|^The job exceeded the maximum|^Too long with no output",
        "Too long with no output (exceeded 10m0s)",
    ),
    (
        CleanUp,
        r"^Post job cleanup|^store build cache|^Running after.script|^Uploading artifacts for|^Cleaning up (?:orphan|project)",
        "Post job cleanup.",
    ),
    (Command, r"^##\[group\]Run |^\$ \S|^##\[section\]Starting: |^\[Pipeline\] (?:sh|bat)$", "$ make test"),
    (
        Aside,
        r"^=+ (?:RERUNS|XFAILURES|PASSES|warnings summary|rerun test summary info|slowest .*durations) =|^Pending:|^\[WARNING\] Flakes:|^There (?:was|were) \d+ (?:skipped|incomplete|risky)",
        "===== XFAILURES =====",
    ),
    (
        Banner,
        r"^(?:\[ERROR\])?\s*(?:Failures|Errors|Failed tests|Failing tests|Tests in error|Failed examples|failures|✖ failing tests):\s*$|^=+ (?:FAILURES|ERRORS|short test summary info) =|^There (?:was|were) \d+ (?:failure|error)|^(?:FAILURES|ERRORS)!|^Summary of all failing|(?:⎯)+ Failed (?:Tests|Suites)|^\[  FAILED  \] \d+ tests?,",
        "=== FAILURES ===",
    ),
    (
        Passed,
        r"\b(?:Failures: 0, Errors: 0|0 failures, 0 errors|Failed: +0\b)|^test result: ok|^\s*0 Error\(s\)|\b(?:tests?|examples?), 0 failures|^(?:#|ℹ) fail 0",
        "Tests run: 9, Failures: 0, Errors: 0",
    ),
    (
        Summary,
        r"^=* ?\d+ (?:failed|errors?)\b.* in \d|^\s*Tests:? +\d+ failed|^test result: FAILED|^(?:\[ERROR\] )?Tests(?: run)?: \d+, .*(?:Failures|Errors): \d+[^<]*$|^FAILED \((?:failures|errors)=|^Failed! +-|^\d+ (?:examples?|runs|tests|doctests|specs?)(?: completed)?, .*\b\d+ (?:failures?|failed)|^\s*\d+ (?:failing|FAILED TESTS?)$|^(?:#|ℹ) fail \d|\d+ tests failed out of|^\s*Executed \d+ tests?, with [1-9]",
        "== 2 failed, 9 passed in 0.2s ==",
    ),
    (
        Summary,
        r"^Found \d+ errors?\b|^✖ \d+ problems?|^(?:\d+ warnings? and )?\d+ errors?(?: generated\.)?$|^\s+\d+ Error\(s\)|^error: could not compile .* due to|inspected, [1-9]\d* offenses?",
        "Found 8 errors.",
    ),
    (
        Echo,
        r"^Done\. Your build exited|^Your build has been stopped|^Finished: (?:FAILURE|UNSTABLE)|\b(?:BUILD|Build) (?:FAILURE|FAILED)|^FAILURE: Build (?:failed|completed)|^Test Suites: \d+ failed|^FAIL$",
        "[INFO] BUILD FAILURE",
    ),
    (
        Echo,
        r"^g?make(?:\[\d+\])?: \*\*\* \[|recipe for target .* failed|^ninja: build stopped|^collect2: error|^clang\S*: error: linker command",
        "make[1]: *** [all] Error 2",
    ),
    (
        Echo,
        r"^error: (?:[Cc]ould not compile|aborting due to|test failed, to rerun|build failed$)|^Test Run Failed|<<< (?:FAILURE|ERROR)! -+ in |There are test failures",
        "error: could not compile `shop`",
    ),
    (
        Echo,
        r"^error Command failed with|^ERROR: .* exited with \d|^npm (?:ERR!|error) (?:code ELIFECYCLE|errno|Exit status|Test failed|Failed at)",
        "npm ERR! code ELIFECYCLE",
    ),
    (
        Filler,
        r"^npm (?:ERR!|error)(?:\s*$| (?:This is probably not|A complete log|\s+\S*_logs|Make sure you|If you do|not with npm|Tell the author|You can get|There is likely|Or if that|Please include))",
        "npm ERR! A complete log of this run can be found in:",
    ),
    (
        Filler,
        r"^\[ERROR\]\s*(?:$|-> \[Help|To see the full stack|Re-run Maven|For more information about|\[Help \d|After correcting|Please refer to)",
        "[ERROR] Re-run Maven using the -X switch",
    ),
    (
        Filler,
        r"^> Run with --|^Run with --(?:stack|info|scan)|^[*>] Get more help|^\* Try:|^For more information about (?:this|an) error|^note: run with `RUST_BACKTRACE|^Some errors have detailed|^info Visit http",
        "* Try:",
    ),
    (
        Passed,
        r"[ ,(]0 (?:failed|failures|errors)(?:[,.)]? (?:of|\d+ (?:skipped|ignored|passed))|[.)]?$)|no (?:offenses|issues|problems) (?:detected|found)",
        "TEST COMPLETE, 12 ok, 0 failed of 12",
    ),
    (Filler, r"^[A-Z][a-z]+ing \S+ \(\d+/\d+\)$|^Done in [\d.]+s|^yarn \w+ v\d", "Linting 'List.swift' (41/48)"),
    (Opening, r"^=== (?:RUN|CONT|NAME) |^\[ RUN +\] ", "=== RUN   TestCart"),
    (
        Passed,
        r"^\s*(?:✓|✔|√|ok\s|PASS\b|--- (?:PASS|SKIP)|\[\s+OK\s+\]|\[\+\] |Passed |\? +\S+\s+\[no test)|^\s*not ok .*# (?:TODO|SKIP)",
        "  ✓ throws an Error: when empty",
    ),
    (
        Passed,
        r"\.\.\. ?(?:ok|OK|ignored|skipped|expected failure)\b|\b(?:PASSED|SKIPPED|XFAIL|RERUN)\b|\bPassed +\d|' passed \(",
        "test error::shows ... ok",
    ),
    (
        Filler,
        r"^\s*(?:\[INFO\] )?(?:Compiling|Checking|Downloading|Downloaded|Fetching|Installing|Unpacking|Collecting|Selecting|Setting up|Preparing to|Using|Requirement already|Get:\d+|Progress|Receiving|Resolving) ",
        "   Compiling thiserror v2.0.1",
    ),
    (
        Filler,
        r"^\[ *\d+(?:%|/\d+)\] (?:Building|Built|Linking|Compiling)|^\s*(?:CC|CXX|LD|AR|GEN)\s+\S+$|^\[command\]|Entering directory|Leaving directory|\.\.\. ?(?:yes|no|done)\b|\b(?:UP-TO-DATE|NO-SOURCE|FROM-CACHE)\b",
        "[ 12%] Building C object error.o",
    ),
    (
        Filler,
        r"^(?:\[INFO\])?(?:[-=_.*~^|#\s]|⎯|─|━)*(?:\[\d+/\d+\]⎯)?$|^\s*\d+ ?\|$|^=== PAUSE|^\s*(?:# Subtest|duration_ms|failureType): ",
        "-------",
    ),
    (Filler, r"^\W?\d\S*(?: \S+)? +\W?(?:INFO|DEBUG|TRACE)\b", "2026-03-09 14:05:07 INFO Retrying after error"),
    (
        Excuse,
        r"(?i)\b(?:retrying|will retry|trying again|falling back)\b|\((?:ignored|non-fatal)\)|[,;.] (?:continuing|ignoring|skipping)\b[^:]*$",
        "Download failed, retrying in 5 s",
    ),
    (
        Warning,
        r"(?i)^\W*(?:npm )?warn(?:ing)?\b|: warning[: ]|\w+Warning: |^##\[warning\]|^\s*\d+:\d+\s+warning |^\W*deprecat|\[deprecation\]",
        "src/a.c:3:1: warning: unused error",
    ),
    (
        Title,
        r"^_+ [^_ ].* _+$|^---- .* stdout ----|^\s*--- FAIL: |^\s*not ok\b|^\s*● [^C]|^\s*● C(?:[^o]|o[^n]|on[^s])|^(?:FAIL|ERROR): [\w.]+(?: \(.*)?$|^ FAIL  \S+ (?:>|\[)|<<< (?:FAILURE|ERROR)|^\s*Failed \S.* \[[<\d]",
        "____ test_cart ____",
    ),
    (
        Title,
        r"^\s{0,4}\d{1,3}\) \S|^\s*(?:✗|✘|✖|✕|×|❌|\[-\]) |^\S.* > .* FAILED$|^\s*#?\s*Failed test|^(?:Failure|Error):$|\S \[FAIL\]$",
        "  1) Cart adds an item",
    ),
    (
        Failed,
        r"^\s*FAIL(?:ED|URE)?\b[:! \t]+\S|\[\s*FAIL(?:ED)?\s*\]|\bFAILED(?: +\[ *\d+%\]| \*+)?$|\.\.\. (?:FAIL|ERROR)$|^rspec \S+ # |^ERROR \S+\.py\b|^\[ERROR\]   \w+\.\w+\S*:\d+ ",
        "FAILED test_cart.py::test_total - assert 1 == 2",
    ),
    (
        Diagnostic,
        r"\S+(?::\d+|\(\d+[,\d]*\)):? (?:- )?(?:fatal )?error(?: \w+\d+)?[: ]|^error(?:\[\w+\]):|^\s*\d+:\d+\s+(?:error|✖)|^\S+\.\w+:\d+:\d+: (?:[^n ]|n[^o])|^[A-Z]{1,4}\d{3,4} \S|^\[ERROR\] \S+:\[\d+,\d+\]|^e: \S|undefined reference to|multiple definition of",
        "src/a.c:3:1: error: expected ';'",
    ),
    (
        Error,
        r"(?i)^\W*(?:fatal )?error(?: \w+\d+)?:|: (?:fatal )?error(?: \w+\d+)?[: ]|^fatal:|^\[(?:error|fatal)\]|^##\[error\]|^::error[ :]",
        "configure: error: no C compiler",
    ),
    (
        Error,
        r"^Undefined symbols|^CMake Error|^E: |^ERROR\b|^npm (?:ERR!|error) |\*\*\* .*Stop\.|^-- \[E\d+\]|^diff --git |^Diff in |^[Ww]ould reformat",
        "E: Unable to locate package",
    ),
    (
        Error,
        r"^\s*Traceback \(most|^\s*[\w.:$\\]*(?:Error|Exception)(?: \[\w+\])?(?::|$| : )|^Exception in thread|^Caused by:|^\s*\*\* \(\w|^Unhandled exception|^E {3}",
        "ValueError: no such cart",
    ),
    (
        Error,
        r"\bpanicked at|^panic: |Segmentation fault|core dumped|Sanitizer: |Assertion .*failed|(?:Fatal|Parse) error|Out of memory|segfault at |\bBUG: |^Killed\b|\baborted!",
        "thread 'main' panicked at src/a.rs:3:1:",
    ),
    (
        Error,
        r": command not found|: Permission denied|Failed asserting|^Found errors in|\bfailed (?:(?:on|at) line|with exit)|^\* What went wrong|^\s*-+ (?:Failure|Error):|^\W*(?:Failure|Error) (?:\[|in )|Action.:.fail",
        "sh: 1: cargo: command not found",
    ),
    (
        Frame,
        r#"^\s+(?:at |from |File "|\d+: +(?:0x|\S+::)|\.\.\. \d+ more|❯ \S+|# \S+:\d+)|^\s*#\d+ |^\s*\S+:\d+(?::in |$| \+0x)|^\s+\S+(?: \S+)? \(\S+:\d+:\d+\)$|^goroutine \d+ "#,
        "    at Cart.add (cart.js:3:1)",
    ),
    (
        Hint,
        r"(?i)(?:^|[^\w/.=-])(?:errors?|fail(?:ed|ures?|s|ing)?|fatal|exception|cannot|can't|could ?not|couldn't|unable|denied|refused|timed out|not found|no such|undefined|unexpected|expected|invalid|missing|unknown|exceeded|abort\w*)(?:[^\w/.=-]|\.?$|\. )|错误|失败|异常",
        "could not reach the mirror",
    ),
];

impl LineClass {
    pub fn of(line: &str) -> Self {
        static SET: LazyLock<RegexSet> = LazyLock::new(|| {
            let patterns = RULES.iter().map(|(_, pattern, _)| pattern);
            RegexSetBuilder::new(patterns)
                .unicode(false)
                .dfa_size_limit(32 << 20)
                .build()
                .expect("the patterns are valid")
        });
        SET.matches(line.as_bytes()).iter().next().map_or(Plain, |rule| RULES[rule].0)
    }

    pub fn is_failure(self) -> bool {
        matches!(self, Title | Failed | Diagnostic | Error | Summary | Echo | StepFailed)
    }

    pub fn is_idle(self) -> bool {
        matches!(self, Filler | Passed | Opening)
    }

    /// Whether it is the runner's own line, which no report goes on past.
    pub fn ends_reports(self) -> bool {
        matches!(
            self,
            StepPassed
                | StepFailed
                | CleanUp
                | Command
                | Banner
                | Aside
                | Summary
                | Echo
                | Opening
                | Passed
                | Title
                | Failed
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rule_decides_its_sample() {
        for (class, _, sample) in RULES {
            assert_eq!(LineClass::of(sample), *class, "{sample}");
        }
    }

    #[test]
    fn names_with_error_in_them_are_plain() {
        for line in ["gcc -Werror -c src/error.c", "copying lib/errors/base.py", "error_count=0", "libgpg-error.so"] {
            assert_eq!(LineClass::of(line), LineClass::Plain, "{line}");
        }
    }
}
