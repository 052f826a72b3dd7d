//! Runs a load through the core's own admission, places and planner, with a provider that never fails.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, anyhow};
use reelq_core::{
    AttemptToken, Budget, ClassName, Duration, Ending, InMemoryQueue, Instant, JobId, JobStatus, Money, PeriodKind,
    Policy, PoolName, Reading, Refusal, Submission, TaskId, Tenant, TenantState,
};
use serde_json::json;

use super::load::{Arrival, Load};

#[derive(Default)]
pub struct Row {
    pub waits: Vec<Duration>,
    pub started: u64,
    pub expired: u64,
    pub refused: u64,
}

pub struct Outcome {
    /// By group and class.
    pub rows: BTreeMap<(String, ClassName), Row>,
    pub slot_use: BTreeMap<PoolName, f64>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Happening {
    Rendered(TaskId),
    Deadline(TaskId),
    Arrives(usize),
}

struct Replay<'a> {
    queue: InMemoryQueue,
    agenda: BTreeSet<(Instant, Happening)>,
    arrivals: BTreeMap<TaskId, &'a Arrival>,
    rows: BTreeMap<(String, ClassName), Row>,
}

pub fn replay(load: &Load, policy: Policy) -> anyhow::Result<Outcome> {
    let start = Instant::default();
    let policy = Arc::new(policy);
    let arrivals = load.arrivals.iter().enumerate();
    let mut replay = Replay {
        queue: InMemoryQueue::new(policy.clone(), start),
        agenda: arrivals.map(|(index, arrival)| (start + arrival.after, Happening::Arrives(index))).collect(),
        arrivals: BTreeMap::new(),
        rows: BTreeMap::new(),
    };
    let end = load.length.map(|length| start + length);
    while let Some((at, happening)) = replay.agenda.pop_first().filter(|(at, _)| end.is_none_or(|end| *at < end)) {
        if matches!(&happening, Happening::Deadline(id) if !replay.queue.tasks[id].waits_for_slot()) {
            continue;
        }
        replay.queue.now = at;
        match happening {
            Happening::Arrives(index) => replay.admit(&load.arrivals[index])?,
            Happening::Deadline(id) => replay.queue.step(&id, |draft| _ = draft.wake()),
            Happening::Rendered(id) => replay.queue.step(&id, |draft| {
                let done = Reading { status: JobStatus::Succeeded, cost: None };
                draft.observe(&job(), &done, true);
                draft.stored(&job(), &done);
            }),
        }
        for pool in policy.pools.keys() {
            replay.dispatch(pool);
        }
    }
    Ok(replay.outcome(end))
}

fn job() -> JobId {
    "job".parse().expect("a valid job id")
}

impl<'a> Replay<'a> {
    fn admit(&mut self, arrival: &'a Arrival) -> anyhow::Result<()> {
        let queue = &mut self.queue;
        let budget = Budget { limit: Money::from_millionths(u64::MAX), period: PeriodKind::Total };
        let tenant = Tenant::new(arrival.tenant.clone(), arrival.plan.clone(), budget, queue.now);
        queue.tenants.entry(arrival.tenant.clone()).or_insert_with(|| TenantState::new(tenant));
        let model = arrival.model.as_ref().or(queue.policy.models.keys().next());
        let order = serde_json::from_value(json!({ "model": model, "prompt": "-", "feature": arrival.feature }))?;
        match queue.admit(&arrival.tenant, &order) {
            Ok(id) => {
                self.agenda.insert((queue.tasks[&id].start_by, Happening::Deadline(id.clone())));
                self.arrivals.insert(id, arrival);
            }
            Err(Refusal::TooManyWaiting(_) | Refusal::TooManyUnfinished(..)) => {
                let class = queue.policy.plans[&arrival.plan].features[&arrival.feature].clone();
                self.rows.entry((arrival.group.clone(), class)).or_default().refused += 1;
            }
            Err(refusal) => return Err(anyhow!(refusal)).with_context(|| format!("`{}` cannot order", arrival.group)),
        }
        Ok(())
    }

    fn dispatch(&mut self, pool: &PoolName) {
        let token = AttemptToken::new([0; 16]);
        for id in self.queue.dispatch(pool, &token) {
            self.queue.step(&id, |draft| draft.answer(&token, &Submission::Accepted(job()), 0));
            self.agenda.insert((self.queue.now + self.arrivals[&id].render, Happening::Rendered(id)));
        }
    }

    fn outcome(mut self, end: Option<Instant>) -> Outcome {
        let end = end.unwrap_or(self.queue.now);
        let length = end.since(Instant::default()).as_seconds().max(0.001);
        let mut slot_use = BTreeMap::new();
        for (id, task) in &self.queue.tasks {
            let arrival = self.arrivals[id];
            let started = task.attempt().map(|attempt| attempt.at);
            let row = self.rows.entry((arrival.group.clone(), task.class.clone())).or_default();
            row.waits.push(started.unwrap_or(end.min(task.start_by)).since(task.created_at));
            row.started += u64::from(started.is_some());
            row.expired += u64::from(task.ending() == Some(&Ending::Expired));
            let busy = started.map_or(0.0, |at| arrival.render.min(end.since(at)).as_seconds());
            let slots = f64::from(self.queue.policy.pools[&task.pool].slots);
            *slot_use.entry(task.pool.clone()).or_default() += busy / (slots * length);
        }
        Outcome { rows: self.rows, slot_use }
    }
}
