//! Decisions that were made on a page which has since gone out of date.

use futures::future::join_all;
use reelq_core::Duration;
use reelq_sandbox::{Reception, Script};
use reelq_tests::sleep_ms;
use serde_json::{Value, json};

use crate::{received, scenario};

#[test]
fn a_decision_about_an_earlier_attempt_pays_no_third_time() {
    scenario("", async |world| {
        let acme = world.tenant("acme").await;
        let admin = world.admin();
        let id = acme.create("cat [lose]").await;
        acme.wait(&id, "checking").await;
        assert_eq!(admin.resolve(&id, "resubmit", None).await.status, 200);
        world
            .until("it is lost again", || world.bills("cat [lose]").len() == 2 && world.state(&id) == "checking")
            .await;

        for action in ["resubmit", "charge"] {
            let decision = json!({ "action": action, "note": "stale", "attempt": 1 });
            let alone = admin.call("POST", &format!("/admin/v1/tasks/{id}/resolve"), decision).await;
            let decisions = json!({ "action": action, "note": "stale", "tasks": [{ "id": id, "attempt": 1 }] });
            let among_many = admin.call("POST", "/admin/v1/review/resolve", decisions).await;
            assert_eq!(
                (alone.refusal(), &among_many.body["data"][0]["error"]["code"]),
                ((409, "conflict"), &json!("conflict"))
            );
        }
        sleep_ms(5000).await;
        assert_eq!((world.bills("cat [lose]").len(), acme.money().await), (2, ["0.25".into(), "0.00".into()]));
    });
}

fn offered(task: &Value) -> Vec<&str> {
    let candidates = task["attempts"].as_array().unwrap().last().unwrap()["candidates"].as_array().unwrap();
    candidates.iter().map(|job| job["provider_job_id"].as_str().unwrap()).collect()
}

#[test]
fn in_a_burst_of_lost_submits_each_is_offered_its_own_job_and_told_of_more() {
    scenario("plans.pro.max_active = 200\npools.polled.slots = 200", async |world| {
        let acme = &world.tenant("acme").await;
        let admin = world.admin();
        // An answered submit after each lost one keeps the pool from pausing.
        let lost = Script { render: Duration::seconds(1), ..received(Reception::ProxyError) };
        let ids = join_all((0..60).map(|number| async move {
            sleep_ms(number * 400).await;
            world.provider.script(&format!("lost {number}"), lost);
            let id = acme.create(&format!("lost {number}")).await;
            acme.create(&format!("answered {number}")).await;
            id
        }))
        .await;
        sleep_ms(100_000).await;

        let show = async |index: usize| admin.get(&format!("/admin/v1/tasks/{}", ids[index])).await;
        for number in 0..ids.len() {
            let own = world.billed(&format!("lost {number}")).await.id;
            assert!(offered(&show(number).await).contains(&own.as_str()), "lost {number}");
        }
        assert_eq!(show(0).await["attempts"][0]["more_candidates"], true);

        let first = world.billed("lost 0").await.id;
        assert!(offered(&show(1).await).contains(&first.as_str()));
        admin.resolve(&ids[0], "attach", Some(&first)).await;
        assert!(!offered(&show(1).await).contains(&first.as_str()), "an attached job is still offered");

        admin.resolve(&ids[1], "attach", Some("mistyped")).await;
        sleep_ms(3000).await;
        let again = show(1).await;
        assert!(again["review"]["code"] == "job_unreadable" && !offered(&again).is_empty(), "{again}");
    });
}
