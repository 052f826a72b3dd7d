//! Admits new tasks.

use reelq_functions::{Aws, Error, serve_http};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    serve_http(reelq_api::enqueue(Aws::connect().await?.engine)).await
}
