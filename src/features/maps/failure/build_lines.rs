//! Reads a build's output once, and keeps the lines that could matter, in bounded memory.

use std::collections::VecDeque;
use std::io;
use std::ops::ControlFlow;

use rustc_hash::{FxHashMap, FxHashSet};

use super::signs::Sign;
use crate::base::deadline::Deadline;
use crate::base::text;
use crate::material::document::Document;
use crate::material::document::log::{runner, shape_hash};
use crate::material::tree::Lines;

/// The last lines are all kept. Of those before, this many are, from around failures and odd lines.
const TAIL: usize = 20_000;
const EARLIER: usize = 20_000;
/// How many lines are kept on each side of a failure.
const MARGIN: usize = 60;
const MOST_SHAPES: usize = 200_000;
/// A longer line is cut after this many letters and digits.
const LONGEST_QUOTE: usize = 240;

pub struct Line {
    pub number: u64,
    /// The last line before it that is not blank.
    pub follows: u64,
    pub text: String,
    pub sign: Sign,
    pub shape: u64,
}

#[derive(Default)]
pub struct BuildLines {
    /// In order, with no blank ones.
    pub lines: Vec<Line>,
    counts: FxHashMap<u64, u32>,
    /// What time did not allow to be read.
    pub unread: Option<Lines>,
}

impl BuildLines {
    pub fn of(document: &Document, lines: Lines, deadline: &Deadline) -> io::Result<Self> {
        let mut build = Self::default();
        let mut tail = VecDeque::<(Line, bool)>::new();
        let mut follows = lines.first - 1;
        let mut margin_left = 0;
        let mut add = |number: u64, line: &str| {
            let line = runner::plain(line).trim_end();
            if line.is_empty() {
                return;
            }
            let sign = Sign::of(text::head(line, 1000));
            let shape = shape_hash(line);
            // The source that a compiler quotes under a warning is part of the warning.
            let is_under_warning =
                follows + 1 == number && tail.back().is_some_and(|(before, _)| before.sign == Sign::Warning);
            let is_excerpt =
                line.starts_with(' ') || line.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with(" |");
            let sign = if is_under_warning && is_excerpt && matches!(sign, Sign::Plain | Sign::Hint) {
                Sign::Warning
            } else {
                sign
            };
            let count = build.count(shape);
            if count <= 3 && sign.is_failure() {
                for (_, is_wanted) in tail.iter_mut().rev().take(MARGIN) {
                    *is_wanted = true;
                }
                margin_left = MARGIN;
            }
            // Odd lines may take half the room, so that a failure after them still has some.
            let is_wanted = margin_left > 0 || (count == 1 && build.lines.len() < EARLIER / 2);
            margin_left = margin_left.saturating_sub(1);
            tail.push_back((Line { number, follows, text: cut(line), sign, shape }, is_wanted));
            follows = number;
            if tail.len() > TAIL
                && let Some((line, true)) = tail.pop_front()
                && build.lines.len() < EARLIER
            {
                build.lines.push(line);
            }
        };
        let end = lines.last.saturating_sub(TAIL as u64);
        let mut unread = None;
        document.each_line(lines, |number, line| {
            if number < end && number.is_multiple_of(1 << 14) && deadline.has_passed() {
                unread = Some(Lines::new(number, end));
                return ControlFlow::Break(());
            }
            add(number, line);
            ControlFlow::Continue(())
        })?;
        // The end is read whatever the time, since most failures are there.
        if unread.is_some() {
            document.each_line(Lines::new(end + 1, lines.last), |number, line| {
                add(number, line);
                ControlFlow::Continue(())
            })?;
        }
        build.unread = unread;
        build.lines.extend(tail.into_iter().map(|(line, _)| line));
        Ok(build)
    }

    fn count(&mut self, shape: u64) -> u32 {
        if self.counts.len() >= MOST_SHAPES && !self.counts.contains_key(&shape) {
            return 2;
        }
        let count = self.counts.entry(shape).or_default();
        *count = count.saturating_add(1);
        *count
    }

    /// How many lines of the output have this one's shape.
    pub fn alike(&self, line: &Line) -> u32 {
        self.counts.get(&line.shape).copied().unwrap_or(1)
    }

    pub fn shapes(self) -> FxHashSet<u64> {
        self.counts.into_keys().collect()
    }
}

fn cut(line: &str) -> String {
    if line.len() <= LONGEST_QUOTE {
        return line.to_owned();
    }
    let start = text::head(line, 4 * LONGEST_QUOTE);
    let end =
        start.char_indices().filter(|(_, c)| c.is_alphanumeric()).nth(LONGEST_QUOTE).map_or(start.len(), |(at, _)| at);
    if end + 40 >= line.len() { line.to_owned() } else { format!("{}…", text::head(line, end)) }
}
