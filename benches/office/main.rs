//! How fast PDF and Office files are read, beside MarkItDown, and what very large ones cost.
//!
//! `BENCH_FILES` is a folder of files, and `BENCH_PYTHON` a Python that has MarkItDown. Peak memory needs GNU time.

#![allow(clippy::print_stdout, reason = "the figures are its output")]

use std::fmt::Write as _;
use std::fs;
use std::io::Write as _;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

const BINARY: &str = env!("CARGO_BIN_EXE_lazyctx");
/// It prints the seconds that converting took. Starting Python and loading MarkItDown are not counted.
/// A file that it fails on costs it only the time until then.
const PEER: &str = "import sys, time, markitdown
reader = markitdown.MarkItDown()
began = time.perf_counter()
for path in sys.argv[1:]:
    try: reader.convert(path)
    except markitdown.FileConversionException: pass
print(time.perf_counter() - began)";

fn main() {
    let work = tempfile::tempdir().unwrap();
    if let Some(folder) = std::env::var_os("BENCH_FILES") {
        let files: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
        for ending in ["docx", "pptx", "xlsx", "pdf", ""] {
            let some: Vec<&Path> = files
                .iter()
                .map(AsRef::as_ref)
                .filter(|file: &&Path| file.to_string_lossy().ends_with(ending))
                .collect();
            compare(if ending.is_empty() { "all" } else { ending }, &some);
        }
    }
    for (name, small, large) in [("pdf", pdf(100), pdf(1000)), ("xlsx", workbook(20_000), workbook(500_000))] {
        let file = work.path().join(format!("generated.{name}"));
        fs::write(&file, small).unwrap();
        compare(&format!("generated {name}"), &[&file]);
        fs::write(&file, large).unwrap();
        for call in ["first", "second"] {
            let mut command = Command::new("time");
            command.args(["-f", "%e s, %M KiB at most", BINARY, "search", "flange"]).arg(&file);
            let output = command.env("LAZYCTX_HOME", work.path().join("home")).output().unwrap();
            assert!(String::from_utf8_lossy(&output.stdout).contains("flange"));
            print!("large {name}, {call} search: {}", String::from_utf8_lossy(&output.stderr));
        }
    }
}

/// One process and an empty cache for each file, and one file at a time.
fn compare(label: &str, files: &[&Path]) {
    let mut ours = 0.0;
    for file in files {
        let home = tempfile::tempdir().unwrap();
        let began = Instant::now();
        let output = Command::new(BINARY)
            .args(["fetch", "--start", "-1"])
            .arg(file)
            .env("LAZYCTX_HOME", home.path())
            .output()
            .unwrap();
        ours += began.elapsed().as_secs_f64();
        assert!(output.status.success(), "{}", file.display());
    }
    let python = std::env::var_os("BENCH_PYTHON").unwrap_or("python3".into());
    let peer = Command::new(python).args(["-c", PEER]).args(files).output().unwrap();
    let theirs: f64 = String::from_utf8_lossy(&peer.stdout).trim().parse().expect("MarkItDown is installed");
    println!("{label}, {} files: {ours:.2} s against {theirs:.2} s, {:.1} times", files.len(), theirs / ours);
}

/// Fifty lines a page.
fn pdf(pages: usize) -> Vec<u8> {
    let kids: Vec<String> = (0..pages).map(|page| format!("{} 0 R", 4 + 2 * page)).collect();
    let mut objects = vec![
        "<</Type/Catalog/Pages 2 0 R>>".to_owned(),
        format!("<</Type/Pages/Count {pages}/Kids[{}]>>", kids.join(" ")),
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>".to_owned(),
    ];
    for page in 0..pages {
        let mut text = String::from("BT /F 10 Tf 14 TL 60 780 Td ");
        for line in 0..50 {
            let part = if (page, line) == (pages - 3, 7) { "flange" } else { "bracket" };
            write!(
                text,
                "(Clause {page}.{line} says that the supplier delivers each {part} within thirty days of the order.)' "
            )
            .unwrap();
        }
        objects.push(format!(
            "<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Resources<</Font<</F 3 0 R>>>>/Contents {} 0 R>>",
            5 + 2 * page
        ));
        objects.push(format!("<</Length {}>>\nstream\n{text}ET\nendstream", text.len() + 2));
    }
    let mut file = String::from("%PDF-1.4\n");
    let mut table = format!("xref\n0 {}\n0000000000 65535 f \n", objects.len() + 1);
    for (number, object) in (1..).zip(&objects) {
        writeln!(table, "{:010} 00000 n ", file.len()).unwrap();
        write!(file, "{number} 0 obj\n{object}\nendobj\n").unwrap();
    }
    format!("{file}{table}trailer\n<</Size {}/Root 1 0 R>>\nstartxref\n{}\n%%EOF\n", objects.len() + 1, file.len())
        .into()
}

/// Two columns of text and four of numbers, in the wrapping of a fixture.
fn workbook(rows: usize) -> Vec<u8> {
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/office/not-worked-out.xlsx");
    let mut original = zip::ZipArchive::new(fs::File::open(fixture).unwrap()).unwrap();
    let mut file = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    let sheet = "xl/worksheets/sheet1.xml";
    let replaced = original.index_for_name(sheet);
    for place in (0..original.len()).filter(|place| Some(*place) != replaced) {
        file.raw_copy_file(original.by_index(place).unwrap()).unwrap();
    }
    let mut xml =
        String::from(r#"<worksheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"><sheetData>"#);
    for row in 1..=rows {
        write!(xml, r#"<row r="{row}">"#).unwrap();
        for (column, text) in
            [('A', format!("Customer {row}")), ('B', if row == rows - 3 { "flange" } else { "bracket" }.into())]
        {
            write!(xml, r#"<c r="{column}{row}" t="inlineStr"><is><t>{text}</t></is></c>"#).unwrap();
        }
        for (column, factor) in ('C'..='F').zip([1.0, 0.37, 12.5, 0.004]) {
            write!(xml, r#"<c r="{column}{row}"><v>{:.2}</v></c>"#, row as f64 * factor).unwrap();
        }
        xml.push_str("</row>");
    }
    file.start_file(sheet, zip::write::SimpleFileOptions::default()).unwrap();
    write!(file, "{xml}</sheetData></worksheet>").unwrap();
    file.finish().unwrap().into_inner()
}
