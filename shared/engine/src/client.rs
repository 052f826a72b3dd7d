//! What a tenant's backend or user can ask for.

mod admit;
mod cancel;
mod erase;

pub use admit::Admitted;
