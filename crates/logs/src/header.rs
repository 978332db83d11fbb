//! Finds a log's header from its own lines.
//!
//! A header is the columns in which nearly every line has the same sort of field. Lines that do not
//! follow it, as in a file that several programs write, are read one by one.

use std::hash::BuildHasher;
use std::io;

use lazyctx_document::Document;
use lazyctx_document::text::Text;
use lazyctx_document::time::{Calendar, Moment};
use lazyctx_reply::text;
use rustc_hash::FxBuildHasher;

use super::fields::{Class, Field, Fields};
use super::{Level, access, container, keyed, weblogic};

/// No header has more fields than this.
const MAX_COLUMNS: usize = 12;
/// How many columns of free words, such as a host's name, may lie between two of a known sort.
const WIDEST_GAP: usize = 3;
/// This many lines with no header may be one error's stack trace.
const LONGEST_TRACE: usize = 200;
const SAMPLE_BYTES: u64 = 48 << 10;

/// What one line says. Every text is a part of the line.
#[derive(Debug, Clone, Copy, Default)]
pub struct LogLine<'a> {
    pub time: Option<Moment>,
    pub level: Option<Level>,
    pub service: &'a str,
    /// The machine that wrote it.
    pub host: &'a str,
    pub message: &'a str,
    /// A second field that tells one such message from another: its error, or its address.
    pub detail: &'a str,
    pub is_keyed: bool,
    /// It has a field for an error, with one in it.
    pub has_error: bool,
    /// The HTTP status, if the line is about a request.
    pub status: Option<u16>,
    /// The container that printed it, in a log that several share.
    pub container: &'a str,
}

impl LogLine<'_> {
    /// It has only a time, a class and a method. `java.util.logging` puts the level and the message on the next line.
    pub(crate) fn is_class_and_method(&self) -> bool {
        let is_sentence = || self.message.bytes().filter(|byte| *byte == b' ').nth(1).is_some();
        if self.time.is_none() || self.level.is_some() || is_sentence() {
            return false;
        }
        let is_class = |word: &str| {
            word.starts_with(char::is_lowercase)
                && word.rsplit_once('.').is_some_and(|(_, name)| name.starts_with(char::is_uppercase))
        };
        let rest = if is_class(self.service) {
            Some(self.message)
        } else {
            self.message.split_once(' ').filter(|(first, _)| is_class(first)).map(|(_, rest)| rest)
        };
        rest.is_some_and(|method| !method.contains(' '))
    }
}

#[derive(Debug, Clone, Default)]
pub struct Layout {
    /// The sort of field in each column of the header; `Word` for one that varies.
    columns: Vec<Class>,
    calendar: Calendar,
    /// Lines have headers, so one that has none continues the record before it.
    pub has_headers: bool,
    pub has_times: bool,
    /// Most lines are a web server's requests.
    pub has_requests: bool,
    pub has_ids_in_paths: bool,
    /// Most lines are JSON or logfmt.
    pub is_keyed: bool,
    /// Most lines name their level.
    pub has_levels: bool,
    pub(crate) has_several_hosts: bool,
    pub first_time: Option<Moment>,
    pub(crate) status_column: Option<isize>,
    /// Some keyed records name a level, so the others are routine.
    names_levels: bool,
}

impl Layout {
    /// Learns from the start, the middle and the end of a document. An append must seldom change that, since
    /// the times in the index and the digests in the cache were read by it.
    pub fn of(document: &Document) -> io::Result<Self> {
        Self::of_text(&document.text, document.dates().calendar)
    }

    pub(crate) fn of_text(text: &Text, calendar: Calendar) -> io::Result<Self> {
        Ok(Self::learn(&text.steady_sample(SAMPLE_BYTES)?, calendar))
    }

    pub fn learn(sample: &str, calendar: Calendar) -> Self {
        let lines: Vec<&str> =
            sample.lines().filter(|line| !is_in_trace(container::unwrap(line, calendar).line)).collect();
        let unwrapped = lines.iter().map(|line| container::unwrap(line, calendar).line);
        let rows: Vec<Vec<Class>> = unwrapped.clone().filter_map(|line| header_classes(line, calendar)).collect();
        let mut layout = Self {
            columns: columns(&rows),
            calendar,
            status_column: access::status_column(unwrapped.clone()),
            names_levels: unwrapped
                .clone()
                .any(|line| keyed::read(line, calendar).is_some_and(|entry| entry.level.is_some())),
            ..Self::default()
        };
        let mut count = lines.len();
        let mut headed = 0;
        let mut timed = 0;
        let mut dated = Vec::new();
        let mut requests = 0;
        let mut levelled = 0;
        let mut numbered = 0;
        let mut keyed = 0;
        let mut is_after_source = false;
        let mut host = None;
        let mut in_traces = 0;
        let mut trace_left = 0;
        for line in lines {
            let entry = layout.read(line);
            let is_second_line =
                std::mem::replace(&mut is_after_source, entry.is_class_and_method()) && entry.level.is_some();
            timed += usize::from(entry.time.is_some() || is_second_line);
            requests += usize::from(entry.status.is_some());
            levelled += usize::from(entry.level.is_some()) + usize::from(is_second_line);
            numbered += usize::from(entry.status.is_some() && access::has_id_in_path(entry.message));
            keyed += usize::from(entry.is_keyed);
            layout.has_several_hosts |= !entry.host.is_empty() && entry.host != *host.get_or_insert(entry.host);
            layout.first_time = layout.first_time.or(entry.time);
            dated.extend(entry.time.filter(|time| time.date.is_some()));
            if entry.time.is_some() || entry.level.is_some() {
                headed += 1;
                let level = entry.level.unwrap_or_else(|| Level::of_wording(entry.message));
                let is_trouble = entry.time.is_some() && level <= Level::Warning;
                trace_left = if is_trouble { LONGEST_TRACE } else { 0 };
            } else if trace_left > 0 {
                trace_left -= 1;
                in_traces += 1;
            }
        }
        // What stands under an error is its trace, however it is laid out. But a build may have an error or two like that.
        if timed >= 3 {
            count -= in_traces;
        }
        // A logger may start with a few lines of its own, which have no date.
        if dated.len() * 2 > timed {
            layout.first_time = dated.first().copied();
        }
        layout.has_headers = headed * 2 > count;
        layout.has_times = timed * 2 > count;
        layout.has_levels = levelled * 2 > count;
        layout.has_requests = requests * 2 > count;
        layout.has_ids_in_paths = numbered * 20 > requests;
        layout.is_keyed = keyed * 2 > count;
        layout
    }

    /// False if its lines give only a time of day.
    pub fn has_dates(&self) -> bool {
        self.first_time.is_none_or(|time| time.date.is_some())
    }

    /// Layouts with the same fingerprint read every line alike.
    pub fn fingerprint(&self) -> u64 {
        let rules = (
            &self.columns,
            self.calendar,
            self.has_headers,
            self.status_column,
            self.names_levels,
            self.has_several_hosts,
        );
        FxBuildHasher.hash_one(rules)
    }

    /// Only the part that is needed to find a line's time. That seldom changes as a log grows, though the rest may.
    pub(crate) fn up_to_time(mut self) -> Self {
        if let Some(time) = self.columns.iter().position(|class| *class == Class::Time) {
            self.columns.truncate(time + 1);
        }
        Self { names_levels: false, has_several_hosts: false, ..self }
    }

    /// Most lines start with their time, and then the rest need not be read.
    pub fn time_of(&self, line: &str) -> Option<Moment> {
        let first = Fields::new(container::unwrap(line, self.calendar).line, self.calendar).next();
        first.and_then(|field| field.time).or_else(|| self.read(line).time)
    }

    pub fn read<'a>(&self, line: &'a str) -> LogLine<'a> {
        let outer = container::unwrap(line, self.calendar);
        let mut entry = self.read_unwrapped(outer.line);
        // A runtime's record may hold the program's own, with a header of its own.
        if entry.level.is_none() && entry.time.is_some() {
            let read = if entry.is_keyed { keyed::read_escaped } else { keyed::read };
            let inner = read(entry.message, self.calendar).unwrap_or_else(|| read_alone(entry.message, self.calendar));
            if inner.level.is_some() {
                let service = if entry.service.is_empty() { inner.service } else { entry.service };
                entry = LogLine {
                    time: entry.time,
                    service,
                    host: if entry.host.is_empty() { inner.host } else { entry.host },
                    is_keyed: entry.is_keyed || inner.is_keyed,
                    ..inner
                };
            }
        }
        if !entry.is_keyed
            && let Some(request) = access::read(outer.line, self.status_column)
        {
            entry.status = Some(request.status);
            if entry.level.is_none() {
                let time = entry.time.or_else(|| access::time(outer.line, self.calendar));
                entry = LogLine { time, message: request.text, status: entry.status, ..LogLine::default() };
            }
        }
        // A request's status says more than the level at which every request is logged.
        if entry.level.is_none_or(|level| level == Level::Info) {
            let unnamed = (entry.is_keyed && self.names_levels).then_some(Level::Info);
            entry.level = entry
                .status
                .map(Level::of_status)
                .or(entry.level)
                .or(unnamed)
                .or(entry.has_error.then_some(Level::Error));
        }
        let service = if outer.service.is_empty() { entry.service } else { outer.service };
        LogLine { time: entry.time.or(outer.time), service, container: outer.service, ..entry }
    }

    fn read_unwrapped<'a>(&self, line: &'a str) -> LogLine<'a> {
        // On the wire, syslog starts with its priority, and perhaps a version.
        if let Some((priority, rest)) = line.strip_prefix('<').and_then(|rest| rest.split_once('>'))
            && let Ok(priority) = priority.parse::<u8>()
        {
            let entry = rest.strip_prefix("1 ").and_then(|rest| read_rfc_5424(rest, self.calendar));
            let entry = entry.unwrap_or_else(|| read_alone(rest.strip_prefix("1 ").unwrap_or(rest), self.calendar));
            return LogLine { level: Level::of_priority(u32::from(priority % 8)), ..entry };
        }
        let read = keyed::read(line, self.calendar)
            .or_else(|| weblogic::read(line, self.calendar))
            .or_else(|| self.by_columns(line));
        read.unwrap_or_else(|| read_alone(line, self.calendar))
    }

    fn by_columns<'a>(&self, line: &'a str) -> Option<LogLine<'a>> {
        // Where lines have only their first field in common, each is better read by itself.
        let anchor = self.columns.iter().position(|class| matches!(class, Class::Time | Class::Level))?;
        if self.columns.len() <= 1 {
            return None;
        }
        let mut fields = Fields::new(line, self.calendar);
        let mut header = Header::new(line);
        let mut accepted = header;
        for (index, (expected, field)) in self.columns.iter().zip(fields.by_ref()).enumerate() {
            if index == anchor && field.class != *expected {
                return None;
            }
            // Headers vary in length. Where a word stands in place of brackets, the message has begun.
            if *expected == Class::Bracketed && field.class == Class::Word && index > anchor {
                return Some(accepted.entry);
            }
            header.add(&field, *expected);
            if field.class == *expected && field.class != Class::Word {
                accepted = header;
            }
            // PostgreSQL ends its header so, and its messages have colons of their own.
            if field.class == Class::Level && text::head(line, field.end).ends_with(":  ") {
                return Some(accepted.entry);
            }
        }
        // A name with a space in it pushes the header's last field along.
        if let Some(last @ (Class::Tag | Class::Separator)) = self.columns.last().copied()
            && accepted.entry.message.len() != header.entry.message.len()
            && let Some(field) = fields.take(2).find(|field| field.class == last)
        {
            header.add(&field, last);
            accepted = header;
        }
        Some(accepted.entry)
    }
}

/// A time, a host, a program, two ids, and then a dash or structured data before the message.
fn read_rfc_5424(line: &str, calendar: Calendar) -> Option<LogLine<'_>> {
    let mut fields = line.splitn(6, ' ');
    let (time, host, service) = (calendar.stamp(fields.next()?)?.0, fields.next()?, fields.next()?);
    let rest = fields.nth(2).filter(|rest| *rest == "-" || rest.starts_with("- ") || rest.starts_with('['))?;
    let message = rest.strip_prefix("- ").or_else(|| Some(rest.strip_prefix('[')?.split_once("] ")?.1));
    Some(LogLine { time: Some(time), host, service, message: message.unwrap_or(rest), ..LogLine::default() })
}

/// The classes of a line's first fields. `None` if it has no header.
fn header_classes(line: &str, calendar: Calendar) -> Option<Vec<Class>> {
    let mut row = Vec::new();
    for field in Fields::new(line, calendar).take(MAX_COLUMNS) {
        // After a level, a word with a comma is a part of a sentence.
        if field.class == Class::Word && field.text.ends_with(',') && row.contains(&Class::Level) {
            break;
        }
        row.push(field.class);
    }
    (row.contains(&Class::Time) || row.iter().take(2).any(|class| *class == Class::Level)).then_some(row)
}

/// The class that nearly all rows have in a column, or `Word` if they differ.
fn usual_class(rows: &[Vec<Class>], index: usize) -> Class {
    let mut classes: Vec<Class> = rows.iter().filter_map(|row| row.get(index).copied()).collect();
    classes.sort_unstable();
    let run = classes.chunk_by(|a, b| a == b).find(|run| run.len() >= 2 && run.len() * 10 >= rows.len() * 8);
    run.map_or(Class::Word, |run| run[0])
}

/// The columns up to the last in which nearly all rows agree.
fn columns(rows: &[Vec<Class>]) -> Vec<Class> {
    let mut columns = Vec::new();
    let mut width = 0;
    for index in 0..MAX_COLUMNS {
        let class = usual_class(rows, index);
        let is_anchored = columns.iter().any(|class| matches!(class, Class::Time | Class::Level));
        // After a level, or a tag with its colon, free words are the message.
        let gap = if columns[..width].iter().any(|class| matches!(class, Class::Level | Class::Tag)) { 1 } else { 2 };
        let reach = match class {
            Class::Word => None,
            _ if !is_anchored => Some(MAX_COLUMNS),
            Class::Time | Class::Level => Some(WIDEST_GAP + 1),
            // Between bars, one name belongs to the header and so do numbers, but words after those are the message.
            Class::Cell if columns[..width].contains(&Class::Cell) => None,
            Class::Cell | Class::Counter => Some(0),
            Class::Tag if columns[width - 1] == Class::Tag => Some(0),
            Class::Tag | Class::Separator | Class::Bracketed => Some(gap),
            Class::Number | Class::Dotted if columns[width - 1] == Class::Tag => None,
            Class::Number | Class::Dotted => Some(0),
        };
        columns.push(class);
        if reach.is_some_and(|reach| index - width <= reach) {
            width = index + 1;
        }
    }
    columns.truncate(width);
    columns
}

/// An entry, as its header is read field by field.
#[derive(Clone, Copy)]
struct Header<'a> {
    line: &'a str,
    entry: LogLine<'a>,
    /// The field before, if it could be a name.
    name: &'a str,
    has_logger: bool,
    /// How many fields have been read, and the last if it could be a host. syslog has one between the time and the program.
    count: usize,
    previous: &'a str,
}

impl<'a> Header<'a> {
    fn new(line: &'a str) -> Self {
        Self {
            line,
            entry: LogLine { message: line, ..LogLine::default() },
            name: "",
            has_logger: false,
            count: 0,
            previous: "",
        }
    }

    fn add(&mut self, field: &Field<'a>, expected: Class) {
        let entry = &mut self.entry;
        entry.message = text::rest(self.line, field.end);
        if matches!(expected, Class::Time | Class::Level | Class::Bracketed) {
            entry.time = entry.time.or(field.time);
            entry.level = entry.level.or(field.level);
        }
        // A plain word between the time and the level.
        if expected == Class::Level && self.count == 2 && entry.time.is_some() && self.previous != entry.service {
            entry.host = self.previous;
        }
        let name = field
            .text
            .split(['[', '('])
            .next()
            .filter(|name| name.starts_with(char::is_alphabetic) && !name.contains(' '));
        match (expected, name) {
            (Class::Tag | Class::Cell | Class::Dotted, Some(name)) if !self.has_logger => {
                entry.service = name;
                self.has_logger = true;
                if expected == Class::Tag && self.count == 2 && entry.time.is_some() && entry.level.is_none() {
                    entry.host = self.previous;
                }
            }
            (Class::Separator, _) if !self.has_logger && !self.name.is_empty() => entry.service = self.name,
            // Brackets also hold threads and ids.
            (Class::Bracketed, Some(name))
                if entry.service.is_empty() && !name.contains(|c: char| c.is_ascii_digit() || c == ':') =>
            {
                entry.service = name
            }
            _ => {}
        }
        self.count += 1;
        self.previous = if matches!(field.class, Class::Word | Class::Dotted) { field.text } else { "" };
        self.name = if expected == Class::Word { name.unwrap_or_default() } else { "" };
    }
}

/// Reads a line by itself: its header is the fields at its start that could be nothing else.
fn read_alone(line: &str, calendar: Calendar) -> LogLine<'_> {
    let mut header = Header::new(line);
    let mut accepted = header;
    let mut words = 0;
    let mut are_pairs = true;
    for field in Fields::new(line, calendar).take(MAX_COLUMNS).take_while(|_| !line.starts_with([' ', '\t'])) {
        let LogLine { time, level, .. } = header.entry;
        // "Error reading x" has no header, and "I think" no level.
        let is_marked =
            !field.text.contains(char::is_lowercase) || !text::head(line, field.end).trim_end().ends_with(field.text);
        let belongs = match field.class {
            // Only `key=value` fields make such a gap.
            class if words > 1 => {
                class == Class::Level
                    && !field.text.contains(char::is_lowercase)
                    && text::head(line, field.end).trim_end().ends_with(':')
            }
            Class::Time => time.is_none(),
            Class::Level if field.text.len() == 1 => level.is_none() && time.is_some() && words == 0,
            // PostgreSQL may put a user before its level, which it ends with two spaces.
            Class::Level => {
                level.is_none()
                    && is_marked
                    && (words == 0 || time.is_some() || text::head(line, field.end).ends_with(":  "))
            }
            Class::Tag | Class::Cell => {
                time.is_some() && !field.text.contains("Error") && !field.text.contains("Exception")
            }
            // A time's zone may stand before a bracket.
            Class::Bracketed => words == 0 || (time.is_some() && level.is_none() && header.name.len() <= 4),
            Class::Separator => true,
            Class::Number | Class::Counter => time.is_some() && level.is_none() && words == 0,
            Class::Dotted | Class::Word => false,
        };
        words = if belongs { 0 } else { words + 1 };
        header.add(&field, if belongs { field.class } else { Class::Word });
        if belongs && (header.entry.time.is_some() || header.entry.level.is_some()) {
            accepted = header;
        }
        // Sidekiq puts any number of those before its level.
        are_pairs = belongs || (are_pairs && level.is_none() && field.text.contains('='));
        if (words > usize::from(level.is_none()) && !are_pairs)
            || (belongs && matches!(field.class, Class::Tag | Class::Cell))
        {
            break;
        }
    }
    accepted.entry
}

/// Blank, indented, or one of the few lines of a stack trace that are not.
pub fn is_in_trace(line: &str) -> bool {
    line.is_empty()
        || line.starts_with([' ', '\t', '}', ']'])
        || line.starts_with("Caused by")
        || line.starts_with("at ")
        || matches!(line.as_bytes(), [b'#', b'0'..=b'9', ..])
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A line of each format, with its level, service and message. All are from 14:05:07.
    const SAMPLES: [(&str, Option<Level>, &str, &str); 28] = [
        ("[2026-03-09 14:05:07,123: ERROR/ForkPoolWorker-1] Task raised", Some(Level::Error), "", "Task raised"),
        ("2026-03-09T14:05:07.1Z pid=7 tid=a1 class=Mail jid=9f WARN: No box", Some(Level::Warning), "", "No box"),
        (
            "####<Mar 9, 2026 2:05:07,123 PM UTC> <Error> <JDBC> <web1> <main> <<WLS Kernel>> <> <BEA-001112> <No <a> <b>>",
            Some(Level::Error),
            "JDBC",
            "No <a> <b>",
        ),
        (
            "<Mar 9, 2026 2:05:07 PM UTC> <Notice> <Server> <BEA-002613> <Listening>",
            Some(Level::Info),
            "Server",
            "Listening",
        ),
        ("09-三月-2026 14:05:07.123 严重 [exec-1] 连接池已满", Some(Level::Error), "", "连接池已满"),
        ("3月 09 14:05:07 web1 sshd[24]: Session opened", None, "sshd", "Session opened"),
        ("Mar  9 14:05:07 web1 sshd[24]: Session opened", None, "sshd", "Session opened"),
        ("<11>1 2026-03-09T14:05:07Z web1 cron: Job died", Some(Level::Error), "cron", "Job died"),
        (
            "2026-03-09 14:05:07,123 WARN [main] com.shop.Cart: Cart is big",
            Some(Level::Warning),
            "com.shop.Cart",
            "Cart is big",
        ),
        ("14:05:07.123 [pool-1] ERROR com.shop.Cart - No cart", Some(Level::Error), "com.shop.Cart", "No cart"),
        (
            "2026-03-09T14:05:07.1+08:00  INFO 7 --- [  main] c.s.App   : Started App",
            Some(Level::Info),
            "c.s.App",
            "Started App",
        ),
        ("2026-03-09 14:05:07,123 - billing - CRITICAL - No ledger", Some(Level::Fatal), "billing", "No ledger"),
        ("E0309 14:05:07.123456   17 sync.go:53] Sync failed", Some(Level::Error), "sync.go:53", "Sync failed"),
        ("03-09 14:05:07.123  17  18 W Camera: No light", Some(Level::Warning), "Camera", "No light"),
        ("[Mon Mar 09 14:05:07.1 2026] [core:error] [pid 7] No such page", Some(Level::Error), "", "No such page"),
        ("2026/03/09 14:05:07 [emerg] 7#7: Bind failed", Some(Level::Fatal), "", "Bind failed"),
        ("2026-03-09 14:05:07.123 PDT [77] FATAL:  role: none", Some(Level::Fatal), "", "role: none"),
        ("[14:05:07 ERR] Payment declined", Some(Level::Error), "", "Payment declined"),
        ("20260309-14:05:07:123|Steps|77|Counted again", None, "Steps", "Counted again"),
        ("2026年3月9日 14:05:07 [错误] 支付失败", Some(Level::Error), "", "支付失败"),
        (
            r#"10.0.0.7 - ada [09/Mar/2026:14:05:07 +0000] "GET /a HTTP/1.1" 502 9 "-" "curl""#,
            Some(Level::Error),
            "",
            r#""GET /a HTTP/1.1" 502"#,
        ),
        (
            r#"ts=2026-03-09T14:05:07Z level=warn component=db msg="Slow \"query\"" ms=9"#,
            Some(Level::Warning),
            "db",
            r#"Slow \"query\""#,
        ),
        (r#"{"level":50,"time":1773065107123,"name":"api","msg":"No route"}"#, Some(Level::Error), "api", "No route"),
        (
            r#"{"@timestamp":"2026-03-09T14:05:07Z","log":{"level":"WARN"},"message":"Low","service":{"name":"db"}}"#,
            Some(Level::Warning),
            "db",
            "Low",
        ),
        (
            r#"{"__REALTIME_TIMESTAMP":"1773065107000001","PRIORITY":"2","MESSAGE":"Disk gone"}"#,
            Some(Level::Fatal),
            "",
            "Disk gone",
        ),
        (
            r#"{"log":"ERROR No route\n","stream":"stderr","time":"2026-03-09T14:05:07.1Z"}"#,
            Some(Level::Error),
            "",
            "No route",
        ),
        (
            r#"2026-03-09T14:05:07.123456789Z stderr F {"level":"error","msg":"No route"}"#,
            Some(Level::Error),
            "",
            "No route",
        ),
        ("api-1   | 2026-03-09 14:05:07 ERROR No route", Some(Level::Error), "api-1", "No route"),
    ];

    #[test]
    fn each_format_is_learnt_from_its_own_lines() {
        for (line, level, service, message) in SAMPLES {
            let entry = Layout::learn(&format!("{line}\n").repeat(3), Calendar::in_year(2026)).read(line);
            let second = entry.time.map(|time| time.second);
            assert_eq!(
                (second, entry.level, entry.service, entry.message),
                (Some(50_707), level, service, message),
                "{line}"
            );
        }
    }

    #[test]
    fn formats_mixed_in_one_file_keep_their_times_and_levels() {
        let layout = Layout::learn(&SAMPLES.map(|(line, ..)| line).join("\n"), Calendar::in_year(2026));
        for (line, level, ..) in SAMPLES {
            let entry = layout.read(line);
            assert_eq!((entry.time.map(|time| time.second), entry.level), (Some(50_707), level), "{line}");
        }
    }

    #[test]
    fn a_message_that_mentions_a_level_or_a_time_has_none() {
        let layout = Layout::learn("", Calendar::in_year(2026));
        for line in ["Error reading the file", "I think so", "the job ran at 14:05:07", "  ERROR in a trace"] {
            let entry = layout.read(line);
            assert_eq!((entry.time, entry.level, entry.message), (None, None, line));
        }
    }
}
