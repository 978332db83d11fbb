//! The `conversations.json` of a ChatGPT export, or one of its numbered files.

use std::io::{self, BufRead};

use lazyctx_document::{Kind, Output};
use lazyctx_reply::json;
use serde_json::Value;

use super::chat::Chat;
use super::{Format, Render, Sample, chat, conversations};

inventory::submit!(Format::text("chatgpt", Kind::Chat, recognises, Render::Whole(render)));

const OWN_KEYS: [&str; 4] = ["current_node", "conversation_template_id", "gizmo_id", "update_time"];

fn recognises(sample: &Sample) -> bool {
    // What comes before the first mapping may be longer than the sample.
    let is_named = sample.name.starts_with("conversations")
        && chat::blocks(&sample.json)
            .iter()
            .any(|first| first.get("create_time").is_some() && OWN_KEYS.iter().any(|key| first.get(key).is_some()));
    is_named || conversations::start_with(sample, is_conversation)
}

fn is_conversation(entry: &Value) -> bool {
    let is_node = |node: &Value| node.get("message").is_some() || node.get("parent").is_some();
    entry["mapping"].as_object().is_some_and(|nodes| nodes.values().any(is_node) || entry.get("current_node").is_some())
}

fn render(input: &mut dyn BufRead, output: &mut Output) -> io::Result<()> {
    conversations::each(input, output, is_conversation, conversation)
}

fn conversation(conversation: &Value, output: &mut Output) {
    let Some(nodes) = conversation["mapping"].as_object() else { return };
    let by_id = nodes.iter().map(|(id, node)| (id.as_str(), node)).collect();
    let parents: rustc_hash::FxHashSet<&str> = nodes.values().filter_map(|node| node["parent"].as_str()).collect();
    let leaves = nodes.iter().filter(|(id, _)| !parents.contains(id.as_str())).map(|(_, node)| node);
    let newest = leaves.max_by_key(|node| (node["message"]["create_time"].as_f64().unwrap_or(0.0) * 1e3) as i64);
    let last = conversation["current_node"].as_str().and_then(|id| nodes.get(id)).or(newest);
    let messages = conversations::branch(last, &by_id, "parent").into_iter().map(|node| &node["message"]);
    for message in messages.filter(|message| message["metadata"]["is_visually_hidden_from_conversation"] != true) {
        let content = &message["content"];
        let is_page = content["url"].is_string() && content["text"].is_string();
        let said = if is_page { content } else { chat::field(content, &["parts", "text", "result"]) };
        let mut text = as_on_screen(&chat::plain(said));
        if let Some(quoted) = message["metadata"]["targeted_reply"].as_str() {
            text = format!("(to \"{}\") {text}", lazyctx_reply::text::squeeze(quoted));
        }
        let mut chat = Chat::new(message, output);
        match (message["author"]["role"].as_str(), message["recipient"].as_str()) {
            (None, _) => {}
            _ if content["thoughts"].is_array() => {
                chat::blocks(&content["thoughts"])
                    .iter()
                    .for_each(|thought| chat.say("thinking", &chat::plain(&thought["content"])));
            }
            _ if text.trim().is_empty() => {}
            (Some("tool"), _) => chat.result(Some("none"), message["author"]["name"].as_str(), &text, false),
            (Some("assistant"), Some(tool)) if tool != "all" => chat.call(None, Some(tool), &text.into()),
            (Some(role), _) => chat.say(role, &text),
        }
        for attachment in chat::blocks(&message["metadata"]["attachments"]) {
            chat.attachment(
                message["author"]["role"].as_str().unwrap_or("user"),
                attachment["name"].as_str().unwrap_or_default(),
            );
        }
    }
}

/// ChatGPT marks citations and widgets with private characters. Of those, only a named thing shows in the sentence.
fn as_on_screen(stored: &str) -> String {
    let mut pieces = stored.split('\u{e200}');
    let mut shown = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (marked, after) = piece.split_once('\u{e201}').unwrap_or(("", piece));
        let mut fields = marked.split('\u{e202}');
        match (fields.next(), fields.next()) {
            (Some("entity" | "product_entity"), Some(about)) => {
                shown.push_str(json::parse(about).unwrap_or_default()[1].as_str().unwrap_or_default())
            }
            (Some("link_title" | "url" | "video"), Some(title)) => match fields.find(|field| field.contains("://")) {
                Some(address) => shown.push_str(&format!("[{title}]({address})")),
                None => shown.push_str(title),
            },
            _ => {}
        }
        shown.push_str(after);
    }
    shown.replace(|c| ('\u{e201}'..='\u{e206}').contains(&c), "")
}
