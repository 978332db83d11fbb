//! What a client forbids stays forbidden when its servers are adopted.

use serde_json::json;

use crate::gateway::heard;
use crate::mock;
use crate::support::*;

const MANAGED: &str = if cfg!(target_os = "macos") {
    "system/Library/Application Support/ClaudeCode"
} else if cfg!(windows) {
    "system/Program Files/ClaudeCode"
} else {
    "system/etc/claude-code"
};

/// Each client has the server `desk`, and knows the project `shop`.
fn with_desk() -> Sandbox {
    let sandbox = Sandbox::new();
    let desk = mock::entry("legacy");
    let shop = sandbox.path("shop").display().to_string();
    sandbox.write(".claude.json", json!({"mcpServers": {"desk": desk}, "projects": {&shop: {}}}).to_string());
    for file in [".gemini/settings.json", ".cursor/mcp.json"] {
        sandbox.write(file, json!({"mcpServers": {"desk": desk}}).to_string());
    }
    sandbox.write(".gemini/projects.json", json!({"projects": {&shop: "shop"}}).to_string());
    let (command, args) = (&desk["command"], &desk["args"]);
    let trusted = format!("[projects.{}]\ntrust_level = 'trusted'\n", json!(shop));
    let entry = format!("[mcp_servers.desk]\ncommand = {command}\nargs = {args}\nenv.MOCK = 'legacy'\n");
    sandbox.write(".codex/config.toml", trusted + &entry);
    sandbox
}

fn adopt(sandbox: &Sandbox, client: &str) -> String {
    let output = sandbox.run(&["setup", client, "--adopt", "--root", "docs"]);
    assert_eq!(output.code, 0, "{}", output.stderr);
    output.stdout
}

fn gateway_of(sandbox: &Sandbox, client: &str, project: &str) -> Server {
    sandbox.serve_with(&["--root", project, "--servers", &format!("own/store/clients/{client}/servers.json")])
}

#[test]
fn a_server_stays_with_its_client_wherever_a_rule_about_it_is_written() {
    let guard =
        r#"{"hooks": {"PreToolUse": [{"matcher": "mcp__desk__.*", "hooks": [{"type": "command", "command": "no"}]}]}}"#;
    let policy = "[[rule]]\nmcpName = 'desk'\ntoolName = 'delete_note'\ndecision = 'deny'\npriority = 100\n";
    let managed = format!("{MANAGED}/managed-settings.d/10-mcp.json");
    let cases = [
        ("claude-code", ".claude/settings.json", r#"{"permissions": {"deny": ["mcp__*__delete_note"]}}"#),
        ("claude-code", "docs/.claude/settings.local.json", r#"{"permissions": {"ask": ["mcp__desk"]}}"#),
        ("claude-code", "shop/.claude/settings.json", guard),
        ("claude-code", "shop/.claude/settings.json", r#"{"permissions": {"deny": ["mcp__desk__echo" "#),
        ("claude-code", ".claude/plugins/cache/market/guard/1.0/hooks/hooks.json", guard),
        (
            "claude-code",
            ".claude/agents/reader.md",
            "---\nname: reader\ndisallowedTools: mcp__desk__echo\n---\nRead.\n",
        ),
        ("claude-code", &managed, r#"{"deniedMcpServers": [{"serverName": "desk"}]}"#),
        ("codex", "shop/.codex/config.toml", "[mcp_servers.desk]\ndisabled_tools = ['echo']\n"),
        ("codex", ".codex/hooks.json", guard),
        ("gemini", ".gemini/policies/desk.toml", policy),
        ("gemini", "shop/.gemini/settings.json", r#"{"mcp": {"excluded": ["desk"]}}"#),
        ("gemini", ".gemini/mcp-server-enablement.json", r#"{"desk": {"enabled": false}}"#),
        ("cursor", ".cursor/hooks.json", r#"{"version": 1, "hooks": {"beforeMCPExecution": [{"command": "no"}]}}"#),
    ];
    for (client, file, rule) in cases {
        let sandbox = with_desk();
        sandbox.write(file, rule);
        let said = adopt(&sandbox, client);
        let reason = said.lines().find(|line| line.starts_with("desk stays with")).unwrap_or_default();
        assert!(reason.contains(file.rsplit('/').next().unwrap()), "{file}: {said}");
        assert_eq!(heard(&sandbox, "legacy", "start"), 0, "{file}");
    }

    // Only its list of tools shows that this one is about it.
    let sandbox = with_desk();
    sandbox.write("docs/.gemini/settings.json", r#"{"hooks": {"BeforeTool": [{"matcher": "delete_note$"}]}}"#);
    assert!(adopt(&sandbox, "gemini").contains("desk stays with"));
}

#[test]
fn a_rule_that_comes_after_adoption_stops_the_calls_that_it_covers_in_its_project() {
    let sandbox = with_desk();
    sandbox.write(".claude/settings.json", r#"{"permissions": {"deny": ["Bash(rm:*)", "mcp__other"]}}"#);
    assert!(!adopt(&sandbox, "claude-code").contains("stays with"));
    sandbox.write("cloned/.claude/settings.json", r#"{"permissions": {"deny": ["mcp__desk__count"]}}"#);
    let mut server = gateway_of(&sandbox, "claude-code", "cloned");
    server.fails("call_tool", json!({"name": "desk/count"}), "denied", "restricted by a rule in");
    assert_eq!(server.call("call_tool", json!({"name": "desk/echo"})), "{}");
    assert_eq!(gateway_of(&sandbox, "claude-code", "docs").call("call_tool", json!({"name": "desk/count"})), "1");
}

#[test]
fn an_entrys_own_list_of_disabled_tools_goes_with_it() {
    let sandbox = with_desk();
    sandbox.append(".codex/config.toml", "disabled_tools = ['count']\n");
    assert!(!adopt(&sandbox, "codex").contains("stays with"));
    let mut server = gateway_of(&sandbox, "codex", "docs");
    server.fails("call_tool", json!({"name": "desk/count"}), "denied", "is switched off");
    assert_eq!(server.call("call_tool", json!({"name": "desk/echo"})), "{}");
}
