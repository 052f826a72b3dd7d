//! How many submits whose reply is lost still finish without a person.

use futures::future::join_all;

use super::DEFAULT_TIMERS;
use crate::{simulate, sleep_ms};

/// A pool of 20 slots with the default timers, renders of 60 to 180 s, and orders at random times.
#[derive(Clone, Copy)]
pub struct Load {
    pub provider: &'static str,
    pub exclusive_account: bool,
    pub tasks: u64,
    pub per_hour: u64,
}

#[derive(Debug, serde::Serialize)]
pub struct Recovered {
    pub lost: usize,
    pub without_a_person: usize,
}

/// Loses 15% of the replies to submits. The audit at its end fails on a second bill or a wrong match.
pub fn run(seed: u64, Load { provider, exclusive_account, tasks, per_hour }: Load) -> Recovered {
    let policy = format!(
        "plans.pro.max_active = 20
        models.polled.provider_model = 'acme/video'
        pools.polled.provider = '{provider}'
        pools.polled.account_id = 'sandbox-user'
        pools.polled.exclusive_account = {exclusive_account}
        pools.polled.slots = 20
        {DEFAULT_TIMERS}"
    );
    simulate(seed, &[0, 1500, -1500], &policy, async |world| {
        let clients = join_all(["a", "b", "c", "d"].map(|name| world.tenant(name))).await;
        world.renders_take(60_000, 180_000);
        world.chaos.faults().submit_reply_lost = 0.15;
        let world = &world;
        let clients = &clients;
        let ids = join_all((0..tasks).map(|number| async move {
            sleep_ms(world.chaos.between(0, tasks * 3_600_000 / per_hour)).await;
            world.chaos.choose(clients).create(&format!("order {number}")).await
        }))
        .await;
        while world.unfinished().iter().any(|task| task.review.is_none() || task.slot.is_some()) {
            sleep_ms(10_000).await;
        }
        let unanswered = world.provider.unanswered_prompts();
        let lost: Vec<_> =
            ids.iter().enumerate().filter(|(number, _)| unanswered.contains(&format!("order {number}"))).collect();
        let without_a_person = lost.iter().filter(|(_, id)| world.state(id) == "ready").count();
        let recovered = Recovered { lost: lost.len(), without_a_person };
        world.settle().await;
        assert_eq!(world.chaos.violations(), [""; 0]);
        recovered
    })
}
