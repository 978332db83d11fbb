//! Ranked search, in two stages. The first picks regions across documents, with the index where
//! there is one. The second scores the sentences in those regions, each with its neighbourhood.

mod asked;
mod items;
mod order;
mod query;
mod reading;
mod regions;
mod related;
mod repeats;
mod score;
mod spelling;
mod voices;

pub use items::{Item, rank_items};
pub use order::Ranking;
pub use query::Query;
pub use reading::Unit;
pub use regions::{Region, Regions};
pub use repeats::Repeats;
pub use spelling::corrections;
