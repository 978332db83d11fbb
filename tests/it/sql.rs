//! `sql`: exact figures from tables, results, logs and talk, however they were saved.

use std::collections::BTreeMap;

use serde_json::json;

use crate::support::*;

fn ask(server: &mut Server, query: &str) -> String {
    server.call("sql", json!({"query": query}))
}

/// A reply's rows, without the columns' names.
fn rows(reply: &str) -> Vec<&str> {
    reply.lines().filter_map(|line| line.strip_prefix("| ")).skip(1).collect()
}

fn serving(files: &[(&str, &str)]) -> (Sandbox, Server) {
    let sandbox = Sandbox::new();
    files.iter().for_each(|(name, text)| sandbox.write(&format!("docs/{name}"), text));
    let server = sandbox.serve();
    (sandbox, server)
}

#[test]
fn blanks_are_no_zeros_and_nothing_is_rounded() {
    let table = "oven,load kg\nA,2000000.125\nB,\nC,4000000.25\nD,N/A\nE,9000000\nF,broken\nG,0\n";
    let (_sandbox, mut server) = serving(&[("a.csv", table)]);
    let reply = ask(&mut server, r#"SELECT avg("load kg"), median("load kg"), count("load kg") FROM 'a.csv'"#);
    assert_eq!(rows(&reply), ["3750000.09375 | 3000000.1875 | 4"]);
    assert!(reply.contains("2 blank") && reply.contains("line 7 \"broken\""), "{reply}");
}

#[test]
fn a_table_saved_in_other_ways_gives_the_same_sums() {
    let ways = [
        ("clean.csv", "day,item,cost\n2026-03-14,flour,1234.5\n2026-03-15,salt,20\n2026-04-21,flour,13500\n"),
        (
            "grouped.csv",
            "day,item,cost\r\n3/14/2026,flour,\"1,234.5\"\r\n3/15/2026,salt,20\r\n4/21/2026,flour,\"13,500\"\r\n",
        ),
        (
            "german.csv",
            "\u{feff}Day;Item;Cost\n14.03.2026;flour;1.234,5\n15.03.2026;salt;20\n21.04.2026;flour;13.500\n",
        ),
        (
            "titled.csv",
            "Purchases\n\nday,item,cost\n14 Mar 2026,flour,$1234.50\n\n15 Mar 2026,salt,$20.00\n21 Apr 2026,flour,$13500.00\nTotal,,$14754.50\n",
        ),
        (
            "tabs.tsv",
            "day\titem\tcost\n2026年3月14日\tflour\t1234.5\n2026年3月15日\tsalt\t20\n2026年4月21日\tflour\t13500\n",
        ),
        (
            "page.md",
            "# Purchases\n\n| day | item | cost |\n|---|---|---|\n| 2026-03-14 | flour | 1,234.5 |\n| 2026-03-15 | salt | 20 |\n| 2026-04-21 | flour | 13,500 |\n",
        ),
        (
            "list.json",
            r#"[{"day": "2026-03-14", "item": "flour", "cost": 1234.5}, {"day": "2026-03-15", "item": "salt", "cost": 20}, {"day": "2026-04-21", "item": "flour", "cost": 13500}]"#,
        ),
    ];
    let (_sandbox, mut server) = serving(&ways);
    for (name, _) in ways {
        let reply = ask(&mut server, &format!("SELECT substr(day, 1, 7), sum(cost) FROM '{name}' GROUP BY 1"));
        assert_eq!(rows(&reply), ["2026-03 | 1254.5", "2026-04 | 13500"], "{name}");
    }
    assert_eq!(rows(&ask(&mut server, "SELECT sum(cost), count(DISTINCT file) FROM 'docs/*.csv'")), ["59018 | 4"]);
}

#[test]
fn a_total_is_not_summed_again_but_can_be_asked_for() {
    let (_sandbox, mut server) = serving(&[("a.csv", "Bakery\n\nitem,cost\nrye,4\noats,7\nspelt,19\nTotal,30\n")]);
    let reply = ask(&mut server, "SELECT sum(cost), max(cost) FROM 'a.csv' WHERE item != 't'");
    assert!(rows(&reply) == ["30 | 19"] && reply.contains("taken for a total: line 7"), "{reply}");
    assert_eq!(rows(&ask(&mut server, "SELECT item FROM 'a.csv' ORDER BY cost DESC LIMIT 1")), ["spelt"]);
    assert_eq!(rows(&ask(&mut server, "SELECT round(cost / 2) FROM 'a.csv' WHERE item LIKE '%total%'")), ["15"]);
    assert_eq!(rows(&ask(&mut server, "SELECT * FROM 'a.csv'")).len(), 4);
}

#[test]
fn a_total_stays_out_unless_it_is_all_that_is_asked_for() {
    let table = "k,v\na,10\nb,20\nSubtotal,30\nc,6\nSubtotal,6\nTotal,36\nAverage,12\n";
    let (_sandbox, mut server) = serving(&[("a.csv", table)]);
    for query in [
        "SELECT sum(v) AS 'Total' FROM 'a.csv'",
        "SELECT sum(v) FROM 'a.csv' WHERE k <> 'total'",
        "SELECT sum(v) FROM 'a.csv' WHERE k != 'Total' AND k NOT LIKE 'Sub%'",
        "SELECT sum(v) FROM 'a.csv' WHERE k = 'Total'",
        "SELECT (SELECT sum(v) FROM 'a.csv') WHERE 'Total' = 'Total'",
    ] {
        assert_eq!(rows(&ask(&mut server, query)), ["36"], "{query}");
    }
}

#[test]
fn times_levels_and_extracted_numbers_compare_as_they_are_meant() {
    let log = "2026-03-14 08:00:00 INFO took 90 ms\n2026-03-14 09:00:00 WARN took 1200 ms\n2026-03-14 10:00:00 ERROR took 5 ms\n";
    let table = "at,n\n2026-03-14T01:00:00+08:00,1\n2026-03-14T09:00:00+08:00,2\n";
    let (_sandbox, mut server) = serving(&[("a.log", log), ("b.csv", table)]);
    for (condition, count) in [
        (r"regexp_extract(message, '(\d+) ms') > 1000", "1"),
        (r"regexp_extract(message, '(\d+) ms') = '90'", "1"),
        ("time BETWEEN '2026-03-14 08:00' AND '2026-03-14 09:00'", "2"),
        ("time < '2026/03/01'", "0"),
        ("level >= 'warn'", "2"),
    ] {
        let reply = ask(&mut server, &format!("SELECT count(*) FROM 'a.log' WHERE {condition}"));
        assert_eq!(rows(&reply), [count], "{condition}");
    }
    for (query, note) in [
        ("SELECT count(*) FROM 'a.log' WHERE time > '09:30'", "compare time(time)"),
        ("SELECT max(time) - min(time) FROM 'a.log'", "unixepoch(time)"),
        ("SELECT count(*) FROM 'a.log' WHERE upper(level) IN ('WARN', 'ERROR')", "spelt warning"),
    ] {
        assert!(ask(&mut server, query).contains(note), "{query}");
    }
    let reply =
        ask(&mut server, "SELECT date(at), sum(n) FROM 'b.csv' WHERE at >= '2026-03-14T01:00:00+08:00' GROUP BY 1");
    assert!(rows(&reply) == ["2026-03-14 | 3"] && reply.contains("at is in +08:00"), "{reply}");
}

#[test]
fn codes_and_long_ids_stay_as_written() {
    let (_sandbox, mut server) = serving(&[("a.csv", "post,parcel\n00731,98765432109876543210987\n54321,6\n")]);
    let reply = ask(&mut server, "SELECT post, parcel FROM 'a.csv' WHERE post = '00731'");
    assert_eq!(rows(&reply), ["00731 | 98765432109876543210987"]);
}

#[test]
fn a_miss_lists_the_columns() {
    let (_sandbox, mut server) = serving(&[("a.csv", "shop,sales_gbp\nHythe,3\nRye,4\n")]);
    for query in ["SELECT sum(sales) FROM 'a.csv'", "SELECT sum(\"sales\") FROM 'a.csv'"] {
        server.fails("sql", json!({"query": query}), "invalid_argument", "shop (text: Hythe), sales_gbp (number: 3)");
    }
    let reply = ask(&mut server, "SELECT count(*) FROM 'a.csv' WHERE shop = 'hythe'");
    assert!(reply.contains("shop has values such as Hythe, Rye"), "{reply}");
}

#[test]
fn a_column_is_known_whatever_its_separators() {
    let (_sandbox, mut server) = serving(&[("a.csv", "loafType,Unit Price,a_b,a b\nrye,3,1,2\nloaf_type,4,1,2\n")]);
    let query = "SELECT sum(t.unit_price) FROM 'a.csv' t WHERE loaf_type = 'loaf_type'";
    assert_eq!(rows(&ask(&mut server, query)), ["4"]);
    server.fails("sql", json!({"query": "SELECT ab FROM 'a.csv'"}), "invalid_argument", "no column");
}

#[test]
fn a_logs_rare_keys_are_named_rather_than_shown() {
    let line = |n| format!("2026-05-04T08:00:{n:02}Z INFO baked tray={n}{}\n", if n == 9 { " burnt=2" } else { "" });
    let (_sandbox, mut server) = serving(&[("a.log", &(0..40).map(line).collect::<String>())]);
    let reply = ask(&mut server, "SELECT * FROM 'a.log' LIMIT 1");
    assert!(reply.contains("| message | tray\n") && reply.contains("few entries have: burnt"), "{reply}");
    let reply = ask(&mut server, "SELECT time FROM 'a.log' WHERE burnt = 2");
    assert!(rows(&reply) == ["2026-05-04 08:00:09"] && reply.contains("time is in UTC"), "{reply}");
}

#[test]
fn a_maps_query_works() {
    let table: String = (0..2000).map(|n| format!("{},{n}\n", ["north", "south"][n % 2])).collect();
    let (_sandbox, mut server) = serving(&[("a.csv", &format!("sales area,units\n{table}"))]);
    let map = server.call("browse", json!({"path": "a.csv"}));
    let query = map.split_once("sql takes it as a table: ").unwrap().1.lines().next().unwrap();
    assert_eq!(rows(&ask(&mut server, query)), ["north | 1000 | 999", "south | 1000 | 1000"]);
}

#[test]
fn nested_json_joins_with_a_table() {
    let loans = json!({"page": [1], "body": {"loans": [{"days": 3, "by": {"card": 8}}, {"days": 9, "by": {"card": 8}}, {"days": 2, "by": {"card": 5}}]}});
    let (_sandbox, mut server) = serving(&[("l.json", &loans.to_string()), ("r.csv", "card,reader\n5,Ana\n8,李雷\n")]);
    let query = r#"SELECT reader, sum(days) FROM 'l.json' JOIN 'r.csv' ON card = "by.card" GROUP BY 1 ORDER BY 2"#;
    assert_eq!(rows(&ask(&mut server, query)), ["Ana | 2", "李雷 | 12"]);
}

#[test]
fn a_folder_of_logs_is_one_table_with_their_own_fields() {
    let level = |n: u64| if n / 60 == 1 && n.is_multiple_of(4) { "ERROR" } else { "INFO" };
    let time = |n: u64| format!("2026-05-04T08:{:02}:{:02}Z", n / 60, n % 60);
    let plain: String = (0..=180).map(|n| format!("{} {} baked tray {n} took={n}ms\n", time(n), level(n))).collect();
    let keyed = |n| format!("{}\n", json!({"ts": time(n), "level": level(n).to_lowercase(), "msg": "sold a loaf"}));
    let (_sandbox, mut server) = serving(&[("a.log", &plain), ("b.log", &(0..180).map(keyed).collect::<String>())]);
    let errors = "SELECT substr(time, 12, 5), count(*) FROM 'docs' WHERE level = 'ERROR' GROUP BY 1";
    assert_eq!(rows(&ask(&mut server, errors)), ["08:01 | 30"]);
    let slow = r"SELECT percentile(took, 95), max(CAST(regexp_extract(message, 'tray (\d+)') AS INT)) FROM 'a.log'";
    assert_eq!(rows(&ask(&mut server, slow)), ["171 | 180"]);
    let minute = "SELECT count(*) FROM 'docs' WHERE time >= '2026-05-04T08:01' AND time < '2026-05-04 08:02'";
    assert_eq!(rows(&ask(&mut server, minute)), ["120"]);
}

#[test]
fn times_in_several_zones_compare_as_instants() {
    let table = "who,at\nAna,2026-05-04T09:00:00+02:00\nLi,2026-05-04T13:30:00+08:00\nBo,2026-05-04T08:00:00Z\n";
    let mail = |who: &str, date: &str| {
        format!(
            "From x Mon May  4 09:00:00 2026\nFrom: {who} <a@example.com>\nDate: Mon, 4 May 2026 {date}\nSubject: Rye\n\nMore rye.\n\n"
        )
    };
    let mailbox = mail("Ana", "09:00:00 +0200") + &mail("Li", "13:30:00 +0800");
    let (_sandbox, mut server) = serving(&[("a.csv", table), ("b.mbox", &mailbox)]);
    let reply = ask(&mut server, "SELECT who, min(at) FROM 'a.csv'");
    assert!(rows(&reply) == ["Li | 2026-05-04T07:30:00"] && reply.contains("2 times of another zone"), "{reply}");
    let reply = ask(&mut server, "SELECT substr(speaker, 1, 2), substr(min(time), 12, 5) FROM 'b.mbox'");
    assert_eq!(rows(&reply), ["Li | 07:30"]);
}

#[test]
fn text_around_json_and_a_record_cut_short_are_noted_and_hide_no_other() {
    let lines =
        "// exported on Monday\n{\"n\": 1}\n{\"n\": 2}\n{\"n\": 400, \"by\": \"A\n{\"n\": 4}\n{\"n\": 8}\n{\"n\": 900,";
    let (_sandbox, mut server) =
        serving(&[("a.jsonl", lines), ("b.json", "```json\n[\n{\"n\": 1},\n{\"n\": 2}\n]\n```\n")]);
    let reply = ask(&mut server, "SELECT count(*), sum(n) FROM 'a.jsonl'");
    assert!(rows(&reply) == ["4 | 15"] && reply.contains("left out 3 pieces of damaged JSON"), "{reply}");
    assert_eq!(rows(&ask(&mut server, "SELECT count(*), sum(n) FROM 'b.json'")), ["2 | 3"]);
}

#[test]
fn a_key_among_thousands_can_be_named() {
    let records: String = (0..1500).map(|n| format!("{{\"id\": {n}, \"key{n}\": 7}}\n")).collect();
    let (_sandbox, mut server) = serving(&[("a.jsonl", &records)]);
    assert_eq!(rows(&ask(&mut server, "SELECT sum(key1400) FROM 'a.jsonl'")), ["7"]);
}

#[test]
fn talk_has_its_speakers() {
    let (_sandbox, mut server) = serving(&[("a.txt", &(crate::asking::chatter(40) + "Bo: That is all.\n"))]);
    let reply = ask(&mut server, "SELECT speaker, count(*), max(line) FROM 'a.txt' GROUP BY 1");
    assert_eq!(rows(&reply), ["Ana | 20 | 39", "Bo | 21 | 41"]);
}

#[test]
fn it_only_reads_what_other_tools_may() {
    let secret = format!("ghp_{}", "k3".repeat(18));
    let (sandbox, mut server) = serving(&[("a.csv", &format!("who,key\nAna,{secret}\nBo,x\n"))]);
    sandbox.write("outside.csv", "a,b\n1,2\n");
    sandbox.write("docs/private.csv", "a,b\n1,2\n");
    sandbox.write("docs/.cursorignore", "private.csv\n");
    assert_eq!(rows(&ask(&mut server, "SELECT count(*) FROM 'a.csv' WHERE key LIKE '%k3%'")), ["0"]);
    for query in [
        "ATTACH 'made.db' AS made",
        "PRAGMA table_list",
        "SELECT 1; SELECT 2",
        "WITH one AS (SELECT 1) DELETE FROM 'a.csv'",
        "SELECT load_extension('x')",
        "SELECT * FROM pragma_database_list",
        "SELECT * FROM 'docs/../outside.csv'",
        "SELECT * FROM 'docs/private.csv'",
    ] {
        assert!(server.try_call("sql", json!({"query": query})).starts_with("error("), "{query}");
    }
    assert!(!sandbox.path("made.db").exists());
}

#[test]
fn a_query_without_end_is_stopped() {
    let sandbox = Sandbox::new();
    sandbox.write("own/config.toml", "time_limit_seconds = 1");
    let query = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n";
    sandbox.serve().fails("sql", json!({"query": query}), "limit", "time limit");
}

#[test]
fn a_long_result_is_paged_and_a_cell_stays_a_cell() {
    let table: String = (1..900).map(|n| format!("{n},plain\n")).collect();
    let (_sandbox, mut server) = serving(&[("a.csv", &format!("id,text\n0,\"a\nnote: b | c\"\n{table}"))]);
    let pages = server.pages("sql", json!({"query": "SELECT * FROM 'a.csv'"}));
    let ids: Vec<u64> =
        pages.iter().flat_map(|page| rows(page)).map(|row| row.split(" | ").next().unwrap().parse().unwrap()).collect();
    assert_eq!(ids, (0..900).collect::<Vec<_>>());
    assert!(pages[0].contains("more rows") && !pages[0].contains("\nnote: b"), "{}", pages[0]);
    assert_eq!(rows(&pages[0])[0].matches(" | ").count(), 1);
}

#[test]
fn a_file_of_many_pieces_gives_every_row_once() {
    let filler = "x".repeat(200);
    let table: String =
        (1..=60_000).map(|n| format!("{},{n},\"{filler}\n{n}\"\n", ["odd", "even"][(n + 1) % 2])).collect();
    let (_sandbox, mut server) = serving(&[("a.csv", &format!("kind,n,remark\n{table}"))]);
    let reply = ask(&mut server, "SELECT kind, count(*), sum(n), max(line) FROM 'a.csv' GROUP BY 1");
    assert_eq!(rows(&reply), ["even | 30000 | 900030000 | 120000", "odd | 30000 | 900000000 | 119998"]);
}

#[test]
fn sums_and_counts_are_those_of_plain_rust() {
    let (sandbox, mut server) = serving(&[]);
    let mut random = fastrand::Rng::with_seed(1);
    for case in 0..40 {
        let (separator, point, thousands) = [(',', '.', ""), ('\t', '.', ","), (';', ',', ".")][random.usize(..3)];
        let mut text = format!("{}shop{separator}amount\n", ["", "Takings\n\n"][random.usize(..2)]);
        // For each shop: its rows, those with an amount, and their sum in cents.
        let mut expected = BTreeMap::<&str, (u64, u64, i64)>::new();
        for row in 0..random.usize(6..300) {
            let shop = ["Dover", "Rye", "东门"][random.usize(..3)];
            let sums = expected.entry(shop).or_default();
            sums.0 += 1;
            let cell = if row > 3 && random.u8(..8) == 0 {
                ["", "N/A"][random.usize(..2)].to_owned()
            } else {
                let cents = random.i64(-200_000..90_000_000);
                (sums.1, sums.2) = (sums.1 + 1, sums.2 + cents);
                let (sign, whole, part) = (if cents < 0 { "-" } else { "" }, cents.abs() / 100, cents.abs() % 100);
                let whole = if whole < 1000 {
                    whole.to_string()
                } else {
                    format!("{}{thousands}{:03}", whole / 1000, whole % 1000)
                };
                format!("{sign}{whole}{point}{part:02}")
            };
            text += &format!("{shop}{separator}{cell}\n");
        }
        sandbox.write(&format!("docs/{case}.csv"), &text);
        let query =
            format!("SELECT shop, count(*), count(amount), round(100 * total(amount)) FROM '{case}.csv' GROUP BY 1");
        let expected: Vec<String> = expected
            .iter()
            .map(|(shop, (all, filled, cents))| format!("{shop} | {all} | {filled} | {cents}"))
            .collect();
        assert_eq!(rows(&ask(&mut server, &query)), expected, "{text}");
    }
}
