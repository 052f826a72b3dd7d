//! One atomic write, derived from what its tasks were and what they become.
//!
//! Transitions never touch a counter. Counters, slots, line entries and ledger rows all follow from the difference
//! between a task before and after, here, so they cannot disagree with the tasks.

mod lane_fill;
mod wakeup;
mod webhook;

pub use lane_fill::{Backlog, BacklogNeed, Lane, LaneKey, LaneWrite, LineEntry, Seating, Shift};
pub use wakeup::{Queue, Ring, Target};
pub use webhook::{Delivery, Notice, NoticeData, NoticeKind, Try};

use crate::ids::{PlanName, TenantId};
use crate::lifecycle::Draft;
use crate::money::{Budget, Hold, LedgerKind, LedgerRow, Money, Purse};
use crate::order::{Content, Receipt};
use crate::refusal::Refusal;
use crate::task::{Event, Stage, Task, Timer};
use crate::tenant::{Tally, Tenant, TenantEdit};
use crate::time::Instant;

#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub tenant_id: TenantId,
    /// Set if the tenant's own item changes; its `rev` is already the new one.
    pub tenant: Option<Tenant>,
    pub tenant_edit: TenantEdit,
    pub lane: Option<LaneWrite>,
    pub tasks: Vec<TaskWrite>,
    pub tally: Tally,
    pub ledger: Vec<LedgerRow>,
    /// For an admission: the new task's content, and the record of its idempotency key.
    pub admission: Option<(Content, Receipt)>,
    pub notices: Vec<Notice>,
    pub rings: Vec<Ring>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TaskWrite {
    pub before: Option<Task>,
    /// Its `rev` is already the new one.
    pub after: Task,
    pub timer: Option<(Timer, Instant)>,
    /// When the sweep is to ring for it, in case its own ring is lost.
    pub backstop: Option<(Timer, Instant)>,
    pub events: Vec<Event>,
    /// Provider jobs that now belong to this task, by name. The commit fails if one belongs to another.
    pub new_jobs: Vec<String>,
}

impl Change {
    fn empty(tenant_id: TenantId) -> Self {
        Self {
            tenant_id,
            tenant: None,
            tenant_edit: TenantEdit::Whole,
            lane: None,
            tasks: Vec::new(),
            tally: Tally::default(),
            ledger: Vec::new(),
            admission: None,
            notices: Vec::new(),
            rings: Vec::new(),
        }
    }

    /// Gives a tenant, which may be new, its plan and its budget.
    pub fn of_terms(mut tenant: Tenant, plan: PlanName, budget: Budget, now: Instant) -> Self {
        let purse = tenant.period.purse;
        tenant.configure(plan, budget, now);
        let counters_start = tenant.rev == 0 || tenant.period.purse != purse;
        let tenant_edit = if counters_start { TenantEdit::Whole } else { TenantEdit::Settings };
        Self { tenant_edit, ..Self::of_tenant(tenant) }
    }

    /// Writes a stored tenant's settings. A raised limit may let its tasks start, so their pools are rung.
    pub fn of_tenant(mut tenant: Tenant) -> Self {
        tenant.rev += 1;
        let mut change = Self { tenant_edit: TenantEdit::Settings, ..Self::empty(tenant.id.clone()) };
        change.rings.extend(tenant.waits_in().cloned().map(Ring::pool));
        change.tenant = Some(tenant);
        change
    }

    /// Grants prepaid credit. The commit fails if the tenant has had a credit with this reference.
    pub fn of_credit(
        mut tenant: Tenant,
        amount: Money,
        reference: &str,
        operator: &str,
        at: Instant,
    ) -> Result<Self, Refusal> {
        tenant.credit_granted += amount;
        if tenant.credit_granted > Money::LARGEST {
            return Err(Refusal::Invalid(format!("A tenant's credits may add up to at most {}.", Money::LARGEST)));
        }
        let row = LedgerRow {
            tenant: tenant.id.clone(),
            at,
            kind: LedgerKind::Credit,
            hold: Hold { amount, period: Purse::CREDIT, from_credit: amount },
            task: None,
            model: None,
            reference: Some(reference.to_owned()),
            operator: Some(operator.to_owned()),
        };
        Ok(Self { ledger: vec![row], ..Self::of_tenant(tenant) })
    }

    /// Writes one task whose draft does not [need its tenant](Draft::needs_tenant).
    pub fn of_task(draft: Draft) -> Self {
        assert!(!draft.needs_tenant(), "this draft changes its tenant's lanes or slots");
        let mut change = Self::empty(draft.task().tenant.clone());
        change.add(draft);
        change
    }

    /// Writes tasks of one lane, and seats its backlog. With no drafts it only fills the lane's free places.
    pub fn of_lane(lane: &LaneKey, mut drafts: Vec<Draft>, mut seating: Seating) -> Self {
        let (lane, mut tenant) = (seating.seat(lane, &mut drafts), seating.tenant);
        let (mut change, mut counts_a_wait) = (Self { lane, ..Self::empty(tenant.id.clone()) }, false);
        for draft in drafts {
            if draft.task().waiting && !draft.was(|task| task.waiting) {
                *tenant.began_waiting.entry(draft.task().cohort()).or_default() += 1;
                counts_a_wait = true;
            }
            change.add(draft);
        }
        if change.tally.slots_freed > 0 {
            // The tenant may have been at its limit in any pool where it waits.
            change.rings.extend(tenant.waits_in().cloned().map(Ring::pool));
        }
        if counts_a_wait {
            tenant.rev += 1;
            change.tenant = Some(tenant);
        }
        change.rings.sort();
        change.rings.dedup();
        change
    }

    /// Records a second look at a backlog that was found empty. It must be read after the tenant.
    pub fn of_recheck(tenant: &Tenant, lane: &LaneKey, has_tasks: bool, now: Instant) -> Self {
        let after = tenant.lanes.get(lane).and_then(|counts| counts.rechecked(has_tasks, now));
        let lane = after.map(|after| LaneWrite { key: lane.clone(), after, shift: None });
        Self { lane, ..Self::empty(tenant.id.clone()) }
    }

    pub fn is_empty(&self) -> bool {
        self.tenant.is_none() && self.lane.is_none() && self.tasks.is_empty()
    }

    fn add(&mut self, draft: Draft) {
        if !draft.is_changed() {
            return;
        }
        let now = draft.now();
        if let Some(max_active) = draft.claimed_under() {
            (self.tally.claims, self.tally.max_active) = (self.tally.claims + 1, max_active);
        }
        let write = draft.into_write();
        self.count(&write);
        self.book(&write, now);
        self.count_in_groups(&write);
        self.ring(&write);
        if let Some(notice) = write.before.as_ref().and_then(|before| Notice::of(before, &write.after, now)) {
            self.rings.extend(notice.ring());
            self.notices.push(notice);
        }
        self.tasks.push(write);
    }

    fn count(&mut self, TaskWrite { before, after, .. }: &TaskWrite) {
        let Some(before) = before else { return };
        if before.slot.is_some() && after.slot.is_none() {
            self.tally.slots_freed += 1;
        }
        if before.waiting && !after.waiting {
            *self.tally.outflow.stopped_waiting.entry(after.cohort()).or_default() += 1;
        }
        if before.ending().is_none() && after.ending().is_some() {
            *self.tally.outflow.finished.entry(after.class.clone()).or_default() += 1;
        }
    }

    fn count_in_groups(&mut self, TaskWrite { before, after, .. }: &TaskWrite) {
        for (task, sign) in before.iter().map(|before| (before, -1)).chain([(after, 1)]) {
            if let Some(batch) = &task.batch {
                *self.tally.batches.entry(batch.clone()).or_default().entry(task.state()).or_default() += sign;
            }
            if let Some(user) = task.user.as_ref().filter(|_| task.metered) {
                let usage = self.tally.users.entry(user.clone()).or_default();
                usage.unfinished += sign * i64::from(task.ending().is_none());
                let cost = i128::from((task.held() + task.charged()).millionths());
                *usage.spent.entry(task.created_at.next_midnight()).or_default() += i128::from(sign) * cost;
                usage.request_at = before.is_none().then_some(task.created_at);
            }
        }
    }

    fn book(&mut self, TaskWrite { before, after, events, .. }: &TaskWrite, now: Instant) {
        let kind = match (before, after.ending()) {
            (None, _) => LedgerKind::Hold,
            (Some(before), Some(ending)) if before.ending().is_none() => LedgerKind::of_ending(ending),
            (Some(before), _) if before.charged() != after.charged() => LedgerKind::Refund,
            (Some(_), _) => return,
        };
        for (purse, amount) in after.hold.parts() {
            let books = &mut self.tally.books;
            match kind {
                LedgerKind::Charge => books.entry(purse).or_default().charged += amount,
                LedgerKind::Release => books.entry(purse).or_default().released += amount,
                LedgerKind::Refund => books.entry(purse).or_default().refunded += amount,
                LedgerKind::Hold | LedgerKind::Credit => {}
            }
        }
        let operator = events.last().and_then(|event| event.actor.operator_name()).map(str::to_owned);
        self.ledger.push(LedgerRow {
            tenant: after.tenant.clone(),
            at: now,
            kind,
            hold: after.hold,
            task: Some(after.id.clone()),
            model: Some(after.rendering_model().clone()),
            reference: None,
            operator,
        });
    }

    fn ring(&mut self, TaskWrite { before, after, timer, .. }: &TaskWrite) {
        if let Some(before) = before.as_ref().filter(|before| before.slot.is_some() && after.slot.is_none()) {
            self.rings.push(Ring::pool(before.pool.clone()));
        }
        // Deadlines and leases seldom fire, so they are left to the sweep.
        let queue = match after.stage {
            Stage::InLine { not_before, .. } => {
                return self.rings.push(Ring { target: Target::Pool(after.pool.clone()), at: not_before });
            }
            Stage::Rendering { .. } | Stage::Lost { .. } => Queue::Dispatch,
            Stage::Copying { .. } => Queue::Archive,
            Stage::Done { retention, .. } if after.erased && retention.content_until.is_some() => Queue::Archive,
            Stage::Backlog | Stage::Sending { .. } | Stage::Done { .. } => return,
        };
        if let Some((_, at)) = *timer {
            let target = Target::Task { id: after.id.clone(), rev: Some(after.rev), queue };
            self.rings.push(Ring { target, at: Some(at) });
        }
    }
}
