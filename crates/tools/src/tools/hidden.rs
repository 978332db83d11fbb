//! Says when a file has a match that its view leaves out, such as a class in a web page.

use std::time::Duration;

use lazyctx_document::Target;
use lazyctx_document::open::Fidelity;
use lazyctx_files::tree;
use lazyctx_index::grep::{Found, Grep, Pattern};
use lazyctx_reply::{OrLog, text};
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use crate::tools::Call;

/// The index has only the views, so these files must be scanned.
const MAX_BYTES: u64 = 64 << 20;
const MAX_FILES: usize = 1000;
const TIME_LIMIT: Duration = Duration::from_secs(2);

pub fn note(scan: &Grep, targets: &[Target], found: &Found, call: &Call) -> Option<String> {
    if found.stopped_at.is_some() {
        return None;
    }
    let matched: FxHashSet<usize> = found.counts.iter().map(|(target, _)| *target).collect();
    let paths = with_raw_matches(scan.pattern, targets, &matched, call)?;
    Some(format!("raw: true finds it in what the view leaves out of {paths}"))
}

/// The same for some words of a search, which no view has.
pub fn note_on_words(words: &[String], targets: &[Target], call: &Call) -> Option<String> {
    let escaped: Vec<String> = words.iter().map(|word| regex::escape(word)).collect();
    let pattern = (!words.is_empty()).then(|| escaped.join("|"))?;
    let pattern = Pattern::new(&pattern, false, true).map_err(|error| error.kind).or_log("searching raw lines")?;
    let paths = with_raw_matches(&pattern, targets, &FxHashSet::default(), call)?;
    Some(format!("grep with raw: true finds it in what the view leaves out of {paths}"))
}

/// Names some of the targets, other than those that `matched`, whose raw lines have a pattern.
fn with_raw_matches(pattern: &Pattern, targets: &[Target], matched: &FxHashSet<usize>, call: &Call) -> Option<String> {
    let all = targets.par_iter().with_min_len(4096).enumerate();
    let candidates: Vec<_> =
        all.filter(|(index, target)| may_hide(target, matched.is_empty()) && !matched.contains(index)).collect();
    let mut suspects = Vec::new();
    let mut bytes = 0;
    for (_, target) in candidates.into_iter().take(MAX_FILES) {
        if call.try_preview(&target.file).is_some_and(|preview| preview.fidelity == Fidelity::Lossy) {
            bytes += target.file.state.size;
            if bytes > MAX_BYTES {
                break;
            }
            suspects.push(target.clone());
        }
    }
    if suspects.is_empty() {
        return None;
    }
    let raw = Grep { keep: 0, counts_all: true, counts_groups: false, from: (0, 0), is_raw: true, pattern };
    let hidden = raw.run(call.indexes, &suspects, &call.deadline.within(TIME_LIMIT));
    let hidden = hidden.map_err(|error| error.kind).or_log("searching raw lines")?;
    let paths: Vec<String> = hidden.counts.iter().map(|(target, _)| suspects[*target].path()).collect();
    (!paths.is_empty()).then(|| text::some_of(&paths, 3))
}

/// This runs for every file in scope, so it looks only at the extension.
fn may_hide(target: &Target, nothing_matched: bool) -> bool {
    let path = tree::without_compression(&target.file.path).as_bytes();
    let ending = path.rsplit(|byte| b"./".contains(byte)).next().unwrap_or_default();
    let is_one_of = |endings: &[&str]| endings.iter().any(|known| ending.eq_ignore_ascii_case(known.as_bytes()));
    // A web page is also source code. Other views leave out only metadata, which matters only if nothing else matched.
    let is_wanted = is_one_of(&["html", "htm"])
        || (nothing_matched && is_one_of(&["json", "jsonl", "traj", "vtt", "srt", "eml", "mbox", "ics", "cast"]));
    is_wanted && target.is_whole()
}
