//! A stand-in video provider, for the demo and for tests. It speaks the real wire formats and keeps its own books.
//!
//! [`Sandbox`] does no I/O, so a simulation can drive it in virtual time; [`listen`] puts it on a socket.

mod job;
mod replicate;
mod russiaapi;
mod sandbox;
mod server;

pub use job::{Job, Outcome, Reception, Script};
pub use sandbox::{Answer, CLIP, Call, Callback, Sandbox};
pub use server::listen;
