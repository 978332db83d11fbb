//! What a [`Reader`](super::Reader) is told about formats and logs. This crate knows none of them itself.

use std::io;
use std::path::PathBuf;

use lazyctx_files::File;

use super::Source;
use super::view::Output;
use crate::Kind;
use crate::dates::LearnClock;

/// Tells what a file is.
#[derive(Debug)]
pub struct Classifier {
    /// The renderer of a file whose bytes are no text, such as a PDF, given its first bytes.
    pub of_bytes: fn(&File, &[u8]) -> Option<&'static dyn Renderer>,
    pub of_text: fn(&File, &Source) -> io::Result<Class>,
    pub learn_clock: LearnClock,
}

/// What a file is.
#[derive(Clone, Copy)]
pub struct Class {
    pub kind: Kind,
    /// `None` if its own lines are shown.
    pub renderer: Option<&'static dyn Renderer>,
}

impl Class {
    pub fn of(renderer: &'static dyn Renderer) -> Self {
        Self { kind: renderer.kind(), renderer: Some(renderer) }
    }

    pub fn plain(kind: Kind) -> Self {
        Self { kind, renderer: None }
    }

    pub(super) fn format(self) -> Option<&'static str> {
        self.renderer.map(Renderer::name)
    }
}

/// Writes the view of one format.
pub trait Renderer: Sync {
    /// It differs for every format, since the cache tells views apart by it.
    fn name(&self) -> &'static str;

    fn kind(&self) -> Kind;

    fn fidelity(&self) -> Fidelity;

    /// Whether it can go on from where it stopped, once the file has grown.
    fn can_resume(&self) -> bool;

    /// Whether its parts name their own encodings, so that the guess at the whole file's is not used.
    fn decodes_itself(&self) -> bool;

    /// Another file that the view is made from, such as an export's list of people.
    fn companion(&self, file: &File) -> Option<PathBuf>;

    /// The title in the start of a file, for listings. It is empty if there is none.
    fn title(&self, opening: &str) -> String;

    fn render(&self, file: &File, source: &Source, output: &mut Output) -> io::Result<()>;
}

/// How much of a file its view has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fidelity {
    /// All of it, in the same syntax. Only the layout may differ.
    Lossless,
    /// What people want to read. Only the file itself has the rest.
    Lossy,
}
