//! Looking after what lazyctx keeps: its health, its size, and removing things from it.

mod forget;
mod gc;
mod status;

pub use forget::Forgetting;
pub use gc::{Collection, collect};
pub use status::{MountStatus, Problem, Status};
