//! What `compact` did to a message, kept so that it can be undone.
//!
//! An entry is found by the changed message and the one before it, so text that only looks like a
//! placeholder, or is a copy of one, has none. Each placeholder also carries a seal made from the
//! same context. That tells a real one whose entry is missing from an imitation.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::conversation::{self, Message};
use crate::base::disk;
use crate::base::error::{Error, Result};
use crate::material::store::Store;

pub const FOLDER: &str = "compactions";
/// The context of a summary, which is the first message after the system prompt.
pub const START: &str = "start";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Edits(Vec<Edit>),
    /// The message stands for `count` lines of an archive, after its first `skip`.
    Summary {
        archive: String,
        skip: usize,
        count: usize,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Edit {
    /// The string that was replaced, as a JSON pointer.
    pub pointer: String,
    /// The names of the files that hold its text.
    pub saved: Vec<String>,
    /// Its JSON, where one file is not all of it.
    pub was: Option<String>,
}

/// `saved/NAME #SEAL`.
pub fn sealed(name: &str, context: &str) -> String {
    format!("saved/{name} #{}", disk::digest(format!("{context} {name}").as_bytes(), 6))
}

fn key(context: &str, message: &Message) -> String {
    disk::digest(format!("{context} {}", message.fingerprint).as_bytes(), 32)
}

/// False if the message already stands for something else here.
pub fn keep(store: &Store, context: &str, message: &Message, entry: &Change) -> Result<bool> {
    let key = key(context, message);
    let bytes = serde_json::to_vec(entry).unwrap_or_default();
    match store.read_record(FOLDER, &key) {
        Some(known) => Ok(known == bytes),
        None => store.keep_record(FOLDER, &key, &bytes).map(|()| true),
    }
}

/// Follows a conversation from its start, and gives back what each message stands for.
pub struct Restorer<'a> {
    store: &'a Store,
    /// The fingerprint of the last original message that is lasting.
    pub context: String,
}

impl<'a> Restorer<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self { store, context: START.into() }
    }

    /// `None` if the message stands for itself. After an error too, the next message can follow.
    pub fn originals(&mut self, message: &Message) -> Result<Option<Vec<Message>>, Missing> {
        let originals = if message.json.contains("lazyctx") { self.look_up(message) } else { Ok(None) };
        let last = originals
            .as_ref()
            .ok()
            .and_then(|originals| originals.as_ref()?.iter().rfind(|original| original.is_lasting));
        if let Some(last) = last.or(Some(message)).filter(|last| last.is_lasting) {
            self.context.clone_from(&last.fingerprint);
        }
        originals
    }

    fn look_up(&self, message: &Message) -> Result<Option<Vec<Message>>, Missing> {
        static SEALED: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"saved\\?/(\S+) (#[0-9a-f]{6})").expect("the pattern is valid"));
        let Some(entry) = self.store.read_record(FOLDER, &key(&self.context, message)) else {
            let real =
                SEALED.captures_iter(&message.json).find(|found| sealed(&found[1], &self.context).ends_with(&found[2]));
            return real.map_or(Ok(None), |found| Err(Missing(format!("the record of saved/{}", &found[1]))));
        };
        let damaged = || Missing("a readable record of one message".into());
        match serde_json::from_slice(&entry).map_err(|_| damaged())? {
            Change::Summary { archive, skip, count } => {
                let messages = self
                    .read(&archive)?
                    .split('\n')
                    .skip(skip)
                    .take(count)
                    .map(|line| Message::new(line.to_owned()))
                    .collect::<Option<_>>();
                messages.map(Some).ok_or_else(damaged)
            }
            Change::Edits(mut edits) => {
                let mut replacements = Vec::new();
                for (pointer, span) in conversation::strings(&message.json) {
                    let text = crate::base::text::slice(&message.json, span.start, span.end).replace("\\/", "/");
                    let is_here = |edit: &Edit| {
                        route(&edit.pointer) == route(&pointer)
                            && edit.saved.iter().all(|name| text.contains(&sealed(name, &self.context)))
                    };
                    if let Some(edit) = edits.iter().position(is_here).map(|place| edits.remove(place)) {
                        let texts: Vec<String> =
                            edit.saved.iter().map(|name| self.read(name)).collect::<Result<_, _>>()?;
                        replacements
                            .push((span, edit.was.clone().unwrap_or_else(|| Value::from(texts.concat()).to_string())));
                    }
                }
                Ok(Some(vec![Message::new(conversation::spliced(&message.json, &replacements)).ok_or_else(damaged)?]))
            }
        }
    }

    fn read(&self, name: &str) -> Result<String, Missing> {
        self.store
            .read_saved(name)
            .and_then(|bytes| String::from_utf8(bytes).ok())
            .ok_or_else(|| Missing(format!("saved/{name}")))
    }
}

/// A pointer without what changes when blocks are dropped, or a string becomes a block.
fn route(pointer: &str) -> Vec<&str> {
    pointer.split('/').filter(|part| *part != "text" && part.parse::<usize>().is_err()).collect()
}

/// What restoring a message needs, and the store lacks.
#[derive(Debug, thiserror::Error)]
#[error("{0} is missing from the store, or was changed")]
pub struct Missing(String);

impl From<Missing> for Error {
    fn from(missing: Missing) -> Self {
        let fix = "Use the store that compacted this conversation, with that message as it was.";
        Self::not_found(format!("{missing}, so nothing was restored"), fix)
    }
}
