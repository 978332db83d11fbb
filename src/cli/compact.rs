//! `lazyctx compact` and `lazyctx restore`.

use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::time::Duration;

use crate::compact::{self, Settings};
use crate::error::{Error, Result};
use crate::text;
use crate::workspace::Workspace;

const LARGEST: u64 = 1_000_000_000;

#[derive(Debug, clap::Args)]
pub struct Input {
    /// A conversation as JSON [default: stdin]
    file: Option<PathBuf>,
}

#[derive(Debug, clap::Args)]
pub struct Compact {
    #[command(flatten)]
    input: Input,
    /// A conversation of up to this many tokens is left alone
    #[arg(long, value_name = "TOKENS", default_value_t = compact::DEFAULT_THRESHOLD)]
    threshold: usize,
    /// A shell command that reads a prompt on stdin and writes the summary as JSON
    #[arg(long, value_name = "CMD")]
    summarizer: Option<String>,
    /// How long that may take
    #[arg(long, value_name = "SECONDS", default_value_t = compact::DEFAULT_PATIENCE.as_secs())]
    summarizer_seconds: u64,
}

impl Input {
    fn read(&self) -> Result<String> {
        let (file, mut bytes) = (self.file.as_deref().filter(|file| file.as_os_str() != "-"), Vec::new());
        let name = file.map_or("stdin".into(), |file| file.display().to_string());
        let input = file.map_or_else(
            || Ok(Box::new(io::stdin()) as Box<dyn Read>),
            |file| std::fs::File::open(file).map(|file| Box::new(file) as _),
        );
        input
            .and_then(|input| input.take(LARGEST + 1).read_to_end(&mut bytes))
            .map_err(|error| Error::invalid(format!("{name} cannot be read: {error}. Check its path.")))?;
        if bytes.len() as u64 > LARGEST {
            return Err(Error::limit(format!(
                "{name} is over {}. Compact a conversation before it grows so far.",
                text::size(LARGEST)
            )));
        }
        // PowerShell writes UTF-16.
        let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
        (!is_damaged).then(|| text.into_owned()).ok_or_else(|| {
            Error::invalid(format!("{name} is not UTF-8 or UTF-16, so it is not JSON. Convert it first."))
        })
    }

    pub fn restore(self, workspace: &Workspace) -> Result<()> {
        let restored = compact::restore(&self.read()?, workspace)?;
        if let count @ 1.. = restored.matches("[lazyctx: moved to saved/").count()
            + restored.matches("[lazyctx: the conversation so far").count()
        {
            let _ = writeln!(
                io::stderr(),
                "warning: left as text, since compact did not put it there or its message was edited: {}",
                text::plural(count, "placeholder")
            );
        }
        super::print(restored.trim_end())
    }
}

impl Compact {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let summarizer =
            self.summarizer.as_deref().map(|command| (command, Duration::from_secs(self.summarizer_seconds)));
        let result =
            compact::compact(&self.input.read()?, &Settings { threshold: self.threshold, summarizer }, workspace)?;
        let trimmed = (result.trimmed > 0)
            .then(|| format!("; long text moved out of {}", text::plural(result.trimmed, "message")));
        let archived = result.archive.map(|path| format!("; summarised, and archived as {path}"));
        let mut report = format!("{} tokens before, {} after", result.tokens_before, result.tokens_after);
        report.extend(
            trimmed
                .into_iter()
                .chain(archived)
                .chain(result.warnings.iter().map(|warning| format!("\nwarning: {warning}"))),
        );
        let _ = writeln!(io::stderr(), "{report}");
        super::print(result.conversation.trim_end())
    }
}
