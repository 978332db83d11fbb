//! Chat messages in the shapes of the OpenAI and Anthropic APIs, as an array or as a whole request.

use std::io::{self, BufRead};

use super::chat::{self, Chat};
use super::messages::{is_talk, record};
use super::{Fidelity, Format, Render, Sample};
use crate::base::rendering::Rendering;
use crate::material::document::Kind;
use crate::material::document::view::Output;

pub static FORMAT: Format = Format {
    name: "message-array",
    kind: Kind::Chat,
    since: Rendering::V1,
    fidelity: Fidelity::Lossy,
    recognises,
    render: Render::Whole(render),
};

fn recognises(sample: &Sample) -> bool {
    let lists = [&sample.json, &sample.json["messages"], &sample.json["input"]];
    sample.is_one_value()
        && !sample.has_more_beside(&["messages", "input", "system"], &["tools", "functions"])
        && lists.iter().filter_map(|list| list.as_array()).flatten().any(is_talk)
}

fn render(input: &mut dyn BufRead, output: &mut Output) -> io::Result<()> {
    super::elements(input, &["messages", "input", "system"], output, |key, element, output| {
        if key == "system" {
            Chat::new(element, output).say("system", &chat::plain(element));
        }
        key == "system" || record(element, output)
    })
}
