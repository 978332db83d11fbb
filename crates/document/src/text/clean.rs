//! From a file's bytes to the text that is shown and searched: decoded, without terminal codes,
//! and masked. Each line's result is the same wherever the blocks around it are cut.

use std::borrow::Cow;

use encoding_rs::Encoding;
use lazyctx_files::Masks;
use lazyctx_files::mask::{MASK, Masker};
use lazyctx_reply::json;
use memchr::{memchr, memchr3};

/// How the bytes of a file become text.
#[derive(Debug, Clone, Copy)]
pub struct Cleaning {
    /// An encoding in which the byte `\n` is always a line end.
    pub encoding: &'static Encoding,
    pub masks: Masks,
    /// It is JSON, in which any character may be written as an escape.
    pub reads_escapes: bool,
}

pub struct Cleaner {
    encoding: &'static Encoding,
    masker: Masker,
    reads_escapes: bool,
}

impl Cleaner {
    pub fn new(cleaning: Cleaning) -> Self {
        Self { encoding: cleaning.encoding, masker: Masker::new(cleaning.masks), reads_escapes: cleaning.reads_escapes }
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
        if self.reads_escapes
            && let Cow::Owned(plain) = json::without_needless_escapes(&text)
        {
            text = plain.into();
        }
        match self.masker.mask(&text) {
            Cow::Owned(masked) => masked.into(),
            Cow::Borrowed(_) => text,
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
    let literal = literal.to_ascii_lowercase();
    let mask = MASK.as_bytes();
    literal.iter().any(|byte| b"[]".contains(byte)) || memchr::memmem::find(mask, &literal).is_some()
}

fn has_codes(bytes: &[u8]) -> bool {
    memchr(b'\r', bytes).is_some() || may_join_text(bytes)
}

/// Bytes that are not valid in the encoding become U+FFFD.
pub fn decode<'a>(bytes: &'a [u8], encoding: &'static Encoding) -> Cow<'a, str> {
    encoding.decode_without_bom_handling(bytes).0
}

/// What a terminal would be left showing of one line.
pub fn visible(line: &str) -> Cow<'_, str> {
    let line = line.trim_end_matches('\r');
    if !has_codes(line.as_bytes()) {
        return line.into();
    }
    let mut screen = Screen::default();
    if may_join_text(line.as_bytes()) {
        play(line.as_bytes(), &mut screen);
        return screen.text.into();
    }
    line.rsplit('\r').next().unwrap_or(line).into()
}

/// Gives a terminal one line's text and codes.
pub(super) fn play(line: &[u8], terminal: &mut impl vte::Perform) {
    // Buildkite starts each line with a code that it ends with a bell. The parser allows that only after `ESC ]`.
    let mut line = Cow::Borrowed(line);
    for at in memchr::memchr_iter(0x1b, &line).filter(|at| line.get(at + 1) == Some(&b'_')).collect::<Vec<_>>() {
        line.to_mut()[at + 1] = b']';
    }
    vte::Parser::new().advance(terminal, &line);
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
        Cleaner::new(Cleaning { encoding: encoding_rs::UTF_8, masks: Masks::default(), reads_escapes: false })
            .clean(bytes)
            .into_owned()
    }

    #[test]
    fn colours_and_overwritten_text_are_dropped() {
        assert_eq!(clean(b"\x1b[1;31merror\x1b[0m: boom\r\n"), "error: boom\n");
        assert_eq!(clean(b"10%\r55%\r100% done\r\n\0\0next\n"), "100% done\nnext\n");
        assert_eq!(clean(b"fold:start\r\x1b[0K\nab\x08c\n"), "\nac\n");
        assert_eq!(clean(b"\x1b_bk;t=1773065107000\x07make: done\n\x1b_Gi=1\x1b\\next\n"), "make: done\nnext\n");
        assert_eq!(clean(b"\x1b]0;never closed\nkept\n"), "\nkept\n");
    }

    #[test]
    fn what_the_detector_says_stands() {
        for (encoding, text) in [
            (encoding_rs::WINDOWS_1250, "Zítra přijde účetní a vyřídí žádost.\n"),
            (encoding_rs::EUC_KR, "이수진: 회의는 내일 오전입니다.\n"),
            (encoding_rs::GBK, "数据库连接超时，请稍后重试\n"),
            (encoding_rs::WINDOWS_1251, "Привет, как дела\n"),
        ] {
            let bytes = encoding.encode(text).0;
            assert_eq!(decode(&bytes, crate::text::sniff::TextEncoding::of(&bytes, false).unwrap().encoding), text);
        }
    }

    #[test]
    fn a_colour_code_cannot_hide_a_secret() {
        assert_eq!(clean(b"ghp_\x1b[1m0123456789abcdefghij0123456789\n"), "[masked]\n");
    }

    #[test]
    fn a_byte_that_is_not_valid_costs_only_itself() {
        assert_eq!(clean(b"\xe9\xa2\x84\xe7\xae\x97 \xff cut \xe6\x97\n"), "预算 \u{fffd} cut \u{fffd}\n");
    }
}
