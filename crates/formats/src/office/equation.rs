//! An equation in Word or PowerPoint, on one line.

use std::sync::LazyLock;

use lazyctx_reply::text;
use regex::{Captures, Regex};
use roxmltree::Node;

use super::package::{at, children, content, name, value};
use crate::{formula, typography};

/// Of an `oMath` element.
pub fn text_of(equation: Node) -> String {
    text::squeeze(&inside(equation))
}

/// The equation that a field's code draws, if it draws one, as in `EQ \f(3,4)`. All but fractions stay as they are coded.
pub fn of_field(code: &str) -> Option<String> {
    static FRACTION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\\[fF]\(([^(),]*),([^(),]*)\)").expect("the pattern is valid"));
    // A reading, raised above its characters.
    static RUBY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\\o(?:\\a[cdlr])?\(\\s\\up ?[0-9]+\([^()]*\)[,;]([^()]*)\)$").expect("the pattern is valid")
    });
    let (_, drawn) = code.trim().split_once(' ').filter(|(kind, _)| kind.eq_ignore_ascii_case("eq"))?;
    // Word gives a ruby's alignment, which tells it from a sign above a letter.
    if let Some(ruby) = RUBY.captures(drawn).filter(|_| drawn.starts_with("\\* jc")) {
        return Some(ruby[1].to_owned());
    }
    Some(format!(
        " {} ",
        FRACTION.replace_all(drawn, |parts: &Captures| formula::fraction(&parts[1], &parts[2])).trim()
    ))
}

fn inside(node: Node) -> String {
    content(node).map(element).collect()
}

fn element(node: Node) -> String {
    let part = |name| at(node, &[name]).map(inside).unwrap_or_default();
    let each = |node: Node, name, between: &str| children(node, name).map(inside).collect::<Vec<_>>().join(between);
    match name(node) {
        "t" | "delText" => node.text().unwrap_or_default().to_owned(),
        "del" => typography::struck(&inside(node)),
        "f" if value(node, &["fPr", "type"]) == Some("noBar") => format!("{}; {}", part("num"), part("den")),
        "f" => formula::fraction(&part("num"), &part("den")),
        "sSup" | "sSub" | "sSubSup" => formula::scripted(&part("e"), &part("sub"), &part("sup")),
        "sPre" => format!(" {}{}", formula::scripted("", &part("sub"), &part("sup")), part("e")),
        "limLow" => formula::scripted(&part("e"), &part("lim"), ""),
        "limUpp" => formula::scripted(&part("e"), "", &part("lim")),
        "rad" => formula::root(&part("e"), &part("deg")),
        "nary" => {
            let sign = value(node, &["naryPr", "chr"]).unwrap_or("∫");
            formula::scripted(sign, &part("sub"), &part("sup")) + &part("e")
        }
        "d" => {
            let mark = |name, usual| value(node, &["dPr", name]).unwrap_or(usual);
            format!("{}{}{}", mark("begChr", "("), each(node, "e", mark("sepChr", "|")).trim(), mark("endChr", ")"))
        }
        "func" => format!("{} {}", part("fName"), part("e")),
        "acc" => part("e") + value(node, &["accPr", "chr"]).unwrap_or("\u{302}"),
        "bar" => part("e") + "\u{304}",
        "eqArr" => each(node, "e", "; "),
        "m" => format!("[{}]", children(node, "mr").map(|row| each(row, "e", ", ")).collect::<Vec<_>>().join("; ")),
        _ => inside(node),
    }
}
