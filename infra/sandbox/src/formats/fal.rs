//! fal's wire format. One origin stands in for all of its hosts.

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use reelq_core::{Instant, ProviderKind};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use crate::call::{Answer, Call};
use crate::job::{Job, Outcome, Reception};
use crate::sandbox::{Order, Sandbox, Signed};

pub fn answer(sandbox: &mut Sandbox, call: &Call, path: &[&str]) -> Option<Answer> {
    Some(match (call.method.as_str(), path) {
        ("GET", [".well-known", "jwks.json"]) => {
            let x = BASE64_URL_SAFE_NO_PAD.encode(signing_key(sandbox).public_key());
            Answer::json(200, json!({ "keys": [{ "kty": "OKP", "crv": "Ed25519", "x": x }] }))
        }
        ("GET", ["api", "openapi", "queue", "openapi.json"]) => {
            Answer::json(200, schema(&call.parameter("endpoint_id")?))
        }
        (_, ["v1", "models", "requests", ..]) if sandbox.is_authorized(call, "Key") => history(sandbox, call)?,
        (_, ["v1", "models", "requests", ..]) => error(401, "Invalid key."),
        (_, ["v1" | "api", ..] | [_]) => return None,
        _ if !sandbox.is_authorized(call, "Key") => error(401, "Invalid key."),
        (method, [_, _, "requests", id, action @ ..]) => {
            let job = sandbox.job(id)?;
            match (method, action, job.outcome_at(call.now)) {
                ("GET", ["status"], outcome) => status(&job, outcome),
                ("GET", [], outcome) => result(sandbox, &job, outcome),
                ("PUT", ["cancel"], Some(_)) => Answer::json(400, json!({ "status": "ALREADY_COMPLETED" })),
                ("PUT", ["cancel"], None) => {
                    sandbox.end(id, Outcome::Cancelled, call.now);
                    Answer::json(202, json!({ "status": "CANCELLATION_REQUESTED" }))
                }
                _ => return None,
            }
        }
        ("POST", [owner, app, ..]) => {
            let request = call.json();
            let model = path.join("/");
            let callback = call.parameter("fal_webhook");
            let model = Some(model.as_str());
            let callback = callback.as_deref();
            let order = Order { provider: ProviderKind::Fal, model, prompt: &request["prompt"], callback };
            let requests = format!("{}/{owner}/{app}/requests", call.origin());
            sandbox.submit(order, &request, call.now, |_, job| submitted(&requests, job))
        }
        _ => return None,
    })
}

fn error(status: u16, detail: &str) -> Answer {
    Answer::json(status, json!({ "detail": detail }))
}

fn invalid(words: &str) -> Answer {
    Answer::json(
        422,
        json!({ "detail": [{ "loc": ["body", "prompt"], "msg": words, "type": "content_policy_violation" }] }),
    )
}

fn submitted(requests: &str, job: Result<&Job, Reception>) -> Answer {
    match job {
        Ok(Job { id, .. }) => Answer::json(
            200,
            json!({
                "status": "IN_QUEUE", "request_id": id, "queue_position": 0, "response_url": format!("{requests}/{id}"),
                "status_url": format!("{requests}/{id}/status"), "cancel_url": format!("{requests}/{id}/cancel"),
            }),
        ),
        Err(Reception::RateLimit | Reception::Busy) => error(429, "Too many requests."),
        Err(Reception::NoCredit) => error(403, "User is locked. Reason: Exhausted balance."),
        Err(_) => invalid("The prompt is not allowed"),
    }
}

/// A failed job is `COMPLETED` like any other.
fn status(job: &Job, outcome: Option<Outcome>) -> Answer {
    let mut body = json!({ "request_id": job.id, "logs": null });
    body["status"] = if outcome.is_some() { "COMPLETED" } else { "IN_PROGRESS" }.into();
    if outcome == Some(Outcome::Cancelled) {
        body["error"] = json!("Request was cancelled");
        body["error_type"] = json!("client_cancelled");
    }
    Answer::json(if outcome.is_some() { 200 } else { 202 }, body)
}

fn result(sandbox: &Sandbox, job: &Job, outcome: Option<Outcome>) -> Answer {
    match outcome {
        None => error(400, "Request is still in progress"),
        Some(Outcome::Succeeded) => {
            Answer::json(200, json!({ "video": { "url": sandbox.link(job), "content_type": "video/mp4" } }))
        }
        Some(Outcome::Failed) => invalid("content moderation"),
        Some(Outcome::Cancelled) => {
            Answer::json(499, json!({ "detail": "Request was cancelled", "error_type": "client_cancelled" }))
        }
    }
}

fn history(sandbox: &Sandbox, call: &Call) -> Option<Answer> {
    let model = call.parameter("endpoint_id")?;
    let page = call.parsed("cursor").unwrap_or(1);
    let jobs = sandbox.made_between(ProviderKind::Fal, call.parsed("start"), call.parsed("end"));
    let (jobs, total) = Sandbox::page(jobs.filter(|job| job.model == model), page);
    let row = |job: &Job| json!({ "request_id": job.id, "endpoint_id": job.model, "sent_at": job.started.to_string(), "json_input": job.request });
    let items: Vec<_> = jobs.into_iter().map(row).collect();
    let next = Sandbox::next_page(page, total);
    Some(Answer::json(200, json!({ "items": items, "has_more": next.is_some(), "next_cursor": next })))
}

fn schema(model: &str) -> Value {
    let text = json!({ "type": "string" });
    let one_of = |words| json!({ "type": "string", "enum": words });
    let properties = json!({
        "prompt": text, "image_url": text, "start_image_url": text, "end_image_url": text, "negative_prompt": text, "cfg_scale": { "type": "number" }, "generate_audio": { "type": "boolean" }, "duration": one_of(["5", "10"]), "resolution": one_of(["720p", "1080p"]),
        "aspect_ratio": one_of(["16:9", "9:16"]),
    });
    let body = json!({ "content": { "application/json": { "schema": { "$ref": "#/components/schemas/Input" } } } });
    json!({
        "paths": { format!("/{model}"): { "post": { "requestBody": body } } },
        "components": { "schemas": { "Input": { "type": "object", "properties": properties, "required": ["prompt"] } } },
    })
}

fn signing_key(sandbox: &Sandbox) -> Ed25519KeyPair {
    let seed = digest(&SHA256, sandbox.webhook_secret.expose_secret().as_bytes());
    Ed25519KeyPair::from_seed_unchecked(seed.as_ref()).expect("any 32 bytes are a seed")
}

/// Its payload is null, as fal's is when an output cannot be serialized.
pub fn callback(sandbox: &Sandbox, job: &Job, now: Instant) -> Signed {
    let status = if job.outcome == Outcome::Succeeded { "OK" } else { "ERROR" };
    let body = json!({ "request_id": job.id, "gateway_request_id": job.id, "status": status, "payload": null });
    let user = &sandbox.account_id;
    let time = now.seconds();
    let message = format!("{}\n{user}\n{time}\n{}", job.id, hex::encode(digest(&SHA256, body.to_string().as_bytes())));
    let headers = vec![
        ("x-fal-webhook-request-id", job.id.clone()),
        ("x-fal-webhook-user-id", user.clone()),
        ("x-fal-webhook-timestamp", time.to_string()),
        ("x-fal-webhook-signature", hex::encode(signing_key(sandbox).sign(message.as_bytes()))),
    ];
    (headers, body)
}
