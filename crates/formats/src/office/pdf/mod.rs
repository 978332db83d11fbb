//! PDF files. A page is only glyphs with positions, so all else is inferred, in these steps:
//!
//! 1. `drawing` has `glyphs` collect what a page draws, and `annotations` add its form's values and its comments.
//! 2. `pieces` joins glyphs into runs of text, and `columns` puts those in reading order.
//! 3. `paragraphs` and `tables` make blocks of them.
//! 4. With all pages known, `hyphens` mends broken words, and `bookmarks` and `headings` give the sections.

mod annotations;
mod bookmarks;
mod cells;
mod columns;
mod drawing;
mod fonts;
mod fractions;
mod glyphs;
mod headings;
mod hyphens;
mod overlays;
mod overprints;
mod page;
mod paragraphs;
mod pieces;
mod right_to_left;
mod rules;
mod tables;
mod tick_boxes;

use std::fs::File;
use std::io::Read;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};
use std::time::Instant;

use hayro_interpret::InterpreterCache;
use hayro_interpret::hayro_syntax::object::{self, Array, Dict};
use hayro_interpret::hayro_syntax::page::Page;
use hayro_interpret::hayro_syntax::{DecryptionError, LoadPdfError, Pdf};
use lazyctx_document::Kind;
use lazyctx_document::structure::{Heads, is_figure};
use lazyctx_reply::{Lines, text};

use self::cells::Column;
use self::drawing::Drawing;
use self::fonts::Fonts;
use self::page::{Block, Content, Fault, PageText};
use super::{LOCKED, Report, Writer, damaged};
use crate::Format;
use crate::extract::TIME_LIMIT;
use crate::line::Line;

inventory::submit!(Format::binary("pdf", Kind::Formatted, recognises, read));

/// The parser keeps all that it has unpacked, so the file is opened afresh after this many pages.
const PAGES_AT_ONCE: usize = 200;
const PAGES_WAITING: usize = 4;

pub fn starts(head: &[u8]) -> bool {
    head.trim_ascii_start().starts_with(b"%PDF-")
}

/// Some programs write a few bytes before the header.
pub fn has_header(head: &[u8]) -> bool {
    memchr::memmem::find(&head[..head.len().min(1024)], b"%PDF-").is_some()
}

fn recognises(file: &lazyctx_files::File, head: &[u8]) -> bool {
    starts(head) || (super::extension_in_name(file) == "pdf" && has_header(head))
}

pub fn open(bytes: &Arc<Vec<u8>>) -> Result<Pdf, String> {
    Pdf::new(Arc::clone(bytes)).map_err(|error| match error {
        LoadPdfError::Decryption(DecryptionError::PasswordProtected) => LOCKED.to_owned(),
        LoadPdfError::Decryption(_) => "is encrypted in a way that is not supported".to_owned(),
        LoadPdfError::Invalid => damaged(error),
    })
}

fn read(mut input: File, writer: &mut Writer) -> Report {
    let mut bytes = Vec::new();
    input.read_to_end(&mut bytes).map_err(damaged)?;
    let bytes = Arc::new(bytes);
    let pdf = open(&bytes)?;
    let mut pages = read_pages(&bytes, pdf.pages().len())?;
    let mut notes = missing_parts(&pdf, pages.len());
    let having = |fault| listed(&pages, fault);
    let all = text::plural(pages.len(), "page");
    if pages.iter().all(|page| page.blocks.is_empty() || page.fault == Some(Fault::Unmapped) && !page.has_known_text) {
        return Err(match (having(Fault::Unmapped), having(Fault::Damaged)) {
            (Some(_), _) => format!("has fonts that do not say what their characters are; {LOOK} ({all})"),
            (_, Some(_)) => damaged("its pages cannot be unpacked"),
            _ => format!("is a scan or a drawing, with no text; {LOOK} ({all})"),
        });
    }
    notes.extend(having(Fault::Damaged).map(|pages| format!("damaged pages, which are left out: {pages}")));
    notes.extend(having(Fault::Scanned).map(|pages| format!("pages with no text, such as scans: {pages}; {LOOK}")));
    notes.extend(
        having(Fault::Unmapped).map(|pages| format!("pages with text that cannot be decoded: {pages}; {LOOK}")),
    );

    hyphens::mend(&mut pages);
    page::mark_margins(&mut pages);
    headings::mark(&mut pages);
    bookmarks::apply(&pdf, &mut pages);
    let mut last_table = None;
    for (number, page) in (1..).zip(pages) {
        write_page(number, page, &mut last_table, writer);
    }
    Ok(notes)
}

const LOOK: &str = "to see a page, fetch PATH#page N with image";

/// As many as there is time for. One is laid out while the next is drawn.
fn read_pages(bytes: &Arc<Vec<u8>>, count: usize) -> Result<Vec<PageText>, String> {
    let (sender, drawings) = mpsc::sync_channel(PAGES_WAITING);
    std::thread::scope(|scope| {
        let laying_out = scope.spawn(|| {
            let mut last_columns = Vec::new();
            let lay_out = |drawing| catch_unwind(AssertUnwindSafe(|| PageText::of(drawing, &mut last_columns)));
            let damaged = |_| PageText { fault: Some(Fault::Damaged), ..PageText::default() };
            drawings.into_iter().map(lay_out).map(|page| page.unwrap_or_else(damaged)).collect()
        });
        draw_pages(bytes, count, sender)?;
        laying_out.join().map_err(|_| damaged("its pages cannot be laid out"))
    })
}

fn draw_pages(bytes: &Arc<Vec<u8>>, count: usize, drawings: mpsc::SyncSender<Drawing>) -> Result<(), String> {
    let began = Instant::now();
    let mut fonts = Fonts::default();
    for first in (0..count).step_by(PAGES_AT_ONCE) {
        let pdf = open(bytes)?;
        let cache = InterpreterCache::new();
        for page in pdf.pages().iter().skip(first).take(PAGES_AT_ONCE) {
            if lazyctx_process::worker::time_worked(began) > TIME_LIMIT * 9 / 10 {
                return Ok(());
            }
            let drawing = catch_unwind(AssertUnwindSafe(|| Drawing::of(page, &cache, &mut fonts)));
            drawings
                .send(drawing.unwrap_or_else(|_| Drawing { is_damaged: true, ..Drawing::default() }))
                .map_err(damaged)?;
        }
    }
    Ok(())
}

/// All that one page says, a block a line.
pub fn text_on(page: &Page) -> String {
    let drawing = Drawing::of(page, &InterpreterCache::new(), &mut Fonts::default());
    PageText::of(drawing, &mut Vec::new()).blocks.iter().map(|block| block.content.text() + "\n").collect()
}

/// The numbers of the pages that have a fault, if any has.
fn listed(pages: &[PageText], fault: Fault) -> Option<String> {
    let faulty = (1..).zip(pages).filter(|(_, page)| page.fault == Some(fault));
    let listed = Lines::list(&Lines::merge(faulty.map(|(number, _)| Lines::new(number, number)).collect()));
    (!listed.is_empty()).then(|| text::shorten(&listed, 120).into_owned())
}

/// Says what the file has, or once had, beyond the `read` pages.
fn missing_parts(pdf: &Pdf, read: usize) -> Vec<String> {
    let catalog = catalog(pdf);
    let found = pdf.pages().len();
    let stated = catalog.get::<Dict>("Pages").and_then(|pages| pages.get::<usize>("Count")).unwrap_or(found);
    let bytes = pdf.data().as_ref();
    let after_end = memchr::memmem::rfind(bytes, b"%%EOF").map_or(bytes, |end| &bytes[end..]);
    let mut notes = Vec::new();
    if read < found {
        notes.push(format!("only pages 1-{read} of {found} could be read in {} s", TIME_LIMIT.as_secs()));
    } else if found < stated {
        notes.push(format!("it is cut short or damaged: {} of its {stated} pages are missing", stated - found));
    } else if memchr::memmem::find(after_end, b" obj").is_some() {
        notes.push("it is cut short, so pages, fonts or later changes may be missing".to_owned());
    }
    let form = catalog.get::<Dict>("AcroForm").filter(|form| form.contains_key("XFA"));
    if form.is_some_and(|form| form.get::<Array>("Fields").is_none_or(|fields| fields.raw_iter().next().is_none())) {
        notes.push("it is an XFA form, whose fields are not read; print it to a new PDF".to_owned());
    }
    if catalog.get::<Dict>("Names").is_some_and(|names| names.contains_key("EmbeddedFiles")) {
        notes.push("the files that are attached to it are not read".to_owned());
    }
    notes
}

fn catalog(pdf: &Pdf) -> Dict<'_> {
    pdf.xref().get(pdf.xref().root_id()).unwrap_or_default()
}

/// A table that the next one may continue.
struct LastTable {
    columns: Vec<Column>,
    page: u32,
    /// It reaches down to where a page's text ends.
    fills_its_page: bool,
    /// How many short lines have come since, which may be the labels of its rows.
    labels: usize,
}

impl LastTable {
    const MAX_LABELS: usize = 2;
    const LONGEST_LABEL: usize = 80;

    /// Rows of text continue it only where a page's end broke it off. Rows of figures have no other heads.
    fn is_continued_by(&self, first_row: &[String], next: &Self) -> bool {
        let has_figures = first_row.iter().skip(1).any(|cell| is_figure(cell));
        let was_broken_off = self.fills_its_page && self.labels == 0 && next.page == self.page + 1;
        let is_aligned = self.columns.iter().zip(&next.columns).all(|(a, b)| a.0 < b.1 && b.0 < a.1);
        self.columns.len() == next.columns.len()
            && (was_broken_off || (has_figures && is_aligned && next.page <= self.page + 1))
    }
}

fn write_page(number: u32, page: PageText, last_table: &mut Option<LastTable>, writer: &mut Writer) {
    writer.write(Line::Page { label: format!("Page {number}"), number: Some(number) });
    if page.is_picture {
        writer.write(Line::Picture);
    }
    for Block { content, is_margin, heading, sections, columns, area, .. } in page.blocks {
        for (level, title) in sections {
            writer.write(Line::Section { level, title });
        }
        match (content, heading) {
            (Content::Table(rows), None) if !is_margin => {
                let first_row = rows.first().map_or(&[][..], Vec::as_slice);
                let table = LastTable { columns, page: number, fills_its_page: area.y1 > 0.7 * page.height, labels: 0 };
                let continues = last_table.as_ref().is_some_and(|last| last.is_continued_by(first_row, &table));
                *last_table = Some(table);
                writer.write(Line::Table(if continues { Heads::Earlier } else { Heads::Unknown }));
                rows.iter().for_each(|row| writer.write(Line::row(row)));
            }
            (content, None) if is_margin => writer.write(Line::Margin(content.text())),
            (content, heading) => {
                let text = content.text();
                let may_go_on =
                    |last: &LastTable| last.labels < LastTable::MAX_LABELS && text.len() <= LastTable::LONGEST_LABEL;
                *last_table =
                    last_table.take().filter(may_go_on).map(|last| LastTable { labels: last.labels + 1, ..last });
                writer.write(match heading {
                    Some(level) => Line::Heading { level, title: text },
                    None => Line::Text(text),
                });
            }
        }
    }
}

/// A string that is meant to be read, such as a bookmark's title, on one line.
fn text_of(string: &object::String) -> String {
    /// Where PDF's own encoding differs from Latin-1, from 0x80 on.
    const UPPER: &str = "•†‡…—–ƒ⁄‹›−‰„“”‘’‚™ﬁﬂŁŒŠŸŽıłœšž\u{fffd}€";
    let bytes = string.as_bytes();
    let of_byte =
        |byte: &u8| byte.checked_sub(0x80).and_then(|at| UPPER.chars().nth(at.into())).unwrap_or(char::from(*byte));
    let decoded = match encoding_rs::Encoding::for_bom(bytes) {
        Some((encoding, _)) => encoding.decode_with_bom_removal(bytes).0.into_owned(),
        None => bytes.iter().map(of_byte).collect(),
    };
    text::squeeze(&decoded.replace('\0', ""))
}

fn text_at(dictionary: &Dict, key: &str) -> Option<String> {
    dictionary.get::<object::String>(key).map(|string| text_of(&string))
}
