//! Merges `grep`'s matches by time, across files and zones.

use rayon::prelude::*;

use crate::base::error::{Error, Result};
use crate::base::text;
use crate::finding::grep::{Found, Hit};
use crate::material::document::time::Moment;
use crate::material::document::{LineTimes, SharedClock, Target};
use crate::operations::tools::Call;

/// All matches are held and dated before the first is shown.
pub const MOST_MATCHES: usize = 100_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Oldest,
    Newest,
}

/// The times of one file's matches.
struct Dates {
    times: Vec<Moment>,
    modified: Moment,
    /// It has no times or date of its own.
    is_by_modification: bool,
}

impl Order {
    pub fn read(typed: Option<&str>) -> Result<Option<Self>> {
        match typed.unwrap_or_default().trim().to_lowercase().as_str() {
            "" => Ok(None),
            "oldest" => Ok(Some(Self::Oldest)),
            "newest" => Ok(Some(Self::Newest)),
            other => Err(Error::invalid(format!("{} is not an order", text::quoted(other)), "Use oldest or newest.")),
        }
    }

    /// Sorts the hits, and gives the time of each in microseconds. Says in `found.notes` what it had to assume.
    pub fn sort(self, found: &mut Found, targets: &[Target], call: &Call) -> Result<Vec<u64>> {
        if found.hits.len() > MOST_MATCHES {
            let cause = format!("more than {MOST_MATCHES} lines match, which is too many to put in order");
            return Err(Error::limit(cause, "Give since and until, or a narrower pattern or path."));
        }
        if found.stopped_at.is_some() {
            let cause = "the time limit came before all matches were found, so they cannot be put in order";
            return Err(Error::limit(cause, "Give a narrower path, or leave order out."));
        }
        let files: Vec<&[Hit]> = found.hits.chunk_by(|a, b| a.target == b.target).collect();
        let paths: Vec<&str> = files.iter().map(|hits| targets[hits[0].target].file.path.as_str()).collect();
        let dates: Vec<Dates> =
            files.par_iter().map(|hits| Dates::of(hits, &targets[hits[0].target], call)).collect::<Result<_>>()?;
        let dated = || paths.iter().copied().zip(&dates);
        let own_times = dated().filter(|(_, dates)| !dates.is_by_modification);
        let clock = SharedClock::of(&own_times.map(|(path, dates)| (path, dates.times[0])).collect::<Vec<_>>());
        let mut notes = clock.notes.clone();
        let undated: Vec<&str> = dated().filter(|(_, dates)| dates.is_by_modification).map(|(path, _)| path).collect();
        if !undated.is_empty() {
            notes.push(format!("ordered by modification time: {}", text::some_of(&undated, 2)));
        }
        found.notes.splice(..0, [notes.join("; ")].into_iter().filter(|note| !note.is_empty()));

        let times =
            dates.iter().flat_map(|dates| dates.times.iter().map(|time| clock.read(*time, dates.modified.date)));
        let mut hits: Vec<(u64, Hit)> =
            times.map(|time| time.max(0) as u64).zip(std::mem::take(&mut found.hits)).collect();
        hits.sort_by_key(|(time, _)| *time);
        if self == Self::Newest {
            hits.reverse();
        }
        let times;
        (times, found.hits) = hits.into_iter().unzip();
        Ok(times)
    }

    /// How many of the sorted hits come before the one that a cursor names, which may be gone.
    pub fn count_before(self, hits: &[Hit], times: &[u64], cursor: (u64, usize, u64)) -> usize {
        let is_before = |(hit, time): &(&Hit, &u64)| match self {
            Self::Oldest => (**time, hit.target, hit.line) < cursor,
            Self::Newest => (**time, hit.target, hit.line) > cursor,
        };
        hits.iter().zip(times).take_while(is_before).count()
    }
}

impl Dates {
    /// A line with no time, as in a stack trace, has that of the line above it.
    fn of(hits: &[Hit], target: &Target, call: &Call) -> Result<Self> {
        let document = call.open(&Target::from(target.file.clone()))?;
        let unreadable = |error| Error::reading(&target.file.path, &error);
        let mut line_times = LineTimes::of(&document).map_err(unreadable)?;
        let mut own = Vec::new();
        let mut earlier = (0, None);
        for hit in hits {
            let is_whole = hit.excerpt.skipped == 0 && !hit.excerpt.continues;
            let time = match is_whole.then(|| line_times.read(&hit.excerpt.text)).flatten() {
                Some(time) => Some(time),
                None => line_times.at_or_above(hit.line, earlier.0 + 1).map_err(unreadable)?,
            };
            earlier = (hit.line, time.or(earlier.1));
            own.push(earlier.1);
        }
        let modified = document.modified();
        let date = document.date.map(|date| Moment { date: Some(date), ..Moment::default() });
        let otherwise = own.iter().find_map(|time| *time).or(date);
        let times = own.iter().map(|time| time.or(otherwise).unwrap_or(modified)).collect();
        Ok(Self { times, modified, is_by_modification: otherwise.is_none() })
    }
}
