//! Finding the job of a submit whose reply was lost, on the provider's list.

use reelq_engine::SecretId;
use reelq_tests::bench::recovery::{self, Load};
use reelq_tests::{Trouble, sleep_ms};
use serde_json::{Value, json};

use crate::scenario;

const EXCLUSIVE: &str = "pools.polled.exclusive_account = true";

async fn candidates(world: &std::sync::Arc<reelq_tests::World>, id: &str) -> Vec<Value> {
    let task = world.admin().get(&format!("/admin/v1/tasks/{id}")).await;
    task["attempts"][0]["candidates"].as_array().unwrap().iter().map(|job| job["provider_job_id"].clone()).collect()
}

#[test]
fn on_an_exclusive_account_a_lone_job_is_attached() {
    scenario(EXCLUSIVE, async |world| {
        let acme = world.tenant("acme").await;
        acme.create("answered [slow]").await;
        let id = acme.create("cat [lose]").await;
        assert_eq!(acme.wait(&id, "checking").await["needs_review"], false);
        acme.wait(&id, "ready").await;
        assert!(acme.journal(&id, "reason").await.contains(&"job_matched".to_owned()));
    });
}

/// The first submit makes no job. The second's job fits the first one's time, and not the time that the second bears.
#[test]
fn no_job_is_matched_while_our_clock_is_wrong_even_if_the_list_has_no_date() {
    for has_date in [true, false] {
        scenario(&format!("{EXCLUSIVE}\npools.polled.longest_render = '30m'"), async |world| {
            let (acme, other) = (world.tenant("acme").await, world.tenant("other").await);
            if !has_date {
                world.provider.omit_date();
            }
            world.provider.trouble("POST", Trouble::Reply(502, Value::Null));
            let unmade = acme.create("cat").await;
            acme.wait(&unmade, "checking").await;
            world.chaos.set_clocks(20 * 60_000);
            other.create("dog [lose]").await;
            sleep_ms(200_000).await;
            assert_eq!(world.state(&unmade), "checking");
            world.chaos.set_clocks(0);
        });
    }
}

#[test]
fn on_a_shared_account_the_operator_is_shown_the_candidates() {
    scenario("", async |world| {
        let acme = world.tenant("acme").await;
        acme.create("answered [slow]").await;
        let id = acme.create("cat [lose]").await;
        assert_eq!(acme.wait(&id, "checking").await["needs_review"], true);
        sleep_ms(240_000).await;
        assert_eq!(
            (world.state(&id).as_str(), candidates(world, &id).await),
            ("checking", vec![json!(world.bills("cat [lose]")[0].id)])
        );
    });
}

#[test]
fn two_submits_lost_together_are_left_to_a_person_and_block_no_later_one() {
    scenario(EXCLUSIVE, async |world| {
        let acme = world.tenant("acme").await;
        let other = world.tenant("other").await;
        let cat = acme.create("cat [lose]").await;
        let dog = other.create("dog [lose]").await;
        sleep_ms(30_000).await;
        acme.wait(&acme.create("later [lose]").await, "ready").await;
        sleep_ms(200_000).await;
        for id in [&cat, &dog] {
            assert_eq!((world.stored(id).review.is_some(), candidates(world, id).await.len()), (true, 2));
        }
    });
}

/// The first submit never reaches the provider, so the only unowned job looks just like its own.
#[test]
fn a_submit_that_made_no_job_is_not_given_its_neighbours() {
    for (neighbour, pool) in
        [(Trouble::SlowReply(9000), "polled"), (Trouble::Reset, "polled"), (Trouble::SlowReply(9000), "twin")]
    {
        let twin = "[pools.twin]
            provider = 'russiaapi'
            base_url = 'https://gateway.test'
            secret = 'another-key'
            slots = 1
            [models.twin]
            pool = 'twin'
            provider_model = 'kling-v1-6'
            seconds = [5]
            sizes = [{ size = '1280x720', price_per_second = '0.05' }]";
        scenario(&format!("{EXCLUSIVE}\n{twin}"), async |world| {
            let acme = world.tenant("acme").await;
            world.provider.trouble("POST", Trouble::Reply(502, Value::Null));
            world.provider.trouble("POST", neighbour);
            let unsent = acme.create("cat").await;
            acme.wait(&unsent, "checking").await;
            acme.create_with("dog", json!({ "model": pool })).await;
            sleep_ms(200_000).await;
            assert_eq!(world.stored(&unsent).job(), None);
        });
    }
}

#[test]
fn the_job_of_a_released_task_goes_to_nobody_else() {
    scenario("", async |world| {
        let acme = world.tenant("acme").await;
        let released = acme.create("theirs [lose]").await;
        acme.wait(&released, "checking").await;
        world.admin().resolve(&released, "release", None).await;
        world.apply(&format!("version = 'v2'\n{EXCLUSIVE}")).await;
        sleep_ms(3100).await;
        world.provider.trouble("POST", Trouble::Reply(502, Value::Null));
        let unsent = acme.create("ours").await;
        sleep_ms(200_000).await;
        assert_eq!((world.stored(&unsent).job(), candidates(world, &unsent).await.len()), (None, 1));
    });
}

#[test]
fn without_a_dashboard_token_the_task_soon_needs_a_person() {
    scenario(EXCLUSIVE, async |world| {
        world.set_secret(SecretId::DashboardToken("mock".parse().unwrap()), &[]);
        let acme = world.tenant("acme").await;
        let id = acme.create("cat [lose]").await;
        sleep_ms(5000).await;
        assert_eq!(
            (&acme.task(&id).await["needs_review"], world.provider.requests("/api/task").len()),
            (&json!(true), 0)
        );
    });
}

#[test]
fn with_callbacks_lost_replies_need_no_person() {
    for provider in ["replicate", "openrouter", "fal"] {
        let recovered = recovery::run(1, Load { provider, exclusive_account: false, tasks: 40, per_hour: 500 });
        assert!(recovered.lost > 1 && recovered.without_a_person == recovered.lost, "{provider}: {recovered:?}");
    }
}
