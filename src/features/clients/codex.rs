//! Codex.

use serde_json::{Value, json};

use super::claude_code::{self, is_history};
use super::folders::Folders;
use super::spec::{Adoption, ClientSpec, History, HookHost, Hooks, Places, SkillFolders};
use crate::base::error::Result;

const VARIABLE: &str = "CODEX_HOME";

pub static CLIENT: ClientSpec = ClientSpec {
    folder_variable: Some(VARIABLE),
    servers_key: "mcp_servers",
    adoption: Some(Adoption { headers_key: "http_headers", ..Adoption::WITHOUT_VARIABLES }),
    hooks: Some(Hooks { answer, to_enable: Some("trust the new hooks in /hooks"), ..claude_code::HOOKS }),
    histories: &[
        History { mount: "codex", folder: "sessions", admits: is_history },
        History { mount: "codex-archived", folder: "archived_sessions", admits: is_history },
    ],
    skills: Some(SkillFolders::both(".codex")),
    ..ClientSpec::plain("codex", "Codex", places)
};

fn places(folders: &Folders) -> Places {
    Places::new(folders.moved(VARIABLE, &[".codex"]), "config.toml").with_hooks("hooks.json")
}

fn answer(event: &Value, host: &dyn HookHost) -> Result<Option<Value>> {
    if event["hook_event_name"] != "PostToolUse" {
        return claude_code::answer(event, host);
    }
    // Codex has no other way to replace a result. The tool has run by now.
    let map = host.shrink_to_text(event["tool_response"].clone())?;
    Ok(map.map(|map| json!({"decision": "block", "reason": map})))
}
