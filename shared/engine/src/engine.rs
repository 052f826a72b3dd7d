//! The one path that every change takes.

mod bulk;
mod found_links;
mod public_keys;
mod retry;

use std::sync::Arc;

use futures::future::BoxFuture;
use reelq_core::{
    Account, Actor, Backlog, Change, Draft, Instant, LaneKey, Refusal, Ring, Seating, Task, TaskId, Tenant, TenantId,
};
use reelq_providers::Transport;
use reelq_store::{Store, StoreError};
pub(crate) use retry::{Patience, Retry, persist};
use secrecy::SecretString;

use self::found_links::Handover;
use self::public_keys::KeyCache;
use crate::error::Error;
use crate::operator::PolicyCache;
use crate::ports::{Ports, Random, SecretId};

#[derive(Clone)]
pub struct Engine {
    pub(crate) ports: Arc<Ports>,
    pub(crate) policies: Arc<PolicyCache>,
    pub(crate) public_keys: Arc<KeyCache>,
    pub(crate) handover: Arc<Handover>,
    /// Held while a video that came inside a status is in memory, so that only one is.
    pub(crate) inline_video: Arc<tokio::sync::Mutex<()>>,
}

impl Engine {
    pub fn new(ports: Ports) -> Self {
        Self {
            ports: Arc::new(ports),
            policies: Arc::default(),
            public_keys: Arc::default(),
            handover: Arc::default(),
            inline_video: Arc::default(),
        }
    }

    /// For reading. Every write goes through a use case.
    pub fn store(&self) -> &Store {
        &self.ports.store
    }

    pub(crate) fn transport(&self) -> &dyn Transport {
        &*self.ports.transport
    }

    pub fn now(&self) -> Instant {
        self.ports.clock.now()
    }

    pub fn random(&self) -> &Random {
        &self.ports.random
    }

    pub async fn secrets(&self, id: &SecretId) -> Result<Vec<SecretString>, Error> {
        self.ports.secrets.values(id).await
    }

    /// Says that a secret did not match, in case it has just been rotated.
    pub fn doubt_secret(&self, id: &SecretId) {
        self.ports.secrets.doubt(id);
    }

    pub async fn task(&self, id: &TaskId) -> Result<Task, Error> {
        Ok(self.store().task(id).await?.ok_or(Refusal::NotFound("task"))?)
    }

    pub async fn tenant(&self, id: &TenantId) -> Result<Tenant, Error> {
        Ok(self.store().tenant(id).await?.ok_or(Refusal::NotFound("tenant"))?)
    }

    pub async fn account(&self, id: &TenantId) -> Result<Account, Error> {
        Ok(self.store().account(id).await?.ok_or(Refusal::NotFound("tenant"))?)
    }

    pub(crate) async fn draft(&self, task: Task, actor: Actor) -> Result<Draft, Error> {
        let policy = self.policy(&task.policy).await?;
        Ok(Draft::new(task, policy, actor, self.now()))
    }

    /// Applies `step` to a task and commits the result. After a lost race it loads the task and decides again.
    /// A commit whose reply is lost is followed by the same, so `step` must leave its own result unchanged.
    pub(crate) async fn update<T>(
        &self,
        task: Task,
        actor: Actor,
        patience: Patience,
        step: impl Fn(&mut Draft) -> Result<T, Refusal> + Sync,
    ) -> Result<(Task, T), Error> {
        let (id, mut loaded) = (task.id.clone(), Some(task));
        persist!(self, patience, self.update_once(&id, loaded.take(), &actor, &step).await)
    }

    /// [`Engine::update`] for a step that cannot be refused.
    pub(crate) async fn apply(
        &self,
        task: Task,
        actor: Actor,
        step: impl Fn(&mut Draft) + Sync,
    ) -> Result<Task, Error> {
        let updated = self.update(task, actor, Patience::WORK, |draft| {
            step(draft);
            Ok(())
        });
        Ok(updated.await?.0)
    }

    pub(crate) async fn update_once<T>(
        &self,
        id: &TaskId,
        loaded: Option<Task>,
        actor: &Actor,
        step: &(impl Fn(&mut Draft) -> Result<T, Refusal> + Sync),
    ) -> Result<(Task, T), Error> {
        let task = match loaded {
            Some(task) => task,
            None => self.task(id).await?,
        };
        let mut draft = self.draft(task, actor.clone()).await?;
        let result = step(&mut draft)?;
        if !draft.is_changed() {
            return Ok((draft.task().clone(), result));
        }
        let mut change = if draft.needs_tenant() {
            let (tenant, lane) = (self.tenant(&draft.task().tenant).await?, draft.task().lane());
            draft.heed_suspension(&tenant);
            self.lane_change(tenant, &lane, vec![draft]).await?
        } else {
            Change::of_task(draft)
        };
        self.commit(&mut change).await?;
        Ok((change.tasks.swap_remove(0).after, result))
    }

    /// The change to `drafts`, with the backlog tasks that take any freed places.
    pub(crate) fn lane_change<'a>(
        &'a self,
        tenant: Tenant,
        lane: &'a LaneKey,
        drafts: Vec<Draft>,
    ) -> BoxFuture<'a, Result<Change, Error>> {
        Box::pin(async move {
            let (tenant_id, max_active) = (tenant.id.clone(), self.max_active(&tenant).await?);
            let mut seating = Seating::new(tenant, max_active).at(self.now());
            if let Some(need) = seating.need(lane, &drafts) {
                let mut heads = Vec::new();
                for task in self.store().backlog(&tenant_id, lane, need.count).await? {
                    heads.push(self.draft(task, Actor::Dispatcher).await?);
                }
                seating.give(Backlog { need, heads });
            }
            Ok(Change::of_lane(lane, drafts, seating))
        })
    }

    pub(crate) async fn max_active(&self, tenant: &Tenant) -> Result<u32, Error> {
        Ok(self.current_policy().await?.max_active(tenant))
    }

    pub(crate) async fn commit(&self, change: &mut Change) -> Result<(), Error> {
        let committed = self.store().commit(change).await;
        if committed.is_ok() {
            log_events(change);
        }
        // A write whose reply was lost may have been applied, and a needless ring is harmless.
        if matches!(committed, Ok(()) | Err(StoreError::Unavailable(_))) {
            self.ring(std::mem::take(&mut change.rings)).await;
        }
        Ok(committed?)
    }

    pub(crate) async fn ring(&self, mut rings: Vec<Ring>) {
        if rings.is_empty() {
            return;
        }
        // Pools compete for a tenant's freed place among its active tasks, so none may always hear first.
        rings.sort_by_cached_key(|_| self.random().number());
        self.ports.doorbell.ring(rings, self.now()).await;
    }

    /// Sends a ring on if it has come before its time, as a wait too long for the queue or a skewed clock makes it.
    pub(crate) async fn ring_later_if_early(&self, ring: &Ring) -> bool {
        let early = ring.at.is_some_and(|at| self.now() < at);
        if early {
            self.ring(vec![ring.clone()]).await;
        }
        early
    }

    /// The task that a ring is for, unless the ring is out of date.
    pub(crate) async fn rung_task(&self, id: &TaskId, rev: Option<u64>) -> Result<Option<Task>, Error> {
        let task = persist!(self, Patience::WORK, self.store().task(id).await)?;
        Ok(task.filter(|task| rev.is_none_or(|rev| rev == task.rev)))
    }
}

fn log_events(change: &Change) {
    for write in &change.tasks {
        for event in &write.events {
            let (task, to, reason) =
                (&write.after, crate::logging::word(&event.to), crate::logging::word(&event.reason));
            tracing::info!(task = %task.id, tenant = %task.tenant, to, reason, actor = event.actor.kind(), "transition");
        }
    }
}
