//! `lazyctx setup`.

use std::path::{Path, PathBuf};

use clap::ValueEnum;

use super::options::Options;
use crate::clients::Client;
use crate::clients::setup::{self, OPEN_FOLDER, Parts, Standing, absolute};
use crate::config::{Config, Homes, expand_home, split_root};
use crate::error::Result;
use crate::store::Store;
use crate::{text, workspace};

#[derive(Debug, clap::Args)]
pub struct Setup {
    client: Option<Client>,
    #[command(flatten)]
    parts: Parts,
    /// Undo all that setup did for this client
    #[arg(long, requires = "client", conflicts_with_all = ["hooks", "terminal", "adopt"])]
    remove: bool,
    /// Only show what would change
    #[arg(long, requires = "client")]
    dry_run: bool,
}

impl Setup {
    pub fn run(self, options: Options) -> Result<()> {
        let Some(client) = self.client else { return list() };
        let (homes, say) = (Homes::find()?, |line: &str| drop(super::print(line)));
        // A broken config of ours must not stand in the way of leaving.
        let store = Store::new(&homes, &Config::default());
        let setup = setup::Setup::new(client, &homes, &store, self.dry_run, &say)?;
        if self.remove {
            return setup.remove();
        }
        let workspace = options.clone().workspace(false)?;
        let has_roots = !Config::load(options.config.as_deref(), &homes)?.roots.is_empty();
        let known = match Standing::of(client)?.command.as_deref().and_then(Options::of_server) {
            Some(known) => known,
            None => first_options(client, has_roots)?,
        };
        setup.register(arguments(&options, &known, client)?, &self.parts, &workspace)
    }
}

fn list() -> Result<()> {
    let found: String =
        setup::survey()?.iter().map(|standing| format!("- {}\n", text::one_line(&standing.to_string()))).collect();
    let all: Vec<String> = Client::value_variants().iter().map(|client| client.key()).collect();
    let found = if found.is_empty() { "No client's settings were found.\n" } else { &found };
    super::print(&format!("{found}Run `lazyctx setup CLIENT --root DIR`, with one of {}.", all.join(", ")))
}

/// As for any command, the working folder is the root if there is no other.
fn first_options(client: Client, has_roots: bool) -> Result<Options> {
    let mut here = Vec::new();
    if !has_roots {
        workspace::put_first(&mut here, Path::new("."));
    }
    let with_project = match client {
        Client::ClaudeDesktop => None,
        // Its working folder is not the project's.
        Client::Cursor => Some(OPEN_FOLDER.into()),
        _ => Some(".".into()),
    };
    let root = here.iter().map(|folder| absolute(folder).map(PathBuf::from)).collect::<Result<_>>()?;
    Ok(Options { root, with_project, ..Options::default() })
}

/// An option that is given replaces the one that was `known`, and the others stay.
fn arguments(given: &Options, known: &Options, client: Client) -> Result<Vec<String>> {
    let mut words = vec!["serve".to_owned()];
    let paths = [
        ("--root", &given.root[..], &known.root[..]),
        ("--skills", &given.skills, &known.skills),
        ("--tools", &given.tools, &known.tools),
        ("--servers", &given.servers, &known.servers),
        ("--config", given.config.as_slice(), known.config.as_slice()),
    ];
    for (flag, given, known) in paths {
        for path in given {
            let (name, path) = if flag == "--root" { split_root(path) } else { (None, expand_home(path)) };
            words.extend([flag.to_owned(), name.map(|name| name + "=").unwrap_or_default() + &absolute(&path)?]);
        }
        words.extend(
            known.iter().filter(|_| given.is_empty()).flat_map(|path| [flag.to_owned(), path.display().to_string()]),
        );
    }
    match given.with_project.as_ref().or(known.with_project.as_ref()).map(|folder| folder.to_string_lossy()).as_deref()
    {
        None => {}
        Some(".") => words.push("--with-project".into()),
        Some(variable) if variable.contains("${") => words.push(format!("--with-project={variable}")),
        Some(folder) => words.push(format!("--with-project={}", absolute(&expand_home(Path::new(folder)))?)),
    }
    let flags = [
        ("--chats", given.chats || known.chats),
        // It has no project of its own.
        ("--all-projects", given.all_projects || known.all_projects || client == Client::ClaudeDesktop),
        ("--no-stats", given.no_stats || known.no_stats),
    ];
    words.extend(flags.iter().filter(|(_, is_on)| *is_on).map(|(flag, _)| (*flag).to_owned()));
    Ok(words)
}
