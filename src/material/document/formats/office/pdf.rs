//! PDF files: a section for each page. A page is only glyphs at places, which this gathers into pieces of lines.

use std::fs::File;
use std::io::Read;

use hayro_interpret::font::{Glyph, GlyphRun};
use hayro_interpret::hayro_cmap::{BfString, WritingMode};
use hayro_interpret::hayro_syntax::{DecryptionError, LoadPdfError, Pdf};
use hayro_interpret::kurbo::{Affine, BezPath, Point, Rect, Vec2};
use hayro_interpret::{
    BlendMode, ClipPath, Context, Device, DrawMode, DrawProps, Image, ImageDrawProps, InterpreterCache,
    InterpreterSettings, SoftMask, TransformExt, interpret_page,
};
use unicode_normalization::UnicodeNormalization;

use super::pdf_layout::{self, Piece};
use super::{LOCKED, Report, Writer, damaged};
use crate::material::tree::Lines;

/// Glyphs are measured in thousandths of their size.
const GLYPH_UNITS: f64 = 1000.0;
/// Gaps, in sizes of the text: one that parts words, and one that parts cells or columns.
const WORD_GAP: f64 = 0.15;
const CELL_GAP: f64 = 0.95;
/// A page with pictures and fewer characters than this has no more than a stamp or a number.
const FEWEST_CHARACTERS: usize = 20;
/// A picture that covers this much of a page may be the page.
const SCANNED_SHARE: f64 = 0.4;

pub(super) fn read(mut input: File, writer: &mut Writer) -> Report {
    let mut bytes = Vec::new();
    input.read_to_end(&mut bytes).map_err(damaged)?;
    let pdf = Pdf::new(bytes).map_err(|error| match error {
        LoadPdfError::Decryption(DecryptionError::PasswordProtected) => LOCKED.to_owned(),
        LoadPdfError::Decryption(_) => "is encrypted in a way that is not supported".to_owned(),
        LoadPdfError::Invalid => damaged(error),
    })?;
    let cache = InterpreterCache::new();
    let (mut scanned, mut unmapped) = (Vec::new(), Vec::new());
    let mut has_text = false;
    for (number, page) in (1..).zip(pdf.pages().iter()) {
        let (width, height) = page.render_dimensions();
        let area = Rect::new(0.0, 0.0, width.into(), height.into());
        let mut context = Context::new(
            page.initial_transform(true).to_kurbo(),
            area,
            &cache,
            pdf.xref(),
            InterpreterSettings::default(),
        );
        let mut glyphs = Glyphs::default();
        interpret_page(page, &mut context, &mut glyphs);

        writer.heading(1, &format!("Page {number}"));
        if glyphs.unknown * 3 > glyphs.known {
            unmapped.push(Lines::new(number, number));
        } else if glyphs.known < FEWEST_CHARACTERS
            && (glyphs.pictured > SCANNED_SHARE * area.area() || (glyphs.known == 0 && glyphs.has_drawing))
        {
            scanned.push(Lines::new(number, number));
        }
        has_text |= glyphs.known > 0;
        for line in glyphs.by_direction.into_iter().flat_map(pdf_layout::lines) {
            if line.is_heading { writer.heading(2, &line.text) } else { writer.line(&line.text) }
        }
    }
    if !has_text {
        return Err(if unmapped.is_empty() {
            "is a scan or a drawing, with no text"
        } else {
            "has fonts that do not say what their characters are"
        }
        .into());
    }
    let about = |pages: Vec<Lines>, why: &str| {
        (!pages.is_empty()).then(|| {
            format!("pages with {why}: {}", crate::base::text::shorten(&Lines::list(&Lines::merge(pages)), 120))
        })
    };
    Ok([about(scanned, "no text, such as scans"), about(unmapped, "text that cannot be decoded")]
        .into_iter()
        .flatten()
        .collect())
}

#[derive(Default)]
struct Glyphs {
    /// For each quarter turn, the pieces that run that way, turned upright and in the order of drawing.
    by_direction: [Vec<Piece>; 4],
    known: usize,
    unknown: usize,
    pictured: f64,
    has_drawing: bool,
    /// A space was drawn after the last piece.
    has_space: bool,
}

impl Glyphs {
    fn add(&mut self, said: &str, transform: Affine, width: f64, is_vertical: bool) {
        let origin = transform * Point::ZERO;
        let along =
            transform * if is_vertical { Point::new(0.0, -GLYPH_UNITS) } else { Point::new(width, 0.0) } - origin;
        let size = (transform * Point::new(0.0, GLYPH_UNITS) - origin).hypot();
        let turns = (along.angle() / std::f64::consts::FRAC_PI_2).round();
        let upright = Affine::rotate(-turns * std::f64::consts::FRAC_PI_2) * origin;
        if said.trim().is_empty() || !(size > 0.0 && upright.is_finite() && Vec2::is_finite(along)) {
            self.has_space = true;
            return;
        }
        let has_space = std::mem::take(&mut self.has_space);
        let pieces = &mut self.by_direction[(turns as i64).rem_euclid(4) as usize];
        let (left, right) = (upright.x, upright.x + along.hypot());
        if let Some(last) =
            pieces.last_mut().filter(|last| (last.baseline - upright.y).abs() < 0.6 * size.max(last.size))
        {
            let gap = (left - last.right) / size.max(last.size);
            // Some programs make text bold by drawing each glyph twice.
            if (right - last.right).abs() < 0.2 * (right - left) && last.text.ends_with(said) {
                return;
            }
            if (-0.7..CELL_GAP).contains(&gap) {
                let is_unspaced = pdf_layout::joins_unspaced(&last.text, said) && !has_space;
                if (gap > WORD_GAP && !is_unspaced) || (has_space && gap > 0.0) {
                    last.text.push(' ');
                }
                last.text.push_str(said);
                last.right = last.right.max(right);
                // A piece may open with a raised number or a small mark.
                if size > last.size && last.text.len() < 8 {
                    (last.size, last.baseline) = (size, upright.y);
                }
                return;
            }
        }
        pieces.push(Piece { text: said.to_owned(), left, right, baseline: upright.y, size, order: pieces.len() });
    }
}

impl Device<'_> for Glyphs {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, '_>, props: DrawProps<'_>, _: &DrawMode) {
        for glyph in run.glyphs() {
            let said = match glyph.as_unicode() {
                Some(BfString::Char(c)) => c.to_string(),
                Some(BfString::String(said)) => said,
                None => String::new(),
            };
            let said = match said.chars().next() {
                // Ligatures, and the radicals that some fonts give for whole Chinese characters.
                Some('\u{fb00}'..='\u{fb06}' | '\u{2f00}'..='\u{2fdf}') => said.nfkc().collect(),
                // Symbol fonts keep their bullets among the private and the control characters.
                Some(
                    '\u{80}'..='\u{9f}' | '\u{f06e}'..='\u{f076}' | '\u{f0a7}' | '\u{f0a8}' | '\u{f0b7}' | '\u{f0d8}',
                ) => "•".to_owned(),
                Some('\u{ad}') => "-".to_owned(),
                Some('\t' | '\n' | '\r') => " ".to_owned(),
                None | Some('\0'..='\u{1f}' | '\u{e000}'..='\u{f8ff}') => char::REPLACEMENT_CHARACTER.to_string(),
                Some(_) => said,
            };
            let is_unknown = said.starts_with(char::REPLACEMENT_CHARACTER);
            self.unknown += usize::from(is_unknown);
            self.known += usize::from(!is_unknown && !said.trim().is_empty());
            let width = match &**glyph {
                Glyph::Outline(outline) => outline.advance_width(),
                Glyph::Type3(drawn) => drawn.advance_width(),
            };
            let width = width.filter(|width| *width > 0.0).map_or(GLYPH_UNITS / 2.0, f64::from);
            self.add(&said, props.transform * glyph.transform(), width, run.writing_mode() == WritingMode::Vertical);
        }
    }

    fn draw_image(&mut self, image: Image<'_, '_>, props: ImageDrawProps<'_>) {
        self.has_drawing = true;
        self.pictured += props.transform.determinant().abs() * f64::from(image.width()) * f64::from(image.height());
    }

    fn draw_path(&mut self, path: &BezPath, _: DrawProps<'_>, _: &DrawMode) {
        // A blank page may have a background or a rule.
        self.has_drawing |= path.elements().len() > 6;
    }

    fn push_clip_path(&mut self, _: &ClipPath) {}
    fn push_transparency_group(&mut self, _: f32, _: Option<SoftMask<'_>>, _: BlendMode, _: bool, _: bool) {}
    fn pop_clip(&mut self) {}
    fn pop_transparency_group(&mut self) {}
}
