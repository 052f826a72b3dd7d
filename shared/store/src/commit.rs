//! Turns a [`Change`] into one transaction.

use reelq_core::{AttemptOutcome, Change, Stage, Tally, Task, TaskWrite, TenantId};

use crate::error::StoreError;
use crate::groups::{batch_write, usage_writes};
use crate::item::{Item, number, text};
use crate::keys::{self, Key, key};
use crate::notices::notice_write;
use crate::table::Store;
use crate::tasks::Due;
use crate::tenants::{lane_write, tenant_writes};
use crate::write::Write;

impl Store {
    pub async fn commit(&self, change: &Change) -> Result<(), StoreError> {
        self.write(writes(change)).await
    }
}

fn writes(change: &Change) -> Vec<Write> {
    let mut writes = Vec::new();
    for task in &change.tasks {
        task_writes(task, &mut writes);
    }
    if let (Some((content, receipt)), Some(TaskWrite { after: task, .. })) = (&change.admission, change.tasks.first()) {
        writes.push(Write::create(Item::document(keys::receipt(&task.key_digest), receipt)));
        writes.push(Write::put(Item::document(keys::content(&task.id), content)));
    }
    writes.extend(change.tenant.iter().flat_map(|tenant| tenant_writes(tenant, &change.tenant_edit)));
    writes.extend(change.lane.iter().filter_map(|lane| lane_write(&change.tenant_id, lane)));
    let tenant = &change.tenant_id;
    writes.extend(change.tally.users.iter().flat_map(|(user, tally)| usage_writes(tenant, user, tally)));
    writes.extend(
        change
            .tally
            .batches
            .iter()
            .filter_map(|(batch, moves)| batch_write(tenant, batch, moves, change.admission.is_some())),
    );
    writes.extend(change.notices.iter().map(notice_write));
    tally_writes(&change.tenant_id, &change.tally, &mut writes);
    for (row, reference) in change.ledger.iter().filter_map(|row| Some((row, row.reference.as_ref()?))) {
        writes.push(Write::create(Item::document(keys::credit(&row.tenant, reference), row)));
    }
    writes.extend(change.ledger.iter().map(|row| Write::put(Item::document(keys::ledger_row(row), row))));
    writes
}

fn task_writes(TaskWrite { before, after, backstop, events, new_jobs, .. }: &TaskWrite, writes: &mut Vec<Write>) {
    let mut item = Item::document(keys::task(&after.id), after);
    if let Some((timer, at)) = *backstop {
        item = item.due(Due::Task(timer).partition_of(&after.id), at);
    }
    writes.push(Write::revise(item, after.rev));
    if let Some(last) = events.last() {
        writes.push(Write::put(Item::document(keys::journal(&after.id, last.seq), events)));
    }

    // These need no conditions of their own: only a write to their task touches them.
    let (old, new) = (before.as_ref().map(listings).unwrap_or_default(), listings(after));
    let gone = old.iter().map(Item::key).filter(|key| new.iter().all(|item| item.key() != *key));
    writes.extend(gone.map(Write::delete));
    writes.extend(new.iter().filter(|item| old.iter().all(|old| old.0 != item.0)).cloned().map(Write::put));

    match (before.as_ref().and_then(slot_key), slot_key(after).zip(after.held_slot())) {
        (Some(key), None) => writes.push(Write::delete(key)),
        (None, Some((key, slot))) => {
            writes.push(Write::create(Item::document(key, &slot)).failing_as(StoreError::SlotTaken));
        }
        (Some(_), Some(_)) | (None, None) => {}
    }
    for job in new_jobs {
        let claim = Write::put(Item::pointer(keys::job(job)).with("task_id", text(&after.id)));
        let claim = claim.only_if("attribute_not_exists(pk) OR task_id = :task").value(":task", text(&after.id));
        writes.push(claim.failing_as(StoreError::JobTaken));
    }
}

fn slot_key(task: &Task) -> Option<Key> {
    Some(keys::slot(&task.pool, task.slot?))
}

/// The lists that a task appears on.
pub(crate) fn listings(task: &Task) -> Vec<Item> {
    let pointer = |partition: String| Item::pointer(key(partition, &task.id));
    let unknown = task.attempts.iter().rfind(|attempt| matches!(attempt.outcome, AttemptOutcome::Unknown(_)));
    [
        unknown.map(|attempt| Item::document(keys::unanswered(attempt.at, &task.id), &task.id)),
        task.line_entry().map(|entry| Item::document(keys::line_entry(&entry), &entry)),
        (task.stage == Stage::Backlog).then(|| pointer(keys::backlog(&task.tenant, &task.lane()))),
        task.batch.as_ref().map(|batch| pointer(keys::batch_tasks(&task.tenant, batch))),
        task.review.map(|_| pointer(keys::REVIEW.to_owned())),
        task.user.as_ref().map(|user| pointer(keys::user_tasks(&task.tenant, user))),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn tally_writes(tenant: &TenantId, tally: &Tally, writes: &mut Vec<Write>) {
    let claims = i128::from(tally.claims);
    let run = vec![("running".to_owned(), claims - i128::from(tally.slots_freed)), ("claims".to_owned(), claims)];
    writes.extend(Write::add(key(keys::account(tenant), keys::RUN), run, Vec::new()).map(|write| {
        match tally.claims {
            0 => write,
            _ => write
                .only_if("attribute_not_exists(running) OR running <= :most")
                .value(":most", number(i128::from(tally.max_active) - claims)),
        }
    }));

    let cohort = |name: &String| format!("{}{name}", keys::STOPPED_WAITING);
    let stopped = tally.outflow.stopped_waiting.iter().map(|(name, count)| (cohort(name), i128::from(*count)));
    let finished =
        tally.outflow.finished.iter().map(|(class, count)| (format!("{}{class}", keys::FINISHED), i128::from(*count)));
    let dropped = tally.dropped_cohorts.iter().map(cohort).collect();
    writes.extend(Write::add(key(keys::account(tenant), keys::OUTFLOW), stopped.chain(finished).collect(), dropped));

    for (purse, books) in &tally.books {
        let amounts = [("charged", books.charged), ("released", books.released), ("refunded", books.refunded)];
        let amounts = amounts.map(|(name, amount)| (name.to_owned(), i128::from(amount.millionths())));
        writes.extend(Write::add(keys::books(tenant, *purse), amounts.into(), Vec::new()));
    }
}
