//! What one call of a tool works with.

use std::sync::Arc;
use std::time::Duration;

use lazyctx_document::open::{Fidelity, Preview};
use lazyctx_document::{Document, Reader, Storage, Target};
use lazyctx_embedding::Embeddings;
use lazyctx_files::store::RENDERING;
use lazyctx_files::tree::{Located, Node};
use lazyctx_files::{Config, File, Tree, disk};
use lazyctx_gateway::Gateway;
use lazyctx_index::Indexes;
use lazyctx_reply::{Deadline, Error, OrLog, Result, text};

use crate::account;
use crate::manuals::Manuals;
use crate::mounts::Mounts;
use crate::workspace::{Mode, Workspace};

const MIN_WALK_TIME: Duration = Duration::from_secs(10);
/// The conversation that is making a call must have written to its history at least this recently.
const MAX_PAUSE: Duration = Duration::from_secs(600);

pub struct Call<'a> {
    pub config: &'a Config,
    pub storage: &'a Storage,
    pub reader: &'a Reader,
    pub mounts: &'a Mounts,
    pub indexes: &'a Indexes,
    pub manuals: &'a Manuals,
    pub embeddings: &'a Arc<Embeddings>,
    pub gateway: &'a Arc<Gateway>,
    pub mode: Mode,
    pub explains: bool,
    /// As it was when the call began.
    pub tree: Tree,
    pub deadline: Deadline,
    /// A listing of files cannot be resumed, so it gets at least `MIN_WALK_TIME`.
    pub walk_deadline: Deadline,
}

impl<'a> Call<'a> {
    pub fn new(workspace: &'a Workspace, deadline: &Deadline) -> Self {
        let Workspace { config, storage, mounts, indexes, manuals, embeddings, gateway, mode, .. } = workspace;
        Self {
            config,
            storage,
            reader: &storage.reader,
            mounts,
            indexes,
            manuals,
            embeddings,
            gateway,
            mode: *mode,
            explains: workspace.explains,
            tree: mounts.tree(),
            deadline: deadline.within(config.time_limit()),
            walk_deadline: deadline.within(config.time_limit().max(MIN_WALK_TIME)),
        }
    }

    /// The file at a path. If it is a stored one, it counts as used.
    pub fn use_file(&self, path: &str) -> Result<Target> {
        let Located { node: Node::File { file, part }, ranges } = self.locate(path)? else {
            return Err(is_a_folder(path));
        };
        account::note_use(&self.storage.store, &file.path);
        Ok(Target::new(file, part, ranges))
    }

    /// The document that a target names: the file's, or one of its parts.
    pub fn open(&self, target: &Target) -> Result<Document> {
        let opened = self.indexes.open(&target.file, &self.indexes.snapshot(&target.file.mount), &self.deadline)?;
        let document = opened.ok_or_else(|| is_binary(target))?.document;
        Ok(match target.find_part(&document)? {
            Some(part) => document.part(part),
            None => document,
        })
    }

    /// For a document that the reply can do without. Only the error's kind is logged, as its text may quote the file.
    pub fn try_open(&self, target: &Target) -> Option<Document> {
        self.open(target).map_err(|error| error.kind).or_log("opening a document")
    }

    /// Like [`Self::try_open`], for a preview. Also `None` for a binary file.
    pub fn try_preview(&self, file: &File) -> Option<Preview> {
        self.reader.preview(file).map_err(|error| error.kind).or_log("previewing a file")?
    }

    /// A whole file: its document, or with `is_raw` its own lines.
    pub fn open_file(&self, file: &File, is_raw: bool) -> Result<Document> {
        let target = Target::from(file.clone());
        if is_raw {
            self.reader.open_raw(file, &self.deadline)?.ok_or_else(|| is_binary(&target))
        } else {
            self.open(&target)
        }
    }

    /// `chats/previous` assumes that the newest history is this conversation's, but not every client keeps one.
    pub fn doubt_about_previous(&self, path: &str) -> Option<String> {
        if !path.starts_with("chats/previous") {
            return None;
        }
        let Node::File { file, .. } = self.tree.locate("chats/last").ok()?.node else { return None };
        let age = disk::age_of(&file.real).filter(|age| *age > MAX_PAUSE)?;
        let age = text::age(age.as_secs() as i64);
        Some(format!("chats/last is newer ({age}); if that is not this conversation, it is the one before"))
    }

    /// For a mail, a note with the paths of its attachments.
    pub fn about_attachments(&self, file: &File) -> Option<String> {
        let node = Node::File { file: file.clone(), part: None };
        let files = self.tree.list(&node, |_| true, &self.deadline).files;
        let paths: Vec<&str> = files.iter().skip(1).map(|attachment| attachment.path.as_str()).collect();
        (!paths.is_empty()).then(|| format!("its attachments open as {}", text::some_of(&paths, 2)))
    }

    /// Warns that line numbers may be stale. Only a lossy view can be numbered differently by another release.
    pub fn doubt_about_lines(&self, file: &File) -> Option<String> {
        let rendering = file.mount.owner.rendering(&file.real).filter(|rendering| *rendering != RENDERING)?;
        let preview = self.try_preview(file)?;
        let release = if rendering < RENDERING { "an earlier" } else { "a later" };
        (preview.fidelity == Fidelity::Lossy)
            .then(|| format!("{release} release saved this, and its lines may have moved"))
    }

    pub fn remedy_for_unread(&self) -> &'static str {
        if self.mode == Mode::CommandLine { "run lazyctx index" } else { "ask again shortly" }
    }

    pub fn masked(&self, text: &str) -> String {
        self.storage.masked(text)
    }
}

pub fn is_a_folder(path: &str) -> Error {
    Error::invalid(format!("{} is a folder", text::quoted(path)), "Browse it, then fetch one of its documents.")
}

/// How a file that is not read can be made readable, going by its name.
pub fn conversion(path: &str) -> Option<&'static str> {
    Some(match path.rsplit_once('.')?.1.to_lowercase().as_str() {
        "mp3" | "m4a" | "wav" | "ogg" | "opus" | "flac" | "aac" | "amr" | "wma" | "mp4" | "mov" | "mkv" | "webm" => {
            "Transcribe a recording first, as with whisper --output_format vtt, and read the transcript."
        }
        "7z" | "rar" | "tar" | "tgz" => "Of archives only zip is read, so unpack the others.",
        "pst" | "ost" => "Convert Outlook's folders to mbox, as with readpst.",
        "pages" | "numbers" => "Export it from its program as DOCX, XLSX or PDF.",
        _ => return None,
    })
}

pub fn is_binary(target: &Target) -> Error {
    let otherwise = "If it is a PDF or an Office file, leave out raw and jq. If it is a picture, fetch it with image. Otherwise convert it to text.";
    Error::invalid(
        "is a binary file, so it has no lines of its own",
        conversion(&target.file.path).unwrap_or(otherwise),
    )
    .about(&target.file.path)
}
