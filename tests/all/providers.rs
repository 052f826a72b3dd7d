//! The adapters against replies as providers really give them, and the guard on addresses. Nothing here connects.

use std::sync::Mutex;

use async_trait::async_trait;
use futures::StreamExt;
use reelq_core::{Cause, Decline, Doubt, Duration, Instant, JobStatus, Policy, Submission, Unreadable};
use reelq_providers::{
    IncomingCallback, Provider, Reach, Render, Request, Response, Transport, TransportError, standard_webhooks,
};
use reelq_tests::policy;
use serde_json::{Value, json};

/// Gives each reply in turn, and keeps the requests.
pub struct Canned {
    replies: Mutex<Vec<(u16, Value)>>,
    headers: Vec<(&'static str, &'static str)>,
    pub requests: Mutex<Vec<Request>>,
}

pub fn canned(replies: &[(u16, Value)], headers: &[(&'static str, &'static str)]) -> Canned {
    Canned { replies: Mutex::new(replies.into()), headers: headers.into(), requests: Mutex::default() }
}

#[async_trait]
impl Transport for Canned {
    async fn send(&self, request: Request) -> Result<Response, TransportError> {
        self.requests.lock().unwrap().push(request);
        let (status, body) = self.replies.lock().unwrap().remove(0);
        let headers =
            self.headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        Ok(Response {
            status: status.try_into().unwrap(),
            headers,
            body: futures::stream::iter([Ok(body.to_string().into())]).boxed(),
        })
    }
}

async fn submit(changes: &str, name: &str, transport: &Canned) -> Submission {
    let policy = Policy::parse(&policy::with(changes)).unwrap();
    let prompt = serde_json::from_value(json!("a cat")).unwrap();
    let model = &policy.models[name];
    let render = Render { prompt: &prompt, seconds: 10, size: &model.sizes[0], images: &[], callback: None };
    Provider::new(&policy.pools[name], model, "the-key".into(), transport).submit(&render).await
}

#[tokio::test]
async fn submit_replies_are_classified_by_their_bodies() {
    let unknown = Submission::Unknown(Doubt::UnclearReply);
    let busy = Submission::Declined(Decline::Busy { retry_after: None });
    let account = Submission::Declined(Decline::Account);
    let model = Submission::Declined(Decline::Model);
    let model_limit = Submission::Declined(Decline::ModelLimit { retry_after: None });
    let rejected = Submission::Rejected(Cause::new("no"));
    let handler = |code| json!({ "code": code, "message": "no", "data": null });
    for (pool, status, body, expected) in [
        (
            "polled",
            200,
            json!({ "id": "task_1", "task_id": "task_1" }),
            Submission::Accepted("task_1".parse().unwrap()),
        ),
        ("polled", 200, json!({ "id": "../../admin" }), unknown.clone()),
        ("polled", 200, handler("ali_api_error"), rejected.clone()),
        ("polled", 200, handler("success"), unknown.clone()),
        ("polled", 400, handler("1026"), rejected.clone()),
        ("polled", 403, handler("insufficient_user_quota"), account.clone()),
        ("polled", 401, json!({ "error": { "message": "no" } }), account.clone()),
        ("polled", 402, handler("fail_to_fetch_task"), model.clone()),
        ("polled", 404, handler("fail_to_fetch_task"), model.clone()),
        ("polled", 400, handler("1008"), model.clone()),
        ("polled", 400, handler("model_price_error"), model.clone()),
        ("polled", 400, handler("1002"), model_limit.clone()),
        ("polled", 503, handler("fail_to_fetch_task"), busy),
        ("hooked", 404, json!({ "detail": "no" }), model.clone()),
        ("runway", 429, json!({ "error": "no" }), model_limit),
        ("polled", 500, handler("do_request_failed"), Submission::Declined(Decline::Fault)),
        ("polled", 503, json!({ "error": { "message": "no", "code": "model_not_found" } }), model),
        ("polled", 500, handler("task_billing_settlement_failed"), unknown.clone()),
        ("polled", 408, handler("request_cancelled"), unknown.clone()),
        ("polled", 504, json!({ "message": "Endpoint request timed out" }), unknown.clone()),
        ("polled", 504, json!({ "code": "GatewayTimeout", "message": "no" }), unknown.clone()),
        ("polled", 500, json!({ "code": "InternalError", "message": "no" }), unknown.clone()),
        ("hooked", 402, json!({ "detail": "no" }), account.clone()),
        ("hooked", 422, json!({ "detail": "no" }), rejected.clone()),
        ("hooked", 500, json!({ "detail": "no" }), unknown.clone()),
        ("openrouter", 403, json!({ "error": { "message": "no", "metadata": { "reasons": [] } } }), rejected.clone()),
        ("openrouter", 403, json!({ "error": { "message": "no" } }), account.clone()),
        ("openrouter", 502, json!({ "error": { "code": 502, "message": "no" } }), unknown.clone()),
        ("fal", 500, json!({ "detail": "no" }), unknown.clone()),
        ("runway", 503, json!({ "error": "no" }), unknown),
    ] {
        let is_pool = matches!(pool, "polled" | "hooked");
        let (changes, pool) =
            if is_pool { (String::new(), pool) } else { (format!("pools.hooked.provider = '{pool}'"), "hooked") };
        assert_eq!(
            submit(&changes, pool, &canned(&[(status, body.clone())], &[])).await,
            expected,
            "{pool} {status} {body}"
        );
    }
}

#[tokio::test]
async fn retry_after_may_be_seconds_or_a_date() {
    let dated = [("retry-after", "Fri, 25 Dec 2026 10:00:07 GMT"), ("date", "Fri, 25 Dec 2026 10:00:00 GMT")];
    for headers in [&[("retry-after", "7")][..], &dated] {
        let expected = Submission::Declined(Decline::RateLimited { retry_after: Some(Duration::seconds(7)) });
        assert_eq!(submit("", "hooked", &canned(&[(429, json!({}))], headers)).await, expected);
    }
}

#[tokio::test]
async fn the_policy_says_how_length_size_and_extras_are_sent() {
    let changes = r#"
        [models.polled]
        fields = { seconds = "", size = "metadata.resolution" }
        extra = { mode = "std", seconds = "60", metadata = { watermark = false } }
        sizes = [{ size = "1280x720", price_per_second = "0.05", send_as = "720p", extra = { mode = "pro" } }]"#;
    let transport = canned(&[(500, Value::Null)], &[]);
    submit(changes, "polled", &transport).await;
    let sent: Value = serde_json::from_slice(&transport.requests.lock().unwrap()[0].body).unwrap();
    let metadata = json!({ "resolution": "720p", "watermark": false });
    assert_eq!(
        sent,
        json!({ "model": "kling-v1-6", "prompt": "a cat", "seconds": "10", "mode": "pro", "metadata": metadata })
    );
}

#[tokio::test]
async fn russiaapis_status_is_read_in_each_of_its_shapes() {
    let policy = Policy::parse(&policy::with("")).unwrap();
    let job = "task_1".parse().unwrap();
    let enveloped = |data| json!({ "code": "success", "message": "", "data": data });
    for (body, expected, first_link) in [
        (enveloped(json!({ "status": "NOT_START", "progress": "0%" })), JobStatus::Running { progress: None }, None),
        (
            enveloped(json!({ "status": "SUCCESS", "result_url": "https://cdn.test/a" })),
            JobStatus::Succeeded,
            Some("https://cdn.test/a"),
        ),
        (
            enveloped(json!({ "status": "SUCCESS", "result_url": "" })),
            JobStatus::Succeeded,
            Some("https://gateway.test/v1/videos/task_1/content"),
        ),
        (
            enveloped(json!({ "status": "succeeded", "url": "https://cdn.test/b" })),
            JobStatus::Succeeded,
            Some("https://cdn.test/b"),
        ),
        (
            json!({ "status": "failed", "error": { "message": "task_1: a cat" } }),
            JobStatus::Failed(Cause::new("[removed]: [removed]")),
            None,
        ),
        (enveloped(json!({ "status": "UNKNOWN" })), JobStatus::Unreadable(Unreadable::UnknownWord), None),
    ] {
        let transport = canned(&[(200, body)], &[]);
        let status = Provider::new(&policy.pools["polled"], &policy.models["polled"], "key".into(), &transport)
            .status(&job, async { Some("a cat".into()) })
            .await;
        assert_eq!(status.reading.status, expected);
        assert!(first_link.is_none_or(|link| status.links[0].as_str() == link));
    }
}

#[test]
fn only_https_to_a_public_address_is_allowed() {
    let allowed = |reach: Reach, url: &str| reach.allows_url(&url.parse().unwrap());
    for host in
        ["10.0.0.1", "169.254.0.7", "100.64.0.1", "0.0.0.0", "[fd00::1]", "[::ffff:192.168.0.1]", "[64:ff9b::a00:1]"]
    {
        assert!(!allowed(Reach::PublicAndLoopback, &format!("https://{host}")), "{host}");
    }
    for url in ["http://127.0.0.1:1", "https://localhost", "http://[::1]", "http://2130706433"] {
        assert!(allowed(Reach::PublicAndLoopback, url) && !allowed(Reach::Public, url), "{url}");
    }
    assert!(allowed(Reach::Public, "https://example.com") && !allowed(Reach::PublicAndLoopback, "http://example.com"));
}

#[test]
fn a_signature_made_with_either_of_two_secrets_verifies() {
    let secrets = ["whsec_b2xk".into(), "whsec_bmV3".into()];
    let now = Instant::from_millis(1_800_000_000_000);
    let signed = standard_webhooks::sign(&secrets, "msg_1", now, b"{}").unwrap();
    let headers = signed.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
    let verify = |secret: &str| {
        standard_webhooks::verify(&IncomingCallback {
            headers: &headers,
            body: b"{}",
            secrets: &[secret.into()],
            public_keys: &[],
            account_id: None,
            now,
        })
        .is_ok()
    };
    assert_eq!(["whsec_b2xk", "whsec_bmV3", "whsec_b3RoZXI=", "whsec_"].map(verify), [true, true, false, false]);
}

#[tokio::test]
async fn the_servers_of_the_videos_api_each_refuse_in_their_own_words() {
    let new_api = |code| json!({ "code": code, "message": "no", "data": null });
    for (status, body, decline) in [
        (422, json!({ "error": { "message": "spent", "type": "budget_exceeded" } }), Decline::Account),
        (400, json!({ "error": { "message": "Invalid model name passed in" } }), Decline::Model),
        (403, json!({ "error": { "message": "not allowed", "param": "model" } }), Decline::Model),
        (403, json!({ "error": { "message": "not allowed", "param": null } }), Decline::Account),
        (400, json!({ "detail": "Model mismatch: request specifies another" }), Decline::Model),
        (400, new_api("model_price_error"), Decline::Model),
        (401, new_api("fail_to_fetch_task"), Decline::Model),
    ] {
        let transport = canned(&[(status, body.clone())], &[]);
        let submission = submit("pools.polled.provider = 'openai'", "polled", &transport).await;
        assert_eq!(submission, Submission::Declined(decline), "{status} {body}");
    }
}

#[tokio::test]
async fn the_servers_of_the_videos_api_each_end_a_job_in_their_own_way() {
    let policy = Policy::parse(&policy::with("pools.polled.provider = 'openai'")).unwrap();
    let read = async |status, body| {
        let transport = canned(&[(status, body)], &[]);
        let provider = Provider::new(&policy.pools["polled"], &policy.models["polled"], "key".into(), &transport);
        provider.status(&"job-1".parse().unwrap(), async { None }).await
    };
    assert!(read(500, json!({ "id": "job-1", "status": "failed" })).await.reading.status.is_final());
    assert!(!read(500, json!({ "id": "job-2", "status": "failed" })).await.reading.status.is_final());
    let unknown = read(400, json!({ "code": "task_not_exist" })).await;
    assert_eq!(unknown.reading.status, JobStatus::Unreadable(Unreadable::NotFound));
    let in_bucket = read(200, json!({ "status": "completed", "url": "https://bucket.test/1.mp4" })).await;
    assert_eq!(Vec::from_iter(in_bucket.links.iter().map(|link| link.path())), ["/v1/videos/job-1/content", "/1.mp4"]);
}

#[test]
fn a_model_for_images_that_takes_no_link_gets_them_inline() {
    let changes = "models.polled.inputs = ['text', 'image']\nmodels.polled.with_image.provider_model = 'veo-3'";
    let plain = Policy::parse(&policy::with("")).unwrap();
    let veo = Policy::parse(&policy::with(changes)).unwrap();
    let inlines = |policy: &Policy| reelq_providers::inlines_images(&policy.pools["polled"], &policy.models["polled"]);
    assert_eq!((inlines(&plain), inlines(&veo)), (false, true));
    assert_eq!(veo.redirected_models(&plain).count(), 1);
}
