//! A tool as a subcommand.

use std::io::{self, IsTerminal, Read};

use clap::{Arg, ArgAction, ArgMatches, Command};
use serde_json::Value;

use crate::deadline::Deadline;
use crate::error::{Error, Result};
use crate::tools::{Arguments, LARGEST_SAVE, Tool};
use crate::workspace::Workspace;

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
        let flag = flag.short(
            [("ignore_case", 'i'), ("literal", 'F'), ("context", 'C'), ("count", 'c')]
                .iter()
                .find(|(long, _)| long == name)
                .map(|pair| pair.1),
        );
        command = command.arg(match field["type"].as_str() {
            Some("boolean") => flag.action(ArgAction::SetTrue),
            _ => flag.value_name(name.to_uppercase()).allow_hyphen_values(true),
        });
    }
    command
        .arg(Arg::new("args").long("args").value_name("JSON").help("The arguments as JSON, as a next: line gives them"))
}

fn by_position(name: &str) -> String {
    format!("{name}-by-position")
}

/// Help for the arguments that a model needs no words for.
fn help(name: &str) -> &'static str {
    match name {
        "path" => "A path in the tree, or any file; it may end in :45-90",
        "query" => "A question, or plain words",
        "content" => "The text; with - or nothing, it is read from stdin",
        "literal" => "Take the pattern as plain text",
        "ignore_case" => "Match whatever the case",
        "append" => "Add to the note, on a new line",
        "max_tokens" => "Reply budget, 100-20000. Default 1500.",
        "until" => "Date, time or age (2h). Inclusive.",
        "cursor" => "A position from a next: line",
        _ => "",
    }
}

/// False for no matches.
pub fn run(command: &str, matches: &ArgMatches, workspace: &Workspace) -> Result<bool> {
    let tool = Tool::named(&command.replace('-', "_"))
        .ok_or_else(|| Error::invalid("there is no such command. See lazyctx --help."))?;
    let mut arguments: Arguments = match matches.get_one::<String>("args") {
        Some(json) => serde_json::from_str(json).map_err(|error| {
            Error::invalid(format!(
                "--args is not a JSON object: {error}. Copy it from a next: line, in single quotes."
            ))
        })?,
        None => Arguments::new(),
    };
    for (name, field) in (tool.schema)()["properties"].as_object().into_iter().flatten() {
        let value = if field["type"] == "boolean" {
            matches.get_flag(name).then_some(Value::Bool(true))
        } else {
            let positional = matches.try_get_one::<String>(&by_position(name)).ok().flatten();
            matches.get_one::<String>(name).or(positional).map(|text| text.as_str().into())
        };
        arguments.extend(value.map(|value| (name.clone(), value)));
    }
    let wants_stdin = arguments.get("content").map_or(!io::stdin().is_terminal(), |content| content == "-");
    if tool.writes && wants_stdin {
        arguments.insert("content".into(), read_stdin()?.into());
    }
    let reply = tool.call(workspace, arguments, &Deadline::default())?;
    super::print(&reply.to_string())?;
    Ok(reply.found())
}

pub fn read_stdin() -> Result<String> {
    let mut bytes = Vec::new();
    io::stdin().take(LARGEST_SAVE + 1).read_to_end(&mut bytes).map_err(|error| Error::reading("stdin", &error))?;
    String::from_utf8(bytes).map_err(|_| Error::invalid("stdin is not UTF-8 text, and nothing was saved. Convert it, or keep it in a file under a root, where any encoding is read."))
}
