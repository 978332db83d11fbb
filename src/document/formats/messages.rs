//! Chat messages as JSON Lines, in the shapes of the OpenAI and Anthropic APIs.
//!
//! A turn is `[time] speaker: text`. Its further lines are indented, so none can pose as a turn.

use serde_json::Value;

use super::json::string;
use super::{Format, Render, Sample};
use crate::document::Kind;
use crate::document::view::Output;
use crate::text;

pub static FORMAT: Format = Format { name: "messages", kind: Kind::Chat, recognises, render: Render::Records(render) };

const INDENT: &str = "  ";
const REMEMBERED_CALLS: usize = 256;

fn recognises(sample: &Sample) -> bool {
    let messages = sample.records.iter().filter(|record| message(record).is_some()).count();
    messages > 0 && messages * 4 >= sample.records.len()
}

/// A record's role and message. Agents' histories wrap the message in a record of their own.
fn message(record: &Value) -> Option<(&str, &Value)> {
    let message = if record["message"].is_object() { &record["message"] } else { record };
    let role = message["role"].as_str().or(record["role"].as_str())?;
    (message.get("content").is_some() || message.get("tool_calls").is_some()).then_some((role, message))
}

fn render(record: &Value, output: &mut Output) -> bool {
    let Some((role, message)) = message(record) else { return false };
    let mut turn = Turns { time: time(record), output };
    if matches!(role, "tool" | "function") {
        turn.result(message, string(message, &["tool_call_id"]));
        return true;
    }
    let speaker = message["name"].as_str().unwrap_or(role);
    let mut said: Vec<String> = Vec::new();
    let blocks = message["content"].as_array().map_or(std::slice::from_ref(&message["content"]), Vec::as_slice);
    for block in blocks {
        let kind = block["type"].as_str().unwrap_or_default();
        if matches!(kind, "tool_use" | "tool_result" | "thinking") {
            turn.say(speaker, &std::mem::take(&mut said).join("\n"));
        }
        match kind {
            "tool_use" => turn.call(block, &block["input"], string(block, &["id"])),
            "tool_result" => turn.result(block, string(block, &["tool_use_id"])),
            "thinking" => turn.say("thinking", block["thinking"].as_str().unwrap_or_default()),
            _ => said.push(plain(block)),
        }
    }
    turn.say(speaker, &said.join("\n"));
    for call in message["tool_calls"].as_array().into_iter().flatten() {
        turn.call(&call["function"], &call["function"]["arguments"], string(call, &["id"]));
    }
    true
}

/// The text of some content. What is not text is a placeholder.
fn plain(content: &Value) -> String {
    match (content, content["type"].as_str()) {
        (Value::Null, _) => String::new(),
        (Value::String(text), _) => text.clone(),
        (Value::Array(blocks), _) => blocks.iter().map(plain).collect::<Vec<_>>().join("\n"),
        (block, _) if block["text"].is_string() => plain(&block["text"]),
        (_, Some(kind)) if kind.contains("image") => "[image]".into(),
        (_, Some(kind)) => format!("[{}]", text::shorten(kind, 40)),
        (other, None) => other.to_string(),
    }
}

/// A record's time, to the minute: as written, or in UTC if it is a count of seconds.
fn time(record: &Value) -> Option<String> {
    let value = ["timestamp", "created_at", "time"].iter().find_map(|key| record.get(key))?;
    let time = match value.as_f64() {
        Some(count) => {
            let seconds = if count > 1e11 { count / 1e3 } else { count };
            jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::from_second(seconds as i64).ok()?)
        }
        None => value.as_str()?.trim_end_matches('Z').parse().ok()?,
    };
    Some(time.strftime("%Y-%m-%d %H:%M").to_string())
}

/// Writes the turns of one record. Only the first carries the time.
struct Turns<'a> {
    time: Option<String>,
    output: &'a mut Output,
}

impl Turns<'_> {
    fn say(&mut self, speaker: &str, text: &str) {
        if !text.trim().is_empty() {
            self.write(speaker, text);
        }
    }

    fn write(&mut self, speaker: &str, text: &str) {
        let time = self.time.take().map(|time| format!("[{time}] ")).unwrap_or_default();
        self.output.lines(&format!("{time}{}: ", text::squeeze(speaker)), INDENT, text);
    }

    fn call(&mut self, tool: &Value, arguments: &Value, id: Option<&str>) {
        let name = tool["name"].as_str().unwrap_or("tool");
        let calls = &mut self.output.memory.calls;
        calls.drain(..calls.len().saturating_sub(REMEMBERED_CALLS));
        calls.extend(id.map(|id| (id.to_owned(), name.to_owned())));

        let parsed = arguments.as_str().and_then(|json| super::json::parse(json).ok());
        let Value::Object(fields) = parsed.as_ref().unwrap_or(arguments) else {
            return self.write(&format!("call {name}"), &plain(arguments));
        };
        // Short arguments share the first line. A long one, such as a file, keeps its own lines.
        let (mut short, mut long) = (Vec::new(), String::new());
        for (key, value) in fields {
            match value.as_str() {
                Some(text) if text.contains('\n') => long.extend(["\n", key, ":\n", text.trim_end()]),
                Some(text) => short.push(format!("{key}={text}")),
                None => short.push(format!("{key}={value}")),
            }
        }
        self.write(&format!("call {name}"), &(short.join(", ") + &long));
    }

    fn result(&mut self, result: &Value, id: Option<&str>) {
        let call = self.output.memory.calls.iter().rev().find(|(call, _)| Some(call.as_str()) == id);
        let name = call.map(|(_, name)| name.as_str()).or(result["name"].as_str()).unwrap_or("tool");
        let outcome = if result["is_error"] == true { "failed" } else { "result" };
        self.write(&format!("{outcome} {name}"), &plain(&result["content"]));
    }
}
