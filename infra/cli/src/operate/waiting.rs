//! Moving and cancelling tasks that wait.

use anyhow::ensure;
use reelq_core::{BatchName, ModelName, TaskId, TenantId};
use reqwest::Method;
use serde_json::{Value, json};

use crate::output::Output;
use crate::remote::Remote;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Move a model's waiting tasks
    #[command(subcommand)]
    Model(Model),
    /// Cancel tasks that wait, by their ids or as a tenant's batch
    Cancel {
        #[arg(required_unless_present = "batch", conflicts_with = "batch")]
        tasks: Vec<TaskId>,
        #[arg(long, requires = "batch")]
        tenant: Option<TenantId>,
        #[arg(long, requires = "tenant")]
        batch: Option<BatchName>,
        /// Why; this goes in the journal
        #[arg(long)]
        note: String,
    },
}

#[derive(clap::Subcommand)]
pub enum Model {
    /// Bind its waiting tasks to the current policy's provider settings, at the price held
    Move {
        model: ModelName,
        /// Why; this goes in the journal
        #[arg(long)]
        note: String,
    },
}

/// Repeats a decision until its reply has no `next`.
async fn to_the_end(remote: &Remote, path: &str, note: &str) -> anyhow::Result<Vec<Value>> {
    let mut replies = Vec::<Value>::new();
    while replies.last().is_none_or(|reply| reply["next"].is_string()) {
        let after = replies.last().and_then(|reply| reply["next"].as_str());
        let request = remote.request(Method::POST, path).query(&[("after", after)]).json(&json!({ "note": note }));
        replies.push(remote.json(request).await?);
    }
    Ok(replies)
}

impl Command {
    pub async fn run(self, remote: &Remote, output: Output) -> anyhow::Result<()> {
        match self {
            Self::Model(Model::Move { model, note }) => {
                let replies = to_the_end(remote, &format!("/admin/v1/models/{model}/move"), &note).await?;
                let sum = |field: &str| replies.iter().filter_map(|reply| reply[field].as_u64()).sum::<u64>();
                let columns = [("moved", "/moved"), ("left, as they do not fit", "/left")];
                output.table(&json!({ "moved": sum("moved"), "left": sum("left") }), &columns, "");
            }
            Self::Cancel { tenant: Some(tenant), batch: Some(batch), note, .. } => {
                let replies =
                    to_the_end(remote, &format!("/admin/v1/tenants/{tenant}/batches/{batch}/cancel"), &note).await?;
                let columns = [("batch", "/name"), ("tasks", "/total"), ("cancelled", "/counts/cancelled")];
                output.table(&replies[replies.len() - 1], &columns, "");
            }
            Self::Cancel { tasks, note, .. } => {
                let mut rows = Vec::new();
                for id in tasks {
                    rows.push(
                        match remote.post(&format!("/admin/v1/tasks/{id}/cancel"), json!({ "note": note })).await {
                            Ok(task) => json!({ "id": id, "state": task["state"] }),
                            Err(error) => json!({ "id": id, "refused": format!("{error:#}") }),
                        },
                    );
                }
                output.table(&json!(rows), &[("task", "/id"), ("state", "/state"), ("refused", "/refused")], "");
                ensure!(rows.iter().all(|row| row["refused"].is_null()), "not every task was cancelled");
            }
        }
        Ok(())
    }
}
