//! Prepaid credits, debits and refunds.

use reelq_core::{Actor, Change, Draft, LedgerKind, LedgerRow, Money, Reason, Refusal, Task, TaskId, TenantId};

use crate::engine::{Engine, Patience, retry};
use crate::error::Error;
use crate::logging::word;
use crate::operator::Effect;

/// A credit or a debit as an operator asks for it.
pub struct CreditEntry<'a> {
    pub amount: Money,
    /// Each counts once.
    pub reference: &'a str,
    pub operator: &'a str,
}

impl Engine {
    pub async fn credit(&self, tenant: &TenantId, entry: &CreditEntry<'_>) -> Result<(LedgerRow, Effect), Error> {
        self.book(tenant, LedgerKind::Credit, entry).await
    }

    /// See [`Change::of_debit`].
    pub async fn debit(&self, tenant: &TenantId, entry: &CreditEntry<'_>) -> Result<(LedgerRow, Effect), Error> {
        self.book(tenant, LedgerKind::Debit, entry).await
    }

    async fn book(
        &self,
        tenant: &TenantId,
        kind: LedgerKind,
        entry: &CreditEntry<'_>,
    ) -> Result<(LedgerRow, Effect), Error> {
        let mut offered = Vec::new();
        retry!(self, Patience::REQUEST, self.book_once(tenant, kind, entry, &mut offered).await)
    }

    /// `offered` collects the rows that this request has tried to store, one of which a lost reply may hide.
    async fn book_once(
        &self,
        tenant: &TenantId,
        kind: LedgerKind,
        entry: &CreditEntry<'_>,
        offered: &mut Vec<LedgerRow>,
    ) -> Result<(LedgerRow, Effect), Error> {
        let CreditEntry { amount, reference, operator } = *entry;
        if let Some(row) = self.store.referenced_row(tenant, kind, reference).await? {
            let asked = row.hold.amount + row.shortfall;
            if asked != amount {
                return Err(Refusal::Conflict(format!(
                    "This reference already stands for a {} of {asked}.",
                    word(&kind)
                ))
                .into());
            }
            let effect = Effect::changed_if(offered.contains(&row));
            return Ok((row, effect));
        }
        let state = self.tenant_state(tenant).await?;
        let mut change = if kind == LedgerKind::Debit {
            Change::of_debit(state, amount, reference, operator, self.now())
        } else {
            Change::of_credit(state.tenant, amount, reference, operator, self.now())?
        };
        offered.extend(change.ledger.clone());
        self.commit(&mut change).await?;
        Ok((change.ledger.swap_remove(0), Effect::Changed))
    }

    /// Gives a charged task's price back.
    pub async fn refund_once(&self, id: &TaskId, operator: Actor) -> Result<(Task, Effect), Error> {
        let before = self.task(id).await?;
        let (task, ()) = self.update(before.clone(), operator.clone(), Patience::REQUEST, Draft::refund).await?;
        let since = self.store.journal(id, before.event_count, task.event_count as usize).await?.rows;
        let was_anothers = since.iter().any(|event| event.reason == Reason::Refunded && event.actor != operator);
        Ok((task, Effect::changed_if(!before.is_refunded() && !was_anothers)))
    }
}
