//! Watches for a task that could be made, and waits.
//!
//! It goes by the policy files, the tasks that run, and what the providers would really do. It knows nothing of
//! places, backoffs or the scheduler's own idea of a route.

mod sellers;

use std::collections::BTreeMap;
use std::sync::Arc;

use reelq_core::{Duration, Fallback, Instant, PoolName, Stage, Task, TaskId};
use serde_json::{Value, json};

use self::sellers::{Seller, Versions};
use crate::chaos::{lock, sleep_ms};
use crate::lasting::{Lasting, WRONG_ADDRESS};
use crate::mirror::Mirror;
use crate::world::World;

/// Which of the waiting tasks must start.
#[derive(Clone, Copy)]
pub(crate) enum Expected {
    /// Every one that some account could make, which these troubles do not touch.
    UntouchedBy(&'static [Lasting]),
    /// A narrower check, with less patience, for a missing ring: those in line that nobody has refused, while reelq
    /// has recorded no pause in their pool.
    Undisturbed,
}

/// One second's view.
struct Moment<'a> {
    mirror: &'a Mirror,
    versions: &'a Versions,
    /// Each pool's stored health, as JSON.
    health: BTreeMap<PoolName, Value>,
    expected: Expected,
    now: Instant,
}

impl World {
    /// Notes any task that could have started for longer than `patience`.
    pub(crate) async fn watch_for_idleness(self: Arc<Self>, expected: Expected, patience: Duration) {
        let mut ready_since = BTreeMap::<TaskId, Instant>::new();
        let mut versions = Versions::default();
        loop {
            sleep_ms(1000).await;
            let now = self.chaos.now();
            let ready = self.tasks_that_could_start(expected, &mut versions);
            ready_since = ready.into_iter().map(|id| (id.clone(), *ready_since.get(&id).unwrap_or(&now))).collect();
            if let Some((id, _)) = ready_since.iter().find(|(_, since)| now.since(**since) > patience) {
                let (task, told) = (self.stored(id.as_str()), self.admin().get(&format!("/admin/v1/tasks/{id}")).await);
                let violation = || format!("could have started for {patience}: {} {task:?}", told["routes"]);
                return self.chaos.require(false, violation);
            }
        }
    }

    fn tasks_that_could_start(&self, expected: Expected, versions: &mut Versions) -> Vec<TaskId> {
        let mirror = lock(&self.table.mirror);
        if !mirror.unfinished.values().any(Task::waits_for_slot) {
            return Vec::new();
        }
        versions.learn(&mirror.versions);
        let pools = mirror.policy().expect("a policy").pools.keys();
        let health = pools.map(|pool| (pool.clone(), self.health(pool))).collect();
        let moment = Moment { mirror: &mirror, versions, health, expected, now: self.chaos.now() };
        let receipts = lock(&self.receipts);
        let could_start =
            |task: &&Task| receipts.tasks.get(task.id.as_str()).is_some_and(|prompt| moment.could_start(task, prompt));
        mirror
            .unfinished
            .values()
            .filter(|task| task.waits_for_slot())
            .filter(could_start)
            .map(|task| task.id.clone())
            .collect()
    }

    fn health(&self, pool: &PoolName) -> Value {
        let key = json!({ "Key": { "pk": { "S": format!("POOL#{pool}") }, "sk": { "S": "HEALTH" } } });
        let item = self.table.directly("GetItem", key);
        item["Item"]["doc"]["S"].as_str().and_then(|doc| serde_json::from_str(doc).ok()).unwrap_or_default()
    }
}

impl Moment<'_> {
    fn could_start(&self, task: &Task, prompt: &str) -> bool {
        let current = self.mirror.policy().expect("a policy");
        let in_line_for = if let Stage::InLine { since, .. } = task.stage { Some(self.now.since(since)) } else { None };
        let is_watched = match self.expected {
            Expected::UntouchedBy(_) => true,
            Expected::Undisturbed => in_line_for.is_some() && task.attempts.is_empty(),
        };
        if !is_watched
            || self.now >= task.start_by
            || self.mirror.tenant(&task.tenant).is_none_or(|one| one.is_suspended())
        {
            return false;
        }
        let has_billed = task.attempts.iter().any(|attempt| attempt.may_bill());
        let model = if has_billed { task.rendering_model() } else { &task.model };
        let mut sellers = self.versions.sellers(task, model.as_str(), current);
        let is_dead =
            |seller: &Seller| seller.accounts.iter().all(|one| self.is_refused(seller, one.secret.as_str(), prompt));
        // Only refusals can show that a task's own sellers are dead, and the narrower check allows no time for those.
        let may_fall_back = task.fallback != Fallback::Forbidden && matches!(self.expected, Expected::UntouchedBy(_));
        if may_fall_back && !has_billed && sellers.iter().all(is_dead) {
            sellers = self.versions.fallback_sellers(task, current);
        }
        // Its class may have it wait for the cheapest.
        if self.versions.spill_after(task).is_some_and(|wait| in_line_for.is_none_or(|waited| waited < wait)) {
            sellers.truncate(1);
        }
        sellers.iter().any(|seller| {
            let is_open = |account| self.mirror.has_room_on(&seller.pool, account, seller.cost);
            self.has_slot_for(task, &seller.pool)
                && self.mirror.has_room_in(&task.class, seller.cost)
                && seller
                    .accounts
                    .iter()
                    .any(|one| !self.is_refused(seller, one.secret.as_str(), prompt) && is_open(one))
        })
    }

    fn is_refused(&self, seller: &Seller, secret: &str, prompt: &str) -> bool {
        let is_touched =
            |troubles: &[Lasting]| troubles.iter().any(|one| one.touches(prompt, &seller.provider_model, secret));
        seller.address.contains(WRONG_ADDRESS)
            || matches!(self.expected, Expected::UntouchedBy(troubles) if is_touched(troubles))
    }

    fn has_slot_for(&self, task: &Task, pool: &PoolName) -> bool {
        let health = &self.health[pool];
        let is_disturbed = matches!(self.expected, Expected::Undisturbed) && health.to_string().contains("until");
        if !health["paused_by"].is_null() || is_disturbed {
            return false;
        }
        let current = self.mirror.policy().expect("a policy");
        let running = || self.mirror.unfinished.values().filter(|other| other.slot.is_some());
        let free = u64::from(current.pools[pool].slots)
            .saturating_sub(running().filter(|other| other.pool == *pool).count() as u64);
        let active = running().filter(|other| other.tenant == task.tenant).count() as u64;
        let plan = &self.mirror.tenant(&task.tenant).expect("a tenant").plan;
        let (ceiling, unlent) = self.versions.lending(current, plan.as_str(), pool.as_str());
        (free > 0 && active < current.plans[plan].max_active.into()) || (free > unlent && active < ceiling)
    }
}
