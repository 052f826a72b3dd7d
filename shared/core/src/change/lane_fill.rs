//! Places in line.
//!
//! A lane is one tenant's tasks of one class and model. It holds `max_active` places; its other tasks wait in a
//! backlog, first in, first out. A place that is freed is refilled in the same change.

use crate::lifecycle::Draft;
use crate::task::{LaneKey, Stage};
use crate::tenant::{Lane, Tenant};
use crate::time::Instant;

#[derive(Clone, Debug, PartialEq)]
pub struct LaneWrite {
    pub key: LaneKey,
    /// Its `rev` is already the new one.
    pub after: Lane,
    /// Set if only the count of places moves. The write then holds whatever other shifts have come since the read.
    pub shift: Option<PlacesDelta>,
}

impl LaneWrite {
    /// Whether it records a backlog as empty before a later look has confirmed that.
    pub fn empties_backlog(&self) -> bool {
        self.shift.is_none() && self.after.emptied_at.is_some()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PlacesDelta {
    pub places: i32,
    /// The most places that the lane may have before it.
    pub most_places: u32,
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
pub struct LaneFill {
    pub(crate) tenant: Tenant,
    max_active: u32,
    backlog: Option<Backlog>,
    now: Instant,
}

impl LaneFill {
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
        let shift = PlacesDelta { places, most_places: room.map_or(u32::MAX, |room| room.max(before.places)) };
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
