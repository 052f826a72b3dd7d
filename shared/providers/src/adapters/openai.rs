//! The Videos API as the `openai` SDKs use it. LiteLLM, new-api, vLLM-Omni and SGLang serve it.

use data_url::DataUrl;
use futures::{FutureExt, TryStreamExt};
use http::Method;
use reelq_core::{Cause, Decline, JobId, JobStatus, MediaType, Reading, Submission, Unreadable};
use reqwest::multipart::{Form, Part};
use serde_json::{Value, json};

use crate::render::{Render, UsualFields};
use crate::schema::Description;
use crate::transport::{Reply, Request};
use crate::values::{segment, words};
use crate::wire::{Abilities, Site, Status, Wire, usual_submission};

/// Marks a file among a request's inputs, so that no text can be taken for one.
const FILE: &str = "$file";

pub struct OpenAi;

impl Wire for OpenAi {
    fn abilities(&self) -> Abilities {
        Abilities { needs_inline_images: true, ..Abilities::NONE }
    }

    fn fields(&self, _: &str) -> UsualFields {
        UsualFields {
            seconds: "",
            seconds_text: "seconds",
            first_frame: "input_reference",
            image: |_, link| json!({ FILE: link }),
            file: |_, link| json!({ FILE: link }),
            ..UsualFields::COMMON
        }
    }

    fn submit(&self, site: Site, mut inputs: Value, _: &Render) -> Request {
        inputs["model"] = site.model().into();
        let fields = inputs.as_object().into_iter().flatten();
        let form = fields.fold(Form::new(), |form, (name, value)| with_field(form, name, value));
        let content_type = format!("multipart/form-data; boundary={}", form.boundary());
        let chunks = form.into_stream().try_collect::<Vec<_>>().now_or_never();
        let body = chunks.and_then(Result::ok).expect("every part is in memory").concat().into();
        Request { method: Method::POST, body, ..Request::get(site.at("/v1/videos")) }
            .with_header("content-type", &content_type)
    }

    fn read_submit(&self, reply: &Reply) -> Submission {
        let body = &reply.body;
        let said = [&body["error"], &body["detail"], &body["detail"][0]["msg"], body].map(words);
        match (reply.status, body["error"]["code"].as_str()) {
            (400 | 404 | 503, Some("model_not_found")) => Submission::Declined(Decline::Model),
            (400 | 429, Some("insufficient_quota" | "billing_hard_limit_reached")) => {
                Submission::Declined(Decline::Account)
            }
            // LiteLLM gives these two as a 400.
            (400, _) if body["error"]["type"] == "budget_exceeded" => Submission::Declined(Decline::Account),
            (400, _) if said[0].contains("Invalid model name") => Submission::Declined(Decline::Model),
            _ => usual_submission(reply, "id", said.into_iter().find(|words| !words.is_empty())),
        }
    }

    fn status(&self, site: Site, job: &JobId) -> Request {
        Request::get(site.at(&format!("/v1/videos/{}", segment(job))))
    }

    fn read_status(&self, site: Site, job: &JobId, reply: &Reply) -> Status {
        let Some(word) = reply.body["status"].as_str().filter(|_| reply.is_success()) else {
            return Status::refused(reply);
        };
        let status = match word {
            // `unknown` is new-api's word for a fresh job. Its progress measures nothing, so none is believed.
            "queued" | "in_progress" | "unknown" => JobStatus::Running { progress: None },
            "completed" => JobStatus::Succeeded,
            "failed" => JobStatus::Failed(Cause::new(words(&reply.body["error"]))),
            _ => JobStatus::Unreadable(Unreadable::UnknownWord),
        };
        Status::new(Reading { status, cost: None }, vec![site.at(&format!("/v1/videos/{}/content", segment(job)))])
    }

    fn describe(&self, site: Site) -> Request {
        Request::get(site.at("/v1/models"))
    }

    fn read_description(&self, model: &str, reply: &Reply) -> Option<Description> {
        Some(Description::listed_if(reply.body["data"].as_array()?.iter().any(|row| row["id"] == model)))
    }
}

/// A list of files is one part for each. Any other list or object goes as JSON text.
fn with_field(form: Form, name: &str, value: &Value) -> Form {
    match value {
        Value::String(text) => form.text(name.to_owned(), text.clone()),
        Value::Array(files) if value[0][FILE].is_string() => {
            files.iter().fold(form, |form, file| with_field(form, name, file))
        }
        _ if let Some(link) = value[FILE].as_str() => {
            form.part(name.to_owned(), file_part(link).unwrap_or_else(|| Part::text(link.to_owned())))
        }
        _ => form.text(name.to_owned(), with_links(value).to_string()),
    }
}

/// `None` unless the link holds the file itself.
fn file_part(link: &str) -> Option<Part> {
    let (bytes, _) = DataUrl::process(link).ok()?.decode_to_vec().ok()?;
    let kind = MediaType::of(&bytes)?;
    Part::bytes(bytes).file_name(format!("input.{}", kind.ending())).mime_str(kind.mime()).ok()
}

/// Inside JSON text a file can only be its link.
fn with_links(value: &Value) -> Value {
    match value {
        Value::Object(fields) if let Some(link) = fields.get(FILE) => link.clone(),
        Value::Object(fields) => fields.iter().map(|(name, value)| (name.clone(), with_links(value))).collect(),
        Value::Array(items) => items.iter().map(with_links).collect(),
        _ => value.clone(),
    }
}
