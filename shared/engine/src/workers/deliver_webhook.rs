//! Webhooks to tenants: their endpoints, and delivery.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use futures::future::BoxFuture;
use reelq_core::{Change, Duration, Instant, Notice, NoticeId, Refusal, Ring, Target, Tenant, TenantId};
use reelq_providers::{Request, standard_webhooks};
use reelq_store::{EarlierSecret, Endpoint, StoreError};
use secrecy::SecretString;
use serde_json::json;
use url::Url;

use crate::engine::{Engine, Patience, persist};
use crate::error::Error;
use crate::logging::word;

const TIMEOUT: Duration = Duration::seconds(15);
/// An endpoint that hangs is left alone for this long, so that it cannot tie up other tenants' deliveries.
const DOWN_FOR: Duration = Duration::minutes(1);
const MOST_ROTATIONS_A_DAY: usize = 5;
const ROTATION_OVERLAP: Duration = Duration::days(1);

impl Engine {
    /// Sets the tenant's endpoint, for tasks ordered from now on. It keeps its secret if it has one.
    pub async fn put_endpoint(&self, tenant: &TenantId, url: &Url) -> Result<Endpoint, Error> {
        if !self.ports.reach.allows_url(url)
            || !url.username().is_empty()
            || url.password().is_some()
            || url.as_str().len() > 2000
        {
            return Err(Refusal::Invalid(
                "`url` must be HTTPS to a public address, with no password, in 2000 characters.".to_owned(),
            )
            .into());
        }
        let secret = self.new_secret();
        let change = |old: Option<Endpoint>| {
            let endpoint = old.unwrap_or(Endpoint {
                rev: 0,
                url: String::new(),
                secret: secret.clone(),
                previous: Vec::new(),
                down_until: Instant::default(),
            });
            Ok(Endpoint { url: url.to_string(), down_until: Instant::default(), ..endpoint })
        };
        let endpoint = persist!(self, Patience::REQUEST, self.change_endpoint(tenant, &change).await)?;
        persist!(self, Patience::REQUEST, self.set_has_webhook(tenant, true).await)?;
        Ok(endpoint)
    }

    /// Deliveries are signed with the old secret as well, for a day.
    pub async fn rotate_endpoint(&self, tenant: &TenantId) -> Result<Endpoint, Error> {
        let secret = self.new_secret();
        let change = |old: Option<Endpoint>| match old.ok_or(Refusal::NotFound("webhook endpoint"))? {
            rotated if rotated.secret == secret => Ok(rotated),
            mut endpoint => {
                // A client that repeats a rotation whose reply it lost must not lose the secret that it has deployed.
                endpoint.previous.retain(|earlier| self.now() < earlier.signs_until);
                if endpoint.previous.len() >= MOST_ROTATIONS_A_DAY {
                    return Err(Refusal::Conflict("The secret has been rotated too often in a day.".to_owned()));
                }
                let secret = std::mem::replace(&mut endpoint.secret, secret.clone());
                endpoint.previous.push(EarlierSecret { secret, signs_until: self.now() + ROTATION_OVERLAP });
                Ok(endpoint)
            }
        };
        persist!(self, Patience::REQUEST, self.change_endpoint(tenant, &change).await)
    }

    pub async fn delete_endpoint(&self, tenant: &TenantId) -> Result<(), Error> {
        persist!(self, Patience::REQUEST, self.set_has_webhook(tenant, false).await)?;
        persist!(self, Patience::REQUEST, self.store().delete_endpoint(tenant).await)
    }

    pub async fn replay_notice(&self, tenant: &TenantId, id: &NoticeId) -> Result<Notice, Error> {
        persist!(self, Patience::REQUEST, self.replay_once(tenant, id).await)
    }

    /// Answers a ring from the notify queue.
    pub fn notify<'a>(&'a self, ring: &'a Ring) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async move {
            let Target::Notice { tenant, id } = &ring.target else { return Ok(()) };
            if self.ring_later_if_early(ring).await {
                return Ok(());
            }
            // A ring names the time that it is for, so a repeated one finds the notice due later, and ends here.
            let notice = self.store().notice(tenant, id).await?;
            let Some(notice) = notice.filter(|notice| notice.next_at().is_some_and(|at| at <= self.now())) else {
                return Ok(());
            };
            let (status, retry_after) = match self.store().endpoint(tenant).await? {
                Some(endpoint) if self.now() < endpoint.down_until => (None, None),
                Some(endpoint) => match tokio::time::timeout(TIMEOUT.std(), self.post(&endpoint, &notice)).await {
                    Ok(answer) => answer.map_or((None, None), |(status, wait)| (Some(status), wait)),
                    Err(_) => {
                        self.rest_endpoint(tenant, &endpoint.url).await;
                        (None, None)
                    }
                },
                None => (Some(410), None),
            };
            let notice = notice.tried(status, retry_after.unwrap_or_default(), self.now(), self.random().number());
            tracing::info!(task = %notice.data.task, %tenant, status, kind = word(&notice.kind), "webhook tried");
            match self.save_notice(&notice).await {
                Err(Error::Store(StoreError::Raced)) => Ok(()),
                saved => saved,
            }
        })
    }

    /// The tenant may have replaced the endpoint while it hung. If this loses a race, another delivery says the same.
    async fn rest_endpoint(&self, tenant: &TenantId, hung_url: &str) {
        let change = |now: Option<Endpoint>| {
            let endpoint = now.filter(|now| now.url == hung_url).ok_or(Refusal::NotFound("webhook endpoint"))?;
            Ok(Endpoint { down_until: self.now() + DOWN_FOR, ..endpoint })
        };
        _ = self.change_endpoint(tenant, &change).await;
    }

    async fn post(&self, endpoint: &Endpoint, notice: &Notice) -> Option<(u16, Option<Duration>)> {
        let payload = json!({ "type": notice.kind, "timestamp": notice.at.to_string(), "data": notice.data });
        let mut request = Request { fresh: true, ..Request::post(endpoint.url.parse().ok()?, &payload) };
        let previous =
            endpoint.previous.iter().filter(|earlier| self.now() < earlier.signs_until).map(|earlier| &earlier.secret);
        let secrets: Vec<SecretString> =
            [&endpoint.secret].into_iter().chain(previous).map(|secret| secret.as_str().into()).collect();
        for (name, value) in standard_webhooks::sign(&secrets, notice.id.as_str(), self.now(), &request.body)? {
            request.headers.insert(name, value.parse().ok()?);
        }
        let response = self.transport().send(request).await.ok()?;
        Some((response.status.as_u16(), response.retry_after()))
    }

    async fn replay_once(&self, tenant: &TenantId, id: &NoticeId) -> Result<Notice, Error> {
        let notice = self.store().notice(tenant, id).await?.ok_or(Refusal::NotFound("delivery"))?.sent_anew(self.now());
        self.save_notice(&notice).await.map(|()| notice)
    }

    async fn save_notice(&self, notice: &Notice) -> Result<(), Error> {
        self.store().save_notice(notice).await?;
        self.ring(notice.ring().into_iter().collect()).await;
        Ok(())
    }

    async fn change_endpoint(
        &self,
        tenant: &TenantId,
        change: &(impl Fn(Option<Endpoint>) -> Result<Endpoint, Refusal> + Sync),
    ) -> Result<Endpoint, Error> {
        let mut endpoint = change(self.store().endpoint(tenant).await?)?;
        endpoint.rev += 1;
        self.store().save_endpoint(tenant, &endpoint).await?;
        Ok(endpoint)
    }

    async fn set_has_webhook(&self, id: &TenantId, has_webhook: bool) -> Result<(), Error> {
        self.commit(&mut Change::of_tenant(Tenant { has_webhook, ..self.tenant(id).await? })).await
    }

    fn new_secret(&self) -> String {
        format!("whsec_{}", BASE64_STANDARD.encode(self.random().bytes::<32>()))
    }
}
