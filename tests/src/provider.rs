//! The network between reelq and the sandbox provider, and all that can go wrong on it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};

use async_trait::async_trait;
use bytes::Bytes;
use futures::{FutureExt, StreamExt, stream};
use http::{Method, StatusCode};
use reelq_core::{Duration, Instant};
use reelq_providers::{Request, Response, Transport, TransportError};
use reelq_sandbox::{Answer, Call, Callback, Sandbox, Script};
use serde_json::json;

use crate::chaos::{Chaos, lock, sleep_ms};
use crate::lasting::{Lasting, SECOND_KEY, WRONG_ADDRESS, has_key};
use crate::moderator::Moderator;

pub const PROVIDER_KEY: &str = "sk-simulated-provider-key";
pub const WEBHOOK_SECRET: &str = "whsec_c2ltdWxhdGVkLXNpZ25pbmcta2V5LTAxMjM0NTY3";
const FILES: &str = "https://files.provider.test";

/// What befalls a request to the provider.
#[derive(Clone, Debug)]
pub enum Trouble {
    Unreachable,
    /// The provider acts on it, and the connection then drops.
    Reset,
    /// The provider acts on it, and answers this many milliseconds later.
    SlowReply(u64),
    /// The provider does not act on it, and this comes back.
    Reply(u16, serde_json::Value),
    /// The same, with a body that need not be JSON.
    Page(u16, &'static [u8]),
    /// The same, with a 429 that asks for a wait of so many seconds.
    RetryAfter(u64),
    Truncated,
    /// Its body comes a byte a second.
    Trickle,
}

pub struct Provider {
    chaos: Arc<Chaos>,
    sandbox: Mutex<Sandbox>,
    scripts: Arc<Mutex<Scripts>>,
    state: Mutex<State>,
    moderator: Mutex<Moderator>,
}

struct Scripts {
    by_prompt: BTreeMap<String, VecDeque<Script>>,
    otherwise: Box<dyn FnMut(&str) -> Script + Send>,
}

#[derive(Default)]
struct State {
    troubles: Vec<(String, Trouble)>,
    down_until: Instant,
    omits_date: bool,
    lasting: Vec<Lasting>,
    /// The jobs that were made on the account `second`.
    seconds_jobs: BTreeSet<String>,
    webhooks: Vec<Callback>,
    unanswered_prompts: Vec<String>,
    /// When each request came, with its method and URL.
    requests: Vec<(Instant, String)>,
}

impl Provider {
    pub(crate) fn new(chaos: Arc<Chaos>) -> Self {
        let otherwise = Box::new(|prompt: &str| Script::tagged(prompt, Duration::seconds(3)));
        let scripts = Arc::new(Mutex::new(Scripts { by_prompt: BTreeMap::new(), otherwise }));
        let shared = scripts.clone();
        let mut sandbox = Sandbox::new(PROVIDER_KEY, WEBHOOK_SECRET, FILES.parse().expect("a URL"), move |prompt| {
            let mut scripts = lock(&shared);
            scripts
                .by_prompt
                .get_mut(prompt)
                .and_then(VecDeque::pop_front)
                .unwrap_or_else(|| (scripts.otherwise)(prompt))
        });
        sandbox.makes_what_it_is_told = true;
        Self { chaos, sandbox: Mutex::new(sandbox), scripts, state: Mutex::default(), moderator: Mutex::default() }
    }

    pub fn sandbox(&self) -> MutexGuard<'_, Sandbox> {
        lock(&self.sandbox)
    }

    pub fn moderator(&self) -> MutexGuard<'_, Moderator> {
        lock(&self.moderator)
    }

    /// Scripts the next submit of a prompt that is not scripted yet.
    pub fn script(&self, prompt: &str, script: Script) {
        lock(&self.scripts).by_prompt.entry(prompt.to_owned()).or_default().push_back(script);
    }

    pub fn script_all(&self, script: impl FnMut(&str) -> Script + Send + 'static) {
        lock(&self.scripts).otherwise = Box::new(script);
    }

    /// Troubles the next request whose method and URL, written `GET https://... ` with a space after each,
    /// contain some text.
    pub fn trouble(&self, request_contains: &str, trouble: Trouble) {
        lock(&self.state).troubles.push((request_contains.to_owned(), trouble));
    }

    /// What has reached tenants' endpoints, all of which are at `https://tenant.test`.
    pub fn webhooks(&self) -> Vec<Callback> {
        lock(&self.state).webhooks.clone()
    }

    /// The prompts of the submits that were billed, and whose reply was then lost or held back.
    pub fn unanswered_prompts(&self) -> Vec<String> {
        lock(&self.state).unanswered_prompts.clone()
    }

    /// Replaces the troubles that last.
    pub fn keep_refusing(&self, lasting: &[Lasting]) {
        lock(&self.state).lasting = lasting.to_vec();
    }

    pub fn is_on_second_account(&self, job: &str) -> bool {
        lock(&self.state).seconds_jobs.contains(job)
    }

    /// The sandbox has one account. This makes two of it, neither of which can see the other's jobs.
    fn answer_for_account(&self, request: &Request) -> Answer {
        let is_second = has_key(request, SECOND_KEY);
        let mut headers = request.headers.clone();
        if let Some(value) = headers.get_mut("authorization") {
            *value = value.to_str().expect("text").replace(SECOND_KEY, PROVIDER_KEY).parse().expect("a header");
            let job = request.url.path().split('/').find(|part| part.starts_with("task_"));
            if job.is_some_and(|job| self.is_on_second_account(job) != is_second) {
                return Answer { status: 404, headers: Vec::new(), body: Bytes::new() };
            }
        }
        let mut sandbox = self.sandbox();
        let jobs_before = sandbox.jobs.len();
        let call = Call {
            method: &request.method,
            url: &request.url,
            headers: &headers,
            body: &request.body,
            now: self.chaos.now(),
        };
        let answer = sandbox.answer(&call);
        if let Some(job) = sandbox.jobs.values().next_back().filter(|_| sandbox.jobs.len() > jobs_before) {
            self.chaos.require(self.moderator().allows(&job.prompt), || format!("{} was made with no verdict", job.id));
            lock(&self.state).seconds_jobs.extend(is_second.then(|| job.id.clone()));
        }
        answer
    }

    /// A job of `polled` that reelq does not know of, as after a restore. It gives the job's id.
    pub fn make_job_on_second_account(&self, prompt: &str) -> String {
        let key = format!("Bearer {SECOND_KEY}").parse().expect("a header");
        self.answer_for_account(&Request {
            method: Method::POST,
            url: "https://gateway.test/v1/video/generations".parse().expect("a URL"),
            headers: [(http::header::AUTHORIZATION, key)].into_iter().collect(),
            body: json!({ "model": "kling-v1-6", "prompt": prompt, "duration": 5, "size": "1280x720" })
                .to_string()
                .into(),
            fresh: true,
        });
        self.sandbox().bills(prompt).remove(0).id
    }

    /// From now on its replies have no `Date` header.
    pub fn omit_date(&self) {
        lock(&self.state).omits_date = true;
    }

    pub fn go_down(&self, for_how_long: Duration) {
        lock(&self.state).down_until = self.chaos.now() + for_how_long;
    }

    /// When each request came that contains some text.
    pub fn requests(&self, containing: &str) -> Vec<Instant> {
        lock(&self.state).requests.iter().filter(|(_, line)| line.contains(containing)).map(|(at, _)| *at).collect()
    }

    fn trouble_for(&self, request: &Request) -> Option<Trouble> {
        let chaos = &self.chaos;
        let mut state = lock(&self.state);
        let line = format!("{} {} ", request.method, request.url);
        state.requests.push((chaos.now(), line.clone()));
        if let Some(index) = state.troubles.iter().position(|(wanted, _)| line.contains(wanted)) {
            return Some(state.troubles.remove(index).1);
        }
        if Moderator::is_asked_by(request) && self.moderator().is_down {
            return Some(Trouble::Reply(503, json!({ "error": "private-words" })));
        }
        if request.url.host_str() == Some(WRONG_ADDRESS) {
            return Some(Trouble::Reply(401, json!({ "detail": "unknown key" })));
        }
        if request.fresh
            && let Some(refusal) = state.lasting.iter().find_map(|lasting| lasting.refusal(request))
        {
            return Some(refusal);
        }
        if chaos.now() < state.down_until || chaos.strikes(|faults| faults.unreachable) {
            return Some(Trouble::Unreachable);
        }
        let (fault, troubles) = match request.method {
            _ if request.fresh => (chaos.faults().submit_reply_lost, vec![Trouble::Reset, Trouble::SlowReply(60_000)]),
            Method::GET if line.contains("/files/") || line.contains("/content") => (
                chaos.faults().download_broken,
                vec![
                    Trouble::Truncated,
                    Trouble::Reset,
                    Trouble::Reply(503, json!({})),
                    Trouble::Page(200, b"<html>Sign in</html>"),
                    Trouble::Page(200, &reelq_sandbox::CLIP[..9000]),
                    Trouble::Trickle,
                ],
            ),
            _ => {
                let odd = json!({ "status": "pondering", "code": "success", "data": { "status": "UNKNOWN" } });
                let replies = [(200, odd), (404, json!({})), (401, json!({})), (500, json!({})), (200, json!("?"))];
                let replies = replies.map(|(status, body)| Trouble::Reply(status, body));
                (
                    chaos.faults().status_garbled,
                    [replies.to_vec(), vec![Trouble::Reset, Trouble::SlowReply(8000)]].concat(),
                )
            }
        };
        chaos.chance(fault).then(|| chaos.choose(&troubles))
    }

    async fn serve(self: Arc<Self>, request: Request) -> Result<Response, TransportError> {
        let chaos = &self.chaos;
        let leaks_key = request.url.as_str().starts_with(FILES) && request.headers.contains_key("authorization");
        chaos.require(!leaks_key, || "the provider's key went to a third party".to_owned());
        let is_flagged = request.fresh && String::from_utf8_lossy(&request.body).contains("[block]");
        chaos.require(!(is_flagged && self.moderator().screens_all), || "a flagged prompt was submitted".to_owned());
        sleep_ms(chaos.between(10, 30)).await;
        let trouble = self.trouble_for(&request);
        let answer = match &trouble {
            Some(Trouble::Unreachable) => return Err(TransportError::Unreachable),
            Some(Trouble::Reply(status, body)) => {
                Answer { status: *status, headers: Vec::new(), body: body.to_string().into() }
            }
            Some(Trouble::Page(status, body)) => {
                Answer { status: *status, headers: Vec::new(), body: Bytes::from_static(body) }
            }
            Some(Trouble::RetryAfter(seconds)) => {
                Answer { status: 429, headers: vec![("retry-after", seconds.to_string())], body: Bytes::new() }
            }
            _ if request.url.host_str() == Some("tenant.test") => {
                let headers = ["webhook-id", "webhook-timestamp", "webhook-signature"]
                    .map(|name| (name, request.headers[name].to_str().unwrap_or("").to_owned()));
                lock(&self.state).webhooks.push(Callback {
                    url: request.url.clone(),
                    headers: headers.into(),
                    body: request.body.clone(),
                });
                Answer { status: 204, headers: Vec::new(), body: Bytes::new() }
            }
            _ => self.answer_for_account(&request),
        };
        if request.fresh && answer.status < 300 && matches!(trouble, Some(Trouble::Reset | Trouble::SlowReply(_))) {
            let billed = self.sandbox().jobs.values().next_back().map(|job| job.prompt.clone());
            lock(&self.state).unanswered_prompts.extend(billed);
        }
        chaos.record((request.url.path(), answer.status));
        sleep_ms(if request.fresh { chaos.between(20, 400) } else { chaos.between(10, 60) }).await;
        let mut chunks: Vec<Result<Bytes, _>> = vec![Ok(answer.body.clone())];
        let is_endless = matches!(trouble, Some(Trouble::Trickle));
        match trouble {
            Some(Trouble::Reset) => return Err(TransportError::Lost),
            Some(Trouble::SlowReply(millis)) => sleep_ms(millis).await,
            Some(Trouble::Truncated) => {
                chunks = vec![Ok(answer.body.slice(..answer.body.len() / 2)), Err(TransportError::Lost)]
            }
            Some(
                Trouble::Unreachable
                | Trouble::Reply(..)
                | Trouble::Page(..)
                | Trouble::RetryAfter(_)
                | Trouble::Trickle,
            )
            | None => {}
        }
        if Moderator::is_asked_by(&request) {
            self.moderator().note(&request, &answer);
        }
        let date = (!lock(&self.state).omits_date).then(|| ("date", http_date(chaos.now())));
        let headers = answer.headers.iter().chain(&date);
        let headers = headers.filter_map(|(name, value)| Some((name.parse().ok()?, value.parse().ok()?)));
        let status = StatusCode::from_u16(answer.status).expect("a status code");
        let drops = stream::repeat(()).then(|()| sleep_ms(1000).map(|()| Ok(Bytes::from_static(b"x"))));
        let body = stream::iter(chunks).chain(drops.take(if is_endless { usize::MAX } else { 0 }));
        Ok(Response { status, headers: headers.collect(), body: body.boxed() })
    }
}

fn http_date(at: Instant) -> String {
    let at = jiff::Timestamp::from_second(at.seconds()).expect("a time");
    jiff::fmt::rfc2822::DateTimePrinter::new().timestamp_to_rfc9110_string(&at).expect("a date")
}

pub(crate) struct Wire(pub Arc<Provider>);

#[async_trait]
impl Transport for Wire {
    /// The request is a task of its own, so it lands even if its sender dies.
    async fn send(&self, request: Request) -> Result<Response, TransportError> {
        tokio::spawn(self.0.clone().serve(request)).await.expect("the provider does not panic")
    }
}
