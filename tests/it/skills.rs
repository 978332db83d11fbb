//! Finding skills where clients keep them, checking them, and serving them.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::*;

fn skill(sandbox: &Sandbox, folder: &str, description: &str) {
    let name = folder.rsplit('/').next().unwrap();
    sandbox
        .write(&format!("{folder}/SKILL.md"), format!("---\nname: {name}\ndescription: {description}\n---\nDo it.\n"));
}

fn always_visible(server: &mut Server) -> String {
    server.tools()[5]["description"].as_str().unwrap().to_owned()
}

#[test]
fn the_projects_skills_win_and_a_shadowed_one_is_reported() {
    let sandbox = Sandbox::new();
    skill(&sandbox, "docs/.claude/skills/deploy", "The project's way");
    skill(&sandbox, ".agents/skills/deploy", "The user's way");
    skill(&sandbox, ".gemini/skills/review", "Review code");
    skill(&sandbox, "named/lint", "Lint code");
    let mut server = sandbox.serve_with(&["--root", "docs", "--skills", "named"]);
    let listing = server.call("skill_index", json!({}));
    assert!(
        listing.starts_with("- deploy · The project's way\n- lint · Lint code\n- review · Review code\nnote: shadowed"),
        "{listing}"
    );
    let shadowed = server.call("skill_index", json!({"name": listing.rsplit(' ').next()}));
    assert!(shadowed.contains("shadowed by skills/deploy") && shadowed.contains("The user's way"));
    assert!(!always_visible(&mut server).contains("user's"));

    sandbox.write("own/config.toml", "discover_skills = false");
    assert_eq!(
        entries(&sandbox.serve_with(&["--root", "docs", "--skills", "named"]).call("skill_index", json!({}))),
        ["lint"]
    );
}

#[test]
fn a_models_skill_is_marked_shadows_nothing_and_is_never_always_visible() {
    let sandbox = Sandbox::new();
    skill(&sandbox, ".claude/skills/deploy", "The user's way");
    for name in ["deploy", "tidy"] {
        let content = format!("---\nname: {name}\ndescription: A learnt zebra\n---\n");
        sandbox.serve().call("save", json!({"path": format!("notes/skills/{name}/SKILL.md"), "content": content}));
    }
    let mut server = sandbox.serve();
    assert!(server.call("skill_index", json!({"name": "deploy"})).contains("The user's way"));
    assert!(
        server
            .call("skill_index", json!({"name": "tidy"}))
            .starts_with("## skills/tidy/SKILL.md · markdown · written by a model")
    );
    assert_eq!(
        server.call("skill_index", json!({"query": "zebra"})).matches(" · written by a model · A learnt zebra").count(),
        2
    );
    assert!(always_visible(&mut server).ends_with("Available: deploy (The user's way)."));
    assert_eq!(
        (
            server.grep("zebra").len(),
            server.request("skills/list", json!({}))["result"]["skills"].as_array().unwrap().len()
        ),
        (2, 1)
    );
}

#[cfg(unix)]
#[test]
fn linked_skills_are_found_once_and_a_long_list_is_whole() {
    let sandbox = Sandbox::new();
    for n in 0..297 {
        skill(&sandbox, &format!("all/s{n}"), &format!("{} topic{n}", "Filler words. ".repeat(60)));
    }
    for folder in &["kept/by-folder", "kept/by-file", "all/z/s1"] {
        skill(&sandbox, folder, "Linked");
    }
    sandbox.write("kept/by-file/scripts/go.py", "print(1)");
    std::fs::create_dir(sandbox.path("all/by-file")).unwrap();
    for (target, link) in [
        ("kept/by-folder", "by-folder"),
        ("kept/by-file/SKILL.md", "by-file/SKILL.md"),
        ("all", "loop"),
        ("all/s2", "alias"),
    ] {
        std::os::unix::fs::symlink(sandbox.path(target), sandbox.path("all").join(link)).unwrap();
    }
    let mut server = sandbox.serve_with(&["--skills", "all"]);
    let pages = server.pages("skill_index", json!({"max_tokens": 20000})).join("\n");
    assert!(entries(&pages).len() == 300 && pages.contains("- s1-") && !pages.contains("alias"), "{pages}");
    assert_eq!(entries(&server.call("skill_index", json!({"query": "topic296"})))[0], "s296");
    let script = sandbox.path("kept/by-file/scripts/go.py").canonicalize().unwrap();
    assert!(
        server.call("skill_index", json!({"name": "by-file"})).ends_with(&format!("run it as {}", script.display()))
    );
    assert!(always_visible(&mut server).ends_with("300 skills are available."));

    let mut served = 0;
    let mut cursor = json!({});
    while cursor != json!({"cursor": null}) {
        let page = server.request("skills/list", cursor)["result"].clone();
        served += page["skills"].as_array().unwrap().len();
        cursor = json!({"cursor": page["nextCursor"]});
    }
    assert_eq!(served, 299);
}

#[test]
fn faulty_skills_load_and_are_reported_and_only_valid_ones_are_served() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "all/good/SKILL.md",
        "\u{feff}---\r\nname: good\r\ndescription: >\r\n  Folded\r\n  text\r\nmetadata:\r\n  by: us\r\n---\r\n",
    );
    sandbox.write("all/good/assets/logo 1.png", [0x89, 0xff, 0, 1]);
    let check = || sandbox.run(&["skill-index", "--check", "--skills", "all"]);
    assert_eq!((check().code, check().stdout.as_str()), (0, "1 skill checked, 0 not valid\n"));
    skill(&sandbox, "all/colon", "Release helper: tags and notes");
    skill(&sandbox, "all/Bad--Name", &"long ".repeat(300));
    sandbox.write("all/bare/SKILL.md", "# Title\n\nFirst words.\n");
    sandbox.write("all/other/SKILL.md", "---\nname: else\nmodel: fast\n---\n");
    let report = check();
    let faults = [
        "not YAML",
        "over 1024",
        "single hyphens",
        "no frontmatter",
        "no description",
        "not its folder's",
        "warning · the specification has no model",
        "5 skills checked, 4 not valid",
    ];
    assert!(report.code == 1 && faults.iter().all(|fault| report.stdout.contains(fault)), "{}", report.stdout);

    let mut server = sandbox.serve_with(&["--skills", "all"]);
    let listing = server.call("skill_index", json!({}));
    assert!(
        [
            "bare · First words.",
            "colon · Release helper: tags and notes",
            "good · Folded text",
            "note: read leniently: "
        ]
        .iter()
        .all(|part| listing.contains(part)),
        "{listing}"
    );
    let served = server.request("skills/list", json!({}))["result"]["skills"].clone();
    let [good] = served.as_array().unwrap().as_slice() else { panic!("{served}") };
    assert_eq!(
        (
            &good["frontmatter"]["metadata"]["by"],
            &server.request("skills/get", json!({"uri": good["uri"]}))["result"]["skill"]
        ),
        (&json!("us"), good)
    );
    let read =
        |file: &Value| server.request("resources/read", json!({"uri": file["uri"]}))["result"]["contents"][0].clone();
    let contents: Vec<Value> = good["resources"].as_array().unwrap().iter().map(read).collect();
    let digest: String =
        Sha256::digest(contents[0]["text"].as_str().unwrap()).iter().map(|byte| format!("{byte:02x}")).collect();
    assert_eq!(
        (&good["resources"][0]["digest"], &contents[1]["blob"]),
        (&json!(format!("sha256:{digest}")), &json!("if8AAQ=="))
    );
    assert_eq!(server.request("skills/get", json!({"uri": "skill://colon/SKILL.md"}))["error"]["code"], -32602);
}

#[test]
fn a_skill_for_people_is_not_offered_and_two_different_namesakes_both_are() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "sk/ship/SKILL.md",
        "---\nname: ship\ndescription: Ship it\ndisable-model-invocation: true\n---\nShip.\n",
    );
    skill(&sandbox, "sk/wipe", "Wipe the disk");
    sandbox.write("sk/wipe/agents/openai.yaml", "policy:\n  allow_implicit_invocation: false\n");
    skill(&sandbox, "sk/mobile/deploy", "Send the app to the store");
    skill(&sandbox, "sk/web/deploy", "Publish the site");
    skill(&sandbox, "sk/web-copy/deploy", "Publish the site");
    let mut server = sandbox.serve_with(&["--root", "docs", "--skills", "sk"]);
    let listing = server.call("skill_index", json!({}));
    let names = entries(&listing);
    assert!(names.len() == 2 && listing.contains("Send the app") && listing.contains("Publish the site"), "{listing}");
    assert!(
        server.call("skill_index", json!({"name": names[1]})).contains("Publish the site")
            && !listing.contains("leniently")
    );
    let offered = [
        always_visible(&mut server),
        server.request("skills/list", json!({})).to_string(),
        server.grep("name").concat(),
    ];
    assert!(
        offered.iter().all(|text| text.contains("deploy") && !text.contains("ship") && !text.contains("wipe")),
        "{offered:?}"
    );
    assert!(server.call("skill_index", json!({"query": "ship it"})).starts_with("no matches"));
    server.fails("skill_index", json!({"name": "ship"}), "denied", "for people only");
}
