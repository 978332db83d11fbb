//! A Discord channel, as DiscordChatExporter writes it, or as Discord's own package of a user's data does.

use std::io::{self, BufRead};

use lazyctx_document::{Kind, Output};
use serde_json::{Value, json};

use super::posts::{Post, Posts, each, written};
use super::{Format, Render, Sample, chat, json_records};

inventory::submit!(Format::text("discord", Kind::Transcript, recognises, Render::Whole(render)));

fn recognises(sample: &Sample) -> bool {
    let first = &sample.json["messages"][0];
    let is_empty = first.is_null() && sample.json["guild"].is_object() && sample.json.get("messageCount").is_some();
    let is_exported = first["author"].is_object()
        && (first.get("timestampEdited").is_some()
            || sample.json["guild"].is_object() && sample.json["channel"].is_object() && first["content"].is_string());
    is_exported || is_empty || is_from_package(&sample.json[0])
}

fn is_from_package(message: &Value) -> bool {
    const KEYS: [&str; 4] = ["ID", "Timestamp", "Contents", "Attachments"];
    message
        .as_object()
        .is_some_and(|fields| fields.len() == KEYS.len() && KEYS.iter().all(|key| fields.contains_key(*key)))
}

fn render(input: &mut dyn BufRead, output: &mut Output) -> io::Result<()> {
    let mut posts = Posts::default();
    let mut from_package = Vec::new();
    let read = json_records::elements(input, &["messages"], output, |_, message, output| {
        if is_from_package(message) {
            from_package.push(packaged(message, output.source_line()));
        } else if message["author"].is_object() {
            posts.write(exported(message), output);
        } else {
            return false;
        }
        true
    });
    posts.write_in_order(from_package, output);
    read
}

/// The package has only its owner's messages, and does not name them.
fn packaged(message: &Value, source_line: u64) -> Post {
    let mut post = Post::new(chat::time(&json!({"time": message["Timestamp"]})), &json!("me"));
    (post.sequence, post.source_line) = (written(&message["ID"]).parse().unwrap_or(0), source_line);
    post.say(&written(&message["Contents"]));
    for address in written(&message["Attachments"]).split_whitespace() {
        post.mark("file", address.split('?').next().and_then(|path| path.rsplit('/').next()).unwrap_or(address));
    }
    post
}

fn exported(message: &Value) -> Post {
    let author = &message["author"];
    let nickname = Some(&author["nickname"]).filter(|name| name.as_str().is_some_and(|name| !name.is_empty()));
    let mut post = Post::new(chat::time(message), nickname.unwrap_or(&author["name"]));
    post.id = written(&message["id"]);
    post.answers = message["reference"].get("messageId").map(written);
    if let Some(command) = message["interaction"]["name"].as_str() {
        post.mark("command", &format!("/{command} by {}", written(&message["interaction"]["user"]["name"])));
    }
    add_content(message, &mut post);
    if message["forwardedMessage"].is_object() {
        post.mark("forwarded", "");
        add_content(&message["forwardedMessage"], &mut post);
    }
    post.reactions(
        each(&message["reactions"]).map(|one| format!("{} ×{}", written(&one["emoji"]["name"]), one["count"])),
    );
    post
}

fn add_content(message: &Value, post: &mut Post) {
    post.say(&written(&message["content"]));
    each(&message["attachments"]).for_each(|file| post.mark("file", &written(&file["fileName"])));
    each(&message["stickers"]).for_each(|sticker| post.mark("sticker", &written(&sticker["name"])));
    // A bot's news is in its embeds.
    for embed in each(&message["embeds"]) {
        // The preview of a link has that link's address.
        let address = embed["url"].as_str().filter(|address| !written(&message["content"]).contains(address));
        post.say(&written(&embed["author"]["name"]));
        post.say(format!("{} {}", written(&embed["title"]), address.unwrap_or_default()).trim());
        post.say(&written(&embed["description"]));
        each(&embed["fields"])
            .for_each(|field| post.say(&format!("{}: {}", written(&field["name"]), written(&field["value"]))));
        post.say(&written(&embed["footer"]["text"]));
    }
}
