//! Settings: the optional `config.toml`, with the command line's options on top.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use etcetera::BaseStrategy;
use lazyctx_reply::{Error, Result};
use serde::{Deserialize, Serialize};

/// Raise this whenever the same files would give other blocks, terms, views or masks.
pub const CACHE_VERSION: u32 = 11;

/// A folder in the cache of this version.
pub const COPIED_CHATS: &str = "chats";

/// What the user asked for. The field names are the keys of `config.toml`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Each `DIR` or `NAME=DIR`.
    pub roots: Vec<PathBuf>,
    /// Put the folder that the client works in before the roots.
    pub with_project: bool,
    pub skills: Vec<PathBuf>,
    pub tools: Vec<PathBuf>,
    pub servers: Vec<PathBuf>,
    pub gateway: GatewayConfig,
    /// Look for skills in the folders that clients use, too.
    pub discover_skills: bool,
    /// A folder with a sentence-embedding model, in place of the installed one.
    pub model: Option<PathBuf>,
    pub chats: bool,
    pub all_projects: bool,
    /// The names of folders, and the words in frontmatter, that mark a document as outdated.
    pub archived_folders: Vec<String>,
    pub archived_statuses: Vec<String>,
    pub mask_secrets: bool,
    /// Regexes of the user's own secrets.
    pub mask_patterns: Vec<String>,
    /// Globs of credential files that may be opened after all.
    pub allow_credentials: Vec<String>,
    pub time_limit_seconds: f64,
    pub recording_limit_mb: u32,
    pub quota_mb: u32,
    pub keep_stats: bool,
    /// Why the project may not be the one that is open in the client.
    #[serde(skip)]
    pub project_doubt: Option<String>,
    /// The file that was read, if any.
    #[serde(skip)]
    pub file: Option<PathBuf>,
}

/// The lists hold globs of `SERVER/TOOL`, or servers' names.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GatewayConfig {
    pub allow: Vec<String>,
    pub deny: Vec<String>,
    pub read_only: Vec<String>,
    pub distrust: Vec<String>,
    pub expose: Vec<String>,
    offload_tokens: Option<usize>,
    start_seconds: Option<f64>,
    call_seconds: Option<f64>,
    server: BTreeMap<String, Limits>,
}

/// What is not set has its default.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    offload_tokens: Option<usize>,
    start_seconds: Option<f64>,
    call_seconds: Option<f64>,
}

impl GatewayConfig {
    pub fn limits_of(&self, server: &str) -> Limits {
        let own = self.server.get(server).copied().unwrap_or_default();
        Limits {
            offload_tokens: own.offload_tokens.or(self.offload_tokens),
            start_seconds: own.start_seconds.or(self.start_seconds),
            call_seconds: own.call_seconds.or(self.call_seconds),
        }
    }
}

impl Limits {
    pub fn offload_tokens(self) -> usize {
        self.offload_tokens.unwrap_or(2000)
    }

    pub fn start(self) -> Duration {
        seconds(self.start_seconds.unwrap_or(45.0))
    }

    pub fn call(self) -> Duration {
        seconds(self.call_seconds.unwrap_or(120.0))
    }
}

/// Clamped to between zero and about a year.
fn seconds(count: f64) -> Duration {
    Duration::try_from_secs_f64(count.min(3e7)).unwrap_or_default()
}

impl Default for Config {
    fn default() -> Self {
        let words = |words: &str| words.split(' ').map(str::to_owned).collect();
        Self {
            roots: Vec::new(),
            with_project: false,
            skills: Vec::new(),
            tools: Vec::new(),
            servers: Vec::new(),
            gateway: GatewayConfig::default(),
            discover_skills: true,
            model: None,
            chats: false,
            archived_folders: words(
                "archive archives archived deprecated obsolete outdated superseded 归档 已归档 存档 废弃 已废弃",
            ),
            archived_statuses: words("archived deprecated obsolete outdated superseded 已归档 已废弃 废弃"),
            all_projects: false,
            mask_secrets: true,
            mask_patterns: Vec::new(),
            allow_credentials: Vec::new(),
            time_limit_seconds: 20.0,
            recording_limit_mb: 200,
            quota_mb: 5000,
            keep_stats: true,
            project_doubt: None,
            file: None,
        }
    }
}

impl Config {
    /// Reads the file that was named, or else the usual one if it exists.
    pub fn load(named: Option<&Path>, homes: &Homes) -> Result<Self> {
        let path = named.map_or_else(|| homes.config.clone(), expand_home);
        let bytes = match std::fs::read(&path) {
            Ok(bytes) => bytes,
            Err(error) if named.is_none() && crate::disk::is_absent(&error) => return Ok(Self::default()),
            Err(error) => return Err(config_error(&path, &format!("cannot be read: {error}"))),
        };
        // Windows editors add a byte-order mark, and PowerShell writes UTF-16.
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        let mut config: Self = toml::from_str(&text).map_err(|error| {
            let before = lazyctx_reply::text::head(&text, error.span().map_or(0, |span| span.start));
            let line = before.matches('\n').count() + 1;
            config_error(&path, &format!("is wrong at line {line}: {}", error.message()))
        })?;
        if Duration::try_from_secs_f64(config.time_limit_seconds).is_err() {
            return Err(config_error(&path, "needs a time_limit_seconds of 0 or more"));
        }
        config.anchor_paths(path.parent().unwrap_or(&path));
        Ok(Self { file: Some(path), ..config })
    }

    /// Clients start servers in any folder, so a file's paths cannot depend on that.
    fn anchor_paths(&mut self, base: &Path) {
        for path in self.skills.iter_mut().chain(&mut self.tools).chain(&mut self.servers).chain(&mut self.model) {
            *path = base.join(expand_home(path));
        }
        for root in &mut self.roots {
            let (name, folder) = split_root(root);
            *root = join_root(name, &base.join(folder));
        }
    }

    /// Makes the folder that a client names the first root. A client may fail to fill in its own variable for that, as
    /// Cursor's command line does, and then its working folder is the best guess.
    pub fn put_project_first(&mut self, named: &Path) {
        let folder = expand_home(named);
        if folder.exists() || named.as_os_str().is_empty() {
            return self.put_root_first(&folder);
        }
        if !named.to_string_lossy().contains(['$', '%']) {
            // Like any root that is missing, it is reported, and works once it is back.
            return self.roots.insert(0, folder);
        }
        self.put_root_first(Path::new("."));
        let owner = match self.roots.first() {
            Some(root) => format!("those of {}", real_path(&split_root(root).1).display()),
            None => "shared by all projects".to_owned(),
        };
        self.project_doubt =
            Some(format!("the client did not fill in {}, so these notes are {owner}", named.display()));
    }

    /// Makes a client's working folder the first root, unless it is the home or top folder, which clients fall back on.
    fn put_root_first(&mut self, folder: &Path) {
        let folder = real_path(folder);
        let is_home = std::env::home_dir().is_some_and(|home| real_path(&home) == folder);
        if folder.is_dir() && !is_home && folder.parent().is_some() {
            let known = self.roots.iter().position(|root| real_path(&split_root(root).1) == folder);
            let root = known.map_or(folder, |index| self.roots.remove(index));
            self.roots.insert(0, root);
        }
    }

    /// The working folder is a root if there is no other, or if the config asks for it.
    pub fn with_working_folder(mut self) -> Self {
        if self.roots.is_empty() || self.with_project {
            self.put_root_first(Path::new("."));
        }
        self
    }

    /// The folders that may hold the project settings of a client that runs here.
    pub fn working_folders(&self) -> Vec<PathBuf> {
        let first_root = self.roots.first().map(|root| real_path(&split_root(root).1));
        first_root.into_iter().chain([real_path(Path::new("."))]).collect()
    }

    pub fn recording_limit(&self) -> u64 {
        u64::from(self.recording_limit_mb.max(1)) * 1_000_000
    }

    pub fn quota(&self) -> u64 {
        u64::from(self.quota_mb) * 1_000_000
    }

    /// How long a write waits for another process's.
    pub fn lock_timeout(&self) -> Duration {
        self.time_limit().max(Duration::from_secs(2))
    }

    pub fn time_limit(&self) -> Duration {
        Duration::from_secs_f64(self.time_limit_seconds)
    }
}

fn config_error(path: &Path, cause: &str) -> Error {
    Error::invalid(format!("the config file {} {cause}", path.display()), "Correct it and start again.")
}

/// Splits `NAME=DIR`. A path that exists is never split, whatever it contains.
pub fn split_root(root: &Path) -> (Option<String>, PathBuf) {
    // Windows resolves `NAME=x/..` without checking that `NAME=x` exists, so check the first part too.
    let exists = || root.exists() && root.iter().next().is_some_and(|first| Path::new(first).exists());
    match root.to_str().and_then(|text| text.split_once('=')) {
        Some((name, folder)) if !name.is_empty() && !name.contains(['/', '\\']) && !exists() => {
            (Some(name.to_owned()), expand_home(Path::new(folder)))
        }
        _ => (None, expand_home(root)),
    }
}

/// The reverse of [`split_root`].
fn join_root(name: Option<String>, folder: &Path) -> PathBuf {
    let mut root = std::ffi::OsString::from(name.map(|name| name + "=").unwrap_or_default());
    root.push(folder);
    root.into()
}

/// Expands a leading `~`: clients pass arguments without a shell.
pub fn expand_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    }
}

/// Where lazyctx keeps its own files.
#[derive(Debug, Clone, Serialize)]
pub struct Homes {
    pub config: PathBuf,
    pub store: PathBuf,
    pub cache: PathBuf,
    pub model: PathBuf,
    pub stats: PathBuf,
    /// Outside the cache, so that deleting the cache cannot let two writers in.
    pub locks: PathBuf,
}

impl Homes {
    pub fn find() -> Result<Self> {
        if let Some(home) = std::env::var_os("LAZYCTX_HOME").filter(|home| !home.is_empty()) {
            return Ok(Self::under(&expand_home(Path::new(&home))));
        }
        let platform = etcetera::choose_base_strategy().map_err(|_| {
            Error::unavailable("no home folder was found", "Set LAZYCTX_HOME to a folder for lazyctx's files.")
        })?;
        let data = real_path(&platform.data_dir().join("lazyctx"));
        if cfg!(windows) {
            // Windows gives a packaged client, such as Claude Desktop, an AppData of its own, which a terminal would not see.
            let home = platform.home_dir().join(".lazyctx");
            crate::migrate::move_home(&data, &home)?;
            return Ok(Self::under(&home));
        }
        let config = platform.config_dir().join("lazyctx");
        Ok(Self::in_folders(&config, &data, real_path(&platform.cache_dir().join("lazyctx"))))
    }

    /// The part of the cache that only this version reads: indexes and views.
    pub fn versioned_cache(&self) -> PathBuf {
        self.cache.join(format!("v{CACHE_VERSION}"))
    }

    /// Where histories are copied out of their clients' databases.
    pub fn copied_chats(&self) -> PathBuf {
        self.versioned_cache().join(COPIED_CHATS)
    }

    pub fn under(home: &Path) -> Self {
        let home = real_path(home);
        Self::in_folders(&home, &home, home.join("cache"))
    }

    fn in_folders(config: &Path, data: &Path, cache: PathBuf) -> Self {
        let [store, model, stats, locks] = ["store", "model", "stats", "locks"].map(|name| data.join(name));
        Self { config: config.join("config.toml"), store, cache, model, stats, locks }
    }
}

/// `path` with the links resolved in as much of it as exists.
pub fn real_path(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let resolved = path.ancestors().find_map(|existing| {
        let mut real = crate::disk::canonical(existing).ok()?;
        real.extend(path.strip_prefix(existing).ok()?);
        Some(real)
    });
    resolved.unwrap_or(path)
}
