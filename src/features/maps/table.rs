//! The map of CSV: its columns, how many rows it has, and a sample.

use std::io;

use super::values::Values;
use crate::base::budget::Budget;
use crate::base::deadline::Deadline;
use crate::base::row::Row;
use crate::base::text;
use crate::material::document::Document;
use crate::material::tree::Lines;

/// A title may stand above the header, so the header is looked for in this many lines.
const OPENING: u64 = 8;
const SAMPLE: u64 = 3;

pub fn map(document: &Document, lines: Lines, room: Budget, deadline: &Deadline) -> io::Result<Vec<Row>> {
    let opening = document.text(Lines::new(1, OPENING))?;
    let delimiter = *b"|;\t,".iter().max_by_key(|mark| opening.matches(char::from(**mark)).count()).unwrap_or(&b',');
    let mut parser = csv::ReaderBuilder::new();
    parser.delimiter(delimiter).has_headers(false).flexible(true);
    let candidates: Vec<csv::StringRecord> = parser.from_reader(opening.as_bytes()).into_records().flatten().collect();
    let filled = |record: &csv::StringRecord| record.iter().filter(|field| !field.trim().is_empty()).count();
    let widest = candidates.iter().map(filled).max().unwrap_or(0);
    let header = candidates.iter().find(|record| filled(record) * 2 > widest).cloned().unwrap_or_default();
    let header_line = header.position().map_or(1, csv::Position::line);

    let body = Lines::new(lines.first.max(header_line + 1).min(lines.last), lines.last);
    let mut columns = header.iter().map(|_| Values::default()).collect::<Vec<_>>();
    let mut count = 0u64;
    let mut reader = parser.from_reader(document.reader(body)?);
    let mut record = csv::StringRecord::new();
    let mut is_cut = false;
    while !is_cut && reader.read_record(&mut record).map_err(io::Error::other)? {
        count += u64::from(filled(&record) > 0);
        for (column, field) in columns.iter_mut().zip(&record).filter(|(_, field)| !field.is_empty()) {
            column.add(field.trim());
        }
        is_cut = count.is_multiple_of(4096) && deadline.has_passed();
    }
    let at_least = if is_cut { "at least " } else { "" };
    let mut rows = vec![Row::span(
        lines.first,
        lines.last,
        &format!("{at_least}{}, {}", text::plural(count, "row"), text::plural(columns.len(), "column")),
    )];
    let mut left = room.minus(rows[0].cost);
    for number in [header_line].into_iter().chain((body.first..=body.last).take(SAMPLE as usize)) {
        let row = Row::cut_line(
            number,
            document.text(Lines::new(number, number))?.trim_end(),
            room.share(if number == header_line { 4 } else { 10 }),
        );
        if let Some(row) = row
            && left.holds(row.cost)
        {
            left = left.minus(row.cost);
            rows.push(row);
        }
    }
    for (name, column) in header.iter().zip(&columns) {
        let row =
            Row::span(body.first, body.last, &format!("{} · {}", text::shorten(name.trim(), 60), column.summary()));
        if !left.holds(row.cost) {
            break;
        }
        left = left.minus(row.cost);
        rows.push(row);
    }
    Ok(rows)
}
