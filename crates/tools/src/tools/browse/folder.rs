//! Browsing what holds documents: a folder, the chats, or a file of many.

use std::collections::BTreeMap;
use std::io;

use lazyctx_document::open::ARCHIVED;
use lazyctx_document::structure::{RecordKind, Role};
use lazyctx_document::time::Moment;
use lazyctx_document::{Document, Target};
use lazyctx_files::tree::{self, Node, RealFolder};
use lazyctx_reply::{Budget, Lines, Next, OrLog, Reply, Result, Row, text};

use super::Browse;
use crate::guides;
use crate::tools::paging::ListedItem;
use crate::tools::scope::{CHATS_ARE_OFF, Scope};
use crate::tools::{Call, glob, handoff, paging};

/// One row of a folder.
enum Child<'a> {
    Folder { files: usize, bytes: u64 },
    File(&'a Target),
}

impl Browse {
    pub(super) fn folder(&self, node: &Node, call: &Call) -> Result<Reply> {
        let folder = node.path();
        let mut listing = call.tree.list(node, |_| true, &call.walk_deadline);
        let empty_folders = std::mem::take(&mut listing.empty_folders);
        let mut scope = Scope::from(listing);
        let digest = self.narrow_with_digest(&mut scope, call)?;
        scope.skipped.retain(|skipped| child_of(folder, &skipped.path).is_some_and(|(_, is_itself)| is_itself));
        let mut children = BTreeMap::<String, Child>::new();
        let roots = call.tree.roots().filter(|root| root.real.is_dir()).map(|root| &root.path);
        for (path, _) in empty_folders.iter().chain(roots).filter_map(|path| child_of(folder, path)) {
            children.insert(path, Child::Folder { files: 0, bytes: 0 });
        }
        for target in &scope.targets {
            let Some((path, is_itself)) = child_of(folder, &target.file.path) else { continue };
            let child = if is_itself { Child::File(target) } else { Child::Folder { files: 0, bytes: 0 } };
            if let Child::Folder { files, bytes } = children.entry(path).or_insert(child) {
                *files += 1;
                *bytes += target.file.state.size;
            }
        }
        let mut children: Vec<(String, Child)> = children.into_iter().collect();
        children.sort_by_cached_key(|(_, child)| matches!(child, Child::File(_)));
        let advice = advice(node, &children);
        let names: Vec<&str> = children.iter().map(|(path, _)| path.as_str()).collect();

        page_below(&digest, Budget::for_reply(self.max_tokens), |reply| {
            if !folder.is_empty() {
                reply.force(&folder_heading(folder, scope.targets.len(), "file"));
            }
            paging::add_notes(reply, &advice);
            if children.is_empty() {
                reply.note("it is empty");
            }
            scope.add_notes(&[], reply);
            let mut binary = Vec::new();
            let next = self.list(reply, &names, |index| match &children[index] {
                (path, Child::Folder { files, bytes }) => {
                    let mut entry = folder_entry(path, *files, *bytes);
                    let is_archived = call.reader.archive.is_named(path.split('/').skip(1));
                    entry.details.push(if is_archived { ARCHIVED.into() } else { String::new() });
                    Some(entry)
                }
                (path, Child::File(target)) => glob::entry(target, call).or_else(|| {
                    binary.push(path);
                    None
                }),
            })?;
            if !binary.is_empty() {
                let count = text::plural(binary.len(), "binary file");
                reply.note(&format!("left out {count}: {}", text::some_of(&binary, 3)));
            }
            Ok(next)
        })
    }

    /// The documents that a glob matches, in the order of their paths. A single one is mapped.
    pub(super) fn matching(&self, pattern: &str, call: &Call) -> Result<Reply> {
        let budget = Budget::for_reply(self.max_tokens);
        let mut scope = call.glob(pattern)?;
        if let [only] = scope.targets.as_slice() {
            return self.file(only, call);
        }
        let digest = self.narrow_with_digest(&mut scope, call)?;
        if scope.targets.is_empty() {
            return Ok(glob::no_matches(&scope, budget));
        }
        scope.targets.sort_by_cached_key(Target::path);
        let paths: Vec<String> = scope.targets.iter().map(Target::path).collect();
        let names: Vec<&str> = paths.iter().map(String::as_str).collect();
        page_below(&digest, budget, |reply| {
            scope.add_notes(&[], reply);
            self.list(reply, &names, |index| glob::entry(&scope.targets[index], call))
        })
    }

    /// Keeps the documents that have lines in the window, if one is given.
    pub(super) fn narrow(&self, scope: &mut Scope, call: &Call) -> Result<()> {
        call.narrow(scope, self.since.as_deref(), self.until.as_deref())?;
        scope.drop_those_outside_window();
        Ok(())
    }

    /// Histories, newest first, each with its date and first request. They are not grouped by folder.
    pub(super) fn chats(&self, call: &Call) -> Result<Reply> {
        let mut scope = call.scope(self.path.as_deref(), |_| true)?;
        self.narrow(&mut scope, call)?;
        scope.sort_newest_first();
        let names: Vec<&str> = scope.targets.iter().map(|target| target.file.path.as_str()).collect();
        Reply::page(Budget::for_reply(self.max_tokens), |reply| {
            reply.force(&folder_heading(self.path.as_deref().unwrap_or_default(), names.len(), "file"));
            if !call.config.chats {
                reply.note(CHATS_ARE_OFF);
            }
            scope.add_notes(&[], reply);
            self.list(reply, &names, |index| Some(chat_entry(&scope.targets[index], call)))
        })
    }

    /// A file that holds many documents, as a folder of them.
    pub(super) fn parts(&self, target: &Target, document: &Document) -> Result<Reply> {
        let names: Vec<&str> = document.structure.parts.iter().map(|part| part.name.as_str()).collect();
        Reply::page(Budget::for_reply(self.max_tokens), |reply| {
            reply.force(&folder_heading(&target.path(), names.len(), document.kind_name()));
            self.list(reply, &names, |index| {
                let part = &document.structure.parts[index];
                Some(ListedItem::new(tree::child(&target.path(), &part.name), [part.title.clone()]))
            })
        })
    }
}

/// The child of `folder` that leads to `path`, and whether that child is `path` itself.
fn child_of(folder: &str, path: &str) -> Option<(String, bool)> {
    let rest = tree::inside(path, folder).filter(|rest| !rest.is_empty())?;
    let name = rest.split('/').next().unwrap_or(rest);
    Some((tree::child(folder, name), name == rest))
}

pub(super) fn folder_heading(path: &str, count: usize, noun: &str) -> Row {
    Row::heading(path, &["folder".into(), text::plural(count, noun)])
}

pub(super) fn folder_entry(path: &str, files: usize, bytes: u64) -> ListedItem {
    ListedItem::new(path, ["folder".into(), text::plural(files, "file"), text::size(bytes)])
}

/// A page of a listing, with some rows under it.
fn page_below(rows: &[Row], budget: Budget, mut fill: impl FnMut(&mut Reply) -> Result<Option<Next>>) -> Result<Reply> {
    Reply::page(budget, |reply| {
        rows.iter().for_each(|row| reply.force(row));
        fill(reply)
    })
}

fn chat_entry(target: &Target, call: &Call) -> ListedItem {
    let document = call.try_open(target);
    let kind = document.as_ref().map_or("unreadable".into(), |document| document.kind_name().to_owned());
    let first = document.and_then(|chat| first_request(&chat).or_log("reading a chat's first request"));
    let (time, request) = first.unwrap_or_default();
    let time = time.map(|time| time.to_string()).unwrap_or_else(|| {
        let written = jiff::Timestamp::from_nanosecond(target.file.state.modified.into()).unwrap_or_default();
        written.strftime("%Y-%m-%d %H:%M").to_string()
    });
    ListedItem { name: target.file.path.clone(), details: vec![kind, time, request] }
}

/// The time and opening words of the user's first message, not counting slash commands.
fn first_request(chat: &Document) -> io::Result<(Option<Moment>, String)> {
    for record in chat.structure.records()?.into_iter().filter(|record| record.kind == RecordKind::Said(Role::User)) {
        let line = chat.text.read(Lines::new(record.lines.first, record.lines.first))?;
        let words = record.words(line.trim_end());
        if !words.starts_with('/') {
            return Ok((record.time, text::shorten(words, 120).into_owned()));
        }
    }
    Ok(Default::default())
}

/// The instructions that apply in a folder, and how to read the results of a hand-off.
fn advice(node: &Node, children: &[(String, Child)]) -> Vec<String> {
    let Node::Folder { path, real: Some(RealFolder { mount, real }) } = node else { return Vec::new() };
    let mut advice = Vec::new();
    match guides::applying(mount, real).as_slice() {
        [] => {}
        [only] => advice.push(format!("instructions here: {only}")),
        all => advice.push(format!("instructions here, the last prevailing: {}", all.join(", "))),
    }
    let names: Vec<&str> = children.iter().filter_map(|(child, _)| tree::inside(child, path)).collect();
    if tree::inside(path, "notes").is_some() && names.contains(&handoff::SCHEMA) {
        let results = text::plural(names.iter().filter(|name| handoff::is_result(name)).count(), "result");
        advice.push(format!("a hand-off with {results}; fetch this folder with jq to combine them"));
    }
    advice
}
