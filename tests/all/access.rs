use reelq_engine::SecretId;
use reelq_tests::{JWT_SECRET, sleep_ms};
use serde_json::{Value, json};

use crate::{feature, scenario};

#[test]
fn somebody_elses_task_answers_as_a_missing_one_does() {
    scenario("", async |world| {
        let ann = world.user("acme", "ann", json!({}));
        let rival = world.tenant("rival").await;
        let acme = world.tenant("acme").await;
        let id = ann.create("cat").await;
        assert_eq!(acme.wait(&id, "ready").await["user"], "ann");
        assert_eq!(ann.list("/v1/tasks").await.len(), 1);
        for stranger in [rival, world.user("acme", "bob", json!({})), world.user("rival", "ann", json!({}))] {
            assert!(stranger.list("/v1/tasks").await.is_empty());
            for (method, tail) in [("GET", ""), ("GET", "/events"), ("GET", "/result"), ("POST", "/cancel")] {
                let theirs = stranger.call(method, &format!("/v1/tasks/{id}{tail}"), Value::Null).await;
                let missing = stranger.call(method, &format!("/v1/tasks/nothing{tail}"), Value::Null).await;
                assert_eq!((theirs.status, theirs.body), (404, missing.body));
            }
        }
        assert_eq!(ann.call("GET", "/v1/budget", Value::Null).await.refusal(), (403, "forbidden"));
        assert_eq!(ann.post("dog", json!({ "user": "bob" })).await.refusal(), (403, "forbidden"));
        assert_eq!(acme.call("GET", "/admin/v1/tenants", Value::Null).await.status, 403);
        assert_eq!(world.admin().call("GET", "/v1/tasks", Value::Null).await.status, 401);
    });
}

#[test]
fn tokens_are_checked_and_their_secret_can_rotate() {
    scenario("", async |world| {
        world.tenant("acme").await;
        let status =
            async |claims| world.user("acme", "ann", claims).call("GET", "/v1/tasks", Value::Null).await.status;
        let later = world.chaos.now().seconds() + 600;
        for claims in [
            json!({ "exp": 1000 }),
            json!({ "exp": null }),
            json!({ "nbf": later }),
            json!({ "aud": "other" }),
            json!({ "aud": null }),
            json!({ "tenant": "nobody" }),
        ] {
            assert_eq!(status(claims.clone()).await, 401, "{claims}");
        }
        world.set_secret(SecretId::JwtSecret, &["a-new-secret-0123456789abcdef01234567", JWT_SECRET]);
        assert_eq!(status(json!({})).await, 200);
        world.set_secret(SecretId::JwtSecret, &["a-new-secret-0123456789abcdef01234567"]);
        assert_eq!(status(json!({})).await, 401);
    });
}

#[test]
fn a_token_narrows_the_plans_features_and_the_models_on_offer() {
    scenario("classes.interactive = { max_seconds = 5, models = ['polled'] }", async |world| {
        world.tenant("acme").await;
        let ann = world.user("acme", "ann", json!({ "features": ["preview"] }));
        let nobody = world.user("acme", "bob", json!({ "features": [] }));
        assert_eq!(ann.post("cat", json!({})).await.refusal(), (403, "feature_not_allowed"));
        let models = ann.list("/v1/models").await;
        assert_eq!((models.len(), &models[0]["id"], &models[0]["seconds"]), (1, &json!("polled"), &json!([5])));
        assert!(nobody.list("/v1/models").await.is_empty());
    });
}

#[test]
fn a_revoked_key_stops_working() {
    scenario("", async |world| {
        world.tenant("acme").await;
        let made = world.admin().call("POST", "/admin/v1/tenants/acme/keys", Value::Null).await;
        let client = world.client(&made.text("key"));
        client.get("/v1/budget").await;
        assert!(!world.table.dump().concat().contains(&client.token));
        assert_eq!(world.admin().list("/admin/v1/tenants/acme/keys").await.len(), 2);
        world.admin().call("DELETE", &format!("/admin/v1/tenants/acme/keys/{}", made.text("id")), Value::Null).await;
        assert_eq!(client.call("GET", "/v1/budget", Value::Null).await.status, 401);
    });
}

#[test]
fn lists_are_paged_newest_first_and_journals_oldest_first() {
    scenario("", async |world| {
        let acme = world.tenant("acme").await;
        let ids = [
            acme.create("a").await,
            acme.create("b").await,
            acme.create_with("c", json!({ "metadata": { "k": "<b>" } })).await,
        ];
        let first = acme.get("/v1/tasks?limit=2").await;
        assert_eq!(
            [&first["data"][0]["id"], &first["data"][1]["id"], &first["data"][0]["metadata"]["k"]],
            [&ids[2], &ids[1], "<b>"]
        );
        let rest = acme.get(&format!("/v1/tasks?limit=1&after={}", first["next"].as_str().unwrap())).await;
        assert_eq!((&rest["data"][0]["id"], &rest["next"]), (&json!(ids[0]), &Value::Null));
        let events = acme.get(&format!("/v1/tasks/{}/events?limit=1&after=1", ids[0])).await;
        assert_eq!(
            [&events["data"][0]["from"], &events["data"][0]["to"], &events["next"]],
            ["accepted", "queued", "2"]
        );
        assert_eq!(acme.call("GET", "/v1/tasks?limit=101", Value::Null).await.status, 422);
    });
}

#[test]
fn status_follows_the_classes_rule_and_the_readers_language() {
    scenario("classes.batch.status = 'plain'", async |world| {
        let acme = world.tenant("acme").await;
        let detailed = acme.create("a [slow]").await;
        let plain = acme.create_with("b [slow]", feature("bulk")).await;
        sleep_ms(3000).await;
        assert_eq!(
            (&acme.task(&detailed).await["reason"], &acme.task(&plain).await["reason"]),
            (&json!("rendering"), &Value::Null)
        );
        for (accepted, message) in [
            ("de, en;q=0.5, ru-RU;q=0.8", "Видео создаётся."),
            ("en, ru", "The video is being made."),
            ("ru;q=0", "The video is being made."),
        ] {
            let reply =
                acme.request("GET", &format!("/v1/tasks/{detailed}"), &[("accept-language", accepted)], "").await;
            assert_eq!(reply.text("message"), message);
        }
    });
}
