//! Why a task waits, and why one task went before another.

use serde::Serialize;

use super::{FreeSlots, Gate, PoolHealth};
use crate::policy::Class;
use crate::score::Score;
use crate::task::{Event, Reason, Stage, State, Task};
use crate::tenant::TenantState;
use crate::time::Instant;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Obstacle {
    Backlog,
    BackingOff,
    TenantSuspended,
    TenantLimit,
    PoolPaused,
    PoolFull,
    EarlierAccount,
}

impl Obstacle {
    /// Everything that keeps a waiting task from starting now. With none, the next dispatch pass starts it.
    pub fn all(
        task: &Task,
        state: &TenantState,
        max_active: u32,
        health: &PoolHealth,
        floor: &FreeSlots,
        now: Instant,
    ) -> Vec<Self> {
        let suspended = state.tenant.is_suspended();
        let obstacles = [
            (Self::Backlog, task.stage == Stage::Backlog),
            (Self::BackingOff, matches!(task.stage, Stage::InLine { not_before: Some(at), .. } if now < at)),
            (Self::TenantSuspended, suspended),
            (Self::TenantLimit, !suspended && state.room_to_run(max_active, &task.pool, now) == 0),
            (Self::PoolPaused, health.gate(now) == Gate::Closed),
            (Self::PoolFull, floor.room() == 0),
        ];
        obstacles
            .into_iter()
            .filter(|(_, applies)| *applies && task.waits_for_slot())
            .map(|(obstacle, _)| obstacle)
            .collect()
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::Backlog => "Its lane's places in line are taken by earlier tasks of the same tenant.",
            Self::BackingOff => "The provider refused it, and it is backing off.",
            Self::TenantSuspended => "Its tenant is suspended.",
            Self::TenantLimit => "Its tenant runs as many tasks as its plan allows.",
            Self::PoolPaused => "Its pool is paused.",
            Self::PoolFull => "Every slot of its pool is busy.",
            Self::EarlierAccount => {
                "Its policy version names another secret than the current one; that key may be missing."
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Precedence {
    DifferentPools,
    OtherNotWaiting,
    OtherInBacklog,
    Guarantee,
    HigherScore,
    Older,
    OtherPassedOver,
}

impl Precedence {
    /// Why `first`, claimed at `at` with `score`, went before `other`; and the other's points at that moment.
    pub fn of(
        first: &Task,
        at: Instant,
        score: Score,
        other: &Task,
        journal: &[Event],
        class: &Class,
    ) -> (Self, Option<Score>) {
        let so_far = || journal.iter().rfind(|event| event.at <= at).map(|event| event.to);
        let placed = journal.iter().rfind(|event| event.at <= at && event.reason == Reason::TookPlace);
        if first.pool != other.pool {
            return (Self::DifferentPools, None);
        }
        let since = match (so_far(), placed) {
            (Some(State::Accepted), _) => return (Self::OtherInBacklog, None),
            (Some(State::Queued), Some(placed)) => placed.at,
            (None | Some(State::Queued | State::Submitted | State::Checking), _)
            | (Some(State::Ready | State::Failed | State::Cancelled), _) => return (Self::OtherNotWaiting, None),
        };
        let theirs = Score::points(class, at.since(since));
        let reason = match score.total().total_cmp(&theirs.total()) {
            std::cmp::Ordering::Greater => Self::HigherScore,
            _ if score.guaranteed && first.class != other.class => Self::Guarantee,
            std::cmp::Ordering::Equal => Self::Older,
            std::cmp::Ordering::Less => Self::OtherPassedOver,
        };
        (reason, Some(theirs))
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::DifferentPools => "They are in different pools, and did not compete.",
            Self::OtherNotWaiting => "The other task was not waiting at that moment.",
            Self::OtherInBacklog => "The other task had no place in line yet.",
            Self::Guarantee => "Its class was running fewer tasks than it is guaranteed.",
            Self::HigherScore => "It had the higher score.",
            Self::Older => "The scores were equal, and the older task wins a tie.",
            Self::OtherPassedOver => {
                "The other task had the higher score, but was backing off or at its tenant's limit."
            }
        }
    }
}
