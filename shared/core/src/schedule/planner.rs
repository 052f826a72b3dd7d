//! The whole decision of which tasks start in one pool, now.
//!
//! The planner asks for what it must read, one [`Need`] at a time, and then gives a [`DispatchPlan`]. Its caller only
//! fetches and commits. The table's conditions still guard every limit, since the facts may be stale by then.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::facts::Facts;
use super::{Fact, FreeSlots, Gate, Need, PoolHealth, PoolState};
use crate::ids::{PoolName, TaskId, TenantId};
use crate::policy::{Policy, Pool};
use crate::score::Score;
use crate::task::LineEntry;
use crate::tenant::TenantState;
use crate::time::Instant;

/// One tenant's claims go a few at a time, so a plan ends at this many rather than keep other tenants waiting.
const CLAIMS_PER_TENANT: usize = 16;
const MOST_FALLBACKS: usize = 100;

/// A task that is to start.
#[derive(Clone, Debug, PartialEq)]
pub struct Pick {
    pub entry: LineEntry,
    pub score: Score,
    pub slot: u32,
}

/// One tenant's picks, best first, and the tenant as it was read.
#[derive(Debug)]
pub struct TenantPicks {
    pub state: TenantState,
    pub picks: Vec<Pick>,
}

#[derive(Debug, Default)]
pub struct DispatchPlan {
    pub claims: Vec<TenantPicks>,
    /// If the one claim is a probe: the health to save before it, which closes the gate behind it.
    pub probe: Option<PoolHealth>,
    /// The tasks that are to move to their model's fallback.
    pub moves: Vec<TaskId>,
    /// The tenants whose next free slot is to be kept for this pool, and until when.
    pub reservations: Vec<(TenantId, Instant)>,
    /// When to plan again, if nothing else will ask for it.
    pub wake_at: Option<Instant>,
    /// Whether an accepted submit would teach the pool's health nothing.
    pub is_healthy: bool,
    has_room: bool,
    was_cut_short: bool,
}

impl DispatchPlan {
    /// Whether another plan could start more at once. A claim may have `missed`, or `promoted` a task into the line.
    pub fn leaves_work(&self, missed: bool, promoted: bool) -> bool {
        missed || (self.has_room && (self.was_cut_short || promoted))
    }
}

pub struct Planner {
    name: PoolName,
    current: Arc<Policy>,
    now: Instant,
    /// Tasks that an earlier plan chose, and that could not be made ready to send.
    unfit: BTreeSet<TaskId>,
    facts: Facts,
    /// Set once the lines that may start are known.
    free: Option<FreeSlots>,
    picks: BTreeMap<TenantId, Vec<Pick>>,
    moves: Vec<TaskId>,
    /// The first entry of each tenant that was passed over for its limit.
    passed_over: BTreeMap<TenantId, LineEntry>,
}

impl Planner {
    pub fn new(pool: PoolName, current: Arc<Policy>, unfit: BTreeSet<TaskId>, now: Instant) -> Self {
        Self {
            name: pool,
            facts: Facts::new(&current),
            current,
            now,
            unfit,
            free: None,
            picks: BTreeMap::new(),
            moves: Vec::new(),
            passed_over: BTreeMap::new(),
        }
    }

    pub fn learn(&mut self, fact: Fact) {
        self.facts.add(fact);
    }

    /// Goes as far as it can. After a [`Need`], give it the [`Fact`] and call this again.
    pub fn plan(&mut self) -> Result<DispatchPlan, Need> {
        if self.facts.lines.is_empty()? {
            return Ok(DispatchPlan::default());
        }
        let gate = self.facts.pool()?.health.gate(self.now);
        let Some(policy) = self.policy_of_limits()? else { return Ok(DispatchPlan::default()) };
        let pool = &policy.pools[&self.name];
        if gate == Gate::Closed {
            return Ok(DispatchPlan { moves: self.choose_fallbacks()?, ..DispatchPlan::default() });
        }
        if self.free.is_none() {
            let free = FreeSlots::new(pool, &self.facts.pool()?.busy);
            if free.room() == 0 {
                return Ok(DispatchPlan::default());
            }
            self.keep_usable_lines(pool, gate)?;
            self.free = Some(free);
        }
        while !self.is_cut_short() && (gate == Gate::Open || self.picks.is_empty()) && self.pick_next()? {}
        self.finish(pool, gate)
    }

    /// Slots and guarantees follow the current policy. A task admitted just as its pool was dropped still has its own.
    fn policy_of_limits(&self) -> Result<Option<Arc<Policy>>, Need> {
        if self.current.pools.contains_key(&self.name) {
            return Ok(Some(self.current.clone()));
        }
        Ok(self.facts.policy(&self.facts.lines.found[0].version)?.cloned())
    }

    fn choose_fallbacks(&mut self) -> Result<Vec<TaskId>, Need> {
        if !self.current.models.values().any(|model| model.pool == self.name && model.fallback.is_some()) {
            return Ok(Vec::new());
        }
        self.facts.lines.require_all_found()?;
        for line in &mut self.facts.lines.found {
            while self.moves.len() < MOST_FALLBACKS && line.head()?.is_some() {
                self.moves.extend(line.entries.pop_front().filter(|entry| entry.may_fall_back).map(|entry| entry.task));
            }
        }
        Ok(std::mem::take(&mut self.moves))
    }

    fn keep_usable_lines(&mut self, current: &Pool, gate: Gate) -> Result<(), Need> {
        self.facts.lines.require_all_found()?;
        let mut usable = BTreeSet::new();
        let mut of_current_account = BTreeSet::new();
        for line in &self.facts.lines.found {
            let Some(policy) = self.facts.policy(&line.version)? else { continue };
            let pool = &policy.pools[&self.name];
            // An earlier account whose key is gone would otherwise stop the whole pool.
            if pool.secret == current.secret || self.facts.has_key(&pool.secret)? {
                usable.insert(line.version.clone());
            }
            if pool.has_account_of(current) {
                of_current_account.insert(line.version.clone());
            }
        }
        // Only a task of the current account can show that the pool works again, so one goes first if there is any.
        if gate == Gate::Probe && !of_current_account.is_empty() {
            usable = of_current_account;
        }
        self.facts.lines.found.retain(|line| usable.contains(&line.version));
        Ok(())
    }

    fn is_cut_short(&self) -> bool {
        self.picks.values().any(|picks| picks.len() >= CLAIMS_PER_TENANT)
    }

    /// Gives the best task that may start a slot. False if there is no such task, or no slot.
    fn pick_next(&mut self) -> Result<bool, Need> {
        let room = self.free.as_ref().map_or(0, FreeSlots::room);
        if room == 0 {
            return Ok(false);
        }
        for index in 0..self.facts.lines.found.len() {
            self.skip_to_eligible(index, room)?;
        }
        let heads = self.facts.lines.found.iter().enumerate().filter_map(|(index, line)| {
            let policy = self.facts.policies[&line.version].as_ref()?;
            Some((index, line.entries.front()?, &policy.classes[&line.class]))
        });
        let Some((index, score, slot)) = self.free.as_mut().and_then(|free| free.pick(heads, self.now)) else {
            return Ok(false);
        };
        if let Some(entry) = self.facts.lines.found[index].entries.pop_front() {
            self.picks.entry(entry.tenant.clone()).or_default().push(Pick { entry, score, slot });
        }
        Ok(true)
    }

    fn skip_to_eligible(&mut self, index: usize, room: usize) -> Result<(), Need> {
        while let Some(entry) = self.facts.lines.found[index].head()? {
            if entry.may_start(self.now) && !self.unfit.contains(&entry.task) {
                match self.facts.tenants.get(&entry.tenant) {
                    None => return Err(self.upcoming_tenants(index, room)),
                    Some(Some(state)) if self.has_room(state) => return Ok(()),
                    Some(Some(_)) if !self.passed_over.contains_key(&entry.tenant) => {
                        self.passed_over.insert(entry.tenant.clone(), entry.clone());
                    }
                    Some(Some(_) | None) => {}
                }
            }
            self.facts.lines.found[index].entries.pop_front();
        }
        Ok(())
    }

    /// The more tenants have been passed over, the further ahead they are read, all at once.
    fn upcoming_tenants(&self, index: usize, room: usize) -> Need {
        let upcoming = self.facts.lines.found[index].entries.iter().take(room + self.passed_over.len());
        let unknown = upcoming.map(|entry| &entry.tenant).filter(|id| !self.facts.tenants.contains_key(*id));
        Need::Tenants(BTreeSet::from_iter(unknown).into_iter().cloned().collect())
    }

    fn has_room(&self, state: &TenantState) -> bool {
        let picked = self.picks.get(&state.tenant.id).map_or(0, Vec::len);
        state.room_to_run(self.current.max_active(&state.tenant), &self.name, self.now) > picked as u64
    }

    fn finish(&mut self, pool: &Pool, gate: Gate) -> Result<DispatchPlan, Need> {
        let PoolState { health, busy } = self.facts.pool()?;
        let mut plan = DispatchPlan {
            is_healthy: health.failures == 0 && health.pause.is_none(),
            has_room: self.free.as_ref().is_some_and(|free| free.room() > 0),
            was_cut_short: self.is_cut_short(),
            ..DispatchPlan::default()
        };
        if gate == Gate::Probe && !self.picks.is_empty() {
            let health = plan.probe.insert(health.clone());
            health.send_probe(pool, self.now);
            // Its dispatcher may die before it has the answer.
            plan.wake_at = health.pause.map(|pause| pause.until);
        }
        for (id, entry) in self.passed_over.iter().filter(|(id, _)| !self.picks.contains_key(*id)) {
            if self.facts.tenants[id].as_ref().is_some_and(|state| state.starves_at(entry, busy, self.now)) {
                plan.reservations.push((id.clone(), self.now + pool.longest_render));
            }
        }
        for (id, picks) in std::mem::take(&mut self.picks) {
            plan.claims.extend(self.facts.tenants.remove(&id).flatten().map(|state| TenantPicks { state, picks }));
        }
        Ok(plan)
    }
}
