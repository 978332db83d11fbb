//! Finds the values in a line that could say where an error happened: its fields, addresses and machines' names.

use lazyctx_reply::text;

const LONGEST_KEY: usize = 40;
const LONGEST_VALUE: usize = 80;

/// Gives `visit` each field of one word, as in `zone=east` or `"zone": "east"`, and with an empty key each other word
/// that [`is_address`] or [`is_name`]. It reads JSON at any depth, and inside a string too.
pub fn each_value(line: &str, mut visit: impl FnMut(&str, &str)) {
    let mut rest = line;
    while let Some(start) = rest.bytes().position(is_in_word) {
        let (word, after) = split_word(text::rest(rest, start));
        rest = after;
        if let Some((value, after)) = value_after_key(after).filter(|_| word.len() <= LONGEST_KEY) {
            rest = after;
            each_part(value, |part| visit(word.trim_start_matches(['，', '；']), part));
        } else if !word.is_ascii() {
            // Chinese has no spaces around a name.
            word.split(|c: char| !c.is_ascii())
                .filter_map(unnamed)
                .for_each(|value| each_part(value, |part| visit("", part)));
        } else if let Some(value) = unnamed(word) {
            each_part(value, |part| visit("", part));
        }
    }
}

fn is_in_word(byte: u8) -> bool {
    byte > b' '
        && !matches!(byte, b'"' | b'\'' | b'\\' | b'=' | b',' | b';' | b'|')
        && !matches!(byte, b'(' | b')' | b'[' | b']' | b'{' | b'}' | b'<' | b'>')
}

fn split_word(from_word: &str) -> (&str, &str) {
    let mut has_query = false;
    let ends = |byte: u8| {
        has_query |= byte == b'?';
        !(is_in_word(byte) || (has_query && byte == b'='))
    };
    let word = text::head(from_word, from_word.bytes().position(ends).unwrap_or(from_word.len()));
    // Chinese has a comma of its own.
    let comma = if word.is_ascii() { None } else { word.find(['，', '；']).filter(|at| *at > 0) };
    from_word.split_at(comma.unwrap_or(word.len()))
}

fn strip_quote(text: &str) -> Option<&str> {
    text.trim_start_matches('\\').strip_prefix(['"', '\''])
}

/// The value and what follows it, if the word before `after` is a key whose value is one word.
fn value_after_key(after: &str) -> Option<(&str, &str)> {
    let value = after.strip_prefix('=').or_else(|| Some(strip_quote(after)?.strip_prefix(':')?.trim_ascii_start()))?;
    let quoted = strip_quote(value);
    let (word, rest) = split_word(quoted.unwrap_or(value));
    let is_whole = quoted.is_none() || strip_quote(rest).is_some();
    (is_whole && !word.is_empty()).then_some((word, rest))
}

fn unnamed(word: &str) -> Option<&str> {
    // Most words have none of these.
    if !word.bytes().any(|byte| byte.is_ascii_digit() || byte == b'/' || byte == b'.') {
        return None;
    }
    let word = word.trim_matches(['.', ':']);
    (is_address(word) || is_name(word)).then_some(word)
}

/// As in `pay-7` or `WEB03`.
pub fn is_name(word: &str) -> bool {
    let starts_with_letters =
        matches!(word.as_bytes(), [a, b, ..] if a.is_ascii_alphabetic() && b.is_ascii_alphabetic());
    starts_with_letters && word.bytes().any(|byte| byte.is_ascii_digit()) && !word.contains(':')
}

/// A path, a URL, a host with its port or its domain, or an IP address.
pub fn is_address(word: &str) -> bool {
    let (host, path) = host_and_path(word);
    let (name, port) = host.split_once(':').unwrap_or((host, ""));
    match name.as_bytes().first() {
        None => path.len() > 1,
        Some(b'0'..=b'9') => is_ip(name),
        // A class's full name has capitals.
        Some(b'a'..=b'z') if !name.contains(char::is_uppercase) => {
            port.parse::<u16>().is_ok() || name.matches('.').count() >= if path.is_empty() { 2 } else { 1 }
        }
        Some(_) => false,
    }
}

/// Without the scheme and the query.
fn host_and_path(word: &str) -> (&str, &str) {
    let word = word.split_once('?').map_or(word, |(address, _)| address);
    let slash = |word: &str| word.bytes().position(|byte| byte == b'/').unwrap_or(word.len());
    let (first, rest) = word.split_at(slash(word));
    let word = rest.strip_prefix("//").filter(|_| first.ends_with(':')).unwrap_or(word);
    word.split_at(slash(word))
}

/// Gives a value, or an address's host and its path, without what is new each time: a query, ids, and a client's own port.
fn each_part(value: &str, mut visit: impl FnMut(&str)) {
    // Java writes a slash before an IP address.
    let value = value.split_once('/').map(|(_, rest)| rest).filter(|rest| is_ip(rest)).unwrap_or(value);
    if !value.bytes().any(|byte| byte == b'/' || byte == b':') || !is_address(value) {
        return visit(&text::shorten(value, LONGEST_VALUE));
    }
    let (host, path) = host_and_path(value);
    let is_clients = |port: &str| port.parse::<u16>().is_ok_and(|port| port >= 32768);
    let host = host.split_once(':').filter(|(_, port)| is_clients(port)).map_or(host, |(name, _)| name);
    if !host.is_empty() {
        visit(&text::shorten(host, LONGEST_VALUE));
    }
    if path.len() > 1 {
        let is_id = |part: &str| part.bytes().filter(u8::is_ascii_digit).count() > 2 || part.parse::<u8>().is_ok();
        let parts = path.split('/').skip(1).flat_map(|part| ["/", if is_id(part) { "*" } else { part }]);
        visit(&text::shorten(&parts.collect::<String>(), LONGEST_VALUE));
    }
}

fn is_ip(host: &str) -> bool {
    host.starts_with(|c: char| c.is_ascii_digit())
        && host.split_once(':').map_or(host, |(name, _)| name).parse::<std::net::Ipv4Addr>().is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_addresses_and_names_are_found_however_they_are_written() {
        for (line, values) in [
            (r#"zone=east msg="gave up on pay-7" to="/v2/refund?id=4""#, "zone=east pay-7 to=/v2/refund"),
            (
                r#"{"req": {"url": "https://shop.test/orders/8812/pay", "try":2}}"#,
                "url=shop.test url=/orders/*/pay try=2",
            ),
            (r#"{"log":"{\"node\":\"alder\"}"} {'shard': 'b'}"#, "node=alder shard=b"),
            ("14:05:07 E0309 [WEB03] from 10.0.0.5:51234 to db:5432.", "WEB03 10.0.0.5 db:5432"),
            ("java.net.SocketTimeoutException at pay.shop.test", "pay.shop.test"),
            ("GET /cart?user=7&step=2 failed", "/cart"),
            ("Peer /10.0.0.5:51234 is gone, e.g. 3/4 failed", "10.0.0.5"),
            ("调用/api/pay失败，节点pay-7 机房=华东，重试=2", "/api/pay pay-7 机房=华东 重试=2"),
        ] {
            let mut found = Vec::new();
            each_value(line, |key, value| {
                found.push(if key.is_empty() { value.into() } else { format!("{key}={value}") })
            });
            assert_eq!(found.join(" "), values);
        }
    }
}
