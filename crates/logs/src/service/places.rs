//! Which endpoints and hosts the records of one kind are about, counted in bounded memory.

use lazyctx_reply::text;
use serde::{Deserialize, Serialize};

const MAX_PLACES: usize = 48;
const MAX_IN_MESSAGE: usize = 4;
const MAX_NAMED: usize = 3;
const LONGEST_PLACE: usize = 80;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Places {
    /// Each with its count, and whether that may be too low, since it was dropped once for being rare.
    counts: Vec<(String, u64, bool)>,
}

impl Places {
    /// Counts the paths and hosts that a message names.
    pub fn add_named(&mut self, message: &str) {
        // Most words have none of these, and so need not be looked at.
        let mut done = 0;
        let words = memchr::memchr3_iter(b'.', b'/', b':', message.as_bytes()).filter_map(|mark| {
            let rest = text::rest(message, done);
            let at = mark.checked_sub(done)?;
            let start = text::head(rest, at).trim_end_matches(is_in_word).len();
            let end = rest.len() - text::rest(rest, at).trim_start_matches(is_in_word).len();
            done += end;
            Some(text::slice(rest, start, end))
        });
        let mut named: Vec<String> = words.filter_map(place).take(MAX_IN_MESSAGE).collect();
        named.sort_unstable();
        named.dedup();
        named.iter().for_each(|place| self.add(place, 1, false));
    }

    pub fn add(&mut self, place: &str, count: u64, is_low: bool) {
        if let Some(known) = self.counts.iter_mut().find(|(name, ..)| name == place) {
            known.1 += count;
            known.2 |= is_low;
        } else if self.counts.len() < MAX_PLACES {
            self.counts.push((place.to_owned(), count, is_low));
        } else if let Some(rarest) = self.counts.iter_mut().min_by_key(|(_, count, _)| *count) {
            *rarest = (place.to_owned(), count, true);
        }
    }

    pub fn append(&mut self, other: &Self) {
        let is_full = other.counts.len() == MAX_PLACES;
        for known in
            self.counts.iter_mut().filter(|(name, ..)| is_full && other.counts.iter().all(|other| other.0 != *name))
        {
            known.2 = true;
        }
        other.counts.iter().for_each(|(place, count, is_low)| self.add(place, *count, *is_low));
    }

    /// Those that have a fifth or more of `total` records, as in `/pay ×180, /cart ×60`. Those that `is_known` are left out.
    pub fn describe(&self, total: u64, is_known: impl Fn(u64) -> bool) -> String {
        let mut common: Vec<_> =
            self.counts.iter().filter(|(_, count, _)| *count * 5 >= total && !is_known(*count)).collect();
        common.sort_by_cached_key(|(_, count, _)| std::cmp::Reverse(*count));
        let named = common
            .iter()
            .take(MAX_NAMED)
            .map(|(place, count, is_low)| format!("{place} ×{count}{}", if *is_low { "+" } else { "" }));
        named.collect::<Vec<_>>().join(", ")
    }
}

fn is_in_word(c: char) -> bool {
    !c.is_whitespace() && !matches!(c, '"' | '\'' | '\\' | '=' | ',' | ';' | '(' | ')' | '[' | ']' | '<' | '>')
}

/// A path or an address without its query and its ids, a host with its port, or an IP address.
fn place(word: &str) -> Option<String> {
    let word = word.split('?').next()?.trim_end_matches(['.', ':']);
    let scheme_end = word.as_bytes().array_windows().position(|run| run == b"://");
    let word = text::rest(word, scheme_end.map_or(0, |at| at + 3));
    let (host, path) = word.split_at(word.find('/').unwrap_or(word.len()));
    let (name, port) = host.split_once(':').unwrap_or((host, ""));
    let is_numbered = name.parse::<std::net::Ipv4Addr>().is_ok();
    let is_host = name.starts_with(|c: char| c.is_ascii_lowercase())
        && (port.parse::<u16>().is_ok() || name.matches('.').count() >= 2 || (name.contains('.') && !path.is_empty()));
    if !(is_numbered || is_host || (host.is_empty() && path.len() > 1)) {
        return None;
    }
    // A client's own port is new for each connection.
    let host = if port.parse::<u16>().is_ok_and(|port| port >= 32768) { name } else { host };
    let is_id = |part: &str| part.bytes().filter(u8::is_ascii_digit).count() > 2 || part.parse::<u8>().is_ok();
    let parts = path.split('/').skip(1).flat_map(|part| ["/", if is_id(part) { "*" } else { part }]);
    let place: String = std::iter::once(host).chain(parts).collect();
    Some(if place.len() > LONGEST_PLACE { text::shorten(&place, LONGEST_PLACE).into_owned() } else { place })
}
