//! Explanations for an operator.

use reelq_core::{Event, FreeSlots, Instant, Obstacle, Precedence, Refusal, Score, Task, TaskId};

use crate::engine::Engine;
use crate::error::Error;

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
            futures::try_join!(self.policy(&task.policy), self.current_policy(), self.tenant_state(&task.tenant))?;
        let (health, busy) = futures::try_join!(self.store.health(&task.pool), self.store.slots(&task.pool))?;
        let floor = FreeSlots::new(current.pools.get(&task.pool).unwrap_or(&own.pools[&task.pool]), &busy);
        let now = self.now();
        let mut obstacles = Obstacle::all(task, &state, self.max_active(&state.tenant).await?, &health, &floor, now);
        if obstacles.is_empty()
            && current.pools.get(&task.pool).is_some_and(|pool| pool.secret != own.pools[&task.pool].secret)
        {
            obstacles.push(Obstacle::EarlierAccount);
        }
        Ok((obstacles, task.line_entry().map(|entry| floor.score(&entry, &own.classes[&task.class], now))))
    }

    /// Why whichever of two tasks was first submitted went first.
    pub async fn compare(&self, a: &TaskId, b: &TaskId) -> Result<Comparison, Error> {
        let claim = |journal: &[Event]| journal.iter().find_map(|event| Some((event.at, event.score?)));
        let (mut first, mut other) = futures::try_join!(self.history(a), self.history(b))?;
        if claim(&other.1).is_some_and(|theirs| claim(&first.1).is_none_or(|ours| theirs.0 < ours.0)) {
            std::mem::swap(&mut first, &mut other);
        }
        let (at, score) = claim(&first.1).ok_or(Refusal::Conflict("Neither task has been submitted.".to_owned()))?;
        let policy = self.policy(&other.0.policy).await?;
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
