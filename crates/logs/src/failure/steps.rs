//! What a CI runner says about which part of a build failed. Without that, it is all one step.

use lazyctx_reply::text;

use super::build_lines::{Line, STATUS};
use super::line_class::LineClass;

pub struct Steps {
    /// For each line, whether it is in a step that failed.
    pub has_failed: Vec<bool>,
    /// The last line of each of those steps.
    pub ends: Vec<usize>,
    /// The lines that name their commands and statuses.
    pub marks: Vec<usize>,
}

impl Steps {
    pub fn find(lines: &[Line]) -> Self {
        let mut ends: Vec<usize> = (0..lines.len()).filter(|at| lines[*at].class == LineClass::StepFailed).collect();
        if ends.is_empty() {
            let clean_up = lines.iter().position(|line| line.class == LineClass::CleanUp).filter(|at| *at > 0);
            ends.extend(clean_up.unwrap_or(lines.len()).checked_sub(1));
        }
        let mut has_failed = vec![false; lines.len()];
        let mut marks = Vec::new();
        for &end in &ends {
            // Travis repeats the command beside its status, and the programs that it runs print `$ ` too.
            let fillers = lines[..end].iter().rev().take_while(|line| line.class == LineClass::Filler);
            let quoted = [&lines[end]].into_iter().chain(fillers).find_map(|line| line.text.strip_prefix(STATUS));
            let quoted = quoted.map(|rest| text::head(rest.split('"').next().unwrap_or(rest), 30));
            let start = lines[..end].iter().rposition(|line| opens_step(line, quoted)).unwrap_or(0);
            has_failed[start..=end].fill(true);
            let is_command = |at: &usize| lines[*at].class == LineClass::Command;
            if quoted.is_none() {
                marks.extend(Some(start).filter(is_command).or_else(|| (start..end).rfind(is_command)));
            }
            if lines[end].class == LineClass::StepFailed {
                // A status that repeats a command of several lines starts further up.
                marks.extend(
                    (start..=end)
                        .rfind(|at| quoted.is_some() && lines[*at].text.starts_with(STATUS))
                        .filter(|at| *at < end),
                );
                marks.push(end);
            }
        }
        Self { has_failed, ends, marks }
    }
}

/// `quoted` is the start of the command that the step's status names, if it names one.
fn opens_step(line: &Line, quoted: Option<&str>) -> bool {
    match (line.class, line.text.strip_prefix("$ ")) {
        (LineClass::Command, Some(command)) => quoted.is_some_and(|quoted| command.starts_with(quoted)),
        (class, _) => matches!(class, LineClass::StepPassed | LineClass::StepFailed | LineClass::Command),
    }
}
