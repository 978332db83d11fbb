//! OpenDocument presentations: a section for each slide, as in PPTX.

use std::fs::File;

use lazyctx_document::Kind;
use roxmltree::Node;

use super::open_text::Reader;
use super::package::{Package, at, attribute, children, content, descendants};
use super::{Report, Writer, is_of_type};
use crate::line::Line;
use crate::{Format, paragraph};

inventory::submit!(Format::binary(
    "odp",
    Kind::Formatted,
    |file, head| is_of_type(file, head, "opendocument.presentation", &["odp", "otp"]),
    read
));

fn read(input: File, writer: &mut Writer) -> Report {
    Reader::open(&mut Package::open(input)?, |reader, root| {
        let is_hiding = |style: &Node| {
            at(*style, &["drawing-page-properties"]).and_then(|all| attribute(all, "visibility")) == Some("hidden")
        };
        let hiding: Vec<_> =
            descendants(root, "style").filter(is_hiding).map(|style| attribute(style, "name")).collect();
        let slides = at(root, &["body", "presentation"]).into_iter().flat_map(|all| children(all, "page"));
        for (number, page) in (1..).zip(slides) {
            slide(page, number, hiding.contains(&attribute(page, "style-name")), reader, writer);
        }
    })?;
    Ok(Vec::new())
}

fn slide(page: Node, number: u32, is_hidden: bool, reader: &mut Reader, writer: &mut Writer) {
    let mut shapes: Vec<Node> =
        content(page).filter(|shape| attribute(*shape, "class") != Some("page-number")).collect();
    let title = shapes.iter().position(|shape| attribute(*shape, "class") == Some("title")).map(|at| shapes.remove(at));
    let words = title.map(|title| paragraph::joined(reader.block(title))).unwrap_or_default();
    let label = format!("Slide {number}{}: {words}", if is_hidden { " (hidden)" } else { "" });
    writer.write(Line::Page { label: label.trim_end_matches([':', ' ']).to_owned(), number: None });
    // From the top down, and from left to right among those whose tops are within a centimetre.
    shapes.sort_by_cached_key(|shape| (centimetres(*shape, "y") as i64, (centimetres(*shape, "x") * 10.0) as i64));
    for line in shapes.into_iter().flat_map(|shape| reader.block(shape)) {
        match line {
            Line::Text(text) | Line::Heading { title: text, .. } => text.lines().for_each(|line| writer.text(line)),
            line => writer.write(line),
        }
    }
    let notes = children(page, "notes")
        .flat_map(content)
        .filter(|shape| matches!(attribute(*shape, "class"), Some("notes") | None));
    for line in notes.flat_map(|shape| reader.block(shape)).filter(|line| !line.text().trim().is_empty()) {
        writer.text(&format!("[notes] {}", line.text()));
    }
}

/// A group is where its first shape is. What has no place, such as a comment, comes last.
fn centimetres(shape: Node, axis: &str) -> f32 {
    let length = shape.descendants().find_map(|inner| attribute(inner, axis)).unwrap_or_default();
    let units = [("cm", 1.0), ("mm", 0.1), ("in", 2.54), ("pt", 2.54 / 72.0)];
    units.iter().find_map(|(unit, size)| Some(length.strip_suffix(unit)?.parse::<f32>().ok()? * size)).unwrap_or(1e6)
}
