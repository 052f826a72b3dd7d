//! S3, whose calls can fail before or after they take effect.

use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{
    CopyOptions, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore, ObjectStoreExt,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};
use reelq_core::{Duration, Upload};
use reelq_engine::{Error, Files};
use url::Url;

use crate::{Chaos, sleep_ms};

#[derive(Clone)]
pub(crate) struct Bucket {
    pub chaos: Arc<Chaos>,
    pub files: Arc<InMemory>,
}

impl Bucket {
    async fn call<T>(&self, call: impl Future<Output = Result<T>>) -> Result<T> {
        if !self.chaos.strikes(|faults| faults.storage_failed) {
            return call.await;
        }
        sleep_ms(self.chaos.between(10, 3000)).await;
        if self.chaos.chance(0.5) {
            _ = call.await;
        }
        Err(object_store::Error::Generic { store: "S3", source: "503 Slow Down".into() })
    }
}

#[async_trait]
impl Files for Bucket {
    fn objects(&self) -> Arc<dyn ObjectStore> {
        Arc::new(self.clone())
    }

    fn keeps_types(&self) -> bool {
        true
    }

    async fn link(&self, path: &Path, life: Duration) -> Result<Url, Error> {
        Ok(format!("https://bucket.test/{path}?life={life}&signature=presigned-secret").parse().expect("a URL"))
    }

    async fn upload_link(&self, path: &Path, _: &Upload, life: Duration) -> Result<Url, Error> {
        self.link(path, life).await
    }
}

#[async_trait]
impl ObjectStore for Bucket {
    async fn put_opts(&self, path: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        self.call(self.files.put_opts(path, payload, options)).await
    }

    async fn put_multipart_opts(&self, path: &Path, options: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        self.call(self.files.put_multipart_opts(path, options)).await
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        self.call(self.files.get_opts(path, options)).await
    }

    fn delete_stream(&self, paths: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        let bucket = self.clone();
        let delete = move |path: Path| {
            let bucket = bucket.clone();
            async move { bucket.call(bucket.files.delete(&path)).await.map(|()| path.clone()) }
        };
        paths.and_then(delete).boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.files.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.call(self.files.list_with_delimiter(prefix)).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.call(self.files.copy_opts(from, to, options)).await
    }
}

impl std::fmt::Display for Bucket {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Bucket")
    }
}

impl std::fmt::Debug for Bucket {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}
