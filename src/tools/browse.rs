//! `browse`: the map of a folder or a document.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::paging::{self, Entry};
use super::scope::Scope;
use super::{Call, Request, fetch, glob};
use crate::document::{Document, Target};
use crate::error::{Error, Result};
use crate::reply::{self, Next, Reply, Room, Row};
use crate::tree::{self, Lines, Located, Node, Role};
use crate::{maps, text};

/// A line that `step` shows is cut at this many bytes.
const LONGEST_SAMPLE: usize = 400;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Browse {
    /// Folder, document or range. Omit for the top level.
    path: Option<String>,
    /// Show every Nth line.
    step: Option<u64>,
    max_tokens: Option<usize>,
    cursor: Option<String>,
}

/// One row of a folder.
enum Child<'a> {
    Folder { files: usize, bytes: u64 },
    File(&'a Target),
}

impl Request for Browse {
    const NAME: &str = "browse";
    const DESCRIPTION: &str = "Map a folder or a long document (transcript, log, chat) without reading it: its \
        entries, or line ranges to fetch. Start here for an overview.";
    const POSITIONAL: &[&str] = &["path"];

    fn index(call: &Call) -> String {
        let entry = |path: &str| Entry { name: path.to_owned(), details: Vec::new() };
        let roots = call.tree.with_role(Role::Root).map(|root| entry(&root.path));
        paging::index("folder", &roots.chain(["notes", "saved"].map(entry)).collect::<Vec<_>>())
    }

    fn run(&self, call: &Call) -> Result<Reply> {
        let Located { node, lines } = call.tree.locate(self.path.as_deref().unwrap_or_default())?;
        let Node::File { file, part } = node else { return self.folder(&node, call) };
        let target = Target { file, part, lines };
        let document = call.open(&target)?;
        if document.parts.is_empty() { self.document(&target, &document, call) } else { self.parts(&target, &document) }
    }
}

impl Browse {
    fn next(&self, cursor: Option<String>) -> Next {
        Next::new(Self::NAME, &Self { cursor, ..self.clone() })
    }

    fn folder(&self, node: &Node, call: &Call) -> Result<Reply> {
        let folder = node.path();
        let mut listing = call.tree.list(node, |_| true, &call.walk_deadline);
        let empty_folders = std::mem::take(&mut listing.empty_folders);
        let mut scope = Scope::from(listing);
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
        let names: Vec<&str> = children.iter().map(|(path, _)| path.as_str()).collect();

        Reply::page(Room::budget(self.max_tokens), |reply| {
            if !folder.is_empty() {
                reply.force(&Row::heading(folder, &["folder".into(), text::plural(scope.targets.len(), "file")]));
            }
            if folder.is_empty() && call.tree.with_role(Role::Root).next().is_none() {
                reply.note("no folder is mounted; the user can add one with --root DIR");
            } else if children.is_empty() {
                reply.note("it is empty");
            }
            scope.add_notes(&[], reply);
            let mut binary = Vec::new();
            let cursor = paging::list(reply, &names, self.cursor.as_deref(), |index| match &children[index] {
                (path, Child::Folder { files, bytes }) => Some(Entry {
                    name: path.clone(),
                    details: vec!["folder".into(), text::plural(*files, "file"), text::size(*bytes)],
                }),
                (path, Child::File(target)) => glob::entry(target).or_else(|| {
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

    /// A file that holds many documents, as a folder of them.
    fn parts(&self, target: &Target, document: &Document) -> Result<Reply> {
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

    fn document(&self, target: &Target, document: &Document, call: &Call) -> Result<Reply> {
        let (path, budget) = (target.path(), Room::budget(self.max_tokens));
        let unreadable = |error| Error::reading(&path, &error);
        let count = document.line_count().map_err(unreadable)?;
        if count == 0 {
            return Ok(fetch::empty(&path, document, budget));
        }
        let lines = fetch::within(&path, target.lines.unwrap_or(Lines::ALL), count)?;
        let begin = |reply: &mut Reply| {
            reply.force(&fetch::heading(&path, document, count));
            document.notes.iter().for_each(|note| reply.note(note));
        };
        if let Some(step) = self.step.filter(|step| *step > 0) {
            let [resume] = reply::position(self.cursor.as_deref())?;
            return Reply::page(budget, |reply| {
                begin(reply);
                let stop = every_nth(reply, document, Lines::new(lines.first.max(resume), lines.last), step, call);
                Ok(stop.map_err(unreadable)?.map(|line| self.next(reply::cursor([line]))))
            });
        }
        reply::position::<0>(self.cursor.as_deref())?;
        let mut reply = Reply::new(budget);
        begin(&mut reply);
        let mut whole = reply.clone();
        if fetch::quote(&mut whole, document, lines, 1).map_err(unreadable)??.is_none() {
            return Ok(whole);
        }
        reply.note("fetch a range to read it, or browse PATH:A-B to zoom in");
        maps::even(document, lines, reply.room()).map_err(unreadable)?.iter().for_each(|row| reply.force(row));
        Ok(reply)
    }
}

/// Quotes every Nth line until the reply is full or time is up. Returns the line to go on from.
fn every_nth(
    reply: &mut Reply,
    document: &Document,
    lines: Lines,
    step: u64,
    call: &Call,
) -> std::io::Result<Option<u64>> {
    let mut stop = None;
    let mut visit = |number: u64, line: &str| {
        let line = text::shorten(line, LONGEST_SAMPLE);
        if number == lines.first {
            reply.force(&Row::cut_line(number, &line, reply.room()).unwrap_or_else(|| Row::line(number, "…")));
        } else if (number - lines.first).is_multiple_of(step)
            && (call.deadline.has_passed() || !reply.add(&Row::line(number, &line)))
        {
            stop = Some(number);
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    };
    // Far apart, it is quicker to jump to each line than to read those between.
    if step < 500 {
        document.each_line(lines, &mut visit)?;
    } else {
        for number in (lines.first..=lines.last).step_by(step as usize) {
            if visit(number, document.text(Lines::new(number, number))?.trim_end_matches('\n')).is_break() {
                break;
            }
        }
    }
    Ok(stop)
}
