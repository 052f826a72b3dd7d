//! Replicate's predictions.

use reelq_core::{Candidate, Cause, Instant, JobId, JobStatus, Submission, Unreadable};
use serde_json::{Value, json};

use crate::callback::{Callback, Forged, IncomingCallback};
use crate::render::{Render, UsualFields};
use crate::schema::{Description, Schema};
use crate::standard_webhooks;
use crate::transport::{Reply, Request};
use crate::values::{job_id, link, outputs, prompt, segment, words};
use crate::wire::{Abilities, ListPage, LookUpKey, Signer, Site, Status, Wire, usual_submission};

pub struct Replicate;

impl Wire for Replicate {
    fn abilities(&self) -> Abilities {
        Abilities {
            callbacks: Some(Signer::SharedSecret),
            cancel: true,
            look_up: Some(LookUpKey::ApiKey),
            ..Abilities::NONE
        }
    }

    fn fields(&self, _: &str) -> UsualFields {
        UsualFields::COMMON
    }

    fn submit(&self, site: Site, inputs: Value, render: &Render) -> Request {
        let mut body = json!({ "input": inputs });
        if let Some(callback) = &render.callback {
            // `start` comes at once, so it recovers a lost reply long before the render ends.
            body["webhook"] = callback.as_str().into();
            body["webhook_events_filter"] = json!(["start", "completed"]);
        }
        let model = site.model();
        let Some((_, version)) = model.split_once(':') else {
            return Request::post(site.at(&format!("/v1/models/{model}/predictions")), &body);
        };
        body["version"] = version.into();
        Request::post(site.at("/v1/predictions"), &body)
    }

    fn read_submit(&self, reply: &Reply) -> Submission {
        usual_submission(reply, "id", reply.body["detail"].as_str())
    }

    fn status(&self, site: Site, job: &JobId) -> Request {
        Request::get(site.at(&format!("/v1/predictions/{}", segment(job))))
    }

    fn read_status(&self, _: Site, _: &JobId, reply: &Reply) -> Status {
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
        Status { links: outputs(&reply.body["output"]), ..Status::of(status) }
    }

    fn cancel(&self, site: Site, job: &JobId) -> Option<Request> {
        Some(Request::post(site.at(&format!("/v1/predictions/{}/cancel", segment(job))), &json!({})))
    }

    fn read_callback(&self, delivery: &IncomingCallback) -> Result<Callback, Forged> {
        Ok(Callback { event_id: standard_webhooks::verify(delivery)?, job: job_id(&delivery.json()["id"]) })
    }

    fn list(&self, site: Site, (from, to): (Instant, Instant), cursor: Option<&str>) -> Option<Request> {
        let mut url = site.at("/v1/predictions");
        url.query_pairs_mut().extend_pairs([("created_after", from.to_string()), ("created_before", to.to_string())]);
        url.query_pairs_mut().extend_pairs(cursor.map(|cursor| ("cursor", cursor)));
        Some(Request::get(url))
    }

    fn read_list(&self, body: &Value) -> Option<ListPage> {
        let candidate = |row: &Value| {
            let job = job_id(&row["id"])?;
            let at = row["created_at"].as_str()?.parse().ok()?;
            // An official model's job can bear an internal name, so its `model` tells nothing.
            Some(Candidate { job, at, model: None, prompt: prompt(&row["input"]) })
        };
        let cursor = |next: url::Url| Some(next.query_pairs().find(|(name, _)| name == "cursor")?.1.into_owned());
        let jobs = body["results"].as_array()?.iter().filter_map(candidate).collect();
        Some(ListPage { jobs, next: link(&body["next"]).and_then(cursor) })
    }

    fn describe(&self, site: Site) -> Request {
        Request::get(site.at(&format!("/v1/models/{}", site.model().replace(':', "/versions/"))))
    }

    fn read_description(&self, model: &str, reply: &Reply) -> Option<Description> {
        if !reply.is_success() {
            return (reply.status == 404).then_some(Description::NoSuchModel);
        }
        if reply.body["is_official"] == false && !model.contains(':') {
            return Some(Description::NeedsVersion);
        }
        let document = &reply.body.get("latest_version").unwrap_or(&reply.body)["openapi_schema"];
        let inputs = document.pointer("/components/schemas/Input");
        Some(inputs.map_or(Description::Listed, |inputs| Description::Takes(Schema::new(inputs, document))))
    }
}
