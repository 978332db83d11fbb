//! Chat messages in the shapes of the OpenAI and Anthropic APIs: as JSON Lines, as an array, or as
//! a whole request.

use std::io::{self, BufRead};

use serde_json::Value;

use super::chat::{self, AS_IT_IS, Chat};
use super::{Format, Render, Sample, codex};
use crate::document::Kind;
use crate::document::view::Output;

pub static LINES: Format =
    Format { name: "messages", kind: Kind::Chat, recognises: are_lines, render: Render::Records(record) };
pub static ARRAY: Format =
    Format { name: "message-array", kind: Kind::Chat, recognises: is_array, render: Render::Whole(array) };

fn are_lines(sample: &Sample) -> bool {
    let is_item = |record: &Value| record.get("call_id").is_some() || record["type"] == "reasoning";
    let messages = sample.records.iter().filter(|record| message(record).is_some() || is_item(record)).count();
    sample.records.iter().any(is_talk) && messages * 4 >= sample.records.len()
}

fn is_array(sample: &Sample) -> bool {
    let lists = [&sample.json, &sample.json["messages"], &sample.json["input"]];
    sample.is_one_value() && lists.iter().filter_map(|list| list.as_array()).flatten().any(is_talk)
}

/// An audit log has roles and contents too, and its other fields must not be dropped.
fn is_talk(record: &Value) -> bool {
    let is_bare = record.as_object().is_some_and(|fields| fields.len() <= 2);
    message(record).is_some_and(|(role, _)| role == "assistant" || is_bare)
}

/// A record's role and message, which may be wrapped in a record of a program's own.
fn message(record: &Value) -> Option<(&str, &Value)> {
    let message = if record["message"].is_object() { &record["message"] } else { record };
    let role = message["role"].as_str().or(record["role"].as_str())?;
    (message.get("content").is_some() || message.get("tool_calls").is_some()).then_some((role, message))
}

fn record(record: &Value, output: &mut Output) -> bool {
    let mut chat = Chat::new(record, output);
    match message(record) {
        Some((role, message)) => chat.message(role, message, AS_IT_IS),
        // The calls and results of OpenAI's Responses API stand beside its messages.
        None if codex::item(record, &mut chat) => {}
        None => return false,
    }
    true
}

fn array(input: &mut dyn BufRead, output: &mut Output) -> io::Result<()> {
    super::elements(input, &["messages", "input", "system"], output, |key, element, output| {
        if key == "system" {
            Chat::new(element, output).say("system", &chat::plain(element));
        }
        key == "system" || record(element, output)
    })
}
