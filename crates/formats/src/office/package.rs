//! The zip of XML parts that an Office file is.

use std::fs::File;
use std::io::{BufReader, Read};

use lazyctx_document::text::sniff::TextEncoding;
use roxmltree::Node;

use super::xml_stream::{self, Step};
use super::{LOCKED, check_unlocked, damaged};

const LARGEST_PART: u64 = 300_000_000;

pub struct Package(zip::ZipArchive<BufReader<File>>);

/// A part's link to another part, or to an address.
pub struct Link {
    pub id: String,
    /// The last word of its type, such as `slide`.
    pub kind: String,
    pub target: String,
}

impl Package {
    pub fn open(mut input: File) -> Result<Self, String> {
        check_unlocked(&mut input)?;
        zip::ZipArchive::new(BufReader::new(input)).map(Self).map_err(damaged)
    }

    pub fn main_part(&mut self) -> Result<String, String> {
        let main = self.links("").into_iter().find(|link| link.kind == "officeDocument");
        main.map(|link| link.target).ok_or_else(|| damaged("it names no main part"))
    }

    /// OpenDocument locks each part by itself.
    pub fn check_not_encrypted(&mut self) -> Result<(), String> {
        let mut is_locked = self.has("encrypted-package");
        if self.has("META-INF/manifest.xml") {
            self.each_step("META-INF/manifest.xml", |step| {
                is_locked |= matches!(step, Step::Open("encryption-data", _))
            })?;
        }
        if is_locked { Err(LOCKED.into()) } else { Ok(()) }
    }

    pub fn has(&self, part: &str) -> bool {
        self.0.index_for_name(part).is_some()
    }

    /// Reads a part of any size.
    pub fn each_step(&mut self, part: &str, visit: impl FnMut(Step)) -> Result<(), String> {
        xml_stream::each_step(BufReader::new(self.0.by_name(part).map_err(damaged)?), visit)
    }

    pub fn text(&mut self, part: &str) -> Result<String, String> {
        let mut bytes = Vec::new();
        self.0.by_name(part).map_err(damaged)?.take(LARGEST_PART).read_to_end(&mut bytes).map_err(damaged)?;
        if bytes.len() as u64 == LARGEST_PART {
            return Err("has over 300 MB of XML in one part".into());
        }
        Ok(TextEncoding::of(&bytes, true).unwrap_or(TextEncoding::UTF_8).encoding.decode(&bytes).0.into_owned())
    }

    /// What `read` makes of a part's root element.
    pub fn read<T>(&mut self, part: &str, read: impl FnOnce(Node, &mut Self) -> T) -> Result<T, String> {
        let text = self.text(part)?;
        let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
        Ok(read(roxmltree::Document::parse_with_options(&text, options).map_err(damaged)?.root_element(), self))
    }

    pub fn links(&mut self, part: &str) -> Vec<Link> {
        let (folder, name) = part.rsplit_once('/').unwrap_or(("", part));
        let list = resolve(folder, &format!("_rels/{name}.rels"));
        // Most parts have no links. The error is not logged, since it may quote the file.
        self.read(&list, |root, _| root.children().filter_map(|node| link(node, folder)).collect()).unwrap_or_default()
    }
}

fn link(node: Node, folder: &str) -> Option<Link> {
    let target = attribute(node, "Target")?;
    let is_address = attribute(node, "TargetMode") == Some("External");
    Some(Link {
        id: attribute(node, "Id")?.to_owned(),
        kind: attribute(node, "Type")?.rsplit('/').next()?.to_owned(),
        target: if is_address { target.to_owned() } else { resolve(folder, target) },
    })
}

pub fn resolve(folder: &str, target: &str) -> String {
    let start = if target.starts_with('/') { "" } else { folder };
    let mut path = Vec::new();
    for name in start.split('/').chain(target.split('/')) {
        match name {
            "" | "." => {}
            ".." => path.truncate(path.len().saturating_sub(1)),
            name => path.push(name),
        }
    }
    path.join("/")
}

// The strict and the usual flavours of the formats differ in their namespaces, so only local names are compared.

pub fn name<'a>(node: Node<'_, 'a>) -> &'a str {
    node.tag_name().name()
}

pub fn attribute<'a>(node: Node<'a, '_>, wanted: &str) -> Option<&'a str> {
    // A slide has both `id` and `r:id`, and the link is the one that has a namespace.
    let named = node.attributes().filter(|attribute| attribute.name() == wanted);
    named.max_by_key(|attribute| attribute.namespace().is_some()).map(|attribute| attribute.value())
}

pub fn children<'a, 'i>(node: Node<'a, 'i>, wanted: &'static str) -> impl Iterator<Item = Node<'a, 'i>> {
    node.children().filter(move |child| name(*child) == wanted)
}

pub fn descendants<'a, 'i>(node: Node<'a, 'i>, wanted: &'static str) -> impl Iterator<Item = Node<'a, 'i>> {
    node.descendants().filter(move |inner| name(*inner) == wanted)
}

/// The element that is reached through children of these names.
pub fn at<'a, 'i>(node: Node<'a, 'i>, path: &[&'static str]) -> Option<Node<'a, 'i>> {
    path.iter().try_fold(node, |node, step| children(node, step).next())
}

pub fn value<'a>(node: Node<'a, '_>, path: &[&'static str]) -> Option<&'a str> {
    attribute(at(node, path)?, "val")
}

/// A node's elements. Where it offers the same content in several forms, only the first is taken.
pub fn content<'a, 'i>(node: Node<'a, 'i>) -> impl Iterator<Item = Node<'a, 'i>> {
    node.children().filter(Node::is_element).take(if name(node) == "AlternateContent" { 1 } else { usize::MAX })
}

pub fn target<'a>(links: &'a [Link], id: Option<&str>) -> Option<&'a str> {
    links.iter().find(|link| Some(link.id.as_str()) == id).map(|link| link.target.as_str())
}

pub fn linked<'a>(links: &'a [Link], kind: &'a str) -> impl Iterator<Item = &'a str> {
    links.iter().filter(move |link| link.kind == kind).map(|link| link.target.as_str())
}
