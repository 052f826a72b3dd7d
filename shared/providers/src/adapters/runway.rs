//! Runway's tasks.

use reelq_core::{Cause, Decline, JobId, JobStatus, Reading, Role, Submission, Unreadable};
use serde_json::{Value, json};

use crate::render::{Render, UsualFields};
use crate::schema::Description;
use crate::transport::{Reply, Request};
use crate::values::{cost, outputs, segment};
use crate::wire::{Abilities, Site, Status, Wire, usual_submission};

/// A credit is a cent.
const MILLIONTHS_PER_CREDIT: f64 = 10_000.0;

pub struct Runway;

fn versioned(request: Request) -> Request {
    request.with_header("x-runway-version", "2024-11-06")
}

impl Wire for Runway {
    /// Its cancel deletes a job that has just finished, with its video and without a refund, so it is never used.
    /// It tries an image's link with HEAD, which a link presigned for GET refuses.
    fn abilities(&self) -> Abilities {
        Abilities { needs_inline_images: true, ..Abilities::NONE }
    }

    /// It takes 5 MB of base64.
    fn largest_inline_file(&self) -> u64 {
        3_700_000
    }

    fn fields(&self, _: &str) -> UsualFields {
        let image = |role, link: &url::Url| {
            let position = match role {
                Role::FirstFrame => "first",
                Role::LastFrame | Role::Named(_) => "last",
            };
            json!({ "uri": link.as_str(), "position": position })
        };
        UsualFields { prompt: "promptText", size: "ratio", first_frame: "promptImage[]", image, ..UsualFields::COMMON }
    }

    fn submit(&self, site: Site, mut inputs: Value, _: &Render) -> Request {
        inputs["model"] = site.model().into();
        let path = match ["videoUri", "promptVideo", "promptImage"].map(|field| inputs.get(field).is_some()) {
            [true, _, _] | [_, true, _] => "/v1/video_to_video",
            [_, _, true] => "/v1/image_to_video",
            _ => "/v1/text_to_video",
        };
        versioned(Request::post(site.at(path), &inputs))
    }

    fn read_submit(&self, reply: &Reply) -> Submission {
        let error = reply.body["error"].as_str();
        // Only its words tell an empty account from a bad request.
        if reply.status == 400 && error.is_some_and(|error| error.starts_with("You do not have enough credits")) {
            return Submission::Declined(Decline::Account);
        }
        // Its limits are each model's own.
        if reply.status == 429 && error.is_some() {
            return Submission::Declined(Decline::ModelLimit { retry_after: reply.retry_after });
        }
        usual_submission(reply, "id", error)
    }

    fn status(&self, site: Site, job: &JobId) -> Request {
        versioned(Request::get(site.at(&format!("/v1/tasks/{}", segment(job)))))
    }

    /// A job that fails moderation is billed in full, so the cost is read whatever the ending.
    fn read_status(&self, _: Site, _: &JobId, reply: &Reply) -> Status {
        let body = &reply.body;
        let Some(word) = body["status"].as_str().filter(|_| reply.is_success()) else { return Status::refused(reply) };
        let status = match word {
            "PENDING" | "THROTTLED" | "RUNNING" => {
                let done = body["progress"].as_f64().filter(|done| (0.0..=1.0).contains(done));
                JobStatus::Running { progress: done.map(|done| (done * 100.0).round() as u8) }
            }
            "SUCCEEDED" => JobStatus::Succeeded,
            "FAILED" => JobStatus::Failed(Cause::new(body["failure"].as_str().unwrap_or(""))),
            "CANCELLED" => JobStatus::Cancelled,
            _ => JobStatus::Unreadable(Unreadable::UnknownWord),
        };
        let reading = Reading { status, cost: cost(&body["cost"]["credits"], MILLIONTHS_PER_CREDIT) };
        Status::new(reading, outputs(&body["output"]))
    }

    fn describe(&self, site: Site) -> Request {
        versioned(Request::get(site.at("/v1/organization")))
    }

    fn read_description(&self, model: &str, reply: &Reply) -> Option<Description> {
        Some(Description::listed_if(reply.body["tier"]["models"].as_object()?.contains_key(model)))
    }
}
