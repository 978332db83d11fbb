//! The definitions in source code, found by how their first lines look and how far they are indented.
//! That needs no parser for each language, and works as well on code that does not compile.

use std::sync::OnceLock;

use regex::Regex;

use super::Section;

/// A longer line is data or minified code.
const LONGEST_LINE: usize = 400;

#[derive(Debug, PartialEq, Eq)]
pub struct Language {
    extensions: &'static str,
    /// Each matches a definition's first line without its indentation. Its groups make the title.
    definitions: &'static [&'static str],
}

/// Java, C# and their kin name a type with a keyword, and a method by its shape.
const TYPE: &str = r"(?:[a-z]+ )*?((?:class|interface|enum|struct|record|union|namespace|trait|object|protocol|extension|actor)(?: class)? [\w.:]+)[^;=*]*$";
const METHOD: &str = r"(?:[\w:<>\[\],.?*&~]+ +)+[*&]*([\w:~]+) ?\([^;]*$";

static LANGUAGES: [Language; 14] = [
    Language { extensions: "py pyi python", definitions: &[r"(?:async )?((?:def|class) \w+)"] },
    Language {
        extensions: "rs",
        definitions: &[
            r#"(?:pub(?:\(.*?\))? )?(?:(?:const|async|unsafe|extern(?: ".*?")?) )*((?:fn|struct|enum|union|trait|macro_rules!) \w+)"#,
            r"(?:pub(?:\(.*?\))? )?(mod \w+) \{",
            r"(?:unsafe )?(impl)(?:<.*?>)? ([^{]*)",
        ],
    },
    Language { extensions: "go", definitions: &[r"(func) (?:\((?:\w+ )?\*?(\w+).*?\) )?(\w+)", r"(type \w+)"] },
    Language {
        extensions: "js jsx mjs cjs ts tsx mts cts vue svelte node",
        definitions: &[
            r"(?:(?:export|default|declare|abstract|async) )*((?:function\*?|class|interface|enum|namespace) [\w$]+)",
            r"(?:export )?(type [\w$]+).*= *\{?$",
            r"(?:export )?(?:const|let|var) ([\w$]+)(?::.*?)? = (?:async )?(?:function|\(.*=>|\(\{?$|[\w$]+ =>)",
            r"(?:module\.)?([\w$.]+) = (?:async )?function",
            r#"(describe|it|test)\((["'`].*?["'`]),"#,
            r#"(?:(?:public|private|protected|static|async|override|get|set) )*(#?[\w$]+)(?:<.*>)?\([^()"'`]*\)(?::.*)? \{$"#,
        ],
    },
    Language { extensions: "java cs dart groovy", definitions: &[TYPE, METHOD] },
    Language {
        extensions: "c h cc cpp cxx hh hpp hxx cu m mm",
        definitions: &[
            r"(?:typedef )?((?:class|struct|union|enum|namespace)(?: class)? [\w:]+)[^;=*(]*$",
            METHOD,
            r"(\w+::~?\w+|[a-z]\w*_\w+) ?\([^;]*[){]$",
        ],
    },
    Language {
        extensions: "kt kts",
        definitions: &[r"(?:[a-z]+ )*(fun) (?:<.*?> )?([\w.]+|`.*`)", r"(?:[a-z]+ )*?((?:class|interface|object) \w+)"],
    },
    Language { extensions: "swift", definitions: &[r"(?:[a-z]+ )*?(func \w+|init\b)", TYPE] },
    Language { extensions: "scala", definitions: &[r"(?:[a-z]+ )*?((?:def|class|trait|object|enum) \w+)"] },
    Language {
        extensions: "rb rake ruby ex exs",
        definitions: &[r"((?:def|defp|defmacro|defmodule|class|module) [\w.:?!]+)"],
    },
    Language { extensions: "php", definitions: &[r"(?:[a-z]+ )*?((?:function|class|interface|trait|enum) &?\w+)"] },
    Language { extensions: "sh bash zsh", definitions: &[r"function ([\w:.-]+)", r"([\w:.-]+) ?\(\)"] },
    Language { extensions: "lua pl pm perl", definitions: &[r"(?:local )?((?:function|sub) [\w.:]+)"] },
    Language {
        extensions: "sql",
        definitions: &[
            r"(?i)create (?:or replace )?(?:materialized |unique )?(table|view|index|function|procedure|trigger|type) (?:if not exists )?([^ (]+)",
        ],
    },
];

/// Words that open a statement with the shape of a method's first line.
const STATEMENTS: [&str; 17] = [
    "if", "else", "for", "foreach", "while", "switch", "case", "catch", "return", "new", "throw", "await", "yield",
    "using", "lock", "do", "assert",
];

pub fn is_source(name: &str) -> bool {
    language(name, "").is_some()
}

/// By a file's extension, or by the program that its first line names.
pub fn language(name: &str, opening: &str) -> Option<&'static Language> {
    let program = opening.lines().next().and_then(|line| line.strip_prefix("#!")?.rsplit([' ', '/']).next());
    let program = program.map(|program| program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'));
    let key = name.rsplit_once('.').map(|(_, extension)| extension).or(program)?;
    LANGUAGES.iter().find(|language| language.extensions.split(' ').any(|extension| extension == key))
}

impl Language {
    fn patterns(&self) -> &'static [Regex] {
        static COMPILED: [OnceLock<Vec<Regex>>; LANGUAGES.len()] = [const { OnceLock::new() }; LANGUAGES.len()];
        let index = LANGUAGES.iter().take_while(|language| *language != self).count();
        COMPILED[index].get_or_init(|| self.definitions.iter().map(|pattern| anchored(pattern)).collect())
    }

    /// What a line defines, if anything.
    fn title(&self, line: &str) -> Option<String> {
        let line = without_annotations(line);
        let first_word = line.split(|c: char| !c.is_alphanumeric() && c != '_').next()?;
        if line.len() > LONGEST_LINE || is_comment(line) || STATEMENTS.contains(&first_word) {
            return None;
        }
        let found = self.patterns().iter().find_map(|pattern| pattern.captures(line))?;
        let groups: Vec<&str> = found.iter().skip(1).flatten().map(|group| group.as_str().trim()).collect();
        Some(groups.join(" "))
    }
}

pub fn definitions(language: &Language, text: &str, first_line: u64) -> Vec<Section> {
    let mut sections: Vec<Section> = Vec::new();
    // The definitions that have not ended, each with its indentation.
    let mut open: Vec<(usize, usize)> = Vec::new();
    let mut comments_from = None;
    let mut last_code = first_line;
    for (number, line) in (first_line..).zip(text.lines()) {
        let code = line.trim();
        let indent = line.len() - line.trim_start().len();
        if code.is_empty() {
            comments_from = None;
            continue;
        } else if is_comment(without_annotations(code)) {
            comments_from = comments_from.or(Some(number));
            continue;
        }
        let is_outside = |own_indent: usize| indent < own_indent || (indent == own_indent && !continues(code));
        while let Some((ended, _)) = open.pop_if(|(_, own_indent)| is_outside(*own_indent) && !is_label(code)) {
            sections[ended].lines.last = last_code;
        }
        let is_in_class = open.last().is_some_and(|(outer, _)| sections[*outer].title.starts_with("class "));
        if let Some(title) = language.title(code).or_else(|| is_in_class.then(|| long_method(code))?) {
            open.push((sections.len(), indent));
            sections.push(Section::starting(open.len(), &title, comments_from.unwrap_or(number)));
        }
        comments_from = None;
        last_code = number;
    }
    sections
}

/// The name of a method whose parameters start on the next line. Anywhere but right inside a class, that would be a call.
fn long_method(code: &str) -> Option<String> {
    let (modifiers, name) = code.strip_suffix('(').map(|start| start.rsplit_once(' ').unwrap_or(("", start)))?;
    let name = name.split('<').next().unwrap_or(name);
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_$#".contains(c));
    (is_name && modifiers.chars().all(|c| c.is_ascii_lowercase() || c == ' ')).then(|| name.to_owned())
}

/// An annotation with no arguments may share its definition's line, as in `@Override public void run() {`.
fn without_annotations(mut code: &str) -> &str {
    while let Some((name, rest)) = code.strip_prefix('@').and_then(|annotated| annotated.split_once(' '))
        && name.starts_with(char::is_alphabetic)
        && name.chars().all(char::is_alphanumeric)
        && rest.ends_with('{')
    {
        code = rest.trim_start();
    }
    code
}

/// A comment, a decorator or an attribute. Those right above a definition belong to it.
fn is_comment(code: &str) -> bool {
    let is_attribute = code.starts_with('[') && code.ends_with(']');
    is_attribute || ["//", "/*", "*", "#", "--", "@"].iter().any(|start| code.starts_with(start))
}

/// A line that belongs to the definition above it, though it is indented no further.
fn continues(code: &str) -> bool {
    code.starts_with(['{', '}', ')', ']']) || matches!(code, "end" | "where") || code.starts_with("rescue")
}

/// `public:` and the target of a `goto` stand at the margin inside a definition.
fn is_label(code: &str) -> bool {
    code.strip_suffix(':').is_some_and(|word| word != "try" && word.chars().all(|c| c.is_alphanumeric() || c == '_'))
}

fn anchored(pattern: &str) -> Regex {
    Regex::new(&format!("^(?:{pattern})")).expect("the pattern is valid")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_language_tells_a_definition_from_a_statement() {
        for (extension, line, title) in [
            ("py", "async def load(path):", "def load"),
            ("py", "default = load(path)", ""),
            ("rs", "pub(crate) const fn new() -> Self {", "fn new"),
            ("rs", "impl<T> Display for Row<T> {", "impl Display for Row<T>"),
            ("rs", "mod tests;", ""),
            ("go", "func (s *Server) Start(ctx context.Context) error {", "func Server Start"),
            ("ts", "export const useCart = async (id: string) => {", "useCart"),
            ("ts", "private async pay(amount: number): Promise<void> {", "pay"),
            ("js", "export default function App() {", "function App"),
            ("js", "if (ready) {", ""),
            ("js", "const total = (a + b) * 2;", ""),
            ("java", "public static Map<String, List<Row>> group(List<Row> rows) {", "group"),
            ("java", "public final class Cart extends Base {", "class Cart"),
            ("java", "@Override public void run() {", "run"),
            ("java", "return new Cart(items,", ""),
            ("cs", "public async Task<int> PayAsync(int id)", "PayAsync"),
            ("c", "static char *read_line(FILE *in)", "read_line"),
            ("c", "int read_line(FILE *in);", ""),
            ("c", "struct row *first(struct table *t)", "first"),
            ("cpp", "Cart::~Cart() {", "Cart::~Cart"),
            ("kt", "override suspend fun load(id: Int): Cart {", "fun load"),
            ("swift", "@MainActor public func load() async {", "func load"),
            ("scala", "final case class Cart(id: Int)", "class Cart"),
            ("rb", "def self.empty?", "def self.empty?"),
            ("php", "public static function make(): self", "function make"),
            ("sh", "clean_up() {", "clean_up"),
            ("lua", "local function load(path)", "function load"),
            ("sql", "CREATE TABLE IF NOT EXISTS orders (", "TABLE orders"),
        ] {
            let language = language(&format!("a.{extension}"), "").unwrap();
            assert_eq!(language.title(line).unwrap_or_default(), title, "{line}");
        }
        assert_eq!(language("deploy", "#!/usr/bin/env python3\n"), language("a.py", ""));
    }
}
