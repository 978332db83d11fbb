//! Gemini CLI's sessions: JSON Lines, or in older versions one object.

use std::io::{self, BufRead};

use serde_json::Value;

use super::chat::{self, Chat};
use super::json::string;
use super::{Format, Render, Sample};
use crate::document::Kind;
use crate::document::view::Output;

pub static LINES: Format =
    Format { name: "gemini", kind: Kind::Chat, recognises: are_lines, render: Render::Records(record) };
pub static OBJECT: Format =
    Format { name: "gemini-object", kind: Kind::Chat, recognises: is_object, render: Render::Whole(object) };

fn is_object(sample: &Sample) -> bool {
    sample.json.get("projectHash").is_some() && sample.json["messages"].is_array() && sample.is_one_value()
}

fn are_lines(sample: &Sample) -> bool {
    sample.records.iter().any(|record| record.get("projectHash").is_some() || record["type"] == "gemini")
}

fn object(input: &mut dyn BufRead, output: &mut Output) -> io::Result<()> {
    super::elements(input, &["messages"], output, |_, message, output| record(message, output))
}

fn record(record: &Value, output: &mut Output) -> bool {
    let mut chat = Chat::new(record, output);
    if record.get("$rewindTo").is_some() {
        chat.write("rewind", "the user went back, and some turns above no longer count");
        return true;
    }
    let speaker = match record["type"].as_str() {
        Some("gemini" | "model") => "assistant",
        Some(other @ ("user" | "info" | "warning" | "error")) => other,
        _ => return record.get("$set").or(record.get("sessionId")).is_some(),
    };
    // A message is written again each time that one of its calls finishes.
    let id = record["id"].as_str();
    let said = chat::plain(record.get("content").unwrap_or(&record["parts"]));
    for thought in
        record["thoughts"].as_array().into_iter().flatten().filter_map(|thought| string(thought, &["description"]))
    {
        if id.is_none_or(|id| chat.is_new(&format!("{id} {thought}"))) {
            chat.say("thinking", thought);
        }
    }
    if id.is_none_or(|id| chat.is_new(&format!("{id} {said}"))) {
        chat.say(speaker, &said);
    }
    for call in record["toolCalls"].as_array().into_iter().flatten() {
        let id = call["id"].as_str();
        if id.is_none_or(|id| chat.is_new(&format!("call {id}"))) {
            chat.call(id, call["name"].as_str(), &call["args"]);
        }
        let responses =
            call["result"].as_array().into_iter().flatten().map(|part| &part["functionResponse"]["response"]);
        let texts: Vec<String> = responses
            .map(|response| chat::plain(response.get("output").or(response.get("error")).unwrap_or(response)))
            .collect();
        if !texts.is_empty() && id.is_none_or(|id| chat.is_new(&format!("result {id}"))) {
            chat.result(id, None, &texts.join("\n"), call["status"] == "error");
        }
    }
    true
}
