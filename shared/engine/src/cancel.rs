//! A client's cancel.

use reelq_core::{Actor, BatchName, Draft, Duration, Task, TenantId};
use reelq_providers::abilities;
use reelq_store::Scope;

use crate::retry::Patience;
use crate::{Engine, Error};

impl Engine {
    /// See [`reelq_core::Draft::cancel`]. The dispatcher, which has the key, passes the request to the provider.
    pub async fn cancel(&self, task: Task) -> Result<Task, Error> {
        let cancelled = self.update(task, Actor::Client, Patience::REQUEST, |draft| {
            draft.cancel(abilities(draft.pool().provider).cancel)
        });
        Ok(cancelled.await?.0)
    }

    /// Cancels what a batch has waiting, for as long as a request may take.
    pub async fn cancel_batch(&self, tenant: &TenantId, batch: &BatchName) -> Result<(), Error> {
        let (deadline, mut after) = (self.now() + Duration::seconds(15), None);
        loop {
            let page = self.store().tasks_of(tenant, Scope::Batch(batch), after.as_deref(), 200).await?;
            self.step_waiting(page.rows, &Actor::Client, deadline, Draft::cancel_if_waiting).await?;
            after = page.next;
            if after.is_none() || self.now() >= deadline {
                return Ok(());
            }
        }
    }
}
