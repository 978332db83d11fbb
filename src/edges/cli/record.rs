//! `lazyctx run` and `lazyctx shell`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;

use super::context::Context;
use crate::base::budget::Budget;
use crate::base::config;
use crate::base::error::{Error, Result};
use crate::features::terminal;
use crate::material::store::{Project, Recorder, Recording};
use crate::operations::workspace::{Mode, Workspace};
use crate::operations::{account, tools};

#[derive(Debug, clap::Args)]
pub struct Run {
    /// If the output is long, print only its digest and its path
    #[arg(long)]
    digest: bool,
    /// What counts as long, and the digest's budget [default: 1500]
    #[arg(long, value_name = "TOKENS", requires = "digest")]
    max_tokens: Option<usize>,
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
}

#[derive(Debug, clap::Args)]
pub struct Shell {
    /// The shell and its options [default: $SHELL]
    #[arg(trailing_var_arg = true, value_name = "SHELL")]
    command: Vec<OsString>,
}

impl Run {
    /// A workspace that could not be opened only stops the recording.
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let workspace = &context.workspace_without_servers(Mode::CommandLine);
        let hold_over = self.digest.then(|| Budget::for_reply(self.max_tokens));
        let outcome =
            match terminal::run(&self.command, record(workspace, &self.command, false), hold_over, context.signals) {
                Ok(outcome) => outcome,
                Err(error) => return Ok(not_started(&self.command, &error)),
            };
        if let (Some(name), Ok(workspace)) = (outcome.held_back, workspace) {
            let digest = tools::overview(workspace, &format!("terminals/{name}"), self.max_tokens);
            let _ = super::print(&digest.to_string());
            account::count_reply(&workspace.storage, &workspace.mounts, "run", &Ok(digest));
        }
        Ok(terminal::exit_like(outcome.status, context.signals))
    }
}

impl Shell {
    pub fn run(mut self, context: &Context) -> Result<ExitCode> {
        let workspace = &context.workspace_without_servers(Mode::CommandLine);
        if self.command.is_empty() {
            let (variable, usual) = if cfg!(windows) { ("COMSPEC", "cmd.exe") } else { ("SHELL", "/bin/sh") };
            self.command.push(std::env::var_os(variable).filter(|shell| !shell.is_empty()).unwrap_or(usual.into()));
        }
        Ok(match terminal::shell(&self.command, record(workspace, &self.command, true), context.signals) {
            Ok(status) => ExitCode::from(u8::try_from(status).unwrap_or(1)),
            Err(error) => not_started(&self.command, &error),
        })
    }
}

fn record(workspace: &Result<Workspace>, command: &[OsString], is_shell: bool) -> Result<Recorder> {
    let workspace = workspace.as_ref().map_err(Error::clone)?;
    let recording = Recording {
        command: workspace.storage.masked(&terminal::command_line(command)),
        folder: config::real_path(".".as_ref()).to_string_lossy().into_owned(),
        project: workspace.storage.project.as_ref().map(Project::id),
        is_shell,
        ..Recording::default()
    };
    workspace.storage.store.start_recording(&terminal::label(command), recording, workspace.config.recording_limit())
}

/// With the statuses that shells give.
fn not_started(command: &[OsString], error: &io::Error) -> ExitCode {
    let program = terminal::command_line(&command[..1]);
    let _ = writeln!(io::stderr(), "lazyctx: {program} cannot be started: {error}. Check its name and PATH.");
    ExitCode::from(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 })
}
