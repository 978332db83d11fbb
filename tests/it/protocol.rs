//! The protocol: both eras, schemas, arguments, and the life of the process.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::*;

fn modern(mut params: Value) -> Value {
    params["_meta"] = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
    params
}

#[test]
fn the_tool_list_is_as_reviewed_and_within_its_budget() {
    let sandbox = Sandbox::new();
    let installed = std::path::Path::new(BINARY).parent().unwrap();
    let mut server = Server::start(sandbox.command(&["serve", "--root", "docs"]).env("PATH", installed));
    let instructions = server.initialize()["instructions"].as_str().unwrap().to_owned();
    let tools = server.tools();
    let seen = tools.iter().map(
        |tool| json!({"name": tool["name"], "description": tool["description"], "inputSchema": tool["inputSchema"]}),
    );
    let cost = tokens(&Value::from_iter(seen).to_string()) + tokens(&instructions);
    assert!(cost <= 1400 && instructions.len() <= 512);
    insta::assert_snapshot!(format!("{cost} tokens\n\n{instructions}\n\n{:#}", Value::from(tools)));
}

#[test]
fn schemas_are_flat_with_one_type_a_field() {
    for tool in Sandbox::new().serve().tools() {
        let schema = tool["inputSchema"].as_object().unwrap();
        assert!(schema.keys().all(|key| ["type", "properties", "required"].contains(&key.as_str())));
        assert!(tool.get("outputSchema").is_none());
        for (name, field) in schema["properties"].as_object().unwrap() {
            assert!(name.chars().all(|c| c.is_ascii_lowercase() || c == '_'));
            assert!(["string", "integer", "boolean", "array"].contains(&field["type"].as_str().unwrap()));
            assert!(
                field.as_object().unwrap().keys().all(|key| ["type", "description", "items"].contains(&key.as_str()))
            );
            assert!(field["type"] != "array" || field["items"] == json!({"type": "string"}));
        }
    }
}

#[test]
fn a_modern_client_needs_no_handshake() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/a.txt", "hello\n");
    let mut server = Server::start(&mut sandbox.command(&["serve", "--root", "docs"]));
    let found = server.request("server/discover", modern(json!({})));
    assert!(found["result"]["supportedVersions"].as_array().unwrap().contains(&"2026-07-28".into()));
    assert!(found["result"]["instructions"].is_string());
    let answer = server.request("tools/call", modern(json!({"name": "fetch", "arguments": {"path": "a.txt"}})));
    assert_eq!(answer["result"]["resultType"], "complete");
    assert_eq!(answer["result"]["content"][0]["text"], "## docs/a.txt · text · 1 line\n1: hello");
}

#[test]
fn requests_in_any_order_are_answered_and_verbose_logs_stay_off_stdout() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(&["serve", "--root", "docs"]);
    let mut server =
        Server::start(command.env("LAZYCTX_LOG", "trace").stderr(std::fs::File::create(sandbox.path("log")).unwrap()));
    assert!(server.request("tools/list", json!({})).get("error").is_some());
    assert!(server.request("server/discover", modern(json!({}))).get("result").is_some());
    assert!(server.request("initialize", Server::hello()).get("result").is_some());
    server.request("logging/setLevel", json!({"level": "debug"}));
    server.send(json!({"method": "notifications/initialized"}));
    assert_eq!(server.request("no/such", json!({}))["error"]["code"], -32601);
    assert_eq!(server.request("tools/call", json!({"name": "nope"}))["error"]["code"], -32602);
    assert!(server.call("browse", json!({})).contains("- docs"));
    server.stdin = None;
    assert_eq!(server.receive(), None);
    assert!(std::fs::read_to_string(sandbox.path("log")).unwrap().contains("browse"));
}

#[test]
fn broken_lines_are_answered_too() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve();
    server.send_text("{\"id\":70,\"method\": oops\n");
    let answer = server.receive().unwrap();
    assert_eq!((&answer["id"], &answer["error"]["code"]), (&json!(70), &json!(-32700)));
    server.send(json!({"id": 71, "method": "tools/call", "params": 5}));
    assert!(server.receive().is_some_and(|answer| answer["id"] == 71 && answer["error"].is_object()));
    // Half an emoji, and no line end before the input closes.
    server.send_text(r#"{"jsonrpc":"2.0","id":72,"method":"tools/call","params":{"name":"search","arguments":{"query":"cut \ud83e"}}}"#);
    server.stdin = None;
    assert!(server.receive().is_some_and(|answer| answer["id"] == 72 && answer["result"].is_object()));
}

#[test]
fn pipelined_calls_each_get_one_answer_after_stdin_closes() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/a.txt", "the quick brown fox jumps over the lazy dog again\n".repeat(1000));
    let mut server = sandbox.serve();
    for id in 100..400 {
        server.send(json!({"id": id, "method": "tools/call", "params": {"name": "fetch", "arguments": {"path": "a.txt", "max_tokens": 20000}}}));
    }
    server.stdin = None;
    let lines: Vec<String> = std::io::BufRead::lines(server.stdout.take().unwrap()).map(Result::unwrap).collect();
    let ids: BTreeSet<u64> =
        lines.iter().map(|line| serde_json::from_str::<Value>(line).unwrap()["id"].as_u64().unwrap()).collect();
    assert_eq!((lines.len(), ids), (300, (100..400).collect()));
    assert!(lines[0].len() > 50_000);
}

#[test]
fn a_cancelled_call_gets_no_answer_and_the_session_goes_on() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/a.log", log_lines(0..200_000));
    let mut server = sandbox.serve();
    let call = json!({"jsonrpc": "2.0", "id": 900, "method": "tools/call", "params": {"name": "grep", "arguments": {"pattern": r"(\w)\w", "count": true}}});
    let cancel = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 900}});
    server.send_text(&format!("{call}\n{cancel}\n"));
    assert!(server.call("browse", json!({})).contains("- docs"));
    server.stdin = None;
    assert_eq!(server.receive(), None);
}

#[test]
fn arguments_are_read_leniently() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/a.txt", "agent 007\nagent 7\nAGENT 8\n");
    let mut server = sandbox.serve();
    assert_eq!(
        texts(
            &server.call("fetch", json!({"path": "a.txt", "start": "2", "end": 2.0, "column": null, "raw": "false"}))
        ),
        ["agent 7"]
    );
    assert_eq!(texts(&server.call("grep", json!({"pattern": "007"}))), ["agent 007"]);
    assert_eq!(texts(&server.call("grep", json!({"pattern": 8, "ignore_case": "true"}))), ["AGENT 8"]);
    assert_eq!(texts(&server.call("grep", json!("{\"pattern\": \"8\"}"))), ["AGENT 8"]);
    assert!(server.request("tools/call", json!({"name": "browse"})).to_string().contains("- docs"));
    server.fails("fetch", json!({"path": "a.txt", "start": "two"}), "invalid_argument", "start must be a whole number");
    server.fails("fetch", json!({"path": "a.txt", "limit": 2}), "invalid_argument", "It takes path, start, end");
    server.fails("fetch", json!({}), "invalid_argument", "needs the argument path");
    server.fails("grep", json!({"pattern": "a", "context": -1}), "invalid_argument", "negative");
    server.fails("grep", json!({"pattern": "a", "cursor": "page 2"}), "invalid_argument", "next: line");
}

#[test]
fn the_server_exits_when_its_client_goes_even_while_indexing() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/a.log", log_lines(0..400_000));
    let mut server = sandbox.serve();
    eventually(|| sandbox.has_commit());
    server.stdin = None;
    eventually(|| server.child.try_wait().unwrap().is_some_and(|status| status.success()));

    let mut silent = Server::start(&mut sandbox.command(&["serve", "--root", "docs"]));
    silent.stdin = None;
    eventually(|| silent.child.try_wait().unwrap().is_some_and(|status| status.success()));
}

#[cfg(target_os = "linux")]
#[test]
fn the_server_exits_when_stdout_closes_or_its_client_is_killed() {
    use std::process::Stdio;
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve();
    server.stdout = None;
    eventually(|| server.child.try_wait().unwrap().is_some());

    let mut client = sandbox.program("sleep").arg("600").stdout(Stdio::piped()).spawn().unwrap();
    let mut orphan =
        sandbox.command(&["serve"]).stdin(client.stdout.take().unwrap()).stdout(Stdio::null()).spawn().unwrap();
    client.kill().unwrap();
    client.wait().unwrap();
    eventually(|| orphan.try_wait().unwrap().is_some());
}

#[test]
fn the_log_has_the_time_of_each_call_and_of_its_stages() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/a.txt", "The kiln is in the yard.\n");
    let log = |level: &str| {
        Output::of(sandbox.command(&["search", "kiln", "--root", "docs"]).env("LAZYCTX_LOG", level)).stderr
    };
    let is_timed = |log: &str, span: &str| {
        log.lines().any(|line| line.contains(&format!("{span}: ")) && line.contains("time.busy"))
    };
    let [info, debug] = ["info", "debug"].map(log);
    assert!(info.lines().count() == 1 && is_timed(&info, r#"call{tool="search"}"#), "{info}");
    assert!([":list", ":find", ":rank", ":pack"].iter().all(|stage| is_timed(&debug, stage)), "{debug}");
    assert_eq!(log("warn"), "");
}
