//! Documents: any readable file as numbered lines, with structure and dates. It knows no format, and nothing of logs.
//!
//! There are four parts, and each uses only those before it:
//!
//! 1. [`text`] turns bytes into numbered lines.
//! 2. [`structure`] says what those make up: sections, pages, tables and records.
//! 3. [`dates`] says when the document and each of its lines are from.
//! 4. [`open`] builds a [`Document`] of them. A file that cannot be read in place is first written out as a *view*.
//!
//! Any of them may use [`time`], which reads dates however they are spelt. [`analysis`] cuts text into terms.

pub mod analysis;
mod blocks;
mod context;
pub mod dates;
mod document;
mod kind;
mod named;
pub mod open;
pub mod structure;
pub mod text;
pub mod time;

pub use self::blocks::{Block, BlockKind, Blocks};
pub use self::context::Label;
pub use self::dates::Window;
pub use self::document::{Document, Origin};
pub use self::kind::Kind;
pub use self::named::page_named;
pub use self::open::view::Output;
pub use self::open::{Reader, Storage, Target};
