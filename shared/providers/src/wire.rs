//! What every provider's adapter supplies.

use http::HeaderMap;
use reelq_core::{Instant, JobId, JobStatus, Model, Prompt, ProviderKind, Reading, Role, Size, Submission, Unreadable};
use secrecy::SecretString;
use serde_json::{Map, Value};
use url::Url;

use crate::replicate::Replicate;
use crate::russiaapi::RussiaApi;
use crate::{Reply, Request};

/// How far a callback's timestamp may be from our clock.
const TOLERANCE_SECONDS: u64 = 300;

/// What a provider can do. The engine asks nothing else about it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Abilities {
    pub callbacks: bool,
    /// It can cancel without destroying a finished video.
    pub cancel: bool,
}

/// One video to ask for.
pub struct Render<'a> {
    pub model: &'a Model,
    pub prompt: &'a Prompt,
    pub seconds: u32,
    pub size: &'a Size,
    pub images: &'a [(Role, Url)],
    pub callback: Option<Url>,
}

/// A status read. It has no `Debug`, since the links are temporary credentials.
pub struct Status {
    pub reading: Reading,
    /// Where the video may be fetched, best first.
    pub links: Vec<Url>,
}

/// A callback as it arrived, and what to check it against.
pub struct Delivery<'a> {
    pub headers: &'a HeaderMap,
    pub body: &'a [u8],
    /// The current signing secret, and during a rotation the previous one.
    pub secrets: &'a [SecretString],
    pub now: Instant,
}

#[derive(Debug, PartialEq)]
pub struct Callback {
    pub event_id: String,
    pub job: Option<JobId>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("The callback's signature is missing, wrong or stale.")]
pub struct Forged;

/// A provider's wire format. `origin` is the pool's `base_url`.
pub(crate) trait Wire: Sync {
    fn abilities(&self) -> Abilities;

    fn submit(&self, origin: &Url, render: &Render) -> Request;

    /// When in doubt the answer is [`Submission::Unknown`]: any other lets the task be sent again, or ends it.
    fn read_submit(&self, reply: &Reply) -> Submission;

    fn status(&self, origin: &Url, job: &JobId) -> Request;

    fn read_status(&self, origin: &Url, job: &JobId, reply: &Reply) -> Status;

    fn cancel(&self, _origin: &Url, _job: &JobId) -> Option<Request> {
        None
    }

    fn read_callback(&self, _delivery: &Delivery) -> Result<Callback, Forged> {
        Err(Forged)
    }
}

pub(crate) fn wire(kind: ProviderKind) -> &'static dyn Wire {
    match kind {
        ProviderKind::RussiaApi => &RussiaApi,
        ProviderKind::Replicate => &Replicate,
    }
}

pub fn abilities(kind: ProviderKind) -> Abilities {
    wire(kind).abilities()
}

/// Checks the signature on the raw bytes before it reads anything from them.
pub fn verify_callback(kind: ProviderKind, delivery: &Delivery) -> Result<Callback, Forged> {
    wire(kind).read_callback(delivery)
}

impl Delivery<'_> {
    pub(crate) fn header(&self, name: &str) -> Result<&str, Forged> {
        self.headers.get(name).and_then(|value| value.to_str().ok()).ok_or(Forged)
    }

    pub(crate) fn require_recent(&self, unix_seconds: &str) -> Result<(), Forged> {
        let sent: i64 = unix_seconds.parse().map_err(|_| Forged)?;
        if sent.abs_diff(self.now.seconds()) <= TOLERANCE_SECONDS { Ok(()) } else { Err(Forged) }
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_slice(self.body).unwrap_or_default()
    }
}

impl Status {
    pub(crate) fn of(status: JobStatus) -> Self {
        Self { reading: Reading { status, cost: None }, links: Vec::new() }
    }

    pub(crate) fn unreadable(why: Unreadable) -> Self {
        Self::of(JobStatus::Unreadable(why))
    }

    /// For a reply that is not a job.
    pub(crate) fn refused(reply: &Reply) -> Self {
        Self::unreadable(match reply.status {
            404 | 410 => Unreadable::NotFound,
            401..=403 => Unreadable::Denied,
            _ => Unreadable::Unavailable { retry_after: reply.retry_after },
        })
    }
}

/// The fields in which a provider usually takes a request's values. An empty name is no field.
pub(crate) struct UsualFields {
    pub prompt: &'static str,
    pub seconds: &'static str,
    pub seconds_text: &'static str,
    pub size: &'static str,
    pub first_frame: &'static str,
}

impl Render<'_> {
    /// The model's inputs. The extras go in first, so they cannot replace what was priced.
    pub(crate) fn inputs(&self, usual: &UsualFields) -> Value {
        let mut body = Value::Object(Map::new());
        merge(&mut body, &self.model.extra);
        merge(&mut body, &self.size.extra);
        let (fields, size) = (&self.model.fields, self.size.send_as.as_ref().unwrap_or(&self.size.size));
        set(&mut body, fields.seconds.as_deref().unwrap_or(usual.seconds), self.seconds.into());
        set(&mut body, fields.seconds_text.as_deref().unwrap_or(usual.seconds_text), self.seconds.to_string().into());
        set(&mut body, fields.size.as_deref().unwrap_or(usual.size), size.as_str().into());
        for (role, link) in self.images {
            let path = match role {
                Role::FirstFrame => fields.first_frame.as_deref().unwrap_or(usual.first_frame),
                Role::LastFrame => fields.last_frame.as_deref().unwrap_or(""),
            };
            set(&mut body, path, link.as_str().into());
        }
        set(&mut body, usual.prompt, self.prompt.expose().into());
        body
    }
}

fn field<'a>(object: &'a mut Value, name: &str) -> &'a mut Value {
    if !object.is_object() {
        *object = Value::Object(Map::new());
    }
    &mut object[name]
}

fn set(body: &mut Value, dotted_path: &str, value: Value) {
    if let Some(path) = dotted_path.strip_suffix("[]") {
        let list = path.split('.').fold(body, field);
        *list = list.as_array().into_iter().flatten().cloned().chain([value]).collect();
    } else if !dotted_path.is_empty() {
        *dotted_path.split('.').fold(body, field) = value;
    }
}

fn merge(body: &mut Value, extra: &Map<String, Value>) {
    for (name, value) in extra {
        match value {
            Value::Object(inner) => merge(field(body, name), inner),
            _ => *field(body, name) = value.clone(),
        }
    }
}

pub(crate) fn at(origin: &Url, path: &str) -> Url {
    let mut url = origin.clone();
    url.set_path(path);
    url
}

pub(crate) fn job_id(value: &Value) -> Option<JobId> {
    value.as_str()?.parse().ok()
}

pub(crate) fn link(value: &Value) -> Option<Url> {
    value.as_str()?.parse().ok().filter(|url: &Url| matches!(url.scheme(), "http" | "https"))
}

/// The words of an error that is a string, or an object with a `message`.
pub(crate) fn words(error: &Value) -> &str {
    error.as_str().or(error["message"].as_str()).unwrap_or("")
}
