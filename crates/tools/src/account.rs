//! Bookkeeping after a reply: marks the stored files that it names as used, and adds its tokens to `stats`.

use std::path::PathBuf;

use lazyctx_document::Storage;
use lazyctx_files::stats::{Count, Stats};
use lazyctx_files::store::Area;
use lazyctx_files::tree::{self, Located, Node, Tree};
use lazyctx_files::{Store, disk};
use lazyctx_reply::{Reply, Result, text, tokens};
use serde_json::Value;

use crate::mounts::Mounts;

/// Clients cut a result at about this size, so one reply cannot have saved more tokens than this.
const MAX_CREDIT: usize = 25_000;
/// About what prose has, in English or Chinese. Logs and code have fewer, so they are undercounted.
const BYTES_PER_TOKEN: u64 = 4;

pub(crate) fn note_use(store: &Store, path: &str) {
    if let Some((area, name)) = Area::split(path) {
        store.touch(area, name);
    }
}

/// Only the first document counts as tokens saved, and never one that we stored: reading that back saves nothing.
pub fn count_reply(storage: &Storage, mounts: &Mounts, tool: &str, reply: &Result<Reply>) {
    let _span = tracing::debug_span!("count").entered();
    let paths: Vec<&str> = reply.iter().flat_map(Reply::documents).collect();
    for path in &paths {
        note_use(&storage.store, path);
    }
    if !storage.stats.is_on() {
        return;
    }
    let shown = reply.as_ref().map_or_else(ToString::to_string, ToString::to_string);
    let mut count = Count { returned: tokens::estimate(&shown), ..Count::of(tool) };
    if let Some((real, size)) = paths.first().and_then(|path| counted_file(&mounts.material(), path)) {
        count.document = usize::try_from(size / BYTES_PER_TOKEN).unwrap_or(usize::MAX).min(MAX_CREDIT);
        count.key = disk::path_digest(&real, 12);
    }
    storage.stats.add(count);
}

/// The real path and size of the file that a reply has shown, if that counts as a saving.
fn counted_file(tree: &Tree, path: &str) -> Option<(PathBuf, u64)> {
    // Most paths are a root's plain files. Checking again that they may be read would take a sixth of a quick call.
    let plain = tree.roots().find_map(|root| Some(root.real.join(tree::inside(path, &root.path)?)));
    if let Some(real) = plain
        && let Some(metadata) = real.symlink_metadata().ok().filter(|metadata| metadata.is_file())
    {
        return Some((real, metadata.len()));
    }
    let Ok(Located { node: Node::File { file, .. }, .. }) = tree.locate(path) else { return None };
    file.mount.rules.counts_as_saving.then(|| (file.real.clone(), file.state.size))
}

pub(crate) fn count_offload<'a>(stats: &Stats, way: &str, texts: impl IntoIterator<Item = &'a str>, map: &str) {
    let replaced: usize = texts.into_iter().map(|text| tokens::estimate(text::head(text, 8 * MAX_CREDIT))).sum();
    stats.add(Count { returned: tokens::estimate(map), replaced: replaced.min(MAX_CREDIT), ..Count::of(way) });
}

/// `listed` are the tool definitions sent to the client. `behind` are those that the gateway kept out of its context.
pub fn count_definitions(stats: &Stats, instructions: &str, listed: &[Value], behind: &[Value]) {
    let returned = tokens::of_definitions(listed) + tokens::estimate(instructions);
    stats.add(Count { returned, replaced: tokens::of_definitions(behind), ..Count::of("definitions") });
}
