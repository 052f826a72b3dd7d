//! The Videos API of the `openai` SDKs. RussiaAPI's format has the same routes for models and for a job's content.

use std::convert::Infallible;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use futures::FutureExt;
use reelq_core::{Duration, Instant, ProviderKind};
use serde_json::{Value, json};

use crate::call::{Answer, Call};
use crate::job::{Job, Outcome, Reception};
use crate::sandbox::{Order, Sandbox};

pub fn answer(sandbox: &mut Sandbox, call: &Call, path: &[&str]) -> Option<Answer> {
    Some(match (call.method.as_str(), path) {
        (_, ["v1", "videos"] | ["v1", "videos", _]) if !sandbox.is_authorized(call, "Bearer") => {
            error(401, "invalid_api_key", "Incorrect API key provided.")
        }
        ("POST", ["v1", "videos"]) => {
            let Some(request) = form(call).now_or_never().flatten() else {
                return Some(error(400, "invalid_request", "The body must be multipart/form-data."));
            };
            let order = Order {
                provider: ProviderKind::OpenAi,
                model: request["model"].as_str(),
                prompt: &request["prompt"],
                callback: None,
            };
            sandbox.submit(order, &request, call.now, |_, job| match job {
                Ok(job) => Answer::json(200, video(job, job.started - Duration::seconds(1))),
                Err(Reception::RateLimit | Reception::Busy) => {
                    error(429, "rate_limit_exceeded", "Rate limit reached.").retry_after(1)
                }
                Err(Reception::NoCredit) => error(429, "insufficient_quota", "You exceeded your current quota."),
                Err(_) => error(400, "invalid_value", "The prompt is not allowed."),
            })
        }
        ("GET", ["v1", "videos", id]) => match sandbox.job(id) {
            Some(job) => Answer::json(200, video(&job, call.now)),
            None => error(404, "not_found", "No such video."),
        },
        _ => return None,
    })
}

/// Each part under its name: a file as a `data:` link, and a name that comes again as a list.
async fn form(call: &Call<'_>) -> Option<Value> {
    let boundary = multer::parse_boundary(call.header("content-type")?).ok()?;
    let mut parts = multer::Multipart::new(futures::stream::iter([Ok::<_, Infallible>(call.body.to_vec())]), boundary);
    let mut request = json!({});
    while let Some(part) = parts.next_field().await.ok()? {
        let name = part.name()?.to_owned();
        let value = match part.file_name().and(part.content_type()).map(ToString::to_string) {
            Some(kind) => format!("data:{kind};base64,{}", BASE64_STANDARD.encode(part.bytes().await.ok()?)),
            None => part.text().await.ok()?,
        };
        request[&name] = match request[&name].take() {
            Value::Null => value.into(),
            Value::Array(earlier) => earlier.into_iter().chain([value.into()]).collect(),
            earlier => json!([earlier, value]),
        };
    }
    Some(request)
}

fn error(status: u16, code: &str, message: &str) -> Answer {
    Answer::json(
        status,
        json!({ "error": { "message": message, "type": "invalid_request_error", "param": null, "code": code } }),
    )
}

fn video(job: &Job, now: Instant) -> Value {
    let (status, progress) = match job.outcome_at(now) {
        None if now < job.started => ("queued", 0),
        None => ("in_progress", 50),
        Some(Outcome::Succeeded) => ("completed", 100),
        Some(Outcome::Failed | Outcome::Cancelled) => ("failed", 100),
    };
    json!({
        "id": job.id, "object": "video", "status": status, "progress": progress, "model": job.model,
        "seconds": job.request["seconds"], "size": job.request["size"], "created_at": job.started.seconds(),
        "error": (status == "failed").then(|| json!({ "code": "moderation_blocked", "message": "content moderation" })),
    })
}
