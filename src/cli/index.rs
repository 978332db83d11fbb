//! `lazyctx index`.

use std::io::Write;
use std::time::Instant;

use indicatif::{ProgressBar, ProgressStyle};

use crate::error::Result;
use crate::index::{Event, Update};
use crate::text;
use crate::workspace::Workspace;

pub fn run(workspace: &Workspace) -> Result<()> {
    let began = Instant::now();
    // It draws on stderr, and only if that is a terminal.
    let style = ProgressStyle::with_template("indexing {wide_bar} {decimal_bytes}/{decimal_total_bytes} {eta}");
    let bar = ProgressBar::new(0).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    let report = |event: Event| match event {
        Event::Found(bytes) => bar.inc_length(bytes),
        Event::Read(bytes) => bar.inc(bytes),
        Event::Unreadable(error) => bar.suspend(|| drop(writeln!(std::io::stderr(), "note: {}", error.message))),
    };
    let files = workspace.indexes.update(&workspace.tree(), &Update { is_asked_for: true, report: &report });
    let read = bar.position();
    bar.finish_and_clear();
    workspace.indexes.sweep();
    let seconds = began.elapsed().as_secs_f64();
    super::print(&format!(
        "{} up to date; indexed {} in {seconds:.1} s",
        text::plural(files?, "file"),
        text::size(read)
    ))
}
