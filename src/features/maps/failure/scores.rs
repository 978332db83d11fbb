//! How likely each line is to be part of the explanation of a failure.
//!
//! Two things point at it: a cause, whose block runs on after it, and the end of the step that
//! failed. Both fade with distance, counted in tokens.

use rustc_hash::{FxHashMap, FxHashSet};

use super::build_lines::{BuildLines, Line};
use super::signs::Sign;

/// From this many lines of one shape, they are a list or a progress report.
pub const MANY: u32 = 12;
/// What a line counts for outside the steps that failed.
const OTHER_STEPS: f32 = 0.12;
/// The distances from a step's end at which its pull on any line, and on a cause, has halved.
const END_REACH: f32 = 500.0;
const CAUSE_REACH: f32 = 1500.0;
/// The distances over which a cause fades: through lines that are plainly its own, through others, and backwards.
const INSIDE_BLOCK: f32 = 1500.0;
const AFTER_BLOCK: f32 = 250.0;
const BEFORE_BLOCK: f32 = 60.0;

/// `known` has the shapes of the lines that the same command printed when it succeeded.
pub fn of_lines(build: &BuildLines, known: &FxHashSet<u64>) -> Vec<f32> {
    let lines = &build.lines;
    let steps = Steps::find(lines);
    let substance = |line: &Line| {
        let own: f32 = match line.sign {
            Sign::Filler | Sign::StepPassed | Sign::CleanUp => 0.08,
            Sign::Warning => 0.5,
            Sign::Plain | Sign::Hint if build.alike(line) >= MANY => 0.4,
            _ => 1.0,
        };
        if known.contains(&line.shape) { own.min(0.15) } else { own }
    };
    let substance: Vec<f32> = lines.iter().map(substance).collect();
    let distances = steps.distances(lines, &substance);
    let blocks = spread(lines, &causes(build, known, &distances, &steps));
    let score = |(at, line): (usize, &Line)| {
        let near_end = 0.7 / (1.0 + distances[at] / END_REACH);
        let neighbours = lines[at.saturating_sub(3)..lines.len().min(at + 4)].iter();
        let stands_out = build.alike(line) == 1 && neighbours.filter(|other| build.alike(other) >= MANY).count() >= 3;
        let is_new = !known.is_empty() && !known.contains(&line.shape);
        let unusual = if stands_out || is_new { 0.25 } else { 0.0 };
        // A block's own lines count even where there are many like them, as in a diff.
        let block = blocks[at] * substance[at].sqrt();
        match line.sign {
            _ if steps.marks.contains(&at) => 2.0,
            _ => block + (near_end + unusual) * substance[at] * steps.relevance[at],
        }
    };
    lines.iter().enumerate().map(score).collect()
}

fn tokens(line: &Line) -> f32 {
    4.0 + line.text.trim_start().len() as f32 / 3.5
}

/// What a CI runner says about which part failed. Without that, it is all one step.
struct Steps {
    /// 1 within a step that failed.
    relevance: Vec<f32>,
    /// The places where those end.
    ends: Vec<usize>,
    /// The lines that name the last one's command and its status.
    marks: Vec<usize>,
}

impl Steps {
    fn find(lines: &[Line]) -> Self {
        let mut steps = Self { relevance: vec![OTHER_STEPS; lines.len()], ends: Vec::new(), marks: Vec::new() };
        steps.ends.extend((0..lines.len()).filter(|at| lines[*at].sign == Sign::StepFailed));
        if steps.ends.is_empty() {
            let clean_up = lines.iter().position(|line| line.sign == Sign::CleanUp).filter(|at| *at > 0);
            steps.ends.extend(clean_up.unwrap_or(lines.len()).checked_sub(1));
        }
        for &end in &steps.ends {
            let quoted = lines[end]
                .text
                .strip_prefix("The command \"")
                .map(|rest| crate::base::text::head(rest.split('"').next().unwrap_or(rest), 30));
            let opens = |line: &Line| match line.sign {
                Sign::StepPassed | Sign::StepFailed => true,
                Sign::Command => line
                    .text
                    .strip_prefix("$ ")
                    .is_none_or(|command| quoted.is_some_and(|quoted| command.starts_with(quoted))),
                _ => false,
            };
            let start = lines[..end].iter().rposition(opens).unwrap_or(0);
            steps.relevance[start..=end].fill(1.0);
            let is_command = |at: &usize| lines[*at].sign == Sign::Command;
            let command = Some(start).filter(is_command).or_else(|| (start..end).rfind(is_command));
            steps.marks = match command {
                Some(command) if quoted.is_none() => vec![command, end],
                _ => vec![end],
            };
        }
        steps
    }

    /// From each line to the end of the next failed step. What says little is no obstacle.
    fn distances(&self, lines: &[Line], substance: &[f32]) -> Vec<f32> {
        let mut distances = vec![0.0; lines.len()];
        let mut distance = 2000.0;
        for (at, line) in lines.iter().enumerate().rev() {
            distance = if self.ends.binary_search(&at).is_ok() { 0.0 } else { distance + tokens(line) * substance[at] };
            distances[at] = distance;
        }
        distances
    }
}

/// How strongly each line starts an explanation.
fn causes(build: &BuildLines, known: &FxHashSet<u64>, distances: &[f32], steps: &Steps) -> Vec<f32> {
    let lines = &build.lines;
    let last_said: FxHashMap<&str, usize> = lines.iter().enumerate().map(|(at, line)| (line.text.trim(), at)).collect();
    // A first error often brings on the rest, so within a run of causes each counts for less than the last.
    let mut run = 0.0;
    let mut since_cause = 0.0;
    let strength = |(at, line): (usize, &Line)| {
        since_cause += tokens(line);
        let own = match line.sign {
            _ if known.contains(&line.shape) => return 0.0,
            Sign::Cause => {
                run = if std::mem::take(&mut since_cause) > 400.0 { 0.0 } else { run + 1.0 };
                1.0 / (1.0 + 0.03 * run)
            }
            Sign::Hint if build.alike(line) >= MANY => 0.1,
            Sign::Echo | Sign::Hint => 0.25,
            _ => return 0.0,
        };
        let is_said_again = line.text.len() > 40 && last_said[line.text.trim()] != at;
        let repeats = (build.alike(line) as f32).powf(-0.15) * if is_said_again { 0.6 } else { 1.0 };
        own * repeats * steps.relevance[at] * (0.45 + 0.55 / (1.0 + distances[at] / CAUSE_REACH))
    };
    lines.iter().enumerate().map(strength).collect()
}

/// Carries each cause's strength on through its block, and a little way back.
fn spread(lines: &[Line], causes: &[f32]) -> Vec<f32> {
    let indent = |line: &Line| line.text.len() - line.text.trim_start().len();
    let mut blocks = causes.to_vec();
    let mut carried = 0.0f32;
    let mut depth = 0;
    for (at, line) in lines.iter().enumerate() {
        let belongs = indent(line) > depth || line.sign == Sign::Frame || line.text.starts_with(['+', '-', '>', '@']);
        carried *= match line.sign {
            _ if at > 0 && lines[at - 1].number != line.follows => 0.0,
            Sign::Filler | Sign::Command | Sign::Warning | Sign::Echo => 0.5,
            Sign::StepFailed | Sign::StepPassed | Sign::CleanUp => 0.0,
            _ if belongs => (-tokens(line) / INSIDE_BLOCK).exp(),
            _ => (-tokens(line) / AFTER_BLOCK).exp() * if line.follows + 1 < line.number { 0.9 } else { 1.0 },
        };
        if causes[at] > carried {
            carried = causes[at];
            depth = indent(line);
        }
        blocks[at] = carried;
    }
    carried = 0.0;
    for (at, line) in lines.iter().enumerate().rev() {
        // Python puts the frames before the error.
        let reach = if line.sign == Sign::Frame || indent(line) > depth { AFTER_BLOCK } else { BEFORE_BLOCK };
        carried *= if line.sign == Sign::Filler { 0.25 } else { (-tokens(line) / reach).exp() };
        if causes[at] > carried {
            carried = causes[at];
            depth = indent(line);
        }
        blocks[at] = blocks[at].max(carried);
    }
    blocks
}
