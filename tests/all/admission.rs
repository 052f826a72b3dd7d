use futures::future::join_all;
use reelq_sandbox::Outcome;
use reelq_tests::{Trap, sleep_ms};
use serde_json::{Value, json};

use crate::{ADMISSION, feature, scenario};

#[test]
fn ten_ordinary_tasks_become_videos() {
    scenario("", async |world| {
        let acme = world.tenant("acme").await;
        let prompts: Vec<_> = (0..10).map(|n| format!("private-words {n}")).collect();
        for id in join_all(prompts.iter().map(|prompt| acme.create(prompt))).await {
            assert_eq!(
                acme.wait(&id, "ready").await["cost"],
                json!({ "currency": "USD", "held": "0.00", "charged": "0.25" })
            );
            assert_eq!(
                acme.journal(&id, "reason").await,
                ["admitted", "took_place", "claimed", "provider_accepted", "stored"]
            );
            assert!(world.log().contains(&id));
        }
        assert_eq!(acme.money().await, ["0.00", "2.50"]);
    });
}

#[test]
fn a_repeated_click_is_one_task_even_when_it_fills_the_budget() {
    scenario("", async |world| {
        let acme = world.tenant_with("acme", "pro", "0.25", "total").await;
        let replies = join_all((0..12).map(|_| acme.post_with_key("cat", "click", json!({})))).await;
        assert_eq!(replies.iter().filter(|reply| reply.status == 202).count(), 1);
        assert!(replies.iter().all(|reply| reply.text("id") == replies[0].text("id")));
        let respaced = acme.request(
            "POST",
            "/v1/tasks",
            &[("idempotency-key", "\"click\"")],
            "{ \"prompt\":\"cat\",\r\n\"model\": \"polled\"}",
        );
        assert_eq!(respaced.await.status, 200);
        assert_eq!(acme.post_with_key("dog", "click", json!({})).await.refusal(), (422, "idempotency_key_reused"));
    });
}

#[test]
fn an_admission_whose_reply_is_lost_is_still_one_new_task() {
    scenario("", async |world| {
        let acme = world.tenant("acme").await;
        world.table.trap(ADMISSION, Trap::LoseReply);
        assert_eq!(acme.post("cat", json!({})).await.status, 202);
    });
}

#[test]
fn parallel_requests_use_up_the_budget_and_the_credit_and_no_more() {
    scenario("", async |world| {
        let acme = &world.tenant_with("acme", "pro", "0.60", "total").await;
        let credit = json!({ "amount": "1.50", "reference": "invoice" });
        world.admin().call("POST", "/admin/v1/tenants/acme/credits", credit).await;
        let orders = (0..30).map(|number| async move { acme.post(&number.to_string(), json!({})).await.status });
        let statuses = join_all(orders).await;
        let count = |status| statuses.iter().filter(|got| **got == status).count();
        assert_eq!((count(202), count(402)), (8, 22));
    });
}

#[test]
fn parallel_requests_cannot_pass_the_budget() {
    scenario(r#"models.polled.sizes = [{ size = "s", price_per_second = "6" }]"#, async |world| {
        let acme = world.tenant_with("acme", "pro", "100", "total").await;
        let prompts: Vec<_> = (0..20).map(|n| format!("clip {n}")).collect();
        let mut statuses: Vec<_> = join_all(prompts.iter().map(|prompt| acme.post(prompt, json!({}))))
            .await
            .iter()
            .map(|reply| reply.status)
            .collect();
        statuses.sort();
        assert_eq!(statuses, [vec![202; 3], vec![402; 17]].concat());
    });
}

#[test]
fn a_policy_with_an_unpriced_model_is_refused() {
    scenario("", async |world| {
        for sizes in [r#"[{ size = "s" }]"#, r#"[{ size = "s", price_per_second = "0" }]"#, "[]"] {
            let reply = world.apply(&format!("version = 'v2'\nmodels.polled.sizes = {sizes}")).await;
            assert_eq!(reply.refusal(), (422, "invalid_request"));
            assert!(reply.text("detail").contains("price"), "{}", reply.body);
        }
    });
}

#[test]
fn a_policy_whose_secrets_clash_or_that_cannot_be_stored_is_refused() {
    scenario("", async |world| {
        let model = "{pool='polled',provider_model='m',seconds=[5],sizes=[{size='s',price_per_second='1'}]}";
        let models: String = (0..1200).map(|number| format!("models.m{number}={model}\n")).collect();
        let terse = "version='v2'\nclasses.c={owner='o',max_unfinished=1}
            plans.pro={max_active=1,max_waiting=1,features={generate='c'}}
            pools.polled={provider='fal',base_url='https://fal.test',secret='mock',slots=1}\n";
        for (file, cause) in [
            (reelq_tests::policy::with("pools.polled.secret = 'reelq'"), "a tenant's key"),
            (reelq_tests::policy::with("pools.polled.secret = 'a-b'\npools.hooked.secret = 'a_b'"), "share a variable"),
            (format!("{terse}{models}"), "too large to store"),
        ] {
            let reply = world.admin().request("PUT", "/admin/v1/policy", &[], &file).await;
            assert!(reply.status == 422 && reply.text("detail").contains(cause), "{}", reply.body);
        }
    });
}

#[test]
fn a_transaction_conflict_is_tried_again_and_never_read_as_over_budget() {
    scenario("", async |world| {
        let acme = world.tenant("acme").await;
        (0..3).for_each(|_| world.table.trap(ADMISSION, Trap::Conflict));
        assert_eq!(acme.post("cat", json!({})).await.status, 202);
    });
}

#[test]
fn a_released_hold_creates_no_money() {
    scenario(r#"models.polled.sizes = [{ size = "s", price_per_second = "0.452" }]"#, async |world| {
        let acme = world.tenant_with("acme", "pro", "10", "total").await;
        acme.wait(&acme.create("[fail]").await, "failed").await;
        assert_eq!(acme.get("/v1/budget").await["available"], "10.00");
        acme.wait(&acme.create("cat").await, "ready").await;
        let budget = acme.get("/v1/budget").await;
        assert_eq!([&budget["available"], &budget["spent"]], ["7.74", "2.26"]);
    });
}

#[test]
fn a_hold_settles_in_the_period_that_it_was_taken_in() {
    scenario("", async |world| {
        let acme = world.tenant_with("acme", "pro", "0.25", "day").await;
        let old = acme.create("yesterday [slow]").await;
        assert_eq!(acme.post("today", json!({})).await.refusal(), (402, "budget_exceeded"));
        sleep_ms(130_000).await;
        acme.create("today [slow]").await;
        world.finish("yesterday", Outcome::Failed);
        acme.wait(&old, "failed").await;
        assert_eq!(acme.money().await, ["0.25", "0.00"]);
        world.put_tenant("acme", "pro", "0.10", "month").await;
        assert_eq!(acme.money().await, ["0.25", "0.00"]);
    });
}

#[test]
fn waiting_and_unfinished_tasks_are_limited_and_a_refusal_keeps_its_key() {
    scenario("classes.interactive.max_unfinished = 1", async |world| {
        let free = world.tenant_with("free", "free", "10", "total").await;
        let pro = world.tenant("pro").await;
        free.create("running [slow]").await;
        sleep_ms(2000).await;
        let waiting = [free.create("a").await, free.create("b").await, free.create("c").await];
        let refused = free.post("d", json!({})).await;
        assert_eq!((refused.refusal(), refused.headers.contains_key("retry-after")), ((429, "too_many_waiting"), true));
        free.cancel(&waiting[1]).await;
        assert_eq!(free.post("d", json!({})).await.status, 202);
        pro.create_with("first [slow]", feature("preview")).await;
        assert_eq!(pro.post("second", feature("preview")).await.refusal(), (429, "too_many_unfinished"));
    });
}

#[test]
fn bad_requests_are_refused_with_their_cause() {
    scenario("classes.interactive = { max_seconds = 5, models = ['polled'] }", async |world| {
        let acme = world.tenant("acme").await;
        let many: serde_json::Map<_, _> = (0..17).map(|n| (n.to_string(), "x".into())).collect();
        for (fields, status, code, named) in [
            (json!({ "priority": 1 }), 422, "invalid_request", "priority"),
            (json!({ "model": "other" }), 422, "invalid_request", "model"),
            (json!({ "seconds": 7 }), 422, "invalid_request", "[5, 10]"),
            (json!({ "seconds": "5" }), 422, "invalid_request", "seconds"),
            (json!({ "size": "1x1" }), 422, "invalid_request", "1280x720"),
            (json!({ "metadata": many }), 422, "invalid_request", "metadata"),
            (json!({ "user": "a\nb" }), 422, "invalid_request", "user"),
            (feature("secret"), 403, "feature_not_allowed", "secret"),
            (json!({ "feature": "preview", "seconds": 10 }), 403, "input_not_allowed", "10 seconds"),
            (json!({ "feature": "preview", "model": "hooked" }), 403, "input_not_allowed", "hooked"),
        ] {
            let reply = acme.post("cat", fields).await;
            assert!(reply.refusal() == (status, code) && reply.text("detail").contains(named), "{}", reply.body);
        }
        assert_eq!(acme.post(" \n", json!({})).await.status, 422);
        assert_eq!(acme.post(&"я".repeat(10_001), json!({})).await.status, 422);
        assert_eq!(acme.post(&"я".repeat(10_000), json!({})).await.status, 202);
        let order = r#"{"model":"polled","prompt":"x"}"#;
        let deep = "[".repeat(100_000);
        let huge = " ".repeat(300_000);
        for (key, body, refusal) in [
            ("", order, (400, "idempotency_key_missing")),
            (&"k".repeat(256), order, (400, "malformed_request")),
            ("k", "{", (400, "malformed_request")),
            ("k", r#"["polled","x"]"#, (400, "malformed_request")),
            ("k", &deep, (400, "malformed_request")),
            ("k", &huge, (413, "too_large")),
        ] {
            assert_eq!(acme.request("POST", "/v1/tasks", &[("idempotency-key", key)], body).await.refusal(), refusal);
        }
    });
}

#[test]
fn a_flood_of_orders_cannot_keep_its_tenants_suspension_out() {
    scenario("", async |world| {
        let acme = &world.tenant("acme").await;
        let flood =
            join_all((0..120).map(|number| async move { acme.post(&number.to_string(), json!({})).await.status }));
        let suspend = async {
            sleep_ms(500).await;
            world.admin().call("POST", "/admin/v1/tenants/acme/suspend", json!({ "note": "flood" })).await
        };
        let (answers, _) = futures::join!(flood, suspend);
        assert!(answers.iter().filter(|status| **status == 403).count() > 60, "{answers:?}");
    });
}

#[test]
fn a_402_tells_what_is_held_from_what_is_spent_but_no_user_the_tenants_figures() {
    scenario("plans.pro.user.max_spend_per_day = '0.60'", async |world| {
        let acme = world.tenant_with("acme", "pro", "0.80", "total").await;
        let ann = world.user("acme", "ann", json!({}));
        let bob = world.user("acme", "bob", json!({}));
        ann.wait(&ann.create("done").await, "ready").await;
        ann.create("running [slow]").await;
        let figures =
            |limit, held, available| json!({ "limit": limit, "held": held, "spent": "0.25", "available": available });
        assert_eq!(ann.post("hers", json!({})).await.body["balance"], figures("0.60", "0.25", "0.10"));
        acme.create("also [slow]").await;
        let refused = acme.post("the tenant's", json!({})).await;
        assert_eq!(refused.body["balance"], figures("0.80", "0.50", "0.05"));
        assert!(refused.text("detail").contains("0.25 is spent, 0.50 is held"));
        let refused = bob.post("his", json!({})).await;
        assert!(refused.status == 402 && !refused.body.to_string().contains("0.50"), "{refused:?}");
    });
}

#[test]
fn a_batchs_orders_share_transactions_and_each_is_answered_as_it_would_be_alone() {
    scenario("", async |world| {
        let acme = world.tenant_with("acme", "pro", "5", "total").await;
        world
            .admin()
            .call("POST", "/admin/v1/tenants/acme/credits", json!({ "amount": "2.50", "reference": "a" }))
            .await;
        world.admin().call("POST", "/admin/v1/pools/polled/pause", Value::Null).await;
        let mut prompts = Vec::from_iter((0..32).map(|number| format!("cat {number}")));
        prompts[3] = prompts[1].clone();
        let before = world.table.usage().transactions;
        let results = acme.post_batch("b", &prompts, &json!({ "user": "ann" })).await;
        assert!(world.table.usage().transactions - before <= 5);
        let statuses = Vec::from_iter(results.iter().map(|result| result["status"].as_u64().unwrap()));
        assert_eq!(statuses, [&[202; 3][..], &[200], &[202; 27], &[402]].concat());
        assert!(results[4..31].is_sorted_by_key(|result| result["task"]["id"].as_str()));
        world.admin().call("POST", "/admin/v1/pools/polled/resume", Value::Null).await;
    });
}

#[test]
fn batches_at_once_pass_no_limit_and_a_lost_reply_orders_nothing_twice() {
    scenario("plans.pro.max_waiting = 25", async |world| {
        let acme = world.tenant("acme").await;
        world.admin().call("POST", "/admin/v1/pools/polled/pause", Value::Null).await;
        world.table.trap(ADMISSION, Trap::LoseReply);
        let order = async |name: &str| {
            acme.post_batch(name, &Vec::from_iter((0..12).map(|row| format!("{name} {row}"))), &json!({})).await
        };
        let results = join_all(["a", "b", "c"].map(order)).await.concat();
        let count = |status: u16| results.iter().filter(|result| result["status"] == status).count();
        assert_eq!([count(202), count(429), world.unfinished_count()], [25, 11, 25]);
        world.admin().call("POST", "/admin/v1/pools/polled/resume", Value::Null).await;
    });
}
