//! Opening a file: deciding how to read it, and making a view where it needs one.

use std::io::{self, BufRead, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::body::{Body, Bytes};
use super::clean::{self, Cleaning};
use super::formats::{self, Fidelity, Format, Render, Sample};
use super::outline::Syntax;
use super::preview::{self, Archive, Preview};
use super::sniff::{Compression, HEAD, Layout};
use super::stated_date::StatedDate;
use super::view::{Output, View, ViewCache};
use super::{Document, Kind, classify};
use crate::base::config::{Config, Homes};
use crate::base::deadline::Deadline;
use crate::base::disk::{self, FileState};
use crate::base::error::{Error, Result};
use crate::base::mask::Masks;
use crate::base::rendering::Rendering;
use crate::material::tree::{self, File, Holds};

/// The most that a compressed file may expand to.
const LARGEST_EXPANSION: u64 = 4_000_000_000;

/// Opens documents.
#[derive(Debug, Clone)]
pub struct Reader {
    /// Where views are kept.
    views: PathBuf,
    pub masks: Masks,
    masks_fingerprint: String,
    pub archive: Archive,
}

/// An open file with its first bytes, after any decompression.
struct Source {
    bytes: Bytes,
    state: FileState,
    opened: i64,
    compression: Option<Compression>,
    head: Vec<u8>,
    layout: Layout,
    /// `None` for the rules of a later release.
    stored_rendering: Option<Rendering>,
}

impl Reader {
    pub fn new(homes: &Homes, config: &Config) -> Result<Self> {
        let masks = Masks::new(config)?;
        let views = homes.versioned_cache().join("views");
        Ok(Self { views, masks, masks_fingerprint: masks.fingerprint(), archive: Archive::new(config) })
    }

    /// The document in a file; `None` if the file is binary.
    pub fn open(&self, file: &File, deadline: &Deadline) -> Result<Option<Document>> {
        self.read(file, false, deadline).map_err(|error| Error::reading(&file.path, &error))
    }

    /// The file's own lines, with no rendering.
    pub fn open_raw(&self, file: &File, deadline: &Deadline) -> Result<Option<Document>> {
        self.read(file, true, deadline).map_err(|error| Error::reading(&file.path, &error))
    }

    /// What a file's first bytes say of it; `None` if it is binary.
    pub fn preview(&self, file: &File) -> Result<Option<Preview>> {
        let preview = |source: Source| {
            let (kind, format) = source.classify(file)?;
            let title = preview::title(kind, &self.masks.apply(&source.opening()));
            Ok(Preview {
                kind,
                fidelity: format.map_or(Fidelity::Lossless, |format| format.fidelity),
                title: crate::base::text::shorten(&title, 80).replace(" · ", " - "),
                is_archived: self.is_archived(file, &source),
                is_read_in_place: format.is_none() && source.compression.is_none(),
            })
        };
        Source::open(file)
            .and_then(|source| source.map(preview).transpose())
            .map_err(|error| Error::reading(&file.path, &error))
    }

    fn is_archived(&self, file: &File, source: &Source) -> bool {
        let may_declare = file.mount.rules.has_archive && source.head.iter().take(4).any(|byte| *byte == b'-');
        self.archive.holds(file) || (may_declare && self.archive.is_declared(&source.opening()))
    }

    /// Removes the views of files that are gone.
    pub fn sweep(&self) {
        ViewCache::sweep(&self.views);
    }

    /// Removes the views of these files, and those made under other rules for masking.
    pub fn drop_views(&self, sources: &[PathBuf]) -> io::Result<()> {
        ViewCache::drop_all(&self.views, sources, &self.masks_fingerprint)
    }

    fn read(&self, file: &File, raw: bool, deadline: &Deadline) -> io::Result<Option<Document>> {
        let Some(source) = Source::open(file)? else { return Ok(None) };
        let (kind, format) = source.classify(file)?;
        let format = if raw { None } else { format };
        let Layout { encoding, mark, returns_only } = source.layout;
        let name = format.map_or("", |format| format.name);
        let rules = format!("{name} {kind} {:?} {}", source.rendering(), self.masks_fingerprint);
        let decoding_key = xxh3_64(format!("{} {mark} {returns_only} {rules}", encoding.name()).as_bytes());

        let in_place = source.compression.is_none() && source.layout.is_seekable();
        let mut document = if in_place && format.is_none() {
            let cleaning = Some(Cleaning { encoding, masks: self.masks });
            let body =
                Body { range: mark as u64..source.state.size.max(mark as u64), bytes: source.bytes.clone(), cleaning };
            Document::new(kind, body, source.state)
        } else {
            let cache = ViewCache::new(&self.views, &file.real, format.is_some(), &self.masks_fingerprint);
            let view = self.view(&source, format, &cache, decoding_key, deadline)?;
            view.into_document(kind, source.state)
        };
        if source.stored_rendering.is_none() {
            document.notes.push("a later lazyctx stored this, and may number its lines differently".into());
        }
        let opening = source.opening();
        let syntax = Syntax::of(kind, &plain_name(file), &opening);
        let mut name = searchable_name(file);
        if kind == Kind::Html {
            name = format!("{name} {}", preview::title(kind, &self.masks.apply(&opening)));
        }
        let is_archived = self.is_archived(file, &source);
        let stated = StatedDate::of(file, kind, syntax, &opening);
        Ok(Some(Document { syntax, name, decoding_key, stated, is_archived, about: file.describe(), ..document }))
    }

    /// The view as it is kept if that is current, extended if the source only grew, or else new.
    fn view(
        &self,
        source: &Source,
        format: Option<&Format>,
        cache: &ViewCache,
        decoding_key: u64,
        deadline: &Deadline,
    ) -> io::Result<View> {
        let can_grow = source.compression.is_none()
            && source.layout.is_seekable()
            && matches!(format, Some(Format { render: Render::Records(_), .. }));
        let mut output = Output::new(cache, source.rendering(), self.masks, deadline);
        match cache.load(decoding_key, &source.bytes, source.state) {
            Some(view) if view.is_current(source.state) => return Ok(view),
            Some(view) if can_grow => output.resume(view),
            _ => {}
        }
        output.can_resume = can_grow;
        let is_settled = source.state.was_settled(source.opened);
        let rendered = match format.map(|format| &format.render) {
            Some(Render::Records(record)) if can_grow => {
                let from = output.consumed().max(source.layout.mark as u64);
                let mut input = io::BufReader::with_capacity(HEAD, source.bytes.stream(from..source.state.size));
                formats::records(&mut input, from, source.layout.encoding, *record, &mut output)
            }
            Some(Render::Records(record)) => {
                formats::records(&mut source.text()?, 0, encoding_rs::UTF_8, *record, &mut output)
            }
            Some(Render::Whole(render)) => render(&mut source.text()?, &mut output),
            None => output.copy(&mut source.text()?),
        };
        let mut is_complete = true;
        match rendered {
            Ok(()) => {}
            Err(error) if error.kind() == io::ErrorKind::TimedOut && can_grow => is_complete = false,
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::UnexpectedEof | io::ErrorKind::InvalidInput | io::ErrorKind::InvalidData
                ) =>
            {
                output.note(format!("the file is cut short or damaged ({error}); this is what could be read, and raw: true shows the file itself"));
            }
            Err(error) => return Err(error),
        }
        let view = output.finish(&source.bytes, source.state, decoding_key, is_settled && is_complete)?;
        if !is_complete {
            return Err(io::ErrorKind::Interrupted.into());
        }
        Ok(view)
    }
}

impl Source {
    fn open(file: &File) -> io::Result<Option<Self>> {
        let opened = disk::now();
        let (handle, state) = file.open()?;
        let mut bytes = Bytes::File(Arc::new(handle));
        let mut head = bytes.read(0..state.size.min(HEAD as u64))?;
        // A small file is now in hand, and its handle can go: a call may look at thousands.
        if state.size <= HEAD as u64 {
            bytes = Bytes::Memory(head.as_slice().into());
        }
        let stored_rendering = file.mount.owner.rendering(&file.real);
        // Whatever a recorded command printed is its output, and must read the same as it grows.
        if file.mount.rules.holds == Holds::Recordings {
            let layout = Layout { encoding: encoding_rs::UTF_8, mark: 0, returns_only: false };
            return Ok(Some(Self { bytes, state, opened, compression: None, head, layout, stored_rendering }));
        }
        let compression = Compression::of(&head);
        if let Some(compression) = compression {
            head.clear();
            let read = compression.expand(bytes.stream(0..state.size))?.take(HEAD as u64).read_to_end(&mut head);
            if head.is_empty() {
                read?;
            }
        }
        let layout = Layout::of(&head, tree::is_log_name(&file.name()));
        Ok(layout.map(|layout| Self { bytes, state, opened, compression, head, layout, stored_rendering }))
    }

    fn rendering(&self) -> Rendering {
        self.stored_rendering.unwrap_or(Rendering::LATEST)
    }

    /// The first few lines, decoded.
    fn opening(&self) -> std::borrow::Cow<'_, str> {
        clean::decode(&self.head[self.layout.mark..self.head.len().min(HEAD / 8)], self.layout.encoding)
    }

    /// The whole content as UTF-8.
    fn text(&self) -> io::Result<Box<dyn BufRead>> {
        let stream = self.bytes.stream(0..self.state.size);
        Ok(match self.compression {
            Some(compression) => {
                self.layout.decode(Expansion { input: compression.expand(stream)?, left: LARGEST_EXPANSION })
            }
            None => self.layout.decode(stream),
        })
    }

    fn classify(&self, file: &File) -> io::Result<(Kind, Option<&'static Format>)> {
        match file.mount.rules.holds {
            Holds::Manuals => return Ok((Kind::Manual, Some(&formats::manuals::FORMAT))),
            Holds::Recordings if file.path.ends_with(".tty") => {
                return Ok((Kind::Terminal, Some(&formats::script::FORMAT)));
            }
            Holds::Recordings => return Ok((Kind::Terminal, None)),
            Holds::Anything | Holds::Histories => {}
        }
        let head = &self.head[self.layout.mark..self.head.len().min(HEAD / 2)];
        let mut text = clean::decode(head, self.layout.encoding);
        if self.layout.returns_only {
            text = text.replace('\r', "\n").into();
        }
        let name = plain_name(file);
        let sample = Sample::new(&name, &text, || self.text())?;
        let format = formats::recognise(&sample, self.rendering());
        Ok((format.map_or_else(|| classify::kind_of(&sample), |format| format.kind), format))
    }
}

/// A file's name in lower case, without `.gz` or `.zst`.
fn plain_name(file: &File) -> String {
    file.name().to_lowercase().trim_end_matches(".gz").trim_end_matches(".zst").to_owned()
}

/// A file's name without its extension. A README is about its folder, and takes that name too.
fn searchable_name(file: &File) -> String {
    let name = file.name();
    let stem = name.rsplit_once('.').map_or(&*name, |(stem, _)| stem);
    match file.key().rsplit('/').nth(1) {
        Some(folder) if ["readme", "index"].contains(&stem.to_lowercase().as_str()) => format!("{folder} {stem}"),
        _ => stem.to_owned(),
    }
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
            let cause = format!("expands to more than {}", crate::base::text::size(LARGEST_EXPANSION));
            io::Error::new(io::ErrorKind::FileTooLarge, cause)
        })?;
        Ok(count)
    }
}

/// The first `length` bytes of a file's content, expanded if need be. Nothing is masked.
pub fn head_of(path: &Path, length: u64) -> io::Result<String> {
    let bytes = Bytes::File(Arc::new(disk::open_regular(path)?.0));
    let mut head = Vec::new();
    match Compression::of(&bytes.read(0..4)?) {
        Some(compression) => compression.expand(bytes.stream(0..u64::MAX))?.take(length).read_to_end(&mut head)?,
        None => bytes.stream(0..length).read_to_end(&mut head)?,
    };
    Ok(String::from_utf8_lossy(&head).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expansion_stops_at_its_limit() {
        let read = |left| io::copy(&mut Expansion { input: &[b'x'; 100][..], left }, &mut io::sink());
        assert_eq!(read(100).unwrap(), 100);
        let error = Error::reading("a.gz", &read(99).unwrap_err());
        assert!(error.to_string().starts_with("error(limit): a.gz expands to more than 4.0 GB"));
    }
}
