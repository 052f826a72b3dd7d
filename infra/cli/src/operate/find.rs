//! Finding tasks, and who did what.

use std::num::NonZeroUsize;

use reelq_core::{BatchName, Duration, Instant, State, TenantId, UserId};
use reelq_engine::{Clock, SystemClock};

use crate::output::{Columns, Output};
use crate::remote::Remote;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Find tasks, newest first within each tenant
    Tasks {
        /// Without it, the tenants are searched one by one, unless --user has a tenant of their own
        #[arg(long)]
        tenant: Option<TenantId>,
        #[arg(long)]
        user: Option<UserId>,
        #[arg(long)]
        batch: Option<BatchName>,
        #[arg(long, value_parser = State::ALL.map(State::name))]
        state: Option<String>,
        /// Ordered at or after this date or time, in UTC
        #[arg(long)]
        from: Option<Instant>,
        /// Ordered before this
        #[arg(long)]
        to: Option<Instant>,
        /// Ordered within this long, such as 6h
        #[arg(long, conflicts_with = "from")]
        last: Option<Duration>,
        #[arg(long, default_value = "50")]
        limit: NonZeroUsize,
    },
    /// Show who did what, newest first
    Activity {
        #[arg(long)]
        operator: Option<String>,
        /// The id of a task, tenant, key, pool, model or policy version
        #[arg(long)]
        about: Option<String>,
        #[arg(long, default_value = "50")]
        limit: NonZeroUsize,
    },
}

const TASK: Columns = &[
    ("task", "/id"),
    ("tenant", "/tenant"),
    ("user", "/user"),
    ("batch", "/batch"),
    ("state", "/state"),
    ("model", "/model"),
    ("charged", "/cost/charged"),
    ("ordered", "/created_at"),
];
const ACTIVITY: Columns = &[
    ("at", "/at"),
    ("operator", "/operator"),
    ("action", "/action"),
    ("outcome", "/outcome"),
    ("about", "/subjects"),
    ("details", "/details"),
];

impl Command {
    pub async fn run(self, remote: &Remote, output: Output) -> anyhow::Result<()> {
        match self {
            Self::Tasks { tenant, user, batch, state, from, to, last, limit } => {
                let path =
                    tenant.map_or("/admin/v1/tasks".to_owned(), |tenant| format!("/admin/v1/tenants/{tenant}/tasks"));
                let from = from.or(last.map(|last| SystemClock.now() - last));
                let query = [
                    ("user", user.map(|user| user.to_string())),
                    ("batch", batch.map(|batch| batch.to_string())),
                    ("state", state),
                    ("from", from.map(|at| at.to_string())),
                    ("to", to.map(|at| at.to_string())),
                ];
                output.table(&remote.first_rows(&path, &query, limit.get()).await?, TASK, "No task matches.");
            }
            Self::Activity { operator, about, limit } => {
                let query = [("operator", operator), ("about", about)];
                output.table(
                    &remote.first_rows("/admin/v1/activity", &query, limit.get()).await?,
                    ACTIVITY,
                    "Nothing matches.",
                );
            }
        }
        Ok(())
    }
}
