//! OpenRouter's video generations.

use hmac::{Hmac, KeyInit, Mac};
use reelq_core::{Cause, Decline, JobId, JobStatus, MediaKind, Reading, Role, Submission, Unreadable};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use sha2::Sha256;

use crate::callback::{Callback, Forged, IncomingCallback};
use crate::render::{Render, UsualFields};
use crate::schema::{Description, Schema};
use crate::transport::{Reply, Request};
use crate::values::{cost, job_id, outputs, segment, words};
use crate::wire::{Abilities, Signer, Site, Status, Wire, usual_submission};

const OTHER_FIELDS: &str = "prompt seed generate_audio input_references provider user session_id trace creativity upscale_factor previous_job_id quality task";

pub struct OpenRouter;

impl Wire for OpenRouter {
    fn abilities(&self) -> Abilities {
        Abilities { callbacks: Some(Signer::SharedSecret), ..Abilities::NONE }
    }

    fn fields(&self, _: &str) -> UsualFields {
        let image = |role: Role, link: &url::Url| json!({ "type": "image_url", "image_url": { "url": link.as_str() }, "frame_type": role });
        let file = |kind: MediaKind, link: &url::Url| {
            let name = format!("{}_url", kind.name());
            json!({ "type": name, &name: { "url": link.as_str() } })
        };
        UsualFields { first_frame: "frame_images[]", image, file, ..UsualFields::COMMON }
    }

    fn submit(&self, site: Site, mut inputs: Value, render: &Render) -> Request {
        inputs["model"] = site.model().into();
        if let Some(callback) = &render.callback {
            inputs["callback_url"] = callback.as_str().into();
        }
        Request::post(site.at("/api/v1/videos"), &inputs)
    }

    fn read_submit(&self, reply: &Reply) -> Submission {
        let error = &reply.body["error"];
        // A 403 is about the account unless it says what it found in the request.
        let about = &error["metadata"];
        let kind = error["metadata"]["error_type"].as_str();
        let is_moderated = about["reasons"].is_array()
            || about["patterns"].is_array()
            || matches!(kind, Some("content_policy_violation" | "refusal"));
        match error["message"].as_str() {
            Some(message) if reply.status == 403 && is_moderated => Submission::Rejected(Cause::new(message)),
            // Other requests hold the account's credit for the moment.
            Some(_) if reply.status == 402 && about["reason"] == "in_flight_budget_exhausted" => {
                Submission::Declined(Decline::RateLimited { retry_after: reply.retry_after })
            }
            message => usual_submission(reply, "id", message),
        }
    }

    /// Not the reply's `polling_url`, which may name a host that our key must not go to.
    fn status(&self, site: Site, job: &JobId) -> Request {
        Request::get(site.at(&format!("/api/v1/videos/{}", segment(job))))
    }

    fn read_status(&self, site: Site, job: &JobId, reply: &Reply) -> Status {
        let body = &reply.body;
        let Some(word) = body["status"].as_str().filter(|_| reply.is_success()) else { return Status::refused(reply) };
        let status = match word {
            "pending" | "in_progress" => {
                let percent = body["progress"].as_f64().filter(|percent| (0.0..=100.0).contains(percent));
                JobStatus::Running { progress: percent.map(|percent| percent.round() as u8) }
            }
            "completed" => JobStatus::Succeeded,
            "failed" | "expired" => JobStatus::Failed(Cause::new(words(&body["error"]))),
            "cancelled" => JobStatus::Cancelled,
            _ => JobStatus::Unreadable(Unreadable::UnknownWord),
        };
        // The download needs the key, so our own route to it comes first.
        let mut content = site.at(&format!("/api/v1/videos/{}/content", segment(job)));
        content.set_query(Some("index=0"));
        let given = [&body["urls"], &body["unsigned_urls"]].into_iter().flat_map(outputs);
        let links = [content.clone()].into_iter().chain(given.filter(|url| *url != content)).collect();
        Status::new(Reading { status, cost: cost(&body["usage"]["cost"], 1e6) }, links)
    }

    /// `t=<seconds>,v1=<hex>`: an HMAC of the time, a comma and the body, with the secret's own text as its key.
    fn read_callback(&self, delivery: &IncomingCallback) -> Result<Callback, Forged> {
        let parts = delivery.header("x-openrouter-signature")?.split(',').take(8).map(str::trim);
        let timestamp = parts.clone().find_map(|part| part.strip_prefix("t=")).ok_or(Forged)?;
        delivery.require_recent(timestamp)?;
        let signatures: Vec<_> = parts.filter_map(|part| hex::decode(part.strip_prefix("v1=")?).ok()).collect();
        let mac = |secret: &SecretString| Hmac::<Sha256>::new_from_slice(secret.expose_secret().as_bytes()).ok();
        let mut macs = delivery
            .secrets
            .iter()
            .filter_map(mac)
            .map(|mac| mac.chain_update(format!("{timestamp},")).chain_update(delivery.body));
        if !macs.any(|mac| signatures.iter().any(|signature| mac.clone().verify_slice(signature).is_ok())) {
            return Err(Forged);
        }
        // Its idempotency header is not signed, and says the same.
        let job = &delivery.json()["data"];
        Ok(Callback { event_id: format!("{}-{}", job["id"], job["status"]), job: job_id(&job["id"]) })
    }

    fn describe(&self, site: Site) -> Request {
        Request::get(site.at("/api/v1/videos/models"))
    }

    fn read_description(&self, model: &str, reply: &Reply) -> Option<Description> {
        let Some(row) = reply.body["data"].as_array()?.iter().find(|row| row["id"] == model) else {
            return Some(Description::NoSuchModel);
        };
        if row["supported_durations"].is_null() {
            return Some(Description::Listed);
        }
        // A field with no list of values is one that the model does not take.
        let one_of = |what: &str| json!({ "enum": row[format!("supported_{what}")].as_array().unwrap_or(&Vec::new()) });
        let frame = json!({ "properties": { "type": {}, "image_url": {}, "frame_type": one_of("frame_images") } });
        let mut inputs = json!({ "properties": {
            "duration": one_of("durations"), "size": one_of("sizes"), "resolution": one_of("resolutions"),
            "aspect_ratio": one_of("aspect_ratios"), "frame_images": { "items": frame },
        } });
        for field in OTHER_FIELDS.split(' ') {
            inputs["properties"][field] = json!({});
        }
        Some(Description::Takes(Schema::new(&inputs, &Value::Null)))
    }
}
