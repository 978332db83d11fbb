//! Splits the start of a line into the sort of fields that headers are made of.

use lazyctx_document::time::{Calendar, Moment};
use lazyctx_reply::text;

use super::Level;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Class {
    Time,
    Level,
    /// In brackets, such as a thread's name.
    Bracketed,
    /// It ends in a colon, such as `sshd[24]:`.
    Tag,
    /// It ends in a bar.
    Cell,
    /// A number that ends in a bar.
    Counter,
    /// A lone `-`, `|` or `:`.
    Separator,
    Number,
    /// Such as a logger's name.
    Dotted,
    Word,
}

#[derive(Debug, Clone, Copy)]
pub struct Field<'a> {
    pub class: Class,
    /// Without its brackets or its colon.
    pub text: &'a str,
    /// Where the next field starts.
    pub end: usize,
    pub time: Option<Moment>,
    pub level: Option<Level>,
}

pub struct Fields<'a> {
    line: &'a str,
    at: usize,
    calendar: Calendar,
}

impl<'a> Fields<'a> {
    pub fn new(line: &'a str, calendar: Calendar) -> Self {
        Self { line, at: 0, calendar }
    }

    /// A field, with `end` as its length.
    fn read(&self, rest: &'a str) -> Field<'a> {
        let plain = |class, text, end| Field { class, text, end, time: None, level: None };
        if let Some(end) = closing_bracket(rest.as_bytes()) {
            let inside = text::slice(rest, 1, end).trim();
            let time = self.calendar.stamp(inside);
            // Serilog has both in one pair of brackets, and Apache puts a module before the level.
            let after = text::rest(inside, time.map_or(0, |(_, length)| length));
            let level =
                if after.len() < 24 { Level::named(after.rsplit([' ', ':']).next().unwrap_or(after)) } else { None };
            // Celery has a time, a level and a process.
            let level = level.or_else(|| Level::named(after.strip_prefix(": ")?.split_once('/')?.0));
            let class = match (time, level) {
                (Some(_), _) => Class::Time,
                (_, Some(_)) => Class::Level,
                _ => Class::Bracketed,
            };
            let end = end + 1 + usize::from(rest.as_bytes().get(end + 1) == Some(&b':'));
            return Field { time: time.map(|(time, _)| time), level, ..plain(class, inside, end) };
        }
        // glog joins the level to a date with no year.
        if let [b'I' | b'W' | b'E' | b'F', a, b, c, d, b' ', ..] = *rest.as_bytes()
            && [a, b, c, d].iter().all(u8::is_ascii_digit)
            && let Some((time, length)) =
                self.calendar.stamp(&format!("{}-{}", text::slice(rest, 1, 3), text::slice(rest, 3, 24)))
        {
            let level = Level::lettered(text::head(rest, 1));
            return Field { time: Some(time), level, ..plain(Class::Time, "", length) };
        }
        if let Some((time, length)) = self.calendar.stamp(rest)
            && !rest.as_bytes().get(length).is_some_and(u8::is_ascii_alphanumeric)
        {
            let marks = rest.bytes().skip(length).take_while(|byte| b",:|]".contains(byte)).count();
            return Field { time: Some(time), ..plain(Class::Time, "", length + marks) };
        }
        let length = rest.bytes().position(|byte| matches!(byte, b' ' | b'\t' | b'|')).unwrap_or(rest.len());
        let word = text::head(rest, length);
        let has_bar = rest.as_bytes().get(length) == Some(&b'|');
        // Python's default is `ERROR:name:message`, and Laravel's `production.ERROR:`.
        let first = text::head(word, word.bytes().position(|byte| byte == b':').unwrap_or(length));
        let last = first.bytes().rposition(|byte| byte == b'.').map(|dot| text::rest(first, dot + 1));
        let last = last.filter(|last| !last.contains(char::is_lowercase));
        if let Some(level) = Level::named(last.unwrap_or(first)).or_else(|| Level::lettered(word)) {
            let end = if first.len() < length { first.len() + 1 } else { length + usize::from(has_bar) };
            return Field { level: Some(level), ..plain(Class::Level, first, end) };
        }
        let class = match word.as_bytes() {
            bytes if bytes.iter().all(|byte| b"-:>".contains(byte)) => Class::Separator,
            bytes if has_bar && bytes.iter().all(u8::is_ascii_digit) => Class::Counter,
            _ if has_bar => Class::Cell,
            [.., b':' | b']'] => Class::Tag,
            bytes if bytes.iter().all(|byte| byte.is_ascii_digit() || b"#:".contains(byte)) => Class::Number,
            [b'a'..=b'z', ..] if word.contains('.') && !word.contains(['=', '/', '(']) => Class::Dotted,
            _ => Class::Word,
        };
        plain(class, word.trim_end_matches([':', ']']), length + usize::from(has_bar))
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = Field<'a>;

    fn next(&mut self) -> Option<Field<'a>> {
        let rest = Some(text::rest(self.line, self.at)).filter(|rest| !rest.is_empty())?;
        let field = self.read(rest);
        self.at = self.line.len() - text::rest(rest, field.end).trim_ascii_start().len();
        Some(Field { end: self.at, ..field })
    }
}

fn closing_bracket(bytes: &[u8]) -> Option<usize> {
    if bytes.first() != Some(&b'[') {
        return None;
    }
    let mut depth = 0;
    memchr::memchr2_iter(b'[', b']', &bytes[..bytes.len().min(256)]).find(|at| {
        depth += if bytes[*at] == b'[' { 1 } else { -1 };
        depth == 0
    })
}
