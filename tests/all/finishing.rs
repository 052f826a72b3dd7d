use futures::StreamExt;
use object_store::ObjectStore;
use reelq_core::Duration;
use reelq_sandbox::{Outcome, Script};
use reelq_tests::{Trouble, sleep_ms};
use serde_json::{Value, json};

use crate::{hooked, scenario};

#[test]
fn a_failure_inside_a_success_envelope_fails_with_its_cause_and_costs_nothing() {
    scenario("", async |world| {
        let acme = world.tenant("acme").await;
        let id = acme.create("[fail]").await;
        assert_eq!(
            acme.wait(&id, "failed").await["error"],
            json!({ "code": "render_failed", "message": "content moderation" })
        );
        assert_eq!(acme.money().await, ["0.00", "0.00"]);
        assert_eq!(
            acme.call("GET", &format!("/v1/tasks/{id}/result"), Value::Null).await.refusal(),
            (409, "no_result")
        );
    });
}

#[test]
fn a_success_without_its_output_is_read_again_until_the_result_is_fetched() {
    scenario("", async |world| {
        let acme = world.tenant("acme").await;
        (0..3).for_each(|_| {
            world
                .provider
                .trouble("GET https://replicate", Trouble::Reply(200, json!({ "status": "succeeded", "output": null })))
        });
        acme.wait(&acme.create_with("cat", hooked()).await, "ready").await;
    });
}

#[test]
fn an_unknown_word_or_a_not_found_moves_no_money() {
    scenario("", async |world| {
        let acme = world.tenant("acme").await;
        world
            .provider
            .trouble("GET", Trouble::Reply(200, json!({ "code": "success", "data": { "status": "UNKNOWN" } })));
        world.provider.trouble("GET", Trouble::Reply(400, json!({ "code": "task_not_exist", "message": "" })));
        acme.wait(&acme.create("cat").await, "ready").await;
    });
}

#[test]
fn a_chain_of_forty_polls_survives_a_queue_that_cuts_deep_chains() {
    scenario("", async |world| {
        world.lambda.configure(|settings| settings.deepest_chain = Some(16));
        let acme = world.tenant("acme").await;
        let id = acme.create("cat [slow]").await;
        world.until("forty polls", || world.provider.requests("GET").len() >= 40).await;
        world.finish("cat", Outcome::Succeeded);
        acme.wait(&id, "ready").await;
    });
}

#[test]
fn repeated_messages_start_no_second_chain_of_polls() {
    scenario("", async |world| {
        let acme = world.tenant("acme").await;
        acme.create("cat [slow]").await;
        world.chaos.faults().ring_repeated = 1.0;
        sleep_ms(60_000).await;
        world.chaos.faults().ring_repeated = 0.0;
        sleep_ms(5000).await;
        let before = world.provider.requests("GET").len();
        sleep_ms(40_000).await;
        assert!((15..=21).contains(&(world.provider.requests("GET").len() - before)));
    });
}

#[test]
fn a_failed_copy_repeats_the_copy_then_needs_a_person() {
    scenario("", async |world| {
        let acme = world.tenant("acme").await;
        (0..3).for_each(|_| world.provider.trouble("/files/", Trouble::Truncated));
        acme.wait(&acme.create("recovers").await, "ready").await;
        world.chaos.faults().download_broken = 1.0;
        let id = acme.create("stuck").await;
        assert_eq!(acme.wait(&id, "checking").await["needs_review"], true);
        assert_eq!((acme.money().await, world.videos.list(None).count().await), (["0.25".into(), "0.25".into()], 1));
    });
}

#[test]
fn an_overdue_render_keeps_its_hold_and_polling_ends_at_give_up_after() {
    scenario("classes.standard.finish_within = '20s'\npools.polled.give_up_after = '1m'", async |world| {
        let acme = world.tenant("acme").await;
        let id = acme.create("cat [slow]").await;
        assert_eq!(acme.wait(&id, "checking").await["needs_review"], false);
        sleep_ms(45_000).await;
        let polls = world.provider.requests("GET").len();
        sleep_ms(300_000).await;
        assert_eq!(
            (world.provider.requests("GET").len(), &acme.task(&id).await["needs_review"]),
            (polls, &json!(true))
        );
        assert_eq!(acme.money().await, ["0.25", "0.00"]);
    });
}

#[test]
fn a_link_is_to_our_own_copy_hours_later_and_retention_really_deletes() {
    scenario("keep_results = '3h'\nkeep_tasks = '4h'", async |world| {
        let acme = world.tenant("acme").await;
        world.provider.script("private-words", Script::renders_in(Duration::default()));
        let id = acme.create_with("private-words", json!({ "user": "ann", "metadata": { "k": "v" } })).await;
        let result = async || acme.call("GET", &format!("/v1/tasks/{id}/result"), Value::Null).await;
        assert_eq!(result().await.refusal(), (409, "not_ready"));
        sleep_ms(Duration::hours(2).millis()).await;
        assert!(result().await.text("url").starts_with("https://bucket.test/videos/"));
        sleep_ms(Duration::minutes(63).millis()).await;
        assert_eq!(result().await.refusal(), (410, "result_expired"));
        assert_eq!(
            (world.videos.list(None).count().await, world.table.dump().concat().contains("private-words")),
            (0, false)
        );
        sleep_ms(Duration::hours(1).millis()).await;
        assert_eq!(result().await.status, 404);
        let left: Vec<_> = world.table.dump().into_iter().filter(|item| item.contains(&id)).collect();
        assert!(left.len() == 2 && left.iter().all(|item| item.contains("LEDGER#")), "{left:#?}");
    });
}
