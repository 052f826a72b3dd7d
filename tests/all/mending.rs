//! A recovered table that has half a transaction.

use futures::future::join;
use reelq_core::{Duration, Money};
use reelq_tests::{MODERATION, World, simulate, sleep_ms};
use serde_json::{Value, json};

use crate::{ADMISSION, CLAIM};

/// Tears the first such transaction once for each of its items, which alone is lost. The task's own item is among
/// them, and without that all the others are strays.
fn with_each_item_lost(request_contains: &str, policy: &str) {
    for place in 0.. {
        let items = simulate(1, &[0], &format!("plans.pro.max_active = 1\n{policy}"), async |world| {
            let (acme, other) = (world.tenant("acme").await, world.tenant("other").await);
            world.admin().call("POST", "/admin/v1/pools/polled/pause", Value::Null).await;
            for prompt in ["queued", "accepted"] {
                acme.create(prompt).await;
            }
            let work = async {
                acme.create("last").await;
                world.admin().call("POST", "/admin/v1/pools/polled/resume", Value::Null).await;
            };
            let torn = join(world.recover_within(request_contains, 1 << place), work).await.0.expect("it is torn");
            other.wait(&other.create("unrelated").await, "ready").await;
            world.release_what_is_held().await;
            world.settle().await;
            assert_eq!(world.chaos.violations(), [""; 0], "without {}", torn.items[place]);
            assert_eq!(acme.money().await[0], "0.00");
            torn.items.len()
        });
        if place + 1 == items {
            return;
        }
    }
}

#[test]
fn an_admission() {
    with_each_item_lost(ADMISSION, "");
}

#[test]
fn an_admission_that_awaits_the_moderator() {
    with_each_item_lost(ADMISSION, MODERATION);
}

#[test]
fn a_claim() {
    with_each_item_lost(CLAIM, "");
}

#[test]
fn a_charge() {
    with_each_item_lost("2-charge", "");
}

#[test]
fn a_gift_that_expires_while_a_lost_task_seems_to_hold_some_of_it_expires_whole() {
    simulate(1, &[0], "", async |world| {
        let acme = world.tenant_with("acme", "pro", "0", "total").await;
        let expires_at = (world.chaos.now() + Duration::seconds(10)).to_string();
        let gift = json!({ "amount": "1", "reference": "gift", "expires_at": expires_at });
        world.admin().call("POST", "/admin/v1/tenants/acme/credits", gift).await;
        let torn = join(world.recover_within(ADMISSION, 1), acme.hang_up_at(60, "POST", "/v1/videos", cat())).await.0;
        assert!(torn.expect("it is torn").items[0].starts_with("TASKS#"));
        sleep_ms(600_000).await;
        let ledger = acme.list("/v1/ledger").await;
        let expiries = ledger.iter().filter(|row| row["kind"] == "expiry");
        let expired: Money = expiries.map(|row| serde_json::from_value::<Money>(row["amount"].clone()).unwrap()).sum();
        assert_eq!(expired.to_string(), "1.00", "{ledger:?}");
        assert_eq!(world.admin().audit().await, [Value::Null; 0]);
    });
}

fn cat() -> Value {
    json!({ "model": "polled", "prompt": "cat" })
}

fn delete(world: &World, pk: String, sk: &str) {
    world.table.directly("DeleteItem", json!({ "Key": { "pk": { "S": pk }, "sk": { "S": sk } } }));
}

#[test]
fn the_audit_names_a_pointer_without_its_task_and_the_lane_gets_past_it() {
    simulate(1, &[0], "plans.pro.max_active = 1", async |world| {
        let acme = world.tenant("acme").await;
        world.admin().call("POST", "/admin/v1/pools/polled/pause", Value::Null).await;
        let mut ids = Vec::new();
        for prompt in ["queued", "lost", "behind it"] {
            ids.push(acme.create(prompt).await);
        }
        delete(&world, format!("TASKS#{}", &ids[1][14..30]), &ids[1]);
        let findings = world.admin().audit().await;
        let names_it = |finding: &Value| finding["check"] == "torn" && finding["subject"].to_string().contains(&ids[1]);
        assert!(findings.iter().any(names_it), "{findings:?}");

        world.admin().call("POST", "/admin/v1/pools/polled/resume", Value::Null).await;
        acme.wait(&ids[2], "ready").await;
        assert!(
            world.log().lines().any(|line| line.contains("half a transaction is mended") && line.contains(&ids[1]))
        );
        assert_ne!(acme.create("lost").await, ids[1], "its key answers again");
    });
}

#[test]
fn a_task_that_has_lost_its_prompt_fails_also_if_it_was_ordered_while_the_clock_was_ahead() {
    simulate(1, &[0], "", async |world| {
        let acme = world.tenant("acme").await;
        world.admin().call("POST", "/admin/v1/pools/polled/pause", Value::Null).await;
        world.chaos.set_clocks(3 * 86_400_000);
        let id = acme.create("lost").await;
        world.chaos.set_clocks(0);
        delete(&world, format!("TASK#{id}"), "CONTENT");
        join(world.recover_within(ADMISSION, 0), acme.create_with("whole", crate::hooked())).await;
        world.release_what_is_held().await;
        world.admin().call("POST", "/admin/v1/pools/polled/resume", Value::Null).await;
        sleep_ms(130_000).await;
        assert_eq!(world.state(&id), "failed", "{:?}", world.stored(&id));
    });
}

#[test]
fn a_tenant_whose_tasks_cannot_be_held_sends_none_of_them_and_holds_up_no_other() {
    simulate(1, &[0], "", async |world| {
        let (acme, other) = (world.tenant("acme").await, world.tenant("other").await);
        world.admin().call("POST", "/admin/v1/pools/polled/pause", Value::Null).await;
        let waiting = acme.create("waiting").await;
        join(world.recover_within(ADMISSION, 0), other.create_with("first", crate::hooked())).await;
        let key = json!({ "pk": { "S": "TENANT#acme" }, "sk": { "S": "TENANT" } });
        let mut item = world.table.directly("GetItem", json!({ "Key": key }))["Item"].take();
        let sound = item.clone();
        item["doc"]["S"] = "{garbled".into();
        world.chaos.expect_damage();
        world.table.directly("PutItem", json!({ "Item": item }));
        world.admin().call("POST", "/admin/v1/pools/polled/resume", Value::Null).await;
        other.wait(&other.create("unrelated").await, "ready").await;
        assert_eq!(world.state(&waiting), "queued");

        world.table.directly("PutItem", json!({ "Item": sound }));
        other.create("rings the pool").await;
        sleep_ms(130_000).await;
        assert!(world.stored(&waiting).is_held_after_restore() && world.bills("waiting").is_empty());
    });
}
