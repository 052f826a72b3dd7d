//! Watches every write as it is applied, and counts tasks itself, so that a limit passed for an instant is seen.
//! It reads none of reelq's counters.

mod accounts;
mod classes;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use reelq_core::{
    Duration, Event, Instant, Money, Policy, PoolName, Reason, SecretName, Stage, State, Task, TaskId, Tenant, TenantId,
};
use reelq_engine::logging::word;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Chaos, format_1};

/// A lowered limit binds decisions within this time, as `docs/guarantees.md` says.
const LIMITS_BIND_AFTER: Duration = Duration::seconds(5);
/// Under faults, a decision that was made by then may take this much longer to land, for stalls and retries.
const LANDS_LATE_BY: Duration = Duration::seconds(20);

/// One write of a task.
#[derive(Clone, Copy)]
pub(crate) struct Step {
    pub at: Instant,
    /// Since the first try at it.
    pub took: Duration,
    pub reason: Option<Reason>,
    pub slots_taken: i8,
}

pub(crate) struct Mirror {
    chaos: Arc<Chaos>,
    pub unfinished: BTreeMap<TaskId, Task>,
    pub finished: BTreeMap<TaskId, Task>,
    pub steps: Vec<Step>,
    /// When each account was last claimed on, by pool and secret.
    claims: BTreeMap<(PoolName, SecretName), Vec<Instant>>,
    /// When each task was last claimed.
    claimed_at: BTreeMap<TaskId, Instant>,
    /// When a write of each task's next revision was first tried.
    first_tries: BTreeMap<TaskId, (u64, Instant)>,
    /// What each tenant has been charged from each period.
    spent: BTreeMap<(TenantId, u32), Money>,
    /// The classes that an operator may have paused.
    pub paused_classes: BTreeSet<String>,
    pub versions: BTreeMap<String, Arc<Policy>>,
    policies: Vec<(Instant, Arc<Policy>)>,
    tenants: BTreeMap<TenantId, Vec<(Instant, Tenant)>>,
}

fn document<T: DeserializeOwned>(item: &Value) -> T {
    serde_json::from_str(item["doc"]["S"].as_str().unwrap_or("")).expect("a readable document")
}

/// The values that have been current at some time lately.
fn recent<'a, T>(history: &'a [(Instant, T)], chaos: &Chaos) -> impl Iterator<Item = &'a T> + use<'a, T> {
    let late = if chaos.has_struck() { LANDS_LATE_BY } else { Duration::default() };
    let settled = history.iter().rposition(|(at, _)| *at + LIMITS_BIND_AFTER + late < chaos.now()).unwrap_or(0);
    history[settled..].iter().map(|(_, value)| value)
}

fn period_part(task: &Task, amount: Money) -> Money {
    amount.less(task.hold.from_credit)
}

impl Mirror {
    pub fn new(chaos: Arc<Chaos>) -> Self {
        Self {
            chaos,
            unfinished: BTreeMap::new(),
            finished: BTreeMap::new(),
            steps: Vec::new(),
            claims: BTreeMap::new(),
            claimed_at: BTreeMap::new(),
            first_tries: BTreeMap::new(),
            spent: BTreeMap::new(),
            paused_classes: BTreeSet::new(),
            versions: BTreeMap::new(),
            policies: Vec::new(),
            tenants: BTreeMap::new(),
        }
    }

    pub fn policy(&self) -> Option<&Arc<Policy>> {
        self.policies.last().map(|(_, policy)| policy)
    }

    pub fn tenant(&self, id: &TenantId) -> Option<&Tenant> {
        self.tenants.get(id)?.last().map(|(_, tenant)| tenant)
    }

    pub fn closed_tenants(&self) -> Vec<TenantId> {
        self.tenants
            .keys()
            .filter(|id| self.tenant(id).is_some_and(|tenant| tenant.closed_at.is_some()))
            .cloned()
            .collect()
    }

    pub fn applied(&mut self, writes: &[&Value]) {
        let items: Vec<&Value> = writes.iter().map(|write| &write["Item"]).filter(|item| item.is_object()).collect();
        for item in &items {
            let words = format_1::unknown_words(item);
            self.chaos.require(words.is_empty(), || format!("{} is in format 1, and has {words:?}", item["pk"]));
        }
        let of_kind = |pk: &'static str, sk: &'static str| {
            let starts =
                move |item: &Value, name: &str, with| item[name]["S"].as_str().is_some_and(|key| key.starts_with(with));
            items.iter().copied().filter(move |item| starts(item, "pk", pk) && starts(item, "sk", sk))
        };
        let now = self.chaos.now();
        for stored in of_kind("POLICY", "VERSION#").map(document::<Value>) {
            let policy: Policy = serde_json::from_value(stored["policy"].clone()).expect("a readable policy");
            self.versions.insert(policy.version.to_string(), Arc::new(policy));
        }
        for activation in of_kind("POLICY", "CURRENT").map(document::<Value>) {
            self.policies.push((now, self.versions[activation["version"].as_str().unwrap_or("")].clone()));
        }
        let updates = writes.iter().filter(|write| write["Key"]["sk"]["S"] == "TENANT");
        let values =
            updates.filter_map(|write| write["ExpressionAttributeValues"].as_object()).flat_map(|all| all.values());
        let settings = values.filter_map(|value| value["S"].as_str());
        let settings = settings.map(|doc| serde_json::from_str(doc).expect("a readable tenant"));
        for tenant in of_kind("TENANT#", "TENANT").map(document::<Tenant>).chain(settings) {
            let history = self.tenants.entry(tenant.id.clone()).or_default();
            match history.last_mut().filter(|(_, last)| last.plan == tenant.plan) {
                Some((_, last)) => *last = tenant,
                None => history.push((now, tenant)),
            }
        }
        for task in of_kind("TASKS#", "").map(document::<Task>) {
            let journal = of_kind("TASK#", "JOURNAL#").find(|item| item["pk"]["S"] == format!("TASK#{}", task.id));
            self.task_written(task, journal.map(document).unwrap_or_default());
        }
    }

    pub fn tried(&mut self, writes: &[&Value]) {
        let tasks = writes
            .iter()
            .map(|write| &write["Item"])
            .filter(|item| item["pk"]["S"].as_str().is_some_and(|key| key.starts_with("TASKS#")));
        for (id, rev) in tasks.filter_map(|item| {
            Some((item["sk"]["S"].as_str()?.parse().ok()?, item["rev"]["N"].as_str()?.parse().ok()?))
        }) {
            let first = self.first_tries.entry(id).or_default();
            if first.0 < rev {
                *first = (rev, self.chaos.now());
            }
        }
    }

    fn task_written(&mut self, task: Task, events: Vec<Event>) {
        let id = task.id.clone();
        let chaos = self.chaos.clone();
        let before = self.unfinished.remove(&id).or_else(|| self.finished.remove(&id));
        let was = before.as_ref().map(Task::state);
        let is = task.state();
        let journalled = (events.first().map_or(was, |event| event.from), events.last().map(|event| event.to).or(was));
        chaos.require(journalled == (was, Some(is)), || {
            format!("{id} went from {was:?} to {is:?} with the journal {journalled:?}")
        });
        let was_final = before.as_ref().is_some_and(|before| before.ending().is_some());
        chaos.require(!was_final || was == Some(is), || format!("{id} left the final state {was:?} for {is:?}"));

        events.iter().for_each(|event| chaos.reach(&word(&event.reason)));
        let is_last_refusal =
            task.attempt().is_some_and(|attempt| attempt.number >= 5 && attempt.cause.as_str().contains("firewall"));
        if !was_final && is == State::Failed && is_last_refusal {
            chaos.reach("a task failed after five refusals");
        }
        let at = chaos.now();
        let first_try = self.first_tries.remove(&id).filter(|(rev, _)| *rev == task.rev);
        self.steps.push(Step {
            at,
            took: first_try.map(|(_, began)| at.since(began)).unwrap_or_default(),
            reason: events.last().map(|event| event.reason),
            slots_taken: i8::from(task.slot.is_some())
                - i8::from(before.as_ref().is_some_and(|old| old.slot.is_some())),
        });

        let spent = self.spent.entry((task.tenant.clone(), task.hold.period.0)).or_default();
        *spent = (*spent + period_part(&task, task.charged()))
            .less(before.as_ref().map_or(Money::ZERO, |old| period_part(old, old.charged())));
        if task.ending().is_some() {
            self.finished.insert(id, task);
            return;
        }
        self.unfinished.insert(id, task.clone());
        match before {
            None if !chaos.has_torn_tenant(&task.tenant) => self.check_admission(&task),
            Some(before) if before.slot.is_none() && task.slot.is_some() => self.check_claim(&task),
            Some(_) | None => {}
        }
    }

    /// The most generous value of a plan's limit that has applied to a tenant lately.
    fn plan_limit(&self, tenant: &TenantId, limit: impl Fn(&reelq_core::Plan) -> u64) -> u64 {
        let plans = recent(&self.tenants[tenant], &self.chaos)
            .flat_map(|tenant| recent(&self.policies, &self.chaos).filter_map(|policy| policy.plans.get(&tenant.plan)));
        plans.map(limit).max().unwrap_or(0)
    }

    fn check(&self, what: &str, task: &Task, limit: u64, counts: impl Fn(&Task) -> bool) {
        // Counting is quadratic, and a benchmark's backlog is far below a limit this large.
        if (self.unfinished.len() as u64) > limit {
            let count = self.unfinished.values().filter(|other| counts(other)).count() as u64;
            self.chaos
                .require(count <= limit, || format!("{} makes {count} {what}, over the limit of {limit}", task.id));
        }
    }

    fn check_admission(&self, task: &Task) {
        let is_mine = |other: &Task| other.tenant == task.tenant;
        let waits = |other: &Task| {
            matches!(other.state(), State::Accepted | State::Queued) || matches!(other.stage, Stage::Sending { .. })
        };
        self.check("waiting tasks", task, self.plan_limit(&task.tenant, |plan| plan.max_waiting), |other| {
            is_mine(other) && waits(other)
        });
        let max_unfinished = self.versions[task.policy.as_str()].classes[&task.class].max_unfinished;
        self.check("unfinished tasks", task, max_unfinished, |other| is_mine(other) && other.class == task.class);

        let Some(tenant) = self.tenant(&task.tenant) else { return };
        if let Some(limits) =
            self.versions[task.policy.as_str()].plans[&tenant.plan].user.as_ref().filter(|_| task.metered)
        {
            let is_theirs = |other: &Task| is_mine(other) && other.metered && other.user == task.user;
            self.check("tasks of one user", task, limits.max_unfinished.unwrap_or(u64::MAX), is_theirs);
            let today = self.unfinished.values().chain(self.finished.values()).filter(|other| {
                is_theirs(other) && other.created_at.next_midnight() == task.created_at.next_midnight()
            });
            let spent: Money = today.map(|other| other.held() + other.charged()).sum();
            self.chaos.require(limits.max_spend_per_day.is_none_or(|most| spent <= most), || {
                format!("{} takes its user to {spent}", task.id)
            });
        }
        if !task.hold.from_credit.is_zero() {
            let tasks = self.unfinished.values().chain(self.finished.values());
            let paying = tasks.filter(|other| is_mine(other) && !(other.held() + other.charged()).is_zero());
            let used: Money = paying.map(|other| other.hold.from_credit).sum();
            self.chaos.require(used + tenant.credit_debited + tenant.lots.expired <= tenant.credit_granted, || {
                format!("{} takes {used} of credit", task.id)
            });
        }
        let spent = self.spent[&(task.tenant.clone(), task.hold.period.0)];
        if spent + task.hold.amount.times(4 * self.unfinished.len() as u32) > tenant.budget.limit
            && task.hold.from_credit < task.hold.amount
        {
            let open = self.unfinished.values().filter(|other| is_mine(other) && other.hold.period == task.hold.period);
            let used = spent + open.map(|other| period_part(other, other.hold.amount)).sum();
            self.chaos.require(used <= tenant.budget.limit, || {
                format!("{} takes {} to {used}, over its budget", task.id, tenant.id)
            });
        }
    }

    fn check_claim(&mut self, task: &Task) {
        self.claimed_at.insert(task.id.clone(), self.chaos.now());
        let slots = recent(&self.policies, &self.chaos)
            .filter_map(|policy| policy.pools.get(&task.pool))
            .map(|pool| pool.slots);
        let slots = u64::from(slots.max().unwrap_or(0));
        let runs_in_its_pool = |other: &Task| other.slot.is_some() && other.pool == task.pool;
        self.check("busy slots", task, slots, runs_in_its_pool);
        self.check_account(task);
        self.check_class(task);
        if task.attempt().and_then(|attempt| attempt.other_route()).is_some_and(|route| route.number > 0) {
            self.chaos.reach("another seller was chosen");
        }
        if self.chaos.has_torn_tenant(&task.tenant) {
            return;
        }
        let is_active = |other: &Task| other.slot.is_some() && other.tenant == task.tenant;
        let max_active = self.plan_limit(&task.tenant, |plan| plan.max_active.into());
        let ceiling = self.plan_limit(&task.tenant, |plan| plan.max_active_when_idle.unwrap_or(0).into());
        self.check("active tasks", task, max_active.max(ceiling), is_active);
        if ceiling > max_active && self.unfinished.values().filter(|other| is_active(other)).count() as u64 > max_active
        {
            self.chaos.reach("a slot was borrowed");
            let pools = recent(&self.policies, &self.chaos).filter_map(|policy| policy.pools.get(&task.pool));
            let unlent = pools.map(|pool| pool.unlent.unwrap_or((pool.slots / 10).max(1))).min().unwrap_or(0);
            // A pass that stalls can lose its lease, and land its claims after those of the next.
            let may_be_later = |other: &Task| {
                let is_recent = |at: &Instant| self.chaos.now().since(*at) < LANDS_LATE_BY;
                self.chaos.has_struck() && other.id != task.id && self.claimed_at.get(&other.id).is_some_and(is_recent)
            };
            let was_there = |other: &Task| runs_in_its_pool(other) && !may_be_later(other);
            self.check("busy slots, by borrowing", task, slots.saturating_sub(unlent.into()), was_there);
        }
    }
}
