//! One commit of one mount's index, as readers see it.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use lazyctx_document::dates::DateSummary;
use lazyctx_files::{FileState, disk, tree};
use lazyctx_reply::OrLog;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::catalog::{Block, Catalog, Column, IndexedFile};
use super::signature::Table;
use super::words::Words;
use super::{catalog, signature};

/// A table that takes longer than this to consult came from the disk.
const COLD_TABLE: Duration = Duration::from_micros(150);
const WARM_EVERY: Duration = Duration::from_secs(60);
/// The tables of about 4 GB of text.
const MAX_WARMED: usize = 22;

/// The files of ours that a commit consists of. It is stored as the payload of tantivy's commit.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Manifest {
    /// Random, and new each time that the index is built from nothing.
    pub seed: u64,
    pub next_file: u32,
    pub next_block: u64,
    pub journals: Vec<u32>,
    /// Each signature file's id and number of columns.
    pub tables: Vec<(u32, usize)>,
}

impl Manifest {
    pub fn table(&self, id: u32, columns: usize) -> Table {
        Table { columns, seed: self.seed.wrapping_add(u64::from(id) << 32) }
    }
}

pub fn journal_path(folder: &Path, id: u32) -> PathBuf {
    folder.join(format!("{id}.journal"))
}

pub fn table_path(folder: &Path, id: u32) -> PathBuf {
    folder.join(format!("{id}.signatures"))
}

/// What must be in a block for it to hold a match. Literals have been through [`signature::fold`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Need {
    Literal(Vec<u8>),
    /// With nothing in it, every block qualifies.
    All(Vec<Need>),
    Any(Vec<Need>),
}

#[derive(Default)]
pub struct Snapshot {
    pub(super) folder: PathBuf,
    pub(super) version: Option<Vec<u8>>,
    pub(super) manifest: Manifest,
    /// Unique within this process, or 0 for an empty snapshot.
    serial: u64,
    pub catalog: Catalog,
    pub words: Option<Words>,
    /// Something could not be read. The next writer checks everything, and rebuilds if need be.
    is_suspect: AtomicBool,
    warmed: AtomicI64,
    /// The files that others' text is made from, as they were when this was loaded.
    companions: FxHashMap<String, Option<FileState>>,
    numbered: OnceLock<Numbered>,
}

/// The catalog's entries by number, so that a call over very many files need look none up by its key.
struct Numbered {
    entries: Vec<Arc<IndexedFile>>,
    by_key: FxHashMap<Box<str>, u32>,
    /// For each block's id, its entry's number and its index among that entry's blocks.
    owners: FxHashMap<u64, (u32, u32)>,
}

impl Snapshot {
    /// The latest commit; an empty snapshot if there is none, or none that can be read.
    pub(super) fn load(folder: &Path, earlier: &Self) -> Self {
        // A writer may remove files between our reading its commit and opening them.
        let mut version = Words::version(folder);
        for _ in 0..3 {
            if version.is_none() {
                break;
            }
            match Self::read(folder, earlier) {
                Ok(snapshot) => return Self { version, ..snapshot },
                Err(error) => tracing::debug!(%error, "the index could not be read"),
            }
            version = Words::version(folder);
        }
        Self { folder: folder.to_owned(), is_suspect: version.is_some().into(), version, ..Self::default() }
    }

    fn read(folder: &Path, earlier: &Self) -> io::Result<Self> {
        let words = Words::open(folder)?;
        let manifest: Manifest = words.payload.as_deref().map(serde_json::from_str).transpose()?.unwrap_or_default();
        let newer = manifest.journals.strip_prefix(earlier.manifest.journals.as_slice());
        let (mut catalog, journals) = match newer {
            Some(newer) if manifest.seed == earlier.manifest.seed => (earlier.catalog.clone(), newer),
            _ => (Catalog::default(), manifest.journals.as_slice()),
        };
        for id in journals {
            catalog::apply(&mut catalog, catalog::read_journal(&journal_path(folder, *id))?);
        }
        let mut companions = FxHashMap::default();
        for entry in catalog.values_mut() {
            let Some((path, then)) = entry.companion.as_deref() else { continue };
            if *companions.entry(path.clone()).or_insert_with(|| state_of(path)) != *then {
                Arc::make_mut(entry).is_settled = false;
            }
        }
        static COUNT: AtomicU64 = AtomicU64::new(1);
        let serial = COUNT.fetch_add(1, Ordering::Relaxed);
        Ok(Self {
            folder: folder.to_owned(),
            serial,
            manifest,
            catalog,
            companions,
            words: Some(words),
            ..Self::default()
        })
    }

    /// Whether it is still the latest commit, and says rightly which entries their companions have outdated.
    pub(super) fn is_latest(&self, folder: &Path) -> bool {
        self.folder == folder
            && self.version == Words::version(folder)
            && self.companions.iter().all(|(path, state)| state_of(path) == *state)
    }

    pub fn suspect(&self) {
        self.is_suspect.store(true, Ordering::Relaxed);
    }

    pub fn is_suspect(&self) -> bool {
        self.is_suspect.load(Ordering::Relaxed)
    }

    /// Reads every file of the commit, and checks it.
    pub(super) fn is_intact(&self) -> bool {
        let Some(words) = &self.words else { return self.version.is_none() };
        let mut tables = self.manifest.tables.iter();
        words.is_intact()
            && tables
                .all(|&(id, columns)| self.manifest.table(id, columns).read_rows(&table_path(&self.folder, id)).is_ok())
            && self.manifest.journals.iter().all(|id| catalog::read_journal(&journal_path(&self.folder, *id)).is_ok())
    }

    fn numbered(&self) -> &Numbered {
        self.numbered.get_or_init(|| {
            let entries: Vec<Arc<IndexedFile>> = self.catalog.values().cloned().collect();
            let of_entries = (0..).zip(&entries).flat_map(|(number, entry)| {
                (0..).zip(&entry.blocks).map(move |(index, block)| (block.id, (number, index)))
            });
            Numbered { owners: of_entries.collect(), by_key: self.catalog.keys().cloned().zip(0..).collect(), entries }
        })
    }

    /// A block, with the number of its file and its index in that file.
    pub fn owner(&self, block: u64) -> Option<(&Block, usize, usize)> {
        let numbered = self.numbered();
        let (number, index) = numbered.owners.get(&block).map(|(number, index)| (*number as usize, *index as usize))?;
        Some((&numbered.entries[number].blocks[index], number, index))
    }

    /// A file's number in the catalog, and whether its entry describes it as it is now.
    pub fn number_of(&self, file: &tree::File) -> Option<(usize, bool)> {
        // The number of a current one is cached on the file, under this snapshot's serial.
        let cached = file.cached_number.load(Ordering::Relaxed);
        if cached != 0 && cached >> 32 == self.serial {
            return Some((cached as u32 as usize, true));
        }
        let numbered = self.numbered();
        let number = *numbered.by_key.get(file.key())?;
        let is_current = numbered.entries[number as usize].is_current(file.state);
        if is_current {
            file.cached_number.store(self.serial << 32 | u64::from(number), Ordering::Relaxed);
        }
        Some((number as usize, is_current))
    }

    /// A file's entry, if it describes the file as it is now.
    pub fn current_entry(&self, file: &tree::File) -> Option<&Arc<IndexedFile>> {
        self.catalog.get(file.key()).filter(|entry| entry.is_current(file.state))
    }

    /// `None` unless they are indexed for the file as it is now.
    pub fn dates(&self, file: &tree::File) -> Option<DateSummary> {
        self.current_entry(file)?.dates
    }

    /// False if the index is sure that a file has no block among `candidates`, and nothing to note either.
    pub(super) fn may_match(&self, file: &tree::File, candidates: &Candidates) -> bool {
        // Most files are one block, and among very many, looking each up is most of a call's time. So its column is
        // cached on the file: 24 bits of this snapshot's serial, 24 of the table, and 16 of the column.
        let cached = file.cached_column.load(Ordering::Relaxed);
        if cached != 0 && cached >> 40 == self.serial {
            return candidates.has_column(((cached >> 16) as u32 & 0xff_ffff, cached as u32 & 0xffff));
        }
        let Some(entry) = self.current_entry(file).filter(|entry| !entry.has_notes) else { return true };
        if let [Block { column: (table, column), is_cut: false, .. }] = entry.blocks[..]
            && (self.serial | u64::from(table)) < 1 << 24
            && column < 1 << 16
        {
            let cached = self.serial << 40 | u64::from(table) << 16 | u64::from(column);
            file.cached_column.store(cached, Ordering::Relaxed);
        }
        candidates.among(entry).next().is_some()
    }

    /// The blocks that may satisfy `need`.
    pub(super) fn candidates(&self, need: &Need) -> Candidates {
        let began = Instant::now();
        let tables = if *need == Need::All(Vec::new()) { &[] } else { &self.manifest.tables[..] };
        let columns = tables.iter().filter_map(|&(id, columns)| {
            let file = File::open(table_path(&self.folder, id));
            let found = file.and_then(|file| satisfying(need, self.manifest.table(id, columns), &file));
            Some((id, found.inspect_err(|_| self.suspect()).or_log("reading signatures")?))
        });
        let candidates = Candidates(columns.collect());
        if began.elapsed() > COLD_TABLE * self.manifest.tables.len().max(8) as u32 {
            self.warm();
        }
        candidates
    }

    /// Reads the tables through in the background. Once the system has dropped them from memory,
    /// each row costs a trip to the disk, and one grep is usually followed by more.
    fn warm(&self) {
        if disk::elapsed_since(self.warmed.load(Ordering::Relaxed)) < WARM_EVERY {
            return;
        }
        self.warmed.store(disk::now(), Ordering::Relaxed);
        let newest = self.manifest.tables.iter().rev().take(MAX_WARMED);
        let paths: Vec<PathBuf> = newest.map(|(id, _)| table_path(&self.folder, *id)).collect();
        lazyctx_process::tasks::spawn_or_log("warm", move || {
            for file in paths.iter().filter_map(|path| File::open(path).or_log("opening signatures")) {
                io::copy(&mut io::BufReader::with_capacity(1 << 18, file), &mut io::sink())
                    .or_log("warming signatures");
            }
        });
    }
}

/// A bit for each column of each table. A table that could not be read rules nothing out.
pub struct Candidates(FxHashMap<u32, Vec<u8>>);

impl Candidates {
    /// The indexes of those of a file's blocks that are candidates, in order.
    pub fn among<'a>(&'a self, entry: &'a IndexedFile) -> impl Iterator<Item = usize> + 'a {
        entry.runs().flat_map(move |run| {
            let (first, Block { column: (table, column), is_cut, .. }) = (run.start, entry.blocks[run.start]);
            let columns = self.0.get(&table).filter(|_| !is_cut);
            run.filter(move |index| has_bit(columns, column as usize + index - first))
        })
    }

    fn has_column(&self, (table, column): Column) -> bool {
        has_bit(self.0.get(&table), column as usize)
    }
}

fn has_bit(columns: Option<&Vec<u8>>, column: usize) -> bool {
    columns.and_then(|columns| columns.get(column / 8)).is_none_or(|byte| byte >> (column % 8) & 1 == 1)
}

fn satisfying(need: &Need, table: Table, file: &File) -> io::Result<Vec<u8>> {
    /// More bits of one literal rule out next to nothing more.
    const MAX_BITS: usize = 48;
    let is_any = matches!(need, Need::Any(_));
    let mut columns = vec![if is_any { 0 } else { u8::MAX }; table.row_length()];
    let rows: Box<dyn Iterator<Item = io::Result<Vec<u8>>>> = match need {
        Need::Literal(literal) => {
            Box::new(signature::bits(literal).take(MAX_BITS).map(|bit| table.read_row(file, bit)))
        }
        Need::All(needs) | Need::Any(needs) => Box::new(needs.iter().map(|need| satisfying(need, table, file))),
    };
    for row in rows {
        for (all, one) in columns.iter_mut().zip(row?) {
            *all = if is_any { *all | one } else { *all & one }
        }
        if !is_any && columns.iter().all(|byte| *byte == 0) {
            break;
        }
    }
    Ok(columns)
}

fn state_of(companion: &str) -> Option<FileState> {
    FileState::read(companion.as_ref()).or_log("looking at a companion file")
}
