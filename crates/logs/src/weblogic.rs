//! WebLogic's records, in which every field is in angle brackets, the message too.

use lazyctx_document::time::Calendar;
use lazyctx_reply::text;

use crate::{Level, LogLine};

pub fn read(line: &str, calendar: Calendar) -> Option<LogLine<'_>> {
    let mut fields = line.trim_start_matches('#').strip_prefix('<')?.split("> <");
    let (time, _) = calendar.stamp(fields.next()?)?;
    let (level, service) = (Level::named(fields.next()?), fields.next()?);
    // The number of fields differs by version. The last before the message is its id, as in `BEA-001112`.
    let is_id = |field: &&str| {
        field
            .split_once('-')
            .is_some_and(|(prefix, number)| prefix.len() <= 4 && number.len() == 6 && number.parse::<u32>().is_ok())
    };
    let first = fields.clone().skip_while(|field| !is_id(field)).nth(1).or_else(|| fields.last())?;
    let message = text::rest(line, text::offset_of(first, line)).trim_end();
    let message = message.strip_suffix('>').unwrap_or(message);
    Some(LogLine { time: Some(time), level, service, message, ..LogLine::default() })
}
