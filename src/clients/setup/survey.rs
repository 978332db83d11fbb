//! Which clients are on this machine, and how lazyctx is registered in each.

use std::fmt;
use std::path::Path;

use clap::ValueEnum;
use serde::Serialize;

use super::places::Places;
use super::{NAME, change};
use crate::clients::Client;
use crate::config::split_root;
use crate::error::{Error, Result};
use crate::upkeep::Problem;

#[derive(Serialize)]
pub struct Standing {
    pub client: String,
    pub file: String,
    /// The program and its arguments, if lazyctx is registered.
    pub command: Option<Vec<String>>,
    /// Why the file cannot be read.
    pub error: Option<String>,
}

/// The clients that are found.
pub fn survey() -> Result<Vec<Standing>> {
    let mut found = Vec::new();
    for client in Client::value_variants() {
        let places = Places::find(*client)?;
        if places.folder.exists() || places.servers.exists() {
            found.push(Standing::of(*client)?);
        }
    }
    Ok(found)
}

impl Standing {
    pub fn of(client: Client) -> Result<Self> {
        let places = Places::find(client)?;
        let settings = change::value_of(&places.servers);
        let entry = settings
            .as_ref()
            .ok()
            .map(|settings| &settings[places.servers_key][NAME])
            .filter(|entry| entry["command"].is_string());
        let command = entry.map(|entry| {
            let words = [&entry["command"]].into_iter().chain(entry["args"].as_array().into_iter().flatten());
            words.filter_map(|word| Some(word.as_str()?.to_owned())).collect()
        });
        let error = settings.err().as_ref().map(cause);
        Ok(Self { client: client.key(), file: places.servers.display().to_string(), command, error })
    }

    pub fn problem(&self) -> Option<Problem> {
        if let Some(error) = &self.error {
            return Some(Problem::new(error.clone(), "Correct it; the client cannot read it either."));
        }
        let command = self.command.as_ref()?;
        let mut servers = command.windows(2).filter(|pair| pair[0] == "--servers");
        if let Some(error) = servers.find_map(|pair| change::value_of(Path::new(&pair[1])).err()) {
            return Some(Problem::new(cause(&error), &format!("Correct it, or {} cannot start lazyctx.", self.client)));
        }
        let gone = command
            .iter()
            .map(|word| split_root(Path::new(word)).1)
            .find(|path| path.is_absolute() && !path.exists())?;
        let gone = gone.display();
        let what = format!("{} starts lazyctx with {gone}, which is gone", self.client);
        Some(Problem::new(what, &format!("Run `lazyctx setup {} --root DIR` again.", self.client)))
    }
}

fn cause(error: &Error) -> String {
    error.message.split(". Nothing").next().unwrap_or_default().to_owned()
}

impl fmt::Display for Standing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = match (&self.command, &self.error) {
            (Some(command), _) => format!("runs {}", crate::document::mask(&shell_words::join(command))),
            (_, Some(_)) => "its settings cannot be read".into(),
            _ => "not set up".into(),
        };
        write!(f, "{} · {} · {state}", self.client, self.file)
    }
}
