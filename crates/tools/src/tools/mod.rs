//! The tools, a file or a folder each: a typed request in, a [`Reply`] out.

// The tools. Each registers itself, so its line here is all that it needs.
mod browse;
mod fetch;
mod glob;
mod grep;
mod save;
mod search;
mod skill_index;
mod tool_manual;

// What they share.
pub(crate) mod arguments;
mod call;
mod handoff;
mod hidden;
mod naming;
mod order;
mod paging;
mod patterns;
mod request;
pub(crate) mod schema;
mod scope;
mod skill;
mod sql;
mod unread;

use lazyctx_document::Document;
use lazyctx_reply::OrLog;
use lazyctx_reply::{Budget, Deadline, Lines, Reply, Result, Row};

pub use self::arguments::Arguments;
pub use self::browse::{PROGRESS, last_failure};
pub(crate) use self::call::Call;
use self::request::Request;
pub use self::request::{Definition, Tool};
pub use self::save::MAX_SAVE_BYTES;
pub use self::skill::Skill;
use crate::account;
use crate::workspace::Workspace;

/// Some clients show only the first 512 characters, and some none.
const INSTRUCTIONS: &str = "Long material (transcripts, logs, chats, skills, tool manuals) is kept here, outside \
    your context. Ask search first, with no max_tokens: one reply usually answers. Fetch only if it does not. \
    In replies, \"## PATH\" names a document, \"[A-B]\" a section, \"N: \" line N, and \"next:\" the call for \
    more. Any path may end in :45-90, :1-9,45-90 or #NAME: a heading, sheet, definition or \"page 3\".";

/// What a client is asked to tell its model. They name this program as a shell would find it.
pub fn instructions() -> String {
    let own = std::env::current_exe().or_log("finding this program").filter(|_| which::which("lazyctx").is_err());
    let program = own.map_or("lazyctx".into(), |path| shell_words::quote(&path.to_string_lossy()).into_owned());
    format!("{INSTRUCTIONS} In a shell, run builds and tests as `{program} run --digest -- CMD`.")
}

inventory::collect!(Tool);

impl Tool {
    /// Those that only read come first, by name. The list is fixed for the life of a server, and so is its order.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        let mut tools: Vec<&Self> = inventory::iter::<Self>().collect();
        tools.sort_by_cached_key(|tool| (tool.writes, tool.name));
        tools.into_iter()
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        Self::all().find(|tool| tool.name == name)
    }

    /// Every tool with its description, which ends in the always-visible listing as it stands now.
    pub fn definitions(workspace: &Workspace) -> Vec<Definition> {
        let call = Call::new(workspace, &Deadline::default());
        Self::all().map(|tool| tool.definition(&call)).collect()
    }

    fn definition(&self, call: &Call) -> Definition {
        Definition {
            name: self.name.to_owned(),
            description: format!("{} {}", self.description, (self.listing)(call)).trim_end().to_owned(),
            schema: (self.schema)(),
            is_read_only: !self.writes,
            is_ours: true,
        }
    }

    pub fn call(&self, workspace: &Workspace, arguments: Arguments, deadline: &Deadline) -> Result<Reply> {
        let _span = tracing::info_span!("call", tool = self.name).entered();
        let reply = self.call_uncounted(workspace, arguments, deadline);
        account::count_reply(&workspace.storage, &workspace.mounts, self.name, &reply);
        reply
    }

    fn call_uncounted(&self, workspace: &Workspace, arguments: Arguments, deadline: &Deadline) -> Result<Reply> {
        let _in_progress = workspace.indexes.scheduler.begin_call();
        let call = Call::new(workspace, deadline);
        let doubt = arguments.get("path").and_then(|path| call.doubt_about_previous(path.as_str()?));
        let mut reply = (self.run)(arguments, &call).map_err(|error| call.reader.masks.apply_to_error(error))?;
        if call.tree.watched.as_ref().is_some_and(|watched| watched.is_recheck_due()) {
            workspace.indexes.scheduler.wake();
        }
        if let Some(doubt) = doubt {
            reply.note(&doubt);
        }
        if let Some(doubt) = &workspace.config.project_doubt
            && reply.documents().any(|path| path.starts_with("notes/"))
        {
            reply.note(doubt);
        }
        if reply.has_undecoded_text() {
            reply.note(unread::INVALID_BYTES);
        }
        Ok(reply)
    }
}

/// Indexes the manuals of other servers' tools, so that the first query is as quick as the rest.
pub fn prepare_manuals(workspace: &Workspace) {
    tool_manual::prepare(&Call::new(workspace, &Deadline::default()));
}

/// What an embedding model reads of every tool and skill.
pub fn embedding_texts(workspace: &Workspace) -> Vec<String> {
    let call = Call::new(workspace, &Deadline::default());
    let skills = Skill::read_all(&call).into_iter().filter_map(|(_, skill)| Some(skill.ok()?.item()));
    tool_manual::all_items(&call).into_iter().chain(skills).map(|item| item.embedding_text()).collect()
}

/// What `browse` gives for a path.
pub fn map_of(workspace: &Workspace, path: &str, max_tokens: Option<usize>) -> Result<Reply> {
    let arguments = Arguments::from_iter([("path".into(), path.into()), ("max_tokens".into(), max_tokens.into())]);
    Tool::of::<browse::Browse>().call_uncounted(workspace, arguments, &Deadline::default())
}

/// What `fetch` gives, as a part of another reply.
pub(crate) fn fetch_uncounted(workspace: &Workspace, arguments: Arguments, deadline: &Deadline) -> Result<Reply> {
    Tool::of::<fetch::Fetch>().call_uncounted(workspace, arguments, deadline)
}

/// What `browse` gives for something just stored. It is already safe, so if mapping fails, only its path is given.
pub fn overview(workspace: &Workspace, path: &str, max_tokens: Option<usize>) -> Reply {
    map_of(workspace, path, max_tokens).unwrap_or_else(|error| {
        tracing::debug!(kind = %error.kind, "mapping a stored file failed");
        let mut reply = Reply::new(Budget::UNLIMITED);
        reply.force(&Row::heading(path, &[]));
        reply
    })
}

/// The document at a path, and the lines that the path asks for.
pub fn open(workspace: &Workspace, path: &str) -> Result<(Document, Vec<Lines>)> {
    // Nobody is waiting on a time limit here.
    let call = Call { deadline: Deadline::default(), ..Call::new(workspace, &Deadline::default()) };
    let target = call.use_file(path)?;
    Ok((call.open(&target)?, target.asked().to_vec()))
}
