//! `lazyctx wrap`: stands in for one server.
//!
//! Messages pass both ways as they are, so every part of the protocol works, in either of its versions. Only two
//! kinds of answer are changed: long tool results are offloaded, and the list of tools gains ours.
//! A client that shows no apps would give their tools to the model, so it neither sees nor calls those.

use std::collections::{HashMap, HashSet};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{ChildStdin, ChildStdout, ExitCode};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use lazyctx_files::store::Area;
use lazyctx_gateway::{MAX_MESSAGE_BYTES, verbatim};
use lazyctx_process::children::{Program, Started, Stderr};
use lazyctx_process::tasks;
use lazyctx_reply::{Deadline, Error, OrLog, Result, definition};
use lazyctx_tools::offload::Origin;
use lazyctx_tools::tools::{Tool, instructions};
use lazyctx_tools::workspace::Workspace;
use lazyctx_tools::{account, offload};
use parking_lot::Mutex;
use serde_json::{Value, json};

const READERS: [&str; 5] = ["browse", "fetch", "grep", "search", "sql"];
/// Goes before one of our tools' names if the server has a tool of that name.
const PREFIX: &str = "lazyctx_";
/// The id of the list that we ask for ourselves, when a call comes before the client has asked for one.
const OWN_LIST: &str = "lazyctx-list";

/// A request of the client's that has not been answered.
enum Pending {
    List,
    /// A tool's name, and its arguments.
    Call(String, Value),
    Ours(Deadline),
    Other,
}

#[derive(PartialEq)]
enum Side {
    Client,
    Server,
}

#[derive(Default)]
struct State {
    /// By id, as JSON.
    asked: HashMap<String, Pending>,
    /// Those of our names that the server uses, and whether all of its list has been seen.
    taken: HashSet<String>,
    has_list: bool,
    /// Calls that wait for that list.
    held: Vec<Value>,
    /// The tools that only an app may call, and whether the client has said that it shows apps.
    app_tools: HashSet<String>,
    shows_apps: bool,
}

struct Wrap {
    workspace: Workspace,
    name: String,
    server: Mutex<Option<ChildStdin>>,
    state: Mutex<State>,
}

/// Runs until the client or the server goes, and ends as the server did.
pub fn wrap(workspace: Workspace, name: String, program: &Program) -> Result<ExitCode> {
    let children = workspace.children.part();
    let Started { process, stdin, stdout } = children
        .start(program, Stderr::Shared)
        .map_err(|error| Error::unavailable(format!("{name} cannot start: {error}"), "Give its full path."))?;
    workspace.storage.store.hold_handles();
    let wrap = Arc::new(Wrap { workspace, name, server: Mutex::new(Some(stdin)), state: Mutex::default() });
    let ended = wrap.start_threads(stdout).map_err(super::cannot_start)?;
    let mut first = ended.recv_timeout(Duration::from_millis(250));
    while first.is_err() && process.status().is_none_or(|status| status.success()) {
        first = ended.recv_timeout(Duration::from_millis(250));
    }
    if first == Ok(Side::Client) {
        // With its input closed, the server gets a moment to answer what it was asked.
        if let Some(mut server) = wrap.server.try_lock() {
            server.take();
        }
        ended.recv_timeout(super::GRACE).or_log("waiting for the server to end");
    }
    wrap.workspace.indexes.scheduler.stop();
    children.end(Duration::from_millis(300));
    for id in wrap.state.lock().asked.drain().filter_map(|(id, _)| serde_json::from_str::<Value>(&id).ok()) {
        let error = json!({"code": -32603, "message": format!("{} ended before it answered", wrap.name)});
        to_client(&json!({"jsonrpc": "2.0", "id": id, "error": error})).or_log("failing an unanswered request");
    }
    let code = if first == Ok(Side::Client) { Some(0) } else { process.status().and_then(|status| status.code()) };
    Ok(ExitCode::from(code.and_then(|code| u8::try_from(code).ok()).unwrap_or(1)))
}

fn to_client(message: &Value) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    writeln!(stdout, "{}", verbatim::to_text(message)).and_then(|()| stdout.flush())
}

/// Whether a request says that the client has MCP Apps, in either version of the protocol.
fn declares_apps(params: &Value) -> bool {
    let declared = [&params["capabilities"], &params["_meta"]["io.modelcontextprotocol/clientCapabilities"]];
    declared.iter().any(|abilities| abilities["extensions"]["io.modelcontextprotocol/ui"].is_object())
}

impl Wrap {
    /// Returns a channel that says which side has gone.
    fn start_threads(self: &Arc<Self>, server: ChildStdout) -> io::Result<mpsc::Receiver<Side>> {
        let wrap = Arc::clone(self);
        tasks::supervise("indexer", move || {
            wrap.workspace.indexes.keep_up_to_date(|| {
                let mut tree = wrap.workspace.mounts.material();
                tree.mounts.retain(|mount| mount.path == Area::Saved.name());
                tree
            });
        })?;
        let (client_end, ended) = mpsc::channel();
        let server_end = client_end.clone();
        let wrap = Arc::clone(self);
        tasks::spawn("client", move || {
            tasks::survives("reading the client", || wrap.listen_to_client());
            client_end.send(Side::Client)
        })?;
        let wrap = Arc::clone(self);
        tasks::spawn("server", move || {
            tasks::survives("reading the server", || wrap.listen_to_server(BufReader::new(server)));
            server_end.send(Side::Server)
        })?;
        Ok(ended)
    }

    fn to_server(&self, line: &[u8]) -> io::Result<()> {
        let mut server = self.server.lock();
        server.as_mut().ok_or(io::ErrorKind::BrokenPipe)?.write_all(&[line.trim_ascii_end(), b"\n"].concat())
    }

    fn listen_to_client(self: &Arc<Self>) -> io::Result<()> {
        for line in io::stdin().lock().split(b'\n') {
            let line = line?;
            let message = verbatim::parse(&String::from_utf8_lossy(&line)).unwrap_or_default();
            if !self.intercept(message)? {
                self.to_server(&line)?;
            }
        }
        Ok(())
    }

    /// Notes what the client asks. True if the message is not for the server, or not yet.
    fn intercept(self: &Arc<Self>, message: Value) -> io::Result<bool> {
        let mut state = self.state.lock();
        let name = message["params"]["name"].as_str().unwrap_or_default();
        state.shows_apps |= declares_apps(&message["params"]);
        let asked = match message["method"].as_str() {
            Some("notifications/cancelled") => {
                let cancelled = state.asked.remove(&message["params"]["requestId"].to_string());
                let Some(Pending::Ours(deadline)) = cancelled else { return Ok(false) };
                deadline.cancel();
                return Ok(true);
            }
            _ if message.get("id").is_none() => return Ok(false),
            None => return Ok(false),
            Some("tools/list") => Pending::List,
            Some("tools/call") if READERS.contains(&name) && !state.has_list => {
                state.held.push(message.clone());
                let is_first = state.held.len() == 1;
                drop(state);
                return if is_first { self.ask_for_list(&message, &Value::Null) } else { Ok(()) }.map(|()| true);
            }
            // An app needs its result whole.
            Some("tools/call") if state.app_tools.contains(name) && state.shows_apps => Pending::Other,
            Some("tools/call") if state.app_tools.contains(name) && !READERS.contains(&name) => {
                drop(state);
                let error = json!({"code": -32602, "message": format!("{name} is only for {}'s own app", self.name)});
                return to_client(&json!({"jsonrpc": "2.0", "id": message["id"], "error": error})).map(|()| true);
            }
            Some("tools/call") => match Some(name.trim_start_matches(PREFIX))
                .filter(|ours| READERS.contains(ours) && !state.taken.contains(name))
                .and_then(Tool::named)
            {
                Some(tool) => {
                    let wrap = Arc::clone(self);
                    let deadline = Deadline::default();
                    state.asked.insert(message["id"].to_string(), Pending::Ours(deadline.clone()));
                    tasks::spawn("call", move || wrap.answer(tool, &message, &deadline))?;
                    return Ok(true);
                }
                None => Pending::Call(name.to_owned(), message["params"]["arguments"].clone()),
            },
            Some(_) => Pending::Other,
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
        let mut reply = std::panic::catch_unwind(call).unwrap_or_else(|_| Err(super::bug()));
        let content = match &mut reply {
            Ok(reply) => {
                reply.rename_next(|tool| self.name_of_ours(tool));
                json!(super::handler::content_of(reply))
            }
            Err(error) => json!([{"type": "text", "text": error.to_string()}]),
        };
        let mut result = json!({"content": content, "isError": reply.is_err()});
        if request["params"]["_meta"].get("io.modelcontextprotocol/protocolVersion").is_some() {
            result["resultType"] = "complete".into();
        }
        let is_awaited = self.state.lock().asked.remove(&request["id"].to_string()).is_some();
        if is_awaited { to_client(&json!({"jsonrpc": "2.0", "id": request["id"], "result": result})) } else { Ok(()) }
    }

    /// The name by which the client knows one of our tools.
    fn name_of_ours(&self, tool: &str) -> String {
        if self.state.lock().taken.contains(tool) { format!("{PREFIX}{tool}") } else { tool.to_owned() }
    }

    fn listen_to_server(self: &Arc<Self>, mut server: impl BufRead) -> io::Result<()> {
        loop {
            let mut line = Vec::new();
            if server.by_ref().take(4 * MAX_MESSAGE_BYTES as u64).read_until(b'\n', &mut line)? == 0 {
                return Ok(());
            }
            let mut message = verbatim::parse(&verbatim::with_large_result_marked(&String::from_utf8_lossy(&line)))
                .unwrap_or_default();
            if !message.is_object() && memchr::memmem::find(&line, b"\"jsonrpc\"").is_none() {
                // A greeting on stdout would break the client's parser. If stderr fails too, nobody can be told.
                let _ = io::stderr().write_all(&line[..line.len().min(4096)]);
                continue;
            }
            let is_answer = message.get("method").is_none();
            if is_answer && message["id"] == OWN_LIST {
                self.take_own_list(&message["result"])?;
                continue;
            }
            let asked = if is_answer { self.state.lock().asked.remove(&message["id"].to_string()) } else { None };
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
        let mut state = self.state.lock();
        for tool in page["tools"].as_array().into_iter().flatten() {
            let name = tool["name"].as_str().unwrap_or_default();
            let is_for_model = definition::is_for_model(tool);
            if is_for_model {
                state.app_tools.remove(name);
            } else {
                state.app_tools.insert(name.to_owned());
            }
            if READERS.contains(&name) && (is_for_model || state.shows_apps) {
                state.taken.insert(name.to_owned());
            }
        }
        let is_last = page["nextCursor"].as_str().is_none_or(str::is_empty);
        state.has_list |= is_last;
        is_last
    }

    fn take_own_list(self: &Arc<Self>, page: &Value) -> io::Result<()> {
        let is_last = self.note_list(page);
        let held = if is_last { std::mem::take(&mut self.state.lock().held) } else { self.state.lock().held.clone() };
        for call in held {
            if !is_last {
                return self.ask_for_list(&call, &page["nextCursor"]);
            } else if !self.intercept(call.clone())? {
                self.to_server(verbatim::to_text(&call).as_bytes())?;
            }
        }
        Ok(())
    }

    /// True if the answer was changed.
    fn amend(&self, asked: &Pending, answer: &mut Value) -> bool {
        let Some(result) = answer.get_mut("result").filter(|result| result.is_object()) else { return false };
        match asked {
            Pending::Call(tool, arguments) => {
                let threshold = self.workspace.config.gateway.limits_of(&self.name).offload_tokens();
                let origin = Origin {
                    name_of_ours: &|tool| self.name_of_ours(tool),
                    ..Origin::new("wrap", format!("{}/{tool}", self.name), arguments)
                };
                offload::offload_result(&self.workspace, &origin, threshold, result)
            }
            Pending::List => {
                let is_last = self.note_list(result);
                let Some(tools) = result["tools"].as_array_mut() else { return false };
                if !self.state.lock().shows_apps {
                    tools.retain(definition::is_for_model);
                }
                // An offloaded result has no structured content, which such a schema would demand.
                for tool in tools.iter_mut().filter_map(Value::as_object_mut) {
                    tool.shift_remove("outputSchema");
                }
                let ours = Tool::definitions(&self.workspace)
                    .into_iter()
                    .filter(|tool| is_last && READERS.contains(&tool.name.as_str()));
                let first_of_ours = tools.len();
                tools.extend(ours.map(|mut tool| {
                    tool.name = self.name_of_ours(&tool.name);
                    json!(super::handler::define(tool))
                }));
                if is_last {
                    let stats = &self.workspace.storage.stats;
                    account::count_definitions(stats, &instructions(), &tools[first_of_ours..], &[]);
                }
                true
            }
            _ => false,
        }
    }
}
