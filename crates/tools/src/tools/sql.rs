//! `sql`: one read-only query over documents.

use std::sync::Arc;

use lazyctx_document::{Document, Kind, Target};
use lazyctx_files::tree::Skipped;
use lazyctx_logs::Layout;
use lazyctx_reply::row::Content;
use lazyctx_reply::{Budget, Error, Lines, Next, OrLog, Reply, Result, Row, cursor, text};
use lazyctx_sql::{Catalog, Input, Page};
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::call::is_binary;
use super::{Call, Request, Tool, paging};
use crate::account;

/// So many of a path's documents stay open, with what the index knows of them. Others are opened again for each reading.
const KEPT_OPEN: usize = 16;
/// Where a result has more rows than this, a longer cell is cut.
const FEW_ROWS: usize = 5;
const LONGEST_CELL: usize = 300;

inventory::submit!(Tool::of::<Sql>());

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Sql {
    query: String,
    max_tokens: Option<usize>,
    cursor: Option<String>,
}

impl Request for Sql {
    const NAME: &str = "sql";
    const TITLE: &str = "Query tables and logs";
    const DESCRIPTION: &str = "Count or compute with SQLite. FROM 'PATH' is a CSV, sheet, JSON list, log (time, level, message, its keys), \
        chat (time, speaker, text) or folder (adds file). Don't peek: guess columns (case and _ are ignored); a miss lists them. Also median, percentile, stdev, corr, regexp_extract.";
    const POSITIONAL: &[&str] = &["query"];

    fn run(&self, call: &Call) -> Result<Reply> {
        let query = call.masked(&self.query);
        let budget = Budget::for_reply(self.max_tokens);
        let [start] = cursor::read(self.cursor.as_deref())?;
        let answer = lazyctx_sql::run(&query, call, Page { start, bytes: budget.max_bytes() }, &call.deadline)?;
        if answer.rows.is_empty() {
            let mut reply = Reply::no_matches(budget, "among the rows");
            paging::add_notes(&mut reply, &answer.notes);
            return Ok(reply);
        }
        let longest = if answer.rows.len() > FEW_ROWS { LONGEST_CELL } else { usize::MAX };
        let names: Vec<Option<String>> =
            answer.names.iter().map(|name| Some(text::shorten(name, 60).into_owned())).collect();
        // A query as long as the budget cannot be repeated in a `next:` line.
        let can_page = budget.share(2).holds(Budget::of(&query));
        Reply::page(budget, |reply| {
            paging::add_notes(reply, &answer.notes);
            // These must be said whatever else fits, so room is kept for them.
            let reserved = Row::note(
                "at least 100,000 more rows; long cells are cut, so for all of one, select it alone or take substr",
            )
            .cost;
            reply.force(&fitted(&names, usize::MAX, reply.room().share(2)).0);
            let (mut shown, mut is_cut) = (0, false);
            for cells in &answer.rows {
                let room = reply.room().minus(reserved);
                let (row, has_cut) = fitted(cells, longest, if shown == 0 { room } else { Budget::UNLIMITED });
                if shown > 0 && !room.holds(row.cost) {
                    break;
                }
                reply.force(&row);
                shown += 1;
                is_cut |= has_cut;
            }
            let later = (answer.rows.len() - shown) as u64 + answer.later;
            let at_least = if answer.is_uncounted { "at least " } else { "" };
            let more = (later > 0).then(|| format!("{at_least}{}", text::plural(later, "more row")));
            let cut =
                is_cut.then(|| "long cells are cut, so for all of one, select it alone or take substr".to_owned());
            let remarks: Vec<String> = more.into_iter().chain(cut).collect();
            if !remarks.is_empty() {
                reply.force(&Row::note(&remarks.join("; ")));
            }
            let next = Self { query: query.clone(), cursor: cursor::write([start + shown as u64]), ..self.clone() };
            Ok((later > 0 && can_page).then(|| Next::new(Self::NAME, &next)))
        })
    }
}

/// A row whose cells are no longer than `longest`, and shorter if it takes that to fit. Also whether any was cut.
fn fitted(cells: &[Option<String>], longest: usize, room: Budget) -> (Row, bool) {
    let widest = cells.iter().flatten().map(String::len).max().unwrap_or(0);
    let mut longest = longest.min(widest).min(room.max_bytes());
    loop {
        let cut = cells.iter().map(|cell| cell.as_ref().map(|cell| text::shorten(cell, longest).into_owned()));
        let row = Row::new(Content::Cells { cells: cut.collect() });
        // A number is never cut, so a very wide row ends early.
        if room.holds(row.cost) || (longest <= 32 && cells.len() == 1) {
            return (row, longest < widest);
        } else if longest <= 32 {
            let fewer = [&cells[..cells.len() / 2], &[Some("…".to_owned())]].concat();
            return (if cells.len() > 2 { fitted(&fewer, longest, room).0 } else { row }, true);
        }
        longest = (longest * 4 / 5).max(32);
    }
}

impl Catalog for Call<'_> {
    fn inputs(&self, path: &str) -> Result<(Vec<Input>, Option<String>)> {
        let mut scope = self.scope(Some(path), |_| true)?;
        // A mail's rows are its messages, so its attachments count only where it is not asked for itself.
        let asked: FxHashSet<String> = scope.targets.iter().map(|target| target.file.path.clone()).collect();
        scope.targets.retain(|target| !target.file.containers().any(|(outer, _)| asked.contains(&outer.path)));
        let is_alone = scope.targets.len() == 1;
        let open = |(index, target): (usize, &Target)| {
            let document = self.open(target)?;
            account::note_use(&self.storage.store, &target.file.path);
            // A file that holds many conversations is a folder of them.
            let parts =
                document.structure.parts.iter().map(|part| Target { part: Some(part.name.clone()), ..target.clone() });
            let parts: Vec<Target> = parts.collect();
            let kept = (index < KEPT_OPEN).then(|| Arc::new(document));
            let targets = if parts.is_empty() { vec![target.clone()] } else { parts };
            Ok(targets.into_iter().map(|target| input(target, kept.clone(), self)).collect::<Vec<_>>())
        };
        let opened: Vec<Result<Vec<Input>>> = scope.targets.par_iter().enumerate().map(open).collect();
        let (mut inputs, mut skipped) = (Vec::new(), scope.skipped.clone());
        for (target, opened) in scope.targets.iter().zip(opened) {
            match opened {
                Ok(own) => inputs.extend(own),
                Err(error) if is_alone || error.is_out_of_time() => return Err(error),
                Err(error) => skipped.push(Skipped::after(&target.file.path, &error)),
            }
        }
        if scope.cut_short {
            return Err(Error::limit(format!("the time limit ended the listing of {path}"), "Give a narrower path."));
        } else if inputs.is_empty() {
            let why = Skipped::note(&skipped).map(|note| format!("; {note}")).unwrap_or_default();
            return Err(Error::not_found(
                format!("there are no documents at {}{why}", text::quoted(path)),
                "Use glob or browse to find them.",
            ));
        }
        Ok((inputs, Skipped::note(&skipped)))
    }
}

fn input(target: Target, kept: Option<Arc<Document>>, call: &Call) -> Input {
    let (reader, deadline) = (call.reader.clone(), call.deadline.clone());
    let (path, ranges) = (target.path(), target.asked().to_vec());
    let open = move || {
        let reopen = || Ok(Arc::new(reader.open(&target.file, &deadline)?.ok_or_else(|| is_binary(&target))?));
        let document = kept.clone().map_or_else(reopen, Ok::<_, Error>)?;
        let part = if document.structure.parts.is_empty() { None } else { target.find_part(&document)? };
        Ok(part.map_or_else(|| Arc::clone(&document), |part| Arc::new(document.part(part))))
    };
    Input { path, ranges, open: Box::new(open) }
}

/// For the map of a document that is a table, a query that works.
pub fn example(target: &Target, document: &Document, call: &Call) -> Option<String> {
    let mut input = input(target.clone(), None, call);
    match document.kind {
        Kind::Csv | Kind::Json if target.ranges.is_empty() => {}
        Kind::Log if target.ranges.is_empty() => {
            let layout = Layout::of(document).or_log("reading a log's layout")?;
            // A keyed log has its own names for a request's path and status.
            let query = if layout.has_requests && !layout.is_keyed {
                failed_requests(&input.path, layout.has_ids_in_paths)
            } else {
                errors_by_minute(&input.path, "", layout.has_dates())
            };
            let is_offered = (layout.has_requests || layout.has_levels)
                && lazyctx_logs::is_service_log(document, &layout, 0).or_log("classifying a log")?;
            return is_offered.then(|| offer(&query));
        }
        Kind::Workbook => {
            let tables = document.tables().or_log("reading a workbook's tables")?;
            let asked = tables.iter().filter_map(|table| Lines::around(&table.lines.clip(target.asked())));
            let largest = asked.max_by_key(|lines| lines.count())?;
            if tables.len() > 1 {
                (input.path, input.ranges) = (format!("{}:{largest}", input.path), vec![largest]);
            }
        }
        _ => return None,
    }
    let query = lazyctx_sql::example(input, &call.deadline).map_err(|error| error.kind).or_log("writing a query")??;
    Some(offer(&query))
}

pub fn offer(query: &str) -> String {
    format!("sql takes it as a table: {query}")
}

/// What is asked next of a log's digest. `first` are any columns before the minute, each with its comma.
pub fn errors_by_minute(path: &str, first: &str, has_dates: bool) -> String {
    let length = if has_dates { "2026-03-09 14:05" } else { "14:05" }.len();
    let path = path.replace('\'', "''");
    format!(
        "SELECT {first}substr(time,1,{length}) AS minute, count(*) FROM '{path}' WHERE level IN ('error','fatal') GROUP BY {first}minute"
    )
}

fn failed_requests(path: &str, has_ids: bool) -> String {
    let endpoint = if has_ids { r"regexp_replace(path,'[^/]*\d{3}[^/]*|\b\d+\b','*','g') AS endpoint" } else { "path" };
    format!(
        "SELECT {endpoint}, count(*), sum(status>=500) AS failed FROM '{}' GROUP BY 1 ORDER BY 3 DESC",
        path.replace('\'', "''")
    )
}
