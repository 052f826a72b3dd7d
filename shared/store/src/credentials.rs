//! API keys, stored as digests.

use reelq_core::{Instant, OperatorRole, TenantId};
use serde::{Deserialize, Serialize};

use crate::error::StoreError;
use crate::format::Document;
use crate::keys::{self, key};
use crate::store::{Access, Store};
use crate::table::{Item, Key, Page, Range, Write};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Credential {
    pub id: String,
    pub digest: String,
    pub holder: Holder,
    pub created_at: Instant,
    /// For an operator's key.
    #[serde(default, skip_serializing_if = "OperatorRole::is_admin")]
    pub role: OperatorRole,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Holder {
    Tenant(TenantId),
    Operator(String),
}

impl Document for Credential {
    /// Format 1 would take any operator for an admin.
    fn needs_format_2(&self) -> bool {
        !self.role.is_admin()
    }
}

impl Credential {
    /// Where it is found by its secret, and where it is listed.
    fn keys(&self) -> [Key; 2] {
        let tenant = match &self.holder {
            Holder::Tenant(tenant) => Some(tenant),
            Holder::Operator(_) => None,
        };
        [keys::credential(&self.digest), key(keys::credentials(tenant), &self.id)]
    }
}

impl<A: Access> Store<A> {
    pub async fn credential(&self, secret_digest: &str) -> Result<Option<Credential>, StoreError> {
        self.document(keys::credential(secret_digest)).await
    }

    pub async fn credential_by_id(
        &self,
        tenant: Option<&TenantId>,
        id: &str,
    ) -> Result<Option<Credential>, StoreError> {
        self.document(key(keys::credentials(tenant), id)).await
    }

    /// A tenant's keys, or with `None` the operators'.
    pub async fn credentials(
        &self,
        tenant: Option<&TenantId>,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Page<Credential>, StoreError> {
        self.list(Range::of(keys::credentials(tenant)).after(after), limit).await?.try_map(|item| item.read())
    }
}

impl Store {
    pub async fn add_credential(&self, credential: &Credential) -> Result<(), StoreError> {
        self.write(credential.keys().map(|key| Write::put(Item::document(key, credential))).into()).await
    }

    /// False if there is no such key.
    pub async fn revoke_credential(&self, tenant: Option<&TenantId>, id: &str) -> Result<bool, StoreError> {
        let Some(credential) = self.credential_by_id(tenant, id).await? else {
            return Ok(false);
        };
        self.write(credential.keys().map(Write::delete).into()).await.map(|()| true)
    }
}
