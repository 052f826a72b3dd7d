use axum::body::Body;
use futures::future::join_all;
use reelq_engine::SecretId;
use reelq_sandbox::{Callback, Outcome};
use reelq_tests::{Trouble, WEBHOOK_SECRET, World, sleep_ms};

use crate::{hooked, scenario};

const RARE_POLLS: &str = "pools.hooked.poll_every = '50m'";

async fn callback(world: &World, prompt: &str) -> Callback {
    let job = world.billed(prompt).await;
    world.provider.sandbox().callback(&job.id, world.chaos.now()).unwrap()
}

#[test]
fn duplicate_callbacks_and_a_poll_settle_once() {
    for (outcome, state, spent) in [(Outcome::Succeeded, "ready", "0.25"), (Outcome::Failed, "failed", "0.00")] {
        scenario("", async |world| {
            let acme = world.tenant("acme").await;
            let id = acme.create_with("cat [slow]", hooked()).await;
            sleep_ms(3000).await;
            world.finish("cat", outcome);
            let callback = callback(world, "cat [slow]").await;
            assert!(
                join_all((0..6).map(|_| world.call_back(callback.clone())))
                    .await
                    .iter()
                    .all(|reply| reply.status == 204)
            );
            acme.wait(&id, state).await;
            assert_eq!(acme.money().await, ["0.00", spent]);
            assert_eq!(acme.journal(&id, "to").await.iter().filter(|to| *to == state).count(), 1);
        });
    }
}

#[test]
fn a_forged_or_stale_callback_changes_nothing_and_keeps_its_event_id() {
    scenario(RARE_POLLS, async |world| {
        let acme = world.tenant("acme").await;
        world.chaos.faults().callback_lost = 1.0;
        let id = acme.create_with("cat [slow]", hooked()).await;
        let stale = callback(world, "cat [slow]").await;
        sleep_ms(310_000).await;
        world.finish("cat", Outcome::Succeeded);
        let good = callback(world, "cat [slow]").await;
        let tampered = Callback { body: [&good.body[..], b" "].concat().into(), ..good.clone() };
        let unsigned = http::Request::post(good.url.as_str()).body(Body::from(good.body.clone())).unwrap();
        assert_eq!(
            [
                world.call_back(stale).await.status,
                world.call_back(tampered).await.status,
                world.send(unsigned).await.status
            ],
            [401; 3]
        );
        sleep_ms(5000).await;
        assert_eq!(world.state(&id), "submitted");
        world.set_secret(
            SecretId::WebhookSecret("mock".parse().unwrap()),
            &["whsec_cm90YXRlZC1zaWduaW5nLWtleS0wMTIzNDU2Nzg5", WEBHOOK_SECRET],
        );
        assert_eq!(world.call_back(good).await.status, 204);
        sleep_ms(2000).await;
        assert_eq!(world.state(&id), "ready");
    });
}

#[test]
fn a_callback_may_beat_the_submit_reply_or_replace_it() {
    for trouble in [Trouble::SlowReply(8000), Trouble::Reset] {
        scenario(RARE_POLLS, async |world| {
            let acme = world.tenant("acme").await;
            world.provider.trouble("POST", trouble);
            let id = acme.create_with("cat", hooked()).await;
            sleep_ms(6000).await;
            let ready = acme.task(&id).await;
            sleep_ms(6000).await;
            assert_eq!((&ready["state"], &acme.task(&id).await), (&"ready".into(), &ready));
        });
    }
}

#[test]
fn a_callback_about_another_tasks_job_attaches_nothing() {
    scenario(RARE_POLLS, async |world| {
        let acme = world.tenant("acme").await;
        world.chaos.faults().callback_lost = 1.0;
        acme.create_with("theirs [slow]", hooked()).await;
        sleep_ms(2000).await;
        let lost = acme.create_with("ours [lose]", hooked()).await;
        assert_eq!(acme.wait(&lost, "checking").await["needs_review"], false);
        let crossed =
            Callback { url: callback(world, "ours [lose]").await.url, ..callback(world, "theirs [slow]").await };
        assert_eq!(world.call_back(crossed).await.status, 204);
        assert_eq!(world.stored(&lost).job(), None);
    });
}
