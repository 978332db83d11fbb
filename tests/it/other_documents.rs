//! OpenDocument, RTF, books, saved pages, Outlook messages and calendars, and what is not read.

use std::io::{Cursor, Write};

use serde_json::json;

use crate::containers::zipped;
use crate::support::*;

fn fetch(name: &str, content: impl AsRef<[u8]>) -> String {
    let sandbox = Sandbox::new();
    sandbox.write(&format!("docs/{name}"), content);
    sandbox.serve().try_call("fetch", json!({"path": name}))
}

fn view(name: &str) -> Vec<String> {
    texts(&fetch(name, std::fs::read(fixture(&format!("office/{name}"))).unwrap()))
}

#[test]
fn one_report_has_its_structure_in_every_format() {
    for name in ["harbour.odt", "harbour-pandoc.odt", "harbour.rtf", "harbour.epub", "harbour.mht"] {
        let lines = view(name);
        for line in [
            "# Season summary",
            "## Opening steps",
            "2. Check the moorings",
            "| South | 海燕 | £55 |",
            "| Total for both berths | ← | £95 |",
        ] {
            assert!(lines.iter().any(|own| own == line), "{name} {line}: {lines:#?}");
        }
    }
    let odt = view("harbour.odt");
    assert_eq!(odt, view("harbour.rtf"));
    let marks = [
        "  - Hemp",
        "[footnote] Takings exclude",
        "~~and doubled ~~each",
        "[comment by Odile Varnay] Confirm",
        "[tide tables](https://",
    ];
    assert!(marks.iter().all(|mark| odt.join("\n").contains(mark)), "{odt:#?}");
    assert!(view("harbour.epub").join("\n").contains("in May.^1 Its"));
}

#[test]
fn slides_have_their_titles_tables_and_notes() {
    let lines = view("harbour.odp");
    assert_eq!(
        lines[3..9],
        [
            "# Slide 2: Supplies",
            "- Rope",
            "  - Hemp",
            "- Paint",
            "[notes] Rope is running low.",
            "# Slide 3: Berth fees"
        ]
    );
    assert_eq!(lines[9], "| Berth | Boat | Fee |");
}

#[test]
fn a_books_chapters_come_in_their_order_under_their_titles() {
    let container = br#"<container><rootfile full-path="b/book.opf"/></container>"#;
    let package = br#"<package><title>Clay</title><item id="a" href="a%20b.html"/><item id="z" href="z.html"/>
        <item id="t" href="toc.ncx" media-type="application/x-dtbncx+xml"/><itemref idref="z"/><itemref idref="a"/></package>"#;
    let contents = br#"<ncx><navMap><navPoint><navLabel>Digging</navLabel><content src="z.html#top"/></navPoint>
        <navPoint><navLabel>Firing</navLabel><content src="a%20b.html"/></navPoint></navMap></ncx>"#;
    let mut parts: Vec<(&str, &[u8])> = vec![
        ("META-INF/container.xml", container),
        ("b/book.opf", package),
        ("b/toc.ncx", contents),
        ("b/a b.html", b"<p>Last</p>"),
        ("b/z.html", b"<title/><p>First</p>"),
    ];
    let sandbox = Sandbox::new();
    sandbox.write("clay.epub", zipped(&parts));
    assert_eq!(texts(&sandbox.run(&["fetch", "clay.epub"]).stdout), ["Clay", "First", "Last"]);
    assert_eq!(texts(&sandbox.run(&["fetch", "clay.epub#Firing"]).stdout), ["Last"]);
    parts.push(("META-INF/encryption.xml", br#"<encryption><CipherReference URI="b/z.html"/></encryption>"#));
    assert!(fetch("clay.epub", zipped(&parts)).contains("protected against copying"));
}

#[test]
fn rtf_is_read_in_its_fonts_code_pages() {
    for (rtf, meant) in [
        (r"{\rtf1\ansi caf\'e9 预算 😀 ok\par}".to_owned(), "café 预算 😀 ok"),
        (
            r"{\rtf1\ansi\ansicpg936{\fonttbl{\f0\fcharset134 \'cb\'ce\'cc\'e5;}}\f0 \'d4\'a4\'cb\'e3 ok\par}"
                .to_owned()
                + "\r\n\0",
            "预算 ok",
        ),
        (
            r"{\rtf1{\fonttbl\f0\fcharset0 Arial;\f1\fcharset204 Arial;\f2 Symbol;}caf\'e9 {\f1 \'e4\'e0} 5 {\f2 m}g}"
                .into(),
            "café да 5 µg",
        ),
        (
            r"{\rtf1\u-10179?\u-8704? {\uc2\u39044\'d4\'a4}{\*\unknown no}{\pict\bin3 }{}} 10{\super 6} {\v x} \{a\}}"
                .into(),
            "😀 预[image] 10^6 [hidden: x] {a}",
        ),
        (r"{\rtf1\fromhtml1{\*\htmltag <h2>}\htmlrtf\b\htmlrtf0 A < B{\*\htmltag </h2>}}".into(), "## A < B"),
        (
            r"{\rtf1\ansicpg936{\fonttbl{\f0\fcharset0 A;}}M\'fcller, Gr\'f6\'dfe \'a35 {\'d4\'a4\'cb\'e3}}".into(),
            "Müller, Größe £5 预算",
        ),
        (r#"{\rtf1 50 {\field{\*\fldinst SYMBOL 109 \\f "Symbol" \\s 12}{\fldrslt}}g}"#.into(), "50 µg"),
        (
            r"{\rtf1{\field{\*\fldinst FORMCHECKBOX{\*\formfield{\ffres25{\*\ffname A}\ffdefres1}}}{\fldrslt}} a}"
                .into(),
            "☒ a",
        ),
        (r"{\rtf1{\field{\*\fldinst FORMDROPDOWN{\*\formfield{\ffres1{\*\ffl No}{\*\ffl Yes}}}}} a}".into(), "Yes a"),
        (r"{\rtf1{\field{\*\fldinst EQ \\* jc2 \\o\\ad(\\s\\up 9(kan),\u28450?)}{\fldrslt}} a}".into(), "漢 a"),
        (r"{\rtf1 a{\field{\*\fldinst EQ \\o(AB,\\s\\up6(>))}{\fldrslt}}}".into(), r"a \o(AB,\s\up6(>))"),
        (r#"{\rtf1 a{\field{\*\fldinst SYMBOL 0xB1 \\f "Symbol"}}b}"#.into(), "a±b"),
        (r"{\rtf1\ansicpg932{\fonttbl{\f0\fcharset0 A;}}{\'83\'65\'83\'58\'83\'67} M\'fcller}".into(), "テスト Müller"),
        (
            r"{\rtf1\ansicpg950{\fonttbl{\f0\fcharset0 A;}}\'b7\'7c\'ad\'70{ don\'92t, 20\'b0C}}".into(),
            "會計 don’t, 20°C",
        ),
        (r"{\rtf1{\shp{\*\shpinst{\sp{\sn wzName}{\sv No}}{\sp{\sn gtextUNICODE}{\sv Sale}}}}}".into(), "Sale"),
        (r"{\rtf1{\stylesheet{\s1 heading 18446744073709551615;}}\s1 Kiln\par}".into(), "Kiln"),
        (r"{\rtf1{\stylesheet{\s1\outlinelevel0 heading 11;}}\s1 Kiln\par}".into(), "# Kiln"),
        (r"{\rtf1\trowd\cellx10\cellx20\intbl a\cell b".into(), "| a | b |"),
    ] {
        assert_eq!(texts(&fetch("letter.doc", &rtf)), [meant], "{rtf}");
    }
}

#[test]
fn an_open_document_keeps_its_indents_and_equations() {
    let body = r#"<o:document-content xmlns:o="o"><o:body><o:p> <o:s o:c="4"/>b = 1</o:p><o:p>So <o:frame><o:object o:href="./Object 1"/></o:frame> is left</o:p></o:body></o:document-content>"#;
    let math = r#"<?xml version="1.0"?><math xmlns="m"><mfrac><mn>3</mn><mn>4</mn></mfrac></math>"#;
    let file = zipped(&[("content.xml", body.as_bytes()), ("Object 1/content.xml", math.as_bytes())]);
    assert_eq!(texts(&fetch("a.odt", file)), ["    b = 1", "So 3/4 is left"]);
}

#[test]
fn a_page_saved_for_word_is_read_and_no_mark_joins_its_words() {
    let start = "Message-ID: <1@wiki>\nSubject: Exported\nContent-Type: multipart/related; boundary=b\n\n--b\n";
    let page =
        "<p>Caf\u{e9} 12<a href=#n class=footnote-ref>1</a> <ruby>K<rp>(</rp><rt>kay<rb>i<rt>eye<rp>)</ruby>ln</p>";
    let part = "Content-Type: text/html; charset=windows-1252\n\n";
    let saved = encoding_rs::WINDOWS_1252.encode(&format!("{start}{part}{page}\n--b--\n")).0.into_owned();
    let reply = fetch("page.doc", saved);
    assert!(texts(&reply) == ["Café 12^1 Kiln"] && !reply.contains("note:"), "{reply}");
}

#[test]
fn a_saved_page_is_read_in_its_own_encoding() {
    let start = "From: <Saved by a browser>\r\nMIME-Version: 1.0\r\nContent-Type: multipart/related; boundary=b\r\n\r\n--b\r\nContent-Type: text/html\r\n\r\n";
    let page = encoding_rs::GBK.encode("<p>渡轮在晚上九点四十分出发，请提前到达码头。</p>").0;
    let saved = [start.as_bytes(), &page, b"\r\n--b\r\nContent-Type: text/css\r\n\r\np {}\r\n--b--\r\n"].concat();
    assert_eq!(texts(&fetch("page", saved)), ["渡轮在晚上九点四十分出发，请提前到达码头。"]);
}

/// A message of 2026-03-09 with these streams.
fn outlook(streams: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let sent = (1_773_065_107u128 + 11_644_473_600) * 10_000_000;
    let table = [
        vec![0; 32],
        (sent << 64 | 0x0039_0040).to_le_bytes().into(),
        (936u128 << 64 | 0x3FFD_0003).to_le_bytes().into(),
    ]
    .concat();
    let mut file = cfb::CompoundFile::create(Cursor::new(Vec::new())).unwrap();
    for (path, bytes) in streams.iter().chain([&("__properties_version1.0", table)]) {
        let path = format!("/{}", path.replace('#', "__substg1.0_"));
        file.create_storage_all(path.rsplit_once('/').unwrap().0).unwrap();
        file.create_stream(&path).unwrap().write_all(bytes).unwrap();
    }
    file.into_inner().into_inner()
}

#[test]
fn an_outlook_message_has_its_people_its_body_in_any_form_and_its_attachments() {
    let wide = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
    let bodies = [
        ("#1000001F", wide("Fire at noon.")),
        ("#10130102", b"<p>Fire at <b>noon</b>.</p>".to_vec()),
        ("#10090102", compressed_rtf::compress_rtf(r"{\rtf1 Fire at noon.\par}").unwrap()),
    ];
    for body in bodies {
        let message = outlook(&[
            ("#0037001E", encoding_rs::GBK.encode("开窑").0.into()),
            ("#0C1A001F", wide("Mara")),
            ("#0C1F001F", wide("/O=CLUB/CN=MARA")),
            ("__recip_0/#3001001F", wide("Teo")),
            ("__recip_0/#39FE001F", wide("teo@example.org")),
            ("__attach_0/#3707001F", wide("cones.txt")),
            ("__attach_0/#37010102", b"Cone 6".to_vec()),
            body,
        ]);
        let sandbox = Sandbox::new();
        sandbox.write("a.msg", message);
        let lines = [
            "# 2026-03-09 14:05:07Z 开窑",
            "From: Mara; To: Teo <teo@example.org>",
            "Fire at noon.",
            "[attachment] cones.txt (6 B)",
        ];
        assert_eq!(texts(&sandbox.run(&["fetch", "a.msg"]).stdout), lines);
        assert_eq!(texts(&sandbox.run(&["fetch", "a.msg/cones.txt"]).stdout), ["Cone 6"]);
    }
}

#[test]
fn a_calendar_is_dated_by_its_events_however_it_was_saved() {
    let saved = std::fs::read_to_string(fixture("formats/studio.ics")).unwrap();
    let lines = texts(&fetch("a.ics", &saved));
    let at = saved.find("炉").unwrap() + 1;
    let folded_in_a_character = [&saved.as_bytes()[..at], b"\r\n\t", &saved.as_bytes()[at..]].concat();
    for other in [
        saved.replace('\r', "").into_bytes(),
        format!("\u{feff}{}", saved.replace("SUMMARY", "summary")).into(),
        folded_in_a_character,
        saved.replace("TIMEZONE:Asia/Shanghai", "TIMEZONE:Asia/Shanghai ").into(),
    ] {
        assert_eq!(texts(&fetch("export.txt", other)), lines);
    }
    let sandbox = Sandbox::new();
    let april =
        sandbox.run(&["grep", "^#", &fixture("formats/studio.ics"), "--since", "2026-04", "--until", "2026-04"]).stdout;
    assert_eq!(texts(&april), ["# 2026-04-12 09:00 to 10:30 Asia/Shanghai: Glaze class"]);
    let on = |day: &str| {
        sandbox.run(&["search", "窑炉 class", &fixture("formats/studio.ics"), "--since", day, "--until", day]).stdout
    };
    assert!(on("2026-03-10").contains("窑炉检修"), "{}", on("2026-03-10"));
    assert!(on("2026-04-26").contains("Glaze class") && !on("2026-04-19").contains("Glaze class"));
    // Only a reply that uses times says how they are taken.
    let path = fixture("formats/studio.ics");
    let notes = |reply: String| reply.matches("an event that repeats").count();
    let dated = sandbox.run(&["sql", &format!("SELECT time FROM '{path}'")]).stdout;
    let plain = sandbox.run(&["grep", "nowhere", &path]).stdout;
    assert_eq!([on("2026-04-26"), on("2026-04-19"), dated, plain].map(notes), [1, 1, 1, 0]);
}

#[test]
fn events_come_in_order_of_their_instants_with_their_links_and_files() {
    let events = [
        "SUMMARY:Late\nDTSTART;TZID=Eastern Standard Time:20260310T090000\nX-COLOUR:mauve",
        "SUMMARY:Early\nDTSTART;TZID=Asia/Shanghai:20260310T180000\nCONFERENCE;VALUE=URI:https://meet.test/1\n\
         ATTACH;FILENAME=plan.pdf:https://files.test/2\nATTACH;ENCODING=BASE64:AAAA\nATTACH:data:,AAAA\nX-ALT-DESC:<p>The agenda</p>",
    ];
    let sandbox = Sandbox::new();
    let events = events.map(|event| format!("BEGIN:VEVENT\n{event}\nEND:VEVENT\n")).concat();
    sandbox.write("a.ics", format!("BEGIN:VCALENDAR\n{events}END:VCALENDAR\n"));
    let expected = [
        "# 2026-03-10 18:00 Asia/Shanghai: Early",
        "Join: https://meet.test/1; Attached: plan.pdf <https://files.test/2>, a file, a file",
        "The agenda",
        "# 2026-03-10 09:00 Eastern Standard Time: Late",
    ];
    assert_eq!(texts(&sandbox.run(&["fetch", "a.ics"]).stdout), expected);
    assert!(sandbox.run(&["grep", "mauve", "a.ics"]).stdout.contains("raw: true finds it"));
}

#[test]
fn an_events_other_times_are_in_its_own_zone_or_name_theirs() {
    for (home, start, other, shown) in [
        ("", ";TZID=Asia/Shanghai:20260302T070000", "EXDATE:20260308T230000Z", "Except: 2026-03-09 07:00"),
        ("America/Lima", ";TZID=Asia/Shanghai:20260302T070000", "RDATE:20260308T230000Z", "Also on: 2026-03-09 07:00"),
        ("Asia/Shanghai", ":20260301T230000Z", "EXDATE:20260308T230000Z", "Except: 2026-03-09 07:00"),
        ("", ";TZID=China Standard Time:20260302T070000", "EXDATE:20260308T230000Z", "Except: 2026-03-09 07:00"),
        ("", ";TZID=Our own:20260302T070000", "EXDATE:20260308T230000Z", "Except: 2026-03-08 23:00 UTC"),
        ("", ":20260302T070000Z", "RDATE;TZID=Europe/Oslo:20260309T080000", "Also on: 2026-03-09 08:00 Europe/Oslo"),
        ("Asia/Shanghai", ":20260302", "COMPLETED:20260308T230000Z", "Done: 2026-03-09 07:00 Asia/Shanghai"),
    ] {
        let saved =
            format!("BEGIN:VCALENDAR\nX-WR-TIMEZONE:{home}\nBEGIN:VEVENT\nDTSTART{start}\n{other}\nEND:VEVENT\n");
        assert_eq!(texts(&fetch("a.ics", saved))[1], shown);
    }
}

#[test]
fn a_window_finds_an_event_at_each_time_that_it_repeats() {
    let events = [
        // It ends in the night before its fourth time, and its second is moved.
        "SUMMARY:Standup\nUID:1\nDTSTART;TZID=Asia/Shanghai:20260302T070000\nRRULE:FREQ=WEEKLY;UNTIL=20260322T155959Z",
        "SUMMARY:Moved\nUID:1\nDTSTART;TZID=Asia/Shanghai:20260310T070000\nRECURRENCE-ID:20260308T230000Z",
        "SUMMARY:Review\nDTSTART;TZID=China Standard Time:20260303T070000\nRRULE:FREQ=WEEKLY;UNTIL=20260316T230000Z",
        "SUMMARY:Birthday\nDTSTART;VALUE=DATE:19900316\nRRULE:FREQ=YEARLY\nEXDATE;VALUE=DATE:20270316",
        "SUMMARY:Fair\nDTSTART;VALUE=DATE:20260101\nDTEND;VALUE=DATE:20260104\nRRULE:FREQ=MONTHLY;COUNT=3",
        "SUMMARY:Market\nUID:2\nDTSTART:20250106T100000\nRRULE:FREQ=WEEKLY;COUNT=3\nRRULE:FREQ=MONTHLY;COUNT=2",
        "SUMMARY:Later\nUID:2\nDTSTART:20250114T100000\nRECURRENCE-ID;RANGE=THISANDFUTURE:20250113T100000",
        "SUMMARY:Visit\nDTSTART:20260105T100000\nRDATE:20260323T100000",
    ];
    let calendar = |events: &[&str]| {
        let events: String = events.iter().map(|event| format!("BEGIN:VEVENT\n{event}\nEND:VEVENT\n")).collect();
        format!("BEGIN:VCALENDAR\n{events}END:VCALENDAR\n")
    };
    let sandbox = Sandbox::new();
    sandbox.write("docs/all.ics", calendar(&events[..7]));
    sandbox.write("docs/one.ics", calendar(&events[7..]));
    for is_indexed in [false, true] {
        if is_indexed {
            sandbox.index();
        }
        let mut server = sandbox.serve();
        for (since, until, expected) in [
            ("2026-03-03", "2026-03-03", "Fair Review"),
            ("2026-03-09", "2026-03-09", ""),
            ("2026-03-10", "2026-03-10", "Review Moved"),
            ("2026-03-16", "2026-03-16", "Birthday Standup"),
            ("2026-03-16 08:00", "18:00", "Birthday"),
            ("2026-03-17", "2026-03-17", "Review"),
            ("2026-03-18", "2026-12", "Visit"),
            ("2025-01-21", "2025-01-21", "Later"),
            ("2025-02-06", "2025-02-06", "Market"),
            ("2027", "2027", ""),
            ("2040", "", "Birthday"),
        ] {
            let found = server.call("grep", json!({"pattern": "^# ", "since": since, "until": until}));
            let titles: Vec<String> =
                texts(&found).iter().map(|line| line.rsplit(' ').next().unwrap().into()).collect();
            assert_eq!(titles.join(" "), expected, "{since}: {found}");
        }
    }
}

#[test]
fn what_is_not_read_says_how_to_convert_it() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/old.doc", outlook(&[]));
    sandbox.write("docs/old.PPT", outlook(&[]));
    sandbox.write("docs/talk.m4a", [0; 40]);
    sandbox.write("docs/note.txt", "clay\n");
    let mut server = sandbox.serve();
    server.fails("fetch", json!({"path": "old.PPT"}), "unavailable", "--convert-to pptx");
    server.fails("fetch", json!({"path": "talk.m4a"}), "invalid_argument", "Transcribe");
    assert!(server.call("grep", json!({"pattern": "clay"})).contains("--convert-to docx"));
    assert!(server.call("grep", json!({"pattern": "glaze"})).contains("Transcribe"));
}
