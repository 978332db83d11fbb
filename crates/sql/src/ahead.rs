//! Reads a table's next rows while SQLite works on the last.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{Receiver, channel};

use lazyctx_reply::Result;

use crate::batch::Batch;
use crate::notes::Tally;
use crate::table::Rows;

/// A LIMIT often needs no more than this many reads.
const READS_ON_DEMAND: usize = 2;

type Read = (Rows, Result<Vec<Batch>>);

pub struct ReadAhead {
    /// They are either here, or being read.
    rows: Option<Rows>,
    coming: Option<Receiver<std::thread::Result<Read>>>,
    reads: usize,
}

impl ReadAhead {
    pub fn new(rows: Rows) -> Self {
        Self { rows: Some(rows), coming: None, reads: 0 }
    }

    /// Some more rows, with what was remarked of them. There are none at the end.
    pub fn next(&mut self) -> Result<(Vec<Batch>, Tally)> {
        let arrived = self.coming.take().and_then(|coming| coming.recv().ok());
        let arrived = arrived.map(|read| read.unwrap_or_else(|panic| resume_unwind(panic)));
        let Some((mut rows, batches)) = arrived.or_else(|| self.rows.take().map(read)) else {
            return Ok(Default::default());
        };
        let (batches, tally) = (batches?, std::mem::take(&mut rows.tally));
        self.reads += 1;
        // A thread of the pool must not wait for the pool.
        if batches.is_empty() || self.reads < READS_ON_DEMAND || rayon::current_thread_index().is_some() {
            self.rows = Some(rows);
        } else {
            let (sender, coming) = channel();
            // Nobody receives them once the query has all that it needs.
            rayon::spawn(move || drop(sender.send(catch_unwind(AssertUnwindSafe(|| read(rows))))));
            self.coming = Some(coming);
        }
        Ok((batches, tally))
    }
}

fn read(mut rows: Rows) -> Read {
    let batches = rows.next();
    (rows, batches)
}
