//! Tenants and API keys.

use futures::{StreamExt, TryStreamExt, stream};
use reelq_core::{Account, Budget, Change, Lane, PlanName, Refusal, Tenant, TenantId, digest};
use reelq_store::{Credential, Holder};
use secrecy::SecretString;

use crate::engine::{Engine, Patience, persist};
use crate::error::{Error, skip_unreadable};

const KEY_PREFIX: &str = "rq_";

impl Engine {
    /// Creates a tenant or replaces its settings. Holds and spending stay.
    pub async fn put_tenant(&self, id: &TenantId, plan: &PlanName, budget: Budget) -> Result<(), Error> {
        let policy = self.current_policy().await?;
        if !policy.plans.contains_key(plan) {
            let plans: Vec<_> = policy.plans.keys().map(PlanName::as_str).collect();
            return Err(Refusal::Invalid(format!("`plan` must be one of {plans:?}.")).into());
        }
        persist!(self, Patience::REQUEST, self.configure_tenant(id, plan, budget).await)?;
        persist!(self, Patience::REQUEST, self.recheck_backlogs(id, |_| true).await)?;
        self.fill_lanes(id).await
    }

    /// Looks again at the chosen lanes' backlogs, which are thought to be empty.
    pub(crate) async fn recheck_backlogs(&self, id: &TenantId, is_chosen: fn(&Lane) -> bool) -> Result<(), Error> {
        let tenant = &self.tenant(id).await?;
        for (key, lane) in &tenant.lanes {
            if lane.backlog || !is_chosen(lane) {
                continue;
            }
            let has_tasks = !self.store().backlog_ids(&tenant.id, key, 1).await?.is_empty();
            self.commit(&mut Change::of_recheck(tenant, key, has_tasks, self.now())).await?;
        }
        Ok(())
    }

    async fn configure_tenant(&self, id: &TenantId, plan: &PlanName, budget: Budget) -> Result<(), Error> {
        let existing = self.store().tenant(id).await?;
        let tenant = existing.unwrap_or_else(|| Tenant::new(id.clone(), plan.clone(), budget, self.now()));
        self.commit(&mut Change::of_terms(tenant, plan.clone(), budget, self.now())).await
    }

    /// Gives places to backlog tasks where a raised limit has made room.
    pub(crate) async fn fill_lanes(&self, id: &TenantId) -> Result<(), Error> {
        while persist!(self, Patience::WORK, self.fill_a_lane(id).await)? {}
        Ok(())
    }

    async fn fill_a_lane(&self, id: &TenantId) -> Result<bool, Error> {
        let tenant = self.tenant(id).await?;
        for (lane, _) in tenant.lanes.iter().filter(|(_, lane)| lane.backlog) {
            let mut change = self.lane_change(tenant.clone(), lane, Vec::new()).await?;
            if !change.is_empty() {
                return self.commit(&mut change).await.map(|()| true);
            }
        }
        Ok(false)
    }

    pub async fn accounts(&self, ids: Vec<TenantId>) -> Result<Vec<Account>, Error> {
        stream::iter(ids).map(|id| async move { self.account(&id).await }).buffered(32).try_collect().await
    }

    /// The same, less any that cannot be read.
    pub async fn readable_accounts(&self, ids: Vec<TenantId>) -> Result<Vec<Account>, Error> {
        let loads = stream::iter(ids).map(|id| async move { skip_unreadable(self.account(&id).await) });
        Ok(loads.buffered(32).try_collect::<Vec<_>>().await?.into_iter().flatten().collect())
    }

    pub(crate) async fn all_accounts(&self) -> Result<Vec<Account>, Error> {
        self.accounts(self.store().tenant_ids(None, usize::MAX - 1).await?.rows).await
    }

    /// Makes a key. Only its digest is stored, so this is the one time that it can be shown.
    pub async fn create_key(&self, holder: Holder) -> Result<(Credential, SecretString), Error> {
        if let Holder::Tenant(tenant) = &holder {
            self.tenant(tenant).await?;
        }
        let secret = format!("{KEY_PREFIX}{}", hex::encode(self.random().bytes::<24>()));
        let id = format!("key_{}", hex::encode(self.random().bytes::<8>()));
        let credential = Credential { id, digest: digest(&[&secret]), holder, created_at: self.now() };
        persist!(self, Patience::REQUEST, self.store().add_credential(&credential).await)?;
        Ok((credential, secret.into()))
    }

    pub async fn key_holder(&self, secret: &str) -> Result<Option<Holder>, Error> {
        if !secret.starts_with(KEY_PREFIX) {
            return Ok(None);
        }
        Ok(self.store().credential(&digest(&[secret])).await?.map(|credential| credential.holder))
    }
}
