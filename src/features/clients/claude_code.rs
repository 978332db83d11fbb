//! Claude Code.

use serde_json::{Value, json};

use super::folders::Folders;
use super::spec::{Adoption, ClientSpec, EntryFormat, History, HookHost, Hooks, Places, SkillFolders};
use crate::base::error::Result;

const VARIABLE: &str = "CLAUDE_CONFIG_DIR";

pub static CLIENT: ClientSpec = ClientSpec {
    folder_variable: Some(VARIABLE),
    entry: EntryFormat::TYPED,
    adoption: Some(Adoption::WITH_EDITOR_VARIABLES),
    hooks: Some(HOOKS),
    histories: &[History { mount: "claude-code", folder: "projects", admits: is_history }],
    skills: Some(SkillFolders::both(".claude")),
    ..ClientSpec::plain("claude-code", "Claude Code", places)
};

/// Codex took over their form.
pub(super) const HOOKS: Hooks = Hooks {
    events: &["PostToolUse", "PreCompact", "SessionStart"],
    file_version: None,
    entry: |command| json!({"hooks": [{"type": "command", "command": command}]}),
    id_fields: &["session_id", "conversation_id"],
    answer,
    to_enable: None,
};

fn places(folders: &Folders) -> Places {
    let places = Places::new(folders.moved(VARIABLE, &[".claude"]), "").with_hooks("settings.json");
    Places { servers: folders.moved(VARIABLE, &[]).join(".claude.json"), ..places }
}

pub(super) fn is_history(path: &str) -> bool {
    path.trim_end_matches(".zst").ends_with(".jsonl") || path.contains("/tool-results/")
}

/// Cursor runs these hooks too, with events named in its own way, which match nothing here.
pub(super) fn answer(event: &Value, host: &dyn HookHost) -> Result<Option<Value>> {
    let name = event["hook_event_name"].as_str().unwrap_or_default();
    let specific = |key: &str, value: Value| json!({"hookSpecificOutput": {"hookEventName": name, key: value}});
    match name {
        "PostToolUse" => {
            Ok(host.shrink(event["tool_response"].clone())?.map(|output| specific("updatedToolOutput", output)))
        }
        "PreCompact" => host.archive().map(|_| None),
        "SessionStart" if event["source"] == "compact" || event["source"] == "resume" => {
            Ok(host.briefing(event["source"] == "resume").map(|text| specific("additionalContext", text.into())))
        }
        _ => Ok(None),
    }
}
