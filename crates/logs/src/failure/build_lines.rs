//! Reads a build's output once, and keeps the lines that could matter, in bounded memory.

use std::collections::VecDeque;
use std::io;
use std::ops::{ControlFlow, Range};

use lazyctx_document::Document;
use lazyctx_reply::{Deadline, Lines, text};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::xxh3_64;

use super::line_class::LineClass;
use super::wrapping::{self, Inner, Prefixes};
use crate::shape_hash;

/// The last lines are all kept. Of those before, this many are, from around failures and odd lines.
const TAIL: usize = 20_000;
const EARLIER: usize = 20_000;
/// How many lines are kept on each side of a failure.
const MARGIN: usize = 60;
/// From this many lines that are alike, they are a list or a progress report.
const MANY: u32 = 30;
/// How Travis starts the line with a command's status.
pub const STATUS: &str = "The command \"";
const MAX_SHAPES: usize = 200_000;
/// A longer line is quoted by this many of its first letters and digits, and this many of its last bytes.
const QUOTED_START: usize = 200;
const QUOTED_END: usize = 100;

pub struct Line {
    pub number: u64,
    /// The last line before it from the same source that is not blank.
    follows: u64,
    pub is_after_blank: bool,
    /// The package, container or step that printed it, where a runner says.
    pub source: String,
    pub text: String,
    /// How the file has it, where that is escaped.
    escaped: Option<String>,
    pub class: LineClass,
    pub shape: u64,
    pub is_red: bool,
}

impl Line {
    /// What depends on other lines is filled in later.
    fn new(number: u64, Inner { source, quote, text }: Inner) -> Self {
        let line = text.trim_end();
        Self {
            number,
            follows: 0,
            is_after_blank: false,
            source: source.trim_end_matches([':', '|', ' ']).to_owned(),
            text: cut(line),
            escaped: (quote != text).then(|| cut(quote)),
            class: LineClass::of(text::head(line, 1000)),
            shape: shape_hash(line),
            is_red: false,
        }
    }

    pub fn quote(&self) -> &str {
        self.escaped.as_deref().unwrap_or(&self.text)
    }

    pub fn indent(&self) -> usize {
        self.text.len() - self.text.trim_start().len()
    }

    /// About what it costs to read, which is how distances are counted.
    pub fn tokens(&self) -> f32 {
        4.0 + self.text.trim_start().len() as f32 / 3.5
    }
}

/// Lines that wait to be examined together, on all cores.
#[derive(Default)]
struct Pending {
    text: String,
    /// Each one's number, and where it is in the text.
    lines: Vec<(u64, Range<usize>)>,
    prefixes: Prefixes,
    /// The batch before, which is taken while this one is examined.
    examined: Vec<Line>,
}

impl Pending {
    fn push(&mut self, number: u64, line: &str, take: impl FnMut(Line) + Send) {
        self.lines.push((number, self.text.len()..self.text.len() + line.len()));
        self.text.push_str(line);
        if self.text.len() + self.lines.len() > 1 << 20 {
            self.advance(take);
        }
    }

    fn advance(&mut self, take: impl FnMut(Line) + Send) {
        let earlier = std::mem::take(&mut self.examined);
        rayon::join(|| earlier.into_iter().for_each(take), || self.examine());
    }

    fn examine(&mut self) {
        let lines = self.lines.par_iter().with_min_len(512);
        let lines: Vec<(u64, &str)> = lines
            .map(|(number, at)| (*number, wrapping::unstamped(text::slice(&self.text, at.start, at.end))))
            .collect();
        lines.iter().for_each(|(_, line)| self.prefixes.learn(line));
        let lines = lines.par_iter().with_min_len(512);
        self.examined = lines.map(|(number, line)| Line::new(*number, self.prefixes.unwrap(line))).collect();
        self.text.clear();
        self.lines.clear();
    }

    /// Gives `take` all that are left, in order.
    fn finish(mut self, mut take: impl FnMut(Line) + Send) {
        self.advance(&mut take);
        self.examined.into_iter().for_each(take);
    }
}

/// The latest lines read, each with whether to keep it once newer ones push it out.
#[derive(Default)]
struct Tail {
    lines: VecDeque<(Line, bool)>,
    /// By the hash of a source, its last line that is not blank, and whether a blank one has come since.
    latest: FxHashMap<u64, (u64, bool)>,
    margin_left: usize,
}

#[derive(Default)]
pub struct BuildLines {
    /// With no blank ones. They are in order, except that those of one source are together.
    pub lines: Vec<Line>,
    counts: FxHashMap<u64, u32>,
    /// What time did not allow to be read.
    pub unread: Option<Lines>,
}

impl BuildLines {
    pub fn of(document: &Document, lines: Lines, deadline: &Deadline) -> io::Result<Self> {
        let mut build = Self::default();
        let mut tail = Tail::default();
        let red = document.text.red_lines(lines)?;
        let mut add = |line: Line| build.add(Line { is_red: red.contains(line.number), ..line }, &mut tail);
        let end = lines.last.saturating_sub(TAIL as u64);
        let mut unread = None;
        let mut pending = Pending::default();
        document.text.each_line(lines, |number, line| {
            if number < end && number.is_multiple_of(1 << 14) && deadline.has_passed() {
                unread = Some(Lines::new(number, end));
                return ControlFlow::Break(());
            }
            pending.push(number, line, &mut add);
            ControlFlow::Continue(())
        })?;
        // The end is read whatever the time, since most failures are there.
        if unread.is_some() {
            document.text.each_line(Lines::new(end + 1, lines.last), |number, line| {
                pending.push(number, line, &mut add);
                ControlFlow::Continue(())
            })?;
        }
        pending.finish(&mut add);
        build.unread = unread;
        build.lines.extend(tail.lines.into_iter().map(|(line, _)| line));
        build.untangle();
        build.settle_openings();
        build.join_statuses();
        Ok(build)
    }

    fn add(&mut self, line: Line, tail: &mut Tail) {
        let latest = tail.latest.entry(xxh3_64(line.source.as_bytes())).or_default();
        if line.text.is_empty() {
            latest.1 = true;
            return;
        }
        let (follows, is_after_blank) = std::mem::replace(latest, (line.number, false));
        let count = self.count(line.shape);
        if count <= 3 && (line.class.is_failure() || line.is_red) {
            for (_, is_wanted) in tail.lines.iter_mut().rev().take(MARGIN) {
                *is_wanted = true;
            }
            tail.margin_left = MARGIN;
        }
        // Odd lines and repeated failures may take half the room, so that a new failure after them still has some.
        let is_wanted =
            tail.margin_left > 0 || ((count == 1 || line.class.is_failure()) && self.lines.len() < EARLIER / 2);
        tail.margin_left = tail.margin_left.saturating_sub(1);
        tail.lines.push_back((Line { follows, is_after_blank, ..line }, is_wanted));
        if tail.lines.len() > TAIL
            && let Some((line, true)) = tail.lines.pop_front()
            && self.lines.len() < EARLIER
        {
            self.lines.push(line);
        }
    }

    /// Jobs that run at once print in turns. Within a runner's step, each one's lines are put together, where its last one is.
    fn untangle(&mut self) {
        let is_boundary = |line: &Line| {
            line.source.is_empty()
                && matches!(line.class, LineClass::StepFailed | LineClass::StepPassed | LineClass::Command)
        };
        for step in self.lines.split_mut(is_boundary) {
            let ends: FxHashMap<String, u64> = step
                .iter()
                .filter(|line| !line.source.is_empty())
                .map(|line| (line.source.clone(), line.number))
                .collect();
            step.sort_by_cached_key(|line| ends.get(&line.source).copied().unwrap_or(line.number));
        }
    }

    /// Travis repeats a command in its status, over as many lines as the command has.
    fn join_statuses(&mut self) {
        for end in 0..self.lines.len() {
            if matches!(self.lines[end].class, LineClass::StepFailed | LineClass::StepPassed)
                && self.lines[end].text.contains("\" ")
                && let Some(start) =
                    (end.saturating_sub(MARGIN)..=end).rfind(|at| self.lines[*at].text.starts_with(STATUS))
            {
                for line in &mut self.lines[start..end] {
                    line.class = LineClass::Filler;
                }
            }
        }
    }

    /// Go and GoogleTest print a test's messages before they say that it failed, so its opening is its title.
    fn settle_openings(&mut self) {
        if self.lines.iter().all(|line| line.class != LineClass::Opening) {
            return;
        }
        // From the end, since another package may have a test of the same name that passed.
        let mut failed = FxHashSet::default();
        for line in self.lines.iter_mut().rev() {
            failed.extend(failed_test(line));
            let name = line.text.rsplit(' ').next().unwrap_or_default();
            if line.class == LineClass::Opening && failed.contains(name) {
                if line.text.contains("RUN") {
                    failed.remove(name);
                }
                line.class = LineClass::Title;
            }
        }
    }

    fn count(&mut self, shape: u64) -> u32 {
        if self.counts.len() >= MAX_SHAPES && !self.counts.contains_key(&shape) {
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

    /// For each line, whether it is the usual chatter: progress, one of many alike, or a test that passed, with what it printed.
    pub fn routine(&self) -> Vec<bool> {
        let is_routine = |(at, line): (usize, &Line)| {
            line.class.is_idle() || (!line.class.is_failure() && !line.is_red && self.is_listed(at))
        };
        let mut routine: Vec<bool> = self.lines.iter().enumerate().map(is_routine).collect();
        let mut opening = None;
        for (at, line) in self.lines.iter().enumerate().filter(|(_, line)| line.class.ends_reports()) {
            if let Some(opening) = opening.filter(|_| matches!(line.class, LineClass::Passed | LineClass::Opening)) {
                routine[opening..at].fill(true);
            }
            opening = (line.class == LineClass::Opening).then_some(at);
        }
        routine
    }

    /// Whether the line at an index is one of many alike: by their shape, or in a row by their first word.
    fn is_listed(&self, at: usize) -> bool {
        let first = self.lines[at].text.split_whitespace().next();
        let is_like = |other: &&Line| other.text.split_whitespace().next() == first;
        let before = self.lines[..at].iter().rev().take(MANY as usize).take_while(is_like).count();
        let after = self.lines[at..].iter().take(MANY as usize).take_while(is_like).count();
        self.alike(&self.lines[at]) >= MANY || before + after >= MANY as usize
    }

    /// Whether the line at an index comes straight after the one before it, with none dropped between.
    pub fn is_joined(&self, at: usize) -> bool {
        at > 0 && self.lines.get(at).is_some_and(|line| line.follows == self.lines[at - 1].number)
    }

    pub fn shapes(self) -> FxHashSet<u64> {
        self.counts.into_keys().collect()
    }
}

fn failed_test(line: &Line) -> Option<String> {
    let (_, rest) = line.text.split_once("FAIL: ").or_else(|| line.text.split_once("FAILED  ] "))?;
    rest.split([' ', ',']).next().map(str::to_owned)
}

fn cut(line: &str) -> String {
    if line.len() <= QUOTED_START + QUOTED_END {
        return line.to_owned();
    }
    let start = text::head(line, 4 * QUOTED_START);
    let end = start
        .char_indices()
        .filter(|(_, c)| c.is_alphanumeric())
        .nth(QUOTED_START + 10)
        .map_or(start.len(), |(at, _)| at);
    text::shorten_middle(line, end, QUOTED_END).into_owned()
}
