//! An index over a temporary folder, and tests of its writer.

use std::fs;
use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering};

use lazyctx_files::Tree;
use lazyctx_files::tree::MountRules;

use super::*;

pub struct Rig {
    pub indexes: Indexes,
    /// Before the folder, so that its watches end before that is removed.
    pub tree: Tree,
    folder: tempfile::TempDir,
}

fn indexes_in(home: &Path, sizes: Sizes) -> Indexes {
    let homes = Homes::under(home);
    let reader = Reader::new(&homes, &Config::default(), &lazyctx_formats::CLASSIFIER).unwrap();
    Indexes { sizes, ..Indexes::new(&homes, &Config::default(), reader) }
}

impl Rig {
    pub fn new(sizes: Sizes) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("root")).unwrap();
        let mount = Mount::new("root", lazyctx_files::config::real_path(&folder.path().join("root")), MountRules::ROOT);
        let indexes = indexes_in(folder.path(), sizes);
        Self { indexes, folder, tree: Tree { mounts: vec![mount.into()], ..Tree::default() } }
    }

    /// From now on it lists files as a server lists many.
    pub fn watch(&mut self) {
        let mut watched = lazyctx_files::tree::Watched::new(self.folder.path().join("events"));
        watched.few_names = 0;
        self.tree.watched = Some(Arc::new(watched));
    }

    pub fn root(&self) -> PathBuf {
        self.tree.mounts[0].real.clone()
    }

    pub fn targets(&self) -> Vec<Target> {
        self.tree.list_mount(&self.tree.mounts[0], &Deadline::default()).files.into_iter().map(Target::from).collect()
    }

    pub fn update(&self) -> Result<()> {
        self.update_with(&self.indexes, &|_| {})
    }

    pub fn restart(&mut self) {
        self.indexes = self.another_process();
    }

    /// Shares nothing with the first but the disk.
    fn another_process(&self) -> Indexes {
        indexes_in(self.folder.path(), self.indexes.sizes)
    }

    fn update_with(&self, indexes: &Indexes, report: &(dyn Fn(Progress) + Sync)) -> Result<()> {
        indexes.update(&self.tree, &Update { is_foreground: false, report }).map(drop)
    }

    fn append(&self, text: &str) {
        let mut file = fs::File::options().create(true).append(true).open(self.root().join("a")).unwrap();
        file.write_all(text.as_bytes()).unwrap();
    }

    fn snapshot(&self) -> Arc<Snapshot> {
        self.indexes.snapshot(&self.tree.mounts[0])
    }

    fn lines_indexed(&self) -> u64 {
        self.snapshot().catalog.get("a").map_or(0, |entry| entry.blocks.last().unwrap().end().line - 1)
    }
}

#[test]
fn writers_that_take_turns_leak_no_files() {
    let rig = Rig::new(Sizes::default());
    let writers = [rig.another_process(), rig.another_process()];
    for commit in 0..500 {
        rig.append(&format!("line number {commit} with some words\n"));
        rig.update_with(&writers[commit % 2], &|_| {}).unwrap();
    }
    let files: Vec<u64> =
        fs::read_dir(&rig.snapshot().folder).unwrap().map(|file| file.unwrap().metadata().unwrap().len()).collect();
    assert_eq!(rig.lines_indexed(), 500);
    assert!(files.len() < 100 && files.iter().sum::<u64>() < 200_000, "{files:?}");
}

#[test]
fn a_failed_commit_records_nothing_and_is_tried_again_a_few_times() {
    let rig = Rig::new(Sizes::default());
    rig.append("one\n");
    rig.update().unwrap();
    rig.append("two\n");
    // A folder where the journal should go makes writing it fail, as a denied permission would.
    let blocked = snapshot::journal_path(&rig.snapshot().folder, 1);
    let tries = AtomicUsize::new(0);
    let fail_first = |failures: usize| {
        tries.store(0, Ordering::Relaxed);
        let outcome = rig.update_with(&rig.indexes, &|event| {
            if matches!(event, Progress::Read(_)) && tries.fetch_add(1, Ordering::Relaxed) < failures {
                fs::create_dir_all(&blocked).unwrap();
            }
        });
        (outcome.is_ok(), tries.load(Ordering::Relaxed), rig.lines_indexed())
    };
    assert_eq!(fail_first(usize::MAX), (false, 3, 1));
    assert_eq!(fail_first(1), (true, 2, 2));
}

#[test]
fn signatures_rule_out_other_blocks_even_after_merging() {
    let rig = Rig::new(Sizes { block: 64, slice: 256, batch: 256 });
    rig.append(&(0..100).map(|n| format!("{:-<63}\n", format!("request {n} 预算{n} ends"))).collect::<String>());
    rig.update().unwrap();
    let snapshot = rig.snapshot();
    assert!(snapshot.manifest.next_file > 16 && snapshot.manifest.tables.len() <= 9);
    for literal in ["request 42 ", "算42 e"] {
        let candidates = snapshot.candidates(&Need::Literal(literal.into()));
        let entry = &snapshot.catalog["a"];
        let lines: Vec<u64> = candidates.among(entry).map(|index| entry.blocks[index].first_line).collect();
        assert_eq!(lines, [43]);
    }
}

#[test]
fn a_writer_gives_up_on_one_that_never_lets_go() {
    let mut rig = Rig::new(Sizes::default());
    rig.indexes.lock_timeout = Duration::from_millis(20);
    rig.append("one\n");
    rig.update().unwrap();
    rig.append("two\n");
    let held = rig.indexes.lock(&rig.indexes.name_of(&rig.root())).unwrap();
    assert!(rig.update().unwrap_err().fix.contains("If that process is suspended"));
    for removal in [rig.indexes.clear(), rig.indexes.purge(&[rig.root()], &[])] {
        assert_eq!(removal.unwrap_err().kind(), std::io::ErrorKind::TimedOut);
    }
    drop(held);
    rig.update().unwrap();
    assert_eq!(rig.lines_indexed(), 2);
}
