//! Records whose fields have names: JSON Lines and logfmt.

use std::fmt;

use lazyctx_document::time::Calendar;
use lazyctx_reply::text;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{Level, LogLine, access, level};

#[derive(Clone, Copy)]
enum Meaning {
    Time,
    Level,
    Service,
    Message,
    Cause,
    Status,
    /// Such as that of a proxy's upstream, which serves where there is no plain one.
    OtherStatus,
    /// What a request was for, which serves where there is no message.
    Address,
    Host,
}

/// What loggers call their fields. The first of a record's keys with a meaning is the one used.
fn meaning(parent: &str, key: &str) -> Option<Meaning> {
    Some(match (parent, key) {
        ("error" | "err" | "exception", "message" | "msg" | "value") => Meaning::Cause,
        ("service", "name") | ("kubernetes", "container_name") => Meaning::Service,
        ("", "host" | "hostname" | "_HOSTNAME" | "host.name" | "pod" | "instance")
        | ("host", "name")
        | ("kubernetes", "pod_name") => Meaning::Host,
        ("level", "name") => Meaning::Level,
        ("t" | "time", "$date" | "repr") => Meaning::Time,
        ("" | "log" | "fields" | "record" | "jsonPayload" | "http" | "req" | "res" | "request" | "response", _) => {
            match key {
                "time"
                | "timestamp"
                | "ts"
                | "t"
                | "@timestamp"
                | "@t"
                | "Timestamp"
                | "asctime"
                | "datetime"
                | "date"
                | "timeMillis"
                | "time_local"
                | "time_iso8601"
                | "start_time"
                | "__REALTIME_TIMESTAMP" => Meaning::Time,
                "level" | "lvl" | "severity" | "levelname" | "level_name" | "loglevel" | "log_level" | "log.level"
                | "@l" | "@level" | "Level" | "LogLevel" | "SeverityText" | "severity_text" | "PRIORITY" | "s" => {
                    Meaning::Level
                }
                "service" | "service.name" | "service_name" | "app" | "component" | "logger" | "logger_name"
                | "loggerName" | "name" | "target" | "module" | "Category" | "SourceContext" | "SYSLOG_IDENTIFIER" => {
                    Meaning::Service
                }
                "msg" | "message" | "Message" | "MESSAGE" | "@m" | "@mt" | "@message" | "event" | "log" | "Body"
                | "body" | "short_message" | "textPayload" | "RenderedMessage" | "MessageTemplate" => Meaning::Message,
                "error" | "err" | "error.message" | "exception" | "Exception" | "@x" | "exc_info" | "stack_trace" => {
                    Meaning::Cause
                }
                "status" | "status_code" | "statusCode" | "response_code" | "http.status_code" => Meaning::Status,
                "request" | "path" | "uri" | "url" | "request_uri" | "RequestPath" => Meaning::Address,
                _ if is_http_status(key) => Meaning::OtherStatus,
                _ => return None,
            }
        }
        _ => return None,
    })
}

/// As in `upstream_status` or `httpStatusCode`, and not the status of an order.
fn is_http_status(key: &str) -> bool {
    let owner = ["tatus", "tatusCode", "tatus_code"].iter().find_map(|end| key.strip_suffix(end));
    owner.map(str::to_ascii_lowercase).is_some_and(|owner| {
        owner == "s" || ["http", "resp", "stream", "origin", "elb"].iter().any(|word| owner.contains(word))
    })
}

/// Whether a field is a record's time or its level.
pub fn is_in_header(key: &str) -> bool {
    matches!(meaning("", key), Some(Meaning::Time | Meaning::Level))
}

/// The values that have a meaning, as they stand in the line, escapes and all.
#[derive(Default)]
struct Values<'a> {
    texts: [Option<&'a str>; 9],
    /// A level that is a number. It means something only if the logger is known.
    number: Option<u32>,
    logger: Logger,
}

/// A logger that is recognised by its keys, and whose levels are known.
#[derive(Default, Clone, Copy)]
enum Logger {
    #[default]
    Unknown,
    Syslog,
    Bunyan,
    /// Its compact format leaves out the level of ordinary records.
    Serilog,
}

impl<'a> Values<'a> {
    fn add(&mut self, parent: &str, key: &str, value: &'a str) {
        let value = value.strip_prefix('"').and_then(|value| value.strip_suffix('"')).unwrap_or(value);
        self.logger = match (parent, key) {
            ("", "PRIORITY" | "short_message") => Logger::Syslog,
            ("", "msg" | "hostname") if matches!(self.logger, Logger::Unknown) => Logger::Bunyan,
            ("", "@t") => Logger::Serilog,
            _ => self.logger,
        };
        match (meaning(parent, key), value) {
            (None, _) | (_, "" | "null" | "<nil>" | "false") => {}
            (Some(Meaning::Cause), _) if says_all_is_well(value) => {}
            (Some(Meaning::Level), _) if let Ok(number) = value.parse() => self.number = self.number.or(Some(number)),
            (Some(meaning), _) => self.texts[meaning as usize] = self.texts[meaning as usize].or(Some(value)),
        }
    }

    fn entry(self, line: &'a str, calendar: Calendar) -> Option<LogLine<'a>> {
        let [time, level, service, message, cause, status, other_status, address, host] = self.texts;
        let time = time.and_then(|time| calendar.stamp(time)).map(|(time, _)| time);
        let named = level.and_then(|level| Level::named(level).or_else(|| Level::lettered(level)));
        let level = named.or_else(|| match self.logger {
            Logger::Syslog => Level::of_priority(self.number?),
            Logger::Bunyan => Level::of_bunyan(self.number?),
            Logger::Serilog => Some(Level::Info),
            Logger::Unknown => None,
        });
        let status =
            status.and_then(access::status).or_else(|| access::status(other_status.filter(|_| address.is_some())?));
        let has_level = level.is_some() || status.is_some() || self.number.is_some();
        let message = message.or(address).map(|message| message.trim_end_matches("\\n"));
        let known = [time.is_some(), has_level, message.is_some()].into_iter().filter(|is_known| *is_known).count();
        let detail = cause.or(address.filter(|address| message != Some(address))).unwrap_or_default();
        let service = service.unwrap_or_default();
        (known >= 2).then_some(LogLine {
            time,
            level,
            service,
            host: host.unwrap_or_default(),
            message: message.unwrap_or(line),
            detail,
            status,
            is_keyed: true,
            has_error: cause.is_some(),
            ..LogLine::default()
        })
    }
}

fn says_all_is_well(error: &str) -> bool {
    level::is_nothing(error)
        || ["ok", "success", "no error", "n/a", "成功"].iter().any(|well| error.eq_ignore_ascii_case(well))
}

/// `None` unless the line has two of a time, a level and a message.
pub fn read(line: &str, calendar: Calendar) -> Option<LogLine<'_>> {
    let mut values = Values::default();
    if line.starts_with('{') {
        Object { parent: "", values: &mut values, depth: 0 }.read(line)?;
    } else {
        logfmt(line, &mut values)?;
    }
    values.entry(line, calendar)
}

/// The same for a record that is a string in another, as Docker writes it. Its parts are given with their escapes.
pub fn read_escaped(escaped: &str, calendar: Calendar) -> Option<LogLine<'_>> {
    if !escaped.contains("\\\"") {
        return read(escaped, calendar);
    }
    let mut line = String::with_capacity(escaped.len());
    // Where in that a backslash was left out.
    let mut dropped = Vec::new();
    let mut chars = escaped.chars().peekable();
    while let Some(c) = chars.next() {
        let meant = chars.next_if(|next| c == '\\' && matches!(next, '"' | '\\'));
        dropped.extend(meant.map(|_| line.len()));
        line.push(meant.unwrap_or(c));
    }
    let entry = read(&line, calendar)?;
    let as_written = |part: &str| {
        let start = if part.is_empty() { 0 } else { text::offset_of(part, &line) };
        let [start, end] = [start, start + part.len()].map(|at| at + dropped.partition_point(|place| *place < at));
        text::slice(escaped, start, end)
    };
    Some(LogLine {
        time: entry.time,
        level: entry.level,
        service: as_written(entry.service),
        host: as_written(entry.host),
        message: as_written(entry.message),
        detail: as_written(entry.detail),
        is_keyed: true,
        has_error: entry.has_error,
        status: entry.status,
        container: "",
    })
}

fn logfmt<'a>(mut rest: &'a str, values: &mut Values<'a>) -> Option<()> {
    let mut pairs = 0;
    while let Some(equals) = rest.bytes().position(|byte| !is_in_key(byte)).filter(|at| rest.as_bytes()[*at] == b'=') {
        let after = text::rest(rest, equals + 1);
        let length = if after.starts_with('"') {
            let mut quotes = memchr::memchr_iter(b'"', after.as_bytes()).skip(1);
            quotes.find(|at| after.as_bytes()[at - 1] != b'\\').map(|at| at + 1)
        } else {
            after.find(' ')
        };
        let length = length.unwrap_or(after.len());
        values.add("", text::head(rest, equals), text::head(after, length));
        rest = text::rest(after, length).trim_ascii_start();
        pairs += 1;
    }
    (pairs >= 2).then_some(())
}

fn is_in_key(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_.@-".contains(&byte)
}

struct Object<'a, 'v> {
    parent: &'a str,
    values: &'v mut Values<'a>,
    depth: usize,
}

impl<'a> Object<'a, '_> {
    fn read(self, json: &'a str) -> Option<()> {
        serde_json::Deserializer::from_str(json).deserialize_map(self).ok()
    }
}

impl<'a> Visitor<'a> for Object<'a, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<(), M::Error> {
        while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            let key = key.get().trim_matches('"');
            let value = value.get();
            if !value.starts_with(['{', '[']) {
                self.values.add(self.parent, key, value);
            } else if self.depth < 2 {
                Object { parent: key, values: self.values, depth: self.depth + 1 }.read(value);
            }
        }
        Ok(())
    }
}
