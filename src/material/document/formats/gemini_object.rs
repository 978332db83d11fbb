//! The sessions of older versions of Gemini CLI: one object with all the messages.

use std::io::{self, BufRead};

use super::{Fidelity, Format, Render, Sample, gemini};
use crate::base::rendering::Rendering;
use crate::material::document::Kind;
use crate::material::document::view::Output;

pub static FORMAT: Format = Format {
    name: "gemini-object",
    kind: Kind::Chat,
    since: Rendering::V1,
    fidelity: Fidelity::Lossy,
    recognises,
    render: Render::Whole(render),
};

fn recognises(sample: &Sample) -> bool {
    sample.json.get("projectHash").is_some() && sample.json["messages"].is_array() && sample.is_one_value()
}

fn render(input: &mut dyn BufRead, output: &mut Output) -> io::Result<()> {
    super::elements(input, &["messages"], output, |_, message, output| gemini::record(message, output))
}
