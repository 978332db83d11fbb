//! The time that a line of a document has, wherever that kind of document puts it.

use std::io;

use super::log::Layout;
use super::time::Moment;
use super::turn::Turn;
use super::{Document, Kind};
use crate::base::text;
use crate::material::tree::Lines;

/// How far above a line its time is looked for. Stack traces and turns are rarely longer.
const LOOK_BACK: [u64; 3] = [0, 30, 1000];

pub struct LineTimes<'a> {
    document: &'a Document,
    layout: Option<Layout>,
    year: i16,
    /// A recording that starts at `0:05` counts minutes and seconds.
    counts_minutes: Option<bool>,
}

impl<'a> LineTimes<'a> {
    pub fn of(document: &'a Document) -> io::Result<Self> {
        let layout = document.kind.is_output().then(|| Layout::of(document)).transpose()?;
        let layout = layout.filter(|layout| layout.has_times);
        Ok(Self { document, layout, year: document.year(), counts_minutes: None })
    }

    /// The time that is written in `line`.
    pub fn read(&mut self, line: &str) -> Option<Moment> {
        let in_first = |bytes: usize| Moment::find(text::head(line, bytes), self.year);
        let mut moment = match self.document.kind {
            _ if let Some(layout) = &self.layout => layout.read(line).time?,
            Kind::Transcript | Kind::Chat => Moment::find(Turn::time_of(line)?, self.year)?.0,
            kind if kind == Kind::Json || line.starts_with('{') => {
                in_first(1000).filter(|(moment, _)| moment.date.is_some())?.0
            }
            Kind::Log | Kind::Terminal | Kind::Csv => {
                in_first(120).filter(|(moment, _)| moment.length != 60 || moment.date.is_some())?.0
            }
            _ => in_first(40).filter(|(_, at)| at.start <= 4)?.0,
        };
        if moment.date.is_none() && moment.length == 60 && *self.counts_minutes.get_or_insert(moment.second < 3600) {
            moment.second /= 60;
            moment.length = 1;
        }
        Some(Moment { date: moment.date.or(self.document.date), ..moment })
    }

    /// The time of the last line up to `line` that has one, looking no higher than `highest`.
    pub fn at_or_above(&mut self, line: u64, highest: u64) -> io::Result<Option<Moment>> {
        for reach in LOOK_BACK {
            let first = line.saturating_sub(reach).max(highest);
            let found = self.document.text(Lines::new(first, line))?.lines().rev().find_map(|line| self.read(line));
            if found.is_some() || first == highest {
                return Ok(found);
            }
        }
        Ok(None)
    }
}
