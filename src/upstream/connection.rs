//! One live connection to a server, in either protocol era.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use rmcp::model::{
    ClientConfig, ElicitRequestParams, ElicitResult, ElicitationAction, Implementation, ProgressNotificationParam,
    ProtocolVersion,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, ClientServiceExt, NotificationContext, RequestContext, RunningService,
};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{ClientHandler, ErrorData, RoleClient, ServiceError};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::entries::{Launch, Program};
use super::process::Process;
use super::{Upstream, remote};
use crate::error::{Error, Result};
use crate::text;

/// The most that one message from a server may hold.
pub const LARGEST_MESSAGE: usize = 64 << 20;
const LISTING: &str = "the listing of its tools";
const MOST_PAGES: usize = 1000;
/// How often a wait looks at what cannot wake it: a cancellation, or a process that has died.
pub(super) const TICK: Duration = Duration::from_millis(25);

/// What a server says while a call is under way.
pub(super) enum Event {
    Progress(ProgressNotificationParam),
    Question(ElicitRequestParams, oneshot::Sender<ElicitResult>),
}

#[derive(Clone)]
pub(super) struct Listener {
    config: ClientConfig,
    /// The calls under way, the oldest first.
    calls: Arc<Mutex<Vec<mpsc::Sender<Event>>>>,
    has_new_tools: Arc<AtomicBool>,
}

impl Listener {
    fn calls(&self) -> std::sync::MutexGuard<'_, Vec<mpsc::Sender<Event>>> {
        let mut calls = self.calls.lock().unwrap_or_else(PoisonError::into_inner);
        calls.retain(|call| !call.is_closed());
        calls
    }
}

impl ClientHandler for Listener {
    fn get_info(&self) -> ClientConfig {
        self.config.clone()
    }

    async fn on_progress(&self, progress: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        // A flood of progress is dropped, and leaves room for a question.
        self.calls()
            .iter()
            .filter(|call| call.capacity() > 8)
            .for_each(|call| drop(call.try_send(Event::Progress(progress.clone()))));
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.has_new_tools.store(true, Ordering::Relaxed);
    }

    /// The older protocol does not say which call a question belongs to, so it goes to the newest.
    async fn create_elicitation(
        &self,
        question: ElicitRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        let (answer, answered) = oneshot::channel();
        let _ = self.calls().last().map(|call| call.try_send(Event::Question(question, answer)).is_ok());
        Ok(answered.await.unwrap_or_else(|_| ElicitResult::new(ElicitationAction::Cancel)))
    }
}

pub struct Connection {
    pub(super) name: String,
    pub(super) service: RunningService<RoleClient, Listener>,
    process: Option<Process>,
    /// The session is no longer of use, though the transport is still open.
    is_broken: AtomicBool,
}

impl Connection {
    /// `elicitation` is what our own client can ask its user. `is_legacy` is how the server spoke last time.
    pub(super) async fn open(upstream: &Upstream, elicitation: Option<&Value>, is_legacy: bool) -> Result<Self> {
        let capabilities = elicitation.and_then(|modes| serde_json::from_value(json!({"elicitation": modes})).ok());
        let config = ClientConfig::new(
            capabilities.unwrap_or_default(),
            Implementation::new("lazyctx", env!("CARGO_PKG_VERSION")),
        );
        let listener = Listener {
            config: config.with_protocol_version(ProtocolVersion::V_2025_11_25),
            calls: Arc::default(),
            has_new_tools: Arc::default(),
        };
        let either =
            ClientLifecycleMode::Auto { preferred_versions: vec![ProtocolVersion::V_2026_07_28], legacy_version: None };
        let (first, second) = if is_legacy {
            (ClientLifecycleMode::Initialize, either)
        } else {
            (either, ClientLifecycleMode::Initialize)
        };
        // Some older servers die of being asked which protocol they speak.
        match Self::attempt(upstream, listener.clone(), first).await {
            Err((error, true)) => Self::attempt(upstream, listener, second)
                .await
                .map_err(|(second, _)| if is_legacy { error } else { second }),
            result => result.map_err(|(error, _)| error),
        }
    }

    /// The error comes with whether the other era is worth a try.
    async fn attempt(
        upstream: &Upstream,
        listener: Listener,
        mode: ClientLifecycleMode,
    ) -> Result<Self, (Error, bool)> {
        let name = &upstream.name;
        let (started, process) = match upstream.launch.as_ref().map_err(|error| (error.clone(), false))? {
            Launch::Program(program) => {
                let (process, transport) = spawn(program).map_err(|error| {
                    (Error::unavailable(format!("{name} cannot start: {error}. The user can give its command's full path, or a PATH in its env.")), false)
                })?;
                let started = tokio::select! {
                    started = listener.serve_with_lifecycle(transport, mode) => started,
                    () = death(Some(&process)) => Err(ClientInitializeError::ConnectionClosed(String::new())),
                };
                (started, Some(process))
            }
            Launch::Remote(server) => {
                (remote::connect(upstream, server, listener, mode).await.map_err(|error| (error, false))?, None)
            }
        };
        match started {
            Ok(service) => Ok(Self { name: name.clone(), service, process, is_broken: AtomicBool::new(false) }),
            Err(error) if error.is_authorization_required() => Err((remote::needs_login(name), false)),
            Err(error @ ClientInitializeError::ResponseTooLarge { .. }) => Err((too_large(name, &error), false)),
            Err(error) => {
                let cause = cause_of_death(process.as_ref()).await.unwrap_or_else(|| explain(&error));
                Err((
                    Error::unavailable(format!(
                        "{name} did not start: {cause}. Retrying helps once the user has mended that."
                    )),
                    true,
                ))
            }
        }
    }

    pub(super) fn is_alive(&self) -> bool {
        !self.is_broken.load(Ordering::Relaxed)
            && !self.service.is_transport_closed()
            && !has_failed(self.process.as_ref())
    }

    pub(super) fn has_new_tools(&self) -> bool {
        self.service.service().has_new_tools.load(Ordering::Relaxed)
    }

    pub(super) fn listen(&self) -> mpsc::Receiver<Event> {
        let (sender, events) = mpsc::channel(256);
        self.service.service().calls().push(sender);
        events
    }

    /// What is kept of a server between runs: `tools`, `instructions`, and whether it `isLegacy`.
    pub(super) async fn catalogue(&self) -> Result<Value> {
        self.service.service().has_new_tools.store(false, Ordering::Relaxed);
        let info = self.service.peer_info();
        let listed = tokio::select! {
            listed = self.service.list_all_tools_with_max_pages(MOST_PAGES) => listed.map(|list| list.items),
            () = self.death() => Err(ServiceError::TransportClosed),
        };
        let tools = match listed {
            Err(ServiceError::McpError(_)) if info.as_ref().is_some_and(|info| info.capabilities.tools.is_none()) => {
                Vec::new()
            }
            Err(error) => return Err(self.failure(error, LISTING).await),
            Ok(tools) => tools,
        };
        let is_legacy = info.as_ref().is_some_and(|info| info.protocol_version.has_initialize());
        Ok(
            json!({"tools": tools, "instructions": info.and_then(|info| info.instructions.clone()), "isLegacy": is_legacy}),
        )
    }

    /// Returns when the process has failed. A child of its own may be holding its pipes open.
    pub(super) async fn death(&self) {
        death(self.process.as_ref()).await;
    }

    pub(super) async fn failure(&self, error: ServiceError, doing: &str) -> Error {
        let name = &self.name;
        let is_lost = matches!(error, ServiceError::TransportClosed | ServiceError::TransportSend(_));
        self.is_broken.fetch_or(is_lost, Ordering::Relaxed);
        match &error {
            _ if error.is_authorization_required() => remote::needs_login(name),
            ServiceError::ResponseTooLarge { .. } => too_large(name, &error),
            _ if is_lost && explain(&error).contains("exceed") => too_large(name, &error),
            ServiceError::McpError(refusal) => {
                let message = format!("{name} refused {doing}: {}", text::shorten(&refusal.message, 1000));
                if refusal.code == rmcp::model::ErrorCode::INVALID_PARAMS {
                    Error::invalid(message)
                } else {
                    Error::unavailable(message)
                }
            }
            _ => {
                let cause =
                    cause_of_death(self.process.as_ref().filter(|_| is_lost)).await.unwrap_or_else(|| explain(&error));
                let effect = if doing == LISTING { "" } else { " It was not repeated, and may have taken effect." };
                Error::unavailable(format!("{name} failed during {doing}: {cause}.{effect} A new call connects again."))
            }
        }
    }
}

type Pipes = AsyncRwTransport<RoleClient, tokio::io::DuplexStream, tokio::process::ChildStdin>;

fn spawn(program: &Program) -> std::io::Result<(Process, Pipes)> {
    let (process, stdin, stdout) = Process::start(program, false)?;
    let (stdin, stdout) =
        (tokio::process::ChildStdin::from_std(stdin)?, tokio::process::ChildStdout::from_std(stdout)?);
    let (mended, mending) = tokio::io::duplex(256 << 10);
    tokio::spawn(super::mend::copy(stdout, mending));
    Ok((process, AsyncRwTransport::new(mended, stdin).with_max_line_length(LARGEST_MESSAGE)))
}

/// A launcher may end well and leave the real server running.
fn has_failed(process: Option<&Process>) -> bool {
    process.and_then(Process::status).is_some_and(|status| !status.success())
}

async fn death(process: Option<&Process>) {
    while !has_failed(process) {
        tokio::time::sleep(TICK).await;
    }
    // What it wrote just before is still to be read.
    tokio::time::sleep(4 * TICK).await;
}

async fn cause_of_death(process: Option<&Process>) -> Option<String> {
    let process = process?;
    // Its pipes close a moment before its status and last words arrive.
    tokio::time::sleep(2 * TICK).await;
    let said = process.last_words().map(|words| format!(", saying \"{words}\"")).unwrap_or_default();
    process.status().map(|status| format!("it ended with {status}{said}"))
}

fn too_large(name: &str, error: &dyn std::error::Error) -> Error {
    tracing::debug!(%error, "oversized message");
    Error::limit(format!("{name} sent a message of over 64 MiB, which was dropped. Ask it for less at once."))
}

/// The innermost cause says the most.
pub(super) fn explain(error: &(dyn std::error::Error + 'static)) -> String {
    let root = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    text::shorten(&crate::document::mask(&root.to_string()), 300).into_owned()
}
