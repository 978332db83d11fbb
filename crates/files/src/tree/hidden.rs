//! What the user has hidden from models, in a client's own ignore file such as `.cursorignore`.
//!
//! It differs from what is only ignored: it never opens, even by its exact path, and logs are no exception. All such
//! files count whichever client is asking, and so do those above a root.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, fs, io};

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use lazyctx_reply::{Error, text};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::names;
use crate::disk;

/// Those of Cursor, Gemini CLI, Gemini Code Assist, Windsurf, JetBrains, Cline and Roo Code. All have git's syntax.
pub const HIDING_FILES: [&str; 7] =
    [".cursorignore", ".geminiignore", ".aiexclude", ".codeiumignore", ".aiignore", ".clineignore", ".rooignore"];

/// The rule that hides something.
#[derive(Debug, Clone)]
pub struct Hidden {
    file: PathBuf,
    /// `None` if the file cannot be read, and so hides all that is in its folder.
    pattern: Option<String>,
}

impl Hidden {
    /// What a model is told. It names no pattern, which might itself be telling.
    pub fn cause(&self) -> String {
        let file = self.file.display();
        if self.is_unreadable() {
            format!("is hidden from models wherever {file} applies, since that cannot be read as UTF-8")
        } else {
            format!("is hidden from models by {file}")
        }
    }

    pub(super) fn is_unreadable(&self) -> bool {
        self.pattern.is_none()
    }

    pub(super) fn error(&self, path: &str) -> Error {
        Error::denied(self.cause(), "Only the user can change that file. Retrying will not help.").about(path)
    }
}

impl fmt::Display for Hidden {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.pattern {
            Some(pattern) => write!(f, "{} in {}", text::quoted(pattern), self.file.display()),
            None => write!(f, "{}, which cannot be read", self.file.display()),
        }
    }
}

/// The hiding files that are in force in a folder.
#[derive(Clone, Default)]
pub struct Hiding {
    files: Vec<Arc<RuleFile>>,
    /// A hash of their paths and contents.
    pub(super) fingerprint: u64,
}

struct RuleFile {
    path: PathBuf,
    /// `None` if it cannot be read.
    rules: Option<Gitignore>,
}

impl Hiding {
    /// Those of all the folders above a file or a folder, unless one of them hides it. `real` is free of links.
    pub(super) fn above(real: &Path, is_folder: bool) -> Result<Self, Hidden> {
        let mut chain: Vec<&Path> = real.ancestors().collect();
        chain.reverse();
        let mut hiding = Self::default();
        for pair in chain.windows(2) {
            hiding.read(pair[0]);
            if let Some(hidden) = hiding.check(pair[1], is_folder || pair[1] != real) {
                return Err(hidden);
            }
        }
        Ok(hiding)
    }

    /// Those for the entries of a folder, unless that is hidden itself.
    pub fn inside(folder: &Path) -> Result<Self, Hidden> {
        let mut hiding = Self::above(folder, true)?;
        hiding.read(folder);
        Ok(hiding)
    }

    /// Adds the files in a folder. True if one is a link, which may change with no event in that folder.
    pub(super) fn read(&mut self, folder: &Path) -> bool {
        let mut has_link = false;
        for path in HIDING_FILES.map(|name| folder.join(name)) {
            // In a folder that cannot be entered, nothing can be opened either.
            let Ok(entry) = path.symlink_metadata() else { continue };
            has_link |= entry.is_symlink();
            let content = match read_regular(&path) {
                Err(error) if disk::is_absent(&error) => continue,
                content => content.ok(),
            };
            self.add(path, content);
        }
        has_link
    }

    /// `content` is `None` if the file cannot be read.
    pub(super) fn add(&mut self, path: PathBuf, content: Option<Vec<u8>>) {
        let seed = xxh3_64_with_seed(path.as_os_str().as_encoded_bytes(), self.fingerprint);
        self.fingerprint = xxh3_64_with_seed(content.as_deref().unwrap_or(b"*"), seed);
        self.files.push(Arc::new(RuleFile { rules: content.and_then(|bytes| parse(&bytes)), path }));
    }

    /// For an entry of a folder that is not hidden. No file's `!` brings back what another file hides.
    pub fn check(&self, real: &Path, is_folder: bool) -> Option<Hidden> {
        self.files.iter().find_map(|file| file.check(real, is_folder))
    }
}

impl RuleFile {
    fn check(&self, real: &Path, is_folder: bool) -> Option<Hidden> {
        let Some(rules) = &self.rules else { return Some(Hidden { file: self.path.clone(), pattern: None }) };
        let inside = real.strip_prefix(self.path.parent()?).ok()?.to_string_lossy();
        match rules.matched(&*names::composed(&inside), is_folder) {
            Match::Ignore(glob) => Some(Hidden { file: self.path.clone(), pattern: Some(glob.original().to_owned()) }),
            Match::Whitelist(_) | Match::None => None,
        }
    }
}

/// It follows a link, since such a file is often one to `.gitignore`.
fn read_regular(path: &Path) -> io::Result<Vec<u8>> {
    if path.metadata()?.is_file() { fs::read(path) } else { Err(io::ErrorKind::NotFound.into()) }
}

/// `None` if it is not text, or has too many patterns. Case does not count, since some clients overlook it.
fn parse(bytes: &[u8]) -> Option<Gitignore> {
    let (content, _, has_errors) = encoding_rs::UTF_8.decode(bytes);
    let mut builder = GitignoreBuilder::new(".");
    builder.case_insensitive(true).ok()?;
    for line in names::composed(&content).split(['\n', '\r']) {
        // A pattern that was saved in another encoding would match nothing, and so leave its files in sight.
        if has_errors && !line.starts_with('#') && line.contains(char::REPLACEMENT_CHARACTER) {
            return None;
        }
        if builder.add_line(None, line).is_err() {
            builder.add_line(None, &globset::escape(line.trim_end_matches('\\'))).ok()?;
        }
    }
    builder.build().ok()
}
