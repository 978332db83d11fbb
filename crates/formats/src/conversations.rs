//! What the exports of chats have in common: a list of conversations, each of which is a document.

use std::io::{self, BufRead};

use lazyctx_document::Output;
use lazyctx_document::text::json_stream::Stream;
use lazyctx_document::time::Moment;
use lazyctx_reply::json::string;
use lazyctx_reply::text;
use rustc_hash::FxHashMap;
use serde_json::Value;

use crate::{Sample, chat, json_records};

/// The key of the list, where an object is wrapped around it.
const LIST: &str = "conversations";

/// Whether an export starts with a conversation, or with other entries and then one.
pub fn start_with(sample: &Sample, is_conversation: fn(&Value) -> bool) -> bool {
    let list = sample.json.get(LIST).unwrap_or(&sample.json);
    sample.is_one_value() && chat::blocks(list).iter().any(is_conversation)
}

/// Renders each conversation as a part. `render` gets only those for which `is_conversation`.
pub fn each(
    input: &mut dyn BufRead,
    output: &mut Output,
    is_conversation: fn(&Value) -> bool,
    render: fn(&Value, &mut Output),
) -> io::Result<()> {
    let one = |conversation: &Value, output: &mut Output| {
        let is_known = is_conversation(conversation);
        if is_known {
            output.begin_part();
            name(string(conversation, &["title", "name"]), chat::time(conversation), output);
            render(conversation, output);
        }
        is_known
    };
    if Stream::new(input).peek()? == Some(b'[') {
        return json_records::elements(input, &[], output, |_, conversation, output| one(conversation, output));
    }
    // An object is one conversation, or holds the list.
    let mut own = serde_json::Map::new();
    Stream::new(input).fields(|key, stream| {
        if key != LIST {
            own.insert(key.to_owned(), stream.value()?.unwrap_or_default());
            return Ok(());
        }
        json_records::each_element(stream, output, &mut |conversation, output| one(conversation, output))
    })?;
    one(&Value::Object(own), output);
    Ok(())
}

/// Names the current part for its day and its title.
pub fn name(title: Option<&str>, time: Option<Moment>, output: &mut Output) {
    let title = text::squeeze(title.filter(|title| !title.is_empty()).unwrap_or("untitled"));
    let date = time.and_then(|time| time.date).map(|date| format!("{date}-")).unwrap_or_default();
    // Masked first, since a secret is no longer known once its marks are dashes.
    let title = output.masks.apply(&title);
    let words = text::head(&title, 60).split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    output.name_part(
        &format!("{date}{}", words.collect::<Vec<_>>().join("-").to_lowercase()),
        &text::shorten(&title, 160),
    );
}

/// Edits and retries branch, and the user last saw the path down to one message. `parent_of` gives a message's parent's id.
pub fn branch<'a>(last: Option<&'a Value>, by_id: &FxHashMap<&str, &'a Value>, parent_of: &str) -> Vec<&'a Value> {
    let upwards = std::iter::successors(last, |message| by_id.get(message[parent_of].as_str()?).copied());
    let mut path: Vec<&Value> = upwards.take(by_id.len().max(1)).collect();
    path.reverse();
    path
}
