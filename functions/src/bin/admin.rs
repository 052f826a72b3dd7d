//! Serves the operator routes.

use reelq_functions::{Aws, Error, serve_http};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    serve_http(reelq_api::admin(Aws::connect().await?.engine)).await
}
