//! One day of one channel in a Slack export, as a transcript with people's names.

use std::io::{self, BufRead};
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use lazyctx_document::structure::{RecordKind, Role};
use lazyctx_document::time::{Calendar, Moment};
use lazyctx_document::{Kind, Output};
use lazyctx_files::{File, FileState};
use lazyctx_reply::{OrLog, text};
use parking_lot::Mutex;
use regex::{Captures, Regex};
use rustc_hash::FxHashMap;
use serde_json::Value;

use super::{Format, Render, Sample};
use crate::json_records;

inventory::submit!(
    Format::text("slack", Kind::Transcript, recognises, Render::Whole(render)).with_companion(list_of_people)
);

/// How many bytes of a thread's first message name it.
const THREAD_NAME: usize = 40;

type Names = FxHashMap<String, String>;

fn recognises(sample: &Sample) -> bool {
    let is_a_day = sample.name.strip_suffix(".json").is_some_and(|stem| stem.parse::<jiff::civil::Date>().is_ok());
    is_a_day && sample.json[0]["type"] == "message" && time(&sample.json[0]["ts"]).is_some()
}

/// An export has it beside the channels' folders.
fn list_of_people(day: &File) -> Option<PathBuf> {
    Some(day.real.parent()?.parent()?.join("users.json"))
}

fn time(stamp: &Value) -> Option<Moment> {
    Calendar::default().stamp(stamp.as_str()?).map(|(moment, _)| Moment { length: 60, ..moment })
}

fn name_in(person: &Value) -> Option<&str> {
    [&person["real_name"], &person["profile"]["real_name"], &person["display_name"], &person["name"]]
        .into_iter()
        .filter_map(Value::as_str)
        .find(|name| !name.is_empty())
}

/// An export has thousands of days and one list, so the last that was read is cached.
fn names(list: Option<&File>) -> Arc<Names> {
    type Loaded = (FileState, Arc<Names>);
    static LAST: Mutex<Option<Loaded>> = Mutex::new(None);
    let Some(list) = list else { return Arc::default() };
    let mut last = LAST.lock();
    if let Some((_, names)) = last.as_ref().filter(|(own, _)| *own == list.state) {
        return Arc::clone(names);
    }
    let names = Arc::new(read_names(list).or_log("reading Slack's list of people").unwrap_or_default());
    *last = Some((list.state, Arc::clone(&names)));
    names
}

fn read_names(list: &File) -> io::Result<Names> {
    let people: Vec<Value> = serde_json::from_reader(io::BufReader::new(list.stream()?))?;
    Ok(people
        .iter()
        .filter_map(|person| Some((person["id"].as_str()?.to_owned(), name_in(person)?.to_owned())))
        .collect())
}

fn render(input: &mut dyn BufRead, output: &mut Output) -> io::Result<()> {
    let names = names(output.companion.as_ref());
    let mut threads = FxHashMap::<String, String>::default();
    json_records::elements(input, &[], output, |_, message, output| {
        let Some(sent) = time(&message["ts"]) else { return false };
        let id = message["user"].as_str();
        let listed = id.and_then(|id| names.get(id)).map(String::as_str);
        let speaker = listed
            .or(name_in(&message["user_profile"]))
            .or(message["username"].as_str())
            .or(name_in(&message["bot_profile"]))
            .or(id);
        let mut said = vec![as_shown(message["text"].as_str().unwrap_or_default(), &names)];
        let each = |key: &str| message[key].as_array().into_iter().flatten();
        // A bot's news is in its attachments and blocks. A person's blocks only repeat the text.
        for extra in each("attachments").chain(each("blocks").filter(|block| block["type"] != "rich_text")) {
            for text in texts_in(extra).into_iter().map(|text| as_shown(text, &names)) {
                if !said.contains(&text) {
                    said.push(text);
                }
            }
        }
        said.extend(
            each("files").map(|file| format!("[file, not read] {}", file["name"].as_str().unwrap_or_default())),
        );
        let said = said.join("\n");

        let thread = match message["thread_ts"].as_str() {
            Some(start) if message["ts"] == start => {
                let name = text::quoted(&text::shorten(&text::squeeze(&output.masks.apply(&said)), THREAD_NAME));
                threads.insert(start.to_owned(), name);
                String::new()
            }
            Some(start) => {
                let started = time(&message["thread_ts"]).map(|start| format!("of {start}"));
                format!("(in the thread {}) ", threads.get(start).cloned().or(started).unwrap_or_default())
            }
            None => String::new(),
        };
        let said = thread + said.trim_start_matches(['\n', '\r']);
        output.turn(Some(sent), speaker.unwrap_or("unknown"), &said, RecordKind::Said(Role::Other));
        true
    })
}

fn texts_in(value: &Value) -> Vec<&str> {
    let Value::Object(fields) = value else {
        return value.as_array().into_iter().flatten().flat_map(texts_in).collect();
    };
    let mut texts = Vec::new();
    for (key, field) in fields {
        match field.as_str() {
            Some(text) if ["pretext", "title", "text", "value", "footer"].contains(&key.as_str()) => texts.push(text),
            _ => texts.extend(texts_in(field)),
        }
    }
    if texts.is_empty() { Vec::from_iter(value["fallback"].as_str()) } else { texts }
}

/// Mentions and links are stored between angle brackets.
fn as_shown(stored: &str, names: &Names) -> String {
    static MARKED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"<([@#!]?)([^<>|]+)(?:\|([^<>]*))?>").expect("the pattern is valid"));
    let shown = MARKED.replace_all(stored, |found: &Captures| {
        let label = found.get(3).map(|label| label.as_str());
        match (&found[1], &found[2]) {
            ("", address) => label
                .filter(|label| !address.ends_with(label))
                .map_or(address.to_owned(), |label| format!("[{label}]({address})")),
            ("#", id) => format!("#{}", label.unwrap_or(id)),
            (_, id) => {
                format!("@{}", names.get(id).map(String::as_str).or(label).unwrap_or(id).trim_start_matches('@'))
            }
        }
    });
    shown.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}
