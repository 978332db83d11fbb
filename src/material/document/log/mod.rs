//! Logs: where a line's header ends, which lines make one record, and which records say the same thing.

mod access;
mod fields;
mod header;
mod keyed;
mod level;
mod patterns;
mod records;
pub mod runner;
mod shape;

pub use self::header::{Layout, LogLine, is_in_trace};
pub use self::level::Level;
pub use self::patterns::{Group, Miner, Pattern};
pub use self::records::{Record, each_record};
pub use self::shape::{VARIABLE, shape_hash};
