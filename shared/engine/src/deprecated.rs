//! Earlier names.

use reelq_core::{TenantId, TenantState};
use reelq_store::Store;

use crate::dispatch::PoolLeases;
use crate::engine::Engine;
use crate::error::Error;
use crate::sweep::Report;

#[deprecated = "renamed to `PoolLeases`"]
pub type Turns = PoolLeases;

impl Engine {
    #[deprecated = "use `reader`, and write through a use case"]
    pub fn store(&self) -> &Store {
        &self.store
    }

    #[deprecated = "renamed to `tenant_state`"]
    pub async fn account(&self, id: &TenantId) -> Result<TenantState, Error> {
        self.tenant_state(id).await
    }

    #[deprecated = "renamed to `tenant_states`"]
    pub async fn accounts(&self, ids: Vec<TenantId>) -> Result<Vec<TenantState>, Error> {
        self.tenant_states(ids).await
    }

    #[deprecated = "renamed to `report`"]
    pub async fn survey(&self) -> Result<Report, Error> {
        self.report().await
    }
}
