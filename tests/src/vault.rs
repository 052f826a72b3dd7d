//! Secrets Manager.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use reelq_engine::{Error, SecretId, Secrets};
use reelq_sandbox::Sandbox;
use secrecy::SecretString;

use crate::chaos::lock;
use crate::lasting::SECOND_KEY;
use crate::{ADMIN_KEY, Chaos, JWT_SECRET, PROVIDER_KEY, WEBHOOK_SECRET};

pub(crate) struct Vault {
    pub chaos: Arc<Chaos>,
    /// Those that differ from the usual ones.
    pub values: Mutex<BTreeMap<SecretId, Vec<SecretString>>>,
}

#[async_trait]
impl Secrets for Vault {
    async fn values(&self, id: &SecretId) -> Result<Vec<SecretString>, Error> {
        if self.chaos.strikes(|faults| faults.secret_unreadable) {
            return Err(Error::Unavailable("a secret cannot be read".to_owned()));
        }
        let usual = match id {
            SecretId::AdminKey => ADMIN_KEY,
            SecretId::JwtSecret => JWT_SECRET,
            SecretId::ProviderKey(name) if name.as_str() == "second" => SECOND_KEY,
            SecretId::ProviderKey(_) => PROVIDER_KEY,
            SecretId::WebhookSecret(_) => WEBHOOK_SECRET,
            SecretId::DashboardToken(_) => &Sandbox::dashboard_token(PROVIDER_KEY),
        };
        Ok(lock(&self.values).get(id).cloned().unwrap_or_else(|| vec![usual.into()]))
    }
}
