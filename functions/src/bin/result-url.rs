//! Signs links to stored videos.

use std::sync::Arc;

use reelq_functions::{Aws, Bucket, Error, serve_http};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    serve_http(reelq_api::result_url(Aws::connect().await?.engine, Arc::new(Bucket::from_environment()?))).await
}
