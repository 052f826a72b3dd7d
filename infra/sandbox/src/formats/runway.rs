//! Runway's wire format.

use reelq_core::{Instant, ProviderKind};
use serde_json::{Value, json};

use crate::call::{Answer, Call};
use crate::job::{Job, Outcome, Reception};
use crate::sandbox::{Order, Sandbox};

pub fn answer(sandbox: &mut Sandbox, call: &Call, path: &[&str]) -> Option<Answer> {
    let ["v1", "text_to_video" | "image_to_video" | "video_to_video" | "tasks" | "organization", ..] = path else {
        return None;
    };
    Some(match (call.method.as_str(), &path[1..]) {
        _ if !sandbox.is_authorized(call, "Bearer") => error(401, "The provided API key is not valid."),
        _ if call.header("x-runway-version") != Some("2024-11-06") => error(400, "X-Runway-Version is missing."),
        ("POST", [route @ ("text_to_video" | "image_to_video" | "video_to_video")]) => {
            let request = call.json();
            if (*route == "image_to_video") == request["promptImage"].is_null() {
                return Some(error(400, "promptImage goes with image_to_video."));
            }
            let model = request["model"].as_str();
            let prompt = &request["promptText"];
            sandbox.submit(
                Order { provider: ProviderKind::Runway, model, prompt, callback: None },
                &request,
                call.now,
                submitted,
            )
        }
        ("GET", ["tasks", id]) => Answer::json(200, task(sandbox, &sandbox.job(id)?, call.now)),
        ("GET", ["organization"]) => {
            let tier =
                json!({ "maxMonthlyCreditSpend": 10_000, "models": { "gen4.5": { "maxConcurrentGenerations": 3 } } });
            Answer::json(200, json!({ "creditBalance": 1000, "tier": tier, "usage": { "models": {} } }))
        }
        _ => return None,
    })
}

fn error(status: u16, message: &str) -> Answer {
    Answer::json(status, json!({ "error": message }))
}

fn submitted(_: &Sandbox, job: Result<&Job, Reception>) -> Answer {
    match job {
        Ok(job) => Answer::json(200, json!({ "id": job.id, "estimatedCost": { "credits": 20 } })),
        Err(Reception::RateLimit | Reception::Busy) => error(429, "Your daily task limit has been reached."),
        Err(Reception::NoCredit) => error(400, "You do not have enough credits to run this task."),
        Err(_) => error(400, "Validation of body failed"),
    }
}

/// A job that fails moderation costs as much as one that succeeds.
fn task(sandbox: &Sandbox, job: &Job, now: Instant) -> Value {
    let price = json!({ "credits": 20 });
    let mut task = match job.outcome_at(now) {
        None => {
            let progress = now.since(job.started).as_seconds() / job.ends.since(job.started).as_seconds();
            json!({ "status": "RUNNING", "progress": progress, "estimatedCost": price })
        }
        Some(Outcome::Succeeded) => json!({ "status": "SUCCEEDED", "output": [sandbox.link(job)], "cost": price }),
        Some(Outcome::Failed) => {
            json!({ "status": "FAILED", "failure": "content moderation", "failureCode": "SAFETY.INPUT.TEXT", "cost": price })
        }
        Some(Outcome::Cancelled) => json!({ "status": "CANCELLED", "cost": { "credits": 0 } }),
    };
    task["id"] = json!(job.id);
    task["createdAt"] = json!(job.started.to_string());
    task
}
