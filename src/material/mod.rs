//! What there is to read: the tree of paths, the store, and files as numbered lines.

pub mod document;
pub mod stats;
pub mod storage;
pub mod store;
pub mod tree;
