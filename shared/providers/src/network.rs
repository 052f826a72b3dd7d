//! The real transport. It refuses private addresses when it connects, so a changed DNS answer cannot get past it.

use std::net::IpAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};

use crate::address::{Reach, may_be_own, may_be_own_url};
use crate::transport::{Request, Response, Transport, TransportError};

pub struct Network {
    reach: Reach,
    public: Clients,
    own_network: Clients,
}

/// They are built on first use: loading root certificates would slow every function's cold start.
struct Clients {
    resolver: Arc<GuardedResolver>,
    pooled: OnceLock<Option<reqwest::Client>>,
    fresh: OnceLock<Option<reqwest::Client>>,
}

impl Network {
    pub fn new(reach: Reach) -> Self {
        Self { reach, public: Clients::new(move |ip| reach.allows_ip(ip)), own_network: Clients::new(may_be_own) }
    }
}

#[async_trait]
impl Transport for Network {
    async fn send(&self, request: Request) -> Result<Response, TransportError> {
        if self.reach.allows_url(&request.url) {
            self.public.send(request).await
        } else {
            Err(TransportError::Forbidden)
        }
    }

    async fn send_on_own_network(&self, request: Request) -> Result<Response, TransportError> {
        if may_be_own_url(&request.url) { self.own_network.send(request).await } else { Err(TransportError::Forbidden) }
    }
}

impl Clients {
    fn new(allows: impl Fn(IpAddr) -> bool + Send + Sync + 'static) -> Self {
        Self { resolver: Arc::new(GuardedResolver(Arc::new(allows))), pooled: OnceLock::new(), fresh: OnceLock::new() }
    }

    fn client(&self, fresh: bool) -> Option<&reqwest::Client> {
        let build = || {
            let client = reqwest::Client::builder()
                .user_agent(concat!("reelq/", env!("CARGO_PKG_VERSION")))
                .no_proxy()
                .redirect(reqwest::redirect::Policy::none())
                .retry(reqwest::retry::never())
                .dns_resolver(self.resolver.clone())
                .connect_timeout(Duration::from_secs(10))
                .pool_idle_timeout(Duration::from_millis(if fresh { 500 } else { 20_000 }))
                .http1_only();
            client.build().inspect_err(|error| tracing::error!(?error, "HTTPS cannot be set up")).ok()
        };
        if fresh { &self.fresh } else { &self.pooled }.get_or_init(build).as_ref()
    }

    async fn send(&self, request: Request) -> Result<Response, TransportError> {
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

struct GuardedResolver(Arc<dyn Fn(IpAddr) -> bool + Send + Sync>);

impl Resolve for GuardedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let allows = self.0.clone();
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let allowed: Vec<_> = found.filter(|address| allows(address.ip())).collect();
            if allowed.is_empty() {
                return Err(TransportError::Forbidden.into());
            }
            Ok(Box::new(allowed.into_iter()) as Addrs)
        })
    }
}
