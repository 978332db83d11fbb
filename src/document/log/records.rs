//! Joins a log's lines into records: a line with a header, and the stack trace under it.

use std::io;
use std::ops::ControlFlow;

use super::header::is_in_trace;
use super::{Entry, Layout, Level};
use crate::deadline::Deadline;
use crate::document::Document;
use crate::document::time::Moment;
use crate::text;
use crate::tree::Lines;

/// Only this much of a message is looked at.
const LONGEST_MESSAGE: usize = 1000;
/// Lines that start a record of their own, though they have no header.
const CRASHES: [&str; 8] = [
    "panic: ",
    "fatal error: ",
    "Exception in thread ",
    "Unhandled exception",
    "Segmentation fault",
    "terminate called ",
    "Fatal Python error",
    "Uncaught ",
];
const TRACEBACK: &str = "Traceback (most recent call last)";

#[derive(Debug, Clone)]
pub struct Record {
    pub lines: Lines,
    /// Its own, or that of the record before it.
    pub time: Option<Moment>,
    pub level: Option<Level>,
    pub service: String,
    /// As it stands in the first line, with `…` between two fields.
    pub message: String,
    /// The line of its stack trace that names the root cause.
    pub cause: Option<(u64, String)>,
}

impl Record {
    fn start(&mut self, number: u64, entry: &Entry) {
        (self.lines, self.time, self.level) = (Lines::new(number, number), entry.time.or(self.time), entry.level);
        self.cause = None;
        text::head(entry.service, 100).clone_into(&mut self.service);
        self.message.clear();
        let mut parts = [entry.message.trim_ascii(), entry.detail];
        // In the order of the line, so that the whole is a true quote.
        parts.sort_by_key(|part| (part.is_empty(), part.as_ptr()));
        for part in parts.into_iter().filter(|part| !part.is_empty()) {
            let gap = if self.message.is_empty() || self.message.ends_with('…') { "" } else { " … " };
            self.message.extend([gap, &text::shorten(part, LONGEST_MESSAGE)]);
        }
    }

    fn extend(&mut self, number: u64, line: &str) {
        self.lines.last = number;
        // Java names the root cause last, and Python first.
        if names_exception(line) && (self.cause.is_none() || line.starts_with("Caused by")) {
            self.cause = Some((number, text::shorten(line, LONGEST_MESSAGE).into_owned()));
        }
    }
}

fn names_exception(line: &str) -> bool {
    let name = line.trim_start_matches("Caused by: ").split([':', ' ']).next().unwrap_or_default();
    line.starts_with("Caused by: ")
        || ["Error", "Exception", "Interrupt", "Timeout", "Exist"].iter().any(|end| name.ends_with(end))
}

/// Gives `visit` each record in some stretches of lines. If time runs out, it returns the first line not read.
pub fn each_record(
    document: &Document,
    layout: &Layout,
    stretches: &[Lines],
    deadline: &Deadline,
    mut visit: impl FnMut(&Record),
) -> io::Result<Option<u64>> {
    let mut record = Record {
        lines: Lines::ALL,
        time: None,
        level: None,
        service: String::new(),
        message: String::new(),
        cause: None,
    };
    let mut stopped_at = None;
    for lines in stretches {
        let mut is_open = false;
        document.each_line(*lines, |number, line| {
            if number.is_multiple_of(1 << 14) && deadline.has_passed() {
                stopped_at = Some(number);
                return ControlFlow::Break(());
            }
            let mut entry = layout.read(line);
            // `panic:` reads as a level, but the message says little without it.
            if line.starts_with(CRASHES[0]) {
                entry.message = line;
            }
            let body = entry.message;
            let is_crash = CRASHES.iter().any(|start| body.starts_with(start))
                || (body.starts_with("thread '") && body.contains("panicked"));
            // A traceback under an error explains it. Anywhere else, nothing caught the exception.
            let is_uncaught =
                body.starts_with(TRACEBACK) && (!is_open || record.level.is_none_or(|level| level > Level::Warning));
            let starts = match entry {
                Entry { level: Some(_), .. } => true,
                _ if is_crash || is_uncaught => true,
                // A runtime stamps every line, those of a trace too.
                Entry { time: Some(_), .. } => {
                    let is_indented =
                        line.strip_suffix(body).is_some_and(|header| header.ends_with('\t') || header.ends_with("   "));
                    let is_trace = is_indented
                        || is_in_trace(body)
                        || body.starts_with("\\t")
                        || body.starts_with(TRACEBACK)
                        || names_exception(body);
                    !is_trace || record.level.is_none_or(|level| level > Level::Warning)
                }
                _ => {
                    let awaits_cause = record.message.starts_with(TRACEBACK) && record.cause.is_none();
                    !(layout.has_headers || is_in_trace(body) || body.starts_with(TRACEBACK) || awaits_cause)
                }
            };
            if is_open && !starts {
                record.extend(number, body);
                return ControlFlow::Continue(());
            }
            if std::mem::replace(&mut is_open, true) {
                visit(&record);
            }
            entry.level = entry.level.or(is_crash.then_some(Level::Fatal)).or(is_uncaught.then_some(Level::Error));
            record.start(number, &entry);
            ControlFlow::Continue(())
        })?;
        if is_open {
            visit(&record);
        }
        if stopped_at.is_some() {
            break;
        }
    }
    Ok(stopped_at)
}
