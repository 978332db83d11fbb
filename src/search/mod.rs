//! Ranked search, in two stages. The first picks regions across documents, with the index where
//! there is one. The second scores the sentences in those regions, each with its neighbourhood.

mod items;
mod query;
mod regions;
mod score;

pub use items::{Item, rank_items};
pub use query::Query;
pub use regions::{Region, Regions};
pub use score::{Ranking, Unit};
