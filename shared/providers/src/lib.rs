//! Talking to video providers. Each provider's file only builds requests and reads replies;
//! [`Provider`] sends them, and is the one place that handles a key.

mod address;
mod network;
mod provider;
mod replicate;
mod russiaapi;
pub mod standard_webhooks;
mod transport;
mod wire;

pub use address::Reach;
pub use network::Network;
pub use provider::{DownloadError, Provider};
pub use transport::{Reply, Request, Response, Transport, TransportError};
pub use wire::{Abilities, Callback, Delivery, Forged, Render, Status, abilities, verify_callback};
