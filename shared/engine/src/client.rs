//! What a tenant's backend or user can ask for.

mod admit;
mod admit_batch;
mod balance;
mod cancel;
mod erase;
mod find;
mod inline_order;
mod quote;
mod webhook_endpoint;

pub use admit::Admitted;
pub use inline_order::{InlineFile, InlineOrder, Repeats};
