//! What a pool's accounts have used, read together with the pool's health.

use reelq_core::{AccountUsage, CapDay, Duration, Instant, Money, PoolName, PoolState, SecretName, TaskId};

use crate::error::{StoreError, skip_unreadable};
use crate::keys;
use crate::pools::read_health;
use crate::store::{Access, Store};
use crate::table::{Item, Range, Write};
use crate::writes::expire_after;

/// Polls that end together would otherwise collide on one account's corrections.
const CORRECTION_SHARDS: u8 = 4;
const MILLIONTHS: &str = "millionths";

pub(crate) fn usage_write(pool: &PoolName, account: &SecretName, usage: &AccountUsage) -> Write {
    let usage = AccountUsage { rev: usage.rev + 1, ..usage.clone() };
    Write::revise(Item::document(keys::account_usage(pool, account), &usage), usage.rev)
}

pub(crate) fn correction_write(day: &CapDay, millionths: i128, task: &TaskId) -> Option<Write> {
    let shard = task.as_str().bytes().next_back().unwrap_or(0) % CORRECTION_SHARDS;
    Write::add(
        keys::cap_correction(day, shard),
        [(MILLIONTHS, millionths)],
        [expire_after(day.ends_at + Duration::days(1))],
    )
}

impl<A: Access> Store<A> {
    pub async fn pool_state(&self, pool: &PoolName, now: Instant) -> Result<PoolState, StoreError> {
        let (state, busy) = futures::try_join!(self.health_and_usage(pool, now), self.slots(pool))?;
        Ok(PoolState { busy, ..state })
    }

    /// The same without its busy slots, in one read.
    pub async fn health_and_usage(&self, pool: &PoolName, now: Instant) -> Result<PoolState, StoreError> {
        let today = format!("{}{}", keys::CORRECTIONS, keys::time(now));
        let items = self.query(Range::of(keys::pool(pool)).between(today, "~".to_owned()), usize::MAX).await?.rows;
        let mut state = PoolState::default();
        for item in &items {
            if item.key.sk == keys::HEALTH {
                state.health = read_health(item)?;
            }
            let Some(account) = item.key.sk.strip_prefix(keys::USAGE).and_then(|name| name.parse().ok()) else {
                continue;
            };
            item.require_known_format()?;
            // What a damaged item had counted is unknown, so its account stays at its cap until the item is deleted.
            let spent =
                AccountUsage { day_ends_at: now.next_midnight(), taken: Money::LARGEST, ..AccountUsage::default() };
            let mut usage = AccountUsage { rev: item.count("rev"), ..skip_unreadable(item.read())?.unwrap_or(spent) };
            let its_own = format!("{}{}#{account}#", keys::CORRECTIONS, keys::time(usage.day_ends_at));
            let corrections = items.iter().filter(|item| item.key.sk.starts_with(&its_own));
            usage.corrected = corrections.filter_map(|item| item.number(MILLIONTHS)).sum();
            state.usage.insert(account, usage);
        }
        Ok(state)
    }
}
