//! reelq's one DynamoDB table. `keys.rs` lists what it holds, and [`Store::commit`] writes a change.
//!
//! Each call to the SDK is behind a boxed future. Otherwise every crate that awaits one would compile the SDK's anew.

mod audit;
mod commit;
mod credentials;
mod error;
mod groups;
mod item;
mod keys;
mod notices;
mod policies;
mod pools;
mod table;
mod tasks;
mod tenants;
mod uploads;
mod waits;
mod write;

pub use credentials::{Credential, Holder};
pub use error::{StoreError, skip_unreadable};
pub use notices::{EarlierSecret, Endpoint};
pub use policies::{Activation, StoredPolicy};
pub use pools::{LinePage, LineStart};
pub use table::{Page, Store};
pub use tasks::{DUE_SHARDS, Scope};
pub use waits::Grain;
