//! Copies finished videos to the bucket, and deletes what is past its retention.

use reelq_functions::{Error, connect, serve_queue};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let engine = connect().await?;
    serve_queue(async |ring, deadline| engine.archive(ring, deadline).await).await
}
