//! Sweeps for overdue work every minute, and reports metrics.

use reelq_functions::{Error, connect, serve_schedule};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    serve_schedule(&connect().await?).await
}
