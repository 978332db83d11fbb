//! A log's layout, as the clock that tells the times of its lines.

use std::io;

use lazyctx_document::dates::LogClock;
use lazyctx_document::text::Text;
use lazyctx_document::time::{Calendar, Moment};

use crate::Layout;

/// `None` if most of the log's lines have no time.
pub fn learn_clock(text: &Text, calendar: Calendar) -> io::Result<Option<Box<dyn LogClock>>> {
    let layout = Layout::of_text(text, calendar)?;
    Ok(if layout.has_times { Some(Box::new(layout.up_to_time())) } else { None })
}

impl LogClock for Layout {
    fn time_of(&self, line: &str) -> Option<Moment> {
        Layout::time_of(self, line)
    }

    fn has_dates(&self) -> bool {
        Layout::has_dates(self)
    }

    fn fingerprint(&self) -> u64 {
        Layout::fingerprint(self)
    }
}
