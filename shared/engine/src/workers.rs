//! Work from the archive and notify queues.

mod archive;
mod copy_video;
mod deliver_webhook;
mod retention;
