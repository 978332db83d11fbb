//! Generated text to measure on. The same seed always gives the same files.

use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use serde_json::{Value, json};

pub const LOG_FILES: u64 = 5;
const SERVICES: [&str; 6] = ["orders", "billing", "gateway", "search", "mailer", "stock"];
const EVENTS: [&str; 8] = [
    "INFO request served status=200",
    "INFO session opened for user",
    "INFO cache refreshed with entries",
    "WARN slow query on table invoices",
    "WARN connection refused, retrying peer",
    "ERROR task attempt timed out after",
    "INFO 订单已创建 编号",
    "DEBUG block received from node",
];

/// The `n`th number of a fixed pseudo-random sequence.
fn random(n: u64) -> u64 {
    xxhash_rust::xxh3::xxh3_64(&n.to_le_bytes())
}

/// The id on line `line` of the first log.
pub fn request_id(line: u64) -> String {
    format!("{:016x}", random(line))
}

/// Logs with fresh numbers and a unique id on each line, and one rare line in the middle of each.
pub fn logs(folder: &Path, bytes: u64) -> std::io::Result<()> {
    fs::create_dir_all(folder)?;
    for file in 0..LOG_FILES {
        let mut out = BufWriter::new(File::create(folder.join(format!("{file}.log")))?);
        let mut written = 0;
        let mut number = file << 40;
        let mut rare = format!("FATAL orders DatabaseConnectionError: pool exhausted 连接池耗尽 ticket=QX-{file}\n");
        while written < bytes / LOG_FILES {
            let pick = random(!number);
            let service = SERVICES[pick as usize % 6];
            let event = EVENTS[(pick >> 8) as usize % 8];
            let second = (number - (file << 40)) / 50;
            let id = request_id(number);
            let time = format!(
                "2026-03-{:02}T{:02}:{:02}:{:02}.{:03}Z",
                9 + second / 86_400,
                second / 3600 % 24,
                second / 60 % 60,
                second % 60,
                (pick >> 16) % 1000
            );
            let mut line = format!(
                "{time} {service}[{}] {event} {} took={}ms req={id}\n",
                4000 + pick % 40,
                pick >> 40,
                (pick >> 28) % 900
            );
            if written > bytes / LOG_FILES / 2 {
                line.push_str(&std::mem::take(&mut rare));
            }
            out.write_all(line.as_bytes())?;
            written += line.len() as u64;
            number += 1;
        }
        out.flush()?;
    }
    Ok(())
}

/// Small files of talk, a hundred to a folder. Each ends in its own ticket number.
pub fn notes(folder: &Path, count: u64) -> std::io::Result<()> {
    let talk: Vec<&str> = include_str!("../../fixtures/demo/meetings/q3-planning.txt").lines().collect();
    for note in 0..count {
        let mut text: String =
            (0..64).flat_map(|line| [talk[random(note << 8 | line) as usize % talk.len()], "\n"]).collect();
        let _ = writeln!(text, "Filed under {}", request_id(note));
        let subfolder = folder.join((note / 100).to_string());
        fs::create_dir_all(&subfolder)?;
        fs::write(subfolder.join(format!("{note}.txt")), text)?;
    }
    Ok(())
}

/// An agent's history, nearly all of it screenshots.
pub fn history(path: &Path, megabytes: u64) -> std::io::Result<()> {
    let mut out = BufWriter::new(File::create(path)?);
    let image = "iVBORw0KGgo+".repeat(166_000);
    for turn in 0..megabytes / 2 {
        let asked = if turn == megabytes / 4 { "the zebra crossing" } else { "the checkout page" };
        let content = format!(
            r#"[{{"type":"image","source":{{"type":"base64","data":"{image}"}}}},{{"type":"text","text":"Look at {asked}."}}]"#
        );
        writeln!(
            out,
            r#"{{"parentUuid":null,"type":"user","uuid":"{turn}","message":{{"role":"user","content":{content}}}}}"#
        )?;
    }
    out.flush()
}

/// A JSON array on one line.
pub fn array(path: &Path, megabytes: u64) -> std::io::Result<()> {
    let mut out = BufWriter::new(File::create(path)?);
    out.write_all(br#"[{"event":"the zebra crossing"}"#)?;
    for n in 0..megabytes * 9250 {
        let service = SERVICES[random(n) as usize % 6];
        let event = EVENTS[random(!n) as usize % 8];
        write!(out, r#",{{"id":{n},"service":"{service}","event":"{event}","request":"{}"}}"#, request_id(n))?;
    }
    out.write_all(b"]")?;
    out.flush()
}

pub fn transcript(path: &Path, megabytes: u64) -> std::io::Result<()> {
    let talk = include_str!("../../fixtures/demo/meetings/q3-planning.txt");
    fs::write(path, talk.repeat(megabytes as usize * 1_000_000 / talk.len()) + "Ines: Mind the zebra crossing.\n")
}

/// A report that is one long table.
pub fn page(path: &Path, megabytes: u64) -> std::io::Result<()> {
    let row = |n| {
        format!("<tr><td>{n}</td><td>test_case_{n}</td><td><span class=\"ok\">passed</span></td><td>0.1</td></tr>\n")
    };
    let rows: String = (0..megabytes * 10_000).map(row).collect();
    fs::write(path, format!("<!doctype html><html><body><table>{rows}</table>the zebra crossing</body></html>"))
}

/// Files of tool definitions, fifty to a server.
pub fn tools(folder: &Path, count: u64) -> std::io::Result<()> {
    let words: Vec<&str> = include_str!("../../fixtures/demo/meetings/q3-planning.txt")
        .split(|c: char| !c.is_ascii_alphabetic())
        .filter(|word| word.len() > 3)
        .collect();
    let phrase = |seed: u64, length: u64| {
        Vec::from_iter((0..length).map(|n| words[random(seed << 8 | n) as usize % words.len()])).join(" ")
    };
    fs::create_dir_all(folder)?;
    for server in 0..count / 50 {
        let tool = |n: u64| {
            let field =
                |f: u64| (format!("field{f}"), json!({"type": "string", "description": phrase(n << 8 | f, 12)}));
            let schema = json!({"type": "object", "properties": Value::from_iter((1..6).map(field))});
            json!({"name": format!("{}_{n}", phrase(n, 1)), "description": phrase(n, 40), "inputSchema": schema})
        };
        let tools = Value::from_iter((server * 50..(server + 1) * 50).map(tool));
        fs::write(folder.join(format!("server{server}.json")), json!({"tools": tools}).to_string())?;
    }
    Ok(())
}

/// A ChatGPT export, with conversations of twenty turns.
pub fn export(path: &Path, megabytes: u64) -> std::io::Result<()> {
    let lines: Vec<&str> = include_str!("../../fixtures/demo/meetings/q3-planning.txt").lines().collect();
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    let mut zip = zip::ZipWriter::new(BufWriter::new(File::create(path)?));
    zip.start_file("conversations.json", zip::write::SimpleFileOptions::default().compression_level(Some(1)))?;
    let (mut written, mut number) = (0, 0);
    while written < megabytes * 1_000_000 {
        let time = 1_700_000_000 + number * 3000;
        let node = |turn: u64| {
            let line = |n: u64| lines[random(number << 16 | turn << 8 | n) as usize % lines.len()].rsplit(": ").next();
            let mut said: Vec<&str> = (0..if turn.is_multiple_of(2) { 2 } else { 20 }).filter_map(line).collect();
            said.extend((number == 77 && turn == 4).then_some("Mind the zebra crossing."));
            let author = json!({"role": if turn.is_multiple_of(2) { "user" } else { "assistant" }});
            let message = json!({"id": request_id(number ^ turn), "author": author, "create_time": time + turn, "content": {"parts": [said.join("\n")]}});
            (turn.to_string(), json!({"message": message, "parent": turn.checked_sub(1).map(|last| last.to_string())}))
        };
        let mapping: serde_json::Map<_, _> = (0..20).map(node).collect();
        let conversation =
            json!({"title": format!("Talk {number}"), "create_time": time, "mapping": mapping, "current_node": "19"});
        let text = format!("{}{conversation}", if number == 0 { "[" } else { "," });
        zip.write_all(text.as_bytes())?;
        (written, number) = (written + text.len() as u64, number + 1);
    }
    zip.write_all(b"]")?;
    zip.finish()?.flush()
}
