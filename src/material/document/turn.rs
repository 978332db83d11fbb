//! The turn model that transcripts and chats share: who spoke, when, and what they said.
//!
//! Rendered views write `[time] Speaker: text`. Plain transcripts are read as they stand, in any of
//! their usual spellings.

use std::sync::LazyLock;

use regex::Regex;

use crate::base::text;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Turn<'a> {
    pub time: Option<&'a str>,
    pub speaker: &'a str,
    /// The rest of the line. It is empty when the name has the line to itself.
    pub text: &'a str,
}

const TIME: &str = r"(?:[0-9]{4}[-/][0-9]{1,2}[-/][0-9]{1,2}[ T,]+)?[0-9]{1,2}:[0-9]{2}(?::[0-9]{2})?(?:[.,][0-9]+)?(?: ?[AaPp][Mm]|Z)?";

static TIME_FIRST: LazyLock<Regex> =
    LazyLock::new(|| compile(&format!(r"^[\[(（]?({TIME})(?: ?-+>? ?{TIME})?[\])）]?[ \t|-]*")));
static TIME_AFTER_NAME: LazyLock<Regex> =
    LazyLock::new(|| compile(&format!(r"^[\[(（]?({TIME})[\])）]?\**(?:[:：]\**|[ \t]*$)")));

fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

impl<'a> Turn<'a> {
    /// The turn that a line opens, if it opens one.
    pub fn parse(line: &'a str) -> Option<Self> {
        let line = line.strip_prefix("- ").unwrap_or(line);
        let has_time = line.trim_start_matches(['[', '(', '（']).starts_with(|c: char| c.is_ascii_digit());
        let (time, rest) = match has_time.then(|| TIME_FIRST.captures(line)).flatten() {
            Some(found) => (Some(found.get(1)?.as_str()), text::rest(line, found.get(0)?.end())),
            None => (None, line),
        };
        let bare = |label: &'a str| {
            label.trim_end().trim_matches(['*', '[', ']', '【', '】']).trim_end_matches([' ', '|', '-'])
        };
        let Some((at, colon)) = text::head(rest, 160).match_indices([':', '：']).next() else {
            let is_heading = time.is_some() && is_name(bare(rest)) && is_capitalised(bare(rest));
            return is_heading.then(|| Self { time, speaker: bare(rest), text: "" });
        };
        let label = text::head(rest, at);
        let said = text::rest(rest, at + colon.len());
        // The colon may be that of a time after the name.
        if said.starts_with(|c: char| c.is_ascii_digit()) && label.ends_with(|c: char| c.is_ascii_digit()) {
            for (start, _) in label.char_indices().filter(|(_, c)| " \t([（".contains(*c)) {
                let after = text::rest(rest, start).trim_start();
                if let Some(found) = TIME_AFTER_NAME.captures(after) {
                    let speaker = bare(text::head(label, start));
                    let text = text::rest(after, found.get(0)?.end()).trim_start();
                    return is_name(speaker).then_some(Self { time: Some(found.get(1)?.as_str()), speaker, text });
                }
            }
        }
        let said = said.strip_prefix("**").unwrap_or(said);
        let is_set_off = colon != ":" || said.is_empty() || said.starts_with(char::is_whitespace) || !label.is_ascii();
        (is_set_off && is_name(bare(label))).then(|| Self { time, speaker: bare(label), text: said.trim_start() })
    }

    /// The time that a line starts with or gives after a name, whether or not it has a speaker.
    pub fn time_of(line: &'a str) -> Option<&'a str> {
        Self::parse(line).map_or_else(|| Some(TIME_FIRST.captures(line)?.get(1)?.as_str()), |turn| turn.time)
    }

    /// The speaker without a title or a role in brackets.
    pub fn name(&self) -> &'a str {
        let name = self.speaker.split(['(', '（']).next().unwrap_or(self.speaker).trim_end();
        ["Right ", "Hon. ", "Mr. ", "Mrs. ", "Ms. ", "Dr. ", "Prof. "]
            .iter()
            .fold(name, |name, title| name.strip_prefix(title).unwrap_or(name))
    }
}

/// Follows the turns of a text line by line, since a turn may run over many lines.
#[derive(Default)]
pub struct Turns<'a> {
    current: Option<Turn<'a>>,
}

impl<'a> Turns<'a> {
    /// The turn that `line` is in, with what is said on this line as its text. A turn with no time
    /// has that of the one before.
    pub fn next(&mut self, line: &'a str) -> Option<Turn<'a>> {
        self.current = match Turn::parse(line) {
            Some(turn) => Some(Turn { time: turn.time.or(self.current.and_then(|last| last.time)), ..turn }),
            // A recording may have times and no speakers.
            None if line.starts_with('[')
                && let Some(time) = Turn::time_of(line) =>
            {
                Some(Turn { time: Some(time), speaker: "", text: line.split_once("] ").map_or(line, |(_, text)| text) })
            }
            None => self.current.map(|turn| Turn { text: line, ..turn }),
        };
        self.current
    }
}

/// A few words, perhaps with a role in brackets after them.
fn is_name(label: &str) -> bool {
    let name = label.split(['(', '（']).next().unwrap_or(label);
    name.starts_with(char::is_alphabetic)
        && name.chars().all(|c| c.is_alphanumeric() || c.is_whitespace() || ".'’-_·".contains(c))
        && name.split_whitespace().count() <= 6
        && name.chars().filter(|c| !c.is_ascii()).count() <= 16
}

/// Tells a name after a time from a short remark after one.
fn is_capitalised(name: &str) -> bool {
    let is_short = name.is_ascii() || name.chars().count() <= 5 || name.contains(' ');
    is_short && !name.ends_with('.') && !name.split(' ').any(|word| word.starts_with(char::is_lowercase))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_spellings_give_one_model() {
        for (line, time, speaker, text) in [
            ("[00:01:40] Li Wei: Hello: all", Some("00:01:40"), "Li Wei", "Hello: all"),
            ("2026-03-09 14:05 - Li: Hi", Some("2026-03-09 14:05"), "Li", "Hi"),
            ("Li (1:40): Hi", Some("1:40"), "Li", "Hi"),
            ("**Li** [2:05 PM]: Hi", Some("2:05 PM"), "Li", "Hi"),
            ("- **Li:** Hi", None, "Li", "Hi"),
            ("王芳：好的", None, "王芳", "好的"),
            ("王芳（00:03:12）：好的", Some("00:03:12"), "王芳", "好的"),
            ("发言人1 00:05", Some("00:05"), "发言人1", ""),
            ("Speaker 2   0:05", Some("0:05"), "Speaker 2", ""),
            ("[Li Wei] 10:02:33", Some("10:02:33"), "Li Wei", ""),
            ("00:01:02 Li Wei", Some("00:01:02"), "Li Wei", ""),
            ("Li Wei:", None, "Li Wei", ""),
        ] {
            assert_eq!(Turn::parse(line), Some(Turn { time, speaker, text }), "{line}");
        }
        for line in [
            "https://example.com",
            "  indented: no",
            "12:30 lunch",
            "so, as I said before: no",
            "We meet at 12:30 today",
        ] {
            assert_eq!(Turn::parse(line), None, "{line}");
        }
    }
}
