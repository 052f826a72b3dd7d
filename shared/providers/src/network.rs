//! The real transport. It refuses private addresses when it connects, so a changed DNS answer cannot get past it.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};

use crate::{Reach, Request, Response, Transport, TransportError};

pub struct Network {
    reach: Reach,
    pooled: reqwest::Client,
    fresh: reqwest::Client,
}

impl Network {
    /// Fails if the machine's root certificates cannot be loaded.
    pub fn new(reach: Reach) -> Result<Self, reqwest::Error> {
        let client = || {
            reqwest::Client::builder()
                .user_agent(concat!("reelq/", env!("CARGO_PKG_VERSION")))
                .no_proxy()
                .redirect(reqwest::redirect::Policy::none())
                .retry(reqwest::retry::never())
                .dns_resolver(Arc::new(GuardedResolver(reach)))
                .connect_timeout(Duration::from_secs(10))
                .http1_only()
        };
        let pooled = client().pool_idle_timeout(Duration::from_secs(20)).build()?;
        Ok(Self { reach, pooled, fresh: client().pool_max_idle_per_host(0).build()? })
    }
}

#[async_trait]
impl Transport for Network {
    async fn send(&self, request: Request) -> Result<Response, TransportError> {
        if !self.reach.allows_url(&request.url) {
            return Err(TransportError::Forbidden);
        }
        let client = if request.fresh { &self.fresh } else { &self.pooled };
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
