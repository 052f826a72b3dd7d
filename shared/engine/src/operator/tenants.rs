//! Making tenants, and setting their plans and budgets.

use reelq_core::{Budget, Change, PlanName, Refusal, Tenant, TenantId, TenantState};

use crate::engine::{Engine, Patience, retry};
use crate::error::Error;

impl Engine {
    /// Creates a tenant or replaces its settings. Holds and spending stay.
    pub async fn put_tenant(&self, id: &TenantId, plan: &PlanName, budget: Budget) -> Result<(), Error> {
        let policy = self.current_policy().await?;
        if !policy.plans.contains_key(plan) {
            let plans: Vec<_> = policy.plans.keys().map(PlanName::as_str).collect();
            return Err(Refusal::Invalid(format!("`plan` must be one of {plans:?}.")).into());
        }
        retry!(self, Patience::REQUEST, self.configure_tenant(id, plan, budget).await)?;
        retry!(self, Patience::REQUEST, self.recheck_backlogs(id, |_| true).await)?;
        self.fill_lanes(id).await
    }

    async fn configure_tenant(&self, id: &TenantId, plan: &PlanName, budget: Budget) -> Result<(), Error> {
        let existing = self.store.tenant(id).await?;
        let tenant = existing.unwrap_or_else(|| Tenant::new(id.clone(), plan.clone(), budget, self.now()));
        self.commit(&mut Change::of_terms(tenant, plan.clone(), budget, self.now())).await
    }

    pub(crate) async fn all_tenant_states(&self) -> Result<Vec<TenantState>, Error> {
        self.tenant_states(self.store.tenant_ids(None, usize::MAX - 1).await?.rows).await
    }
}
