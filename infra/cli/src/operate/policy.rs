//! Policies.

use std::path::PathBuf;

use anyhow::Context;
use reelq_core::{Policy, PolicyVersion};
use serde_json::{Value, json};

use super::Options;
use crate::output::{Columns, table, text};
use crate::read_policy;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Report a file's mistakes and warnings; this needs no server
    Check { file: PathBuf },
    /// Show what a file would change in the current policy, or in another file
    Diff {
        file: PathBuf,
        #[arg(long, value_name = "FILE")]
        against: Option<PathBuf>,
    },
    /// Make a file the current policy
    Apply { file: PathBuf },
    /// Print the current policy, or an earlier version
    Show { version: Option<PolicyVersion> },
    /// List the versions that have been current, newest first
    History,
    /// Make an earlier version current again
    Rollback { version: PolicyVersion },
}

const ACTIVATION: Columns = &[("version", "/version"), ("applied", "/applied_at"), ("by", "/applied_by")];

fn print_warnings(reply: &Value) {
    reply["warnings"].as_array().into_iter().flatten().for_each(|warning| println!("warning: {}", text(warning)));
}

fn print_applied(reply: &Value) {
    print_warnings(reply);
    table(reply, ACTIVATION, "");
}

impl Command {
    pub async fn run(self, options: &Options) -> anyhow::Result<()> {
        let output = options.output();
        match self {
            Self::Check { file } => {
                let (policy, _) = read_policy(&file)?;
                output.show(
                    &json!({ "version": policy.version, "warnings": policy.warnings(), "policy": policy }),
                    |report| {
                        print_warnings(report);
                        println!("Version {} is valid.", policy.version);
                    },
                );
            }
            Self::Diff { file, against } => {
                let (new, old) = (
                    read_policy(&file)?.0,
                    match against {
                        Some(file) => read_policy(&file)?.0,
                        None => {
                            let current = options.remote()?.get("/admin/v1/policy").await?["policy"].take();
                            serde_json::from_value::<Policy>(current)
                                .context("this command is older than the server")?
                        }
                    },
                );
                if old.version == new.version && old != new {
                    eprintln!("warning: the file needs a new `version` before it can be applied");
                }
                output.table(
                    &json!(old.differences(&new)),
                    &[("key", "/key"), ("old", "/old"), ("new", "/new")],
                    "Nothing differs.",
                );
            }
            Self::Apply { file } => {
                output.show(&options.remote()?.apply_policy(read_policy(&file)?.1).await?, print_applied)
            }
            Self::Show { version } => {
                let path = version
                    .map_or("/admin/v1/policy".to_owned(), |version| format!("/admin/v1/policy/versions/{version}"));
                output.show(&options.remote()?.get(&path).await?, |stored| {
                    print!("{}", stored["source"].as_str().unwrap_or(""))
                });
            }
            Self::History => output.table(
                &options.remote()?.list("/admin/v1/policy/history").await?,
                ACTIVATION,
                "No policy has been applied.",
            ),
            Self::Rollback { version } => {
                output.show(
                    &options.remote()?.post(&format!("/admin/v1/policy/versions/{version}/apply"), json!({})).await?,
                    print_applied,
                );
            }
        }
        Ok(())
    }
}
