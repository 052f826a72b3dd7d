//! The bucket of videos and uploads.

use std::sync::{Arc, LazyLock};
use std::time::SystemTime;

use async_trait::async_trait;
use aws_sdk_dynamodb::config::Credentials;
use aws_sigv4::http_request::{
    PercentEncodingMode, SignableBody, SignableRequest, SignatureLocation, SigningSettings, sign,
};
use aws_sigv4::sign::v4::SigningParams;
use http::Method;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::path::Path;
use object_store::signer::Signer;
use object_store::{ObjectStore, RetryConfig};
use reelq_core::{Duration, Upload};
use reelq_engine::{Error, Files, upload_headers};
use url::Url;

use crate::variable;

/// Its client is built on first use, since most invocations never touch a file.
pub struct Bucket(LazyLock<Arc<AmazonS3>>);

impl Default for Bucket {
    /// Takes the role's credentials and the region from Lambda's environment.
    fn default() -> Self {
        Self(LazyLock::new(|| {
            let retry =
                RetryConfig { max_retries: 3, retry_timeout: Duration::seconds(20).std(), ..RetryConfig::default() };
            let builder = AmazonS3Builder::from_env()
                .with_bucket_name(variable("REELQ_BUCKET").unwrap_or_default())
                .with_retry(retry);
            // Only a stand-in, which has an endpoint of its own, needs the bucket in the path.
            let builder = builder.with_virtual_hosted_style_request(variable("AWS_ENDPOINT_URL").is_err());
            Arc::new(builder.build().expect("Lambda and the template set what an S3 client needs"))
        }))
    }
}

fn unsigned(error: impl std::fmt::Display) -> Error {
    Error::Unavailable(format!("a link could not be signed: {error}"))
}

#[async_trait]
impl Files for Bucket {
    fn objects(&self) -> Arc<dyn ObjectStore> {
        (*self.0).clone()
    }

    fn keeps_types(&self) -> bool {
        true
    }

    async fn link(&self, path: &Path, life: Duration) -> Result<Url, Error> {
        self.0.signed_url(Method::GET, path, life.max(Duration::seconds(1)).std()).await.map_err(unsigned)
    }

    /// The headers are signed, so S3 itself refuses another size, and a second file.
    /// `object_store` will not sign a length, so it only supplies the URL and the credentials.
    async fn upload_link(&self, path: &Path, upload: &Upload, life: Duration) -> Result<Url, Error> {
        let mut url = self.link(path, life).await?;
        let role = self.0.credentials().get_credential().await.map_err(unsigned)?;
        url.set_query(None);
        let mut settings = SigningSettings::default();
        settings.signature_location = SignatureLocation::QueryParams;
        settings.percent_encoding_mode = PercentEncodingMode::Single;
        settings.expires_in = Some(life.max(Duration::seconds(1)).std());
        let identity = Credentials::new(&role.key_id, &role.secret_key, role.token.clone(), None, "role").into();
        let region = variable("AWS_REGION").map_err(unsigned)?;
        let size = upload.size.to_string();
        let params = SigningParams::builder().identity(&identity).region(&region).name("s3").time(SystemTime::now());
        let params = params.settings(settings).build().map_err(unsigned)?.into();
        let headers = [("content-length", size.as_str())].into_iter().chain(upload_headers(upload));
        let request =
            SignableRequest::new("PUT", url.as_str(), headers, SignableBody::UnsignedPayload).map_err(unsigned)?;
        let (signed, _) = sign(request, &params).map_err(unsigned)?.into_parts();
        url.query_pairs_mut().extend_pairs(signed.params());
        Ok(url)
    }
}
