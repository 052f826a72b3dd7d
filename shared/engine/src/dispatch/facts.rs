//! Reading what the planner asks for.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use reelq_core::internal::Crowd;
use reelq_core::{
    Fact, LineEntry, LinePosition, LineRead, Need, Planner, Policy, Pool, PoolName, PoolState, TaskId, TenantId,
    TenantState,
};
use reelq_store::{LineStart, Store};

use crate::engine::{Engine, TENANTS_AT_ONCE};
use crate::error::{Error, skip_unreadable};
use crate::secrets::SecretId;

/// A planner, with what it takes to answer it.
pub(super) struct Planning<'a> {
    engine: &'a Engine,
    planner: Planner,
    /// The version that the planner goes by.
    current: Arc<Policy>,
    /// Where its lines, slots and tenants are read, if the pool is crowded.
    follower: Option<Store>,
    /// The pools whose lines it serves now.
    lines: BTreeSet<PoolName>,
}

impl<'a> Planning<'a> {
    pub async fn begin(engine: &'a Engine, pool: &PoolName, unfit: BTreeSet<TaskId>) -> Result<Self, Error> {
        let current = engine.current_policy().await?;
        let mut lines = BTreeSet::from_iter(current.lines_served_by(pool).into_iter().cloned());
        for other in current.lines_falling_back_to(pool) {
            if !lines.contains(other) && engine.store.health(other).await?.has_trouble(engine.now()) {
                lines.insert(other.clone());
            }
        }
        let follower = Box::pin(engine.memory.feed.follow(&current, pool)).await?;
        let planner = Planner::with_routes(pool.clone(), current.clone(), unfit, engine.now());
        Ok(Self { engine, planner: planner.with_classes(engine.class_states().await?), current, follower, lines })
    }

    pub fn passed_over(&self) -> usize {
        self.planner.passed_over()
    }

    fn store(&self) -> &Store {
        self.follower.as_ref().unwrap_or(&self.engine.store)
    }

    pub async fn ask<T>(&mut self, question: impl Fn(&mut Planner) -> Result<T, Need>) -> Result<T, Error> {
        loop {
            match question(&mut self.planner) {
                Ok(answer) => return Ok(answer),
                Err(need) => self.planner.learn(self.read(need).await?),
            }
        }
    }

    async fn read(&self, need: Need) -> Result<Fact, Error> {
        let engine = self.engine;
        Ok(match need {
            Need::Line(read) => self.read_lines(read).await?,
            Need::Pool(name) => Fact::Pool(name.clone(), self.read_pool(&name).await?),
            Need::Policy(version) => Fact::Policy(version.clone(), skip_unreadable(engine.policy(&version).await)?),
            Need::Key(secret) => {
                let is_set =
                    engine.secrets(&SecretId::ProviderKey(secret.clone())).await.is_ok_and(|keys| !keys.is_empty());
                if !is_set {
                    tracing::error!(%secret, "tasks of an earlier policy version wait for a missing key");
                }
                Fact::Key { secret, is_set }
            }
            Need::Tenants(asked) => Fact::Tenants { found: self.read_tenants(&asked).await?, asked },
        })
    }

    async fn read_pool(&self, name: &PoolName) -> Result<PoolState, Error> {
        let engine = self.engine;
        let mut state = self.store().pool_state(name, engine.now()).await?;
        let may_remember = |pool: &Pool| Crowd::may_remember_slots(pool, state.busy.len());
        if self.follower.is_some() && !self.current.pools.get(name).is_some_and(may_remember) {
            state.busy = engine.store.slots(name).await?;
        }
        Ok(state)
    }

    async fn read_lines(&self, read: LineRead) -> Result<Fact, Error> {
        let parts: Vec<(&PoolName, LineStart)> = match &read.from {
            LinePosition::First => self.lines.iter().map(|pool| (pool, LineStart::First)).collect(),
            LinePosition::WithinLineAfter(entry) => vec![(&entry.pool, LineStart::WithinLineAfter(entry))],
            LinePosition::AfterLineOf(entry) => {
                let later = self.lines.iter().filter(|pool| **pool > entry.pool).map(|pool| (pool, LineStart::First));
                [(&entry.pool, LineStart::AfterLineOf(entry))].into_iter().chain(later).collect()
            }
        };
        let (mut entries, mut more) = (Vec::new(), false);
        for (pool, start) in parts {
            let page = self.store().line(pool, start, read.limit).await?;
            entries.extend(page.entries);
            more = page.more;
            if more {
                break;
            }
        }
        Ok(Fact::Line { entries: self.with_needs(entries).await?, read, more })
    }

    /// An entry of format 1 or 2 does not say what its task needs, so that is read from the task.
    async fn with_needs(&self, mut entries: Vec<LineEntry>) -> Result<Vec<LineEntry>, Error> {
        let old = Vec::from_iter(entries.iter().filter(|entry| entry.needs.is_none()).map(|entry| entry.task.clone()));
        for whole in self.engine.store.readable_tasks(old).await?.iter().filter_map(|task| task.line_entry()) {
            if let Some(entry) = entries.iter_mut().find(|entry| entry.task == whole.task && entry.pool == whole.pool) {
                (entry.model, entry.needs) = (whole.model, whole.needs);
            }
        }
        Ok(entries)
    }

    /// Those of them that can be read.
    async fn read_tenants(&self, ids: &[TenantId]) -> Result<Vec<Arc<TenantState>>, Error> {
        let store = self.store();
        // The feed may have missed a change. So what it remembers serves only to pass a tenant over, never to claim.
        let serves = |state: &Arc<TenantState>| self.follower.is_none() || state.is_at_every_limit(&self.current);
        let (mut found, mut unread) = (Vec::new(), Vec::new());
        for id in ids {
            match store.remembered_tenant_state(id).filter(serves) {
                Some(state) => found.push(state),
                None => unread.push(id.clone()),
            }
        }
        let load = |id| async move { reelq_store::skip_unreadable(store.waiting_tenant_state(&id).await) };
        let loaded: Vec<_> = stream::iter(unread).map(load).buffered(TENANTS_AT_ONCE).try_collect().await?;
        found.extend(loaded.into_iter().flatten().flatten());
        Ok(found)
    }
}
