//! Which task starts next, and when.

mod explain;
mod facts;
mod health;
mod lines;
mod planner;
mod reservation;
mod slots;
mod wait_stats;

pub use explain::{Obstacle, Precedence};
pub use facts::{Fact, Need, PoolState};
pub use health::{Gate, Pause, PauseReason, PoolHealth};
pub use lines::{LinePosition, LineRead};
pub use planner::{DispatchPlan, Pick, Planner, TenantPicks};
pub use slots::{FreeSlots, Slot};
pub use wait_stats::WaitHistogram;
