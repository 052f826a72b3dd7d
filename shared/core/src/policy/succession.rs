//! What a new version may not do to a running deployment.

use super::Policy;
use crate::ids::PoolName;
use crate::refusal::Refusal;

impl Policy {
    pub fn require_currency_of(&self, old: &Self) -> Result<(), Refusal> {
        if self.currency == old.currency {
            return Ok(());
        }
        Err(Refusal::Conflict(format!("This deployment's currency is {}, and never changes.", old.currency)))
    }

    pub fn dropped_pools<'a>(&'a self, old: &'a Self) -> impl Iterator<Item = &'a PoolName> {
        old.pools.keys().filter(|pool| !self.pools.contains_key(*pool))
    }

    /// Whether it drops a plan or a pool, and so could strand a tenant.
    pub fn drops_from(&self, old: &Self) -> bool {
        self.dropped_pools(old).next().is_some() || old.plans.keys().any(|plan| !self.plans.contains_key(plan))
    }
}
