//! Logs: where a line's header ends, which lines make one record, and which records say the same thing.

mod fields;
mod header;
mod keyed;
mod level;
mod patterns;
mod records;
pub mod runner;
mod shape;
mod stamp;

pub use header::{Entry, Layout};
pub use level::Level;
pub use patterns::{Group, Miner, Pattern};
pub use records::{Record, each_record};
pub use shape::{VARIABLE, shape_hash};
