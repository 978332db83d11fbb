//! A CSV file, under the heads that its document found.

use std::io;
use std::sync::Arc;

use lazyctx_document::Document;
use lazyctx_document::text::count_lines;
use lazyctx_reply::{Lines, text};

use super::{Learnt, Sink, Source, named_fields};
use crate::notes::Remark;
use crate::pieces::Piece;

pub struct Csv {
    pub delimiter: u8,
    pub body: Lines,
    /// The columns' names as they are written.
    names: Vec<String>,
}

pub fn learn(document: &Arc<Document>) -> io::Result<Option<Learnt>> {
    let Some((table, delimiter)) = document.tables()?.first().and_then(|table| Some((table, table.delimiter()?)))
    else {
        return Ok(None);
    };
    let mut body = table.body();
    // A head may have a line break in it.
    if let Some(heads) = table.heads {
        let opening = document.text.read(Lines::new(heads.last, heads.last + 50))?;
        let mut reader = parser(delimiter, &opening);
        reader.read_record(&mut csv::StringRecord::new()).map_err(io::Error::other)?;
        body.first =
            heads.last + count_lines(text::head(&opening, reader.position().byte() as usize).as_bytes()).max(1);
    }
    let csv = Csv { delimiter, body, names: table.columns.clone() };
    Ok(Some(Learnt { source: Source::Csv(csv), fields: named_fields(&table.columns), notes: Vec::new() }))
}

fn parser(delimiter: u8, text: &str) -> csv::Reader<&[u8]> {
    csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .buffer_capacity(64 << 10)
        .from_reader(text.as_bytes())
}

/// Nearly every cell needs no trimming, which two bytes tell.
fn trimmed(cell: &str) -> &str {
    match cell.as_bytes() {
        [b'!'..=b'~', .., b'!'..=b'~'] => cell,
        _ => cell.trim(),
    }
}

impl Csv {
    /// How many bytes of some lines are whole rows: all of them, unless they end inside quotes.
    pub fn whole(&self, text: &str) -> usize {
        let bytes = text.as_bytes();
        let mut opened = None;
        // The start of the row that the last quoted cell is in, and where that cell ended.
        let (mut row, mut closed) = (0, 0);
        let mut quotes = memchr::memchr_iter(b'"', bytes).peekable();
        while let Some(at) = quotes.next() {
            match opened {
                Some(_) if quotes.next_if_eq(&(at + 1)).is_some() => {}
                Some(_) => (opened, closed) = (None, at),
                None if at == 0 || [self.delimiter, b'\n'].contains(&bytes[at - 1]) => {
                    row = memchr::memrchr(b'\n', &bytes[closed..at]).map_or(row, |end| closed + end + 1);
                    opened = Some(at);
                }
                None => {}
            }
        }
        if opened.is_some() { row } else { text.len() }
    }

    pub fn read(&self, piece: &Piece, sink: &mut impl Sink) -> io::Result<()> {
        if !piece.text.contains('"') {
            self.read_unquoted(piece, sink);
            return Ok(());
        }
        let whole = self.whole(&piece.text);
        if whole < piece.text.len() {
            let line = piece.first_line + count_lines(text::head(&piece.text, whole).as_bytes());
            return Err(io::Error::other(format!("a quote in line {line} is never closed")));
        }
        let mut reader = parser(self.delimiter, &piece.text);
        let mut record = csv::StringRecord::new();
        while reader.read_record(&mut record).map_err(io::Error::other)? {
            // A record's own position is before any empty lines above it.
            let start = record.position().map_or((0, 1), |position| (position.byte() as usize, position.line()));
            let empty = text::rest(&piece.text, start.0).bytes().take_while(|byte| *byte == b'\n').count() as u64;
            self.row(
                piece.first_line + start.1 - 1 + empty,
                record.len(),
                &|field| trimmed(record.get(field).unwrap_or_default()),
                sink,
            );
        }
        Ok(())
    }

    /// Most files have no quotes, and are read several times as fast without a parser.
    fn read_unquoted(&self, piece: &Piece, sink: &mut impl Sink) {
        let bytes = piece.text.as_bytes();
        let mut starts = vec![0];
        let mut line = piece.first_line;
        let last = (!bytes.ends_with(b"\n")).then_some(bytes.len());
        for end in memchr::memchr2_iter(self.delimiter, b'\n', bytes).chain(last) {
            starts.push(end + 1);
            if bytes.get(end) != Some(&self.delimiter) {
                let cell = |field: usize| {
                    let end = starts.get(field + 1);
                    trimmed(end.and_then(|next| piece.text.get(starts[field]..next - 1)).unwrap_or_default())
                };
                self.row(line, starts.len() - 1, &cell, sink);
                starts.clear();
                starts.push(end + 1);
                line += 1;
            }
        }
    }

    fn row<'a>(&self, line: u64, width: usize, cell: &dyn Fn(usize) -> &'a str, sink: &mut impl Sink) {
        let columns = self.names.len();
        let written = || (0..width).map(cell).collect::<Vec<_>>().join(&char::from(self.delimiter).to_string());
        let first = cell(0);
        if first.is_empty() && (1..width).all(|field| cell(field).is_empty()) {
            return;
        }
        let is_heads = self.names.first().is_some_and(|name| name == first)
            && (1..columns).all(|field| cell(field) == self.names[field]);
        if (width == 1 && columns > 1) || is_heads {
            return sink.remark(Remark::Label, line, &written());
        }
        if (columns..width).any(|field| !cell(field).is_empty()) {
            sink.remark(Remark::ExtraCells, line, &written());
        }
        sink.row(line, cell);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_piece_ends_between_rows() {
        let csv = Csv { delimiter: b',', body: Lines::ALL, names: Vec::new() };
        for (text, whole) in [
            ("a,5\" pipe\nb,c\n", 14),
            ("a,b\n\"x\ny\",\"z\n", 4),
            ("\"a\"\"\",b\nc,\"d\"\"\n", 8),
            ("\"a\nb\",c\n", 8),
        ] {
            assert_eq!(csv.whole(text), whole, "{text:?}");
        }
    }
}
