//! What the engine needs from the world. Each has one implementation for AWS and one for a single machine.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use async_trait::async_trait;
use object_store::ObjectStore;
use object_store::path::Path;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use reelq_core::{Duration, Instant, Pool, Ring, SecretName, Upload};
use reelq_providers::{Credential, Reach, Signer, Transport, abilities};
use reelq_store::Store;
use secrecy::SecretString;
use url::Url;

use crate::error::Error;

pub struct Ports {
    pub store: Store,
    pub clock: Arc<dyn Clock>,
    pub random: Random,
    pub doorbell: Arc<dyn Doorbell>,
    pub secrets: Arc<dyn Secrets>,
    pub transport: Arc<dyn Transport>,
    pub files: Arc<dyn Files>,
    pub reach: Reach,
    /// When the video store deletes by itself, if it does. No policy may promise to keep a video longer.
    pub storage_keeps: Option<Duration>,
}

pub trait Clock: Send + Sync {
    fn now(&self) -> Instant;
}

pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Instant {
        Instant::from_millis(SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as i64))
    }
}

/// A cryptographic generator that a simulation can seed.
pub struct Random(Mutex<StdRng>);

impl Random {
    pub fn from_system() -> Self {
        Self(Mutex::new(StdRng::from_rng(&mut rand::rng())))
    }

    pub fn from_seed(seed: u64) -> Self {
        Self(Mutex::new(StdRng::seed_from_u64(seed)))
    }

    pub fn bytes<const N: usize>(&self) -> [u8; N] {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).random()
    }

    pub fn number(&self) -> u64 {
        u64::from_le_bytes(self.bytes())
    }
}

#[async_trait]
pub trait Doorbell: Send + Sync {
    /// Delivers each ring at its time, or earlier if the wait is too long to arrange. It may lose some.
    async fn ring(&self, rings: Vec<Ring>, now: Instant);
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SecretId {
    AdminKey,
    JwtSecret,
    ProviderKey(SecretName),
    WebhookSecret(SecretName),
    /// Opens a provider's list of jobs, where its API key does not.
    DashboardToken(SecretName),
}

impl SecretId {
    /// The secrets that a pool can use.
    pub fn all_of(pool: &Pool) -> impl Iterator<Item = Self> {
        let token = Self::for_look_up(pool).filter(Self::is_optional);
        [Self::ProviderKey(pool.secret.clone())].into_iter().chain(Self::for_callbacks(pool)).chain(token)
    }

    pub fn for_callbacks(pool: &Pool) -> Option<Self> {
        let is_shared = abilities(pool.provider).callbacks == Some(Signer::SharedSecret);
        is_shared.then(|| Self::WebhookSecret(pool.secret.clone()))
    }

    pub fn for_look_up(pool: &Pool) -> Option<Self> {
        Some(match abilities(pool.provider).look_up? {
            Credential::ApiKey => Self::ProviderKey(pool.secret.clone()),
            Credential::DashboardToken => Self::DashboardToken(pool.secret.clone()),
        })
    }

    pub fn is_optional(&self) -> bool {
        matches!(self, Self::DashboardToken(_))
    }

    /// The environment variable that holds it on one machine.
    pub fn variable(&self) -> String {
        let name = match self {
            Self::AdminKey => "reelq_admin_key".to_owned(),
            Self::JwtSecret => "reelq_jwt_secret".to_owned(),
            Self::ProviderKey(name) => format!("{name}_api_key"),
            Self::WebhookSecret(name) => format!("{name}_webhook_secret"),
            Self::DashboardToken(name) => format!("{name}_dashboard_token"),
        };
        name.to_ascii_uppercase().replace('-', "_")
    }

    /// Its name in Secrets Manager, below the stack's prefix.
    pub fn path(&self) -> String {
        match self {
            Self::AdminKey => "admin-key".to_owned(),
            Self::JwtSecret => "jwt-secret".to_owned(),
            Self::ProviderKey(name) => format!("api-keys/{name}"),
            Self::WebhookSecret(name) => format!("webhook-secrets/{name}"),
            Self::DashboardToken(name) => format!("dashboard-tokens/{name}"),
        }
    }

    /// Whether things signed with its previous value are still on their way after a rotation.
    pub fn outlives_rotation(&self) -> bool {
        matches!(self, Self::JwtSecret | Self::WebhookSecret(_))
    }
}

#[async_trait]
pub trait Secrets: Send + Sync {
    /// The current value first. A secret that verifies others may be followed by its previous one.
    /// Empty if it is not set.
    async fn values(&self, id: &SecretId) -> Result<Vec<SecretString>, Error>;

    /// Says that the value was refused, so that a cache reads it again soon.
    fn doubt(&self, _id: &SecretId) {}
}

#[async_trait]
pub trait Files: Send + Sync {
    /// Where videos and uploads are kept.
    fn objects(&self) -> Arc<dyn ObjectStore>;

    /// Whether a file can be stored with a content type, which lets a browser play a presigned link.
    fn keeps_types(&self) -> bool;

    /// A URL that opens a stored file for `life`, with no header.
    async fn link(&self, path: &Path, life: Duration) -> Result<Url, Error>;

    /// A URL that takes one PUT, of exactly the upload's size and with its [`upload_headers`], and never a second.
    async fn upload_link(&self, path: &Path, upload: &Upload, life: Duration) -> Result<Url, Error>;
}

pub fn upload_headers(upload: &Upload) -> [(&'static str, &'static str); 2] {
    [("content-type", upload.content_type.mime()), ("if-none-match", "*")]
}
