//! Shrinks a conversation so that it can be had back.

mod conversation;
mod ledger;
mod plan;
mod summarizer;
mod summary;
mod trim;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use self::conversation::{Conversation, Message, Side};
pub use self::ledger::FOLDER as LEDGER;
use self::ledger::{Change, Restorer};
pub use self::summarizer::Summarizer;
use self::summary::Summary;
use self::trim::Trimmed;
use crate::base::deadline::Deadline;
use crate::base::error::{Error, ErrorKind, Result};
use crate::material::document::Document;
use crate::material::stats::Count;
use crate::material::storage::Storage;
use crate::material::store::{Area, Store};
use crate::material::tree::{Node, Tree};
use crate::operations::mounts::Stored;

pub const DEFAULT_THRESHOLD: usize = 128_000;
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
/// The origin of what compaction stores, and its reason to keep it.
pub const ORIGIN: &str = "compact";
const PIN: &str = "compaction";
const SUMMARY_START: &str = "[lazyctx: the conversation so far";

pub struct Settings<'a> {
    pub threshold: usize,
    pub summarizer: Option<Summarizer<'a>>,
}

/// The result of [`compact`](crate::compact()).
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Compacted {
    /// JSON in the shape that was given. If nothing changed, it is the very text that was given.
    pub conversation: String,
    /// An estimate, in o200k tokens.
    pub tokens_before: usize,
    /// The same for the result.
    pub tokens_after: usize,
    /// How many messages had a long result or argument moved to a file.
    pub trimmed: usize,
    /// The `saved/` path of the whole conversation, if messages were replaced by a summary.
    pub archive: Option<String>,
    /// What did not go as asked. Nothing is lost in any case.
    pub warnings: Vec<String>,
}

/// The messages that take a conversation's place.
struct Shrunk {
    messages: Vec<Message>,
    trimmed: usize,
    archive: Option<String>,
}

/// One message, with what it stands for and what it could become.
struct Examined<'a> {
    message: &'a Message,
    /// What an earlier compaction replaced by it.
    originals: Option<Vec<Message>>,
    trimmed: Option<Trimmed>,
}

pub fn compact(text: &str, settings: &Settings, storage: &Storage) -> Result<Compacted> {
    let conversation = Conversation::read(text)?;
    let tokens = conversation.tokens(&conversation.messages);
    let mut result = Compacted {
        conversation: text.to_owned(),
        tokens_before: tokens,
        tokens_after: tokens,
        trimmed: 0,
        archive: None,
        warnings: Vec::new(),
    };
    if tokens <= settings.threshold {
        return Ok(result);
    }
    match shrink(&conversation, settings, storage, &mut result.warnings) {
        Ok(Shrunk { trimmed: 0, archive: None, .. }) => {}
        Ok(shrunk) => {
            result.conversation = conversation.write(&shrunk.messages);
            result.tokens_after = conversation.tokens(&shrunk.messages);
            result.trimmed = shrunk.trimmed;
            result.archive = shrunk.archive;
            storage.stats.add(Count { returned: result.tokens_after, replaced: tokens, ..Count::of("compact") });
        }
        Err(error) if error.kind == ErrorKind::Unavailable => {
            result.warnings.push(format!("the conversation is unchanged: {}", error.message()));
        }
        Err(error) => return Err(error),
    }
    if result.tokens_after > settings.threshold && result.warnings.is_empty() {
        let warning = "it is still over the threshold, since the system prompt and the last exchange always stay whole";
        result.warnings.push(warning.into());
    }
    Ok(result)
}

fn shrink(
    conversation: &Conversation,
    settings: &Settings,
    storage: &Storage,
    warnings: &mut Vec<String>,
) -> Result<Shrunk> {
    let messages = &conversation.messages;
    let starts = plan::exchange_starts(messages);
    let older_half = (messages.len() / 2).min(starts.last().copied().unwrap_or(0));
    let examined = examine(messages, older_half, storage, warnings);
    let sizes = plan::Sizes {
        fixed: conversation.fixed_tokens,
        messages: examined
            .iter()
            .map(|one| one.trimmed.as_ref().map_or(one.message, |trim| &trim.message).tokens)
            .collect(),
        prompt_length: messages.iter().take_while(|message| message.side == Side::System).count(),
    };
    let cut = plan::cut(&sizes, &starts, settings.threshold);

    let mut shrunk = Shrunk { messages: Vec::new(), trimmed: 0, archive: None };
    if let Some(cut) = cut {
        let name = archive(conversation, &originals(&examined, 0..messages.len()), storage)?;
        let summary = summarise(&name, settings, storage, warnings)?;
        let count = originals(&examined, sizes.prompt_length..cut).len();
        let entry = Change::Summary { archive: name.clone(), skip: 1 + sizes.prompt_length, count };
        if !ledger::keep(&storage.store, ledger::START, &summary, &entry)? {
            return Err(Error::unavailable(
                "the store has another record of this summary",
                "Compact it with another threshold.",
            ));
        }
        shrunk.messages.extend_from_slice(&messages[..sizes.prompt_length]);
        shrunk.messages.push(summary);
        shrunk.archive = Some(format!("saved/{name}"));
    }
    for Examined { message, trimmed, .. } in examined.into_iter().skip(cut.unwrap_or(0)) {
        let replacement = match trimmed {
            Some(trimmed) => trimmed.keep(storage)?,
            None => None,
        };
        shrunk.trimmed += usize::from(replacement.is_some());
        shrunk.messages.push(replacement.unwrap_or_else(|| message.clone()));
    }
    Ok(shrunk)
}

/// Only the first `trimmable` messages may be trimmed.
fn examine<'a>(
    messages: &'a [Message],
    trimmable: usize,
    storage: &Storage,
    warnings: &mut Vec<String>,
) -> Vec<Examined<'a>> {
    let mut restorer = Restorer::new(&storage.store);
    let mut examined = Vec::new();
    for (place, message) in messages.iter().enumerate() {
        let context = restorer.context.clone();
        let mut one = Examined { message, originals: None, trimmed: None };
        match restorer.originals(message) {
            Ok(None) if place < trimmable => one.trimmed = Trimmed::new(message, &context, storage),
            Ok(originals) => one.originals = originals,
            // What can no longer be had back is archived as it now stands.
            Err(missing) => {
                let number = place + 1;
                warnings.push(format!("message {number} is kept as it stands, since it cannot be restored: {missing}"));
            }
        }
        examined.push(one);
    }
    examined
}

/// What some of the messages were before any compaction.
fn originals<'a>(examined: &'a [Examined], places: Range<usize>) -> Vec<&'a Message> {
    examined[places]
        .iter()
        .flat_map(|one| one.originals.as_deref().unwrap_or(std::slice::from_ref(one.message)))
        .collect()
}

/// JSON Lines: the prompt that stands beside the messages, if any, then a message a line.
fn archive(conversation: &Conversation, messages: &[&Message], storage: &Storage) -> Result<String> {
    let prompt = if conversation.system.is_null() { json!("") } else { conversation.system.clone() };
    let mut lines = json!({"role": "system", "content": prompt}).to_string();
    for message in messages {
        // JSON has line breaks only between its tokens.
        lines.extend(["\n", &message.json.replace(['\n', '\r'], "")]);
    }
    lines.push('\n');
    storage.store.save_pinned(&storage.saving(lines.as_bytes(), "conversation", "jsonl", ORIGIN), PIN)
}

/// Opens a saved file as the tools will, so that a summary's line numbers are theirs.
fn open_saved(path: &str, storage: &Storage) -> Result<Document> {
    let stored = Stored { store: storage.store.clone(), project: None, all_projects: true };
    let tree = Tree { mounts: vec![Arc::new(stored.area(Area::Saved))], ..Tree::default() };
    let document = match tree.locate(path)?.node {
        Node::File { file, .. } => storage.reader.open(&file, &Deadline::default())?,
        Node::Folder { .. } => None,
    };
    document.ok_or_else(|| Error::unavailable("cannot be read back as text", "Check the store.").about(path))
}

fn summarise(archive: &str, settings: &Settings, storage: &Storage, warnings: &mut Vec<String>) -> Result<Message> {
    let path = format!("saved/{archive}");
    let document = open_saved(&path, storage)?;
    let mut written = None;
    if let Some(summarizer) = &settings.summarizer {
        match summarizer.run(&document, storage.reader.masks) {
            Ok(summary) => written = Some(summary),
            Err(cause) => {
                warnings.push(format!("the summarizer {}, so the summary was extracted", storage.masked(&cause)))
            }
        }
    }
    let summary = match written {
        Some(summary) => summary,
        None => Summary::extract(&document).map_err(|error| Error::reading(&path, &error))?,
    };
    let content = format!(
        "{SUMMARY_START} is summarised here. All of it is in {}, where you can search for any detail, \
        or fetch the lines numbered below.]\n{}",
        ledger::sealed(archive, ledger::START),
        summary.text(plan::summary_tokens(settings.threshold))
    );
    Message::new(json!({"role": "user", "content": content}).to_string())
        .ok_or_else(|| Error::internal("the summary is no message, which is a bug", "Retrying will not help."))
}

pub fn restore(text: &str, store: &Store) -> Result<String> {
    let conversation = Conversation::read(text)?;
    let mut restorer = Restorer::new(store);
    let mut messages = Vec::new();
    let mut has_changed = false;
    for message in &conversation.messages {
        let originals = restorer.originals(message)?;
        has_changed |= originals.is_some();
        messages.extend(originals.unwrap_or_else(|| vec![message.clone()]));
    }
    Ok(if has_changed { conversation.write(&messages) } else { text.to_owned() })
}

/// How many texts in a restored conversation still look like placeholders: they are copies, or were edited.
pub fn lookalikes(restored: &str) -> usize {
    [trim::PLACEHOLDER_START, SUMMARY_START].iter().map(|start| restored.matches(start).count()).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::config::{Config, Homes};

    #[test]
    fn a_summary_takes_its_goal_and_files_from_what_happened_and_not_from_how_it_is_spelt() {
        let home = tempfile::tempdir().unwrap();
        let storage = Storage::open(&Config::default(), &Homes::under(home.path())).unwrap();
        let call = json!({"type": "tool_use", "id": "1", "name": "Write", "input": {"file_path": "a, b.md"}});
        let mut messages = vec![
            json!({"role": "user", "name": "noor", "content": "Rename the invoices table."}),
            json!({"role": "assistant", "content": [call]}),
            json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "ok"}]}),
        ];
        for _ in 0..30 {
            messages.push(json!({"role": "assistant", "content": "Things went along. ".repeat(30)}));
            messages.push(json!({"role": "user", "name": "noor", "content": "Go on."}));
        }
        let text = json!(messages).to_string();
        let compacted = compact(&text, &Settings { threshold: 2000, summarizer: None }, &storage).unwrap();
        assert!(compacted.conversation.contains("Goal: [1] Rename the invoices table."), "{}", compacted.conversation);
        assert!(compacted.conversation.contains(r"Files:\n- [2] a, b.md\n"), "{}", compacted.conversation);
        assert_eq!(restore(&compacted.conversation, &storage.store).unwrap(), text);
    }
}
