//! What makes a format, and the choice among them.

use std::fs;
use std::io::{self, BufRead};
use std::path::PathBuf;
use std::sync::LazyLock;

use lazyctx_document::open::{Class, Classifier, Fidelity, Renderer, Source};
use lazyctx_document::{Kind, Output};
use lazyctx_files::File;
use lazyctx_files::tree::{Holds, Packing};
use serde_json::Value;

use crate::extract::{Report, Writer};
use crate::{Sample, classify, extract, json_records, manuals, script};

/// A kind of file that nobody reads raw. Its module hands it to `inventory::submit!`.
pub struct Format {
    name: &'static str,
    kind: Kind,
    fidelity: Fidelity,
    precedence: Precedence,
    title: fn(&str) -> String,
    companion: fn(&File) -> Option<PathBuf>,
    input: Input,
}

inventory::collect!(Format);

/// A kind of file that holds others. Its module hands it to `inventory::submit!`.
pub struct Container(pub Packing);

inventory::collect!(Container);

pub fn packings() -> Vec<&'static Packing> {
    inventory::iter::<Container>().map(|container| &container.0).collect()
}

/// Which format reads a file that several recognise. Among equals, their names decide.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precedence {
    /// It is known by marks that only one program writes.
    Specific,
    /// It is a shape that many programs build on.
    General,
    /// It takes whatever is left of its syntax.
    Last,
}

enum Input {
    Text { recognises: fn(&Sample) -> bool, render: Render },
    Binary { recognises: fn(&File, &[u8]) -> bool, read: Extract },
}

/// How a text format takes its file.
pub enum Render {
    /// JSON Lines, a record at a time, so that a view can be extended. False for an unknown record.
    Records(fn(&Value, &mut Output) -> bool),
    /// As one stream of UTF-8.
    Whole(fn(&mut dyn BufRead, &mut Output) -> io::Result<()>),
    /// From the bytes as they are, since its parts name their own encodings.
    Undecoded(fn(&mut dyn BufRead, &mut Output) -> io::Result<()>),
}

/// How a binary format takes its file. It runs in a child process: see [`extract`].
pub type Extract = fn(fs::File, &mut Writer) -> Report;

impl Format {
    pub const fn text(name: &'static str, kind: Kind, recognises: fn(&Sample) -> bool, render: Render) -> Self {
        Self::new(name, kind, Input::Text { recognises, render })
    }

    /// `recognises` gets the file and its first bytes.
    pub const fn binary(name: &'static str, kind: Kind, recognises: fn(&File, &[u8]) -> bool, read: Extract) -> Self {
        Self::new(name, kind, Input::Binary { recognises, read })
    }

    const fn new(name: &'static str, kind: Kind, input: Input) -> Self {
        Self {
            name,
            kind,
            fidelity: Fidelity::Lossy,
            precedence: Precedence::Specific,
            title: |_| String::new(),
            companion: |_| None,
            input,
        }
    }

    /// Says how to find the title in a file's start. A listing shows it without rendering the file.
    pub const fn with_title(self, title: fn(&str) -> String) -> Self {
        Self { title, ..self }
    }

    /// Says that its view leaves nothing out.
    pub const fn lossless(self) -> Self {
        Self { fidelity: Fidelity::Lossless, ..self }
    }

    pub const fn with_precedence(self, precedence: Precedence) -> Self {
        Self { precedence, ..self }
    }

    /// Names another file that it reads. The view is made again when that changes.
    pub const fn with_companion(self, companion: fn(&File) -> Option<PathBuf>) -> Self {
        Self { companion, ..self }
    }
}

/// Every format, in the order in which they are tried.
fn all() -> impl Iterator<Item = &'static Format> {
    static SORTED: LazyLock<Vec<&Format>> = LazyLock::new(|| {
        let mut formats: Vec<&Format> = inventory::iter::<Format>().collect();
        formats.sort_by_cached_key(|format| (format.precedence, format.name));
        formats
    });
    SORTED.iter().copied()
}

/// The reader of the binary format with this name.
pub fn extractor(name: &str) -> Option<Extract> {
    match all().find(|format| format.name == name)?.input {
        Input::Binary { read, .. } => Some(read),
        Input::Text { .. } => None,
    }
}

impl Renderer for Format {
    fn name(&self) -> &'static str {
        self.name
    }

    fn kind(&self) -> Kind {
        self.kind
    }

    fn fidelity(&self) -> Fidelity {
        self.fidelity
    }

    fn can_resume(&self) -> bool {
        matches!(self.input, Input::Text { render: Render::Records(_), .. })
    }

    fn decodes_itself(&self) -> bool {
        matches!(self.input, Input::Text { render: Render::Undecoded(_), .. })
    }

    fn companion(&self, file: &File) -> Option<PathBuf> {
        (self.companion)(file)
    }

    fn title(&self, opening: &str) -> String {
        (self.title)(opening)
    }

    fn render(&self, file: &File, source: &Source, output: &mut Output) -> io::Result<()> {
        let Input::Text { render, .. } = &self.input else { return extract::in_child(self.name, file, output) };
        match *render {
            Render::Records(record) if output.can_resume => {
                let (mut input, offset, encoding) = source.resume_at(output.consumed());
                json_records::lines(&mut input, offset, encoding, record, output)
            }
            Render::Records(record) => json_records::lines(&mut source.text()?, 0, encoding_rs::UTF_8, record, output),
            Render::Whole(render) => render(&mut source.text()?, output),
            Render::Undecoded(render) => render(&mut source.undecoded()?, output),
        }
    }
}

/// What a [`Reader`](lazyctx_document::Reader) needs to read all that lazyctx can.
pub static CLASSIFIER: Classifier = Classifier { of_bytes, of_text, learn_clock: lazyctx_logs::learn_clock };

fn of_bytes(file: &File, head: &[u8]) -> Option<&'static dyn Renderer> {
    Some(all().find(|format| matches!(format.input, Input::Binary { recognises, .. } if recognises(file, head)))?)
}

fn of_text(file: &File, source: &Source) -> io::Result<Class> {
    // Some mounts say what their files are, whatever those look like.
    match file.mount.rules.holds {
        Holds::Manuals => return Ok(Class::of(&manuals::FORMAT)),
        Holds::Recordings if file.path.ends_with(".tty") => return Ok(Class::of(&script::FORMAT)),
        Holds::Recordings => return Ok(Class::plain(Kind::Terminal)),
        Holds::Anything | Holds::Histories => {}
    }
    let (name, text) = (lazyctx_document::open::plain_name(file), source.sample());
    let sample = Sample::new(&name, &text, || source.text())?;
    let format = all().find(|format| matches!(format.input, Input::Text { recognises, .. } if recognises(&sample)));
    Ok(format.map_or_else(|| Class::plain(classify::kind_of(&sample)), |format| Class::of(format)))
}
