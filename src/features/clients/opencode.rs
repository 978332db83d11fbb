//! opencode.

use serde_json::{Value, json};

use super::folders::Folders;
use super::spec::{ClientSpec, EntryFormat, Places, ServerCommand, SkillFolders, strings};

pub static CLIENT: ClientSpec = ClientSpec {
    servers_key: "mcp",
    entry: EntryFormat { kind: Some("local"), read, write },
    skills: Some(SkillFolders { in_project: ".opencode", in_home: ".config/opencode" }),
    ..ClientSpec::plain("opencode", "opencode", places)
};

/// It follows Linux's convention on every system.
fn places(folders: &Folders) -> Places {
    let folder = folders.moved("XDG_CONFIG_HOME", &[".config"]).join("opencode");
    // It reads both files, so the plain one serves unless the other is the user's only one.
    let has_only_comments = folder.join("opencode.jsonc").exists() && !folder.join("opencode.json").exists();
    Places::new(folder, if has_only_comments { "opencode.jsonc" } else { "opencode.json" })
}

/// The program and its arguments are one list.
fn read(entry: &Value) -> Option<ServerCommand> {
    let words = strings(&entry["command"]);
    let (program, arguments) = words.split_first()?;
    let env = entry["environment"].as_object().cloned().unwrap_or_default();
    Some(ServerCommand { program: program.clone(), arguments: arguments.to_vec(), env })
}

fn write(command: &ServerCommand, entry: &mut Value) {
    entry["command"] = json!(command.words());
    if !command.env.is_empty() {
        entry["environment"] = json!(command.env);
    }
}
