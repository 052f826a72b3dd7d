//! Signs links to stored videos.

use reelq_functions::{Error, connect, serve_http};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    serve_http(reelq_api::result_url(connect().await?)).await
}
