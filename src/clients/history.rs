//! A client's transcript, archived before it is compacted, and what the model is told of it afterwards.

use std::io::Read;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::config::real_path;
use crate::error::{Error, Result};
use crate::store::{Saving, TRANSCRIPT};
use crate::tools::{self, PROGRESS};
use crate::tree::Forgotten;
use crate::workspace::Workspace;
use crate::{disk, text};

const FOLDER: &str = "sessions";
const LARGEST: u64 = 1_000_000_000;

pub struct Session<'a> {
    pub id: &'a str,
    pub transcript: Option<&'a Path>,
    pub workspace: &'a Workspace,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Facts {
    /// Names under `saved/`, the oldest first. There are several only if the client rewrote its transcript.
    archives: Vec<String>,
    /// The model has not been told of the last one.
    is_briefing_owed: bool,
}

impl Session<'_> {
    fn facts(&self) -> Facts {
        self.workspace
            .store
            .fact(FOLDER, &self.key())
            .and_then(|bytes| serde_json::from_slice(&bytes).ok())
            .unwrap_or_default()
    }

    fn keep(&self, facts: &Facts) -> Result<()> {
        self.workspace.store.keep_fact(FOLDER, &self.key(), &serde_json::to_vec(facts).unwrap_or_default())
    }

    fn key(&self) -> String {
        let path = self.transcript.filter(|_| self.id.is_empty()).unwrap_or(Path::new(self.id));
        disk::path_digest(path, 32)
    }

    /// The key by which `forget` finds all that came from this conversation.
    pub fn chat(&self) -> Option<String> {
        self.transcript.map(|path| Forgotten::key(&real_path(path)))
    }

    pub fn is_forgotten(&self) -> bool {
        self.chat().is_some_and(|chat| self.workspace.store.fact(Forgotten::FOLDER, &chat).is_some())
    }

    /// Copies the transcript into the store, and returns its path. `None` if there is none yet.
    pub fn archive(&self) -> Result<Option<String>> {
        let (store, mut bytes) = (&self.workspace.store, Vec::new());
        let Some(path) = self.transcript.filter(|path| path.is_file()) else { return Ok(None) };
        let name = path.display().to_string();
        if self.workspace.tree().credentials.forbids(path)
            || path.metadata().is_ok_and(|metadata| metadata.len() > LARGEST)
        {
            return Err(Error::limit(format!(
                "{name} is a credential file or is over {}, and is not archived.",
                text::size(LARGEST)
            )));
        }
        std::fs::File::open(path)
            .and_then(|mut file| file.read_to_end(&mut bytes))
            .map_err(|error| Error::reading(&name, &error))?;
        if bytes.is_empty() {
            return Ok(None);
        }
        let label = (TRANSCRIPT, if bytes.starts_with(b"{") { "jsonl" } else { "txt" });
        let (chat, project) = (self.chat(), self.workspace.project.as_ref());
        let saving = Saving { bytes: &bytes, label, origin: &name, arguments: "", chat: chat.as_deref(), project };
        let saved = store.save_pinned(&saving, TRANSCRIPT)?;
        let mut facts = self.facts();
        // An earlier copy that this one continues still opens, but need not be found twice, or kept for ever.
        for earlier in facts
            .archives
            .extract_if(.., |earlier| store.read_saved(earlier).is_none_or(|held| bytes.starts_with(&held)))
        {
            if earlier != saved {
                store.supersede(&earlier, TRANSCRIPT)?;
            }
        }
        facts.archives.push(saved.clone());
        self.keep(&Facts { is_briefing_owed: true, ..facts })?;
        Ok(Some(format!("saved/{saved}")))
    }

    /// Where the history and the progress note are, if there is either. A resumed transcript may have grown.
    pub fn briefing(&self, is_resumed: bool) -> Option<String> {
        if is_resumed || self.facts().archives.is_empty() {
            let _ = self.archive();
        }
        let facts = Facts { is_briefing_owed: false, ..self.facts() };
        let paths: Vec<String> = facts.archives.iter().rev().take(3).map(|name| format!("saved/{name}")).collect();
        let history = paths.first().map(|path| {
            let _ = self.keep(&facts);
            format!(
                "The full history of this conversation is kept in {}. Before you guess at a detail or redo work, look it up with \
                lazyctx: search {{\"query\": \"…\", \"path\": \"{path}\"}}, then fetch the lines. From a shell: lazyctx search \"…\" {path}",
                paths.join(" and ")
            )
        });
        let note = tools::open(self.workspace, PROGRESS).ok().map(|_| format!("This project's progress note is {PROGRESS}: read it with lazyctx's fetch, and keep it current with save."));
        Some(history.into_iter().chain(note).collect::<Vec<_>>().join("\n")).filter(|text| !text.is_empty())
    }

    pub fn take_owed_briefing(&self) -> Option<String> {
        self.facts().is_briefing_owed.then(|| self.briefing(false))?
    }
}
