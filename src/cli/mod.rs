//! The command line. Each tool is a subcommand, built from the same schema that MCP clients get.

mod check;
mod compact;
mod demo;
mod gateway;
mod hook;
mod index;
mod model;
mod options;
mod patterns;
mod record;
mod removal;
mod serve;
mod setup;
mod stats;
mod status;
mod tool;

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use clap::{ArgMatches, Args, Command, FromArgMatches};
use clap_complete::Shell;

use crate::error::{Error, Result};
use crate::jq;
use crate::tools::TOOLS;
use options::Options;

/// Runs the `lazyctx` command with these arguments, the first being the program's name.
///
/// The exit code follows grep's: 0 for success, 1 for no matches, 2 for an error.
pub fn run(arguments: impl IntoIterator<Item = impl Into<OsString>>) -> ExitCode {
    let arguments: Vec<OsString> = arguments.into_iter().map(Into::into).collect();
    let matches = match command().try_get_matches_from(&arguments) {
        Ok(matches) => matches,
        Err(error) => {
            let _ = error.print();
            // To a client, a hook that exits with 2 has blocked the action.
            return ExitCode::from(if error.use_stderr() && arguments.get(1).is_none_or(|name| name != "hook") {
                2
            } else {
                0
            });
        }
    };
    start_logging();
    match dispatch(&matches) {
        Ok(code) => code,
        Err(error) => {
            let _ = writeln!(io::stderr(), "{error}");
            ExitCode::from(2)
        }
    }
}

fn command() -> Command {
    let own = [
        setup::Setup::augment_args(Command::new("setup"))
            .about("Register lazyctx in a client, or list the clients that are found"),
        serve::Serve::augment_args(Command::new("serve")).about("Run the MCP server, on stdio or over HTTP"),
        Command::new("demo").about("Answer a few questions from built-in samples, as a real MCP client"),
        Command::new("index").about("Bring the index up to date, then exit"),
        patterns::Patterns::augment_args(Command::new("patterns")).about("Group a log's lines by pattern"),
        record::Run::augment_args(Command::new("run")).about("Run a command, and record its output under terminals/"),
        record::Shell::augment_args(Command::new("shell"))
            .about("Start an interactive shell, and record it under terminals/"),
        gateway::Call::augment_args(Command::new("call")).about("Call a tool of one of the --servers"),
        gateway::Login::augment_args(Command::new("login")).about("Sign in to one of the --servers"),
        gateway::Wrap::augment_args(Command::new("wrap"))
            .about("Stand in for one MCP server, and turn its long results into files"),
        compact::Compact::augment_args(Command::new("compact"))
            .about("Shrink a conversation, so that restore can give it back"),
        compact::Input::augment_args(Command::new("restore")).about("Give back a conversation that was compacted"),
        hook::Hook::augment_args(Command::new("hook")).about("Answer one of a client's hooks, given on stdin"),
        <model::Model as clap::Subcommand>::augment_subcommands(Command::new("model"))
            .subcommand_required(true)
            .about("Install or remove the model that finds tools and skills by meaning"),
        status::Status::augment_args(Command::new("status"))
            .about("Show the config, what is read and skipped, and any problems"),
        stats::Stats::augment_args(Command::new("stats"))
            .about("Show tokens returned against tokens kept out of context"),
        removal::Forget::augment_args(Command::new("forget")).about("Remove stored material or a chat, for good"),
        removal::Gc::augment_args(Command::new("gc")).about("Evict old results and terminals, and tidy the cache"),
        Command::new("completions")
            .about("Print a shell's completions for lazyctx")
            .arg(clap::Arg::new("shell").value_name("SHELL").required(true).value_parser(clap::value_parser!(Shell))),
        Command::new(jq::COMMAND).hide(true).arg(clap::Arg::new("filter").required(true)),
    ];
    Options::augment_args(Command::new("lazyctx"))
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands(own)
        .subcommands(TOOLS.iter().map(tool::command))
        .mut_subcommand("skill-index", |command| {
            command.arg(
                clap::Arg::new("check")
                    .long("check")
                    .action(clap::ArgAction::SetTrue)
                    .help("Check every skill against the Agent Skills specification"),
            )
        })
}

fn dispatch(matches: &ArgMatches) -> Result<ExitCode> {
    let (name, matches) =
        matches.subcommand().ok_or_else(|| Error::invalid("no command was given. See lazyctx --help."))?;
    let mut options: Options = parse(matches)?;
    // What a person reads in a terminal enters no model's context.
    options.no_stats |= io::stdout().is_terminal() && !matches!(name, "serve" | "setup" | "status" | "stats");
    let has_found = match name {
        "run" => return parse::<record::Run>(matches)?.run(&options.workspace(true)),
        "shell" => return parse::<record::Shell>(matches)?.run(&options.workspace(true)),
        "call" => return parse::<gateway::Call>(matches)?.run(&options.workspace(true)?),
        "wrap" => return parse::<gateway::Wrap>(matches)?.run(options.workspace(false)?),
        "login" => parse::<gateway::Login>(matches)?.run(&options.workspace(true)?).map(|()| true),
        "serve" => parse::<serve::Serve>(matches)?.run(options).map(|()| true),
        "setup" => parse::<setup::Setup>(matches)?.run(options).map(|()| true),
        "status" => parse::<status::Status>(matches)?.run(options).map(|()| true),
        "stats" => parse::<stats::Stats>(matches)?.run(&options.workspace(true)?).map(|()| true),
        "forget" => {
            parse::<removal::Forget>(matches)?.run(&Options { chats: true, ..options }.workspace(true)?).map(|()| true)
        }
        "gc" => parse::<removal::Gc>(matches)?.run(&options.workspace(true)?).map(|()| true),
        "completions" => matches.get_one("shell").copied().map_or(Ok(()), complete).map(|()| true),
        jq::COMMAND => jq::child(matches.get_one::<String>("filter").map_or(".", String::as_str)).map(|()| true),
        "skill-index" if matches.get_flag("check") => check::run(&options.workspace(true)?),
        "compact" => parse::<compact::Compact>(matches)?.run(&options.workspace(true)?).map(|()| true),
        "restore" => parse::<compact::Input>(matches)?.restore(&options.workspace(true)?).map(|()| true),
        "hook" => return Ok(parse::<hook::Hook>(matches)?.run(options)),
        "model" => parse::<model::Model>(matches)?.run().map(|()| true),
        "demo" => demo::run().map(|()| true),
        "index" => index::run(&options.workspace(true)?).map(|()| true),
        "patterns" => parse::<patterns::Patterns>(matches)?.run(&options.workspace(true)?),
        _ => tool::run(name, matches, &options.workspace(true)?),
    };
    Ok(ExitCode::from(u8::from(!has_found?)))
}

fn complete(shell: Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command(), "lazyctx", &mut script);
    print(String::from_utf8_lossy(&script).trim_end())
}

fn parse<T: FromArgMatches>(matches: &ArgMatches) -> Result<T> {
    T::from_arg_matches(matches).map_err(|error| Error::invalid(error.to_string()))
}

/// Prints a line. A reader that has seen enough, such as `head`, is no error.
fn print(text: &str) -> Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::unavailable(format!("the output cannot be written: {error}. Check where it goes.")))
        }
        _ => Ok(()),
    }
}

/// Logs go to stderr, at the level in `LAZYCTX_LOG`. Only our own are shown, because the
/// libraries' logs quote whole messages, secrets and all.
fn start_logging() {
    use tracing_subscriber::prelude::*;
    let level = std::env::var("LAZYCTX_LOG").ok().and_then(|level| level.parse().ok()).unwrap_or(tracing::Level::WARN);
    let ours = tracing_subscriber::filter::Targets::new().with_target("lazyctx", level);
    let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr).log_internal_errors(false);
    let _ = tracing_subscriber::registry().with(lines).with(ours).try_init();
}
