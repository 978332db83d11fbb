//! A file's bytes, with what their start says about how to read them.

use std::borrow::Cow;
use std::io::{self, BufRead, Read};
use std::path::Path;
use std::sync::Arc;

use encoding_rs::Encoding;
use lazyctx_files::tree::Holds;
use lazyctx_files::{File, FileState, disk, tree};

use super::{Class, Classifier, Renderer};
use crate::text::sniff::{Compression, HEAD, TextEncoding};
use crate::text::{Bytes, clean};

/// The most that a compressed file may expand to.
const LARGEST_EXPANSION: u64 = 4_000_000_000;

/// How far a line end is looked for in a file that starts with only carriage returns.
const LONGEST_PROGRESS: u64 = 64 << 20;

/// An open file with its first bytes, after any decompression.
pub struct Source {
    pub(super) bytes: Bytes,
    pub(super) state: FileState,
    pub(super) opened: i64,
    pub(super) compression: Option<Compression>,
    /// A file in a container that is longer than its head, which is all that `bytes` has then.
    packed: Option<File>,
    pub(super) head: Vec<u8>,
    pub(super) encoding: TextEncoding,
    /// That of a file whose bytes are no text, such as a PDF.
    pub(super) binary_format: Option<&'static dyn Renderer>,
}

impl Source {
    /// `None` if it is binary, and of no known format.
    pub(super) fn open(file: &File, classifier: &Classifier) -> io::Result<Option<Self>> {
        let opened = disk::now();
        let (bytes, state, head) = if file.is_packed() {
            let mut head = Vec::new();
            file.stream()?.take(HEAD as u64).read_to_end(&mut head)?;
            (None, file.state, head)
        } else {
            let (handle, state) = file.open()?;
            let bytes = Bytes::File(Arc::new(handle));
            let head = bytes.read(0..state.size.min(HEAD as u64))?;
            (Some(bytes), state, head)
        };
        // A small file is now in hand, and its handle can go: a call may look at thousands.
        let is_long = state.size > HEAD as u64;
        let bytes = bytes.filter(|_| is_long).unwrap_or_else(|| Bytes::Memory(head.as_slice().into()));
        let packed = (is_long && file.is_packed()).then(|| file.clone());
        let mut source = Self {
            bytes,
            state,
            opened,
            compression: None,
            packed,
            head,
            encoding: TextEncoding::UTF_8,
            binary_format: None,
        };
        // Whatever a recorded command printed is its output, and must read the same as it grows.
        if file.mount.rules.holds == Holds::Recordings {
            return Ok(Some(source));
        }
        source.binary_format = (classifier.of_bytes)(file, &source.head);
        if source.binary_format.is_some() {
            source.head.clear();
            return Ok(Some(source));
        }
        source.compression = Compression::of(&source.head);
        if source.compression.is_some() {
            source.head = source.expanded_head()?;
        }
        let Some(encoding) = TextEncoding::of(&source.head, tree::is_log_name(&file.name())) else { return Ok(None) };
        source.encoding = encoding;
        // A progress bar may be all that comes before the first line ends.
        if encoding.returns_only && source.head.len() == HEAD && source.has_later_newline() {
            source.encoding.returns_only = false;
        }
        // A table has no progress bars, and a cell of one whose rows end in CR may have a line feed.
        let name = file.name().to_ascii_lowercase();
        if [".csv", ".tsv", ".tab"].iter().any(|ending| tree::without_compression(&name).ends_with(ending)) {
            let opening = source.opening().replace("\r\n", "\n");
            source.encoding.returns_only |= opening.matches('\r').count() > opening.matches('\n').count();
        }
        Ok(Some(source))
    }

    /// A file that is damaged further on still has a start. Its view will say what is missing.
    fn expanded_head(&self) -> io::Result<Vec<u8>> {
        let mut head = Vec::new();
        match self.expanded()?.take(HEAD as u64).read_to_end(&mut head) {
            Err(error) if head.is_empty() => Err(error),
            _ => Ok(head),
        }
    }

    fn has_later_newline(&self) -> bool {
        let Ok(content) = self.expanded() else { return false };
        let mut rest = io::BufReader::new(content.take(LONGEST_PROGRESS));
        rest.skip_until(b'\n').is_ok() && rest.fill_buf().is_ok_and(|after| !after.is_empty())
    }

    pub(super) fn classify(&self, file: &File, classifier: &Classifier) -> io::Result<Class> {
        match self.binary_format {
            Some(renderer) => Ok(Class::of(renderer)),
            None => (classifier.of_text)(file, self),
        }
    }

    /// Whether its lines can be found in the file itself, from any offset.
    pub(super) fn is_seekable(&self) -> bool {
        !self.is_compressed() && self.encoding.is_seekable()
    }

    pub(super) fn is_compressed(&self) -> bool {
        self.compression.is_some() || self.packed.is_some()
    }

    /// The first few lines, decoded.
    pub(super) fn opening(&self) -> Cow<'_, str> {
        self.decode_head(HEAD / 8)
    }

    /// Enough of its start to recognise it by, decoded and with `\n` line ends.
    pub fn sample(&self) -> Cow<'_, str> {
        let text = self.decode_head(HEAD / 2);
        if self.encoding.returns_only { text.replace('\r', "\n").into() } else { text }
    }

    fn decode_head(&self, length: usize) -> Cow<'_, str> {
        clean::decode(&self.head[self.encoding.bom_length..self.head.len().min(length)], self.encoding.encoding)
    }

    /// The whole content as UTF-8.
    pub fn text(&self) -> io::Result<Box<dyn BufRead>> {
        Ok(self.encoding.decode(self.expanded()?))
    }

    /// The whole content with `\n` line ends, decoded only if it has a byte-order mark.
    pub fn undecoded(&self) -> io::Result<Box<dyn BufRead>> {
        let passed_through = TextEncoding { encoding: encoding_rs::UTF_8, ..self.encoding };
        Ok(passed_through.decode(self.expanded()?))
    }

    /// The whole content, as it is encoded.
    fn expanded(&self) -> io::Result<Box<dyn Read>> {
        let stream = match &self.packed {
            Some(file) => file.stream()?,
            None => Box::new(self.bytes.stream(0..self.state.size)),
        };
        Ok(match self.compression {
            Some(compression) => Box::new(Expansion { input: compression.expand(stream)?, left: LARGEST_EXPANSION }),
            None => stream,
        })
    }

    /// For a view that is being extended: the file's own bytes from `offset` on, where those really start, and their encoding.
    pub fn resume_at(&self, offset: u64) -> (impl BufRead + use<>, u64, &'static Encoding) {
        let offset = offset.max(self.encoding.bom_length as u64);
        (io::BufReader::with_capacity(HEAD, self.bytes.stream(offset..self.state.size)), offset, self.encoding.encoding)
    }
}

/// A file's name in lower case, without an ending such as `.gz`.
pub fn plain_name(file: &File) -> String {
    tree::without_compression(&file.name().to_lowercase()).to_owned()
}

/// Decompressed bytes, up to the limit.
struct Expansion<R> {
    input: R,
    left: u64,
}

impl<R: Read> Read for Expansion<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer).map_err(|error| match error.kind() {
            io::ErrorKind::Other => io::Error::new(io::ErrorKind::InvalidData, error),
            _ => error,
        })?;
        self.left = self.left.checked_sub(count as u64).ok_or_else(|| {
            let cause = format!("expands to more than {}", lazyctx_reply::text::size(LARGEST_EXPANSION));
            io::Error::new(io::ErrorKind::FileTooLarge, cause)
        })?;
        Ok(count)
    }
}

/// The first `length` bytes of a file's content, expanded if need be. Nothing is masked.
pub fn head_of(path: &Path, length: u64) -> io::Result<String> {
    let bytes = Bytes::File(Arc::new(disk::open_regular(path)?.0));
    let mut head = Vec::new();
    match Compression::of(&bytes.read(0..10)?) {
        Some(compression) => compression.expand(bytes.stream(0..u64::MAX))?.take(length).read_to_end(&mut head)?,
        None => bytes.stream(0..length).read_to_end(&mut head)?,
    };
    Ok(String::from_utf8_lossy(&head).into_owned())
}

#[cfg(test)]
mod tests {
    use lazyctx_reply::Error;

    use super::*;

    #[test]
    fn expansion_stops_at_its_limit() {
        let read = |left| io::copy(&mut Expansion { input: &[b'x'; 100][..], left }, &mut io::sink());
        assert_eq!(read(100).unwrap(), 100);
        let error = Error::reading("a.gz", &read(99).unwrap_err());
        assert!(error.to_string().starts_with("error(limit): a.gz expands to more than 4.0 GB"));
    }
}
