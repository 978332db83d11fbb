//! The options that every subcommand takes.

use std::path::{Path, PathBuf};

use crate::config::{Config, Homes};
use crate::error::Result;
use crate::workspace::Workspace;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Material")]
pub struct Options {
    /// A folder or file to read; repeat it for more [default: the working directory]
    #[arg(long, global = true, value_name = "[NAME=]DIR")]
    root: Vec<PathBuf>,
    /// A folder of Agent Skills; repeat it for more
    #[arg(long, global = true, value_name = "DIR")]
    skills: Vec<PathBuf>,
    /// Saved tool definitions, one JSON file a server; repeat it for more
    #[arg(long, global = true, value_name = "FILE|DIR")]
    tools: Vec<PathBuf>,
    /// An mcpServers file: the servers to call through the gateway
    #[arg(long, global = true, value_name = "FILE")]
    servers: Vec<PathBuf>,
    /// Read the histories of Claude Code, Codex, Cursor and Gemini CLI
    #[arg(long, global = true)]
    chats: bool,
    /// List and search what other projects saved, too
    #[arg(long, global = true)]
    all_projects: bool,
    /// The config file to use in place of the usual one
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl Options {
    /// A hook's project comes from its input.
    pub fn in_folder(mut self, folder: Option<&Path>) -> Self {
        self.root.splice(..0, folder.map(Path::to_owned));
        self
    }

    /// The options' paths come before the config file's, so the first `--root` decides the project.
    pub fn workspace(self, is_command_line: bool) -> Result<Workspace> {
        let homes = Homes::find()?;
        let mut config = Config::load(self.config.as_deref(), &homes)?;
        config.roots.splice(..0, self.root);
        config.skills.splice(..0, self.skills);
        config.tools.splice(..0, self.tools);
        config.servers.splice(..0, self.servers);
        config.chats |= self.chats;
        config.all_projects |= self.all_projects;
        Workspace::open(config, &homes, is_command_line)
    }
}
