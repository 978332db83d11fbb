//! PDF and Office files. Their parsers are large and their input may be anything, so each file is read in a child process.

mod docx;
mod drawing;
mod numbering;
mod package;
mod pdf;
mod pdf_layout;
mod pdf_pieces;
mod pptx;
mod workbook;

use std::fs;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::time::Duration;

use super::{Fidelity, Format, Render, typography};
use crate::base::rendering::Rendering;
use crate::base::text;
use crate::base::worker::{self, Ending, Input};
use crate::material::document::Kind;
use crate::material::document::view::Output;
use crate::material::tree::File;

/// The hidden subcommand that runs [`child`].
pub const COMMAND: &str = "__extract";
const TIME_LIMIT: Duration = Duration::from_secs(60);
const LARGEST_FILE: u64 = 1_000_000_000;
const LARGEST_TEXT: u64 = 1_000_000_000;

/// How a file of the old Office formats starts. A new one that is locked is wrapped in such a file.
const COMPOUND_FILE: &[u8] = b"\xd0\xcf\x11\xe0";
const LOCKED: &str = "is locked with a password";

const fn format(name: &'static str, kind: Kind) -> Format {
    Format {
        name,
        kind,
        since: Rendering::V2,
        fidelity: Fidelity::Lossy,
        recognises: |_| false,
        render: Render::InChild,
    }
}

static PDF: Format = format("pdf", Kind::Pdf);
static DOCX: Format = format("docx", Kind::Docx);
static PPTX: Format = format("pptx", Kind::Pptx);
static WORKBOOK: Format = format("workbook", Kind::Workbook);

/// The extension for a file of one of these formats, going by its content alone.
pub fn extension_of(bytes: &[u8]) -> Option<&'static str> {
    if is_pdf(bytes) {
        return Some("pdf");
    }
    in_zip(io::Cursor::new(bytes)).map(|format| if format.kind == Kind::Workbook { "xlsx" } else { format.name })
}

fn is_pdf(head: &[u8]) -> bool {
    head.trim_ascii_start().starts_with(b"%PDF-")
}

fn in_zip(input: impl io::Read + io::Seek) -> Option<&'static Format> {
    let archive = zip::ZipArchive::new(input).ok()?;
    let folders = [("word/document", &DOCX), ("ppt/presentation", &PPTX), ("xl/workbook", &WORKBOOK)];
    let has = |start: &str| archive.file_names().flatten().any(|name| name.starts_with(start));
    folders.into_iter().find(|(start, _)| has(start)).map(|(_, format)| format)
}

/// Content decides, and the name only where the content is damaged or locked. Other archives are not looked into.
pub(in crate::material::document) fn recognise(file: &File, head: &[u8]) -> Option<&'static Format> {
    let name = file.name().to_lowercase();
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    if is_pdf(head) || (extension == "pdf" && memchr::memmem::find(&head[..head.len().min(1024)], b"%PDF-").is_some()) {
        return Some(&PDF);
    }
    let named = match extension {
        "docx" | "docm" | "dotx" => Some(&DOCX),
        "pptx" | "pptm" | "ppsx" | "potx" => Some(&PPTX),
        "xlsx" | "xlsm" | "xltx" | "xlsb" | "xls" | "ods" => Some(&WORKBOOK),
        _ => None,
    };
    if head.starts_with(b"PK\x03\x04") && (named.is_some() || matches!(extension, "" | "doc" | "ppt")) {
        return file.open().ok().and_then(|(handle, _)| in_zip(BufReader::new(handle))).or(named);
    }
    named.filter(|_| head.starts_with(COMPOUND_FILE))
}

/// What a reader should know, or why nothing could be read. Each reads on from the file's name.
type Report = Result<Vec<String>, String>;

/// A file that cannot be read gets a view too, which says why, so that it is tried only once.
pub(in crate::material::document) fn render(format: &Format, file: &File, output: &mut Output) -> io::Result<()> {
    let (handle, state) = file.open()?;
    output.is_costly = true;
    if state.size > LARGEST_FILE {
        output.refuse(format!("is over {}, which is too large", text::size(LARGEST_FILE)));
        return Ok(());
    }
    let deadline = output.deadline.renewed(TIME_LIMIT);
    let take = |lines| {
        for line in BufReader::new(io::Read::take(lines, LARGEST_TEXT)).lines().map_while(Result::ok) {
            match line.strip_prefix(' ') {
                Some(line) => output.line(line),
                None => output.heading(&line),
            }
        }
    };
    let ending = worker::run::<Report>(&[COMMAND, format.name], Input::File(handle), &deadline, take)?;
    output.check()?;
    let trouble = match ending {
        Ending::Reported(Ok(notes)) => {
            for note in notes {
                output.note(note);
            }
            return Ok(());
        }
        Ending::Reported(Err(trouble)) => trouble,
        Ending::OutOfTime => format!("takes over {} s to read", TIME_LIMIT.as_secs()),
        Ending::Crashed => "is damaged, or takes over 2 GiB to read".to_owned(),
    };
    if output.has_text() {
        output.note(format!("this is only its start, since it {trouble}"));
    } else {
        output.refuse(trouble);
    }
    Ok(())
}

/// Writes the text of the file on stdin to stdout.
pub fn child(format: &str) {
    worker::serve(|| {
        let mut lines = Writer(BufWriter::new(io::stdout().lock()));
        let input = worker::input_file().map_err(damaged)?;
        match format {
            "pdf" => pdf::read(input, &mut lines),
            "docx" => docx::read(input, &mut lines),
            "pptx" => pptx::read(input, &mut lines),
            _ => workbook::read(input, &mut lines),
        }
    });
}

/// The child's output. A heading starts with its `#`, and any other line with a space.
struct Writer(BufWriter<io::StdoutLock<'static>>);

impl Writer {
    fn line(&mut self, line: &str) {
        if !line.trim().is_empty() {
            self.write(" ", line.trim_end());
        }
    }

    fn heading(&mut self, level: usize, title: &str) {
        self.write(&format!("{} ", "#".repeat(level.clamp(1, 6))), title.trim());
    }

    fn write(&mut self, start: &str, line: &str) {
        // Nobody reads any more, so there is no reason to go on.
        if writeln!(self.0, "{start}{}", text::one_line(&typography::plain(line))).is_err() {
            std::process::exit(1);
        }
    }
}

fn damaged(error: impl std::fmt::Display) -> String {
    format!("is damaged ({})", text::shorten(&text::squeeze(&error.to_string()), 100))
}

/// Whether a file is in the wrapping that Office puts around a locked one.
fn is_locked(input: &mut fs::File) -> io::Result<bool> {
    use io::{Read, Seek};
    let mut bytes = Vec::new();
    input.take(4).read_to_end(&mut bytes)?;
    let is_wrapped = bytes == COMPOUND_FILE && input.read_to_end(&mut bytes).is_ok();
    input.rewind()?;
    let stream_name: Vec<u8> = "EncryptedPackage".encode_utf16().flat_map(u16::to_le_bytes).collect();
    Ok(is_wrapped && memchr::memmem::find(&bytes, &stream_name).is_some())
}
