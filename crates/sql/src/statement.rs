//! A query's text: the names in it, and the spellings that models bring from other databases.

use std::sync::LazyLock;

use lazyctx_reply::{Error, Result, text};
use regex::Regex;
use rustc_hash::FxHashSet;

const LONGEST: usize = 100_000;

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?s)--[^\n]*|/\*.*?\*/|'(?:[^']|'')*'|"(?:[^"]|"")*"|`[^`]*`|\[[^\]]*\]|[0-9]*\.[0-9]+|\w+|::|\S"#;
    Regex::new(pattern).expect("the pattern is valid")
});

#[derive(Default)]
pub struct Statement {
    pub text: String,
    /// Without comments.
    tokens: Vec<String>,
    /// Its words and quoted names, in lower case.
    names: FxHashSet<String>,
}

impl Statement {
    pub fn new(typed: &str) -> Result<Self> {
        static READER: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?i)\b(from|join)\s+read_(?:csv|json|ndjson|xlsx)(?:_auto)?\(\s*('(?:[^']|'')*')\s*\)")
                .expect("the pattern is valid")
        });
        if typed.len() > LONGEST {
            return Err(Error::limit(format!("the query is over {LONGEST} bytes"), "Shorten it, or join with a file."));
        }
        let text = READER.replace_all(typed, "$1 $2");
        // SQLite's LIKE already ignores case.
        let text = TOKEN.replace_all(&text, |token: &regex::Captures| {
            if token[0].eq_ignore_ascii_case("ilike") { "LIKE".into() } else { token[0].to_owned() }
        });
        let tokens = TOKEN
            .find_iter(&text)
            .map(|token| token.as_str())
            .filter(|token| !token.starts_with("--") && !token.starts_with("/*"));
        let tokens: Vec<String> = tokens.map(str::to_owned).collect();
        let names = tokens
            .iter()
            .filter(|token| !token.starts_with('\''))
            .map(|token| unquoted(token).to_lowercase())
            .collect();
        let statement = Self { text: text.into_owned(), tokens, names };
        statement.check().map(|()| statement)
    }

    fn check(&self) -> Result<()> {
        let example = "Give one such as SELECT count(*) FROM 'PATH'.";
        let Some(first) = self.tokens.first() else { return Err(Error::invalid("the query is empty", example)) };
        if !is_one_of(first, &["select", "with", "values"]) {
            let cause = format!("sql only reads, and takes a SELECT, not {}", text::quoted(first));
            return Err(Error::denied(cause, "To see a table's columns, give SELECT * FROM 'PATH' LIMIT 1."));
        }
        // SQLite would take the year of a date for its value.
        let is_a_time = |word: &str| is_one_of(word, &["date", "datetime", "timestamp", "time"]);
        let mut open = Vec::new();
        for (index, token) in self.tokens.iter().enumerate().skip(1) {
            let before = &self.tokens[index - 1];
            let ends_a_cast = token == ")" && open.pop() == Some(true) && is_a_time(before);
            open.extend((token == "(").then(|| before.eq_ignore_ascii_case("cast")));
            if token == "::" || ends_a_cast {
                return Err(Error::invalid(
                    "SQLite has no :: and no types for times",
                    "Use CAST(x AS REAL), date(x), or substr(x, 1, 16) for a minute.",
                ));
            }
        }
        Ok(())
    }

    pub fn names(&self, column: &str) -> bool {
        self.names.contains(&column.to_lowercase())
    }

    /// Whether it has a `*` that stands for columns.
    pub fn takes_every_column(&self) -> bool {
        let is_a_start = |word: &str| is_one_of(word, &[",", ".", "select", "distinct", "all"]);
        self.tokens.windows(2).any(|pair| pair[1] == "*" && is_a_start(&pair[0])) || self.names("natural")
    }

    /// Whether it only shows rows as they stand, so that a total or a blank among them can mislead nobody.
    pub fn only_lists(&self) -> bool {
        self.tokens.iter().all(|token| token != "(") && !self.names_any(&["order", "join", "group", "distinct"])
    }

    pub fn names_any(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.names(word))
    }

    pub fn has_token(&self, is_it: impl Fn(&str) -> bool) -> bool {
        self.tokens.iter().any(|token| is_it(token))
    }

    pub fn has_text(&self, is_it: impl Fn(&str) -> bool) -> bool {
        self.has_token(|token| token.starts_with('\'') && is_it(&unquoted(token)))
    }

    /// Whether something is subtracted from a column, or from its greatest value.
    pub fn subtracts_from(&self, column: &str) -> bool {
        let is_it = |token: &String| unquoted(token).eq_ignore_ascii_case(column);
        self.tokens.windows(2).any(|pair| is_it(&pair[0]) && pair[1] == "-")
            || self
                .tokens
                .windows(5)
                .any(|run| run[0].eq_ignore_ascii_case("max") && is_it(&run[2]) && run[3] == ")" && run[4] == "-")
    }

    /// The texts that each row of its result must have, in lower case and without LIKE's wildcards.
    pub fn required_texts(&self) -> Vec<String> {
        let selects = self.tokens.iter().filter(|token| is_one_of(token, &["select"])).count();
        if selects > 1 || self.names_any(&["or", "not", "case", "filter", "iif"]) {
            return Vec::new();
        }
        let start = self.tokens.iter().position(|token| is_one_of(token, &["where"])).unwrap_or(self.tokens.len());
        let condition =
            self.tokens[start..].split(|token| is_one_of(token, &["group", "order"])).next().unwrap_or_default();
        let is_required = |run: &&[String]| {
            !is_one_of(&run[0], &["!", "<", ">"]) && is_one_of(&run[1], &["=", "like"]) && run[2].starts_with('\'')
        };
        condition.windows(3).filter(is_required).map(|run| unquoted(&run[2]).trim_matches('%').to_lowercase()).collect()
    }

    /// How often it names a table. SQLite knows a table whatever its letter case, so two paths must differ in more.
    pub fn uses(&self, path: &str) -> Result<usize> {
        let is_a_start = |word: &str| is_one_of(word, &[",", "(", "from", "join", "in"]);
        let names = self.tokens.windows(2).filter(|pair| is_a_start(&pair[0])).map(|pair| unquoted(&pair[1]));
        let same: Vec<String> = names.filter(|name| name.eq_ignore_ascii_case(path)).collect();
        match same.iter().find(|name| *name != path && path.contains(['.', '/'])) {
            Some(other) => Err(Error::invalid(
                format!("{path} and {other} differ only in letter case"),
                "Spell them alike, or give one with its folder.",
            )),
            None => Ok(same.len()),
        }
    }

    /// The same, with quotes around a path that has none.
    pub fn with_quoted(&self, path: &str) -> Result<Option<Self>> {
        let is_bare = path.contains('.') && self.tokens.iter().all(|token| unquoted(token) != path);
        is_bare.then(|| Self::new(&self.text.replace(path, &format!("'{path}'")))).transpose()
    }

    /// The same, with another name for a column. `None` if it has no such name.
    pub fn with_renamed(&self, typed: &str, name: &str) -> Result<Option<Self>> {
        let renamed = TOKEN.replace_all(&self.text, |token: &regex::Captures| {
            let is_it = !token[0].starts_with('\'') && unquoted(&token[0]) == typed;
            if is_it { crate::columns::quoted(name) } else { token[0].to_owned() }
        });
        (renamed != self.text).then(|| Self::new(&renamed)).transpose()
    }

    /// Whether it divides, with nothing to show that it means fractions.
    pub fn may_divide_integers(&self) -> bool {
        let is_real = |token: &str| token.contains('.') && token.parse::<f64>().is_ok();
        self.has_token(|token| token == "/")
            && !self.has_token(is_real)
            && !self.names_any(&["real", "float", "double"])
    }
}

fn is_one_of(token: &str, words: &[&str]) -> bool {
    words.iter().any(|word| token.eq_ignore_ascii_case(word))
}

fn unquoted(token: &str) -> String {
    match token.chars().next() {
        Some(mark @ ('\'' | '"' | '`' | '[')) if token.len() > 1 => {
            text::slice(token, 1, token.len() - 1).replace(&format!("{mark}{mark}"), &mark.to_string())
        }
        _ => token.to_owned(),
    }
}

/// Whether a column of this name must be written in quotes.
pub fn is_reserved(name: &str) -> bool {
    const WORDS: &str = "add all alter and as between case check collate commit constraint create default delete distinct drop else escape \
        except exists foreign from group having in index insert intersect into is join limit not null on or order primary references select \
        set table then to transaction union unique update using values when where";
    WORDS.split_whitespace().any(|word| word.eq_ignore_ascii_case(name))
}
