//! Requests in a web server's log, whatever its layout: a method, a path, and a status somewhere near them.

use std::net::IpAddr;
use std::sync::LazyLock;

use lazyctx_document::time::{Calendar, Moment};
use lazyctx_reply::text;
use memchr::memmem::Finder;

use crate::Layout;

/// How many words from the method a status may be.
const REACH: isize = 16;
const METHODS: [&str; 9] = ["GET", "POST", "PUT", "DELETE", "PATCH", "HEAD", "OPTIONS", "CONNECT", "PROPFIND"];

pub struct Request<'a> {
    /// From the method on, with the status if that comes next.
    pub text: &'a str,
    pub status: u16,
}

/// A line cut at its method.
struct Words<'a> {
    before: &'a str,
    from_method: &'a str,
}

impl<'a> Words<'a> {
    fn of(line: &'a str) -> Option<Self> {
        let method =
            line.split_ascii_whitespace().take(2 * REACH as usize).find(|word| METHODS.contains(&bare(word)))?;
        let start = text::offset_of(method, line);
        let words = Self { before: text::head(line, start), from_method: text::rest(line, start) };
        // Some put the host between the method and the address.
        let mut next = (1..=2).filter_map(|column| words.at(column));
        next.any(|word| bare(word).starts_with('/') || word.contains("://")).then_some(words)
    }

    /// Columns count from the method, and are negative before it.
    fn at(&self, column: isize) -> Option<&'a str> {
        match usize::try_from(column) {
            Ok(after) => self.from_method.split_ascii_whitespace().nth(after),
            Err(_) => self.before.split_ascii_whitespace().nth_back(column.unsigned_abs() - 1),
        }
    }

    fn status_at(&self, column: isize) -> Option<u16> {
        status(bare(self.at(column)?).trim_start_matches("status="))
    }
}

fn bare(word: &str) -> &str {
    word.trim_matches(['"', ',', '[', ']', '(', ')'])
}

/// Only codes that servers give, so that a port or a size is seldom taken for one.
pub fn status(word: &str) -> Option<u16> {
    let code = word.parse().ok()?;
    matches!(code, 100..=103 | 200..=208 | 226 | 300..=308 | 400..=431 | 444 | 451 | 460..=464 | 494..=511 | 520..=530 | 561).then_some(code)
}

/// The column in which nearly every request has a status.
pub fn status_column<'a>(lines: impl Iterator<Item = &'a str>) -> Option<isize> {
    let requests: Vec<Words> = lines.filter_map(Words::of).take(200).collect();
    // Where two agree, such as a proxy's and its server's, the first is the one that the client got.
    let columns = (-REACH..=REACH).rev();
    let counts = columns.map(|column| (requests.iter().filter_map(|words| words.status_at(column)).count(), column));
    let (count, column) = counts.max_by_key(|(count, _)| *count)?;
    (count >= 3 && count * 10 >= requests.len() * 8).then_some(column)
}

/// With no column known, the status must follow the protocol, as in the common log format.
pub fn read(line: &str, column: Option<isize>) -> Option<Request<'_>> {
    static PROTOCOL: LazyLock<Finder> = LazyLock::new(|| Finder::new(" HTTP/"));
    if column.is_none() && PROTOCOL.find(line.as_bytes()).is_none() {
        return None;
    }
    let words = Words::of(line)?;
    let has_protocol = words.at(2).is_some_and(|word| word.starts_with("HTTP/"));
    let mut columns = column.into_iter().chain(has_protocol.then_some(3));
    let (column, status) = columns.find_map(|column| Some((column, words.status_at(column)?)))?;
    let last = words.at(if (2..=3).contains(&column) { column } else { 1 + isize::from(has_protocol) })?;
    Some(Request { text: text::head(words.from_method, text::offset_of(last, words.from_method) + last.len()), status })
}

/// Whether a request's path has a part with three digits in a row.
pub fn has_id_in_path(request: &str) -> bool {
    let path = request.split([' ', '?']).find(|word| word.starts_with('/')).unwrap_or_default();
    path.as_bytes().array_windows::<3>().any(|run| run.iter().all(u8::is_ascii_digit))
        || path.split('/').any(|part| part.parse::<u8>().is_ok())
}

/// The time of a request, which may come after the client's address and name.
pub fn time(line: &str, calendar: Calendar) -> Option<Moment> {
    let words = line.split_ascii_whitespace().take(8).map(|word| word.trim_start_matches(['[', '"']));
    words.map(|word| text::rest(line, text::offset_of(word, line))).find_map(|rest| Some(calendar.stamp(rest)?.0))
}

/// Gives `visit` the name and the value of each field of a request that can be told by where it stands.
pub fn request_fields(line: &str, layout: &Layout, visit: &mut dyn FnMut(&str, &str)) {
    let Some((words, request)) = Words::of(line).zip(read(line, layout.status_column)) else { return };
    let client = words.before.split_ascii_whitespace().map(bare).find(|word| word.parse::<IpAddr>().is_ok());
    let address =
        (1..=2).filter_map(|column| words.at(column)).map(bare).find(|word| word.contains('/')).unwrap_or_default();
    let (path, query) = address.split_once('?').unwrap_or((address, ""));
    visit("client", client.unwrap_or_default());
    visit("method", words.at(0).map_or("", bare));
    visit("path", path);
    visit("query", query);
    visit("status", &request.status.to_string());
    // The common log format goes on with a size, and the combined one with two fields in quotes.
    let is_common =
        words.at(2).is_some_and(|word| word.starts_with("HTTP/")) && words.status_at(3) == Some(request.status);
    let Some(bytes) = words.at(4).filter(|_| is_common) else { return };
    visit("bytes", bytes);
    let rest = text::rest(line, text::offset_of(bytes, line) + bytes.len());
    ["referer", "agent"]
        .into_iter()
        .zip(rest.split('"').skip(1).step_by(2))
        .for_each(|(name, value)| visit(name, value));
}
