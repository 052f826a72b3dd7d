//! Prepaid credit: granting it, and taking it back.

use crate::change::{Change, TenantEdit};
use crate::money::{Fund, Hold, LedgerKind, LedgerRow, Money};
use crate::refusal::Refusal;
use crate::tenant::{Tenant, TenantState};
use crate::time::Instant;

impl Change {
    /// Grants prepaid credit. The commit fails if the tenant has had a credit with this reference.
    pub fn of_credit(
        mut tenant: Tenant,
        amount: Money,
        reference: &str,
        operator: &str,
        at: Instant,
    ) -> Result<Self, Refusal> {
        tenant.require_not_closed()?;
        tenant.credit_granted += amount;
        if tenant.credit_granted > Money::LARGEST {
            return Err(Refusal::Invalid(format!("A tenant's credits may add up to at most {}.", Money::LARGEST)));
        }
        let row = credit_row(&tenant, amount, reference, operator, at);
        Ok(Self { ledger: vec![row], ..Self::of_tenant(tenant) })
    }

    /// Takes back as much of `asked` as is neither spent nor held. The reference is used up even if that is nothing, so
    /// that a replay cannot take from a later credit.
    pub fn of_debit(state: TenantState, asked: Money, reference: &str, operator: &str, at: Instant) -> Self {
        let amount = asked.min(state.credit().available);
        let mut tenant = state.tenant;
        tenant.credit_debited += amount;
        let row = LedgerRow {
            kind: LedgerKind::Debit,
            shortfall: asked.less(amount),
            ..credit_row(&tenant, amount, reference, operator, at)
        };
        // The whole item is written, so that an order which has held the same credit since the read makes this fail.
        Self { ledger: vec![row], tenant_edit: TenantEdit::Whole, ..Self::of_tenant(tenant) }
    }
}

fn credit_row(tenant: &Tenant, amount: Money, reference: &str, operator: &str, at: Instant) -> LedgerRow {
    LedgerRow {
        tenant: tenant.id.clone(),
        at,
        kind: LedgerKind::Credit,
        hold: Hold { amount, period: Fund::CREDIT, from_credit: amount },
        task: None,
        model: None,
        reference: Some(reference.to_owned()),
        operator: Some(operator.to_owned()),
        shortfall: Money::ZERO,
    }
}
