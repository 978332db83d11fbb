//! Writes the turns of a chat, for every format that has them.
//!
//! A tool's call has the speaker `call NAME`, and its answer `result NAME` or `failed NAME`.

use lazyctx_document::Output;
use lazyctx_document::open::view::RecentCall;
use lazyctx_document::structure::{RecordKind, Role};
use lazyctx_document::time::Moment;
use lazyctx_process::shell;
use lazyctx_reply::json::string;
use lazyctx_reply::{json, text};
use serde_json::Value;

use super::{call_arguments, own_calls};

/// Stands for a reply of lazyctx, which only repeats its sources.
const OWN_REPLY: &str = "[a reply of lazyctx]";
const REMEMBERED_CALLS: usize = 256;
/// How many bytes of a command or a path a record keeps.
const LONGEST_IN_RECORD: usize = 300;

/// What a text in a message turns out to be, once a client's wrapping is taken off.
pub(crate) enum Tidied {
    Said(String),
    /// The output of something that the user ran.
    Printed {
        tool: &'static str,
        text: String,
    },
    Notice(String),
}

pub(crate) type Tidy = fn(Role, String) -> Tidied;
pub(crate) const AS_IT_IS: Tidy = |_, text| Tidied::Said(text);

/// Writes the turns of one record. Only the first carries the time.
pub(crate) struct Chat<'a> {
    pub time: Option<Moment>,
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

    /// `role` is a word such as `user` or `thinking`.
    pub fn say(&mut self, role: &str, text: &str) {
        self.write_if_any(role, text, RecordKind::Said(Role::named(role)));
    }

    /// It is found by its sender's role, but is none of the questions that a map lists.
    pub fn attachment(&mut self, role: &str, text: &str) {
        self.say(&format!("{role} attachment"), text);
    }

    pub fn compacted(&mut self) {
        self.write("compacted", "what is above was summarised", RecordKind::Compacted);
    }

    fn write_if_any(&mut self, speaker: &str, text: &str, kind: RecordKind) {
        if !text.trim().is_empty() {
            self.write(speaker, text, kind);
        }
    }

    fn write(&mut self, speaker: &str, text: &str, kind: RecordKind) {
        self.output.turn(self.time.take(), speaker, text, kind);
    }

    fn write_tidied(&mut self, speaker: &str, role: Role, tidied: Tidied) {
        match tidied {
            Tidied::Said(text) => self.write_if_any(speaker, &text, RecordKind::Said(role)),
            Tidied::Printed { tool, text } => {
                let kind =
                    RecordKind::Result { tool: tool.to_owned(), call_line: None, has_failed: false, is_own: false };
                self.write_if_any(&format!("result {tool}"), &text, kind);
            }
            Tidied::Notice(text) => self.say("notice", &text),
        }
    }

    /// A message in the shape of the OpenAI or Anthropic API. Each of its texts passes through `tidy`.
    pub fn message(&mut self, role: &str, message: &Value, tidy: Tidy) {
        if matches!(role, "tool" | "function") {
            let id = message["tool_call_id"].as_str().or(message["tool_call_ids"][0].as_str());
            return self.result(id, message["name"].as_str(), &plain(&message["content"]), false);
        }
        let speaker = message["name"].as_str().unwrap_or(role);
        let role = Role::named(role);
        let mut said: Vec<String> = Vec::new();
        for block in blocks(&message["content"]) {
            let kind = block["type"].as_str().unwrap_or_default().replace('-', "_");
            if kind.contains("tool_") || kind.contains("thinking") {
                self.write_tidied(speaker, role, tidy(role, std::mem::take(&mut said).join("\n")));
            }
            let tool = string(block, &["name", "toolName"]);
            match kind.as_str() {
                "tool_use" | "tool_call" | "server_tool_use" => {
                    self.call(
                        string(block, &["id", "toolCallId"]),
                        tool,
                        field(block, &["input", "args", "arguments"]),
                    );
                }
                "tool_result" => {
                    let content = result_text(field(block, &["content", "result"]));
                    self.result(
                        string(block, &["tool_use_id", "toolCallId"]),
                        tool,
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
        self.write_tidied(speaker, role, tidy(role, said.join("\n")));
        for call in message["tool_calls"].as_array().into_iter().flatten() {
            self.call(call["id"].as_str(), call["function"]["name"].as_str(), &call["function"]["arguments"]);
        }
    }

    pub fn call(&mut self, id: Option<&str>, tool: Option<&str>, arguments: &Value) {
        let tool = tool.unwrap_or("tool");
        let parsed = arguments.as_str().and_then(|text| json::parse(text).ok());
        let arguments = parsed.as_ref().unwrap_or(arguments);
        let (line, further_lines) = format_arguments(arguments);
        let command = shell::command_in(arguments);
        let script = arguments.as_str().filter(|_| tool == "exec");
        let is_own = script.map_or_else(
            || own_calls::is_own(&own_calls::tool_called(tool, arguments), command.as_deref()),
            own_calls::is_own_script,
        );

        let first_line = self.output.line_count() + 1;
        let calls = &mut self.output.memory.calls;
        calls.drain(..calls.len().saturating_sub(REMEMBERED_CALLS));
        calls.push(RecentCall { id: id.unwrap_or_default().to_owned(), tool: tool.to_owned(), first_line, is_own });

        let kind = RecordKind::Call {
            tool: self.for_record(tool),
            command: command.map(|command| self.for_record(&command)),
            files: call_arguments::files(arguments).map(|file| self.for_record(file)).collect(),
            edits: call_arguments::edits(tool, arguments).iter().map(|file| self.for_record(file)).collect(),
            plan: call_arguments::plan(tool, arguments)
                .map(|steps| steps.iter().map(|step| self.for_record(step)).collect()),
            is_own,
        };
        self.write(&format!("call {tool}"), &(line + &further_lines), kind);
    }

    /// With no id, a result answers the latest call that had none.
    pub fn result(&mut self, id: Option<&str>, tool: Option<&str>, text: &str, has_failed: bool) {
        let call = self.output.memory.calls.iter().rfind(|call| call.id == id.unwrap_or_default());
        let is_own = !has_failed && call.is_some_and(|call| call.is_own);
        let tool = call.map(|call| call.tool.as_str()).or(tool).unwrap_or("tool");
        let speaker = format!("{} {tool}", if has_failed { "failed" } else { "result" });
        let call_line = call.map(|call| call.first_line);
        let kind = RecordKind::Result { tool: self.for_record(tool), call_line, has_failed, is_own };
        self.write(&speaker, if is_own { OWN_REPLY } else { text }, kind);
    }

    /// Masked before it is cut, so that no part of a secret is left.
    fn for_record(&self, text: &str) -> String {
        let masked = self.output.masks.apply(text::head(text, 100 * LONGEST_IN_RECORD));
        text::shorten(masked.trim(), LONGEST_IN_RECORD).into_owned()
    }
}

/// Content is a list of blocks, or one alone.
pub(crate) fn blocks(content: &Value) -> &[Value] {
    content.as_array().map_or(std::slice::from_ref(content), Vec::as_slice)
}

/// The value of the first of `keys` that is present, or null.
pub(crate) fn field<'a>(object: &'a Value, keys: &[&str]) -> &'a Value {
    keys.iter().find_map(|key| object.get(key)).unwrap_or(&Value::Null)
}

/// A search for tools is answered with references to them.
fn result_text(content: &Value) -> String {
    let names: Option<Vec<&str>> =
        content.as_array().and_then(|blocks| blocks.iter().map(|block| block["tool_name"].as_str()).collect());
    names.map_or_else(|| plain(content), |names| names.join(", "))
}

/// Short arguments share the first line. A long one, such as a file, keeps its own lines after it.
fn format_arguments(arguments: &Value) -> (String, String) {
    let Value::Object(fields) = arguments else { return (plain(arguments), String::new()) };
    let mut short = Vec::new();
    let mut long = String::new();
    for (key, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
        match value.as_str().map(str::trim_end) {
            Some(text) if text.contains('\n') => long.extend(["\n", key, ":\n", text]),
            // A password keeps its quotes, which tell masking where it ends.
            Some(text) if !key.to_lowercase().contains("passw") => short.push(format!("{key}={text}")),
            _ => short.push(format!("{key}={value}")),
        }
    }
    (short.join(", "), long)
}

/// The text of some content. What is not text is a placeholder.
pub fn plain(content: &Value) -> String {
    match (content, content["type"].as_str().or(content["content_type"].as_str())) {
        (Value::Null, _) => String::new(),
        (Value::String(text), _) => text.clone(),
        (Value::Array(blocks), _) => {
            blocks.iter().map(plain).filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n")
        }
        // A page that a search found.
        (block, _) if let (Some(said), Some(address)) = (block["text"].as_str(), block["url"].as_str()) => {
            format!("[{}]({address})\n{said}", block["title"].as_str().unwrap_or_default())
        }
        (block, _) if block["text"].is_string() => plain(&block["text"]),
        (_, Some(kind)) if kind.contains("image") => "[image]".into(),
        (block, _) if block.get("inlineData").is_some() => "[image]".into(),
        (_, Some("encrypted_content" | "fallback" | "token_budget")) => String::new(),
        // A recording, which stands beside its transcription.
        (_, Some(kind)) if kind.ends_with("asset_pointer") => String::new(),
        (block, Some(kind)) => {
            // Documents and the results of a provider's own tools keep their text under these.
            let keys = "title url source content arguments code output outputs results logs stdout stderr".split(' ');
            let inner = keys.map(|key| &block[key]);
            let inner =
                inner.map(|one| if one["type"] == "text" && one["data"].is_string() { &one["data"] } else { one });
            let inner = inner.filter(|value| value["type"] != "base64").map(plain).filter(|text| !text.is_empty());
            [format!("[{}]", text::shorten(kind, 40))].into_iter().chain(inner).collect::<Vec<_>>().join("\n")
        }
        (other, None) => other.to_string(),
    }
}

/// Whether any text in a record has a space or is not ASCII. Without that it has only ids, counts and the like.
pub(crate) fn has_prose(record: &Value) -> bool {
    match record {
        Value::String(text) => text.contains(' ') || !text.is_ascii(),
        Value::Array(items) => items.iter().any(has_prose),
        Value::Object(fields) => fields.iter().any(|(key, value)| key != "cwd" && has_prose(value)),
        _ => false,
    }
}

/// What stands between `<tag>` and `</tag>`.
pub(crate) fn tagged<'t>(text: &'t str, tag: &str) -> Option<&'t str> {
    Some(text.split_once(&format!("<{tag}>"))?.1.split_once(&format!("</{tag}>"))?.0.trim())
}

/// A record's time, to the minute: as written, with any zone, or in UTC if it is a count of seconds.
pub(crate) fn time(record: &Value) -> Option<Moment> {
    let value = field(record, &["timestamp", "created_at", "create_time", "time"]);
    let (time, offset) = match value.as_f64() {
        Some(count) => {
            let seconds = if count > 1e11 { count / 1e3 } else { count };
            (jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::from_second(seconds as i64).ok()?), None)
        }
        None => {
            let written = jiff::fmt::temporal::Pieces::parse(value.as_str()?).ok()?;
            let offset = written.to_numeric_offset().map(|offset| offset.seconds()).filter(|seconds| *seconds != 0);
            (written.date().to_datetime(written.time().unwrap_or_default()), offset)
        }
    };
    Some(Moment { offset, ..Moment::civil(time).to_the_minute() })
}
