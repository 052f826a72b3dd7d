//! reelq's use cases. Each takes one path: load, decide, commit, wake.
//!
//! The clock, randomness, the doorbell, secrets and HTTP are all passed in, and nothing here spawns a task,
//! so the whole engine can be simulated and an invocation can be ended at any await. The large use cases return boxed
//! futures, so that they are compiled once, and a ring that waits its turn takes little memory.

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
mod handover;
pub mod logging;
mod money;
mod notify;
mod pace;
mod policies;
mod ports;
mod public_keys;
mod reconcile;
mod retry;
mod review;
mod stops;
mod survey;
mod tenants;
mod uploads;
mod videos;
mod waiting;
mod waits;

pub use admit::Admitted;
pub use audit::AuditProgress;
pub use callback::takes_callbacks;
pub use dispatch::{Dispatcher, Turns};
pub use engine::Engine;
pub use error::Error;
pub use explain::Comparison;
pub use pace::{Paced, TooSlow};
pub use ports::{Clock, Doorbell, Files, Ports, Random, SecretId, Secrets, SystemClock, upload_headers};
pub use survey::{Metric, Metrics, PoolReport, Report, Sample};
pub use videos::{video_path, video_path_for};
pub use waits::Cohort;
