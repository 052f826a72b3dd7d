//! A tenant and its counters.
//!
//! They are separate items, so that a flood of admissions cannot starve the tenant's claims and settlements:
//! admissions write [`Tenant`], claims write [`Run`], and answers and endings write [`Outflow`]. Each [`Lane`] is one too.

mod user_limits;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
pub use user_limits::{Usage, UsageTally, UserLimits};

use crate::change::{Change, Lane, LaneKey, LineEntry};
use crate::ids::{BatchName, ClassName, PlanName, PoolName, TenantId, UserId};
use crate::money::{Balance, Books, Budget, Hold, Money, Period, Purse};
use crate::refusal::Refusal;
use crate::schedule::Slot;
use crate::task::{Actor, State};
use crate::time::{Duration, Instant};

const STARVING: Duration = Duration::minutes(5);

/// The skipped fields are stored as counters, beside the document.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tenant {
    pub id: TenantId,
    /// Counts writes; zero means not stored yet.
    #[serde(skip)]
    pub rev: u64,
    pub plan: PlanName,
    pub budget: Budget,
    pub suspension: Option<Suspension>,
    /// Whether it has a webhook endpoint.
    pub has_webhook: bool,
    pub period: Period,
    pub credit_granted: Money,
    #[serde(skip)]
    pub credit_taken: Money,
    /// How many tasks were ever admitted, by class.
    #[serde(skip)]
    pub admitted: BTreeMap<ClassName, u64>,
    /// How many tasks ever began to wait, by [`crate::Task::cohort`]. Drained cohorts of old versions are dropped.
    #[serde(skip)]
    pub began_waiting: BTreeMap<String, u64>,
    /// Every lane that it has ever used.
    #[serde(skip)]
    pub lanes: BTreeMap<LaneKey, Lane>,
    /// Keeps task ids in the order of admission, whatever the clocks do.
    #[serde(skip)]
    pub last_id_micros: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Suspension {
    pub at: Instant,
    pub operator: String,
    pub note: String,
}

impl Suspension {
    /// Whom the journal names for the tasks that it cancels.
    pub fn actor(&self) -> Actor {
        Actor::Operator { name: self.operator.clone(), note: self.note.clone() }
    }
}

/// What a change does to the tenant's own item. The narrower it is, the more writes it can follow without a new read.
#[derive(Clone, Debug, PartialEq)]
pub enum TenantEdit {
    Whole,
    /// No counter moves, so a flood of admissions cannot keep it out.
    Settings,
    Intake(Intake),
}

/// What one admission adds, and how far others may have got since the read with this one still inside every limit.
#[derive(Clone, Debug, PartialEq)]
pub struct Intake {
    pub class: ClassName,
    pub cohort: String,
    pub hold: Hold,
    pub most_rev: u64,
    pub most_taken: Money,
    pub most_credit_taken: Money,
}

/// The tasks that hold a slot now.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Run {
    /// A pool for which the tenant's last free turn is kept, and until when. See [`Account::starves_at`].
    pub reserved: Option<(PoolName, Instant)>,
    pub active: u64,
    /// How many slots were ever taken. It tells an audit how far `active` can have moved while it looked.
    pub claims: u64,
}

/// The counterparts of the tenant's `began_waiting` and `admitted`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outflow {
    pub stopped_waiting: BTreeMap<String, u64>,
    pub finished: BTreeMap<ClassName, u64>,
}

/// What one change adds to a tenant's counters. It is applied without reading them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tally {
    /// How many slots are taken. The commit fails if that makes more than `max_active`.
    pub claims: u32,
    pub max_active: u32,
    pub slots_freed: u64,
    pub outflow: Outflow,
    pub dropped_cohorts: Vec<String>,
    pub books: BTreeMap<Purse, Books>,
    pub users: BTreeMap<UserId, UsageTally>,
    /// How many more, or fewer, of each batch's tasks are in each state.
    pub batches: BTreeMap<BatchName, BTreeMap<State, i64>>,
}

/// A tenant with its counters, as loaded.
#[derive(Clone, Debug, PartialEq)]
pub struct Account {
    pub tenant: Tenant,
    pub run: Run,
    pub outflow: Outflow,
    /// At least those of the credit and of the tenant's latest period.
    pub books: BTreeMap<Purse, Books>,
}

impl Tenant {
    pub fn new(id: TenantId, plan: PlanName, budget: Budget, now: Instant) -> Self {
        Self {
            id,
            rev: 0,
            plan,
            budget,
            suspension: None,
            has_webhook: false,
            period: Period::first(budget.period, now),
            credit_granted: Money::ZERO,
            credit_taken: Money::ZERO,
            admitted: BTreeMap::new(),
            began_waiting: BTreeMap::new(),
            lanes: BTreeMap::new(),
            last_id_micros: 0,
        }
    }

    /// Holds and spending stay: a new kind of period only moves the end of the current one.
    pub(crate) fn configure(&mut self, plan: PlanName, budget: Budget, now: Instant) {
        self.period = self.period_at(now);
        if budget.period != self.budget.period {
            self.period.ends_at = budget.period.end(now);
        }
        (self.plan, self.budget) = (plan, budget);
    }

    pub fn is_suspended(&self) -> bool {
        self.suspension.is_some()
    }

    pub fn require_not_suspended(&self) -> Result<(), Refusal> {
        if self.is_suspended() { Err(Refusal::Suspended) } else { Ok(()) }
    }

    pub fn period_at(&self, now: Instant) -> Period {
        self.period.at(self.budget.period, now)
    }

    /// The pools in which this tenant may have a task waiting.
    pub fn waits_in(&self) -> impl Iterator<Item = &PoolName> {
        self.lanes.values().filter(|lane| !lane.is_idle()).flat_map(|lane| &lane.pools)
    }
}

impl Account {
    pub fn new(tenant: Tenant) -> Self {
        Self { tenant, run: Run::default(), outflow: Outflow::default(), books: BTreeMap::new() }
    }

    /// Does to these values what a commit does to the stored ones.
    pub fn apply(&mut self, Change { tenant, lane, tally, .. }: &Change) {
        if let Some(tenant) = tenant {
            self.tenant = tenant.clone();
        }
        self.tenant.lanes.extend(lane.iter().map(|write| (write.key.clone(), write.after.clone())));
        let claims = u64::from(tally.claims);
        (self.run.active, self.run.claims) = (self.run.active + claims - tally.slots_freed, self.run.claims + claims);
        self.outflow.stopped_waiting.retain(|cohort, _| !tally.dropped_cohorts.contains(cohort));
        for (cohort, count) in &tally.outflow.stopped_waiting {
            *self.outflow.stopped_waiting.entry(cohort.clone()).or_default() += count;
        }
        for (class, count) in &tally.outflow.finished {
            *self.outflow.finished.entry(class.clone()).or_default() += count;
        }
        for (purse, added) in &tally.books {
            let books = self.books.entry(*purse).or_default();
            books.charged += added.charged;
            books.released += added.released;
            books.refunded += added.refunded;
        }
    }

    pub fn balance(&self, now: Instant) -> Balance {
        let period = self.tenant.period_at(now);
        self.books_of(period.purse).balance(self.tenant.budget.limit, period.taken)
    }

    pub fn credit(&self) -> Balance {
        self.books_of(Purse::CREDIT).balance(self.tenant.credit_granted, self.tenant.credit_taken)
    }

    /// The period and the credit together: all that an order may draw on.
    pub fn whole_balance(&self, now: Instant) -> Balance {
        let period = self.balance(now);
        let credit = self.credit();
        Balance {
            limit: period.limit + credit.limit,
            held: period.held + credit.held,
            spent: period.spent + credit.spent,
            available: period.available + credit.available,
        }
    }

    pub fn books_of(&self, purse: Purse) -> Books {
        self.books.get(&purse).copied().unwrap_or_default()
    }

    /// How many tasks wait in each cohort.
    pub fn cohorts(&self) -> impl Iterator<Item = (&String, u64)> {
        let stopped = |cohort| self.outflow.stopped_waiting.get(cohort).copied().unwrap_or(0);
        self.tenant.began_waiting.iter().map(move |(cohort, began)| (cohort, began.saturating_sub(stopped(cohort))))
    }

    pub fn waiting(&self) -> u64 {
        self.cohorts().map(|(_, waiting)| waiting).sum()
    }

    pub fn unfinished(&self, class: &ClassName) -> u64 {
        let count = |counts: &BTreeMap<ClassName, u64>| counts.get(class).copied().unwrap_or(0);
        count(&self.tenant.admitted).saturating_sub(count(&self.outflow.finished))
    }

    /// How many more of its tasks may take a slot in `pool` now.
    pub fn room_to_run(&self, max_active: u32, pool: &PoolName, now: Instant) -> u64 {
        let kept = self.reserved(now).is_some_and(|other| other != pool);
        if self.tenant.is_suspended() {
            0
        } else {
            u64::from(max_active).saturating_sub(self.run.active + u64::from(kept))
        }
    }

    /// Whether this entry, passed over for its tenant's limit, should have the tenant's next turn kept for its pool.
    /// Otherwise an idle pool could take every turn that the tenant frees while this one happens to be full.
    pub fn starves_at(&self, entry: &LineEntry, busy: &[Slot], now: Instant) -> bool {
        now.since(entry.since) >= STARVING
            && self.reserved(now).is_none()
            && !self.tenant.is_suspended()
            && self.tenant.waits_in().any(|pool| *pool != entry.pool)
            && busy.iter().all(|slot| slot.tenant != self.tenant.id)
    }

    /// A reservation ends with the tenant's last task in that pool.
    fn reserved(&self, now: Instant) -> Option<&PoolName> {
        let (pool, until) = self.run.reserved.as_ref()?;
        (now < *until && self.tenant.waits_in().any(|waits_in| waits_in == pool)).then_some(pool)
    }

    pub(crate) fn require_room_to_wait(&self, max_waiting: u64) -> Result<(), Refusal> {
        if self.waiting() < max_waiting { Ok(()) } else { Err(Refusal::TooManyWaiting(max_waiting)) }
    }

    /// Draws `price` from the period first, and the rest from credit.
    pub(crate) fn hold(&mut self, price: Money, now: Instant) -> Result<Hold, Refusal> {
        let from_credit = price.less(self.balance(now).available);
        if from_credit > self.credit().available {
            return Err(Refusal::BudgetExceeded(price));
        }
        let tenant = &mut self.tenant;
        tenant.period = tenant.period_at(now);
        tenant.period.taken += price.less(from_credit);
        tenant.credit_taken += from_credit;
        Ok(Hold { amount: price, period: tenant.period.purse, from_credit })
    }
}
