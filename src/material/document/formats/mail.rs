//! Mail, as one message or a mailbox: decoded, with a section for each message.

use std::io::{self, BufRead, Read};

use mail_parser::mailbox::mbox::MessageIterator;
use mail_parser::{Address, Message, MessageParser, MimeHeaders, PartType};
use rustc_hash::FxHashSet;

use super::{Fidelity, Format, Render, Sample, html_lines};
use crate::base::rendering::Rendering;
use crate::base::text;
use crate::material::document::Kind;
use crate::material::document::view::Output;

pub static FORMAT: Format = Format {
    name: "mail",
    kind: Kind::Mail,
    since: Rendering::V2,
    fidelity: Fidelity::Lossy,
    recognises,
    render: Render::Undecoded(render),
};

const LARGEST_MESSAGE: u64 = 200_000_000;
const DEEPEST_FORWARD: usize = 8;

fn recognises(sample: &Sample) -> bool {
    let mut lines =
        sample.text.lines().skip(usize::from(sample.text.starts_with("From "))).take_while(|line| !line.is_empty());
    let mut names = Vec::new();
    let is_header = |line: &str| {
        let name = line.split_once(':').map(|(name, _)| name.to_ascii_lowercase()).filter(|name| !name.contains(' '));
        line.starts_with([' ', '\t']) || name.map(|name| names.push(name)).is_some()
    };
    let has_only_headers = lines.all(is_header);
    let has = |name: &str| names.iter().any(|own| own == name);
    // A note may open with From and Date too, and a patch from git is better read as a diff.
    let is_named = [".eml", ".mbox"].iter().any(|ending| sample.name.ends_with(ending));
    let is_sent = (has("message-id") || has("received") || has("mime-version") || sample.text.starts_with("From "))
        && !sample.text.contains("\ndiff --git ");
    has_only_headers && has("from") && (is_named || is_sent)
}

fn render(input: &mut dyn BufRead, output: &mut Output) -> io::Result<()> {
    let parser = MessageParser::default();
    let add = |bytes: &[u8], seen: Option<&FxHashSet<String>>, output: &mut Output| {
        let Some(message) = parser.parse(bytes) else {
            output.skip_record();
            return None;
        };
        // A lone reply's original is taken to be a file of its own. In a mailbox it can be looked for.
        let originals =
            [message.in_reply_to(), message.references()].into_iter().filter_map(|ids| ids.as_text_list()).flatten();
        let is_reply = message.subject().is_some_and(|subject| {
            ["re:", "回复", "答复"].iter().any(|start| subject.to_lowercase().starts_with(start))
        });
        let originals: Vec<&str> = originals.map(AsRef::as_ref).collect();
        let is_repeat = match seen {
            Some(seen) if !originals.is_empty() => originals.iter().any(|id| seen.contains(*id)),
            _ => is_reply,
        };
        write(&message, is_repeat && !is_forward(&message), 0, output);
        message.message_id().map(str::to_owned)
    };
    if !input.fill_buf()?.starts_with(b"From ") {
        let mut bytes = Vec::new();
        input.take(LARGEST_MESSAGE).read_to_end(&mut bytes)?;
        add(&bytes, None, output);
        return Ok(());
    }
    let mut seen = FxHashSet::default();
    for message in MessageIterator::new(input) {
        let id = add(message?.contents(), Some(&seen), output);
        seen.extend(id);
        output.check()?;
    }
    Ok(())
}

fn is_forward(message: &Message) -> bool {
    message
        .subject()
        .is_some_and(|subject| ["fw", "转发"].iter().any(|start| subject.to_lowercase().starts_with(start)))
}

fn write(message: &Message, is_repeat: bool, depth: usize, output: &mut Output) {
    let date = message
        .date()
        .filter(|date| date.is_valid())
        .map(|date| date.to_rfc3339().replace('T', " "))
        .unwrap_or_default();
    let title = text::squeeze(&format!("{date} {}", message.subject().unwrap_or("(no subject)")));
    if depth == 0 {
        output.heading(&format!("# {title}"))
    } else {
        output.line(&format!("[attached message] {title}"))
    }
    let people = [("From", message.from()), ("To", message.to()), ("Cc", message.cc())];
    let people: Vec<String> =
        people.into_iter().filter_map(|(field, address)| Some(format!("{field}: {}", names(address?)))).collect();
    output.line(&people.join("; "));
    for part in message.text_bodies() {
        let lines = match &part.body {
            PartType::Text(body) => body.lines().map(str::to_owned).collect(),
            PartType::Html(page) => html_lines::of(page),
            _ => continue,
        };
        body(&lines, is_repeat, output);
    }
    for attachment in message.attachments() {
        match attachment.message().filter(|_| depth < DEEPEST_FORWARD) {
            Some(inner) => write(inner, false, depth + 1, output),
            None => output.line(&format!(
                "[attachment, not read] {} ({})",
                attachment.attachment_name().unwrap_or("with no name"),
                text::size(attachment.len() as u64)
            )),
        }
    }
}

fn names(address: &Address) -> String {
    let name = |one: &mail_parser::Addr| match (one.name(), one.address()) {
        (Some(name), Some(address)) => format!("{name} <{address}>"),
        (name, address) => name.or(address).unwrap_or_default().to_owned(),
    };
    address.iter().map(name).collect::<Vec<_>>().join(", ")
}

/// Where `is_repeat`, each run of quoted lines becomes a count.
fn body(lines: &[String], is_repeat: bool, output: &mut Output) {
    let lines: Vec<&str> = lines.iter().map(|line| line.trim_end()).filter(|line| !line.is_empty()).collect();
    // Outlook marks no lines, and puts the earlier message under its headers.
    let opens_earlier = |pair: &[&str]| {
        let starts = |line: &str, fields: &[&str]| fields.iter().any(|field| line.starts_with(field));
        (pair[0].starts_with("--") && ["Original Message", "原始邮件"].iter().any(|mark| pair[0].contains(mark)))
            || (starts(pair[0], &["From:", "发件人"]) && starts(pair[1], &["Sent:", "Date:", "发送时间", "日期"]))
    };
    let earlier = lines.windows(2).position(opens_earlier).unwrap_or(lines.len());
    let marked: Vec<(&str, bool)> = lines
        .iter()
        .enumerate()
        .map(|(place, line)| (*line, is_repeat && (place >= earlier || line.starts_with('>'))))
        .collect();
    for run in marked.chunk_by(|a, b| a.1 && b.1) {
        match run[0] {
            (line, false) => output.line(line),
            _ => output.line(&format!("[{}]", text::plural(run.len(), "quoted line"))),
        }
    }
}
