//! Gemini CLI's sessions, as JSON Lines.

use serde_json::Value;

use super::chat::{self, Chat};
use super::{Fidelity, Format, Render, Sample};
use crate::base::json::string;
use crate::base::rendering::Rendering;
use crate::material::document::Kind;
use crate::material::document::view::Output;

pub static FORMAT: Format = Format {
    name: "gemini",
    kind: Kind::Chat,
    since: Rendering::V1,
    fidelity: Fidelity::Lossy,
    recognises,
    render: Render::Records(record),
};

fn recognises(sample: &Sample) -> bool {
    sample.records.iter().any(|record| record.get("projectHash").is_some() || record["type"] == "gemini")
}

pub(super) fn record(record: &Value, output: &mut Output) -> bool {
    let mut chat = Chat::new(record, output);
    if record.get("$rewindTo").is_some() {
        chat.say("rewind", "the user went back, and some turns above no longer count");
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
