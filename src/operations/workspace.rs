//! All the parts that a server or a tool's call works with. What needs only one of them is given that one.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::base::config::{Config, Homes, real_path};
use crate::base::error::Result;
use crate::base::process::Children;
use crate::features::upstream::Gateway;
use crate::finding::embedding::Embeddings;
use crate::finding::index::Indexes;
use crate::material::storage::Storage;
use crate::material::tree;
use crate::operations::mounts::Mounts;

pub struct Workspace {
    pub config: Config,
    pub homes: Homes,
    pub storage: Storage,
    pub mounts: Mounts,
    pub indexes: Indexes,
    pub embeddings: Arc<Embeddings>,
    pub gateway: Arc<Gateway>,
    pub children: Children,
    pub mode: Mode,
}

/// Where calls come from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// A shell, where any path works and nothing is indexed in the background.
    CommandLine,
    Server,
}

impl Workspace {
    /// Checks the configured paths. It reads no documents, writes nothing and starts nothing.
    pub fn open(mut config: Config, homes: Homes, mode: Mode, children: Children) -> Result<Self> {
        let storage = Storage::open(&config, &homes)?;
        config.skills = existing(&config.skills, "skills")?;
        config.tools = existing(&config.tools, "tools")?;
        config.servers = existing(&config.servers, "servers")?;
        let folder =
            storage.project.as_ref().map_or_else(|| real_path(Path::new(".")), |project| project.folder.clone());
        let gateway = Gateway::new(&config, &homes, &folder, children.part())?;
        Ok(Self {
            mounts: Mounts::new(&config, &homes, &storage, &gateway, mode == Mode::CommandLine)?,
            indexes: Indexes::new(&homes, &config, storage.reader.clone()),
            embeddings: Arc::new(Embeddings::new(&config, &homes)),
            gateway: Arc::new(gateway),
            config,
            homes,
            storage,
            children,
            mode,
        })
    }
}

fn existing(paths: &[PathBuf], option: &str) -> Result<Vec<PathBuf>> {
    paths.iter().map(|path| tree::existing(path, option)).collect()
}
