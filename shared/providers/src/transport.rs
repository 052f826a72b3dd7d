//! One HTTP exchange. Nothing is retried and no redirect is followed.

use async_trait::async_trait;
use bytes::Bytes;
use futures::TryStreamExt;
use futures::stream::BoxStream;
use http::{HeaderMap, Method, StatusCode, header};
use reelq_core::{Duration, Instant};
use serde_json::Value;
use url::Url;

use crate::lenient::Collector;

const MIB: usize = 1024 * 1024;
/// Longer than any prompt or link. A longer string is a file or a log, and is left out.
const LONGEST_STRING: usize = MIB / 4;
/// What may be kept of a reply besides its longest string, and how much of one is read at all.
const LARGEST_KEPT: usize = 8 * MIB;
const LARGEST_REPLY: usize = 512 * MIB;
/// How much of a reply that is not JSON is kept, to tell an operator what it was.
const PAGE_START: usize = 2000;
const LONGEST_RETRY_AFTER: u64 = 24 * 3600;

#[async_trait]
pub trait Transport: Send + Sync {
    async fn send(&self, request: Request) -> Result<Response, TransportError>;

    /// Sends to the origin of a pool that the policy puts on the operator's own network.
    async fn send_on_own_network(&self, request: Request) -> Result<Response, TransportError> {
        self.send(request).await
    }
}

/// It has no `Debug`: its URL, headers and body are all private.
pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// Use a new connection, or one that has only just been used. One that has lain idle may be closing, which looks
    /// just like a lost reply.
    pub fresh: bool,
}

pub struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: BoxStream<'static, Result<Bytes, TransportError>>,
}

/// Carries no text from below, which would name the URL.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum TransportError {
    #[error("the address is not HTTPS to a public host")]
    Forbidden,
    /// No byte of the request was sent.
    #[error("no connection could be made")]
    Unreachable,
    #[error("it timed out")]
    Timeout,
    #[error("the connection was lost")]
    Lost,
}

/// A whole reply. `body` is null if it was not JSON.
pub struct Reply {
    pub status: u16,
    pub retry_after: Option<Duration>,
    /// The time by its sender's clock.
    pub date: Option<Instant>,
    pub body: Value,
    /// The start of a reply that was not JSON.
    pub page: String,
    /// Whether a string was too long to keep, and reads as empty.
    pub has_left_out: bool,
}

impl Request {
    pub fn get(url: Url) -> Self {
        Self { method: Method::GET, url, headers: HeaderMap::new(), body: Bytes::new(), fresh: false }
    }

    pub fn post(url: Url, body: &Value) -> Self {
        let request = Self { method: Method::POST, body: body.to_string().into(), ..Self::get(url) };
        request.with_header("content-type", "application/json")
    }

    /// A value that no header can hold is left out.
    pub fn with_header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.extend(value.parse().map(|value| (header::HeaderName::from_static(name), value)));
        self
    }
}

impl Response {
    pub fn header(&self, name: header::HeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// `Retry-After` as seconds, or as a date measured against the reply's own `Date`.
    pub fn retry_after(&self) -> Option<Duration> {
        let text = self.header(header::RETRY_AFTER)?.trim();
        let seconds = match text.parse::<f64>() {
            Ok(seconds) => seconds.ceil() as u64,
            Err(_) => date(text)?.since(date(self.header(header::DATE)?)?).millis() / 1000,
        };
        Some(Duration::seconds(seconds.min(LONGEST_RETRY_AFTER))).filter(|_| seconds > 0)
    }

    pub async fn read(self) -> Result<Reply, TransportError> {
        self.read_keeping(LONGEST_STRING).await
    }

    pub(crate) async fn read_keeping(mut self, longest_string: usize) -> Result<Reply, TransportError> {
        let mut collector = Collector::new(longest_string);
        let mut size = 0;
        while let Some(chunk) = self.body.try_next().await? {
            collector.add(&chunk);
            size += chunk.len();
            if size > LARGEST_REPLY || collector.kept().len() > LARGEST_KEPT + longest_string {
                return Err(TransportError::Lost);
            }
        }
        let body = collector.json();
        let page = if body.is_null() { &collector.kept()[..collector.kept().len().min(PAGE_START)] } else { &[] };
        Ok(Reply {
            status: self.status.as_u16(),
            retry_after: self.retry_after(),
            date: self.header(header::DATE).and_then(date),
            body,
            page: String::from_utf8_lossy(page).into_owned(),
            has_left_out: collector.has_left_out,
        })
    }
}

fn date(text: &str) -> Option<Instant> {
    let at = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
    Some(Instant::from_millis(at.as_millisecond()))
}

impl Reply {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }
}
