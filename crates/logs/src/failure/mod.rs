//! The digest of a build or a test run: each distinct cause of its failure, then the tool's totals and its status.

mod build_lines;
mod causes;
mod features;
mod line_class;
mod locations;
mod order;
mod reports;
mod steps;
mod wrapping;

use std::collections::BTreeMap;
use std::io;
use std::sync::LazyLock;

use lazyctx_document::Document;
use lazyctx_reply::{Budget, Lines, Row, cost_of, text};
use regex::Regex;
use rustc_hash::{FxHashMap, FxHashSet};

use self::build_lines::BuildLines;
use self::causes::Cause;
use self::line_class::LineClass;
use self::order::Order;
use self::reports::Form;
use self::steps::Steps;
pub use self::wrapping::is_event;
use crate::{MapOptions, Outcome};

/// With no budget given, what a failure may take, and what a success does.
const FAILURE_TOKENS: usize = 1250;
const SUCCESS_TOKENS: usize = 70;
/// How often a line is quoted, if it is long enough to be more than punctuation.
const MAX_COPIES: usize = 3;

pub fn digest(document: &Document, lines: Lines, room: Budget, options: &MapOptions) -> io::Result<Vec<Row>> {
    let build = BuildLines::of(document, lines, options.deadline)?;
    if options.outcome == Outcome::Passed && !options.has_budget {
        return Ok(success(&build, room));
    }
    let known = match options.last_success {
        Some(earlier) => BuildLines::of(earlier, Lines::new(1, earlier.text.line_count()?), options.deadline)?.shapes(),
        None => FxHashSet::default(),
    };
    let steps = Steps::find(&build.lines);
    let causes = causes::of(&build.lines, reports::all(&build), &steps.has_failed);
    let order = Order::of(&build, &steps, &causes, &known)?;
    let wanted = if options.has_budget { order.lines.len() } else { order.worth_reading.max(3) };
    let digest = Digest::new(&build, &causes, order);

    let mut notes = Vec::new();
    if options.outcome != Outcome::Passed && !build.lines.iter().any(|line| line.class.is_failure()) {
        notes.push(Row::note(
            "no failure of a known form, which is no proof of success; these are the last and the odd lines",
        ));
    }
    notes.extend(
        build.unread.map(|unread| Row::note(&format!("the time limit left lines {unread} unread; browse that range"))),
    );
    notes.retain(|note| room.share(3).holds(note.cost));
    let room = if options.has_budget { room } else { room.at_most(FAILURE_TOKENS) };
    let room = room.minus(cost_of(&notes));
    let mut chosen = digest.choose(room, wanted);
    if let Some(note) = digest.left_out(&chosen).filter(|note| room.share(3).holds(note.cost)) {
        chosen = digest.choose(room.minus(note.cost).minus(Budget { tokens: 2, bytes: 8 }), wanted);
        notes.extend(digest.left_out(&chosen));
    }
    Ok([digest.arrange(chosen), notes].concat())
}

/// Whether some lines come from a build or a test run, and not from a service.
pub fn is_build(sample: &str) -> bool {
    static MARKS: LazyLock<Regex> = LazyLock::new(|| {
        let marks = [
            r"##\[(?:group|error|section|command)\]|travis_(?:fold|time):|section_start:[0-9]|\[Pipeline\] |##teamcity\[",
            r"Running with gitlab-runner|Your build exited with|Finished: (?:FAILURE|UNSTABLE|SUCCESS|ABORTED)",
            r"BUILD (?:FAILURE|FAILED|SUCCESS)|Scanning for projects\.\.\.|> Task :|Tests run: [0-9]+, Failures",
            r"= test session starts =|test result: (?:ok|FAILED)|   Compiling [a-z0-9_-]+ v[0-9]|npm (?:ERR!|error) ",
            r"make(?:\[[0-9]+\])?: (?:\*\*\*|Entering directory)|=== RUN   Test|--- FAIL: |Test Suites: [0-9]",
            r"\.[a-z]+:[0-9]+:[0-9]+: (?:fatal )?error: ",
        ];
        Regex::new(&marks.join("|")).expect("the pattern is valid")
    });
    // A job ends with its totals or its status, and a service never ends.
    let last: Vec<&str> = sample.lines().rev().take(60).map(wrapping::unstamped).collect();
    let mut prefixes = wrapping::Prefixes::default();
    last.iter().for_each(|line| prefixes.learn(line));
    let mut last_classes = last.iter().map(|line| LineClass::of(text::head(&prefixes.unwrap(line).text, 1000)));
    MARKS.is_match(sample) || last_classes.any(|class| matches!(class, LineClass::Summary | LineClass::StepFailed))
}

/// The last lines of a command that succeeded.
fn success(build: &BuildLines, room: Budget) -> Vec<Row> {
    let mut left = room.at_most(SUCCESS_TOKENS);
    let mut rows = Vec::new();
    for line in build.lines.iter().rev() {
        let row = if rows.is_empty() {
            Row::cut_line(line.number, line.quote(), left)
        } else {
            Some(Row::line(line.number, line.quote())).filter(|row| left.holds(row.cost))
        };
        let Some(row) = row else { break };
        left = left.minus(row.cost);
        rows.insert(0, row);
    }
    // A script may hide a failure's status, and a command may be there to print a log.
    let failures = build.lines.iter().filter(|line| line.class.is_failure()).count();
    if failures > 0 {
        let note =
            format!("it succeeded, but has {}; browse with max_tokens to see", text::plural(failures, "error line"));
        rows.push(Row::note(&note));
    }
    rows
}

struct Digest<'a> {
    build: &'a BuildLines,
    causes: &'a [Cause],
    order: Order,
    /// For each line, the clear cause in whose reports it is.
    cause_of: Vec<Option<usize>>,
    /// Some clear cause occurs more than once.
    has_repeats: bool,
}

/// Rows by the indices of their lines.
type Chosen = BTreeMap<usize, Row>;

impl<'a> Digest<'a> {
    fn new(build: &'a BuildLines, causes: &'a [Cause], order: Order) -> Self {
        let mut cause_of = vec![None; build.lines.len()];
        for (index, cause) in causes.iter().enumerate().filter(|(index, _)| order.is_clear[*index]) {
            for report in &cause.reports {
                cause_of[report.lines.clone()].fill(Some(index));
            }
        }
        let has_repeats = cause_of.iter().flatten().any(|cause| causes[*cause].count > 1);
        Self { build, causes, order, cause_of, has_repeats }
    }

    /// Those of the `wanted` best lines that fit, with room for the rows above their causes.
    fn choose(&self, room: Budget, wanted: usize) -> Chosen {
        let lines = &self.build.lines;
        let mut chosen = Chosen::new();
        let mut left = room;
        let mut labelled = FxHashSet::default();
        let mut copies = FxHashMap::<&str, usize>::default();
        let mut misses = 0;
        for &at in self.order.lines.iter().take(wanted) {
            let line = &lines[at];
            let copies = copies.entry(line.text.trim()).or_default();
            *copies += 1;
            if *copies > MAX_COPIES && line.text.len() > 40 && self.cause_of[at].is_none() {
                continue;
            }
            let cause = self.cause_of[at].filter(|cause| !labelled.contains(cause));
            let available = left.minus(cost_of(cause.and_then(|cause| self.label(cause)).as_slice()));
            let whole = Some(Row::line(line.number, line.quote())).filter(|row| available.holds(row.cost));
            let row = if whole.is_none() && chosen.len() < 3 {
                Row::cut_line(line.number, line.quote(), available)
            } else {
                whole
            };
            match row {
                Some(row) => {
                    left = available.minus(row.cost);
                    labelled.extend(cause);
                    chosen.insert(at, row);
                }
                None if misses < 20 => misses += 1,
                None => break,
            }
        }
        chosen
    }

    fn extent(&self, cause: &Cause) -> Lines {
        let [first, last] = [cause.first().lines.start, cause.last_line()].map(|at| self.build.lines[at].number);
        Lines::new(first.min(last), first.max(last))
    }

    /// The row above a cause, with its count and the range that has the rest. A short error has none unless some cause repeats.
    fn label(&self, cause: usize) -> Option<Row> {
        let cause = &self.causes[cause];
        let what = if matches!(cause.first().form, Form::Test | Form::Mention) { "failure" } else { "error" };
        let Lines { first, last } = self.extent(cause);
        let source = &self.build.lines[cause.first().lines.start].source;
        let is_needed =
            self.has_repeats || !source.is_empty() || cause.first().form == Form::Test || cause.first().lines.len() > 4;
        let source = if source.is_empty() { String::new() } else { format!(" · {source}") };
        is_needed.then(|| Row::span(first, last, &format!("{what} ×{}{source}", cause.count)))
    }

    /// In the order of the log, except that each cause's lines stay together.
    fn arrange(&self, chosen: Chosen) -> Vec<Row> {
        let start = |at: usize| self.cause_of[at].map_or(at, |cause| self.causes[cause].first().lines.start);
        let mut chosen: Vec<(usize, Row)> = chosen.into_iter().collect();
        chosen.sort_by_cached_key(|(at, _)| start(*at));
        let mut rows = Vec::new();
        for together in chosen.chunk_by(|a, b| start(a.0) == start(b.0)) {
            rows.extend(self.cause_of[together[0].0].and_then(|cause| self.label(cause)));
            rows.extend(together.iter().map(|(_, row)| row.clone()));
        }
        rows
    }

    fn is_left_out(&self, cause: &Cause, chosen: &Chosen) -> bool {
        let report = cause.first();
        let mut core = [report.lines.start, report.message.start].into_iter().chain(report.location);
        self.cause_of[report.message.start].is_some() && core.any(|at| !chosen.contains_key(&at))
    }

    fn left_out(&self, chosen: &Chosen) -> Option<Row> {
        let missing: Vec<Lines> = self
            .causes
            .iter()
            .filter(|cause| self.is_left_out(cause, chosen))
            .map(|cause| self.extent(cause))
            .collect();
        let lines = Lines::new(missing.first()?.first, missing.iter().map(|lines| lines.last).max()?);
        Some(Row::note(&format!("{} in lines {lines}; browse that range", text::plural(missing.len(), "more cause"))))
    }
}
