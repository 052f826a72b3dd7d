//! The sandbox's books, and what all its wire formats share.

use std::collections::{BTreeMap, BTreeSet};

use axum::http::{HeaderMap, Method, header};
use bytes::Bytes;
use reelq_core::{Instant, ProviderKind};
use reelq_providers::standard_webhooks;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use url::Url;

use crate::{Job, Outcome, Reception, Script, replicate, russiaapi};

/// A three-second H.264 clip of a turning square.
pub const CLIP: &[u8] = include_bytes!("clip.mp4");

pub struct Call<'a> {
    pub method: &'a Method,
    pub path: &'a str,
    pub headers: &'a HeaderMap,
    pub body: &'a [u8],
    pub now: Instant,
}

pub struct Answer {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Bytes,
}

/// A signed callback, ready to be posted.
#[derive(Clone)]
pub struct Callback {
    pub url: Url,
    pub headers: Vec<(&'static str, String)>,
    pub body: Bytes,
}

pub struct Sandbox {
    pub key: SecretString,
    pub webhook_secret: SecretString,
    /// Where its videos are said to be.
    pub files: Url,
    /// Chooses each submit's script from its prompt.
    pub script: Box<dyn FnMut(&str) -> Script + Send>,
    pub jobs: BTreeMap<String, Job>,
    /// Makes it answer for jobs from before it was restarted, as if they had succeeded.
    pub resumes_jobs: bool,
    callbacks: BTreeSet<(Instant, String)>,
}

impl Answer {
    pub(crate) fn json(status: u16, body: Value) -> Self {
        Self::bytes(status, "application/json", body.to_string().into())
    }

    fn bytes(status: u16, kind: &str, body: Bytes) -> Self {
        Self { status, headers: vec![("content-type", kind.to_owned())], body }
    }
}

impl Sandbox {
    pub fn new(
        key: &str,
        webhook_secret: &str,
        files: Url,
        script: impl FnMut(&str) -> Script + Send + 'static,
    ) -> Self {
        Self {
            key: key.into(),
            webhook_secret: webhook_secret.into(),
            files,
            script: Box::new(script),
            jobs: BTreeMap::new(),
            resumes_jobs: false,
            callbacks: BTreeSet::new(),
        }
    }

    pub fn answer(&mut self, call: &Call) -> Answer {
        let path: Vec<&str> = call.path.split('/').skip(1).collect();
        let answer = match path[..] {
            ["files", name] => name.strip_suffix(".mp4").and_then(|id| self.download(id, call.now)),
            _ => russiaapi::answer(self, call, &path).or_else(|| replicate::answer(self, call, &path)),
        };
        answer.unwrap_or_else(|| Answer::json(404, json!({ "detail": "Not found.", "status": 404 })))
    }

    /// Takes the callbacks whose time has come.
    pub fn due_callbacks(&mut self, now: Instant) -> Vec<Callback> {
        let later = self.callbacks.split_off(&(Instant::from_millis(now.millis() + 1), String::new()));
        std::mem::replace(&mut self.callbacks, later).iter().filter_map(|(_, id)| self.callback(id, now)).collect()
    }

    /// The callback that tells of a job as it is now.
    pub fn callback(&self, id: &str, now: Instant) -> Option<Callback> {
        let job = self.jobs.get(id)?;
        let body = Bytes::from(replicate::prediction(self, job, now).to_string());
        let event = format!("msg_{id}_{}", if job.outcome_at(now).is_some() { "end" } else { "start" });
        let headers = standard_webhooks::sign(std::slice::from_ref(&self.webhook_secret), &event, now, &body)?;
        Some(Callback { url: job.callback.clone()?, headers: headers.into(), body })
    }

    /// The jobs that were billed for a prompt.
    pub fn bills(&self, prompt: &str) -> Vec<Job> {
        self.jobs.values().filter(|job| job.prompt == prompt).cloned().collect()
    }

    /// Ends a job that is still rendering, now.
    pub fn end(&mut self, id: &str, outcome: Outcome, now: Instant) {
        let Some(job) = self.jobs.get_mut(id).filter(|job| now < job.ends) else { return };
        if self.callbacks.remove(&(job.ends, job.id.clone())) {
            self.callbacks.insert((now, job.id.clone()));
        }
        (job.ends, job.outcome) = (now, outcome);
    }

    /// The clip, with a `free` box that names the job, so that each video is its own.
    pub fn video(id: &str) -> Bytes {
        [CLIP, &(8 + id.len() as u32).to_be_bytes(), b"free", id.as_bytes()].concat().into()
    }

    pub(crate) fn is_authorized(&self, call: &Call) -> bool {
        let given = call.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        given.is_some_and(|(_, key)| key == self.key.expose_secret())
    }

    /// Follows the script for a submit. `reply` gives the provider's own words for the job or the refusal.
    pub(crate) fn submit(
        &mut self,
        provider: ProviderKind,
        (prompt, callback): (&Value, &Value),
        request: &Value,
        now: Instant,
        reply: impl FnOnce(&Self, Result<&Job, Reception>) -> Answer,
    ) -> Answer {
        let Some(prompt) = prompt.as_str() else { return reply(self, Err(Reception::Invalid)) };
        let script = (self.script)(prompt);
        if !matches!(script.reception, Reception::Accept | Reception::ProxyError | Reception::NoId) {
            return reply(self, Err(script.reception));
        }
        let job = Job {
            id: format!("task_{:020}{:012}", now.millis(), self.jobs.len()),
            provider,
            prompt: prompt.to_owned(),
            request: request.clone(),
            callback: callback.as_str().and_then(|url| url.parse().ok()),
            started: now,
            ends: now + script.render,
            outcome: if script.fails { Outcome::Failed } else { Outcome::Succeeded },
        };
        if job.callback.is_some() {
            self.callbacks.extend([(job.started, job.id.clone()), (job.ends, job.id.clone())]);
        }
        self.jobs.insert(job.id.clone(), job.clone());
        match script.reception {
            Reception::ProxyError => Answer::bytes(502, "text/html", "<h1>502 Bad Gateway</h1>".into()),
            Reception::NoId => Answer::json(200, json!({ "status": "queued" })),
            _ => reply(self, Ok(&job)),
        }
    }

    pub(crate) fn job(&self, id: &str) -> Option<Job> {
        let resumed = || Job {
            id: id.to_owned(),
            provider: ProviderKind::RussiaApi,
            prompt: String::new(),
            request: Value::Null,
            callback: None,
            started: Instant::default(),
            ends: Instant::default(),
            outcome: Outcome::Succeeded,
        };
        self.jobs.get(id).cloned().or_else(|| (self.resumes_jobs && id.starts_with("task_")).then(resumed))
    }

    pub(crate) fn link(&self, job: &Job) -> String {
        format!("{}files/{}.mp4?token=sandbox-link-token", self.files, job.id)
    }

    pub(crate) fn download(&self, id: &str, now: Instant) -> Option<Answer> {
        let succeeded = self.job(id)?.outcome_at(now) == Some(Outcome::Succeeded);
        succeeded.then(|| Answer::bytes(200, "video/mp4", Self::video(id)))
    }
}
