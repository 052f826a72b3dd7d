//! Copies finished videos to the bucket, and deletes what is past its retention.

use reelq_engine::Archiver;
use reelq_functions::{Aws, Bucket, Error, serve_queue};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let aws = Aws::connect().await?;
    let archiver =
        Archiver { transport: aws.transport()?, engine: aws.engine, videos: Bucket::from_environment()?.videos() };
    serve_queue(async |ring, deadline| archiver.handle(ring, deadline).await).await
}
