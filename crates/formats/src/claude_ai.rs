//! The `conversations.json` of a Claude.ai export.

use std::io::{self, BufRead};

use lazyctx_document::{Kind, Output};
use serde_json::Value;

use super::chat::{AS_IT_IS, Chat};
use super::{Format, Render, chat, conversations};

inventory::submit!(Format::text(
    "claude.ai",
    Kind::Chat,
    |sample| conversations::start_with(sample, is_conversation),
    Render::Whole(render)
));

const PARENT: &str = "parent_message_uuid";

fn is_conversation(entry: &Value) -> bool {
    let is_turn =
        |message: &Value| message.get("sender").is_none_or(|sender| sender == "human" || sender == "assistant");
    entry["chat_messages"].as_array().is_some_and(|messages| messages.iter().all(is_turn))
}

fn render(input: &mut dyn BufRead, output: &mut Output) -> io::Result<()> {
    conversations::each(input, output, is_conversation, conversation)
}

fn conversation(conversation: &Value, output: &mut Output) {
    for message in last_seen(conversation) {
        let mut chat = Chat::new(message, output);
        let role = if message["sender"] == "human" { "user" } else { "assistant" };
        // `text` repeats the blocks, where there are any.
        match message["content"].as_array() {
            Some(blocks) if !blocks.is_empty() => chat.message(role, message, AS_IT_IS),
            _ => chat.say(role, message["text"].as_str().unwrap_or_default()),
        }
        let attachments = chat::blocks(&message["attachments"]);
        let is_new = |file: &&Value| attachments.iter().all(|attachment| attachment["file_name"] != file["file_name"]);
        for attachment in attachments.iter().chain(chat::blocks(&message["files"]).iter().filter(is_new)) {
            let [name, content] =
                ["file_name", "extracted_content"].map(|key| attachment[key].as_str().unwrap_or_default());
            chat.attachment(role, &format!("{name}\n{content}"));
        }
    }
}

/// An export seldom names the message that was last seen, and then that is the newest. Older ones name no parents either.
fn last_seen(conversation: &Value) -> Vec<&Value> {
    let messages = chat::blocks(&conversation["chat_messages"]);
    let by_id: rustc_hash::FxHashMap<&str, &Value> =
        messages.iter().filter_map(|message| Some((message["uuid"].as_str()?, message))).collect();
    let parents: rustc_hash::FxHashSet<&str> = messages.iter().filter_map(|message| message[PARENT].as_str()).collect();
    if !parents.iter().any(|parent| by_id.contains_key(parent)) {
        return messages.iter().collect();
    }
    let leaves = messages.iter().filter(|message| message["uuid"].as_str().is_some_and(|id| !parents.contains(id)));
    let newest = leaves
        .max_by_key(|message| message["created_at"].as_str().and_then(|time| time.parse::<jiff::Timestamp>().ok()));
    let named = conversation["current_leaf_message_uuid"].as_str().and_then(|id| by_id.get(id).copied());
    let branch = conversations::branch(named.or(newest), &by_id, PARENT);
    // A chat that was begun before messages had parents goes on from its last such message.
    let first = branch.first().and_then(|first| messages.iter().position(|message| std::ptr::eq(message, *first)));
    let earlier = messages[..first.unwrap_or(0)].iter().take_while(|message| !message[PARENT].is_string());
    earlier.chain(branch).collect()
}
