//! `each`: one tool called for a list of arguments, with the results kept as one JSON Lines document.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use lazyctx_gateway::{Caller, Offer, verbatim};
use lazyctx_reply::{Budget, Deadline, Error, Result, Row, text};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::Forward;
use crate::offload::{self, Origin};
use crate::tools::{Arguments, arguments};
use crate::workspace::Workspace;
use crate::{account, jq};

const MAX_CALLS: usize = 1000;
const AT_ONCE: usize = 4;
/// What the results may take together.
const MAX_BYTES: usize = 64 << 20;
const JQ_TIME: Duration = Duration::from_secs(20);

/// Lets several calls ask the user, one at a time. Their own progress would mean nothing side by side.
struct Shared<'a> {
    caller: &'a dyn Caller,
    asking: Mutex<()>,
}

impl Caller for Shared<'_> {
    fn offer(&self) -> Offer {
        self.caller.offer()
    }

    fn ask(&self, question: Value) -> Option<Value> {
        let _turn = self.asking.lock();
        self.caller.ask(question)
    }
}

/// One call, as a line of JSON.
struct Done {
    index: usize,
    line: String,
    /// The same, with only what `jq` gives of its result.
    filtered: Option<String>,
    has_failed: bool,
    error: Option<Error>,
}

/// Each call is checked, and may fail, as it would alone.
pub fn run(
    request: &Forward,
    each: &[Arguments],
    workspace: &Workspace,
    only_reads: bool,
    caller: &dyn Caller,
    deadline: &Deadline,
) -> Result<Value> {
    match each.len() {
        0 => {
            return Err(Error::invalid(
                "each is empty, so nothing was called",
                "Give a list of objects, or leave it out.",
            ));
        }
        1..=MAX_CALLS => {}
        _ => {
            return Err(Error::limit(
                format!("each has over {MAX_CALLS} entries, so nothing was called"),
                "Give them in several calls.",
            ));
        }
    }
    let shared = Shared { caller, asking: Mutex::default() };
    let (taken, bytes) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let done = Mutex::new(Vec::new());
    let filter = arguments::non_blank(&request.jq);
    let work = || {
        while let index = taken.fetch_add(1, Ordering::Relaxed)
            && let Some(own) = each.get(index)
        {
            let result = if deadline.is_cancelled() || bytes.load(Ordering::Relaxed) > MAX_BYTES {
                let cause = format!(
                    "not called: the call was cancelled, or the results so far took over {}",
                    text::size(MAX_BYTES as u64)
                );
                Err(Error::limit(cause, "Call it again."))
            } else {
                let mut arguments = request.arguments.clone();
                arguments.extend(own.clone());
                let one = Forward { name: request.name.clone(), arguments, ..Forward::default() };
                one.run(workspace, only_reads, false, &shared, deadline)
                    .map_err(|error| workspace.storage.reader.masks.apply_to_error(error))
            };
            let row = row(index, own, &result);
            let line = verbatim::to_text(&row);
            bytes.fetch_add(line.len(), Ordering::Relaxed);
            let has_failed = row.get("error").is_some();
            let filtered = filter.map(|filter| filtered(row, filter, workspace, deadline));
            let mut done = done.lock();
            done.push(Done { index, line, filtered, has_failed, error: result.err() });
            caller.progress(done.len() as f64, Some(each.len() as f64), None);
        }
    };
    std::thread::scope(|threads| (0..AT_ONCE.min(each.len())).for_each(|_| drop(threads.spawn(work))));

    let mut done = done.into_inner();
    done.sort_by_cached_key(|call| call.index);
    // What stops every call alike, such as a permission, is the whole call's error.
    if let Some(first) = &done[0].error
        && done.iter().all(|call| call.error.as_ref().is_some_and(|error| error.cause == first.cause))
    {
        return Err(first.clone());
    }
    let failures = done.iter().filter(|call| call.has_failed).count();
    let asked = Value::from(request.arguments.clone());
    let mut origin = Origin::new("call", request.name.clone(), &asked);
    origin.map_tokens = request.max_tokens.map_or(origin.map_tokens, |asked| Budget::for_reply(Some(asked)).tokens);
    let stored = |content: &str| offload::store_bytes(workspace, &origin, content.as_bytes(), "jsonl");
    let content: String = done.iter().map(|call| format!("{}\n", call.line)).collect();
    let filtered: String = done.iter().filter_map(|call| Some(format!("{}\n", call.filtered.as_ref()?))).collect();
    let shown = stored(&content).and_then(|whole| {
        if filter.is_none() {
            return Ok(offload::map(workspace, &origin, &whole, origin.map_tokens));
        }
        let map = offload::map(workspace, &origin, &stored(&filtered)?, origin.map_tokens);
        Ok(format!("{map}\n{}", Row::note(&format!("the whole results are in {whole}"))))
    });
    // The calls have been made, so their results must not be lost.
    let shown = shown.unwrap_or_else(|error| {
        format!("{content}{}", Row::note(&format!("these could not be stored: {}", error.message())))
    });
    account::count_offload(&workspace.storage.stats, origin.way, [content.as_str()], &shown);
    let failed = if failures == 0 {
        "none failed".to_owned()
    } else {
        format!("{failures} failed, and have an error in place of a result")
    };
    let note = Row::note(&format!("{}, a line each, for sql or jq; {failed}", text::plural(each.len(), "call")));
    Ok(json!({"content": [offload::text_block(&format!("{shown}\n{note}"))], "isError": failures == each.len()}))
}

fn row(index: usize, arguments: &Arguments, result: &Result<Value>) -> Value {
    let mut row = json!({"call": index + 1, "arguments": arguments});
    match result {
        Err(error) => row["error"] = error.message().into(),
        Ok(result) => {
            let (texts, others): (Vec<&Value>, Vec<&Value>) =
                result["content"].as_array().into_iter().flatten().partition(|block| offload::text_of(block).is_some());
            let texts: Vec<&str> = texts.into_iter().filter_map(offload::text_of).collect();
            let read = |text: &&str| verbatim::parse(text).unwrap_or_else(|_| (*text).into());
            let mut values: Vec<Value> =
                offload::structured_beyond_text(result).as_deref().iter().chain(&texts).map(read).collect();
            if result["isError"] == true {
                row["error"] = texts.join("\n").into();
            } else {
                row["result"] = if values.is_empty() { Value::Null } else { values.remove(0) };
                values.extend(others.into_iter().cloned());
                if !values.is_empty() {
                    row["more"] = values.into();
                }
            }
        }
    }
    row
}

fn filtered(mut row: Value, filter: &str, workspace: &Workspace, deadline: &Deadline) -> String {
    if row.get("result").is_some() {
        // A filter must not see what is masked, and one that fails leaves the result whole.
        let masked = workspace.storage.masked(&verbatim::to_text(&row["result"]));
        let filtered = jq::run(
            &format!("[{filter}\n] | if length == 1 then .[0] else . end"),
            masked.as_bytes(),
            &deadline.within(JQ_TIME),
        );
        match filtered {
            Ok(output) => row["result"] = verbatim::parse(&output.values).unwrap_or(output.values.into()),
            Err(error) => row["jq_error"] = error.what().into(),
        }
    }
    verbatim::to_text(&row)
}
