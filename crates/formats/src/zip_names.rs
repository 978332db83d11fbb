//! The names in a zip. Windows writes them in its own encoding, and does not say which.

use std::borrow::Cow;

use encoding_rs::{Encoding, GBK, WINDOWS_1250, WINDOWS_1252};
use lazyctx_document::text::sniff::TextEncoding;
use rustc_hash::FxHashSet;
use zip::System;
use zip::read::ZipFileEntry;

/// The flag by which an entry says that its name is in UTF-8.
const IN_UTF_8: u16 = 1 << 11;
/// With fewer different characters, Chinese cannot be told from Korean or from accented letters.
const ENOUGH_CHARACTERS: usize = 16;

/// The encoding of those of a zip's names that are not in UTF-8.
pub struct NameEncoding {
    encoding: &'static Encoding,
    /// Some names cannot be UTF-8.
    is_certain: bool,
}

impl NameEncoding {
    pub fn of(entries: &[ZipFileEntry]) -> Self {
        let is_certain = entries.iter().any(|entry| str::from_utf8(entry.name_raw()).is_err());
        let legacy = entries.iter().filter(|entry| is_legacy(entry, is_certain)).map(ZipFileEntry::name_raw);
        let all = legacy.collect::<Vec<_>>().join(&b'\n');
        let encoding = match chinese_characters(&all) {
            Some(characters) if characters.len() < ENOUGH_CHARACTERS || !is_certain => GBK,
            _ => TextEncoding::of(&all, true).unwrap_or(TextEncoding::UTF_8).encoding,
        };
        Self { encoding, is_certain }
    }

    pub fn name_of<'a>(&self, entry: &'a ZipFileEntry) -> Cow<'a, str> {
        // For Western names Windows uses the code page of DOS, as the crate does.
        let is_western = [WINDOWS_1250, WINDOWS_1252].contains(&self.encoding);
        match entry.name() {
            Ok(name) if is_western || !is_legacy(entry, self.is_certain) => name,
            _ => self.encoding.decode(entry.name_raw()).0,
        }
    }
}

/// A short name in GBK, such as 目录, may be valid UTF-8 by chance. But Unix writes UTF-8 without the flag.
fn is_legacy(entry: &ZipFileEntry, are_others: bool) -> bool {
    let bytes = entry.name_raw();
    let Ok(name) = str::from_utf8(bytes) else { return true };
    if name.is_ascii() || entry.flags().as_u16() & IN_UTF_8 != 0 || (entry.system() == System::Unix && !are_others) {
        return false;
    }
    // Chinese takes three bytes a character in UTF-8, and Western letters are more likely to be what they seem.
    let is_unlikely = |c: char| c.is_ascii() || (c.len_utf8() == 2 && !('À'..='ÿ').contains(&c));
    name.chars().all(is_unlikely) && chinese_characters(bytes).is_some()
}

/// `None` unless all that is not ASCII is among the characters and the punctuation of GB 2312, the core of GBK.
fn chinese_characters(bytes: &[u8]) -> Option<FxHashSet<&[u8]>> {
    let pairs = bytes.split(u8::is_ascii).flat_map(|run| run.chunks(2));
    pairs.map(|pair| matches!(pair, [0xA1..=0xA3 | 0xB0..=0xF7, 0xA1..=0xFE]).then_some(pair)).collect()
}
