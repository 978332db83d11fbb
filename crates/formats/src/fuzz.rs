//! Damages sample files at random and reads them, looking for a panic or a hang. It runs only when asked:
//!
//! `FUZZ_SAMPLES=FOLDER FUZZ_SECONDS=600 cargo test -p lazyctx-formats -- --ignored --nocapture`

use std::io::{self, Cursor, Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use fastrand::Rng;
use lazyctx_document::Reader;
use lazyctx_files::tree::{Node, Packings};
use lazyctx_files::{Config, File, Homes, Tree};
use lazyctx_reply::Deadline;

use crate::extract::Writer;
use crate::{CLASSIFIER, format};

const HANG: Duration = Duration::from_secs(20);
const ODD_NUMBERS: [&str; 8] =
    ["0", "-1", "255", "65536", "2147483647", "-2147483648", "4294967295", "18446744073709551615"];

/// The listing of a container catches panics, so they are counted here.
static HAS_PANICKED: AtomicBool = AtomicBool::new(false);

fn damage(mut bytes: Vec<u8>, donor: &[u8], random: &mut Rng) -> Vec<u8> {
    // Offsets and sizes keep their places in a file that is not text.
    let keeps_length = bytes.iter().take(100).any(|byte| *byte == 0);
    for _ in 0..1 << random.u32(0..5) {
        let at = random.usize(0..=bytes.len());
        let end = bytes.len().min(at + (1 << random.u32(0..9)));
        let from = random.usize(0..=donor.len());
        let piece = &donor[from..donor.len().min(from + (1 << random.u32(0..9)))];
        match random.u8(0..if keeps_length { 3 } else { 8 }) {
            0 => bytes[at..end].iter_mut().take(1).for_each(|byte| *byte = random.u8(..)),
            1 => bytes[at..end].iter_mut().take(4).for_each(|byte| *byte = [0, 0xFF][random.usize(0..2)]),
            2 => bytes[at..].iter_mut().zip(piece).for_each(|(byte, other)| *byte = *other),
            3 => drop(bytes.drain(at..end)),
            4 => drop(bytes.splice(at..at, piece.iter().copied())),
            5 => drop(bytes.splice(at..at, bytes[at..end].repeat(1 << random.u32(0..8)))),
            _ => {
                let start = (at..bytes.len()).find(|at| bytes[*at].is_ascii_digit()).unwrap_or(at);
                let length = bytes[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
                bytes.splice(start..start + length, ODD_NUMBERS[random.usize(0..ODD_NUMBERS.len())].bytes());
            }
        }
    }
    bytes
}

/// A zip's checksums would stop most damage before any reader saw it, and XML's syntax most of the rest.
fn damage_inside(bytes: &[u8], random: &mut Rng) -> Option<Vec<u8>> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).ok()?;
    let mut packed = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let stored = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for index in 0..archive.len() {
        let (mut part, mut text) = (archive.by_index(index).ok()?, String::new());
        if part.read_to_string(&mut text).is_ok() {
            packed.start_file(part.name().ok()?, stored).ok()?;
            packed.write_all(&damage_markup(&text, random)).ok()?;
        }
    }
    Some(packed.finish().ok()?.into_inner())
}

/// Moves elements about, and changes what is in quotes, so that it stays well formed.
fn damage_markup(text: &str, random: &mut Rng) -> Vec<u8> {
    let Ok(document) = roxmltree::Document::parse(text) else { return damage(text.into(), text.as_bytes(), random) };
    let tags: Vec<&str> =
        document.descendants().filter(|node| node.is_element()).map(|node| node.tag_name().name()).collect();
    let values: Vec<&str> =
        document.descendants().flat_map(|node| node.attributes()).map(|one| one.value()).chain(ODD_NUMBERS).collect();
    let mut written = String::new();
    write_markup(document.root_element(), &tags, &values, random, &mut written);
    written.into()
}

fn write_markup(node: roxmltree::Node, tags: &[&str], values: &[&str], random: &mut Rng, written: &mut String) {
    if !node.is_element() {
        return written.push_str(&html_escape::encode_text(node.text().unwrap_or_default()));
    }
    let tag = if random.u8(0..40) == 0 { tags[random.usize(0..tags.len())] } else { node.tag_name().name() };
    written.push_str(&format!("<{tag}"));
    let by_name: rustc_hash::FxHashMap<&str, &str> = node.attributes().map(|one| (one.name(), one.value())).collect();
    for (name, value) in by_name {
        let value = match random.u8(0..40) {
            0 => values[random.usize(0..values.len())],
            1 => ODD_NUMBERS[random.usize(0..ODD_NUMBERS.len())],
            _ => value,
        };
        written.push_str(&format!(" {name}=\"{}\"", html_escape::encode_double_quoted_attribute(value)));
    }
    written.push('>');
    for child in node.children() {
        let times = [0, 2].get(random.usize(0..60)).copied().unwrap_or(1);
        (0..times).for_each(|_| write_markup(child, tags, values, random, written));
    }
    written.push_str(&format!("</{tag}>"));
}

/// Gives any part of a JSON value the place of another, or an odd value.
fn damage_json(value: &mut serde_json::Value, donors: &mut Vec<serde_json::Value>, random: &mut Rng) {
    if random.u8(0..20) == 0 {
        donors.push(value.clone());
        *value = donors[random.usize(0..donors.len())].clone();
    } else if let Some(items) = value.as_array_mut() {
        items.iter_mut().for_each(|item| damage_json(item, donors, random));
    } else if let Some(fields) = value.as_object_mut() {
        fields.values_mut().for_each(|field| damage_json(field, donors, random));
    }
}

/// Whether it gave any text. A binary format is read here, and not in a child.
fn read(file: &File, reader: &Reader) -> io::Result<bool> {
    let mut head = Vec::new();
    file.stream()?.take(4096).read_to_end(&mut head)?;
    Ok(match (CLASSIFIER.of_bytes)(file, &head).and_then(|binary| format::extractor(binary.name())) {
        Some(extract) => extract(file.open()?.0, &mut Writer(Box::new(io::sink()))).is_ok(),
        None => reader
            .open(file, &Deadline::default())
            .is_ok_and(|document| document.is_some_and(|document| !document.details().is_empty())),
    })
}

fn read_all(path: &Path, reader: &Reader) -> bool {
    let packings = Packings::new(format::packings(), path.with_file_name("members"));
    let tree = Tree { any_path: true, packings: Arc::new(packings), ..Tree::default() };
    let Ok(node): Result<Node, _> = tree.locate(path.to_str().unwrap()).map(|found| found.node) else { return false };
    let files = tree.list(&node, |_| true, &Deadline::default()).files;
    files.iter().filter(|file| read(file, reader).unwrap_or(false)).count() > 0
}

#[test]
#[ignore = "it runs for as long as it is told to"]
fn no_damage_causes_a_panic_or_a_hang() {
    let paths = lazyctx_files::disk::entries(std::env::var("FUZZ_SAMPLES").unwrap().as_ref());
    let samples: Vec<_> =
        paths.map(|path| (path.file_name().unwrap().to_owned(), std::fs::read(&path).unwrap())).collect();
    let limit = Duration::from_secs(std::env::var("FUZZ_SECONDS").unwrap().parse().unwrap());
    let folder = tempfile::tempdir().unwrap().keep();
    eprintln!("the input that is being read is in {}", folder.display());
    let reader = Reader::new(&Homes::under(&folder), &Config::default(), &CLASSIFIER).unwrap();
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        HAS_PANICKED.store(true, Ordering::Relaxed);
        report(panic);
    }));
    let (mut random, began, mut tried, mut readable) = (Rng::new(), Instant::now(), 0, 0);
    while began.elapsed() < limit {
        let [(name, bytes), (_, donor)] = [(); 2].map(|()| &samples[random.usize(0..samples.len())]);
        let keeps_syntax = random.u8(0..4) > 0;
        let damaged = match serde_json::from_slice(bytes) {
            Ok(mut value) if keeps_syntax => {
                let mut donors = ODD_NUMBERS.map(|number| number.parse().unwrap()).to_vec();
                donors.extend([serde_json::Value::Null, "9999-12-31T23:59:59Z".into(), "-9999-01-01T00:00:00".into()]);
                damage_json(&mut value, &mut donors, &mut random);
                Some(value.to_string().into())
            }
            _ if keeps_syntax && !name.to_string_lossy().ends_with(".zip") => damage_inside(bytes, &mut random),
            _ => None,
        };
        let path = folder.join(name);
        std::fs::write(&path, damaged.unwrap_or_else(|| damage(bytes.clone(), donor, &mut random))).unwrap();
        let started = Instant::now();
        readable += u32::from(read_all(&path, &reader));
        assert!(!HAS_PANICKED.load(Ordering::Relaxed) && started.elapsed() < HANG, "{}", path.display());
        std::fs::remove_file(path).unwrap();
        tried += 1;
        if tried % 10_000 == 0 {
            eprintln!("{tried} inputs, of which {readable} could be read");
        }
    }
    eprintln!("{tried} inputs, of which {readable} could be read");
    std::fs::remove_dir_all(folder).unwrap();
}
