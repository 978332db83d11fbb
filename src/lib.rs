//! lazyctx keeps transcripts, logs, skills and tool manuals out of a model's context, and lets the
//! model browse a map, search, and fetch just the lines that it needs.
//!
//! The library has [`compact`](compact()) and [`restore`], for programs that run their own agent loop, and the whole
//! `lazyctx` command:
//!
//! ```
//! assert_eq!(lazyctx::run(["lazyctx", "--version"]), std::process::ExitCode::SUCCESS);
//! ```
//!
//! ARCHITECTURE.md gives a tour.

// The layers, from the top. Each imports only from those after it.
mod edges;

mod operations;

mod features;

mod finding;

mod material;

mod base;

pub use self::edges::api::{CompactOptions, Error, compact, restore};
pub use self::edges::cli::{main, run};
pub use self::operations::compact::Compacted;
