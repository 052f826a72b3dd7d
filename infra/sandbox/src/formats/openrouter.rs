//! OpenRouter's wire format.

use aws_lc_rs::hmac;
use reelq_core::{Instant, ProviderKind};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use crate::call::{Answer, Call};
use crate::job::{Job, Outcome, Reception};
use crate::sandbox::{Order, Sandbox, Signed};

pub fn answer(sandbox: &mut Sandbox, call: &Call, path: &[&str]) -> Option<Answer> {
    let ["api", "v1", "videos", path @ ..] = path else { return None };
    Some(match (call.method.as_str(), path) {
        ("GET", ["models"]) => Answer::json(200, json!({ "data": [model()] })),
        _ if !sandbox.is_authorized(call, "Bearer") => error(401, "No auth credentials found"),
        ("POST", []) => {
            let request = call.json();
            let model = &request["model"];
            let prompt = &request["prompt"];
            let callback = &request["callback_url"];
            let order = Order {
                provider: ProviderKind::OpenRouter,
                model: model.as_str(),
                prompt,
                callback: callback.as_str(),
            };
            sandbox.submit(order, &request, call.now, submitted)
        }
        ("GET", [id]) => match sandbox.job(id) {
            Some(job) => Answer::json(200, generation(&job, call)),
            None => error(404, "Not found"),
        },
        ("GET", [id, "content"]) => sandbox.download(id, call.now)?,
        _ => return None,
    })
}

fn error(status: u16, message: &str) -> Answer {
    Answer::json(status, json!({ "error": { "code": status, "message": message } }))
}

fn submitted(_: &Sandbox, job: Result<&Job, Reception>) -> Answer {
    match job {
        Ok(Job { id, .. }) => {
            Answer::json(202, json!({ "id": id, "polling_url": format!("/api/v1/videos/{id}"), "status": "pending" }))
        }
        Err(Reception::RateLimit | Reception::Busy) => error(429, "Rate limit exceeded").retry_after(1),
        Err(Reception::NoCredit) => error(402, "Insufficient credits"),
        Err(_) => error(400, "The prompt is not allowed"),
    }
}

fn word(job: &Job, now: Instant) -> &'static str {
    match job.outcome_at(now) {
        None => "in_progress",
        Some(Outcome::Succeeded) => "completed",
        Some(Outcome::Failed) => "failed",
        Some(Outcome::Cancelled) => "cancelled",
    }
}

fn generation(job: &Job, call: &Call) -> Value {
    let url = format!("{}/api/v1/videos/{}", call.origin(), job.id);
    let mut body = json!({ "id": job.id, "polling_url": url, "status": word(job, call.now) });
    match job.outcome_at(call.now) {
        Some(Outcome::Succeeded) => {
            body["unsigned_urls"] = json!([format!("{url}/content?index=0")]);
            body["usage"] = json!({ "cost": 0.2, "is_byok": false });
        }
        Some(Outcome::Failed) => body["error"] = "content moderation".into(),
        Some(Outcome::Cancelled) | None => {}
    }
    body
}

fn model() -> Value {
    json!({
        "id": "google/veo-3.1-fast", "canonical_slug": "google/veo-3.1-fast", "name": "Sandbox", "created": 0,
        "allowed_passthrough_parameters": [], "creativity": null, "generate_audio": null, "seed": null,
        "upscale_factor": null, "supported_durations": [4, 6, 8], "supported_sizes": ["1280x720", "720x1280"],
        "supported_resolutions": ["720p"], "supported_aspect_ratios": ["16:9", "9:16"],
        "supported_frame_images": ["first_frame", "last_frame"],
    })
}

pub fn callback(sandbox: &Sandbox, job: &Job, now: Instant) -> Signed {
    let status = word(job, now);
    let time = now.seconds();
    let data = json!({ "id": job.id, "status": status });
    let body = json!({ "type": format!("video.generation.{status}"), "created_at": now.to_string(), "data": data });
    let key = hmac::Key::new(hmac::HMAC_SHA256, sandbox.webhook_secret.expose_secret().as_bytes());
    let signature = hex::encode(hmac::sign(&key, format!("{time},{body}").as_bytes()));
    let headers = vec![
        ("x-openrouter-signature", format!("t={time},v1={signature}")),
        ("x-openrouter-idempotency-key", format!("{}-{status}", job.id)),
    ];
    (headers, body)
}
