//! Work from the archive and notify queues.

mod archive;
mod deliver_webhook;
