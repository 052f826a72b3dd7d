//! Submits, polls and cancels.

use reelq_engine::{Dispatcher, Turns};
use reelq_functions::{Aws, Error, serve_queue, variable};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let (aws, public_url) = (Aws::connect().await?, variable("REELQ_PUBLIC_URL")?.parse()?);
    let dispatcher = Dispatcher { transport: aws.transport()?, engine: aws.engine, public_url, turns: Turns::Leased };
    serve_queue(async |ring, deadline| dispatcher.handle(ring, deadline).await).await
}
