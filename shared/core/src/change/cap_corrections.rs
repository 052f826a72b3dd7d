//! What a change does to the costs that its attempts hold of their accounts' caps.

use super::Change;
use crate::ids::{PoolName, SecretName};
use crate::lifecycle::TaskWrite;
use crate::time::Instant;

/// Where a cost is counted.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CapDay {
    pub pool: PoolName,
    pub account: SecretName,
    pub ends_at: Instant,
}

impl Change {
    /// A refused attempt gives its share back, and a reported cost takes the place of the expected one. The share
    /// itself is counted by the claim, in [`Change::account_usage`].
    pub(super) fn correct_caps(&mut self, TaskWrite { before, after, .. }: &TaskWrite, currency: &str) {
        for (task, sign) in before.iter().map(|before| (before, -1)).chain([(after, 1)]) {
            for attempt in task.attempts.iter().filter(|attempt| attempt.may_bill()) {
                let (Some(share), Some(account)) = (attempt.cap_share, &attempt.account) else { continue };
                let cost = attempt.reported_cost(currency).unwrap_or(share.amount);
                let day =
                    CapDay { pool: attempt.pool.clone(), account: account.secret.clone(), ends_at: share.day_ends_at };
                *self.tally.cap_corrections.entry(day).or_default() += sign * i128::from(cost.millionths());
            }
        }
    }
}
