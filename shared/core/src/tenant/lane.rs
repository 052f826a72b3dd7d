//! A lane: one tenant's waiting tasks of one class and model.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::ids::PoolName;
use crate::time::{Duration, Instant};

/// A lane's counts. A swap of one task for the next leaves them untouched.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lane {
    /// Counts writes; zero means not stored yet.
    #[serde(skip)]
    pub rev: u64,
    #[serde(skip)]
    pub places: u32,
    /// Whether the backlog may hold a task. A write that sets or clears it is made at the exact revision, so
    /// an admission that saw full places and a claim that saw an empty backlog cannot both commit.
    pub backlog: bool,
    /// When its backlog was last found empty, until a later look has confirmed that. The table shows a transaction
    /// item by item, so a task that had just joined may have been missed.
    #[serde(skip)]
    pub emptied_at: Option<Instant>,
    /// Where its tasks may wait. It is out of date while the lane is idle.
    pub pools: BTreeSet<PoolName>,
}

impl Lane {
    /// Far longer than any transaction takes to become visible.
    const CONFIRM_EMPTY_AFTER: Duration = Duration::minutes(1);

    /// What becomes of a lane with no backlog, given whether its backlog `has_tasks` after all. `None` is no change.
    pub(crate) fn rechecked(&self, has_tasks: bool, now: Instant) -> Option<Self> {
        let is_confirmed = self.emptied_at.is_some_and(|at| now.since(at) >= Self::CONFIRM_EMPTY_AFTER);
        if self.backlog || !(has_tasks || is_confirmed) {
            return None;
        }
        Some(Self { rev: self.rev + 1, backlog: has_tasks, emptied_at: None, ..self.clone() })
    }

    pub fn is_idle(&self) -> bool {
        self.places == 0 && !self.backlog
    }
}
