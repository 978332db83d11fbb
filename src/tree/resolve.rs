//! From a path as typed to what it names, without ever leaving the mounts.

use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::names::{self, Lines};
use super::{File, Mount, RESERVED, Role, Tree};
use crate::config::{expand_home, real_path};
use crate::disk::{self, Stamp};
use crate::error::{Error, ErrorKind, Result};
use crate::text::{self, did_you_mean};

const LONGEST_PATH: usize = 4096;
const NO_HINT: &str = " Use browse or glob to see what does.";

#[derive(Clone)]
pub enum Node {
    /// `real` is absent for a folder that only holds mounts, such as the top level.
    Folder { path: String, real: Option<(Arc<Mount>, PathBuf)> },
    /// `part` is what the path says after the file's name: one of the documents that it holds.
    File { file: File, part: Option<String> },
}

#[derive(Clone)]
pub struct Located {
    pub node: Node,
    pub lines: Option<Lines>,
}

impl Tree {
    /// Finds a path, which may end in a range of lines.
    pub fn locate(&self, typed: &str) -> Result<Located> {
        if typed.len() > LONGEST_PATH || typed.contains('\0') {
            return Err(Error::invalid(format!(
                "{} is not a path: it is over {LONGEST_PATH} bytes or holds a NUL. Use a path from a reply.",
                text::quoted(typed)
            )));
        }
        let whole = self.find(typed);
        let is_exact = matches!(whole, Ok(Node::Folder { .. } | Node::File { part: None, .. }));
        match names::split_lines(typed).filter(|_| !is_exact) {
            None => Ok(Located { node: whole?, lines: None }),
            Some((_, lines)) if lines.first > lines.last => Err(Error::invalid(format!(
                "the range {}-{} runs backwards. Put the lower line number first.",
                lines.first, lines.last
            ))),
            Some((path, lines)) => match self.find(path)? {
                node @ Node::File { .. } => Ok(Located { node, lines: Some(lines) }),
                Node::Folder { .. } => {
                    Err(Error::invalid(format!("{path} is a folder, so it has no lines. Browse it, then name a file.")))
                }
            },
        }
    }

    fn find(&self, typed: &str) -> Result<Node> {
        let on_disk = expand_home(Path::new(typed));
        if on_disk.is_absolute() && (typed != "/" || self.any_path) {
            return self.find_on_disk(&on_disk, typed);
        }
        let path = if cfg!(windows) { typed.replace('\\', "/") } else { typed.to_owned() };
        let parts: Vec<&str> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        let path = parts.join("/");
        let is_explicit = typed.starts_with('.') && on_disk.exists();
        if self.any_path && is_explicit {
            return self.find_on_disk(&on_disk, typed);
        }
        if path == "chats/last" && self.with_role(Role::Chats).next().is_some() {
            return self.newest(
                "chats",
                "this project has no chats yet. The user can add other projects' with --all-projects.",
            );
        } else if path == "terminals/last" {
            return self.newest("terminals", "nothing is recorded in this project. Run a command as `lazyctx run -- CMD`, or work in `lazyctx shell`.");
        }
        let mounted = self.find_mounted(&path);
        match &mounted {
            Some(Err(error)) if error.kind == ErrorKind::NotFound => {}
            // One of our own folders with nothing in it gives way to a user's folder of that name.
            Some(Ok(Node::Folder { real: None, path })) if self.is_bare(path) => {}
            Some(_) => return mounted.unwrap_or_else(|| Err(self.unknown(&path))),
            None => {}
        }
        if self.any_path && on_disk.ancestors().any(|start| start.is_file() || (start == on_disk && start.exists())) {
            return self.find_on_disk(&on_disk, typed);
        }
        match (self.find_in_roots(&path), mounted) {
            (Err(error), Some(mounted)) if error.kind == ErrorKind::NotFound => mounted,
            (in_roots, _) => in_roots,
        }
    }

    /// The newest file in scope that is not a sub-agent's.
    fn newest(&self, folder: &str, if_none: &str) -> Result<Node> {
        let all = self.list(
            &self.find_mounted(folder).unwrap_or_else(|| Err(self.unknown(folder)))?,
            |_| true,
            &crate::deadline::Deadline::default(),
        );
        let own = all
            .files
            .into_iter()
            .filter(|file| !file.path.contains("/subagents/") && !file.path.contains("/tool-results/"));
        let newest = own.max_by_key(|file| file.stamp.modified).map(|file| Node::File { file, part: None });
        newest.ok_or_else(|| Error::not_found(if_none))
    }

    fn is_bare(&self, folder: &str) -> bool {
        let holds_something = |mount: &Arc<Mount>| names::inside(&mount.path, folder).is_some() && mount.real.exists();
        !folder.is_empty() && !self.mounts.iter().any(holds_something)
    }

    /// `None` when the path starts with no mount's name.
    fn find_mounted(&self, path: &str) -> Option<Result<Node>> {
        let holders = self.mounts.iter().filter_map(|mount| Some((mount, names::inside(path, &mount.path)?)));
        match holders.min_by_key(|(_, rest)| rest.len()) {
            Some((mount, "")) if mount.role != Role::Root && !mount.real.exists() => {}
            Some((mount, rest)) => {
                let found = self.descend(mount, rest);
                // A note saved with no project keeps its path when a project reads it.
                let shared = self.mounts.iter().find(|other| other.path == format!("{}/@shared", mount.path));
                return Some(match (found, shared) {
                    (Err(error), Some(shared)) if mount.role == Role::Notes => {
                        self.descend(shared, rest).or(Err(error))
                    }
                    (found, _) => found,
                });
            }
            None => {}
        }
        if path.is_empty() || RESERVED.contains(&path) || !self.is_bare(path) {
            return Some(Ok(Node::Folder { path: path.to_owned(), real: None }));
        }
        None
    }

    /// A path that no mount has is tried inside each root, and works when only one has it.
    fn find_in_roots(&self, path: &str) -> Result<Node> {
        let tried = self.with_role(Role::Root).filter(|root| root.real.is_dir());
        let (mut found, failed): (Vec<_>, Vec<_>) = tried.map(|root| self.descend(root, path)).partition(Result::is_ok);
        if found.len() > 1 {
            let paths: Vec<&str> = found.iter().flatten().map(Node::path).collect();
            return Err(Error::invalid(format!(
                "several roots have {path}. Choose one of {}.",
                text::some_of(&paths, 5)
            )));
        }
        found.pop().unwrap_or_else(|| {
            let mut errors = failed.into_iter().filter_map(Result::err);
            let telling = errors.find(|error| !error.message.ends_with(NO_HINT));
            Err(telling.unwrap_or_else(|| self.unknown(path)))
        })
    }

    fn unknown(&self, path: &str) -> Error {
        let depth = |mount: &&Arc<Mount>| mount.path.split('/').count();
        let hints = self.mounts.iter().map(|mount| depth(&mount)).max().into_iter().flat_map(|most| (1..=most).rev());
        let mut hints = hints.map(|parts| {
            let start = path.split('/').take(parts).collect::<Vec<_>>().join("/");
            did_you_mean(&start, self.mounts.iter().filter(|mount| depth(mount) == parts).map(|mount| &mount.path))
        });
        missing(path, &hints.find(|hint| !hint.is_empty()).unwrap_or_default())
    }

    fn find_on_disk(&self, path: &Path, typed: &str) -> Result<Node> {
        let real = real_path(path);
        let holders = self.mounts.iter().filter(|mount| real.starts_with(&mount.real));
        if let Some(mount) = holders.max_by_key(|mount| mount.real.as_os_str().len()) {
            return self.descend(mount, &names::join("", real.strip_prefix(&mount.real).unwrap_or(&real)));
        }
        if !self.any_path {
            return Err(outside(typed));
        }
        // Mounted under the name as typed, so that the paths in the reply work in the next command.
        let Some(start) = path.ancestors().find(|start| start.is_file() || (*start == path && start.exists())) else {
            return Err(missing(typed, ""));
        };
        let name = start.components().fold(String::new(), |name, part| match part {
            Component::RootDir => name + "/",
            part => names::child(&name, &names::escape(part.as_os_str())),
        });
        let rest = names::join("", path.strip_prefix(start).unwrap_or(path));
        self.descend(&Arc::new(Mount::new(name, real_path(start), Role::Root)), &rest)
    }

    /// Follows `rest` down from a mount, one part at a time, checking each step.
    fn descend(&self, mount: &Arc<Mount>, rest: &str) -> Result<Node> {
        let asked = if rest.is_empty() { mount.path.clone() } else { names::child(&mount.path, rest) };
        let mut parts = rest.split('/').filter(|part| !part.is_empty());
        let (mut path, mut real, mut linked) = (mount.path.clone(), mount.real.clone(), false);
        loop {
            let metadata = real.metadata().map_err(|error| match error.kind() {
                io::ErrorKind::NotFound if mount.role != Role::Root => missing(&asked, ""),
                _ => Error::reading(&path, &error),
            })?;
            if metadata.is_file() {
                self.check_credentials(&real, &path)?;
                if mount.role == Role::Chats && (linked || !super::rules::is_history(&path)) {
                    return Err(Error::denied(format!(
                        "{path} is not a chat history, and only those are read here. Browse chats to see them."
                    )));
                } else if mount.role == Role::Chats && self.forgotten.holds(&real) {
                    return Err(Error::not_found(format!("{path} was forgotten by the user. Retrying will not help.")));
                }
                let file = File { path, real, stamp: Stamp::of(&metadata), mount: Arc::clone(mount), linked };
                let part = parts.collect::<Vec<_>>().join("/");
                return Ok(Node::File { file, part: (!part.is_empty()).then_some(part) });
            }
            if !metadata.is_dir() {
                return Err(Error::invalid(format!(
                    "{path} is a pipe, socket or device, not a file. Save its output to a file and read that."
                )));
            }
            let Some(part) = parts.next() else {
                return Ok(Node::Folder { path, real: Some((Arc::clone(mount), real)) });
            };
            let entry = names::find(&real, part);
            let target = match dunce::canonicalize(&entry) {
                Ok(target) if target.starts_with(&mount.real) => target,
                Ok(target)
                    if self.with_role(Role::Root).any(|root| target.starts_with(&root.real))
                        && mount.role == Role::Root =>
                {
                    return self.find_on_disk(&parts.fold(target, |path, part| path.join(part)), &asked);
                }
                Ok(_) => return Err(outside(&asked)),
                Err(_) if entry.is_symlink() => {
                    return Err(Error::not_found(format!(
                        "{asked} is a link that loops or leads nowhere. Mend the link, or read its target."
                    )));
                }
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                    return Err(Error::reading(&asked, &error));
                }
                Err(_) => {
                    if let Some(fate) = mount.explain.as_ref().and_then(|explain| explain(&disk::name_of(&entry))) {
                        return Err(Error::not_found(format!("{} {fate}", names::child(&path, part))));
                    }
                    let siblings = real.read_dir().into_iter().flatten().flatten().take(10_000);
                    let siblings = siblings.map(|entry| names::child(&path, &names::escape(&entry.file_name())));
                    return Err(missing(&asked, &did_you_mean(part, siblings)));
                }
            };
            // A linked file keeps the name that it was asked by. All else is named by its real path.
            linked = entry.is_symlink() && target.is_file();
            let named = if linked { &entry } else { &target };
            path = names::join(&mount.path, named.strip_prefix(&mount.real).unwrap_or(named));
            if linked {
                self.check_credentials(&entry, &path)?;
            }
            real = target;
        }
    }

    fn check_credentials(&self, real: &Path, path: &str) -> Result<()> {
        if self.credentials.forbids(real) {
            return Err(Error::denied(format!(
                "{path} looks like a credential file, and those never open. The user can allow it with allow_credentials in the config."
            )));
        }
        Ok(())
    }
}

impl Node {
    pub fn path(&self) -> &str {
        match self {
            Self::Folder { path, .. } => path,
            Self::File { file, .. } => &file.path,
        }
    }
}

fn missing(path: &str, hint: &str) -> Error {
    let advice = if hint.is_empty() { NO_HINT } else { hint };
    Error::not_found(format!("{} does not exist.{advice}", text::shorten(path, 200)))
}

fn outside(path: &str) -> Error {
    Error::denied(format!(
        "{} leads outside the roots, where nothing is read. The user can add its folder with --root.",
        text::shorten(path, 200)
    ))
}
