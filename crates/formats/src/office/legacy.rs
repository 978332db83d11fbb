//! Word's and PowerPoint's formats from before 2007, which are not read. Every reply that passes over one says so.

use lazyctx_document::Kind;
use lazyctx_files::File;

use super::{COMPOUND_FILE, extension_in_name};
use crate::Format;

inventory::submit!(Format::binary(
    "doc",
    Kind::Formatted,
    |file, head| is_named(file, head, &["doc", "dot", "wps"]),
    |_, _| Err(refusal("docx"))
));
inventory::submit!(Format::binary(
    "ppt",
    Kind::Formatted,
    |file, head| is_named(file, head, &["ppt", "pps", "dps"]),
    |_, _| Err(refusal("pptx"))
));

fn is_named(file: &File, head: &[u8], extensions: &[&str]) -> bool {
    head.starts_with(COMPOUND_FILE) && extensions.contains(&extension_in_name(file).as_str())
}

fn refusal(newer: &str) -> String {
    format!("is in an old format that is not read; save it as .{newer}, or run soffice --convert-to {newer} on it")
}
