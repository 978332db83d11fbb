//! Telegram Desktop's `result.json`, of one chat or of a whole account, in which each chat is a document.

use std::io::{self, BufRead};

use lazyctx_document::text::json_stream::Stream;
use lazyctx_document::time::Moment;
use lazyctx_document::{Kind, Output};
use serde_json::Value;

use super::posts::{Post, Posts, each, written};
use super::{Format, Render, Sample, conversations, json_records};

inventory::submit!(Format::text("telegram", Kind::Transcript, recognises, Render::Whole(render)));

const LISTS_OF_CHATS: [&str; 2] = ["chats", "left_chats"];

fn recognises(sample: &Sample) -> bool {
    let is_message = |message: &Value| {
        matches!(message["type"].as_str(), Some("message" | "service"))
            && message["id"].is_number()
            && message["date"].is_string()
            && ["from_id", "actor_id", "date_unixtime", "text_entities"].iter().any(|key| message.get(key).is_some())
    };
    let has_messages = |chat: &Value| each(&chat["messages"]).any(is_message);
    let json = &sample.json;
    // An account's contacts may come before its chats.
    let is_account = json["about"].as_str().is_some_and(|about| about.contains("Telegram"))
        || json["personal_information"].get("user_id").is_some();
    has_messages(json) || is_account || LISTS_OF_CHATS.iter().any(|key| each(&json[key]["list"]).any(has_messages))
}

fn render(input: &mut dyn BufRead, output: &mut Output) -> io::Result<()> {
    chat(&mut Stream::new(input), false, output)?;
    if output.line_count() == 0 {
        output.note("it has no messages; raw: true shows the file itself".into());
    }
    Ok(())
}

/// Reads the object that comes next: a chat, or an account with its lists of them.
fn chat(stream: &mut Stream, is_part: bool, output: &mut Output) -> io::Result<()> {
    let (mut name, mut needs_part) = (String::new(), is_part);
    let read = stream.fields(|key, stream| match (key, stream.peek()?) {
        ("messages", Some(b'[')) => {
            let mut posts = Posts::default();
            json_records::each_element(stream, output, &mut |message, output| {
                let Some(post) = post(message) else { return false };
                if std::mem::take(&mut needs_part) {
                    output.begin_part();
                }
                posts.write(post, output);
                true
            })
        }
        (key, Some(b'{')) if !is_part && LISTS_OF_CHATS.contains(&key) => stream.fields(|key, stream| match key {
            "list" => stream.elements(|stream| chat(stream, true, output)),
            _ => stream.value().map(drop),
        }),
        _ => {
            let value = stream.value()?.unwrap_or_default();
            // Saved messages have only a type.
            if key == "name" || (key == "type" && name.is_empty()) {
                name = written(&value);
            }
            Ok(())
        }
    });
    // Its name may come after its messages.
    if is_part && !needs_part {
        conversations::name(Some(&name), None, output);
    }
    read
}

fn post(message: &Value) -> Option<Post> {
    let author = ["from", "actor", "from_id", "actor_id"].iter().map(|key| &message[key]).find(|name| name.is_string());
    message.get("date")?;
    let mut post = Post::new(time(message), author.unwrap_or(&Value::Null));
    post.id = written(&message["id"]);
    // A pin names its message too.
    post.answers = message
        .get("reply_to_message_id")
        .or(message.get("message_id"))
        .filter(|_| message.get("reply_to_peer_id").is_none())
        .map(written);
    let said = words(message.get("rich_message").unwrap_or(&message["text"]));
    match message.get("forwarded_from") {
        Some(from) => post.say(&format!("(forwarded from {}) {said}", from.as_str().unwrap_or("unknown"))),
        None => post.say(&said),
    }
    if let Some(author) = message["author"].as_str() {
        post.mark("signed", author);
    }
    if let Some(action) = message["action"].as_str() {
        let details = [&message["title"]].into_iter().chain(each(&message["members"])).filter_map(Value::as_str);
        let length = message.get("duration_seconds").map(|seconds| format!("{seconds} s"));
        let details = details.chain(length.as_deref()).chain(message["discard_reason"].as_str());
        post.mark(&action.replace('_', " "), &details.collect::<Vec<_>>().join(", "));
    }
    if message.get("photo").is_some() {
        post.mark("photo", "");
    }
    if message.get("file").is_some() {
        let name = message.get("sticker_emoji").or(message.get("file_name"));
        let details = name.into_iter().chain([&message["performer"], &message["title"]]).filter_map(Value::as_str);
        post.mark(
            &message["media_type"].as_str().unwrap_or("file").replace('_', " "),
            &details.collect::<Vec<_>>().join(", "),
        );
    }
    for (what, list) in [("poll", &message["poll"]), ("list", &message["todo_list"])] {
        if let Some(title) = list.get("question").or(list.get("title")) {
            let answer = |answer: &Value| match answer.get("voters") {
                Some(voters) => format!("{} ({voters})", words(answer)),
                None => words(answer),
            };
            post.mark(
                what,
                &format!("{}: {}", words(title), each(&list["answers"]).map(answer).collect::<Vec<_>>().join(", ")),
            );
        }
    }
    for (what, key) in [("contact", "contact_information"), ("place", "location_information")] {
        if let Some(fields) = message[key].as_object() {
            let details = [&message["place_name"], &message["address"]].into_iter().chain(fields.values()).map(written);
            post.mark(what, details.collect::<Vec<_>>().join(" ").trim());
        }
    }
    if let Some(invoice) = message.get("invoice_information") {
        let [title, description, amount, currency] =
            ["title", "description", "amount", "currency"].map(|key| written(&invoice[key]));
        post.mark("invoice", &format!("{title}: {description}, {amount} in the smallest unit of {currency}"));
    }
    for button in each(&message["inline_bot_buttons"]).flat_map(each) {
        let address = button["data"].as_str().filter(|_| button["type"] == "url").unwrap_or_default();
        post.mark("button", &format!("{} {address}", written(&button["text"])));
    }
    post.reactions(
        each(&message["reactions"])
            .map(|one| format!("{} ×{}", one["emoji"].as_str().unwrap_or("emoji"), one["count"])),
    );
    Some(post)
}

/// On the clock of whoever exported it. The two forms of the date differ by that clock's zone.
fn time(message: &Value) -> Option<Moment> {
    let local = Moment::civil(message["date"].as_str()?.parse().ok()?);
    let ahead = written(&message["date_unixtime"]).parse::<i64>().ok().and_then(|utc| local.seconds().checked_sub(utc));
    let offset = ahead.filter(|ahead| ahead.unsigned_abs() <= 15 * 3600).map(|ahead| ahead as i32);
    Some(Moment { offset, ..local.to_the_minute() })
}

/// A text is a string, or a list of strings and of pieces with a style.
fn words(text: &Value) -> String {
    match text {
        Value::Array(pieces) => pieces.iter().map(words).collect(),
        Value::Object(piece) => {
            let own = piece.get("text").map(words).unwrap_or_default();
            let blocks = ["blocks", "items", "rows", "cells"].iter().flat_map(|key| each(&text[key])).map(words);
            match (text["type"].as_str(), text["href"].as_str()) {
                (_, Some(address)) => format!("[{own}]({address})"),
                (Some("strikethrough"), _) => crate::typography::struck(&own),
                _ => {
                    std::iter::once(own).chain(blocks).filter(|block| !block.is_empty()).collect::<Vec<_>>().join("\n")
                }
            }
        }
        other => written(other),
    }
}
