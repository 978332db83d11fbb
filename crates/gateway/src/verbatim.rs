//! JSON that must pass between a client and another server exactly as it was written.
//!
//! A parsed [`Value`] rounds integers beyond 64 bits, and takes thirty times the size of a large result's text. rmcp's
//! messages hold only `Value`s, so they have no room for a `RawValue`, and serde_json's `arbitrary_precision` breaks
//! their parsing. So such JSON becomes a marked string of its own text as it is read, and JSON again as it is written.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::sync::LazyLock;

use lazyctx_reply::{json, text};
use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

/// Structured content of this many bytes is not parsed.
const LARGE: usize = 256 << 10;

/// Nobody's own text can start with it, since it differs for each process.
static MARK: LazyLock<String> =
    LazyLock::new(|| format!("verbatim-{:016x}:", std::hash::RandomState::new().hash_one(0)));

fn mark(json: &str) -> Value {
    format!("{}{json}", *MARK).into()
}

/// The JSON that a marked string stands for.
pub fn text_of(value: &Value) -> Option<&str> {
    value.as_str()?.strip_prefix(&*MARK)
}

/// Replaces each marked string with the JSON that it stands for.
pub fn unmarked(json: &str) -> Cow<'_, str> {
    let opening = format!("\"{}", *MARK);
    let mut restored = String::new();
    let mut rest = json;
    while let Some(start) = rest.find(&opening) {
        let mut values = serde_json::Deserializer::from_str(text::rest(rest, start)).into_iter::<Value>();
        let Some(Ok(marked)) = values.next() else { break };
        restored.extend([text::head(rest, start), text_of(&marked).unwrap_or_default()]);
        rest = text::rest(rest, start + values.byte_offset());
    }
    if rest.len() == json.len() { json.into() } else { (restored + rest).into() }
}

pub fn to_text(value: &Value) -> String {
    text_of(value).map_or_else(|| unmarked(&value.to_string()).into_owned(), str::to_owned)
}

/// A server's message, with its structured content marked if that is large.
pub fn with_large_result_marked(message: &str) -> Cow<'_, str> {
    #[derive(Deserialize)]
    struct Message<'a> {
        #[serde(borrow)]
        result: ToolResult<'a>,
    }
    #[derive(Deserialize)]
    struct ToolResult<'a> {
        #[serde(borrow, rename = "structuredContent")]
        structured: &'a RawValue,
    }
    if message.len() >= LARGE
        && let Ok(Message { result }) = serde_json::from_str(message)
        && let json = result.structured.get()
        && json.len() >= LARGE
    {
        let start = text::offset_of(json, message);
        return format!("{}{}{}", text::head(message, start), mark(json), text::rest(message, start + json.len()))
            .into();
    }
    message.into()
}

/// Parses any JSON, and loses no integer.
pub fn parse(text: &str) -> serde_json::Result<Value> {
    parse_marked(text).map_or_else(|| json::parse(text), Ok)
}

/// Whether a value starts with 19 digits. Every message is asked this, the first of them before any regex is compiled.
fn has_long_number(json: &[u8]) -> bool {
    json.split(|byte| matches!(byte, b':' | b',' | b'[')).any(|value| {
        let value = value.trim_ascii_start();
        value
            .strip_prefix(b"-")
            .unwrap_or(value)
            .first_chunk::<19>()
            .is_some_and(|start| start.iter().all(u8::is_ascii_digit))
    })
}

/// Parses JSON with each integer beyond 64 bits marked. `None` if it has none.
pub fn parse_marked(text: &str) -> Option<Value> {
    static STRING_OR_NUMBER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|-?[0-9][0-9.eE+-]*"#).expect("the pattern is valid"));
    if !has_long_number(text.as_bytes()) {
        return None;
    }
    let marked = STRING_OR_NUMBER.replace_all(text, |found: &Captures| match integer(&found[0]) {
        Some(marked @ Value::String(_)) => marked.to_string(),
        _ => found[0].to_owned(),
    });
    if marked.len() > text.len() { json::parse(&marked).ok() } else { None }
}

/// The integer that some text spells, however large. `None` if it is anything else.
pub fn integer(text: &str) -> Option<Value> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let small = text.parse::<i64>().map(Value::from).or_else(|_| text.parse::<u64>().map(Value::from));
    small.ok().or_else(|| (!digits.starts_with('0')).then(|| mark(text)))
}

/// A copy with its marked integers rounded, for what needs only their type and size.
pub fn rounded(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(rounded).collect(),
        Value::Object(fields) => fields.iter().map(|(key, value)| (key, rounded(value))).collect(),
        _ => text_of(value).and_then(|digits| digits.parse::<f64>().ok()).map_or_else(|| value.clone(), Value::from),
    }
}

/// Whether two texts of JSON differ only in their spacing.
pub fn are_alike(a: &str, b: &str) -> bool {
    fn without_spacing(json: &str) -> impl Iterator<Item = u8> {
        let mut is_in_string = false;
        let mut is_escaped = false;
        json.bytes().filter(move |byte| {
            is_in_string ^= *byte == b'"' && !is_escaped;
            is_escaped = *byte == b'\\' && !is_escaped;
            is_in_string || !byte.is_ascii_whitespace()
        })
    }
    without_spacing(a).eq(without_spacing(b))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_integers_beyond_64_bits_are_marked_and_all_come_back() {
        let usual = r#"[18446744073709551615,-9223372036854775808,"x:123456789012345678901234",0.12345678901234568]"#;
        assert_eq!(parse_marked(usual), None);
        let large = r#"{"a":[18446744073709551616,-9223372036854775809],"b":"\",123456789012345678901234"}"#;
        assert_eq!(to_text(&parse(large).unwrap()), large);
        assert_eq!(rounded(&parse(large).unwrap()), json::parse(large).unwrap());
    }

    #[test]
    fn large_content_is_one_value_on_its_way_and_comes_back_exactly() {
        let rows =
            format!(r#"{{"rows": [{}1e400], "by": "\"预算\""}}"#, "[1, 123456789012345678901234],".repeat(10_000));
        let message = format!(r#"{{"id":18446744073709551616,"result":{{"structuredContent":{rows},"content":[]}}}}"#);
        let parsed = parse(&with_large_result_marked(&message)).unwrap();
        assert_eq!(text_of(&parsed["result"]["structuredContent"]), Some(rows.as_str()));
        assert_eq!(to_text(&parsed), message);
    }

    #[test]
    fn spacing_counts_only_inside_strings() {
        assert!(are_alike(r#"{"a\"": [1, 2]}"#, r#"{"a\"":[1,2]}"#) && !are_alike(r#"["\" a"]"#, r#"["\"a"]"#));
    }
}
