//! Noticing that the clock has gone back, and pulling in what it had planned while it was ahead.

use std::sync::atomic::Ordering;

use futures::future::try_join_all;
use reelq_core::internal::Intent;
use reelq_core::{
    Actor, Change, Instant, NoticeId, PoolName, Ring, Target, TaskId, Tenant, TenantId, TenantState, Timer,
};
use reelq_store::{DUE_SHARDS, LineStart};

use crate::deadline::Deadline;
use crate::engine::{Engine, Patience, retry};
use crate::error::{Error, skip_unreadable};

const EVER: Instant = Instant::from_millis(i64::MAX);
const AT_ONCE: usize = 32;
/// A minute apart, so an index that lags by less than so many minutes hides nothing.
const LATER_LOOKS: u32 = 10;

/// Follows a clock that has been set back.
#[derive(Clone, Copy)]
pub(crate) struct Timekeeper<'a> {
    pub engine: &'a Engine,
}

impl Timekeeper<'_> {
    /// The sweep's own mark shows a step across a restart, and this process's memory one between two sweeps.
    pub(super) async fn notice_clock(self) -> Result<(), Error> {
        let last_sweep = self.engine.store.last_sweep().await?.map(|(at, _)| at).unwrap_or_default();
        let latest = last_sweep.max(Instant::from_millis(self.engine.memory.latest_time.load(Ordering::Relaxed)));
        let now = self.engine.now();
        if latest.is_ahead_of(now) {
            tracing::warn!(from = %latest, to = %now, "the clock has gone back");
            for intent in [Intent::FollowClock { after: None }, Intent::FollowClockAgain { times_left: LATER_LOOKS }] {
                self.engine.store.save_intent(&intent, Instant::default()).await?;
            }
            self.engine.memory.latest_time.store(now.millis(), Ordering::Relaxed);
        }
        Ok(())
    }

    /// Carries an [`Intent::FollowClock`] on, and gives what is left of it.
    pub(crate) async fn follow_clock(
        self,
        mut after: Option<TenantId>,
        until: Deadline,
    ) -> Result<Option<Intent>, Error> {
        if after.is_none() {
            self.pull_in_lines().await?;
            self.pull_in_what_is_due().await?;
        }
        loop {
            let page = self.engine.store.tenant_ids(after.as_ref().map(TenantId::as_str), AT_ONCE).await?;
            after = page.rows.last().cloned();
            for state in self.engine.readable_tenant_states(page.rows).await? {
                // If this loses a race, the order that won it has done the same.
                _ = self.pull_in_period(&state.tenant).await;
                self.end_reservation(&state).await?;
            }
            if page.next.is_none() {
                return Ok(None);
            }
            if until.has_passed() {
                return Ok(Some(Intent::FollowClock { after }));
            }
        }
    }

    /// A task in a backlog waits for no time, and is pulled in when it takes its place.
    async fn pull_in_lines(self) -> Result<(), Error> {
        for pool in Vec::from_iter(self.engine.current_policy().await?.pools.keys()) {
            retry!(self.engine, Patience::BRIEF, self.pull_in_pool(pool).await)?;
            let line = self.engine.store.line(pool, LineStart::First, usize::MAX).await?;
            self.pull_in_tasks(line.entries.into_iter().map(|entry| entry.task).collect()).await?;
        }
        Ok(())
    }

    /// Polls, copies, webhooks, screening and work of many writes.
    pub(crate) async fn pull_in_what_is_due(self) -> Result<(), Error> {
        for timer in [Timer::Provider, Timer::Copy] {
            for shard in 0..DUE_SHARDS {
                self.pull_in_tasks(self.engine.store.due_tasks(timer, shard, EVER, usize::MAX).await?).await?;
            }
        }
        for some in self.engine.store.due_notices(EVER, usize::MAX).await?.chunks(AT_ONCE) {
            try_join_all(some.iter().map(|target| async { skip_unreadable(self.pull_in(target).await) })).await?;
        }
        self.engine.sweep().ring_screeners(EVER).await?;
        // Each process notices the step by itself, so a rest that began anew here would begin again and again.
        for intent in self.engine.store.intents_under_way(self.engine.now()).await? {
            retry!(
                self.engine,
                Patience::BRIEF,
                self.engine.store.advance_intent(&intent, Some(&intent), self.engine.now()).await
            )?;
        }
        Ok(())
    }

    async fn pull_in_tasks(self, ids: Vec<TaskId>) -> Result<(), Error> {
        for some in ids.chunks(AT_ONCE) {
            try_join_all(some.iter().map(|id| async { skip_unreadable(self.pull_in_task(id).await) })).await?;
        }
        Ok(())
    }

    /// To a clock that is ahead, every task seems to starve. If one truly does, the next pass keeps a slot for it anew.
    async fn end_reservation(self, state: &TenantState) -> Result<(), Error> {
        let (store, tenant) = (&self.engine.store, &state.tenant);
        let Some((pool, _)) = state.run.reserved.as_ref().filter(|(_, until)| self.engine.now() < *until) else {
            return Ok(());
        };
        retry!(self.engine, Patience::BRIEF, store.reserve_next_slot(&tenant.id, pool, Instant::default()).await)?;
        self.engine.ring(tenant.waits_in().cloned().map(Ring::pool).collect()).await;
        Ok(())
    }

    async fn pull_in_pool(self, pool: &PoolName) -> Result<(), Error> {
        let before = self.engine.store.health(pool).await?;
        let after = before.clone().pulled_in(self.engine.now());
        if after != before {
            self.engine.store.save_health(pool, after).await?;
        }
        self.engine.store.end_pool_lease(pool).await?;
        self.engine.ring(vec![Ring::pool(pool.clone())]).await;
        Ok(())
    }

    /// True if it was planned by a clock that was ahead. It has then been rung for anew.
    pub(crate) async fn pull_in(self, target: &Target) -> Result<bool, Error> {
        match target {
            Target::Task { id, .. } => self.pull_in_task(id).await,
            Target::Notice { tenant, id } => {
                retry!(self.engine, Patience::BRIEF, self.pull_in_notice(tenant, id).await)
            }
            Target::Pool(_) | Target::Upload { .. } | Target::Chore(_) => Ok(false),
        }
    }

    async fn pull_in_task(self, id: &TaskId) -> Result<bool, Error> {
        let task = self.engine.store.task(id).await?;
        let Some(task) = task.filter(|task| task.updated_at.is_ahead_of(self.engine.now())) else { return Ok(false) };
        // Opening a draft does it.
        self.engine.apply(task, Actor::Reconciler, |_| {}).await.map(|_| true)
    }

    async fn pull_in_notice(self, tenant: &TenantId, id: &NoticeId) -> Result<bool, Error> {
        let notice = self.engine.store.notice(tenant, id).await?;
        let Some(notice) = notice.and_then(|notice| notice.pulled_in(self.engine.now())) else { return Ok(false) };
        self.engine.notifier().save_notice(&notice).await.map(|()| true)
    }

    /// True if the tenant has been written.
    pub(crate) async fn pull_in_period(self, tenant: &Tenant) -> Result<bool, Error> {
        let Some(pulled_in) = tenant.with_period_pulled_in(self.engine.now()) else { return Ok(false) };
        self.engine.commit(&mut Change::of_tenant(pulled_in)).await?;
        tracing::warn!(tenant = %tenant.id, "a budget's period ended too far ahead, since a clock was wrong");
        Ok(true)
    }

    /// It runs in every sweep, since only a dispatcher's clock may have been wrong.
    pub(super) async fn pull_in_caps(self, pool: &PoolName) -> Result<(), Error> {
        for account in
            retry!(self.engine, Patience::BRIEF, self.engine.store.pull_in_usage(pool, self.engine.now()).await)?
        {
            tracing::warn!(%pool, %account, "a cap's day ended too far ahead, since a clock was wrong");
        }
        Ok(())
    }
}
