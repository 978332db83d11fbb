//! What a path asks for within a file: all of it, one of its parts, or some lines.

use super::{Document, Part};
use crate::error::{Error, Result};
use crate::text::did_you_mean;
use crate::tree::{self, File, Lines};

#[derive(Clone)]
pub struct Target {
    pub file: File,
    pub part: Option<String>,
    /// Counted within the part, if there is one.
    pub lines: Option<Lines>,
    /// The lines of the whole file that a window of time leaves, in order.
    pub window: Option<Vec<Lines>>,
}

impl From<File> for Target {
    fn from(file: File) -> Self {
        Self { file, part: None, lines: None, window: None }
    }
}

impl Target {
    pub fn new(file: File, part: Option<String>, lines: Option<Lines>) -> Self {
        Self { file, part, lines, window: None }
    }

    pub fn is_whole(&self) -> bool {
        self.part.is_none() && self.lines.is_none() && self.window.is_none()
    }

    /// The stretches of `lines` that are in the window.
    pub fn in_window(&self, lines: Lines) -> Vec<Lines> {
        self.window.as_deref().unwrap_or(&[Lines::ALL]).iter().filter_map(|stretch| stretch.overlap(lines)).collect()
    }

    /// The path, without the lines.
    pub fn path(&self) -> String {
        self.part.as_ref().map_or_else(|| self.file.path.clone(), |part| tree::child(&self.file.path, part))
    }

    pub fn find_part<'a>(&self, document: &'a Document) -> Result<Option<&'a Part>> {
        let Some(name) = &self.part else { return Ok(None) };
        document.parts.iter().find(|part| part.name == *name).map(Some).ok_or_else(|| {
            let paths = document.parts.iter().map(|part| tree::child(&self.file.path, &part.name));
            let hint = match did_you_mean(name, paths) {
                hint if hint.is_empty() => format!(" Browse {} to see what it holds.", self.file.path),
                hint => hint,
            };
            Error::not_found(format!("{} does not exist.{hint}", self.path()))
        })
    }

    /// The lines asked for, counted through the whole file.
    pub fn lines_in(&self, document: &Document) -> Result<Lines> {
        let lines = self.lines.unwrap_or(Lines::ALL);
        let lines = self.find_part(document)?.map_or(lines, |part| {
            let before = part.first_line - 1;
            Lines::new(before.saturating_add(lines.first), before + lines.last.min(part.line_count))
        });
        let stretches = self.in_window(lines);
        Ok(stretches
            .first()
            .zip(stretches.last())
            .map_or(Lines::new(2, 1), |(first, last)| Lines::new(first.first, last.last)))
    }

    /// The path that a line of the whole file is shown under, and the lines that this path has.
    pub fn address(&self, document: &Document, line: u64) -> (String, Lines) {
        match document.part_at(line) {
            Some(part) => {
                let lines = Lines::new(part.first_line, part.first_line + part.line_count - 1);
                (tree::child(&self.file.path, &part.name), lines)
            }
            None => (self.file.path.clone(), Lines::ALL),
        }
    }
}
