//! Serves the operator routes.

use reelq_functions::{Error, connect, serve_http};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    serve_http(reelq_api::admin(connect().await?)).await
}
