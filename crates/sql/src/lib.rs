//! One read-only SQLite query over documents.
//!
//! Each path after `FROM` is a [`Table`](table::Table) of one or more files. A reader in `sources` gives a file's rows as text,
//! a survey of its first rows says what each column holds, and SQLite is handed typed values as it asks for them. Nothing is loaded
//! first, so memory does not grow with a file.

mod aggregates;
mod ahead;
mod batch;
mod cells;
mod columns;
mod engine;
mod functions;
mod grouped;
mod notes;
mod pieces;
mod slips;
mod sources;
mod statement;
mod survey;
mod table;
mod virtual_table;

pub use self::engine::{Answer, Page, run};
pub use self::table::{Catalog, Input, example};
