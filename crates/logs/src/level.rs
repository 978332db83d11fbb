//! How serious a record is.

use std::fmt;
use std::sync::LazyLock;

use lazyctx_reply::text;
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::VARIABLE;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Level {
    Fatal,
    Error,
    Warning,
    Info,
    Debug,
}

impl Level {
    pub const ALL: [Self; 5] = [Self::Fatal, Self::Error, Self::Warning, Self::Info, Self::Debug];

    pub fn name(self) -> &'static str {
        match self {
            Self::Fatal => "fatal",
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Info => "info",
            Self::Debug => "debug",
        }
    }

    /// A level's name, in any case.
    pub fn named(word: &str) -> Option<Self> {
        let mut lower = [0; 13];
        let lower = lower.get_mut(..word.len())?;
        lower.copy_from_slice(word.as_bytes());
        lower.make_ascii_lowercase();
        Some(match std::str::from_utf8(lower).ok()? {
            "fatal" | "ftl" | "fata" | "crit" | "critical" | "panic" | "dpanic" | "emerg" | "emergency" | "alert"
            | "致命" => Self::Fatal,
            "error" | "err" | "erro" | "eror" | "severe" | "fail" | "failure" | "错误" | "錯誤" | "严重" => {
                Self::Error
            }
            "warn" | "warning" | "wrn" | "警告" => Self::Warning,
            "info" | "inf" | "information" | "informational" | "notice" | "log" | "note" | "信息" => Self::Info,
            "debug" | "dbg" | "dbug" | "debu" | "trace" | "trc" | "verbose" | "vrb" | "fine" | "finer" | "finest"
            | "调试" => Self::Debug,
            _ => return None,
        })
    }

    /// The single letter of glog, logcat and MongoDB.
    pub(crate) fn lettered(letter: &str) -> Option<Self> {
        Some(match letter {
            "F" => Self::Fatal,
            "E" => Self::Error,
            "W" => Self::Warning,
            "I" => Self::Info,
            "D" | "V" => Self::Debug,
            _ => return None,
        })
    }

    /// The priorities of syslog, which journald and GELF share.
    pub(crate) fn of_priority(number: u32) -> Option<Self> {
        Some(match number {
            0..=2 => Self::Fatal,
            3 => Self::Error,
            4 => Self::Warning,
            5 | 6 => Self::Info,
            7 => Self::Debug,
            _ => return None,
        })
    }

    /// The numbers of bunyan and pino.
    pub(crate) fn of_bunyan(number: u32) -> Option<Self> {
        Some(match number {
            60 => Self::Fatal,
            50 => Self::Error,
            40 => Self::Warning,
            30 => Self::Info,
            10 | 20 => Self::Debug,
            _ => return None,
        })
    }

    pub(crate) fn of_status(status: u16) -> Self {
        match status {
            ..400 => Self::Info,
            400..500 => Self::Warning,
            500.. => Self::Error,
        }
    }

    /// What the wording of a message suggests, for logs that have no levels.
    pub(crate) fn of_wording(message: &str) -> Self {
        TROUBLE
            .iter()
            .find(|(_, words)| words.find_iter(message).any(|found| reports_trouble(message, found)))
            .map_or(Self::Info, |(level, _)| *level)
    }
}

static TROUBLE: LazyLock<[(Level, Regex); 3]> = LazyLock::new(|| {
    let fatal = r"\b(?:fatal|panic(?:ked)?|segfault|segmentation fault|out of memory|oom.kill|core dumped)\b|崩溃";
    let error = r"(?:error|exception|fail(?:ed|ure)?)_?count\b|(?:error|exception)s?\b|\b(?:fail(?:ed|ures?|s)?|refused|denied|cannot|can't|unable|abnormally)\b|exited with (?:code|status) [1-9]|(?:失败|错误|异常)(?:次数|数量|数)?";
    let warning =
        r"\b(?:warn(?:ing)?|timed out|deprecated|retrying|invalid|unreachable)\b|(?:超时|警告)(?:次数|数量|数)?";
    [(Level::Fatal, fatal), (Level::Error, error), (Level::Warning, warning)].map(|(level, words)| {
        (level, Regex::new(&format!("(?i){words}").replace(r"\b", r"(?-u:\b)")).expect("the pattern is valid"))
    })
});

/// Whether messages of this shape may differ in level by their values, as `failed=0` and `failed=3` do.
pub(crate) fn depends_on_values(shape: &str) -> bool {
    let is_by_value = |found: regex::Match| {
        value_after(shape, found).starts_with(VARIABLE)
            || text::head(shape, found.start()).split_whitespace().rev().take(2).any(|word| word.contains(VARIABLE))
    };
    shape.contains("exited with") || TROUBLE.iter().any(|(_, words)| words.find_iter(shape).any(is_by_value))
}

fn value_after<'a>(message: &'a str, found: regex::Match) -> &'a str {
    text::rest(message, found.end()).trim_start_matches(['=', ':', '：', ' ', '"', '\'', '\\'])
}

/// A field's value that says that there was none.
pub(crate) fn is_nothing(value: &str) -> bool {
    ["0", "nil", "null", "none", "false", "-", "无"].iter().any(|nothing| value.eq_ignore_ascii_case(nothing))
}

/// `error=nil`, `"failed": []`, `no error` and `0 failed` report that all is well.
fn reports_trouble(message: &str, found: regex::Match) -> bool {
    let (before, after) = (text::head(message, found.start()), text::rest(message, found.end()));
    let value = value_after(message, found).trim_start_matches('<');
    let word = value.split(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or_default();
    let is_field = after.trim_start_matches(['"', '\'', '\\', ' ']).starts_with([':', '=', '：']);
    let is_empty = is_field
        && (["[]", "{}", ",", "}"].iter().any(|empty| value.starts_with(empty))
            || value.split([' ', ',', '，', '"']).next().is_some_and(is_nothing));
    let lower = found.as_str().to_ascii_lowercase();
    // These are also mere subjects, as in "checking for errors", and the names of limits.
    let is_plural = ["errors", "exceptions", "failures", "count"].iter().any(|end| lower.ends_with(end));
    // In `0 errors: 15 files`, the second number counts something else.
    let things = text::rest(value, word.len()).strip_prefix(' ').and_then(|rest| rest.split([' ', ',', '.']).next());
    let counts_other = is_plural && word != "0" && things.is_some_and(|things| things.ends_with('s'));
    let is_key = after.starts_with('=')
        || before.ends_with(['"', '\''])
        || (is_field && word.parse::<u64>().is_ok() && !counts_other);
    let is_noun = is_plural || ["error", "exception", "failure"].contains(&&*lower);
    let count = if is_key { None } else { count_before(before, !is_noun) };
    if is_plural {
        let is_limit = before.trim_end_matches(['_', '-', '.', ' ']).ends_with("max");
        return !is_limit && count.or_else(|| word.parse().ok()).is_some_and(|count| count > 0);
    }
    !(count == Some(0) || is_empty || is_nothing(word))
}

/// The number that a text ends with, as in `3 `, `no ` or `无`, and before a verb as in `done: 0 rows `.
fn count_before(before: &str, is_verb: bool) -> Option<u64> {
    let before = text::rest(before, before.len().saturating_sub(80));
    if ["无", "没有", "未发现", "未见"].iter().any(|none| before.ends_with(none)) {
        return Some(0);
    }
    let number = |word: &str| if matches!(word, "no" | "No" | "without") { Some(0) } else { word.parse().ok() };
    let counted = before.trim_end().strip_suffix(['个', '条', '次']);
    let clause = counted.unwrap_or(before).rsplit([',', ':', ';', '，', '：']).next()?;
    match clause.split(' ').collect::<Vec<_>>()[..] {
        _ if counted.is_some() => number(clause.trim_end().rsplit(|c: char| !c.is_ascii_digit()).next()?),
        [count, things, _] | ["", count, things, _] if is_verb && things.ends_with('s') => number(count),
        [.., count, start_of_word] if start_of_word.is_ascii() => number(count),
        _ => None,
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_beside_a_word_for_trouble_counts_only_if_it_is_that_words() {
        for well in
            ["0 errors: 15 files", "max_errors=5", "batch 7 errors: 0 rows", "0 connections refused", "error = nil"]
        {
            assert_eq!(Level::of_wording(well), Level::Info, "{well}");
        }
        for ill in [
            "passed: 0 failed: 12 in 3s",
            "worker 0 errors: 15",
            "0 bytes error reading",
            "errors: 15 files",
            "Errors = 3",
            "RX errors 15",
        ] {
            assert_eq!(Level::of_wording(ill), Level::Error, "{ill}");
        }
    }
}
