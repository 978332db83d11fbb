//! The analyser: from text to the terms that documents, skills, manuals and queries share.
//!
//! Words are folded and stemmed, identifiers also give their parts, and Chinese, Japanese and
//! Korean give each character and each pair.

mod ascii;
mod common;
mod fold;
mod numbers;

use std::cell::RefCell;
use std::ops::Range;

use lazyctx_reply::text;
use rustc_hash::FxHashMap;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

pub use self::ascii::packed;
pub use self::common::is_common;
pub use self::fold::is_unspaced;
pub use self::numbers::is_part_of_a_number;

/// A longer word is data. grep finds it, and `search` does so through grep.
const LONGEST_WORD: usize = 128;
/// An analyser that has seen more than this many words and pairs starts afresh.
const MAX_CACHED: usize = 120_000;

/// A term's number, which holds for one [`Analyser`].
pub type TermId = u32;

/// Caches each word's terms, since text repeats itself and stemming is slow.
#[derive(Default)]
pub struct Analyser {
    words: FxHashMap<Box<str>, Range<u32>>,
    /// The term of each short word of a log that has just one, by [`ascii::as_number`].
    short_words: FxHashMap<(u32, u32, u32), TermId>,
    word_terms: Vec<TermId>,
    pairs: FxHashMap<(char, char), TermId>,
    ids: FxHashMap<Box<str>, TermId>,
    terms: Vec<Box<str>>,
}

/// Runs `work` with this thread's analyser. Term ids last only as long as `work`.
pub fn with_analyser<T>(work: impl FnOnce(&mut Analyser) -> T) -> T {
    thread_local!(static ANALYSER: RefCell<Analyser> = RefCell::default());
    let mut analyser = ANALYSER.take();
    let result = work(&mut analyser);
    if analyser.words.len() + analyser.pairs.len() < MAX_CACHED {
        ANALYSER.set(analyser);
    }
    result
}

/// `text` with traditional Chinese characters simplified.
pub fn simplify(text: &str) -> String {
    text.chars().map(fold::simplified).collect()
}

/// One word's stem, or its simplified form.
pub fn stem_of(word: &str) -> String {
    if word.is_ascii() { fold::stem(&word.to_ascii_lowercase()).into_owned() } else { simplify(&word.to_lowercase()) }
}

/// A hash, counter or other long token with digits in it. Short ones like `404` and `E0502` are not.
pub fn is_id(word: &str) -> bool {
    if word.len() < 5 {
        return false;
    }
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    digits == word.len() || (digits >= 2 && word.len() > 6) || word.len() > LONGEST_WORD
}

impl Analyser {
    pub fn term(&self, id: TermId) -> &str {
        &self.terms[id as usize]
    }

    pub fn id(&mut self, term: &str) -> TermId {
        if let Some(id) = self.ids.get(term) {
            return *id;
        }
        let id = self.terms.len() as TermId;
        self.terms.push(term.into());
        self.ids.insert(term.into(), id);
        id
    }

    /// Gives `emit` each term with the byte offset of its word. Ids, and numbers in words, count
    /// only if `keep_ids`, which is for prose.
    pub fn analyse(&mut self, text: &str, keep_ids: bool, mut emit: impl FnMut(TermId, usize)) {
        if !keep_ids && text.is_ascii() {
            return self.analyse_ascii(text, emit);
        }
        let bytes = text.as_bytes();
        let mut at = 0;

        while at < bytes.len() {
            if bytes[at].is_ascii() && !bytes[at].is_ascii_alphanumeric() {
                at += 1;
                continue;
            }
            let start = at;
            while at < bytes.len() && bytes[at].is_ascii_alphanumeric() {
                at += 1;
            }
            if bytes.get(at).is_some_and(|byte| !byte.is_ascii()) {
                at = end_of_run(text, at, |c| !is_unspaced(c) && (c.is_alphanumeric() || is_combining_mark(c)));
            }
            if at == start + 1
                && keep_ids
                && let Some(initials) = initials(&bytes[start..])
            {
                self.word(&initials, keep_ids, &mut |id| emit(id, start));
                at = start + 2 * initials.len() - 1;
                continue;
            }
            if at > start {
                self.word(text.get(start..at).unwrap_or_default(), keep_ids, &mut |id| emit(id, start));
                self.word_after_escape(text, start..at, keep_ids, &mut emit);
                continue;
            }
            at = end_of_run(text, start, is_unspaced);
            if at > start {
                self.unspaced(text::slice(text, start, at), &mut |id, offset| emit(id, start + offset));
            } else {
                at = text.ceil_char_boundary(start + 1);
            }
        }
        if keep_ids {
            numbers::find(text, |digits, offset| emit(self.id(digits), offset));
        }
    }

    /// A fast path for most of what is indexed: ASCII, with its ids left out.
    fn analyse_ascii(&mut self, text: &str, mut emit: impl FnMut(TermId, usize)) {
        let bytes = text.as_bytes();
        ascii::each_word(bytes, |Range { start, end }| {
            let number = ascii::as_number(bytes, start..end);
            match number.and_then(|number| self.short_words.get(&number)) {
                Some(id) => emit(*id, start),
                None => {
                    let terms = self.terms_of(text::slice(text, start, end), false);
                    let terms = &self.word_terms[terms.start as usize..terms.end as usize];
                    if let (Some(number), [only]) = (number, terms) {
                        self.short_words.insert(number, *only);
                    }
                    terms.iter().for_each(|id| emit(*id, start));
                }
            }
            self.word_after_escape(text, start..end, false, &mut emit);
        });
    }

    /// In JSON and in code, `\nnext` is a line end and a word. In a Windows path it is not, so both count.
    #[inline]
    fn word_after_escape(
        &mut self,
        text: &str,
        word: Range<usize>,
        keep_ids: bool,
        emit: &mut impl FnMut(TermId, usize),
    ) {
        let (bytes, start) = (text.as_bytes(), word.start);
        if start > 0 && bytes[start - 1] == b'\\' && word.len() > 1 && b"nrt".contains(&bytes[start]) {
            self.word(text::slice(text, start + 1, word.end), keep_ids, &mut |id| emit(id, start + 1));
        }
    }

    /// Where a word's terms are in `word_terms`.
    fn terms_of(&mut self, word: &str, keep_ids: bool) -> Range<u32> {
        if word.len() > LONGEST_WORD || (!keep_ids && is_id(word)) {
            return 0..0;
        }
        self.words.get(word).cloned().unwrap_or_else(|| self.cache_terms(word))
    }

    fn word(&mut self, word: &str, keep_ids: bool, emit: &mut impl FnMut(TermId)) {
        let terms = self.terms_of(word, keep_ids);
        for id in &self.word_terms[terms.start as usize..terms.end as usize] {
            emit(*id);
        }
    }

    #[cold]
    fn cache_terms(&mut self, word: &str) -> Range<u32> {
        let start = self.word_terms.len();
        let plain = if word.is_ascii() { word.to_owned() } else { fold::plain_letters(word) };
        for piece in plain.split(|c: char| c.is_ascii() && !c.is_ascii_alphanumeric()) {
            let parts = split_identifier(piece);
            // The pieces of a hash mean nothing, but those of `Http2Client` do.
            let is_random = is_id(piece) && parts.len() * 3 > piece.len();
            let parts = parts.into_iter().filter(|part| part.len() > 1 && !is_random && !is_id(part));
            for part in [piece].into_iter().chain(parts).filter(|part| !part.is_empty()) {
                // No stemmer takes the plural off "PDFs", which has no vowel.
                let is_initials = |word: &&str| word.len() > 1 && word.bytes().all(|byte| byte.is_ascii_uppercase());
                let lower = part.strip_suffix('s').filter(is_initials).unwrap_or(part).to_lowercase();
                // 006 is 6.
                let is_number = lower.bytes().all(|byte| byte.is_ascii_digit());
                let zeros = if is_number { lower.len() - lower.trim_start_matches('0').len().max(1) } else { 0 };
                let lower = text::rest(&lower, zeros);
                let is_english = lower.len() > 2 && lower.bytes().all(|byte| byte.is_ascii_lowercase());
                let id = if is_english { self.id(&fold::stem(lower)) } else { self.id(lower) };
                if !self.word_terms[start..].contains(&id) {
                    self.word_terms.push(id);
                }
            }
        }
        let terms = start as u32..self.word_terms.len() as u32;
        self.words.insert(word.into(), terms.clone());
        terms
    }

    fn unspaced(&mut self, run: &str, emit: &mut impl FnMut(TermId, usize)) {
        // Half-width kana, and sounds or syllables stored in pieces, are composed first.
        let is_composed = run.chars().all(|c| matches!(c, '\u{3041}'..='\u{3096}' | '\u{30a0}'..='\u{d7af}'));
        let composed: Option<String> = (!is_composed).then(|| run.nfkc().collect());
        let mut previous = None;
        for (offset, c) in composed.as_deref().unwrap_or(run).char_indices() {
            let c = fold::simplified(c);
            let offset = offset.min(run.len() - 1);
            emit(self.pair('\0', c), offset);
            if let Some(previous) = previous.replace(c) {
                emit(self.pair(previous, c), offset);
            }
        }
    }

    fn pair(&mut self, first: char, second: char) -> TermId {
        if let Some(id) = self.pairs.get(&(first, second)) {
            return *id;
        }
        let id = self.id(String::from_iter([first, second]).trim_start_matches('\0'));
        self.pairs.insert((first, second), id);
        id
    }
}

fn end_of_run(text: &str, start: usize, is_inside: impl Fn(char) -> bool) -> usize {
    let rest = text::rest(text, start);
    start + rest.find(|c| !is_inside(c)).unwrap_or(rest.len())
}

/// `U.S.A.` and `L_C_D_` are the words `USA` and `LCD`.
fn initials(bytes: &[u8]) -> Option<String> {
    let pairs = bytes.chunks_exact(2).take(8);
    let initials = pairs.take_while(|pair| pair[0].is_ascii_uppercase() && matches!(pair[1], b'.' | b'_'));
    let letters: String = initials.map(|pair| char::from(pair[0])).collect();
    (letters.len() > 1).then_some(letters)
}

/// `parseHTTPHeader2` gives `parse`, `HTTP`, `Header` and `2`.
fn split_identifier(word: &str) -> Vec<&str> {
    let chars: Vec<(usize, char)> = word.char_indices().collect();
    let mut parts = Vec::new();
    let mut start = 0;
    for (index, pair) in chars.windows(2).enumerate() {
        let (_, before) = pair[0];
        let (at, c) = pair[1];
        // The `s` of `URLs` is a plural, not a word.
        let starts_word =
            chars.get(index + 2).is_some_and(|(end, next)| next.is_lowercase() && text::rest(word, *end) != "s");
        if before.is_ascii_digit() != c.is_ascii_digit() || (c.is_uppercase() && (before.is_lowercase() || starts_word))
        {
            parts.push(text::slice(word, start, at));
            start = at;
        }
    }
    parts.push(text::rest(word, start));
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    fn terms(text: &str, keep_ids: bool) -> String {
        let mut analyser = Analyser::default();
        let mut ids = Vec::new();
        analyser.analyse(text, keep_ids, |id, _| ids.push(id));
        ids.iter().map(|id| analyser.term(*id)).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn identifiers_are_split_and_words_stemmed() {
        assert_eq!(
            terms("parseHTTPHeaders list_open_tickets", true),
            "parsehttphead pars http header list open ticket"
        );
        assert_eq!(terms("bought URLs, PDFs, decided", true), terms("buying url pdf decision", true));
    }

    #[test]
    fn ascii_has_the_same_terms_alone_as_beside_other_text() {
        let line = r"GET /v1/openOrders 404 req=9f86d081884c a\nline U.S. aVeryLongIdentifierIndeed 404 GET ".repeat(3);
        assert_eq!(terms(&line, false) + " 好", terms(&format!("{line} 好"), false));
    }

    #[test]
    fn spellings_fold_together() {
        assert_eq!(terms("Café cafe\u{301} ＣＡＦＥ Straße", true), terms("cafe cafe cafe strasse", true));
        assert_eq!(terms("預算會議裡", true), terms("预算会议里", true));
        assert_eq!(terms("ﾃﾞﾌﾟﾛｲ", true), terms("デプロイ", true));
        assert_eq!(terms("006 00 V007", true), "6 0 v007 7");
        assert_eq!(terms("Q3预算，好", true), "q3 预 算 预算 好");
    }

    #[test]
    fn long_ids_can_be_left_out_while_short_codes_stay() {
        assert_eq!(terms("404 sha256 9f86d081884c 1234567", false), "404 sha256 sha 256");
        assert_eq!(terms("9f86d081884c 1234567", true), "9f86d081884c 1234567");
    }
}
