//! A conversation in an export of Facebook Messenger or Instagram. Those of encrypted chats have other names for the same fields.

use std::io::{self, BufRead};

use lazyctx_document::{Kind, Output};
use serde_json::{Value, json};

use super::posts::{Post, Posts, each, written};
use super::{Format, Render, Sample, chat, json_records};

inventory::submit!(Format::text("messenger", Kind::Transcript, recognises, Render::Whole(render)));

const FILES: [(&str, &str); 6] = [
    ("photos", "photo"),
    ("videos", "video"),
    ("audio_files", "audio"),
    ("gifs", "gif"),
    ("files", "file"),
    ("media", "file"),
];

const PLAIN_FIELDS: [&str; 9] =
    ["sender_name", "senderName", "timestamp_ms", "timestamp", "content", "text", "type", "call_duration", "ip"];

fn recognises(sample: &Sample) -> bool {
    let first = &sample.json["messages"][0];
    // A large group's people may be longer than the sample.
    let is_named = sample.name.starts_with("message_") && sample.json["participants"].is_array() && first.is_null();
    let has_fields = (first["sender_name"].is_string() && first["timestamp_ms"].is_number())
        || (first["senderName"].is_string() && first["timestamp"].is_number() && first.get("isUnsent").is_some());
    // Other programs' records have such fields too, beside texts and amounts that a turn would lose.
    let is_known = |(key, value): (&String, &Value)| {
        !(value.is_string() || value.is_number()) || PLAIN_FIELDS.contains(&key.as_str())
    };
    let has_no_others = each(&sample.json["messages"]).filter_map(Value::as_object).flatten().all(is_known);
    is_named || (has_fields && has_no_others)
}

fn render(input: &mut dyn BufRead, output: &mut Output) -> io::Result<()> {
    let mut posts = Vec::new();
    let read = json_records::elements(input, &["messages"], output, |_, message, output| {
        post(message, output.source_line()).map(|post| posts.push(post)).is_some()
    });
    // Of two in the same millisecond, the older layout has the later first.
    if posts.first().map(|post| post.sequence) > posts.last().map(|post| post.sequence) {
        posts.reverse();
    }
    Posts::default().write_in_order(posts, output);
    read
}

fn post(message: &Value, source_line: u64) -> Option<Post> {
    let sent = chat::field(message, &["timestamp_ms", "timestamp"]).as_u64()?;
    let author = mended(chat::field(message, &["sender_name", "senderName"]));
    let mut post = Post::new(chat::time(&json!({"time": sent})), &author.into());
    (post.sequence, post.source_line) = (sent, source_line);
    let said = mended(chat::field(message, &["content", "text"]));
    post.say(&said);
    for (key, what) in FILES {
        each(&message[key])
            .for_each(|file| post.mark(what, mended(&file["uri"]).rsplit('/').next().unwrap_or_default()));
    }
    for shared in ["link", "share_text"].map(|key| mended(&message["share"][key])) {
        if !said.contains(&shared) {
            post.mark("shared", &shared);
        }
    }
    if message.get("sticker").is_some() {
        post.mark("sticker", "");
    }
    if let Some(seconds) = message["call_duration"].as_u64() {
        post.mark("call", &format!("{seconds} s"));
    }
    if *chat::field(message, &["is_unsent", "isUnsent"]) == true {
        post.mark("unsent", "");
    }
    post.reactions(
        each(&message["reactions"]).map(|one| format!("{} {}", mended(&one["reaction"]), mended(&one["actor"]))),
    );
    Some(post)
}

/// The export writes each byte of UTF-8 as if it were a character. Text that is not so stays as it is.
fn mended(value: &Value) -> String {
    let text = written(value);
    let bytes: Option<Vec<u8>> = text.chars().map(|c| u8::try_from(c).ok()).collect();
    bytes.and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or(text)
}
