//! An Outlook message (MSG): a compound file with a stream for each long property, and a table of the short ones.

use std::io::{self, BufReader, Read, Seek};
use std::path::{Path, PathBuf};

use cfb::CompoundFile;
use encoding_rs::{Encoding, UTF_8, UTF_16LE};
use lazyctx_document::Kind;
use lazyctx_document::text::sniff::TextEncoding;
use lazyctx_document::time::Moment;
use lazyctx_files::File;
use lazyctx_files::tree::{Member, Packing};
use lazyctx_reply::OrLog;
use rustc_hash::FxHashMap;

use super::extract::{Report, Writer, damaged};
use super::format::Container;
use super::letter::{self, Attachment, Letter};
use super::{Format, office, rtf};

inventory::submit!(Format::binary("msg", Kind::Formatted, recognises, render));
inventory::submit!(Container(Packing { is_document: true, endings: &[".msg"], recognises: |_| false, list, read }));

// Properties, by their numbers in MS-OXPROPS.
const SUBJECT: u16 = 0x0037;
/// When it was sent, delivered and made.
const TIMES: [u16; 3] = [0x0039, 0x0E06, 0x3007];
const START: u16 = 0x0060;
const END: u16 = 0x0061;
const SENDER_NAMES: [u16; 2] = [0x0042, 0x0C1A];
const SENDER_ADDRESSES: [u16; 4] = [0x5D02, 0x0065, 0x5D01, 0x0C1F];
const NAME: u16 = 0x3001;
const ADDRESSES: [u16; 2] = [0x39FE, 0x3003];
const RECIPIENT_TYPE: u16 = 0x0C15;
/// Each list of recipients, with its type and the property that has only its names.
const RECIPIENTS: [(&str, u32, u16); 3] = [("To", 1, 0x0E04), ("Cc", 2, 0x0E03), ("Bcc", 3, 0x0E02)];
const TEXT_BODY: u16 = 0x1000;
const RTF_BODY: u16 = 0x1009;
const HTML_BODY: u16 = 0x1013;
const MESSAGE_CODE_PAGE: u16 = 0x3FFD;
const INTERNET_CODE_PAGE: u16 = 0x3FDE;
const ATTACHED: u16 = 0x3701;
const FILE_NAMES: [u16; 3] = [0x3707, 0x3704, NAME];

// The types of properties.
const BYTES: u16 = 0x0102;
const NARROW_TEXT: u16 = 0x001E;
const WIDE_TEXT: u16 = 0x001F;
const OBJECT: u16 = 0x000D;

/// The bytes before the table of a file's own message, of an attached one, and of a recipient or an attachment.
const OUTER_HEADER: usize = 32;
const INNER_HEADER: usize = 24;
const PLAIN_HEADER: usize = 8;

fn recognises(file: &File, head: &[u8]) -> bool {
    head.starts_with(office::COMPOUND_FILE)
        && [".msg", ".oft"].iter().any(|ending| file.name().to_lowercase().ends_with(ending))
}

fn render(input: std::fs::File, writer: &mut Writer) -> Report {
    let letter = Message::open(input, true).map_err(damaged)?.letter(Path::new("/"), 0).map_err(damaged)?;
    letter.lines("", "").into_iter().for_each(|line| writer.write(line));
    Ok(Vec::new())
}

fn list(file: &File) -> io::Result<Vec<Member>> {
    let letter = match Message::open(file.seekable()?, false).and_then(|mut message| message.letter(Path::new("/"), 0))
    {
        Ok(letter) => letter,
        // Other programs use the ending too, and a damaged message says so when it is read.
        Err(error) if error.raw_os_error().is_none() => return Ok(Vec::new()),
        Err(error) => return Err(error),
    };
    let modified = letter.sent.map(|sent| sent.seconds_in(Some(0)));
    let files = (0..).zip(letter.files(""));
    Ok(files
        .map(|(nth, (name, size, _))| Member {
            name,
            size,
            modified,
            sender: letter.sender(),
            place: [nth, 0, 0, 0],
            refusal: None,
        })
        .collect())
}

fn read(file: &File, member: &Member) -> io::Result<Box<dyn Read>> {
    let mut message = Message::open(file.seekable()?, false)?;
    let letter = message.letter(Path::new("/"), 0)?;
    let stream = letter.files("").get(member.place[0] as usize).ok_or(io::ErrorKind::NotFound)?.2.clone();
    Ok(Box::new(io::Cursor::new(message.stream(&stream)?.unwrap_or_default())))
}

struct Message<R> {
    file: CompoundFile<BufReader<R>>,
    wants_body: bool,
    /// That of the current message's narrow text.
    encoding: &'static Encoding,
}

fn property(storage: &Path, id: u16, kind: u16) -> PathBuf {
    storage.join(format!("__substg1.0_{id:04X}{kind:04X}"))
}

impl<R: Read + Seek> Message<R> {
    fn open(input: R, wants_body: bool) -> io::Result<Self> {
        Ok(Self { file: CompoundFile::open(BufReader::new(input))?, wants_body, encoding: UTF_8 })
    }

    fn stream(&mut self, path: &Path) -> io::Result<Option<Vec<u8>>> {
        if !self.file.is_stream(path) {
            return Ok(None);
        }
        let mut bytes = Vec::new();
        self.file.open_stream(path)?.read_to_end(&mut bytes)?;
        Ok(Some(bytes))
    }

    /// The first of these properties that is there and `is_wanted`.
    fn text(&mut self, storage: &Path, ids: &[u16], is_wanted: fn(&str) -> bool) -> io::Result<Option<String>> {
        for id in ids {
            for (kind, encoding) in [(WIDE_TEXT, UTF_16LE), (NARROW_TEXT, self.encoding)] {
                let bytes = self.stream(&property(storage, *id, kind))?.unwrap_or_default();
                let text = encoding.decode(&bytes).0.trim_end_matches('\0').to_owned();
                if !text.is_empty() && is_wanted(&text) {
                    return Ok(Some(text));
                }
            }
        }
        Ok(None)
    }

    /// The short properties. Each has its type, its id and its flags before its value.
    fn numbers(&mut self, storage: &Path, header: usize) -> io::Result<FxHashMap<u16, u64>> {
        let table = self.stream(&storage.join("__properties_version1.0"))?.unwrap_or_default();
        let entries =
            table.get(header..).unwrap_or_default().as_chunks::<16>().0.iter().map(|entry| u128::from_le_bytes(*entry));
        Ok(entries.map(|entry| ((entry >> 16) as u16, (entry >> 64) as u64)).collect())
    }

    fn storages(&self, storage: &Path, prefix: &str) -> io::Result<Vec<PathBuf>> {
        let inner =
            self.file.read_storage(storage)?.filter(|entry| entry.is_storage() && entry.name().starts_with(prefix));
        let mut paths: Vec<PathBuf> = inner.map(|entry| entry.path().to_owned()).collect();
        paths.sort();
        Ok(paths)
    }

    /// An Exchange server's own form of address tells a reader nothing.
    fn person(&mut self, storage: &Path, names: &[u16], addresses: &[u16]) -> io::Result<String> {
        let (name, address) =
            (self.text(storage, names, |_| true)?, self.text(storage, addresses, |text| text.contains('@'))?);
        Ok(letter::person(name.as_deref().map(|name| name.trim_matches('\'')), address.as_deref()))
    }

    fn letter(&mut self, storage: &Path, depth: usize) -> io::Result<Letter<PathBuf>> {
        let numbers = self.numbers(storage, if depth == 0 { OUTER_HEADER } else { INNER_HEADER })?;
        let code_page = |id: u16| codepage::to_encoding(*numbers.get(&id)? as u16);
        self.encoding = match code_page(MESSAGE_CODE_PAGE) {
            Some(encoding) => encoding,
            None => {
                let narrow = [SUBJECT, TEXT_BODY].map(|id| self.stream(&property(storage, id, NARROW_TEXT)));
                guessed(
                    &narrow
                        .into_iter()
                        .collect::<io::Result<Vec<_>>>()?
                        .into_iter()
                        .flatten()
                        .flatten()
                        .collect::<Vec<u8>>(),
                )
            }
        };
        let time = |id: &u16| numbers.get(id).and_then(|ticks| time_of(*ticks));
        let mut fields = vec![("From".to_owned(), self.person(storage, &SENDER_NAMES, &SENDER_ADDRESSES)?)];
        // It may have been sent on behalf of someone else.
        let [for_whom, by] = SENDER_NAMES.map(|id| self.text(storage, &[id], |_| true));
        let sent_by = for_whom?.zip(by?).filter(|(for_whom, by)| for_whom != by);
        fields.extend(sent_by.map(|(_, by)| ("Sender".to_owned(), by)));
        fields.extend(self.recipients(storage)?);
        let minute = |id: u16| time(&id).map(|time| format!("{}Z", time.to_the_minute())).unwrap_or_default();
        fields.extend([("Start".to_owned(), minute(START)), ("End".to_owned(), minute(END))]);
        fields.retain(|(_, value)| !value.is_empty());
        Ok(Letter {
            sent: TIMES.iter().find_map(time),
            subject: self.text(storage, &[SUBJECT], |_| true)?.unwrap_or_default(),
            fields,
            body: if self.wants_body { self.body(storage, code_page(INTERNET_CODE_PAGE))? } else { Vec::new() },
            attachments: self.attachments(storage, depth)?,
        })
    }

    fn recipients(&mut self, storage: &Path) -> io::Result<Vec<(String, String)>> {
        let mut people = Vec::new();
        for recipient in self.storages(storage, "__recip_")? {
            let kind =
                self.numbers(&recipient, PLAIN_HEADER)?.get(&RECIPIENT_TYPE).map_or(1, |kind| *kind as u32 & 0xF);
            people.push((kind, self.person(&recipient, &[NAME], &ADDRESSES)?));
        }
        let mut fields = Vec::new();
        for (field, kind, only_names) in RECIPIENTS {
            let listed: Vec<&str> =
                people.iter().filter(|(own, _)| *own == kind).map(|(_, person)| person.as_str()).collect();
            let names =
                if listed.is_empty() { self.text(storage, &[only_names], |_| true)? } else { Some(listed.join(", ")) };
            fields.push((field.to_owned(), names.unwrap_or_default()));
        }
        Ok(fields)
    }

    fn body(&mut self, storage: &Path, of_page: Option<&'static Encoding>) -> io::Result<Vec<String>> {
        let text = self.text(storage, &[TEXT_BODY], |_| true)?.unwrap_or_default();
        let page = match self.stream(&property(storage, HTML_BODY, BYTES))? {
            Some(bytes) => Some(of_page.unwrap_or_else(|| guessed(&bytes)).decode(&bytes).0.into_owned()),
            None => self.text(storage, &[HTML_BODY], |_| true)?,
        };
        let packed = self.stream(&property(storage, RTF_BODY, BYTES))?.filter(|_| text.trim().is_empty());
        Ok(letter::best_body(&text, || match (page, packed.as_deref().and_then(unpacked_rtf)) {
            (Some(page), _) => letter::lines_of_page(&page),
            (None, Some(bytes)) => rtf::lines(&bytes).iter().map(|line| line.text().into_owned()).collect(),
            (None, None) => Vec::new(),
        }))
    }

    fn attachments(&mut self, storage: &Path, depth: usize) -> io::Result<Vec<Attachment<PathBuf>>> {
        let mut attachments = Vec::new();
        let encoding = self.encoding;
        for attachment in self.storages(storage, "__attach_")? {
            let (inner, bytes) = (property(&attachment, ATTACHED, OBJECT), property(&attachment, ATTACHED, BYTES));
            if depth < letter::DEEPEST_FORWARD && self.file.is_stream(inner.join("__properties_version1.0")) {
                attachments.push(Attachment::Letter(self.letter(&inner, depth + 1)?));
                self.encoding = encoding;
            } else {
                let name = self.text(&attachment, &FILE_NAMES, |_| true)?.unwrap_or_default();
                // A link to a file has no bytes.
                attachments.push(Attachment::File {
                    name,
                    size: self.file.entry(&bytes).map_or(0, |entry| entry.len()),
                    bytes,
                });
            }
        }
        Ok(attachments)
    }
}

fn guessed(bytes: &[u8]) -> &'static Encoding {
    TextEncoding::of(bytes, true).unwrap_or(TextEncoding::UTF_8).encoding
}

/// From tenths of a microsecond since 1601. Outlook writes a far year for "never".
fn time_of(ticks: u64) -> Option<Moment> {
    let time = jiff::Timestamp::from_second((ticks / 10_000_000) as i64 - 11_644_473_600).ok()?;
    Some(Moment::at(time, &jiff::tz::TimeZone::UTC))
        .filter(|time| time.date.is_some_and(|date| (1970..4000).contains(&date.year())))
}

fn unpacked_rtf(packed: &[u8]) -> Option<Vec<u8>> {
    // The crate trusts the size in the header, and gives each byte as a character.
    let size = u32::from_le_bytes(*packed.get(4..)?.first_chunk()?) as usize;
    let is_plain = packed.get(8..16)?.starts_with(b"MELA");
    if is_plain {
        return Some(packed[16..].to_vec());
    }
    let text =
        (size <= packed.len() * 20).then(|| compressed_rtf::decompress_rtf(packed))?.or_log("unpacking a body")?;
    Some(text.chars().map(|c| c as u8).collect())
}
