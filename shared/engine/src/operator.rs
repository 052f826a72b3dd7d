//! What an operator can ask for.

mod audit;
mod explain;
mod money;
mod policies;
mod review;
mod suspension;
mod tenants;
mod wait_stats;

pub use audit::AuditProgress;
pub use explain::Comparison;
pub(crate) use policies::PolicyCache;
pub use wait_stats::Cohort;
