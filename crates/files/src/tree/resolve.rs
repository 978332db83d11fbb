//! From a path as typed to what it names, without ever leaving the mounts.

use std::io;
use std::path::{Component, Path, Prefix};
use std::sync::Arc;

use lazyctx_reply::error::Condition;
use lazyctx_reply::{Deadline, Error, ErrorKind, Lines, Result, text};

use super::unpack::Fate;
use super::{File, Holds, Mount, MountRules, Node, OnForget, RESERVED, RealFolder, Tree, names};
use crate::config::{expand_home, real_path};
use crate::disk;

const MAX_PATH_BYTES: usize = 4096;

#[derive(Clone)]
pub struct Located {
    pub node: Node,
    /// The lines that the path ends in, in order. Empty if it names none.
    pub ranges: Vec<Lines>,
}

impl Tree {
    /// Finds a path, which may end in ranges of lines.
    pub fn locate(&self, typed: &str) -> Result<Located> {
        if typed.len() > MAX_PATH_BYTES || typed.contains('\0') {
            return Err(Error::invalid(
                format!("{} is not a path: it is over {MAX_PATH_BYTES} bytes or holds a NUL", text::quoted(typed)),
                "Use a path from a reply.",
            ));
        }
        let whole = self.find(typed);
        let is_exact = matches!(whole, Ok(Node::Folder { .. } | Node::File { part: None, .. }));
        let split = if is_exact { None } else { names::split_ranges(typed) };
        let Some((path, ranges)) = split else {
            return Ok(Located { node: whole?, ranges: Vec::new() });
        };
        if let Some(backwards) = ranges.iter().find(|lines| lines.first > lines.last) {
            return Err(Error::invalid(
                format!("the range {}-{} runs backwards", backwards.first, backwards.last),
                "Put the lower line number first.",
            ));
        }
        match self.find(path)? {
            node @ Node::File { .. } => Ok(Located { node, ranges: Lines::merge(ranges) }),
            Node::Folder { .. } => {
                Err(Error::invalid(format!("{path} is a folder, so it has no lines"), "Browse it, then name a file."))
            }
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
        if let Some((folder, which @ ("last" | "previous"))) = path.split_once('/')
            && RESERVED.contains(&folder)
            && let Some((cause, fix)) = self.under(folder).find_map(|mount| mount.rules.if_no_last)
        {
            let mut newest_first = self.newest_first(folder);
            let mut file = newest_first.next().ok_or_else(|| Error::not_found(cause, fix))?;
            if which == "previous" {
                file = newest_first.find(|file| file.mount.owner.has_substance(&file.real)).ok_or_else(|| {
                    Error::not_found(format!("nothing in scope is older than {folder}/last"), "That one can be read.")
                })?;
            }
            return Ok(Node::File { file, part: None });
        }
        let mounted = self.find_mounted(&path);
        match &mounted {
            Some(Err(error)) if error.kind == ErrorKind::NotFound => {}
            // One of our own folders with nothing in it gives way to a user's folder of that name.
            Some(Ok(Node::Folder { real: None, path })) if self.has_no_content(path) => {}
            Some(found) => return found.clone(),
            None => {}
        }
        if self.any_path && existing_start(&on_disk).is_some() {
            return self.find_on_disk(&on_disk, typed);
        }
        match (self.find_in_roots(&path), mounted) {
            (Err(error), Some(mounted)) if error.kind == ErrorKind::NotFound => mounted,
            (in_roots, _) => in_roots,
        }
    }

    /// The files in scope, other than attachments.
    fn newest_first(&self, folder: &str) -> impl Iterator<Item = File> {
        let node = self.find_mounted(folder).and_then(Result::ok);
        let mut files = node.map(|node| self.list(&node, |_| true, &Deadline::default()).files).unwrap_or_default();
        files.sort_by_cached_key(|file| file.state.modified);
        files.into_iter().rev().filter(|file| file.mount.owner.is_main(&file.path, &file.real))
    }

    fn has_no_content(&self, folder: &str) -> bool {
        !folder.is_empty() && !self.under(folder).any(|mount| mount.real.exists())
    }

    /// `None` when the path starts with no mount's name.
    fn find_mounted(&self, path: &str) -> Option<Result<Node>> {
        let holders = self.mounts.iter().filter_map(|mount| Some((mount, names::inside(path, &mount.path)?)));
        match holders.min_by_key(|(_, rest)| rest.len()) {
            Some((mount, "")) if !mount.rules.is_root && !mount.real.exists() => {}
            Some((mount, rest)) => {
                let found = self.descend(mount, rest);
                let fallback = self.mounts.iter().find(|other| Some(&other.path) == mount.fallback.as_ref());
                return Some(match (found, fallback) {
                    (Err(error), Some(fallback)) => self.descend(fallback, rest).or(Err(error)),
                    (found, _) => found,
                });
            }
            None => {}
        }
        if path.is_empty() || RESERVED.contains(&path) || !self.has_no_content(path) {
            return Some(Ok(Node::Folder { path: path.to_owned(), real: None }));
        }
        None
    }

    /// A path that no mount has is tried inside each root, and works when only one has it.
    fn find_in_roots(&self, path: &str) -> Result<Node> {
        let is_folder =
            |root: &Arc<Mount>| root.real.is_dir() || matches!(self.descend(root, ""), Ok(Node::Folder { .. }));
        let tried = self.roots().filter(|root| is_folder(root));
        let (mut found, failed): (Vec<_>, Vec<_>) = tried.map(|root| self.descend(root, path)).partition(Result::is_ok);
        if found.len() > 1 {
            let paths: Vec<&str> = found.iter().flatten().map(Node::path).collect();
            return Err(Error::invalid(
                format!("several roots have {path}"),
                format!("Choose one of {}.", text::some_of(&paths, 5)),
            ));
        }
        found.pop().unwrap_or_else(|| {
            let mut errors = failed.into_iter().filter_map(Result::err);
            let specific = errors.find(|error| error.condition != Some(Condition::UnknownPath));
            Err(specific.unwrap_or_else(|| self.unknown(path)))
        })
    }

    /// Suggests the mount that is nearest to the start of the path, trying the deepest mounts first.
    fn unknown(&self, path: &str) -> Error {
        let mounted = self.mounts.iter().map(|mount| (mount.path.as_str(), mount.path.split('/').count()));
        let deepest = mounted.clone().map(|(_, depth)| depth).max().unwrap_or(0);
        let near = (1..=deepest).rev().find_map(|parts| {
            let start = path.split('/').take(parts).collect::<Vec<_>>().join("/");
            text::nearest(&start, mounted.clone().filter(|(_, depth)| *depth == parts).map(|(path, _)| path))
        });
        missing(path, near)
    }

    fn find_on_disk(&self, path: &Path, typed: &str) -> Result<Node> {
        if !self.any_path && self.is_on_another_share(path) {
            return Err(outside(typed));
        }
        let real = real_path(path);
        let holders = self.mounts.iter().filter(|mount| real.starts_with(&mount.real));
        if let Some(mount) = holders.max_by_key(|mount| mount.real.as_os_str().len()) {
            return self.descend(mount, &names::join("", real.strip_prefix(&mount.real).unwrap_or(&real)));
        }
        if !self.any_path {
            return Err(outside(typed));
        }
        // Mounted under the name as typed, so that the paths in the reply work in the next command.
        let start = existing_start(path).ok_or_else(|| missing(typed, None))?;
        let name = start.components().fold(String::new(), |name, part| match part {
            Component::Prefix(drive) => drive.as_os_str().to_string_lossy().replace('\\', "/"),
            Component::RootDir => name + "/",
            part => names::child(&name, &names::escape(part.as_os_str())),
        });
        let rest = names::join("", path.strip_prefix(start).unwrap_or(path));
        self.descend(&Arc::new(Mount::new(name, real_path(start), MountRules::ROOT)), &rest)
    }

    /// Merely looking at `\\HOST\SHARE` makes Windows sign in there, so only a share that a mount is on is looked at.
    fn is_on_another_share(&self, path: &Path) -> bool {
        let Some(Component::Prefix(start)) = path.components().next() else { return false };
        let spelling = |part: &std::ffi::OsStr| part.to_string_lossy().replace('/', "\\").to_lowercase();
        let typed = spelling(start.as_os_str());
        let mut mounted = self.mounts.iter().filter_map(|mount| mount.real.iter().next());
        !matches!(start.kind(), Prefix::Disk(_) | Prefix::VerbatimDisk(_))
            && !mounted.any(|ours| spelling(ours) == typed)
    }

    /// Follows `rest` down from a mount, one part at a time, checking each step.
    fn descend(&self, mount: &Arc<Mount>, rest: &str) -> Result<Node> {
        let asked = if rest.is_empty() { mount.path.clone() } else { names::child(&mount.path, rest) };
        let mut parts = rest.split('/').filter(|part| !part.is_empty());
        let mut path = mount.path.clone();
        let mut real = mount.real.clone();
        let mut linked = false;
        // For the mount itself, the listing reports a failure to refresh.
        if let Err(reason) = mount.owner.refresh()
            && !rest.is_empty()
        {
            return Err(Error::unavailable(reason, "Retry once that is mended.").about(&mount.path));
        }
        loop {
            let metadata = real.metadata().map_err(|error| match error.kind() {
                io::ErrorKind::NotFound if !mount.rules.is_root => missing(&asked, None),
                _ => Error::reading(&path, &error),
            })?;
            if let Some(hidden) = mount.rule_hiding(&real, metadata.is_dir()) {
                return Err(hidden.error(&path));
            }
            if metadata.is_file() {
                self.check_credentials(&real, &path)?;
                if !mount.owner.admits(&path) || (linked && mount.rules.holds == Holds::Histories) {
                    let cause = "is not a chat history, and only those are read here";
                    return Err(Error::denied(cause, "Browse chats to see them.").about(&path));
                }
                if mount.rules.on_forget == OnForget::Hide && self.forgotten.holds(&real) {
                    return Err(Error::not_found("was forgotten by the user", "Retrying will not help.").about(&path));
                }
                let file = File::new(path, real, &metadata, mount, linked);
                return self.enter(file, &parts.collect::<Vec<_>>().join("/"));
            }
            if !metadata.is_dir() {
                let cause = format!("{path} is a pipe, socket or device, not a file");
                return Err(Error::invalid(cause, "Save its output to a file and read that."));
            }
            let Some(part) = parts.next() else {
                return Ok(Node::Folder { path, real: Some(RealFolder { mount: Arc::clone(mount), real }) });
            };
            let entry = names::find(&real, part);
            let target = match disk::canonical(&entry) {
                Ok(target) if target.starts_with(&mount.real) => target,
                Ok(target) if mount.rules.is_root && self.roots().any(|root| target.starts_with(&root.real)) => {
                    return self.find_on_disk(&parts.fold(target, |path, part| path.join(part)), &asked);
                }
                Ok(_) => return Err(outside(&asked)),
                Err(_) if entry.is_symlink() => {
                    let cause = format!("{asked} is a link that loops or leads nowhere");
                    return Err(Error::not_found(cause, "Mend the link, or read its target."));
                }
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied || entry.exists() => {
                    return Err(Error::reading(&asked, &error));
                }
                Err(_) => {
                    if let Some(fate) = mount.owner.fate_of(&disk::name_of(&entry)) {
                        return Err(fate.about(&names::child(&path, part)));
                    }
                    return Err(missing(&asked, nearest_sibling(mount, &real, &path, part)));
                }
            };
            // A linked file keeps the name that it was asked by. All else is named by its real path.
            linked = entry.is_symlink() && target.is_file();
            let named = if linked { &entry } else { &target };
            path = names::join(&mount.path, named.strip_prefix(&mount.real).unwrap_or(named));
            if linked {
                self.check_credentials(&entry, &path)?;
            }
            if entry.is_symlink()
                && let Some(hidden) = mount.rule_hiding(&entry, target.is_dir())
            {
                return Err(hidden.error(&asked));
            }
            real = target;
        }
    }

    /// What `rest` names in a file on disk: the file itself, one of its parts, or a file or a folder that it holds.
    fn enter(&self, file: File, rest: &str) -> Result<Node> {
        let with_part = |file: File, part: &str| Node::File { file, part: (!part.is_empty()).then(|| part.to_owned()) };
        let packing = self
            .packings
            .by_name(&file)
            .or_else(|| self.packings.by_content(Some(&file).filter(|_| !rest.is_empty())?));
        let Some(packing) = packing.filter(|packing| !packing.is_document || !rest.is_empty()) else {
            return Ok(with_part(file, rest));
        };
        let ignores = self.rules_beside(&file.mount, &file.real).map_err(|hidden| hidden.error(&file.path))?;
        let all = self.inside(&file, packing, &ignores, true).map_err(|error| Error::reading(&file.path, &error))?;
        let asked = if rest.is_empty() { file.path.clone() } else { names::child(&file.path, &names::composed(rest)) };
        let holders = all.iter().filter_map(|one| Some((one, names::inside(&asked, &one.path)?)));
        // A mail comes before any note about its attachments, and an attachment is nearer than its mail.
        let nearest = holders.min_by_key(|(_, part)| part.len());
        let is_folder = rest.is_empty()
            || all.iter().any(|one| {
                !matches!(one.fate, Fate::Hidden(_))
                    && names::inside(&one.path, &asked).is_some_and(|rest| !rest.is_empty())
            });
        match nearest.filter(|(_, part)| part.is_empty() || !is_folder).map(|(one, part)| (&one.fate, &one.path, part))
        {
            Some((Fate::Readable(file), _, part)) => Ok(with_part(file.clone(), part)),
            Some((Fate::Hidden(rule), path, _)) => Err(rule.error(path)),
            Some((Fate::Credentials, path, _)) => Err(is_a_credential(path)),
            Some((Fate::Skipped(reason), path, _)) => {
                Err(Error::unavailable(reason, "Unpack it, and read the unpacked file.").about(path))
            }
            None if is_folder => {
                let real = rest
                    .split('/')
                    .filter(|part| !part.is_empty())
                    .fold(file.real.clone(), |real, part| real.join(part.replace(':', "_")));
                Ok(Node::Folder { path: asked, real: Some(RealFolder { mount: Arc::clone(&file.mount), real }) })
            }
            None => {
                let shown = all.iter().filter(|one| matches!(one.fate, Fate::Readable(_))).take(10_000);
                Err(missing(&asked, text::nearest(&asked, shown.map(|one| &one.path))))
            }
        }
    }

    fn check_credentials(&self, real: &Path, path: &str) -> Result<()> {
        if self.credentials.forbids(real) { Err(is_a_credential(path)) } else { Ok(()) }
    }
}

fn is_a_credential(path: &str) -> Error {
    let cause = "looks like a credential file, and those never open";
    Error::denied(cause, "The user can allow it with allow_credentials in the config.").about(path)
}

/// The path of the entry of a folder whose name is nearest to `typed`, unless that is hidden.
fn nearest_sibling(mount: &Mount, folder: &Path, path: &str, typed: &str) -> Option<String> {
    let siblings = disk::entries(folder).take(10_000);
    let near = text::nearest(
        typed,
        siblings.map(|real| names::child(path, &names::escape(real.file_name().unwrap_or_default()))),
    )?;
    let real = names::find(folder, names::last_part(&near));
    mount.rule_hiding(&real, real.is_dir()).is_none().then_some(near)
}

/// `path` if it exists, or else the file that it leads into, such as an archive.
fn existing_start(path: &Path) -> Option<&Path> {
    path.ancestors().find(|start| start.is_file() || (*start == path && start.exists()))
}

fn missing(path: &str, near: Option<String>) -> Error {
    Error::missing(path, near, "Use browse or glob to see what does.")
}

fn outside(path: &str) -> Error {
    Error::denied("leads outside the roots, where nothing is read", "The user can add its folder with --root.")
        .about(&text::shorten(path, 200))
}
