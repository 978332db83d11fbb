//! `lazyctx run` and `lazyctx shell`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;

use crate::error::{Error, Result};
use crate::reply::Room;
use crate::store::{Project, Recorder, Recording};
use crate::workspace::Workspace;
use crate::{config, terminal, tools};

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
    pub fn run(self, workspace: &Result<Workspace>) -> Result<ExitCode> {
        let hold_over = self.digest.then(|| Room::budget(self.max_tokens));
        let outcome = match terminal::run(&self.command, record(workspace, &self.command, false), hold_over) {
            Ok(outcome) => outcome,
            Err(error) => return Ok(not_started(&self.command, &error)),
        };
        if let (Some(name), Ok(workspace)) = (outcome.held_back, workspace) {
            let digest = tools::overview(workspace, &format!("terminals/{name}"), self.max_tokens);
            tools::count_reply(workspace, "run", &digest);
            let _ = super::print(&digest);
        }
        Ok(terminal::exit_like(outcome.status))
    }
}

impl Shell {
    pub fn run(mut self, workspace: &Result<Workspace>) -> Result<ExitCode> {
        if self.command.is_empty() {
            let (variable, usual) = if cfg!(windows) { ("COMSPEC", "cmd.exe") } else { ("SHELL", "/bin/sh") };
            self.command.push(std::env::var_os(variable).filter(|shell| !shell.is_empty()).unwrap_or(usual.into()));
        }
        Ok(match terminal::shell(&self.command, record(workspace, &self.command, true)) {
            Ok(status) => ExitCode::from(u8::try_from(status).unwrap_or(1)),
            Err(error) => not_started(&self.command, &error),
        })
    }
}

fn record(workspace: &Result<Workspace>, command: &[OsString], is_shell: bool) -> Result<Recorder> {
    let workspace = workspace.as_ref().map_err(Error::clone)?;
    let recording = Recording {
        command: workspace.masked(&terminal::command_line(command)),
        folder: config::real_path(".".as_ref()).to_string_lossy().into_owned(),
        project: workspace.project.as_ref().map(Project::id),
        is_shell,
        ..Recording::default()
    };
    workspace.store.record(&terminal::label(command), recording, workspace.config.recording_limit())
}

/// With the statuses that shells give.
fn not_started(command: &[OsString], error: &io::Error) -> ExitCode {
    let program = terminal::command_line(&command[..1]);
    let _ = writeln!(io::stderr(), "lazyctx: {program} cannot be started: {error}. Check its name and PATH.");
    ExitCode::from(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 })
}
