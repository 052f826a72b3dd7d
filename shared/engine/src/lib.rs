//! reelq's use cases. Each takes one path: load, decide, commit, wake.
//!
//! The clock, randomness, the doorbell, secrets and HTTP are all passed in, and nothing here spawns a task,
//! so the whole engine can be simulated and an invocation can be ended at any await.

mod admit;
mod archive;
mod audit;
mod callback;
mod cancel;
mod dispatch;
mod engine;
mod error;
mod explain;
pub mod logging;
mod money;
mod policies;
mod ports;
mod reconcile;
mod retry;
mod review;
mod stops;
mod tenants;
mod videos;
mod waits;

pub use admit::Admitted;
pub use archive::Archiver;
pub use callback::takes_callbacks;
pub use dispatch::{Dispatcher, Turns};
pub use engine::Engine;
pub use error::Error;
pub use explain::Comparison;
pub use ports::{Clock, Doorbell, Links, Ports, Random, SecretId, Secrets, SystemClock};
pub use reconcile::{PoolReport, Report};
pub use videos::Videos;
pub use waits::Cohort;
