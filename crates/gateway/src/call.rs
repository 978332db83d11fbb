//! One call of a server's tool, with its progress, its questions and its cancellation.

use std::time::Duration;

use lazyctx_reply::{Deadline, Error, OrLog, Result};
use rmcp::ServiceError;
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, ClientRequest, ElicitRequestParams, ElicitResult, ElicitationAction,
    InputRequest, InputRequests, InputResponses, ProgressToken, ReadResourceRequest, ReadResourceRequestParams,
    ServerResult,
};
use rmcp::service::PeerRequestOptions;
use serde_json::{Map, Value, json};
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::connection::{Connection, Offer, ServerEvent, TICK};
use super::task;

/// How many times a server may come back with questions.
const MAX_ROUNDS: usize = 10;

/// Whoever is waiting for a call. Questions and answers are MCP's elicitations, as JSON.
pub trait Caller: Sync {
    fn offer(&self) -> Offer {
        Offer::default()
    }

    fn progress(&self, _done: f64, _total: Option<f64>, _message: Option<String>) {}

    /// Waits for the user's answer. `None` if there will be none.
    fn ask(&self, _question: Value) -> Option<Value> {
        None
    }
}

/// For scripts: progress is ignored, and questions get no answer.
impl Caller for () {}

pub(super) struct Call<'a> {
    pub connection: &'a Connection,
    caller: &'a dyn Caller,
    deadline: &'a Deadline,
    /// How long the server may be silent.
    timeout: Duration,
    pub last_heard: Instant,
    events: mpsc::Receiver<ServerEvent>,
    /// Those of its requests. A task's progress comes with the one that started it.
    progress_tokens: Vec<ProgressToken>,
}

impl<'a> Call<'a> {
    pub fn new(connection: &'a Connection, caller: &'a dyn Caller, deadline: &'a Deadline, timeout: Duration) -> Self {
        let events = connection.listen();
        Self { connection, caller, deadline, timeout, last_heard: Instant::now(), events, progress_tokens: Vec::new() }
    }

    /// The whole result, as JSON. This blocks while the user is asked, so it must have a thread to itself.
    pub async fn run(&mut self, tool: &Value, arguments: Map<String, Value>) -> Result<Value> {
        let name = tool["name"].as_str().unwrap_or_default().to_owned();
        let mut params = CallToolRequestParams::new(name).with_arguments(arguments);
        let has_tasks = self.connection.capabilities().pointer("/tasks/requests/tools/call").is_some();
        if has_tasks && tool["_meta"][task::REQUIRED] == true {
            return task::start(self, &params).await.map(normalised);
        }
        for _ in 0..MAX_ROUNDS {
            let answer = self.exchange(ClientRequest::CallToolRequest(CallToolRequest::new(params.clone()))).await?;
            if has_tasks && task::is_demanded(&answer) {
                return task::start(self, &params).await.map(normalised);
            }
            let wanted = match self.outcome(answer).await? {
                ServerResult::InputRequiredResult(wanted) => wanted,
                ServerResult::CreateTaskResult(created) => {
                    return task::finish(self, json!(created)).await.map(normalised);
                }
                result => return Ok(normalised(json!(result))),
            };
            params.input_responses = wanted.input_requests.map(|inputs| self.respond_to_all(inputs)).transpose()?;
            params.request_state = wanted.request_state;
            self.next_round().await;
        }
        Err(self.out_of_rounds())
    }

    /// The result of `resources/read`.
    pub async fn read(&mut self, uri: &str) -> Result<Value> {
        let mut params = ReadResourceRequestParams::new(uri);
        for _ in 0..MAX_ROUNDS {
            let request = ClientRequest::ReadResourceRequest(ReadResourceRequest::new(params.clone()));
            let wanted = match self.send(request).await? {
                ServerResult::InputRequiredResult(wanted) => wanted,
                result => return Ok(json!(result)),
            };
            params.input_responses = wanted.input_requests.map(|inputs| self.respond_to_all(inputs)).transpose()?;
            params.request_state = wanted.request_state;
            self.next_round().await;
        }
        Err(self.out_of_rounds())
    }

    async fn next_round(&mut self) {
        tokio::time::sleep(4 * TICK).await;
        self.last_heard = Instant::now();
    }

    fn out_of_rounds(&self) -> Error {
        Error::limit(
            format!("{} asked for more input {MAX_ROUNDS} times without an answer", self.connection.name),
            "Retrying will not help.",
        )
    }

    pub fn respond_to_all(&self, inputs: InputRequests) -> Result<InputResponses> {
        inputs.into_iter().map(|(key, input)| Ok((key, self.respond(input)?))).collect()
    }

    fn respond(&self, input: InputRequest) -> Result<Value> {
        match input {
            InputRequest::Elicitation(question) => Ok(json!(self.ask(&question.params))),
            InputRequest::ListRoots(_) => Ok(self.connection.roots().unwrap_or_else(|| json!({"roots": []}))),
            _ => Err(Error::unavailable(
                format!("{} asked for sampling, which is not relayed", self.connection.name),
                "Retrying will not help.",
            )),
        }
    }

    pub async fn send(&mut self, request: ClientRequest) -> Result<ServerResult> {
        let answer = self.exchange(request).await?;
        self.outcome(answer).await
    }

    /// The inner error is the server's answer.
    pub async fn exchange(&mut self, request: ClientRequest) -> Result<Result<ServerResult, ServiceError>> {
        if self.deadline.is_cancelled() {
            return Err(stopped());
        }
        let sent = self.connection.service.send_request_with_option(request, PeerRequestOptions::no_options()).await;
        let mut handle = self.outcome(sent).await?;
        self.progress_tokens.push(handle.progress_token.clone());
        match self.wait(&mut handle.rx).await {
            Ok(answer) => Ok(answer.unwrap_or(Err(ServiceError::TransportClosed))),
            Err(given_up) => {
                tokio::time::timeout(8 * TICK, handle.cancel(None)).await.or_log("cancelling a call");
                Err(given_up)
            }
        }
    }

    /// Relays progress and questions until `work` ends.
    pub async fn wait<T>(&mut self, work: impl Future<Output = T>) -> Result<T> {
        let mut work = std::pin::pin!(work);
        let mut death = std::pin::pin!(self.connection.death());
        loop {
            tokio::select! {
                biased;
                () = self.deadline.cancelled() => return Err(stopped()),
                Some(event) = self.events.recv() => self.relay(event),
                done = &mut work => return Ok(done),
                () = &mut death => return self.outcome(Err(ServiceError::TransportClosed)).await,
                () = tokio::time::sleep_until(self.last_heard + self.timeout) => return Err(self.timed_out()),
            }
        }
    }

    fn relay(&mut self, event: ServerEvent) {
        match event {
            ServerEvent::Progress(progress) if self.progress_tokens.contains(&progress.progress_token) => {
                self.caller.progress(progress.progress, progress.total, progress.message);
            }
            ServerEvent::Progress(_) => return,
            ServerEvent::Question(question, answer) => {
                answer.send(self.ask(&question)).map_err(|_| "it stopped waiting").or_log("answering a server");
            }
        }
        self.last_heard = Instant::now();
    }

    pub async fn outcome<T>(&self, answer: Result<T, ServiceError>) -> Result<T> {
        match answer {
            Ok(result) => Ok(result),
            Err(error) => Err(self.connection.failure(error, "the call").await),
        }
    }

    fn timed_out(&self) -> Error {
        let seconds = self.timeout.as_secs_f64();
        let cause = format!("{} was silent for {seconds} s, so the call was cancelled", self.connection.name);
        Error::unavailable(cause, "It may have taken effect. The user can raise call_seconds.")
    }

    fn ask(&self, question: &ElicitRequestParams) -> ElicitResult {
        let mut question = serde_json::to_value(question).unwrap_or_default();
        // The client will say that lazyctx is asking, and the user must know who really is.
        question["message"] =
            format!("{}: {}", self.connection.name, question["message"].as_str().unwrap_or_default()).into();
        let answer = self.caller.ask(question).and_then(|answer| serde_json::from_value(answer).ok());
        answer.unwrap_or_else(|| ElicitResult::new(ElicitationAction::Cancel))
    }
}

pub fn stopped() -> Error {
    Error::unavailable("the call was stopped before it finished, and may have taken effect", "")
}

/// Every result has `content`, and none says which version of the protocol it came in.
fn normalised(result: Value) -> Value {
    let mut fields = if let Value::Object(fields) = result { fields } else { Map::new() };
    fields.shift_remove("resultType");
    if let Some(Value::Object(meta)) = fields.get_mut("_meta") {
        meta.shift_remove("io.modelcontextprotocol/related-task");
    }
    fields.entry("content").or_insert(Value::Array(Vec::new()));
    fields.into()
}
