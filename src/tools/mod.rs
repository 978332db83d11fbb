//! The tools, a file each: a typed request in, a [`Reply`] out. The MCP schemas and the
//! subcommands are both derived from the request types.

mod account;
mod arguments;
mod attach;
mod browse;
mod currency;
mod fetch;
mod forward;
mod glob;
mod grep;
mod handoff;
mod offload;
mod paging;
mod save;
mod schema;
mod scope;
mod search;
mod skill;
mod skill_index;
mod tool_manual;

use std::time::Duration;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::deadline::Deadline;
use crate::document::{Document, Target};
use crate::error::{Error, Result};
use crate::reply::Reply;
use crate::tree::{Lines, Located, Node, Tree};
use crate::workspace::Workspace;

pub use account::{count_definitions, count_reply, definition_tokens};
pub use browse::{PROGRESS, last_failure};
pub use forward::{Forward, Route};
pub use offload::{Origin, offload, stow};
pub use save::{LARGEST_SAVE, extension_for};
pub use skill::Skill;

pub type Arguments = Map<String, Value>;

/// Some clients show only the first 512 characters, and some none.
pub const INSTRUCTIONS: &str = "Long material (transcripts, logs, chats, skills, tool manuals) is kept here, outside \
    your context. Browse or search first, then fetch only the lines you need. In replies, \"## PATH\" names a \
    document, \"N: \" is line N, and \"next:\" is the exact call for more. Any path may end in :45-90.";

/// The list is fixed for the life of a server, and so is its order.
pub static TOOLS: [Tool; 8] = [
    Tool::of::<browse::Browse>(),
    Tool::of::<fetch::Fetch>(),
    Tool::of::<glob::Glob>(),
    Tool::of::<grep::Grep>(),
    Tool::of::<search::Search>(),
    Tool::of::<skill_index::SkillIndex>(),
    Tool::of::<tool_manual::ToolManual>(),
    Tool::of::<save::Save>(),
];

/// A tool's arguments. Their doc comments are what the model reads.
trait Request: DeserializeOwned + JsonSchema {
    const NAME: &str;
    const DESCRIPTION: &str;
    /// The arguments that the command line also takes without a flag, in order.
    const POSITIONAL: &[&str];
    const WRITES: bool = false;

    /// What the description adds about this server's material: the always-visible index.
    fn index(_: &Call) -> String {
        String::new()
    }

    fn run(&self, call: &Call) -> Result<Reply>;
}

/// A tool as a client sees it.
pub struct Definition {
    pub name: String,
    pub description: String,
    pub schema: Arguments,
    pub is_read_only: bool,
    /// It touches nothing but our own material.
    pub is_ours: bool,
}

pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    pub positional: &'static [&'static str],
    pub writes: bool,
    pub schema: fn() -> Arguments,
    index: fn(&Call) -> String,
    run: fn(Arguments, &Call) -> Result<Reply>,
}

impl Tool {
    const fn of<R: Request>() -> Self {
        Self {
            name: R::NAME,
            description: R::DESCRIPTION,
            positional: R::POSITIONAL,
            writes: R::WRITES,
            schema: arguments::schema::<R>,
            index: R::index,
            run: |arguments, call| arguments::read::<R>(R::NAME, arguments)?.run(call),
        }
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        TOOLS.iter().find(|tool| tool.name == name)
    }

    /// Every tool with its description, which ends in the always-visible index as it stands now.
    pub fn definitions(workspace: &Workspace) -> Vec<Definition> {
        let call = Call::new(workspace, &Deadline::default());
        let define = |tool: &Self| Definition {
            name: tool.name.to_owned(),
            description: format!("{} {}", tool.description, (tool.index)(&call)).trim_end().to_owned(),
            schema: (tool.schema)(),
            is_read_only: !tool.writes,
            is_ours: true,
        };
        TOOLS.iter().map(define).collect()
    }

    pub fn call(&self, workspace: &Workspace, arguments: Arguments, deadline: &Deadline) -> Result<Reply> {
        let reply = self.call_uncounted(workspace, arguments, deadline);
        count_reply(workspace, self.name, &reply.as_ref().map_or_else(Error::to_string, Reply::to_string));
        reply
    }

    fn call_uncounted(&self, workspace: &Workspace, arguments: Arguments, deadline: &Deadline) -> Result<Reply> {
        let _in_progress = workspace.indexes.pace.begin_call();
        tracing::debug!(tool = self.name, "call");
        let call = Call::new(workspace, deadline);
        (self.run)(arguments, &call).map_err(|error| masked(error, workspace))
    }
}

/// What one call works with.
struct Call<'a> {
    workspace: &'a Workspace,
    tree: Tree,
    deadline: Deadline,
    /// A listing cannot be taken up again where it stopped, so a short time limit does not cut it.
    walk_deadline: Deadline,
}

impl<'a> Call<'a> {
    fn new(workspace: &'a Workspace, deadline: &Deadline) -> Self {
        let limit = workspace.config.time_limit();
        let walk_deadline = deadline.within(limit.max(Duration::from_secs(10)));
        Self { workspace, tree: workspace.tree(), deadline: deadline.within(limit), walk_deadline }
    }

    /// The document that a target names: the file's, or one of its parts.
    fn open(&self, target: &Target) -> Result<Document> {
        let indexes = &self.workspace.indexes;
        let opened = indexes.open(&target.file, &indexes.snapshot(&target.file.mount), &self.deadline)?;
        let document = opened.ok_or_else(|| binary(target))?.document;
        Ok(match target.find_part(&document)? {
            Some(part) => document.part(part),
            None => document,
        })
    }

    fn masked(&self, text: &str) -> String {
        self.workspace.masked(text)
    }
}

fn masked(error: Error, workspace: &Workspace) -> Error {
    Error { message: workspace.masked(&error.message), more: workspace.masked(&error.more), ..error }
}

/// What a model of meaning reads of every tool and skill.
pub fn gists(workspace: &Workspace) -> Vec<String> {
    let call = Call::new(workspace, &Deadline::default());
    let skills = Skill::read_all(&call).into_iter().filter_map(|(_, skill)| Some(skill.ok()?.item()));
    tool_manual::all_items(&call).into_iter().chain(skills).map(|item| item.gist()).collect()
}

/// What `browse` gives for a path.
pub fn map_of(workspace: &Workspace, path: &str, max_tokens: Option<usize>) -> Result<String> {
    let arguments = Arguments::from_iter([("path".into(), path.into()), ("max_tokens".into(), max_tokens.into())]);
    Ok(Tool::of::<browse::Browse>().call_uncounted(workspace, arguments, &Deadline::default())?.to_string())
}

/// The same for something just stored. It is safe by now, so a failure to map it gives its path alone.
pub fn overview(workspace: &Workspace, path: &str, max_tokens: Option<usize>) -> String {
    map_of(workspace, path, max_tokens).unwrap_or_else(|_| format!("## {path}"))
}

/// The document at a path, and the lines that the path asks for.
pub fn open(workspace: &Workspace, path: &str) -> Result<(Document, Lines)> {
    // Nobody is waiting on a time limit here.
    let call = Call { deadline: Deadline::default(), ..Call::new(workspace, &Deadline::default()) };
    let Located { node: Node::File { file, part }, lines } = call.tree.locate(path)? else {
        return Err(Error::invalid(format!("{path} is a folder. Name one of its files.")));
    };
    account::note_use(workspace, &file.path);
    Ok((call.open(&Target::new(file, part, lines))?, lines.unwrap_or(Lines::ALL)))
}

fn binary(target: &Target) -> Error {
    Error::invalid(format!("{} is a binary file, so it has no lines. Convert it to text first.", target.file.path))
}
