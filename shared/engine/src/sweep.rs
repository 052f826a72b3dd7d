//! The sweep: the backstop for every lost ring, and the keeper of start deadlines.

mod metrics;

use futures::future::{self, BoxFuture, join_all};
pub use metrics::{Metric, Metrics, PoolReport, Report, Sample};
use reelq_core::{Actor, Duration, Instant, Lane, Queue, Ring, Target, TenantId, Timer};
use reelq_store::{DUE_SHARDS, LineStart};

use crate::engine::{Engine, Patience, persist};
use crate::error::{Error, skip_unreadable};

/// For each kind and shard in one sweep. The rest wait for the next.
const MOST_RINGS: usize = 2500;
const EXPIRED_AT_ONCE: usize = 300;
pub(crate) const FAR_AHEAD: Duration = Duration::days(2);

impl Engine {
    /// Rings for whatever is overdue and for every pool with a line, then ends overdue waits until `deadline`.
    /// Each part runs even if another fails. Overlapping sweeps are harmless.
    pub fn reconcile(&self, deadline: Instant) -> BoxFuture<'_, Result<(), Error>> {
        Box::pin(async move {
            if self.applied_policy().await?.is_none() {
                return Ok(());
            }
            let timers =
                [(Timer::Provider, Queue::Dispatch), (Timer::Copy, Queue::Archive), (Timer::Retention, Queue::Archive)];
            let mut rung = Vec::new();
            for (timer, queue) in timers {
                rung.extend((0..DUE_SHARDS).map(|shard| self.ring_overdue(timer, queue, shard)));
            }
            let (rung, others, pools, filled) = future::join4(
                join_all(rung),
                self.ring_uploads_and_notices(),
                self.ring_pools(),
                self.tend_backlogs(deadline),
            )
            .await;
            let expired = join_all((0..DUE_SHARDS).map(|shard| self.expire(shard, deadline))).await;
            rung.into_iter().chain(expired).chain([others, pools, filled]).collect()
        })
    }

    /// Rings for every poll and copy that is planned, after a restart has lost the local timers.
    pub async fn resume(&self) -> Result<(), Error> {
        for (timer, queue) in [(Timer::Provider, Queue::Dispatch), (Timer::Copy, Queue::Archive)] {
            for shard in 0..DUE_SHARDS {
                let ids = self.store().due_tasks(timer, shard, self.now() + FAR_AHEAD, usize::MAX).await?;
                for task in self.store().readable_tasks(ids).await? {
                    let Some(policy) = skip_unreadable(self.policy(&task.policy).await)? else { continue };
                    let at = task.timer(&policy).map(|(_, at)| at);
                    self.ring(vec![Ring { target: Target::Task { id: task.id, rev: Some(task.rev), queue }, at }])
                        .await;
                }
            }
        }
        Ok(())
    }

    async fn ring_uploads_and_notices(&self) -> Result<(), Error> {
        let (store, now) = (self.store(), self.now());
        let (uploads, notices) =
            future::try_join(store.due_uploads(now, MOST_RINGS), store.due_notices(now, MOST_RINGS)).await?;
        self.ring(uploads.into_iter().chain(notices).map(|target| Ring { target, at: None }).collect()).await;
        Ok(())
    }

    async fn ring_overdue(&self, timer: Timer, queue: Queue, shard: u8) -> Result<(), Error> {
        let ids = self.store().due_tasks(timer, shard, self.now(), MOST_RINGS).await?;
        self.ring(ids.into_iter().map(|id| Ring { target: Target::Task { id, rev: None, queue }, at: None }).collect())
            .await;
        Ok(())
    }

    async fn ring_pools(&self) -> Result<(), Error> {
        for name in self.current_policy().await?.pools.keys() {
            if !self.store().line(name, LineStart::First, 1).await?.entries.is_empty() {
                self.ring(vec![Ring::pool(name.clone())]).await;
            }
        }
        Ok(())
    }

    /// Finds tasks that a lane has missed, fills lanes whose limit was raised, and goes on cancelling what suspended
    /// tenants have waiting.
    async fn tend_backlog(&self, id: &TenantId, deadline: Instant) -> Result<(), Error> {
        let Some(tenant) = skip_unreadable(self.tenant(id).await)? else { return Ok(()) };
        let was_emptied = |lane: &Lane| lane.emptied_at.is_some();
        if tenant.lanes.values().any(was_emptied) {
            persist!(self, Patience::BRIEF, self.recheck_backlogs(id, was_emptied).await)?;
        }
        if tenant.is_suspended() {
            self.cancel_if_suspended(id, deadline).await?;
        }
        self.fill_lanes(id).await
    }

    async fn tend_backlogs(&self, deadline: Instant) -> Result<(), Error> {
        let mut tended = Vec::new();
        for tenants in self.store().tenants_with_backlog().await?.chunks(32) {
            tended.extend(join_all(tenants.iter().map(|tenant| self.tend_backlog(tenant, deadline))).await);
        }
        tended.into_iter().collect()
    }

    async fn expire(&self, shard: u8, deadline: Instant) -> Result<(), Error> {
        loop {
            let ids = self.store().due_tasks(Timer::StartDeadline, shard, self.now(), EXPIRED_AT_ONCE).await?;
            let ended = self
                .step_waiting(self.store().readable_tasks(ids).await?, &Actor::Reconciler, deadline, |draft| {
                    _ = draft.wake()
                })
                .await?;
            // The index lags, so it may keep naming tasks that have already ended.
            if ended == 0 || self.now() >= deadline {
                return Ok(());
            }
        }
    }
}
