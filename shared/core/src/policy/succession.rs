//! What a new version may not do to a running deployment.

use super::Policy;
use crate::ids::PoolName;
use crate::refusal::Refusal;
use crate::tenant::Tenant;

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

    pub fn require_place_for(&self, tenant: &Tenant) -> Result<(), Refusal> {
        let cause = if !self.plans.contains_key(&tenant.plan) {
            format!("is on the plan `{}`", tenant.plan)
        } else if let Some(pool) = tenant.waits_in().find(|pool| !self.pools.contains_key(*pool)) {
            format!("has tasks waiting for the pool `{pool}`")
        } else {
            return Ok(());
        };
        Err(Refusal::Conflict(format!("Tenant `{}` {cause}, which this version drops.", tenant.id)))
    }
}
