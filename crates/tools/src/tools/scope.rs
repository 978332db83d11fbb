//! From a `path` argument to the files that it covers.

use lazyctx_document::dates::Selection;
use lazyctx_document::{Target, Window};
use lazyctx_files::File;
use lazyctx_files::tree::{Listing, Located, Mount, Node, Skipped};
use lazyctx_index::grep::{Pattern, Prefilter};
use lazyctx_reply::{Error, Lines, OrLog, Reply, Result, text};
use lazyctx_search::{Question, Queue};
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::order::Assumed;
use super::{Call, paging};

pub const CHATS_ARE_OFF: &str = "chat history is off; the user can turn it on with --chats";

#[derive(Default)]
pub struct Scope {
    /// In an order that depends only on their paths.
    pub targets: Vec<Target>,
    pub skipped: Vec<Skipped>,
    pub cut_short: bool,
    /// Other projects' histories, which are looked at only when nothing else matches.
    pub out_of_scope: Vec<Target>,
    notes: Vec<String>,
}

impl From<Listing> for Scope {
    fn from(listing: Listing) -> Self {
        Self {
            targets: listing.files.into_par_iter().with_min_len(4096).map(Target::from).collect(),
            skipped: listing.skipped,
            cut_short: listing.cut_short,
            out_of_scope: listing.out_of_scope.into_iter().map(Target::from).collect(),
            notes: Vec::new(),
        }
    }
}

impl Drop for Scope {
    /// Freeing many thousands of files takes milliseconds, which the reply need not wait for.
    fn drop(&mut self) {
        if self.targets.len() > 1000 {
            let targets = std::mem::take(&mut self.targets);
            rayon::spawn(move || drop(targets));
        }
    }
}

impl Scope {
    /// `in 12 files under docs`. `unread` of the targets are not counted.
    pub fn describe(&self, path: Option<&str>, unread: usize) -> String {
        let files = text::plural(self.targets.len().saturating_sub(unread), "file");
        match (self.targets.as_slice(), path) {
            ([one], Some(_)) if unread == 0 && one.ranges.is_empty() => format!("in {}", one.path()),
            ([one], Some(_)) if unread == 0 => format!("in {}:{}", one.path(), Lines::list(&one.ranges)),
            (_, Some(path)) => format!("in {files} under {}", text::shorten(path, 120)),
            (_, None) => format!("in {files}"),
        }
    }

    /// Says what was not covered, with `more` that turned out to be unreadable.
    pub fn add_notes(&self, more: &[Skipped], reply: &mut Reply) {
        paging::add_notes(reply, &self.notes);
        if self.cut_short {
            reply.note("the time limit ended the listing of files, so some are missing; give a narrower path");
        }
        if let Some(note) = &Skipped::note(&[more, &self.skipped].concat()) {
            reply.note(note);
        }
    }

    pub fn sort_newest_first(&mut self) {
        self.targets.sort_by_cached_key(|target| std::cmp::Reverse(target.file.state.modified));
    }

    pub fn drop_those_outside_window(&mut self) {
        self.targets.retain(|target| target.window.as_ref().is_none_or(|lines| !lines.is_empty()));
    }

    /// Drops links to files that are here under their own names, so that nothing is found twice.
    fn drop_aliases(&mut self) {
        if self.targets.par_iter().with_min_len(4096).any(|target| target.file.linked) {
            let unlinked = self.targets.iter().filter(|target| !target.file.linked);
            let mut seen: FxHashSet<_> = unlinked.map(|target| target.file.real.clone()).collect();
            self.targets.retain(|target| !target.file.linked || seen.insert(target.file.real.clone()));
        }
    }
}

impl Call<'_> {
    /// A file, a folder or a glob. With no path, the mounts that `by_default` accepts.
    pub fn scope(&self, path: Option<&str>, by_default: impl Fn(&Mount) -> bool) -> Result<Scope> {
        let path = path.unwrap_or_default();
        let mut scope = match self.locate(path) {
            _ if self.is_glob(path) => self.glob(path)?,
            Ok(Located { node: Node::File { file, part }, ranges }) if part.is_some() || !ranges.is_empty() => {
                let mut scope = Scope::default();
                if !ranges.is_empty() && self.split_name(path)?.is_none() {
                    scope.notes.extend(self.doubt_about_lines(&file));
                }
                scope.targets.push(Target::new(file, part, ranges));
                scope
            }
            Ok(Located { node, .. }) => {
                self.tree.list(&node, |mount| !node.path().is_empty() || by_default(mount), &self.walk_deadline).into()
            }
            Err(error) => return Err(error),
        };
        scope.drop_aliases();
        if !scope.out_of_scope.is_empty()
            && let Some(project) = &self.storage.project
        {
            scope.notes.push(format!("chats are those of {} alone", project.folder.display()));
        }
        Ok(scope)
    }

    /// Narrows a scope to a window of time, and notes which window was used.
    pub fn narrow(&self, scope: &mut Scope, since: Option<&str>, until: Option<&str>) -> Result<()> {
        if let Some(window) = Window::new(since, until)? {
            self.narrow_to(scope, window, &|_| true, None);
        }
        Ok(())
    }

    /// The same, reading first what is likeliest to answer a question, and for no longer than a search does.
    pub fn narrow_for_question(&self, question: &Question, scope: &mut Scope, window: Window) {
        self.narrow_to(scope, window, &|_| true, Some(question));
    }

    /// The same, without reading the times of documents in which a pattern cannot match.
    pub fn narrow_for(&self, pattern: &Pattern, scope: &mut Scope, window: Window) {
        let prefilter = Prefilter::new(self.indexes, pattern, &scope.targets);
        let mut may_match: Vec<bool> =
            scope.targets.par_iter().enumerate().map(|(index, target)| prefilter.may_match(index, target)).collect();
        // Even with no match, the reply states the window, and that takes a document.
        if !may_match.contains(&true) {
            may_match.iter_mut().take(1).for_each(|first| *first = true);
        }
        self.narrow_to(scope, window, &|index| may_match[index], None);
    }

    /// The same, except that a bare time means one day in all of the documents: the last on which any has it.
    pub fn narrow_together(&self, scope: &mut Scope, window: Window) {
        let notes = scope.notes.len();
        if let Some(latest) = self.narrow_to(scope, window, &|_| true, None) {
            scope.notes.truncate(notes);
            self.narrow_to(scope, latest, &|_| true, None);
        }
    }

    /// If the window came to mean different times in different documents, this gives the latest that has any lines.
    /// Targets whose position `matters` rejects are left out, unless the index has their dates.
    fn narrow_to(
        &self,
        scope: &mut Scope,
        window: Window,
        matters: &(dyn Fn(usize) -> bool + Sync),
        question: Option<&Question>,
    ) -> Option<Window> {
        let _span = tracing::debug_span!("window").entered();
        let (snapshots, snapshot_of) = self.indexes.snapshots(&scope.targets);
        let entry = |index: usize| snapshots[snapshot_of[index]].current_entry(&scope.targets[index].file);
        let select = |index: usize| self.select_lines(&scope.targets[index].file, &window);
        let of_indexed = scope.targets.par_iter().enumerate().map(|(index, Target { file, .. })| {
            let entry = entry(index)?;
            let known = entry.dates.and_then(|dates| window.select_by(dates, file.state.modified));
            known.map(Ok).or_else(|| matters(index).then(|| select(index)))
        });
        let mut selections: Vec<_> = of_indexed.collect();
        let behind: Vec<usize> =
            (0..selections.len()).filter(|index| entry(*index).is_none() && matters(*index)).collect();
        let queue = match question {
            Some(question) => Queue::new(behind, &scope.targets, question, self.indexes, &self.deadline),
            // The call's own work needs time too.
            None => Queue {
                order: behind,
                sure: 1,
                deadline: self.walk_deadline.within(self.walk_deadline.left().unwrap_or_default() / 2),
            },
        };
        let mut unread = 0;
        for (index, selection) in queue.order.iter().zip(queue.map(0..queue.order.len(), select)) {
            let selection = selection
                .filter(|selection| scope.targets.len() == 1 || !selection.as_ref().is_err_and(Error::is_out_of_time));
            unread += usize::from(selection.is_none());
            selections[*index] = selection;
        }
        if unread > 0 {
            let files = text::plural(unread, "file");
            scope.notes.push(format!(
                "time ran out before {files} that the index lacks could be dated, so this is partial; {}",
                self.remedy_for_unread()
            ));
        }
        let mut used = Vec::new();
        let mut timeless = Vec::new();
        let mut assumed = Assumed::default();
        let mut latest: Option<(String, Window)> = None;
        for (target, selection) in scope.targets.iter_mut().zip(selections) {
            target.window = Some(Vec::new());
            let Some(selection) = selection else { continue };
            match selection {
                Ok(Some(selection)) => {
                    assumed.add(&target.path(), selection.is_by_modification, selection.doubt.as_deref());
                    if !selection.lines.is_empty() && latest.as_ref().is_none_or(|(used, _)| *used < selection.used) {
                        latest = Some((selection.used.clone(), selection.settled));
                    }
                    if !used.contains(&selection.used) && used.len() < 3 {
                        used.push(selection.used);
                    }
                    target.window = Some(selection.lines).filter(|lines| *lines != [Lines::ALL]);
                }
                Ok(None) => timeless.push(target.path()),
                Err(error) => scope.skipped.push(Skipped::after(&target.file.path, &error)),
            }
        }
        if !used.is_empty() {
            scope.notes.push(format!("window: {}", text::some_of(&used, 2)));
        }
        scope.notes.extend(assumed.notes());
        if !timeless.is_empty() {
            scope.notes.push(format!("left out for having no such times: {}", text::some_of(&timeless, 2)));
        }
        latest.filter(|_| used.len() > 1).map(|(_, window)| window)
    }

    fn select_lines(&self, file: &File, window: &Window) -> Result<Option<Selection>> {
        let document = self.open(&Target::from(file.clone()))?;
        document.select(window, &self.walk_deadline).map_err(|error| Error::reading(&file.path, &error))
    }

    /// What a reply with no matches should add: what is switched off, or out of scope.
    /// `has_match` is asked about other projects' histories.
    pub fn explain_no_matches(
        &self,
        scope: &Scope,
        path: Option<&str>,
        reply: &mut Reply,
        has_match: impl FnOnce(&[Target]) -> Result<bool>,
    ) {
        if !self.config.chats && path.is_none_or(|path| path.is_empty() || path.starts_with("chats")) {
            reply.note(CHATS_ARE_OFF);
        } else if !scope.out_of_scope.is_empty()
            && has_match(&scope.out_of_scope).map_err(|error| error.kind).or_log("searching other projects")
                == Some(true)
        {
            reply.note("other projects' chats do have matches; the user can include them with --all-projects");
        }
    }
}
