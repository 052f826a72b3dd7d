//! How a pool stands, for an operator and for the alarms.

use std::collections::{BTreeMap, BTreeSet};

use reelq_core::{AccountState, Demand, Gate, Instant, LineEntry, ModelName, Paused, PoolName, PoolState, Refusal};
use reelq_store::LineStart;

use crate::engine::Engine;
use crate::error::{Error, skip_unreadable};

pub struct PoolStatus {
    pub state: PoolState,
    pub line: Vec<LineEntry>,
    /// Those of the current policy.
    pub accounts: Vec<AccountState>,
    /// The paused accounts, and the paused models that can still be ordered or have tasks in line.
    pub pauses: Vec<Paused>,
    /// How many of the tasks in line would pass every cap.
    pub waiting_at_cap: usize,
    /// How many tasks are in line for each model, by the provider's model that they are bound to.
    pub models_in_line: BTreeMap<(ModelName, String), usize>,
    /// Whether it buys nothing because videos could not be stored.
    pub waits_for_storage: bool,
}

impl PoolStatus {
    /// Whether an operator has paused it, it waits for storage, or all of its accounts are paused.
    pub fn is_paused(&self, now: Instant) -> bool {
        self.state.health.paused_by.is_some()
            || self.waits_for_storage
            || self.accounts.iter().all(|account| account.health.breaker.gate(now) != Gate::Open)
    }
}

impl Engine {
    pub async fn pool_status(&self, name: &PoolName) -> Result<PoolStatus, Error> {
        let current = self.current_policy().await?;
        let pool = current.pools.get(name).ok_or(Refusal::NotFound("pool"))?;
        let now = self.now();
        let (state, line) =
            futures::try_join!(self.store.pool_state(name, now), self.store.line(name, LineStart::First, usize::MAX))?;
        let mut policies = BTreeMap::new();
        for version in BTreeSet::from_iter(line.entries.iter().map(LineEntry::provider_policy)) {
            policies.extend(skip_unreadable(self.policy(version).await)?.map(|policy| (version.clone(), policy)));
        }
        let demand =
            |entry: &LineEntry| Some(Demand::of_entry(entry, policies.get(entry.provider_policy())?, &current));
        let demands: Vec<Demand> = line.entries.iter().filter_map(demand).collect();
        let on_offer =
            current.models.values().filter(|model| model.pool == *name).map(|model| model.provider_model.as_str());
        let in_use: BTreeSet<&str> = on_offer.chain(demands.iter().map(|demand| demand.provider_model)).collect();
        let accounts = AccountState::all(pool, pool, &state);
        let is_capped = accounts.iter().any(|one| one.account.max_cost_per_day.is_some());
        let mut models_in_line = BTreeMap::new();
        for entry in &line.entries {
            if let Some((model, demand)) = entry.model.clone().zip(demand(entry)) {
                *models_in_line.entry((model, demand.provider_model.to_owned())).or_default() += 1;
            }
        }
        Ok(PoolStatus {
            waits_for_storage: state.health.unstored.is_some() || self.storage_fault().is_some(),
            models_in_line,
            pauses: Paused::among(&accounts, |model| in_use.contains(model), now),
            waiting_at_cap: demands
                .iter()
                .filter(|demand| is_capped && demand.passes_every_cap(pool, &state, now))
                .count(),
            accounts,
            state,
            line: line.entries,
        })
    }
}
