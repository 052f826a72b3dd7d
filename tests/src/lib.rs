//! A deterministic simulation of a whole deployment: the real routes, engine, store, provider adapters and
//! `aws-sdk-dynamodb`, in virtual time, among stand-ins that fail as the real services do.

mod auditor;
pub mod bench;
mod bucket;
mod chaos;
mod client;
mod dynamo;
mod format_1;
mod idleness;
mod lambda;
mod lasting;
mod log;
mod mirror;
mod moderator;
pub mod policy;
mod postgres;
mod provider;
mod recovery;
mod server;
pub mod storm;
mod vault;
mod world;

pub use chaos::{Chaos, Faults, sleep_ms};
pub use client::{ADMIN_KEY, Client, JWT_SECRET, PNG, Reply};
pub use dynamo::{Trap, Usage};
pub use lasting::{Lasting, SECOND_KEY, WRONG_ADDRESS};
pub use moderator::MODERATION;
pub use postgres::Cluster;
pub use provider::{PROVIDER_KEY, Trouble, WEBHOOK_SECRET};
pub use recovery::Torn;
pub use server::{Server, built, reelq};
pub use world::{World, simulate, simulate_as};
