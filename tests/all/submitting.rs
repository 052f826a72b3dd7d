use reelq_core::{AttemptOutcome, Duration, Ring, Stage, State};
use reelq_engine::SecretId;
use reelq_sandbox::{Outcome, Reception};
use reelq_tests::{Trap, Trouble, sleep_ms};
use serde_json::json;

use crate::{CLAIM, feature, hooked, received, scenario};

#[test]
fn an_unknown_outcome_is_never_sent_again_and_only_a_refused_connection_is() {
    scenario("", async |world| {
        let acme = world.tenant("acme").await;
        world.provider.trouble("POST", Trouble::Unreachable);
        acme.wait(&acme.create("refused").await, "ready").await;
        world.provider.script("proxy", received(Reception::ProxyError));
        world.provider.script("no id", received(Reception::NoId));
        for (prompt, trouble) in [
            ("reset", Some(Trouble::Reset)),
            ("hang", Some(Trouble::SlowReply(99_000))),
            ("proxy", None),
            ("no id", None),
        ] {
            trouble.into_iter().for_each(|trouble| world.provider.trouble("POST", trouble));
            assert_eq!(acme.wait(&acme.create(prompt).await, "checking").await["needs_review"], true);
        }
        sleep_ms(600_000).await;
        assert_eq!(world.provider.requests("POST").len(), 6);
        assert_eq!(acme.money().await, ["1.00", "0.25"]);
        assert!(world.unfinished().iter().all(|task| task.slot.is_none()), "`longest_render` has passed");
    });
}

#[test]
fn an_expired_lease_does_not_reopen_a_paid_call() {
    scenario("", async |world| {
        let acme = world.tenant("acme").await;
        world.lambda.configure(|settings| settings.sweeps_stopped = true);
        world.provider.trouble("POST", Trouble::SlowReply(5000));
        world.lambda.configure(|settings| settings.die_at_step = Some(0));
        let id = acme.create("cat").await;
        let ring = Ring::pool("polled".parse().unwrap());
        sleep_ms(1000).await;
        tokio::select! { biased; _ = world.billed("cat") => {}, () = world.deliver(&ring) => panic!("the submit was answered") }
        world.lambda.configure(|settings| settings.sweeps_stopped = false);
        for _ in 0..2 {
            sleep_ms(20_000).await;
            world.deliver(&ring).await;
        }
        acme.wait(&id, "checking").await;
        assert_eq!(world.provider.requests("POST").len(), 1);
    });
}

#[test]
fn a_claim_whose_reply_is_lost_is_recognised_and_sent_once() {
    scenario("", async |world| {
        let acme = world.tenant("acme").await;
        world.table.trap(CLAIM, Trap::LoseReply);
        let id = acme.create("cat").await;
        acme.wait(&id, "ready").await;
        assert!(!acme.journal(&id, "to").await.contains(&"checking".to_owned()));
    });
}

#[test]
fn a_job_id_is_saved_however_long_the_table_resists() {
    scenario("", async |world| {
        let acme = world.tenant("acme").await;
        (0..40).for_each(|_| world.table.trap("provider_accepted", Trap::Conflict));
        acme.wait(&acme.create("cat").await, "ready").await;
    });
}

#[test]
fn a_429_keeps_the_tasks_class_and_age_and_pauses_the_pool() {
    scenario("", async |world| {
        let acme = world.tenant("acme").await;
        world.provider.script("cat", received(Reception::RateLimit));
        let id = acme.create_with("cat", json!({ "model": "hooked", "feature": "preview" })).await;
        let Stage::InLine { since: before, .. } = world.stored(&id).stage else { panic!("it has a place") };
        world
            .until("it backs off", || matches!(world.stored(&id).stage, Stage::InLine { not_before: Some(_), .. }))
            .await;
        assert!(matches!(world.stored(&id).stage, Stage::InLine { since, .. } if since == before));
        acme.create_with("dog", hooked()).await;
        assert_eq!(acme.wait(&id, "ready").await["class"], "interactive");
        let posts = world.provider.requests("POST");
        assert!(posts[1].since(posts[0]) >= Duration::seconds(1), "Retry-After is obeyed for the whole pool");
    });
}

#[test]
fn a_refusal_for_good_fails_the_task_and_releases_its_hold() {
    scenario("", async |world| {
        let acme = world.tenant("acme").await;
        let message = "private-words is banned, see https://gateway.test/why";
        world.provider.trouble("POST", Trouble::Reply(400, json!({ "code": "invalid_request", "message": message })));
        let task = acme.wait(&acme.create("private-words").await, "failed").await;
        assert_eq!(
            task["error"],
            json!({ "code": "provider_rejected", "message": "[removed] is banned, see [removed]" })
        );
        assert_eq!(acme.money().await, ["0.00", "0.00"]);
    });
}

#[test]
fn a_bad_key_pauses_the_pool_and_one_task_at_a_time_probes_it() {
    scenario("", async |world| {
        let acme = world.tenant("acme").await;
        let key = SecretId::ProviderKey("mock".parse().unwrap());
        world.set_secret(key.clone(), &["wrong"]);
        acme.create("first").await;
        sleep_ms(1000).await;
        for n in 0..4 {
            acme.create(&format!("clip {n}")).await;
        }
        sleep_ms(120_000).await;
        let posts = world.provider.requests("POST");
        assert!(
            posts.len() > 4 && posts.windows(2).all(|pair| pair[1].since(pair[0]) >= Duration::seconds(1)),
            "{posts:?}"
        );
        world.set_secret(key, &[reelq_tests::PROVIDER_KEY]);
        world.until("all finish", || world.unfinished_count() == 0).await;
        assert_eq!(acme.money().await, ["0.00", "1.25"]);
    });
}

#[test]
fn an_outage_does_not_turn_the_queue_into_review_work() {
    scenario(
        "pools.polled = { retry_first = '1m', retry_max = '5m', slots = 30 }\nplans.pro.max_active = 30",
        async |world| {
            world.provider.script_all(|_| received(Reception::ProxyError));
            let acme = world.tenant("acme").await;
            for n in 0..20 {
                acme.create(&format!("clip {n}")).await;
                sleep_ms(1000).await;
            }
            assert_eq!(world.unfinished().iter().filter(|task| task.state() == State::Checking).count(), 5);
        },
    );
}

#[test]
fn a_late_callback_for_an_earlier_attempt_is_recorded_and_moves_nothing() {
    scenario("pools.hooked.longest_render = '5s'", async |world| {
        let acme = world.tenant("acme").await;
        world.chaos.faults().callback_lost = 1.0;
        world.provider.trouble("POST", Trouble::Reset);
        let id = acme.create_with("cat", hooked()).await;
        world.until("it needs a person", || world.stored(&id).review.is_some()).await;
        world.admin().resolve(&id, "resubmit", None).await;
        let before = acme.wait(&id, "ready").await;
        let first = world.billed("cat").await;
        let callback = world.provider.sandbox().callback(&first.id, world.chaos.now()).unwrap();
        assert_eq!(world.call_back(callback).await.status, 204);
        let attempt = world.stored(&id).attempts.remove(0);
        assert_eq!((attempt.outcome, attempt.job.unwrap().to_string()), (AttemptOutcome::Accepted, first.id));
        assert_eq!((&acme.task(&id).await["cost"], world.state(&id).as_str()), (&before["cost"], "ready"));
    });
}

#[test]
fn a_resubmitted_task_that_misses_its_deadline_goes_back_to_review() {
    scenario("pools.polled.slots = 1\nclasses.standard.start_within = '20s'", async |world| {
        let acme = world.tenant("acme").await;
        let id = acme.create("cat [lose]").await;
        acme.wait(&id, "checking").await;
        acme.create_with("blocker [slow]", feature("preview")).await;
        assert_eq!(world.admin().resolve(&id, "resubmit", None).await.body["state"], "queued");
        assert_eq!(acme.wait(&id, "checking").await["needs_review"], true);
        assert_eq!(acme.money().await, ["0.50", "0.00"]);
    });
}

#[test]
fn a_job_is_polled_with_the_account_that_made_it_and_lasting_401s_refund_nothing() {
    scenario("", async |world| {
        let acme = world.tenant("acme").await;
        let id = acme.create("cat [slow]").await;
        world.billed("cat [slow]").await;
        world.set_secret(SecretId::ProviderKey("other".parse().unwrap()), &["another-account"]);
        world.apply("version = 'v2'\npools.polled.secret = 'other'").await;
        sleep_ms(240_000).await;
        assert_eq!(world.state(&id), "submitted");
        world.set_secret(SecretId::ProviderKey("mock".parse().unwrap()), &["revoked"]);
        assert_eq!(acme.wait(&id, "checking").await["needs_review"], true);
        assert_eq!(acme.money().await, ["0.25", "0.00"]);
        world.set_secret(SecretId::ProviderKey("mock".parse().unwrap()), &[reelq_tests::PROVIDER_KEY]);
        world.finish("cat", Outcome::Succeeded);
        acme.wait(&id, "ready").await;
    });
}
