//! The audit and the export, on damaged counters and on tenants too large for one page.

use reelq_tests::{World, sleep_ms};
use serde_json::{Value, json};

use crate::scenario;

fn add(world: &World, pk: &str, sk: &str, counter: &str, amount: i64) {
    let update = json!({
        "Key": { "pk": { "S": pk }, "sk": { "S": sk } },
        "UpdateExpression": "ADD #n :n",
        "ExpressionAttributeNames": { "#n": counter },
        "ExpressionAttributeValues": { ":n": { "N": amount.to_string() } },
    });
    world.table.directly("UpdateItem", update);
}

#[test]
fn a_negative_counter_is_found_also_when_its_tenant_is_idle() {
    scenario("plans.pro.user.max_unfinished = 5", async |world| {
        let acme = world.tenant("acme").await;
        acme.wait(&acme.create_with("cat", json!({ "user": "ann", "batch": "spring" })).await, "ready").await;
        world.chaos.expect_damage();
        let of_user = format!("USAGE#acme#{}", reelq_core::digest(&["ann"]));
        for (pk, sk, counter) in [
            ("TENANT#acme", "RUN", "running"),
            (&of_user, "UNFINISHED", "n"),
            ("BATCHCOUNTS#acme#spring", "MOVED", "n:failed"),
        ] {
            add(world, pk, sk, counter, -1);
            let findings = world.admin().audit().await;
            assert_eq!(Vec::from_iter(findings.iter().map(|finding| &finding["check"])), ["negative"], "{pk}");
            add(world, pk, sk, counter, 1);
        }
        assert!(world.log().contains("counter `running` that is negative"));
    });
}

#[test]
fn the_audit_reads_the_slots_once_however_many_tenants_there_are() {
    scenario("pools.polled.slots = 200\nplans.pro.max_active = 200\npools.polled.poll_every = '1h'", async |world| {
        let busy = world.tenant("busy").await;
        for number in 0..200 {
            busy.create(&format!("{number} [slow]")).await;
        }
        sleep_ms(5000).await;
        world.lambda.configure(|settings| settings.sweeps_stopped = true);
        let cost = async || {
            let before = world.table.usage().read_units;
            assert_eq!(world.admin().audit().await, [Value::Null; 0]);
            world.table.usage().read_units - before
        };
        let alone = cost().await;
        for number in 0..50 {
            world.tenant(&format!("idle-{number}")).await;
        }
        let each = (cost().await - alone) / 50.0;
        assert!(each < 6.0, "an idle tenant costs {each} read units");
    });
}

#[test]
fn a_large_tenant_is_audited_and_exported_in_pages_that_add_up() {
    reelq_tests::simulate(1, &[0], "", async |world| {
        world.fill(1, 5100, world.chaos.now()).await;
        let admin = world.admin();
        assert_eq!(admin.audit().await, [Value::Null; 0]);
        add(&world, "TENANT#tenant-0", "OUTFLOW", "f:standard", 1);
        assert_eq!(admin.audit().await[0]["detail"], "The counter says 5099; the records say 5100.");

        let path = "/admin/v1/export?by=tenant&from=2027-01-01&to=2027-03-01";
        let first = admin.call("GET", path, Value::Null).await;
        let next = first.headers["reelq-next"].to_str().unwrap();
        let second = admin.call("GET", &format!("{path}&after={next}"), Value::Null).await;
        let rows = |page: &Value| Vec::from_iter(page.as_str().unwrap().lines().skip(1).map(str::to_owned));
        assert_eq!((rows(&first.body).len(), rows(&second.body).len()), (0, 1));
        assert!(rows(&second.body)[0].starts_with(r#""tenant-0","2027-01-31","5100","0","USD","0.00","1275.00""#));
    });
}
