//! Cursor's agent transcripts.

use serde_json::Value;

use super::chat::{Chat, Tidied, tagged};
use super::{Fidelity, Format, Render, Sample};
use crate::base::rendering::Rendering;
use crate::material::document::Kind;
use crate::material::document::view::Output;

pub static FORMAT: Format = Format {
    name: "cursor",
    kind: Kind::Chat,
    since: Rendering::V1,
    fidelity: Fidelity::Lossy,
    recognises,
    render: Render::Records(render),
};

fn recognises(sample: &Sample) -> bool {
    sample.records.iter().any(|record| record["role"].is_string() && record["message"]["content"].is_array())
}

fn render(record: &Value, output: &mut Output) -> bool {
    let Some(role) = record["role"].as_str() else { return record["type"] == "turn_ended" };
    Chat::new(record, output).message(role, &record["message"], |_, text| {
        // The prompt stands among context that the editor adds, and hidden reasoning leaves a mark.
        Tidied::Said(tagged(&text, "user_query").unwrap_or(text.trim_end_matches("[REDACTED]")).to_owned())
    });
    true
}
