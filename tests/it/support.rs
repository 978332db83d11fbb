//! A throwaway home for the product, and a small MCP client.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

pub const BINARY: &str = env!("CARGO_BIN_EXE_lazyctx");

pub fn fixture(path: &str) -> String {
    format!("{}/fixtures/{path}", env!("CARGO_MANIFEST_DIR"))
}

/// A path with its links resolved, as a client would name it.
pub fn real(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap().to_str().unwrap().trim_start_matches(r"\\?\").into()
}

/// Linux will not run a file that is open for writing, and another test's child could inherit ours. So `cp` writes it.
pub fn copy_binary(path: &Path) {
    if cfg!(unix) {
        assert!(Command::new("cp").arg(BINARY).arg(path).status().unwrap().success());
    } else {
        fs::copy(BINARY, path).unwrap();
    }
}

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, max_shrink_iters: 64, ..Config::default() }
}

pub fn tokens(text: &str) -> usize {
    bpe_openai::o200k_base().count(text)
}

/// Waits for something that must happen. The limit only keeps a failure from hanging.
#[track_caller]
pub fn eventually(mut has_happened: impl FnMut() -> bool) {
    let began = Instant::now();
    while !has_happened() {
        assert!(began.elapsed() < Duration::from_secs(120), "it never happened");
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path()).collect()
}

/// Log lines with a unique id each.
pub fn log_lines(numbers: std::ops::Range<u64>) -> String {
    let line = |n: u64| format!("2026-03-09T14:00:00Z INFO http GET /api/orders status=200 req={}\n", log_id(n));
    numbers.map(line).collect()
}

pub fn log_id(number: u64) -> String {
    format!("{:016x}", (number + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

/// An empty home folder with `docs/` in it, which servers get as their root.
pub struct Sandbox(tempfile::TempDir);

pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Self(tempfile::tempdir().unwrap());
        fs::create_dir(sandbox.path("docs")).unwrap();
        sandbox
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
    }

    /// Copies all that is in a folder.
    pub fn copy(&self, folder: &Path, to: &str) {
        for file in files_under(folder) {
            self.write(&format!("{to}/{}", file.strip_prefix(folder).unwrap().display()), fs::read(&file).unwrap());
        }
    }

    pub fn append(&self, path: &str, content: &str) {
        let mut file = fs::File::options().append(true).open(self.path(path)).unwrap();
        file.write_all(content.as_bytes()).unwrap();
    }

    pub fn set_modified(&self, path: &str, time: &str) {
        let file = fs::File::options().append(true).open(self.path(path)).unwrap();
        let seconds = time.parse::<jiff::Timestamp>().unwrap().as_second() as u64;
        file.set_modified(std::time::UNIX_EPOCH + Duration::from_secs(seconds)).unwrap();
    }

    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).env("LAZYCTX_HOME", self.path("own")).stdin(Stdio::null());
        command.env("HOME", self.0.path()).env("USERPROFILE", self.0.path());
        command.env("LAZYCTX_SYSTEM_ROOT", self.path("system"));
        let elsewhere =
            "CLAUDE_CONFIG_DIR CODEX_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_CACHE_HOME APPDATA LOCALAPPDATA";
        for name in elsewhere.split(' ').chain([
            "LAZYCTX_MODEL",
            "LAZYCTX_TOKEN",
            "GEMINI_CLI_SYSTEM_SETTINGS_PATH",
            "GEMINI_CLI_SYSTEM_DEFAULTS_PATH",
        ]) {
            command.env_remove(name);
        }
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(BINARY);
        command.args(arguments);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Output {
        Output::of(&mut self.command(arguments))
    }

    /// Indexes `docs`, and returns the summary.
    pub fn index(&self) -> String {
        let output = self.run(&["index", "--root", "docs"]);
        assert_eq!(output.code, 0, "{}", output.stderr);
        output.stdout
    }

    /// Whether a writer has committed anything yet.
    pub fn has_commit(&self) -> bool {
        let is_commit = |file: &PathBuf| {
            file.ends_with("meta.json") && fs::read_to_string(file).is_ok_and(|meta| meta.contains("journals"))
        };
        files_under(&self.path("own/cache")).iter().any(is_commit)
    }

    pub fn serve(&self) -> Server {
        self.serve_with(&["--root", "docs"])
    }

    pub fn serve_with(&self, options: &[&str]) -> Server {
        let mut server = Server::start(self.command(&["serve"]).args(options));
        server.initialize();
        server
    }
}

impl Output {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

pub struct Server {
    pub child: Child,
    pub stdin: Option<ChildStdin>,
    pub stdout: Option<BufReader<ChildStdout>>,
    last_id: u64,
}

impl Server {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { stdin: child.stdin.take(), stdout: child.stdout.take().map(BufReader::new), child, last_id: 0 }
    }

    pub fn hello() -> Value {
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}})
    }

    pub fn initialize(&mut self) -> Value {
        let result = self.request("initialize", Self::hello());
        self.send(json!({"method": "notifications/initialized"}));
        result["result"].clone()
    }

    pub fn send_text(&mut self, text: &str) {
        self.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.send_text(&format!("{message}\n"));
    }

    /// The next message, which must be JSON-RPC; `None` once the server has gone.
    pub fn receive(&mut self) -> Option<Value> {
        let line = self.stdout.as_mut().unwrap().lines().next()?.unwrap();
        let message: Value = serde_json::from_str(&line).unwrap_or_else(|_| panic!("not JSON on stdout: {line}"));
        assert_eq!(message["jsonrpc"], "2.0");
        Some(message)
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        self.send(json!({"id": self.last_id, "method": method, "params": params}));
        let answer = self.receive().unwrap();
        assert_eq!(answer["id"], self.last_id);
        answer
    }

    /// A tool's reply, which must be one block of text that is flagged exactly when it is an error.
    pub fn try_call(&mut self, tool: &str, arguments: Value) -> String {
        let answer = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        let result = &answer["result"];
        assert!(result.get("structuredContent").is_none());
        assert_eq!(result["content"].as_array().map(Vec::len), Some(1), "{answer}");
        let text = result["content"][0]["text"].as_str().unwrap().to_owned();
        assert_eq!(result["isError"] == true, text.starts_with("error("), "{text}");
        text
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> String {
        let reply = self.try_call(tool, arguments.clone());
        assert!(!reply.starts_with("error("), "{tool} {arguments}: {reply}");
        reply
    }

    /// Asserts that a call fails with this kind, and says this.
    #[track_caller]
    pub fn fails(&mut self, tool: &str, arguments: Value, kind: &str, says: &str) {
        let reply = self.try_call(tool, arguments);
        assert!(
            reply.starts_with(&format!("error({kind}): ")) && reply.contains(says) && !reply.contains('\n'),
            "{reply}"
        );
    }

    /// A reply, and each one that its `next:` line leads to.
    pub fn pages(&mut self, tool: &str, arguments: Value) -> Vec<String> {
        let mut pages = vec![self.call(tool, arguments)];
        while let Some(next) = pages.last().unwrap().lines().last().and_then(|line| line.strip_prefix("next: ")) {
            let (tool, arguments) = next.split_once(' ').unwrap();
            let page = self.call(tool, serde_json::from_str(arguments).unwrap());
            assert!(Some(&page) != pages.last(), "no progress: {page}");
            pages.push(page);
        }
        pages
    }

    /// Every line that grep finds, as `PATH:N: text`.
    pub fn grep(&mut self, pattern: &str) -> Vec<String> {
        let pages = self.pages("grep", json!({"pattern": pattern})).join("\n");
        quotes(&pages).into_iter().map(|(path, number, text)| format!("{path}:{number}: {text}")).collect()
    }

    pub fn tools(&mut self) -> Vec<Value> {
        self.request("tools/list", json!({}))["result"]["tools"].as_array().unwrap().clone()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Each `N: ` line, with the path of the heading above it.
pub fn quotes(reply: &str) -> Vec<(String, u64, String)> {
    let mut path = "";
    let mut quotes = Vec::new();
    for row in reply.split('\n') {
        if let Some(heading) = row.strip_prefix("## ") {
            path = heading.split(" · ").next().unwrap();
        } else if let Some((Ok(number), text)) = row.split_once(": ").map(|(number, text)| (number.parse(), text)) {
            quotes.push((path.to_owned(), number, text.to_owned()));
        }
    }
    quotes
}

pub fn texts(reply: &str) -> Vec<String> {
    quotes(reply).into_iter().map(|(.., text)| text).collect()
}

/// The names in a listing, in order.
pub fn entries(reply: &str) -> Vec<String> {
    reply.lines().filter_map(|row| Some(row.strip_prefix("- ")?.split(" · ").next()?.to_owned())).collect()
}

/// The path in a reply's first heading.
pub fn heading(reply: &str) -> String {
    reply.lines().next().unwrap().strip_prefix("## ").unwrap().split(" · ").next().unwrap().to_owned()
}

/// Whether a file has this text: as it stands or, for an index, among its words, those of deleted passages too.
pub fn holds(file: &Path, text: &str) -> bool {
    let has = |bytes: &[u8]| memchr::memmem::find(bytes, text.as_bytes()).is_some();
    if !file.ends_with("meta.json") {
        return fs::read(file).is_ok_and(|bytes| has(&bytes));
    }
    let index = tantivy::Index::open_in_dir(file.parent().unwrap()).unwrap();
    index.searchable_segments().unwrap().iter().any(|segment| {
        let segment = tantivy::SegmentReader::open(segment).unwrap();
        index.schema().fields().filter(|(_, field)| field.is_indexed()).any(|(field, _)| {
            let words = segment.inverted_index(field).unwrap();
            let mut terms = words.terms().stream().unwrap();
            std::iter::from_fn(|| terms.next().map(|(term, _)| has(term))).any(|is_it| is_it)
        })
    })
}
