//! What the first bytes of a file say about how to read it.

use std::io::{self, BufRead, BufReader, Read};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, GBK, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

/// How much of a file is looked at.
pub const HEAD: usize = 64 * 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Compression {
    Gzip,
    Zstd,
}

impl Compression {
    pub fn of(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, 8, ..] => Some(Self::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            _ => None,
        }
    }

    pub fn expand<'a>(self, input: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
        Ok(match self {
            Self::Gzip => Box::new(flate2::read::MultiGzDecoder::new(input)),
            Self::Zstd => Box::new(zstd::Decoder::new(input)?),
        })
    }
}

/// How text is laid out in bytes.
#[derive(Debug, Clone, Copy)]
pub struct Layout {
    pub encoding: &'static Encoding,
    /// The length of the byte-order mark.
    pub mark: usize,
    /// Lines end in CR alone.
    pub returns_only: bool,
}

impl Layout {
    /// `None` for a binary file. A log may start with a hole of NULs, left by rotation.
    pub fn of(head: &[u8], is_log: bool) -> Option<Self> {
        let (encoding, mark) = match Encoding::for_bom(head).or_else(|| Some((unmarked_utf16(head)?, 0))) {
            Some(found) => found,
            None if is_binary(head, is_log) => return None,
            None => (legacy_encoding(head).unwrap_or(UTF_8), 0),
        };
        let text = if encoding.is_ascii_compatible() { None } else { Some(encoding.decode(head).0) };
        let bytes = text.as_ref().map_or(head, |text| text.as_bytes());
        if text.is_some() && is_binary(bytes, false) {
            return None;
        }
        let returns_only = memchr::memchr(b'\n', bytes).is_none() && memchr::memchr(b'\r', bytes).is_some();
        Some(Self { encoding, mark, returns_only })
    }

    /// Whether lines can be found in the file itself, by looking for the byte `\n`.
    pub fn is_seekable(&self) -> bool {
        self.encoding.is_ascii_compatible() && !self.returns_only
    }

    /// The input as UTF-8 with `\n` line ends. Stray bytes in UTF-8 are left for the cleaner.
    pub fn decode<'a>(&self, input: impl Read + 'a) -> Box<dyn BufRead + 'a> {
        let decoded = encoding_rs_io::DecodeReaderBytesBuilder::new()
            .encoding(Some(self.encoding).filter(|encoding| *encoding != UTF_8))
            .utf8_passthru(true)
            .strip_bom(true)
            .build(input);
        if self.returns_only {
            Box::new(BufReader::with_capacity(HEAD, ReturnsAsNewlines(decoded)))
        } else {
            Box::new(BufReader::with_capacity(HEAD, decoded))
        }
    }
}

struct ReturnsAsNewlines<R>(R);

impl<R: Read> Read for ReturnsAsNewlines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        buffer[..count].iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        Ok(count)
    }
}

/// UTF-16 without a mark has NULs, and in one byte order reads as lines of text.
fn unmarked_utf16(head: &[u8]) -> Option<&'static Encoding> {
    let pairs = head.as_chunks::<2>().0;
    let pairs = &pairs[..pairs.len().min(2048)];
    memchr::memchr(0, pairs.as_flattened())?;
    let reads_well = |(encoding, unit): &(&'static Encoding, fn([u8; 2]) -> u16)| {
        let units = || pairs.iter().map(|pair| unit(*pair));
        let ascii = units().filter(|unit| matches!(unit, 0x0a | 0x20..=0x7e)).count();
        let is_odd = |unit: &u16| matches!(unit, 0..=8 | 0xe000..=0xf8ff | 0xfff0..);
        let has_lines = units().filter(|unit| *unit == 0x0a).count() >= 2 || ascii * 2 >= pairs.len();
        ascii >= 2
            && has_lines
            && !units().any(|unit| is_odd(&unit))
            && encoding.decode(pairs.as_flattened()).0.matches('\u{fffd}').count() <= 1
    };
    [(UTF_16LE, u16::from_le_bytes as fn(_) -> _), (UTF_16BE, u16::from_be_bytes)]
        .into_iter()
        .find(reads_well)
        .map(|(encoding, _)| encoding)
}

fn is_binary(head: &[u8], is_log: bool) -> bool {
    let head = &head[..head.len().min(8192)];
    let is_odd = |byte: u8| matches!(byte, 1..=6 | 0x10..=0x19 | 0x1c..=0x1f);
    let odd = head.iter().filter(|byte| is_odd(**byte)).count();
    if memchr::memchr(0, head).is_none() {
        return head.starts_with(b"%PDF-") || (odd * 16 > head.len() && std::str::from_utf8(head).is_err());
    }
    let holes = head.chunk_by(|a, b| (*a == 0) == (*b == 0)).filter(|run| run[0] == 0).count();
    let filled = head.iter().filter(|byte| **byte != 0).count();
    // Text with a stray NUL or a hole is still text.
    let allowed = if is_log { 1 + filled / 50 } else { filled.min(40) / 40 + filled / 500 };
    holes + odd > allowed
}

/// The encoding of text that is not UTF-8. `None` if it is, apart from some damage.
pub fn legacy_encoding(bytes: &[u8]) -> Option<&'static Encoding> {
    let valid = Encoding::utf8_valid_up_to(bytes);
    // A sample may end in the middle of a character.
    if std::str::from_utf8(&bytes[valid..]).err().is_none_or(|error| error.error_len().is_none()) {
        return None;
    }
    let (mut good, mut bad) = (0, 0);
    for chunk in bytes.utf8_chunks() {
        good += chunk.valid().chars().filter(|c| !c.is_ascii()).count();
        bad += usize::from(!chunk.invalid().is_empty());
    }
    if good >= bad {
        return None;
    }
    let lines = bytes.split_inclusive(|byte| *byte == b'\n').filter(|line| std::str::from_utf8(line).is_err());
    let foreign: Vec<u8> = lines.flatten().copied().collect();
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&foreign, false);
    let guess = detector.guess(None, Utf8Detection::Deny);
    let runs: Vec<&[u8]> = foreign.split(u8::is_ascii).filter(|run| !run.is_empty()).collect();
    let high = runs.iter().map(|run| run.len()).sum::<usize>();
    if !guess.is_single_byte() && high >= 4 {
        // A few characters fit every East Asian encoding. If they are common Chinese ones, say so.
        let is_common =
            |run: &&[u8]| run.chunks(2).all(|pair| matches!(pair, [0xa1..=0xa3 | 0xb0..=0xd7, 0xa1..=0xfe]));
        return Some(if high <= 16 && runs.iter().all(is_common) { GBK } else { guess });
    }
    // A few odd bytes say little: Western text is the likeliest, and 0xFE and 0xFF are rarely text.
    match bad {
        _ if runs.iter().any(|run| run.len() >= 4 && run.iter().all(|byte| (0xc0..0xfe).contains(byte))) => Some(guess),
        ..16 if foreign.iter().any(|byte| *byte >= 0xfe) => None,
        ..16 => Some(WINDOWS_1252),
        _ if runs.iter().all(|run| run.iter().all(|byte| *byte < 0xc0)) => Some(WINDOWS_1252),
        _ => Some(guess),
    }
}
