//! A dispatch pass: fill one pool's free slots.

use std::collections::{BTreeMap, BTreeSet};

use futures::channel::mpsc::{self, UnboundedSender};
use futures::{FutureExt, StreamExt, future};
use reelq_core::{Actor, Duration, Floor, Gate, Instant, Pool, PoolHealth, PoolName, Ring, TaskId, TenantId, Waits};
use reelq_store::{LinePage, LineStart};

use super::Dispatcher;
use super::claim::Prepared;
use super::lines::{FIRST_PAGE, Lines, Pick};
use crate::engine::{Patience, persist};
use crate::error::Error;

/// After this long a pass hands over to a new one, which has a whole invocation ahead of it.
const LONGEST_PASS: Duration = Duration::seconds(2);

/// One tenant's claims go a few at a time, so a round ends at this many rather than keep other tenants waiting.
const CLAIMS_PER_TENANT: usize = 16;

/// What a pass is working on.
pub(super) struct Pass<'a> {
    pub name: &'a PoolName,
    pub deadline: Instant,
    pub submits: UnboundedSender<Prepared>,
}

impl Dispatcher {
    /// Claims while it has the pool's turn. Submits start as their claims commit, and outlast the turn.
    pub(super) async fn pass(&self, name: &PoolName, deadline: Instant) -> Result<(), Error> {
        let (submits, claimed) = mpsc::unbounded();
        let (started, first_starts) = mpsc::unbounded();
        let claimed = claimed.map(move |claimed: Prepared| {
            _ = claimed.task.first_wait().map(|wait| started.unbounded_send((claimed.task.cohort(), Waits::of(wait))));
            claimed
        });
        let submitting = claimed.for_each_concurrent(None, |claimed| self.submit(claimed, deadline)).boxed();
        let recording = async { self.engine.record_waits(first_starts.collect().await).await };
        future::join3(self.take_turn(Pass { name, deadline, submits }), submitting, recording).await.0
    }

    async fn take_turn(&self, pass: Pass<'_>) -> Result<(), Error> {
        let (engine, holder) = (&self.engine, self.engine.random().number());
        if !persist!(engine, Patience::BRIEF, self.turns.take(engine, pass.name, holder).await)? {
            return Ok(());
        }
        let again = match self.rounds(&pass, holder).await {
            Ok(true) => return Ok(()),
            Ok(false) => Ring::pool(pass.name.clone()),
            // A passing fault deserves another try soon. A lasting one is left to the sweep, lest it spin.
            Err(Error::Store(error)) if error.is_passing() => {
                tracing::warn!(pool = %pass.name, %error, "dispatch pass interrupted");
                Ring::pool_at(pass.name.clone(), engine.now() + Duration::seconds(1))
            }
            Err(error) => {
                self.turns.abandon(engine, pass.name, holder).await;
                return Err(error);
            }
        };
        self.turns.abandon(engine, pass.name, holder).await;
        engine.ring(vec![again]).await;
        Ok(())
    }

    /// True once nothing is left to do and the turn is over; false if time ran out first.
    async fn rounds(&self, pass: &Pass<'_>, holder: u64) -> Result<bool, Error> {
        let until = self.engine.now() + LONGEST_PASS;
        let mut unfit = BTreeSet::new();
        while self.engine.now() < until {
            if Box::pin(self.round(pass, &mut unfit)).await? {
                continue;
            }
            if self.turns.finish(&self.engine, pass.name, holder).await? {
                return Ok(true);
            }
            unfit.clear();
        }
        Ok(false)
    }

    /// Looks at the pool once and claims what it can. Returns whether another look could start more.
    async fn round(&self, pass: &Pass<'_>, unfit: &mut BTreeSet<TaskId>) -> Result<bool, Error> {
        let (engine, store, name) = (&self.engine, self.engine.store(), pass.name);
        let first = store.line(name, LineStart::First, FIRST_PAGE).await?;
        if first.entries.is_empty() {
            return Ok(false);
        }
        let (health, busy) = future::try_join(store.health(name), store.slots(name)).await?;
        let (pool, gate) = (self.limits(name, &first).await?, health.gate(engine.now()));
        let mut floor = Floor::new(&pool, &busy);
        if gate == Gate::Closed {
            return self.divert(name).await.map(|()| false);
        }
        if floor.room() == 0 {
            return Ok(false);
        }

        let mut lines = Lines::open(engine, name, first).await?;
        lines.unfit = unfit.clone();
        lines.drop_keyless(&pool).await;
        if gate == Gate::Probe {
            lines.keep_for_probe(&pool);
        }
        let (mut picks, mut cut_short) = (BTreeMap::<TenantId, Vec<Pick>>::new(), false);
        while let Some(pick) = lines.pick(&mut floor).await? {
            let of_tenant = picks.entry(pick.entry.tenant.clone()).or_default();
            of_tenant.push(pick);
            cut_short = of_tenant.len() == CLAIMS_PER_TENANT;
            if gate == Gate::Probe {
                self.send_probe(name, &pool, health.clone()).await?;
            }
            if cut_short || gate == Gate::Probe {
                break;
            }
        }
        for tenant in lines.starving(&busy).iter().filter(|tenant| !picks.contains_key(*tenant)).collect::<Vec<_>>() {
            // If this loses a race, a later pass does it.
            _ = store.reserve_turn(tenant, name, engine.now() + pool.longest_render).await;
        }
        let is_healthy = health.failures == 0 && health.pause.is_none();
        let claims =
            picks.into_iter().map(|(id, picks)| self.claim_all(pass, lines.take_account(&id), picks, is_healthy));
        let outcomes = future::join_all(claims).await.into_iter().collect::<Result<Vec<_>, _>>()?;
        unfit.extend(outcomes.iter().flat_map(|claims| claims.unfit_tasks.clone()));
        let missed = outcomes.iter().any(|claims| claims.missed);
        Ok(missed || (floor.room() > 0 && (cut_short || outcomes.iter().any(|claims| claims.promoted))))
    }

    /// Slots and guarantees follow the current policy. A task admitted just as its pool was dropped still has its own.
    async fn limits(&self, name: &PoolName, first: &LinePage) -> Result<Pool, Error> {
        match self.engine.current_policy().await?.pools.get(name) {
            Some(pool) => Ok(pool.clone()),
            None => Ok(self.engine.policy(&first.entries[0].policy).await?.pools[name].clone()),
        }
    }

    async fn send_probe(&self, name: &PoolName, pool: &Pool, mut health: PoolHealth) -> Result<(), Error> {
        health.send_probe(pool, self.engine.now());
        Ok(self.engine.store().save_health(name, health).await?)
    }

    /// Moves the tasks that may leave a paused pool to their fallbacks.
    async fn divert(&self, name: &PoolName) -> Result<(), Error> {
        let (engine, policy) = (&self.engine, self.engine.current_policy().await?);
        if !policy.models.values().any(|model| model.pool == *name && model.fallback.is_some()) {
            return Ok(());
        }
        let entries = engine.store().line(name, LineStart::First, usize::MAX).await?.entries;
        let movable = entries.into_iter().filter(|entry| entry.may_fall_back).map(|entry| entry.task);
        for task in engine.store().readable_tasks(movable.take(100).collect()).await? {
            engine.apply(task, Actor::Dispatcher, |draft| draft.fall_back()).await?;
        }
        Ok(())
    }
}
