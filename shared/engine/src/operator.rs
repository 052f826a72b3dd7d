//! What an operator can ask for.

mod audit;
mod explain;
mod keys;
mod money;
mod pause;
mod policies;
mod review;
mod suspension;
mod tenants;
mod wait_stats;

pub use audit::AuditProgress;
pub use explain::Comparison;
pub use wait_stats::Cohort;
