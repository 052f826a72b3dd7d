//! What a deep backlog does to dispatching, and how fast one expires.

use reelq_core::{Duration, Reason};
use serde::Serialize;

use super::{measure, quantile};
use crate::sleep_ms;

#[derive(Debug, Serialize)]
pub struct Dispatching {
    pub read_units_a_dispatch: f64,
    pub free_slot_to_submit_p95_ms: f64,
    pub read_units_a_sweep: f64,
}

/// A pool of 20 slots with renders of 5 to 60 s, for ten minutes after it has filled.
pub fn dispatching(tenants: usize, backlog: usize) -> Dispatching {
    const SLOTS: usize = 20;
    measure(1, &format!("pools.polled.slots = {SLOTS}"), async |world| {
        world.renders_take(5000, 60_000);
        world.fill(tenants, backlog / tenants, world.chaos.now()).await;
        world.start();
        sleep_ms(4000).await;
        let before = world.table.usage();
        let sweeps_before = world.lambda.traffic().sweeps;
        sleep_ms(600_000).await;
        let after = world.table.usage();
        let submits = world.provider.requests("POST");
        let frees = world.steps().into_iter().filter(|step| step.slots_taken < 0);
        let delays = frees.zip(&submits[SLOTS..]).map(|(freed, next)| next.since(freed.at).millis() as f64);
        Dispatching {
            read_units_a_dispatch: (after.read_units_of_passes - before.read_units_of_passes)
                / (submits.len() - SLOTS) as f64,
            free_slot_to_submit_p95_ms: quantile(delays.collect(), 0.95),
            read_units_a_sweep: (after.read_units_of_sweeps - before.read_units_of_sweeps)
                / (world.lambda.traffic().sweeps - sweeps_before) as f64,
        }
    })
}

#[derive(Debug, Serialize)]
pub struct Expiry {
    pub cleared_in_minutes: f64,
    pub longest_gap_between_polls_seconds: f64,
}

/// One tenant's waiting tasks all pass their deadline, while four more of its tasks are polled every ten seconds.
pub fn expiry(tasks: usize) -> Expiry {
    measure(1, "classes.standard.start_within = '3h'", async |world| {
        let deadline = world.chaos.now() + Duration::hours(3);
        world.renders_take(3_000_000, 3_000_000);
        world.fill(1, tasks + 4, world.chaos.now()).await;
        sleep_ms(deadline.since(world.chaos.now()).millis() - 30_000).await;
        world.start();
        world.until("the backlog has expired", || world.unfinished_count() == 4).await;
        let cleared = world.steps().into_iter().rfind(|step| step.reason == Some(Reason::StartDeadlinePassed));
        let polls = world.bills("a cat").into_iter().map(|job| world.provider.requests(&job.id));
        let gaps =
            polls.flat_map(|times| Vec::from_iter(times.windows(2).map(|pair| pair[1].since(pair[0]).as_seconds())));
        Expiry {
            cleared_in_minutes: cleared.expect("some have expired").at.since(deadline).as_seconds() / 60.0,
            longest_gap_between_polls_seconds: quantile(gaps.collect(), 1.0),
        }
    })
}
