//! The real transport. It refuses private addresses when it connects, so a changed DNS answer cannot get past it.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};

use crate::address::Reach;
use crate::transport::{Request, Response, Transport, TransportError};

/// Its clients are built on first use: loading root certificates would slow every function's cold start.
pub struct Network {
    reach: Reach,
    pooled: OnceLock<Option<reqwest::Client>>,
    fresh: OnceLock<Option<reqwest::Client>>,
}

impl Network {
    pub fn new(reach: Reach) -> Self {
        Self { reach, pooled: OnceLock::new(), fresh: OnceLock::new() }
    }

    fn client(&self, fresh: bool) -> Option<&reqwest::Client> {
        let build = || {
            let client = reqwest::Client::builder()
                .user_agent(concat!("reelq/", env!("CARGO_PKG_VERSION")))
                .no_proxy()
                .redirect(reqwest::redirect::Policy::none())
                .retry(reqwest::retry::never())
                .dns_resolver(Arc::new(GuardedResolver(self.reach)))
                .connect_timeout(Duration::from_secs(10))
                .pool_idle_timeout(Duration::from_millis(if fresh { 500 } else { 20_000 }))
                .http1_only();
            client.build().inspect_err(|error| tracing::error!(?error, "HTTPS cannot be set up")).ok()
        };
        if fresh { &self.fresh } else { &self.pooled }.get_or_init(build).as_ref()
    }
}

#[async_trait]
impl Transport for Network {
    async fn send(&self, request: Request) -> Result<Response, TransportError> {
        if !self.reach.allows_url(&request.url) {
            return Err(TransportError::Forbidden);
        }
        let client = self.client(request.fresh).ok_or(TransportError::Unreachable)?;
        let sent = client.request(request.method, request.url).headers(request.headers).body(request.body).send().await;
        let response = sent.map_err(|error| {
            if error.is_connect() || error.is_builder() { TransportError::Unreachable } else { TransportError::Lost }
        })?;
        Ok(Response {
            status: response.status(),
            headers: response.headers().clone(),
            body: response.bytes_stream().map_err(|_| TransportError::Lost).boxed(),
        })
    }
}

struct GuardedResolver(Reach);

impl Resolve for GuardedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let reach = self.0;
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let allowed: Vec<_> = found.filter(|address| reach.allows_ip(address.ip())).collect();
            if allowed.is_empty() {
                return Err(TransportError::Forbidden.into());
            }
            Ok(Box::new(allowed.into_iter()) as Addrs)
        })
    }
}
