//! Where each client keeps its settings, on each system.

use std::path::PathBuf;

use crate::clients::Client;
use crate::error::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum System {
    Mac,
    Linux,
    Windows,
}

impl System {
    pub const THIS: Self = if cfg!(target_os = "macos") {
        Self::Mac
    } else if cfg!(windows) {
        Self::Windows
    } else {
        Self::Linux
    };
}

pub struct Places {
    /// The client is taken to be installed if this exists.
    pub folder: PathBuf,
    pub servers: PathBuf,
    /// The key under which that file lists them.
    pub servers_key: &'static str,
    pub hooks: Option<PathBuf>,
    /// An editor's settings.
    pub editor: Option<PathBuf>,
}

impl Places {
    pub fn find(client: Client) -> Result<Self> {
        let home = std::env::home_dir().ok_or_else(|| Error::unavailable("there is no home folder. Set HOME."))?;
        let variable = |name: &str| {
            std::env::var_os(name).filter(|value| !value.is_empty()).and_then(|value| std::path::absolute(value).ok())
        };
        Ok(Self::on(System::THIS, client, home, &variable))
    }

    fn on(system: System, client: Client, home: PathBuf, variable: &dyn Fn(&str) -> Option<PathBuf>) -> Self {
        let moved = |name: &str, usual: &[&str]| variable(name).unwrap_or_else(|| home.join(PathBuf::from_iter(usual)));
        let applications = match system {
            System::Mac => home.join("Library").join("Application Support"),
            System::Linux => moved("XDG_CONFIG_HOME", &[".config"]),
            System::Windows => moved("APPDATA", &["AppData", "Roaming"]),
        };
        let editor = |name: &str| Some(applications.join(name).join("User").join("settings.json"));
        let plain = |folder: PathBuf, file: &str| Self {
            servers: folder.join(file),
            folder,
            servers_key: "mcpServers",
            hooks: None,
            editor: None,
        };
        let with_hooks = |places: Self, file: &str| Self { hooks: Some(places.folder.join(file)), ..places };
        match client {
            Client::ClaudeDesktop => {
                // An MSIX install reads its own copy of the roaming folder.
                let package =
                    PathBuf::from_iter(["Packages", "Claude_pzs8sxrjxfjjc", "LocalCache", "Roaming", "Claude"]);
                let packaged = Some(moved("LOCALAPPDATA", &["AppData", "Local"]).join(package));
                let packaged = packaged.filter(|folder| system == System::Windows && folder.exists());
                plain(packaged.unwrap_or_else(|| applications.join("Claude")), "claude_desktop_config.json")
            }
            Client::Cursor => {
                Self { editor: editor("Cursor"), ..with_hooks(plain(home.join(".cursor"), "mcp.json"), "hooks.json") }
            }
            Client::ClaudeCode => Self {
                servers: moved("CLAUDE_CONFIG_DIR", &[]).join(".claude.json"),
                ..with_hooks(plain(moved("CLAUDE_CONFIG_DIR", &[".claude"]), ""), "settings.json")
            },
            Client::Codex => Self {
                servers_key: "mcp_servers",
                ..with_hooks(plain(moved("CODEX_HOME", &[".codex"]), "config.toml"), "hooks.json")
            },
            Client::Vscode => Self {
                servers_key: "servers",
                editor: editor("Code"),
                ..plain(applications.join("Code").join("User"), "mcp.json")
            },
            Client::Gemini => plain(home.join(".gemini"), "settings.json"),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    #[test]
    fn each_system_has_its_own_places() {
        let cases = [
            (System::Mac, Client::ClaudeDesktop, "Library/Application Support/Claude/claude_desktop_config.json"),
            (System::Linux, Client::ClaudeDesktop, ".config/Claude/claude_desktop_config.json"),
            (System::Windows, Client::ClaudeDesktop, "AppData/Roaming/Claude/claude_desktop_config.json"),
            (System::Mac, Client::Vscode, "Library/Application Support/Code/User/mcp.json"),
            (System::Windows, Client::Vscode, "AppData/Roaming/Code/User/mcp.json"),
            (System::Windows, Client::ClaudeCode, ".claude.json"),
            (System::Mac, Client::Codex, ".codex/config.toml"),
        ];
        for (system, client, file) in cases {
            assert_eq!(Places::on(system, client, "home".into(), &|_| None).servers, Path::new("home").join(file));
        }
    }

    #[test]
    fn moved_and_packaged_folders_are_followed() {
        let folder = tempfile::tempdir().unwrap();
        let servers =
            |client| Places::on(System::Windows, client, "home".into(), &|_| Some(folder.path().into())).servers;
        assert_eq!(servers(Client::ClaudeCode), folder.path().join(".claude.json"));
        assert_eq!(servers(Client::Codex), folder.path().join("config.toml"));
        let package = folder.path().join("Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming/Claude");
        std::fs::create_dir_all(&package).unwrap();
        assert_eq!(servers(Client::ClaudeDesktop), package.join("claude_desktop_config.json"));
    }
}
