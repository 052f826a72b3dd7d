//! The `reelq` command: the one-machine host, and the operator's commands.

pub mod serve;

use std::path::Path;

use anyhow::Context;
use clap::{Parser, Subcommand};

/// A video job queue that loses no task and no money.
#[derive(Parser)]
#[command(name = "reelq", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run everything in one process. Without a policy, run a demo.
    Serve(serve::Options),
}

impl Cli {
    pub async fn run(self) -> anyhow::Result<()> {
        match self.command {
            Command::Serve(options) => serve::run(options).await,
        }
    }
}

fn read_text(path: &Path) -> anyhow::Result<String> {
    std::fs::read_to_string(path).with_context(|| format!("cannot read {} as UTF-8 text", path.display()))
}
