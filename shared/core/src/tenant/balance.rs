//! What a tenant can spend, and holding a price against it.

use super::TenantState;
use crate::money::{Balance, Fund, Hold, Money, Settlements};
use crate::refusal::Refusal;
use crate::time::Instant;

impl TenantState {
    pub fn balance(&self, now: Instant) -> Balance {
        let period = self.tenant.period_at(now);
        self.settlements_of(period.purse).balance(self.tenant.budget.limit, period.taken)
    }

    pub fn credit(&self) -> Balance {
        let granted = self.tenant.credit_granted.less(self.tenant.credit_debited);
        self.settlements_of(Fund::CREDIT).balance(granted, self.tenant.credit_taken)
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

    pub fn settlements_of(&self, purse: Fund) -> Settlements {
        self.books.get(&purse).copied().unwrap_or_default()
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
