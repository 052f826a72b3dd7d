//! Wait figures. Reading them costs the same whatever the number of tasks.

use std::collections::{BTreeMap, BTreeSet};

use reelq_core::{Duration, Instant, Task, TenantId, WaitHistogram};
use reelq_store::{Grain, LineStart};

use crate::engine::Engine;
use crate::error::Error;

const MOST_UNDER_REVIEW: usize = 2000;

/// The tasks of one policy version and class.
#[derive(Debug, Default)]
pub struct Cohort {
    pub waits: WaitHistogram,
    pub intervals: BTreeMap<Instant, WaitHistogram>,
    pub waiting: u64,
    pub oldest_waiting: Option<Duration>,
}

impl Engine {
    /// Adds samples, each with its cohort. A fault here loses them and nothing else.
    pub(crate) async fn record_waits(&self, samples: Vec<(String, WaitHistogram)>) {
        let mut cohorts = BTreeMap::<String, WaitHistogram>::new();
        samples.into_iter().for_each(|(cohort, waits)| cohorts.entry(cohort).or_default().merge(&waits));
        for (cohort, waits) in &cohorts {
            let add = |grain| self.store.add_waits(grain, cohort, self.now(), waits);
            if let Err(error) = futures::try_join!(add(Grain::Minute), add(Grain::Hour)) {
                tracing::warn!(%error, "waits were not recorded");
            }
        }
    }

    /// The tasks of these tenants that have been sent and have no clear answer. They count against `max_waiting`, but
    /// wait for no slot. Each holds one, or is on the review list.
    pub async fn unanswered_tasks(&self, tenants: &BTreeSet<TenantId>) -> Result<Vec<Task>, Error> {
        if tenants.is_empty() {
            return Ok(Vec::new());
        }
        let mut ids = BTreeSet::from_iter(self.store.review_ids(MOST_UNDER_REVIEW).await?);
        for pool in self.current_policy().await?.pools.keys() {
            ids.extend(self.store.slots(pool).await?.into_iter().map(|slot| slot.task));
        }
        let tags: BTreeSet<String> = tenants.iter().map(TenantId::tag).collect();
        ids.retain(|id| tags.contains(id.tenant_tag()));
        let mut tasks = self.store.readable_tasks(ids.into_iter().collect()).await?;
        tasks.retain(|task| task.waiting && !task.waits_for_slot());
        Ok(tasks)
    }

    /// By `version/class`, over the last `window`, widened to whole minutes or hours.
    pub async fn waits(&self, window: Duration) -> Result<BTreeMap<String, Cohort>, Error> {
        let store = &self.store;
        let now = self.now();
        let mut cohorts = BTreeMap::<String, Cohort>::new();
        let grain = if window <= Grain::Minute.longest_window() { Grain::Minute } else { Grain::Hour };
        for (start, name, waits) in store.waits(grain, now - window).await? {
            let cohort = cohorts.entry(name).or_default();
            cohort.waits.merge(&waits);
            cohort.intervals.insert(start, waits);
        }
        // A tenant with a waiting task has its lane's oldest in line, and places in line are few.
        let mut tenants = BTreeSet::new();
        for pool in self.current_policy().await?.pools.keys() {
            for entry in store.line(pool, LineStart::First, usize::MAX).await?.entries {
                let oldest =
                    &mut cohorts.entry(reelq_core::cohort(&entry.policy, &entry.class)).or_default().oldest_waiting;
                *oldest = (*oldest).max(Some(now.since(entry.created_at)));
                tenants.insert(entry.tenant);
            }
        }
        let unanswered = self.unanswered_tasks(&tenants).await?;
        for state in self.readable_tenant_states(tenants.into_iter().collect()).await? {
            for (name, waiting) in state.cohorts().filter(|(_, waiting)| *waiting > 0) {
                let sent =
                    unanswered.iter().filter(|task| task.tenant == state.tenant.id && task.cohort() == *name).count();
                cohorts.entry(name.clone()).or_default().waiting += waiting.saturating_sub(sent as u64);
            }
        }
        Ok(cohorts)
    }
}
