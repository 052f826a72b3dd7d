//! A request to the sandbox, and its answer.

use std::str::FromStr;

use axum::http::{HeaderMap, Method};
use bytes::Bytes;
use reelq_core::Instant;
use serde_json::Value;
use url::Url;

pub struct Call<'a> {
    pub method: &'a Method,
    pub url: &'a Url,
    pub headers: &'a HeaderMap,
    pub body: &'a [u8],
    pub now: Instant,
}

pub struct Answer {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Bytes,
}

impl Call<'_> {
    pub(crate) fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub(crate) fn parameter(&self, name: &str) -> Option<String> {
        Some(self.url.query_pairs().find(|(key, _)| key == name)?.1.into_owned())
    }

    pub(crate) fn parsed<T: FromStr>(&self, name: &str) -> Option<T> {
        self.parameter(name)?.parse().ok()
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_slice(self.body).unwrap_or_default()
    }
}

impl Answer {
    pub(crate) fn json(status: u16, body: Value) -> Self {
        Self::bytes(status, "application/json", body.to_string().into())
    }

    pub(crate) fn bytes(status: u16, kind: &str, body: Bytes) -> Self {
        Self { status, headers: vec![("content-type", kind.to_owned())], body }
    }

    pub(crate) fn retry_after(mut self, seconds: u32) -> Self {
        self.headers.push(("retry-after", seconds.to_string()));
        self
    }
}
