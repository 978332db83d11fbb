//! Ranked search. A [`Question`] goes through four steps:
//!
//! 1. [`Found`]: which documents it names, and which stretches of the scope are worth a close reading.
//! 2. [`Reading`]: those stretches as sentences, with their structure, and where the question's terms are.
//! 3. `scored`: how likely each sentence is to be the answer, by its `features` and the fitted weights.
//! 4. [`Ranking`]: the order of showing, what each hit needs beside it, and where the answer ends.
//!
//! A [`Timeline`] takes the place of the last two when hits are wanted in order of time. Tools and skills are ranked by `items`.

mod answer;
mod choice;
mod companions;
mod features;
mod found;
mod history;
mod items;
mod mentions;
mod missing;
mod named_time;
mod passages;
mod query;
mod quote;
mod ranking;
mod reading;
mod related;
mod repeats;
mod scored;
mod spelling;
mod stretches;
mod timeline;
mod unindexed;
mod weighted;
mod wording;

pub use self::found::{Found, Scope};
pub use self::items::{Item, Items, rank_items};
pub use self::query::Question;
pub use self::quote::{Hit, Quote, Source};
pub use self::ranking::Ranking;
pub use self::reading::Reading;
pub use self::spelling::{Correction, find_forgiving};
pub use self::timeline::{Entry, Timeline};
pub use self::unindexed::Queue;
