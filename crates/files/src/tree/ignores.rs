//! The ignore files that are in force in a folder.

use std::path::Path;
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use lazyctx_reply::OrLog;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Hiding;

pub const IGNORE_FILES: [&str; 2] = [".gitignore", ".ignore"];

#[derive(Clone, Default)]
pub struct Ignores {
    /// The outermost first.
    layers: Vec<Arc<Gitignore>>,
    /// A hash of the files' paths and contents.
    fingerprint: u64,
    pub hiding: Hiding,
    /// The folder itself is ignored, and is entered only for the logs in it.
    pub logs_only: bool,
}

impl PartialEq for Ignores {
    fn eq(&self, other: &Self) -> bool {
        (self.fingerprint, self.hiding.fingerprint, self.logs_only)
            == (other.fingerprint, other.hiding.fingerprint, other.logs_only)
    }
}

impl Ignores {
    /// Those from `top` down to `folder`. An ignored folder that is asked for shows all.
    pub fn above(folder: &Path, top: &Path) -> Self {
        let mut chain: Vec<&Path> = folder.ancestors().take_while(|path| path.starts_with(top)).collect();
        chain.reverse();
        let mut ignores = Self::default();
        for pair in chain.windows(2) {
            ignores.read(pair[0]);
            if ignores.covers(pair[1], true) {
                ignores = Self::default();
            }
        }
        ignores
    }

    pub fn read(&mut self, folder: &Path) {
        for file in IGNORE_FILES.map(|name| folder.join(name)) {
            if file.symlink_metadata().is_ok_and(|metadata| metadata.is_file()) {
                self.add(&file, &std::fs::read(&file).or_log("reading an ignore file").unwrap_or_default());
            }
        }
    }

    pub fn add(&mut self, file: &Path, content: &[u8]) {
        let seed = xxh3_64_with_seed(file.as_os_str().as_encoded_bytes(), self.fingerprint);
        self.fingerprint = xxh3_64_with_seed(content, seed);
        let mut builder = GitignoreBuilder::new(file.parent().unwrap_or(file));
        // Like git, pass over a pattern that is wrong. The error may quote it, so it is not logged.
        for line in encoding_rs::UTF_8.decode(content).0.lines() {
            let _ = builder.add_line(None, line);
        }
        self.layers.extend(builder.build().ok().filter(|rules| !rules.is_empty()).map(Arc::new));
    }

    pub fn covers(&self, path: &Path, is_folder: bool) -> bool {
        let mut verdicts = self.layers.iter().rev().map(|layer| layer.matched(path, is_folder));
        self.logs_only || verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }

    /// The rules that a subfolder inherits.
    pub fn inside(&self, folder: &Path) -> Self {
        Self { logs_only: self.covers(folder, true), ..self.clone() }
    }
}
