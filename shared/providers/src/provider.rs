//! Calls to one provider account, about one of its models.

use http::{HeaderValue, header};
use reelq_core::{Candidate, Decline, Doubt, Duration, Instant, JobId, JobStatus, Model, Pool, Submission, Unreadable};
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use crate::schema::Description;
use crate::wire::{Site, Wire, wire};
use crate::{Render, Reply, Request, Response, Status, Transport, TransportError};

const READ_TIMEOUT: Duration = Duration::seconds(20);
const MOST_REDIRECTS: usize = 5;
/// Of a hundred jobs each.
const MOST_PAGES: usize = 10;

pub struct Provider<'a> {
    wire: &'static dyn Wire,
    site: Site<'a>,
    key: SecretString,
    transport: &'a dyn Transport,
}

/// Some or all of an account's recent jobs.
pub struct Listing {
    pub jobs: Vec<Candidate>,
    /// The provider's clock as the last page was read.
    pub date: Option<Instant>,
}

/// Why a list of jobs or a model's description could not be read.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum ReadError {
    #[error("the provider has none")]
    Unsupported,
    #[error("the reply, with status {0}, is not what the provider is known to send")]
    Unexpected(u16),
    #[error(transparent)]
    Transport(#[from] TransportError),
}

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum DownloadError {
    #[error("the provider gave no link")]
    NoLink,
    #[error("the link answered with status {0}")]
    Refused(u16),
    #[error("the link gave something other than a video")]
    NotVideo,
    #[error("the link redirects too often")]
    Redirects,
    #[error(transparent)]
    Transport(#[from] TransportError),
}

impl<'a> Provider<'a> {
    pub fn new(pool: &'a Pool, model: &'a Model, key: SecretString, transport: &'a dyn Transport) -> Self {
        Self { wire: wire(pool.provider), site: Site { pool, model }, key, transport }
    }

    /// Sends the paid request, once.
    pub async fn submit(&self, render: &Render<'_>) -> Submission {
        let inputs = render.inputs(self.site.model, self.wire.fields());
        let request = Request { fresh: true, ..self.wire.submit(self.site, inputs, render) };
        match self.call(request, self.site.pool.submit_timeout).await.map(|reply| self.wire.read_submit(&reply)) {
            Ok(Submission::Rejected(cause)) => {
                Submission::Rejected(cause.without(&[render.prompt.expose(), self.key.expose_secret()]))
            }
            Ok(submission) => submission,
            Err(TransportError::Forbidden | TransportError::Unreachable) => Submission::Declined(Decline::Unreachable),
            Err(TransportError::Timeout) => Submission::Unknown(Doubt::Timeout),
            Err(TransportError::Lost) => Submission::Unknown(Doubt::ConnectionLost),
        }
    }

    /// Reads a job. `prompt` is awaited only if the job failed, to keep it out of the cause.
    pub async fn status(&self, job: &JobId, prompt: impl Future<Output = Option<String>>) -> Status {
        let unavailable = |_| Status::unreadable(Unreadable::Unavailable { retry_after: None });
        let mut status = self.read_job(job).await.unwrap_or_else(unavailable);
        if let JobStatus::Failed(cause) = &mut status.reading.status {
            let private = |prompt: String| cause.clone().without(&[&prompt, self.key.expose_secret(), job.as_str()]);
            *cause = prompt.await.map(private).unwrap_or_default();
        }
        status
    }

    /// Asks the provider to stop. Only a status read says whether it did, so the reply is not looked at.
    pub async fn cancel(&self, job: &JobId) {
        if let Some(request) = self.wire.cancel(self.site, job) {
            _ = self.call(request, READ_TIMEOUT).await;
        }
    }

    /// The jobs made within `window`. Call it with the credential that [`crate::Abilities::look_up`] names.
    pub async fn recent_jobs(&self, window: (Instant, Instant)) -> Result<Listing, ReadError> {
        let (mut listing, mut cursor) = (Listing { jobs: Vec::new(), date: None }, None);
        for _ in 0..MOST_PAGES {
            let request = self.wire.list(self.site, window, cursor.as_deref()).ok_or(ReadError::Unsupported)?;
            let reply = self.call(request, READ_TIMEOUT).await?;
            let page = self.wire.read_list(&reply.body).filter(|_| reply.is_success());
            let page = page.ok_or(ReadError::Unexpected(reply.status))?;
            listing.jobs.extend(page.jobs);
            (listing.date, cursor) = (reply.date, page.next);
            if cursor.is_none() {
                break;
            }
        }
        Ok(listing)
    }

    /// What the provider's own description of the model has against these orders. It costs nothing.
    /// `None` if the provider knows the model but does not describe its inputs.
    pub async fn objections(&self, renders: &[Render<'_>]) -> Result<Option<Vec<String>>, ReadError> {
        let reply = self.call(self.wire.describe(self.site), READ_TIMEOUT).await?;
        let model = &self.site.model.provider_model;
        match self.wire.read_description(model, &reply).ok_or(ReadError::Unexpected(reply.status))? {
            Description::NoSuchModel => Ok(Some(vec![format!("the provider offers this account no `{model}`")])),
            Description::Listed => Ok(None),
            Description::Takes(schema) => {
                let inputs = renders.iter().map(|render| render.inputs(self.site.model, self.wire.fields()));
                Ok(Some(schema.objections(inputs)))
            }
        }
    }

    /// Opens the first link that gives a video.
    pub async fn download(&self, links: &[Url]) -> Result<Response, DownloadError> {
        let mut first_error = None;
        for link in links {
            match self.follow(link.clone()).await {
                Ok(response) => return Ok(response),
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        Err(first_error.unwrap_or(DownloadError::NoLink))
    }

    async fn read_job(&self, job: &JobId) -> Result<Status, TransportError> {
        let reply = self.call(self.wire.status(self.site, job), READ_TIMEOUT).await?;
        let status = self.wire.read_status(self.site, job, &reply);
        match self.wire.result(self.site, job).filter(|_| status.reading.status == JobStatus::Succeeded) {
            Some(request) => Ok(self.wire.read_result(&self.call(request, READ_TIMEOUT).await?)),
            None => Ok(status),
        }
    }

    async fn follow(&self, mut url: Url) -> Result<Response, DownloadError> {
        for _ in 0..=MOST_REDIRECTS {
            let response = within(READ_TIMEOUT, self.send(Request::get(url.clone()))).await?;
            let location = response.header(header::LOCATION).and_then(|location| url.join(location).ok());
            let kind = response.header(header::CONTENT_TYPE).unwrap_or("");
            match (response.status.as_u16(), location) {
                (300..400, Some(next)) => url = next,
                (200, _) if ["text/", "image/", "json", "xml"].iter().any(|page| kind.contains(page)) => {
                    return Err(DownloadError::NotVideo);
                }
                (200, _) => return Ok(response),
                (status, _) => return Err(DownloadError::Refused(status)),
            }
        }
        Err(DownloadError::Redirects)
    }

    async fn call(&self, request: Request, timeout: Duration) -> Result<Reply, TransportError> {
        within(timeout, async { self.send(request).await?.read().await }).await
    }

    /// The key goes to the provider's own origin and nowhere else.
    async fn send(&self, mut request: Request) -> Result<Response, TransportError> {
        if self.wire.is_own(self.site, &request.url) {
            let key = HeaderValue::try_from(format!("{} {}", self.wire.key_scheme(), self.key.expose_secret()));
            let mut key = key.map_err(|_| TransportError::Unreachable)?;
            key.set_sensitive(true);
            request.headers.insert(header::AUTHORIZATION, key);
        }
        self.transport.send(request).await
    }
}

async fn within<T>(
    timeout: Duration,
    call: impl Future<Output = Result<T, TransportError>>,
) -> Result<T, TransportError> {
    tokio::time::timeout(timeout.std(), call).await.unwrap_or(Err(TransportError::Timeout))
}
