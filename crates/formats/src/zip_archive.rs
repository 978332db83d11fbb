//! A zip, as a folder that is read in place.

use std::io::{self, BufReader, Read, Seek, SeekFrom};

use lazyctx_document::text::sniff::Compression;
use lazyctx_files::File;
use lazyctx_files::tree::{Member, Packing, Seekable, UniqueNames};
use lazyctx_reply::text;
use zip::CompressionMethod;
use zip::read::{Config, ZipFileEntry};
use zip::unstable::read::ZipIterable;

use crate::extract::damaged;
use crate::format::Container;
use crate::zip_names::NameEncoding;

inventory::submit!(Container(Packing { is_document: false, endings: &[".zip"], recognises: |_| false, list, read }));

/// How much of a zip's directory is read. That is several times what the most files that are allowed need.
const LARGEST_DIRECTORY: u64 = 64 << 20;
const LARGEST_MEMBER: u64 = 20_000_000_000;
const LONGEST_NAME: usize = 1000;

/// The methods that can be read, by their numbers in the format.
const STORED: u64 = 0;
const DEFLATE: u64 = 8;
/// Windows uses it for large zips.
const DEFLATE_64: u64 = 9;
const OTHER_METHODS: [(u64, Compression); 3] =
    [(12, Compression::Bzip2), (93, Compression::Zstd), (95, Compression::Xz)];

fn list(file: &File) -> io::Result<Vec<Member>> {
    // The crate seeks to each entry, which empties the buffer.
    let mut input = Limited { input: BufReader::with_capacity(512, file.seekable()?), left: LARGEST_DIRECTORY };
    // Its usual reader keeps only one entry of each name.
    let entries = ZipIterable::try_new(&mut input, Config::default()).and_then(|mut zip| zip.files()?.collect());
    match entries {
        _ if input.left == 0 => {
            Err(io::Error::new(io::ErrorKind::Unsupported, "holds too many files, or is cut short"))
        }
        Ok(entries) => Ok(members(entries)),
        Err(error) => {
            let why = format!("{}; it may be cut short, so download or copy it again", damaged(error));
            Err(io::Error::new(io::ErrorKind::Unsupported, why))
        }
    }
}

fn members(entries: Vec<ZipFileEntry>) -> Vec<Member> {
    let encoding = NameEncoding::of(&entries);
    let zone = jiff::tz::TimeZone::system();
    let mut names = UniqueNames::default();
    let member = |entry: ZipFileEntry| {
        let name = encoding.name_of(&entry);
        if name.ends_with(['/', '\\']) {
            return None;
        }
        #[expect(deprecated, reason = "the crate names only the methods that it was built with")]
        let method = u64::from(CompressionMethod::to_u16(entry.compression()));
        let is_known =
            [STORED, DEFLATE, DEFLATE_64].contains(&method) || OTHER_METHODS.iter().any(|(own, _)| *own == method);
        let refusal = match entry.size() {
            _ if entry.encrypted() => Some("is locked with a password".to_owned()),
            _ if entry.is_symlink() => Some("is a link".to_owned()),
            _ if !is_known => Some("is compressed by a method that is not read".to_owned()),
            LARGEST_MEMBER.. => Some(format!("is over {}", text::size(LARGEST_MEMBER))),
            _ => None,
        };
        // A tool that hides the time writes the format's first day.
        let modified = entry.last_modified().filter(|time| time.year() > 1980).and_then(|time| {
            let day = jiff::civil::Date::new(time.year() as i16, time.month() as i8, time.day() as i8).ok()?;
            let clock = jiff::civil::Time::new(time.hour() as i8, time.minute() as i8, time.second() as i8, 0).ok()?;
            Some(zone.to_timestamp(day.to_datetime(clock)).ok()?.as_second())
        });
        let place = [entry.header_start(), entry.compressed_size(), method, entry.crc32().into()];
        let name = names.add(text::head(&name, LONGEST_NAME));
        Some(Member { name, size: entry.size(), modified, sender: String::new(), place, refusal })
    };
    // Of two with one name the last keeps it, as when the zip is unpacked.
    entries.into_iter().rev().filter_map(member).collect()
}

/// The crate's own reader borrows its archive, and would need the whole directory read again for each file.
fn read(file: &File, member: &Member) -> io::Result<Box<dyn Read>> {
    let [start, length, method, checksum] = member.place;
    let mut input: Seekable = file.seekable()?;
    let mut header = [0; 30];
    input.seek(SeekFrom::Start(start))?;
    input.read_exact(&mut header)?;
    let [name, extra] = [26, 28].map(|at| i64::from(u16::from_le_bytes([header[at], header[at + 1]])));
    input.seek(SeekFrom::Current(name + extra))?;
    let packed = input.take(length);
    let bytes: Box<dyn Read> = match OTHER_METHODS.iter().find(|(own, _)| *own == method) {
        Some((_, compression)) => compression.expand(packed)?,
        None if method == DEFLATE => Box::new(flate2::read::DeflateDecoder::new(packed)),
        None if method == DEFLATE_64 => Box::new(deflate64::Deflate64Decoder::new(packed)),
        None => Box::new(packed),
    };
    Ok(Box::new(Checked { input: flate2::CrcReader::new(bytes), left: member.size, checksum }))
}

/// A file's bytes, which fail at their end unless they are as they were packed.
struct Checked {
    input: flate2::CrcReader<Box<dyn Read>>,
    left: u64,
    checksum: u64,
}

impl Read for Checked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer)?;
        self.left = self.left.saturating_sub(count as u64);
        let has_ended = self.left == 0 || (count == 0 && !buffer.is_empty());
        if has_ended && u64::from(self.input.crc().sum()) != self.checksum {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "its checksum in the zip is wrong"));
        }
        Ok(count)
    }
}

/// Fails once it has given `left` bytes, wherever they were.
struct Limited<R> {
    input: R,
    left: u64,
}

impl<R: Read> Read for Limited<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer)?;
        self.left = self.left.saturating_sub(count as u64);
        if self.left == 0 { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(count) }
    }
}

impl<R: Seek> Seek for Limited<R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.input.seek(to)
    }

    fn stream_position(&mut self) -> io::Result<u64> {
        self.input.stream_position()
    }
}
