//! PDF and Office files, and how they are told apart.

mod cell_style;
mod docx;
mod drawing;
mod epub;
pub(crate) mod equation;
mod legacy;
pub(crate) mod numbering;
mod odp;
mod ods;
mod odt;
mod open_text;
mod package;
pub(crate) mod pdf;
mod pptx;
mod sheet;
mod workbook;
mod xls;
mod xlsx;
mod xml_stream;

use std::fs;
use std::io::{self, BufReader};

use lazyctx_files::File;
use lazyctx_reply::OrLog;

use crate::extract::{Report, Writer, damaged};

/// How a file of the old Office formats starts. A new one that is locked is wrapped in such a file.
pub(crate) const COMPOUND_FILE: &[u8] = b"\xd0\xcf\x11\xe0";
const LOCKED: &str = "is locked with a password";

/// The files of one Office program, which are zip archives.
struct Family {
    /// How the name of its main part in the archive starts.
    main_part: &'static str,
    /// The usual one comes first.
    extensions: &'static [&'static str],
}

const WORD: Family = Family { main_part: "word/document", extensions: &["docx", "docm", "dotx"] };
const POWERPOINT: Family = Family { main_part: "ppt/presentation", extensions: &["pptx", "pptm", "ppsx", "potx"] };
const EXCEL: Family = Family { main_part: "xl/workbook", extensions: &["xlsx", "xlsm", "xltx", "xlsb", "xls", "ods"] };
const FAMILIES: [Family; 3] = [WORD, POWERPOINT, EXCEL];

impl Family {
    /// `None` for what is no archive, or is one of something else.
    fn of_archive(input: impl io::Read + io::Seek) -> Option<Self> {
        let archive = zip::ZipArchive::new(input).ok()?;
        FAMILIES
            .into_iter()
            .find(|family| archive.file_names().flatten().any(|name| name.starts_with(family.main_part)))
    }

    /// Content decides, and the name only where the content is damaged or locked. Other archives are not looked into.
    fn includes(&self, file: &File, head: &[u8]) -> bool {
        let is_zip = head.starts_with(b"PK\x03\x04");
        if !is_zip && !head.starts_with(COMPOUND_FILE) {
            return false;
        }
        let extension = extension_in_name(file);
        let is_named = |family: &Self| family.extensions.contains(&extension.as_str());
        let may_be_office = FAMILIES.iter().any(is_named) || matches!(extension.as_str(), "" | "doc" | "ppt");
        if is_zip
            && may_be_office
            && !file.is_packed()
            && let Some((handle, _)) = file.open().or_log("opening an Office file")
            && let Some(family) = Self::of_archive(BufReader::new(handle))
        {
            return family.main_part == self.main_part;
        }
        is_named(self)
    }
}

/// Whether a zip is an OpenDocument file or a book, by the media type that it starts with, or else by its name.
fn is_of_type(file: &File, head: &[u8], media_type: &str, extensions: &[&str]) -> bool {
    let start = &head[..head.len().min(200)];
    head.starts_with(b"PK\x03\x04")
        && (memchr::memmem::find(start, media_type.as_bytes()).is_some()
            || extensions.contains(&extension_in_name(file).as_str()))
}

/// The extension for a file of one of these formats, going by its content alone.
pub fn extension_of(bytes: &[u8]) -> Option<&'static str> {
    if pdf::starts(bytes) {
        return Some("pdf");
    }
    Family::of_archive(io::Cursor::new(bytes)).map(|family| family.extensions[0])
}

/// In lower case.
fn extension_in_name(file: &File) -> String {
    file.name().rsplit_once('.').map(|(_, extension)| extension.to_lowercase()).unwrap_or_default()
}

/// Fails for a file in the wrapping that Office puts around a locked one.
fn check_unlocked(input: &mut fs::File) -> Result<(), String> {
    use io::{Read, Seek};
    let mut bytes = Vec::new();
    input.take(4).read_to_end(&mut bytes).map_err(damaged)?;
    let is_wrapped = bytes == COMPOUND_FILE && input.read_to_end(&mut bytes).or_log("reading an Office file").is_some();
    input.rewind().map_err(damaged)?;
    let stream_name: Vec<u8> = "EncryptedPackage".encode_utf16().flat_map(u16::to_le_bytes).collect();
    if is_wrapped && memchr::memmem::find(&bytes, &stream_name).is_some() { Err(LOCKED.into()) } else { Ok(()) }
}
