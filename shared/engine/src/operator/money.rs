//! Prepaid credits and refunds.

use reelq_core::{Actor, Change, Draft, Money, Refusal, Task, TaskId, TenantId};

use crate::engine::{Engine, Patience, retry};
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
        retry!(self, Patience::REQUEST, self.grant_once(tenant, amount, reference, operator).await)
    }

    async fn grant_once(&self, tenant: &TenantId, amount: Money, reference: &str, operator: &str) -> Result<(), Error> {
        match self.store.granted_credit(tenant, reference).await? {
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

    /// Gives a charged task's price back. A repeat changes nothing.
    pub async fn refund(&self, id: &TaskId, operator: Actor) -> Result<Task, Error> {
        Ok(self.update(self.task(id).await?, operator, Patience::REQUEST, Draft::refund).await?.0)
    }
}
