//! fal's queue.

use aws_lc_rs::signature::{ED25519, UnparsedPublicKey};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use http::Method;
use reelq_core::{Candidate, Cause, Instant, JobId, JobStatus, Pool, Submission, Unreadable};
use serde_json::Value;
use sha2::{Digest, Sha256};
use url::Url;

use crate::callback::{Callback, Forged, IncomingCallback};
use crate::render::{Render, UsualFields};
use crate::schema::{Description, Schema};
use crate::transport::{Reply, Request};
use crate::values::{job_id, outputs, prompt, segment};
use crate::wire::{Abilities, ListPage, LookUpKey, Signer, Site, Status, Wire, usual_submission};

const QUEUE: &str = "https://queue.fal.run/";
const HISTORY: &str = "https://api.fal.ai/v1/models/requests/by-endpoint";
const PUBLIC_KEYS: &str = "https://rest.fal.ai/.well-known/jwks.json";
const SCHEMAS: &str = "https://fal.ai/api/openapi/queue/openapi.json";

pub struct Fal;

/// One of fal's routes that are not on the queue's host. With any other `base_url`, that stands in for all of them.
fn beside_queue(pool: &Pool, route: &str) -> Url {
    let url: Url = route.parse().expect("the routes above are URLs");
    if pool.base_url.as_str() == QUEUE { url } else { pool.base_url.join(url.path()).expect("a path joins an origin") }
}

/// A job lives under the model's owner and app, without the rest of its path. fal's SDKs build the URL in this way
/// too, and must: a callback gives the id alone.
fn job_url(site: Site, job: &JobId, ending: &str) -> Url {
    let has_namespace = ["workflows/", "comfy/"].iter().any(|namespace| site.model().starts_with(namespace));
    let app: Vec<_> = site.model().split('/').take(2 + usize::from(has_namespace)).collect();
    site.at(&format!("/{}/requests/{}{ending}", app.join("/"), segment(job)))
}

/// The words of a `detail`, which is a string or a list of faults.
fn detail(body: &Value) -> Option<&str> {
    body["detail"].as_str().or(body["detail"][0]["msg"].as_str())
}

/// How a finished job ended, if fal's own error fields say that it was badly.
fn bad_ending(body: &Value) -> Option<JobStatus> {
    let kind = body["error_type"].as_str();
    let error = body["error"].as_str();
    let cause = error.or(kind).map(|text| Cause::new(detail(body).unwrap_or(text)))?;
    Some(if kind == Some("client_cancelled") { JobStatus::Cancelled } else { JobStatus::Failed(cause) })
}

impl Wire for Fal {
    fn abilities(&self) -> Abilities {
        let callbacks = Some(Signer::PublishedKeys);
        let look_up = Some(LookUpKey::ApiKey);
        Abilities { callbacks, cancel: true, look_up, ..Abilities::NONE }
    }

    fn fields(&self, _: &str) -> UsualFields {
        UsualFields {
            seconds: "",
            seconds_text: "duration",
            size: "resolution",
            first_frame: "image_url",
            ..UsualFields::COMMON
        }
    }

    /// Left to itself, fal runs a failed job up to ten times, and may hand it to another model.
    fn submit(&self, site: Site, inputs: Value, render: &Render) -> Request {
        let mut url = site.at(&format!("/{}", site.model()));
        if let Some(callback) = &render.callback {
            url.query_pairs_mut().append_pair("fal_webhook", callback.as_str());
        }
        Request::post(url, &inputs).with_header("x-fal-no-retry", "1").with_header("x-app-fal-disable-fallback", "true")
    }

    fn read_submit(&self, reply: &Reply) -> Submission {
        usual_submission(reply, "request_id", detail(&reply.body))
    }

    fn status(&self, site: Site, job: &JobId) -> Request {
        Request::get(job_url(site, job, "/status"))
    }

    fn read_status(&self, _: Site, _: &JobId, reply: &Reply) -> Status {
        match reply.body["status"].as_str().filter(|_| reply.is_success()) {
            None => Status::refused(reply),
            Some("IN_QUEUE" | "IN_PROGRESS") => Status::of(JobStatus::Running { progress: None }),
            Some("COMPLETED") => Status::of(bad_ending(&reply.body).unwrap_or(JobStatus::Succeeded)),
            Some(_) => Status::unreadable(Unreadable::UnknownWord),
        }
    }

    /// `COMPLETED` with no error can still be a failure, which only the result shows.
    fn result(&self, site: Site, job: &JobId) -> Option<Request> {
        Some(Request::get(job_url(site, job, "")))
    }

    fn read_result(&self, reply: &Reply) -> Status {
        let body = &reply.body;
        match (reply.status, detail(body)) {
            (200, _) if body.is_object() => {
                let mut links = outputs(&body["video"]);
                let others: Vec<_> = outputs(body).into_iter().filter(|link| !links.contains(link)).collect();
                links.extend(others);
                Status { links, ..Status::of(JobStatus::Succeeded) }
            }
            (422, Some(detail)) => Status::of(JobStatus::Failed(Cause::new(detail))),
            // A list of faults is the model's own answer.
            (400 | 500.., Some(detail)) if body["detail"][0]["type"].is_string() => {
                Status::of(JobStatus::Failed(Cause::new(detail)))
            }
            // The queue takes any path below an app, and finds out only when it runs the job that there is none.
            (404, Some(detail)) if detail.starts_with("Path ") => {
                Status::of(JobStatus::Failed(Cause::new("fal has no such endpoint")))
            }
            // The status has shown any fault of fal's own that ended the job. One here may be of this read alone.
            (400 | 499, _) => bad_ending(body).map_or(Status::refused(reply), Status::of),
            _ => Status::refused(reply),
        }
    }

    fn cancel(&self, site: Site, job: &JobId) -> Option<Request> {
        Some(Request { method: Method::PUT, ..Request::get(job_url(site, job, "/cancel")) })
    }

    fn public_keys_url(&self, pool: &Pool) -> Option<Url> {
        Some(beside_queue(pool, PUBLIC_KEYS))
    }

    fn read_callback(&self, delivery: &IncomingCallback) -> Result<Callback, Forged> {
        let header = |name| delivery.header(&format!("x-fal-webhook-{name}"));
        let request = header("request-id")?;
        let user = header("user-id")?;
        let timestamp = header("timestamp")?;
        delivery.require_recent(timestamp)?;
        let signature = hex::decode(header("signature")?).map_err(|_| Forged)?;
        let message = format!("{request}\n{user}\n{timestamp}\n{}", hex::encode(Sha256::digest(delivery.body)));
        let key = |jwk: &Value| BASE64_URL_SAFE_NO_PAD.decode(jwk["x"].as_str()?.trim_end_matches('=')).ok();
        let mut keys = delivery.public_keys.iter().filter_map(key);
        if !keys.any(|key| UnparsedPublicKey::new(&ED25519, key).verify(message.as_bytes(), &signature).is_ok()) {
            return Err(Forged);
        }
        // fal signs for all its customers with the same keys, and any of them can name our URL.
        if delivery.account_id != Some(user) {
            tracing::warn!(user, "a callback that fal signed is for another user than the pool's account_id");
            return Err(Forged);
        }
        Ok(Callback { event_id: request.to_owned(), job: job_id(&delivery.json()["request_id"]) })
    }

    fn list(&self, site: Site, (from, to): (Instant, Instant), cursor: Option<&str>) -> Option<Request> {
        let mut url = beside_queue(site.pool, HISTORY);
        let wanted = [("endpoint_id", site.model()), ("expand", "payloads"), ("limit", "100")];
        url.query_pairs_mut().extend_pairs(wanted).extend_pairs([("start", from.to_string()), ("end", to.to_string())]);
        url.query_pairs_mut().extend_pairs(cursor.map(|cursor| ("cursor", cursor)));
        Some(Request::get(url))
    }

    fn read_list(&self, body: &Value) -> Option<ListPage> {
        let candidate = |row: &Value| {
            let job = job_id(&row["request_id"])?;
            let at = row["sent_at"].as_str()?.parse().ok()?;
            let model = row["endpoint_id"].as_str().map(str::to_owned);
            Some(Candidate { job, at, model, prompt: prompt(&row["json_input"]) })
        };
        let jobs = body["items"].as_array()?.iter().filter_map(candidate).collect();
        Some(ListPage { jobs, next: body["next_cursor"].as_str().map(str::to_owned) })
    }

    fn describe(&self, site: Site) -> Request {
        let mut url = beside_queue(site.pool, SCHEMAS);
        url.query_pairs_mut().append_pair("endpoint_id", site.model());
        Request::get(url)
    }

    fn read_description(&self, model: &str, reply: &Reply) -> Option<Description> {
        if reply.status == 404 {
            return Some(Description::NoSuchModel);
        }
        let content = &reply.body["paths"][format!("/{model}")]["post"]["requestBody"]["content"];
        Some(Description::Takes(Schema::new(content["application/json"].get("schema")?, &reply.body)))
    }

    fn key_scheme(&self) -> &'static str {
        "Key"
    }

    fn is_own(&self, site: Site, url: &Url) -> bool {
        [site.pool.base_url.origin(), beside_queue(site.pool, HISTORY).origin()].contains(&url.origin())
    }
}
