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
mod erase;
mod error;
mod explain;
pub mod logging;
mod money;
mod notify;
mod policies;
mod ports;
mod public_keys;
mod reconcile;
mod retry;
mod review;
mod stops;
mod tenants;
mod uploads;
mod videos;
mod waits;

pub use admit::Admitted;
pub use callback::takes_callbacks;
pub use dispatch::{Dispatcher, Turns};
pub use engine::Engine;
pub use error::Error;
pub use explain::Comparison;
pub use ports::{Clock, Doorbell, Files, Ports, Random, SecretId, Secrets, SystemClock, upload_headers};
pub use reconcile::{PoolReport, Report};
pub use videos::video_path;
pub use waits::Cohort;
