//! Commits a batch, merging the index's small or mostly stale files into it.

use std::collections::BTreeSet;
use std::path::Path;
use std::{fs, io};

use lazyctx_files::disk;
use lazyctx_reply::OrLog;
use rustc_hash::{FxHashMap, FxHashSet};

use super::batch::Batch;
use super::catalog::{self, Catalog, Change, Column, IndexedFile};
use super::snapshot::{Manifest, Snapshot, journal_path, table_path};

const MAX_JOURNALS: usize = 32;
/// Tables narrower than this are merged once there are [`MAX_NARROW_TABLES`] of them.
const NARROW: usize = 512;
const MAX_NARROW_TABLES: usize = 8;
/// The most columns that one commit moves, which bounds its memory.
const MAX_MOVED: usize = 4096;

/// Readers do not see the files written here until tantivy's commit names them.
pub fn publish(snapshot: &Snapshot, mut batch: Batch) -> io::Result<()> {
    let folder = &snapshot.folder;
    let id = batch.table;
    let mut manifest = snapshot.manifest.clone();
    if manifest.journals.is_empty() {
        manifest.seed = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0);
    }
    let mut catalog = snapshot.catalog.clone();
    catalog::apply(&mut catalog, batch.changes.clone());
    let moves = merge_tables(snapshot, &catalog, &mut manifest, &mut batch).inspect_err(|_| snapshot.suspect())?;
    catalog::apply(&mut catalog, moves.clone());
    batch.changes.extend(moves);

    if !batch.columns.is_empty() {
        manifest.table(id, batch.columns.len()).write(&table_path(folder, id), &batch.columns)?;
        manifest.tables.push((id, batch.columns.len()));
    }
    if manifest.journals.len() >= MAX_JOURNALS {
        manifest.journals.clear();
        catalog::write_whole(&journal_path(folder, id), &catalog)?;
    } else {
        catalog::write_journal(&journal_path(folder, id), &batch.changes)?;
    }
    // The commit may merge, which needs the memory.
    drop((catalog, batch.changes, batch.columns));
    manifest.journals.push(id);
    manifest.next_file = id + 1;
    manifest.next_block = batch.next_block.into_inner();
    batch.words.commit(&serde_json::to_string(&manifest)?)?;
    remove_unlisted(folder, &manifest);
    Ok(())
}

/// Moves the live columns of wasteful tables into the batch. Returns the changes that follow them.
fn merge_tables(
    snapshot: &Snapshot,
    catalog: &Catalog,
    manifest: &mut Manifest,
    batch: &mut Batch,
) -> io::Result<Vec<Change>> {
    let mut live = FxHashMap::<u32, BTreeSet<u32>>::default();
    for (table, column) in catalog.values().flat_map(|entry| &entry.blocks).map(|block| block.column) {
        live.entry(table).or_default().insert(column);
    }
    let is_crowded = manifest.tables.iter().filter(|(_, columns)| *columns < NARROW).count() >= MAX_NARROW_TABLES;
    let mut moved = FxHashMap::<Column, Column>::default();
    for (id, columns) in std::mem::take(&mut manifest.tables) {
        let Some(live) = live.get(&id) else { continue };
        let is_wasteful = live.len() * 2 < columns || (is_crowded && columns < NARROW);
        if !is_wasteful || moved.len() + live.len() > MAX_MOVED {
            manifest.tables.push((id, columns));
            continue;
        }
        let signatures = manifest.table(id, columns).read_columns(&table_path(&snapshot.folder, id))?;
        for (column, signature) in (0..).zip(signatures).filter(|(column, _)| live.contains(column)) {
            moved.insert((id, column), (batch.table, batch.columns.len() as u32));
            batch.columns.push(signature);
        }
    }
    if moved.is_empty() {
        return Ok(Vec::new());
    }
    let changes = catalog.iter().filter_map(|(key, entry)| {
        let kept = entry.blocks.iter().position(|block| moved.contains_key(&block.column))?;
        let mut blocks = entry.blocks[kept..].to_vec();
        for block in &mut blocks {
            block.column = moved.get(&block.column).copied().unwrap_or(block.column);
        }
        Some(Change {
            key: key.clone(),
            kept,
            entry: Some(IndexedFile { blocks, companion: entry.companion.clone(), run_starts: Vec::new(), ..**entry }),
        })
    });
    Ok(changes.collect())
}

/// Removes our files that the commit does not name: replaced ones, and a killed writer's.
pub fn remove_unlisted(folder: &Path, manifest: &Manifest) {
    let journals = manifest.journals.iter().map(|id| journal_path(folder, *id));
    let listed: FxHashSet<_> = journals.chain(manifest.tables.iter().map(|(id, _)| table_path(folder, *id))).collect();
    for path in disk::entries(folder) {
        let is_ours = path.extension().is_some_and(|extension| extension == "journal" || extension == "signatures");
        if is_ours && !listed.contains(&path) {
            fs::remove_file(&path).or_else(|_| fs::remove_dir(&path)).or_log("removing an old index file");
        }
    }
}
