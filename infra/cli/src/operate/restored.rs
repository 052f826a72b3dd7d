//! `reelq restored`: what the providers have made since a restored backup, and releasing what it held.

use anyhow::ensure;
use serde_json::{Value, json};

use crate::output::{Output, line, table, text};
use crate::remote::Remote;

/// For the tasks to be held, and the providers to be asked.
const WAIT_SECONDS: u32 = 20;

#[derive(clap::Args)]
pub struct Options {
    /// Let the held tasks be sent. Give the number of jobs that `reelq restored` has shown you.
    #[arg(long, value_name = "JOBS", requires = "note")]
    release: Option<usize>,
    /// Why; this goes in the journal
    #[arg(long, requires = "release")]
    note: Option<String>,
}

impl Options {
    pub async fn run(self, remote: &Remote, output: Output) -> anyhow::Result<()> {
        let Some(jobs_seen) = self.release else {
            let mut restore = remote.get("/admin/v1/restore").await?;
            for _ in 0..WAIT_SECONDS {
                if restore["state"] == "listed" {
                    break;
                }
                tokio::time::sleep(std::time::Duration::from_secs(1)).await;
                restore = remote.get("/admin/v1/restore").await?;
            }
            ensure!(
                restore["state"] == "listed" || output.json,
                "reelq is still holding the backup's tasks, or asking the providers; try again in a minute"
            );
            output.show(&restore, print_restore);
            return Ok(());
        };
        let mut released = 0;
        let mut kept = Vec::new();
        let mut after = Value::Null;
        loop {
            let release = json!({ "note": self.note, "jobs_seen": jobs_seen, "after": after });
            let mut page = remote.post("/admin/v1/restore/release", release).await?;
            released += page["released"].as_u64().unwrap_or(0);
            kept.extend(page["kept"].as_array().into_iter().flatten().map(text));
            after = page["next"].take();
            if after.is_null() {
                break;
            }
        }
        output.show(&json!({ "released": released, "kept": kept }), |_| {
            line(format_args!("Released {released} tasks."));
            if !kept.is_empty() {
                line(format_args!(
                    "{} stay held, since they may have been made already. `reelq review` shows their jobs.",
                    kept.len()
                ));
            }
        });
        Ok(())
    }
}

fn print_restore(restore: &Value) {
    line(format_args!(
        "The backup is of {}. Since then the providers have made these jobs, which no task has:\n",
        text(&restore["backup_at"])
    ));
    let columns = [
        ("made", "/at"),
        ("pool", "/pool"),
        ("account", "/account"),
        ("model", "/provider_model"),
        ("provider job", "/provider_job_id"),
    ];
    table(&restore["jobs"], &columns, "None that their lists show.");
    if restore["unlisted"][0].is_object() {
        line("\nThe jobs of these accounts are not all known. Look at their dashboards:\n");
        table(&restore["unlisted"], &[("pool", "/pool"), ("account", "/account"), ("why", "/problem")], "");
    }
    line(format_args!(
        "
`reelq review` lists the held tasks. To give one a job that is paid for: reelq resolve attach TASK --job JOB --note WHY
To send the rest, and pay for them: reelq restored --release {} --note WHY
A task stays held if one of these jobs is listed with its prompt.",
        restore["jobs"].as_array().map_or(0, Vec::len)
    ));
}
