//! API keys, of tenants and of operators.

use reelq_core::{OperatorRole, TenantId, digest};
use reelq_store::{Credential, Holder};
use secrecy::SecretString;

use crate::engine::{Engine, Patience, retry};
use crate::error::Error;

const KEY_PREFIX: &str = "rq_";

impl Engine {
    /// Makes a key. Only its digest is stored, so this is the one time that it can be shown.
    pub async fn create_key(&self, holder: Holder) -> Result<(Credential, SecretString), Error> {
        self.create_key_with_role(holder, OperatorRole::Admin).await
    }

    /// The role counts for an operator's key only.
    pub async fn create_key_with_role(
        &self,
        holder: Holder,
        role: OperatorRole,
    ) -> Result<(Credential, SecretString), Error> {
        if let Holder::Tenant(tenant) = &holder {
            self.tenant(tenant).await?.require_not_closed()?;
        }
        let secret = format!("{KEY_PREFIX}{}", hex::encode(self.random().bytes::<24>()));
        let id = format!("key_{}", hex::encode(self.random().bytes::<8>()));
        let credential = Credential { id, digest: digest(&[&secret]), holder, created_at: self.now(), role };
        retry!(self, Patience::REQUEST, self.store.add_credential(&credential).await)?;
        Ok((credential, secret.into()))
    }

    pub async fn key_holder(&self, secret: &str) -> Result<Option<Holder>, Error> {
        Ok(self.credential(secret).await?.map(|credential| credential.holder))
    }

    pub async fn credential(&self, secret: &str) -> Result<Option<Credential>, Error> {
        if !secret.starts_with(KEY_PREFIX) {
            return Ok(None);
        }
        Ok(self.store.credential(&digest(&[secret])).await?)
    }

    /// Revokes a tenant's key, or with `None` an operator's. False if there is no such key.
    pub async fn revoke_key(&self, tenant: Option<&TenantId>, id: &str) -> Result<bool, Error> {
        Ok(self.store.revoke_credential(tenant, id).await?)
    }
}
