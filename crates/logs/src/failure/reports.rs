//! Cuts a build's output into reports: each time that a tool says something went wrong, with the lines that belong to it.

use std::ops::Range;

use lazyctx_reply::text;

use super::build_lines::{BuildLines, Line};
use super::line_class::LineClass;
use super::locations;

/// A test's report is cut after this many lines, in case what ends it is not known.
const LONGEST_TEST: usize = 400;
/// The most lines that a message runs on for, such as those with the expected and the actual value.
const LONGEST_MESSAGE: usize = 6;
/// How many lines after an error a retry may be announced, or its test be said to have passed.
const EXCUSE_REACH: usize = 2;

/// How a report was recognised, the most reliable first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Form {
    /// A failed test, with why.
    Test,
    /// A compiler's or a linter's.
    Diagnostic,
    Error,
    /// Only the name of what failed.
    Mention,
    /// Red text.
    Marked,
    /// A word such as "cannot".
    Suspicion,
    Warning,
}

impl Form {
    /// Whether it says that something went wrong, and what.
    pub fn is_sure(self) -> bool {
        matches!(self, Self::Test | Self::Diagnostic | Self::Error)
    }
}

/// Its numbers are indices into [`BuildLines::lines`].
pub struct Report {
    pub form: Form,
    /// The first is its title.
    pub lines: Range<usize>,
    /// The lines that say what is wrong.
    pub message: Range<usize>,
    /// The line that says where, in the project's own code.
    pub location: Option<usize>,
    /// It was retried or expected, or a test that passed printed it.
    pub is_excused: bool,
}

impl Report {
    /// The lines of a difference between what was expected and what came.
    pub fn changes(&self, lines: &[Line]) -> Vec<usize> {
        let is_change = |at: &usize| is_change(&lines[*at]);
        (self.message.start..self.lines.end).filter(is_change).collect()
    }

    /// The line that names its file, where a linter does that once, above the file's errors.
    pub fn file(&self, lines: &[Line]) -> Option<usize> {
        let start = self.lines.start;
        let lacks_file = self.form == Form::Diagnostic && self.location.is_none() && lines[start].indent() > 0;
        (start.saturating_sub(200)..start).rfind(|at| lacks_file && lines[*at].indent() == 0)
    }

    /// Its first line, and its second where a test's name goes on there.
    pub fn title(&self) -> Range<usize> {
        let has_two = self.form == Form::Test && self.message.start > self.lines.start + 1;
        self.lines.start..self.lines.start + 1 + usize::from(has_two)
    }
}

pub fn all(build: &BuildLines) -> Vec<Report> {
    let lines = &build.lines;
    // Some programs print all of their standard error in red.
    let is_red_rare =
        lines.iter().filter(|line| line.is_red && line.class == LineClass::Plain).count() * 4 < lines.len();
    let mut reports = Vec::new();
    let mut is_aside = false;
    let mut is_in_passing_test = false;
    let mut at = 0;
    while let Some(line) = lines.get(at) {
        if line.class.ends_reports() {
            is_aside = line.class == LineClass::Aside || (is_aside && line.class == LineClass::Title);
            is_in_passing_test = line.class == LineClass::Opening && passes_next(&lines[at + 1..]);
        }
        let follows_diagnostic =
            reports.last().is_some_and(|last: &Report| last.form == Form::Diagnostic && last.lines.end == at);
        let report = match line.class {
            LineClass::Title => test(build, at),
            LineClass::Failed => other(build, at, Form::Mention),
            LineClass::Diagnostic => other(build, at, Form::Diagnostic),
            LineClass::Error => other(build, at, Form::Error),
            LineClass::Warning => other(build, at, Form::Warning),
            // Some compilers print a location and a message, and never the word "error".
            LineClass::Plain | LineClass::Hint
                if starts_with_location(line) && (line.class == LineClass::Hint || follows_diagnostic) =>
            {
                other(build, at, Form::Diagnostic)
            }
            LineClass::Plain | LineClass::Hint if line.is_red && is_red_rare => other(build, at, Form::Marked),
            LineClass::Hint => other(build, at, Form::Suspicion),
            _ => {
                at += 1;
                continue;
            }
        };
        at = report.lines.end;
        let is_excused = is_aside || is_in_passing_test || is_passed_over(lines, &report);
        reports.push(Report { is_excused, ..report });
    }
    // A runner may list a failure briefly before its full report, and a suite only repeats that its tests failed.
    let has_locations = reports.iter().any(|report| report.form == Form::Test && report.location.is_some());
    for report in reports.iter_mut().filter(|report| report.form == Form::Test) {
        let is_tick =
            has_locations && report.location.is_none() && lines[report.lines.start].text.trim_start().starts_with('×');
        let message = &lines[report.message.start].text;
        if is_tick || message.contains("subtest failed") || message.contains("subtests failed") {
            report.form = Form::Mention;
        }
    }
    // Errors that come directly before an excused report are excused too.
    for at in (1..reports.len()).rev() {
        if reports[at].is_excused && reports[at - 1].form == Form::Error {
            reports[at - 1].is_excused |= reports[at - 1].lines.end == reports[at].lines.start;
        }
    }
    reports
}

/// A test that crashes its runner is never said to have failed.
fn passes_next(lines: &[Line]) -> bool {
    let next = lines.iter().find(|line| line.class.ends_reports());
    next.is_some_and(|line| matches!(line.class, LineClass::Passed | LineClass::Opening))
}

fn is_passed_over(lines: &[Line], report: &Report) -> bool {
    if !matches!(report.form, Form::Error | Form::Marked | Form::Suspicion) {
        return false;
    }
    let mut after = (report.lines.end..lines.len()).take(EXCUSE_REACH).take_while(|at| !lines[*at].class.is_failure());
    let before = lines[..report.lines.start].iter().rev().take(LONGEST_MESSAGE).find(|line| line.class.ends_reports());
    let is_among_passes = before.is_some_and(|line| line.class == LineClass::Passed);
    after.any(|at| match lines[at].class {
        // A retry that fails too excuses nothing.
        LineClass::Excuse => lines.get(at + 1).is_none_or(|next| !next.class.is_failure()),
        class => is_among_passes && class == LineClass::Passed,
    })
}

fn test(build: &BuildLines, title: usize) -> Report {
    let lines = &build.lines;
    let indent = lines[title].indent();
    let is_indented = is_deeper(lines, title + 1, indent) && !lines[title].text.starts_with('_');
    let mut end = title + 1;
    while end < title + LONGEST_TEST && build.is_joined(end) && !lines[end].class.ends_reports() {
        // An indented report ends with its indentation. One line may stick out, as part of a message.
        let is_inside = is_deeper(lines, end, indent)
            || (is_deeper(lines, end + 1, indent) && !lines[end + 1].class.ends_reports());
        if is_indented && !is_inside {
            break;
        }
        end += 1;
    }
    let body = title + 1..end;
    let first = |is_wanted: &dyn Fn(&Line) -> bool| body.clone().find(|at| is_wanted(&lines[*at]));

    let message = first(&|line| line.text.starts_with("E   "))
        .or_else(|| first(&is_traceback))
        .or_else(|| first(&|line| matches!(line.class, LineClass::Error | LineClass::Diagnostic)))
        .or_else(|| first(&introduces_message).map(|lead| (lead + 1).min(end - 1)))
        .or_else(|| first(&|line| line.class == LineClass::Hint))
        .or_else(|| first(&|line| is_indented && line.class != LineClass::Filler));
    match message {
        Some(message) => explained(lines, Form::Test, title..end, message),
        None if first(&|line| locations::own(&line.text).is_some()).is_some() => {
            explained(lines, Form::Test, title..end, title + 1)
        }
        // Numbered lists are not all of failures.
        None if lines[title].text.trim_start().starts_with(|c: char| c.is_ascii_digit()) => {
            other(build, title, Form::Suspicion)
        }
        None => other(build, title, Form::Mention),
    }
}

/// RSpec, GoogleTest and .NET put a line of their own before a failure's message.
fn introduces_message(line: &Line) -> bool {
    ["Failure/Error", ": Failure", "Error Message:"].iter().any(|lead| line.text.contains(lead))
}

fn other(build: &BuildLines, first: usize, form: Form) -> Report {
    let lines = &build.lines;
    let end = (first + 1..lines.len()).find(|at| !continues(build, &lines[first], *at, form)).unwrap_or(lines.len());
    explained(lines, form, first..end, first)
}

/// Whether the line at an index continues the report that starts with `head`.
fn continues(build: &BuildLines, head: &Line, at: usize, form: Form) -> bool {
    let (line, before) = (&build.lines[at], &build.lines[at - 1]);
    let is_deeper = line.indent() > head.indent();
    let is_near = !line.is_after_blank;
    match line.class {
        _ if !build.is_joined(at) || line.class.ends_reports() => false,
        LineClass::Diagnostic | LineClass::Excuse => false,
        LineClass::Frame => true,
        // Python names the exception under its frames, and Java the causes under theirs.
        _ if is_traceback(head) => is_deeper || before.indent() > head.indent(),
        LineClass::Error if form == Form::Error => is_deeper || line.text.starts_with("Caused by"),
        LineClass::Error => is_deeper && form != Form::Warning && form != Form::Suspicion,
        LineClass::Warning => is_deeper && form != Form::Suspicion,
        _ if is_deeper || is_excerpt(line) => is_near || form != Form::Suspicion,
        _ => match form {
            Form::Error => is_near && line.class != LineClass::Filler,
            Form::Marked => line.is_red,
            Form::Diagnostic | Form::Warning => is_near && line.text.contains("note: "),
            _ => false,
        },
    }
}

/// A report with its message and its location, given the line at which its explanation starts.
fn explained(lines: &[Line], form: Form, range: Range<usize>, mut start: usize) -> Report {
    if is_traceback(&lines[start]) {
        start = (start + 1..range.end).find(|at| lines[*at].indent() <= lines[start].indent()).unwrap_or(start);
    }
    let after = &lines[range.end.min(start + 1)..range.end];
    let end = start + 1 + after.iter().take(LONGEST_MESSAGE).take_while(|line| is_message(line)).count();
    let is_own = |at: &usize| locations::own(&lines[*at].text).is_some();
    let after = (start..range.end).find(is_own);
    let before = (range.start..start).rfind(is_own);
    // Python's innermost frame is its last, and most others' their first.
    let is_python = before.is_some_and(|at| lines[at].text.trim_start().starts_with("File \""));
    let location = if is_python { before } else { after.or(before) };
    Report { form, lines: range, message: start..end, location, is_excused: false }
}

/// It opens with a location, and is no note on another message.
fn starts_with_location(line: &Line) -> bool {
    let rest = locations::find(&line.text)
        .filter(|location| location.start() == 0)
        .map(|location| text::rest(&line.text, location.end()));
    rest.is_some_and(|rest| rest.starts_with(": ") && !rest.contains("note: ") && !rest.contains("required from"))
}

fn is_message(line: &Line) -> bool {
    !matches!(line.class, LineClass::Frame | LineClass::Filler)
        && !is_excerpt(line)
        && !is_change(line)
        && locations::find(&line.text).is_none()
}

fn is_deeper(lines: &[Line], at: usize, indent: usize) -> bool {
    lines.get(at).is_some_and(|line| line.indent() > indent)
}

fn is_traceback(line: &Line) -> bool {
    line.text.trim_start().starts_with("Traceback (most")
}

/// Source code that a tool quotes, as in `12 | let x`.
pub fn is_excerpt(line: &Line) -> bool {
    line.text.trim_start_matches(|c: char| c.is_ascii_digit() || matches!(c, ' ' | '>')).starts_with('|')
}

/// A line that a diff adds or takes away.
pub fn is_change(line: &Line) -> bool {
    let text = line.text.strip_prefix("E  ").unwrap_or(&line.text).trim_start();
    text.strip_prefix(['+', '-']).is_some_and(|rest| !rest.starts_with(['+', '-', '>']) && !rest.is_empty())
}
