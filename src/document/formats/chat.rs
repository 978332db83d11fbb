//! Writes the turns of a chat, for every format that has them.
//!
//! A turn is `[time] speaker: text`. Its further lines are indented, so none can pose as a turn.
//! A tool's call has the speaker `call NAME`, and its answer `result NAME` or `failed NAME`.

use serde_json::Value;

use super::json::{self, string};
use crate::document::view::Output;
use crate::text;

/// The speaker of the line that marks where a client summarised the conversation.
pub const COMPACTED: &str = "compacted";
/// Stands for a reply of lazyctx, which only repeats its sources.
pub const OWN_REPLY: &str = "[a reply of lazyctx]";
const INDENT: &str = "  ";
const REMEMBERED_CALLS: usize = 256;

/// Writes the turns of one record. Only the first carries the time.
pub struct Chat<'a> {
    time: Option<String>,
    pub output: &'a mut Output,
}

impl<'a> Chat<'a> {
    pub fn new(record: &Value, output: &'a mut Output) -> Self {
        Self { time: time(record), output }
    }

    /// False if a record with this id has been shown. Resumed sessions repeat earlier ones.
    pub fn is_new(&mut self, id: &str) -> bool {
        self.output.memory.seen.insert(xxhash_rust::xxh3::xxh3_64(id.as_bytes()))
    }

    pub fn say(&mut self, speaker: &str, text: &str) {
        if !text.trim().is_empty() {
            self.write(speaker, text);
        }
    }

    pub fn write(&mut self, speaker: &str, text: &str) {
        let time = self.time.take().map(|time| format!("[{time}] ")).unwrap_or_default();
        self.output.lines(&format!("{time}{}: ", text::squeeze(speaker)), INDENT, text);
    }

    /// A message in the shape of the OpenAI or Anthropic API. `tidy` sees each text with its
    /// speaker, and gives what should be said in its place.
    pub fn message(&mut self, role: &str, message: &Value, tidy: Tidy) {
        if matches!(role, "tool" | "function") {
            let id = message["tool_call_id"].as_str().or(message["tool_call_ids"][0].as_str());
            return self.result(id, message["name"].as_str(), &plain(&message["content"]), false);
        }
        let speaker = message["name"].as_str().unwrap_or(role);
        let mut said: Vec<String> = Vec::new();
        let flush = |chat: &mut Self, said: &mut Vec<String>| {
            let (speaker, text) = tidy(speaker, std::mem::take(said).join("\n"));
            chat.say(speaker, &text);
        };
        for block in message["content"].as_array().map_or(std::slice::from_ref(&message["content"]), Vec::as_slice) {
            let kind = block["type"].as_str().unwrap_or_default().replace('-', "_");
            if kind.contains("tool_") || kind.contains("thinking") {
                flush(self, &mut said);
            }
            match kind.as_str() {
                "tool_use" | "tool_call" | "server_tool_use" => {
                    let arguments = ["input", "args", "arguments"].iter().find_map(|key| block.get(key));
                    self.call(
                        string(block, &["id", "toolCallId"]),
                        string(block, &["name", "toolName"]),
                        arguments.unwrap_or(&Value::Null),
                    );
                }
                "tool_result" => {
                    let content = plain(block.get("content").unwrap_or(&block["result"]));
                    self.result(
                        string(block, &["tool_use_id", "toolCallId"]),
                        string(block, &["name", "toolName"]),
                        &content,
                        block["is_error"] == true,
                    );
                }
                "thinking" | "redacted_thinking" => {
                    self.say("thinking", block["thinking"].as_str().unwrap_or_default())
                }
                _ => said.push(plain(block)),
            }
        }
        flush(self, &mut said);
        for call in message["tool_calls"].as_array().into_iter().flatten() {
            self.call(call["id"].as_str(), call["function"]["name"].as_str(), &call["function"]["arguments"]);
        }
    }

    pub fn call(&mut self, id: Option<&str>, name: Option<&str>, arguments: &Value) {
        let name = name.unwrap_or("tool");
        let parsed = arguments.as_str().and_then(|text| json::parse(text).ok());
        // Short arguments share the first line. A long one, such as a file, keeps its own lines.
        let (mut short, mut long) = (Vec::new(), String::new());
        match parsed.as_ref().unwrap_or(arguments) {
            Value::Object(fields) => {
                for (key, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
                    match value.as_str() {
                        Some(text) if text.trim_end().contains('\n') => {
                            long.extend(["\n", key, ":\n", text.trim_end()])
                        }
                        // A password keeps its quotes, which tell masking where it ends.
                        Some(text) if !key.to_lowercase().contains("passw") => {
                            short.push(format!("{key}={}", text.trim_end()))
                        }
                        _ => short.push(format!("{key}={value}")),
                    }
                }
            }
            _ => short.push(plain(arguments)),
        }
        let (speaker, text) = (format!("call {name}"), short.join(", "));
        let calls = &mut self.output.memory.calls;
        calls.drain(..calls.len().saturating_sub(REMEMBERED_CALLS));
        calls.push((id.unwrap_or_default().to_owned(), name.to_owned(), is_own_call(&speaker, &text)));
        self.write(&speaker, &(text + &long));
    }

    /// With no id, a result answers the latest call that had none.
    pub fn result(&mut self, id: Option<&str>, name: Option<&str>, text: &str, has_failed: bool) {
        let call = self.output.memory.calls.iter().rev().find(|(call, ..)| call == id.unwrap_or_default());
        let is_own = call.is_some_and(|(.., is_own)| *is_own);
        let name = call.map(|(_, name, _)| name.as_str()).or(name).unwrap_or("tool");
        let outcome = if has_failed { "failed" } else { "result" };
        self.write(&format!("{outcome} {name}"), if is_own && !has_failed { OWN_REPLY } else { text });
    }
}

pub type Tidy = for<'a> fn(&'a str, String) -> (&'a str, String);
pub const AS_IT_IS: Tidy = |speaker, text| (speaker, text);

/// Whether a turn asks lazyctx to read something, as an MCP tool or from a shell.
pub fn is_own_call(speaker: &str, text: &str) -> bool {
    let reads = ["browse", "fetch", "glob", "grep", "search", "skill", "tool"];
    let is_tool = speaker.contains("lazyctx") && !speaker.ends_with("save") && !speaker.contains("call_");
    // A command that also does something else has output worth keeping.
    let command = text
        .split(", ")
        .find_map(|pair| pair.strip_prefix("command=").or(pair.strip_prefix("cmd=")))
        .unwrap_or_default();
    let steps = || command.split(['&', ';']).map(str::trim).filter(|step| !step.is_empty() && !step.starts_with("cd "));
    let is_read = |step: &str| {
        step.split_once("lazyctx ").is_some_and(|(_, rest)| reads.iter().any(|tool| rest.starts_with(tool)))
    };
    speaker.starts_with("call ") && (is_tool || (steps().next().is_some() && steps().all(is_read)))
}

/// The text of some content. What is not text is a placeholder.
pub fn plain(content: &Value) -> String {
    match (content, content["type"].as_str().or(content["content_type"].as_str())) {
        (Value::Null, _) => String::new(),
        (Value::String(text), _) => text.clone(),
        (Value::Array(blocks), _) => {
            blocks.iter().map(plain).filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n")
        }
        (block, _) if block["text"].is_string() => plain(&block["text"]),
        (_, Some(kind)) if kind.contains("image") => "[image]".into(),
        (block, _) if block.get("inlineData").is_some() => "[image]".into(),
        (_, Some("encrypted_content" | "fallback")) => String::new(),
        (block, Some(kind)) => {
            // Documents and the results of a provider's own tools keep their text under these.
            let keys = [
                "title",
                "url",
                "source",
                "content",
                "arguments",
                "code",
                "output",
                "outputs",
                "results",
                "logs",
                "stdout",
                "stderr",
            ];
            let inner = keys.iter().map(|key| {
                if block[key]["type"] == "text" && block[key]["data"].is_string() {
                    &block[key]["data"]
                } else {
                    &block[key]
                }
            });
            let inner = inner.filter(|value| value["type"] != "base64").map(plain).filter(|text| !text.is_empty());
            [format!("[{}]", text::shorten(kind, 40))].into_iter().chain(inner).collect::<Vec<_>>().join("\n")
        }
        (other, None) => other.to_string(),
    }
}

/// What stands between `<tag>` and `</tag>`.
pub fn tagged<'t>(text: &'t str, tag: &str) -> Option<&'t str> {
    Some(text.split_once(&format!("<{tag}>"))?.1.split_once(&format!("</{tag}>"))?.0.trim())
}

/// A record's time, to the minute: as written, or in UTC if it is a count of seconds.
pub fn time(record: &Value) -> Option<String> {
    let value = ["timestamp", "created_at", "create_time", "time"].iter().find_map(|key| record.get(key))?;
    let time = match value.as_f64() {
        Some(count) => {
            let seconds = if count > 1e11 { count / 1e3 } else { count };
            jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::from_second(seconds as i64).ok()?)
        }
        None => value.as_str()?.trim_end_matches('Z').parse().ok()?,
    };
    Some(time.strftime("%Y-%m-%d %H:%M").to_string())
}
