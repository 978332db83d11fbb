//! A log: a row for each entry, with its time, its level and its own fields.

use std::io;
use std::sync::Arc;

use lazyctx_document::Document;
use lazyctx_logs::{Layout, Record, each_record_in, request_fields, write_shape};
use lazyctx_reply::text;
use rustc_hash::FxHashMap;

use super::json::{Flattener, Keys};
use super::{Asked, Field, Learnt, Sink, Source, named_fields};
use crate::cells;
use crate::columns::Type;
use crate::pieces::{Piece, Pieces};

const LINE: usize = 0;
const TIME: usize = 1;
const LEVEL: usize = 2;
const MESSAGE: usize = 3;
const PATTERN: usize = 4;
const SERVICE: usize = 5;
const TEXT: usize = 6;
const NAMES: [&str; 7] = ["line", "time", "level", "message", "pattern", "service", "text"];

pub struct Log {
    layout: Layout,
    /// Its own fields, which come after those that every log has.
    fields: FxHashMap<String, usize>,
}

pub fn learn(document: &Arc<Document>, asked: &Asked) -> io::Result<Learnt> {
    let layout = Layout::of(document)?;
    let mut keys = Keys::default();
    let (mut pieces, mut bytes) = (Pieces::new(document, asked.ranges), 0);
    while bytes < asked.survey_bytes
        && let read = pieces.next(str::len)?
        && !read.is_empty()
    {
        for line in read.iter().inspect(|piece| bytes += piece.text.len() as u64).flat_map(|piece| piece.text.lines()) {
            each_field(line, &layout, &mut |key, _| keys.add(key, asked.statement));
        }
    }
    // A field of its own that has one of our names is what ours was read from.
    let own: Vec<String> =
        keys.0.into_iter().filter(|key| NAMES.iter().all(|name| !name.eq_ignore_ascii_case(key))).collect();
    let kinds = [Type::Number(String::new()), Type::Time, Type::Level, Type::Text, Type::Text, Type::Text, Type::Text];
    let mut fields: Vec<Field> =
        NAMES.iter().zip(kinds).map(|(name, kind)| Field::new(name, Some(kind))).chain(named_fields(&own)).collect();
    // The line's other columns have all that these do.
    fields[PATTERN..=TEXT].iter_mut().for_each(|field| field.is_hidden = true);
    let log = Log { layout, fields: own.into_iter().zip(NAMES.len()..).collect() };
    Ok(Learnt {
        source: Source::Log(log),
        fields,
        notes: Vec::from_iter(document.dates().doubt.clone().filter(|_| asked.statement.names("time"))),
    })
}

/// Gives `visit` each key and value of a line: those of its JSON, of its request, and any written as `key=value`.
fn each_field(line: &str, layout: &Layout, visit: &mut dyn FnMut(&str, &str)) {
    let json = line.find("{\"").filter(|_| line.trim_end().ends_with('}'));
    if let Some(start) = json {
        Flattener::read(text::rest(line, start), |key, value| {
            visit(key, value);
            if matches!(key, "log" | "msg" | "message") {
                each_pair(value, visit);
            }
        });
    } else if layout.has_requests {
        request_fields(line, layout, visit);
    }
    each_pair(text::head(line, json.unwrap_or(line.len())), visit);
}

fn each_pair(line: &str, visit: &mut dyn FnMut(&str, &str)) {
    let bytes = line.as_bytes();
    let mut end = 0;
    for equals in memchr::memchr_iter(b'=', bytes) {
        let Some(before) = bytes.get(end..equals) else { continue };
        let start = equals
            - before.iter().rev().take_while(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(byte)).count();
        // Not a part of an address or of base64.
        if !bytes[start].is_ascii_alphabetic() || start > 0 && !b" \t,;([{|".contains(&bytes[start - 1]) {
            continue;
        }
        let rest = text::rest(line, equals + 1);
        let value = match rest.strip_prefix('"') {
            Some(quoted) => {
                let mut quotes = memchr::memchr_iter(b'"', quoted.as_bytes());
                text::head(
                    quoted,
                    quotes.find(|at| *at == 0 || quoted.as_bytes()[at - 1] != b'\\').unwrap_or(quoted.len()),
                )
            }
            None => rest.split([' ', '\t', '|']).next().unwrap_or_default().trim_end_matches([',', ';', ')', ']', '}']),
        };
        end = text::offset_of(value, line) + value.len();
        visit(text::slice(line, start, equals), value);
    }
}

impl Log {
    pub fn zone(&self) -> Option<i32> {
        self.layout.first_time?.offset
    }

    /// How many bytes of some lines are whole entries. The last with a header may go on.
    pub fn whole(&self, text: &str) -> usize {
        let opens = |line: &&str| {
            let entry = self.layout.read(line);
            // A record may have its time on one line, and its level on the next.
            (entry.level.is_some() && (entry.time.is_some() || !self.layout.has_times))
                || (entry.time.is_some() && !line.contains("  ") && !line.contains('\t'))
        };
        text.lines().rev().take(2000).find(opens).map_or(text.len(), |line| text::offset_of(line, text))
    }

    /// Times that name another zone are put into `zone`. With a `level`, only its entries are given.
    pub fn read(
        &self,
        piece: &Piece,
        zone: Option<i32>,
        level: Option<lazyctx_logs::Level>,
        sink: &mut impl Sink,
    ) -> io::Result<()> {
        let lines: Vec<&str> = piece.text.lines().collect();
        let mut row = vec![String::new(); NAMES.len() + self.fields.len()];
        let wants: Vec<bool> = (0..row.len()).map(|field| sink.wants(field)).collect();
        let wants_own = wants[NAMES.len()..].contains(&true);
        let mut written = Ok(());
        each_record_in(&lines, &self.layout, |record: &Record| {
            let own = || record.pieces().flat_map(|piece| &lines[piece.first as usize..=piece.last as usize]);
            let first = lines[record.lines.first as usize];
            if (level.is_some() && record.level != level) || (first.trim().is_empty() && record.message.is_empty()) {
                return;
            }
            let line = piece.first_line + record.lines.first;
            row.iter_mut().zip(&wants).filter(|(_, is_wanted)| **is_wanted).for_each(|(cell, _)| cell.clear());
            if wants[LINE] {
                row[LINE] = line.to_string();
            }
            if let Some(time) = record.time.filter(|_| wants[TIME]) {
                written = written.and(cells::write_time(cells::moved(time, zone).unwrap_or(time), &mut row[TIME]));
            }
            row[LEVEL].replace_range(.., record.level.map_or("", |level| level.name()));
            if wants[MESSAGE] {
                let entry = self.layout.read(first);
                let is_a_request = entry.status.is_some() && !entry.is_keyed && self.layout.has_requests;
                let message =
                    if is_a_request { text::rest(first, text::offset_of(entry.message, first)) } else { entry.message };
                let detail = Some(entry.detail).filter(|detail| !detail.is_empty());
                for part in [message.trim()].into_iter().chain(detail).chain(own().skip(1).copied()) {
                    let gap = if row[MESSAGE].is_empty() { "" } else { "\n" };
                    row[MESSAGE].push_str(gap);
                    let unescaped = (entry.is_keyed && part.contains('\\'))
                        .then(|| serde_json::from_str::<String>(&format!("\"{part}\"")).ok())
                        .flatten();
                    row[MESSAGE].push_str(unescaped.as_deref().unwrap_or(part));
                }
            }
            if wants[PATTERN] {
                write_shape(&record.message, &mut row[PATTERN]);
            }
            if wants[SERVICE] {
                row[SERVICE].push_str(&record.service);
            }
            if wants[TEXT] {
                row[TEXT] = own().copied().collect::<Vec<_>>().join("\n");
            }
            if wants_own {
                each_field(first, &self.layout, &mut |key, value| {
                    if let Some(field) = self.fields.get(key).filter(|field| wants[**field] && row[**field].is_empty())
                    {
                        row[*field].push_str(value);
                    }
                });
            }
            sink.row(line, &|field| &row[field]);
        });
        written.map_err(io::Error::other)
    }
}
