//! What container runtimes put around a program's own lines.

use lazyctx_document::time::{Calendar, Moment};
use lazyctx_reply::text;

/// A line without the prefix of `docker compose`, `kubectl logs --prefix`, a container runtime or syslog's wire form.
pub struct Unwrapped<'a> {
    pub service: &'a str,
    pub time: Option<Moment>,
    pub line: &'a str,
}

pub(super) fn unwrap(line: &str, calendar: Calendar) -> Unwrapped<'_> {
    let space = line.bytes().take(200).position(|byte| byte == b' ');
    let (first, rest) = space.map_or(("", line), |space| (text::head(line, space), text::rest(line, space + 1)));
    let bare = Unwrapped { service: "", time: None, line };
    // Chinese pads a month of one digit with a space, which is no indent.
    if first.is_empty() && rest.get(1..).is_some_and(|after| after.starts_with('月')) {
        return Unwrapped { line: rest, ..bare };
    }
    if let Some(pod) = first.strip_prefix("[pod/").and_then(|pod| pod.strip_suffix(']')) {
        return Unwrapped { service: pod.rsplit('/').next().unwrap_or(pod), line: rest, ..bare };
    }
    if let Some(inner) = rest.trim_ascii_start().strip_prefix('|')
        && first.starts_with(|c: char| c.is_ascii_lowercase())
        && super::Level::named(first).is_none()
    {
        return Unwrapped { service: first, line: inner.strip_prefix(' ').unwrap_or(inner), ..bare };
    }
    if let Some(inner) =
        ["stdout F ", "stderr F ", "stdout P ", "stderr P "].iter().find_map(|mark| rest.strip_prefix(mark))
    {
        return Unwrapped { time: calendar.stamp(first).map(|(time, _)| time), line: inner, ..bare };
    }
    bare
}
