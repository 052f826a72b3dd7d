//! One damaged item or file stops nothing else, and somebody is told.

use std::process::Stdio;

use reelq_core::Duration;
use reelq_engine::Metric;
use reelq_tests::{Server, World, simulate, sleep_ms};
use serde_json::{Value, json};

use crate::scenario;

fn garble(world: &World, pk: &str, sk: &str) {
    world.chaos.expect_damage();
    let update = json!({
        "Key": { "pk": { "S": pk }, "sk": { "S": sk } },
        "UpdateExpression": "SET doc = :doc",
        "ConditionExpression": "attribute_exists(pk)",
        "ExpressionAttributeValues": { ":doc": { "S": "{garbled" } },
    });
    world.table.directly("UpdateItem", update);
}

#[test]
fn an_unreadable_task_stops_no_claim_expiry_list_or_metric() {
    simulate(1, &[0], "plans.pro.max_active = 2\nclasses.interactive.start_within = '30s'", async |world| {
        let acme = world.tenant("acme").await;
        let admin = world.admin();
        admin.call("POST", "/admin/v1/pools/polled/pause", Value::Null).await;
        let mut ids = Vec::new();
        for (number, feature) in
            ["generate", "generate", "generate", "generate", "preview", "preview"].iter().enumerate()
        {
            ids.push(acme.create_with(&number.to_string(), json!({ "feature": feature })).await);
        }
        // One is first in line, one is first in the backlog, and one is about to expire.
        for id in [&ids[0], &ids[2], &ids[4]] {
            garble(&world, &format!("TASKS#{}", &id[14..30]), id);
        }
        acme.wait(&ids[5], "cancelled").await;
        admin.call("POST", "/admin/v1/pools/polled/resume", Value::Null).await;
        acme.wait(&ids[1], "ready").await;
        acme.wait(&ids[3], "ready").await;

        assert_eq!(acme.list("/v1/tasks").await.len(), 3);
        assert!(world.engine().metrics().await.failure.is_none() && world.log().contains("unreadable item"));
        assert_eq!(admin.audit().await.iter().filter(|finding| finding["check"] == "unreadable").count(), 3);
        assert_eq!(world.chaos.violations(), [""; 0]);
    });
}

#[test]
fn an_unreadable_tenant_slot_or_health_stops_no_other_tenant() {
    for (pk, sk) in [("TENANT#first", "TENANT"), ("SLOTS#polled", "00000"), ("POOL#polled", "HEALTH")] {
        simulate(1, &[0], "plans.pro.max_active = 1", async |world| {
            let first = world.tenant("first").await;
            let second = world.tenant("second").await;
            world.admin().call("POST", "/admin/v1/pools/polled/pause", Value::Null).await;
            world.admin().call("POST", "/admin/v1/pools/polled/resume", Value::Null).await;
            for prompt in ["running [slow]", "queued", "accepted"] {
                first.create(prompt).await;
            }
            world.billed("running [slow]").await;
            garble(&world, pk, sk);
            second.wait(&second.create("cat").await, "ready").await;
            sleep_ms(70_000).await;
            assert!(world.log().contains("unreadable item"), "{pk}");
            assert_eq!(world.chaos.violations(), [""; 0]);
        });
    }
}

#[test]
fn an_unreadable_policy_can_be_replaced() {
    simulate(1, &[0], "", async |world| {
        let acme = world.tenant("acme").await;
        let activation = json!({ "number": 1, "version": "v2", "at": 0, "by": "admin" }).to_string();
        for (sk, doc) in [("VERSION#v2", "{garbled"), ("CURRENT", &activation)] {
            let item = json!({ "pk": { "S": "POLICY" }, "sk": { "S": sk }, "doc": { "S": doc }, "rev": { "N": "1" } });
            world.table.directly("PutItem", json!({ "Item": item }));
        }
        sleep_ms(5000).await;
        assert_eq!(acme.post("cat", json!({})).await.status, 500);
        assert_eq!(world.apply("version = 'v3'").await.status, 200);
        acme.wait(&acme.create("cat").await, "ready").await;
    });
}

#[test]
fn a_figure_that_cannot_be_measured_is_left_out_and_the_others_stay() {
    simulate(1, &[0], "", async |world| {
        let acme = world.tenant("acme").await;
        acme.wait(&acme.create("[lose]").await, "checking").await;
        let key = json!({ "pk": { "S": "POOL#hooked" }, "sk": { "S": "HEALTH" }, "v": { "N": "999" } });
        world.table.directly("PutItem", json!({ "Item": key }));
        let metrics = world.engine().metrics().await;
        let value = |metric| metrics.samples.iter().find(|sample| sample.metric == metric).map(|sample| sample.value);
        assert_eq!(
            [Metric::UnderReview, Metric::BusySlots, Metric::PausedPools].map(value),
            [Some(1.0), Some(1.0), None]
        );
        assert!(metrics.failure.is_some());
    });
}

#[test]
fn a_passing_fault_of_the_secrets_store_is_not_taken_for_a_bad_account() {
    scenario("", async |world| {
        let acme = world.tenant("acme").await;
        world.chaos.faults().secret_unreadable = 1.0;
        let id = acme.create("cat").await;
        sleep_ms(20_000).await;
        world.chaos.faults().secret_unreadable = 0.0;
        acme.wait(&id, "ready").await;
        assert!(world.log().contains("no provider key") && !world.log().contains("Account"));
    });
}

#[tokio::test]
async fn an_emptied_table_beside_stored_videos_is_refused_every_time() {
    let server = Server::new("pools.polled.poll_every = '50ms'", Duration::default()).await;
    let mut process = server.start().await;
    let key = server.tenant("acme").await;
    server.settled(&key, &server.create(&key, "polled", "cat").await).await;
    process.kill().await.unwrap();
    let table = server.folder.path().join("reelq-data/table.sqlite");
    for damage in [|table| std::fs::write(table, ""), std::fs::remove_file] {
        damage(&table).unwrap();
        let refused = server.command().stdout(Stdio::null()).output().await.unwrap();
        let told = String::from_utf8(refused.stderr).unwrap();
        assert!(!refused.status.success() && told.contains("missing or empty") && told.contains("backup"), "{told}");
    }
}

#[test]
fn an_unreadable_head_of_the_line_does_not_keep_the_sweep_from_ringing_for_the_rest() {
    simulate(1, &[0], "", async |world| {
        let acme = world.tenant("acme").await;
        let head = json!({ "pk": { "S": "LINE#polled" }, "sk": { "S": "0" }, "doc": { "S": "{}" } });
        world.table.directly("PutItem", json!({ "Item": head }));
        garble(&world, "LINE#polled", "0");
        world.chaos.faults().ring_lost = 1.0;
        let id = acme.create("cat").await;
        sleep_ms(2000).await;
        world.chaos.faults().ring_lost = 0.0;
        assert_eq!(world.state(&id), "queued");
        acme.wait(&id, "ready").await;
    });
}
