//! Takes off what a runner puts around a tool's lines, so that they read as they would alone.

use std::borrow::Cow;
use std::sync::LazyLock;

use lazyctx_document::time::Calendar;
use lazyctx_reply::text;
use regex::Regex;
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::locations;
use crate::Level;

/// A prefix is a runner's once it has this many lines.
const FEWEST_LINES: u32 = 8;
const MAX_PREFIXES: usize = 10_000;
const MAX_RUNNERS: usize = 3;
const LONGEST_PREFIX: usize = 80;

/// A colour code as `gh` writes it to a file.
static CARET_COLOUR: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\^\[\[[0-9;]*m").expect("the pattern is valid"));

/// A tool's line.
pub struct Inner<'a> {
    /// The package, container or step that printed it, where the runner says.
    pub source: &'a str,
    /// As it stands in the file.
    pub quote: &'a str,
    /// As the tool printed it.
    pub text: Cow<'a, str>,
}

/// The prefixes that runners such as pnpm, Turborepo, `docker compose` and Jenkins put before a job's lines.
///
/// A tool's own prefix, such as `warning:`, comes before its words. A runner's comes before blank and indented lines too.
#[derive(Default)]
pub struct Prefixes {
    /// How many lines have each, and whether one of them is blank or indented.
    seen: FxHashMap<String, (u32, bool)>,
    /// Whether any is a runner's. In most logs none is.
    has_any: bool,
}

impl Prefixes {
    /// `line` is [`unstamped`].
    pub fn learn(&mut self, line: &str) {
        let mut outer = 0;
        for (prefix, rest) in prefixes(split_docker_step(line).map_or(line, |(_, inside)| inside)) {
            // Inside a runner's prefix, spaces after a plain word more often line up a tool's own labels.
            let is_label =
                outer > 0 && text::rest(prefix, outer).trim_matches([' ', ':']).chars().all(char::is_alphabetic);
            outer = prefix.len();
            let is_laid_out = rest.is_empty() || (!is_label && rest.starts_with([' ', '\t']));
            if let Some(seen) = self.seen.get_mut(prefix) {
                *seen = (seen.0.saturating_add(1), seen.1 || is_laid_out);
                self.has_any |= matches!(seen, (FEWEST_LINES.., true));
            } else if self.seen.len() < MAX_PREFIXES && is_name(prefix) {
                self.seen.insert(prefix.to_owned(), (1, is_laid_out));
            }
        }
    }

    /// `line` is [`unstamped`].
    pub fn unwrap<'a>(&self, line: &'a str) -> Inner<'a> {
        let is_known = |prefix: &str| matches!(self.seen.get(prefix), Some((FEWEST_LINES.., true)));
        let (step, line) = split_docker_step(line).unwrap_or(("", line));
        let prefixed = self.has_any.then(|| prefixes(line).filter(|(prefix, _)| is_known(prefix)).last());
        let (source, quote) = prefixed.flatten().unwrap_or((step, line));
        match event_output(quote) {
            Some((quote, text)) => Inner { source, quote, text: text.into() },
            None if quote.contains('^') => Inner { source, quote, text: CARET_COLOUR.replace_all(quote, "") },
            None => Inner { source, quote, text: quote.into() },
        }
    }
}

/// A line without the time that a CI runner stamped on it, and without the runner's folding marks.
pub fn unstamped(line: &str) -> &str {
    // `gh run view --log` puts the job and the step first.
    let mut cells = text::head(line, 200).splitn(3, '\t');
    let line = match [cells.next(), cells.next(), cells.next()] {
        [Some(job), Some(step), Some(rest)]
            if Calendar::default().stamp(rest.trim_start_matches('\u{feff}')).is_some() =>
        {
            text::rest(line, job.len() + step.len() + 2)
        }
        _ => line,
    };
    let line = line.trim_start_matches('\u{feff}');
    let is_bracketed = line.starts_with('[');
    let inside = text::rest(line, usize::from(is_bracketed));
    let after = Calendar::default().stamp(inside).map(|(_, length)| text::rest(inside, length));
    let after = after.and_then(|after| if is_bracketed { after.strip_prefix(']') } else { Some(after) });
    let line = after.and_then(after_stamp).unwrap_or(line);
    let is_mark = ["travis_fold:", "travis_time:", "section_start:", "section_end:", "##[endgroup]"]
        .iter()
        .any(|mark| line.starts_with(mark));
    if is_mark { line.split_once(' ').map_or("", |(_, rest)| rest) } else { line }
}

/// GitLab puts a stream's mark after its time, as in `01O `, and TeamCity a level's letter and a tab.
fn after_stamp(after: &str) -> Option<&str> {
    let length = match after.as_bytes() {
        [] => 0,
        [b' ', b'0', b'0'..=b'9', b'O' | b'E', b' ' | b'+', ..] | [b' ', b'0', b'0'..=b'9', b'O' | b'E'] => 5,
        [b' ' | b'i' | b'W' | b'E' | b'F', b':', b'\t' | b' ', ..] => 3,
        [b' ', ..] => 1,
        _ => return None,
    };
    Some(text::rest(after, length))
}

/// One runner may run another, so these are a line's first prefix, its first two and so on, each with what follows.
fn prefixes(line: &str) -> impl Iterator<Item = (&str, &str)> {
    let each = std::iter::successors(split_prefix(line), |(_, rest)| split_prefix(rest)).take(MAX_RUNNERS);
    each.map(move |(last, rest)| (text::head(line, text::offset_of(last, line) + last.len()), rest))
}

/// A line's first word or two, if they end in `:`, `|` or `]`, and what follows the space after them.
fn split_prefix(line: &str) -> Option<(&str, &str)> {
    let mut words = text::head(line, LONGEST_PREFIX).split(' ').filter(|word| !word.is_empty()).take(2);
    let last = words.find(|word| word.ends_with([':', '|', ']'])).filter(|_| !line.starts_with([' ', '\t']))?;
    let end = text::offset_of(last, line) + last.len();
    let rest = text::rest(line, end);
    Some((text::head(line, end), rest.strip_prefix(' ').or(rest.is_empty().then_some(rest))?))
}

/// Levels and places in files come before indented lines too, and are part of what is said.
fn is_name(prefix: &str) -> bool {
    let mut words = prefix.split(|c: char| !c.is_alphanumeric());
    !words.any(|word| Level::named(word).is_some())
        && locations::find(prefix).is_none()
        && prefix.contains(|c: char| c.is_alphabetic() || c == '[')
}

/// `docker build` puts a step's number and its seconds before each line of its output, as in `#9 1.25 `.
fn split_docker_step(line: &str) -> Option<(&str, &str)> {
    let mut words = line.strip_prefix('#')?.splitn(3, ' ');
    let (step, seconds) = (words.next()?, words.next()?);
    let is_step = step.parse::<u32>().is_ok() && seconds.contains('.') && seconds.parse::<f32>().is_ok();
    is_step.then(|| (text::head(line, step.len() + 1), words.next().unwrap_or_default()))
}

/// Whether a line is an event of a test run or a build, in JSON.
pub fn is_event(line: &str) -> bool {
    let is_of_a_run =
        line.contains(r#""Action":"#) && line.contains(r#""Package":"#) || line.starts_with(r#"{"reason":"compiler-"#);
    is_of_a_run && event_output(line).is_some()
}

/// What a tool printed, inside an event of `go test -json`, of cargo, or of Docker's own log: escaped, and not.
/// An event that holds no output is a blank line.
fn event_output(line: &str) -> Option<(&str, String)> {
    #[derive(Deserialize)]
    struct Event<'a> {
        #[serde(borrow, alias = "Output", alias = "log")]
        rendered: Option<&'a RawValue>,
        #[serde(borrow)]
        message: Option<Box<Event<'a>>>,
        #[serde(rename = "Action", alias = "reason", alias = "stream")]
        kind: Option<serde::de::IgnoredAny>,
    }
    let event: Event = serde_json::from_str(line.starts_with("{\"").then_some(line)?).ok()?;
    event.kind?;
    let Some(output) = event.rendered.or(event.message.and_then(|message| message.rendered)) else {
        return Some(("", String::new()));
    };
    let quote = output.get().strip_prefix('"')?.strip_suffix('"')?.trim_end_matches("\\n");
    Some((quote, serde_json::from_str(output.get()).ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn inner(wrap: impl Fn(&str) -> String) -> Vec<String> {
        let lines: Vec<String> = ["FAIL cart", "", "  got 7"].repeat(3).into_iter().map(wrap).collect();
        let mut prefixes = Prefixes::default();
        lines.iter().for_each(|line| prefixes.learn(unstamped(line)));
        lines[..3].iter().map(|line| prefixes.unwrap(unstamped(line)).text.trim_end().to_owned()).collect()
    }

    #[test]
    fn each_runners_wrapping_comes_off() {
        let prefixes = ["apps/shop test: ", "@shop/web:test: ", "web-1   | ", "[0] ", "[unit tests] ", "#12 3.25 "];
        let nested = ["➤ YN0000: [@shop/web]: ", "#12 3.25 apps/shop test: ", "web-1   | [0] "];
        for prefix in prefixes.into_iter().chain(nested) {
            let marked = ["2026-03-09T14:05:07.123456Z 01O ", "[14:05:07]W:\t"];
            for stamp in ["", "2026-03-09T14:05:07.1234567Z ", "[14:05:07] ", "test\tRun\t2026-03-09T14:05:07.1Z "]
                .into_iter()
                .chain(marked)
            {
                assert_eq!(inner(|line| format!("{stamp}{prefix}{line}")), ["FAIL cart", "", "  got 7"], "{prefix}");
            }
        }
        let event = |line: &str| format!(r#"{{"Action":"output","Output":"{line}\n"}}"#);
        assert_eq!(inner(event), ["FAIL cart", "", "  got 7"]);
    }

    #[test]
    fn a_label_that_is_lined_up_inside_a_runners_prefix_stays() {
        let mut prefixes = Prefixes::default();
        (0..20).for_each(|_| ["web-1 |", "web-1 | Actual:   7"].iter().for_each(|line| prefixes.learn(line)));
        (0..20).for_each(|_| prefixes.learn("web-1 | [0]   got 7"));
        assert_eq!(prefixes.unwrap("web-1 | Actual:   7").text, "Actual:   7");
        assert_eq!(prefixes.unwrap("web-1 | [0]   got 7").text, "  got 7");
    }

    #[test]
    fn a_tools_own_prefix_stays() {
        for prefix in ["[ERROR] ", "src/a.c:3:1: ", "warning: ", "12 | ", "E "] {
            assert_eq!(inner(|line| format!("{prefix}{line}"))[0], format!("{prefix}FAIL cart"));
        }
    }
}
