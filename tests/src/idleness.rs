//! Watches for a task that could start, or take a place, and does not.

use std::collections::BTreeMap;
use std::sync::Arc;

use reelq_core::{Duration, Gate, Instant, PoolHealth, PoolName, ProviderAccount, Stage, State, Task};
use serde_json::json;

use crate::chaos::{lock, sleep_ms};
use crate::lasting::{Lasting, SECOND_KEY};
use crate::world::World;

/// Which of the tasks in line must start.
#[derive(Clone, Copy)]
pub(crate) enum Expected {
    /// Those for which reelq itself has nothing paused.
    Unpaused,
    /// Those that these troubles do not touch, whatever reelq has paused because of others.
    UntouchedBy(&'static [Lasting]),
}

impl World {
    /// Notes any task that could have moved on for longer than `patience`.
    pub(crate) async fn watch_for_idleness(self: Arc<Self>, expected: Expected, patience: Duration) {
        let mut ready_since = BTreeMap::<(String, u64), Instant>::new();
        loop {
            sleep_ms(1000).await;
            let now = self.chaos.now();
            let mut stuck = self.movable_tasks();
            stuck.retain(|task| task.stage == Stage::Backlog || self.has_an_account(task, expected));
            ready_since = stuck
                .iter()
                .map(|task| (task.id.to_string(), task.rev))
                .map(|key| (key.clone(), *ready_since.get(&key).unwrap_or(&now)))
                .collect();
            if let Some(((id, _), _)) = ready_since.iter().find(|(_, since)| now.since(**since) > patience) {
                return self
                    .chaos
                    .require(false, || format!("could have moved on for {patience}: {:?}", self.stored(id)));
            }
        }
    }

    fn health(&self, pool: &PoolName) -> PoolHealth {
        let key = json!({ "Key": { "pk": { "S": format!("POOL#{pool}") }, "sk": { "S": "HEALTH" } } });
        let item = self.table.directly("GetItem", key);
        item["Item"]["doc"]["S"].as_str().and_then(|doc| serde_json::from_str(doc).ok()).unwrap_or_default()
    }

    fn has_an_account(&self, task: &Task, expected: Expected) -> bool {
        let health = self.health(&task.pool);
        let prompt = lock(&self.receipts).tasks.get(task.id.as_str()).cloned().unwrap_or_default();
        let mirror = lock(&self.table.mirror);
        let pool = &mirror.policy().expect("a policy").pools[&task.pool];
        let model = &mirror.versions[task.moved_to.as_ref().unwrap_or(&task.policy).as_str()].models
            [task.rendering_model()]
        .provider_model;
        let is_usable = |account: &ProviderAccount| match expected {
            Expected::Unpaused => {
                let health = health.account(pool, &pool.on_account(&account.secret, None));
                [health.breaker.gate(self.chaos.now()), health.model_gate(model, self.chaos.now())] == [Gate::Open; 2]
            }
            Expected::UntouchedBy(troubles) => !troubles.iter().any(|trouble| match *trouble {
                Lasting::Prompt(text) => prompt.contains(text),
                Lasting::Model(name) => model == name,
                Lasting::Account(key) => (key == SECOND_KEY) == (account.secret.as_str() == "second"),
            }),
        };
        health.paused_by.is_none()
            && pool.all_accounts().iter().any(|account| is_usable(account) && mirror.has_room_on(account, task))
    }

    fn movable_tasks(&self) -> Vec<Task> {
        let mirror = lock(&self.table.mirror);
        let now = self.chaos.now();
        let count =
            |counts: &dyn Fn(&Task) -> bool| mirror.unfinished.values().filter(|other| counts(other)).count() as u32;
        let can_move = |task: &&Task| {
            let (Some(policy), Some(tenant)) = (mirror.policy(), mirror.tenant(&task.tenant)) else { return false };
            let max_active = policy.plans[&tenant.plan].max_active;
            let is_mine = |other: &Task| other.tenant == task.tenant;
            if task.stage == Stage::Backlog {
                return count(&|other| is_mine(other) && other.state() == State::Queued && other.lane() == task.lane())
                    == 0;
            }
            task.line_entry().is_some_and(|entry| entry.may_start(now))
                && !tenant.is_suspended()
                && count(&|other| other.slot.is_some() && is_mine(other)) < max_active
                && count(&|other| other.slot.is_some() && other.pool == task.pool) < policy.pools[&task.pool].slots
        };
        mirror.unfinished.values().filter(can_move).cloned().collect()
    }
}
