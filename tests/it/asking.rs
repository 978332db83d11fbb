//! The caller says what it wants with `also` and `from`, and a name or a year picks the document.

use serde_json::json;

use crate::support::*;

pub fn chatter(turns: usize) -> String {
    (0..turns)
        .map(|n| format!("{}: Entry {n} of the agenda needs no further comment.\n", ["Ana", "Bo"][n % 2]))
        .collect()
}

#[test]
fn also_finds_an_answer_in_other_words_or_another_language() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/a.txt", chatter(200) + "Bo: Two of the ovens gave out in the heat.\n" + &chatter(200));
    sandbox.write("docs/b.md", "# 库房\n\n面粉还剩四十袋。\n\n# 前厅\n\n桌子已经修好。\n");
    let mut server = sandbox.serve();
    let reply = server.call("search", json!({"query": "What equipment broke?", "also": ["ovens mixer gave out"]}));
    assert!(reply.contains("201: Bo: Two of the ovens") && tokens(&reply) < 150, "{reply}");
    for also in [json!(["面粉"]), json!("面粉"), json!("[\"面粉\", \"\"]")] {
        let reply = server.call("search", json!({"query": "How much flour is left?", "also": also}));
        assert!(reply.contains("四十袋"), "{reply}");
    }
    server.fails("search", json!({"query": "flour", "also": vec!["x"; 21]}), "limit", "20 entries");
    server.fails("search", json!({"query": "flour", "also": [{}]}), "invalid_argument", "a list of strings");
}

#[test]
fn each_entry_gets_its_best_hit_and_none_drowns_the_question() {
    let sandbox = Sandbox::new();
    let orders =
        |from: usize| (from..from + 150).map(|n| format!("Orders rose in shop {n}, as hoped.\n")).collect::<String>();
    sandbox.write(
        "docs/a.txt",
        orders(0) + "The rent is 2,400.\n" + &orders(150) + "Waste came to 31 trays.\n" + &orders(300),
    );
    let search = |words: &[&str]| sandbox.run(&[&["search", "--root", "docs"], words].concat()).stdout;
    for reply in [
        search(&["orders", "--also", "rent", "--also", "waste"]),
        search(&["rent", "--also", "orders", "--also", "waste"]),
    ] {
        assert!(
            ["Orders rose", "2,400", "31 trays"].iter().all(|fact| reply.contains(fact)) && tokens(&reply) < 250,
            "{reply}"
        );
    }
    assert!(search(&["rent", "--also", "periscope"]).contains("nowhere in scope: \"periscope\""));
}

#[test]
fn from_keeps_one_speaker_sender_or_role() {
    let sandbox = Sandbox::new();
    let turn = |role: &str, content: &str| format!("{}\n", json!({"role": role, "content": content}));
    let advice = |n| {
        turn("user", &format!("Carry on, step {n}.")) + &turn("assistant", &format!("A budget helps, as in case {n}."))
    };
    sandbox.write("docs/a.jsonl", (0..30).map(advice).collect::<String>() + &turn("user", "My budget is 900."));
    sandbox.write(
        "docs/b.txt",
        "Ana Lima: Is the budget enough?\n王芳：budget 不够。\nBo: No.\nAna Lima: Then we wait.\n",
    );
    sandbox.write("docs/c.eml", "From: Oona Vale <oona@example.org>\nSubject: Plans\nDate: Mon, 09 Mar 2026 10:00:00 +0000\n\nThe budget doubles.\n");
    let posts =
        json!([{"author": "tev", "text": "The budget is gone."}, {"author": "mira", "text": "The budget is back."}]);
    sandbox.write("docs/d.json", format!("{posts:#}"));
    let mut server = sandbox.serve();
    for (from, said) in
        [("user", "is 900"), ("ana", "enough?"), ("王芳", "不够"), ("oona@example.org", "doubles"), ("Mira", "is back")]
    {
        let reply = server.call("search", json!({"query": "budget", "from": from}));
        assert!(
            reply.contains(said) && reply.matches("budget").count() == 1 && !reply.contains("No."),
            "{from}: {reply}"
        );
    }
    let reply = server.call("search", json!({"query": "budget", "from": "Zed", "path": "b.txt"}));
    assert!(reply.starts_with("no matches") && reply.contains("Ana Lima, Bo, 王芳"), "{reply}");
}

#[test]
fn a_number_is_found_without_its_leading_zeros() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "docs/a.csv",
        (1..400).fold("bin,holds\n".to_owned(), |rows, n| rows + &format!("{n:04},{}\n", log_id(n))),
    );
    let reply = sandbox.serve().call("search", json!({"query": "bin 17"}));
    assert!(reply.contains(&log_id(17)) && !reply.contains("nowhere"), "{reply}");
}

/// Reports in which every firm but Tarn answers in the question's own words. `name` is a file's, from its firm and year.
fn reports(name: impl Fn(&str, u32) -> String, filler: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    for (index, firm) in ["Holm Works", "Tarn Mills", "Wick Lines", "Fell Foods"].into_iter().enumerate() {
        for year in [2021, 2022, 2024] {
            let fact = match firm {
                "Tarn Mills" => format!("Loans stood at T{year}."),
                _ => format!("Total bank loans outstanding at the end of {year} were X{index}{year}."),
            };
            let business: String =
                (0..filler).map(|n| format!("Site {n} makes parts for ships and trains.\n\n")).collect();
            let text = format!("# {firm} report {year}\n\n## Business\n\n{business}## Funding\n\n{fact}\n");
            sandbox.write(&format!("docs/{}", name(firm, year)), text);
        }
    }
    sandbox
}

#[test]
fn a_name_and_a_year_pick_among_like_documents() {
    let names: [fn(&str, u32) -> String; 3] = [
        |firm, year| format!("{}_{year}_annual.md", firm.replace(' ', "").to_uppercase()),
        |firm, year| format!("{firm}/FY{year}.md"),
        |firm, year| format!("{year}-{}.md", log_id(u64::from(firm.as_bytes()[0]))),
    ];
    // The larger folders are searched through the index.
    for (name, filler) in names.into_iter().flat_map(|name| [(name, 1), (name, 3500)]) {
        let sandbox = reports(name, filler);
        sandbox.index();
        let mut server = sandbox.serve();
        for (query, facts) in [
            ("What were Tarn Mills' total bank loans outstanding at the end of 2022?", &["T2022"][..]),
            ("total bank loans in the latest report of Tarn Mills", &["T2024"]),
            ("Tarn Mills bank loans in 2023", &["T2024"]),
            ("Tarn Mills bank loans in 2021 and 2024", &["T2021", "T2024"]),
            ("Compare the bank loans of Tarn Mills and Wick Lines in 2021", &["T2021", "X22021"]),
        ] {
            let reply = server.call("search", json!({"query": query}));
            let first = texts(&reply).into_iter().find(|text| text.contains("oans")).unwrap_or_default();
            assert!(
                facts.iter().all(|fact| reply.contains(fact)) && facts.iter().any(|fact| first.contains(fact)),
                "{query}: {reply}"
            );
            assert!(!reply.contains("X0") && !reply.contains("X3"), "{query}: {reply}");
        }
    }
}

#[test]
fn a_choice_in_doubt_names_the_other_documents_and_drops_none() {
    let sandbox = reports(|firm, year| format!("{firm} {year}.md"), 1);
    sandbox.append("docs/Tarn Mills 2022.md", "\n## People\n\nWe hired nine apprentices.\n");
    let mut server = sandbox.serve();
    let reply = server.call("search", json!({"query": "How many apprentices did Tarn Mills hire?"}));
    assert!(
        reply.contains("nine apprentices")
            && reply.contains("also fits docs/Tarn Mills 2021.md, docs/Tarn Mills 2024.md"),
        "{reply}"
    );
    let all = server.pages("search", json!({"query": "Tarn Mills bank loans in 2022"})).join("\n");
    assert!(all.contains("X02021") && all.contains("X32024"), "{all}");
}

#[test]
fn a_chinese_name_picks_a_document_and_an_ordinary_word_does_not() {
    let sandbox = Sandbox::new();
    for (firm, fact) in [
        ("远山", "员工共一百二十人。"),
        ("近水", "年末在职员工总人数为三百人。"),
        ("青松", "年末在职员工总人数为九十人。"),
    ] {
        sandbox.write(&format!("docs/年报/{firm}_2024_年报.md"), format!("# 概况\n\n{fact}\n"));
    }
    sandbox.write("docs/notes/parcels.md", "Parcels are weighed at the door.\n");
    sandbox.write("docs/notes/returns.md", "Damaged goods get a refund within a week.\n");
    let mut server = sandbox.serve();
    let reply = server.call("search", json!({"query": "远山年末在职员工总人数是多少？", "path": "年报"}));
    assert!(reply.contains("一百二十") && !reply.contains("三百"), "{reply}");
    let reply = server.call("search", json!({"query": "refund for damaged parcels", "path": "docs/notes"}));
    assert_eq!(heading(&reply), "docs/notes/returns.md");
}

#[test]
fn a_named_speaker_is_heard_though_others_say_more() {
    let sandbox = Sandbox::new();
    let views = ["suits the tenants", "needs a permit", "could be noisy", "is in the plan", "costs too little"];
    let debate: String = (0..100)
        .map(|n| format!("{}: The summer fair {}, as I told Ines on day {n}.\n", ["Ana", "Bo"][n % 2], views[n % 5]))
        .collect();
    sandbox.write("docs/a.txt", debate + &chatter(100) + "Ines: I oppose the fair, since the lawn is sodden.\n");
    let reply = sandbox.serve().call("search", json!({"query": "What does Ines think of the summer fair?"}));
    assert!(reply.contains("lawn is sodden"), "{reply}");
}

#[test]
fn words_in_a_query_never_filter() {
    let sandbox = Sandbox::new();
    let turns = "[2026-05-09 10:00] Ana: The crates are weighed.\n[2026-07-02 10:00] May: We take the ferry, I have decided.\n[2026-07-02 10:01] Ana: Good.\n";
    sandbox.write("docs/a.txt", turns);
    let reply = sandbox.serve().call("search", json!({"query": "What did May decide?"}));
    assert!(reply.contains("take the ferry") && !reply.contains("window"), "{reply}");
}

#[test]
fn explain_gives_each_features_share() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/a.txt", chatter(50) + "Bo: The kiln is in the yard.\n" + &chatter(50));
    let search =
        |words: &[&str]| sandbox.run(&[&["search", "Where is the kiln?", "--root", "docs"], words].concat()).stdout;
    let (plain, explained) = (search(&[]), search(&["--explain"]));
    let why = explained.lines().find_map(|row| row.strip_prefix("note: docs/a.txt:51: ")).unwrap();
    let shares: Vec<f32> = why
        .split_once(": ")
        .unwrap()
        .1
        .split(", ")
        .map(|share| share.split_once(' ').unwrap().1.parse().unwrap())
        .collect();
    assert!(shares.len() > 5 && shares.iter().sum::<f32>() > 1.0, "{why}");
    assert_eq!(quotes(&plain), quotes(&explained));
}

#[test]
fn skills_are_found_by_also_too() {
    let sandbox = Sandbox::new();
    for (name, description) in
        [("glazing", "Mix a glaze for pots."), ("payroll", "Work out wages."), ("firing", "Run the kiln.")]
    {
        sandbox.write(
            &format!("skills/{name}/SKILL.md"),
            format!("---\nname: {name}\ndescription: {description}\n---\nSteps.\n"),
        );
    }
    let mut server = sandbox.serve_with(&["--root", "docs", "--skills", "skills"]);
    let mut found = entries(&server.call("skill_index", json!({"query": "a glaze", "also": ["salary wages"]})));
    found.sort();
    assert_eq!(found, ["glazing", "payroll"]);
}
