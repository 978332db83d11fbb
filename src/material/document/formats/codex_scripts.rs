//! Codex's newer models call every tool from JavaScript, and it wraps whatever a script or a command prints.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::chat;
use crate::base::json;

/// How the lines start that come before an output.
const HEADER: [&str; 7] =
    ["Script completed", "Script failed", "Wall time", "Chunk ID: ", "Original token count: ", EXITED[0], EXITED[1]];
const EXITED: [&str; 2] = ["Process exited with code ", "Exit code: "];

/// A call of a tool in a script.
pub struct ScriptCall<'a> {
    pub tool: &'a str,
    /// What a shell is given, if that is the first argument and is spelt out.
    pub command: Option<String>,
}

pub fn calls(script: &str) -> Vec<ScriptCall<'_>> {
    static CALL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"tools\.(\w+)\((?:\s*\{\s*"?cmd"?\s*:\s*(?:("(?:[^"\\]|\\.)*")|'([^'\\]*)')\s*[,}])?"#)
            .expect("the pattern is valid")
    });
    let mut calls = Vec::new();
    for found in CALL.captures_iter(script) {
        let double_quoted = found.get(2).and_then(|text| serde_json::from_str(text.as_str()).ok());
        let command = double_quoted.or_else(|| Some(found.get(3)?.as_str().to_owned()));
        calls.extend(found.get(1).map(|tool| ScriptCall { tool: tool.as_str(), command }));
    }
    calls
}

/// The tool and the arguments of a script that only prints what one call gives.
pub fn only_call(script: &str) -> Option<(&str, Value)> {
    let (tool, rest) = script.trim().strip_prefix("text(await tools.")?.split_once('(')?;
    let arguments = rest.trim_end_matches(';').strip_suffix("))")?;
    // Its keys may have no quotes.
    jsonc_parser::parse_to_serde_value(arguments, &Default::default()).ok().map(|arguments| (tool, arguments))
}

/// An output without its wrapping, and whether it tells of a failure.
pub fn unwrapped(output: &Value) -> (String, bool) {
    let mut has_failed = false;
    let mut texts = Vec::new();
    for part in output.as_array().map_or(std::slice::from_ref(output), Vec::as_slice) {
        let whole = chat::plain(part);
        let is_header = |header: &str| header.lines().all(|line| HEADER.iter().any(|start| line.starts_with(start)));
        let (header, text) =
            whole.split_once("\nOutput:\n").filter(|(header, _)| is_header(header)).unwrap_or(("", &whole));
        let stated =
            header.lines().find_map(|line| EXITED.iter().find_map(|start| line.strip_prefix(start)?.parse().ok()));
        let result = json::parse(text).unwrap_or_default();
        let is_of_command = result["output"].is_string()
            && ["chunk_id", "exit_code", "metadata"].iter().any(|key| result.get(key).is_some());
        let exit_code =
            result["exit_code"].as_i64().or(result["metadata"]["exit_code"].as_i64()).filter(|_| is_of_command);
        if let Some(code) = stated.or(exit_code).filter(|code| *code != 0) {
            has_failed = true;
            texts.push(format!("exit code {code}"));
        }
        has_failed |= header.starts_with("Script failed") || result["isError"] == true;
        texts.push(match &result {
            _ if is_of_command => chat::plain(&result["output"]),
            _ if result["content"][0]["type"].is_string() => chat::plain(&result["content"]),
            _ => text.to_owned(),
        });
    }
    texts.retain(|text| !text.is_empty());
    (texts.join("\n"), has_failed)
}
