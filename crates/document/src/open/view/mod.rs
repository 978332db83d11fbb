//! Views: a document's text and structure, written out because the file cannot be read in place.
//!
//! A view is cleaned and masked before it reaches the disk. Small ones stay in memory. Rendering
//! is deterministic and only ever appends, so processes that extend one view at the same time
//! write the same bytes at the same offsets, and need no lock.

mod cache;
mod elements;
mod failure;
mod memory;
mod output;
mod sink;
mod source_map;
mod turn;

use std::io::{self, ErrorKind};

use lazyctx_files::{File, FileState};
use lazyctx_reply::text;
use serde::{Deserialize, Serialize};

pub(super) use self::cache::ViewCache;
use self::failure::CachedFailure;
pub use self::memory::RecentCall;
pub use self::output::Output;
pub(crate) use self::source_map::SourceMap;
use self::turn::Turn;
use super::{Content, Renderer, Source};
use crate::structure::{List, Structure};
use crate::text::colour::RedLines;
use crate::text::{Body, Bytes, Revision, Text};
use crate::{Kind, Origin};

/// A view has four files, each named by its extension here. Arrays of them keep this order.
const FILES: [&str; 4] = ["text", "map", "records", "rows"];
const TEXT: usize = 0;
const MAP: usize = 1;
const RECORDS: usize = 2;
const ROWS: usize = 3;

pub(super) struct View {
    metadata: ViewMetadata,
    files: [Bytes; 4],
}

/// What is cached about a view beside its files.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct ViewMetadata {
    /// Names its files.
    generation: u64,
    decoding_key: u64,
    source: FileState,
    /// The view is complete, and any later change to the source shows in its state.
    is_final: bool,
    can_grow: bool,
    /// The bytes and lines of the source that are rendered, and a fingerprint of those bytes.
    consumed: u64,
    consumed_lines: u64,
    source_fingerprint: u64,
    /// Those of its files. Another process may have written more to them since.
    lengths: [u64; 4],
    /// Of their ends, which every use checks, and of all of each, which only [`ViewCache::drop_damaged`] does.
    content_fingerprint: u64,
    checksums: [u32; 4],
    line_count: u64,
    structure: Structure,
    /// Where it is not that of its format.
    kind: Option<Kind>,
    /// The document's own date, as the file writes it.
    date: String,
    red_lines: RedLines,
    skipped_records: u64,
    has_torn_end: bool,
    notes: Vec<String>,
    /// Why the file has no text to show.
    refusal: Option<String>,
}

/// The cached view if that is current, extended if the source only grew, or else a new one.
/// With no renderer, the text is only expanded and decoded.
pub(super) fn load_or_render(
    file: &File,
    source: &Source,
    renderer: Option<&dyn Renderer>,
    revision: Revision,
    mut output: Output,
) -> io::Result<View> {
    let Revision { state, opened, decoding_key, .. } = revision;
    output.can_resume = source.is_seekable() && renderer.is_some_and(Renderer::can_resume);
    let load = |output: &Output| output.cache.load(decoding_key, &source.bytes, state);
    let cached = match load(&output) {
        Some(view) if view.is_current(state) => return Ok(view),
        cached => cached,
    };
    if output.deadline.is_cancelled() {
        return Err(ErrorKind::Interrupted.into());
    }
    // A small text is rendered in less time than a wait is worth, and is not cached.
    let is_shared = source.binary_format.is_some() || state.size > output::WORTH_CACHING;
    let turn = is_shared.then(|| Turn::take(&output.cache.folder.path, &output.time_for_whole())).transpose()?;
    match if turn.as_ref().is_some_and(|turn| turn.has_waited) { load(&output) } else { cached } {
        Some(view) if view.is_current(state) => return Ok(view),
        Some(view) if output.can_resume => output.resume(view),
        _ => {}
    }
    if let Some(failure) = CachedFailure::expected(&output.cache, state, &output.deadline) {
        return Err(failure.into());
    }
    let _span = tracing::debug_span!("render", format = renderer.map(Renderer::name)).entered();
    let rendered = match renderer {
        Some(renderer) => renderer.render(file, source, &mut output),
        None => output.copy(&mut source.text()?),
    };
    if let Err(error) = rendered {
        match error.kind() {
            ErrorKind::TimedOut if output.can_resume => {
                // What is done so far is cached, and the next call carries on from it.
                output.finish(&source.bytes, revision, false)?;
                return Err(ErrorKind::Interrupted.into());
            }
            ErrorKind::TimedOut if !output.deadline.is_cancelled() => {
                return Err(CachedFailure::TooSlow(output.began.elapsed()).save(&output.cache, state));
            }
            ErrorKind::FileTooLarge if source.compression.is_some() => {
                return Err(CachedFailure::TooLarge(error.to_string()).save(&output.cache, state));
            }
            ErrorKind::UnexpectedEof | ErrorKind::InvalidInput | ErrorKind::InvalidData => output.note(format!(
                "the file is cut short or damaged ({error}); this is what could be read, and raw: true shows the file itself"
            )),
            _ => return Err(error),
        }
    }
    output.finish(&source.bytes, revision, state.was_settled(opened))
}

impl View {
    fn is_current(&self, source: FileState) -> bool {
        self.metadata.is_final && self.metadata.source == source
    }

    /// Tells whether the cache's files are still as they were written.
    fn content_fingerprint(&self) -> io::Result<u64> {
        let mut fingerprint = 0u64;
        for (bytes, length) in self.files.iter().zip(self.metadata.lengths) {
            fingerprint = fingerprint.rotate_left(2) ^ bytes.fingerprint(length)?;
        }
        Ok(fingerprint)
    }

    pub(super) fn into_content(self, revision: Revision, cache: ViewCache) -> io::Result<Content> {
        let Self { metadata, files: [text, map, records, rows] } = self;
        if let Some(refusal) = metadata.refusal {
            return Err(io::Error::new(ErrorKind::Unsupported, refusal));
        }
        let ViewMetadata { lengths, mut structure, mut notes, date, kind, .. } = metadata;
        let skipped = metadata.skipped_records + u64::from(metadata.has_torn_end);
        if skipped > 0 {
            let records = text::plural(skipped, "unknown or unfinished record");
            notes.push(format!("left out {records}; raw: true shows the file itself"));
        }
        let body = Body { bytes: text, range: 0..lengths[TEXT], cleaning: None };
        let text = Text::new(body, Revision { grows: metadata.can_grow, ..revision }, Some(cache.folder));
        structure.records = List::new(records, lengths[RECORDS]);
        structure.rows = List::new(rows, lengths[ROWS]);
        let origin = Origin { notes, source_map: SourceMap::new(map, lengths[MAP]), ..Origin::default() };
        Ok(Content { text: text.of_view(metadata.line_count, metadata.red_lines), structure, origin, date, kind })
    }
}
