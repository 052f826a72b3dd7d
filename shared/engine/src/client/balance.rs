//! What a user has left to spend.

use reelq_core::{Balance, Task, TenantId, UserId};
use reelq_store::Scope;

use crate::engine::Engine;
use crate::error::Error;

impl Engine {
    /// A user's figures for today. `None` if the plan sets users no daily limit.
    pub async fn user_balance(&self, tenant: &TenantId, user: &UserId) -> Result<Option<Balance>, Error> {
        let plan = self.tenant(tenant).await?.plan;
        let limits = self.current_policy().await?.plan(&plan)?.user;
        let Some(limit) = limits.and_then(|limits| limits.max_spend_per_day) else { return Ok(None) };
        let now = self.now();
        let usage = self.store.usage(tenant, user, now).await?;

        // The counter has held and spent as one sum, so the unfinished tasks are read, newest first.
        let is_of_today = |task: &Task| task.created_at.next_midnight() >= now.next_midnight();
        let mut unfinished = Vec::new();
        let mut after = None;
        while (unfinished.len() as u64) < usage.unfinished {
            let page = self.store.tasks_of(tenant, Scope::User(user), after.as_deref(), 100).await?;
            after = page.next.filter(|_| page.rows.iter().all(is_of_today));
            let counts = |task: &&Task| task.metered && task.ending().is_none() && is_of_today(task);
            unfinished.extend(page.rows.iter().filter(counts).map(Task::held));
            if after.is_none() {
                break;
            }
        }
        Ok(Some(usage.balance(limit, unfinished.into_iter().sum())))
    }
}
