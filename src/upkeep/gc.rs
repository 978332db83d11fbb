//! Frees disk that is not worth keeping.

use crate::disk;
use crate::error::{Error, Result};
use crate::store::Item;
use crate::workspace::Workspace;

/// What is asked for, beyond meeting the quota.
pub struct Collection {
    pub evicts_all: bool,
    pub clears_cache: bool,
    pub is_dry_run: bool,
}

/// Returns what was evicted, and how many bytes the cache lost.
pub fn collect(workspace: &Workspace, asked: &Collection) -> Result<(Vec<Item>, u64)> {
    let (evicted, cache) = (workspace.store.collect(asked.evicts_all, asked.is_dry_run)?, &workspace.homes.cache);
    if asked.is_dry_run {
        return Ok((evicted, 0));
    }
    let before = disk::size_of(cache);
    workspace.stats.sweep();
    workspace.indexes.sweep();
    let purged = if asked.clears_cache { workspace.indexes.clear() } else { workspace.indexes.purge(&[], &[]) };
    purged.map_err(|error| {
        Error::unavailable(format!(
            "the cache at {} cannot be cleaned: {error}. Close the clients that use lazyctx, then retry.",
            cache.display()
        ))
    })?;
    Ok((evicted, before.saturating_sub(disk::size_of(cache))))
}
