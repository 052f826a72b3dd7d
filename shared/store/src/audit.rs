//! What only the audit reads.

use reelq_core::{BatchName, Duration, Instant, LedgerKind, LedgerRow, Reason, Slot, State, Task, TenantId, UserId};

use crate::error::StoreError;
use crate::keys;
use crate::store::{Access, Store};
use crate::table::{Item, Page, Range};

/// A journal's time can be later than the ledger's, by as much as two functions' clocks differ.
const CLOCKS_DIFFER_BY: Duration = Duration::minutes(1);

impl<A: Access> Store<A> {
    /// A tenant's tasks, oldest first, each of which may be unreadable.
    pub async fn tasks_to_audit(
        &self,
        tenant: &TenantId,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Page<Result<Task, StoreError>>, StoreError> {
        self.list(Range::of(keys::tasks(&tenant.tag())).after(after), limit).await?.try_map(|item| Ok(item.read()))
    }

    /// Those of the ledger rows that a task should have which are there.
    pub async fn ledger_of(&self, task: &Task, ended_at: Option<Instant>) -> Result<Vec<LedgerRow>, StoreError> {
        let settlement = task.ending().map(LedgerKind::of_ending).zip(ended_at);
        let mut rows = Vec::new();
        for (kind, at) in [(LedgerKind::Hold, task.created_at)].into_iter().chain(settlement) {
            rows.extend(self.document(keys::ledger_entry(&task.tenant, at, task.id.as_str(), kind)).await?);
        }
        if task.is_refunded() {
            let journal = self.journal(&task.id, 0, task.event_count as usize).await?.rows;
            for event in journal.iter().filter(|event| event.reason == Reason::Refunded) {
                let range = Range::of(keys::ledger(&task.tenant))
                    .between(keys::time(event.at - CLOCKS_DIFFER_BY), keys::time(event.at) + "$");
                let nearby: Vec<LedgerRow> = self.documents(range).await?;
                let is_its_refund =
                    |row: &LedgerRow| row.kind == LedgerKind::Refund && row.task.as_ref() == Some(&task.id);
                rows.extend(nearby.into_iter().filter(is_its_refund));
            }
        }
        Ok(rows)
    }

    /// The item of the slot that a task says it holds.
    pub async fn slot_of(&self, task: &Task) -> Result<Option<Slot>, StoreError> {
        let Some(number) = task.slot else { return Ok(None) };
        self.document(keys::slot(&task.pool, number)).await
    }

    /// The counters of a tenant, or with `user` of that user, which are negative or no number: each one's place and value.
    pub async fn damaged_counters(
        &self,
        tenant: &TenantId,
        user: Option<&UserId>,
    ) -> Result<Vec<(String, String)>, StoreError> {
        let partition = user.map_or_else(|| keys::tenant(tenant), |user| keys::usage(tenant, user));
        let items = self.query(Range::of(partition), usize::MAX).await?.rows;
        let mut damaged: Vec<_> = items.iter().flat_map(Item::damaged_counters).collect();
        damaged.sort();
        Ok(damaged)
    }

    /// The same for a batch's counts.
    pub async fn damaged_batch_counts(
        &self,
        tenant: &TenantId,
        batch: &BatchName,
    ) -> Result<Vec<(String, String)>, StoreError> {
        let counts = self.signed_batch_counts(tenant, batch).await?.unwrap_or_default();
        let place = |state: State| format!("batch {batch} / {}", state.name());
        let negative = counts.into_iter().filter(|(_, count)| *count < 0);
        Ok(negative.map(|(state, count)| (place(state), count.to_string())).collect())
    }
}
