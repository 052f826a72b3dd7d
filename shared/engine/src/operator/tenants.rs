//! Making tenants, and setting their plans and budgets.

use reelq_core::{Budget, PlanName, TenantId, TenantState, Terms};

use crate::engine::{Engine, Patience, retry};
use crate::error::Error;

impl Engine {
    /// Creates a tenant, or replaces its plan and budget.
    pub async fn put_tenant(&self, id: &TenantId, plan: &PlanName, budget: Budget) -> Result<(), Error> {
        self.set_terms(id, &Terms::new(plan.clone(), budget)).await
    }

    /// Creates a tenant or changes its terms. Holds and spending stay.
    pub async fn set_terms(&self, id: &TenantId, terms: &Terms) -> Result<(), Error> {
        retry!(self, Patience::REQUEST, self.set_terms_once(id, terms).await)?;
        retry!(self, Patience::REQUEST, self.recheck_backlogs(id, |_| true).await)?;
        self.fill_lanes(id).await
    }

    async fn set_terms_once(&self, id: &TenantId, terms: &Terms) -> Result<(), Error> {
        let policy = self.current_policy().await?;
        self.commit(&mut terms.change(id, self.store.tenant(id).await?, &policy, self.now())?).await
    }

    pub(crate) async fn all_tenant_states(&self) -> Result<Vec<TenantState>, Error> {
        self.tenant_states(self.store.tenant_ids(None, usize::MAX - 1).await?.rows).await
    }
}
