//! A clock that is wrong for a while, and is then put right.

use reelq_core::internal::Intent;
use reelq_core::{Duration, Instant, Restore};
use reelq_sandbox::{Outcome, Reception};
use reelq_tests::{Trouble, sleep_ms};
use serde_json::{Value, json};

use crate::{received, scenario};

const MINUTE: i64 = 60_000;
const DAY: i64 = 24 * 60 * MINUTE;
/// A run begins two minutes before midnight.
const PAST_MIDNIGHT_MS: u64 = 2 * 3_600_000;

#[test]
fn one_order_made_a_month_ahead_freezes_neither_a_budget_nor_a_cap() {
    let policy = "pools.polled = { max_cost_per_day = '0.20', max_submits_per_minute = 1 }
        keep_results = '90d'
        models.polled.sizes = [{ size = '1280x720', price_per_second = '0.05', cost_per_second = '0.03' }]";
    scenario(policy, async |world| {
        let acme = world.tenant_with("acme", "pro", "0.25", "day").await;
        let other = world.tenant("other").await;
        sleep_ms(PAST_MIDNIGHT_MS).await;
        world.chaos.set_clocks(30 * DAY);
        acme.wait(&acme.create("ahead").await, "ready").await;
        world.chaos.set_clocks(0);
        let midnight = world.chaos.now().next_midnight();
        assert_eq!(acme.get("/v1/budget").await["period_ends_at"], midnight.to_string());
        let at_the_cap = other.create("waits for midnight").await;
        sleep_ms(600_000).await;
        assert_eq!(world.state(&at_the_cap), "queued", "what was spent under the wrong clock is today's");
        assert!(
            ["gone back", "period ended too far ahead", "day ended too far ahead"]
                .iter()
                .all(|words| world.log().contains(words))
        );

        world.lambda.configure(|settings| settings.sweeps_stopped = true);
        sleep_ms(midnight.since(world.chaos.now()).millis()).await;
        world.lambda.configure(|settings| settings.sweeps_stopped = false);
        other.wait(&at_the_cap, "ready").await;
        let next = acme.create_with("next day", crate::hooked()).await;
        assert_eq!(
            world
                .admin()
                .get(&format!("/admin/v1/tenants/acme/tasks?from={midnight}&to={}", midnight + Duration::days(1)))
                .await["data"][0]["id"],
            next
        );
    });
}

#[test]
fn an_order_pulls_its_period_in_where_no_sweep_has_seen_the_step() {
    scenario("keep_results = '90d'", async |world| {
        let acme = world.tenant_with("acme", "pro", "0.25", "day").await;
        sleep_ms(PAST_MIDNIGHT_MS).await;
        world.lambda.configure(|settings| settings.sweeps_stopped = true);
        world.chaos.set_clocks(30 * DAY);
        acme.wait(&acme.create("ahead").await, "ready").await;
        world.chaos.set_clocks(0);
        assert_eq!(acme.post("today", json!({})).await.status, 402);
        sleep_ms(DAY as u64).await;
        assert_eq!(acme.post("tomorrow", json!({})).await.status, 202);
    });
}

#[test]
fn a_step_forwards_during_a_submit_loses_no_job_id() {
    scenario("plans.pro.max_active = 10", async |world| {
        let acme = world.tenant("acme").await;
        sleep_ms(55_000).await;
        let mut ids = Vec::new();
        for number in 0..10 {
            world.provider.trouble("POST", Trouble::SlowReply(8000));
            ids.push(acme.create(&format!("cat {number}")).await);
        }
        world.billed("cat 9").await;
        world.table.trap("provider_accepted", reelq_tests::Trap::Conflict);
        world.chaos.set_clocks(20 * MINUTE);
        for id in &ids {
            acme.wait(id, "ready").await;
        }
        assert!(!world.log().contains("could not be saved"));
    });
}

#[test]
fn a_step_backwards_does_not_put_off_a_mend() {
    scenario("", async |world| {
        world.tenant("acme").await;
        sleep_ms(130_000).await;
        let mend = Intent::MendTenant { tenant: "acme".parse().unwrap(), scan: None };
        world.store().save_intent(&mend, world.chaos.now() + Duration::minutes(1)).await.unwrap();
        world.chaos.set_clocks(-60 * MINUTE);
        world.until("the step is noticed", || world.log().contains("gone back")).await;
        sleep_ms(100_000).await;
        assert!(!world.store().due_intents(Instant::from_millis(i64::MAX), 10).await.unwrap().contains(&mend));
    });
}

#[test]
fn an_expiry_that_was_put_off_by_a_clock_that_was_ahead_is_booked_and_one_that_is_to_come_is_not() {
    scenario("", async |world| {
        let acme = world.tenant("acme").await;
        let [soon, later] = [30, 3600].map(|seconds| world.chaos.now() + Duration::seconds(seconds));
        for (amount, expires_at) in [("1", soon), ("2", later)] {
            let gift = json!({ "amount": amount, "reference": amount, "expires_at": expires_at.to_string() });
            world.admin().call("POST", "/admin/v1/tenants/acme/credits", gift).await;
        }
        // As a sweep leaves it that has failed to book it.
        let failed = Intent::BookExpiries { tenant: "acme".parse().unwrap(), at: soon, cause: "1".to_owned() };
        world.store().save_intent(&failed, world.chaos.now() + Duration::days(3)).await.unwrap();
        world.store().note_sweep(later, later).await.unwrap();
        sleep_ms(300_000).await;
        let expiries = acme.list("/v1/ledger").await.into_iter().filter(|row| row["kind"] == "expiry");
        assert_eq!(Vec::from_iter(expiries.map(|row| row["amount"].clone())), ["1.00"]);
    });
}

#[test]
fn a_step_backwards_stops_no_poll_backoff_pause_or_webhook() {
    for step in [MINUTE, 60 * MINUTE, 30 * DAY] {
        scenario("pools.polled.retry_first = '10s'", async |world| {
            let acme = world.tenant("acme").await;
            acme.call("PUT", "/v1/webhook", json!({ "url": "https://tenant.test/hook" })).await;
            let running = acme.create_with("running [slow]", crate::hooked()).await;
            world.billed("running [slow]").await;
            world.provider.script("refused", received(Reception::NoCredit));
            let refused = acme.create("refused").await;
            world.until("the pool is paused", || world.log().contains("pool paused")).await;
            world.provider.trouble("tenant.test", Trouble::Reply(500, Value::Null));
            acme.cancel(&acme.create("cancelled").await).await;
            sleep_ms(500).await;

            world.chaos.faults().callback_lost = 1.0;
            world.chaos.set_clocks(-step);
            let began = world.chaos.now();
            world.finish("running", Outcome::Succeeded);
            acme.wait(&running, "ready").await;
            assert!(world.chaos.now().since(began) < Duration::seconds(10), "a poll waited for the sweep");
            acme.wait(&refused, "ready").await;
            world.until("all three are told of", || world.provider.webhooks().len() == 3).await;
            assert!(world.chaos.now().since(began) < Duration::minutes(3));
        });
    }
}

#[test]
fn a_restore_holds_a_task_that_was_ordered_while_the_clock_was_ahead() {
    scenario("", async |world| {
        let acme = world.tenant("acme").await;
        world.admin().call("POST", "/admin/v1/pools/polled/pause", Value::Null).await;
        world.chaos.set_clocks(30 * DAY);
        let id = acme.create("cat").await;
        world.chaos.set_clocks(0);
        world.store().save_restore(&Restore::new(world.chaos.now(), world.chaos.now())).await.unwrap();
        world.until("it is held", || world.stored(&id).is_held_after_restore()).await;
    });
}

#[test]
fn a_submit_lost_and_an_erasure_made_under_a_clock_that_was_ahead_do_not_wait_for_that_date() {
    scenario("keep_results = '90d'", async |world| {
        let acme = world.tenant("acme").await;
        let erased = acme.create("erased").await;
        acme.wait(&erased, "ready").await;
        world.chaos.set_clocks(30 * DAY);
        world.provider.trouble("POST", Trouble::SlowReply(60_000));
        let lost = acme.create("lost").await;
        world.billed("lost").await;
        world.chaos.faults().ring_lost = 1.0;
        acme.call("DELETE", &format!("/v1/tasks/{erased}/content"), Value::Null).await;
        world.chaos.faults().ring_lost = 0.0;
        world.chaos.set_clocks(0);
        world.until("its slot is free", || world.stored(&lost).slot.is_none()).await;
        assert_eq!(world.store().content(&erased.parse().unwrap()).await.unwrap().prompt, None);
    });
}

#[test]
fn a_webhook_whose_day_has_passed_in_one_step_is_still_tried_again() {
    scenario("", async |world| {
        let acme = world.tenant("acme").await;
        acme.call("PUT", "/v1/webhook", json!({ "url": "https://tenant.test/hook" })).await;
        (0..2).for_each(|_| world.provider.trouble("tenant.test", Trouble::Reply(500, Value::Null)));
        acme.wait(&acme.create("cat").await, "ready").await;
        sleep_ms(500).await;
        world.chaos.set_clocks(3 * DAY);
        world.until("it is told", || !world.provider.webhooks().is_empty()).await;
    });
}

#[test]
fn a_poll_that_a_lagging_index_hides_while_a_step_back_is_followed_does_not_wait_for_its_date() {
    scenario("keep_results = '90d'", async |world| {
        let acme = world.tenant("acme").await;
        world.chaos.set_clocks(3 * DAY);
        let id = acme.create("cat [slow]").await;
        world.billed("cat [slow]").await;
        world.chaos.faults().ring_lost = 1.0;
        sleep_ms(20_000).await;
        let key = json!({ "pk": { "S": format!("TASKS#{}", world.stored(&id).id.tenant_tag()) }, "sk": { "S": id } });
        let listed = world.table.directly("GetItem", json!({ "Key": key }))["Item"].take();
        let mut hidden = listed.clone();
        hidden.as_object_mut().unwrap().remove("due_pk").unwrap();
        world.table.directly("PutItem", json!({ "Item": hidden }));
        world.chaos.set_clocks(0);
        sleep_ms(300_000).await;
        assert!(world.stored(&id).updated_at > world.chaos.now(), "it has been found");

        world.table.directly("PutItem", json!({ "Item": listed }));
        world.chaos.faults().ring_lost = 0.0;
        world.finish("cat", Outcome::Succeeded);
        acme.wait(&id, "ready").await;
    });
}

#[test]
fn a_slot_that_was_kept_under_a_clock_that_was_ahead_is_not_kept_until_that_date() {
    scenario("plans.pro.max_active = 1", async |world| {
        let acme = world.tenant("acme").await;
        acme.create("running [slow]").await;
        world.billed("running [slow]").await;
        acme.create_with("seems to starve", crate::hooked()).await;
        let next = acme.create("next").await;
        world.chaos.set_clocks(20 * MINUTE);
        sleep_ms(70_000).await;
        let state = world.engine().tenant_state(&"acme".parse().unwrap()).await.unwrap();
        assert_eq!(state.run.reserved.unwrap().0.as_str(), "hooked");

        world.admin().call("POST", "/admin/v1/pools/hooked/pause", Value::Null).await;
        world.chaos.set_clocks(0);
        world.finish("running", Outcome::Succeeded);
        sleep_ms(200_000).await;
        assert_eq!(world.state(&next), "ready");
        world.admin().call("POST", "/admin/v1/pools/hooked/resume", Value::Null).await;
    });
}
