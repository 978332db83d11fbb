//! How a client starts lazyctx: as a server, for a hook, and in a terminal.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::NAME;
use super::change::Edit;
use super::places::System;
use crate::clients::{Client, hook};
use crate::config::real_path;
use crate::error::{Error, Result};
use crate::mcp::Probe;

/// These say where lazyctx's files and the chats are, and a client may not pass them on.
const FOLDERS: [&str; 7] = [
    "LAZYCTX_HOME",
    "LAZYCTX_MODEL",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_CACHE_HOME",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
];
/// What every client does pass on.
const INHERITED: [&str; 7] = ["HOME", "PATH", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "SystemRoot", "TEMP"];
/// The editors put the open project's folder in place of this.
pub const OPEN_FOLDER: &str = "${workspaceFolder}";

pub struct Launch {
    program: String,
    env: BTreeMap<String, String>,
    /// `--config FILE`, if there is one: hooks and terminals must mask and store as the server does.
    common: Vec<String>,
}

/// A path as a client's settings can hold it.
pub fn absolute(path: &Path) -> Result<String> {
    let whole = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let whole =
        if whole.components().any(|part| part == std::path::Component::ParentDir) { real_path(&whole) } else { whole };
    whole.to_str().filter(|text| !text.contains("${")).map(str::to_owned).ok_or_else(|| {
        Error::invalid(format!(
            "{} is not Unicode or has \"${{\" in it, so a client would misread it. Rename it, or give a link to it.",
            whole.display()
        ))
    })
}

pub fn keys(keys: &[&str]) -> Vec<String> {
    keys.iter().map(|key| (*key).to_owned()).collect()
}

/// Where an editor's settings have our terminal profile.
pub fn profile_keys() -> Vec<String> {
    let system = match System::THIS {
        System::Mac => "osx",
        System::Linux => "linux",
        System::Windows => "windows",
    };
    keys(&[&format!("terminal.integrated.profiles.{system}"), NAME])
}

impl Launch {
    /// `arguments` are the server's.
    pub fn new(arguments: &[String]) -> Result<Self> {
        let running = std::env::current_exe().map_err(|error| Error::reading("the path of this program", &error))?;
        // A package manager's link outlasts an upgrade, and what it points to may not.
        let linked = which::which(NAME).ok().filter(|found| real_path(found) == real_path(&running));
        let set =
            FOLDERS.iter().filter_map(|name| Some((*name, std::env::var_os(name).filter(|value| !value.is_empty())?)));
        Ok(Self {
            program: absolute(&linked.unwrap_or(running))?,
            env: set
                .map(|(name, value)| Ok((name.to_owned(), absolute(&crate::config::expand_home(value.as_ref()))?)))
                .collect::<Result<_>>()?,
            common: arguments.windows(2).find(|pair| pair[0] == "--config").unwrap_or_default().to_vec(),
        })
    }

    /// Whatever else the user has put in the `known` entry stays.
    pub fn server(&self, client: Client, arguments: &[String], known: &Value) -> Value {
        let mut entry = match client {
            _ if known["command"].is_string() => known.clone(),
            Client::ClaudeCode | Client::Vscode => json!({"type": "stdio"}),
            _ => json!({}),
        };
        (entry["command"], entry["args"]) = (json!(self.program), json!(arguments));
        let mut env = known["env"].as_object().cloned().unwrap_or_default();
        env.extend(self.env.iter().map(|(name, value)| (name.clone(), json!(value))));
        if !env.is_empty() {
            entry["env"] = env.into();
        }
        entry
    }

    pub fn hooks(&self, client: Client) -> Vec<Edit> {
        let command = self.hook_command(client, System::THIS);
        let (version, value) = match client {
            Client::Cursor => {
                (Some(Edit::Default { keys: keys(&["version"]), value: json!(1) }), json!({"command": command}))
            }
            _ => (None, json!({"hooks": [{"type": "command", "command": command}]})),
        };
        let events = hook::events(client)
            .iter()
            .map(|event| Edit::Append { keys: keys(&["hooks", event]), value: value.clone() });
        version.into_iter().chain(events).collect()
    }

    /// A hook is a line for a shell.
    fn hook_command(&self, client: Client, system: System) -> String {
        let words = [self.program.clone(), "hook".into(), client.key()].into_iter().chain(self.common.clone());
        if system == System::Windows {
            // The one spelling that both cmd and Git Bash read.
            let is_plain = |word: &str| word.chars().all(|c| c.is_alphanumeric() || "/:._-".contains(c));
            let quoted = words
                .map(|word| word.replace('\\', "/"))
                .map(|word| if is_plain(&word) { word } else { format!("\"{word}\"") });
            return quoted.collect::<Vec<_>>().join(" ");
        }
        let variables = self.env.iter().map(|(name, value)| format!("{name}={value}"));
        shell_words::join((!self.env.is_empty()).then(|| "env".to_owned()).into_iter().chain(variables).chain(words))
    }

    pub fn terminal_profile(&self) -> Vec<Edit> {
        let mut value = json!({"path": self.program, "args": ([&["shell".to_owned()], &self.common[..]].concat())});
        if !self.env.is_empty() {
            value["env"] = json!(self.env);
        }
        vec![Edit::Set { keys: profile_keys(), value }]
    }
}

/// Starts an entry as a client would, from `/` and with next to no environment. Returns its tools and its first look.
pub fn try_out(entry: &Value) -> Result<(Vec<Value>, String), Box<dyn std::error::Error>> {
    let project = tempfile::tempdir()?;
    let arguments = entry["args"].as_array().into_iter().flatten().filter_map(Value::as_str);
    // With no project open, there is none to add.
    let arguments = arguments.filter(|word| !word.starts_with("--with-project") && *word != "--no-stats");
    let given =
        entry["env"].as_object().into_iter().flatten().filter_map(|(name, value)| Some((name, value.as_str()?)));
    let mut server = Command::new(entry["command"].as_str().ok_or("the entry has no command")?);
    server.args(arguments.map(|word| word.replace(OPEN_FOLDER, &project.path().to_string_lossy()))).arg("--no-stats");
    server
        .current_dir("/")
        .env_clear()
        .envs(INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?))))
        .envs(given);
    let probe = Probe::start(server)?;
    Ok((probe.tools()?, probe.call("browse", r#"{"max_tokens": 300}"#)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hooks_path_stays_one_word() {
        let launch = |program: &str| Launch { program: program.into(), env: BTreeMap::new(), common: Vec::new() };
        let command = launch("/opt/it's $(mine)/lazyctx").hook_command(Client::Codex, System::Linux);
        assert_eq!(command, r"'/opt/it'\''s $(mine)/lazyctx' hook codex");
        let command = launch(r"C:\Program Files\lazyctx.exe").hook_command(Client::Cursor, System::Windows);
        assert_eq!(command, r#""C:/Program Files/lazyctx.exe" hook cursor"#);
    }
}
