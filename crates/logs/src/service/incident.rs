//! One digest of several logs: their errors and what led up to them, in the order in which they first appeared.

use std::collections::BTreeMap;
use std::io;

use lazyctx_document::Document;
use lazyctx_document::dates::SharedClock;
use lazyctx_files::tree;
use lazyctx_reply::{Budget, Deadline, Lines, Row, cost_of, text};
use rayon::prelude::*;

use super::leads::{Change, Lead, Onsets};
use super::occurrences::Period;
use super::rows::{Clock, Describer};
use super::summary::Summary;
use super::tally::{Source, midnights};
use super::{MAX_LEADS, errors_in_turns, left_out};
use crate::{Layout, Level};

/// How many logs a note names.
const MAX_NAMES: usize = 6;

pub struct LogFile {
    pub path: String,
    pub document: Document,
    pub layout: Layout,
    /// The lines in the window of time.
    pub ranges: Vec<Lines>,
}

/// A file and its rotations.
struct Log<'a> {
    /// The oldest first, each with the lines that it has in the summary's numbering.
    files: Vec<(&'a LogFile, Lines)>,
    summary: Summary,
}

/// One kind of one log, as it is shown.
struct Entry<'a> {
    time: Option<i64>,
    is_error: bool,
    log: usize,
    kind: usize,
    path: &'a str,
    rows: Vec<Row>,
}

/// Warnings are shown only if `wants_warnings`, or if they lead up to errors.
pub fn incident(
    files: &[LogFile],
    clock: &SharedClock,
    room: Budget,
    wants_warnings: bool,
    deadline: &Deadline,
) -> io::Result<Vec<Row>> {
    let _span = tracing::debug_span!("incident").entered();
    let mut by_name = BTreeMap::<String, Vec<&LogFile>>::new();
    for file in files {
        by_name.entry(tree::without_rotation(&file.path)).or_default().push(file);
    }
    let logs: Vec<Log> =
        by_name.into_par_iter().map(|(_, files)| Log::read(files, clock, deadline)).collect::<io::Result<_>>()?;
    let times = Period::around(logs.iter().filter_map(|log| log.summary.times));
    let mut notes = notes(&logs, times, clock);
    notes.retain(|note| room.share(4).holds(note.cost));
    let mut troubles = Vec::new();
    for (log, Log { summary, .. }) in logs.iter().enumerate() {
        troubles.extend(summary.kinds.iter().enumerate().map(|(index, kind)| ((log, index), kind)));
    }
    troubles.retain(|(_, kind)| kind.level <= Level::Warning);
    let mut left =
        room.minus(cost_of(&notes)).minus(cost_of(left_out(troubles.iter().map(|(_, kind)| *kind)).as_slice()));

    let mut entries = Vec::<Entry>::new();
    for (log, kind, lead) in by_importance(&logs, wants_warnings).into_iter().take(room.tokens) {
        if entries.iter().any(|entry| (entry.log, entry.kind) == (log, kind)) {
            continue;
        }
        let entry = logs[log].entry(log, kind, lead, Clock::over(times));
        let is_first = entries.iter().all(|other| other.log != log);
        let cost = cost_of(&entry.rows).plus(logs[log].heading(entry.path, is_first).cost);
        if left.holds(cost) {
            left = left.minus(cost);
            entries.push(entry);
        }
    }
    entries.sort_by_cached_key(|entry| (entry.time, entry.is_error));
    let mut rows = Vec::new();
    for (index, entry) in entries.iter().enumerate() {
        let earlier = &entries[..index];
        if earlier.last().is_none_or(|before| before.path != entry.path) {
            rows.push(logs[entry.log].heading(entry.path, earlier.iter().all(|other| other.log != entry.log)));
        }
        rows.extend_from_slice(&entry.rows);
    }
    let hidden = troubles.iter().filter(|(index, _)| entries.iter().all(|entry| (entry.log, entry.kind) != *index));
    notes.extend(
        left_out(hidden.map(|(_, kind)| *kind))
            .filter(|note| room.minus(cost_of(&rows)).minus(cost_of(&notes)).holds(note.cost)),
    );
    Ok([rows, notes].concat())
}

/// Indices of logs and of their kinds, the most important first. Each log gets an error before any gets two.
fn by_importance(logs: &[Log], wants_warnings: bool) -> Vec<(usize, usize, Option<Lead>)> {
    let onsets = Onsets::of(&logs.iter().map(|log| &log.summary).collect::<Vec<_>>());
    let mut errors = Vec::new();
    let mut leads = Vec::new();
    let mut warnings = Vec::new();
    for (log, Log { summary, .. }) in logs.iter().enumerate() {
        errors.extend(errors_in_turns(&summary.kinds).into_iter().enumerate().map(|(turn, kind)| (turn, log, kind)));
        for (index, kind) in summary.kinds.iter().enumerate() {
            leads.extend(onsets.lead(kind, summary).map(|lead| (log, index, Some(lead))));
            if wants_warnings && kind.level == Level::Warning {
                warnings.push((log, index, None));
            }
        }
    }
    errors.sort_unstable();
    // A service that fails stops its ordinary work, which says less than something new does.
    leads.sort_by_cached_key(|(.., lead)| {
        lead.map(|lead| (matches!(lead.change, Change::Stopped(Some(_))), lead.distance))
    });
    leads.truncate(MAX_LEADS + 2);
    let firsts = errors.partition_point(|(turn, ..)| *turn == 0);
    let errors: Vec<_> = errors.into_iter().map(|(_, log, kind)| (log, kind, None)).collect();
    [&errors[..firsts], &leads, &errors[firsts..], &warnings].concat()
}

fn notes(logs: &[Log], times: Option<Period>, clock: &SharedClock) -> Vec<Row> {
    let zone = if clock.has_several_zones { " UTC, as are the times above" } else { "" };
    let notes = [
        names(logs, |summary| summary.unread.is_some())
            .map(|paths| format!("the time limit cut short {paths}; give since and until, or browse each")),
        times.map(|times| format!("the lines are from {}{zone}", Clock::Dated.period(times))),
        names(logs, |summary| summary.kinds.first().is_some_and(|worst| !worst.is_error()))
            .map(|paths| format!("no errors in {paths}")),
        names(logs, |summary| summary.kinds.is_empty()).map(|paths| format!("no lines in the window in {paths}")),
    ];
    notes.iter().flatten().chain(&clock.notes).map(|note| Row::note(note)).collect()
}

fn names(logs: &[Log], is_wanted: fn(&Summary) -> bool) -> Option<String> {
    let paths: Vec<&str> = logs.iter().filter(|log| is_wanted(&log.summary)).map(Log::path).collect();
    (!paths.is_empty()).then(|| text::some_of(&paths, MAX_NAMES))
}

impl<'a> Log<'a> {
    fn read(mut files: Vec<&'a LogFile>, clock: &SharedClock, deadline: &Deadline) -> io::Result<Self> {
        let date = |file: &LogFile| file.document.modified().date;
        files.sort_by_cached_key(|file| file.layout.first_time.map(|time| clock.read(time, date(file))));
        let mut numbered = Vec::new();
        let mut sources = Vec::new();
        let mut before = 0;
        for file in files {
            let LogFile { document, layout, ranges, .. } = file;
            let count = document.text.line_count()?;
            numbered.push((file, Lines::new(before + 1, before + count)));
            let midnights = midnights(document, layout, deadline);
            sources.push(Source { document, layout, ranges, before, date: date(file), midnights });
            before += count;
        }
        Ok(Self { files: numbered, summary: Summary::of(&sources, clock, deadline)? })
    }

    /// The path of its newest file.
    fn path(&self) -> &'a str {
        self.files.last().map_or("", |(file, _)| &file.path)
    }

    fn heading(&self, path: &str, has_counts: bool) -> Row {
        let files = if self.files.len() > 1 { format!(" in {} rotations", self.files.len()) } else { String::new() };
        let details = ["log".to_owned(), format!("{}{files}", self.summary.counts())];
        Row::heading(path, if has_counts { &details } else { &[] })
    }

    fn entry(&self, log: usize, index: usize, lead: Option<Lead>, clock: Clock) -> Entry<'a> {
        let kind = &self.summary.kinds[index];
        let occurrences = &kind.occurrences;
        let line = match lead.map(|lead| lead.change) {
            Some(Change::Rare(nth)) => occurrences.samples.get(nth).map(|sample| sample.line),
            Some(Change::Stopped(_)) => occurrences.lines.map(|lines| lines.last),
            _ => occurrences.samples.first().map(|sample| sample.line),
        };
        let (file, lines) =
            *self.files.iter().find(|(_, lines)| lines.contains(line.unwrap_or(0))).unwrap_or(&self.files[0]);
        let describer = Describer { clock, file: lines, summary: &self.summary };
        Entry {
            time: lead.map(|lead| lead.time).or(occurrences.times.map(|times| times.from)),
            is_error: kind.is_error(),
            log,
            kind: index,
            path: &file.path,
            rows: lead.map_or_else(|| describer.trouble(kind, 1), |lead| describer.lead(kind, lead)),
        }
    }
}
