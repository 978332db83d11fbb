//! Logs: where a line's header ends, which lines make one record, which records say the same thing, and digests of
//! builds and services. It knows nothing of queries or the index.

mod access;
mod clock;
mod commands;
mod container;
mod digest;
mod failure;
mod fields;
mod header;
mod keyed;
mod level;
mod patterns;
mod records;
mod service;
mod shape;
mod weblogic;

pub use self::access::request_fields;
pub use self::clock::learn_clock;
pub use self::digest::{MapOptions, Outcome, digest, is_service_log};
pub use self::failure::{is_build, is_event};
use self::header::is_in_trace;
pub use self::header::{Layout, LogLine};
pub use self::level::Level;
pub use self::patterns::{Group, Miner, Pattern};
pub use self::records::{Record, each_record, each_record_in};
pub use self::service::{LogFile, incident};
pub use self::shape::write_shape;
use self::shape::{VARIABLE, shape_hash};
