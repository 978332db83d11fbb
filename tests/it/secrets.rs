//! Masking, and credential files.

use std::fs;

use serde_json::json;

use crate::support::*;

const TAIL: &str = "zqxjkvwzqxjkvwzqxjkvwzqxjkvwzqxjkvwz";

fn token() -> String {
    format!("ghp_{TAIL}")
}

#[test]
fn a_secret_reaches_no_reply_cache_metadata_or_log() {
    let sandbox = Sandbox::new();
    let line = format!("deploy with {} today", token());
    sandbox.write("docs/a.md", &line);
    sandbox.write("docs/b.jsonl", format!("{}\n", json!({"role": "user", "content": line})).repeat(1000));
    let mut command = sandbox.command(&["serve", "--root", "docs"]);
    let mut server =
        Server::start(command.env("LAZYCTX_LOG", "trace").stderr(fs::File::create(sandbox.path("log")).unwrap()));
    server.initialize();
    let saved = heading(&server.call("save", json!({"content": line})));
    for _ in ["scanned", "indexed"] {
        for path in ["a.md", "b.jsonl", &saved] {
            for (tool, mut arguments) in [
                ("fetch", json!({})),
                ("fetch", json!({"raw": true})),
                ("browse", json!({})),
                ("grep", json!({"pattern": "deploy"})),
                ("search", json!({"query": line})),
            ] {
                arguments["path"] = path.into();
                let reply = server.call(tool, arguments);
                assert!(reply.contains("deploy with [masked] today") && !reply.contains("zqxj"), "{reply}");
            }
        }
        assert!(!server.call("fetch", json!({"path": "a.md", "column": 17})).contains("zqxj"));
        assert!(!server.try_call("fetch", json!({"path": token()})).contains("zqxj"));
        // Whether a guess at the secret is right makes no difference to the answer.
        assert!(server.grep(TAIL).is_empty());
        assert_eq!(server.grep(r"with (ghp_z|\[m)").len(), 1002);
        assert_eq!(server.grep(r"with (ghp_a|\[m)").len(), 1002);
        sandbox.index();
    }
    drop(server);
    let holds_it = |file: &std::path::PathBuf| holds(file, "zqxjkvw");
    let holders: Vec<_> =
        files_under(&sandbox.path("own")).into_iter().chain([sandbox.path("log")]).filter(holds_it).collect();
    assert_eq!(holders, [sandbox.path("own/store").join(&saved)]);
    assert_eq!(fs::read_to_string(&holders[0]).unwrap(), line);
    #[cfg(unix)]
    for path in files_under(&sandbox.path("own/store"))
        .into_iter()
        .chain(["own/store", "own/cache"].map(|path| sandbox.path(path)))
    {
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o077, 0, "{path:?}");
    }

    sandbox.write("own/config.toml", "mask_secrets = false");
    assert_eq!(sandbox.serve().grep(TAIL).len(), 1002);
}

#[test]
fn a_private_key_is_masked_from_any_line() {
    let sandbox = Sandbox::new();
    let body = format!("{TAIL}{TAIL}\n").repeat(20);
    sandbox.write(
        "docs/a.txt",
        format!("-----BEGIN RSA {0} KEY-----\n{body}zqxj==\n-----END RSA {0} KEY-----\nafter\n", "PRIVATE"),
    );
    let reply = sandbox.serve().call("fetch", json!({"path": "a.txt", "start": 21}));
    assert_eq!(texts(&reply), ["[masked]", "[masked]", "-----END RSA PRIVATE KEY-----", "after"]);
}

#[test]
fn credential_files_open_only_if_allowed() {
    let sandbox = Sandbox::new();
    let paths = ["docs/.env", "docs/.env.local", "docs/id_rsa", "docs/tls.key", "docs/.netrc"];
    for path in &paths {
        sandbox.write(path, "needle\n");
    }
    let mut server = sandbox.serve();
    for path in &paths {
        server.fails("fetch", json!({"path": path}), "denied", "allow_credentials");
    }
    assert!(server.grep("needle").is_empty());
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(".env", sandbox.path("docs/innocent.txt")).unwrap();
        server.fails("fetch", json!({"path": "innocent.txt"}), "denied", "credential");
    }
    sandbox.write("own/config.toml", "allow_credentials = ['.env.local']");
    assert_eq!(sandbox.serve().grep("needle"), ["docs/.env.local:1: needle"]);
}

#[cfg(unix)]
#[test]
fn the_users_own_patterns_hide_what_a_failing_server_said() {
    let sandbox = Sandbox::new();
    sandbox.write("own/config.toml", "mask_patterns = ['badge-[0-9]+']");
    let fails = json!({"command": "sh", "args": ["-c", "echo error: badge-$((40 + 2)) has expired >&2; exit 1"]});
    crate::gateway::configure(&sandbox, json!({"door": fails}));
    for command in [&["tool-manual"][..], &["call", "door/open"], &["status"]] {
        let output = sandbox.run(&[command, &["--servers", "servers.json"]].concat());
        let said = output.stdout + &output.stderr;
        assert!(said.contains("[masked] has expired") && !said.contains("badge-42"), "{said}");
    }
    assert!(!files_under(&sandbox.path("own")).iter().any(|file| holds(file, "badge-42")));
}
