//! `tool_manual`: the tools of other servers, a manual at a time.

use std::sync::Arc;
use std::time::Duration;

use lazyctx_document::structure::Part;
use lazyctx_document::{Document, Target};
use lazyctx_files::tree::{self, Mount, Node, Skipped};
use lazyctx_formats::manuals::INSTRUCTIONS;
use lazyctx_gateway::{Due, State, Upstream};
use lazyctx_reply::{Error, ErrorKind, Lines, Next, OrLog, Reply, Result, Row, text};
use lazyctx_search::{Item, Items};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::arguments::non_blank;
use super::paging::{ListedItem, Page};
use super::{Call, Request, Tool, paging};
use crate::workspace::Mode;

/// How many of a server's tools are named in the list of servers.
const NAMES_SHOWN: usize = 30;

/// Larger manuals than this are not opened at launch, so their tools are not named in the description.
const MAX_BYTES_AT_LAUNCH: u64 = 300_000;

inventory::submit!(Tool::of::<ToolManual>());

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ToolManual {
    query: Option<String>,
    also: Option<Vec<String>>,
    /// SERVER/TOOL for its manual, or SERVER for its tools.
    name: Option<String>,
    max_tokens: Option<usize>,
    cursor: Option<String>,
}

struct Server {
    name: String,
    manuals: Result<Arc<Document>>,
    /// Absent for saved definitions.
    state: Option<State>,
}

impl Request for ToolManual {
    const NAME: &str = "tool_manual";
    const TITLE: &str = "Look up another tool";
    const DESCRIPTION: &str = "List or find the tools of other servers, and read a tool's manual before calling it.";
    const POSITIONAL: &[&str] = &["query"];

    fn listing(call: &Call) -> String {
        let mounts: Vec<_> = call.tree.under("tools").collect();
        let mut entries = Vec::new();
        for mount in &mounts {
            let names_tools = paging::are_few(mounts.len())
                && mount.real.metadata().is_ok_and(|file| file.len() <= MAX_BYTES_AT_LAUNCH);
            let names = names_tools.then(|| Server::open(mount, call).tool_names());
            entries.push(ListedItem::new(name_of(mount), names.filter(|names| !names.is_empty())));
        }
        paging::listing("server", &entries)
    }

    fn run(&self, call: &Call) -> Result<Reply> {
        await_manuals(call);
        let servers = Server::open_all(call);
        let tools: Vec<(&Server, &Part)> =
            servers.iter().flat_map(|server| server.tools().iter().map(move |tool| (server, tool))).collect();
        let next = |query, cursor| Next::new(Self::NAME, &Self { query, cursor, ..self.clone() });
        let mut page =
            Page { max_tokens: self.max_tokens, cursor: self.cursor.as_deref(), next: &next, notes: Vec::new() };
        match (non_blank(&self.name), non_blank(&self.query)) {
            (Some(name), _) => by_name(&servers, &tools, name, page),
            _ if servers.is_empty() => Ok(page.no_matches("among 0 tools; the user can add some with --servers FILE")),
            (None, Some(query)) => {
                page.notes.extend(Skipped::note(&servers.iter().filter_map(Server::failure).collect::<Vec<_>>()));
                page.ranked(call, &*index(&servers, call)?, query, &self.also, "tool", |index| {
                    tools[index].1.title.clone()
                })
            }
            (None, None) => page.listing(&servers.iter().map(Server::entry).collect::<Vec<_>>()),
        }
    }
}

/// Syncs manuals that were never synced. A server does that in the background, and waits only a few seconds for it.
fn await_manuals(call: &Call) {
    let gateway = call.gateway;
    let deadline = call.deadline.within(Duration::from_secs(5));
    if call.mode == Mode::CommandLine {
        return gateway.sync(Due::Unknown, &|_| ());
    }
    gateway.refresh();
    gateway.sync_in_background(Due::Unknown);
    while gateway.upstreams.iter().any(is_syncing) && !deadline.has_passed() {
        std::thread::sleep(Duration::from_millis(20));
    }
}

fn is_syncing(upstream: &Upstream) -> bool {
    !upstream.manuals().exists() && !matches!(upstream.state(), State::Failed(_))
}

/// How many servers there are, and how many tools they have.
pub fn counts(call: &Call) -> (usize, usize) {
    let servers = Server::open_all(call);
    (servers.len(), servers.iter().map(|server| server.tools().len()).sum())
}

fn index(servers: &[Server], call: &Call) -> Result<Arc<Items>> {
    let opened = servers.iter().filter_map(|server| Some((server.name.clone(), server.manuals.clone().ok()?)));
    call.manuals.index(opened.collect(), || items(servers))
}

/// Builds the index ahead of the first query.
pub fn prepare(call: &Call) {
    index(&Server::open_all(call), call).or_log("indexing the manuals");
}

/// Every server's tools, in order.
fn items(servers: &[Server]) -> Result<Vec<Item>> {
    servers.iter().flat_map(|server| server.tools().iter().map(|tool| server.item(tool))).collect()
}

pub fn all_items(call: &Call) -> Vec<Item> {
    items(&Server::open_all(call)).or_log("reading the manuals").unwrap_or_default()
}

fn name_of(mount: &Mount) -> &str {
    tree::inside(&mount.path, "tools").unwrap_or(&mount.path)
}

/// One server's tools, or one tool's manual. A tool's own name will do if only one server has it.
fn by_name(servers: &[Server], tools: &[(&Server, &Part)], typed: &str, mut page: Page) -> Result<Reply> {
    let names = [typed.trim(), typed.trim().trim_start_matches("tools/").trim_end_matches('/')];
    if let Some(server) = servers.iter().find(|server| names.contains(&server.name.as_str())) {
        server.manuals.as_ref().map_err(Error::clone)?;
        page.notes.extend(server.advice());
        if server.tools().is_empty() {
            return Ok(page.no_matches(&format!("in {}, which has no tools", server.name)));
        }
        let entries = server.tools().iter().map(|tool| ListedItem::new(server.full_name(tool), [tool.title.clone()]));
        return page.listing(&entries.collect::<Vec<_>>());
    }
    let mut named = tools.to_vec();
    named.retain(|(server, tool)| names.contains(&server.full_name(tool).as_str()) || tool.name == names[1]);
    match named.as_slice() {
        [(server, tool)] => {
            page.notes.extend(server.advice());
            let heading = Row::heading(&format!("tools/{}", server.full_name(tool)), &["manual".into()]);
            page.whole(&heading, &server.manual(tool)?, &[])
        }
        [] => {
            let known = full_names(tools).into_iter().chain(servers.iter().map(|server| server.name.clone()));
            let cause = format!("there is no tool or server {}", text::quoted(typed));
            Err(Error::not_found(cause, "Use query to look for one.").suggesting(text::nearest(names[1], known)))
        }
        several => {
            let fix = format!("Choose one of {}.", text::some_of(&full_names(several), 8));
            Err(Error::invalid("several servers have that tool", fix))
        }
    }
}

fn full_names(tools: &[(&Server, &Part)]) -> Vec<String> {
    tools.iter().map(|(server, tool)| server.full_name(tool)).collect()
}

impl Server {
    fn open_all(call: &Call) -> Vec<Self> {
        call.tree.under("tools").map(|mount| Self::open(mount, call)).collect()
    }

    fn open(mount: &Mount, call: &Call) -> Self {
        let manuals = call.tree.locate(&mount.path).and_then(|found| match found.node {
            Node::File { file, .. } => call.manuals.document(&file, || call.open(&Target::from(file.clone()))),
            Node::Folder { path, .. } => {
                Err(Error::invalid(format!("{path} is a folder"), "Give a JSON file of tool definitions."))
            }
        });
        let name = name_of(mount).to_owned();
        let state = call.gateway.find(&name).ok().map(Upstream::state);
        let manuals = manuals.map_err(|error| match &state {
            Some(State::Failed(cause)) => cause.clone(),
            Some(_) => Error::unavailable(format!("{name}'s manuals are not synced yet"), "Ask again shortly."),
            None => error,
        });
        Self { name, manuals, state }
    }

    fn tools(&self) -> &[Part] {
        let parts = self.manuals.as_ref().map_or(&[][..], |manuals| &manuals.structure.parts);
        parts.split_last().filter(|(last, _)| last.name == INSTRUCTIONS).map_or(parts, |(_, tools)| tools)
    }

    /// What to know before calling any of its tools.
    fn advice(&self) -> Vec<String> {
        let mut advice = Vec::new();
        if let Some(State::Failed(error)) = &self.state {
            advice.push(error.message());
        }
        if self.manuals.as_ref().is_ok_and(|manuals| manuals.structure.parts.len() > self.tools().len()) {
            advice.push(format!("the server's instructions are at tools/{}/{INSTRUCTIONS}", self.name));
        }
        advice
    }

    fn tool_names(&self) -> String {
        text::some_of(&self.tools().iter().map(|tool| &tool.name).collect::<Vec<_>>(), NAMES_SHOWN)
    }

    fn full_name(&self, tool: &Part) -> String {
        tree::child(&self.name, &tool.name)
    }

    fn manual(&self, tool: &Part) -> Result<String> {
        let manuals = self.manuals.as_ref().map_err(Error::clone)?;
        manuals.part(tool).text.read(Lines::ALL).map_err(|error| Error::reading(&self.full_name(tool), &error))
    }

    fn item(&self, tool: &Part) -> Result<Item> {
        let manual = self.manual(tool)?;
        let length: usize = manual.split_inclusive('\n').take(tool.description_lines as usize).map(str::len).sum();
        let (description, body) = manual.split_at(length);
        Ok(Item { name: self.full_name(tool), description: description.trim_end().to_owned(), body: body.to_owned() })
    }

    fn failure(&self) -> Option<Skipped> {
        self.manuals.as_ref().err().map(|error| Skipped::after(&tree::child("tools", &self.name), error))
    }

    fn entry(&self) -> ListedItem {
        let state = match (&self.state, self.failure()) {
            (Some(State::Failed(error)), _) => {
                let word = if error.kind == ErrorKind::NeedsAuth { "needs sign-in" } else { "failed" };
                format!("{word} · {}", error.message())
            }
            (Some(State::Ready), _) => "ready".into(),
            (Some(State::NotStarted), None) => "not started".into(),
            (Some(_), _) => "syncing".into(),
            (None, Some(failure)) => format!("failed · {}", failure.reason),
            (None, None) => "saved definitions".into(),
        };
        let mut details = vec![state];
        if self.manuals.is_ok() {
            details.extend([text::plural(self.tools().len(), "tool"), self.tool_names()]);
        }
        ListedItem { name: self.name.clone(), details }
    }
}
