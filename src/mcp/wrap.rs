//! `lazyctx wrap`: stands in for one server.
//!
//! Messages pass both ways as they are, so every part of the protocol works, in either era. Only two
//! kinds of answer are changed: long tool results are offloaded, and the list of tools gains ours.

use std::collections::{HashMap, HashSet};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{ChildStdin, ExitCode};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

use serde_json::{Value, json};

use crate::deadline::Deadline;
use crate::document::formats::json;
use crate::error::{Error, Result};
use crate::tools::{self, Origin, Tool};
use crate::tree::Role;
use crate::upstream::process::{self, Process};
use crate::upstream::{LARGEST_MESSAGE, Program};
use crate::workspace::Workspace;

const READERS: [&str; 4] = ["browse", "fetch", "grep", "search"];
/// Goes before one of our tools' names if the server has a tool of that name.
const PREFIX: &str = "lazyctx_";
/// The id of the list that we ask for ourselves, when a call comes before the client has asked for one.
const OWN_LIST: &str = "lazyctx-list";

/// A request of the client's that has not been answered.
enum Asked {
    List,
    /// A tool's name, and its arguments.
    Call(String, Value),
    Ours(Deadline),
    Other,
}

#[derive(Default)]
struct State {
    /// By id, as JSON.
    asked: HashMap<String, Asked>,
    /// Those of our names that the server uses, and whether all of its list has been seen.
    taken: HashSet<String>,
    has_list: bool,
    /// Calls that wait for that list.
    held: Vec<Value>,
}

struct Wrap {
    workspace: Workspace,
    name: String,
    server: Mutex<Option<ChildStdin>>,
    state: Mutex<State>,
}

/// Runs until the client or the server goes, and ends as the server did.
pub fn wrap(workspace: Workspace, name: String, program: &Program) -> Result<ExitCode> {
    let (process, stdin, stdout) = Process::start(program, true)
        .map_err(|error| Error::unavailable(format!("{name} cannot start: {error}. Give its full path.")))?;
    workspace.store.hold_handles();
    let wrap = Arc::new(Wrap { workspace, name, server: Mutex::new(Some(stdin)), state: Mutex::default() });
    let (end, ended) = mpsc::channel();
    let (indexer, upward, downward, client_end) =
        (Arc::clone(&wrap), Arc::clone(&wrap), Arc::clone(&wrap), end.clone());
    std::thread::spawn(move || {
        indexer.workspace.indexes.keep_up_to_date(|| {
            let mut tree = indexer.workspace.tree();
            tree.mounts.retain(|mount| mount.role == Role::Saved);
            tree
        })
    });
    std::thread::spawn(move || (upward.listen_to_client(), client_end.send(true)));
    std::thread::spawn(move || (downward.listen_to_server(BufReader::new(stdout)), end.send(false)));
    let mut first = ended.recv_timeout(Duration::from_millis(250));
    while first.is_err() && process.status().is_none_or(|status| status.success()) {
        first = ended.recv_timeout(Duration::from_millis(250));
    }
    if first == Ok(true) {
        // With its input closed, the server gets a moment to answer what it was asked.
        wrap.server.try_lock().map(|mut server| server.take()).ok();
        let _ = ended.recv_timeout(super::GRACE);
    }
    process::end_all(Duration::from_millis(300));
    for id in wrap.state().asked.drain().filter_map(|(id, _)| serde_json::from_str::<Value>(&id).ok()) {
        let _ = to_client(
            &json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32603, "message": format!("{} ended before it answered", wrap.name)}}),
        );
    }
    let code = if first == Ok(true) { Some(0) } else { process.status().and_then(|status| status.code()) };
    Ok(ExitCode::from(code.and_then(|code| u8::try_from(code).ok()).unwrap_or(1)))
}

fn to_client(message: &Value) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    writeln!(stdout, "{message}").and_then(|()| stdout.flush())
}

impl Wrap {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn to_server(&self, line: &[u8]) -> io::Result<()> {
        let mut server = self.server.lock().unwrap_or_else(PoisonError::into_inner);
        server.as_mut().ok_or(io::ErrorKind::BrokenPipe)?.write_all(&[line.trim_ascii_end(), b"\n"].concat())
    }

    fn listen_to_client(self: &Arc<Self>) -> io::Result<()> {
        for line in io::stdin().lock().split(b'\n') {
            let line = line?;
            let message = json::parse(&String::from_utf8_lossy(&line)).unwrap_or_default();
            if !self.takes(message)? {
                self.to_server(&line)?;
            }
        }
        Ok(())
    }

    /// Notes what the client asks. True if the message is not for the server, or not yet.
    fn takes(self: &Arc<Self>, message: Value) -> io::Result<bool> {
        let (mut state, name) = (self.state(), message["params"]["name"].as_str().unwrap_or_default());
        let asked = match message["method"].as_str() {
            Some("notifications/cancelled") => {
                let cancelled = state.asked.remove(&message["params"]["requestId"].to_string());
                return Ok(matches!(
                    cancelled.inspect(|asked| if let Asked::Ours(deadline) = asked {
                        deadline.cancel()
                    }),
                    Some(Asked::Ours(_))
                ));
            }
            _ if message.get("id").is_none() => return Ok(false),
            None => return Ok(false),
            Some("tools/list") => Asked::List,
            Some("tools/call") if READERS.contains(&name) && !state.has_list => {
                state.held.push(message.clone());
                let is_first = state.held.len() == 1;
                drop(state);
                return if is_first { self.ask_for_list(&message, &Value::Null) } else { Ok(()) }.map(|()| true);
            }
            Some("tools/call") => match Some(name.trim_start_matches(PREFIX))
                .filter(|ours| READERS.contains(ours) && !state.taken.contains(name))
                .and_then(Tool::named)
            {
                Some(tool) => {
                    let (wrap, deadline) = (Arc::clone(self), Deadline::default());
                    state.asked.insert(message["id"].to_string(), Asked::Ours(deadline.clone()));
                    std::thread::spawn(move || wrap.answer(tool, &message, &deadline));
                    return Ok(true);
                }
                None => Asked::Call(name.to_owned(), message["params"]["arguments"].clone()),
            },
            Some(_) => Asked::Other,
        };
        state.asked.insert(message["id"].to_string(), asked);
        Ok(false)
    }

    fn ask_for_list(&self, call: &Value, cursor: &Value) -> io::Result<()> {
        let given =
            [("_meta", &call["params"]["_meta"]), ("cursor", cursor)].into_iter().filter(|(_, value)| !value.is_null());
        let params = Value::from_iter(given.map(|(key, value)| (key, value.clone())));
        self.to_server(
            json!({"jsonrpc": "2.0", "id": OWN_LIST, "method": "tools/list", "params": params}).to_string().as_bytes(),
        )
    }

    fn answer(&self, tool: &Tool, request: &Value, deadline: &Deadline) -> io::Result<()> {
        let arguments = request["params"]["arguments"].as_object().cloned().unwrap_or_default();
        let call = std::panic::AssertUnwindSafe(|| tool.call(&self.workspace, arguments, deadline));
        let reply = std::panic::catch_unwind(call).unwrap_or_else(|_| Err(super::bug()));
        let text = reply.as_ref().map_or_else(Error::to_string, |reply| self.renamed(&reply.to_string()));
        let mut result = json!({"content": [{"type": "text", "text": text}], "isError": reply.is_err()});
        if request["params"]["_meta"].get("io.modelcontextprotocol/protocolVersion").is_some() {
            result["resultType"] = "complete".into();
        }
        let is_awaited = self.state().asked.remove(&request["id"].to_string()).is_some();
        if is_awaited { to_client(&json!({"jsonrpc": "2.0", "id": request["id"], "result": result})) } else { Ok(()) }
    }

    /// A reply that names our tools as the client knows them.
    fn renamed(&self, reply: &str) -> String {
        let renamed = |reply: String, name: &String| {
            let reply = reply.replace(&format!("\nnext: {name} "), &format!("\nnext: {PREFIX}{name} "));
            let notes = reply.split('\n').map(|row| {
                if row.starts_with("note: stored whole") {
                    row.replacen(name, &format!("{PREFIX}{name}"), 1)
                } else {
                    row.to_owned()
                }
            });
            notes.collect::<Vec<_>>().join("\n")
        };
        self.state().taken.iter().fold(reply.to_owned(), renamed)
    }

    fn listen_to_server(self: &Arc<Self>, mut server: impl BufRead) -> io::Result<()> {
        loop {
            let mut line = Vec::new();
            if server.by_ref().take(4 * LARGEST_MESSAGE as u64).read_until(b'\n', &mut line)? == 0 {
                return Ok(());
            }
            let mut message = json::parse(&String::from_utf8_lossy(&line)).unwrap_or_default();
            if !message.is_object() && memchr::memmem::find(&line, b"\"jsonrpc\"").is_none() {
                // A greeting on stdout would break the client's reading.
                let _ = io::stderr().write_all(&line[..line.len().min(4096)]);
                continue;
            }
            let is_answer = message.get("method").is_none();
            if is_answer && message["id"] == OWN_LIST {
                self.take_own_list(&message["result"])?;
                continue;
            }
            let asked = is_answer.then(|| self.state().asked.remove(&message["id"].to_string())).flatten();
            if asked.is_some_and(|asked| self.amend(&asked, &mut message)) {
                to_client(&message)?;
            } else {
                let mut stdout = io::stdout().lock();
                stdout.write_all(&[line.trim_ascii_end(), b"\n"].concat()).and_then(|()| stdout.flush())?;
            }
        }
    }

    /// Notes the names on one page of the server's tools. True if it is the last.
    fn note_list(&self, page: &Value) -> bool {
        let names = page["tools"].as_array().into_iter().flatten().filter_map(|tool| tool["name"].as_str());
        let mut state = self.state();
        state.taken.extend(names.filter(|name| READERS.contains(name)).map(str::to_owned));
        state.has_list |= page["nextCursor"].is_null();
        page["nextCursor"].is_null()
    }

    fn take_own_list(self: &Arc<Self>, page: &Value) -> io::Result<()> {
        let is_last = self.note_list(page);
        let held = if is_last { std::mem::take(&mut self.state().held) } else { self.state().held.clone() };
        for call in held {
            if !is_last {
                return self.ask_for_list(&call, &page["nextCursor"]);
            } else if !self.takes(call.clone())? {
                self.to_server(call.to_string().as_bytes())?;
            }
        }
        Ok(())
    }

    /// True if the answer was changed.
    fn amend(&self, asked: &Asked, answer: &mut Value) -> bool {
        let Some(result) = answer.get_mut("result").filter(|result| result.is_object()) else { return false };
        match asked {
            Asked::Call(tool, arguments) => {
                let threshold = self.workspace.config.gateway.limits_of(&self.name).offload_tokens();
                let origin = Origin { way: "wrap", tool: format!("{}/{tool}", self.name), arguments, chat: None };
                let is_offloaded = tools::offload(&self.workspace, &origin, threshold, result);
                if let Some(map) = result["content"][0]["text"].as_str().filter(|_| is_offloaded) {
                    result["content"][0]["text"] = self.renamed(map).into();
                }
                is_offloaded
            }
            Asked::List => {
                let is_last = self.note_list(result);
                let Some(tools) = result["tools"].as_array_mut() else { return false };
                // An offloaded result has no structured content, which such a schema would demand.
                tools
                    .iter_mut()
                    .filter_map(Value::as_object_mut)
                    .for_each(|tool| drop(tool.shift_remove("outputSchema")));
                let ours = Tool::definitions(&self.workspace)
                    .into_iter()
                    .filter(|tool| is_last && READERS.contains(&tool.name.as_str()));
                let first_of_ours = tools.len();
                tools.extend(ours.map(|mut tool| {
                    tool.name.insert_str(0, if self.state().taken.contains(&tool.name) { PREFIX } else { "" });
                    json!(super::handler::define(tool))
                }));
                if is_last {
                    tools::count_definitions(&self.workspace, &tools[first_of_ours..], &[]);
                }
                true
            }
            _ => false,
        }
    }
}
