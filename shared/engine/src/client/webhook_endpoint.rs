//! A webhook endpoint, and its signing secrets. The operator's belongs to [every](reelq_core::TenantId::every) tenant.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use reelq_core::{Change, Duration, Instant, Refusal, Tenant, TenantId};
use reelq_store::{EarlierSecret, Endpoint};
use url::Url;

use crate::engine::{Engine, Patience, retry};
use crate::error::Error;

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
        let endpoint = retry!(self, Patience::REQUEST, self.change_endpoint(tenant, &change).await)?;
        retry!(self, Patience::REQUEST, self.set_has_webhook(tenant, true).await)?;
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
        retry!(self, Patience::REQUEST, self.change_endpoint(tenant, &change).await)
    }

    pub async fn delete_endpoint(&self, tenant: &TenantId) -> Result<(), Error> {
        retry!(self, Patience::REQUEST, self.set_has_webhook(tenant, false).await)?;
        retry!(self, Patience::REQUEST, self.store.delete_endpoint(tenant).await)
    }

    pub(crate) async fn change_endpoint(
        &self,
        tenant: &TenantId,
        change: &(impl Fn(Option<Endpoint>) -> Result<Endpoint, Refusal> + Sync),
    ) -> Result<Endpoint, Error> {
        let mut endpoint = change(self.store.endpoint(tenant).await?)?;
        endpoint.rev += 1;
        self.store.save_endpoint(tenant, &endpoint).await?;
        Ok(endpoint)
    }

    async fn set_has_webhook(&self, id: &TenantId, has_webhook: bool) -> Result<(), Error> {
        if id.is_every() {
            self.store.set_operator_listens(has_webhook).await?;
            self.forget_current_policy();
            return Ok(());
        }
        self.commit(&mut Change::of_tenant(Tenant { has_webhook, ..self.tenant(id).await? })).await
    }

    fn new_secret(&self) -> String {
        format!("whsec_{}", BASE64_STANDARD.encode(self.random().bytes::<32>()))
    }
}
