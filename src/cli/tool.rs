//! A tool as a subcommand.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Command};
use lazyctx_reply::{Deadline, Error, Picture, Result, Row, row};
use lazyctx_tools::tools::{Arguments, Tool};
use lazyctx_tools::workspace::Mode;
use serde_json::Value;

use super::check;
use super::context::Context;

const SHORT_FLAGS: [(&str, char); 4] = [("ignore_case", 'i'), ("literal", 'F'), ("context", 'C'), ("count", 'c')];

/// Every argument is a flag, and the main ones may also be given by position.
pub fn command(tool: &Tool) -> Command {
    let schema = Value::Object((tool.schema)());
    let mut command = Command::new(tool.name.replace('_', "-")).about(tool.description);
    for name in tool.positional {
        let help = schema["properties"][name]["description"].as_str().unwrap_or_else(|| help(name)).to_owned();
        let argument = Arg::new(by_position(name)).value_name(name.to_uppercase()).help(help).conflicts_with(*name);
        command = command.arg(
            argument.allow_negative_numbers(true).allow_hyphen_values(matches!(*name, "query" | "pattern" | "content")),
        );
    }
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let flag = Arg::new(name.clone()).long(name.replace('_', "-")).hide(tool.positional.contains(&name.as_str()));
        let flag = flag.help(field["description"].as_str().unwrap_or_else(|| help(name)).to_owned());
        let flag = if name.contains('_') { flag.alias(name.clone()) } else { flag };
        let flag = flag.short(SHORT_FLAGS.iter().find(|(long, _)| long == name).map(|(_, short)| *short));
        command = command.arg(match field["type"].as_str() {
            Some("boolean") => flag.action(ArgAction::SetTrue),
            Some("array") => flag.value_name(name.to_uppercase()).allow_hyphen_values(true).action(ArgAction::Append),
            _ => flag.value_name(name.to_uppercase()).allow_hyphen_values(true),
        });
    }
    if tool.name == "search" {
        command =
            command.arg(Arg::new("explain").long("explain").action(ArgAction::SetTrue).help("Say why each hit ranked"));
    }
    let args =
        Arg::new("args").long("args").value_name("JSON").help("The arguments as JSON, as a next: line gives them");
    let json = Arg::new("json").long("json").action(ArgAction::SetTrue);
    command.arg(args).arg(json.help("Print each row of the reply as a JSON object"))
}

fn by_position(name: &str) -> String {
    format!("{name}-by-position")
}

/// Help for the arguments that a model needs no words for.
fn help(name: &str) -> &'static str {
    match name {
        "path" => "A path in the tree, or any file; it may end in :45-90 or #NAME",
        "query" => "A question, or plain words; for sql, a SELECT",
        "content" => "The text; with - or nothing, it is read from stdin",
        "literal" => "Take the pattern as plain text",
        "ignore_case" => "Match whatever the case",
        "append" => "Add to the note, on a new line",
        "max_tokens" => "Reply budget, 100-20000. Default 1500.",
        "context" => "Lines around each match",
        "raw" => "Take files' own lines, not their views",
        "also" => "The words that the answer would use, or a further fact; it may be repeated",
        "since" | "until" => "Date, time or age (2h). Inclusive.",
        "cursor" => "A position from a next: line",
        _ => "",
    }
}

/// False for no matches.
pub fn run(tool: &Tool, matches: &ArgMatches, context: &Context) -> Result<bool> {
    let is_json = matches.get_flag("json");
    match answer(tool, matches, context) {
        Ok((rows, has_found)) => {
            super::print(&if is_json { row::as_json(&rows) } else { row::as_text(&rows) })?;
            Ok(has_found)
        }
        Err(error) => {
            if is_json {
                super::print(&error.to_json())?;
            }
            Err(error)
        }
    }
}

fn answer(tool: &Tool, matches: &ArgMatches, context: &Context) -> Result<(Vec<Row>, bool)> {
    let mut workspace = context.workspace(Mode::CommandLine)?;
    workspace.explains = matches!(matches.try_get_one("explain"), Ok(Some(true)));
    if matches!(matches.try_get_one("check"), Ok(Some(true))) {
        return Ok(check::report(&workspace));
    }
    let reply = tool.call(&workspace, arguments(tool, matches)?, &Deadline::default())?;
    let mut rows: Vec<Row> = reply.rows().cloned().collect();
    if let Some(picture) = &reply.picture {
        let path = write_picture(picture).map_err(|error| {
            Error::unavailable(format!("the picture cannot be written: {error}"), "Set TMPDIR to a folder with room.")
        })?;
        rows.insert(1, Row::entry(&path.to_string_lossy(), &[]));
    }
    Ok((rows, reply.found()))
}

/// To a temporary file that only the user can read.
fn write_picture(picture: &Picture) -> io::Result<PathBuf> {
    let mut file = tempfile::Builder::new().prefix("lazyctx-").suffix(&format!(".{}", picture.format)).tempfile()?;
    file.write_all(&picture.bytes)?;
    Ok(file.keep()?.1)
}

fn arguments(tool: &Tool, matches: &ArgMatches) -> Result<Arguments> {
    let mut arguments: Arguments = match matches.get_one::<String>("args") {
        Some(json) => serde_json::from_str(json).map_err(|error| {
            let fix = "Copy it from a next: line, in single quotes.";
            Error::invalid(format!("--args is not a JSON object: {error}"), fix)
        })?,
        None => Arguments::new(),
    };
    for (name, field) in (tool.schema)()["properties"].as_object().into_iter().flatten() {
        let value = if field["type"] == "boolean" {
            matches.get_flag(name).then_some(Value::Bool(true))
        } else if field["type"] == "array" {
            matches.get_many::<String>(name).map(|texts| texts.map(String::as_str).collect())
        } else {
            let positional = matches.try_get_one::<String>(&by_position(name)).ok().flatten();
            matches.get_one::<String>(name).or(positional).map(|text| text.as_str().into())
        };
        arguments.extend(value.map(|value| (name.clone(), value)));
    }
    let wants_stdin = arguments.get("content").map_or(!io::stdin().is_terminal(), |content| content == "-");
    if tool.writes && wants_stdin {
        arguments.insert("content".into(), super::read_stdin()?.into());
    }
    Ok(arguments)
}
