//! Opening a file: deciding how to read it, and making a view where it needs one.

mod format;
mod preview;
mod source;
mod storage;
mod target;
pub mod view;

use std::io;
use std::path::PathBuf;

use lazyctx_files::{Config, File, FileState, Homes, Masks};
use lazyctx_reply::{Deadline, Error, Lines, OrLog, Result, text};
use xxhash_rust::xxh3::xxh3_64;

pub use self::format::{Class, Classifier, Fidelity, Renderer};
use self::preview::Archive;
pub use self::preview::{ARCHIVED, Preview};
pub use self::source::{Source, head_of, plain_name};
pub use self::storage::{Storage, extension_for};
pub use self::target::Target;
use self::view::{Output, ViewCache};
use crate::dates::{Claims, StatedDate};
use crate::structure::Structure;
use crate::structure::frontmatter::Frontmatter;
use crate::structure::outline::Syntax;
use crate::text::clean::Cleaning;
use crate::text::{Body, Revision, Text};
use crate::{Document, Kind, Origin};

/// How many of a view's first lines may hold its title and its date.
const OPENING_LINES: u64 = 8;

/// Opens documents.
#[derive(Debug, Clone)]
pub struct Reader {
    /// The folder in which views are cached.
    views: PathBuf,
    pub masks: Masks,
    masks_fingerprint: String,
    pub archive: Archive,
    classifier: &'static Classifier,
}

/// What reading a file gives, in place or through a view.
struct Content {
    text: Text,
    structure: Structure,
    origin: Origin,
    /// As its format gives it.
    date: String,
    kind: Option<Kind>,
}

impl Reader {
    pub fn new(homes: &Homes, config: &Config, classifier: &'static Classifier) -> Result<Self> {
        let masks = Masks::new(config)?;
        let views = homes.versioned_cache().join("views");
        Ok(Self { views, masks, masks_fingerprint: masks.fingerprint(), archive: Archive::new(config), classifier })
    }

    /// The document in a file; `None` if the file is binary.
    pub fn open(&self, file: &File, deadline: &Deadline) -> Result<Option<Document>> {
        self.read(file, false, deadline).map_err(|error| Error::reading(&file.path, &error))
    }

    /// The file's own lines, with no rendering.
    pub fn open_raw(&self, file: &File, deadline: &Deadline) -> Result<Option<Document>> {
        self.read(file, true, deadline).map_err(|error| Error::reading(&file.path, &error))
    }

    /// What a file's first bytes say of it; `None` if it is binary.
    pub fn preview(&self, file: &File) -> Result<Option<Preview>> {
        self.read_preview(file).map_err(|error| Error::reading(&file.path, &error))
    }

    /// Removes the views of files that are gone.
    pub fn sweep(&self) {
        ViewCache::sweep(&self.views);
    }

    /// Reads every view whole, and removes those that are damaged.
    pub fn drop_damaged_views(&self) {
        ViewCache::drop_damaged(&self.views);
    }

    /// Removes the views of these files, and those made under other rules for masking.
    pub fn drop_views(&self, sources: &[PathBuf]) -> io::Result<()> {
        ViewCache::drop_all(&self.views, sources, &self.masks_fingerprint)
    }

    fn read_preview(&self, file: &File) -> io::Result<Option<Preview>> {
        let Some(source) = Source::open(file, self.classifier)? else { return Ok(None) };
        let class = source.classify(file, self.classifier)?;
        let opening = self.masks.apply(&source.opening());
        let title = match class.renderer {
            Some(renderer) if class.kind.needs_view() => renderer.title(&opening),
            _ => preview::title(class.kind, &opening),
        };
        Ok(Some(Preview {
            kind: class.kind,
            kind_name: class.kind.name(class.format()),
            fidelity: class.renderer.map_or(Fidelity::Lossless, Renderer::fidelity),
            title: text::shorten(&title, 80).replace(" · ", " - "),
            is_archived: self.is_archived(file, &source),
            is_read_in_place: class.renderer.is_none() && !source.is_compressed(),
            has_own_lines: source.binary_format.is_none(),
        }))
    }

    fn is_archived(&self, file: &File, source: &Source) -> bool {
        let may_declare = file.mount.rules.has_archive && source.head.iter().take(4).any(|byte| *byte == b'-');
        self.archive.holds(file) || (may_declare && self.archive.is_declared(&source.opening()))
    }

    fn read(&self, file: &File, is_raw: bool, deadline: &Deadline) -> io::Result<Option<Document>> {
        let _span = tracing::trace_span!("open").entered();
        let Some(source) = Source::open(file, self.classifier)? else { return Ok(None) };
        let mut class = source.classify(file, self.classifier)?;
        if is_raw {
            if source.binary_format.is_some() {
                return Ok(None);
            }
            class = Class::plain(if class.kind.needs_view() { Kind::Text } else { class.kind });
        }
        // In a container, any change to it shows in the file's own state.
        let companion = class.renderer.filter(|_| !file.is_packed()).and_then(|renderer| renderer.companion(file));
        let companion =
            companion.map(|path| (path.clone(), FileState::read(&path).or_log("looking at a companion file")));
        let Content { text, mut structure, mut origin, date, kind } =
            self.content(file, &source, class, is_raw, deadline)?;
        let head = source.opening();
        let mut title = String::new();
        if let Some(renderer) = class.renderer {
            structure.syntax = Syntax::of_view(class.kind);
            if class.kind.needs_view() {
                title = renderer.title(&self.masks.apply(&head));
            }
        } else {
            structure.syntax = Syntax::of(class.kind, &plain_name(file), &head);
        }
        let opening = match class.kind {
            Kind::Formatted => opening_of_view(&text, &structure)?.into(),
            kind if kind != Kind::Workbook && structure.syntax.has_headings() => head,
            _ => "".into(),
        };
        origin.stated = StatedDate::of(file, &Claims { date: &date, title: &title, opening: &opening });
        let aliases = self.masks.apply(&Frontmatter::read(&opening).aliases());
        origin.name = text::squeeze(&format!("{} {title} {aliases}", searchable_name(file)));
        origin.companion = companion;
        origin.format = class.format();
        origin.is_archived = self.is_archived(file, &source);
        origin.sender = file.sender().map(|sender| self.masks.apply(sender));
        origin.about = file.describe();
        if !class.renderer.is_some_and(Renderer::decodes_itself) {
            origin.notes.extend(source.encoding.doubt());
        }
        Ok(Some(Document::new(kind.unwrap_or(class.kind), text, structure, origin, self.classifier.learn_clock)))
    }

    fn content(
        &self,
        file: &File,
        source: &Source,
        class: Class,
        is_raw: bool,
        deadline: &Deadline,
    ) -> io::Result<Content> {
        let is_json = class.kind == Kind::Json || (class.kind == Kind::Log && source.head.starts_with(b"{"));
        let cleaning =
            Cleaning { encoding: source.encoding.encoding, masks: self.masks, reads_escapes: is_json && !is_raw };
        let companion = class
            .renderer
            .and_then(|renderer| file.neighbour(&renderer.companion(file)?).or_log("finding a companion file"));
        let companion_version = companion.as_ref().map(|file| (&file.real, file.state));
        let rules = (
            class.format(),
            class.kind,
            source.encoding,
            cleaning.reads_escapes,
            companion_version,
            &self.masks_fingerprint,
        );
        let decoding_key = xxh3_64(format!("{rules:?}").as_bytes());
        let revision = Revision { state: source.state, opened: source.opened, decoding_key, grows: true };
        let cache = ViewCache::new(&self.views, &file.real, class.renderer.is_some(), &self.masks_fingerprint);

        if class.renderer.is_none() && source.is_seekable() {
            let start = source.encoding.bom_length as u64;
            let body = Body {
                range: start..source.state.size.max(start),
                bytes: source.bytes.clone(),
                cleaning: Some(cleaning),
            };
            let text = Text::new(body, revision, Some(cache.folder));
            return Ok(Content {
                text,
                structure: Structure::default(),
                origin: Origin::default(),
                date: String::new(),
                kind: None,
            });
        }
        let mut output = Output::new(&cache, cleaning, deadline);
        output.companion = companion;
        view::load_or_render(file, source, class.renderer, revision, output)?.into_content(revision, cache)
    }
}

/// The first lines, without one that only numbers the first page.
fn opening_of_view(text: &Text, structure: &Structure) -> io::Result<String> {
    text.read(Lines::new(1 + u64::from(structure.is_printed()), OPENING_LINES))
}

/// A file's name without its extension. A README is about its folder, and takes that name too.
fn searchable_name(file: &File) -> String {
    let name = file.name();
    let stem = name.rsplit_once('.').map_or(&*name, |(stem, _)| stem);
    match file.key().rsplit('/').nth(1) {
        Some(folder) if ["readme", "index"].contains(&stem.to_lowercase().as_str()) => format!("{folder} {stem}"),
        _ => stem.to_owned(),
    }
}
