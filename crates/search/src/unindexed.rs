//! The order in which documents that are not indexed are read for a question, and for how long.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use lazyctx_document::Target;
use lazyctx_index::Indexes;
use lazyctx_reply::Deadline;
use parking_lot::Mutex;
use rayon::prelude::*;

use crate::query::{Question, idf};

/// How long they are read for, before the answer is given as partial. It is less where the question names some.
pub const SCAN_TIME: Duration = Duration::from_secs(3);
const SCAN_TIME_BESIDE_NAMED: Duration = Duration::from_secs(1);
/// A name that more documents have singles none out.
const MAX_NAMED: usize = 4;
/// How many the indexer is asked to take first.
const MAX_PREFERRED: usize = 256;

pub struct Queue {
    /// Indices of targets: those whose paths have most of the question first, and then the newest.
    pub order: Vec<usize>,
    /// How many of the first are read whatever the time: those that the question names, or else one.
    pub sure: usize,
    pub deadline: Deadline,
}

impl Queue {
    /// `behind` are indices of `targets`.
    pub fn new(
        mut behind: Vec<usize>,
        targets: &[Target],
        question: &Question,
        indexes: &Indexes,
        deadline: &Deadline,
    ) -> Self {
        let terms = &question.all.terms;
        let held: Vec<Vec<usize>> =
            behind.par_iter().map(|target| question.all.terms_in(targets[*target].file.key())).collect();
        let mut counts = vec![0; terms.len()];
        held.iter().flatten().for_each(|term| counts[*term] += 1);
        let worth = |term: &usize| terms[*term].weight * idf(counts[*term].into(), behind.len() as f64);
        let mut scored: Vec<(f32, usize)> =
            held.iter().map(|held| held.iter().map(worth).sum()).zip(behind.iter().copied()).collect();
        let modified = |target: usize| targets[target].file.state.modified;
        scored.sort_by(|a, b| b.0.total_cmp(&a.0).then(modified(b.1).cmp(&modified(a.1))));
        let best = scored.first().map_or(0.0, |(score, _)| *score);
        let named = Some(scored.partition_point(|(score, _)| *score == best))
            .filter(|count| best > 0.0 && *count <= MAX_NAMED && *count < scored.len());
        behind = scored.into_iter().map(|(_, target)| target).collect();
        indexes
            .scheduler
            .prefer(behind.iter().take(MAX_PREFERRED).map(|target| targets[*target].file.path.clone()).collect());
        let limit = if named.is_some() { SCAN_TIME_BESIDE_NAMED } else { SCAN_TIME };
        Self { order: behind, sure: named.unwrap_or(1), deadline: deadline.within(limit) }
    }

    /// Whether there is time for the one at a place in the order.
    pub fn has_time_for(&self, place: usize) -> bool {
        place < self.sure || !self.deadline.has_passed()
    }

    /// Works on those at some places, on all cores and earlier ones first. It gives `None` for any that time did not allow.
    pub fn map<T: Send>(&self, places: std::ops::Range<usize>, work: impl Fn(usize) -> T + Sync) -> Vec<Option<T>> {
        let results = Mutex::new(Vec::from_iter(places.clone().map(|_| None)));
        let next = AtomicUsize::new(places.start);
        (0..rayon::current_num_threads()).into_par_iter().for_each(|_| {
            while let place = next.fetch_add(1, Ordering::Relaxed)
                && place < places.end
                && self.has_time_for(place)
            {
                let result = work(self.order[place]);
                results.lock()[place - places.start] = Some(result);
            }
        });
        results.into_inner()
    }
}
