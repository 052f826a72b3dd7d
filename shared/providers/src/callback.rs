//! A provider's callback, before and after it is verified.

use http::HeaderMap;
use reelq_core::{Instant, JobId};
use secrecy::SecretString;
use serde_json::Value;

/// How far a callback's timestamp may be from our clock.
const TOLERANCE_SECONDS: u64 = 300;

/// A callback as it arrived, and what to check it against.
#[derive(Clone, Copy)]
pub struct IncomingCallback<'a> {
    pub headers: &'a HeaderMap,
    pub body: &'a [u8],
    /// The current signing secret, and during a rotation the previous one.
    pub secrets: &'a [SecretString],
    /// The JWKs from [`public_keys_url`].
    pub public_keys: &'a [Value],
    pub account_id: Option<&'a str>,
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

impl IncomingCallback<'_> {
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
