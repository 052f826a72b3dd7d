//! A published set of public keys.

use reelq_core::Duration;
use serde_json::Value;
use url::Url;

use crate::transport::{Request, Transport};

const TIMEOUT: Duration = Duration::seconds(5);

/// The JWKs at `url`, or `None` if they cannot be read.
pub async fn fetch_public_keys(transport: &dyn Transport, url: &Url) -> Option<Vec<Value>> {
    let fetch = async { transport.send(Request::get(url.clone())).await.ok()?.read().await.ok() };
    let reply = tokio::time::timeout(TIMEOUT.std(), fetch).await.ok()?.filter(|reply| reply.is_success())?;
    reply.body["keys"].as_array().cloned()
}
