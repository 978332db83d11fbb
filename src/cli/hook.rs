//! `lazyctx hook`.

use std::io::{self, Write};
use std::process::ExitCode;

use super::options::Options;
use crate::clients::{Client, hook};
use crate::document::formats::json;
use crate::error::{Error, Result};

#[derive(Debug, clap::Args)]
pub struct Hook {
    /// There are hooks for claude-code, codex and cursor
    #[arg(hide_possible_values = true)]
    client: Client,
}

impl Hook {
    /// Whatever goes wrong, it prints nothing and succeeds, so that the client carries on as it would have.
    pub fn run(self, options: Options) -> ExitCode {
        if let Ok(Err(error)) = std::panic::catch_unwind(|| self.answer(options)) {
            let _ = writeln!(io::stderr(), "lazyctx changed nothing: {error}");
        }
        ExitCode::SUCCESS
    }

    fn answer(self, options: Options) -> Result<()> {
        let event = json::parse(super::tool::read_stdin()?.trim_start_matches('\u{feff}'))
            .map_err(|error| Error::invalid(format!("the hook's input is not JSON: {error}.")))?;
        let workspace = options.in_folder(hook::folder(&event)).workspace(false)?;
        hook::answer(self.client, &event, &workspace)?.map_or(Ok(()), |answer| super::print(&answer.to_string()))
    }
}
