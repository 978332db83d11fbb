//! `lazyctx call`, `login` and `wrap`.

use std::path::Path;
use std::process::ExitCode;

use lazyctx_gateway::{Gateway, verbatim};
use lazyctx_process::children::Program;
use lazyctx_reply::{Deadline, Error, OrLog, Result, text};
use lazyctx_tools::forward::Forward;
use lazyctx_tools::workspace::Workspace;

#[derive(Debug, clap::Args)]
pub struct Call {
    #[arg(value_name = "SERVER/TOOL")]
    name: String,
    /// A JSON object; with -, it is read from stdin
    #[arg(default_value = "{}")]
    arguments: String,
    /// Call it once for each of these JSON objects, laid over the arguments
    #[arg(long, value_name = "JSON")]
    each: Vec<String>,
    /// Print the whole result as JSON, however long it is
    #[arg(long)]
    json: bool,
    /// Refuse a tool that is not read-only
    #[arg(long)]
    read_only: bool,
    /// Print only what this filter gives for a JSON result
    #[arg(long, value_name = "FILTER")]
    jq: Option<String>,
    /// A longer result is stored, and mapped in this many
    #[arg(long, value_name = "TOKENS")]
    max_tokens: Option<usize>,
}

#[derive(Debug, clap::Args)]
pub struct Login {
    server: String,
    /// Only print the page to open
    #[arg(long)]
    no_browser: bool,
}

#[derive(Debug, clap::Args)]
pub struct Wrap {
    /// The server's name in saved paths and in the config [default: from its command]
    #[arg(long)]
    name: Option<String>,
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<String>,
}

impl Call {
    pub fn run(self, workspace: &Workspace) -> Result<ExitCode> {
        let arguments = if self.arguments == "-" { super::read_stdin()? } else { self.arguments };
        let arguments = verbatim::parse(&arguments).and_then(serde_json::from_value).map_err(|error| {
            Error::invalid(format!("the arguments are not a JSON object: {error}"), "Put them in single quotes.")
        })?;
        let each = self.each.iter().map(|own| verbatim::parse(own).and_then(serde_json::from_value));
        let each = each.collect::<serde_json::Result<Vec<_>>>().map_err(|error| {
            Error::invalid(format!("--each is not a JSON object: {error}"), "Give --each once for each call.")
        })?;
        let each = Some(each).filter(|each| !each.is_empty());
        let request = Forward { name: self.name, arguments, each, jq: self.jq, max_tokens: self.max_tokens };
        let result = request.run(workspace, self.read_only, !self.json, &(), &Deadline::default())?;
        let blocks: Vec<String> = result["content"].as_array().into_iter().flatten().map(block_text).collect();
        super::print(&match result.get("structuredContent") {
            _ if self.json => verbatim::to_text(&result),
            Some(structured) if blocks.is_empty() => verbatim::to_text(structured),
            _ => blocks.join("\n"),
        })?;
        Ok(ExitCode::from(if result["isError"] == true { 2 } else { 0 }))
    }
}

fn block_text(block: &serde_json::Value) -> String {
    if let Some(text) = block["text"].as_str().or(block["resource"]["text"].as_str()) {
        text.to_owned()
    } else if let Some(uri) = block["uri"].as_str() {
        format!("[link: {uri}]")
    } else {
        format!("[{}; --json gives it]", block["mimeType"].as_str().or(block["type"].as_str()).unwrap_or("data"))
    }
}

impl Login {
    pub fn run(self, gateway: &Gateway) -> Result<()> {
        let session = gateway.login(gateway.find(&self.server)?, |page| self.visit(page))?;
        let tools = text::plural(session.tools().len(), "tool");
        super::print(&format!("signed in to {}, which has {tools}", self.server))
    }

    fn visit(&self, page: &str) {
        super::print_stderr(&format!("Sign in to {} at this page:\n{page}", self.server));
        if !self.no_browser && (page.starts_with("https://") || page.starts_with("http://")) {
            // A browser in the terminal does not return until it is closed, and its page needs our answer.
            let page = page.to_owned();
            lazyctx_process::tasks::spawn("browser", move || webbrowser::open(&page)).or_log("starting a browser");
        }
    }
}

impl Wrap {
    pub fn run(mut self, workspace: Workspace) -> Result<ExitCode> {
        // `npx -y @acme/server-notes@1` is named by its package.
        let launchers = ["npx", "uvx", "uv", "run", "node", "python", "python3", "bunx", "pnpm", "dlx", "cmd", "c"];
        let words = self.command.iter().filter(|word| !word.starts_with('-'));
        let mut stems = words.filter_map(|word| Path::new(word).file_name()?.to_str()?.split(['@', '.']).next());
        let name =
            self.name.unwrap_or_else(|| stems.find(|stem| !launchers.contains(stem)).unwrap_or("server").to_owned());
        let program = Program { command: self.command.remove(0), args: self.command, ..Program::default() };
        crate::mcp::wrap(workspace, name, &program)
    }
}
