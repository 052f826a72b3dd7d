//! Shows and cancels tasks, and shows budgets and models.

use reelq_functions::{Error, connect, serve_http};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    serve_http(reelq_api::tasks(connect().await?)).await
}
