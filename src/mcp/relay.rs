//! Carries a forwarded call's progress and questions to our own client, in whichever era it speaks.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rmcp::RoleServer;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, ClientResult, ElicitRequest, InputRequest, InputRequiredResult,
    ProgressNotificationParam, ServerRequest,
};
use rmcp::service::RequestContext;
use serde_json::Value;
use tokio::sync::mpsc;

use super::CancelOnDrop;
use crate::deadline::Deadline;
use crate::error::{Error, Result};
use crate::tools::Route;
use crate::upstream::Caller;
use crate::workspace::Workspace;

/// How long a user may take over a question.
const PATIENCE: Duration = Duration::from_secs(600);
const QUESTION: &str = "question";

type Answer = std::sync::mpsc::Sender<Value>;

enum Event {
    Progress(f64, Option<f64>, Option<String>),
    Question(Value, Answer),
    Done(Result<Value>),
}

struct Channel {
    events: mpsc::UnboundedSender<Event>,
    elicitation: Option<Value>,
}

impl Caller for Channel {
    fn elicitation(&self) -> Option<&Value> {
        self.elicitation.as_ref()
    }

    fn progress(&self, done: f64, total: Option<f64>, message: Option<String>) {
        let _ = self.events.send(Event::Progress(done, total, message));
    }

    fn ask(&self, question: Value) -> Option<Value> {
        let (answer, answered) = std::sync::mpsc::channel();
        self.elicitation.as_ref().and_then(|_| self.events.send(Event::Question(question, answer)).ok())?;
        answered.recv_timeout(PATIENCE).ok()
    }
}

struct Running {
    events: mpsc::UnboundedReceiver<Event>,
    _cancel: CancelOnDrop,
}

/// The newer protocol ends a request to ask a question. The call itself waits here, so that it is not made again.
#[derive(Default)]
pub struct Relay {
    waiting: Mutex<HashMap<String, (Running, Answer, Instant)>>,
}

impl Relay {
    pub async fn call(
        &self,
        workspace: &Arc<Workspace>,
        route: &Route,
        request: CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Result<CallToolResponse> {
        let mut running = match &request.request_state {
            Some(state) => {
                let (running, answer, _) = self
                    .waiting()
                    .remove(state)
                    .ok_or_else(|| Error::unavailable("the call that asked this question has ended. Make it again."))?;
                request.input_responses.and_then(|mut answers| answer.send(answers.remove(QUESTION)?).ok());
                running
            }
            None => start(workspace, route, request, context)?,
        };
        let (is_legacy, mut done_so_far) =
            (context.protocol_version().is_none_or(|version| version.has_initialize()), f64::NEG_INFINITY);
        loop {
            match running.events.recv().await.ok_or_else(super::bug)? {
                Event::Progress(done, total, message) => {
                    if let Some(token) = context.meta.get_progress_token().filter(|_| done > done_so_far) {
                        let mut progress = ProgressNotificationParam::new(token, done);
                        (progress.total, progress.message, done_so_far) = (total, message, done);
                        let _ = context.peer.notify_progress(progress).await;
                    }
                }
                Event::Question(question, answer) => {
                    let Ok(question) = serde_json::from_value(question).map(ElicitRequest::new) else { continue };
                    if !is_legacy {
                        let state = format!("{:016x}", std::hash::RandomState::new().hash_one(0));
                        self.waiting().insert(state.clone(), (running, answer, Instant::now()));
                        let inputs = [(QUESTION.to_owned(), InputRequest::Elicitation(question))].into();
                        return Ok(InputRequiredResult::new(Some(inputs), Some(state)).into());
                    }
                    let asked = tokio::time::timeout(
                        PATIENCE,
                        context.peer.send_request(ServerRequest::ElicitRequest(question)),
                    )
                    .await;
                    if let Ok(Ok(ClientResult::ElicitResult(result))) = asked {
                        let _ = answer.send(serde_json::to_value(result).unwrap_or_default());
                    }
                }
                Event::Done(result) => {
                    let unreadable = |error| {
                        Error::unavailable(format!(
                            "the server's result is not valid MCP: {error}. Retrying will not help."
                        ))
                    };
                    return serde_json::from_value(result?).map(CallToolResponse::Complete).map_err(unreadable);
                }
            }
        }
    }

    fn waiting(&self) -> std::sync::MutexGuard<'_, HashMap<String, (Running, Answer, Instant)>> {
        let mut waiting = self.waiting.lock().unwrap_or_else(PoisonError::into_inner);
        waiting.retain(|_, (.., since)| since.elapsed() < PATIENCE);
        waiting
    }
}

/// On a thread of its own, since a slow server must not take the place of a call that reads files.
fn start(
    workspace: &Arc<Workspace>,
    route: &Route,
    request: CallToolRequestParams,
    context: &RequestContext<RoleServer>,
) -> Result<Running> {
    let (sender, events) = mpsc::unbounded_channel();
    let elicitation =
        context.client_capabilities().and_then(|capabilities| serde_json::to_value(capabilities.elicitation?).ok());
    let (workspace, route, deadline) = (Arc::clone(workspace), route.clone(), Deadline::default());
    let running = Running { events, _cancel: CancelOnDrop(deadline.clone()) };
    let work = move || {
        let channel = Channel { events: sender, elicitation };
        let result = route.call(&workspace, request.arguments.unwrap_or_default(), &channel, &deadline);
        let _ = channel.events.send(Event::Done(result));
    };
    std::thread::Builder::new()
        .name("forward".into())
        .spawn(work)
        .map_err(|error| Error::limit(format!("the call cannot start: {error}. Retry when others have ended.")))?;
    Ok(running)
}
