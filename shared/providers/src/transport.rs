//! One HTTP exchange. Nothing is retried and no redirect is followed.

use async_trait::async_trait;
use bytes::{Bytes, BytesMut};
use futures::TryStreamExt;
use futures::stream::BoxStream;
use http::{HeaderMap, Method, StatusCode, header};
use reelq_core::{Duration, Instant};
use serde_json::Value;
use url::Url;

/// No provider's JSON comes near this.
const LARGEST_REPLY: usize = 4 * 1024 * 1024;
const LONGEST_RETRY_AFTER: u64 = 24 * 3600;

#[async_trait]
pub trait Transport: Send + Sync {
    async fn send(&self, request: Request) -> Result<Response, TransportError>;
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

    pub async fn read(mut self) -> Result<Reply, TransportError> {
        let mut bytes = BytesMut::new();
        while let Some(chunk) = self.body.try_next().await? {
            if bytes.len() + chunk.len() > LARGEST_REPLY {
                return Err(TransportError::Lost);
            }
            bytes.extend_from_slice(&chunk);
        }
        let body = serde_json::from_slice(&bytes).unwrap_or_default();
        let date = self.header(header::DATE).and_then(date);
        Ok(Reply { status: self.status.as_u16(), retry_after: self.retry_after(), date, body })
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
