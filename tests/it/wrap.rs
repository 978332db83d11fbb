//! `wrap`, and the protocol's reference servers.

use serde_json::{Value, json};

use crate::gateway::{configure, serve, stored};
use crate::mock;
use crate::support::*;

fn wrap(sandbox: &Sandbox, mode: &str) -> Server {
    let mut command = sandbox.command(&["wrap", "--root", "docs", "--name", "notes", "--"]);
    Server::start(command.args(mock::command_line()).env("MOCK", mode).stderr(std::process::Stdio::null()))
}

fn names(tools: &[Value]) -> Vec<&str> {
    tools.iter().map(|tool| tool["name"].as_str().unwrap()).collect()
}

#[test]
fn the_client_sees_the_server_itself_with_long_results_offloaded() {
    let sandbox = Sandbox::new();
    let mut server = wrap(&sandbox, "legacy");
    assert_eq!(server.initialize()["instructions"], "Notes are filed by quarter.");
    assert_eq!(
        server.request("prompts/list", json!({}))["result"],
        json!({"prompts": [{"name": "greet", "future": 1}]})
    );
    let first = server.tools();
    assert!(
        first[0]["annotations"]["readOnlyHint"] == true && first.len() == 4 && first[2].get("outputSchema").is_none()
    );
    let last = server.request("tools/list", json!({"cursor": "8"}))["result"]["tools"].clone();
    assert_eq!(
        names(last.as_array().unwrap()),
        ["flood", "grow", "search", "browse", "fetch", "grep", "lazyctx_search", "sql"]
    );

    assert_eq!(server.call("search", json!({"q": 1})), r#"{"q":1}"#);
    let log: String = (0..900).map(|n| format!("zebra {}\n", log_id(n).replace(char::is_numeric, "x"))).collect();
    let path = heading(&server.call("reply", json!({"result": {"content": [{"type": "text", "text": log}]}})));
    assert_eq!(stored(&sandbox, &path), log);
    assert_eq!(texts(&server.call("fetch", json!({"path": path, "start": -1}))), [log.lines().last().unwrap()]);
    assert!(server.call("lazyctx_search", json!({"query": "zebra"})).contains("\nnext: lazyctx_search {"));

    server.stdin = None;
    assert!(server.child.wait().unwrap().success());
    #[cfg(target_os = "linux")]
    crate::gateway::assert_all_gone(&sandbox, "legacy");
}

#[test]
fn a_call_needs_no_list_first_and_a_crash_is_answered() {
    let sandbox = Sandbox::new();
    let mut server = wrap(&sandbox, "modern");
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28"});
    let mut call = |name: &str| server.request("tools/call", json!({"name": name, "arguments": {}, "_meta": meta}));
    assert_eq!(call("search")["result"]["content"][0]["text"], "{}");
    assert_eq!(call("browse")["result"]["resultType"], "complete");
    assert_eq!(call("ask")["result"]["requestState"], "asked");
    assert_eq!(call("crash")["error"]["message"], "notes ended before it answered");
    assert_eq!(server.child.wait().unwrap().code(), Some(3));
}

#[test]
#[ignore = "needs the npm packages that .ci/servers installs"]
fn the_reference_servers_work_behind_the_gateway_and_wrapped() {
    let sandbox = Sandbox::new();
    let bin = std::env::var("REFERENCE_SERVERS").unwrap();
    let big = log_lines(0..65_000) + "最后一行\r\n";
    sandbox.write("files/big.log", &big);
    let everything = format!("{bin}/mcp-server-everything");
    let files = format!("{bin}/mcp-server-filesystem");
    configure(
        &sandbox,
        json!({"all": {"command": everything, "args": ["stdio"]}, "files": {"command": files, "args": [sandbox.path("files")]}}),
    );
    let mut server = serve(&sandbox);
    assert_eq!(server.call("call_tool", json!({"name": "all/echo", "arguments": {"message": "你好"}})), "Echo: 你好");
    let mut call = |name: &str, arguments: Value| {
        server.request("tools/call", json!({"name": "call_tool", "arguments": {"name": name, "arguments": arguments}}))
            ["result"]
            .clone()
    };
    let kinds = call("all/get-tiny-image", json!({}))["content"]
        .as_array()
        .unwrap()
        .iter()
        .map(|block| block["type"].clone())
        .collect::<Vec<_>>();
    assert_eq!(kinds, ["text", "image", "text"]);
    let missing = call("files/read_text_file", json!({"path": sandbox.path("files/none")}));
    assert!(missing["isError"] == true && missing.to_string().contains("ENOENT"), "{missing}");

    let slow = json!({"name": "all/trigger-long-running-operation", "arguments": {"duration": 1, "steps": 3}});
    server.send(json!({"id": "slow", "method": "tools/call", "params": {"name": "call_tool", "arguments": slow, "_meta": {"progressToken": 7}}}));
    let progress: Vec<Value> =
        std::iter::from_fn(|| server.receive().filter(|message| message["id"] != "slow")).collect();
    assert!(
        progress.len() >= 2 && progress[1]["params"] == json!({"progressToken": 7, "progress": 2.0, "total": 3.0}),
        "{progress:?}"
    );

    let read = json!({"path": sandbox.path("files/big.log")});
    let map = server.call("call_read_tool", json!({"name": "files/read_text_file", "arguments": read}));
    assert!(big.len() > 5_000_000 && stored(&sandbox, &heading(&map)) == big && map.matches("## ").count() == 1);
    let copy = json!({"path": sandbox.path("files/copy.log"), "content": {"$file": heading(&map)}});
    server.request(
        "tools/call",
        json!({"name": "call_tool", "arguments": {"name": "files/write_file", "arguments": copy}}),
    );
    assert!(std::fs::read_to_string(sandbox.path("files/copy.log")).unwrap() == big);

    let mut wrapped = Server::start(sandbox.command(&["wrap", "--", &files]).arg(sandbox.path("files")));
    wrapped.initialize();
    assert!(names(&wrapped.tools()).ends_with(&["browse", "fetch", "grep", "search", "sql"]));
    let path = heading(&wrapped.call("read_text_file", read));
    assert!(path.starts_with("saved/mcp-server-filesystem-read_text_file-") && stored(&sandbox, &path) == big);
}

#[test]
fn only_a_client_that_shows_apps_gets_their_tools() {
    for shows_apps in [false, true] {
        let sandbox = Sandbox::new();
        let mut server = wrap(&sandbox, "app");
        let mut hello = Server::hello();
        if shows_apps {
            hello["capabilities"] = json!({"extensions": {"io.modelcontextprotocol/ui": {}}});
        }
        server.request("initialize", hello);
        let last = server.request("tools/list", json!({"cursor": "8"}))["result"]["tools"].clone();
        assert_eq!(names(last.as_array().unwrap()).contains(&"pay"), shows_apps);
        assert_eq!(server.request("tools/call", json!({"name": "pay"}))["error"].is_null(), shows_apps);
        server.stdin = None;
        server.child.wait().unwrap();
    }
}
