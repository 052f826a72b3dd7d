//! Earlier names.

use reelq_core::{Instant, LedgerKind, Money, PoolName, TenantId, TenantState};

use crate::error::StoreError;
use crate::store::{Access, Store};

impl StoreError {
    #[deprecated = "renamed to `is_transient`"]
    pub fn is_passing(&self) -> bool {
        self.is_transient()
    }
}

impl Store {
    #[deprecated = "renamed to `tenant_state`"]
    pub async fn account(&self, id: &TenantId) -> Result<Option<TenantState>, StoreError> {
        self.tenant_state(id).await
    }

    #[deprecated = "renamed to `whole_tenant_state`"]
    pub async fn whole_account(&self, id: &TenantId) -> Result<Option<TenantState>, StoreError> {
        self.whole_tenant_state(id).await
    }

    #[deprecated = "renamed to `take_pool_lease`"]
    pub async fn take_lease(
        &self,
        pool: &PoolName,
        holder: u64,
        now: Instant,
        until: Instant,
    ) -> Result<bool, StoreError> {
        self.take_pool_lease(pool, holder, now, until).await
    }

    #[deprecated = "renamed to `release_pool_lease`"]
    pub async fn release_lease(&self, pool: &PoolName, holder: u64, regardless: bool) -> Result<bool, StoreError> {
        self.release_pool_lease(pool, holder, regardless).await
    }

    #[deprecated = "renamed to `reserve_next_slot`"]
    pub async fn reserve_turn(&self, tenant: &TenantId, pool: &PoolName, until: Instant) -> Result<(), StoreError> {
        self.reserve_next_slot(tenant, pool, until).await
    }
}

impl<A: Access> Store<A> {
    #[deprecated = "use `referenced_row`"]
    pub async fn granted_credit(&self, tenant: &TenantId, reference: &str) -> Result<Option<Money>, StoreError> {
        Ok(self.referenced_row(tenant, LedgerKind::Credit, reference).await?.map(|row| row.hold.amount))
    }
}
