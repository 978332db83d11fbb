//! The order in which a build's lines earn room: what each clear cause cannot do without, and then what the model likes.

use std::io;

use lazyctx_reply::OrLog;
use lazyctx_scoring::{Column, Fitted};
use rustc_hash::FxHashSet;

use super::build_lines::BuildLines;
use super::causes::Cause;
use super::line_class::LineClass;
use super::reports::Form;
use super::steps::Steps;
use super::{features, locations};

static MODEL: Fitted = Fitted::new(include_str!("weights.txt"), "LAZYCTX_BUILDS");

/// The log odds of a line that the same command printed when it succeeded.
const KNOWN: f32 = -3.0;
/// An error is a clear cause if its message is this likely beside the likeliest line. A test's or a compiler's needs less.
const CLEAR_ERROR: f32 = 0.3;
const CLEAR_REPORT: f32 = 0.02;
/// A line of about [`USUAL_TOKENS`] is worth reading from this share of the explanation. A longer one needs more.
const WORTH_READING: f32 = 0.0025;
const USUAL_TOKENS: f32 = 20.0;
/// How many changed lines of a diff are part of a cause.
const MAX_CHANGES: usize = 8;
/// How many reports of one cause may be quoted with no budget given.
const MAX_REPEATS: usize = 3;
/// How many routine lines may be, and how many unusual ones are where no cause is clear.
const MAX_ROUTINE: usize = 10;
const MAX_UNUSUAL: usize = 8;

pub struct Order {
    /// The indices of all lines, the best first.
    pub lines: Vec<usize>,
    /// How many are worth reading. The rest is padding, which only a caller who gives a budget gets.
    pub worth_reading: usize,
    /// For each cause, whether it gets a row, or else is counted as left out.
    pub is_clear: Vec<bool>,
}

impl Order {
    /// `known` has the shapes of the lines that the same command printed when it succeeded.
    pub fn of(build: &BuildLines, steps: &Steps, causes: &[Cause], known: &FxHashSet<u64>) -> io::Result<Self> {
        let lines = &build.lines;
        let routine = build.routine();
        let shares = shares(build, &features::of(build, steps, causes, &routine), known)?;
        let best = shares.iter().copied().fold(0.0, f32::max);
        let is_clear = |cause: &Cause| {
            let report = cause.first();
            // A test's name and its error's type are printed by good runs too.
            let is_new = lines[report.lines.start..report.message.end].iter().any(|line| !known.contains(&line.shape));
            let is_likely = shares[report.message.start]
                >= best * if report.form == Form::Error { CLEAR_ERROR } else { CLEAR_REPORT };
            report.form.is_sure() && !report.is_excused && steps.has_failed[report.lines.start] && is_new && is_likely
        };
        let is_clear: Vec<bool> = causes.iter().map(is_clear).collect();
        let mut clear: Vec<&Cause> =
            causes.iter().zip(&is_clear).filter(|(_, is)| **is).map(|(cause, _)| cause).collect();
        clear.sort_by_cached_key(|cause| cause.first().form == Form::Error);

        let mut order = essentials(build, steps, &clear);
        if clear.is_empty() {
            order.extend(unusual(build, steps, causes, &routine));
        }
        let mut is_taken = vec![false; lines.len()];
        order.retain(|at| !std::mem::replace(&mut is_taken[*at], true));

        let mut worth: Vec<f32> =
            lines.iter().zip(&shares).map(|(line, share)| share / (line.tokens() / USUAL_TOKENS).powf(0.75)).collect();
        for at in padding(build, &clear, &routine, &worth) {
            worth[at] = worth[at].min(WORTH_READING * 0.9);
        }
        let mut rest: Vec<usize> = (0..lines.len()).filter(|at| !is_taken[*at]).collect();
        rest.sort_by(|a, b| worth[*b].total_cmp(&worth[*a]));
        let worth_reading = order.len() + rest.partition_point(|at| worth[*at] >= WORTH_READING);
        order.extend(rest);
        Ok(Self { lines: order, worth_reading, is_clear })
    }
}

/// How much of the explanation each line is likely to be. They add up to 1.
fn shares(build: &BuildLines, columns: &[Column], known: &FxHashSet<u64>) -> io::Result<Vec<f32>> {
    let model = MODEL.model(columns.iter()).map_err(io::Error::other)?;
    let mut log_odds = model.log_odds(&(0..build.lines.len()).collect::<Vec<_>>());
    for (log_odds, _) in log_odds.iter_mut().zip(&build.lines).filter(|(_, line)| known.contains(&line.shape)) {
        *log_odds += KNOWN;
    }
    let top = log_odds.iter().copied().fold(f32::MIN, f32::max);
    let odds: Vec<f32> = log_odds.iter().map(|log_odds| (log_odds - top).max(-60.0).exp()).collect();
    let sum: f32 = odds.iter().sum();
    let shares: Vec<f32> = odds.iter().map(|odds| odds / sum).collect();
    model
        .trace(&shares, usize::MAX, |at| serde_json::json!([build.lines[at].number, build.lines[at].text]))
        .or_log("tracing a digest");
    Ok(shares)
}

/// Each cause whole, one after another: its message, name, place and values. Lines may recur.
fn essentials(build: &BuildLines, steps: &Steps, causes: &[&Cause]) -> Vec<usize> {
    let lines = &build.lines;
    let whole = |cause: &&Cause| {
        let report = cause.first();
        let wording = report.title().chain(report.message.clone()).filter(|at| lines[*at].class != LineClass::Filler);
        let place = report.location.into_iter().chain(report.file(lines));
        let changes = report.changes(lines).into_iter().take(MAX_CHANGES);
        [report.message.start, report.lines.start]
            .into_iter()
            .chain(place)
            .chain(changes)
            .chain(wording)
            .collect::<Vec<_>>()
    };
    let totals = (0..lines.len()).rev().filter(|at| lines[*at].class == LineClass::Summary && steps.has_failed[*at]);
    let statuses = steps.marks.iter().rev().take(4).copied();
    // The totals follow the first cause, so that many causes don't crowd them out.
    let first = causes.iter().take(1).flat_map(whole);
    first.chain(totals.take(2)).chain(statuses).chain(causes.iter().skip(1).flat_map(whole)).collect()
}

/// The last line of the step that failed, and before it the lines that are red or stand out among routine.
fn unusual(build: &BuildLines, steps: &Steps, causes: &[Cause], routine: &[bool]) -> Vec<usize> {
    let red =
        causes.iter().map(Cause::first).filter(|report| report.form == Form::Marked).map(|report| report.lines.start);
    let odd = (0..routine.len()).filter(|at| {
        let around = &routine[at.saturating_sub(3)..routine.len().min(at + 4)];
        !routine[*at]
            && build.alike(&build.lines[*at]) == 1
            && around.iter().filter(|is_routine| **is_routine).count() == 6
    });
    let unusual = red.rev().chain(odd.rev()).filter(|at| steps.has_failed[*at]).take(MAX_UNUSUAL);
    steps.ends.last().copied().into_iter().chain(unusual).collect()
}

/// The lines that would tell a reader nothing new, whatever the model thinks: routine, a test runner's own frames, and most of a cause's repeats.
fn padding(build: &BuildLines, causes: &[&Cause], routine: &[bool], worth: &[f32]) -> Vec<usize> {
    let lines = &build.lines;
    let mut is_routine = routine.to_vec();
    let mut padding = Vec::new();
    for cause in causes {
        is_routine[cause.first().lines.clone()].fill(false);
        if cause.first().form == Form::Test && cause.first().location.is_some() {
            padding.extend(cause.first().lines.clone().filter(|at| locations::is_foreign(&lines[*at].text)));
        }
        let said: FxHashSet<&str> = lines[cause.first().lines.clone()].iter().map(|line| line.text.as_str()).collect();
        for (nth, report) in cause.reports.iter().enumerate().skip(1) {
            let is_core =
                |at: &usize| report.title().contains(at) || report.message.contains(at) || report.location == Some(*at);
            let is_new = |at: &usize| nth < MAX_REPEATS && is_core(at) && !said.contains(lines[*at].text.as_str());
            padding.extend(report.lines.clone().filter(|at| !is_new(at)));
        }
    }
    // Progress and passes are never the cause. One of many alike may be, as in a list of broken links.
    let (idle, mut routine): (Vec<usize>, Vec<usize>) =
        (0..lines.len()).filter(|at| is_routine[*at]).partition(|at| lines[*at].class.is_idle());
    padding.extend(idle);
    routine.sort_by(|a, b| worth[*b].total_cmp(&worth[*a]));
    padding.extend(routine.into_iter().skip(MAX_ROUTINE));
    padding
}
