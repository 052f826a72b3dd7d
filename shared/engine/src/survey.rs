//! The figures that alarms watch.

use std::collections::BTreeMap;

use futures::future;
use reelq_core::{Duration, Gate, PoolName, Timer};
use reelq_store::{DUE_SHARDS, LineStart};

use crate::reconcile::FAR_AHEAD;
use crate::{Engine, Error};

const LATE_COPY: Duration = Duration::minutes(10);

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
    /// Empty before the first policy.
    pub async fn survey(&self) -> Result<Report, Error> {
        let (store, now) = (self.store(), self.now());
        let mut report = Report::default();
        for name in self.applied_policy().await?.iter().flat_map(|policy| policy.pools.keys()).collect::<Vec<_>>() {
            let line = store.line(name, LineStart::First, usize::MAX).await?.entries;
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
}
