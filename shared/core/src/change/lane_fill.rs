//! Places in line.
//!
//! A lane is one tenant's tasks of one class and model. It holds `max_active` places; its other tasks wait in a
//! backlog, first in, first out. A place that is freed is refilled in the same change.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::ids::{ClassName, ModelName, PolicyVersion, PoolName, TaskId, TenantId};
use crate::lifecycle::Draft;
use crate::task::{Fallback, Stage, Task};
use crate::tenant::Tenant;
use crate::time::{Duration, Instant};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LaneKey(String);

impl From<&str> for LaneKey {
    fn from(stored: &str) -> Self {
        Self(stored.to_owned())
    }
}

impl LaneKey {
    pub fn new(class: &ClassName, model: &ModelName) -> Self {
        Self(format!("{class}/{model}"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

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

#[derive(Clone, Debug, PartialEq)]
pub struct LaneWrite {
    pub key: LaneKey,
    /// Its `rev` is already the new one.
    pub after: Lane,
    /// Set if only the count of places moves. The write then holds whatever other shifts have come since the read.
    pub shift: Option<Shift>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shift {
    pub places: i32,
    /// The most places that the lane may have before it.
    pub most_places: u32,
}

/// A task's place in its pool's line: all that a dispatch pass needs to rank or skip it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LineEntry {
    pub pool: PoolName,
    pub class: ClassName,
    pub policy: PolicyVersion,
    pub since: Instant,
    pub task: TaskId,
    pub tenant: TenantId,
    pub created_at: Instant,
    pub start_by: Instant,
    pub not_before: Option<Instant>,
    pub may_fall_back: bool,
}

impl Task {
    pub fn lane(&self) -> LaneKey {
        LaneKey::new(&self.class, &self.model)
    }

    pub fn line_entry(&self) -> Option<LineEntry> {
        let Stage::InLine { since, not_before } = self.stage else { return None };
        Some(LineEntry {
            pool: self.pool.clone(),
            class: self.class.clone(),
            policy: self.policy.clone(),
            since,
            task: self.id.clone(),
            tenant: self.tenant.clone(),
            created_at: self.created_at,
            start_by: self.start_by,
            not_before,
            may_fall_back: self.fallback == Fallback::Allowed,
        })
    }
}

/// Asks the caller to load the first `count` tasks of a lane's backlog.
#[derive(Debug, PartialEq)]
pub struct BacklogNeed {
    pub count: usize,
}

/// The answer to a [`BacklogNeed`]. It must be read after the tenant.
pub struct Backlog {
    pub need: BacklogNeed,
    pub heads: Vec<Draft>,
}

/// Works out what a set of drafts does to their lane.
pub struct Seating {
    pub(crate) tenant: Tenant,
    max_active: u32,
    backlog: Option<Backlog>,
    now: Instant,
}

impl Seating {
    /// Keeps a change within DynamoDB's 100 items. A lane with more room is filled by the next changes.
    pub const MOST_PROMOTIONS: usize = 4;

    pub fn new(tenant: Tenant, max_active: u32) -> Self {
        Self { tenant, max_active, backlog: None, now: Instant::default() }
    }

    /// Gives it the time, which it notes if it finds the backlog empty.
    pub fn at(self, now: Instant) -> Self {
        Self { now, ..self }
    }

    /// The backlog to load for a change to `drafts`, which are all of `lane`.
    pub fn need(&self, lane: &LaneKey, drafts: &[Draft]) -> Option<BacklogNeed> {
        let counts = self.tenant.lanes.get(lane).filter(|counts| counts.backlog)?;
        let room = self.max_active.saturating_sub(places_after(counts.places, drafts)) as usize;
        let leaving = drafts.iter().filter(|draft| draft.was(|task| task.stage == Stage::Backlog)).count();
        (room > 0).then(|| BacklogNeed { count: room.min(Self::MOST_PROMOTIONS) + leaving })
    }

    pub fn give(&mut self, backlog: Backlog) {
        self.backlog = Some(backlog);
    }

    /// Updates the lane's counts, and gives free places to the oldest tasks. Promoted tasks join `drafts`.
    pub(crate) fn seat(&mut self, key: &LaneKey, drafts: &mut Vec<Draft>) -> Option<LaneWrite> {
        let before = self.tenant.lanes.get(key).cloned().unwrap_or_default();
        let mut lane = before.clone();
        if lane.is_idle() && drafts.iter().any(|draft| draft.task().waits_for_slot()) {
            lane.pools.clear();
        }
        lane.places = places_after(lane.places, drafts);
        let arrivals: Vec<usize> = (0..drafts.len()).filter(|index| drafts[*index].joins_backlog()).collect();
        if let Some(Backlog { need, mut heads }) = self.backlog.take() {
            let exhausted = heads.len() < need.count;
            heads.retain(|head| drafts.iter().all(|draft| draft.task().id != head.task().id));
            let room = self.max_active.saturating_sub(lane.places) as usize;
            lane.backlog = !exhausted || heads.len() >= room;
            for mut head in heads.into_iter().take(room.min(Self::MOST_PROMOTIONS)) {
                head.take_place();
                lane.places += 1;
                drafts.push(head);
            }
        }
        for index in arrivals {
            lane.pools.extend(drafts[index].possible_pools());
            lane.backlog |= lane.places >= self.max_active;
            if !lane.backlog {
                drafts[index].take_place();
                lane.places += 1;
            }
        }
        for draft in drafts.iter().filter(|draft| draft.task().line_entry().is_some()) {
            lane.pools.extend(draft.possible_pools());
        }
        if lane.backlog != before.backlog {
            lane.emptied_at = before.backlog.then_some(self.now);
        }
        let write = self.write(key, &before, lane, drafts)?;
        self.tenant.lanes.insert(key.clone(), write.after.clone());
        Some(write)
    }

    /// Judged by the tasks, not by the counts as loaded: those may be too old to have this lane at all.
    fn write(&self, key: &LaneKey, before: &Lane, after: Lane, drafts: &[Draft]) -> Option<LaneWrite> {
        let places: i32 = drafts.iter().map(Draft::places_taken).sum();
        let keeps_shape = (before.backlog, &before.pools) == (after.backlog, &after.pools);
        if keeps_shape && places == 0 && !drafts.iter().any(Draft::joins_backlog) {
            return None;
        }
        let room =
            u32::try_from(places).ok().filter(|taken| *taken > 0).map(|taken| self.max_active.saturating_sub(taken));
        let shift = Shift { places, most_places: room.map_or(u32::MAX, |room| room.max(before.places)) };
        // A place that is given up beside a backlog may have to be refilled, which takes the exact count.
        let commutes = before.rev > 0 && keeps_shape && (places >= 0 || !after.backlog);
        Some(LaneWrite {
            key: key.clone(),
            after: Lane { rev: before.rev + 1, ..after },
            shift: commutes.then_some(shift),
        })
    }
}

/// A refused task takes its place back even if the lane is full. The lane then refills nothing until it is under
/// its limit, so an outage cannot drain the backlog into the line.
fn places_after(places: u32, drafts: &[Draft]) -> u32 {
    places.saturating_add_signed(drafts.iter().map(Draft::places_taken).sum())
}
