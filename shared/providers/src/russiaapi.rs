//! RussiaAPI, a gateway to several makers' models. It runs new-api, whose replies differ from its documentation.

use reelq_core::{Cause, Decline, Doubt, JobId, JobStatus, Money, Reading, Submission, Unreadable};
use url::Url;

use crate::wire::{UsualFields, Wire, at, job_id, link, words};
use crate::{Abilities, Render, Reply, Request, Status};

/// A dollar is 500,000 units of `quota`.
const MILLIONTHS_PER_QUOTA: u64 = 2;

/// Some of its models read `duration` and some `seconds`, so both are sent.
const FIELDS: UsualFields =
    UsualFields { prompt: "prompt", seconds: "duration", seconds_text: "seconds", size: "size", first_frame: "image" };

pub struct RussiaApi;

impl Wire for RussiaApi {
    fn abilities(&self) -> Abilities {
        Abilities { callbacks: false, cancel: false }
    }

    fn submit(&self, origin: &Url, render: &Render) -> Request {
        let mut body = render.inputs(&FIELDS);
        body["model"] = render.model.provider_model.as_str().into();
        Request::post(at(origin, "/v1/video/generations"), &body)
    }

    /// The gateway charges at submit, and refunds whenever its submit handler answers with its own error.
    fn read_submit(&self, reply: &Reply) -> Submission {
        let (body, retry_after) = (&reply.body, reply.retry_after);
        if let Some(job) = job_id(&body["task_id"]).or(job_id(&body["id"])).filter(|_| reply.is_success()) {
            return Submission::Accepted(job);
        }
        let handler_code = body["code"].as_str().filter(|_| body["message"].is_string());
        let from_middleware = body["error"]["message"].is_string();
        let rejected = || Submission::Rejected(Cause::new(words(if from_middleware { &body["error"] } else { body })));
        match (reply.status, handler_code) {
            // These two can come after the task was stored.
            (_, Some("task_billing_settlement_failed" | "request_cancelled")) => {
                Submission::Unknown(Doubt::UnclearReply)
            }
            (429, _) => Submission::Declined(Decline::RateLimited { retry_after }),
            // The gateway passes on what its own upstream said of the gateway's account, which is not ours.
            (401..=403 | 500.., Some("fail_to_fetch_task")) => Submission::Declined(Decline::Busy { retry_after }),
            // A proxy can have a `code` and a `message` too, but not the handler's `data`.
            (500 | 503, Some(_)) if body.get("data").is_some() => Submission::Declined(Decline::Busy { retry_after }),
            (401..=403, _) => Submission::Declined(Decline::Account),
            (200, Some("ali_api_error")) | (400..500, Some(_)) => rejected(),
            (400 | 404 | 413 | 422, None) if from_middleware => rejected(),
            (503, None) if body["error"]["code"] == "model_not_found" => {
                Submission::Declined(Decline::Busy { retry_after })
            }
            _ => Submission::Unknown(Doubt::UnclearReply),
        }
    }

    fn status(&self, origin: &Url, job: &JobId) -> Request {
        Request::get(at(origin, &format!("/v1/video/generations/{job}")))
    }

    fn read_status(&self, origin: &Url, job: &JobId, reply: &Reply) -> Status {
        if reply.body["code"] == "task_not_exist" {
            return Status::unreadable(Unreadable::NotFound);
        }
        // Replies come in an envelope. The flat form is the documented one.
        let data = if reply.body["data"].is_object() { &reply.body["data"] } else { &reply.body };
        let Some(word) = data["status"].as_str().filter(|_| reply.is_success()) else {
            // The gateway says `task_not_exist`, so a 404 comes from something in front of it.
            let unavailable = Unreadable::Unavailable { retry_after: reply.retry_after };
            return if reply.status == 404 { Status::unreadable(unavailable) } else { Status::refused(reply) };
        };
        let status = match word.to_ascii_lowercase().as_str() {
            // Its progress moves in fixed steps and measures nothing.
            "not_start" | "submitted" | "queued" | "in_progress" | "processing" => {
                JobStatus::Running { progress: None }
            }
            "success" | "succeeded" | "completed" => JobStatus::Succeeded,
            "failure" | "failed" => {
                JobStatus::Failed(Cause::new(data["fail_reason"].as_str().unwrap_or(words(&data["error"]))))
            }
            _ => JobStatus::Unreadable(Unreadable::UnknownWord),
        };
        let cost =
            data["quota"].as_u64().map(|quota| Money::from_millionths(quota.saturating_mul(MILLIONTHS_PER_QUOTA)));
        // The stored link is never refreshed, so the gateway's own proxy is the second choice.
        let proxy = at(origin, &format!("/v1/videos/{job}/content"));
        let stored = link(&data["result_url"]).or(link(&data["url"])).filter(|url| *url != proxy);
        Status { reading: Reading { status, cost }, links: stored.into_iter().chain([proxy]).collect() }
    }
}
