//! Command lines that an agent gave to a shell.

use serde_json::Value;

/// A step is read again at each separator inside its quotes, so this bounds the time.
const LONGEST_SCRIPT: usize = 4096;

/// The command in a tool's arguments: a line, or a list of words.
pub fn command_in(arguments: &Value) -> Option<String> {
    let command = arguments.get("command").or(arguments.get("cmd"))?;
    let Some(words) = command.as_array() else { return command.as_str().map(str::to_owned) };
    let words: Vec<&str> = words.iter().filter_map(Value::as_str).collect();
    match words[..] {
        [.., "-c" | "-lc" | "-Command", line] => Some(line.to_owned()),
        _ => Some(shell_words::join(words)),
    }
}

/// The words of each command that is run in turn. A pipeline counts as one, and so does a very long script.
pub fn steps(script: &str) -> Vec<Vec<String>> {
    if script.len() > LONGEST_SCRIPT {
        return vec![vec![script.to_owned()]];
    }
    let mut steps = Vec::new();
    let mut step = String::new();
    let mut characters = script.chars().peekable();
    while let Some(c) = characters.next() {
        let is_redirection = step.ends_with(['>', '<']) || characters.peek() == Some(&'>');
        let is_separator = match c {
            ';' => true,
            '\n' => !step.ends_with('\\'),
            '&' => !is_redirection,
            '|' => characters.next_if_eq(&'|').is_some(),
            _ => false,
        };
        // Inside quotes, the step so far cannot be split, and a separator is only text.
        if is_separator && let Ok(words) = shell_words::split(&step) {
            steps.push(words);
            step.clear();
        } else {
            step.push(c);
        }
    }
    steps.push(shell_words::split(&step).unwrap_or_else(|_| vec![step]));
    steps.retain(|words| !words.is_empty());
    steps
}

/// What a step gives lazyctx, if lazyctx is the program that it runs.
pub fn lazyctx_arguments(step: &[String]) -> Option<&[String]> {
    let program = step.iter().position(|word| word != "env" && !word.contains('='))?;
    let name = step[program].rsplit(['/', '\\']).next()?;
    matches!(name, "lazyctx" | "lazyctx.exe").then(|| &step[program + 1..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_step_that_runs_lazyctx_counts() {
        let runs =
            |script: &str| steps(script).iter().map(|step| lazyctx_arguments(step).is_some()).collect::<Vec<_>>();
        assert_eq!(runs("grep -rn 'lazyctx search' docs"), [false]);
        assert_eq!(runs("echo 'a; lazyctx search b'"), [false]);
        assert_eq!(
            runs("cd x&&A=1 ./bin/lazyctx search 'a; b' 2>&1 | head\nmake || true"),
            [false, true, false, false]
        );
    }
}
