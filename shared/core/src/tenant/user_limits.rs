//! Limits for each user inside a tenant.

use crate::money::{Balance, Money};
use crate::policy::UserLimits;
use crate::refusal::Refusal;
use crate::time::Instant;

/// A user's counters.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    pub unfinished: u64,
    pub spent_today: Money,
    pub requests_this_minute: u64,
}

/// What one change adds to a user's counters.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct UsageDelta {
    pub unfinished: i64,
    /// In millionths, by the end of the day.
    pub spent: std::collections::BTreeMap<Instant, i128>,
    pub request_at: Option<Instant>,
    /// The commit fails if it would take a counter past one of these.
    pub limits: UserLimits,
}

impl Usage {
    /// The day's figures against `limit`, of which `held` is for tasks that have not ended.
    pub fn balance(self, limit: Money, held: Money) -> Balance {
        Balance { limit, held, spent: self.spent_today.less(held), available: limit.less(self.spent_today) }
    }
}

impl UserLimits {
    pub fn require_request(&self, usage: Usage) -> Result<(), Refusal> {
        let passed = self.max_requests_per_minute.filter(|most| usage.requests_this_minute >= *most);
        passed.map_or(Ok(()), |most| Err(Refusal::TooManyRequests(most)))
    }

    pub(crate) fn require_order(&self, usage: Usage, price: Money) -> Result<(), Refusal> {
        self.require_request(usage)?;
        if let Some(most) = self.max_unfinished.filter(|most| usage.unfinished >= *most) {
            return Err(Refusal::UserHasTooMany(most));
        }
        let passed = self.max_spend_per_day.filter(|most| usage.spent_today + price > *most);
        passed.map_or(Ok(()), |most| Err(Refusal::UserBudgetExceeded(most)))
    }
}
