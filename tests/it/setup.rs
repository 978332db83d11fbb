//! `setup`, and leaving again.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::mock;
use crate::support::*;

const APPLICATIONS: &str = if cfg!(target_os = "macos") {
    "Library/Application Support"
} else if cfg!(windows) {
    "AppData/Roaming"
} else {
    ".config"
};

/// Each client with its file, the key of its servers, and its opt-in parts.
fn clients() -> [(&'static str, String, &'static str, &'static [&'static str]); 6] {
    [
        ("claude-desktop", format!("{APPLICATIONS}/Claude/claude_desktop_config.json"), "mcpServers", &[]),
        ("cursor", ".cursor/mcp.json".into(), "mcpServers", &["--hooks", "--terminal"]),
        ("claude-code", ".claude.json".into(), "mcpServers", &["--hooks"]),
        ("codex", ".codex/config.toml".into(), "mcp_servers", &["--hooks"]),
        ("vscode", format!("{APPLICATIONS}/Code/User/mcp.json"), "servers", &["--terminal"]),
        ("gemini", ".gemini/settings.json".into(), "mcpServers", &[]),
    ]
}

#[track_caller]
fn setup(sandbox: &Sandbox, arguments: &[&str]) -> String {
    let output = sandbox.run(&[&["setup"], arguments].concat());
    assert_eq!(output.code, 0, "{}{}", output.stdout, output.stderr);
    output.stdout
}

/// Every file and folder that is not ours.
fn home(sandbox: &Sandbox) -> BTreeMap<PathBuf, Option<String>> {
    let all = walkdir::WalkDir::new(sandbox.path("")).into_iter().flatten().map(|entry| entry.into_path());
    let theirs =
        all.filter(|path| !path.starts_with(sandbox.path("own")) && !path.to_str().unwrap().contains("heard-"));
    theirs.map(|path| (path.clone(), fs::read_to_string(path).ok())).collect()
}

fn settings(sandbox: &Sandbox, file: &str) -> Value {
    let text = fs::read_to_string(sandbox.path(file)).unwrap();
    let text = text.trim_start_matches('\u{feff}');
    if file.ends_with("toml") {
        toml::from_str(text).unwrap()
    } else {
        jsonc_parser::parse_to_serde_value(text, &Default::default()).unwrap()
    }
}

fn strings(array: &Value) -> Vec<&str> {
    array.as_array().unwrap().iter().map(|word| word.as_str().unwrap()).collect()
}

/// Starts an entry from `/` with a bare environment.
fn launch(sandbox: &Sandbox, entry: &Value) -> Server {
    let mut command = std::process::Command::new(entry["command"].as_str().unwrap());
    command
        .args(strings(&entry["args"]))
        .current_dir("/")
        .env_clear()
        .env("HOME", sandbox.path(""))
        .env("LAZYCTX_SYSTEM_ROOT", sandbox.path("system"))
        .env("USERPROFILE", sandbox.path(""));
    let mut server = Server::start(
        command.envs(entry["env"].as_object().unwrap().iter().map(|(name, value)| (name, value.as_str().unwrap()))),
    );
    server.initialize();
    server
}

#[test]
fn every_client_is_set_up_once_and_left_byte_for_byte() {
    for (client, file, key, parts) in clients() {
        let json = format!(
            "\u{feff}{{\r\n\t// 我的\r\n\t\"{key}\": {{\"a\": {{\"command\": \"a\"}}, /* keep */}},\r\n\t\"n\": 1.50\r\n}}"
        );
        let toml = "\u{feff}# 我的\r\nn = 1.50\r\n\r\n[mcp_servers.a] # keep\r\ncommand = 'a'\r\n\r\n[other]\r\nb = 1";
        for before in [None, Some(""), Some(if client == "codex" { toml } else { &json })] {
            let sandbox = Sandbox::new();
            let root = if cfg!(windows) { "会议 it's $x" } else { "会议 it's \"$x\"" };
            sandbox.write(&format!("{root}/a.txt"), "zebra\n");
            if let Some(text) = &before {
                sandbox.write(&file, text);
            }
            let original = home(&sandbox);
            let asked = [&[client, "--root", root, "--chats"], parts].concat();

            let shown = setup(&sandbox, &[&asked[..], &["--dry-run"]].concat());
            assert!(shown.lines().any(|line| line.starts_with('+') && line.contains("--chats")), "{shown}");
            assert!(home(&sandbox) == original && !sandbox.path("own").exists());

            let said = setup(&sandbox, &asked);
            assert!(said.contains("It works") && said.contains("backup: ") == before.is_some(), "{said}");
            let entry = settings(&sandbox, &file)[key]["lazyctx"].clone();
            let written = home(&sandbox);
            assert_eq!(strings(&entry["args"]).contains(&"--all-projects"), client == "claude-desktop");
            assert_eq!(launch(&sandbox, &entry).grep("zebra").len(), 1);
            if before.is_some_and(|text| !text.is_empty()) {
                let text = fs::read_to_string(sandbox.path(&file)).unwrap();
                assert!(["\u{feff}", "我的", "keep", "1.50"].iter().all(|kept| text.contains(kept)), "{text}");
                assert_eq!(text.matches('\n').count(), text.matches("\r\n").count());
            }
            assert!(setup(&sandbox, &[client]).contains("needs no change"));
            assert_eq!(home(&sandbox), written);
            assert!(setup(&sandbox, &[]).contains(&format!("- {client} · ")));

            setup(&sandbox, &[client, "--root", "docs"]);
            setup(&sandbox, &[client, "--remove"]);
            assert_eq!(home(&sandbox), original, "{client}");
            assert!(setup(&sandbox, &[client, "--remove"]).contains("needs no change"));
            assert_eq!(home(&sandbox), original, "{client}");
        }
    }
}

#[test]
fn what_the_user_changed_since_outlasts_removal() {
    let sandbox = Sandbox::new();
    let theirs = json!({"hooks": [{"type": "command", "command": "notify"}]});
    sandbox.write(".claude/settings.json", json!({"hooks": {"PostToolUse": [theirs]}}).to_string());
    setup(&sandbox, &["claude-code", "--root", "docs", "--hooks"]);
    for file in [".claude.json", ".claude/settings.json"] {
        let mut changed = settings(&sandbox, file);
        changed["theme"] = "dark".into();
        sandbox.write(file, changed.to_string());
    }
    setup(&sandbox, &["claude-code", "--hooks", "--chats"]);
    let hooks = settings(&sandbox, ".claude/settings.json")["hooks"].clone();
    assert_eq!(hooks["PostToolUse"].as_array().unwrap().len(), 2);
    #[cfg(unix)]
    {
        let event =
            json!({"hook_event_name": "PreCompact", "session_id": "s", "transcript_path": sandbox.path("event.json")});
        sandbox.write("event.json", event.to_string());
        let line = format!("{} < event.json", hooks["PreCompact"][0]["hooks"][0]["command"].as_str().unwrap());
        assert!(sandbox.program("sh").env_remove("LAZYCTX_HOME").args(["-c", &line]).status().unwrap().success());
        assert_eq!(files_under(&sandbox.path("own/store/saved")).len(), 1);
    }
    setup(&sandbox, &["claude-code", "--remove"]);
    assert_eq!(settings(&sandbox, ".claude.json"), json!({"theme": "dark"}));
    assert_eq!(
        settings(&sandbox, ".claude/settings.json"),
        json!({"hooks": {"PostToolUse": [theirs]}, "theme": "dark"})
    );
}

#[test]
fn an_entry_written_by_hand_keeps_its_options_and_can_be_removed() {
    let sandbox = Sandbox::new();
    let entry = json!({"command": "lazyctx", "args": ["serve", "--root", sandbox.path("docs")], "timeout": 5});
    sandbox.write(".gemini/settings.json", json!({"mcpServers": {"lazyctx": entry}, "a": 1}).to_string());
    setup(&sandbox, &["gemini", "--chats"]);
    let now = settings(&sandbox, ".gemini/settings.json")["mcpServers"]["lazyctx"].clone();
    assert_eq!(
        (&now["args"], &now["timeout"]),
        (&json!(["serve", "--root", sandbox.path("docs"), "--chats"]), &json!(5))
    );
    setup(&sandbox, &["gemini", "--remove"]);
    assert_eq!(settings(&sandbox, ".gemini/settings.json")["mcpServers"]["lazyctx"], entry);
    setup(&sandbox, &["gemini", "--remove"]);
    assert_eq!(settings(&sandbox, ".gemini/settings.json"), json!({"a": 1}));
}

#[test]
fn a_file_that_cannot_be_used_leaves_every_file_untouched() {
    let cases: [(&str, &str, &[u8], &str); 7] = [
        ("cursor", ".cursor/mcp.json", b"{\"a\": 1 \"b\": 2}", "not valid JSON"),
        ("cursor", ".cursor/mcp.json", b"[]", "not a JSON object"),
        ("cursor", ".cursor/mcp.json", b"{\"mcpServers\": []}", "wrong type"),
        ("cursor", ".cursor/mcp.json", b"{\"mcpServers\": {}, \"mcpServers\": {}}", "stands twice"),
        ("cursor", ".cursor/hooks.json", b"\xff\xfe{\0}\0", "UTF-8"),
        ("codex", ".codex/config.toml", b"a = 1\nkey = \"hunter2", "line 2"),
        ("codex", ".codex/hooks.json", b"{\"hooks\": {\"PreCompact\": 1}}", "wrong type"),
    ];
    for (client, file, content, cause) in cases {
        let sandbox = Sandbox::new();
        sandbox.write(file, content);
        let before = home(&sandbox);
        let output = sandbox.run(&["setup", client, "--hooks", "--root", "docs"]);
        assert!(
            output.code == 2 && output.stderr.contains(cause) && !output.stderr.contains("hunter2"),
            "{}",
            output.stderr
        );
        assert!(home(&sandbox) == before && fs::read(sandbox.path(file)).unwrap() == content);
    }
    let sandbox = Sandbox::new();
    assert!(sandbox.run(&["setup", "gemini", "--hooks"]).stderr.contains("no --hooks for Gemini CLI"));
    assert!(sandbox.run(&["setup", "gemini", "--root", "nowhere"]).stderr.contains("cannot be opened"));
    assert!(!sandbox.path(".gemini").exists());
}

#[cfg(unix)]
#[test]
fn a_linked_file_stays_linked_with_its_mode() {
    use std::os::unix::fs::PermissionsExt;
    let sandbox = Sandbox::new();
    sandbox.write("dotfiles/claude.json", "{}");
    fs::set_permissions(sandbox.path("dotfiles/claude.json"), fs::Permissions::from_mode(0o640)).unwrap();
    std::os::unix::fs::symlink("dotfiles/claude.json", sandbox.path(".claude.json")).unwrap();
    setup(&sandbox, &["claude-code"]);
    assert!(
        sandbox.path(".claude.json").is_symlink()
            && settings(&sandbox, "dotfiles/claude.json")["mcpServers"].is_object()
    );
    assert_eq!(sandbox.path(".claude.json").metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn the_open_project_comes_before_the_roots() {
    let sandbox = Sandbox::new();
    sandbox.write("shop/a.txt", "zebra\n");
    assert_eq!(sandbox.serve_with(&["--root", "docs", "--with-project=shop"]).grep("zebra").len(), 1);
    for unusable in ["--with-project", "--with-project=", "--with-project=${workspaceFolder}"] {
        assert!(sandbox.serve_with(&["docs", unusable]).grep("zebra").is_empty());
    }
}

#[test]
fn adopted_servers_work_behind_the_gateway_and_come_back() {
    for (client, file, key, _) in clients().into_iter().filter(|(client, ..)| ["cursor", "codex"].contains(client)) {
        let sandbox = Sandbox::new();
        let mut notes = mock::entry("legacy");
        notes["env"]["KEY"] = "open sesame".into();
        notes["cwd"] = json!(sandbox.path(""));
        let mut limited = notes.clone();
        limited["tool_timeout_sec"] = json!(5);
        let table = |name: &str, entry: &Value| {
            let fields = entry
                .as_object()
                .unwrap()
                .iter()
                .map(|(key, value)| format!("{key} = {}\n", value.to_string().replace("\":", "\"=")));
            format!("[{key}.{name}]\n{}\n", fields.collect::<String>())
        };
        let servers = json!({"notes": notes, "limited": limited, "broken": {"command": "no-such-program"}});
        let toml: String = servers.as_object().unwrap().iter().map(|(name, entry)| table(name, entry)).collect();
        sandbox.write(&file, if client == "codex" { toml } else { format!("{:#}", json!({key: servers})) });
        let original = home(&sandbox);
        assert!(setup(&sandbox, &[client, "--root", "docs"]).contains("--adopt"));
        setup(&sandbox, &[client, "--adopt", "--dry-run"]);
        assert!(!sandbox.path("heard-legacy").exists());

        let said = setup(&sandbox, &[client, "--adopt"]);
        let told = ["tokens before", "one by one", "honour its tool_timeout_sec", "no program \"no-such-program\""];
        assert!(told.iter().all(|words| said.contains(words)) && !said.contains("sesame"), "{said}");
        assert!(setup(&sandbox, &[client]).contains("needs no change"));
        let now = settings(&sandbox, &file)[key].clone();
        assert_eq!(["notes", "limited", "broken"].map(|name| now[name].is_object()), [false, true, true]);
        let arguments =
            json!({"name": "notes/reply", "arguments": {"result": {"content": [{"type": "text", "text": "hello"}]}}});
        assert_eq!(launch(&sandbox, &now["lazyctx"]).call("call_tool", arguments), "hello");
        assert!(!setup(&sandbox, &[client, "--remove"]).contains("sesame"));
        assert_eq!(home(&sandbox), original);

        setup(&sandbox, &[client, "--adopt"]);
        sandbox.append(&file, "\n");
        setup(&sandbox, &[client, "--remove"]);
        assert_eq!(settings(&sandbox, &file), json!({key: servers}));

        setup(&sandbox, &[client, "--adopt"]);
        let status = sandbox.run(&["status"]).stdout;
        assert!(status.contains("notes · synced"), "{status}");
        let listed = format!("own/store/clients/{client}/servers.json");
        let mut changed = servers.clone();
        changed["notes"]["env"]["KEY"] = "new".into();
        changed["added"] = json!({"command": "added"});
        sandbox
            .write(&listed, json!({"mcpServers": {"notes": changed["notes"], "added": changed["added"]}}).to_string());
        setup(&sandbox, &[client, "--remove"]);
        assert_eq!(settings(&sandbox, &file), json!({key: changed}));
    }
}

#[test]
fn comments_outlast_adoption_and_later_edits() {
    let mock = mock::entry("legacy");
    let command = &mock["command"];
    let args = &mock["args"];
    let toml = format!(
        "# c1\n\n[mcp_servers.m]\ncommand = {command} # c2\nargs = {args}\n[mcp_servers.m.env]\n# c3\nMOCK = 'legacy'\n\n# c4\n[a]\nb = 1\n# c5\n"
    );
    let json = format!(
        "// c1\n{{\"mcpServers\": {{\n\"m\": {{\"command\": {command}, // c2\n\"args\": {args}, /* c3 */ \"env\": {}}}\n}} // c4\n}}\n// c5\n",
        mock["env"]
    );
    for (client, file, text, edit) in
        [("codex", ".codex/config.toml", toml, "# c6\n[z]\n"), ("cursor", ".cursor/mcp.json", json, "// c6\n")]
    {
        let sandbox = Sandbox::new();
        sandbox.write(file, text);
        let comments = || {
            let text = fs::read_to_string(sandbox.path(file)).unwrap();
            (1..7).map(|n| text.matches(&format!(" c{n}")).count().to_string()).collect::<String>()
        };
        setup(&sandbox, &[client, "--adopt"]);
        assert_eq!(comments(), "100110");
        sandbox.append(file, edit);
        setup(&sandbox, &[client, "--chats"]);
        assert_eq!(comments(), "100111");
        setup(&sandbox, &[client, "--remove"]);
        assert_eq!(comments(), "111111");
    }
}

#[test]
fn a_server_that_the_client_restricts_is_not_adopted() {
    let servers = json!({"m": mock::entry("legacy")});
    let cases = [
        ("gemini", ".gemini/settings.json", json!({"mcpServers": servers, "mcp": {"excluded": ["m"]}})),
        ("gemini", ".gemini/settings.json", json!({"mcpServers": servers, "mcp": {"allowed": ["more"]}})),
        (
            "claude-code",
            ".claude.json",
            json!({"mcpServers": servers, "projects": {"/a": {"disabledMcpServers": ["m"]}}}),
        ),
        ("claude-code", ".claude/settings.json", json!({"permissions": {"deny": ["mcp__m__reply"]}})),
    ];
    for (client, file, rules) in cases {
        let sandbox = Sandbox::new();
        sandbox.write(".claude.json", json!({"mcpServers": servers}).to_string());
        sandbox.write(file, rules.to_string());
        assert!(
            setup(&sandbox, &[client, "--adopt", "--dry-run"]).contains("a rule in its settings restricts it"),
            "{rules}"
        );
    }
}

#[test]
fn removal_needs_the_store_that_has_the_receipt_unless_that_is_gone() {
    let sandbox = Sandbox::new();
    sandbox.write(".cursor/mcp.json", r#"{"mcpServers": null}"#);
    setup(&sandbox, &["cursor", "--hooks", "--terminal", "--root", "n=docs", "--with-project=docs"]);
    let arguments = settings(&sandbox, ".cursor/mcp.json")["mcpServers"]["lazyctx"]["args"].clone();
    assert!(std::path::Path::new(strings(&arguments)[3].trim_start_matches("--with-project=")).is_absolute());
    assert!(sandbox.run(&["status"]).stdout.contains("\n  n · "));
    fs::remove_dir(sandbox.path("docs")).unwrap();
    assert!(sandbox.run(&["status"]).stdout.contains("which is gone"));

    let output =
        Output::of(sandbox.command(&["setup", "cursor", "--remove"]).env("LAZYCTX_HOME", sandbox.path("other")));
    assert!(output.code == 2 && output.stderr.contains("was set up with the store at"));
    fs::remove_dir_all(sandbox.path("own")).unwrap();
    setup(&sandbox, &["cursor", "--remove"]);
    assert!(home(&sandbox).into_values().flatten().all(|text| !text.contains("lazyctx")));
}

#[test]
fn opencode_gets_its_own_shape_of_entry_in_whichever_file_it_has() {
    for name in ["opencode.json", "opencode.jsonc"] {
        let sandbox = Sandbox::new();
        let file = format!(".config/opencode/{name}");
        sandbox.write("docs/a.txt", "zebra\n");
        sandbox.write(&file, "{\n  // mine\n  \"theme\": \"dark\"\n}\n");
        let original = home(&sandbox);
        assert!(setup(&sandbox, &["opencode", "--root", "docs"]).contains("It works"));
        let entry = settings(&sandbox, &file)["mcp"]["lazyctx"].clone();
        let words = strings(&entry["command"]);
        assert_eq!((&entry["type"], entry.get("args")), (&json!("local"), None));
        let usual = json!({"command": words[0], "args": words[1..], "env": entry["environment"]});
        assert_eq!(launch(&sandbox, &usual).grep("zebra").len(), 1);
        assert!(setup(&sandbox, &["opencode"]).contains("needs no change"));
        assert_eq!(sandbox.run(&["setup", "opencode", "--adopt"]).code, 2);
        setup(&sandbox, &["opencode", "--remove"]);
        assert_eq!(home(&sandbox), original);
    }
}

#[test]
fn a_program_in_a_runners_cache_is_registered_as_a_copy_that_outlasts_it() {
    let sandbox = Sandbox::new();
    let cached = sandbox.path(&format!(".npm/_npx/5a9d/lazyctx{}", std::env::consts::EXE_SUFFIX));
    fs::create_dir_all(cached.parent().unwrap()).unwrap();
    copy_binary(&cached);
    let from_cache = |arguments: &[&str]| Output::of(sandbox.program(cached.to_str().unwrap()).args(arguments));
    assert!(from_cache(&["setup", "cursor", "--dry-run"]).stdout.contains("gets a copy"));
    assert!(!sandbox.path("own/program").exists());
    assert!(from_cache(&["setup", "cursor", "--root", "docs"]).stdout.contains("It works"));
    let copy = settings(&sandbox, ".cursor/mcp.json")["mcpServers"]["lazyctx"]["command"].as_str().unwrap().to_owned();

    // An upgrade replaces the copy while a client is running it.
    let mut server = Server::start(sandbox.program(&copy).arg("serve"));
    server.initialize();
    assert!(from_cache(&["setup", "gemini", "--root", "docs"]).stdout.contains("It works"));
    drop(server);
    fs::remove_dir_all(sandbox.path(".npm")).unwrap();
    setup(&sandbox, &["gemini", "--remove"]);
    assert!(Output::of(sandbox.program(&copy).arg("--version")).stdout.starts_with("lazyctx"));
    setup(&sandbox, &["cursor", "--remove"]);
    assert!(!sandbox.path("own/program").exists());
}
