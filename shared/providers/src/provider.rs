//! Calls to one provider account.

use http::{HeaderValue, header};
use reelq_core::{Decline, Doubt, Duration, JobId, JobStatus, Pool, Submission, Unreadable};
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use crate::wire::{Wire, wire};
use crate::{Render, Reply, Request, Response, Status, Transport, TransportError};

const READ_TIMEOUT: Duration = Duration::seconds(20);
const MOST_REDIRECTS: usize = 5;

pub struct Provider<'a> {
    wire: &'static dyn Wire,
    pool: &'a Pool,
    key: SecretString,
    transport: &'a dyn Transport,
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
    pub fn new(pool: &'a Pool, key: SecretString, transport: &'a dyn Transport) -> Self {
        Self { wire: wire(pool.provider), pool, key, transport }
    }

    /// Sends the paid request, once.
    pub async fn submit(&self, render: &Render<'_>) -> Submission {
        let request = Request { fresh: true, ..self.wire.submit(&self.pool.base_url, render) };
        match self.call(request, self.pool.submit_timeout).await.map(|reply| self.wire.read_submit(&reply)) {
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
        let Ok(reply) = self.call(self.wire.status(&self.pool.base_url, job), READ_TIMEOUT).await else {
            return Status::unreadable(Unreadable::Unavailable { retry_after: None });
        };
        let mut status = self.wire.read_status(&self.pool.base_url, job, &reply);
        if let JobStatus::Failed(cause) = &mut status.reading.status {
            let private = |prompt: String| cause.clone().without(&[&prompt, self.key.expose_secret(), job.as_str()]);
            *cause = prompt.await.map(private).unwrap_or_default();
        }
        status
    }

    /// Asks the provider to stop. Only a status read says whether it did, so the reply is not looked at.
    pub async fn cancel(&self, job: &JobId) {
        if let Some(request) = self.wire.cancel(&self.pool.base_url, job) {
            _ = self.call(request, READ_TIMEOUT).await;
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
        if request.url.origin() == self.pool.base_url.origin() {
            let bearer = HeaderValue::try_from(format!("Bearer {}", self.key.expose_secret()));
            let mut bearer = bearer.map_err(|_| TransportError::Unreachable)?;
            bearer.set_sensitive(true);
            request.headers.insert(header::AUTHORIZATION, bearer);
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
