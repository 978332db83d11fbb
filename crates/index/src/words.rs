//! The word index: passages and their terms, in tantivy. Nothing outside this file and `unmapped.rs` knows tantivy.
//!
//! tantivy's commit also carries the list of our own files, so all are published in one step.

use std::io;
use std::ops::Range;
use std::path::Path;

use lazyctx_document::analysis::{Analyser, TermId};
use lazyctx_document::text::count_lines;
use lazyctx_files::disk;
use lazyctx_reply::{OrLog, text};
use tantivy::directory::{Directory, MmapDirectory};
use tantivy::fastfield::Column;
use tantivy::indexer::{IndexWriterOptions, LogMergePolicy};
use tantivy::schema::{FAST, Field, INDEXED, IndexRecordOption, Schema, TextFieldIndexing, TextOptions};
use tantivy::{Index, IndexWriter, SegmentReader, TantivyDocument, Term};

use super::unmapped::Unmapped;

/// The size that passages aim for.
pub const PASSAGE: usize = 4096;
/// A term's repeats past this many add almost nothing to ranking, and much to indexing time.
const MAX_REPEATS: u8 = 3;
/// BM25's k1: how soon a term's repeats stop adding to its weight.
const K1: f32 = 1.2;
const WRITER_MEMORY: usize = 48 << 20;
const MAX_MERGED_PASSAGES: usize = 40_000;

const TERMS: Field = Field::from_field_id(0);
const BLOCK: Field = Field::from_field_id(1);
const LINES: Field = Field::from_field_id(2);

/// Some lines of a block, with how much each term of a query counts in them.
pub struct Hit {
    pub block: u64,
    /// Counted from the block's first line.
    pub lines: Range<u32>,
    pub score: f32,
}

/// Cuts whole lines into passages of about the same size, each with its lines counted from 0.
pub fn passages(text: &str) -> impl Iterator<Item = (Range<u32>, &str)> {
    let mut rest = text;
    let mut line = 0;
    std::iter::from_fn(move || {
        let aim = rest.len() / ((rest.len() + PASSAGE / 2) / PASSAGE).max(1);
        let newline = memchr::memchr(b'\n', rest.as_bytes().get(aim.checked_sub(1)?..)?);
        let passage = text::head(rest, newline.map_or(rest.len(), |at| aim + at));
        let lines = line..line + count_lines(passage.as_bytes()) as u32;
        rest = text::rest(rest, passage.len());
        line = lines.end;
        Some((lines, passage))
    })
}

/// BM25's weight for a term that occurs `count` times in a passage of the usual size.
pub fn saturate(count: u32) -> f32 {
    let count = count.min(MAX_REPEATS.into()) as f32;
    count * (K1 + 1.0) / (count + K1)
}

fn directory(folder: &Path) -> tantivy::Result<Box<dyn Directory>> {
    Ok(if cfg!(windows) { Box::new(Unmapped::open(folder)?) } else { Box::new(MmapDirectory::open(folder)?) })
}

/// One commit, for reading. It takes no lock, so it works on a read-only disk and never waits.
pub struct Words {
    index: Index,
    segments: Vec<SegmentReader>,
    pub payload: Option<String>,
}

impl Words {
    pub fn open(folder: &Path) -> io::Result<Self> {
        guarded(|| {
            let index = Index::open(directory(folder)?)?;
            let commit = index.load_metas()?;
            let segments = commit.segments.into_iter().map(|segment| SegmentReader::open(&index.segment(segment)));
            Ok(Self { segments: segments.collect::<Result<_, _>>()?, index, payload: commit.payload })
        })
    }

    /// Bytes that change with every commit.
    pub fn version(folder: &Path) -> Option<Vec<u8>> {
        disk::read_if_present(&folder.join("meta.json")).or_log("reading an index's version")?
    }

    pub fn is_intact(&self) -> bool {
        guarded(|| self.index.validate_checksum()).is_ok_and(|damaged| damaged.is_empty())
    }

    /// How many passages there are, and how many have each term.
    pub fn frequencies(&self, terms: &[&str]) -> io::Result<(u64, Vec<u64>)> {
        guarded(|| {
            let mut counts = vec![0; terms.len()];
            for segment in &self.segments {
                let inverted = segment.inverted_index(TERMS)?;
                for (count, term) in counts.iter_mut().zip(terms) {
                    *count += u64::from(inverted.doc_freq(&Term::from_field_text(TERMS, term))?);
                }
            }
            Ok((self.segments.iter().map(|segment| u64::from(segment.max_doc())).sum(), counts))
        })
    }

    /// Whether `accepts` takes any passage that has a term.
    pub fn has(&self, term: &str, mut accepts: impl FnMut(&Hit) -> bool) -> io::Result<bool> {
        guarded(|| {
            let term = Term::from_field_text(TERMS, term);
            for segment in &self.segments {
                let inverted = segment.inverted_index(TERMS)?;
                let Some(mut postings) = inverted.read_block_postings(&term, IndexRecordOption::Basic)? else {
                    continue;
                };
                let locations = PassageLocations::of(segment)?;
                while !postings.docs().is_empty() {
                    let mut alive = postings.docs().iter().filter(|passage| !segment.is_deleted(**passage));
                    if alive.any(|passage| accepts(&locations.hit(*passage, 0.0))) {
                        return Ok(true);
                    }
                    postings.advance();
                }
            }
            Ok(false)
        })
    }

    /// Offers `take` the passages that have any of the weighted terms. It returns the score
    /// that further passages must beat to be worth offering.
    pub fn search(&self, terms: &[(&str, f32)], mut take: impl FnMut(Hit) -> f32) -> io::Result<()> {
        guarded(|| {
            let mut floor = 0.0;
            for segment in &self.segments {
                let inverted = segment.inverted_index(TERMS)?;
                let mut scores = vec![0f32; segment.max_doc() as usize];
                for (term, weight) in terms {
                    let term = Term::from_field_text(TERMS, term);
                    let Some(mut postings) = inverted.read_block_postings(&term, IndexRecordOption::WithFreqs)? else {
                        continue;
                    };
                    let gains = [0, 1, 2, 3].map(|count| weight * saturate(count));
                    while !postings.docs().is_empty() {
                        for (passage, count) in postings.docs().iter().zip(postings.freqs()) {
                            scores[*passage as usize] += gains[(*count).min(3) as usize];
                        }
                        postings.advance();
                    }
                }
                let locations = PassageLocations::of(segment)?;
                for (passage, score) in (0..).zip(scores) {
                    if score > floor && !segment.is_deleted(passage) {
                        floor = take(locations.hit(passage, score));
                    }
                }
            }
            Ok(())
        })
    }
}

/// Where a segment's passages are.
struct PassageLocations {
    blocks: Column<u64>,
    lines: Column<u64>,
}

impl PassageLocations {
    fn of(segment: &SegmentReader) -> tantivy::Result<Self> {
        Ok(Self { blocks: segment.fast_fields().u64("block")?, lines: segment.fast_fields().u64("lines")? })
    }

    fn hit(&self, passage: u32, score: f32) -> Hit {
        let lines = self.lines.first(passage).unwrap_or(0);
        Hit { block: self.blocks.first(passage).unwrap_or(0), lines: (lines >> 32) as u32..lines as u32, score }
    }
}

/// Adds to the word index. It must be opened after the write lock is won, or it would work from
/// a stale list of files and leak some.
pub struct WordWriter(IndexWriter);

impl WordWriter {
    pub fn open(folder: &Path) -> io::Result<Self> {
        guarded(|| {
            let indexing = TextFieldIndexing::default()
                .set_tokenizer("whitespace")
                .set_fieldnorms(false)
                .set_index_option(IndexRecordOption::WithFreqs);
            let mut schema = Schema::builder();
            schema.add_text_field("terms", TextOptions::default().set_indexing_options(indexing));
            schema.add_u64_field("block", INDEXED | FAST);
            schema.add_u64_field("lines", FAST);
            let index = Index::open_or_create(directory(folder)?, schema.build())?;
            let options = IndexWriterOptions::builder().memory_budget_per_thread(WRITER_MEMORY).num_merge_threads(1);
            let writer: IndexWriter = index.writer_with_options(options.build())?;
            // A killed writer leaves files under the very names that the next commit would use.
            writer.garbage_collect_files().wait()?;
            let mut policy = LogMergePolicy::default();
            policy.set_min_layer_size(256);
            // A merge maps all that it merges, and full batches gain little by it.
            policy.set_max_docs_before_merge(MAX_MERGED_PASSAGES);
            policy.set_del_docs_ratio_before_merge(0.3);
            writer.set_merge_policy(Box::new(policy));
            Ok(Self(writer))
        })
    }

    /// Analyses a block's text and adds its passages. Each of `names` goes with the passage that has its line.
    pub fn add(
        &self,
        block: u64,
        text: &str,
        names: &[(u32, &str)],
        keep_ids: bool,
        analyser: &mut Analyser,
    ) -> io::Result<()> {
        let mut repeats = Vec::<u8>::new();
        let mut ids = Vec::<TermId>::new();
        for (lines, passage) in passages(text) {
            let mut count = |id: TermId, _| {
                if repeats.len() <= id as usize {
                    repeats.resize(id as usize + 1024, 0);
                }
                // Branch-free, since the CPU cannot predict whether a term is new.
                let (known, count) = (ids.len(), &mut repeats[id as usize]);
                ids.push(id);
                ids.truncate(known + usize::from(*count == 0));
                *count = (*count + 1).min(MAX_REPEATS);
            };
            analyser.analyse(passage, keep_ids, &mut count);
            for (_, name) in names.iter().filter(|(line, _)| lines.contains(line)) {
                analyser.analyse(name, true, &mut count);
            }
            let mut terms = String::with_capacity(ids.len() * 20);
            for id in ids.drain(..) {
                for _ in 0..std::mem::take(&mut repeats[id as usize]) {
                    terms.push_str(analyser.term(id));
                    terms.push(' ');
                }
            }
            let mut document = TantivyDocument::new();
            document.add_text(TERMS, terms);
            document.add_u64(BLOCK, block);
            document.add_u64(LINES, u64::from(lines.start) << 32 | u64::from(lines.end));
            self.0.add_document(document).map_err(io::Error::other)?;
        }
        Ok(())
    }

    pub fn remove(&self, block: u64) {
        self.0.delete_term(Term::from_field_u64(BLOCK, block));
    }

    pub fn commit(self, payload: &str) -> io::Result<()> {
        let Self(mut writer) = self;
        guarded(|| {
            let mut commit = writer.prepare_commit()?;
            commit.set_payload(payload);
            commit.commit()?;
            writer.wait_merging_threads()
        })
    }
}

/// tantivy may panic on files that something else has damaged. That is only a cache to rebuild.
fn guarded<T>(work: impl FnOnce() -> tantivy::Result<T>) -> io::Result<T> {
    match std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)) {
        Ok(result) => result.map_err(io::Error::other),
        Err(_) => Err(io::Error::other("the word index is damaged")),
    }
}
