//! What a tenant's backend or user can ask for.

mod admit;
mod balance;
mod cancel;
mod erase;
mod quote;
mod webhook_endpoint;

pub use admit::Admitted;
