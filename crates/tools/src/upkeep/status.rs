//! The state of the mounts, the store and the servers, and what to do about each problem.
//! The field names are those of `status --json`.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use lazyctx_document::{Kind, Reader};
use lazyctx_files::store::{DiskUse, Project};
use lazyctx_files::tree::{Holds, Mount, Node, RealFolder, Skipped};
use lazyctx_files::{File, Tree, disk};
use lazyctx_gateway::{State, Upstream};
use lazyctx_index::Snapshot;
use lazyctx_reply::{Deadline, OrLog, Problem, Result, text};
use rayon::prelude::*;
use serde::Serialize;
use serde_json::{Value, json};

use crate::tools::Skill;
use crate::workspace::Workspace;

#[derive(Serialize)]
pub struct Status {
    pub version: &'static str,
    pub config_file: Option<String>,
    pub config: Value,
    pub folders: Value,
    pub project: Option<String>,
    pub mounts: Vec<MountStatus>,
    pub skills: usize,
    pub model: Option<String>,
    pub store_bytes: DiskUse,
    pub cache_bytes: u64,
    pub upstreams: Vec<UpstreamStatus>,
    pub problems: Vec<Problem>,
}

#[derive(Default, Serialize)]
pub struct MountStatus {
    pub path: String,
    pub folder: String,
    /// How many files are read as each kind.
    pub read: BTreeMap<String, usize>,
    pub bytes: u64,
    pub skipped: Vec<Skipped>,
    /// What is hidden from models, each with its rule.
    pub hidden: Vec<Skipped>,
    /// Files that are read, but not in full or not as what they should be.
    pub remarks: Vec<Skipped>,
    pub other_projects: usize,
    /// Files that are new or have changed since they were indexed. Calls scan them.
    pub not_indexed: usize,
}

#[derive(Serialize)]
pub struct UpstreamStatus {
    pub name: String,
    pub state: &'static str,
    pub tools: usize,
}

impl Status {
    /// It starts no server, and indexes nothing.
    pub fn of(workspace: &Workspace) -> Self {
        let tree = workspace.mounts.material();
        let mut problems = Vec::new();
        let deadline = Deadline::default().within(workspace.config.time_limit());
        let shown = tree.mounts.iter().filter(|mount| mount.real.exists());
        let mounts: Vec<_> = shown.map(|mount| MountStatus::of(mount, &tree, workspace, &deadline)).collect();
        if workspace.storage.project.is_none() {
            problems.push(Problem::new("no folder is mounted".into(), "Run this in a project, or add --root DIR."));
        }
        if let Some(doubt) = &workspace.config.project_doubt {
            problems.push(Problem::new(doubt.clone(), "Give --with-project a real path in the client's settings."));
        }
        let named = tree.roots().map(|root| &root.real).chain(&workspace.config.skills).chain(&workspace.config.tools);
        for path in named.filter(|path| !path.exists()) {
            let fix = "Connect its drive, or take it out of the options or the config. All else works meanwhile.";
            problems.push(Problem::new(format!("{} is missing", path.display()), fix));
        }
        problems.extend(mounts.iter().flat_map(MountStatus::problems));

        let skills = Skill::all(workspace);
        let faulty = skills.iter().filter(|(_, skill)| !skill.as_ref().is_ok_and(Skill::is_valid));
        let faulty: Vec<&str> = faulty.map(|(found, _)| found.name.as_str()).collect();
        if !faulty.is_empty() {
            let what = format!("skills that break the specification: {}", text::some_of(&faulty, 3));
            problems.push(Problem::new(what, "`lazyctx skill-index --check` says how."));
        }
        let model = workspace.embeddings.check();
        if let Some((folder, Some(cause))) = &model {
            let what = format!("the model in {} cannot be used: {cause}", folder.display());
            problems.push(Problem::new(what, "Mend that folder, or run `lazyctx model install`."));
        }
        let store_bytes = workspace.storage.store.disk_use();
        if store_bytes.total() > store_bytes.quota / 10 * 9 {
            let what =
                format!("the store holds {} of {}", text::size(store_bytes.total()), text::size(store_bytes.quota));
            problems.push(Problem::new(what, "Run `lazyctx gc --all` or `lazyctx forget PATH`, or raise quota_mb."));
        }
        let damaged: Vec<String> =
            workspace.storage.store.items().filter(|item| item.is_damaged).map(|item| item.path()).collect();
        if !damaged.is_empty() {
            let what = format!("the metadata of {} is missing or damaged", text::some_of(&damaged, 3));
            problems.push(Problem::new(
                what,
                "Such files still open, and are never evicted. `lazyctx forget PATH` removes one.",
            ));
        }
        problems.extend(check_writable(&workspace.homes.store));
        problems.extend(check_writable(&workspace.homes.cache));
        let upstreams =
            workspace.gateway.upstreams.iter().map(|upstream| UpstreamStatus::of(upstream, &mut problems)).collect();
        Self {
            version: env!("CARGO_PKG_VERSION"),
            config_file: workspace.config.file.as_ref().map(|file| file.display().to_string()),
            config: config_in_force(workspace),
            folders: serde_json::to_value(&workspace.homes).or_log("serializing the folders").unwrap_or_default(),
            project: workspace.storage.project.as_ref().map(Project::id),
            mounts,
            skills: skills.len(),
            model: model.map(|(folder, _)| folder.display().to_string()),
            store_bytes,
            cache_bytes: disk::size_of(&workspace.homes.cache),
            upstreams,
            problems,
        }
    }
}

fn check_writable(folder: &Path) -> Option<Problem> {
    let nearest = folder.ancestors().find(|folder| folder.exists())?;
    // Write some bytes, since an empty file can be created even on a full disk.
    let error = tempfile::tempfile_in(nearest).and_then(|mut file| file.write_all(&[1; 16 << 10])).err()?;
    let fix = match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "Its disk is full. Free some space.",
        _ => "Make it writable, or set LAZYCTX_HOME to another folder.",
    };
    Some(Problem::new(format!("{} cannot be written: {}", folder.display(), error.kind()), fix))
}

fn config_in_force(workspace: &Workspace) -> Value {
    let mut config = serde_json::to_value(&workspace.config).or_log("serializing the config").unwrap_or_default();
    let limits = workspace.config.gateway.limits_of("");
    // A pattern may be the secret itself.
    config["mask_patterns"] = json!(vec!["[masked]"; workspace.config.mask_patterns.len()]);
    config["gateway"]["offload_tokens"] = limits.offload_tokens().into();
    config["gateway"]["start_seconds"] = limits.start().as_secs_f64().into();
    config["gateway"]["call_seconds"] = limits.call().as_secs_f64().into();
    config
}

impl UpstreamStatus {
    fn of(upstream: &Upstream, problems: &mut Vec<Problem>) -> Self {
        let state = match upstream.state() {
            State::Failed(error) => {
                problems.push(Problem::new(error.what(), if error.fix.is_empty() { "Retry." } else { &error.fix }));
                if error.kind == lazyctx_reply::ErrorKind::NeedsAuth { "needs sign-in" } else { "failed" }
            }
            _ if upstream.manuals().exists() => "synced",
            _ => {
                let what = format!("{} has never been started", upstream.name);
                problems.push(Problem::new(what, "`lazyctx index` starts it and syncs its manuals."));
                "not synced"
            }
        };
        Self { name: upstream.name.clone(), state, tools: upstream.known_tools().len() }
    }
}

impl MountStatus {
    fn of(mount: &Arc<Mount>, tree: &Tree, workspace: &Workspace, deadline: &Deadline) -> Self {
        let snapshot = &workspace.indexes.snapshot(mount);
        let reader = &workspace.storage.reader;
        let real = Some(RealFolder { mount: Arc::clone(mount), real: mount.real.clone() });
        let listing = tree.list(&Node::Folder { path: mount.path.clone(), real }, |_| false, &Deadline::default());
        let mut status = Self {
            path: mount.path.clone(),
            folder: mount.real.display().to_string(),
            skipped: listing.skipped,
            hidden: listing.hidden,
            other_projects: listing.out_of_scope.len(),
            ..Self::default()
        };
        let inspections: Vec<_> =
            listing.files.par_iter().map(|file| inspect(file, snapshot, reader, deadline)).collect();
        for (file, inspection) in listing.files.iter().zip(inspections) {
            let about = |reason: String| Skipped { path: file.path.clone(), reason };
            match inspection {
                Ok(Some((kind, notes))) => {
                    *status.read.entry(kind.to_string()).or_default() += 1;
                    status.bytes += file.state.size;
                    status.remarks.extend(notes.into_iter().map(about));
                    let is_indexed = snapshot.catalog.get(file.key()).is_some_and(|entry| entry.is_current(file.state));
                    status.not_indexed += usize::from(!is_indexed);
                }
                Ok(None) => status.skipped.push(about(BINARY.into())),
                Err(error) => status.skipped.push(Skipped::after(&file.path, &error)),
            }
        }
        status
    }

    /// Binary files and credentials are left out on purpose.
    fn problems(&self) -> impl Iterator<Item = Problem> {
        let unread = self.skipped.iter().filter(|one| one.reason != BINARY && one.reason != "credentials");
        let unread = Skipped::note(&unread.cloned().collect::<Vec<_>>());
        let partly = (!self.remarks.is_empty()).then(|| format!("parts of files in {} were not understood", self.path));
        let unread = unread.map(|what| Problem::new(what, "Mend them, or list them in an .ignore file."));
        let partly = partly.map(|what| Problem::new(what, "`lazyctx fetch PATH --raw` shows a file as it is."));
        unread.into_iter().chain(partly)
    }
}

const BINARY: &str = "binary";

/// The name of a file's kind, and the notes from reading it. `None` if it is binary.
fn inspect(
    file: &File,
    snapshot: &Snapshot,
    reader: &Reader,
    deadline: &Deadline,
) -> Result<Option<(&'static str, Vec<String>)>> {
    let entry = snapshot.catalog.get(file.key()).filter(|entry| entry.is_current(file.state));
    // The index does not have the names of formats.
    let (kind, name) = match entry.and_then(|entry| entry.kind).filter(|kind| *kind != Kind::Formatted) {
        Some(kind) => (kind, kind.name(None)),
        None => match reader.preview(file)? {
            Some(preview) => (preview.kind, preview.kind_name),
            None => return Ok(None),
        },
    };
    let mut notes = Vec::new();
    // The index has no entry for a file that was refused. Its view says why, and a cancelled reading makes no new one.
    let cancelled = Deadline::default();
    cancelled.cancel();
    if entry.map_or(kind.is_talk() || kind.needs_view(), |entry| entry.has_notes) {
        match reader.open(file, if entry.is_some() || kind.is_talk() { deadline } else { &cancelled }) {
            Ok(document) => notes.extend(document.into_iter().flat_map(|document| document.origin.notes)),
            Err(error) if error.is_out_of_time() => {}
            Err(error) => return Err(error),
        }
    }
    if file.mount.rules.holds == Holds::Histories
        && kind != Kind::Chat
        && file.mount.owner.is_main(&file.path, &file.real)
    {
        notes.push(format!("not a known form of chat, so it is read as {name}"));
    }
    Ok(Some((name, notes)))
}
