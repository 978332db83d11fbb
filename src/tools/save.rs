//! `save`: keeps text outside the context.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, Request};
use crate::document::count_lines;
use crate::error::{Error, Result};
use crate::reply::{Reply, Room, Row};
use crate::store::Saving;
use crate::text;
use crate::tree::{self, Role};

const LARGEST_NOTE: u64 = 10_000_000;
pub const LARGEST_SAVE: u64 = 256_000_000;
const LONGEST_NAME: usize = 200;

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Save {
    content: String,
    /// Such as notes/plan.md. Omit to store it unchangeably under saved/.
    path: Option<String>,
    #[serde(default)]
    append: bool,
}

impl Request for Save {
    const NAME: &str = "save";
    const DESCRIPTION: &str = "Keep notes or long text outside your context, for any later conversation. On long work, keep \
        notes/progress.md current (goal, decisions, done, to do, tried and dropped, next step): a new conversation \
        starts from it. To delegate, save notes/TASK/schema.json and a brief; each .json saved there must fit it.";
    const POSITIONAL: &[&str] = &["content", "path"];
    const WRITES: bool = true;

    fn run(&self, call: &Call) -> Result<Reply> {
        if self.content.len() as u64 > LARGEST_SAVE {
            return Err(Error::limit(format!(
                "the content is over {}. Keep it in a file under a root instead.",
                text::size(LARGEST_SAVE)
            )));
        }
        let workspace = call.workspace;
        let saving = Saving {
            bytes: self.content.as_bytes(),
            label: ("text", "txt"),
            origin: Self::NAME,
            project: workspace.project.as_ref(),
            ..Saving::default()
        };
        let (path, earlier) = match self.path.as_deref().filter(|path| !path.is_empty()) {
            Some(path) => {
                let (path, file) = note_path(path, call)?;
                super::handoff::check(&path, &file, &self.content, self.append)?;
                let origin = call.masked(&path);
                let saving = Saving { label: ("note", "txt"), origin: &origin, ..saving };
                let earlier = workspace.store.write_note(&file, &saving, self.append, LARGEST_NOTE)?;
                (path, earlier)
            }
            None if self.append => {
                return Err(Error::invalid(
                    "append needs a path under notes/, since what is in saved/ never changes. Add one.",
                ));
            }
            None => {
                let extension = extension_for(&self.content);
                let saving = Saving { label: (if extension == "json" { "data" } else { "text" }, extension), ..saving };
                (tree::child("saved", &workspace.store.save(&saving)?), None)
            }
        };
        workspace.indexes.pace.nudge();

        let mut reply = Reply::new(Room::budget(None));
        // The content is safe by now, so failing to describe it must not look like failing to save it.
        let described = call.scope(Some(&path), |_| true).ok().and_then(|scope| {
            let document = call.open(scope.targets.first()?).ok()?;
            Some([document.kind.to_string(), text::plural(document.line_count().ok()?, "line")])
        });
        let details = described.unwrap_or_else(|| ["text".into(), text::plural(count_lines(saving.bytes), "line")]);
        reply.force(&Row::heading(&path, &details));
        earlier.inspect(|name| reply.note(&format!("the earlier version is kept as saved/{name}")));
        Ok(reply)
    }
}

/// For the kinds that are known by their extension.
pub fn extension_for(content: &str) -> &'static str {
    let is_heading = |line: &&str| ["# ", "## ", "### "].iter().any(|start| line.starts_with(start));
    let starts_well = content.lines().take(12).any(|line| is_heading(&line));
    if content.trim_start().starts_with(['{', '[']) && serde_json::from_str::<serde::de::IgnoredAny>(content).is_ok() {
        "json"
    } else if starts_well && content.lines().filter(is_heading).any(|line| line.starts_with("##")) {
        "md"
    } else {
        "txt"
    }
}

/// A note's path in the tree and on disk. Only names that every system can store are taken.
fn note_path(typed: &str, call: &Call) -> Result<(String, PathBuf)> {
    let refuse = |cause: &str| {
        Err(Error::invalid(format!("{} {cause}. Use a path such as notes/plan.md.", text::quoted(typed))))
    };
    let deny = || {
        Err(Error::denied(format!(
            "{} is not under notes/, the only place that can be written. Use a path such as notes/plan.md.",
            text::quoted(typed)
        )))
    };
    let first = typed.split('/').next().unwrap_or_default();
    let is_elsewhere =
        tree::RESERVED.contains(&first) || call.tree.with_role(Role::Root).any(|root| root.path == first);
    if first.is_empty() || (first != "notes" && is_elsewhere) || typed.split(['/', '\\']).any(|part| part == "..") {
        return deny();
    }
    let path = if first == "notes" { typed.to_owned() } else { tree::child("notes", typed) };
    let holders = call.tree.with_role(Role::Notes).filter_map(|mount| Some((mount, tree::inside(&path, &mount.path)?)));
    let Some((mount, rest)) = holders.min_by_key(|(_, rest)| rest.len()) else { return deny() };
    let parts: Vec<&str> = rest.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    let is_portable = |part: &&str| {
        let stem = part.split('.').next().unwrap_or_default().to_ascii_uppercase();
        let is_device = matches!(stem.trim_end_matches(|c: char| c.is_ascii_digit()), "COM" | "LPT") && stem.len() == 4;
        part.len() <= LONGEST_NAME
            && tree::escape(part.as_ref()) == **part
            && !part.contains(['\\', ':', '*', '?', '"', '<', '>', '|'])
            && !part.ends_with(['.', ' '])
            && !is_device
            && !matches!(stem.as_str(), "CON" | "PRN" | "AUX" | "NUL")
    };
    let file = parts.iter().fold(mount.real.clone(), |file, part| file.join(part));
    match parts.first() {
        _ if parts.is_empty() || file.is_dir() || typed.ends_with('/') => refuse("is a folder"),
        Some(first) if first.starts_with('@') => refuse("starts with @, which marks another project's notes"),
        _ if !parts.iter().all(is_portable) || parts.len() > 16 => refuse("has a name that some systems cannot store"),
        _ if file.ancestors().take(parts.len()).skip(1).any(|folder| folder.is_file()) => {
            refuse("goes through a note as if it were a folder")
        }
        _ if call.tree.credentials.forbids(&file) => {
            refuse("is named like a credential file, and could not be read back")
        }
        _ if !crate::config::real_path(&file).starts_with(&mount.real) => deny(),
        _ => Ok((tree::child(&mount.path, &parts.join("/")), file)),
    }
}
