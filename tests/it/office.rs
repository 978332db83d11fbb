//! PDF and Office files.

use std::fs;
use std::io::Write;
use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use serde_json::json;

use crate::support::*;

fn with_files() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy(Path::new(&fixture("office")), "docs");
    fs::remove_file(sandbox.path("docs/README.md")).unwrap();
    sandbox
}

fn view(name: &str) -> Vec<String> {
    texts(&Sandbox::new().run(&["fetch", &fixture(&format!("office/{name}"))]).stdout)
}

#[test]
fn word_keeps_changes_wrapped_text_merges_and_numbers() {
    let lines = [
        "# Board, 5 March 2025",
        "The launch is on ~~4 May~~18 May.",
        "[comment by Tomas] Check the hall.",
        "Owner: the kiln team",
        "[footnote] Until autumn.",
        "# not a heading",
        "Boxed reminder",
        "# Prices",
        "| Plan | Seats | Price |",
        "| Basic |  | 20 |",
        "| Both plans | ← | 90 |",
        "1. Order clay",
        "  a) Ask twice",
        "2. 仓库搬迁定在四月",
    ];
    assert_eq!(view("minutes.docx"), lines);
    let reply =
        with_files().serve().call("search", json!({"query": "boxed reminder", "since": "2025-03", "until": "2025-03"}));
    assert!(reply.starts_with("## docs/minutes.docx · docx · 2025-03-05\n[1-7] Board, 5 March 2025\n"), "{reply}");
}

#[test]
fn a_sheet_shows_cells_as_typed_and_in_their_columns() {
    let lines = [
        "# Budget",
        "Budget!A1: Spring budget (merged A1:D1)",
        "Budget!A2: Item | Due | Share | Code",
        "Budget!A3: Clay | 2025-04-14 | 47.5% | 00042",
        "Budget!A4: NA |  | 10% | 84",
        "Budget!A40: Glaze",
        "Budget!A1048576:  | XFD1048576: stray",
        "# Old (hidden)",
        "Old!B2 (hidden): Kiln | 0.3",
    ];
    assert_eq!(view("budget.xlsx"), lines);
    assert_eq!(view("not-worked-out.xlsx")[1], "Sums!A1: Clay | 2 | =B1*3");
    for name in ["stock.xls", "stock.ods"] {
        assert_eq!(view(name), ["# Stock", "Stock!A1: Item | Due", "Stock!A2: Clay | 2025-04-14"]);
    }
    let sandbox = with_files();
    let mut server = sandbox.serve();
    for (tool, key) in [("grep", "pattern"), ("search", "query")] {
        let reply = server.call(tool, json!({key: "Glaze", "path": "docs/budget.xlsx"}));
        assert!(
            reply.contains(" Budget!A2: Item | Due | Share | Code\n") && reply.contains("6: Budget!A40: Glaze"),
            "{reply}"
        );
    }
}

#[test]
fn slides_come_in_their_own_order_with_groups_tables_and_notes() {
    let lines = [
        "# Slide 1: Welcome",
        "# Slide 2: Costs",
        "In a group",
        "| Plan | Seats | Price |",
        "| Basic |  | 20 |",
        "At the bottom",
        "[notes] Mention the discount.",
    ];
    assert_eq!(view("talk.pptx"), lines);
}

#[test]
fn a_pdf_reads_down_its_columns_and_along_its_tables_rows() {
    let report = view("report.pdf");
    assert_eq!(report[..2], ["# Page 1", "## Yearly report"]);
    assert!(
        report[2].starts_with("The first column")
            && !report[2].contains("second")
            && report[2].matches("first column tells").count() == 3
    );
    assert_eq!(report[3].matches("the office, where the finance staff worked on the final figures").count(), 3);
    assert_eq!(report[6..8], ["| Plan | Seats | Price |", "| Basic |  | 20 |"]);
    assert_eq!(report[9], "会议决定仓库搬迁定在四月十二日，".repeat(5) + "请各部门提前准备。");
    let across = view("drawn-across.pdf");
    assert_eq!(
        across[1],
        "The potters agreed that the reimbursement of travel costs should be paid out at the end of every second month now."
    );
    let reply = with_files().serve().call("grep", json!({"pattern": "Basic", "path": "docs/report.pdf"}));
    assert!(reply.contains("] page 2 · "), "{reply}");
}

fn layout(name: &str) -> String {
    fixture(&format!("office-layouts/{name}"))
}

#[test]
fn a_statements_amounts_stay_under_their_names_however_those_are_set() {
    let lines = texts(&Sandbox::new().run(&["fetch", &layout("statement.pdf")]).stdout);
    let table = [
        "| Date | Item | Debit | Credit | Balance |",
        "| 01 Mar | Rent | 50.00 |  | 950.00 |",
        "| 02 Mar | Sale |  | 90.00 | 1,040.00 |",
        "| 03 Mar | Tea | 4.00 |  | 1,036.00 |",
    ];
    assert_eq!(lines[5], "OVERDUE");
    for first in [1, 7, 12] {
        assert_eq!(lines[first..first + 4], table);
    }
    assert_eq!(lines[16..18], ["# Page 4", "| 04 Mar | Sale |  | 10.00 | 1,046.00 |"]);
    assert_eq!(lines[20], "Pay within ~~30~~ 45 days for all 10^6 tiles.");
}

#[test]
fn a_sheet_keeps_currencies_and_strikes_and_a_second_table_has_its_own_names() {
    let sandbox = Sandbox::new();
    let lines = texts(&sandbox.run(&["fetch", &layout("quotes.xlsx")]).stdout);
    assert_eq!(lines[2..5], ["Quotes!A2: Acme | $1200", "Quotes!A3: Brandt | €1100", "Quotes!A4: Osei | ~~900~~"]);
    let reply = sandbox.run(&["grep", "Ines", &layout("quotes.xlsx")]).stdout;
    assert!(reply.contains("Driver | Age") && !reply.contains("Supplier"), "{reply}");
}

#[test]
fn lists_side_by_side_stay_under_their_headings() {
    let lines = texts(&Sandbox::new().run(&["fetch", &layout("sides.pptx")]).stdout);
    assert_eq!(lines[1..], ["For", "Cheap", "Quick", "Against", "Loud", "Hot"]);
}

#[test]
fn word_shows_raised_numbers_and_ticked_boxes() {
    let sandbox = Sandbox::new();
    let body = r#"<document><body><p><r><t>10</t></r><r><rPr><vertAlign val="superscript"/></rPr><t>6</t></r>
        <r><t>&#160;re&#173;used </t><sym char="F0FE"/></r></p></body></document>"#;
    let change = |name: &str, bytes| if name == "word/document.xml" { body.into() } else { bytes };
    sandbox.write("docs/a.docx", repacked(&fs::read(fixture("office/minutes.docx")).unwrap(), change).unwrap());
    assert_eq!(texts(&sandbox.run(&["fetch", "docs/a.docx"]).stdout)[0], "10^6 reused ☑");
    assert!(sandbox.run(&["grep", "reused", "docs/a.docx", "--raw"]).stderr.contains("leave out raw"));
    let raw = sandbox.run(&["grep", "reused", "docs", "--raw"]).stdout;
    assert!(raw.contains("not read, being binary"), "{raw}");
}

/// With these paragraphs and tables.
pub fn word_file(body: &str) -> Vec<u8> {
    let styles = r#"<styles><style styleId="Secret"><rPr><vanish/></rPr></style></styles>"#;
    let change = |name: &str, bytes| match name {
        "word/document.xml" => format!("<document><body>{body}</body></document>").into(),
        "word/styles.xml" => styles.into(),
        _ => bytes,
    };
    repacked(&fs::read(fixture("office/minutes.docx")).unwrap(), change).unwrap()
}

fn first_line(name: &str, content: impl AsRef<[u8]>) -> String {
    let sandbox = Sandbox::new();
    sandbox.write(name, content);
    texts(&sandbox.run(&["fetch", name]).stdout).remove(0)
}

#[test]
fn word_reads_equations_symbols_lists_and_hidden_text_as_they_are_shown() {
    let run = |text: &str| format!("<r><t>{text}</t></r>");
    let styled = |style: &str, text: &str| format!("<r><rPr>{style}</rPr><t>{text}</t></r>");
    let raised = r#"<vertAlign val="superscript"/>"#;
    let fraction = format!("<f><num>{}</num><den>{}</den></f>", run("3"), run("4"));
    let power = format!("<sSup><e>{}</e><sup>{}</sup></sSup>", run("x"), run("n+1"));
    let list = r#"<r><fldChar><ffData><ddList><result val="1"/><listEntry val="Gas"/><listEntry val="Wood"/></ddList></ffData></fldChar></r>"#;
    for (runs, meant) in [
        (format!("{}<oMath>{fraction}</oMath>", run("Add 2")), "Add 2 3/4"),
        (format!("<oMath><rad><deg/><e>{power}</e></rad></oMath>"), "√(x^(n+1))"),
        (
            run("50 ")
                + &styled(r#"<rFonts ascii="Symbol"/>"#, "m")
                + r#"<r><t>g </t><sym font="Symbol" char="F0A3"/></r>"#,
            "50 µg ≤",
        ),
        (
            run("2")
                + &styled(raised, "n")
                + &styled(raised, "-1")
                + &run(" 11")
                + &styled(r#"<vertAlign val="subscript"/>"#, "2"),
            "2^(n-1) 11_2",
        ),
        (run("Add") + r"<r><instrText>eq \f(3,</instrText></r><r><instrText>4)</instrText><fldChar/></r>", "Add 3/4"),
        ("<r><t>0:1:3.120 --> 0:1:8.50</t><br/><t>Li Na</t><br/><t>Yes.</t></r>".to_owned(), "[00:01:03] Li Na: Yes."),
        (run("Fuel: ") + list, "Fuel: Wood"),
        (run("9 ") + &styled("<vanish/>", "was ") + &styled(r#"<rStyle val="Secret"/>"#, "8"), "9 [hidden: was 8]"),
    ] {
        assert_eq!(first_line("a.docx", word_file(&format!("<p>{runs}</p>"))), meant);
    }
}

#[test]
fn a_web_page_reads_formulas_symbols_lists_and_hidden_text_as_they_are_shown() {
    for (body, meant) in [
        ("Add 2<math><mfrac><mn>1</mn><mn>2</mn></mfrac></math> cups", "Add 2 1/2 cups"),
        (
            "<math><semantics><msup><mi>x</mi><mn>2</mn></msup><annotation>x^2</annotation></semantics></math><b aria-hidden=true>x2</b>",
            "x^2",
        ),
        (
            "1<sup>1</sup>/<sub>2</sub> on the 2<sup>nd</sup>, <script type=math/tex>x^2</script>",
            "1 1/2 on the 2nd, x^2",
        ),
        ("<ol type=a><li value=9>Pay</ol>", "i. Pay"),
        ("<table><tr><td><p>20<p>500</table>", "| 20; 500 |"),
        ("<b class='old on'>Shown</b>", "Shown"),
        ("50 <span style='font-family: Symbol'>m</span>g", "50 µg"),
        ("Fuel <select><option>Gas<option selected>Wood</select> <input value=7>", "Fuel Wood 7"),
        ("9 <i hidden>was</i><i class=old> <b>8</b></i> <i class=wide>each</i>", "9 [hidden: was] [hidden: 8] each"),
    ] {
        let style = "<style>.old { display: none } .old.on { display: block } @media print { .a { color: red } .wide { display: none } }</style>";
        assert_eq!(first_line("a.html", format!("{style}<p>{body}")), meant);
    }
}

#[test]
fn a_sheet_reads_as_it_is_shown_however_it_was_saved() {
    let rows = [
        "Costs!A5: Clay | 35万元 | HK$1720.5 | 9 (hidden) | ✓",
        "Costs!A6: Glaze | 7.5% | -$1200 [comment: Refunded in May]",
        "Costs!A7 (hidden): Wax | 2026-03-09 | ~~4~~ |  |  |  [comment: Ask again]",
        "Costs!A8: Lead 50 µg, 10^6 | 1,235K (1234567) | 00042",
        "Rates!A2 (hidden): Thrower | 340",
        "Prices hold until June",
    ];
    for name in ["book.xlsx", "book.xls", "book.ods"] {
        let reply = Sandbox::new().run(&["fetch", &layout(name)]).stdout.replace(" by Oda", "");
        assert!(rows.iter().all(|row| reply.contains(&format!("{row}\n"))), "{reply}");
    }
}

#[test]
fn a_chart_has_its_dates_and_percentages_and_does_not_date_its_file() {
    let reply = Sandbox::new().run(&["fetch", &layout("losses.pptx")]).stdout;
    assert_eq!(
        texts(&reply)[2..],
        ["|  | 2026-01-01 | 2026-02-01 |", "| Cracked | 5.1% | 4% |", "[hidden: Old target]"]
    );
    assert!(reply.contains("· pptx · 5 lines"), "{reply}");
}

#[test]
fn a_meeting_in_word_is_a_transcript() {
    let turn = |minute: usize| {
        format!(
            "<p><r><t>{}   {minute}:04</t><br/><t>The kiln is at step {minute}.</t></r></p>",
            ["Oda Vik", "Li Na"][minute % 2]
        )
    };
    let sandbox = Sandbox::new();
    sandbox.write("a.docx", word_file(&(0..30).map(turn).collect::<String>()));
    let reply = sandbox.run(&["grep", "step 2?1\\.", "a.docx", "--since", "00:20:00"]).stdout;
    assert!(reply.contains("· transcript\n[43-44] Li Na 21:04\n44: The kiln is at step 21.\nnote"), "{reply}");
}

#[test]
fn a_contract_in_word_is_no_transcript() {
    let lines =
        ["租赁合同", "甲方：王芳", "乙方：李明", "第一条 租期一年。", "第二条 按月付租。", "甲方：签字", "乙方：签字"];
    let sandbox = Sandbox::new();
    sandbox.write("a.docx", word_file(&lines.map(|line| format!("<p><r><t>{line}</t></r></p>")).concat()));
    assert!(sandbox.run(&["fetch", "a.docx"]).stdout.contains("· docx ·"));
}

#[test]
fn captions_and_mail_keep_all_their_words() {
    assert_eq!(
        first_line("a.vtt", "WEBVTT\n\n00:01.000 --> 00:02.000\n<v Ren&#xE9;e>It&#8217;s a caf&eacute;.\n"),
        "[00:00:01] Renée: It’s a café."
    );
    let head = "From oda@example.org Mon Mar  9 10:00:00 2026\nFrom: oda@example.org\nSubject: Re: Hours\n\n";
    let body = "Hello,\n\nFrom April we close at 6:30.\nNote: ask first.\n>From here on too.\n> It costs 6,350.\n\n";
    let sandbox = Sandbox::new();
    let answer = "In-Reply-To: <1@x>\nSubject: Re: Hours\n\n> Note: ask first.\nNo.\n> Hello,\n";
    let first = head.replace("Subject", "Message-ID: <1@x>\nSubject");
    sandbox.write("a.mbox", [&first, body, head.split("Subject").next().unwrap(), answer].concat());
    let lines = texts(&sandbox.run(&["fetch", "a.mbox"]).stdout);
    assert_eq!(
        lines[2..8],
        [
            "Hello,",
            "From April we close at 6:30.",
            "Note: ask first.",
            "From here on too.",
            "> It costs 6,350.",
            "# Re: Hours"
        ]
    );
    assert_eq!(lines[9..], ["> Note: ask first.", "No.", "[1 quoted line]"]);
}

#[test]
fn chinese_fonts_need_no_map_of_their_own() {
    for name in ["chinese-gbk.pdf", "chinese-ucs2.pdf"] {
        assert_eq!(view(name)[1], "发票金额为3万元整");
    }
}

#[test]
fn what_has_no_text_says_why_and_is_not_counted_as_searched() {
    let sandbox = with_files();
    assert_eq!(view("owner-only.pdf")[1], "The glaze is blue.");
    sandbox.write("docs/old.doc", b"\xd0\xcf\x11\xe0\0\0\x01\0\x02\0\x03\0");
    sandbox.write("docs/broken.docx", b"PK\x03\x04 and no more");
    for _ in ["not indexed", "indexed"] {
        for tool in ["grep", "search"] {
            let reply = sandbox.run(&[tool, "unicorn", "docs", "--root", "docs"]).stdout;
            let parts = [
                "no matches in 17 files",
                "broken.docx (is damaged",
                "locked.pdf (is locked",
                "old.doc (is in an old format",
                "across.pdf: pages with no text, such as scans: 2",
                "and 1 more",
            ];
            assert!(parts.iter().all(|part| reply.contains(part)), "{reply}");
        }
        sandbox.run(&["index", "--root", "docs"]);
    }
    sandbox.serve().fails("fetch", json!({"path": "docs/scan.pdf"}), "unavailable", "is a scan");
    let locked: Vec<u8> = b"\xd0\xcf\x11\xe0"
        .iter()
        .copied()
        .chain("EncryptedPackage".encode_utf16().flat_map(u16::to_le_bytes))
        .collect();
    sandbox.write("docs/locked.xlsx", locked);
    sandbox.serve().fails("fetch", json!({"path": "docs/locked.xlsx"}), "unavailable", "locked with a password");
}

#[test]
fn content_decides_and_each_version_is_read_once() {
    let sandbox = with_files();
    let copy = |from: &str| sandbox.write("docs/misnamed.docx", fs::read(sandbox.path(from)).unwrap());
    copy("docs/budget.xlsx");
    sandbox.run(&["index", "--root", "docs"]);
    let views = || {
        files_under(&sandbox.path("own/cache"))
            .into_iter()
            .filter(|file| file.iter().any(|name| name == "views"))
            .collect::<Vec<_>>()
    };
    let before = views();
    let mut server = sandbox.serve();
    assert!(server.call("fetch", json!({"path": "docs/misnamed.docx"})).contains("Budget!A3"));
    server.fails("fetch", json!({"path": "docs/scan.pdf"}), "unavailable", "is a scan");
    // A view that is made again has files of new names.
    assert!(before.len() > 14 && views() == before);
    copy("docs/talk.pptx");
    assert!(server.call("fetch", json!({"path": "docs/misnamed.docx"})).contains("Slide 2: Costs"));
}

/// A zip with the same parts as `original`, each passed through `change`.
pub fn repacked(original: &[u8], mut change: impl FnMut(&str, Vec<u8>) -> Vec<u8>) -> Option<Vec<u8>> {
    let mut archive = zip::ZipArchive::new(std::io::Cursor::new(original)).ok()?;
    let mut writer = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for place in 0..archive.len() {
        let mut part = archive.by_index(place).unwrap();
        let mut bytes = Vec::new();
        std::io::copy(&mut part, &mut bytes).unwrap();
        let name = part.name().unwrap().into_owned();
        writer
            .start_file(
                &name,
                zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored),
            )
            .unwrap();
        writer.write_all(&change(&name, bytes)).unwrap();
    }
    Some(writer.finish().unwrap().into_inner())
}

#[test]
fn a_file_that_overflows_its_parser_costs_only_itself() {
    let sandbox = with_files();
    let nested = format!("<document>{}{}</document>", "<sdt>".repeat(300_000), "</sdt>".repeat(300_000));
    let original = fs::read(sandbox.path("docs/minutes.docx")).unwrap();
    sandbox.write(
        "docs/a-deep.docx",
        repacked(&original, |name, bytes| if name == "word/document.xml" { nested.clone().into() } else { bytes })
            .unwrap(),
    );
    let reply = sandbox.serve().call("grep", json!({"pattern": "Boxed"}));
    assert!(reply.contains("7: Boxed reminder") && reply.contains("a-deep.docx (is damaged"), "{reply}");
}

#[test]
fn a_long_sheet_is_mapped_like_a_table() {
    let sandbox = with_files();
    let row = |n: u32| {
        format!(
            r#"<row r="{n}"><c r="A{n}" t="inlineStr"><is><t>{}</t></is></c><c r="B{n}"><v>{n}</v></c></row>"#,
            if n == 1 { "Colour" } else { ["red", "blue"][n as usize % 2] }
        )
    };
    let rows = (1..=501).map(row).collect::<String>().replacen("><v>1</v>", r#" t="str"><v>Pots</v>"#, 1);
    let sheet = format!("<worksheet><sheetData>{rows}</sheetData></worksheet>");
    let original = fs::read(sandbox.path("docs/not-worked-out.xlsx")).unwrap();
    sandbox.write(
        "docs/long.xlsx",
        repacked(&original, |name, bytes| if name.ends_with("sheet1.xml") { sheet.clone().into() } else { bytes })
            .unwrap(),
    );
    let map = sandbox.serve().call("browse", json!({"path": "docs/long.xlsx"}));
    assert!(
        ["Sums · 500 rows, 2 columns", "Colour · red ×250, blue ×250", " · 2 to 501"]
            .iter()
            .all(|part| map.contains(part)),
        "{map}"
    );
}

#[test]
fn a_damaged_file_of_any_format_gives_text_an_error_or_a_note() {
    let originals: Vec<_> =
        ["office", "formats"].iter().flat_map(|folder| files_under(Path::new(&fixture(folder)))).collect();
    let sandbox = Sandbox::new();
    let server = std::cell::RefCell::new(sandbox.serve());
    let edits = prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..12);
    let outcome =
        TestRunner::new(seeded(4)).run(
            &(edits, any::<prop::sample::Index>(), any::<bool>()),
            |(edits, end, is_cut)| {
                let damage = |mut bytes: Vec<u8>| {
                    for (place, byte) in edits.iter().filter(|_| !bytes.is_empty()).collect::<Vec<_>>() {
                        let place = place.index(bytes.len());
                        bytes[place] = *byte;
                    }
                    bytes.truncate(if is_cut { end.index(bytes.len() + 1) } else { bytes.len() });
                    bytes
                };
                for original in &originals {
                    let bytes = fs::read(original).unwrap();
                    // A zip's checksums would stop most damage before any reader saw it.
                    let inside = repacked(&bytes, |name, part| {
                        if name.contains("rels") || name.starts_with('[') { part } else { damage(part) }
                    });
                    for damaged in inside.into_iter().chain([damage(bytes)]) {
                        let path = format!("docs/{}", original.file_name().unwrap().display());
                        sandbox.write(&path, damaged);
                        let reply = server.borrow_mut().try_call("browse", json!({"path": path}));
                        prop_assert!(
                            reply.starts_with("## ")
                                || (reply.starts_with("error(") && !reply.starts_with("error(internal)")),
                            "{}",
                            reply
                        );
                    }
                }
                Ok(())
            },
        );
    outcome.unwrap();
}
