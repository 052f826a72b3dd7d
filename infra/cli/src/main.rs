use std::process::ExitCode;

use clap::Parser;

/// The AWS SDK allocates a great deal on each call.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> ExitCode {
    match reelq::Cli::parse().run().await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("reelq: {error:#}");
            ExitCode::FAILURE
        }
    }
}
