//! A web page that is saved as one file, by a browser or by Word. It is laid out as a mail is.

use std::io::{self, BufRead, Read};

use lazyctx_document::text::sniff::TextEncoding;
use lazyctx_document::{Kind, Output};
use lazyctx_reply::text;
use mail_parser::{Encoding, MessageParser, MessagePart, MimeHeaders, PartType, decoders};

use super::{Format, Render, Sample, html};

inventory::submit!(Format::text("mht", Kind::Formatted, recognises, Render::Undecoded(render)));

const LARGEST: u64 = 200_000_000;

fn recognises(sample: &Sample) -> bool {
    let start = text::head(sample.text, 4000).to_ascii_lowercase();
    if !start.contains("content-type:") {
        return false;
    }
    let header = start.split("\r\n\r\n").next().and_then(|header| header.split("\n\n").next()).unwrap_or_default();
    let is_named = [".mht", ".mhtml"].iter().any(|ending| sample.name.ends_with(ending));
    let has = |field: &str| header.lines().any(|line| line.starts_with(field));
    // Confluence gives a page an id, and a browser gives it a sender.
    let is_sent = || has("to:") || has("received:") || (has("message-id:") && has("from:"));
    header.contains("content-type:")
        && (is_named
            || (header.contains("multipart/related")
                && !is_sent()
                && !sample.name.ends_with(".eml")
                && !header.starts_with("from ")))
}

fn render(input: &mut dyn BufRead, output: &mut Output) -> io::Result<()> {
    let mut bytes = Vec::new();
    if input.take(LARGEST).read_to_end(&mut bytes)? as u64 == LARGEST {
        output.note(format!("only its first {} are read", text::size(LARGEST)));
    }
    let message = MessageParser::default().parse(&bytes).ok_or(io::ErrorKind::InvalidData)?;
    // The page comes first, and then its frames.
    for part in message.parts.iter().filter(|part| matches!(part.body, PartType::Html(_))) {
        html::write(&page_of(part, &bytes), output)?;
    }
    Ok(())
}

/// A browser names no encoding in the part's header, and keeps the page's own.
fn page_of(part: &MessagePart, file: &[u8]) -> String {
    let raw = file.get(part.offset_body as usize..part.offset_end as usize);
    let is_named = part.content_type().is_some_and(|kind| kind.has_attribute("charset"));
    let bytes = raw.filter(|_| !is_named).and_then(|raw| match part.encoding {
        Encoding::QuotedPrintable => decoders::quoted_printable::quoted_printable_decode(raw),
        Encoding::Base64 => decoders::base64::base64_decode(raw),
        Encoding::None => Some(raw.to_vec()),
    });
    match bytes {
        Some(bytes) => {
            TextEncoding::of(&bytes, true).unwrap_or(TextEncoding::UTF_8).encoding.decode(&bytes).0.into_owned()
        }
        None => part.text_contents().unwrap_or_default().to_owned(),
    }
}
