//! What every layer may use. It knows nothing of documents.

pub mod budget;
pub mod config;
pub mod cursor;
pub mod deadline;
pub mod disk;
pub mod error;
pub mod http;
pub mod json;
pub mod large_integers;
pub mod large_results;
pub mod mask;
pub mod memory;
pub mod process;
pub mod rendering;
pub mod reply;
pub mod row;
pub mod shell;
pub mod signals;
pub mod table;
pub mod tasks;
pub mod text;
pub mod tokens;
pub mod worker;
