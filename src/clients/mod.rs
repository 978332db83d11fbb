//! Other programs that lazyctx plugs into.

mod history;
pub mod hook;
mod results;
