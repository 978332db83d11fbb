//! `lazyctx hook`: each client's events in, and its own form of answer out.
//!
//! An answer only ever replaces a result or adds context. It never speaks of permissions or of a tool's input.

use std::path::Path;

use serde_json::{Value, json};

use super::Client;
use super::history::Session;
use super::results::Finished;
use crate::error::Result;
use crate::workspace::Workspace;

/// The events that [`answer`] acts on.
pub fn events(client: Client) -> &'static [&'static str] {
    match client {
        Client::ClaudeCode | Client::Codex => &["PostToolUse", "PreCompact", "SessionStart"],
        Client::Cursor => &["postToolUse", "preCompact", "sessionStart"],
        Client::ClaudeDesktop | Client::Vscode | Client::Gemini => &[],
    }
}

/// The folder that the client is working in.
pub fn folder(event: &Value) -> Option<&Path> {
    event["workspace_roots"][0].as_str().or(event["cwd"].as_str()).map(Path::new).filter(|folder| folder.is_dir())
}

/// `None` leaves everything as it is.
pub fn answer(client: Client, event: &Value, workspace: &Workspace) -> Result<Option<Value>> {
    let id = event["session_id"].as_str().filter(|_| client != Client::Cursor).or(event["conversation_id"].as_str());
    let session =
        Session { id: id.unwrap_or_default(), transcript: event["transcript_path"].as_str().map(Path::new), workspace };
    if session.is_forgotten() {
        return Ok(None);
    }
    let finished = |output| Finished {
        tool: event["tool_name"].as_str().unwrap_or_default(),
        input: &event["tool_input"],
        output,
        chat: session.chat(),
        workspace,
    };
    // Cursor also runs Claude Code's hooks, with events named in its own way, which match nothing under that client.
    Ok(match (client, event["hook_event_name"].as_str().unwrap_or_default()) {
        (Client::ClaudeCode, "PostToolUse") => {
            let shrunk = finished(event["tool_response"].clone()).in_same_shape()?;
            shrunk.map(
                |output| json!({"hookSpecificOutput": {"hookEventName": "PostToolUse", "updatedToolOutput": output}}),
            )
        }
        // Codex has no other way to replace a result. The tool has run by now.
        (Client::Codex, "PostToolUse") => {
            finished(event["tool_response"].clone()).into_text()?.map(|map| json!({"decision": "block", "reason": map}))
        }
        (Client::ClaudeCode | Client::Codex, "PreCompact") => session.archive().map(|_| None)?,
        (Client::ClaudeCode | Client::Codex, "SessionStart")
            if event["source"] == "compact" || event["source"] == "resume" =>
        {
            let briefing = session.briefing(event["source"] == "resume");
            briefing
                .map(|text| json!({"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": text}}))
        }
        (Client::Cursor, "postToolUse") => {
            let result = event["tool_output"]
                .as_str()
                .and_then(|text| serde_json::from_str(text).ok())
                .filter(|result: &Value| result["content"].is_array());
            let shrunk = result.map(|result| finished(result).in_same_shape()).transpose()?.flatten();
            // Cursor has no event after a compaction, so the next result carries the word.
            let briefing = session.take_owed_briefing().map(|text| ("additional_context", text.into()));
            let fields: Vec<(&str, Value)> =
                shrunk.map(|result| ("updated_mcp_tool_output", result)).into_iter().chain(briefing).collect();
            (!fields.is_empty()).then(|| Value::from_iter(fields))
        }
        (Client::Cursor, "preCompact") => session
            .archive()?
            .map(|path| json!({"user_message": format!("lazyctx keeps this whole conversation as {path}")})),
        (Client::Cursor, "sessionStart") => session.briefing(true).map(|text| json!({"additional_context": text})),
        _ => None,
    })
}
