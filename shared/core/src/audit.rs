//! Checks a tenant's counters and slots against its ledger and its tasks.
//!
//! Nothing is read as a snapshot. The counters only grow, though, so reading them before and after everything else
//! brackets what can rightly be found: exactly when the tenant is quiet, and loosely under load.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::{Account, LedgerKind, LedgerRow, Money, PoolName, Purse, Slot, State, Task, TaskId, TenantId};

/// What was read, in the order of these fields.
pub struct Audit {
    pub before: Account,
    pub tasks: Vec<Task>,
    pub ledger: Vec<LedgerRow>,
    pub slots: Vec<(PoolName, Slot)>,
    pub after: Account,
}

/// A task that changes while it is read can cause one of these. It is real only if a second audit finds the same
/// `check` and `subject`, which for a task includes its revision.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    pub tenant: TenantId,
    pub check: &'static str,
    pub subject: String,
    pub detail: String,
}

struct Findings<'a>(&'a TenantId, Vec<Finding>);

impl Findings<'_> {
    fn require(&mut self, holds: bool, check: &'static str, subject: impl ToString, detail: impl FnOnce() -> String) {
        if !holds {
            self.1.push(Finding { tenant: self.0.clone(), check, subject: subject.to_string(), detail: detail() });
        }
    }

    fn within<T: Ord + std::fmt::Display>(
        &mut self,
        check: &'static str,
        subject: impl ToString,
        found: T,
        [low, high]: [T; 2],
    ) {
        let counted = || if low == high { low.to_string() } else { format!("{low} to {high}") };
        self.require(low <= found && found <= high, check, subject, || {
            format!("The counter says {}; the records say {found}.", counted())
        });
    }
}

fn purse_name(purse: Purse) -> String {
    if purse == Purse::CREDIT { "credit".to_owned() } else { format!("period {}", purse.0) }
}

impl Audit {
    pub fn findings(&self) -> Vec<Finding> {
        let mut findings = Findings(&self.after.tenant.id, Vec::new());
        self.money(&mut findings);
        self.counts(&mut findings);
        self.each_task(&mut findings);
        findings.1
    }

    fn both<T>(&self, read: impl Fn(&Account) -> T) -> [T; 2] {
        [read(&self.before), read(&self.after)]
    }

    fn money(&self, findings: &mut Findings) {
        let mut booked = BTreeMap::<(Purse, LedgerKind), Money>::new();
        for row in &self.ledger {
            row.hold.parts().for_each(|(purse, amount)| *booked.entry((purse, row.kind)).or_default() += amount);
        }
        let sum = |purse, kind| booked.get(&(purse, kind)).copied().unwrap_or_default();
        let purses: BTreeSet<Purse> = booked.keys().map(|key| key.0).chain(self.after.books.keys().copied()).collect();
        for purse in purses {
            let ([before, after], name) = (self.both(|account| account.books_of(purse)), purse_name(purse));
            findings.within("charged", &name, sum(purse, LedgerKind::Charge), [before.charged, after.charged]);
            findings.within("released", &name, sum(purse, LedgerKind::Release), [before.released, after.released]);
            findings.within("refunded", &name, sum(purse, LedgerKind::Refund), [before.refunded, after.refunded]);
        }
        findings.within(
            "granted",
            "credit",
            sum(Purse::CREDIT, LedgerKind::Credit),
            self.both(|account| account.tenant.credit_granted),
        );

        let [period, period_after] = self.both(|account| account.tenant.period);
        let current =
            (period.purse == period_after.purse).then_some((period.purse, [period.taken, period_after.taken]));
        for (purse, taken) in
            current.into_iter().chain([(Purse::CREDIT, self.both(|account| account.tenant.credit_taken))])
        {
            findings.within("taken", purse_name(purse), sum(purse, LedgerKind::Hold), taken);
            let settled = self.both(|account| account.books_of(purse).charged + account.books_of(purse).released);
            let holds = self.tasks.iter().filter(|task| task.ending().is_none()).flat_map(|task| task.hold.parts());
            let held = holds.filter(|(from, _)| *from == purse).map(|(_, amount)| amount).sum();
            findings.within("held", purse_name(purse), held, [taken[0].less(settled[1]), taken[1].less(settled[0])]);
        }
    }

    fn counts(&self, findings: &mut Findings) {
        let count = |counts: &dyn Fn(&Task) -> bool| self.tasks.iter().filter(|task| counts(task)).count() as i128;
        let between = |came: [Option<u64>; 2], went: [Option<u64>; 2]| {
            let [came, went] = [came, went].map(|pair| pair.map(|count| i128::from(count.unwrap_or(0))));
            [came[0] - went[1], came[1] - went[0]]
        };
        for class in self.after.tenant.admitted.keys() {
            let admitted = self.both(|account| account.tenant.admitted.get(class).copied());
            let finished = self.both(|account| account.outflow.finished.get(class).copied());
            findings.within(
                "unfinished",
                class,
                count(&|task| task.class == *class && task.ending().is_none()),
                between(admitted, finished),
            );
        }
        for cohort in self.after.tenant.began_waiting.keys() {
            let began = self.both(|account| account.tenant.began_waiting.get(cohort).copied());
            let stopped = self.both(|account| account.outflow.stopped_waiting.get(cohort).copied());
            findings.within(
                "waiting",
                cohort,
                count(&|task| task.waiting && task.cohort() == *cohort),
                between(began, stopped),
            );
        }
        let [active, claims] = [self.both(|account| account.run.active), self.both(|account| account.run.claims)]
            .map(|pair| pair.map(i128::from));
        let claimed = claims[1] - claims[0];
        findings.within(
            "active",
            "tenant",
            count(&|task| task.slot.is_some()),
            [active[1] - claimed, active[0] + claimed],
        );

        // Places go up and down, so they are checked only if nothing moved.
        for (key, lane) in self.after.tenant.lanes.iter().filter(|_| self.before == self.after) {
            let queued = count(&|task| task.state() == State::Queued && task.lane() == *key);
            findings.within("places", key.as_str(), queued, [lane.places.into(); 2]);
        }
    }

    fn each_task(&self, findings: &mut Findings) {
        let mut rows = BTreeMap::<&TaskId, Vec<(LedgerKind, Money)>>::new();
        for (id, row) in self.ledger.iter().filter_map(|row| Some((row.task.as_ref()?, row))) {
            rows.entry(id).or_default().push((row.kind, row.hold.amount));
        }
        let mut slots: BTreeSet<_> = self.slots.iter().map(|(pool, slot)| (&slot.task, pool, slot.number)).collect();
        let subject = |task: &Task| format!("task {} at revision {}", task.id, task.rev);
        for task in &self.tasks {
            let rows = rows.remove(&task.id).unwrap_or_default();
            let sum = |kind| rows.iter().filter(|row| row.0 == kind).map(|row| row.1).sum::<Money>();
            let agrees = sum(LedgerKind::Hold) == task.hold.amount
                && task.held() + sum(LedgerKind::Charge) + sum(LedgerKind::Release) == task.hold.amount
                && task.charged() + sum(LedgerKind::Refund) == sum(LedgerKind::Charge);
            findings
                .require(agrees, "ledger", subject(task), || "Its ledger rows do not add up to its cost.".to_owned());
            let has_slot = task.slot.is_none_or(|number| slots.remove(&(&task.id, &task.pool, number)));
            findings.require(has_slot, "slot", subject(task), || {
                "It names a slot that is not recorded as its own.".to_owned()
            });
        }
        for (id, pool, number) in slots {
            let holder = self.tasks.iter().find(|task| task.id == *id).map_or_else(|| format!("task {id}"), subject);
            findings.require(false, "slot", holder, || {
                format!("Slot {number} of `{pool}` is taken in its name, but it does not hold it.")
            });
        }
    }
}
