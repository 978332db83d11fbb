//! From a file's bytes to the text that is shown and searched: decoded, without terminal codes,
//! and masked. Each line's result is the same wherever the blocks around it are cut.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use memchr::{memchr, memchr3};

use super::mask::{MASK, Masker, Masks};
use super::sniff;

/// How the bytes of a file become text.
#[derive(Debug, Clone, Copy)]
pub struct Cleaning {
    /// An encoding in which the byte `\n` is always a line end.
    pub encoding: &'static Encoding,
    pub masks: Option<Masks>,
}

pub struct Cleaner {
    encoding: &'static Encoding,
    masker: Option<Masker>,
}

impl Cleaner {
    pub fn new(cleaning: Cleaning) -> Self {
        Self { encoding: cleaning.encoding, masker: cleaning.masks.map(Masker::new) }
    }

    /// Cleans whole lines. The result is borrowed only if nothing had to change.
    pub fn clean<'a>(&mut self, bytes: &'a [u8]) -> Cow<'a, str> {
        let mut text = decode(bytes, self.encoding);
        if has_codes(text.as_bytes()) {
            let mut plain = String::with_capacity(text.len());
            for line in text.split_inclusive('\n') {
                plain.push_str(&visible(line.strip_suffix('\n').unwrap_or(line)));
                plain.push('\n');
            }
            text = plain.into();
        }
        match self.masker.as_mut().map(|masker| masker.mask(&text)) {
            Some(Cow::Owned(masked)) => masked.into(),
            _ => text,
        }
    }
}

/// Whether cleaning could make ASCII text appear that is not in `bytes` as they stand.
/// Only codes that vanish from the middle of a line can, apart from the mask itself.
pub fn may_join_text(bytes: &[u8]) -> bool {
    memchr3(0x1b, 0x08, 0, bytes).is_some()
}

/// Whether `literal` could match where a secret was, or across the edge of that.
pub fn may_touch_mask(literal: &[u8]) -> bool {
    let (literal, mask) = (literal.to_ascii_lowercase(), MASK.as_bytes());
    literal.iter().any(|byte| b"[]".contains(byte)) || memchr::memmem::find(mask, &literal).is_some()
}

fn has_codes(bytes: &[u8]) -> bool {
    memchr(b'\r', bytes).is_some() || may_join_text(bytes)
}

pub fn decode<'a>(bytes: &'a [u8], encoding: &'static Encoding) -> Cow<'a, str> {
    if encoding != UTF_8 && encoding.is_ascii_compatible() && !bytes.is_ascii() {
        // A line that is valid UTF-8 is UTF-8, unless it is short enough to be so by chance.
        let line = |line: &'a [u8]| match std::str::from_utf8(line) {
            Ok(text) if encoding.is_single_byte() || text.chars().filter(|c| c.len_utf8() >= 3).count() >= 2 => {
                text.into()
            }
            _ => encoding.decode_without_bom_handling(line).0,
        };
        return bytes.split_inclusive(|byte| *byte == b'\n').map(line).collect::<String>().into();
    } else if encoding != UTF_8 {
        return encoding.decode_without_bom_handling(bytes).0;
    }
    UTF_8
        .decode_without_bom_handling_and_without_replacement(bytes)
        .unwrap_or_else(|| bytes.split_inclusive(|byte| *byte == b'\n').map(repair).collect::<String>().into())
}

/// A line of a UTF-8 file that may not be UTF-8: another program wrote it, or it is damaged.
fn repair(line: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = std::str::from_utf8(line) {
        return text.into();
    }
    let foreign = line.iter().filter(|byte| !byte.is_ascii()).count();
    match sniff::legacy_encoding(line) {
        Some(encoding) if foreign >= 4 && encoding != WINDOWS_1252 => encoding.decode_without_bom_handling(line).0,
        Some(_) if line.utf8_chunks().all(|chunk| matches!(chunk.invalid(), [] | [..0xfe])) => {
            WINDOWS_1252.decode_without_bom_handling(line).0
        }
        _ => String::from_utf8_lossy(line),
    }
}

/// What a terminal would be left showing of one line.
pub fn visible(line: &str) -> Cow<'_, str> {
    let line = line.trim_end_matches('\r');
    if !has_codes(line.as_bytes()) {
        return line.into();
    }
    let mut screen = Screen::default();
    if may_join_text(line.as_bytes()) {
        vte::Parser::new().advance(&mut screen, line.as_bytes());
        return screen.text.into();
    }
    line.rsplit('\r').next().unwrap_or(line).into()
}

#[derive(Default)]
struct Screen {
    text: String,
    /// A carriage return came, so the next text replaces the line.
    returned: bool,
}

impl vte::Perform for Screen {
    fn print(&mut self, c: char) {
        if std::mem::take(&mut self.returned) {
            self.text.clear();
        }
        self.text.push(c);
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\r' => self.returned = true,
            0x08 => _ = self.text.pop(),
            b'\t' => self.print('\t'),
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, parameters: &vte::Params, _: &[u8], _: bool, action: char) {
        let first = parameters.iter().next().map_or(0, |values| values[0]);
        match action {
            'K' if self.returned || first == 2 => self.text.clear(),
            'G' if first <= 1 => self.returned = true,
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn clean(bytes: &[u8]) -> String {
        Cleaner::new(Cleaning { encoding: UTF_8, masks: Some(Masks::default()) }).clean(bytes).into_owned()
    }

    #[test]
    fn colours_and_overwritten_text_are_dropped() {
        assert_eq!(clean(b"\x1b[1;31merror\x1b[0m: boom\r\n"), "error: boom\n");
        assert_eq!(clean(b"10%\r55%\r100% done\r\n\0\0next\n"), "100% done\nnext\n");
        assert_eq!(clean(b"fold:start\r\x1b[0K\nab\x08c\n"), "\nac\n");
        assert_eq!(clean(b"\x1b]0;never closed\nkept\n"), "\nkept\n");
    }

    #[test]
    fn short_and_mixed_texts_are_guessed_sensibly() {
        let read = |bytes: &[u8]| decode(bytes, sniff::Layout::of(bytes, false).unwrap().encoding).into_owned();
        let pounds = "Total £120\n".repeat(20);
        for (encoding, text) in [
            (WINDOWS_1252, pounds.as_str()),
            (encoding_rs::GBK, "user=李明\n"),
            (encoding_rs::WINDOWS_1251, "Привет мир\n"),
        ] {
            assert_eq!(read(&encoding.encode(text).0), text);
        }
        let gbk = "数据库连接超时\n".repeat(5);
        assert_eq!(
            read(&["服务启动成功\n".as_bytes(), &encoding_rs::GBK.encode(&gbk).0].concat()),
            format!("服务启动成功\n{gbk}")
        );
        assert!(read(b"caf\xc3\xa9 ok\nbad \x80 \x81\n").starts_with("café ok"));
        let chinese = format!("{}\n", "一个很长的句子".repeat(8)).repeat(9);
        assert_eq!(read(&chinese.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()), chinese);
    }

    #[test]
    fn a_colour_code_cannot_hide_a_secret() {
        assert_eq!(clean(b"ghp_\x1b[1m0123456789abcdefghij0123456789\n"), "[masked]\n");
    }

    #[test]
    fn a_line_in_another_encoding_is_read_in_that_encoding() {
        let chinese = encoding_rs::GBK.encode("数据库连接超时，请稍后重试\n").0;
        assert_eq!(
            clean(&[b"ok \xe2\x9c\x93\ncaf\xe9 au lait\n", &*chinese].concat()),
            "ok ✓\ncafé au lait\n数据库连接超时，请稍后重试\n"
        );
        assert_eq!(clean(b"\xe9\xa2\x84\xe7\xae\x97 \xff cut \xe6\x97\n"), "预算 \u{fffd} cut \u{fffd}\n");
    }
}
