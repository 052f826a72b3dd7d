//! What the Lambda functions share: their configuration, their event loops, and the AWS adapters.

mod aws;
mod events;
mod metrics;
mod s3;
mod secrets;
mod sqs;

pub use aws::{connect, variable};
pub use events::{serve_http, serve_queue, serve_schedule};
pub use lambda_runtime::Error;
