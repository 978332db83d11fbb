//! Shrinks a conversation so that it can be had back.

mod conversation;
mod ledger;
mod summarizer;
mod summary;
mod trim;

use std::time::Duration;

use conversation::{Conversation, Message, Side};
pub use ledger::FOLDER as LEDGER;
use ledger::{Entry, Restorer};
use rustc_hash::FxHashMap;
use serde_json::json;
use summary::Summary;
use trim::Trimmed;

use crate::error::{Error, ErrorKind, Result};
use crate::stats::Count;
use crate::store::Saving;
use crate::tools;
use crate::workspace::Workspace;

pub const DEFAULT_THRESHOLD: usize = 128_000;
pub const DEFAULT_PATIENCE: Duration = Duration::from_secs(120);
const PIN: &str = "compaction";
/// How many of the model's last turns a summary leaves, with what followed them, if they fit.
const KEPT_EXCHANGES: usize = 4;
/// What the lines around a summary cost.
const FRAME_TOKENS: usize = 90;

pub struct Settings<'a> {
    pub threshold: usize,
    /// A command, and how long it may take.
    pub summarizer: Option<(&'a str, Duration)>,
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

fn saving<'a>(workspace: &'a Workspace, content: &'a str, label: (&'a str, &'a str)) -> Saving<'a> {
    let project = workspace.project.as_ref();
    Saving { bytes: content.as_bytes(), label, origin: "compact", project, ..Saving::default() }
}

pub fn compact(text: &str, settings: &Settings, workspace: &Workspace) -> Result<Compacted> {
    let conversation = Conversation::read(text)?;
    let tokens = conversation.tokens(&conversation.messages);
    let mut result = Compacted {
        conversation: String::new(),
        tokens_before: tokens,
        tokens_after: tokens,
        trimmed: 0,
        archive: None,
        warnings: Vec::new(),
    };
    let shrunk = match (tokens > settings.threshold).then(|| shrink(&conversation, settings, workspace, &mut result)) {
        Some(Err(error)) if error.kind == ErrorKind::Unavailable => {
            (result.trimmed, result.archive) = (0, None);
            result.warnings.push(format!("the conversation is unchanged: {}", error.message));
            None
        }
        shrunk => shrunk.transpose()?.filter(|_| result.trimmed > 0 || result.archive.is_some()),
    };
    result.tokens_after = shrunk.as_ref().map_or(tokens, |messages| conversation.tokens(messages));
    if shrunk.is_some() {
        workspace.stats.add(Count { returned: result.tokens_after, replaced: tokens, ..Count::of("compact") });
    }
    result.conversation = shrunk.map_or_else(|| text.to_owned(), |messages| conversation.write(&messages));
    if result.tokens_after > settings.threshold && result.warnings.is_empty() {
        result.warnings.push(
            "it is still over the threshold, since the system prompt and the last exchange always stay whole".into(),
        );
    }
    Ok(result)
}

fn shrink(
    conversation: &Conversation,
    settings: &Settings,
    workspace: &Workspace,
    result: &mut Compacted,
) -> Result<Vec<Message>> {
    let (messages, starts) = (&conversation.messages, exchange_starts(&conversation.messages));
    let oldest = (messages.len() / 2).min(starts.last().copied().unwrap_or(0));
    let (mut restorer, mut originals, mut trims) = (Restorer::new(&workspace.store), Vec::new(), Vec::new());
    for (place, message) in messages.iter().enumerate() {
        let context = restorer.context.clone();
        let found = restorer.originals(message);
        trims.push(
            (place < oldest && matches!(found, Ok(None))).then(|| Trimmed::new(message, &context, workspace)).flatten(),
        );
        // What can no longer be had back is archived as it now stands.
        if let Err(error) = &found {
            result.warnings.push(format!(
                "message {} is kept as it stands, since it cannot be restored: {}",
                place + 1,
                error.message.split(", so").next().unwrap_or_default()
            ));
        }
        originals.push(found.ok().flatten());
    }
    let costs: Vec<usize> = messages
        .iter()
        .zip(&trims)
        .map(|(message, trim)| trim.as_ref().map_or(message, |trim| &trim.message).tokens)
        .collect();
    let (prompt, budget) = (
        messages.iter().take_while(|message| message.side == Side::System).count(),
        (settings.threshold / 8).clamp(150, 2000),
    );
    let sum = |from: usize, to: usize| costs[from..to].iter().sum::<usize>();
    // Half the threshold is left free, so that the next turn does not compact again and break the prompt cache.
    let fits = |start: &&usize| {
        conversation.fixed_tokens + sum(0, prompt) + FRAME_TOKENS + budget + sum(**start, costs.len())
            <= settings.threshold / 2
    };
    let recent = &starts[starts.len().saturating_sub(KEPT_EXCHANGES)..];
    let is_needed = conversation.fixed_tokens + sum(0, costs.len()) > settings.threshold;
    let cut = recent
        .iter()
        .find(fits)
        .or(recent.last())
        .copied()
        .filter(|cut| is_needed && sum(prompt, *cut) > FRAME_TOKENS + 2 * budget);

    let mut kept = Vec::new();
    if let Some(cut) = cut {
        let full = |places: std::ops::Range<usize>| {
            places.flat_map(|place| originals[place].as_deref().unwrap_or(&messages[place..=place])).collect::<Vec<_>>()
        };
        let name = archive(conversation, &full(0..messages.len()), workspace)?;
        let summary = summarise(&name, budget, settings, workspace, &mut result.warnings)?;
        let entry = Entry::Summary { archive: name.clone(), skip: 1 + prompt, count: full(prompt..cut).len() };
        if !ledger::keep(&workspace.store, ledger::START, &summary, &entry)? {
            return Err(Error::unavailable(
                "the store has another record of this summary. Compact it with another threshold.",
            ));
        }
        kept.extend(messages[..prompt].iter().cloned().chain([summary]));
        result.archive = Some(format!("saved/{name}"));
    }
    for (message, trim) in messages.iter().zip(trims).skip(cut.unwrap_or(0)) {
        let trimmed = trim.map(|trim| trim.keep(workspace)).transpose()?.flatten();
        result.trimmed += usize::from(trimmed.is_some());
        kept.push(trimmed.unwrap_or_else(|| message.clone()));
    }
    Ok(kept)
}

/// The places where the model begins a turn with every earlier call answered. A cut there breaks no pair.
fn exchange_starts(messages: &[Message]) -> Vec<usize> {
    // Some programs use the same ids in every turn, so a call is paired with the next answer to it.
    let (mut asked, mut answered_at) = (FxHashMap::default(), vec![0; messages.len()]);
    for (place, message) in messages.iter().enumerate() {
        for id in &message.calls {
            match asked.get(id) {
                Some(call) if message.side == Side::World => answered_at[*call] = place,
                _ => drop(asked.insert(id, place)),
            }
        }
    }
    let mut open_until = 0;
    let is_start = |place: &usize| {
        open_until = open_until.max(answered_at[place - 1]);
        messages[*place].side == Side::Model && messages[place - 1].side == Side::World && open_until < *place
    };
    (1..messages.len()).filter(is_start).collect()
}

/// JSON Lines: the prompt that stands beside the messages, if any, then a message a line.
fn archive(conversation: &Conversation, messages: &[&Message], workspace: &Workspace) -> Result<String> {
    let prompt = if conversation.system.is_null() { json!("") } else { conversation.system.clone() };
    let mut lines = json!({"role": "system", "content": prompt}).to_string();
    for message in messages {
        // JSON has line breaks only between its tokens.
        lines.extend(["\n", &message.json.replace(['\n', '\r'], "")]);
    }
    lines.push('\n');
    workspace.store.save_pinned(&saving(workspace, &lines, ("conversation", "jsonl")), PIN)
}

fn summarise(
    archive: &str,
    budget: usize,
    settings: &Settings,
    workspace: &Workspace,
    warnings: &mut Vec<String>,
) -> Result<Message> {
    let path = format!("saved/{archive}");
    let (document, _) = tools::open(workspace, &path)?;
    let written = settings.summarizer.map(|(command, patience)| summarizer::run(command, patience, &document));
    let written = written.transpose().unwrap_or_else(|cause| {
        warnings.push(format!("the summarizer {}, so the summary was extracted", workspace.masked(&cause)));
        None
    });
    let summary =
        written.map_or_else(|| Summary::extract(&document), Ok).map_err(|error| Error::reading(&path, &error))?;
    let content = format!(
        "[lazyctx: the conversation so far is summarised here. All of it is in {}, where you can search for any detail, \
        or fetch the lines numbered below.]\n{}",
        ledger::sealed(archive, ledger::START),
        summary.text(budget)
    );
    Message::new(json!({"role": "user", "content": content}).to_string())
        .ok_or_else(|| Error::internal("the summary is no message, which is a bug."))
}

pub fn restore(text: &str, workspace: &Workspace) -> Result<String> {
    let (conversation, mut restorer) = (Conversation::read(text)?, Restorer::new(&workspace.store));
    let originals: Vec<Option<Vec<Message>>> =
        conversation.messages.iter().map(|message| restorer.originals(message)).collect::<Result<_>>()?;
    if originals.iter().all(Option::is_none) {
        return Ok(text.to_owned());
    }
    let all = originals
        .into_iter()
        .zip(&conversation.messages)
        .flat_map(|(originals, message)| originals.unwrap_or_else(|| vec![message.clone()]));
    Ok(conversation.write(&all.collect::<Vec<_>>()))
}
