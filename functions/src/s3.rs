//! The bucket of videos.

use std::sync::Arc;

use async_trait::async_trait;
use object_store::RetryConfig;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::path::Path;
use object_store::signer::Signer;
use reelq_core::Duration;
use reelq_engine::{Links, Videos};
use url::Url;

use crate::{Error, variable};

pub struct Bucket(AmazonS3);

impl Bucket {
    /// Takes the role's credentials and the region from Lambda's environment.
    pub fn from_environment() -> Result<Self, Error> {
        let retry =
            RetryConfig { max_retries: 3, retry_timeout: Duration::seconds(60).std(), ..RetryConfig::default() };
        let builder = AmazonS3Builder::from_env().with_bucket_name(variable("REELQ_BUCKET")?).with_retry(retry);
        // Only a stand-in, which has an endpoint of its own, needs the bucket in the path.
        let builder = builder.with_virtual_hosted_style_request(variable("AWS_ENDPOINT_URL").is_err());
        Ok(Self(builder.build()?))
    }

    pub fn videos(self) -> Videos {
        Videos::in_bucket(Arc::new(self.0))
    }
}

#[async_trait]
impl Links for Bucket {
    async fn link(&self, path: &Path, life: Duration) -> Result<Url, reelq_engine::Error> {
        let life = life.max(Duration::seconds(1)).std();
        let signed = self.0.signed_url(http::Method::GET, path, life).await;
        signed.map_err(|error| reelq_engine::Error::Unavailable(format!("a link could not be signed: {error}")))
    }
}
