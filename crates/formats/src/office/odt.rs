//! OpenDocument texts: a line for each paragraph, as in DOCX.

use std::fs::File;

use lazyctx_document::Kind;
use rustc_hash::FxHashSet;

use super::open_text::Reader;
use super::package::{Package, at, content, descendants, name};
use super::{Report, Writer, is_of_type};
use crate::{Format, paragraph};

inventory::submit!(Format::binary(
    "odt",
    Kind::Formatted,
    |file, head| is_of_type(file, head, "opendocument.text", &["odt", "ott"]),
    read
));

fn read(input: File, writer: &mut Writer) -> Report {
    let mut package = Package::open(input)?;
    let (mut reader, lines) =
        Reader::open(&mut package, |reader, root| at(root, &["body"]).map(|body| reader.blocks(body)))?;
    paragraph::finished(lines.unwrap_or_default())?.into_iter().for_each(|line| writer.write(line));
    if package.has("styles.xml") {
        package.read("styles.xml", |root, _| {
            let mut seen = FxHashSet::default();
            for margin in descendants(root, "master-page").flat_map(content) {
                let said = paragraph::joined(reader.blocks(margin));
                if said.contains(char::is_alphabetic) && seen.insert(said.clone()) {
                    writer.text(&format!(
                        "[{}] {said}",
                        if name(margin).starts_with("header") { "header" } else { "footer" }
                    ));
                }
            }
        })?;
    }
    Ok(Vec::new())
}
