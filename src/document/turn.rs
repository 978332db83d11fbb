//! The line that opens a turn in a transcript or a chat: `[time] Speaker: text`.

use crate::text;

#[derive(Debug, PartialEq, Eq)]
pub struct Turn<'a> {
    pub time: Option<&'a str>,
    pub speaker: &'a str,
    pub text: &'a str,
}

impl<'a> Turn<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        let bracketed = line.strip_prefix('[').and_then(|rest| rest.split_once("] "));
        let (time, rest) = match bracketed {
            Some((time, rest)) if time.len() <= 32 && time.contains(':') => (Some(time), rest),
            _ => (None, line),
        };
        let (at, colon) = text::head(rest, 120).match_indices([':', '：']).next()?;
        let (speaker, said) = (text::head(rest, at), text::rest(rest, at + colon.len()));
        let is_set_off = colon != ":" || said.is_empty() || said.starts_with(' ') || !speaker.is_ascii();
        (is_set_off && is_name(speaker)).then(|| Self { time, speaker, text: said.trim_start() })
    }
}

/// A few words, perhaps with a title in brackets after them.
fn is_name(label: &str) -> bool {
    let name = label.split(['(', '（']).next().unwrap_or(label);
    name.starts_with(char::is_alphabetic)
        && name.chars().all(|c| c.is_alphanumeric() || " .'’-_·".contains(c))
        && name.split_whitespace().count() <= 5
        && name.chars().filter(|c| !c.is_ascii()).count() <= 16
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn turns_are_told_from_other_lines() {
        assert_eq!(
            Turn::parse("[00:01:40] Li Wei: Hello: all"),
            Some(Turn { time: Some("00:01:40"), speaker: "Li Wei", text: "Hello: all" })
        );
        assert_eq!(Turn::parse("王芳：好的"), Some(Turn { time: None, speaker: "王芳", text: "好的" }));
        for line in ["https://example.com", "  indented: no", "12:30 lunch", "so, as I said before: no"] {
            assert_eq!(Turn::parse(line), None);
        }
    }
}
