//! Talk and mail as turns, and anything else as lines.

use std::io;

use lazyctx_document::time::{DAY, Moment};
use lazyctx_document::{BlockKind, Document};
use lazyctx_reply::{Lines, text};

use super::{Field, Learnt, Sink, Source};
use crate::cells;
use crate::columns::Type;
use crate::notes::Remark;
use crate::pieces::Piece;

pub fn lines() -> Learnt {
    let fields = vec![Field::new("line", Some(Type::Number(String::new()))), Field::new("text", Some(Type::Text))];
    Learnt { source: Source::Lines, fields, notes: Vec::new() }
}

pub fn read_lines(piece: &Piece, sink: &mut impl Sink) -> io::Result<()> {
    for (number, line) in (piece.first_line..).zip(piece.text.lines()) {
        let written = if sink.wants(0) { number.to_string() } else { String::new() };
        sink.row(number, &|field| if field == 0 { &written } else { line });
    }
    Ok(())
}

pub fn turns(document: &Document) -> io::Result<Learnt> {
    let zone = if document.structure.has_records() {
        document.structure.records()?.iter().find_map(|record| record.time?.offset)
    } else {
        None
    };
    let kinds =
        [("line", Type::Number(String::new())), ("time", Type::Time), ("speaker", Type::Text), ("text", Type::Text)];
    let fields = kinds.map(|(name, kind)| Field::new(name, Some(kind))).to_vec();
    Ok(Learnt { source: Source::Turns(zone), fields, notes: Vec::new() })
}

/// A row for each turn, and for each message of a mailbox.
pub fn read_turns(document: &Document, lines: Lines, zone: Option<i32>, sink: &mut impl Sink) -> io::Result<()> {
    let all = document.text.read(lines)?;
    let texts: Vec<&str> = all.lines().collect();
    let read = Lines::new(lines.first, lines.first + texts.len() as u64 - 1);
    let mut row = |turn: Lines, time: Option<Moment>, author: &str, label_length: usize| {
        let own = &texts[(turn.first - lines.first) as usize..=(turn.last - lines.first) as usize];
        let said = own.iter().map(|line| line.trim_end()).collect::<Vec<_>>().join("\n");
        let (line, mut written) = (turn.first.to_string(), String::new());
        let moved = time.and_then(|time| cells::moved(time, zone));
        if let Some(zone) = zone.filter(|_| moved.is_some() && sink.wants(1)) {
            sink.remark(Remark::Moved(zone), turn.first, author);
        }
        moved.or(time).map_or(Ok(()), |time| cells::write_time(time, &mut written)).map_err(io::Error::other)?;
        sink.row(turn.first, &|field| [&line, &written, author, text::rest(&said, label_length).trim()][field]);
        io::Result::Ok(())
    };
    if document.structure.has_records() {
        let mut time = None;
        for record in document.structure.records()? {
            // Of several turns that a chat stores as one message, only the first has a time.
            time = record.time.or(time.filter(|_| document.kind.is_talk()));
            if read.contains(record.lines.first) {
                row(record.lines.overlap(read).unwrap_or(record.lines), time, &record.author, record.label_length)?;
            }
        }
        return Ok(());
    }
    for block in document
        .blocks(lines.first)?
        .of(lines.first, &all)?
        .iter()
        .filter(|block| matches!(block.kind, BlockKind::Turn(_)))
    {
        let label = text::head(texts[(block.lines.first - lines.first) as usize], block.label_length);
        // A recording's times have no day.
        let own = document.dates().written_time(label).and_then(|written| document.dates().read(written));
        let day = block.time.filter(|time| time.length <= DAY).and_then(|time| time.date);
        let time = own.map(|own| Moment { date: own.date.or(day), ..own }).or(block.time);
        row(block.lines, time, &block.author, block.label_length)?;
    }
    Ok(())
}
