//! What follows from a reply: the stored files that it names count as used, and its tokens go into `stats`.

use serde_json::{Value, json};

use crate::stats::Count;
use crate::store::Area;
use crate::tree::{Located, Node, Role};
use crate::workspace::Workspace;
use crate::{disk, text, tokens};

/// Clients cut a result at about this size, so no more than this can have been kept out by one.
const MOST_CREDIT: usize = 25_000;
/// About what prose has, in English or Chinese. Logs and code have fewer, so they are undercounted.
const BYTES_A_TOKEN: u64 = 4;

pub fn note_use(workspace: &Workspace, path: &str) {
    if let Some((area, name)) = Area::split(path) {
        workspace.store.touch(area, name);
    }
}

/// Only the first document earns credit, and nothing that we stored does: reading that back is pure cost.
pub fn count_reply(workspace: &Workspace, tool: &str, reply: &str) {
    let paths = reply.lines().filter_map(|row| row.strip_prefix("## ")?.split(" · ").next());
    paths.clone().for_each(|path| note_use(workspace, path));
    if !workspace.stats.is_on() {
        return;
    }
    let mut count = Count { returned: tokens::estimate(reply), ..Count::of(tool) };
    if let Some(Ok(Located { node: Node::File { file, .. }, .. })) =
        { paths }.next().map(|path| workspace.material().locate(path))
        && matches!(file.mount.role, Role::Root | Role::Terminals | Role::Chats)
    {
        count.document = usize::try_from(file.stamp.size / BYTES_A_TOKEN).unwrap_or(usize::MAX).min(MOST_CREDIT);
        count.key = disk::path_digest(&file.real, 12);
    }
    workspace.stats.add(count);
}

pub fn count_offload<'a>(workspace: &Workspace, way: &str, texts: impl IntoIterator<Item = &'a str>, map: &str) {
    let replaced: usize = texts.into_iter().map(|text| tokens::estimate(text::head(text, 8 * MOST_CREDIT))).sum();
    workspace.stats.add(Count {
        returned: tokens::estimate(map),
        replaced: replaced.min(MOST_CREDIT),
        ..Count::of(way)
    });
}

/// The tools that a client was given, and those behind the gateway that it was spared.
pub fn count_definitions(workspace: &Workspace, listed: &[Value], behind: &[Value]) {
    let returned = definition_tokens(listed) + tokens::estimate(super::INSTRUCTIONS);
    workspace.stats.add(Count { returned, replaced: definition_tokens(behind), ..Count::of("definitions") });
}

/// What a model is shown of these tools.
pub fn definition_tokens(tools: &[Value]) -> usize {
    let shown = |tool: &Value| json!({"name": tool["name"], "description": tool["description"], "inputSchema": tool["inputSchema"]});
    tools.iter().map(|tool| tokens::estimate(&shown(tool).to_string())).sum()
}
