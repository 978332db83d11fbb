//! jq filters. A filter can loop or fill memory, so it runs in a child process that has limits,
//! an empty environment, and nothing but the masked text on its stdin.

use std::io::{self, BufRead, Read, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use jaq_core::load::{Arena, File, Loader};
use jaq_core::{Compiler, Ctx, Vars, data};
use jaq_json::Val;

use crate::base::deadline::Deadline;
use crate::base::error::{Error, Result};
use crate::base::{json, process, text};

/// The hidden subcommand that runs [`child`].
pub const COMMAND: &str = "__jq";
/// What models know from jq, and jaq lacks.
const MORE_DEFINITIONS: &str = "def IN(s): any(s == .; .); def IN(source; s): any(source == s; .); ";
const LONGEST_FILTER: usize = 10_000;
const LARGEST_OUTPUT: u64 = 8_000_000;
const MOST_MEMORY: u64 = 2 << 30;

pub struct Filtered {
    /// One JSON value a line.
    pub values: String,
    pub notes: Vec<String>,
}

/// What the child says on stderr when it ends, as one line of JSON: its notes, or its error.
type Report = Result<Vec<String>>;

pub fn run(filter: &str, mut input: impl BufRead + Send, deadline: &Deadline) -> Result<Filtered> {
    if filter.len() > LONGEST_FILTER || filter.contains('\0') {
        return Err(Error::limit(
            format!("the jq filter is over {LONGEST_FILTER} bytes or holds a NUL"),
            "Use a shorter one.",
        ));
    }
    let failed = |error: io::Error| Error::unavailable(format!("jq could not be run: {error}"), "Retry, or use grep.");
    let mut command = Command::new(process::own_program().map_err(failed)?);
    command
        .args([COMMAND, "--", filter])
        .env_clear()
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().map_err(failed)?;
    let stdin = child.stdin.take();
    let stdout = child.stdout.take();
    let stderr = child.stderr.take();
    let collect = |pipe: Option<Box<dyn Read + Send>>| {
        let mut bytes = Vec::new();
        let _ = pipe.map(|pipe| pipe.take(LARGEST_OUTPUT).read_to_end(&mut bytes));
        String::from_utf8_lossy(&bytes).into_owned()
    };
    let (status, values, said) = std::thread::scope(|scope| {
        scope.spawn(move || stdin.map(|mut stdin| io::copy(&mut input, &mut stdin)));
        let values = scope.spawn(|| collect(stdout.map(|pipe| Box::new(pipe) as _)));
        let said = scope.spawn(|| collect(stderr.map(|pipe| Box::new(pipe) as _)));
        let status = loop {
            match child.try_wait() {
                Ok(None) if !deadline.has_passed() => std::thread::sleep(Duration::from_millis(1)),
                ended => break ended.ok().flatten(),
            }
        };
        let _ = child.kill().and_then(|()| child.wait());
        (status, values.join().unwrap_or_default(), said.join().unwrap_or_default())
    });
    // A filter's `debug` may have written to stderr before the report.
    let report: Option<Report> = said.lines().last().and_then(|line| serde_json::from_str(line).ok());
    match (status, report) {
        _ if values.len() as u64 >= LARGEST_OUTPUT => {
            Err(Error::limit("the filter gives over 8 MB", "Select fewer values, or count them."))
        }
        (None, _) => Err(Error::limit("the filter ran past the time limit", "Use a simpler one, or a range of lines.")),
        (_, Some(report)) => Ok(Filtered { values, notes: report? }),
        (_, None) => Err(Error::limit(
            "the filter ran out of memory (2 GiB) or recursed too deeply",
            "Use a simpler one, a range of lines, or grep.",
        )),
    }
}

/// Filters stdin to stdout, and reports on stderr.
pub fn child(code: &str) {
    let _ = writeln!(io::stderr(), "\n{}", serde_json::json!(apply_to_stdin(code)));
}

fn apply_to_stdin(code: &str) -> Report {
    #[cfg(unix)]
    for (resource, limit) in [
        (rustix::process::Resource::Data, MOST_MEMORY),
        (rustix::process::Resource::Cpu, 600),
        (rustix::process::Resource::Core, 0),
    ] {
        let _ = rustix::process::setrlimit(
            resource,
            rustix::process::Rlimit { current: Some(limit), maximum: Some(limit) },
        );
    }
    let code = &format!("{MORE_DEFINITIONS}{code}");
    let wrong = |cause: String| {
        Error::invalid(format!("the jq filter {cause}"), "Browse the path to see its shape and a filter that works.")
    };
    let arena = Arena::default();
    let definitions = jaq_core::defs().chain(jaq_std::defs()).chain(jaq_json::defs());
    let modules = Loader::new(definitions)
        .load(&arena, File { code: code.as_str(), path: () })
        .map_err(|_| wrong("is not valid jq".into()))?;
    jaq_core::load::import(&modules, |_| Err(String::new()))
        .map_err(|_| wrong("imports a file, and no file can be read".into()))?;
    let functions = jaq_core::funs().chain(jaq_std::funs()).chain(jaq_json::funs());
    let filter = Compiler::default().with_funs(functions).compile(modules).map_err(|errors| {
        let names: Vec<&str> = errors.iter().flat_map(|(_, undefined)| undefined).map(|(name, _)| *name).collect();
        wrong(format!("uses {}, which is not defined", text::some_of(&names, 3)))
    })?;

    let mut text = String::new();
    io::stdin().read_to_string(&mut text).map_err(|error| Error::reading("the document", &error))?;
    let (records, skipped) = read_values(&text);
    drop(text);
    let mut notes = Vec::new();
    if records.is_empty() {
        return Err(Error::invalid(
            "there is no JSON here",
            "Use jq on JSON or JSON Lines, or give a range of lines that holds a whole value.",
        ));
    } else if skipped > 0 {
        notes.push(format!("left out {} that are not JSON", text::plural(skipped, "line")));
    }
    let apply = |inputs: &[Val]| {
        let mut output = String::new();
        for result in inputs.iter().flat_map(|input| {
            filter.id.run((Ctx::<data::JustLut<Val>>::new(&filter.lut, Vars::new([])), input.clone()))
        }) {
            let value = result.map_err(|stop| {
                stop.get_err().map_or("halted".into(), |error| text::shorten(&error.to_string(), 200).into_owned())
            })?;
            output.extend([value.to_string().as_str(), "\n"]);
            if output.len() as u64 >= LARGEST_OUTPUT {
                break;
            }
        }
        Ok::<String, String>(output)
    };
    // Counting and grouping need all records at once, while `select(.a)` expects them one by one.
    let output = if records.len() == 1 {
        apply(&records)
    } else {
        match apply(&[records.iter().cloned().collect()]) {
            Ok(output) => {
                notes.push("the records were read as one array".into());
                Ok(output)
            }
            Err(error) => {
                notes.push("the filter was run on each record".into());
                apply(&records).map_err(|_| error)
            }
        }
    };
    let output = output.map_err(|error| wrong(format!("failed: {error}")))?;
    io::stdout().write_all(output.as_bytes()).map_err(|error| Error::reading("the output", &error))?;
    Ok(notes)
}

/// The whole text as JSON, or its lines that are, or else the longest value in the prose or fence.
/// Also how many lines of JSON Lines were not JSON.
fn read_values(text: &str) -> (Vec<Val>, usize) {
    let parse = |text: &str| jaq_json::read::parse_single(json::repair_surrogates(text).as_bytes()).ok();
    if let Ok(values) = jaq_json::read::parse_many(json::repair_surrogates(text).as_bytes()).collect() {
        return (values, 0);
    }
    let lines = || text.lines().filter(|line| !line.trim().is_empty());
    let records: Vec<Val> = lines().filter(|line| line.starts_with('{')).filter_map(parse).collect();
    if records.len() > 1 && records.len() * 2 >= lines().count() {
        let skipped = lines().count() - records.len();
        return (records, skipped);
    }
    let mut longest = "";
    let mut from = 0;
    for _ in 0..200 {
        let Some(start) = text::rest(text, from).find(['{', '[']).map(|at| from + at) else { break };
        let mut values =
            serde_json::Deserializer::from_str(text::rest(text, start)).into_iter::<serde::de::IgnoredAny>();
        // A value that is cut short must not be mistaken for one of its pieces.
        from = match values.next() {
            Some(Ok(_)) => start + values.byte_offset(),
            Some(Err(error)) if error.is_eof() => return (Vec::new(), 0),
            _ => start + 1,
        };
        longest = std::cmp::max_by_key(longest, text::slice(text, start, from), |value| value.len());
    }
    (parse(longest).into_iter().collect(), 0)
}
