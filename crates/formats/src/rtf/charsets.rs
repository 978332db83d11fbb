//! The code pages of fonts.

use encoding_rs::{BIG5, Encoding, SHIFT_JIS, WINDOWS_1252};

/// The code page of each character set that a font may name.
const CHARSETS: [(i32, u16); 15] = [
    (77, 10000),
    (128, 932),
    (129, 949),
    (134, 936),
    (136, 950),
    (161, 1253),
    (162, 1254),
    (163, 1258),
    (177, 1255),
    (178, 1256),
    (186, 1257),
    (204, 1251),
    (222, 874),
    (238, 1250),
    (0, 1252),
];

pub fn encoding_of(charset: i32) -> Option<&'static Encoding> {
    CHARSETS.iter().find(|(own, _)| *own == charset).and_then(|(_, page)| codepage::to_encoding(*page))
}

/// Some writers call a font Western though its text is in the `document`'s code page, of two bytes a character.
pub fn encoding_for(bytes: &[u8], font: Option<&'static Encoding>, document: &'static Encoding) -> &'static Encoding {
    match font {
        Some(own) if own != WINDOWS_1252 || document.is_single_byte() || is_western(bytes, document) => own,
        _ => document,
    }
}

/// An accented letter or a sign stands alone, or two of them inside a word.
fn is_western(bytes: &[u8], document: &'static Encoding) -> bool {
    // In these a character's second byte is often ASCII, so its first stands alone too.
    if [SHIFT_JIS, BIG5].contains(&document) {
        let first = bytes.iter().position(|byte| !byte.is_ascii()).unwrap_or(0);
        let are_letters = bytes[..first].last().is_some_and(u8::is_ascii_alphabetic)
            && bytes.iter().all(|byte| byte.is_ascii() || char::from(*byte) >= 'À');
        let is_high = |at: usize| bytes.get(at).is_some_and(|byte| !byte.is_ascii());
        let are_apart =
            bytes.len() > 2 && !(0..bytes.len()).any(|at| is_high(at) && (is_high(at + 1) || is_high(at + 2)));
        return are_letters
            || are_apart
            || document.decode_without_bom_handling_and_without_replacement(bytes).is_none();
    }
    let runs: Vec<&[u8]> = bytes.chunk_by(|a, b| a.is_ascii() == b.is_ascii()).collect();
    let is_inside_word = |at: usize| {
        runs[..at].last().and_then(|before| before.last()).is_some_and(u8::is_ascii_alphabetic)
            && runs.get(at + 1).is_some_and(|after| after[0].is_ascii_lowercase())
    };
    let (western, other): (Vec<usize>, Vec<usize>) = (0..runs.len())
        .filter(|at| !runs[*at].is_ascii())
        .partition(|at| runs[*at].len() == 1 || (runs[*at].len() == 2 && is_inside_word(*at)));
    western.len() > other.iter().map(|at| runs[*at].len() / 2).sum()
}
