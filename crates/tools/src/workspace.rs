//! Everything that a server or a tool works with. Code that needs only one part should take only that part.

use std::path::Path;
use std::sync::Arc;

use lazyctx_document::Storage;
use lazyctx_embedding::Embeddings;
use lazyctx_files::config::{expand_home, real_path};
use lazyctx_files::{Config, Homes, tree};
use lazyctx_gateway::Gateway;
use lazyctx_index::Indexes;
use lazyctx_process::Children;
use lazyctx_reply::Result;

use crate::manuals::Manuals;
use crate::mounts::Mounts;

pub struct Workspace {
    pub config: Config,
    pub homes: Homes,
    pub storage: Storage,
    pub mounts: Mounts,
    pub indexes: Indexes,
    pub(crate) manuals: Manuals,
    pub embeddings: Arc<Embeddings>,
    pub gateway: Arc<Gateway>,
    pub children: Children,
    pub mode: Mode,
    /// `search` says why each hit ranked.
    pub explains: bool,
}

/// Where calls come from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// A shell, where any path works and nothing is indexed in the background.
    CommandLine,
    Server,
}

impl Workspace {
    /// It reads no documents, writes nothing and starts nothing.
    pub fn open(mut config: Config, homes: Homes, mode: Mode, children: Children) -> Result<Self> {
        let storage = Storage::open(&config, &homes, &lazyctx_formats::CLASSIFIER)?;
        for path in config.skills.iter_mut().chain(&mut config.tools) {
            *path = real_path(&expand_home(path));
        }
        config.servers = config.servers.iter().map(|file| tree::existing(file, "servers")).collect::<Result<_>>()?;
        let folder =
            storage.project.as_ref().map_or_else(|| real_path(Path::new(".")), |project| project.folder.clone());
        let gateway = Gateway::new(&config, &homes, &folder, children.part())?;
        Ok(Self {
            mounts: Mounts::new(&config, &homes, &storage, &gateway, mode == Mode::CommandLine)?,
            indexes: Indexes::new(&homes, &config, storage.reader.clone()),
            manuals: Manuals::default(),
            embeddings: Arc::new(Embeddings::new(&config, &homes)),
            gateway: Arc::new(gateway),
            config,
            homes,
            storage,
            children,
            mode,
            explains: false,
        })
    }
}
