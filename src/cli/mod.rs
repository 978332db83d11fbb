//! The command line. Each tool is a subcommand, built from the same schema that MCP clients get.

mod check;

mod compact;
mod context;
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
use std::io::{self, IsTerminal, Read, Write};
use std::process::ExitCode;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgMatches, Args, FromArgMatches, Subcommand};
use clap_complete::Shell;
use indicatif::{ProgressBar, ProgressStyle};
use lazyctx_clients::{CLIENTS, ClientSpec};
use lazyctx_formats::{extract, picture};
use lazyctx_index::grep::matches;
use lazyctx_process::{Signals, tasks};
use lazyctx_reply::{Error, Result};
use lazyctx_tools::jq;
use lazyctx_tools::tools::{MAX_SAVE_BYTES, Tool};
use lazyctx_tools::workspace::Mode;

use self::context::Context;
use self::options::Options;

/// The subcommands that are not tools.
#[derive(Debug, Subcommand)]
enum Command {
    /// Register lazyctx in a client, or list the clients that are found
    Setup(setup::Setup),
    /// Run the MCP server, on stdio or over HTTP
    Serve(serve::Serve),
    /// Answer a few questions from built-in samples, as a real MCP client
    Demo,
    /// Bring the index up to date, then exit
    Index,
    /// Group a log's lines by pattern
    Patterns(patterns::Patterns),
    /// Run a command, and record its output under terminals/
    Run(record::Run),
    /// Start an interactive shell, and record it under terminals/
    Shell(record::Shell),
    /// Call a tool of one of the --servers
    Call(gateway::Call),
    /// Sign in to one of the --servers
    Login(gateway::Login),
    /// Stand in for one MCP server, and turn its long results into files
    Wrap(gateway::Wrap),
    /// Shrink a conversation, so that restore can give it back
    Compact(compact::Compact),
    /// Give back a conversation that was compacted
    Restore(compact::Input),
    /// Answer one of a client's hooks, given on stdin
    Hook(hook::Hook),
    /// Install or remove the model that finds tools and skills by meaning
    #[command(subcommand, arg_required_else_help = false)]
    Model(model::Model),
    /// Show the config, what is read and skipped, and any problems
    Status(status::Status),
    /// Show tokens returned against tokens kept out of context
    Stats(stats::Stats),
    /// Remove stored material or a chat, for good
    Forget(removal::Forget),
    /// Evict old results and terminals, and tidy the cache
    Gc(removal::Gc),
    /// Print a shell's completions for lazyctx
    Completions { shell: Shell },
    #[command(name = jq::COMMAND, hide = true)]
    Jq { filter: String },
    #[command(name = extract::COMMAND, hide = true)]
    Extract { format: String },
    #[command(name = picture::COMMAND, hide = true)]
    Picture { page: usize },
    #[command(name = matches::COMMAND, hide = true)]
    MatchLines,
}

/// Runs the `lazyctx` command with these arguments, the first being the program's name. It installs no signal handler.
///
/// The exit code follows grep's: 0 for success, 1 for no matches, 2 for an error.
pub fn run(arguments: impl IntoIterator<Item = impl Into<OsString>>) -> ExitCode {
    run_with(arguments.into_iter().map(Into::into).collect(), Signals::Host)
}

/// The whole of the `lazyctx` binary. Unlike [`run`], it takes the process for its own: a signal that ends it first
/// ends the programs that it started, or is passed on to the command that it records.
pub fn main() -> ExitCode {
    tasks::with_full_stack(|| run_with(std::env::args_os().collect(), Signals::Ours))
}

fn run_with(arguments: Vec<OsString>, signals: Signals) -> ExitCode {
    // Describing every other command would take a fifth of a server's launch.
    let serving = arguments.get(1).filter(|name| *name == "serve").and_then(|_| {
        let serve = serve::Serve::augment_args(clap::Command::new("serve"));
        Options::augment_args(clap::Command::new("lazyctx")).subcommand(serve).try_get_matches_from(&arguments).ok()
    });
    let matches = match serving.map_or_else(|| command().try_get_matches_from(&arguments), Ok) {
        Ok(matches) => matches,
        Err(error) => {
            // If the usage cannot be printed, neither can that failure.
            let _ = error.print();
            // To a client, a hook that exits with 2 has blocked the action.
            let is_hook = arguments.get(1).is_some_and(|name| name == "hook");
            return ExitCode::from(if error.use_stderr() && !is_hook { 2 } else { 0 });
        }
    };
    start_logging();
    dispatch(&matches, signals).unwrap_or_else(|error| {
        print_stderr(&error.to_string());
        ExitCode::from(2)
    })
}

fn command() -> clap::Command {
    let check = clap::Arg::new("check")
        .long("check")
        .action(clap::ArgAction::SetTrue)
        .help("Check every skill against the Agent Skills specification");
    Command::augment_subcommands(Options::augment_args(clap::Command::new("lazyctx")))
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands(Tool::all().map(tool::command))
        .mut_subcommand("skill-index", |command| command.arg(check))
}

fn dispatch(matches: &ArgMatches, signals: Signals) -> Result<ExitCode> {
    let (name, own) =
        matches.subcommand().ok_or_else(|| Error::invalid("no command was given", "See lazyctx --help."))?;
    let mut context = Context::new(parse(own)?, signals);
    // What a person reads in a terminal enters no model's context.
    let is_for_a_person = io::stdout().is_terminal();
    // These run with options from a client's settings, whose paths may have gone since.
    if !["serve", "wrap", "hook", "run", "shell", "status", "setup"].contains(&name) {
        context.check_typed_paths()?;
    }
    if let Some(tool) = Tool::named(&name.replace('-', "_")) {
        context.options.no_stats |= is_for_a_person;
        return tool::run(tool, own, &context).map(exit_code);
    }
    let command: Command = parse(matches)?;
    if !matches!(command, Command::Serve(_) | Command::Setup(_) | Command::Status(_) | Command::Stats(_)) {
        context.options.no_stats |= is_for_a_person;
    }
    match command {
        Command::Run(run) => return run.run(&context),
        Command::Shell(shell) => return shell.run(&context),
        Command::Call(call) => return call.run(&context.workspace(Mode::CommandLine)?),
        Command::Wrap(wrap) => return wrap.run(context.workspace_without_servers(Mode::Server)?),
        Command::Patterns(patterns) => return patterns.run(&context.workspace(Mode::CommandLine)?).map(exit_code),
        Command::Hook(hook) => hook.run(context),
        Command::Login(login) => login.run(&context.workspace(Mode::CommandLine)?.gateway)?,
        Command::Serve(serve) => serve.run(context)?,
        Command::Setup(setup) => setup.run(&context)?,
        Command::Status(status) => status.run(context)?,
        Command::Stats(stats) => stats.run(&context.storage()?.stats)?,
        Command::Forget(forget) => forget.run(context)?,
        Command::Gc(gc) => gc.run(&context.workspace_without_servers(Mode::CommandLine)?)?,
        Command::Compact(compact) => compact.run(&context)?,
        Command::Restore(input) => input.restore(&context.storage()?.store)?,
        Command::Model(model) => model.run()?,
        Command::Demo => demo::run()?,
        Command::Index => index::run(&context.workspace(Mode::CommandLine)?)?,
        Command::Completions { shell } => complete(shell)?,
        Command::Jq { filter } => jq::child(&filter),
        Command::Extract { format } => extract::child(&format),
        Command::Picture { page } => picture::child(page),
        Command::MatchLines => matches::child(),
    }
    Ok(ExitCode::SUCCESS)
}

fn exit_code(has_found: bool) -> ExitCode {
    ExitCode::from(u8::from(!has_found))
}

fn complete(shell: Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command(), "lazyctx", &mut script);
    print(String::from_utf8_lossy(&script).trim_end())
}

fn parse<T: FromArgMatches>(matches: &ArgMatches) -> Result<T> {
    T::from_arg_matches(matches).map_err(|error| Error::invalid(error.kind().to_string(), "See lazyctx --help."))
}

/// The options of a `lazyctx serve` command line, as a client has it.
fn options_of_server(words: &[String]) -> Option<Options> {
    let matches = command().try_get_matches_from(words).ok()?;
    let Command::Serve(serve) = parse(&matches).ok()? else { return None };
    let mut options: Options = parse(matches.subcommand()?.1).ok()?;
    options.root.extend(serve.folders);
    Some(options)
}

/// All of stdin, as text.
fn read_stdin() -> Result<String> {
    let mut bytes = Vec::new();
    io::stdin().take(MAX_SAVE_BYTES + 1).read_to_end(&mut bytes).map_err(|error| Error::reading("stdin", &error))?;
    String::from_utf8(bytes).map_err(|_| {
        let fix = "Convert it, or keep it in a file under a root, where any encoding is read.";
        Error::invalid("stdin is not UTF-8 text, and nothing was saved", fix)
    })
}

/// Prints a line. A reader that has seen enough, such as `head`, is no error.
fn print(text: &str) -> Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::unavailable(format!("the output cannot be written: {error}"), "Check where it goes."))
        }
        _ => Ok(()),
    }
}

/// Prints a line on stderr. If that fails there is nowhere left to report it, and `eprintln!` would panic.
fn print_stderr(text: &str) {
    let _ = writeln!(io::stderr(), "{text}");
}

/// It draws on stderr, and only if that is a terminal.
fn progress_bar(length: u64, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(length).with_style(style)
}

/// Parses a client's name.
fn client_parser() -> impl TypedValueParser<Value = &'static ClientSpec> {
    PossibleValuesParser::new(CLIENTS.iter().map(|client| client.key))
        .try_map(|name| CLIENTS.iter().copied().find(|client| client.key == name).ok_or("there is no such client"))
}

/// Logs go to stderr, at the level in `LAZYCTX_LOG`. Only our own are shown, because the
/// libraries' logs quote whole messages, secrets and all.
fn start_logging() {
    use tracing_subscriber::prelude::*;
    let level = std::env::var("LAZYCTX_LOG").ok().and_then(|level| level.parse().ok()).unwrap_or(tracing::Level::WARN);
    let ours = tracing_subscriber::filter::Targets::new().with_target("lazyctx", level);
    let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr).log_internal_errors(false);
    // A span is logged as it ends, with the time that it took.
    let lines = lines.with_span_events(tracing_subscriber::fmt::format::FmtSpan::CLOSE);
    // This fails only if a logger is installed already, which then stays.
    let _ = tracing_subscriber::registry().with(lines).with(ours).try_init();
}
