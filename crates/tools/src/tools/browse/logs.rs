//! Browsing a folder or a glob that is mostly services' logs: one digest of them all, above the listing.

use lazyctx_document::dates::SharedClock;
use lazyctx_document::{Kind, Target, Window};
use lazyctx_files::tree;
use lazyctx_logs::{Layout, LogFile};
use lazyctx_reply::{Budget, Error, Lines, OrLog, Result, Row, cost_of};
use rayon::prelude::*;

use super::Browse;
use crate::tools::scope::Scope;
use crate::tools::{Call, sql};

/// Each is held open while the digest is made.
const MAX_FILES: usize = 200;
/// The listing keeps one of this many parts of the budget, and at least what a heading, a row and `next:` need.
const LISTING_SHARE: usize = 5;
const MIN_FOR_LISTING: usize = 80;

impl Browse {
    /// Narrows the scope to any window. Gives the digest of its logs, or no rows if it is mostly something else.
    pub(super) fn narrow_with_digest(&self, scope: &mut Scope, call: &Call) -> Result<Vec<Row>> {
        let mut candidates: Vec<usize> =
            (0..scope.targets.len()).filter(|index| may_be_log(&scope.targets[*index])).collect();
        let is_majority = |count: usize| count >= 2 && count * 2 > scope.targets.len();
        if !is_majority(candidates.len()) {
            return self.narrow(scope, call).map(|()| Vec::new());
        }
        // Keep the newest, so that rotated logs are the first to be left out.
        candidates.sort_by_cached_key(|index| std::cmp::Reverse(scope.targets[*index].file.state.modified));
        let unread = candidates.split_off(candidates.len().min(MAX_FILES)).len();
        let logs = candidates.par_iter().filter_map(|&index| Some((index, service_log(&scope.targets[index], call)?)));
        let (indexes, mut files): (Vec<usize>, Vec<LogFile>) = logs.unzip();
        if !is_majority(files.len() * (candidates.len() + unread) / candidates.len()) {
            return self.narrow(scope, call).map(|()| Vec::new());
        }

        let window = Window::new(self.since.as_deref(), self.until.as_deref())?;
        if let Some(window) = window {
            call.narrow_together(scope, window);
            for (index, file) in indexes.iter().zip(&mut files) {
                file.ranges = scope.targets[*index].window.clone().unwrap_or(vec![Lines::ALL]);
            }
            scope.drop_those_outside_window();
        }
        if self.cursor.is_some() {
            return Ok(Vec::new());
        }
        let times: Vec<_> =
            files.iter().filter_map(|file| Some((file.path.as_str(), file.layout.first_time?))).collect();
        let clock = SharedClock::of(&times);
        let mut notes = Vec::new();
        if clock.has_several_zones && window.is_some_and(|window| !window.is_absolute()) {
            notes.push(Row::note(
                "zones differ, and the window was read on each log's own clock; name one, as in 14:05Z",
            ));
        }
        if unread > 0 {
            let note = format!("only the newest {MAX_FILES} files are summed up; browse a glob for others");
            notes.push(Row::note(&note));
        }
        if files.iter().all(|file| file.layout.has_levels)
            && let Some(path) = &self.path
        {
            notes.push(Row::note(&sql::offer(&sql::errors_by_minute(
                path,
                "file, ",
                files.iter().any(|file| file.layout.has_dates()),
            ))));
        }
        let budget = Budget::for_reply(self.max_tokens);
        let listing = budget.share(LISTING_SHARE);
        let room = budget.minus(Budget { tokens: listing.tokens.max(MIN_FOR_LISTING), ..listing });
        notes.retain(|note| room.share(4).holds(note.cost));
        let room = room.minus(cost_of(&notes));
        let rows = lazyctx_logs::incident(&files, &clock, room, self.max_tokens.is_some(), &call.deadline);
        Ok([rows.map_err(|error| Error::reading(self.path.as_deref().unwrap_or_default(), &error))?, notes].concat())
    }
}

/// A check by name, to avoid opening files that are plainly not logs.
fn may_be_log(target: &Target) -> bool {
    let name = tree::without_rotation(&target.file.name());
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension).to_lowercase();
    // WebLogic numbers a rotation so: `.out00012`.
    matches!(
        extension.trim_end_matches(|c: char| c.is_ascii_digit()),
        "" | "log" | "out" | "err" | "txt" | "json" | "jsonl" | "ndjson"
    ) && target.is_whole()
}

fn service_log(target: &Target, call: &Call) -> Option<LogFile> {
    if call.deadline.is_cancelled() {
        return None;
    }
    call.try_preview(&target.file).filter(|preview| preview.kind == Kind::Log)?;
    let document = call.try_open(target)?;
    let layout = Layout::of(&document).or_log("reading a log's layout")?;
    let is_wanted = document.text.body.is_empty()
        || lazyctx_logs::is_service_log(&document, &layout, 0).or_log("classifying a log")?;
    is_wanted.then(|| LogFile { path: target.path(), document, layout, ranges: vec![Lines::ALL] })
}
