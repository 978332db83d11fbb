//! Browsing what holds documents: a folder, the chats, or a file of many.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use super::Browse;
use crate::document::turn::Turn;
use crate::document::{ARCHIVED, Document, Target};
use crate::error::Result;
use crate::reply::{Reply, Room, Row};
use crate::tools::handoff;
use crate::tools::paging::{self, Entry};
use crate::tools::scope::{CHATS_ARE_OFF, Scope};
use crate::tools::{Call, glob};
use crate::tree::{self, Lines, Node, Role};
use crate::{guides, text};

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
        self.narrow(&mut scope, call)?;
        // A path's child of this folder, and whether that child is the path itself.
        let child_of = |path: &str| {
            let rest = tree::inside(path, folder).filter(|rest| !rest.is_empty())?;
            let name = rest.split('/').next().unwrap_or(rest);
            Some((tree::child(folder, name), name == rest))
        };
        scope.skipped.retain(|skipped| child_of(&skipped.path).is_some_and(|(_, is_itself)| is_itself));
        let mut children = BTreeMap::<String, Child>::new();
        let roots = call.tree.with_role(Role::Root).filter(|root| root.real.is_dir()).map(|root| &root.path);
        for (path, _) in empty_folders.iter().chain(roots).filter_map(|path| child_of(path)) {
            children.insert(path, Child::Folder { files: 0, bytes: 0 });
        }
        for target in &scope.targets {
            let Some((path, is_itself)) = child_of(&target.file.path) else { continue };
            let child = if is_itself { Child::File(target) } else { Child::Folder { files: 0, bytes: 0 } };
            if let Child::Folder { files, bytes } = children.entry(path).or_insert(child) {
                (*files, *bytes) = (*files + 1, *bytes + target.file.stamp.size);
            }
        }
        let mut children: Vec<(String, Child)> = children.into_iter().collect();
        children.sort_by_key(|(_, child)| matches!(child, Child::File(_)));
        let advice = advice(node, &children);
        let names: Vec<&str> = children.iter().map(|(path, _)| path.as_str()).collect();

        Reply::page(Room::budget(self.max_tokens), |reply| {
            if !folder.is_empty() {
                reply.force(&Row::heading(folder, &["folder".into(), text::plural(scope.targets.len(), "file")]));
            }
            advice.iter().for_each(|note| reply.note(note));
            if children.is_empty() {
                reply.note("it is empty");
            }
            scope.add_notes(&[], reply);
            let mut binary = Vec::new();
            let cursor = paging::list(reply, &names, self.cursor.as_deref(), |index| match &children[index] {
                (path, Child::Folder { files, bytes }) => Some(Entry {
                    name: path.clone(),
                    details: vec![
                        "folder".into(),
                        text::plural(*files, "file"),
                        text::size(*bytes),
                        if call.workspace.indexes.reader.archive.is_named(path.split('/').skip(1)) {
                            ARCHIVED.into()
                        } else {
                            String::new()
                        },
                    ],
                }),
                (path, Child::File(target)) => glob::entry(target, call).or_else(|| {
                    binary.push(path);
                    None
                }),
            })?;
            if !binary.is_empty() {
                reply.note(&format!(
                    "left out {}: {}",
                    text::plural(binary.len(), "binary file"),
                    text::some_of(&binary, 3)
                ));
            }
            Ok(cursor.map(|cursor| self.next(Some(cursor))))
        })
    }

    /// Keeps the documents that have lines in the window, if one is given.
    pub(super) fn narrow(&self, scope: &mut Scope, call: &Call) -> Result<()> {
        call.narrow(scope, self.since.as_deref(), self.until.as_deref())?;
        scope.targets.retain(|target| target.window.as_ref().is_none_or(|lines| !lines.is_empty()));
        Ok(())
    }

    /// Histories, newest first, each with its date and first request. Their folders mean nothing.
    pub(super) fn chats(&self, call: &Call) -> Result<Reply> {
        let mut scope = call.scope(self.path.as_deref(), |_| true)?;
        self.narrow(&mut scope, call)?;
        scope.targets.sort_by_key(|target| std::cmp::Reverse(target.file.stamp.modified));
        let names: Vec<&str> = scope.targets.iter().map(|target| target.file.path.as_str()).collect();
        let entry = |index: usize| {
            let (document, mut opening) = (call.open(&scope.targets[index]).ok(), None);
            let read = |_, line: &str| {
                let turn = Turn::parse(line).filter(|turn| turn.speaker == "user" && !turn.text.starts_with('/'));
                opening = turn.map(|turn| (turn.time.map(str::to_owned), text::shorten(turn.text, 120).into_owned()));
                if opening.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            };
            let kind = document.and_then(|document| {
                document.each_line(Lines::new(1, 2000), read).ok().map(|()| document.kind.to_string())
            });
            let (time, request) = opening.unwrap_or_default();
            let written = || {
                jiff::Timestamp::from_nanosecond(scope.targets[index].file.stamp.modified.into())
                    .unwrap_or_default()
                    .strftime("%Y-%m-%d %H:%M")
                    .to_string()
            };
            Some(Entry {
                name: names[index].to_owned(),
                details: vec![kind.unwrap_or("unreadable".into()), time.unwrap_or_else(written), request],
            })
        };
        Reply::page(Room::budget(self.max_tokens), |reply| {
            reply.force(&Row::heading(
                self.path.as_deref().unwrap_or_default(),
                &["folder".into(), text::plural(names.len(), "file")],
            ));
            if !call.workspace.config.chats {
                reply.note(CHATS_ARE_OFF);
            }
            scope.add_notes(&[], reply);
            Ok(paging::list(reply, &names, self.cursor.as_deref(), entry)?.map(|cursor| self.next(Some(cursor))))
        })
    }

    /// A file that holds many documents, as a folder of them.
    pub(super) fn parts(&self, target: &Target, document: &Document) -> Result<Reply> {
        let names: Vec<&str> = document.parts.iter().map(|part| part.name.as_str()).collect();
        Reply::page(Room::budget(self.max_tokens), |reply| {
            reply.force(&Row::heading(
                &target.path(),
                &["folder".into(), text::plural(names.len(), &document.kind.to_string())],
            ));
            let entry = |index: usize| {
                Some(Entry {
                    name: tree::child(&target.path(), names[index]),
                    details: vec![document.parts[index].title.clone()],
                })
            };
            Ok(paging::list(reply, &names, self.cursor.as_deref(), entry)?.map(|cursor| self.next(Some(cursor))))
        })
    }
}

/// The instructions that apply in a folder, and how to read the results of a hand-off.
fn advice(node: &Node, children: &[(String, Child)]) -> Vec<String> {
    let Node::Folder { path, real: Some((mount, real)) } = node else { return Vec::new() };
    let guides = match guides::applying(mount, real).as_slice() {
        [] => None,
        [only] => Some(format!("instructions here: {only}")),
        all => Some(format!("instructions here, the last prevailing: {}", all.join(", "))),
    };
    let names = || children.iter().filter_map(|(child, _)| tree::inside(child, path));
    let is_hand_off = mount.role == Role::Notes && names().any(|name| name == handoff::SCHEMA);
    let results = text::plural(names().filter(|name| handoff::is_result(name)).count(), "result");
    guides
        .into_iter()
        .chain(is_hand_off.then(|| format!("a hand-off with {results}; fetch this folder with jq to combine them")))
        .collect()
}
