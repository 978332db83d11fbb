//! How serious a record is.

use std::fmt;
use std::sync::LazyLock;

use lazyctx_reply::text;
use regex::Regex;
use serde::{Deserialize, Serialize};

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
        static WORDS: LazyLock<[(Level, Regex); 3]> = LazyLock::new(|| {
            let fatal =
                r"\b(?:fatal|panic(?:ked)?|segfault|segmentation fault|out of memory|oom.kill|core dumped)\b|崩溃";
            let error = r"(?:error|exception)\b|\b(?:fail(?:ed|ure|s)?|refused|denied|cannot|can't|unable|abnormally)\b|exited with (?:code|status) [1-9]|失败|错误|异常";
            let warning = r"\b(?:warn(?:ing)?|timed out|deprecated|retrying|invalid|unreachable)\b|超时|警告";
            [(Level::Fatal, fatal), (Level::Error, error), (Level::Warning, warning)].map(|(level, words)| {
                (level, Regex::new(&format!("(?i){words}").replace(r"\b", r"(?-u:\b)")).expect("the pattern is valid"))
            })
        });
        WORDS
            .iter()
            .find(|(_, words)| words.find_iter(message).any(|found| reports_trouble(message, found)))
            .map_or(Self::Info, |(level, _)| *level)
    }
}

/// `error=nil`, `no error` and `0 failed` report that all is well.
fn reports_trouble(message: &str, found: regex::Match) -> bool {
    let before = text::head(message, found.start());
    let after = text::rest(message, found.end());
    let value = after.trim_start_matches(['=', ':', ' ', '"', '<']);
    let is_zero = value.strip_prefix('0').is_some_and(|rest| !rest.starts_with(char::is_alphanumeric));
    !matches!(before.split(' ').nth_back(1), Some("no" | "0"))
        && !is_zero
        && !["nil", "null", "none", "false"].iter().any(|word| value.starts_with(word))
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
