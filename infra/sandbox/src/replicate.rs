//! Replicate's wire format.

use reelq_core::{Instant, ProviderKind};
use serde_json::{Value, json};

use crate::{Answer, Call, Job, Outcome, Reception, Sandbox};

pub fn answer(sandbox: &mut Sandbox, call: &Call, path: &[&str]) -> Option<Answer> {
    Some(match (call.method.as_str(), path) {
        (_, ["v1", "models" | "predictions", ..]) if !sandbox.is_authorized(call) => problem(401, "Invalid token."),
        ("POST", ["v1", "models", _, _, "predictions"] | ["v1", "predictions"]) => {
            let request: Value = serde_json::from_slice(call.body).unwrap_or_default();
            let fields = (&request["input"]["prompt"], &request["webhook"]);
            sandbox.submit(ProviderKind::Replicate, fields, &request, call.now, submitted)
        }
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
        Err(Reception::RateLimit | Reception::Busy) => {
            let mut throttled = problem(429, "Request was throttled.");
            throttled.headers.push(("retry-after", "1".to_owned()));
            throttled
        }
        Err(Reception::NoCredit) => problem(402, "You have insufficient credit to run this model."),
        Err(_) => problem(422, "The input is not valid."),
    }
}

pub fn prediction(sandbox: &Sandbox, job: &Job, now: Instant) -> Value {
    let (word, output, error) = match job.outcome_at(now) {
        None if now < job.started => ("starting", None, None),
        None => ("processing", None, None),
        Some(Outcome::Succeeded) => ("succeeded", Some(sandbox.link(job)), None),
        Some(Outcome::Failed) => ("failed", None, Some("content moderation")),
        Some(Outcome::Cancelled) => ("canceled", None, None),
    };
    json!({
        "id": job.id, "model": "sandbox/video", "version": "hidden", "status": word, "input": job.request["input"],
        "output": output, "error": error, "logs": "", "data_removed": false, "created_at": job.started.to_string(),
    })
}
