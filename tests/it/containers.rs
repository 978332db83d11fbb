//! Files inside others: zips as folders, and a mail's attachments.

use std::io::{Cursor, Write};

use serde_json::json;
use zip::write::SimpleFileOptions;

use crate::office::word_file;
use crate::support::*;

pub fn zipped(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in files {
        zip.start_file(*name, SimpleFileOptions::default()).unwrap();
        zip.write_all(content).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn replaced(mut bytes: Vec<u8>, old: &[u8], new: &[u8]) -> Vec<u8> {
    while let Some(at) = bytes.windows(old.len()).position(|window| window == old) {
        bytes[at..at + old.len()].copy_from_slice(new);
    }
    bytes
}

#[test]
fn a_zip_is_a_folder_in_every_tool() {
    let sandbox = Sandbox::new();
    let (long, word) = (log_lines(0..3000), word_file("<p><r><t>The lease ends in May.</t></r></p>"));
    let inner = zipped(&[("deep.txt", b"the lease is in the safe\n")]);
    let files: [(&str, &[u8]); 4] = [
        ("a/app.log", long.as_bytes()),
        ("a/lease.docx", &word),
        ("rent.csv", b"flat,rent\n1,900\n2,700\n"),
        ("old.zip", &inner),
    ];
    sandbox.write("docs/papers.ZIP", zipped(&files));
    for is_indexed in [false, true] {
        if is_indexed {
            sandbox.index();
        }
        let mut server = sandbox.serve();
        assert_eq!(entries(&server.call("browse", json!({"path": "docs"}))), ["docs/papers.ZIP"]);
        assert_eq!(
            entries(&server.call("browse", json!({"path": "papers.ZIP/a"}))),
            ["docs/papers.ZIP/a/app.log", "docs/papers.ZIP/a/lease.docx"]
        );
        assert_eq!(entries(&server.call("glob", json!({"pattern": "**/*.txt"}))), ["docs/papers.ZIP/old.zip/deep.txt"]);
        assert_eq!(server.grep("lease").len(), 2);
        let found = quotes(&server.call("grep", json!({"pattern": log_id(2999)})));
        assert_eq!((found[0].0.as_str(), found[0].1), ("docs/papers.ZIP/a/app.log", 3000));
        assert_eq!(
            texts(&server.call("fetch", json!({"path": "docs/papers.ZIP/a/app.log:2000"}))),
            [long.lines().nth(1999).unwrap()]
        );
        assert!(server.call("search", json!({"query": "when does the lease end"})).contains("ends in May"));
        assert!(
            server.call("sql", json!({"query": "SELECT sum(rent) FROM 'docs/papers.ZIP/rent.csv'"})).contains("| 1600")
        );
        server.fails("fetch", json!({"path": "docs/papers.ZIP/rent.cvs"}), "not_found", "rent.csv");
    }
    assert!(sandbox.run(&["grep", "safe", "docs/papers.ZIP/old.zip"]).stdout.contains("deep.txt"));
    assert!(sandbox.run(&["grep", "safe", "docs/*.ZIP"]).stdout.contains("deep.txt"));
    let mut as_root = sandbox.serve_with(&["--root", "docs/papers.ZIP"]);
    assert_eq!(as_root.grep("lease").len(), 2);
    assert!(as_root.call("fetch", json!({"path": "rent.csv"})).contains("1,900"));
}

#[test]
fn a_zip_that_is_replaced_is_read_anew() {
    let sandbox = Sandbox::new();
    let version = |word: &str| zipped(&[("a.txt", (log_lines(0..3000) + word).as_bytes())]);
    sandbox.write("docs/a.zip", version("first"));
    sandbox.index();
    let mut server = sandbox.serve();
    assert_eq!(server.grep("first").len(), 1);
    sandbox.write("docs/a.zip", version("again"));
    assert_eq!((server.grep("first").len(), server.grep("again").len()), (0, 1));
}

#[test]
fn the_rules_of_a_folder_hold_inside_a_zip() {
    let sandbox = Sandbox::new();
    let token = format!("plum ghp_{}\n", "0123456789".repeat(4));
    let names = [
        ".env",
        "out/a.txt",
        "out/a.log",
        "node_modules/a.txt",
        "__MACOSX/._a.txt",
        "own/a.txt",
        "theirs/a.txt",
        "a.tmp",
        "../../up.txt",
    ];
    let mut files: Vec<(&str, &[u8])> = names.iter().map(|name| (*name, &b"plum\n"[..])).collect();
    files.extend([(".gitignore", &b"out/\n"[..]), (".cursorignore", b"own/\n"), ("ci.txt", token.as_bytes())]);
    sandbox.write("docs/a.zip", zipped(&files));
    sandbox.write("docs/.cursorignore", "theirs\n");
    sandbox.write("docs/.gitignore", "*.tmp\n");
    let mut server = sandbox.serve();
    let found = server.call("grep", json!({"pattern": "plum"}));
    let mut paths: Vec<String> = quotes(&found).into_iter().map(|(path, ..)| path).collect();
    paths.sort();
    assert_eq!(paths, ["docs/a.zip/ci.txt", "docs/a.zip/out/a.log", "docs/a.zip/up.txt"]);
    assert!(found.contains("[masked]") && found.contains(".env (credentials)") && !found.contains("own/"), "{found}");
    for (path, says) in [(".env", "credential"), ("own/a.txt", "hidden"), ("theirs/a.txt", "hidden")] {
        server.fails("fetch", json!({"path": format!("docs/a.zip/{path}")}), "denied", says);
    }
    for path in ["out", "node_modules/a.txt", "a.tmp"] {
        assert!(
            server.call("grep", json!({"pattern": "plum", "path": format!("docs/a.zip/{path}")})).contains("1: plum")
        );
    }
}

#[test]
fn entries_with_one_name_are_all_read_and_all_hidden_by_it() {
    let sandbox = Sandbox::new();
    let zip = zipped(&[
        ("notes/one.txt", b"plum, at first\n"),
        ("notes/two.txt", b"plum, later\n"),
        ("own/one.txt", b"plum, private\n"),
        ("own/two.txt", b"plum, private too\n"),
    ]);
    sandbox.write("docs/a.zip", replaced(zip, b"two.txt", b"one.txt"));
    sandbox.write("docs/.cursorignore", "/a.zip/own/one.txt\n");
    let found = quotes(&sandbox.serve().call("grep", json!({"pattern": "plum"})));
    let mut found: Vec<String> = found.into_iter().map(|(path, _, text)| format!("{path} {text}")).collect();
    found.sort();
    assert_eq!(found, ["docs/a.zip/(2)/notes/one.txt plum, at first", "docs/a.zip/notes/one.txt plum, later"]);
}

#[test]
fn a_zip_packed_with_deflate64_is_read() {
    let sandbox = Sandbox::new();
    // Written by 7-Zip.
    sandbox.write("docs/a.zip", include_bytes!("../../fixtures/zips/deflate64.zip"));
    let found = sandbox.serve().call("grep", json!({"pattern": "plum"}));
    assert_eq!(quotes(&found), [("docs/a.zip/far.txt".to_owned(), 20_001, "plum".to_owned())]);
}

#[test]
fn names_from_chinese_windows_read_rightly() {
    let (gbk, utf_8) = (encoding_rs::GBK, encoding_rs::UTF_8);
    for (encoding, names) in [
        (gbk, &["会议纪要/三月预算讨论.txt"][..]),
        // Too few to tell by, and some are valid UTF-8.
        (gbk, &["简历.txt"]),
        (gbk, &["报价单.txt", "附件1.txt", "附件2.txt"]),
        (gbk, &["图片1.txt", "目录.txt"]),
        (gbk, &["会议纪要.txt", "通知.txt"]),
        (encoding_rs::BIG5, &["會議記錄與預算報告.txt"]),
        (encoding_rs::SHIFT_JIS, &["会議のメモ.txt"]),
        (gbk, &["学校.txt", "图1.txt"]),
        (encoding_rs::EUC_KR, &["회의록과 예산 보고서 초안.txt"]),
        (gbk, &["年度工程计划.txt"]),
        (utf_8, &["книга.txt", "možnost.txt", "20°C £5 «Café».txt"]),
        (utf_8, &["résumé.txt", "отчет.txt", "目录.txt"]),
    ] {
        let stand_in = |at: usize| ["x", "y", "z"][at].repeat(encoding.encode(names[at]).0.len());
        let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
        for at in 0..names.len() {
            zip.start_file(stand_in(at), SimpleFileOptions::default().system(zip::System::Dos)).unwrap();
            zip.write_all(b"passed\n").unwrap();
        }
        let named = |zip, at: usize| replaced(zip, stand_in(at).as_bytes(), &encoding.encode(names[at]).0);
        let sandbox = Sandbox::new();
        sandbox.write("a.zip", (0..names.len()).fold(zip.finish().unwrap().into_inner(), named));
        let found = sandbox.run(&["grep", "passed", "a.zip"]).stdout;
        assert!(names.iter().all(|name| found.contains(&format!("a.zip/{name}"))), "{names:?}: {found}");
    }
}

#[test]
fn a_zip_that_cannot_be_read_says_why_and_costs_only_itself() {
    let sandbox = Sandbox::new();
    let size = |size: u32| size.to_le_bytes();
    let sound = zipped(&[("a.txt", &[b'a'; 54_321])]);
    sandbox.write("docs/bomb.zip", replaced(sound.clone(), &size(54_321), &size(4_000_000_000)));
    sandbox.write("docs/cut.zip", &sound[..sound.len() - 30]);
    sandbox.write("docs/short.zip", replaced(sound.clone(), &size(54_321), &size(54_000)));
    sandbox.write("docs/deep.zip", (0..3).fold(sound, |inner, _| zipped(&[("in.zip", &inner)])));
    sandbox.write("docs/note.txt", "aaa\n");
    let mut server = sandbox.serve();
    server.fails("browse", json!({"path": "docs/bomb.zip"}), "limit", "300 times its size");
    server.fails("browse", json!({"path": "docs/cut.zip"}), "unavailable", "download or copy it again");
    assert!(server.try_call("glob", json!({"pattern": "docs/cut.zip/**"})).contains("is damaged"));
    server.fails("fetch", json!({"path": "docs/short.zip/a.txt"}), "unavailable", "checksum");
    assert!(server.call("grep", json!({"pattern": "aaa", "path": "docs/deep.zip"})).contains("is packed 3 deep"));
    let found = server.call("grep", json!({"pattern": "aaa"}));
    assert!(texts(&found) == ["aaa"] && found.contains("note: skipped"), "{found}");
}

#[test]
fn a_zipped_slack_export_has_its_names() {
    let sandbox = Sandbox::new();
    let day = json!([{"type": "message", "user": "U1", "ts": "1773065107.000100", "text": "Fired."}]).to_string();
    let people = json!([{"id": "U1", "real_name": "Mara"}]).to_string();
    sandbox.write(
        "docs/slack.zip",
        zipped(&[("kiln/2026-03-09.json", day.as_bytes()), ("users.json", people.as_bytes())]),
    );
    assert!(sandbox.run(&["grep", "Fired", "docs"]).stdout.contains("Mara: Fired."));
}

fn mail(subject: &str, files: &[(&str, &[u8])]) -> String {
    use base64::Engine;
    let part = |(name, bytes): &(&str, &[u8])| {
        let encoded = base64::prelude::BASE64_STANDARD.encode(bytes);
        format!(
            "--b\nContent-Disposition: attachment; filename=\"{name}\"\nContent-Type: application/octet-stream\nContent-Transfer-Encoding: base64\n\n{encoded}\n"
        )
    };
    format!(
        "From: mara@example.org\nDate: 9 Mar 2026 14:05:00 +0800\nSubject: {subject}\nMIME-Version: 1.0\n\
         Content-Type: multipart/mixed; boundary=b\n\n--b\n\nSee the papers.\n{}--b--\n",
        files.iter().map(part).collect::<String>()
    )
}

#[test]
fn attachments_open_under_their_mail_and_are_searched_with_it() {
    let sandbox = Sandbox::new();
    let (word, zip) = (word_file("<p><r><t>Clay costs 40.</t></r></p>"), zipped(&[("z.txt", b"Clay is due.")]));
    let one = mail(
        "Offer",
        &[
            ("offer.docx", &word),
            ("a.txt", b"Clay one"),
            ("a.txt", b"Clay two"),
            ("more.zip", &zip),
            (".env", b"Clay key"),
            (".pgpass", b"Clay key"),
            ("C:\\\\me\\\\.pgpass", b"Clay key"),
        ],
    );
    sandbox.write("docs/offer.eml", &one);
    let separator = "From mara@example.org Mon Mar  9 14:05:00 2026\n";
    let messages =
        [mail("None", &[]), mail("Two", &[("a.txt", b"Glaze two")]), mail("Three", &[("a.txt", b"Glaze three")])];
    sandbox.write("docs/all.mbox", messages.map(|message| format!("{separator}{message}\n")).concat());
    sandbox.write("docs/1773065107.M1", mail("Kept", &[("a.txt", b"Slip")]));
    let mut server = sandbox.serve();
    let shown = server.call("fetch", json!({"path": "docs/offer.eml"}));
    assert!(
        shown.contains("[attachment] (2)/a.txt (8 B)") && shown.contains("attachments open as docs/offer.eml/"),
        "{shown}"
    );
    for path in ["docs", "docs/offer.eml"] {
        let mut found = texts(&server.call("grep", json!({"pattern": "Clay", "path": path})));
        found.sort();
        assert_eq!(found, ["Clay costs 40.", "Clay is due.", "Clay one", "Clay two"]);
    }
    for (path, said) in [
        ("offer.eml/(2)/a.txt", "Clay two"),
        ("all.mbox/2/a.txt", "Glaze two"),
        ("all.mbox/3/a.txt", "Glaze three"),
        ("1773065107.M1/a.txt", "Slip"),
    ] {
        assert_eq!(texts(&server.call("fetch", json!({"path": path}))), [said]);
    }
    assert_eq!(server.call("grep", json!({"pattern": "Glaze", "until": "2026-03"})).matches(": Glaze").count(), 2);
    assert_eq!(entries(&server.call("glob", json!({"pattern": "docs/all.mbox/*/*.txt"}))).len(), 2);
    assert!(server.call("sql", json!({"query": "SELECT count(*) FROM 'all.mbox'"})).ends_with("| 3"));
    let mut from = |name: &str| server.call("search", json!({"query": "clay due", "from": name}));
    assert!(from("Mara").contains("Clay is due.") && !from("Teo").contains("Clay is due."));
    server.fails("fetch", json!({"path": "docs/offer.eml/.env"}), "denied", "credential");
}
