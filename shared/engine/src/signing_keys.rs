//! An OpenID provider's public keys, cached.

use std::sync::{Mutex, PoisonError};

use reelq_core::{Duration, Instant};
use reelq_providers::Request;
use serde_json::Value;
use url::Url;

use crate::{Engine, Error};

const FRESH_FOR: Duration = Duration::minutes(10);
/// Bounds how often made-up key ids can make us call the provider.
const REFETCH_AFTER: Duration = Duration::seconds(10);
const TIMEOUT: Duration = Duration::seconds(5);

#[derive(Default)]
pub(crate) struct KeyCache(Mutex<Option<Cached>>);

#[derive(Clone)]
struct Cached {
    url: Url,
    keys: Vec<Value>,
    asked_at: Instant,
}

impl Engine {
    /// The JWK with this id. An unknown id has the set read again, which is how a rotation is noticed.
    /// While the provider cannot be reached, the keys last read stay in use.
    pub async fn signing_key(&self, url: &Url, id: Option<&str>) -> Result<Option<Value>, Error> {
        let cache = || self.signing_keys.0.lock().unwrap_or_else(PoisonError::into_inner);
        let find = |keys: &[Value]| {
            keys.iter().find(|key| key["kid"].as_str() == id || (id.is_none() && keys.len() == 1)).cloned()
        };
        let (cached, now) = (cache().clone().filter(|cached| cached.url == *url), self.now());
        if let Some(cached) = &cached {
            let found = find(&cached.keys);
            if now.since(cached.asked_at) < if found.is_some() { FRESH_FOR } else { REFETCH_AFTER } {
                return Ok(found);
            }
        }
        let fetch = async { self.transport().send(Request::get(url.clone())).await.ok()?.read().await.ok() };
        let reply = tokio::time::timeout(TIMEOUT.std(), fetch).await.ok().flatten().filter(|reply| reply.is_success());
        let keys = reply.and_then(|reply| reply.body["keys"].as_array().cloned()).or(cached.map(|cached| cached.keys));
        let keys = keys.ok_or_else(|| Error::Unavailable("the login provider's keys cannot be read".to_owned()))?;
        let found = find(&keys);
        *cache() = Some(Cached { url: url.clone(), keys, asked_at: now });
        Ok(found)
    }
}
