//! The rows of a search's reply: documents, the sections that hits are in, and quotes that repeat nothing.

use std::collections::BTreeMap;

use lazyctx_document::structure::speech;
use lazyctx_document::structure::turn::Turn;
use lazyctx_document::time::Calendar;
use lazyctx_document::{Document, Kind, Label};
use lazyctx_reply::{OrLog, Reply, Row, cost_of, text};
use lazyctx_search::{Hit, Quote, Source};
use rustc_hash::FxHashMap;

/// So many of the best hits in JSON come with their records' other fields. The rest have only a time and an author.
const DETAILED_RECORDS: usize = 4;
/// In bytes.
const LONGEST_SHORT_FIELD: usize = 60;
/// No hit takes fewer tokens.
const MIN_HIT_TOKENS: usize = 2;

/// How many of the first hits fit in a reply.
pub fn fitting(reply: &Reply, hits: &[Hit]) -> usize {
    let room = reply.room();
    // Doubling first keeps the trials small.
    let mut fits = 0;
    let mut overflows = hits.len().min(room.tokens / MIN_HIT_TOKENS) + 1;
    while overflows - fits > 1 {
        let trial = (2 * fits + 1).min(fits.midpoint(overflows));
        if room.holds(cost_of(&of(&hits[..trial]))) {
            fits = trial;
        } else {
            overflows = trial;
        }
    }
    fits
}

/// Shows as many of the first hits as fit, and at least a part of one. Returns how many.
pub fn show(reply: &mut Reply, hits: &[Hit]) -> usize {
    let _span = tracing::debug_span!("pack").entered();
    if reply.add_all(&of(hits)) {
        return hits.len();
    }
    let count = fitting(reply, hits);
    of(&hits[..count]).iter().for_each(|row| reply.force(row));
    if count == 0 && !reply.add_all(&with_details(&hits[..1], 0)) {
        let best @ Quote { source, line, .. } = &hits[0].quote;
        let line = line - source.lines_before;
        reply.force(&Row::heading(&source.path, &source.document.details()));
        let row = Row::cut_line(line, &quoted(&[best], &mut None), reply.room());
        reply.force(&row.unwrap_or_else(|| Row::line(line, "…")));
    }
    count.max(1)
}

/// The documents in the order of their best hits, and each one's lines in their own order.
pub fn of(hits: &[Hit]) -> Vec<Row> {
    with_details(hits, DETAILED_RECORDS)
}

fn with_details(hits: &[Hit], detailed: usize) -> Vec<Row> {
    let mut ranks = FxHashMap::default();
    for hit in hits {
        let rank = ranks.len();
        ranks.entry(&hit.quote.source.path).or_insert(rank);
    }
    let rank = |hit: &Hit| ranks[&hit.quote.source.path];
    let mut sorted: Vec<&Hit> = hits.iter().collect();
    sorted.sort_by_cached_key(|hit| (rank(hit), hit.quote.line, hit.quote.in_line().start));
    let detailed = &hits[..detailed.min(hits.len())];
    sorted.chunk_by(|a, b| rank(a) == rank(b)).flat_map(|hits| of_document(hits, detailed)).collect()
}

/// The hits of one document by their lines, with the other lines that they need.
fn with_what_they_need<'a>(hits: &'a [&'a Hit], detailed: &[Hit]) -> BTreeMap<u64, Quoted<'a>> {
    let Source { document, path, .. } = &*hits[0].quote.source;
    let mut quoted = BTreeMap::new();
    for of_line in hits.chunk_by(|a, b| a.quote.line == b.quote.line) {
        let line = of_line[0].quote.line;
        // A hit is worth showing even if the rest of its file can no longer be read.
        let heads = document.heads_of(line).or_log("reading a hit's heads").unwrap_or_default();
        let is_detailed = detailed.iter().any(|hit| hit.quote.line == line && hit.quote.source.path == *path);
        let fields = is_detailed.then(|| document.fields_beside(line).or_log("reading a hit's record")).flatten();
        let heads = heads.into_iter().map(|head| (head.lines.first, Quoted::Head(head.text)));
        let fields = fields.into_iter().flatten().map(|(line, text)| (line, Quoted::Field(text)));
        for (line, needed) in heads.chain(fields) {
            quoted.entry(line).or_insert(needed);
        }
        quoted.insert(line, Quoted::Hit(of_line));
    }
    // A short field of a record is no line of its own beside a longer one.
    let is_short = |hits: &[&Hit]| hits[0].quote.whole_line().trim().len() <= LONGEST_SHORT_FIELD;
    let record = |line: u64| document.record_of(line).or_log("finding a hit's record").flatten();
    let lines = || hits.chunk_by(|a, b| a.quote.line == b.quote.line).filter(|_| document.kind == Kind::Json);
    let with_more: Vec<Label> =
        lines().filter(|hits| !is_short(hits)).filter_map(|hits| record(hits[0].quote.line)).collect();
    for Hit { quote, .. } in lines().filter(|hits| is_short(hits)).map(|hits| hits[0]) {
        if record(quote.line).is_some_and(|record| with_more.contains(&record)) {
            quoted.insert(quote.line, Quoted::Field(quote.whole_line().to_owned()));
        }
    }
    quoted
}

fn of_document(hits: &[&Hit], detailed: &[Hit]) -> Vec<Row> {
    let Source { path, document, lines_before, .. } = &*hits[0].quote.source;
    let span = |lines: lazyctx_reply::Lines, label: &str| {
        Row::span(lines.first - lines_before, lines.last - lines_before, label)
    };
    let mut rows = vec![Row::heading(path, &document.details())];
    let all = with_what_they_need(hits, detailed);
    let (mut named, mut last_record) = (None, None);
    let mut last_time = None;
    let mut last_line = 0;
    let mut lines = all.iter().peekable();
    while let Some((&line, shown)) = lines.next() {
        // A sheet's rows start with its name.
        let section = (document.kind != Kind::Workbook).then(|| document.section_of(line));
        let section = section.and_then(|section| section.or_log("finding a hit's section")?);
        if let Some(section) = section.filter(|section| named.as_ref() != Some(section)) {
            rows.push(span(section.lines, &section.text));
            let has_more = lines.peek().is_some_and(|(next, _)| section.lines.contains(**next));
            let is_said = section.lines.first == line && has_more && shown.is_only_a_title(document);
            named = Some(section);
            if is_said {
                continue;
            }
        }
        let record = document.record_of(line).or_log("finding a hit's record").flatten();
        // A turn's first line gives its time and its speaker itself.
        let is_said = |record: &Label| document.kind != Kind::Json && last_line >= record.lines.first;
        if let Some(record) = record.as_ref().filter(|new| last_record.as_ref() != Some(*new) && !is_said(new)) {
            let fields = all.range(record.lines.first..=record.lines.last).filter_map(|(_, shown)| shown.in_short());
            rows.push(span(
                record.lines,
                &[record.text.clone()].into_iter().chain(fields).collect::<Vec<_>>().join(" · "),
            ));
        }
        let is_in_label = record.is_some() && shown.in_short().is_some();
        last_record = record;
        last_line = line;
        match shown {
            _ if is_in_label => {}
            Quoted::Head(text) | Quoted::Field(text) => rows.push(Row::line(line - lines_before, text)),
            Quoted::Hit(hits) => {
                let quotes: Vec<&Quote> = hits.iter().map(|hit| &hit.quote).collect();
                rows.push(Row::line(line - lines_before, &quoted(&quotes, &mut last_time)));
                if let Some(repeats) = hits.iter().filter_map(|hit| hit.repeats).max_by_key(|repeats| repeats.count) {
                    let at_least = if repeats.is_exact { "" } else { "at least " };
                    rows.push(span(repeats.lines, &format!("{at_least}{} lines like it", repeats.count)));
                }
            }
        }
    }
    rows
}

/// A line of a reply.
enum Quoted<'a> {
    Hit(&'a [&'a Hit]),
    /// One of the title and the heads of a hit's table.
    Head(String),
    /// Another field of a hit's record.
    Field(String),
}

impl Quoted<'_> {
    /// A short field as it stands in its record's row, which costs half of what a line of its own does.
    fn in_short(&self) -> Option<String> {
        let Self::Field(text) = self else { return None };
        let field = text.trim().trim_end_matches([',', '[', '{']);
        (field.len() <= LONGEST_SHORT_FIELD).then(|| field.replace('"', "").trim_end().to_owned())
    }

    /// Whether it says no more than the row of the section that it starts. A bookmark may start one at any line.
    fn is_only_a_title(&self, document: &Document) -> bool {
        if matches!(self, Self::Hit(hits) if hits.iter().any(|hit| hit.repeats.is_some())) {
            return false;
        }
        let is_marked = matches!(self, Self::Hit([hit, ..]) if hit.quote.as_str().starts_with('#'));
        document.structure.syntax.has_headings() && (is_marked || !document.structure.is_printed())
    }
}

/// Parts of one line, in order, with `…` wherever some of it is left out. `last_time` is that of the turn shown before.
pub fn quoted<'a>(quotes: &[&'a Quote], last_time: &mut Option<&'a str>) -> String {
    let line = quotes[0].whole_line();
    let label_length = quotes.iter().map(|quote| quote.words_start - quote.line_range.start).max().unwrap_or(0);
    let mut words = String::new();
    let mut at = label_length;
    for range in quotes.iter().map(|quote| quote.in_line()) {
        if range.start > at {
            words.push('…');
        }
        words.push_str(text::slice(line, range.start.max(at), range.end.max(at)));
        at = range.end.max(at);
    }
    if at < line.trim_end().len() {
        words.truncate(words.trim_end().len());
        words.push('…');
    }
    let kind = quotes[0].source.document.kind;
    if kind == Kind::Transcript {
        words = speech::without_fillers(&words).into_owned();
    }
    // Words are worth little without who said them.
    let label = text::head(line, label_length);
    match Turn::time_of(line) {
        Some(time) if !label.is_empty() => {
            format!("{}{words}", without_known_time(label, time, last_time.replace(time)))
        }
        _ => format!("{label}{words}"),
    }
}

/// A turn's label without its time if that is the last one again, or else without its date if that is.
fn without_known_time(label: &str, time: &str, last_time: Option<&str>) -> String {
    let Some((before, after)) = label.split_once(time) else { return label.to_owned() };
    if last_time == Some(time) && !before.contains(char::is_alphanumeric) && after.contains(char::is_alphabetic) {
        return format!("…{}", after.trim_start_matches([']', ')', '）', ' ', '\t', '|', '-']));
    }
    let date = |time: &str| Calendar::default().read(time)?.0.date;
    match time.split_once([' ', 'T']) {
        Some((day, clock)) if date(day).is_some() && date(day) == last_time.and_then(date) => {
            format!("{before}…{clock}{after}")
        }
        _ => label.to_owned(),
    }
}
