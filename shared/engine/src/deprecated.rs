//! Earlier names, and calls that others have replaced.

use reelq_core::{
    Actor, BatchName, Caller, Instant, MediaType, Money, PoolName, Resolution, Suspension, Task, TaskId, TenantId,
    TenantState, Upload, UserId,
};
use reelq_store::Store;
use url::Url;

use crate::dispatch::PoolLeases;
use crate::engine::Engine;
use crate::error::Error;
use crate::files::NewUpload;
use crate::operator::CreditEntry;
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

    #[deprecated = "use `cancel_batch_as`"]
    pub async fn cancel_batch(
        &self,
        tenant: &TenantId,
        batch: &BatchName,
        after: Option<String>,
    ) -> Result<Option<String>, Error> {
        self.cancel_batch_as(&Actor::Client, tenant, batch, after).await
    }

    #[deprecated = "use `begin_upload`"]
    pub async fn create_upload(
        &self,
        caller: &Caller,
        user: Option<&UserId>,
        (content_type, size): (MediaType, u64),
        holds_rights: bool,
    ) -> Result<(Upload, Url, Instant), Error> {
        let begun = self.begin_upload(caller, &NewUpload { user, content_type, size, holds_rights, key: None }).await?;
        Ok((begun.upload, begun.link, begun.link_expires_at))
    }

    #[deprecated = "use `credit`"]
    pub async fn grant_credit(
        &self,
        tenant: &TenantId,
        amount: Money,
        reference: &str,
        operator: &str,
    ) -> Result<(), Error> {
        self.credit(tenant, &CreditEntry { amount, reference, operator }).await.map(drop)
    }

    #[deprecated = "use `refund_once`"]
    pub async fn refund(&self, id: &TaskId, operator: Actor) -> Result<Task, Error> {
        Ok(self.refund_once(id, operator).await?.0)
    }

    #[deprecated = "use `set_pool_paused`"]
    pub async fn pause_pool(&self, pool: &PoolName, paused_by: Option<&str>) -> Result<(), Error> {
        self.set_pool_paused(pool, paused_by).await.map(drop)
    }

    #[deprecated = "use `set_suspension`"]
    pub async fn suspend_tenant(&self, id: &TenantId, suspension: Option<&Suspension>) -> Result<(), Error> {
        self.set_suspension(id, suspension).await.map(drop)
    }

    #[deprecated = "use `resolve_attempt`"]
    pub async fn resolve(&self, id: &TaskId, resolution: &Resolution, operator: &Actor) -> Result<Task, Error> {
        self.resolve_attempt(id, None, resolution, operator).await
    }
}
