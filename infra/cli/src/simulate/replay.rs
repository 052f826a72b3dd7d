//! Runs a load through the core's own admission, places and scheduler, with a provider that never fails.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, anyhow};
use reelq_core::{
    Account, Actor, AttemptToken, Backlog, Budget, Caller, Change, ClassName, Draft, Duration, Ending, Floor, Instant,
    JobId, JobStatus, LaneKey, LineEntry, Money, PeriodKind, Policy, PoolName, Reading, Refusal, Seating, Slot, Stage,
    Submission, Task, TaskId, TaskWrite, Tenant, TenantId, admit,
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
    policy: Arc<Policy>,
    now: Instant,
    agenda: BTreeSet<(Instant, Happening)>,
    accounts: BTreeMap<TenantId, Account>,
    tasks: BTreeMap<TaskId, (Task, &'a Arrival)>,
    backlogs: BTreeMap<(TenantId, LaneKey), BTreeSet<TaskId>>,
    lines: BTreeMap<(PoolName, ClassName), BTreeMap<(Instant, TaskId), LineEntry>>,
    slots: BTreeMap<PoolName, Vec<Slot>>,
    rows: BTreeMap<(String, ClassName), Row>,
}

pub fn replay(load: &Load, policy: Policy) -> anyhow::Result<Outcome> {
    let (start, policy) = (Instant::default(), Arc::new(policy));
    let agenda = load
        .arrivals
        .iter()
        .enumerate()
        .map(|(index, arrival)| (start + arrival.after, Happening::Arrives(index)))
        .collect();
    let (accounts, tasks, backlogs, lines, slots, rows) = Default::default();
    let mut replay =
        Replay { policy: policy.clone(), now: start, agenda, accounts, tasks, backlogs, lines, slots, rows };
    let end = load.length.map(|length| start + length);
    while let Some((at, happening)) = replay.agenda.pop_first().filter(|(at, _)| end.is_none_or(|end| *at < end)) {
        if matches!(&happening, Happening::Deadline(id) if !replay.tasks[id].0.waits_for_slot()) {
            continue;
        }
        replay.now = at;
        match happening {
            Happening::Arrives(index) => replay.admit(&load.arrivals[index])?,
            Happening::Deadline(id) => replay.step(&id, |draft| _ = draft.wake()),
            Happening::Rendered(id) => replay.step(&id, |draft| {
                let (job, done) = (job(), Reading { status: JobStatus::Succeeded, cost: None });
                draft.observe(&job, &done, true);
                draft.stored(&job, &done);
            }),
        }
        for pool in policy.pools.keys() {
            while replay.start_one(pool) {}
        }
    }
    Ok(replay.outcome(end))
}

fn job() -> JobId {
    "job".parse().expect("a valid job id")
}

impl<'a> Replay<'a> {
    fn admit(&mut self, arrival: &'a Arrival) -> anyhow::Result<()> {
        let budget = Budget { limit: Money::from_millionths(u64::MAX), period: PeriodKind::Total };
        let new = || Account::new(Tenant::new(arrival.tenant.clone(), arrival.plan.clone(), budget, self.now));
        let account = self.accounts.entry(arrival.tenant.clone()).or_insert_with(new).clone();
        let model = arrival.model.as_ref().or(self.policy.models.keys().next());
        let order = serde_json::from_value(json!({ "model": model, "prompt": "-", "feature": arrival.feature }))?;
        let caller = Caller { tenant: arrival.tenant.clone(), user: None, features: None };
        match admit(&caller, &order, "", account, &self.policy, self.now, 0) {
            Ok(change) => {
                let task = &change.tasks[0].after;
                self.agenda.insert((task.start_by, Happening::Deadline(task.id.clone())));
                self.tasks.insert(task.id.clone(), (task.clone(), arrival));
                self.commit(change);
            }
            Err(Refusal::TooManyWaiting(_) | Refusal::TooManyUnfinished(..)) => {
                let class = self.policy.plans[&arrival.plan].features[&arrival.feature].clone();
                self.rows.entry((arrival.group.clone(), class)).or_default().refused += 1;
            }
            Err(refusal) => return Err(anyhow!(refusal)).with_context(|| format!("`{}` cannot order", arrival.group)),
        }
        Ok(())
    }

    fn max_active(&self, tenant: &TenantId) -> u32 {
        self.policy.plans[&self.accounts[tenant].tenant.plan].max_active
    }

    fn start_one(&mut self, pool: &PoolName) -> bool {
        let mut floor = Floor::new(&self.policy.pools[pool], self.slots.get(pool).map_or(&[], Vec::as_slice));
        let is_eligible = |entry: &&LineEntry| {
            entry.may_start(self.now)
                && self.accounts[&entry.tenant].room_to_run(self.max_active(&entry.tenant), pool, self.now) > 0
        };
        let heads =
            self.lines.iter().filter(|((of, _), _)| of == pool).filter_map(|(_, line)| line.values().find(is_eligible));
        let Some((entry, score, slot)) =
            floor.pick(heads.map(|entry| (entry, entry, &self.policy.classes[&entry.class])), self.now)
        else {
            return false;
        };
        let (id, max_active, token) = (entry.task.clone(), self.max_active(&entry.tenant), AttemptToken::new([0; 16]));
        self.agenda.insert((self.now + self.tasks[&id].1.render, Happening::Rendered(id.clone())));
        self.step(&id, |draft| {
            draft.claim(token.clone(), slot, score, max_active, false);
            draft.answer(&token, &Submission::Accepted(job()), 0);
        });
        true
    }

    fn step(&mut self, id: &TaskId, step: impl FnOnce(&mut Draft)) {
        let draft = |id| Draft::new(self.tasks[id].0.clone(), self.policy.clone(), Actor::Dispatcher, self.now);
        let mut drafts = vec![draft(id)];
        step(&mut drafts[0]);
        let (tenant, lane) = (drafts[0].task().tenant.clone(), drafts[0].task().lane());
        let mut seating = Seating::new(self.accounts[&tenant].tenant.clone(), self.max_active(&tenant));
        if let Some(need) = seating.need(&lane, &drafts) {
            let heads =
                self.backlogs.get(&(tenant, lane.clone())).into_iter().flatten().take(need.count).map(draft).collect();
            seating.give(Backlog { need, heads });
        }
        self.commit(Change::of_lane(&lane, drafts, seating));
    }

    fn commit(&mut self, change: Change) {
        self.accounts.entry(change.tenant_id.clone()).and_modify(|account| account.apply(&change));
        for TaskWrite { before, after: task, .. } in change.tasks {
            let line = self.lines.entry((task.pool.clone(), task.class.clone())).or_default();
            before.and_then(|before| line.remove(&(before.line_entry()?.since, before.id)));
            line.extend(task.line_entry().map(|entry| ((entry.since, task.id.clone()), entry)));
            let backlog = self.backlogs.entry((task.tenant.clone(), task.lane())).or_default();
            backlog.remove(&task.id);
            backlog.extend((task.stage == Stage::Backlog).then(|| task.id.clone()));
            let slots = self.slots.entry(task.pool.clone()).or_default();
            slots.retain(|slot| slot.task != task.id);
            slots.extend(task.held_slot());
            self.tasks.entry(task.id.clone()).and_modify(|stored| stored.0 = task);
        }
    }

    fn outcome(mut self, end: Option<Instant>) -> Outcome {
        let (end, mut slot_use) = (end.unwrap_or(self.now), BTreeMap::new());
        for (task, arrival) in self.tasks.values() {
            let (row, started) = (
                self.rows.entry((arrival.group.clone(), task.class.clone())).or_default(),
                task.attempt().map(|attempt| attempt.at),
            );
            row.waits.push(started.unwrap_or(end.min(task.start_by)).since(task.created_at));
            row.started += u64::from(started.is_some());
            row.expired += u64::from(task.ending() == Some(&Ending::Expired));
            let busy = started.map_or(0.0, |at| arrival.render.min(end.since(at)).as_seconds());
            let capacity =
                f64::from(self.policy.pools[&task.pool].slots) * end.since(Instant::default()).as_seconds().max(0.001);
            *slot_use.entry(task.pool.clone()).or_default() += busy / capacity;
        }
        Outcome { rows: self.rows, slot_use }
    }
}
