//! Parts that each do one job with the layers below, and know nothing of each other.

pub mod clients;
pub mod guides;
pub mod jq;
pub mod maps;
pub mod skills;
pub mod terminal;
pub mod upstream;
