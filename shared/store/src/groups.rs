//! The counters of the groups inside a tenant: users and batches.

use std::collections::BTreeMap;

use reelq_core::{BatchName, Duration, Instant, Money, State, TenantId, Usage, UsageTally, UserId, UserLimits};

use crate::error::StoreError;
use crate::item::{Item, number};
use crate::keys::{self, Key, key};
use crate::table::{Range, Store};
use crate::write::Write;

const COUNT: &str = "n";

fn usage_keys(tenant: &TenantId, user: &UserId, at: Instant) -> [Key; 3] {
    let partition = keys::usage(tenant, user);
    [
        "UNFINISHED".to_owned(),
        format!("DAY#{}", keys::time(at.next_midnight())),
        format!("MINUTE#{}", at.seconds() / 60),
    ]
    .map(|name| key(&partition, name))
}

pub(crate) fn usage_writes(tenant: &TenantId, user: &UserId, tally: &UsageTally) -> Vec<Write> {
    let add = |key, amount: i128, limit: Option<u64>| {
        let write = Write::add(key, vec![(COUNT.to_owned(), amount)], Vec::new())?;
        let Some(limit) = limit else { return Some(write) };
        Some(write.only_if("attribute_not_exists(n) OR n <= :most").value(":most", number(i128::from(limit) - amount)))
    };
    let for_a_while =
        |write: Write, at: Instant| write.also_setting("expires", number((at + Duration::days(1)).seconds()));
    let [unfinished, ..] = usage_keys(tenant, user, Instant::default());
    let mut writes = Vec::from_iter(add(unfinished, tally.unfinished.into(), tally.limits.max_unfinished));
    for (midnight, amount) in &tally.spent {
        let [_, day, _] = usage_keys(tenant, user, *midnight - Duration::seconds(1));
        let limit = tally.limits.max_spend_per_day.map(Money::millionths);
        writes.extend(add(day, *amount, limit).map(|write| for_a_while(write, *midnight)));
    }
    if let Some(at) = tally.request_at {
        let [.., minute] = usage_keys(tenant, user, at);
        writes.extend(add(minute, 1, tally.limits.max_requests_per_minute).map(|write| for_a_while(write, at)));
    }
    writes
}

/// Admissions count in an item of their own, so that a batch being ordered does not hold up its own claims.
pub(crate) fn batch_write(
    tenant: &TenantId,
    batch: &BatchName,
    moves: &BTreeMap<State, i64>,
    is_admission: bool,
) -> Option<Write> {
    let amounts =
        moves.iter().map(|(state, count)| (format!("{COUNT}:{}", state.name()), i128::from(*count))).collect();
    Write::add(
        key(keys::batch_counts(tenant, batch), if is_admission { "ADMITTED" } else { "MOVED" }),
        amounts,
        Vec::new(),
    )
}

impl Store {
    pub async fn usage(&self, tenant: &TenantId, user: &UserId, now: Instant) -> Result<Usage, StoreError> {
        let [a, b, c] = usage_keys(tenant, user, now).map(|key| self.get(key));
        let (unfinished, day, minute) = futures::try_join!(a, b, c)?;
        let count = |item: Option<Item>| item.map_or(0, |item| item.count(COUNT));
        Ok(Usage {
            unfinished: count(unfinished),
            spent_today: Money::from_millionths(count(day)),
            requests_this_minute: count(minute),
        })
    }

    /// Counts a request that makes no task, on condition that the user stays within `limits`.
    pub async fn count_request(
        &self,
        tenant: &TenantId,
        user: &UserId,
        now: Instant,
        limits: UserLimits,
    ) -> Result<(), StoreError> {
        let tally = UsageTally { request_at: Some(now), limits, ..UsageTally::default() };
        self.write(usage_writes(tenant, user, &tally)).await
    }

    /// How many of a batch's tasks are in each state, in one read. `None` if there is no such batch.
    pub async fn batch(
        &self,
        tenant: &TenantId,
        batch: &BatchName,
    ) -> Result<Option<BTreeMap<State, u64>>, StoreError> {
        // While a change shows on one of a batch's two items only, a count can be below zero.
        let unsigned = |(state, count): (State, i64)| (state, u64::try_from(count).unwrap_or(0));
        Ok(self.signed_batch_counts(tenant, batch).await?.map(|counts| counts.into_iter().map(unsigned).collect()))
    }

    pub(crate) async fn signed_batch_counts(
        &self,
        tenant: &TenantId,
        batch: &BatchName,
    ) -> Result<Option<BTreeMap<State, i64>>, StoreError> {
        let items = self.query(Range::of(keys::batch_counts(tenant, batch)), 3).await?.rows;
        let count = |state: State| items.iter().map(|item| item.signed(&format!("{COUNT}:{}", state.name()))).sum();
        Ok((!items.is_empty()).then(|| State::ALL.map(|state| (state, count(state))).into()))
    }
}
