//! The shape of the code: imports point down, and never go round.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use regex::Regex;

use crate::support::files_under;

/// From the top.
const LAYERS: [&str; 6] = ["edges", "operations", "features", "finding", "material", "base"];

/// A module's path, such as `["base", "text"]`.
type Module = Vec<String>;

/// Each source file's module, with every path that it names outside its tests and comments.
fn imports() -> Vec<(Module, Module)> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut imports = Vec::new();
    for file in files_under(&source).iter().filter(|file| file.extension().is_some_and(|end| end == "rs")) {
        let parts = file.strip_prefix(&source).unwrap().with_extension("");
        let module: Module =
            parts.iter().map(|part| part.to_str().unwrap().to_owned()).filter(|part| part != "mod").collect();
        let text = fs::read_to_string(file).unwrap();
        imports.extend(named_in(&module, &text).into_iter().map(|named| (module.clone(), named)));
    }
    imports
}

fn named_in(module: &[String], text: &str) -> Vec<Module> {
    let path = Regex::new(r"\b(crate|super)\b((?:::\w+)*)(?:::\{([^}]*)\})?").unwrap();
    let product = text.split("mod tests {").next().unwrap();
    let code: Vec<&str> = product.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let mut named = Vec::new();
    for found in path.captures_iter(&code.join("\n")) {
        // `pub(super)` names no module.
        if found[0].contains("::") {
            let start = if &found[1] == "crate" { &[] } else { &module[..module.len() - 1] };
            for last in found.get(3).map_or("", |list| list.as_str()).split(',') {
                let rest = found[2].split("::").chain(last.trim().split("::")).filter(|part| !part.is_empty());
                named.push(start.iter().cloned().chain(rest.map(str::to_owned)).collect());
            }
        }
    }
    named
}

/// The imports that point up, or from one feature to another.
fn wrong_way(imports: &[(Module, Module)]) -> Vec<String> {
    let depth = |module: &Module| LAYERS.iter().position(|layer| module.first().is_some_and(|first| first == layer));
    let is_wrong = |(from, to): &&(Module, Module)| match (depth(from), depth(to)) {
        (Some(ours), Some(theirs)) if ours == theirs => from[0] == "features" && from.get(1) != to.get(1),
        (Some(ours), Some(theirs)) => theirs < ours,
        // What the crate's root exports comes from the top.
        (Some(_), None) => !to.is_empty(),
        (None, _) => false,
    };
    imports.iter().filter(is_wrong).map(|(from, to)| format!("{} uses {}", from.join("::"), to.join("::"))).collect()
}

/// The modules that are in a circle of siblings. A module and its own children may use each other.
fn in_circles(imports: &[(Module, Module)]) -> Vec<String> {
    let mut uses = BTreeMap::<String, BTreeSet<String>>::new();
    for (from, to) in imports {
        if let Some(fork) = from.iter().zip(to).position(|(ours, theirs)| ours != theirs) {
            uses.entry(from[..=fork].join("::")).or_default().insert(to[..=fork].join("::"));
        }
    }
    let reaches_itself = |start: &&String| {
        let mut seen = BTreeSet::new();
        let mut pending = vec![*start];
        while let Some(module) = pending.pop() {
            pending.extend(uses.get(module).into_iter().flatten().filter(|next| seen.insert(*next)));
        }
        seen.contains(*start)
    };
    uses.keys().filter(reaches_itself).cloned().collect()
}

#[test]
fn imports_point_down_and_never_go_round() {
    let imports = imports();
    assert!(imports.len() > 500);
    assert_eq!(wrong_way(&imports), [""; 0]);
    assert_eq!(in_circles(&imports), [""; 0]);
}

#[test]
fn an_import_that_points_up_or_goes_round_is_seen() {
    let of = |module: &str, text: &str| {
        let module: Module = module.split("::").map(str::to_owned).collect();
        named_in(&module, text).into_iter().map(|named| (module.clone(), named)).collect::<Vec<_>>()
    };
    assert_eq!(wrong_way(&of("base::text", "use crate::{base::disk, edges::cli};")), ["base::text uses edges::cli"]);
    assert_eq!(wrong_way(&of("features::maps", "super::jq::run()")), ["features::maps uses features::jq::run"]);
    let circle = [of("base::a::inner", "use crate::base::b::B;"), of("base::b", "use super::{a, c};")].concat();
    assert_eq!(in_circles(&circle), ["base::a", "base::b"]);
}
