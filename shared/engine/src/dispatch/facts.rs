//! Reading what the planner asks for.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use reelq_core::{DispatchPlan, Fact, LinePosition, Need, Planner, PoolName, TaskId, TenantId, TenantState};
use reelq_store::{LinePage, LineStart};

use crate::engine::{Engine, TENANTS_AT_ONCE};
use crate::error::{Error, skip_unreadable};
use crate::secrets::SecretId;

impl Engine {
    pub(super) async fn plan(&self, pool: &PoolName, unfit: BTreeSet<TaskId>) -> Result<DispatchPlan, Error> {
        let mut planner = Planner::new(pool.clone(), self.current_policy().await?, unfit, self.now());
        loop {
            match planner.plan() {
                Ok(plan) => return Ok(plan),
                Err(need) => planner.learn(self.read(pool, need).await?),
            }
        }
    }

    async fn read(&self, pool: &PoolName, need: Need) -> Result<Fact, Error> {
        Ok(match need {
            Need::Line(read) => {
                let start = match &read.from {
                    LinePosition::First => LineStart::First,
                    LinePosition::WithinLineAfter(entry) => LineStart::WithinLineAfter(entry),
                    LinePosition::AfterLineOf(entry) => LineStart::AfterLineOf(entry),
                };
                let LinePage { entries, more } = self.store.line(pool, start, read.limit).await?;
                Fact::Line { read, entries, more }
            }
            Need::Pool(name) if name == *pool => Fact::Pool(name, self.store.pool_state(pool, self.now()).await?),
            // A fallback's pool need only be open.
            Need::Pool(other) => Fact::Pool(other.clone(), self.store.health_and_usage(&other, self.now()).await?),
            Need::Policy(version) => {
                let policy = skip_unreadable(self.policy(&version).await)?;
                Fact::Policy(version, policy)
            }
            Need::Key(secret) => {
                let is_set =
                    self.secrets(&SecretId::ProviderKey(secret.clone())).await.is_ok_and(|keys| !keys.is_empty());
                if !is_set {
                    tracing::error!(%pool, %secret, "tasks of an earlier policy version wait for a missing key");
                }
                Fact::Key { secret, is_set }
            }
            Need::Tenants(asked) => Fact::Tenants { found: self.waiting_tenants(&asked).await?, asked },
        })
    }

    /// Those of them that can be read.
    async fn waiting_tenants(&self, ids: &[TenantId]) -> Result<Vec<Arc<TenantState>>, Error> {
        let (mut found, mut unread) = (Vec::new(), Vec::new());
        for id in ids {
            match self.store.remembered_tenant_state(id) {
                Some(state) => found.push(state),
                None => unread.push(id.clone()),
            }
        }
        let load = |id| async move { reelq_store::skip_unreadable(self.store.waiting_tenant_state(&id).await) };
        let loaded: Vec<_> = stream::iter(unread).map(load).buffered(TENANTS_AT_ONCE).try_collect().await?;
        found.extend(loaded.into_iter().flatten().flatten());
        Ok(found)
    }
}
