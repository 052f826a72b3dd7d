//! Prepaid credits and refunds.

use reelq_core::{Actor, Balance, Change, Draft, Money, Refusal, Task, TaskId, TenantId, UserId};
use reelq_store::Scope;

use crate::engine::{Engine, Patience, persist};
use crate::error::Error;

impl Engine {
    /// Adds prepaid credit, once for each `reference`.
    pub async fn grant_credit(
        &self,
        tenant: &TenantId,
        amount: Money,
        reference: &str,
        operator: &str,
    ) -> Result<(), Error> {
        persist!(self, Patience::REQUEST, self.grant_once(tenant, amount, reference, operator).await)
    }

    async fn grant_once(&self, tenant: &TenantId, amount: Money, reference: &str, operator: &str) -> Result<(), Error> {
        match self.store().granted_credit(tenant, reference).await? {
            Some(granted) if granted == amount => Ok(()),
            Some(granted) => {
                Err(Refusal::Conflict(format!("This reference already stands for a credit of {granted}.")).into())
            }
            None => {
                let mut change =
                    Change::of_credit(self.tenant(tenant).await?, amount, reference, operator, self.now())?;
                self.commit(&mut change).await
            }
        }
    }

    /// A user's figures for today. `None` if the plan sets users no daily limit.
    pub async fn user_balance(&self, tenant: &TenantId, user: &UserId) -> Result<Option<Balance>, Error> {
        let plan = self.tenant(tenant).await?.plan;
        let limits = self.current_policy().await?.plan(&plan)?.user;
        let Some(limit) = limits.and_then(|limits| limits.max_spend_per_day) else { return Ok(None) };
        let now = self.now();
        let usage = self.store().usage(tenant, user, now).await?;

        // The counter has held and spent as one sum, so the unfinished tasks are read, newest first.
        let is_of_today = |task: &Task| task.created_at.next_midnight() >= now.next_midnight();
        let mut unfinished = Vec::new();
        let mut after = None;
        while (unfinished.len() as u64) < usage.unfinished {
            let page = self.store().tasks_of(tenant, Scope::User(user), after.as_deref(), 100).await?;
            after = page.next.filter(|_| page.rows.iter().all(is_of_today));
            let counts = |task: &&Task| task.metered && task.ending().is_none() && is_of_today(task);
            unfinished.extend(page.rows.iter().filter(counts).map(Task::held));
            if after.is_none() {
                break;
            }
        }
        Ok(Some(usage.balance(limit, unfinished.into_iter().sum())))
    }

    /// Gives a charged task's price back. A repeat changes nothing.
    pub async fn refund(&self, id: &TaskId, operator: Actor) -> Result<Task, Error> {
        Ok(self.update(self.task(id).await?, operator, Patience::REQUEST, Draft::refund).await?.0)
    }
}
