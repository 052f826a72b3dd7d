//! The folder of videos, and signed links into it.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use async_trait::async_trait;
use axum::Router;
use axum::extract::{Query, Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use hmac::{Hmac, KeyInit, Mac};
use object_store::ObjectStore;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use reelq_api::Problem;
use reelq_core::Duration;
use reelq_engine::{Clock, Error, Links, Random, SystemClock};
use serde::Deserialize;
use sha2::Sha256;
use tower::ServiceExt;
use tower_http::services::ServeFile;
use url::Url;

use super::folder::Folder;

pub struct Files {
    root: PathBuf,
    public_url: Url,
    key: Hmac<Sha256>,
}

#[derive(Deserialize)]
struct Grant {
    expires: i64,
    signature: String,
}

impl Files {
    pub fn new(folder: &Folder, public_url: Url, random: &Random) -> anyhow::Result<Self> {
        // The key is kept so that links outlive a restart. Deleting it withdraws them all.
        let stored = std::fs::read(folder.link_key()).ok().filter(|key| key.len() == 32);
        let key = stored.unwrap_or_else(|| random.bytes::<32>().into());
        std::fs::write(folder.link_key(), &key).context("cannot save the link key")?;
        remove_partial_copies(&folder.files()).context("cannot tidy the folder of videos")?;
        Ok(Self { root: folder.files(), public_url, key: Hmac::new_from_slice(&key)? })
    }

    /// A video is on the disk before its task is `ready`.
    pub fn objects(&self) -> anyhow::Result<Arc<dyn ObjectStore>> {
        Ok(Arc::new(LocalFileSystem::new_with_prefix(&self.root)?.with_fsync(true)))
    }

    pub fn router(self: Arc<Self>) -> Router {
        Router::new().route("/files/{*path}", get(download)).with_state(self)
    }

    fn mac(&self, path: &str, expires: i64) -> Hmac<Sha256> {
        self.key.clone().chain_update(format!("GET {expires} {path}"))
    }

    /// The file that a request's link grants, if it is ours and has not expired.
    fn granted(&self, request: &Request) -> Option<PathBuf> {
        let (path, Query::<Grant>(grant)) =
            (request.uri().path().strip_prefix("/files/")?, Query::try_from_uri(request.uri()).ok()?);
        self.mac(path, grant.expires).verify_slice(&hex::decode(grant.signature).ok()?).ok()?;
        (SystemClock.now().millis() < grant.expires).then(|| self.root.join(path))
    }
}

#[async_trait]
impl Links for Files {
    async fn link(&self, path: &Path, life: Duration) -> Result<Url, Error> {
        let expires = (SystemClock.now() + life).millis();
        let signature = hex::encode(self.mac(path.as_ref(), expires).finalize().into_bytes());
        let mut url = self.public_url.clone();
        url.set_path(&format!("{}/files/{path}", self.public_url.path().trim_end_matches('/')));
        url.set_query(Some(&format!("expires={expires}&signature={signature}")));
        Ok(url)
    }
}

async fn download(State(files): State<Arc<Files>>, request: Request) -> Response {
    match files.granted(&request) {
        Some(file) => ServeFile::new(file).oneshot(request).await.into_response(),
        None => {
            Problem::new(StatusCode::FORBIDDEN, "forbidden", "This link is wrong or has expired; ask for a new one.")
                .into_response()
        }
    }
}

/// `object_store` writes to `name#1` and then renames it, so a crash leaves such files behind.
fn remove_partial_copies(folder: &std::path::Path) -> std::io::Result<()> {
    for entry in folder.read_dir()? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            remove_partial_copies(&entry.path())?;
        } else if entry.file_name().to_string_lossy().contains('#') {
            std::fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}
