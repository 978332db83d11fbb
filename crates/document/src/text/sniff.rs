//! What the first bytes of a file say about how to read it.

use std::io::{self, BufRead, BufReader, Read};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};

/// How much of a file is looked at.
pub const HEAD: usize = 64 * 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Compression {
    Gzip,
    Zstd,
    Xz,
    Bzip2,
}

impl Compression {
    pub fn of(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, 8, ..] => Some(Self::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31, 0x41, 0x59, 0x26, 0x53, 0x59, ..] => Some(Self::Bzip2),
            _ => None,
        }
    }

    pub fn expand<'a>(self, input: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
        Ok(match self {
            Self::Gzip => Box::new(flate2::read::MultiGzDecoder::new(input)),
            Self::Zstd => Box::new(zstd::Decoder::new(input)?),
            Self::Xz => Box::new(lzma_rust2::XzReader::new(BufReader::new(input), true)),
            Self::Bzip2 => Box::new(bzip2::read::MultiBzDecoder::new(input)),
        })
    }
}

/// How text is written in bytes.
#[derive(Debug, Clone, Copy)]
pub struct TextEncoding {
    pub encoding: &'static Encoding,
    /// The length of the byte-order mark.
    pub bom_length: usize,
    /// Lines end in CR alone.
    pub returns_only: bool,
}

impl TextEncoding {
    pub const UTF_8: Self = Self { encoding: UTF_8, bom_length: 0, returns_only: false };

    /// `None` for a binary file, which is one with a NUL near its start. Only a log may have those: rotation leaves them.
    pub fn of(head: &[u8], is_log: bool) -> Option<Self> {
        let (encoding, bom_length) = Encoding::for_bom(head).unwrap_or_else(|| (detect(head), 0));
        let text = encoding.decode(head).0;
        // Some programs for Windows end a text with one.
        if !is_log
            && lazyctx_reply::text::head(
                text.strip_suffix('\0').filter(|text| text.ends_with('\n')).unwrap_or(&text),
                8 << 10,
            )
            .contains('\0')
        {
            return None;
        }
        Some(Self { encoding, bom_length, returns_only: !text.contains('\n') && text.contains('\r') })
    }

    /// Any bytes are valid in an encoding of one byte a character, so a wrong guess at one would leave no other trace.
    pub fn doubt(&self) -> Option<String> {
        let name = self.encoding.is_single_byte().then(|| self.encoding.name())?;
        Some(format!("it is not valid UTF-8, and is read as {name}; if that garbles it, save it again as UTF-8"))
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
        for byte in buffer[..count].iter_mut().filter(|byte| **byte == b'\r') {
            *byte = b'\n';
        }
        Ok(count)
    }
}

fn detect(head: &[u8]) -> &'static Encoding {
    // The detector says the same of valid UTF-8, but takes milliseconds over it.
    if std::str::from_utf8(head).map_or_else(|error| error.error_len().is_none(), |_| true) {
        return UTF_8;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(head, false);
    detector.guess(None, Utf8Detection::Allow)
}
