//! Replicate's wire format.

use reelq_core::{Instant, ProviderKind};
use reelq_providers::standard_webhooks;
use serde_json::{Value, json};

use crate::call::{Answer, Call};
use crate::job::{Job, Outcome, Reception};
use crate::sandbox::{Order, Sandbox, Signed};

pub fn answer(sandbox: &mut Sandbox, call: &Call, path: &[&str]) -> Option<Answer> {
    Some(match (call.method.as_str(), path) {
        (_, ["v1", "models" | "predictions", ..]) if !sandbox.is_authorized(call, "Bearer") => {
            problem(401, "Invalid token.")
        }
        ("POST", ["v1", "models", _, _, "predictions"] | ["v1", "predictions"]) => {
            let request = call.json();
            let model = path.get(2..4).map(|name| name.join("/"));
            let prompt = &request["input"]["prompt"];
            let callback = request["webhook"].as_str();
            sandbox.submit(
                Order { provider: ProviderKind::Replicate, model: model.as_deref(), prompt, callback },
                &request,
                call.now,
                submitted,
            )
        }
        ("GET", ["v1", "predictions"]) => list(sandbox, call),
        ("GET", ["v1", "models", _, _]) => Answer::json(200, json!({ "latest_version": version() })),
        ("GET", ["v1", "models", _, _, "versions", _]) => Answer::json(200, version()),
        ("GET", ["v1", "predictions", id]) => Answer::json(200, prediction(sandbox, &sandbox.job(id)?, call.now)),
        ("POST", ["v1", "predictions", id, "cancel"]) => {
            sandbox.end(id, Outcome::Cancelled, call.now);
            Answer::json(200, prediction(sandbox, &sandbox.job(id)?, call.now))
        }
        _ => return None,
    })
}

fn problem(status: u16, detail: &str) -> Answer {
    Answer::json(status, json!({ "title": "Error", "detail": detail, "status": status }))
}

fn submitted(sandbox: &Sandbox, job: Result<&Job, Reception>) -> Answer {
    match job {
        Ok(job) => Answer::json(201, prediction(sandbox, job, Instant::default())),
        Err(Reception::RateLimit | Reception::Busy) => problem(429, "Request was throttled.").retry_after(1),
        Err(Reception::NoCredit) => problem(402, "You have insufficient credit to run this model."),
        Err(_) => problem(422, "The input is not valid."),
    }
}

fn prediction(sandbox: &Sandbox, job: &Job, now: Instant) -> Value {
    let (word, output, error) = match job.outcome_at(now) {
        None if now < job.started => ("starting", None, None),
        None => ("processing", None, None),
        Some(Outcome::Succeeded) => ("succeeded", Some(sandbox.link(job)), None),
        Some(Outcome::Failed) => ("failed", None, Some("content moderation")),
        Some(Outcome::Cancelled) => ("canceled", None, None),
    };
    json!({
        "id": job.id, "model": job.model, "version": "hidden", "status": word, "input": job.request["input"],
        "output": output, "error": error, "logs": "", "data_removed": false, "created_at": job.started.to_string(),
    })
}

fn list(sandbox: &Sandbox, call: &Call) -> Answer {
    let jobs =
        sandbox.made_between(ProviderKind::Replicate, call.parsed("created_after"), call.parsed("created_before"));
    let page = call.parsed("cursor").unwrap_or(1);
    let (jobs, total) = Sandbox::page(jobs, page);
    let results: Vec<_> = jobs.into_iter().map(|job| prediction(sandbox, job, call.now)).collect();
    let next = Sandbox::next_page(page, total).map(|next| format!("{}/v1/predictions?cursor={next}", call.origin()));
    Answer::json(200, json!({ "previous": null, "next": next, "results": results }))
}

fn version() -> Value {
    let text = json!({ "type": "string" });
    let properties = json!({
        "prompt": text, "size": text, "image": text, "last_frame_image": text, "seed": { "type": "integer" }, "generate_audio": { "type": "boolean" }, "camera_fixed": { "type": "boolean" },
        "duration": { "type": "integer", "minimum": 2, "maximum": 12 },
        "resolution": { "allOf": [{ "$ref": "#/components/schemas/resolution" }] },
    });
    let schemas = json!({
        "Input": { "type": "object", "required": ["prompt"], "properties": properties },
        "resolution": { "type": "string", "enum": ["480p", "720p", "1080p"] },
    });
    json!({ "id": "sandbox", "openapi_schema": { "components": { "schemas": schemas } } })
}

pub fn callback(sandbox: &Sandbox, job: &Job, now: Instant) -> Option<Signed> {
    let body = prediction(sandbox, job, now);
    let event = format!("msg_{}_{}", job.id, if job.outcome_at(now).is_some() { "end" } else { "start" });
    let secrets = std::slice::from_ref(&sandbox.webhook_secret);
    Some((standard_webhooks::sign(secrets, &event, now, body.to_string().as_bytes())?.into(), body))
}
