//! Finding lines in documents: by a pattern, by words, or by meaning.

pub mod analysis;
pub mod embedding;
pub mod grep;
pub mod index;
pub mod search;
