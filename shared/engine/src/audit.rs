//! The audit of one tenant.

use reelq_core::{Audit, Finding, Refusal, TenantId};

use crate::{Engine, Error};

const ALL: usize = usize::MAX - 1;

impl Engine {
    /// Reads all of the tenant's tasks and its ledger. Only what two looks both find is reported.
    pub async fn audit(&self, tenant: &TenantId) -> Result<Vec<Finding>, Error> {
        let first = self.look(tenant).await?;
        if first.is_empty() {
            return Ok(first);
        }
        let mut second = self.look(tenant).await?;
        second.retain(|finding| {
            first.iter().any(|earlier| (earlier.check, &earlier.subject) == (finding.check, &finding.subject))
        });
        Ok(second)
    }

    async fn look(&self, tenant: &TenantId) -> Result<Vec<Finding>, Error> {
        let (store, policy) = (self.store(), self.current_policy().await?);
        let before = store.whole_account(tenant).await?.ok_or(Refusal::NotFound("tenant"))?;
        let tasks = store.tasks_of(tenant, reelq_store::Scope::All, None, ALL).await?.rows;
        let ledger = store.ledger(tenant, None, ALL).await?.rows;
        let mut slots = Vec::new();
        for pool in policy.pools.keys() {
            slots.extend(
                store
                    .slots(pool)
                    .await?
                    .into_iter()
                    .filter(|slot| slot.tenant == *tenant)
                    .map(|slot| (pool.clone(), slot)),
            );
        }
        let after = store.whole_account(tenant).await?.ok_or(Refusal::NotFound("tenant"))?;
        Ok(Audit { before, tasks, ledger, slots, after }.findings())
    }
}
