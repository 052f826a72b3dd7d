//! Which task starts next, and when.

mod explain;
mod health;
mod reservation;
mod slots;
mod wait_stats;

pub use explain::{Obstacle, Precedence};
pub use health::{Gate, Pause, PauseReason, PoolHealth};
pub use slots::{Floor, Slot};
pub use wait_stats::Waits;
