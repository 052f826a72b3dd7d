//! What an operator can ask for.

mod audit;
mod explain;
mod keys;
mod money;
mod moving;
mod pause;
mod policies;
mod pool_status;
mod review;
mod suspension;
mod tenants;
mod wait_stats;

pub use audit::AuditProgress;
pub use explain::Comparison;
pub use moving::{MovePosition, Moved};
pub use pool_status::PoolStatus;
pub use wait_stats::Cohort;
