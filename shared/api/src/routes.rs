//! The routes for clients and providers.

pub mod account;
pub mod callbacks;
pub mod create;
pub mod result;
pub mod tasks;
