//! A call means the same through the gateway as without it.

use std::io::{BufRead, Read, Write};

use serde_json::{Value, json};

use crate::gateway::{configure, heard, notes, serve, stored};
use crate::mock::{self, LARGE_INTEGER};
use crate::support::*;

fn newer_protocol(capabilities: Value) -> Value {
    json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": capabilities,
        "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"}})
}

#[test]
fn a_null_reaches_the_server_and_what_a_client_adds_does_not() {
    let sandbox = notes("legacy");
    let mut server = serve(&sandbox);
    let call = json!({"name": "notes/echo", "arguments": {"text": null, "rows": "[1]", "owner": null}, "wait_for_previous": true});
    assert_eq!(server.call("call_tool", call), r#"{"text":null,"rows":[1],"owner":null}"#);
    sandbox.write("docs/a.txt", "zebra\n");
    assert_eq!(texts(&server.call("grep", json!({"pattern": "zebra", "wait_for_previous": false}))), ["zebra"]);
}

#[test]
fn integers_of_any_size_stay_exact_both_ways() {
    let sandbox = notes("exact");
    let large = "123456789012345678901234567890";
    let check = |answer: &str, id: &str| {
        let sent = format!(r#"{{\"id\":{id}}}"#);
        assert!(answer.contains(&sent) && answer.contains(&format!(r#"{{"id":{LARGE_INTEGER}}}"#)), "{answer}");
    };
    let request = |id: &str, meta: &Value| {
        let call = format!(r#"{{"name":"notes/delete_note","arguments":{{"id":{id}}}}}"#);
        format!(
            r#"{{"jsonrpc":"2.0","id":9,"method":"tools/call","params":{{"name":"call_tool","arguments":{call},"_meta":{meta}}}}}"#
        )
    };
    let mut server = serve(&sandbox);
    for id in [large, "9007199254740993", "\"9007199254740993\"", &format!("\"{large}\"")] {
        server.send_text(&(request(id, &json!({})) + "\n"));
        check(&server.stdout.as_mut().unwrap().lines().next().unwrap().unwrap(), id.trim_matches('"'));
    }
    let arguments = format!(r#"{{"id":{large}}}"#);
    check(
        &sandbox.run(&["call", "notes/delete_note", &arguments, "--json", "--servers", "servers.json"]).stdout,
        large,
    );

    let (_server, address) = crate::http::listen(&sandbox, &["--no-auth", "--servers", "servers.json"]);
    let body = request(large, &newer_protocol(json!({})));
    let headers = "Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\nConnection: close\r\n\
        MCP-Protocol-Version: 2026-07-28\r\nMcp-Method: tools/call\r\nMcp-Name: call_tool";
    let mut stream = std::net::TcpStream::connect(&address).unwrap();
    write!(
        stream,
        "POST /mcp HTTP/1.1\r\nHost: {address}\r\n{headers}\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )
    .unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    check(&answer, large);

    let remote = mock::Remote::start(true);
    configure(
        &sandbox,
        json!({"web": {"url": format!("{}/mcp", remote.origin), "headers": {"Authorization": "Bearer first"}}}),
    );
    assert!(
        sandbox.run(&["call", "web/echo", &arguments, "--servers", "servers.json"]).stderr.contains("would be rounded")
    );
}

#[test]
fn jq_and_max_tokens_give_just_the_part_that_is_wanted() {
    let sandbox = notes("legacy");
    let mut server = serve(&sandbox);
    let rows: Vec<Value> = (0..400).map(|n| json!({"id": n, "floor": n % 7})).collect();
    let mut call = |result: Value, jq: Option<&str>, max_tokens: Option<u32>| {
        let arguments =
            json!({"name": "notes/reply", "arguments": {"result": result}, "jq": jq, "max_tokens": max_tokens});
        let answer = server.request("tools/call", json!({"name": "call_tool", "arguments": arguments}));
        answer["result"]["content"][0]["text"].as_str().unwrap().to_owned()
    };
    let text = |text: String| json!({"content": [{"type": "text", "text": text}]});
    let all = text(json!({"rows": rows}).to_string());
    let counted = call(all.clone(), Some("[.rows[] | select(.floor == 3)] | length"), None);
    assert_eq!(counted.lines().nth(1), Some("57"));
    assert_eq!(stored(&sandbox, &heading(&counted)), all["content"][0]["text"]);
    let paged = call(all.clone(), Some(".rows[]"), Some(120));
    assert!(tokens(&paged) <= 130 && paged.contains("\nnext: fetch "), "{paged}");
    assert!(tokens(&call(all.clone(), None, Some(150))) <= 170);
    assert_eq!(call(all.clone(), None, Some(9000)), all["content"][0]["text"]);

    let structured =
        json!({"content": [{"type": "text", "text": "[OK] Found one."}], "structuredContent": {"total": 1}});
    let total = call(structured, Some(".total"), None);
    assert!(total.ends_with("\n1"), "{total}");
    let failure = json!({"content": [{"type": "text", "text": "No such desk"}], "isError": true});
    assert_eq!(call(failure, Some(".rows"), None), "No such desk");
    assert!(call(text("Deleted.".into()), Some(".rows"), None).contains("note: the call worked, but"));
    let calls = heard(&sandbox, "legacy", "tools/call");
    assert!(call(all, Some(".rows[ |"), None).contains("The tool was not called"));
    assert_eq!(heard(&sandbox, "legacy", "tools/call"), calls);
    let both = json!({"content": [{"type": "text", "text": "{\"ok\": true}"}], "structuredContent": {"id": 7}});
    let arguments = json!({"name": "notes/reply", "arguments": {"result": both}, "jq": ".ok"});
    let answer = server.request("tools/call", json!({"name": "call_tool", "arguments": arguments}));
    assert_eq!(answer["result"]["content"][1]["text"], r#"{"id":7}"#);
}

#[test]
fn a_clients_roots_reach_the_server_in_every_pairing_of_eras() {
    let call = json!({"name": "call_tool", "arguments": {"name": "notes/search", "arguments": {"for": "roots"}}});
    let roots = |folder: &str| json!({"roots": [{"uri": format!("file:///{folder}")}]});
    let has = |answer: Value, folder: &str| {
        answer["result"]["content"][0]["text"].as_str() == Some(&roots(folder)["roots"].to_string())
    };
    for mode in ["legacy", "modern"] {
        let sandbox = notes(mode);
        let start = || Server::start(&mut sandbox.command(&["serve", "--servers", "servers.json"]));
        let mut old = start();
        let mut hello = Server::hello();
        hello["capabilities"] = json!({"roots": {}});
        old.request("initialize", hello);
        old.send(json!({"method": "notifications/initialized"}));
        for folder in ["shop", "moved"] {
            // A server of the older protocol asks again in its own time.
            eventually(|| {
                old.send(json!({"id": "call", "method": "tools/call", "params": call}));
                let question = old.receive().unwrap();
                old.send(json!({"id": question["id"], "result": roots(folder)}));
                has(old.receive().unwrap(), folder)
            });
        }

        let mut new = start();
        let mut call = call.clone();
        call["_meta"] = newer_protocol(json!({"roots": {}}));
        let asked = new.request("tools/call", call.clone())["result"].clone();
        let (key, question) = asked["inputRequests"].as_object().unwrap().iter().next().unwrap();
        assert_eq!(question["method"], "roots/list");
        call["requestState"] = asked["requestState"].clone();
        call["inputResponses"] = json!({key: roots("shop")});
        eventually(|| has(new.request("tools/call", call.clone()), "shop"));
    }
    // A client with no roots gives the server no folder.
    assert_eq!(serve(&notes("legacy")).call("call_tool", call["arguments"].clone()), "null");
}

#[test]
fn the_switches_of_a_servers_file_hold_in_each_clients_spelling() {
    let switches = [
        json!({"disabledTools": ["count"]}),
        json!({"disabled_tools": ["cou*"]}),
        json!({"excludeTools": ["count"], "includeTools": ["count", "echo"]}),
        json!({"enabled_tools": ["echo"]}),
        json!({"tools": ["echo"]}),
    ];
    let sandbox = Sandbox::new();
    for switch in switches {
        let mut entry = mock::entry("legacy");
        entry.as_object_mut().unwrap().extend(switch.as_object().unwrap().clone());
        let file = json!({"mcpServers": {"notes": entry, "off": mock::entry("modern")}, "mcp": {"excluded": ["off"]}});
        sandbox.write("servers.json", file.to_string());
        let mut server = serve(&sandbox);
        assert_eq!(server.call("call_tool", json!({"name": "notes/echo"})), "{}");
        server.fails("call_tool", json!({"name": "notes/count"}), "denied", "is switched off");
        server.fails("call_tool", json!({"name": "off/echo"}), "not_found", "no server");
        let listed = server.call("tool_manual", json!({"name": "notes"}));
        assert!(listed.contains("notes/echo") && !listed.contains("notes/count"), "{switch}: {listed}");
    }
}
