//! A long result of another server's tool becomes files under `saved/`, and a map of them.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use lazyctx_document::open::extension_for;
use lazyctx_files::store::{Area, Saving};
use lazyctx_formats::office;
use lazyctx_gateway::verbatim;
use lazyctx_reply::{Budget, OrLog, Result, Row, row, text, tokens};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::workspace::Workspace;
use crate::{account, tools};

const MAP_TOKENS: usize = 460;
const MAX_FILES: usize = 4;
/// The bytes of a call's arguments that are kept, to say how to get an evicted result again.
const MAX_ARGUMENT_BYTES: usize = 300;

struct TextBlock<'a> {
    index: usize,
    text: &'a str,
    tokens: usize,
}

struct PlannedFile {
    /// The indexes of the blocks that it replaces. Empty for `structuredContent`.
    blocks: Vec<usize>,
    content: String,
}

/// The call that gave a result.
pub struct Origin<'a> {
    /// How it came to us, as `stats` names that: `call`, `wrap` or `hook`.
    pub way: &'static str,
    /// `SERVER/TOOL`, or a built-in tool's name.
    pub tool: String,
    pub arguments: &'a Value,
    /// The key of the client's conversation, where that is known.
    pub chat: Option<String>,
    /// The name by which the client knows one of our tools.
    pub name_of_ours: &'a dyn Fn(&str) -> String,
    /// What the maps of its result may cost together.
    pub map_tokens: usize,
    /// The client shortened the result before we saw it.
    pub is_cut: bool,
}

impl<'a> Origin<'a> {
    pub fn new(way: &'static str, tool: String, arguments: &'a Value) -> Self {
        Self { way, tool, arguments, chat: None, name_of_ours: &str::to_owned, map_tokens: MAP_TOKENS, is_cut: false }
    }
}

/// `result` is a whole MCP tool result. One within `threshold` tokens is left untouched, and so is one that cannot be
/// stored. True if it was changed.
pub fn offload_result(workspace: &Workspace, origin: &Origin, threshold: usize, result: &mut Value) -> bool {
    let mut has_stored_files = false;
    for block in result.get_mut("content").and_then(Value::as_array_mut).into_iter().flatten() {
        if let Some(map) =
            block["resource"]["blob"].as_str().and_then(|blob| offload_blob(workspace, origin, threshold, blob))
        {
            *block = text_block(&map);
            has_stored_files = true;
        }
    }
    let files = plan(result, threshold);
    if files.is_empty() {
        return has_stored_files;
    }
    let paths: Result<Vec<String>> =
        files.iter().map(|file| store(workspace, origin, &file.content, result["isError"] == true)).collect();
    let Ok(paths) = paths.inspect_err(|error| tracing::warn!("a long result is passed on whole: {}", error.message()))
    else {
        return has_stored_files;
    };
    let maps: Vec<String> =
        paths.iter().map(|path| map(workspace, origin, path, origin.map_tokens / paths.len())).collect();
    let maps = maps.join("\n");
    let contents = files.iter().map(|file| file.content.as_str());
    account::count_offload(&workspace.storage.stats, origin.way, contents, &maps);
    let mut blocks = vec![text_block(&maps)];
    for (index, block) in blocks_of(result).iter().enumerate() {
        match files.iter().zip(&paths).find(|(file, _)| file.blocks.binary_search(&index).is_ok()) {
            None => blocks.push(block.clone()),
            // A marker keeps the block's position among the others.
            Some((file, path)) if index > 0 && index == file.blocks[0] => blocks.push(text_block(&format!("[{path}]"))),
            Some(_) => {}
        }
    }
    result["content"] = blocks.into();
    // A client that sees structured content shows nothing else.
    if let Some(fields) = result.as_object_mut() {
        fields.shift_remove("structuredContent");
    }
    true
}

/// No model reads base64, so a resource's PDF, Office file or long text is stored. Returns the map that replaces it.
fn offload_blob(workspace: &Workspace, origin: &Origin, threshold: usize, blob: &str) -> Option<String> {
    let bytes = BASE64_STANDARD.decode(blob).ok()?;
    let path = match office::extension_of(&bytes) {
        Some(extension) => store_bytes(workspace, origin, &bytes, extension),
        None => {
            let content = std::str::from_utf8(&bytes).ok()?;
            if content.contains('\0') || tokens::estimate(text::head(blob, 100 * threshold.min(1 << 20))) <= threshold {
                return None;
            }
            store(workspace, origin, content, false)
        }
    };
    let map = map(workspace, origin, &path.or_log("storing a resource")?, origin.map_tokens);
    account::count_offload(&workspace.storage.stats, origin.way, [blob], &map);
    Some(map)
}

/// Stores one long text, and returns the map that replaces it.
pub fn offload_text(workspace: &Workspace, origin: &Origin, content: &str, is_log: bool) -> Result<String> {
    let map = map(workspace, origin, &store(workspace, origin, content, is_log)?, origin.map_tokens);
    account::count_offload(&workspace.storage.stats, origin.way, [content], &map);
    Ok(map)
}

pub(crate) fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn blocks_of(result: &Value) -> &[Value] {
    result["content"].as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn text_of(block: &Value) -> Option<&str> {
    block["text"].as_str().or(block["resource"]["text"].as_str())
}

/// A text's tokens, counted only as far as is needed to compare them with the threshold.
fn cost(text: &str, threshold: usize) -> usize {
    let enough = Budget { tokens: threshold.saturating_add(1), bytes: usize::MAX }.max_bytes();
    tokens::estimate(text::head(text, enough)).max(if text.len() > enough { threshold + 1 } else { 0 })
}

fn plan(result: &Value, threshold: usize) -> Vec<PlannedFile> {
    let blocks = blocks_of(result);
    let mut texts: Vec<TextBlock> = Vec::new();
    for (index, block) in blocks.iter().enumerate() {
        if let Some(text) = text_of(block) {
            texts.push(TextBlock { index, text, tokens: cost(text, threshold) });
        }
    }
    let structured = structured_beyond_text(result);
    let total = |texts: &[TextBlock]| texts.iter().map(|block| block.tokens).sum::<usize>();
    if total(&texts) + structured.as_deref().map_or(0, |json| cost(json, threshold)) <= threshold {
        return Vec::new();
    }
    texts.sort_by_cached_key(|block| std::cmp::Reverse(block.text.len()));
    let long_count = texts.iter().take(MAX_FILES).take_while(|block| block.tokens > threshold / 8).count();
    let (long, short) = texts.split_at(long_count);
    let mut files: Vec<PlannedFile> =
        long.iter().map(|block| PlannedFile { blocks: vec![block.index], content: block.text.to_owned() }).collect();
    // Many short blocks go into one file, as they came.
    if total(short) > threshold / 4 {
        let mut indexes: Vec<usize> = short.iter().map(|block| block.index).collect();
        indexes.sort_unstable();
        let content = indexes.iter().map(|index| verbatim::to_text(&blocks[*index]) + "\n").collect();
        files.push(PlannedFile { blocks: indexes, content });
    }
    files.sort_by_cached_key(|file| file.blocks[0]);
    files.extend(structured.map(|content| PlannedFile { blocks: Vec::new(), content }));
    files
}

/// A result's structured content, if it says something that the text does not.
pub(crate) fn structured_beyond_text(result: &Value) -> Option<String> {
    let structured = result.get("structuredContent");
    structured.filter(|value| !value.is_null() && !repeats(value, blocks_of(result))).map(verbatim::to_text)
}

/// The structured content says nothing that the text does not. Servers often wrap it in an object with one key.
fn repeats(structured: &Value, blocks: &[Value]) -> bool {
    if let Some(json) = verbatim::text_of(structured) {
        let only = serde_json::from_str::<BTreeMap<String, &RawValue>>(json).ok().filter(|fields| fields.len() == 1);
        let only = only.and_then(|fields| fields.into_values().next()).map(RawValue::get);
        return [json].into_iter().chain(only).any(|json| {
            let string: Option<String> = serde_json::from_str(json).ok();
            let mut texts = blocks.iter().filter_map(text_of);
            texts.any(|text| string.as_deref() == Some(text) || verbatim::are_alike(json, text))
        });
    }
    let only = structured.as_object().filter(|fields| fields.len() == 1).and_then(|fields| fields.values().next());
    [structured]
        .into_iter()
        .chain(only)
        .any(|value| blocks.iter().any(|block| is_text_of(value, block)) || lists_blocks(value, blocks))
}

fn is_text_of(value: &Value, block: &Value) -> bool {
    text_of(block).is_some_and(|text| value == text || verbatim::parse(text).is_ok_and(|parsed| parsed == *value))
}

/// Whether a value is an array whose items repeat the blocks, one for one.
fn lists_blocks(value: &Value, blocks: &[Value]) -> bool {
    let Some(items) = value.as_array() else { return false };
    items.len() == blocks.len()
        && items.iter().zip(blocks).all(|(item, block)| item == block || is_text_of(item, block))
}

/// Saves text exactly, and returns its path. A log is mapped with a digest, which finds a failure's cause.
pub(crate) fn store(workspace: &Workspace, origin: &Origin, content: &str, is_log: bool) -> Result<String> {
    let extension = match extension_for(content) {
        "json" => "json",
        _ if is_log => "log",
        usual => usual,
    };
    store_bytes(workspace, origin, content.as_bytes(), extension)
}

pub(crate) fn store_bytes(workspace: &Workspace, origin: &Origin, content: &[u8], extension: &str) -> Result<String> {
    let tool = workspace.storage.masked(&origin.tool);
    // Masked before it is cut, so that no part of a secret is left.
    let arguments = if origin.arguments.is_null() { String::new() } else { verbatim::to_text(origin.arguments) };
    let arguments = workspace.storage.masked(text::head(&arguments, 100 * MAX_ARGUMENT_BYTES));
    let label: String = tool.chars().take(48).map(|c| if c.is_alphanumeric() || c == '_' { c } else { '-' }).collect();
    let saving = Saving {
        arguments: &text::shorten(&arguments, MAX_ARGUMENT_BYTES),
        chat: origin.chat.as_deref(),
        ..workspace.storage.saving(content, &label, extension, &tool)
    };
    let name = workspace.storage.store.save(&saving)?;
    workspace.indexes.scheduler.wake();
    Ok(format!("saved/{name}"))
}

/// The `browse` map of a saved file, and its path on disk.
pub(crate) fn map(workspace: &Workspace, origin: &Origin, path: &str, tokens: usize) -> String {
    let on_disk = workspace.storage.store.folder_of(Area::Saved).join(path.trim_start_matches("saved/"));
    let [fetch, grep, search] = ["fetch", "grep", "search"].map(origin.name_of_ours);
    let stored =
        if origin.is_cut { "the client had already cut this, and only the rest is stored" } else { "stored whole" };
    let note = Row::note(&format!("{stored}; {fetch}, {grep} or {search} it. On disk: {}", on_disk.display()));
    let mut overview = tools::overview(workspace, path, Some(tokens.saturating_sub(note.cost.tokens)));
    overview.rename_next(origin.name_of_ours);
    row::as_text(overview.rows().chain([&note]))
}
