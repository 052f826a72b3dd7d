//! One seeded run: a random load and random faults, then calm, then the audit.

mod branches;
mod consumers;
mod deployments;
mod leaving;
mod month_end;
mod policies;
mod upheavals;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use branches::missed_branches;
use futures::future::join_all;
use reelq_core::Duration;
use reelq_sandbox::{Reception, Script};
use serde_json::json;

use self::leaving::Leaver;
use self::policies::{cap_on_fallback, policy, providers};
use crate::idleness::Expected;
use crate::lasting::{Lasting, SECOND_KEY, WRONG_ADDRESS};
use crate::{Chaos, Client, Faults, World, simulate_as, sleep_ms};

const ORDERS: u64 = 118;
const STORM_MS: u64 = 240_000;
const TENANTS: [(&str, &str, &str); 6] = [
    ("busy", "pro", "1000"),
    ("second", "pro", "1000"),
    ("third", "pro", "1000"),
    ("poor", "pro", "3"),
    ("small", "free", "1000"),
    ("gifted", "pro", "0.3"),
];

/// The troubles that may last for a whole storm.
const LASTING: [[Lasting; 3]; 2] = [
    [Lasting::Prompt("[barred]"), Lasting::Model("acme/retired"), Lasting::Account(SECOND_KEY)],
    [Lasting::Prompt("[barred]"), Lasting::Model("acme/retired"), Lasting::Quota(SECOND_KEY)],
];
/// How soon a task that none of them touches must start, once its tenant has room and a slot is free: three times `retry_max`.
const HEALTHY_START: Duration = Duration::seconds(60);

#[derive(Debug, PartialEq)]
pub struct Run {
    pub tasks: usize,
    pub bills: usize,
    pub conflicts: u64,
    /// A digest of every call and its time.
    pub trace: u64,
    pub violations: Vec<String>,
    pub log: String,
    /// How often it reached each branch.
    pub reached: BTreeMap<String, u64>,
}

pub fn run(seed: u64) -> Run {
    // One seed in four has no faults, where a missing ring cannot hide behind the sweep.
    let is_fair = seed.is_multiple_of(4);
    let skews: &[i64] = if is_fair { &[0, 0, 0] } else { &[0, 1500, -1500] };
    let first_policy = format!("version = 'v0'\n{}", providers(seed));
    simulate_as(deployments::hosting(seed), seed, skews, &first_policy, async |world| {
        let lasting = &LASTING[(seed / 4 % 2) as usize];
        world.apply(&policy(&world.chaos, seed, 1)).await;
        world.provider.moderator().screens_all = consumers::is_moderated(seed);
        deployments::mark_crowds(&world, seed).await;
        sleep_ms(5000).await;
        let mut clients = Vec::new();
        for (name, plan, limit) in TENANTS {
            clients.push(world.tenant_with(name, plan, limit, world.chaos.choose(&["day", "month", "total"])).await);
        }
        let leavers = [Leaver::arrive(&world, 0).await, Leaver::arrive(&world, 1).await];
        clients[1].call("PUT", "/v1/webhook", json!({ "url": "https://tenant.test/hook" })).await;
        if world.chaos.chance(0.3) {
            world.admin().call("PUT", "/admin/v1/webhook", json!({ "url": "https://tenant.test/all" })).await;
        }
        let chaos = world.chaos.clone();
        let trouble = if is_fair { 0.02 } else { chaos.choose(&[0.02, 0.1, 0.3]) };
        world.provider.script_all(move |_| script(&chaos, trouble));
        if is_fair {
            tokio::spawn(world.clone().watch_for_idleness(Expected::Undisturbed, Duration::seconds(7)));
            tokio::spawn(world.clone().watch_for_idleness(Expected::UntouchedBy(lasting), HEALTHY_START));
        } else {
            *world.chaos.faults() = deployments::possible(faults(&world.chaos), seed);
        }
        world
            .provider
            .keep_refusing(&Vec::from_iter(lasting.iter().copied().filter(|_| is_fair || world.chaos.chance(0.5))));
        let orders = join_all((0..ORDERS).map(|number| order(&world, &clients, seed, number)));
        let (leavers, ..) = futures::join!(
            join_all(leavers.into_iter().map(|leaver| leaver.leave(&world, is_fair))),
            orders,
            operate(&world, seed, is_fair),
            consumers::operate(&world, is_fair),
            join_all((0..2).map(|number| leaving::erase_a_shared_upload(&world, &clients[number], number))),
            upheavals::step_clocks(&world, seed),
            upheavals::recover_the_table(&world, seed),
        );
        tokio::spawn(world.clone().watch_for_idleness(Expected::Undisturbed, Duration::seconds(130)));
        let tasks = crate::chaos::lock(&world.receipts).tasks.len();
        tokio::spawn(free_what_is_left(world.clone(), seed));
        world.calm_down().await;
        for leaver in leavers {
            leaver.audit(&world).await;
        }
        month_end::audit_bills(&world, seed.is_multiple_of(5)).await;
        month_end::audit_statements(&world).await;
        world.settle().await;
        let bills = world.billed_prompts().len();
        let conflicts = world.table.usage().conflicts;
        let log = world.log();
        branches::LOGGED.iter().flat_map(|message| log.matches(message)).for_each(|message| world.chaos.reach(message));
        Run {
            tasks,
            bills,
            conflicts,
            reached: world.chaos.reached(),
            trace: world.chaos.trace(),
            violations: world.chaos.violations(),
            log,
        }
    })
}

/// A task that a wrong address has admitted goes back to that if its model is then replaced, until somebody moves it.
/// One that an account has struck out rightly waits for the other's cap, until somebody raises that.
async fn free_what_is_left(world: Arc<World>, seed: u64) {
    sleep_ms(600_000).await;
    // As the runbook says, since a move misses a task that is being sent.
    for _ in 0..5 {
        world.admin().call("POST", "/admin/v1/models/fading/move", json!({ "note": "operator-words" })).await;
        sleep_ms(1000).await;
    }
    sleep_ms(3_600_000).await;
    world.apply(&policy(&world.chaos, seed, 999).replace("max_cost_per_day = '", "max_cost_per_day = '100")).await;
}

/// Each fault is off, rare or frequent, so that some runs are dominated by a single kind.
fn faults(chaos: &Chaos) -> Faults {
    let rate = |most: f64| chaos.choose(&[0.0, most / 10.0, most / 3.0, most]);
    Faults {
        throttled: rate(0.1),
        reply_lost: rate(0.15),
        transaction_torn: rate(0.6),
        index_stale: rate(0.6),
        page_short: rate(0.3),
        ring_lost: rate(0.3),
        ring_late: rate(0.3),
        ring_repeated: rate(0.4),
        death: rate(0.15),
        stall: rate(0.1),
        sweep_irregular: rate(0.5),
        storage_failed: rate(0.3),
        secret_unreadable: rate(0.05),
        unreachable: rate(0.1),
        submit_reply_lost: rate(0.2),
        status_garbled: rate(0.3),
        download_broken: rate(0.6),
        callback_lost: rate(0.7),
        callback_late: rate(0.6),
        callback_repeated: rate(0.6),
    }
}

fn script(chaos: &Chaos, trouble: f64) -> Script {
    use Reception::{Accept, Busy, Invalid, NoCredit, NoId, ProxyError, RateLimit};
    Script {
        reception: if chaos.chance(trouble) {
            chaos.choose(&[ProxyError, NoId, RateLimit, Busy, Busy, NoCredit, Invalid])
        } else {
            Accept
        },
        render: Duration::from_millis(chaos.between(0, chaos.choose(&[500, 15_000, 15_000, 50_000]))),
        fails: chaos.chance(0.1),
    }
}

/// One order: perhaps in a burst, perhaps clicked twice, perhaps cancelled.
async fn order(world: &Arc<World>, clients: &[Client], seed: u64, number: u64) {
    let chaos = &world.chaos;
    sleep_ms(if chaos.chance(0.4) { 50_000 * chaos.between(0, 3) } else { chaos.between(0, STORM_MS) }).await;
    let tenant = chaos.choose(&[0, 0, 0, 0, 1, 1, 1, 2, 2, 3, 4, 5, 5]);
    let client = if chaos.chance(0.2) {
        world.user(TENANTS[tenant].0, "ann", upheavals::lasting_claims())
    } else {
        clients[tenant].clone()
    };
    let mut fields = json!({
        "model": if chaos.chance(0.08) { "fading" } else { chaos.choose(&["polled", "hooked"]) },
        "feature": if tenant == 4 { "generate" } else { chaos.choose(&["preview", "generate", "generate", "bulk"]) },
        "seconds": chaos.choose(&[5, 10]),
        "allow_fallback": chaos.chance(0.3),
    });
    if fields["model"] == "hooked" && fields["feature"] == "generate" && tenant < 2 && chaos.chance(0.4) {
        fields["inputs"] =
            json!([{ "role": chaos.choose(&["first_frame", "reference"]), "upload": client.upload(crate::PNG).await }]);
    }
    if fields["model"] != "fading" && chaos.chance(0.3) {
        fields["options"] = json!({ "audio": chaos.chance(0.5), "avoid": "private-words" });
    }
    if client.token.starts_with("rq_") && chaos.chance(0.3) {
        fields["batch"] = "catalogue".into();
    }
    let tag = if chaos.chance(0.08) { chaos.choose(&[" [barred]", " [block]"]) } else { "" };
    let prompt = format!("private-words {number}{tag}");
    if fields["batch"].is_string() && chaos.chance(0.3) {
        let prompts = Vec::from_iter((0..chaos.between(2, 5)).map(|row| format!("{prompt} row {row}")));
        join_all((0..chaos.choose(&[1, 1, 2])).map(|_| client.post_batch("catalogue", &prompts, &fields))).await;
        return;
    }
    // A step forwards is taken for time that has passed, after which a retry with no key is a new call.
    if chaos.chance(0.15) && !upheavals::steps_clocks(seed) {
        // The auditor finds a second task for this prompt, or a second bill.
        let fields = json!({ "model": fields["model"], "feature": fields["feature"], "prompt": prompt });
        client.create_video(&fields, chaos.choose(&[1, 1, 2])).await;
        return;
    }
    let replies = join_all((0..chaos.choose(&[1, 1, 1, 3])).map(|_| client.post(&prompt, fields.clone()))).await;
    let ids: Vec<_> = replies.iter().filter(|reply| reply.status < 300).map(|reply| reply.text("id")).collect();
    let created = replies.iter().filter(|reply| reply.status == 202).count();
    chaos.require(created <= 1 && ids.iter().all(|id| *id == ids[0]), || format!("one key made {replies:?}"));
    for id in ids.iter().filter(|_| chaos.chance(0.15)) {
        sleep_ms(chaos.between(0, chaos.choose(&[400, 400, 30_000]))).await;
        match chaos.between(0, 9) {
            0 => client.call("POST", "/v1/batches/catalogue/cancel", json!(null)).await,
            1..4 => client.call("DELETE", &format!("/v1/tasks/{id}/content"), json!(null)).await,
            _ => client.cancel(id).await,
        };
    }
}

async fn operate(world: &Arc<World>, seed: u64, is_fair: bool) {
    let chaos = &world.chaos;
    let mut version = 1;
    let until = chaos.now() + Duration::from_millis(STORM_MS);
    while chaos.now() < until {
        sleep_ms(chaos.between(5000, 30_000)).await;
        match chaos.between(0, 13) {
            0 | 7 => {
                version += 1;
                let caps = [cap_on_fallback(chaos), consumers::cap_on_class(chaos)].join("\n");
                world.apply(&format!("{}\n{caps}", policy(chaos, seed, version))).await;
            }
            8 => {
                let good = crate::chaos::lock(&world.table.mirror).policy().expect("a policy").version.clone();
                version += 1;
                let wrong =
                    format!("pools.{}.base_url = 'https://{WRONG_ADDRESS}'", chaos.choose(&["polled", "hooked"]));
                let mut bad = format!("{}\n{wrong}", policy(chaos, seed, version));
                if good.as_str() == "v1" {
                    bad = bad.replace("acme/successor", "acme/retired");
                }
                world.apply(&bad).await;
                sleep_ms(chaos.between(5000, 30_000)).await;
                let reply =
                    world.admin().call("POST", &format!("/admin/v1/policy/versions/{good}/apply"), json!(null)).await;
                chaos.require(reply.status == 200, || format!("a rollback was refused: {reply:?}"));
                chaos.reach("a wrong address was rolled back");
            }
            1 => {
                let plan = chaos.choose(&["pro", "pro", "free"]);
                let limit = chaos.choose(&["2", "5", "1000"]);
                world.put_tenant("poor", plan, limit, chaos.choose(&["day", "month", "total"])).await;
            }
            2 if !is_fair && chaos.chance(0.5) => world.provider.go_down(Duration::seconds(chaos.between(5, 40))),
            3 => {
                let credit = json!({ "amount": "0.60", "reference": format!("invoice {}", chaos.between(0, 1)) });
                let kind = chaos.choose(&["credits", "credits", "debits"]);
                world.admin().call("POST", &format!("/admin/v1/tenants/poor/{kind}"), credit).await;
                let charged = crate::chaos::lock(&world.table.mirror)
                    .finished
                    .values()
                    .rfind(|task| !task.charged().is_zero())
                    .cloned();
                if let Some(task) = charged {
                    world
                        .admin()
                        .call(
                            "POST",
                            &format!("/admin/v1/tasks/{}/refund", task.id),
                            json!({ "note": "operator-words" }),
                        )
                        .await;
                }
            }
            4 => {
                let (target, stop) = chaos.choose(&[("pools/polled", "pause"), ("tenants/third", "suspend")]);
                for verb in [stop, "resume"] {
                    let body = if verb == "suspend" { json!({ "note": "operator-words" }) } else { json!({}) };
                    let reply = world.admin().call("POST", &format!("/admin/v1/{target}/{verb}"), body).await;
                    chaos.require(!(400..500).contains(&reply.status), || format!("{verb} was refused: {reply:?}"));
                    sleep_ms(chaos.between(0, 10_000)).await;
                }
            }
            5 => {
                let audit = world.admin().audit().await;
                chaos.require(audit.is_empty() || chaos.has_torn(), || format!("reelq's own audit found {audit:?}"));
            }
            6 => {
                version += 1;
                world.apply(&policy(chaos, seed, version)).await;
                let reply = world
                    .admin()
                    .call("POST", "/admin/v1/models/fading/move", json!({ "note": "operator-words" }))
                    .await;
                chaos.require(!(400..500).contains(&reply.status), || format!("a move was refused: {reply:?}"));
            }
            _ => world.work_the_review_list(true).await,
        }
    }
    // The calm has no cap that could keep a task until another day.
    sleep_ms(if is_fair { 70_000 } else { 0 }).await;
    world.apply(&policy(chaos, seed, version + 1)).await;
}
