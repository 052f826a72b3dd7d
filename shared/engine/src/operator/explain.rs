//! Explanations for an operator.

use reelq_core::{
    AccountState, Demand, Event, FreeSlots, Instant, LineEntry, Obstacle, Paused, PoolHealth, Precedence, Refusal,
    Score, Stage, Task, TaskId,
};
use reelq_store::LineStart;

use crate::engine::Engine;
use crate::error::Error;

const LINE_SEARCHED: usize = 2000;

pub struct Comparison {
    pub first: Task,
    pub other: Task,
    pub at: Instant,
    /// As recorded when `first` was claimed.
    pub score: Score,
    /// The other's points at that moment, if it was in the same line.
    pub other_score: Option<Score>,
    pub reason: Precedence,
}

impl Engine {
    /// What keeps a task from starting, and its score if it is in line.
    pub async fn why_waiting(&self, task: &Task) -> Result<(Vec<Obstacle>, Option<Score>), Error> {
        if !task.waits_for_slot() {
            return Ok((Vec::new(), None));
        }
        let (own, current, state) =
            futures::try_join!(self.policy_of(task), self.current_policy(), self.tenant_state(&task.tenant))?;
        let now = self.now();
        let pool = self.store.pool_state(&task.pool, now).await?;
        let demand = Demand::of_task(task, &own, &current);
        let limits = current.pools.get(&task.pool).unwrap_or(demand.pool);
        let floor = FreeSlots::new(limits, &pool.busy);
        let stops = PoolHealth { failures: 0, pause: None, ..pool.health.clone() };
        let mut obstacles = Obstacle::all(task, &state, self.max_active(&state.tenant).await?, &stops, &floor, now);
        obstacles.extend(Obstacle::of_accounts(&AccountState::usable_for(demand.pool, limits, &pool), demand, now));
        obstacles.extend(self.storage_fault().map(|_| Obstacle::PoolPaused));
        obstacles.sort();
        obstacles.dedup();
        if obstacles.is_empty() && !limits.carries_on_from(demand.pool) {
            obstacles.push(Obstacle::EarlierAccount);
        }
        Ok((obstacles, task.line_entry().map(|entry| floor.score(&entry, &own.classes[&task.class], now))))
    }

    /// The pauses that a waiting task is behind, and if it is in a backlog, the first task of its lane in line.
    pub async fn in_the_way(&self, task: &Task) -> Result<(Vec<Paused>, Option<TaskId>), Error> {
        if !task.waits_for_slot() {
            return Ok((Vec::new(), None));
        }
        let (own, current) = futures::try_join!(self.policy_of(task), self.current_policy())?;
        let state = self.store.health_and_usage(&task.pool, self.now()).await?;
        let demand = Demand::of_task(task, &own, &current);
        let accounts =
            AccountState::usable_for(demand.pool, current.pools.get(&task.pool).unwrap_or(demand.pool), &state);
        let mut pauses = Paused::among(&accounts, |model| model == demand.provider_model, self.now());
        if task.stage != Stage::Backlog {
            return Ok((pauses, None));
        }
        let line = self.store.line(&task.pool, LineStart::First, LINE_SEARCHED).await?.entries;
        let is_of_its_lane = |entry: &LineEntry| {
            entry.tenant == task.tenant && entry.class == task.class && entry.model.as_ref() == Some(&task.model)
        };
        let Some(ahead) = line.into_iter().filter(is_of_its_lane).min_by_key(|entry| entry.since) else {
            return Ok((pauses, None));
        };
        // That task may follow another version, whose model is the one that is paused.
        let theirs = self.policy(ahead.provider_policy()).await?;
        let theirs = Demand::of_entry(&ahead, &theirs, &current).provider_model;
        pauses = Paused::among(&accounts, |model| model == demand.provider_model || model == theirs, self.now());
        Ok((pauses, Some(ahead.task)))
    }

    /// Why whichever of two tasks was first submitted went first.
    pub async fn compare(&self, a: &TaskId, b: &TaskId) -> Result<Comparison, Error> {
        let claim = |journal: &[Event]| journal.iter().find_map(|event| Some((event.at, event.score?)));
        let (mut first, mut other) = futures::try_join!(self.history(a), self.history(b))?;
        if claim(&other.1).is_some_and(|theirs| claim(&first.1).is_none_or(|ours| theirs.0 < ours.0)) {
            std::mem::swap(&mut first, &mut other);
        }
        let (at, score) = claim(&first.1).ok_or(Refusal::Conflict("Neither task has been submitted.".to_owned()))?;
        let policy = self.policy_of(&other.0).await?;
        let (reason, other_score) =
            Precedence::of(&first.0, at, score, &other.0, &other.1, &policy.classes[&other.0.class]);
        Ok(Comparison { first: first.0, other: other.0, at, score, other_score, reason })
    }

    /// A task with its whole journal.
    pub async fn history(&self, id: &TaskId) -> Result<(Task, Vec<Event>), Error> {
        let task = self.task(id).await?;
        let journal = self.store.journal(id, 0, task.event_count as usize).await?.rows;
        Ok((task, journal))
    }
}
