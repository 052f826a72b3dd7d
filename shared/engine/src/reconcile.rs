//! The sweep: the backstop for every lost ring, and the keeper of start deadlines.

use std::collections::BTreeMap;

use futures::future::{self, join_all};
use reelq_core::{
    Actor, Draft, Duration, Ending, Gate, Instant, LaneKey, PoolName, Queue, Refusal, Ring, Target, Task, TenantId,
    Timer, Waits,
};
use reelq_store::{DUE_SHARDS, LineStart};

use crate::retry::{Patience, persist};
use crate::{Engine, Error};

/// For each kind and shard in one sweep. The rest wait for the next.
const MOST_RINGS: usize = 2500;
/// A transaction takes 100 items: 23 for the counters and the tasks that its lane seats, and five for each task that ends.
const TASKS_PER_CHANGE: usize = 15;
/// With a notice, a batch's counts and a user's counters, a task takes nine.
const BUSY_TASKS_PER_CHANGE: usize = 8;
/// Leaves the tenant's items free for its claims and settlements between batches.
const PAUSE_BETWEEN_BATCHES: Duration = Duration::from_millis(40);
const FAR_AHEAD: Duration = Duration::days(2);
const LATE_COPY: Duration = Duration::minutes(10);

/// What a sweep saw, for metrics.
#[derive(Debug, Default)]
pub struct Report {
    pub pools: BTreeMap<PoolName, PoolReport>,
    pub under_review: usize,
    /// Finished videos that we still have not stored, long after the provider made them.
    pub late_copies: usize,
}

#[derive(Debug)]
pub struct PoolReport {
    pub busy_slots: usize,
    pub in_line: usize,
    pub oldest_wait: Duration,
    pub paused: bool,
}

impl Engine {
    /// Rings for whatever is overdue and for every pool with a line, then ends overdue waits until `deadline`.
    /// Each part runs even if another fails. Overlapping sweeps are harmless.
    pub async fn reconcile(&self, deadline: Instant) -> Result<Report, Error> {
        match self.current_policy().await {
            Err(Error::Refused(Refusal::Conflict(_))) => return Ok(Report::default()),
            other => other?,
        };
        let timers =
            [(Timer::Provider, Queue::Dispatch), (Timer::Copy, Queue::Archive), (Timer::Retention, Queue::Archive)];
        let mut rung = Vec::new();
        for (timer, queue) in timers {
            rung.extend((0..DUE_SHARDS).map(|shard| self.ring_overdue(timer, queue, shard)));
        }
        let (rung, others, report, filled) =
            future::join4(join_all(rung), self.ring_uploads_and_notices(), self.survey(), self.tend_backlogs(deadline))
                .await;
        let expired = join_all((0..DUE_SHARDS).map(|shard| self.expire(shard, deadline))).await;
        rung.into_iter().chain(expired).chain([others, filled]).collect::<Result<(), _>>()?;
        report
    }

    /// Rings for every poll and copy that is planned, after a restart has lost the local timers.
    pub async fn resume(&self) -> Result<(), Error> {
        for (timer, queue) in [(Timer::Provider, Queue::Dispatch), (Timer::Copy, Queue::Archive)] {
            for shard in 0..DUE_SHARDS {
                let ids = self.store().due_tasks(timer, shard, self.now() + FAR_AHEAD, usize::MAX).await?;
                for task in self.store().tasks(ids).await? {
                    let at = task.timer(&*self.policy(&task.policy).await?).map(|(_, at)| at);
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

    async fn survey(&self) -> Result<Report, Error> {
        let (store, now) = (self.store(), self.now());
        let mut report = Report::default();
        for name in self.current_policy().await?.pools.keys() {
            let line = store.line(name, LineStart::First, usize::MAX).await?.entries;
            if !line.is_empty() {
                self.ring(vec![Ring::pool(name.clone())]).await;
            }
            let (slots, health) = future::try_join(store.slots(name), store.health(name)).await?;
            let pool = PoolReport {
                busy_slots: slots.len(),
                in_line: line.len(),
                oldest_wait: line.iter().map(|entry| now.since(entry.created_at)).max().unwrap_or_default(),
                paused: health.gate(now) != Gate::Open,
            };
            report.pools.insert(name.clone(), pool);
        }
        report.under_review = store.review_count(1000).await?;
        for shard in 0..DUE_SHARDS {
            let copying = store.tasks(store.due_tasks(Timer::Copy, shard, now + FAR_AHEAD, 100).await?).await?;
            report.late_copies +=
                copying.iter().filter(|task| task.rendered_at().is_some_and(|at| now.since(at) > LATE_COPY)).count();
        }
        Ok(report)
    }

    /// Fills lanes whose limit was raised, and goes on cancelling what suspended tenants have waiting.
    async fn tend_backlog(&self, tenant: &TenantId, deadline: Instant) -> Result<(), Error> {
        self.cancel_if_suspended(tenant, &Actor::Reconciler, deadline).await?;
        self.fill_lanes(tenant).await
    }

    async fn tend_backlogs(&self, deadline: Instant) -> Result<(), Error> {
        for tenants in self.store().tenants_with_backlog().await?.chunks(32) {
            join_all(tenants.iter().map(|tenant| self.tend_backlog(tenant, deadline)))
                .await
                .into_iter()
                .collect::<Result<(), _>>()?;
        }
        Ok(())
    }

    async fn expire(&self, shard: u8, deadline: Instant) -> Result<(), Error> {
        loop {
            let ids = self.store().due_tasks(Timer::StartDeadline, shard, self.now(), 20 * TASKS_PER_CHANGE).await?;
            let ended = self
                .step_waiting(self.store().tasks(ids).await?, &Actor::Reconciler, deadline, |draft| _ = draft.wake())
                .await?;
            // The index lags, so it may keep naming tasks that have already ended.
            if ended == 0 || self.now() >= deadline {
                return Ok(());
            }
        }
    }

    /// Applies `step` to many waiting tasks, a lane's worth at a time. Returns how many it changed before `deadline`.
    pub(crate) async fn step_waiting(
        &self,
        tasks: Vec<Task>,
        actor: &Actor,
        deadline: Instant,
        step: fn(&mut Draft),
    ) -> Result<usize, Error> {
        let mut lanes = BTreeMap::<(TenantId, LaneKey), Vec<Task>>::new();
        for task in tasks.into_iter().filter(Task::waits_for_slot) {
            lanes.entry((task.tenant.clone(), task.lane())).or_default().push(task);
        }
        let mut changed = 0;
        for (lane, tasks) in &lanes {
            let is_plain = tasks.iter().all(|task| !task.notify && !task.metered && task.batch.is_none());
            for batch in tasks.chunks(if is_plain { TASKS_PER_CHANGE } else { BUSY_TASKS_PER_CHANGE }) {
                let mut loaded = Some(batch.to_vec());
                changed +=
                    persist!(self, Patience::WORK, self.step_batch(lane, batch, loaded.take(), actor, step).await)?;
                if self.now() >= deadline {
                    return Ok(changed);
                }
                tokio::time::sleep(PAUSE_BETWEEN_BATCHES.std()).await;
            }
        }
        Ok(changed)
    }

    async fn step_batch(
        &self,
        (tenant, lane): &(TenantId, LaneKey),
        batch: &[Task],
        loaded: Option<Vec<Task>>,
        actor: &Actor,
        step: fn(&mut Draft),
    ) -> Result<usize, Error> {
        let tasks = match loaded {
            Some(tasks) => tasks,
            None => self.store().tasks(batch.iter().map(|task| task.id.clone()).collect()).await?,
        };
        let mut drafts = Vec::new();
        for task in tasks.into_iter().filter(Task::waits_for_slot) {
            let mut draft = self.draft(task, actor.clone()).await?;
            step(&mut draft);
            drafts.extend(draft.is_changed().then_some(draft));
        }
        let changed = drafts.len();
        if changed > 0 {
            let mut change = self.lane_change(self.tenant(tenant).await?, lane, drafts).await?;
            self.commit(&mut change).await?;
            let mut expired = BTreeMap::<String, Waits>::new();
            for write in change.tasks.iter().filter(|write| write.after.ending() == Some(&Ending::Expired)) {
                expired.entry(write.after.cohort()).or_default().expired += 1;
            }
            for (cohort, waits) in expired {
                self.record_waits(&cohort, waits).await;
            }
        }
        Ok(changed)
    }
}
