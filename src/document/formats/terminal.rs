//! Recorded terminals: asciinema's casts, and what `script` and `lazyctx shell` write.

use std::io::{self, BufRead};

use super::screen::Screen;
use super::{Format, Render, Sample, json};
use crate::document::Kind;
use crate::document::view::Output;

pub static CAST: Format =
    Format { name: "cast", kind: Kind::Terminal, recognises: is_cast, render: Render::Whole(cast) };
pub static SCRIPT: Format =
    Format { name: "script", kind: Kind::Terminal, recognises: is_script, render: Render::Whole(script) };

fn is_cast(sample: &Sample) -> bool {
    let header = &sample.json;
    (header["version"] == 2 && header["width"].is_u64()) || (header["version"] == 3 && header["term"]["cols"].is_u64())
}

/// `script`'s first line, or the code for a window's size with which our own recordings start.
fn is_script(sample: &Sample) -> bool {
    ["Script started on ", "脚本启动于 ", "\x1b[8;"].iter().any(|start| sample.text.starts_with(start))
}

fn cast(input: &mut dyn BufRead, output: &mut Output) -> io::Result<()> {
    let (mut screen, mut parser, mut bytes) = (Screen::new(output), vte::Parser::new(), Vec::new());
    while super::read_line(input, &mut bytes)? > 0 {
        let line = String::from_utf8_lossy(&bytes);
        match json::parse(&line) {
            Ok(header) if header.is_object() => {
                let size = |old: &str, new: &str| header[old].as_u64().or(header["term"][new].as_u64()).unwrap_or(0);
                screen.resize(size("width", "cols"), size("height", "rows"));
            }
            // What was typed may be a password, so only output is shown.
            Ok(event) if event[1] == "o" => {
                parser.advance(&mut screen, event[2].as_str().unwrap_or_default().as_bytes())
            }
            Ok(event) if event[1] == "r" => {
                let (columns, rows) = event[2].as_str().and_then(|size| size.split_once('x')).unwrap_or_default();
                screen.resize(columns.parse().unwrap_or(0), rows.parse().unwrap_or(0));
            }
            Err(_) if !line.starts_with('#') && !line.trim().is_empty() => screen.output().skip_record(),
            _ => {}
        }
        screen.output().check()?;
        bytes.clear();
    }
    screen.finish();
    Ok(())
}

fn script(input: &mut dyn BufRead, output: &mut Output) -> io::Result<()> {
    let (mut screen, mut parser, mut first) = (Screen::new(output), vte::Parser::new(), Vec::new());
    super::read_line(input, &mut first)?;
    parser.advance(&mut screen, &first);
    let header = String::from_utf8_lossy(&first);
    let size = |name: &str| header.split_once(name)?.1.split('"').next()?.parse().ok();
    size("COLUMNS=\"").zip(size("LINES=\"")).inspect(|(columns, rows)| screen.resize(*columns, *rows));
    while let bytes @ [_, ..] = input.fill_buf()? {
        parser.advance(&mut screen, bytes);
        let length = bytes.len();
        input.consume(length);
        screen.output().check()?;
    }
    screen.finish();
    Ok(())
}
