//! `lazyctx forget` and `lazyctx gc`.

use crate::error::Result;
use crate::reply::Row;
use crate::text;
use crate::upkeep::{self, Collection, Forgetting};
use crate::workspace::Workspace;

#[derive(Debug, clap::Args)]
pub struct Forget {
    /// Under saved, terminals, notes or chats
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
    /// Forget everything in a folder
    #[arg(short, long)]
    recursive: bool,
    /// Only show what would be forgotten
    #[arg(long)]
    dry_run: bool,
}

#[derive(Debug, clap::Args)]
pub struct Gc {
    /// Evict all that may go, even under the quota
    #[arg(long)]
    all: bool,
    /// Empty the cache of indexes and views too; it rebuilds itself
    #[arg(long)]
    cache: bool,
    /// Only show what would be evicted
    #[arg(long)]
    dry_run: bool,
}

impl Forget {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let plan = Forgetting::plan(workspace, &self.paths, self.recursive)?;
        if !self.dry_run {
            plan.carry_out()?;
        }
        let items = plan.items.iter().map(|(path, item)| {
            let warning = (item.origin == "compact").then(|| "restore needs it".to_owned());
            Row::entry(path, &Vec::from_iter([text::size(item.size)].into_iter().chain(warning)))
        });
        let notes = plan.notes.iter().map(|(path, note)| Row::entry(path, &[text::size(note.stamp.size)]));
        let chats = plan.chats.iter().map(|chat| {
            Row::entry(
                &chat.path,
                &["hidden".into(), format!("the client's own file stays at {}", chat.real.display())],
            )
        });
        let rows: Vec<String> = items.chain(notes).chain(chats).map(|row| row.to_string()).collect();
        let verb = if self.dry_run { "would forget" } else { "forgot" };
        super::print(&format!("{}{verb} {}", rows.concat(), text::plural(rows.len(), "file")))
    }
}

impl Gc {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let asked = Collection { evicts_all: self.all, clears_cache: self.cache, is_dry_run: self.dry_run };
        let (evicted, from_cache) = upkeep::collect(workspace, &asked)?;
        let rows: String =
            evicted.iter().map(|item| Row::entry(&item.path(), &[text::size(item.size)]).to_string()).collect();
        let (count, bytes) =
            (text::plural(evicted.len(), "file"), text::size(evicted.iter().map(|item| item.size).sum()));
        let done = if self.dry_run {
            format!("would evict {count} ({bytes})")
        } else {
            format!("evicted {count} ({bytes}), and freed {} of cache", text::size(from_cache))
        };
        let used = workspace.store.disk_use();
        super::print(&format!(
            "{rows}{done}; the store holds {} of {}",
            text::size(used.total()),
            text::size(used.quota)
        ))?;
        if !self.dry_run && used.total() > used.quota {
            super::print(
                "note: the rest is notes, pinned or was used this week. Raise quota_mb, or use `lazyctx forget`.",
            )?;
        }
        Ok(())
    }
}
