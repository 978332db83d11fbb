//! EPUB books: their web pages, in the order of reading. Where a chapter has no heading, the table of contents names it.

use std::fs::File;

use lazyctx_document::Kind;
use lazyctx_reply::text;
use roxmltree::Node;
use rustc_hash::FxHashMap;

use super::package::{Package, at, attribute, descendants, name, resolve};
use super::{Report, Writer, damaged, is_of_type};
use crate::line::Line;
use crate::{Format, html_lines};

inventory::submit!(Format::binary(
    "epub",
    Kind::Formatted,
    |file, head| is_of_type(file, head, "application/epub", &["epub"]),
    read
));

/// What a book's package file says.
#[derive(Default)]
struct Book {
    /// Its title, with its authors.
    title: String,
    chapters: Vec<String>,
    /// The parts that are tables of contents.
    contents: Vec<String>,
}

fn read(input: File, writer: &mut Writer) -> Report {
    let mut package = Package::open(input)?;
    let main = package.read("META-INF/container.xml", |root, _| {
        descendants(root, "rootfile").find_map(|file| attribute(file, "full-path")).map(str::to_owned)
    })?;
    let main = main.ok_or_else(|| damaged("it names no main part"))?;
    let book = package.read(&main, |root, _| Book::of(root, &main))?;
    if is_protected(&book, &mut package)? {
        return Err("is protected against copying".into());
    }
    let mut titles = FxHashMap::default();
    for part in &book.contents {
        // Without it, chapters are only less well named.
        let _ = package.read(part, |root, _| add_titles(root, part, &mut titles));
    }
    writer.text(&book.title);
    let mut unread = Vec::new();
    for chapter in &book.chapters {
        let Ok(page) = package.text(chapter) else {
            unread.push(chapter.as_str());
            continue;
        };
        let lines = html_lines::of(&page);
        let has_heading = lines.iter().take(5).any(|line| matches!(line, Line::Heading { .. }));
        if let Some((level, title)) = titles.remove(chapter).filter(|_| !has_heading && !lines.is_empty()) {
            writer.write(Line::Section { level, title });
        }
        lines.into_iter().chain([Line::TableBreak]).for_each(|line| writer.write(line));
    }
    Ok(Vec::from_iter(
        (!unread.is_empty()).then(|| format!("damaged chapters are left out: {}", text::some_of(&unread, 5))),
    ))
}

impl Book {
    fn of(root: Node, main: &str) -> Self {
        let items = || descendants(root, "item");
        let part = |item: Node| Some(linked_part(main, attribute(item, "href")?));
        let by_id: FxHashMap<_, _> = items().map(|item| (attribute(item, "id"), item)).collect();
        let is_contents = |item: &Node| {
            attribute(*item, "media-type") == Some("application/x-dtbncx+xml")
                || attribute(*item, "properties").is_some_and(|all| all.contains("nav"))
        };
        let said = |kind| descendants(root, kind).filter_map(|node| node.text()).map(str::trim);
        let (title, authors) =
            (said("title").next().unwrap_or_default(), said("creator").collect::<Vec<_>>().join(", "));
        Self {
            title: if authors.is_empty() { title.to_owned() } else { format!("{title} ({authors})") },
            chapters: descendants(root, "itemref")
                .filter_map(|entry| part(*by_id.get(&attribute(entry, "idref"))?))
                .collect(),
            contents: items().filter(is_contents).filter_map(part).collect(),
        }
    }
}

/// The part that an address in the part `from` leads to.
fn linked_part(from: &str, address: &str) -> String {
    let path = percent_encoding::percent_decode_str(address.split('#').next().unwrap_or(address)).decode_utf8_lossy();
    resolve(from.rsplit_once('/').map_or("", |(folder, _)| folder), &path)
}

/// Many books encrypt only their fonts.
fn is_protected(book: &Book, package: &mut Package) -> Result<bool, String> {
    const LIST: &str = "META-INF/encryption.xml";
    if !package.has(LIST) {
        return Ok(false);
    }
    package.read(LIST, |root, _| {
        descendants(root, "CipherReference")
            .filter_map(|one| attribute(one, "URI"))
            .any(|part| book.chapters.contains(&linked_part("", part)))
    })
}

/// The first entry for each chapter, with its level: from the older NCX, or from a page's `nav`.
fn add_titles(root: Node, part: &str, titles: &mut FxHashMap<String, (usize, String)>) {
    let list = descendants(root, "navMap").chain(descendants(root, "nav")).take(1);
    for entry in list.flat_map(|list| list.descendants()).filter(|entry| matches!(name(*entry), "navPoint" | "li")) {
        let address = at(entry, &["content"])
            .and_then(|to| attribute(to, "src"))
            .or_else(|| attribute(at(entry, &["a"])?, "href"));
        let label = at(entry, &["navLabel"]).or_else(|| at(entry, &["a"]));
        if let Some((address, label)) = address.zip(label) {
            let level = entry.ancestors().filter(|outer| name(*outer) == name(entry)).count();
            let words: String = label.descendants().filter(Node::is_text).filter_map(|node| node.text()).collect();
            titles.entry(linked_part(part, address)).or_insert((level, text::squeeze(&words)));
        }
    }
}
