//! Replicate's predictions.

use reelq_core::{Cause, Decline, Doubt, JobId, JobStatus, Submission, Unreadable};
use serde_json::{Value, json};
use url::Url;

use crate::wire::{UsualFields, Wire, at, job_id, link, words};
use crate::{Abilities, Callback, Delivery, Forged, Render, Reply, Request, Status, standard_webhooks};

const FIELDS: UsualFields =
    UsualFields { prompt: "prompt", seconds: "duration", seconds_text: "", size: "size", first_frame: "image" };

pub struct Replicate;

impl Wire for Replicate {
    fn abilities(&self) -> Abilities {
        Abilities { callbacks: true, cancel: true }
    }

    fn submit(&self, origin: &Url, render: &Render) -> Request {
        let mut body = json!({ "input": render.inputs(&FIELDS) });
        if let Some(callback) = &render.callback {
            // `start` comes at once, so it recovers a lost reply long before the render ends.
            body["webhook"] = callback.as_str().into();
            body["webhook_events_filter"] = json!(["start", "completed"]);
        }
        let model = &render.model.provider_model;
        let Some((_, version)) = model.split_once(':') else {
            return Request::post(at(origin, &format!("/v1/models/{model}/predictions")), &body);
        };
        body["version"] = version.into();
        Request::post(at(origin, "/v1/predictions"), &body)
    }

    fn read_submit(&self, reply: &Reply) -> Submission {
        match (reply.status, job_id(&reply.body["id"]), reply.body["detail"].as_str()) {
            (200..300, Some(job), _) => Submission::Accepted(job),
            (429, ..) => Submission::Declined(Decline::RateLimited { retry_after: reply.retry_after }),
            (401..=403, ..) => Submission::Declined(Decline::Account),
            (400 | 404 | 413 | 422, _, Some(detail)) => Submission::Rejected(Cause::new(detail)),
            // Nothing says that a 5xx means no prediction was made.
            _ => Submission::Unknown(Doubt::UnclearReply),
        }
    }

    fn status(&self, origin: &Url, job: &JobId) -> Request {
        Request::get(at(origin, &format!("/v1/predictions/{job}")))
    }

    fn read_status(&self, _: &Url, _: &JobId, reply: &Reply) -> Status {
        let Some(word) = reply.body["status"].as_str().filter(|_| reply.is_success()) else {
            return Status::refused(reply);
        };
        let status = match word {
            "starting" | "processing" => JobStatus::Running { progress: None },
            "succeeded" => JobStatus::Succeeded,
            "failed" => JobStatus::Failed(Cause::new(words(&reply.body["error"]))),
            "canceled" | "aborted" => JobStatus::Cancelled,
            _ => JobStatus::Unreadable(Unreadable::UnknownWord),
        };
        Status { links: video(&reply.body["output"]).into_iter().collect(), ..Status::of(status) }
    }

    fn cancel(&self, origin: &Url, job: &JobId) -> Option<Request> {
        Some(Request::post(at(origin, &format!("/v1/predictions/{job}/cancel")), &json!({})))
    }

    fn read_callback(&self, delivery: &Delivery) -> Result<Callback, Forged> {
        Ok(Callback { event_id: standard_webhooks::verify(delivery)?, job: job_id(&delivery.json()["id"]) })
    }
}

/// A model's output is a link, a list or an object. Among several links, the one that names a video wins.
fn video(output: &Value) -> Option<Url> {
    let links: Vec<Url> = match output {
        Value::Array(items) => items.iter().filter_map(video).collect(),
        Value::Object(fields) => fields.values().filter_map(video).collect(),
        _ => return link(output),
    };
    let is_video = |url: &&Url| [".mp4", ".webm", ".mov"].iter().any(|ending| url.path().ends_with(ending));
    links.iter().find(is_video).or(links.first()).cloned()
}
