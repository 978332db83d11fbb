//! The options that every subcommand takes.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::config::{Config, Homes};
use crate::error::Result;
use crate::workspace::{self, Workspace};

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Material")]
pub struct Options {
    /// A folder or file to read; repeat it for more [default: the working directory]
    #[arg(long, global = true, value_name = "[NAME=]DIR")]
    pub root: Vec<PathBuf>,
    /// Put the client's working folder, or DIR, before the roots, unless it is / or the home folder
    #[arg(long, global = true, value_name = "DIR", num_args = 0..=1, require_equals = true, default_missing_value = ".")]
    pub with_project: Option<OsString>,
    /// A folder of Agent Skills; repeat it for more
    #[arg(long, global = true, value_name = "DIR")]
    pub skills: Vec<PathBuf>,
    /// Saved tool definitions, one JSON file a server; repeat it for more
    #[arg(long, global = true, value_name = "FILE|DIR")]
    pub tools: Vec<PathBuf>,
    /// An mcpServers file: the servers to call through the gateway
    #[arg(long, global = true, value_name = "FILE")]
    pub servers: Vec<PathBuf>,
    /// Read the histories of Claude Code, Codex, Cursor and Gemini CLI
    #[arg(long, global = true)]
    pub chats: bool,
    /// List and search what other projects saved, too
    #[arg(long, global = true)]
    pub all_projects: bool,
    /// Count nothing for `lazyctx stats`
    #[arg(long, global = true)]
    pub no_stats: bool,
    /// The config file to use in place of the usual one
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
}

impl Options {
    /// Those of a `lazyctx serve` command line, as a client has it.
    pub fn of_server(words: &[String]) -> Option<Self> {
        let matches = super::command().try_get_matches_from(words).ok()?;
        let matches = matches.subcommand_matches("serve")?;
        let mut options: Self = super::parse(matches).ok()?;
        options.root.extend(matches.get_many::<PathBuf>("folders").into_iter().flatten().cloned());
        Some(options)
    }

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
        config.keep_stats &= !self.no_stats;
        self.with_project.inspect(|folder| workspace::put_first(&mut config.roots, Path::new(folder)));
        Workspace::open(config, &homes, is_command_line)
    }
}
