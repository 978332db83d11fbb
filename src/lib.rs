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
//! ARCHITECTURE.md gives a tour. Each layer below imports only from those after it.

// Edges.
mod api;
mod cli;
mod clients;
mod mcp;

// Operations.
mod compact;
mod tools;
mod upkeep;
mod workspace;

// Features.
mod chats;
mod guides;
mod jq;
mod maps;
mod skills;
mod terminal;
mod upstream;

// Finding.
mod analysis;
mod grep;
mod index;
mod meaning;
mod search;

// Material.
mod document;
mod stats;
mod store;
mod tree;

// Base.
mod config;
mod deadline;
mod disk;
mod error;
mod http;
mod reply;
mod text;
mod tokens;

pub use api::{CompactOptions, Error, compact, restore};
pub use cli::run;
pub use compact::Compacted;
