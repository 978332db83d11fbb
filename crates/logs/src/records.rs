//! Joins a log's lines into records: a line with a header, and the stack trace under it.

use std::io;
use std::ops::ControlFlow;

use lazyctx_document::Document;
use lazyctx_document::time::Moment;
use lazyctx_reply::{Deadline, Lines, text};

use super::header::is_in_trace;
use super::shape::without_context;
use super::{Layout, Level, LogLine};

/// Only this much of the start of a message is looked at, and this much of its end.
const LONGEST_MESSAGE: usize = 1000;
const END_OF_MESSAGE: usize = 200;
/// And this much of what stands on either side of it.
const LONGEST_CONTEXT: usize = 4000;
/// Lines that start a record of their own, though they have no header.
const CRASHES: [&str; 8] = [
    "panic: ",
    "fatal error: ",
    "Exception in thread ",
    "Unhandled exception",
    "Segmentation fault",
    "terminate called ",
    "Fatal Python error",
    "Uncaught ",
];
const TRACEBACK: &str = "Traceback (most recent call last)";

/// After this many lines of other containers, a record is over.
const LONGEST_INTERRUPTION: u64 = 200;

#[derive(Debug, Clone)]
pub struct Record {
    /// From its first line to its last.
    pub lines: Lines,
    /// Those among them that other containers printed.
    interruptions: Vec<Lines>,
    container: String,
    pub status: Option<u16>,
    /// Its own, or that of the record before it.
    pub time: Option<Moment>,
    pub level: Option<Level>,
    pub service: String,
    pub host: String,
    /// As it stands in its line, with `…` between two fields.
    pub message: String,
    pub message_line: u64,
    /// The rest of its first line, which is its header or its other fields, and the exceptions that wrap its cause.
    pub(crate) context: String,
    /// Python's frames have begun, and the line after them names the exception.
    is_in_frames: bool,
    /// So far it has only a line that [`LogLine::is_class_and_method`].
    awaits_level: bool,
    /// Its traceback has the record's header on every line.
    has_headed_trace: bool,
    /// The line of its stack trace that names the root cause.
    pub cause: Option<(u64, String)>,
}

impl Record {
    fn empty() -> Self {
        Self {
            lines: Lines::ALL,
            interruptions: Vec::new(),
            container: String::new(),
            status: None,
            time: None,
            level: None,
            service: String::new(),
            host: String::new(),
            message: String::new(),
            message_line: 0,
            context: String::new(),
            is_in_frames: false,
            awaits_level: false,
            has_headed_trace: false,
            cause: None,
        }
    }

    /// Its own lines, in order.
    pub fn pieces(&self) -> impl Iterator<Item = Lines> {
        let firsts = [self.lines.first].into_iter().chain(self.interruptions.iter().map(|other| other.last + 1));
        let lasts = self.interruptions.iter().map(|other| other.first - 1).chain([self.lines.last]);
        firsts.zip(lasts).map(|(first, last)| Lines::new(first, last))
    }

    fn start(&mut self, number: u64, line: &str, entry: &LogLine) {
        self.lines = Lines::new(number, number);
        self.time = entry.time.or(self.time);
        self.level = entry.level;
        self.status = entry.status;
        self.interruptions.clear();
        self.has_headed_trace = false;
        self.awaits_level = entry.is_class_and_method();
        entry.container.clone_into(&mut self.container);
        self.cause = None;
        self.message_line = number;
        self.is_in_frames = entry.message.starts_with(TRACEBACK);
        text::head(entry.service, 100).clone_into(&mut self.service);
        text::head(entry.host, 100).clone_into(&mut self.host);
        self.message.clear();
        let mut parts = [entry.message.trim_ascii(), entry.detail];
        // In the order of the line, so that the whole is a true quote.
        if parts[1].as_ptr() < parts[0].as_ptr() {
            parts.reverse();
        }
        self.context.clear();
        let mut done = 0;
        for part in parts.into_iter().filter(|part| !part.is_empty()) {
            let start = text::offset_of(part, line).max(done);
            self.context.push_str(text::head(text::slice(line, done, start), LONGEST_CONTEXT));
            done = start + part.len();
            let gap = if self.message.is_empty() || self.message.ends_with('…') { "" } else { " … " };
            self.message.extend([gap, &text::shorten_middle(part, LONGEST_MESSAGE, END_OF_MESSAGE)]);
        }
        self.context.push_str(text::head(text::rest(line, done), LONGEST_CONTEXT));
    }

    fn extend(&mut self, number: u64, entry: &LogLine) {
        let is_second_line = std::mem::take(&mut self.awaits_level) && entry.level.is_some();
        if is_second_line {
            self.level = entry.level;
            if self.service.is_empty() {
                self.message.split(' ').next().unwrap_or_default().clone_into(&mut self.service);
            }
            self.message.clear();
        }
        self.has_headed_trace = entry.level.is_some() && !is_second_line;
        let line = if self.has_headed_trace { without_context(entry.message) } else { entry.message };
        if self.lines.last + 1 < number {
            self.interruptions.push(Lines::new(self.lines.last + 1, number - 1));
        }
        self.lines.last = number;
        // A header swallows the indentation that tells frames from the exception.
        let follows_frames =
            self.is_in_frames && if self.has_headed_trace { names_exception(line) } else { !is_in_trace(line) };
        let text = line.trim();
        self.is_in_frames = line.starts_with(TRACEBACK) || (self.is_in_frames && !follows_frames);
        if self.message.is_empty() {
            // .NET and Rails put the message under its header.
            self.message_line = number;
            self.message = text::shorten_middle(text, LONGEST_MESSAGE, END_OF_MESSAGE).into_owned();
        } else if line.starts_with("Caused by")
            || (self.cause.is_none() && (follows_frames || (!self.is_in_frames && names_exception(text))))
        {
            // Java names the root cause last, and Python first.
            let cause = text::shorten_middle(text, LONGEST_MESSAGE, END_OF_MESSAGE).into_owned();
            // The exceptions around it may be all that names the address.
            if let Some((_, outer)) =
                self.cause.replace((number, cause)).filter(|_| self.context.len() < LONGEST_CONTEXT)
            {
                self.context.extend([" ", &outer]);
            }
        }
    }

    /// Whether a line starts a record of its own and does not continue this one. It may be given a level for that.
    fn is_ended_by(&self, entry: &mut LogLine, line: &str, layout: &Layout) -> bool {
        let body = entry.message;
        let is_trouble = self.level.is_some_and(|level| level <= Level::Warning);
        if CRASHES.iter().any(|start| body.starts_with(start))
            || (body.starts_with("thread '") && body.contains("panicked"))
        {
            entry.level.get_or_insert(Level::Fatal);
        } else if body.starts_with(TRACEBACK) && !is_trouble {
            // A traceback under an error explains it. Anywhere else, nothing caught the exception.
            entry.level.get_or_insert(Level::Error);
        }
        let is_trace = is_in_trace(body) || body.starts_with(TRACEBACK) || self.is_in_frames;
        match entry {
            LogLine { level: Some(_), time: None, .. } if self.awaits_level => false,
            LogLine { level: Some(_), .. } => {
                let is_same_event =
                    is_trouble && entry.time.is_some() && (entry.time, entry.level) == (self.time, self.level);
                !(is_same_event && (self.has_headed_trace || body.contains(TRACEBACK)))
            }
            // A runtime stamps every line, those of a trace too.
            LogLine { time: Some(_), .. } => {
                !(is_trouble
                    && (is_trace || is_indented(line, body) || body.starts_with("\\t") || names_exception(body)))
            }
            _ if is_trace => false,
            _ if !layout.has_headers => true,
            _ => {
                // A request's line is complete, unless a trace stands under it.
                let is_complete =
                    !is_trouble || (self.status.is_some() && self.lines.count() == 1 && !names_exception(body));
                let is_stray = is_complete && !self.message.is_empty();
                entry.level = is_stray.then(|| Level::of_wording(body)).filter(|level| *level <= Level::Error);
                entry.level.is_some()
            }
        }
    }
}

/// Whether a message is indented from its header.
fn is_indented(line: &str, message: &str) -> bool {
    line.strip_suffix(message).is_some_and(|header| header.ends_with('\t') || header.ends_with("   "))
}

fn names_exception(line: &str) -> bool {
    let name = line.trim_start_matches("Caused by: ").split([':', ' ']).next().unwrap_or_default();
    line.starts_with("Caused by: ")
        || line.starts_with("** (")
        || ["Error", "Exception", "Interrupt", "Timeout", "Exist"].iter().any(|end| name.ends_with(end))
}

/// The last record of each container, which more lines may join. The one that got the latest line is last.
#[derive(Default)]
struct OpenRecords(Vec<Record>);

impl OpenRecords {
    fn add(&mut self, number: u64, line: &str, layout: &Layout, visit: &mut impl FnMut(&Record)) {
        let mut entry = layout.read(line);
        // `panic:` reads as a level, but the message says little without it.
        if line.starts_with(CRASHES[0]) {
            entry.message = line;
        }
        if self.0.first().is_some_and(|oldest| oldest.lines.last + LONGEST_INTERRUPTION < number) {
            visit(&self.0.remove(0));
        }
        let time = self.0.last().and_then(|latest| latest.time);
        // Most logs have no containers, and `==` on two empty texts is slow on some processors.
        let own = self.0.iter().rposition(|record| record.container.bytes().eq(entry.container.bytes()));
        match own {
            Some(own) => self.0[own..].rotate_left(1),
            None => self.0.push(Record::empty()),
        }
        let Some(record) = self.0.last_mut() else { return };
        if !record.is_ended_by(&mut entry, line, layout) && own.is_some() {
            return record.extend(number, &entry);
        }
        if own.is_some() {
            visit(record);
        }
        record.time = time;
        record.start(number, line, &entry);
    }
}

/// Gives `visit` each record in some ranges of lines. Those of one container come in order.
/// If time runs out, it returns the first line not read.
pub fn each_record(
    document: &Document,
    layout: &Layout,
    ranges: &[Lines],
    deadline: &Deadline,
    mut visit: impl FnMut(&Record),
) -> io::Result<Option<u64>> {
    let mut stopped_at = None;
    for lines in ranges {
        let mut open = OpenRecords::default();
        document.text.each_line(*lines, |number, line| {
            if number.is_multiple_of(1 << 14) && deadline.has_passed() {
                stopped_at = Some(number);
                return ControlFlow::Break(());
            }
            open.add(number, line, layout, &mut visit);
            ControlFlow::Continue(())
        })?;
        open.0.iter().for_each(&mut visit);
        if stopped_at.is_some() {
            break;
        }
    }
    Ok(stopped_at)
}

/// The same for lines that are in memory, which are counted from 0.
pub fn each_record_in(lines: &[&str], layout: &Layout, mut visit: impl FnMut(&Record)) {
    let mut open = OpenRecords::default();
    for (number, line) in (0..).zip(lines) {
        open.add(number, line, layout, &mut visit);
    }
    open.0.iter().for_each(visit);
}
