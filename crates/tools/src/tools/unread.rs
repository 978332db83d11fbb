//! The "no matches" reply. It counts only what was searched, and says what was not.

use lazyctx_document::Target;
use lazyctx_files::tree::Skipped;
use lazyctx_index::Snapshot;
use lazyctx_reply::{Budget, Reply, Result, text};
use rayon::prelude::*;

use super::Call;
use super::call::{conversion, is_binary};
use super::scope::Scope;

/// These never hold text, so they are listed last among the binary files.
const MEDIA: [&str; 14] =
    ["png", "jpg", "jpeg", "gif", "webp", "ico", "mp3", "mp4", "wav", "mov", "woff", "woff2", "ttf", "pyc"];

/// What a reply says of text in which decoding replaced something.
pub const INVALID_BYTES: &str = "\u{fffd} stands for bytes that could not be decoded";

/// How much of a file a search could look through.
enum Coverage {
    Whole,
    /// With what was left out.
    Partial(Vec<String>),
    Binary,
}

impl Call<'_> {
    /// `skipped` are the targets that failed to open. `advice` follows what was looked through.
    pub fn no_matches(
        &self,
        scope: &Scope,
        path: Option<&str>,
        skipped: &[Skipped],
        is_raw: bool,
        advice: &str,
        budget: Budget,
    ) -> Result<Reply> {
        let (snapshots, snapshot_of) = self.indexes.snapshots(&scope.targets);
        let with_snapshots = scope.targets.par_iter().zip(snapshot_of);
        let coverage: Vec<Coverage> =
            with_snapshots.map(|(target, index)| self.coverage(target, &snapshots[index], is_raw)).collect();
        let mut binary = Vec::new();
        let mut partial = Vec::new();
        for (target, coverage) in scope.targets.iter().zip(coverage) {
            match coverage {
                Coverage::Binary
                    if scope.targets.len() == 1 && path.is_some_and(|path| path.ends_with(&*target.file.name())) =>
                {
                    return Err(is_binary(target));
                }
                Coverage::Binary => binary.push(target.path()),
                Coverage::Partial(notes) => {
                    partial.extend(notes.iter().map(|note| format!("{}: {note}", target.path())))
                }
                Coverage::Whole => {}
            }
        }
        let looked_through = self.masked(&scope.describe(path, binary.len() + skipped.len()));
        let mut reply = Reply::no_matches(budget, &format!("{looked_through}{advice}"));
        scope.add_notes(skipped, &mut reply);
        if !partial.is_empty() {
            reply.note(&text::some_of(&partial, 3));
        }
        if !binary.is_empty() {
            binary.sort_by_cached_key(|path| {
                path.rsplit_once('.').is_some_and(|(_, ending)| MEDIA.contains(&ending.to_lowercase().as_str()))
            });
            let advice = binary.iter().take(3).find_map(|path| conversion(path)).map(|advice| format!(". {advice}"));
            reply.note(&format!("not read, being binary: {}{}", text::some_of(&binary, 3), advice.unwrap_or_default()));
        }
        Ok(reply)
    }

    fn coverage(&self, target: &Target, snapshot: &Snapshot, is_raw: bool) -> Coverage {
        let file = &target.file;
        let entry = snapshot.catalog.get(file.key()).filter(|entry| entry.is_current(file.state));
        let kind = match entry {
            Some(entry) if !is_raw => entry.kind,
            _ if self.deadline.has_passed() => return Coverage::Whole,
            _ => match self.reader.preview(file) {
                Ok(preview) => preview.filter(|preview| preview.has_own_lines || !is_raw).map(|preview| preview.kind),
                // It is among the files that were skipped.
                Err(_) => return Coverage::Whole,
            },
        };
        let Some(kind) = kind else { return Coverage::Binary };
        if entry.is_some_and(|entry| entry.blocks.iter().any(|block| block.has_invalid_bytes)) {
            return Coverage::Partial(vec![INVALID_BYTES.to_owned()]);
        }
        // A chat's notes concern only its metadata, which nobody searches.
        if entry.is_none_or(|entry| entry.has_notes) && !kind.is_talk() && !self.deadline.has_passed() {
            return Coverage::Partial(self.try_open(target).map(|document| document.origin.notes).unwrap_or_default());
        }
        Coverage::Whole
    }
}
