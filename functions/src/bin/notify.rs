//! Delivers webhooks to tenants.

use reelq_functions::{Error, connect, serve_queue};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let engine = connect().await?;
    serve_queue(async |ring, _| engine.notify(ring).await).await
}
