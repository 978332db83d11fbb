//! `serve --http`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;

use serde_json::json;

use crate::gateway;
use crate::support::*;

/// The server, and its address.
pub fn listen(sandbox: &Sandbox, options: &[&str]) -> (Server, String) {
    let mut server = Server::start(
        sandbox.command(&["serve", "--root", "docs", "--http", "0"]).args(options).stderr(Stdio::piped()),
    );
    let line = BufReader::new(server.child.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
    (server, line.strip_prefix("listening on http://").unwrap().strip_suffix("/mcp").unwrap().to_owned())
}

/// The status of an `initialize` request.
fn knock(address: &str, path: &str, headers: &str) -> String {
    let body = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": Server::hello()}).to_string();
    let usual = "Content-Type: application/json\r\nAccept: application/json, text/event-stream";
    let mut stream = TcpStream::connect(address).unwrap();
    let mut start = [0; 12];
    let request =
        format!("POST {path} HTTP/1.1\r\n{headers}\r\n{usual}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
    stream.write_all(request.as_bytes()).unwrap();
    stream.read_exact(&mut start).unwrap();
    String::from_utf8_lossy(&start[9..]).into_owned()
}

#[test]
fn only_the_token_from_an_allowed_host_and_origin_gets_in() {
    let sandbox = Sandbox::new();
    let (_server, address) =
        listen(&sandbox, &["--allow-host", "desk.example", "--allow-origin", "https://app.example:443"]);
    assert!(address.starts_with("127.0.0.1:"));
    let token = gateway::stored(&sandbox, "logins/http/credentials");
    let cases = [
        (format!("Host: {address}"), "401"),
        (format!("Host: {address}\r\nAuthorization: Bearer "), "401"),
        (format!("Host: {address}\r\nAuthorization: Bearer {token}x"), "401"),
        (format!("Host: {address}\r\nAuthorization: bearer {token}"), "200"),
        (format!("Host: other.example\r\nAuthorization: Bearer {token}"), "403"),
        (format!("Host: desk.example:80\r\nAuthorization: Bearer {token}"), "200"),
        (format!("Host: {address}\r\nOrigin: https://other.example\r\nAuthorization: Bearer {token}"), "403"),
        (format!("Host: {address}\r\nOrigin: null\r\nAuthorization: Bearer {token}"), "403"),
        (format!("Host: {address}\r\nOrigin: https://app.example\r\nAuthorization: Bearer {token}"), "200"),
    ];
    for (headers, status) in &cases {
        assert_eq!(knock(&address, "/mcp", headers), *status, "{headers}");
    }
    assert_eq!(knock(&address, "/", &cases[3].0), "404");

    // The token outlasts a restart, and a real client gets an answer with it.
    sandbox.write("docs/a.txt", "zebra\n");
    let (_server, address) = listen(&sandbox, &[]);
    gateway::configure(
        &sandbox,
        json!({"far": {"url": format!("http://{address}/mcp"), "headers": {"Authorization": format!("Bearer {token}")}}}),
    );
    let output = sandbox.run(&["call", "far/grep", r#"{"pattern": "zebra"}"#, "--servers", "servers.json"]);
    assert_eq!(texts(&output.stdout), ["zebra"], "{}", output.stderr);
    assert!(sandbox.run(&["serve", "--http", &address]).stderr.contains("cannot listen"));
}

#[test]
fn no_auth_is_for_loopback_alone() {
    let sandbox = Sandbox::new();
    let (_server, address) = listen(&sandbox, &["--no-auth"]);
    assert_eq!(knock(&address, "/mcp", "Host: localhost"), "200");
    assert_eq!(knock(&address, "/mcp", "Host: other.example"), "403");
    let output = sandbox.run(&["serve", "--http", "0.0.0.0:0", "--no-auth"]);
    assert!(output.code == 2 && output.stderr.starts_with("error(denied): --no-auth"));
}
